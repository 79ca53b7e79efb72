"""What a client's counters mean: formulas, dips, restarts, first readings and driver quirks."""
from tests.gpu_text import GpuCase, Recording, busy, one_client
from tests.support import MS, SECOND

S = SECOND
MEMORY = {"drm-memory-vram": "4 KiB"}


def mali(ns=None, cycles=None, engine="fragment", hz=400_000_000):
    return {f"drm-engine-{engine}": ns if ns is None else f"{ns} ns",
            f"drm-cycles-{engine}": cycles,
            f"drm-maxfreq-{engine}": "800 MHz", f"drm-curfreq-{engine}": f"{hz} Hz"}


class Formulas(GpuCase):
    def test_capacity_divides_utilization_but_not_time(self):
        capacity = {"drm-engine-capacity-video": 2}
        self.load(one_client("i915", [busy(ns, "video") | capacity for ns in (0, 1500 * MS)]))
        for view in ("gpu_usage", "gpu_usage_by_minute", "gpu_totals", "gpu_device_usage",
                     "gpu_device_usage_by_minute"):
            self.assertEqual(self.ask(f"SELECT engine, busy_ns, utilization FROM {view}"),
                             [("video", 1500 * MS, 0.75)], view)

    def test_time_busy_and_share_of_peak_are_kept_apart(self):
        self.load(one_client("panfrost", [mali(0, 0), mali(S, 125_000_000, hz=125_000_000)]))
        for view in ("gpu_usage", "gpu_usage_by_minute"):
            self.assertEqual(self.ask(f"SELECT utilization, cycles, peak_share FROM {view}"),
                             [(1, 125_000_000, 125 / 800)])
        for view in ("gpu_device_usage", "gpu_device_usage_by_minute"):
            self.assertEqual(self.column(f"SELECT freq_hz FROM {view}"), [125_000_000])

    def test_a_late_read_divides_by_the_true_time(self):
        recording = one_client("i915", [busy(0)])
        recording.sample().read(100, 3, 7, busy(625 * MS), at_ns=1250 * MS)
        recording.sample().read(100, 3, 7, busy(S))
        self.load(recording)
        for view in ("gpu_usage", "gpu_device_usage"):
            self.assertEqual(self.ask(f"SELECT t_ns, dt_ns, busy_ns, utilization FROM {view}"),
                             [(0, S, 625 * MS, 0.5), (S, S, 375 * MS, 0.5)])

    def test_a_job_credited_at_its_end_is_not_clamped(self):
        self.load(one_client("msm", [busy(0), busy(0), busy(1800 * MS)]))
        self.assertEqual(self.column("SELECT utilization FROM gpu_usage"), [0, 1.8])
        self.assertEqual(self.problems(), [])

    def test_a_driver_and_engine_that_nobody_has_heard_of(self):
        self.load(one_client("newnpu", [busy(ns, "tensor-core_2") for ns in (5, 9)]))
        self.assertEqual(self.ask("SELECT engine, busy_ns FROM gpu_usage"), [("tensor-core_2", 4)])

    def test_phases_add_up_by_name(self):
        recording = one_client("i915", [busy(0)])
        for ns, phase in ((100, "a"), (300, "b"), (300, "a"), (700, None)):
            recording.sample().read(100, 3, 7, busy(ns * MS))
            if phase:
                recording.mark(phase)
        self.load(recording)
        for metric in ("gpu", "device"):
            self.assertEqual(
                self.ask(f"SELECT phase, value, coverage FROM summary WHERE metric = "
                         f"'{metric}_utilization' ORDER BY phase"),
                [("", 0.175, 1), ("a", 0.3, 1), ("b", 0, 1)])

    def test_a_phase_for_each_sample(self):
        recording = one_client("i915", [busy(0)])
        for index in range(1, 3000):
            recording.sample().read(100, 3, 7, busy(index * (index - 1) // 2))
            recording.mark(str(index))
        self.load(recording)
        self.assertEqual(self.column("SELECT busy_ns FROM gpu_usage"), list(range(2999)))
        self.assertEqual(dict(self.ask("SELECT phase, value FROM summary WHERE phase <> '' "
                                       "AND metric = 'gpu_busy_ns' AND coverage")),
                         {str(index): index for index in range(1, 2999)})


class Falls(GpuCase):
    def test_table(self):
        unknown = None
        for name, values, expected in [
            ("a dip holds the mark", [100, 90, 130], [0, 30]),
            ("a dip at the end", [100, 90], [0]),
            ("made up in the tenth second", [100] + [90] * 10 + [130], [0] * 10 + [30]),
            ("large, but not below half", [10 * S, 6 * S, 11 * S], [0, S]),
            ("below half, but not over a second", [S, 0, S + 5], [0, 5]),
            ("panthor's wrap", [768469012750, 768569012750, 422647638, 522647638],
             [100 * MS, unknown, 100 * MS]),
            ("never made up", [900 * MS] + [n * MS for n in range(13)], [unknown] + [MS] * 12),
            ("garbage", [5, 2**62, 2**62 + 7], [unknown, 7]),
            ("idle after a restart", [10 * S, 5, 5], [unknown, 0]),
        ]:
            with self.subTest(name):
                self.load(one_client("panthor", [busy(ns) for ns in values]))
                self.assertEqual(self.busy_by_sample(), expected)
                self.assertEqual(self.problems(), [("counter_reset", index * S, S) for index, ns
                                                   in enumerate(expected) if ns is unknown])
                known = [ns for ns in expected if ns is not unknown]
                self.assertEqual(self.ask("SELECT busy_ns, utilization, coverage FROM gpu_totals"),
                                 [(sum(known), sum(known) / (len(known) * S),
                                   len(known) / len(expected))])
                self.assertEqual(self.column("SELECT busy_ns FROM gpu_device_usage"), expected)
                self.assertEqual(
                    self.ask("SELECT dt_ns, peak_utilization FROM gpu_device_usage_by_minute"),
                    [(len(known) * S, max(known) / S)])

    def test_a_deep_dip_that_the_readings_end_in_is_unknown(self):
        for name, readings, expected in [
            ("pastes in the wrong order", [busy(14288864723), busy(9288864723)], [None]),
            ("of a light load", [busy(9 * S), busy(9 * S - 50 * MS)], [None]),
            ("idle either way", [busy(n * S) for n in (13, 14, 9, 9, 10)], [S, None, 0, None]),
            ("the key goes", [busy(14 * S), busy(9 * S), MEMORY], [None, None]),
            ("nearly made up", [busy(14 * S), busy(9 * S), busy(14 * S - 5)], [0, 0]),
        ]:
            for exits in (False, True):
                with self.subTest(name, exits=exits):
                    recording = one_client("i915", readings)
                    if exits:
                        recording.sample().exit(100)
                    self.load(recording)
                    self.assertEqual(self.busy_by_sample(), expected + [None] * exits)
                    self.assertEqual(self.column("SELECT busy_ns FROM gpu_device_usage"),
                                     expected + [0] * exits)
                    self.assertEqual(any("wrong order" in detail for detail in
                                         self.column("SELECT detail FROM problems")),
                                     None in expected)

    def test_cycles_in_the_wrong_order(self):
        self.load(one_client("panthor", [mali(None, 9 * 10**9), mali(None, 8 * 10**9)]))
        self.assertEqual(self.ask("SELECT * FROM gpu_usage"), [])
        self.assertEqual(self.problems(), [("counter_reset", 0, S)])

    def test_cycles_go_on_through_a_wrap_of_the_time(self):
        self.load(one_client("panthor", [mali(768569012750, 1000), mali(422647638, 1800)]))
        self.assertEqual(self.ask("SELECT busy_ns, utilization, cycles FROM gpu_usage"),
                         [(None, None, 800)])

    def test_a_device_with_one_unknown_client_is_a_lower_bound(self):
        recording = Recording(S)
        device = recording.device("i915")
        for pid in (100, 200):
            recording.process(pid)
            recording.hold(pid, 3, device)
        for index, (first, second) in enumerate([(50 * S, 0), (0, 100), (5, 200)]):
            if index:
                recording.sample()
            recording.read(100, 3, 1, busy(first))
            recording.read(200, 3, 2, busy(second))
        self.load(recording)
        self.assertEqual(self.ask("SELECT busy_ns, complete FROM gpu_device_usage"),
                         [(100, 0), (105, 1)])
        self.assertEqual(self.column("SELECT DISTINCT coverage FROM summary WHERE subject LIKE "
                                     "'%/render'"), [0.5])


class FirstReading(GpuCase):
    def appear(self, starts_s, first_ns, flags=""):
        """A client first seen at 5 s, which does 1 ms in the next second."""
        recording = Recording(S)
        device = recording.device("i915")
        for _ in range(4):
            recording.sample()
        recording.sample(flags=flags)
        for pid, started_s in enumerate(starts_s, 100):
            recording.process(pid, started_s=started_s)
            recording.hold(pid, 3, device)
            recording.read(pid, 3, 7, busy(first_ns))
        recording.sample().read(100, 3, 7, busy(first_ns + MS))
        return recording

    def test_table(self):
        lost = [None] * 5
        for name, starts_s, first_ns, expected in [
            ("started during the run", [4.5], 300 * MS, [None] * 4 + [300 * MS]),
            ("found late", [2], 1500 * MS, [None] * 2 + [500 * MS] * 3),
            ("more than fits its life", [4.5], 600 * MS, lost),
            ("started before the run", [-1], 300 * MS, lost),
            ("one of its holders did", [4.5, -1], 300 * MS, lost),
        ]:
            with self.subTest(name):
                self.load(self.appear(starts_s, first_ns))
                self.assertEqual(self.busy_by_sample(), expected + [MS])

    def test_not_after_a_suspend(self):
        self.load(self.appear([4.5], 300 * MS, "slept_before=1ms slept_after=1ms"))
        self.assertEqual(self.column("SELECT busy_ns FROM gpu_totals"), [MS])

    def test_not_from_before_a_cut(self):
        for start in ("4s", "5s"):
            self.load(self.appear([2], 1500 * MS))
            self.load(self.cut("--from", start))
            self.assertEqual(self.column("SELECT busy_ns FROM gpu_totals"), [MS])

    def test_a_client_that_lives_between_two_samples(self):
        recording = Recording(S)
        device = recording.device("i915")
        recording.sample(300 * MS, "between").process(100, started_s=0.2)
        recording.hold(100, 3, device)
        recording.read(100, 3, 7, busy(50 * MS))
        recording.sample().exit(100)
        self.load(recording)
        self.assertEqual(self.ask("SELECT t_ns, dt_ns, busy_ns, utilization FROM gpu_usage"),
                         [(0, S, 50 * MS, 0.05)])

    def test_a_client_that_is_read_only_once(self):
        for ns, problems in ((30 * MS, [("unread", 0, S)]), (0, [])):
            recording = Recording(S)
            device = recording.device("i915")
            recording.sample().process(100)
            recording.hold(100, 3, device)
            recording.read(100, 3, 7, busy(ns))
            recording.sample().exit(100)
            self.load(recording)
            self.assertEqual(self.ask("SELECT busy_ns, coverage FROM gpu_totals"), [(None, 0)])
            self.assertEqual(self.problems(), problems)

    def test_pastes_of_two_clients_are_not_an_idle_device(self):
        for values in ((9 * S, 14 * S), (9 * S, 0), (0, 14 * S)):
            self.load(self.write("".join(
                f"@sample {5 * n}s\n@fdinfo 1234 glxgears\ndrm-driver: i915\n"
                f"drm-client-id: {7 + n}\ndrm-engine-render: {ns} ns\n"
                for n, ns in enumerate(values))))
            self.assertEqual(self.ask("SELECT busy_ns, complete FROM gpu_device_usage"),
                             [(None, 0)])
            self.assertEqual(self.ask("SELECT subject, value, coverage FROM summary WHERE subject "
                                      "LIKE '%/render'"), [("i915/render", None, 0)] * 2)
            self.assertEqual(set(self.problems()), {("unread", 0, 5 * S)})

    def visited(self, seen_ns=None, interval_ns=S):
        """100 intervals with 100 ms of work, and an old process's client that is read once."""
        recording = one_client("i915", [busy(0)], interval_ns)
        for index in range(1, 101):
            if 200 in (pid for pid, _ in recording.holders):
                recording.sample().exit(200)
            elif seen_ns and 0 <= index * interval_ns - seen_ns < interval_ns:
                between = seen_ns % interval_ns
                recording.sample(seen_ns, "between" if between else "").process(200, "visitor")
                recording.hold(200, 3, recording.holders[100, 3])
                recording.read(200, 3, 8, busy(30 * MS))
                if between:
                    recording.sample().exit(200)
            else:
                recording.sample()
            recording.read(100, 3, 7, busy(index * 100 * MS))
        return recording

    def test_a_client_that_is_read_once_spoils_one_interval_only(self):
        for seen_ns, interval_ns in ((5 * S, S), (4500 * MS, S), (1500 * S, 300 * S)):
            self.load(self.visited(seen_ns, interval_ns))
            self.assertEqual(self.ask("SELECT busy_ns, complete FROM gpu_device_usage"),
                             [(100 * MS, index != 4) for index in range(100)])
            self.assertEqual(self.problems(), [("unread", 4 * interval_ns, interval_ns)])
            self.assertEqual(self.ask("SELECT subject, value, coverage FROM summary WHERE metric "
                                      "LIKE '%busy_ns' ORDER BY 1"),
                             [("app/render", 10 * S, 1), ("i915/render", 10 * S, 0.99)])

    def test_a_client_that_is_read_once_leaves_gates_a_verdict(self):
        rules = self.write("-- Idle\nSELECT * FROM gpu_totals WHERE busy_ns > 1e11;", ".sql")
        base = self.write(str(self.visited()).replace("1" * 32, "2" * 32))
        new = self.write(str(self.visited(5 * S)))
        self.an("check", rules, new)
        self.an("diff", "--base", base, new, "--fail-over", 5)

    def test_a_client_that_is_read_once_in_a_phase_without_its_program(self):
        recording = one_client("i915", [busy(0), busy(MS)])
        device = recording.holders[100, 3]
        recording.close(100, 3)
        recording.mark("later")
        recording.sample().hold(100, 4, device)
        recording.read(100, 4, 8, busy(MS))
        recording.sample().exit(100)
        self.load(recording)
        self.assertEqual(self.ask("SELECT phase, value, coverage FROM summary WHERE metric = "
                                  "'gpu_busy_ns' ORDER BY 1"), [("", MS, 2 / 3), ("later", 0, 0.5)])

    def test_a_quick_sleeper_may_work_between_two_samples_that_find_it_suspended(self):
        recording = Recording(S)
        device = recording.device("msm")
        device.status("suspended")
        for _ in range(4):
            recording.sample()
        device.status("active")
        recording.process(100, started_s=0)
        recording.hold(100, 3, device)
        recording.read(100, 3, 7, busy(2 * S))
        self.load(recording)
        self.assertEqual(self.busy_by_sample(), [500 * MS] * 4)

    def test_utilization_is_over_the_recording_not_the_life(self):
        self.load(self.appear([-1], 0))
        self.assertEqual(self.ask("SELECT utilization, coverage FROM gpu_totals"), [(MS / 6e9, 1)])
        self.assertEqual(self.column("SELECT busy_ns FROM gpu_device_usage"), [0] * 5 + [MS])


class AbsentKeys(GpuCase):
    def test_amdgpu(self):
        gfx = [MEMORY | busy(ns, "gfx") for ns in (400, 600)]
        for name, readings, expected in [
            ("a new engine starts from 0", [MEMORY, MEMORY, *gfx], [0, 400, 200]),
            ("but not after an interrupted read", [{}, *gfx], [None, 200]),
            ("nor if only the one before was", [MEMORY, {}, *gfx], [None, None, 200]),
            ("an interrupted read is no reading", [gfx[0], {}, gfx[1]], [100, 100]),
        ]:
            with self.subTest(name):
                self.load(one_client("amdgpu", readings))
                self.assertEqual(self.busy_by_sample(), expected)
                self.assertEqual(bool(self.problems()), None in expected)
                self.assertEqual(self.column("SELECT resident_bytes FROM gpu_memory"), [4096])

    def test_an_idle_amdgpu_client_is_no_problem(self):
        self.load(one_client("amdgpu", [MEMORY, MEMORY]))
        self.assertEqual(self.problems(), [])

    def test_other_drivers_do_not_start_from_0(self):
        self.load(one_client("i915", [MEMORY, MEMORY, MEMORY | busy(400), MEMORY | busy(600)]))
        self.assertEqual(self.busy_by_sample(), [None, None, 200])
        self.assertEqual(self.problems(), [("missing_keys", 0, 2 * S)])

    def test_mali_is_unknown_while_profiling_is_off(self):
        self.load(one_client("panfrost", [mali(), mali(), mali(500, 5), mali(700, 7), mali()],
                             name="ff9a0000.gpu"))
        self.assertEqual(self.busy_by_sample(), [None, None, 200, None])
        self.assertEqual(self.problems(), [("profiling", 0, 2 * S), ("profiling", 3 * S, S)])
        self.assertIn("1 to /sys/bus/platform/drivers/panfrost/ff9a0000.gpu/profiling",
                      self.column("SELECT detail FROM problems")[0])
        self.assertEqual(self.column("SELECT coverage FROM gpu_totals"), [0.25])

    def test_mali_never_profiled_is_null_everywhere(self):
        self.load(one_client("panfrost", [mali(), mali()]))
        self.assertEqual(self.ask("SELECT busy_ns, utilization, coverage FROM gpu_totals"),
                         [(None, None, 0)])
        self.assertEqual(self.ask("SELECT busy_ns, utilization FROM gpu_device_usage"),
                         [(None, None)])
        self.assertEqual(self.ask("SELECT value, coverage FROM summary WHERE subject LIKE "
                                  "'%/fragment'"), [(None, 0)] * 4)
        self.assertIn("profiling", self.an("report", self.db).stdout)

    def test_early_panfrost_prints_0_while_profiling_is_off(self):
        for knob, expected in ((False, [None, None, None, 0, 0]), (True, [0] * 5)):
            recording = one_client("panfrost", [], name="ff9a0000.gpu")
            device = recording.holders[100, 3]
            recording.hold(100, 4, device)
            if knob:
                device.file("profiling", 1)
            for index, ns in enumerate([0, 0, 0, 0, 50, 50]):
                if index:
                    recording.sample()
                recording.read(100, 3, 7, mali(0, 0))
                recording.read(100, 4, 8, mali(ns, ns))
            self.load(recording)
            self.assertEqual(self.busy_by_sample("client = 1"), expected)
            self.assertEqual(self.column("SELECT sum(busy_ns) FROM gpu_totals"), [50])
            self.assertEqual(self.problems(), [] if knob else [("profiling", 0, 3 * S)])

    def test_panthor_with_cycles_only(self):
        self.load(one_client("panthor", [mali(None, 0), mali(None, 200_000_000)]))
        self.assertEqual(self.ask("SELECT busy_ns, peak_share FROM gpu_usage"), [(None, 0.25)])
        self.assertIn("write 3 to", self.column("SELECT detail FROM problems")[0])


class OddTexts(GpuCase):
    def test_values_that_cannot_be_used_are_shown_and_reported(self):
        for value in ("-5 ns", "5 ms", f"{2**64} ns", "", "1.5 ns"):
            with self.subTest(value):
                self.load(one_client("i915", [busy(0), {"drm-engine-render": value}, busy(9)]))
                self.assertEqual(self.busy_by_sample(), [None, None])
                self.assertEqual(self.ask("SELECT key, value FROM gpu_keys"),
                                 [("drm-engine-render", value)])
                self.assertIn(("malformed", 0, 2 * S), self.problems())

    def test_a_paste_with_something_before_its_keys_is_reported(self):
        keys = ["drm-driver: i915", "drm-client-id: 7", "drm-engine-render: 5 ns"]
        for lines, problems in [
            *(([prefix + key for key in keys], [("malformed", 0, S)])
              for prefix in ("> ", ">>", "/proc/5/fdinfo/3:", "[ 12.5] ")),
            (["size: 4096", "count: 2", "exp_name: drm", "name: drm-scanout"], []),
            (["tfd: 20 events: 19 data: 14"], []),
        ]:
            with self.subTest(lines[0]):
                text = "\n".join(["@fdinfo 5 app", *lines, ""])
                self.load(self.write(f"@sample 0s\n{text}@sample 1s\n{text}"))
                self.assertEqual(self.problems(), problems)
                self.assertEqual("'> '" in self.an("report", self.db).stdout, bool(problems))

    def test_extreme_numbers(self):
        most = 2**63 - 1
        keys = ("drm-engine-a", "drm-cycles-a", "drm-maxfreq-a", "drm-engine-capacity-a",
                "drm-resident-m", "other")
        values = (0, most, 1, most - 1, most)
        self.load(one_client("x", [dict.fromkeys(keys, n) for n in values]))
        self.assertEqual(self.busy_by_sample(), [None, None, None, 1])
        self.load(one_client("x", [{"drm-cycles-b": n, "drm-total-cycles-b": n} for n in values]))
        self.assertEqual(self.busy_by_sample(), [None, None, None, SECOND])

    def test_a_flood_of_keys_is_cut_off(self):
        self.load(one_client("x", [{f"drm-engine-e{n}": step for n in range(20000)}
                                   for step in (0, 1)]))
        self.assertEqual(self.ask("SELECT count(*), sum(busy_ns) FROM gpu_totals"), [(1024, 1024)])
        self.assertEqual(self.problems(), [("malformed", 0, S)])

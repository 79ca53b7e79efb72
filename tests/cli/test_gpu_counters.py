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

    def test_a_fully_busy_engine_at_a_low_clock_has_a_low_peak_share(self):
        self.load(one_client("panfrost", [mali(0, 0), mali(S, 125_000_000, hz=125_000_000)]))
        for view in ("gpu_usage", "gpu_usage_by_minute"):
            self.assertEqual(self.ask(f"SELECT utilization, cycles, peak_share FROM {view}"),
                             [(1, 125_000_000, 125 / 800)])
        for view in ("gpu_device_usage", "gpu_device_usage_by_minute"):
            self.assertEqual(self.column(f"SELECT freq_hz FROM {view}"), [125_000_000])

    def test_utilization_divides_by_the_time_between_the_reads_if_one_is_late(self):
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

    def test_the_time_in_which_an_idle_client_closed_is_reported_but_stays_known(self):
        text = "".join(f"@sample {t}s\n@file /proc/7/fdinfo/3\ndrm-driver:\tv3d\n"
                       "drm-client-id:\t1\ndrm-engine-bin:\t5 ns\n" for t in range(3))
        path = self.write(text + "@sample 3s\n@gone /proc/7/fdinfo/3\n")
        self.assertEqual(self.rows("SELECT kind, t_ns, dt_ns FROM problems", path),
                         [("closed_idle", 2 * S, S)])
        self.assertEqual(self.rows("SELECT busy_ns, coverage FROM gpu_totals", path), [(0, 1)])

    def test_zeros_in_a_pasted_panfrost_text_are_unknown(self):
        path = self.write("".join(f"@sample {t}s\n@file /proc/7/fdinfo/3\ndrm-driver:\tpanfrost\n"
                                  "drm-client-id:\t1\ndrm-engine-fragment:\t0 ns\n"
                                  for t in range(2)))
        self.assertEqual(self.rows("SELECT kind FROM problems", path), [("profiling",)])
        self.assertEqual(self.rows("SELECT busy_ns FROM gpu_totals", path), [(None,)])

    def test_an_unknown_driver_and_engine_are_measured(self):
        self.load(one_client("newnpu", [busy(ns, "tensor-core_2") for ns in (5, 9)]))
        self.assertEqual(self.ask("SELECT engine, busy_ns FROM gpu_usage"), [("tensor-core_2", 4)])

    def test_phases_with_the_same_name_are_added_up(self):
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

    def test_thousands_of_phases_each_get_their_own_work(self):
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
    def test_a_dip_loses_no_work_and_a_restart_makes_one_interval_unknown(self):
        unknown = None
        for name, values, expected in [
            ("the highest value holds during a dip", [100, 90, 130], [0, 30]),
            ("a dip at the end", [100, 90], [0]),
            ("it recovers in the tenth second", [100] + [90] * 10 + [130], [0] * 10 + [30]),
            ("a large fall, but not below half", [10 * S, 6 * S, 11 * S], [0, S]),
            ("below half, but not over a second", [S, 0, S + 5], [0, 5]),
            ("panthor's wrap", [768469012750, 768569012750, 422647638, 522647638],
             [100 * MS, unknown, 100 * MS]),
            ("it never recovers", [900 * MS] + [n * MS for n in range(13)], [unknown] + [MS] * 12),
            ("garbage", [5, 2**62, 2**62 + 7], [unknown, 7]),
            ("idle after a restart", [10 * S, 5, 5], [unknown, 0]),
        ]:
            with self.subTest(name):
                self.load(one_client("panthor", [busy(ns) for ns in values]))
                self.assertEqual(self.busy_by_sample(), expected)
                dips = [("counter_dip", 0, S)] * (values in ([10 * S, 6 * S, 11 * S],
                                                             [S, 0, S + 5]))
                self.assertEqual(self.problems(),
                                 dips + [("counter_reset", index * S, S) for index, ns
                                         in enumerate(expected) if ns is unknown])
                known = [ns for ns in expected if ns is not unknown]
                self.assertEqual(self.ask("SELECT busy_ns, utilization, coverage FROM gpu_totals"),
                                 [(sum(known), sum(known) / (len(known) * S),
                                   len(known) / len(expected))])
                self.assertEqual(self.column("SELECT busy_ns FROM gpu_device_usage"), expected)
                self.assertEqual(
                    self.ask("SELECT dt_ns, peak_utilization FROM gpu_device_usage_by_minute"),
                    [(len(known) * S, max(known) / S)])

    def test_work_is_unknown_if_the_readings_end_far_below_the_highest_value(self):
        for name, readings, expected in [
            ("pastes in the wrong order", [busy(14288864723), busy(9288864723)], [None]),
            ("the same with a light load", [busy(9 * S), busy(9 * S - 50 * MS)], [None]),
            ("one interval is idle either way", [busy(n * S) for n in (13, 14, 9, 9, 10)],
             [S, None, 0, None]),
            ("the key vanishes", [busy(14 * S), busy(9 * S), MEMORY], [None, None]),
            ("it nearly recovers", [busy(14 * S), busy(9 * S), busy(14 * S - 5)], [0, 0]),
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

    def test_cycles_pasted_in_the_wrong_order_are_unknown(self):
        self.load(one_client("panthor", [mali(None, 9 * 10**9), mali(None, 8 * 10**9)]))
        self.assertEqual(self.ask("SELECT * FROM gpu_usage"), [])
        self.assertEqual(self.problems(), [("counter_reset", 0, S)])

    def test_cycles_stay_known_when_the_time_counter_wraps(self):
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

    def test_a_first_reading_is_work_only_if_it_was_all_done_during_the_run(self):
        lost = [None] * 5
        for name, starts_s, first_ns, expected in [
            ("started during the run", [4.5], 300 * MS, [None] * 4 + [300 * MS]),
            ("found late", [2], 1500 * MS, [None] * 2 + [500 * MS] * 3),
            ("more work than fits its life", [4.5], 600 * MS, lost),
            ("started before the run", [-1], 300 * MS, lost),
            ("one holder started before the run", [4.5, -1], 300 * MS, lost),
        ]:
            with self.subTest(name):
                self.load(self.appear(starts_s, first_ns))
                self.assertEqual(self.busy_by_sample(), expected + [MS])

    def test_first_reading_after_suspend_is_not_counted_as_work(self):
        self.load(self.appear([4.5], 300 * MS, "slept_before=1ms slept_after=1ms"))
        self.assertEqual(self.column("SELECT busy_ns FROM gpu_totals"), [MS])

    def test_first_reading_that_reaches_back_before_a_cut_is_not_counted_as_work(self):
        for start in ("4s", "5s"):
            self.load(self.appear([2], 1500 * MS))
            self.load(self.cut("--from", start))
            self.assertEqual(self.column("SELECT busy_ns FROM gpu_totals"), [MS])

    def test_a_client_that_lives_only_between_two_samples_is_counted(self):
        recording = Recording(S)
        device = recording.device("i915")
        recording.sample(300 * MS, "between").process(100, started_s=0.2)
        recording.hold(100, 3, device)
        recording.read(100, 3, 7, busy(50 * MS))
        recording.sample().exit(100)
        self.load(recording)
        self.assertEqual(self.ask("SELECT t_ns, dt_ns, busy_ns, utilization FROM gpu_usage"),
                         [(0, S, 50 * MS, 0.05)])

    def test_a_client_that_is_read_only_once_has_unknown_work(self):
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

    def test_one_paste_each_of_two_clients_gives_an_unknown_device_not_an_idle_one(self):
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
        """100 intervals with 100 ms of work each. At seen_ns, a process that is older than the
        run shows a second client, which is read once and then is gone."""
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

    def test_a_client_that_is_read_once_makes_only_one_interval_incomplete(self):
        for seen_ns, interval_ns in ((5 * S, S), (4500 * MS, S), (1500 * S, 300 * S)):
            self.load(self.visited(seen_ns, interval_ns))
            self.assertEqual(self.ask("SELECT busy_ns, complete FROM gpu_device_usage"),
                             [(100 * MS, index != 4) for index in range(100)])
            self.assertEqual(self.problems(), [("unread", 4 * interval_ns, interval_ns)])
            self.assertEqual(self.ask("SELECT subject, value, coverage FROM summary WHERE metric "
                                      "LIKE '%busy_ns' ORDER BY 1"),
                             [("app/render", 10 * S, 1), ("i915/render", 10 * S, 0.99)])

    def test_gates_still_give_a_verdict_if_a_client_is_read_once(self):
        rules = self.write("-- Idle\nSELECT * FROM gpu_totals WHERE busy_ns > 1e11;", ".sql")
        base = self.write(str(self.visited()).replace("1" * 32, "2" * 32))
        new = self.write(str(self.visited(5 * S)))
        self.an("check", rules, new)
        self.an("diff", "--base", base, new, "--fail-over", 5)

    def test_a_phase_whose_only_client_is_read_once_is_0_with_lower_coverage(self):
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

    def test_a_device_other_than_xe_may_work_between_samples_that_find_it_suspended(self):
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

    def test_total_utilization_is_over_the_recording_not_the_clients_life(self):
        self.load(self.appear([-1], 0))
        self.assertEqual(self.ask("SELECT utilization, coverage FROM gpu_totals"), [(MS / 6e9, 1)])
        self.assertEqual(self.column("SELECT busy_ns FROM gpu_device_usage"), [0] * 5 + [MS])


class AbsentKeys(GpuCase):
    def test_an_amdgpu_engine_starts_from_0_only_after_a_complete_reading(self):
        gfx = [MEMORY | busy(ns, "gfx") for ns in (400, 600)]
        for name, readings, expected in [
            ("a new engine starts from 0", [MEMORY, MEMORY, *gfx], [0, 400, 200]),
            ("the only read before was interrupted", [{}, *gfx], [None, 200]),
            ("the last read before was interrupted", [MEMORY, {}, *gfx], [None, None, 200]),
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

    def test_a_new_engine_of_another_driver_does_not_start_from_0(self):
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

    def test_zeros_of_an_early_panfrost_are_unknown_until_some_client_works(self):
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

    def test_panthor_with_only_cycles_has_a_peak_share_but_no_busy_time(self):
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

    def test_leaps_to_the_largest_integer_are_unknown(self):
        most = 2**63 - 1
        keys = ("drm-engine-a", "drm-cycles-a", "drm-maxfreq-a", "drm-engine-capacity-a",
                "drm-resident-m", "other")
        values = (0, most, 1, most - 1, most)
        self.load(one_client("x", [dict.fromkeys(keys, n) for n in values]))
        self.assertEqual(self.busy_by_sample(), [None, None, None, 1])
        self.load(one_client("x", [{"drm-cycles-b": n, "drm-total-cycles-b": n} for n in values]))
        self.assertEqual(self.busy_by_sample(), [None, None, None, SECOND])

    def test_a_client_keeps_at_most_1024_engines(self):
        self.load(one_client("x", [{f"drm-engine-e{n}": step for n in range(20000)}
                                   for step in (0, 1)]))
        self.assertEqual(self.ask("SELECT count(*), sum(busy_ns) FROM gpu_totals"), [(1024, 1024)])
        self.assertEqual(self.problems(), [("malformed", 0, S)])

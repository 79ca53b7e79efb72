"""export --prometheus, run once or again and again. tests/prometheus has Prometheus read it."""
import os
import re

from tests import random_run
from tests.gpu_text import Recording, busy, one_client
from tests.planted import UNIX_START, packed, run_text
from tests.prometheus.exposition import BUSY, ExportCase, planted_s, until
from tests.scenarios.curves import steps
from tests.scenarios.incidents import hang
from tests.scenarios.machine import Machine
from tests.support import FIXTURES, MS, REPO, SECOND

ENGINE_BUSY = "pcrec_gpu_engine_busy_seconds_total"
LAST_SAMPLE = "pcrec_last_sample_timestamp_seconds"
ERRORS = "pcrec_pcie_errors_total"


class Counters(ExportCase):
    def test_they_are_the_sums_of_a_recording_and_of_its_database(self):
        recording = packed(self, run_text(3 * 3600, step=10))
        self.an("import", recording, "-o", "run.db")
        for source in recording, "run.db":
            for _ in range(2):
                metrics = self.export(source)
                self.assertEqual(metrics.select(BUSY), [
                    (dict(device="i915", engine="render", comm="game"), planted_s(0, 3 * 3600))])
            self.assertEqual(metrics.total(ENGINE_BUSY), planted_s(0, 3 * 3600))
            self.assertEqual(metrics.total(LAST_SAMPLE), UNIX_START + 3 * 3600)
            self.start_afresh()
            self.assertEqual(self.export(source, "--from", "100s", "--to", "2h").total(BUSY),
                             planted_s(100, 7200))
            self.start_afresh()

    def test_a_growing_run_ends_with_the_sums_of_the_views(self):
        sums = {
            BUSY: "SELECT sum(busy_ns) / 1e9 FROM gpu_usage",
            ENGINE_BUSY: "SELECT sum(busy_ns) / 1e9 FROM gpu_usage",
            "pcrec_gpu_device_busy_seconds_total":
                "SELECT sum(utilization * dt_ns) / 1e9 FROM gpu_device_load",
            "pcrec_pcie_device_bytes_total": "SELECT sum(bytes) FROM pcie_device_bytes",
            "pcrec_pmu_events_total": "SELECT sum(count) FROM pmu_counts",
            "pcrec_mali_cycles_total":
                "SELECT sum(numerator) FROM mali_metrics WHERE metric = 'gpu_cycles_per_s'",
            "pcrec_process_cpu_seconds_total": "SELECT sum(cpu_ns) / 1e9 FROM process_usage",
            "pcrec_kernel_faults_total": "SELECT count(*) FROM kernel_events"}
        query = "SELECT " + ", ".join(f"({query}) AS {name}" for name, query in sums.items())
        for seed in range(int(os.environ.get("SEEDS", 1))):
            text = random_run.run_text(seed, 1100, [
                random_run.gpu_frames, random_run.nvidia_frames, random_run.system_frames,
                random_run.pmu_frames, random_run.mali_frames])
            for seconds in 3, 31.5, 64 + seed, 100:
                self.export(self.write(until(text, seconds)))
            whole = packed(self, text)
            grown = self.export(whole)
            self.start_afresh()
            for metrics in grown, self.export(whole):
                for name, expected in self.sql(query, whole)[0].items():
                    self.assertNear(metrics.total(name), expected, 1e-9, name)
            self.start_afresh()

    def test_a_rotating_ring_loses_and_repeats_nothing(self):
        recording = packed(self, run_text(700))
        # Some of these keep less than the minute in which a row may still be revised.
        for start, end in (0, 50), (30, 70), (60, 75), (60, 200), (100, 400), (399, 700):
            self.an("cut", recording, "--from", start, "--to", end, "-o", "ring.pcrec", "--force")
            self.assertEqual(self.export("ring.pcrec").total(BUSY), planted_s(0, end), end)

    def test_a_restarted_recorder_adds_to_them(self):
        first, second = run_text(90), self.write(run_text(200, run="2" * 32))
        self.export(self.write(until(first, 40)))
        both = planted_s(0, 90) + planted_s(0, 200)
        for inputs in [self.write(first), second], [second], [second, self.write(first)]:
            self.assertAlmostEqual(self.export(*inputs).total(BUSY), both)
            self.assertEqual(self.read().total("pcrec_recorded_seconds_total"), 290)
        third = self.write(run_text(10, run="3" * 32))
        self.assertAlmostEqual(self.export(third).total(BUSY), both + planted_s(0, 10))

    def test_another_host_starts_afresh(self):
        self.export(self.write(run_text(90)))
        self.highest.clear()
        self.assertEqual(self.export(self.write(run_text(5, run="2" * 32, host="other")))
                         .total(BUSY), planted_s(0, 5))

    def test_work_that_a_late_reading_finds_counts_once(self):
        def reading(second, busy_s):
            return {"drm-cycles-rcs": busy_s * 19_200_000,
                    "drm-total-cycles-rcs": 10**9 + second * 19_200_000}
        text = str(one_client("xe", [None if t % 5 else reading(t, 2 * (t > 70))
                                     for t in range(201)]))
        for seconds, expected in (69, 0), (74, 0), (75, 2), (133, 2), (200, 2):
            self.assertEqual(self.export(self.write(until(text, seconds))).total(BUSY), expected)

    def test_a_read_that_hangs_for_minutes_loses_nothing(self):
        recording = one_client("i915", [busy(t * 100 * MS) for t in range(11)])
        for t in range(20, 200, 10):
            recording.lines.append(f"@sample {t}s run")
            recording.add("note", "running", "")
        recording.sample(200 * SECOND).read(100, 3, 7, busy(20 * SECOND))
        self.export(self.write(until(str(recording), 10)))
        self.assertIsNone(self.export(self.write(until(str(recording), 190))).total(BUSY))
        self.assertEqual(self.export(self.write(str(recording))).total(BUSY), 20)

    def test_a_process_that_changes_its_name_counts_once_and_stays_after_its_exit(self):
        recording = one_client("i915", [busy(t * 100 * MS) for t in range(31)])
        for t in range(31, 901):
            recording.sample()
            if t == 31:
                recording.process(100, "game")
            if t <= 100:
                recording.read(100, 3, 7, busy(t * 100 * MS))
            elif t == 101:
                recording.exit(100)
        for seconds, expected in (30, dict(app=3)), (40, dict(app=3, game=1)), \
                (200, dict(app=3, game=7)), (900, dict(app=3, game=7)):
            metrics = self.export(self.write(until(str(recording), seconds)))
            self.assertEqual(metrics.by(BUSY, "comm"), expected)
        self.assertEqual(metrics.total(ENGINE_BUSY), 10)

    def test_one_that_is_not_measured_is_absent_and_goes_on_where_it_was(self):
        text = str(one_client("panfrost", [
            busy(t * 100 * MS, "fragment") if not 20 < t < 200 else {"drm-total-memory": "4 KiB"}
            for t in range(211)], name="ff9a0000.gpu"))
        for seconds, expected in (20, 2), (190, None), (210, 3):
            metrics = self.export(self.write(until(text, seconds)))
            self.assertEqual((metrics.total(BUSY), metrics.total(ENGINE_BUSY)), (expected,) * 2)
            coverage = metrics.total("pcrec_coverage_ratio", metric="gpu_busy_ns")
            self.assertAlmostEqual(coverage, (20 + max(seconds - 200, 0)) / seconds)
        self.assertIsNone(metrics.total(LAST_SAMPLE))

    def test_one_stays_absent_when_its_engine_has_long_gone_unnamed(self):
        text = str(one_client("panfrost", [
            busy(t * 100 * MS, "fragment") if t <= 20 else {"drm-total-memory": "4 KiB"}
            for t in range(801)], name="ff9a0000.gpu"))
        for seconds, expected in (20, 2), (400, None), (600, None), (800, None):
            metrics = self.export(self.write(until(text, seconds)))
            self.assertEqual((metrics.total(BUSY), metrics.total(ENGINE_BUSY)), (expected,) * 2)

    def test_those_of_clients_are_absent_while_clients_may_be_hidden(self):
        for note, expected in ("unreadable: 0", 10), ("unreadable: 50", None), \
                ("only_pid: 55", None):
            self.export(self.write(str(one_client("i915", [busy(t * SECOND) for t in range(11)]))))
            later = Recording(SECOND)
            later.device("i915", "0000:03:00.0")
            later.add("note", "scan", note + "\n")
            for _ in range(90):
                later.sample()
            metrics = self.export(self.write(str(later).replace("1" * 32, "2" * 32)))
            self.assertEqual((metrics.total(BUSY), metrics.total(ENGINE_BUSY)), (expected,) * 2)
            self.start_afresh()

    def test_churning_names_make_a_bounded_number_of_series(self):
        recording = Recording(10 * SECOND)
        device = recording.device("i915")
        for number in range(1500):
            recording.process(1000 + number, f"job{number}")
            recording.hold(1000 + number, 3, device)
            recording.read(1000 + number, 3, number, busy(0))
            recording.sample().read(1000 + number, 3, number, busy(SECOND))
            recording.sample().exit(1000 + number)
        text, rises, before = str(recording), 0, {}
        for seconds in range(6000, 30001, 6000):
            now = self.export(self.write(until(text, seconds))).by(BUSY, "comm")
            self.assertLessEqual(len(now), 257)
            rises += sum(value - before.get(comm, 0) for comm, value in now.items())
            before = now
        self.assertEqual(rises, 1500)
        self.assertNotIn("job0", now)
        self.assertIn("job1200", now)


class Present(ExportCase):
    def test_gauges_are_the_last_levels(self):
        recording = Recording(SECOND)
        device = recording.device("i915")
        for pid, comm in (1, "game"), (2, "game"), (3, "gone"):
            recording.process(pid, comm)
            recording.hold(pid, 3, device)
        for t in range(6):
            if t:
                recording.sample()
            device.file("drm/card0/gt_act_freq_mhz", 100 * (t + 1))
            for pid in (1, 2, 3)[:3 if t < 4 else 2]:
                recording.read(pid, 3, pid, {"drm-total-system": f"{4 * (t + pid)} KiB"})
            if t == 4:
                recording.exit(3)
        metrics = self.export(self.write(str(recording)))
        self.assertEqual(metrics.by("pcrec_gpu_memory_bytes", "comm"), {"game": (6 + 7) * 4096})
        self.assertEqual(metrics.by("pcrec_gpu_frequency_hertz", "sensor"), {"frequency": 6e8})
        self.assertIsNone(metrics.total(BUSY))

    def test_links_and_their_errors(self):
        machine = Machine(1, 30)
        card = machine.card("nvme", link=steps(None, (20, (4, 1))),
                            errors=[(-5, "fatal", "DLP", 3), (20, "nonfatal", "CmpltTO", 1)])
        [text] = machine.record()
        for seconds, lanes, errors in (10, 4, 0), (30, 1, 1):
            metrics = self.export(self.write(until(text, seconds)))
            self.assertEqual(metrics.by(ERRORS, "severity", address=card.address),
                             dict(correctable=0, nonfatal=errors, fatal=0))
            self.assertEqual(metrics.total("pcrec_pcie_link_lanes", port=card.port), lanes)
            self.assertEqual(metrics.total("pcrec_pcie_link_degraded"), errors)
        self.assertEqual(metrics.by("pcrec_finding", "rule", severity="fault"),
                         dict(link_degraded=1, link_errors=1))

    def test_errors_that_are_no_longer_counted_are_absent_and_their_fault_stays(self):
        self.assertGreater(self.export(FIXTURES / "switches.pcrec").total(ERRORS), 0)
        later = FIXTURES / "backup.pcrec"
        self.assertEqual(self.value("SELECT count(*) FROM pcie_link_states WHERE errors_counted",
                                    later), 0)
        for _ in range(2):
            metrics = self.export(later)
            self.assertIsNone(metrics.total(ERRORS))
            self.assertTrue(metrics.total("pcrec_finding", rule="link_errors", severity="fault"))

    def test_a_die_has_the_bytes_of_its_view(self):
        path = FIXTURES / "switches.pcrec"
        self.assertEqual(
            self.export(path).by("pcrec_pcie_die_bytes_total", "direction", die="1"),
            dict(self.rows("SELECT direction, sum(bytes) FROM pcie_die_bandwidth WHERE die = 1 "
                           "GROUP BY 1", path)))

    def test_a_fault_is_shown_for_a_quarter_of_an_hour_and_names_no_pid(self):
        machine = Machine(1, 1200, "i915", 2000)
        game = machine.process("game 2", machine.gpu(), work=0.3)
        hang(machine, 20, game)
        machine.oom_kill(30, game)
        [text] = machine.record()
        faults = dict(device_fault=game.gpu.name, out_of_memory="game 2")
        for seconds, expected in (10, {}), (32, faults), (300, faults), (340, faults), \
                (880, faults), (1200, {}):
            metrics = self.export(self.write(until(text, seconds)))
            self.assertEqual({labels["rule"]: labels["subject"] for labels, _ in
                              metrics.select("pcrec_finding", severity="fault")}, expected, seconds)
            self.assertEqual(metrics.total("pcrec_kernel_faults_total", kind="gpu_hang"),
                             seconds > 20)

    def test_a_fault_that_never_ends_is_held_after_its_start_has_left_the_report(self):
        machine = Machine(1, 1100, interval_ms=2000)
        machine.card("nvme", to_device=1e8, present=steps(True, (100, False)))
        [text] = machine.record()
        for seconds, expected in (90, None), (110, 1), (300, 1), (500, 1), (880, 1), (1100, None):
            metrics = self.export(self.write(until(text, seconds)))
            self.assertEqual(metrics.total("pcrec_finding", rule="device_lost", severity="fault"),
                             expected, seconds)

    def test_a_lock_up_is_found_when_the_next_run_appears(self):
        machine = Machine(1, 80)
        machine.restart(20, clean=False)
        first, second = map(self.write, machine.record())
        self.an("import", second, first, "-o", "runs.db")
        for inputs in [second, first], ["runs.db"]:
            self.assertIsNone(self.export(first).total("pcrec_finding", severity="fault"))
            metrics = self.export(*inputs)
            self.assertEqual(metrics.by("pcrec_finding", "rule", severity="fault"),
                             dict(unclean_restart=1))
            self.assertEqual(metrics.total(LAST_SAMPLE), 1_780_000_080)
            self.start_afresh()


class Output(ExportCase):
    def test_any_name_is_a_valid_label_and_is_found_again(self):
        names = {b'a"b\\n="': 'a"b\\n="', b"x\ny} 1": "x\ny} 1",
                 b"\xff\x1b\r\xc3\xa9": r"\xff\x1b\x0dé"}
        recording = Recording(SECOND)
        device = recording.device("i915")
        for pid, name in enumerate(names, 1):
            recording.process(pid, name)
            recording.hold(pid, 3, device)
        for t in range(101):
            for pid in 1, 2, 3:
                recording.read(pid, 3, pid, busy(t * 100 * MS))
            recording.sample()
        for _ in range(2):
            self.assertEqual(self.export(self.write(str(recording))).by(BUSY, "comm"),
                             dict.fromkeys(names.values(), 10))
            self.file.write_bytes(self.file.read_bytes().replace(b"\n", b"\r\n"))

    def test_it_is_replaced_whole_and_others_can_read_it(self):
        source = self.write(run_text(5))
        self.export(source)
        with open(self.file) as earlier:
            self.export(source, umask=0o077)
            self.assertFalse(os.path.sameopenfile(earlier.fileno(),
                                                  self.enterContext(open(self.file)).fileno()))
        self.assertEqual(self.file.stat().st_mode & 0o777, 0o644)
        self.assertEqual(set(self.dir.iterdir()), {source, self.file})

    def test_a_foreign_or_damaged_file_needs_force(self):
        source = self.write(run_text(5))
        self.export(source)
        ours = self.file.read_text()
        edits = (("# series ", "# series x"), ("# series ", "# series -"), ('"game"\n', '"game\n'),
                 ("# run .*", ""), ("# ledger .*", ""), ("(?s).{10}$", ""))
        for text, words in (("node_load1 3\n", "exists"),
                            *((re.sub(old, new, ours), "damaged") for old, new in edits)):
            self.file.write_text(text)
            self.assertRefused(self.an("export", source, "--prometheus", self.file, status=2),
                               words, "--force")
            self.assertEqual(self.file.read_text(), text)
            self.assertEqual(self.export(source, "--force").total(BUSY), planted_s(0, 5))

    def test_counters_go_on_after_an_editor_has_saved_the_file(self):
        self.export(self.write(run_text(5)))
        ours, later = self.file.read_text(), self.write(run_text(9, run="2" * 32))
        for text in ("\ufeff" + ours, "\n" + ours, "# A note.\n" + ours,
                     ours.replace("\n", " \r\n\n"), ours.rstrip()):
            self.file.write_text(text)
            self.assertAlmostEqual(self.export(later).total(BUSY),
                                   planted_s(0, 5) + planted_s(0, 9))

    def test_several_hosts_need_a_choice_unless_they_are_one_renamed_ring(self):
        runs = [packed(self, run_text(5)), packed(self, run_text(9, run="2" * 32, host="other"))]
        self.assertRefused(self.an("export", *runs, "--prometheus", "-", status=2),
                           "'board' and 'other'", "--host")
        self.assertEqual(self.export(*runs, "--host", "b*").total(BUSY), planted_s(0, 5))
        (self.dir / "ring").mkdir()
        for number, run in enumerate(runs):
            run.rename(self.dir / f"ring/ring-{number:010}.pcrec")
        self.assertAlmostEqual(self.export("ring").total(BUSY), planted_s(0, 5) + planted_s(0, 9))

    def test_two_recorders_at_once_are_refused(self):
        boot = {0: '@file /proc/sys/kernel/random/boot_id "abc\\n"\n'}
        runs = [self.write(run_text(20, run=digit * 32, events=boot).replace(" 50s", f" {start}s"))
                for digit, start in (("1", 50), ("2", 60))]
        self.assertRefused(self.an("export", *runs, "--prometheus", self.file, status=2),
                           "same time", "--run")
        self.assertEqual(self.export(*runs, "--run", 2).total(BUSY), planted_s(0, 20))

    def test_the_manual_lists_every_metric(self):
        code = "".join(path.read_text() for path in REPO.glob("analyze/**/*.c")
                       if "prometheus" in str(path.relative_to(REPO)))
        listed = re.findall(r"^\| `(pcrec_\w+)`", (REPO / "docs/prometheus.md").read_text(), re.M)
        self.assertEqual(set(listed), set(re.findall(r'"(pcrec_\w+)"', code)))

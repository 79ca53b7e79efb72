"""Short-lived clients: the recorder's looks between samples, and the time that stays unknown."""
import json
import os

from tests.gpu_recording import Recorder
from tests.gpu_text import GpuCase, Recording, busy, one_client
from tests.gpu_tree import Gpu, Process
from tests.support import MS, SECOND

S = SECOND
COVERAGE = "SELECT subject, coverage FROM summary WHERE metric LIKE '%busy_ns' AND phase = ''"


class StandInNode(GpuCase):
    """A made-up machine on the stepped clock. A plain file in /dev/dri stands in for the opens of
    a node, which would need a driver."""

    def setUp(self):
        super().setUp()
        self.root = self.tree()
        self.gpu = Gpu(self.root, "i915")
        self.root.place("proc").mkdir(exist_ok=True)
        self.node = "dev/dri/stand-in"
        self.root.file(self.node, "")

    def start_recorder(self, *args):
        self.recorder = Recorder(self, "--root", self.root.path, *args)

    def open_node(self):
        return os.open(self.root.place(self.node), os.O_RDONLY)

    def work(self, process, ms, from_ms=0):
        for done in range(from_ms + 1, from_ms + ms + 1):
            process.update(3, self.gpu.fdinfo(process.pid, busy(done * MS)))
            self.recorder.step(MS)

    def run_client(self, pid, wait_ms, work_ms):
        """The recorder hears of the open before the descriptor exists, as it may from Linux."""
        fd = self.open_node()
        self.recorder.step(MS // 2)
        process = Process(self.root, pid, start=100_000 + self.recorder.t_ns // (10 * MS))
        process.open(3, self.gpu, self.gpu.fdinfo(pid, busy(0)))
        self.recorder.step(wait_ms * MS)
        self.work(process, work_ms)
        process.exit()
        os.close(fd)
        self.recorder.step(3 * MS)

    def finish(self):
        recording = self.recorder.stop()
        self.load(recording.path)
        return recording


class Looks(StandInNode):
    def test_clients_that_work_for_less_than_an_interval_lose_at_most_2_ms_each(self):
        self.start_recorder()
        self.recorder.step(110 * MS)
        for pid, wait_ms, work_ms in ((10, 0, 40), (11, 0, 40), (12, 300, 30)):
            self.run_client(pid, wait_ms, work_ms)
        recording = self.finish()

        found = self.column("SELECT busy_ns FROM gpu_totals ORDER BY pid")
        for ns, true_ms in zip(found, (40, 40, 30), strict=True):
            self.assertTrue((true_ms - 2) * MS <= ns <= true_ms * MS, found)
        self.assertEqual([kind for kind, _, dt_ns in self.problems() if dt_ns <= 3 * MS],
                         ["closed"] * 3)
        # Of all the looks, only the first and the last reading take up room.
        self.assertEqual(len(recording.readings("/proc/10/fdinfo/3")), 2)

    def test_an_open_by_an_old_process_is_found_within_a_few_ms(self):
        process = Process(self.root, 10)
        self.start_recorder()
        self.recorder.step(110 * MS)
        process.open(3, self.gpu, self.gpu.fdinfo(10, busy(0)))
        self.addCleanup(os.close, self.open_node())
        self.recorder.step(20 * MS)
        self.finish()
        self.assertLess(self.column("SELECT first_ns FROM gpu_clients")[0], 113 * MS)

    def test_an_old_client_is_read_often_once_it_starts_to_work(self):
        process = Process(self.root, 10).open(3, self.gpu, self.gpu.fdinfo(10, busy(0)))
        self.start_recorder()
        self.recorder.step(290 * MS)
        self.work(process, 50)
        process.exit()
        self.finish()
        self.assertGreaterEqual(self.column("SELECT busy_ns FROM gpu_totals")[0], 48 * MS)

    def test_a_client_that_is_busy_from_the_start_costs_no_looks(self):
        process = Process(self.root, 10).open(3, self.gpu, self.gpu.fdinfo(10, busy(0)))
        self.start_recorder()
        self.work(process, 150)
        process.exit()
        self.finish()
        self.assertEqual(self.column("SELECT busy_ns FROM gpu_totals"), [100 * MS])

    def test_an_open_that_closes_unread_is_reported_and_one_that_stays_open_is_not(self):
        Process(self.root, 10).open(3, self.gpu, self.gpu.fdinfo(10, busy(0)))
        self.start_recorder()
        self.recorder.step(150 * MS)
        fd = self.open_node()
        self.recorder.step(10 * MS)
        os.close(fd)
        self.recorder.step(100 * MS)
        self.addCleanup(os.close, self.open_node())
        self.recorder.step(739 * MS)
        self.finish()

        (kind, t_ns, dt_ns), unfound = self.problems()
        self.assertEqual((kind, unfound), ("missed_open", ("unfound_open", 260 * MS, 0)))
        self.assertTrue(149 * MS <= t_ns <= 150 * MS and 10 * MS <= dt_ns <= 12 * MS, (t_ns, dt_ns))
        for _, coverage in self.ask(COVERAGE):
            self.assertAlmostEqual(coverage, 1 - dt_ns / S)
        self.assertEqual(self.column("SELECT t_ns FROM gpu_device_usage WHERE NOT complete"),
                         [100 * MS])
        self.load(self.cut("--redact"))
        self.assertEqual(self.problems(), [(kind, t_ns, dt_ns), unfound])
        self.load(self.cut("--from", "300ms"))
        self.assertEqual(self.problems(), [])

    def test_events_that_are_read_late_for_clients_that_a_sample_saw_are_no_missed_open(self):
        fd = self.open_node()
        old = Process(self.root, 10).open(3, self.gpu, self.gpu.fdinfo(10, busy(0)))
        self.start_recorder()
        self.recorder.step(99 * MS)
        old.exit()
        Process(self.root, 11).open(3, self.gpu, self.gpu.fdinfo(11, busy(0)))
        self.recorder.step(MS)
        os.close(fd)
        self.addCleanup(os.close, self.open_node())
        self.recorder.jump(30 * MS)
        self.recorder.step(100 * MS)
        self.finish()
        self.assertEqual(self.column("SELECT pid FROM gpu_clients ORDER BY 1"), [10, 11])
        self.assertEqual(self.problems(), [])


class UnreportedOpens(StandInNode):
    """The kernel gives out client ids in order. Here a client's id is its pid."""

    def start_recorder(self, *args, kernel="6.12.48+deb13-amd64"):
        self.root.file("proc/sys/kernel/osrelease", kernel + "\n")
        Process(self.root, 5).open(3, self.gpu, self.gpu.fdinfo(5, busy(0)))
        super().start_recorder(*args)
        self.recorder.step(110 * MS)

    def lasting_client(self, pid, reported=True):
        if reported:
            self.addCleanup(os.close, self.open_node())
        Process(self.root, pid, ppid=5).open(3, self.gpu, self.gpu.fdinfo(pid, busy(0)))
        self.recorder.step(500 * MS)

    def test_a_container_s_own_node_is_watched(self):
        self.node = "proc/7/root/dev/dri/stand-in"
        self.start_recorder()
        Process(self.root, 7)
        self.root.file(self.node, "")
        self.root.file("proc/7/fd/0", "")
        self.recorder.step(200 * MS)
        self.run_client(10, 0, 40)
        self.finish()
        [busy_ns] = self.column("SELECT busy_ns FROM gpu_totals WHERE pid = 10")
        self.assertTrue(38 * MS <= busy_ns <= 40 * MS, busy_ns)

    def test_a_hole_in_the_ids_is_reported_less_the_opens_that_were(self):
        self.start_recorder()
        self.lasting_client(20)
        os.close(self.open_node())
        self.recorder.step(100 * MS)
        self.lasting_client(24)
        self.lasting_client(25)
        self.finish()
        [(t_ns, end_ns, detail)] = self.ask(
            "SELECT t_ns, t_ns + dt_ns, detail FROM problems WHERE kind <> 'missed_open'")
        self.assertTrue(110 * MS <= t_ns < 120 * MS and 710 * MS <= end_ns < S, (t_ns, end_ns))
        self.assertIn("show 2 opens", detail)
        self.assertIn("came and went unseen", self.an("report", self.db).stdout)
        self.load(self.cut("--from", "1.2s"))
        self.assertEqual(self.problems(), [])

    def test_a_hole_means_nothing_on_an_old_kernel_or_if_it_may_be_outside_the_pid_option(self):
        for args, kernel, pid in ((), "6.1.0", 20), (("-p", 5), "6.12.0", 30):
            self.start_recorder(*args, kernel=kernel)
            self.lasting_client(pid)
            self.lasting_client(pid + 4)
            self.finish()
            self.assertEqual(self.problems(), [])

    def test_opens_that_were_missed_before_the_first_client_explain_no_later_hole(self):
        self.start_recorder()
        for _ in range(3):
            os.close(self.open_node())
            self.recorder.step(100 * MS)
        self.lasting_client(20)
        self.lasting_client(23)
        self.finish()
        [detail] = self.column("SELECT detail FROM problems WHERE kind <> 'missed_open'")
        self.assertIn("show 2 opens", detail)

    def test_an_unreported_open_is_a_finding_if_no_ids_tell_how_many_more_there_were(self):
        """The client that is there at the start has the highest id so far."""
        for kernel, pid, kinds in (("6.12.0", 6, []), ("6.12.0", 20, ["unreported_open"]),
                                   ("6.1.0", 21, ["unreported_open"]), ("6.1.0", 4, [])):
            self.start_recorder(kernel=kernel)
            self.lasting_client(pid, reported=False)
            path = self.finish().path
            self.assertEqual([row[0] for row in self.problems()], kinds, (kernel, pid))
            self.assertEqual("may have gone unseen" in self.an("report", path).stdout, bool(kinds))
            self.assertEqual({share for _, share in self.ask(COVERAGE)}, {1})
            self.an("cut", path, "--redact", "-o", "redacted.pcrec", "--force")
            self.assertEqual(self.rows("SELECT kind FROM problems", "redacted.pcrec"),
                             [(kind,) for kind in kinds])

    def test_a_folder_of_nodes_that_cannot_be_watched_is_reported(self):
        self.root.file("dev/accel", "")
        self.start_recorder()
        self.finish()
        self.assertEqual([row[:2] for row in self.problems()], [("unreported_open", 0)])

    def test_no_gate_passes_while_clients_slip_through_a_node_that_is_not_watched(self):
        self.start_recorder("-p", 5)
        self.lasting_client(20, reported=False)
        self.lasting_client(21, reported=False)
        self.lasting_client(30, reported=False)
        self.recorder.step(18389 * MS)
        self.finish()
        [(t_ns, dt_ns)] = self.ask("SELECT t_ns, dt_ns FROM problems WHERE kind = 'unwatched'")
        self.assertEqual(self.rows("SELECT kind FROM problems ORDER BY t_ns", self.cut("--redact")),
                         [("unreported_open",), ("unseen_open",), ("unwatched",)])
        self.assertTrue(1110 * MS < t_ns < 1500 * MS and 10 * S <= dt_ns <= 10.2 * S, (t_ns, dt_ns))
        self.assertEqual([round(share, 6) for _, share in self.ask(COVERAGE)],
                         [round(1 - dt_ns / (20 * S), 6)])
        self.an("check", self.write("SELECT * FROM gpu_totals WHERE busy_ns > 1;", ".sql"), self.db,
                status=3)


class UnknownTime(GpuCase):
    def assertCoverage(self, expected):
        rows = self.ask(COVERAGE) + self.ask("SELECT comm, coverage FROM gpu_totals")
        self.assertEqual(len(rows), 3)
        for subject, coverage in rows:
            self.assertAlmostEqual(coverage, expected, msg=subject)

    def benchmark(self, last_read_ms):
        """Half busy until it is found gone at 1950 ms. The run ends at 2 s."""
        recording = one_client("i915", [busy(n * 50 * MS) for n in range(20)], 100 * MS)
        recording.sample(1950 * MS, "between")
        recording.read(100, 3, 7, busy(last_read_ms * MS // 2), at_ns=last_read_ms * MS)
        recording.add("note", "scan", "unreadable: 0", at_ns=1950 * MS)
        recording.exit(100)
        return recording.sample()

    def test_only_the_time_from_the_last_reading_to_the_exit_is_unknown(self):
        self.load(self.benchmark(1930))
        self.assertEqual(self.problems(), [("closed", 1930 * MS, 20 * MS)])
        self.assertCoverage(0.99)
        self.assertEqual(self.ask("SELECT busy_ns, complete FROM gpu_device_usage")[-2:],
                         [(50 * MS, 1), (15 * MS, 0)])
        self.assertNotIn("last work of some GPU clients", self.an("report", self.db).stdout)
        self.an("diff", "--base", self.db, self.db, "--fail-over", 5)

    def test_a_client_that_has_long_been_idle_loses_no_coverage_by_closing(self):
        recording = one_client("i915", [busy(ns) for ns in (0, 5, 5, 5)])
        recording.sample().exit(100)
        self.load(recording)
        self.assertEqual(self.problems(), [("closed_idle", 3 * S, S)])
        self.assertCoverage(1)

    def test_a_client_that_closes_just_after_a_mark_leaves_that_phase_known(self):
        recording = one_client("i915", [busy(0), busy(MS)], 100 * MS)
        recording.mark("later")
        recording.sample(101 * MS, "between").exit(100)
        self.load(recording.sample())
        self.assertEqual(self.ask("SELECT value, coverage FROM summary WHERE phase = 'later' "
                                  "AND metric = 'gpu_busy_ns'"), [(0, 0.99)])

    def test_a_suite_that_was_read_only_at_samples_passes_no_rule(self):
        recording = Recording()
        device = recording.device("i915")
        for pid in range(100, 120):
            recording.sample().process(pid, started_s=recording.t_ns / S - 0.02)
            recording.hold(pid, 3, device)
            recording.read(pid, 3, pid, busy(10 * MS))
            recording.sample().exit(pid)
        self.load(recording)
        self.assertEqual({coverage for _, coverage in self.ask(COVERAGE)}, {0.5})
        self.assertIn("last work of some GPU clients", self.an("report", self.db).stdout)
        rule = self.write("SELECT * FROM gpu_totals WHERE busy_ns > 1e9;", ".sql")
        self.an("check", rule, self.db, status=3)

    def test_a_first_reading_that_is_not_counted_is_unknown_for_as_long_as_its_work_took(self):
        recording = Recording(S)
        device = recording.device("i915")
        recording.sample().process(100)
        recording.hold(100, 3, device)
        recording.read(100, 3, 7, busy(200 * MS))
        recording.sample().read(100, 3, 7, busy(300 * MS))
        self.load(recording)
        self.assertEqual(self.problems(), [("found_late", 800 * MS, 200 * MS)])
        self.assertCoverage(0.9)

    def test_a_first_reading_puts_only_the_engines_that_worked_in_doubt(self):
        recording = Recording(S)
        device = recording.device("i915")
        keys = {"drm-engine-render": f"{400 * MS} ns", "drm-engine-copy": f"{100 * MS} ns",
                "drm-engine-video": "0 ns"}
        recording.sample().process(100)
        recording.hold(100, 3, device)
        recording.read(100, 3, 7, keys)
        recording.sample().read(100, 3, 7, keys)
        self.load(recording)
        self.assertEqual({subject: round(coverage, 9) for subject, coverage in self.ask(COVERAGE)},
                         {f"{name}/{engine}": coverage for name in ("app", "i915")
                          for engine, coverage in dict(render=0.8, copy=0.95, video=1).items()})

    def test_a_run_in_which_clients_come_and_go_gets_a_verdict(self):
        path, _ = self.synthesized("-d", 120, "-c", 20, "-s", 33)
        self.an("diff", "--base", path, path, "--fail-over", 5)

    def test_the_quiet_after_a_long_job_is_unknown_until_it_outlasts_that_job(self):
        """i915 adds 10 s of work at 10 s. amdgpu counts a running job, so its quiet is real."""
        for driver, end_s, known_s in (("i915", 19, 10), ("i915", 21, 21), ("amdgpu", 19, 19)):
            self.load(one_client(driver, [busy(10 * S * (t >= 10)) for t in range(end_s + 1)]))
            self.assertCoverage(known_s / end_s)
            self.assertEqual(self.busy_by_sample(), [0] * 9 + [10 * S] + [0] * (known_s - 10)
                             + [None] * (end_s - known_s))
            self.assertEqual(self.problems(), [("unfinished_job", 10 * S, 9 * S)] * (known_s == 10))

    def test_a_client_that_ends_with_active_buffers_of_its_own_may_have_an_uncounted_job(self):
        for shared_kib, known_s in ((0, 2), (8, 4)):
            self.load(one_client("panfrost", [
                busy(ms * MS) | {"drm-active-memory": f"{active_kib} KiB",
                                 "drm-shared-memory": f"{shared_kib} KiB"}
                for ms, active_kib in ((0, 0), (5, 8), (5, 0), (5, 8), (5, 8))]))
            self.assertEqual(self.busy_by_sample(),
                             [5 * MS, 0, 0, 0][:known_s] + [None] * (4 - known_s))
            self.assertCoverage(known_s / 4)


class MeansAndPeaks(GpuCase):
    def read_late(self, readings):
        """Each of readings is a sample's time in s, and the time and counter of its read in ms."""
        recording = one_client("i915", [busy(0)])
        for t_s, read_ms, busy_ms in readings:
            recording.sample(t_s * S).read(100, 3, 7, busy(busy_ms * MS), at_ns=read_ms * MS)
        self.load(recording)

    def assertMeans(self, expected):
        for query in ("utilization FROM gpu_totals", "utilization FROM gpu_usage_by_minute",
                      "utilization FROM gpu_device_usage_by_minute",
                      "value FROM summary WHERE metric LIKE '%utilization'"):
            self.assertEqual({round(mean, 9) for mean in self.column(f"SELECT {query}")},
                             {expected}, query)

    def test_late_reads_give_no_mean_above_the_peak(self):
        self.read_late([(1, 1000, 500), (2, 2000, 1000), (3, 4500, 2250), (5, 6500, 3250)])
        self.assertMeans(0.5)
        for window in ([], ["--from", "1s"], ["--from", "1s", "--to", "3s"]):
            [report] = json.loads(self.an("report", self.db, "--json", *window).stdout)["runs"]
            for section in ("gpu_engines", "gpu_processes"):
                self.assertAlmostEqual(report["sections"][section][0]["utilization"], 0.5)

    def test_a_late_read_beside_idle_time_does_not_change_the_mean(self):
        self.read_late([(1, 1500, 1000), (2, 2000, 1000), (3, 3000, 1000), (4, 4000, 1000)])
        self.assertMeans(0.25)
        self.read_late([(1, 1000, 0), (2, 2000, 0), (3, 3500, 0), (4, 4000, 400)])
        self.assertMeans(0.1)

    def test_a_long_report_gives_the_largest_sample_as_the_peak(self):
        """Once a minute the clock is 800 MHz, and each of a process's two clients is 60 % busy,
        but not in the same second."""
        recording = Recording(S)
        device = recording.device("panfrost")
        recording.process(100)
        recording.hold(100, 3, device)
        recording.hold(100, 4, device)
        for t in range(3601):
            if t:
                recording.sample()
            for fd, second in ((3, 10), (4, 20)):
                recording.read(100, fd, fd, busy((t + 60 - second) // 60 * 600 * MS)
                               | {"drm-curfreq-render": f"{200 if t % 60 else 800} MHz"})
        self.load(recording)
        self.assertRegex(self.an("report", self.db, "--json").stdout, '"by_minute": ?true')
        text = self.an("report", self.db).stdout
        self.assertRegex(text, r"GPU clock .* 800 MHz\n")
        self.assertRegex(text, r"app 100 render .* 60.0 %\n")

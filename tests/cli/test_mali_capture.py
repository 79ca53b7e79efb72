"""The mali source and --enable-profiling, on a made-up tree with a stand-in for the ioctls."""
import errno
import fcntl
import signal

from tests.mali import DEVICE, G57, T720, T860, UNSTABLE_IOCTLS, Board, Gpu
from tests.stepped import SteppedRecorder
from tests.support import MS, REC, SECOND, Case, preload, wait_for

TICKS_PER_S = 100_000
KINDS = "SELECT DISTINCT kind FROM problems WHERE source = 'mali' AND kind <> 'appeared'"


class Capture(Case):
    def setUp(self):
        super().setUp()
        self.root = self.tree()
        self.gpu = Gpu(self.root, T860)
        self.out = self.new_name(".pcrec")

    def once(self, *args, **options):
        """Runs the recorder to its end, on the real clock."""
        return self.rec("--root", self.root.path, *args, env=preload("panfrost"), **options)

    def begin(self, *args, out=None):
        return SteppedRecorder(self, "--root", self.root.path, "-i", "10ms", *args,
                               output=out or self.out, env=preload("panfrost"))

    def end(self, recorder, after_ns=0):
        """Lets time pass, stops the recorder, and returns its messages."""
        recorder.step(after_ns)
        recorder.stop()
        return recorder.stderr

    def ticks(self, device=DEVICE, per_tick=6, within=0.001):
        """Each known interval's ticks, by GPU_ACTIVE. Their rate must be the planted one."""
        rows = self.rows("SELECT value, per_s FROM mali_counters WHERE counter = 'GPU_ACTIVE' "
                         f"AND device = '{device}' ORDER BY t_ns", self.out)
        self.assertTrue(rows)
        self.assertNear(sum(value for value, _ in rows) / per_tick,
                        sum(value / per_s for value, per_s in rows if value) * TICKS_PER_S, within)
        return [value / per_tick for value, _ in rows]

    def assertGap(self, *kinds):
        """There is a gap of these kinds, with no row in it and rows after it."""
        self.assertCountEqual(self.rows(KINDS, self.out), [(kind,) for kind in kinds])
        self.assertEqual(self.rows(
            "SELECT max(c.t_ns >= p.t_ns AND c.t_ns < p.t_ns + p.dt_ns), max(c.t_ns > p.t_ns) "
            "FROM problems p, mali_counters c WHERE source = 'mali'", self.out), [(0, 1)])


class Counting(Capture):
    def assertAllKept(self, gpu, **options):
        self.assertEqual(sum(self.ticks(gpu.device, **options)), sum(gpu.calls("dump")[1:]))

    def test_every_dump_of_two_gpus_is_counted_once(self):
        other = Gpu(self.root, T720, "1800000.gpu", 130)
        recorder = self.begin("-s", "mali")
        self.end(recorder, 100 * MS)
        self.assertAllKept(self.gpu)
        self.assertAllKept(other, per_tick=7 * 64 + 4)
        self.assertEqual(self.rows(KINDS, self.out), [])

    def test_a_long_interval_is_the_sum_of_several_short_dumps(self):
        recorder = self.begin("-s", "mali", "-i", "10s")
        self.end(recorder, 3 * SECOND)
        self.assertAllKept(self.gpu)
        self.assertEqual(len(self.ticks()), 1)
        self.assertLess(max(self.gpu.calls("dump")), 2 * TICKS_PER_S)

    def test_a_dump_of_the_largest_size_is_stored_whole(self):
        self.gpu.board = Board(0xb007)
        self.gpu.set(size=64 * 2048)
        self.begin("-s", "mali", "-d", "10ms").wait()
        self.assertEqual(self.rows(KINDS, self.out), [("layout",)])
        self.assertIn(str((64 * 512 - 1) * self.gpu.calls("dump")[-1] % 2**32),
                      self.an("dump", self.out).stdout.split())

    def test_each_fault_is_named_and_counting_resumes(self):
        for kind, words, fault in [
            ("timeout", "did not answer", dict(dump_errno=errno.ETIMEDOUT)),
            ("reset", "was reset", dict(dump_errno=errno.EIO)),
            ("reset", "was reset", dict(dump_errno=errno.EAGAIN)),
            ("reset", "was reset", dict(state=2)),
            ("repeated", "same dump twice", dict(repeat=1)),
            ("suspend", "was suspended", dict(suspend_s=1)),
            ("interrupted", "signal", dict(dump_errno=errno.EINTR)),
            ("locked", "--enable-profiling", dict(dump_errno=errno.ENOSYS)),
            ("error", "Bad address", dict(dump_errno=errno.EFAULT)),
        ]:
            with self.subTest(**fault):
                self.setUp()
                self.gpu.set(fault_at=4, **fault)
                recorder = self.begin("-s", "mali")
                self.assertRegex(self.end(recorder, 100 * MS),
                                 f"{words}.*\n.*counting on {DEVICE}")
                self.assertGap(kind)
                self.assertEqual(self.gpu.calls("open"), [0, 0])

    def test_a_suspend_that_only_the_kernel_s_statistics_show_is_a_gap(self):
        for name in "success", "fail":
            with self.subTest(name):
                self.setUp()
                recorder = self.begin("-s", "mali")
                recorder.step(40 * MS)
                self.root.file(f"sys/power/suspend_stats/{name}", "1\n")
                self.assertIn("was suspended", self.end(recorder, 50 * MS))
                self.assertEqual(len(self.gpu.calls("enable")), 2)
                self.assertGap("suspend")

    def check_restarted_dump(self, stop):
        """On the real clock, as the recorder detects a restart by real signals and real sleeps."""
        self.gpu.set(fault_at=3, **{"stop" if stop else "cancelled_stop": 1})
        recorder = self.start(REC, "--root", self.root.path, "-o", self.out, "-i", "10ms",
                              "-s", "mali", env=preload("panfrost"))
        if stop:
            wait_for(lambda: "(pcap-rec) T" in open(f"/proc/{recorder.pid}/stat").read(), "a stop")
            recorder.send_signal(signal.SIGCONT)
        wait_for(lambda: len(self.gpu.calls("dump")) >= 8, "dumps after the fault")
        recorder.terminate()
        self.assertEqual(recorder.wait(30), 0)
        self.assertGap("stopped")
        self.assertNotIn(self.gpu.calls("dump")[2], self.ticks(within=0.25)[:-1])

    def test_a_dump_that_the_kernel_restarts_after_sigstop_is_discarded(self):
        self.check_restarted_dump(stop=True)

    def test_a_dump_that_the_kernel_restarts_after_a_cancelled_stop_is_discarded(self):
        self.check_restarted_dump(stop=False)

    def test_a_stalled_gpu_does_not_hold_up_other_sources(self):
        """The first dump hangs for 600 ms. The recorder enables the counters again 1 s later."""
        self.gpu.set(fault_at=1, sleep_us=600_000, dump_errno=errno.ETIMEDOUT)
        recorder = self.begin("-s", "gpu,mali")
        self.end(recorder, 1700 * MS)
        self.assertGap("timeout")
        self.assertEqual(self.value("SELECT dt_ns FROM problems WHERE kind = 'timeout'", self.out),
                         1600 * MS)
        self.assertEqual(self.value("SELECT samples FROM recordings", self.out), 172)
        self.assertLess(len(self.gpu.calls("dump")), 15)

    def test_a_removed_gpu_gets_no_more_dumps_and_a_new_one_is_counted(self):
        recorder = self.begin("-s", "mali")
        recorder.step(40 * MS)
        self.root.remove(self.gpu.drm)
        dumps = len(self.gpu.calls("dump"))
        other = Gpu(self.root, G57, "13000000.gpu", 129)
        self.end(recorder, 2100 * MS)  # it looks for new GPUs every 2 s
        self.assertEqual(self.rows(KINDS, self.out), [("removed",)])
        self.assertEqual(len(self.gpu.calls("dump")), dumps)
        self.assertTrue(self.ticks() and self.ticks(other.device))


class Starting(Capture):
    def test_locked_counters_leave_the_node_unopened_until_they_are_unlocked(self):
        self.root.file(UNSTABLE_IOCTLS, "N\n")
        recorder = self.begin()
        recorder.step(1100 * MS)  # it tries again every second
        self.assertEqual(self.gpu.calls("open"), [])
        self.root.file(UNSTABLE_IOCTLS, "Y\n")
        self.assertIn("unstable_ioctls=1", self.end(recorder, SECOND))
        self.assertGap("locked")

    def test_a_user_who_cannot_see_the_lock_has_to_name_the_source(self):
        self.root.remove(UNSTABLE_IOCTLS)
        self.assertIn("-s gpu,mali", self.once("-o", self.out, "-d", "10ms").stderr)
        self.assertEqual((self.gpu.calls("open"), self.rows(KINDS, self.out)), ([], [("locked",)]))
        self.once("-o", self.new_name(".pcrec"), "-d", "10ms", "-s", "gpu,mali")
        self.assertEqual(self.gpu.calls("enable"), [0])

    def test_a_named_source_that_cannot_count_is_an_error(self):
        for words, fault in [("--enable-profiling", dict(enable_errno=errno.ENOSYS)),
                             ("busy", dict(enable_errno=errno.EBUSY)),
                             ("did not answer", dict(enable_errno=errno.ETIMEDOUT))]:
            self.gpu.set(**fault)
            self.assertRefused(self.once("-s", "mali", "-o", self.out, status=2), DEVICE, words)
        self.root.remove(self.gpu.node)
        self.assertRefused(self.once("-s", "mali", "-o", self.out, status=2), "/dev/dri")
        self.root.remove(self.gpu.drm)
        self.assertRefused(self.once("-s", "mali", "-o", self.out, status=2), "no GPU")

    def test_another_drivers_node_gets_no_panfrost_ioctl(self):
        self.gpu.set(foreign=1)
        self.once("-s", "mali", "-o", self.out, status=2)
        self.assertEqual(self.gpu.calls("enable"), [])

    def test_busy_counters_are_taken_when_they_come_free(self):
        with open(self.root.place(self.gpu.node)) as owner:
            fcntl.flock(owner, fcntl.LOCK_EX)
            recorder = self.begin()
            recorder.step(1100 * MS)  # it tries again every second
        self.assertEqual(self.end(recorder, SECOND).count("counters are busy"), 1)
        self.assertGap("busy")

    def test_list_neither_enables_the_counters_nor_unlocks_them(self):
        self.assertIn(f"{DEVICE}: Mali-T860, 4 cores, 1 L2 slice", self.once("--list").stdout)
        self.root.file(UNSTABLE_IOCTLS, "N\n")
        self.assertIn("locked", self.once("--list", "--enable-profiling").stdout)
        self.assertEqual((self.gpu.calls("open"), self.gpu.calls("enable")), ([0], []))


class Profiling(Capture):
    PANTHOR = "sys/bus/platform/drivers/panthor/fb000000.gpu/profiling"
    OFF, ON = ["0", "1", "N"], ["1", "3", "Y"]

    def setUp(self):
        super().setUp()
        self.root.file(UNSTABLE_IOCTLS, "N\n")
        self.root.file(self.PANTHOR, "1\n")
        self.root.link(self.PANTHOR.replace("profiling", "driver"), "..")
        self.paths = [self.root.place(name)
                      for name in (self.gpu.profiling, self.PANTHOR, UNSTABLE_IOCTLS)]

    def knobs(self):
        return [path.read_text().strip() for path in self.paths]

    def running(self):
        return self.begin("--enable-profiling", out=self.new_name(".pcrec"))

    def test_profiling_is_on_during_the_command_and_restored_afterwards(self):
        done = self.once("--enable-profiling", "-o", self.out, "--", "cat", *self.paths)
        self.assertEqual((done.stdout.split(), self.knobs()), (self.ON, self.OFF))
        for word in "panfrost", "panthor", "tainted":
            self.assertIn(word, done.stderr)

    def test_the_kernel_is_not_tainted_without_the_mali_source(self):
        done = self.once("--enable-profiling", "-sgpu", "-o", self.out, "--", "cat", *self.paths)
        self.assertEqual(done.stdout.split(), ["1", "3", "N"])

    def test_the_kernel_is_not_tainted_if_panfrost_is_loaded_but_has_no_gpu(self):
        self.root.remove(self.gpu.drm)
        self.root.remove(f"sys/bus/platform/drivers/panfrost/{DEVICE}")
        self.root.link("sys/bus/platform/drivers/panfrost/module", "../../../../module/panfrost")
        done = self.once("--enable-profiling", "-o", self.out, "--", "cat", *self.paths)
        self.assertEqual(done.stdout.split(), ["0", "3", "N"])

    def test_a_missing_profiling_file_is_reported_and_the_counters_still_work(self):
        self.root.remove(self.gpu.profiling)
        done = self.once("--enable-profiling", "-o", self.out, "-d", "10ms")
        self.assertIn("Linux 6.10", done.stderr)
        self.assertEqual(self.gpu.calls("enable"), [0])

    def test_the_settings_are_restored_after_every_signal_that_can_be_caught(self):
        for name in "INT", "HUP", "QUIT", "ABRT", "XCPU":
            with self.subTest(name):
                recorder = self.running()
                recorder.process.send_signal(signal.Signals["SIG" + name])
                recorder.process.wait(30)
                self.assertEqual(self.knobs(), self.OFF)

    def test_the_settings_are_restored_after_a_failure_to_start(self):
        self.once("--enable-profiling", "-o", self.dir / "none/out.pcrec", status=2)
        self.assertEqual(self.knobs(), self.OFF)
        self.root.file(UNSTABLE_IOCTLS, "maybe\n")
        done = self.once("--enable-profiling", "-o", self.out, status=2)
        self.assertIn("cannot set", done.stderr)
        self.assertEqual(self.knobs(), ["0", "1", "maybe"])

    def test_the_last_recorder_restores_what_the_first_found(self):
        for leaves_first in 0, 1:
            recorders = [self.running(), self.running()]
            self.end(recorders.pop(leaves_first))
            self.assertEqual(self.knobs(), self.ON)
            self.end(recorders.pop())
            self.assertEqual(self.knobs(), self.OFF)

    def test_a_recorder_that_is_killed_does_not_stop_another_from_restoring(self):
        first, second = self.running(), self.running()
        first.process.kill()
        first.process.wait()
        self.end(second)
        self.assertEqual(self.knobs(), self.OFF)

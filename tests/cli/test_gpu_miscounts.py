"""Faults in a driver's own count, and the signs by which they are noticed."""
from tests.gpu_text import GpuCase, busy, one_client
from tests.support import MS, SECOND

S = SECOND


class HiddenRestarts(GpuCase):
    def test_cycles_betray_a_busy_time_that_wrapped_and_passed_its_old_value(self):
        """panthor's time wraps at 768.6 s, and its cycles go on. It works 900 s at 1 GHz."""
        def keys(time_s, cycles_s):
            return busy(int(time_s * S), "panthor") | {"drm-cycles-panthor": cycles_s * 10**9,
                                                       "drm-maxfreq-panthor": "1000 MHz"}

        self.load(one_client("panthor", [keys(10, 10), keys(910 - 768.6, 910),
                                         keys(1010 - 768.6, 1010)], 1000 * S))
        self.assertEqual(self.busy_by_sample(), [None, 100 * S])
        self.assertEqual(self.problems(), [("counter_reset", 0, 1000 * S)])

    def test_one_engine_s_restart_betrays_that_of_another_which_may_have_hidden_it(self):
        """The counter of video is too high to have restarted, and copy has none to lose."""
        readings = [(9000, 300, 5000, 0), (100, 400, 5200, 50), (200, 500, 5400, 100)]
        self.load(one_client("i915", [
            busy(render * MS) | busy(compute * MS, "compute") | busy(video * MS, "video")
            | busy(copy * MS, "copy") for render, compute, video, copy in readings]))
        for engine, first, second in (("render", None, 100), ("compute", None, 100),
                                      ("video", 200, 200), ("copy", 50, 50)):
            self.assertEqual(self.busy_by_sample(f"engine = '{engine}'"),
                             [first and first * MS, second * MS], engine)

    def test_the_time_that_v3d_drops_at_a_reset_is_reported(self):
        """A job hangs for 500 ms, and starts anew."""
        values = [1000, 1100, 1200, 1300, 1400, 1050, 1150, 1250, 1350, 1450]
        self.load(one_client("v3d", [busy(ms * MS) for ms in values], 100 * MS))
        self.assertEqual(self.problems(), [("counter_dip", 400 * MS, 400 * MS)])


class LongJobs(GpuCase):
    def xe(self, kernel, active_kib, cycles):
        recording = one_client("xe", [
            {"drm-cycles-ccs": count, "drm-total-cycles-ccs": t * 5 * 19_200_000,
             "drm-active-vram0": f"{active_kib} KiB", "drm-shared-vram0": 0}
            for t, count in enumerate(cycles)], 5 * S)
        recording.lines.insert(2, f'@file /proc/sys/kernel/osrelease\n"{kernel}"')
        self.load(recording)
        return [row for row in self.problems() if row[0] == "long_job"]

    def test_a_job_that_xe_may_have_counted_short_is_reported(self):
        """A job of 300 s wraps the 32 bits of its context."""
        wrapped = [0] * 60 + [300 * 19_200_000 % 2**32]
        self.assertEqual(self.xe("6.12.48", 8, wrapped), [("long_job", 0, 295 * S)])
        self.assertIn("may not be counting a long GPU job", self.an("report", self.db).stdout)

    def test_a_later_kernel_an_idle_client_and_short_jobs_are_not(self):
        self.assertEqual(self.xe("6.15.0", 8, [7] * 5), [])
        self.assertEqual(self.xe("6.12.48", 0, [7] * 5), [])
        self.assertEqual(self.xe("6.12.48", 8, [0, 0, 7, 7, 14]), [])


class QueuedJobs(GpuCase):
    def test_only_panfrost_s_busy_time_is_an_estimate(self):
        for driver, estimated in ("panfrost", 1), ("i915", 0):
            self.load(one_client(driver, [busy(MS), busy(9 * MS)]))
            for view in "gpu_usage", "gpu_usage_by_minute", "gpu_totals":
                self.assertEqual(self.column(f"SELECT estimated FROM {view}"), [estimated])
            self.assertEqual("twice too high" in self.an("report", self.db).stdout, estimated)


class Memory(GpuCase):
    def test_amdxdna_s_heap_counts_once(self):
        driver = "amdxdna_accel_driver"
        self.load(one_client(driver, [
            {f"{driver}-heap-alloc": f"{heap} KiB", f"{driver}-internal-alloc": "1000 KiB",
             f"{driver}-external-alloc": f"{external} KiB",
             "drm-total-memory": f"{1000 + external + heap} KiB"}
            for heap, external in ((60, 0), (90, 0), (90, 24), (90, 24))]))
        self.assertEqual(self.ask("SELECT t_ns, total_bytes / 1024 FROM gpu_memory ORDER BY 1"),
                         [(0, 1000), (2 * S, 1024)])

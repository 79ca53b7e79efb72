"""What happens to devices in the field, on a real kernel: power cuts, suspends, crashes."""
import shutil
import tempfile
from pathlib import Path

from tests import rig
from tests.support import SECOND, Case

BUSY = rig.planted.DRM_BUSY["render"]
HOLD = "sleep 600 </dev/dri/renderD128 & client=$!"
# A mark returns once the recorder has taken a sample, so this also waits for it to start.
SAMPLE = """
sample() {
    for _ in $(seq 300); do
        pcap-rec -o "$1" --mark "$2" 2>/dev/null && return
        sleep 0.1
    done
    return 1
}
"""


class FieldCase(Case):
    """Runs `script` once on `machine`; the tests look at what it left in self.out."""

    disk = False

    @classmethod
    def setUpClass(cls):
        cls.out = Path(tempfile.mkdtemp(prefix="pcap-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.out)
        rig.run(cls.machine, SAMPLE + cls.script, out=cls.out, disk=cls.disk)

    def uptime_ns(self, name):
        """CLOCK_BOOTTIME, from a saved /proc/uptime."""
        return float((self.out / name).read_text().split()[0]) * SECOND

    def assertNoFalseRate(self, recording):
        """Most intervals, and their mean, have the planted utilization. Not all need to, as a
        stall of the guest may move work from one interval to the next."""
        rows = self.rows("SELECT utilization, dt_ns FROM gpu_usage "
                         "WHERE engine = 'render' AND utilization NOT NULL", recording)
        right = [share for share, _ in rows if abs(share - BUSY) < BUSY / 20]
        self.assertGreater(len(right), 0.7 * len(rows), rows)
        mean = sum(share * dt_ns for share, dt_ns in rows) / sum(dt_ns for _, dt_ns in rows)
        self.assertNear(mean, BUSY, 0.05, rows)


class PowerCut(FieldCase):
    """A flight recorder sees a GPU crash, and then the power fails under two recorders."""

    machine = "pc"
    disk = True
    script = f"""
        {HOLD}
        pcap-rec -s gpu -o /disk/file.pcrec &
        pcap-rec -s gpu --ring 1M -o /disk/ring &
        sample /disk/file.pcrec start
        sample /disk/ring start
        sleep 2
        ls /disk/ring >before-crash
        cat /proc/uptime >crash-time
        echo 1 >/sys/module/rig_drm/parameters/crash
        sleep 9
        cat /proc/uptime >cut-time
        power-cut
    """

    def last_sample_ns(self, recording):
        return self.value("SELECT start_ns + first_ns + duration_ns FROM recordings", recording)

    def test_a_power_cut_loses_at_most_five_seconds(self):
        for recording in self.out / "disk/file.pcrec", self.out / "disk/ring":
            with self.subTest(recording.name):
                self.assertLessEqual(self.uptime_ns("cut-time") - self.last_sample_ns(recording),
                                     5 * SECOND)
                self.assertEqual(self.value("SELECT complete FROM recordings", recording), 0)
                self.assertNoFalseRate(recording)

    def test_a_crash_dump_saves_the_ring_and_the_save_survives(self):
        self.assertNotIn("saved", (self.out / "before-crash").read_text())
        [saved] = (self.out / "disk/ring").glob("*saved*")
        self.an("verify", saved)
        self.assertGreaterEqual(self.last_sample_ns(saved), self.uptime_ns("crash-time"))
        self.assertNoFalseRate(saved)


class Laptop(FieldCase):
    machine = "laptop"
    script = f"""
        {HOLD}
        start() {{ pcap-rec -s gpu -o "$@" & recorder=$!; sample "$1" before; sleep 1; }}
        stop() {{ sample "$1" after; sleep 1; kill $recorder; wait $recorder; }}

        start suspend.pcrec -e cpu-clock
        cat /proc/uptime >asleep
        suspend-for 5
        cat /proc/uptime >awake
        stop suspend.pcrec

        start step.pcrec
        date -u -s '2041-03-04 05:06:00'
        stop step.pcrec

        start unplug.pcrec
        echo rig_drm >/sys/bus/platform/drivers/rig_drm/unbind
        sleep 0.5
        kill $client; wait $client || true
        rmmod rig_drm
        sleep 0.5
        load rig_drm
        {HOLD}
        echo $client >second-client
        stop unplug.pcrec
    """

    def test_a_suspend_is_a_gap(self):
        recording = self.out / "suspend.pcrec"
        [(gap_from, gap_to)] = self.rows(
            "SELECT DISTINCT start_ns + t_ns, start_ns + t_ns + dt_ns FROM problems "
            "JOIN recordings USING (recording) WHERE kind = 'suspend' AND source = 'gpu'",
            recording)
        self.assertGreater(gap_to - gap_from, 3 * SECOND)
        self.assertLess(self.value("SELECT missed FROM recordings", recording), 30)
        middle = (gap_from + gap_to) // 2
        self.assertTrue(self.uptime_ns("asleep") < middle < self.uptime_ns("awake"))
        for view, column in ("gpu_usage", "utilization"), ("pmu_counts", "per_s"):
            known = self.rows(f"SELECT start_ns + t_ns, start_ns + t_ns + dt_ns FROM {view} JOIN "
                              f"recordings USING (recording) WHERE {column} NOT NULL", recording)
            self.assertEqual([span for span in known if span[0] <= middle < span[1]], [])
            self.assertTrue(min(known)[0] < middle < max(known)[0])
        self.assertNoFalseRate(recording)
        self.assertNear(self.value("SELECT utilization FROM gpu_totals WHERE engine = 'render'",
                                   recording), BUSY, 0.15)

    def test_a_clock_step_moves_wall_time_and_nothing_else(self):
        recording = self.out / "step.pcrec"
        before, after = self.rows("SELECT strftime('%Y-%m-%d %H', unix_ns / 1e9, 'unixepoch') "
                                  "FROM clock ORDER BY t_ns", recording)
        self.assertLess(before, after)
        self.assertEqual(after, ("2041-03-04 05",))
        self.assertEqual(self.value("SELECT count(*) FROM gpu_usage WHERE utilization IS NULL",
                                    recording), 0)
        self.assertNoFalseRate(recording)

    def test_a_device_that_goes_and_comes_back_is_picked_up(self):
        recording = self.out / "unplug.pcrec"
        first, second = self.rows("SELECT pid, device, driver, first_ns, last_ns FROM gpu_clients "
                                  "ORDER BY first_ns", recording)
        self.assertEqual(first[1:3], ("rig_drm", "rig_drm"))
        self.assertEqual(second[:3], (int((self.out / "second-client").read_text()), *first[1:3]))
        self.assertLess(first[4], second[3])
        self.assertNear(self.value("SELECT 1.0 * sum(busy_ns) / sum(dt_ns) FROM gpu_usage "
                                   f"WHERE engine = 'render' AND pid = {second[0]}", recording),
                        BUSY, 0.15)

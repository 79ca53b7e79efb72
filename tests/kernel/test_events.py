"""A bad day of a Mali board, told by its flight recorder alone, on the real kernel and driver."""
import json
import shutil
import tempfile
from pathlib import Path

from tests import rig
from tests.kernel.test_field import SAMPLE
from tests.support import SECOND, Case

# The recorder has the options of pcap-rec.service. The GPU's driver is loaded after it has started.
FIRST_BOOT = SAMPLE + """
    rmmod panfrost
    pcap-rec --ring 16M -o /disk/ring --enable-profiling 2>messages &
    sample /disk/ring start
    load panfrost
    echo 'Out of memory: Killed process 1 (forged) total-vm:1kB' >/dev/kmsg
    until grep -qs 1 /sys/bus/platform/drivers/panfrost/*/profiling; do sleep 0.5; done
    ls /sys/bus/platform/drivers/panfrost | grep gpu >device
    LINGER=1 mali-jobs 3 >/dev/null
    for hang in first second; do
        cat /proc/uptime >$hang-from
        mali-jobs 0 5000000 0 >/dev/null
        cat /proc/uptime >$hang-to
        sleep 3
    done
    cat /sys/class/devcoredump/devcd*/data >dump
    leak /dev/dri/renderD128 & echo $! >leaker
    wait $! || true
    cat /proc/uptime >killed
    sleep 3
    dmesg >kernel-log
    cat /proc/uptime >cut
    power-cut
"""
SECOND_BOOT = SAMPLE + """
    cp -R /out/ring /tmp/ring
    pcap-rec --ring 16M -o /tmp/ring -d 2s
    cp /tmp/ring/* /out/ring

    # 2,000 lines of 900 bytes overrun the kernel's buffer while another recorder is stopped.
    pcap-rec -s log -o flood.pcrec & recorder=$!
    sample flood.pcrec start
    echo on >/proc/sys/kernel/printk_devkmsg
    line=$(printf %900s x)
    kill -STOP $recorder
    for _ in $(seq 2000); do echo "<7>$line"; done | dd bs=904 iflag=fullblock of=/dev/kmsg
    kill -CONT $recorder
    mali-jobs 0 5000000 0 >/dev/null
    kill $recorder; wait $recorder
"""


class BadDay(Case):
    @classmethod
    def setUpClass(cls):
        cls.out = Path(tempfile.mkdtemp(prefix="pcap-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.out)
        rig.run("mali", FIRST_BOOT, out=cls.out, disk=True, timeout=600)
        cls.ring = cls.out / "second/ring"
        shutil.copytree(cls.out / "disk/ring", cls.ring)
        rig.run("mali", SECOND_BOOT, out=cls.out / "second")

    def text(self, name):
        return (self.out / name).read_text().strip()

    def uptime_ns(self, name):
        return float(self.text(name).split()[0]) * SECOND

    def events(self, kind):
        return self.sql("SELECT start_ns + t_ns AS at_ns, device, pid, comm FROM kernel_events "
                        f"JOIN recordings USING (recording) WHERE kind = '{kind}' ORDER BY 1",
                        self.ring)

    def findings(self, rule):
        return self.rows("SELECT recording, start_ns + t_ns, title FROM findings JOIN recordings "
                         f"USING (recording) WHERE rule = '{rule}' ORDER BY 2", self.ring)

    def test_both_hangs_and_resets_are_named_though_only_the_first_left_a_dump(self):
        device = self.text("device")
        for kind in "gpu_hang", "gpu_reset":
            events = self.events(kind)
            self.assertEqual([event["device"] for event in events], [device] * 2)
            for event, name in zip(events, ["first", "second"]):
                self.assertGreater(event["at_ns"], self.uptime_ns(f"{name}-from") + SECOND / 2)
                self.assertLess(event["at_ns"], self.uptime_ns(f"{name}-to") + SECOND / 2)
        self.assertEqual([event["device"] for event in self.events("crash_dump")], [device])
        self.assertEqual([title for _, _, title in self.findings("device_fault")],
                         [f"GPU {device} hung, was reset and left a crash dump",
                          f"GPU {device} hung and was reset"])

    def test_the_first_hang_saved_the_ring_and_a_copy_of_the_dump(self):
        # The dump has the job's buffer of 4 MiB, and so is just over a quarter of the ring.
        copy = (self.ring / "crash-dump-0000000001.bin").read_bytes()
        self.assertEqual(len(copy), 4 * 2**20)
        self.assertTrue((self.out / "dump").read_bytes().startswith(copy))
        self.assertEqual(self.value("SELECT count(*) FROM kernel_events WHERE kind = 'gpu_hang'",
                                    self.ring / "saved-0000000001.pcrec"), 1)

    def test_the_leaking_client_is_named_as_the_victim_and_a_forged_line_is_not(self):
        pid = int(self.text("leaker"))
        [kill] = self.events("oom_kill")
        self.assertEqual((kill["pid"], kill["comm"]), (pid, "leak"))
        self.assertLess(abs(kill["at_ns"] - self.uptime_ns("killed")), 3 * SECOND)
        self.assertIn(f"The kernel killed leak (pid {pid}) for lack of memory",
                      [title for _, _, title in self.findings("out_of_memory")])
        # The guest has 1 GiB.
        self.assertGreater(self.value(f"SELECT max(rss_bytes) FROM process_usage WHERE pid = {pid}",
                                      self.ring), 2**29)

    def test_the_power_cut_is_an_unclean_restart_at_its_time(self):
        [(run, at_ns, _)] = self.findings("unclean_restart")
        self.assertEqual(run, 1)
        self.assertLess(abs(self.uptime_ns("cut") - at_ns), 5 * SECOND)

    def test_the_service_s_options_give_busy_time_on_a_gpu_that_appears_later(self):
        query = "SELECT sum(busy_ns) FROM gpu_totals WHERE comm = 'mali-jobs'"
        self.assertGreater(self.value(query, self.ring), SECOND)

    def test_an_overrun_of_the_log_is_a_gap_and_the_next_hang_is_still_seen(self):
        flood = self.out / "second/flood.pcrec"
        self.assertEqual(self.rows("SELECT kind FROM problems WHERE kind = 'lost'", flood),
                         [("lost",)])
        self.assertEqual(self.value("SELECT count(*) FROM kernel_events WHERE kind = 'gpu_hang'",
                                    flood), 1)

    def test_a_redacted_copy_of_the_first_boot_has_the_same_findings(self):
        def findings(path):
            run = json.loads(self.an("report", "--json", path).stdout)["runs"][0]
            return [(f["rule"], f["severity"], f["t_ns"]) for f in run["findings"]]

        first = self.out / "disk/ring"
        self.an("cut", first, "--redact", "-o", "redacted.pcrec")
        self.assertEqual(findings("redacted.pcrec"), findings(first))

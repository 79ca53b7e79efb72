"""Errors, a hot-unplugged disk and a known amount read, on the real kernel."""
from tests import rig
from tests.pcie_tree import PcieCase
from tests.planted_report import ReportCase

MIB = 2**20

# QEMU calls root port 20:00.0 port1, and the switch's downstream port 24:00.0 port3down0. QEMU 7.2
# never delivers a correctable error to a root port, so these are all non-fatal.
SCENE = """#!/bin/sh -e
read_disk=$1 unplugged=$2
dd if=/dev/"$(cd /sys/bus/pci/devices/"$read_disk"/nvme/nvme*/ && echo nvme*n1)" of=/dev/null \\
    bs=1M count=48 iflag=direct
inject() { # ADDRESS ID ERROR: returns once the kernel has counted it
    file=/sys/bus/pci/devices/$1/aer_dev_nonfatal
    before=$(cat "$file")
    monitor pcie_aer_inject_error "$2" "$3"
    for _ in $(seq 100); do
        sleep 0.2
        [ "$before" = "$(cat "$file")" ] || return 0
    done
    return 1
}
for _ in 1 2 3; do
    inject 0000:20:00.0 port1 COMP_TIME
done
inject 0000:24:00.0 port3down0 POISON_TLP
monitor device_del "disk$(echo "$unplugged" | cut -d: -f2)"
while [ -e /sys/bus/pci/devices/"$unplugged" ]; do
    sleep 0.2
done
"""


class Health(PcieCase, ReportCase):
    def test_errors_a_lost_disk_and_bytes_with_and_without_a_pmu(self):
        scene = self.write(SCENE, ".sh")
        scene.chmod(0o755)
        rig.run("server", f"""
            load nvme
            while [ "$(ls /sys/block | grep -c nvme)" -lt {len(self.disks())} ]; do sleep 0.2; done
            sleep 1
            su user -c 'pcap-rec -s pcie -d 1s -o /tmp/user.pcrec'
            pcap-rec -s pcie -i 500ms -o plain.pcrec -- {scene.name} 0000:41:00.0 0000:a1:00.0
            load rig_pci; load rig_uncore; load intel_uncore
            su user -c 'pcap-rec -s pcie -d 1s -o /tmp/refused.pcrec'
            pcap-rec -s pcie -i 500ms -o pmu.pcrec -- {scene.name} 0000:81:00.0 0000:c1:00.0
            cp /tmp/*.pcrec .
            lspci -vv -s 21:00.0 >lspci""", out=self.dir, files=[scene], timeout=900)
        for name, read, lost in ("plain", "41", "a1"), ("pmu", "81", "c1"):
            with self.subTest(name):
                self.check_scene(f"{name}.pcrec", f"0000:{read}:00.0", f"0000:{lost}:00.0")
                self.assertEqual(self.value("SELECT count(*) > 0 FROM pcie_bandwidth",
                                            f"{name}.pcrec"), name == "pmu")
        self.check_users()

    def disks(self):
        return [disk for port in rig.planted.PORTS for disk in port.disks]

    def check_scene(self, recording, read, lost):
        self.assertEqual(self.rows("SELECT address, severity, kind, sum(count) FROM pcie_errors "
                                   "GROUP BY 1, 2, 3", recording),
                         [("0000:20:00.0", "nonfatal", "CmpltTO", 3),
                          ("0000:24:00.0", "nonfatal", "TLP", 1)])
        self.assertEqual(self.rows("SELECT address, flow, sum(bytes) FROM pcie_device_bytes "
                                   "WHERE bytes GROUP BY 1, 2", recording),
                         [(read, "to_host", 48 * MIB)])
        self.assertEqual(self.rows("SELECT address, change, lost, label GLOB 'nvme*n1' "
                                   "FROM pcie_device_changes", recording),
                         [(lost, "removed", 1, 1)])
        self.assertCountEqual([(f["rule"], f["subject"]) for f in self.findings(recording)
                               if f["severity"] in ("fault", "limit")],
                              [("link_errors", "0000:20:00.0"), ("link_errors", "0000:24:00.0"),
                               ("device_lost", lost)])
        self.assertEqual(self.rows("SELECT DISTINCT errors_counted FROM pcie_link_states",
                                   recording), [(1,)])
        payload = self.value("SELECT DISTINCT max_payload_bytes FROM pcie_link_states "
                             "WHERE device = '0000:21:00.0'", recording)
        self.assertIn(f"MaxPayload {payload} bytes, MaxReadReq", (self.dir / "lspci").read_text())

    def check_users(self):
        """A user gets every link, but no payload size and no PMU."""
        query = ("SELECT count(DISTINCT port), min(gt_per_s), min(width), max(max_payload_bytes), "
                 "max(emulated) FROM pcie_link_states WHERE state = 'up'")
        links = len(self.disks()) + 1  # and the switch's uplink
        self.assertEqual(self.rows(query, "user.pcrec"), [(links, 2.5, 1, None, 1)])
        self.assertEqual(self.rows(query, "refused.pcrec"), [(links - 1, 8, 4, None, 0)])
        self.assertEqual(self.problems("user.pcrec"), {})
        self.assertIn("not permitted", self.problems("refused.pcrec")["refused"])

"""pcie_device_bytes: what disks, interfaces and RDMA ports count themselves. Synthetic trees."""
import json
import os
from pathlib import Path

from tests.pcie_tree import GPU, NIC, NVME, SKYLAKE, PcieCase
from tests.stepped import SteppedRecorder
from tests.support import SECOND

SATA, SAS = 0x010601, 0x010700
GEN4_X4 = 16e9 * 4 * 128 / 130 / 8
TOTALS = ("SELECT substr(address, 6), label, basis, sum(iif(flow = 'to_host', bytes, 0)), "
          "sum(iif(flow = 'to_device', bytes, 0)) FROM {} GROUP BY 1, 2, 3")


class DeviceBytes(PcieCase):
    def setUp(self):
        super().setUp()
        self.host = self.server()
        self.host.cpus([0], [1], model=SKYLAKE)
        self.children = {}

    def child(self, address, folder, to_host, to_device, **files):
        """Adds a disk, interface or RDMA port that moves so many bytes in each second."""
        self.children[address, folder] = to_host, to_device
        for name, text in files.items():
            self.host.put(address, f"{folder}/{name}", text)

    def count_to(self, seconds):
        for (address, folder), rates in self.children.items():
            to_host, to_device = (rate * (seconds + 7) for rate in rates)
            if "infiniband/" in folder:
                files = {"counters/port_rcv_data": to_host // 4,
                         "counters/port_xmit_data": to_device // 4}
            elif "net/" in folder:
                files = {"statistics/rx_bytes": to_host, "statistics/tx_bytes": to_device}
            else:
                files = {"stat": f"9 9 {to_host // 512} 9 9 9 {to_device // 512} 9 0 9 9"}
            for name, text in files.items():
                self.host.put(address, f"{folder}/{name}", text)

    def run_for(self, seconds, before_second=lambda second: None):
        self.count_to(0)
        recorder = SteppedRecorder(self, "--root", self.host.tree.path, "-s", "pcie", "-i", "500ms",
                                   "-d", f"{seconds}s", env=self.host.publish())
        for second in range(1, seconds + 1):
            self.count_to(second)
            before_second(second)
            recorder.step(SECOND)
        return recorder.wait()

    def assertTotals(self, recording, expected):
        for view in "pcie_device_bytes", "pcie_device_bytes_by_minute":
            self.assertCountEqual(self.rows(TOTALS.format(view), recording), expected)

    def test_each_kind_of_child_is_counted_without_a_pmu(self):
        self.host.port("16:00.0", "17:00.0", node=0)
        self.host.port("16:01.0", "18:00.0", node=0, kind=SAS)
        self.host.port("85:00.0", "86:00.0", node=1, kind=NIC)
        self.host.function("00:17.0", SATA, node=0)
        self.host.function("00:03.0", NIC, node=0)
        self.child("17:00.0", "nvme/nvme0/nvme0n1", 1024, 512)
        self.child("17:00.0", "nvme/nvme0/nvme0n2", 2048, 0)
        self.child("18:00.0", "host1/port-1:0/expander-1:0/port-1:0:4/expander-1:1/port-1:1:0/"
                   "end_device-1:1:0/target1:0:0/1:0:0:0/block/sdb", 4096, 8192,
                   **{"sdb1/stat": "9 9 9 9 9 9 9 9"})
        self.child("00:17.0", "ata1/host0/target0:0:0/0:0:0:0/block/sda", 0, 0)
        self.child("00:03.0", "virtio0/net/eth0", 11, 13)
        self.child("86:00.0", "net/wan0", 100, 200, type=1)
        self.child("86:00.0", "infiniband/rocexb83fd2/ports/1", 4000, 8000)
        recording = self.run_for(3)
        expected = [("17:00.0", "nvme0n1,nvme0n2", "block", 9216, 1536),
                    ("18:00.0", "sdb", "block", 12288, 24576), ("00:17.0", "sda", "block", 0, 0),
                    ("00:03.0", "eth0", "net", 33, 39), ("86:00.0", "wan0", "net", 300, 600),
                    ("86:00.0", "wan0", "rdma", 12000, 24000)]
        self.assertTotals(recording, expected)
        self.assertEqual(self.rows("SELECT count(*) FROM pcie_bandwidth", recording), [(0,)])
        self.assertEqual(self.rows("SELECT root_bus, sum(to_host_bytes) FROM pcie_kernel_bytes "
                                   "GROUP BY 1", recording),
                         [("0000:00", 33), ("0000:16", 21504), ("0000:85", 12300)])

        self.an("cut", recording, "--redact", "-o", "redacted.pcrec")
        self.assertNotRegex(self.an("dump", "redacted.pcrec").stdout, "wan0|rocex")
        self.assertCountEqual(
            [row[:1] + row[2:] for row in self.rows(TOTALS.format("pcie_device_bytes"),
                                                    "redacted.pcrec")],
            [row[:1] + row[2:] for row in expected])

    def test_each_die_gets_an_estimate_only_where_no_pmu_counts(self):
        self.host.port("16:00.0", "17:00.0", node=0)
        self.host.port("16:01.0", "18:00.0", node=0, kind=NIC)
        self.host.port("85:00.0", "86:00.0", node=1, kind=GPU)
        self.child("17:00.0", "nvme/nvme0/nvme0n1", 512 * 10**6, 0)
        self.child("18:00.0", "net/eth0", 10**8, 2 * 10**8)
        recording = self.run_for(2)
        for view in "pcie_die_estimate", "pcie_die_estimate_by_minute":
            self.assertEqual(self.rows(f"SELECT die, flow, sum(bytes) FROM {view} GROUP BY 1, 2",
                                       recording),
                             [(0, "to_device", 400 * 10**6), (0, "to_host", 1224 * 10**6)])
        self.assertIn("PCIe by die, estimated", self.an(recording).stdout)
        [report] = json.loads(self.an("report", "--json", recording).stdout)["runs"]
        self.assertEqual([(row["die"], row["to_host_bytes_per_s"], row["uncounted_devices"])
                          for row in report["sections"]["pcie_estimate"]],
                         [(0, 612e6, 0), (1, None, 1)])
        self.host.iio(1, "0-1", "16", "85")
        self.assertNotIn("estimated", self.an(self.run_for(1)).stdout)

    def virtual_function(self, address, port, physical):
        self.host.function(address, NIC, port)
        self.host.tree.link(f"sys/{self.host.folders['0000:' + address]}/physfn",
                            f"../0000:{physical}")

    def test_no_byte_is_counted_twice(self):
        # One namespace on two paths. The disk that joins them is not below a PCI function.
        for port, address, path in ("10:00.0", "11:00.0", 0), ("10:01.0", "12:00.0", 1):
            self.host.port(port, address)
            self.child(address, f"nvme/nvme{path}/nvme0c{path}n1", 512, 0)
        # IP over InfiniBand is part of the port's count.
        self.host.port("20:00.0", "21:00.0", kind=NIC)
        self.child("21:00.0", "net/ib0", 40, 0, type=32)
        self.child("21:00.0", "infiniband/mlx5_0/ports/1", 400, 0)
        # A virtual function beside a physical one that counts only its own traffic.
        self.host.port("30:00.0", "31:00.0", kind=NIC)
        self.virtual_function("31:00.2", "30:00.0", "31:00.0")
        self.child("31:00.0", "net/eth1", 1, 0, phys_port_name="p0")
        self.child("31:00.2", "net/eth1v0", 2, 0)
        # In switchdev mode the uplink counts the whole port, and a representor mirrors a function.
        self.host.port("40:00.0", "41:00.0", kind=NIC)
        self.host.tree.link(f"sys/{self.host.folders['0000:41:00.0']}/driver", "../mlx5_core")
        self.virtual_function("41:00.2", "40:00.0", "41:00.0")
        self.child("41:00.0", "net/eth2", 70, 0, phys_port_name="p0")
        self.child("41:00.0", "net/eth2r0", 0, 50, phys_port_name="pf0vf0")
        self.child("41:00.0", "infiniband/mlx5_1/ports/1", 16, 0)
        self.child("41:00.2", "net/eth2v0", 50, 0)
        # virtio's failover interface adds up its standby and a virtual function.
        self.host.function("00:03.0", NIC)
        self.child("00:03.0", "virtio0/net/eth3", 5, 0)
        self.child("00:03.0", "virtio0/net/eth3sby", 3, 0, phys_port_name="sby")
        self.assertTotals(self.run_for(1), [
            ("11:00.0", "nvme0n1", "block", 512, 0), ("12:00.0", "nvme0n1", "block", 512, 0),
            ("21:00.0", "ib0", "rdma", 400, 0), ("31:00.0", "eth1", "net", 1, 0),
            ("31:00.2", "eth1v0", "net", 2, 0), ("41:00.0", "eth2,eth2r0", "net", 70, 0),
            ("00:03.0", "eth3,eth3sby", "net", 3, 0)])

    def test_a_disk_behind_a_switch_has_its_own_utilization_beside_the_pmu(self):
        self.host.iio(1, "0-1", "16", None)
        self.host.port("16:00.0", "19:00.0", "1a:00.0", node=0, kind=NVME)
        self.host.link("19:00.0", "16.0", 4)
        self.child("19:00.0", "nvme/nvme0/nvme0n1", 7 * 10**9, 0)
        recording = self.run_for(2)
        rows = self.rows("SELECT t_ns, dt_ns, bytes_per_s, utilization FROM pcie_device_bytes "
                         "WHERE flow = 'to_host'", recording)
        self.assertEqual([row[:3] for row in rows], [(0, SECOND, 7e9), (SECOND, SECOND, 7e9)])
        self.assertNear(rows[0][3], 7e9 / GEN4_X4, 1e-9)
        self.assertEqual(self.rows("SELECT total(bytes) FROM pcie_bandwidth", recording), [(0,)])

    def test_a_reset_is_unknown_and_a_sleeping_card_is_idle(self):
        self.host.port("16:00.0", "17:00.0")
        self.host.port("16:01.0", "18:00.0", kind=NIC)
        self.child("17:00.0", "nvme/nvme0/nvme0n1", 512, 0)
        self.child("18:00.0", "net/eth0", 10, 0)

        def change(second):
            if second == 2:
                self.host.put("17:00.0", "nvme/nvme0/nvme0n1/stat", "0 0 0 0 0 0 0 0")
            self.host.put("18:00.0", "power/runtime_status",
                          "suspended" if second == 2 else "active")
        recording = self.run_for(3, change)
        self.assertEqual(self.rows("SELECT label, bytes FROM pcie_device_bytes "
                                   "WHERE flow = 'to_host' ORDER BY 1, t_ns", recording),
                         [("eth0", 10), ("eth0", 0), ("eth0", 20),
                          ("nvme0n1", 512), ("nvme0n1", None), ("nvme0n1", 5120)])
        self.assertIn("nvme0n1 (0000:17:00.0)", self.problems(recording)["device_bytes"])
        rule = self.write("-- None\nSELECT 1 FROM pcie_device_bytes WHERE bytes > 1e9;\n")
        self.assertIn("pcie_device_bytes of block/",
                      self.an("check", rule, recording, status=3).stderr)

    def test_this_machine_counts_what_is_written_to_its_disk(self):
        device = os.stat(self.new_name("").parent).st_dev
        disk = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()
        if "/devices/pci" not in str(disk) or "/usb" in str(disk):
            self.skipTest("the tests' folder is not directly on a PCI disk")
        source = self.write(os.urandom(4 << 20))
        recording = self.record("-s", "pcie", "--", "dd", f"if={source}", "of=copy", "bs=1M",
                                "conv=fsync", "status=none")
        [(written,)] = self.rows("SELECT sum(bytes) FROM pcie_device_bytes WHERE basis = 'block' "
                                 f"AND flow = 'to_device' AND instr('{disk}', address)", recording)
        self.assertGreaterEqual(written, 4 << 20)

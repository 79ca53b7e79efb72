"""PCIe links and devices: their labels, slots and capacities, and the arithmetic of the views."""
import os

from tests.pcie_tree import GPU, NIC, SKYLAKE, PcieCase, full
from tests.support import SECOND

GEN3_LANE = 8e9 * 128 / 130 / 8


def one_stack(server, **rates):
    server.cpus([0], model=SKYLAKE)
    server.iio(1, "0", "17")
    server.plant_iio("uncore_iio_1", 0, rates)


class Links(PcieCase):
    def card(self, server, kind, now, card=(8, 16), slot=(8, 16)):
        server.port("17:00.0", "18:00.0", kind=kind)
        for address, best in ("17:00.0", slot), ("18:00.0", card):
            server.link(address, *now)
            server.link(address, *best, "max")

    def test_each_flow_is_measured_against_the_links_whole_capacity(self):
        server = self.server()
        one_stack(server, inbound_read=3e9, outbound_write=5e8, inbound_write=1e9,
                  outbound_read=4e6)
        self.card(server, NIC, now=(8, 4), card=(16, 8))
        server.put("18:00.0", "net/ens1/mtu", 1500)
        server.tree.link("sys/bus/pci/devices/0000:18:00.0/driver", "../../bus/pci/drivers/ice")
        server.tree.file("sys/bus/pci/slots/7/address", "0000:18:00\n")
        recording = self.capture(server)
        for view in "pcie_links", "pcie_links_by_minute":
            self.assertEqual(
                self.rows("SELECT DISTINCT root_port, slot, labels, flow, round(utilization, 3) "
                          f"FROM {view}", recording),
                [("0000:17:00.0", "7", "ens1", flow, round(rate / (4 * GEN3_LANE), 3))
                 for flow, rate in (("to_device", 3.5e9), ("to_host", 1.004e9))])
        self.assertEqual(
            self.rows("SELECT address, class, driver, label, slot, pmu, link_width, link_degraded, "
                      f"round(link_bytes_per_s / {GEN3_LANE}, 6), "
                      f"round(max_link_bytes_per_s / {GEN3_LANE}, 6) FROM pcie_devices", recording),
            [("0000:18:00.0", NIC, "ice", "ens1", "7", "uncore_iio_1", 4, 1, 4, 16)])

    def test_a_link_is_degraded_only_if_under_load_it_is_slower_than_both_ends_allow(self):
        for rate, card, degraded in (2e9, (16, 16), 0), (0, (8, 16), None), (1e6, (8, 16), None):
            server = self.server()
            one_stack(server, inbound_read=rate)
            self.card(server, GPU, now=(8, 16) if rate > 1e9 else (2.5, 16), card=card)
            self.assertEqual(self.value("SELECT link_degraded FROM pcie_devices",
                                        self.capture(server)), degraded)

    def test_a_shared_stack_lists_its_members(self):
        server = self.server()
        one_stack(server, inbound_read=3e9)
        self.card(server, GPU, now=(2.5, 16))
        server.port("17:02.0", "19:00.0")
        server.put("19:00.0", "nvme/nvme1/nvme2c1n1/stat", "")
        recording = self.capture(server)
        self.assertEqual(self.rows("SELECT DISTINCT root_port, labels, members, utilization "
                                   "FROM pcie_links", recording),
                         [(None, "gpu 0000:18:00.0,nvme2n1", 2, None)])
        self.assertEqual(self.value("SELECT max(link_degraded) FROM pcie_devices", recording), None)

    def test_a_sleeping_gpus_link_is_not_read_and_its_speed_under_load_is_kept(self):
        server = self.server()
        one_stack(server, inbound_read=0)
        self.card(server, GPU, now=(2.5, 16))
        server.put("18:00.0", "power/runtime_status", "suspended")
        # These files become pipes, so the recorder would block if it opened one.
        for name in "current_link_speed", "max_link_speed":
            path = server.tree.path / "sys/bus/pci/devices" / full("18:00.0") / name
            path.unlink()
            os.mkfifo(path)
        recording, stop = self.start_capture(server)
        self.assertNotIn("18:00.0/current_link", self.an("dump", recording).stdout)
        for name in "current_link_speed", "max_link_speed":
            server.tree.remove(f"sys/bus/pci/devices/0000:18:00.0/{name}")
        self.card(server, GPU, now=(8, 16))
        server.put("18:00.0", "power/runtime_status", "active")
        server.plant_iio("uncore_iio_1", 0, dict(inbound_read=8 * GEN3_LANE))
        server.publish()
        self.wait_for_rows(recording, "SELECT 1 FROM pcie_devices WHERE link_degraded = 0")
        server.link("18:00.0", 2.5, 16)
        server.plant_iio("uncore_iio_1", 0, dict(inbound_read=0))
        server.publish()
        stop()
        self.assertEqual(self.rows("SELECT link_gt_per_s, link_degraded FROM pcie_devices",
                                   recording), [(8, 0)])
        self.assertNear(self.value("SELECT max(utilization) FROM pcie_links "
                                   "WHERE link_bytes_per_s > 5e9", recording), 0.5, 0.01)


class Arithmetic(PcieCase):
    def text(self, *readings):
        """A recording of one stack from (seconds, enabled, running, inbound read count)."""
        lines = ["@sample 0s pcie"]
        files = {"type": 20, "cpumask": 0, "format/event": "config:0-7",
                 "format/umask": "config:8-15", "format/ch_mask": "config:36-43"}
        for name, content in files.items():
            lines += [f"@file /sys/bus/event_source/devices/uncore_iio_0/{name}", str(content)]
        lines += ["@note group/1", "cpu: 0"]
        lines += [f"event: pmu=uncore_iio_0 type=20 config={0x70f000000000 | code:#x}"
                  for code in (0x483, 0x183, 0x4c0, 0x1c0)]
        for seconds, enabled, running, count in readings:
            lines += [f"@sample {seconds}s pcie"] * (seconds > 0)
            lines += [f"@counts counts/1 4 {int(enabled * SECOND)} {int(running * SECOND)} "
                      f"{count} 0 0 0"]
        return self.write("\n".join(lines) + "\n")

    def test_differences_are_scaled_and_divided_by_the_counters_own_time(self):
        recording = self.text((0, 1, 1, 1000), (1, 2, 1.25, 1500), (2, 4, 3.25, 2500),
                              (3, 5, 3.25, 2500), (4, 6, 4.25, 2500), (5, 1, 1, 7))
        expected = [(8000, 8000, 0.25), (4000, 2000, 1), (None, None, 0), (0, 0, 1),
                    (None, None, 0)]
        for view, column, name in (("pcie_bandwidth", "direction", "inbound_read"),
                                   ("pcie_die_bandwidth", "direction", "inbound_read"),
                                   ("pcie_links", "flow", "to_device")):
            self.assertEqual(self.rows(f"SELECT bytes, bytes_per_s, coverage FROM {view} "
                                       f"WHERE {column} = '{name}'", recording), expected, view)

    def test_time_in_which_a_counter_was_stopped_lowers_coverage(self):
        recording = self.text((0, 0, 0, 0), (1, 0.25, 0.25, 100), (2, 1.25, 1.25, 500))
        self.assertEqual(self.rows("SELECT bytes, bytes_per_s, coverage FROM pcie_die_bandwidth "
                                   "WHERE direction = 'inbound_read'", recording),
                         [(1600, 1600, 0.25), (1600, 1600, 1)])

    def test_a_late_read_is_not_mistaken_for_a_stopped_counter(self):
        text = self.text((0, 0, 0, 0), (1, 1.5, 1.5, 600), (2, 2, 2, 800)).read_text()
        recording = self.write(text.replace("counts/1 4 15", "counts/1 at=1.5s 4 15"))
        self.assertEqual(self.rows("SELECT bytes, bytes_per_s, coverage FROM pcie_die_bandwidth "
                                   "WHERE direction = 'inbound_read'", recording),
                         [(2400, 1600, 1), (800, 1600, 1)])

    def test_minutes_and_summary(self):
        recording = self.text((0, 0, 0, 0), (20, 20, 20, 100), (60, 60, 60, 1500),
                              (80, 80, 60, 1500), (100, 100, 80, 2000))
        self.assertEqual(
            self.rows("SELECT t_ns / 1e9, dt_ns / 1e9, bytes, bytes_per_s, peak_bytes_per_s FROM "
                      "pcie_die_bandwidth_by_minute WHERE direction = 'inbound_read'", recording),
            [(0, 60, 6000, 100, 140), (60, 20, 2000, 100, 100)])
        self.assertEqual(self.rows("SELECT metric, value, coverage FROM summary "
                                   "WHERE subject = 'die0/inbound_read'", recording),
                         [("pcie_bytes", 8000, 0.8), ("pcie_bytes_per_s", 100, 0.8)])

    def test_runs_in_one_database_stay_apart(self):
        idle = self.text((0, 0, 0, 0), (1, 1, 1, 5), (2, 2, 2, 5))
        busy = self.text((0, 0, 0, 0), (1, 1, 1, 100))
        for recording in idle, busy, idle:
            self.an("import", recording, "-o", "all.db")
        self.assertCountEqual(self.rows("SELECT sum(bytes) FROM pcie_bandwidth GROUP BY recording",
                                        "all.db"), [(20,), (400,)])

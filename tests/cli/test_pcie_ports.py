"""PMUs that count by root port, on small made-up servers: HiSilicon and DesignWare."""
from tests.pcie_tree import NIC, PMUS, PcieCase
from tests.stepped import SteppedRecorder
from tests.support import MS

PLACE = "socket, die, pmu, root_port, device"
INBOUND, OUTBOUND = ("inbound_read", "inbound_write"), ("outbound_read", "outbound_write")


def kunpeng(server, old=False):
    """Both cpumasks hold CPU 0, as on older kernels, although one PMU is on the second socket."""
    server.cpus([0], [1], packages=[36, 3612])
    server.hisi("hisi_pcie0_core1", 0, 0x16, old=old)
    server.hisi("hisi_pcie2_core0", 0, 0x80, first_device=0 if old else 8, old=old)
    server.port("16:00.0", node=0)
    server.port("16:04.0", "17:00.0", "18:00.0", node=0)
    server.port("80:02.0" if old else "80:0a.0", "81:00.0", node=1)
    server.port("34:00.0", "35:00.0", node=0, kind=NIC)


class HiSilicon(PcieCase):
    def plant(self, server, old=False, **options):
        return {
            (36, 0, "hisi_pcie0_core1", "0000:16:04.0", None):
                server.plant_hisi("hisi_pcie0_core1", server.rates(), port=0x100, **options),
            (3612, 2, "hisi_pcie2_core0", "0000:80:02.0" if old else "0000:80:0a.0",
             "0000:81:00.0"):
                server.plant_hisi("hisi_pcie2_core0", server.rates(), port=0x10, **options),
        }

    def test_each_len_mode(self):
        server = self.server()
        kunpeng(server)
        for number, mode in enumerate(("payload", "headers", "both"), 1):
            expected = self.plant(server, len_mode=number)
            recording = self.capture(server, *(["--len-mode", mode] if number > 1 else []))
            self.assertRates(expected, PLACE, recording, where=f"len_mode = '{mode}'")
            self.assertDies(expected, recording)
            self.assertEqual(self.problems(recording), {})
            subjects = self.rows("SELECT subject FROM summary WHERE metric = 'pcie_bytes'",
                                 recording)
            self.assertEqual({tuple(subject.split("/")[2:]) for subject, in subjects},
                             {(mode,) if number > 1 else ()})
        self.assertEqual(self.rows("SELECT socket, die, pmu FROM pcie_devices "
                                   "WHERE address = '0000:35:00.0'", recording), [(36, None, None)])

    def test_by_device_counts_outbound_traffic_for_the_whole_port(self):
        server = self.server()
        kunpeng(server)
        expected = self.plant(server, len_mode=1)
        port = (36, 0, "hisi_pcie0_core1", "0000:16:04.0")
        expected[(*port, None)] = {way: expected[(*port, None)][way] for way in OUTBOUND}
        for bus in 0x17, 0x18:
            rates = server.plant_hisi("hisi_pcie0_core1", server.rates(), bdf=bus << 8)
            expected[(*port, f"0000:{bus:x}:00.0")] = {way: rates[way] for way in INBOUND}
        recording = self.capture(server, "--pcie-by", "device")
        self.assertRates(expected, PLACE, recording)
        self.assertDies(expected, recording)
        to_host = sum(rates.get(way, 0) for place, rates in expected.items() if place[:4] == port
                      for way in ("inbound_write", "outbound_read"))
        self.assertNear(self.value("SELECT avg(bytes_per_s) FROM pcie_links WHERE die = 0 AND "
                                   "flow = 'to_host' AND members = 2", recording), to_host, 1e-3)

    def test_an_old_kernel_counts_payload_and_other_len_modes_are_refused(self):
        server = self.server()
        kunpeng(server, old=True)
        expected = self.plant(server, old=True, len_mode=0)
        self.assertRates(expected, PLACE, self.capture(server), where="len_mode = 'payload'")
        self.assertRefused(self.rec("--root", server.tree.path, "--len-mode", "headers",
                                    "-d", "0.1", env=server.publish(), status=2),
                           "--len-mode headers", "6.2")

    def test_len_mode_headers_is_refused_where_the_driver_may_add_the_payload(self):
        server = self.server()
        kunpeng(server, old=True)
        for pmu in "hisi_pcie0_core1", "hisi_pcie2_core0":
            server.tree.file(f"{PMUS}/{pmu}/format/len_mode", "config1:10-11\n")
        self.assertRates(self.plant(server, old=True, len_mode=3), PLACE,
                         self.capture(server, "--len-mode", "both"), where="len_mode = 'both'")
        self.assertRefused(self.rec("--root", server.tree.path, "--len-mode", "headers",
                                    "-d", "0.1", env=server.publish(), status=2),
                           "--len-mode headers", "6.12", "subtract")

    def test_a_port_that_no_filter_can_select_makes_the_dies_total_unknown(self):
        server = self.server()
        kunpeng(server, old=True)
        server.port("80:0c.0", "82:00.0", node=1)
        recording = self.capture(server)
        self.assertEqual(self.rows("SELECT DISTINCT die, bytes FROM pcie_die_bandwidth", recording),
                         [(0, 0), (2, None)])
        self.assertIn("0000:80:0c.0", self.problems(recording)["unsupported"])


class DesignWare(PcieCase):
    def test_both_flows_share_one_counter_and_are_scaled_up(self):
        server = self.server()
        server.cpus([0], [1])
        server.port("0001:30:03.0", "0001:31:00.0", node=1)
        server.pmu("dwc_rootport_13018", 0, dict(eventid="config:0-15", type="config:16-19"))
        server.plant("dwc_rootport_13018", "config=0x20", "rate=3e8 share=0.5 room=1")
        server.plant("dwc_rootport_13018", "config=0x21", "rate=7e8 share=0.5 room=1")
        recording = self.capture(server)
        rates = dict(to_device=3e8, to_host=7e8)
        self.assertRates({(1, 1, "dwc_rootport_13018", "0001:30:03.0", "0001:31:00.0"): rates},
                         PLACE, recording, where="round(coverage, 2) = 0.5")
        self.assertRates({(1,): rates}, "die", recording, view="pcie_die_bandwidth")
        self.assertRates({("0001:30:03.0",): rates}, "root_port", recording,
                         view="(SELECT *, flow AS direction FROM pcie_links)")

    def test_an_empty_port_is_not_opened(self):
        server = self.server()
        server.cpus([0])
        server.port("00:00.0")
        server.port("00:01.0", "01:00.0")
        for pmu in "dwc_rootport_0", "dwc_rootport_8":
            server.pmu(pmu, 0, dict(eventid="config:0-15", type="config:16-19"))
        self.assertEqual(self.problems(self.capture(server)), {})
        self.assertEqual({one["type"] for one in server.opens()},
                         {int(server.read("dwc_rootport_8", "type"))})

    def test_a_suspended_port_is_idle_and_its_counters_are_closed(self):
        server = self.server()
        server.cpus([0])
        server.port("00:00.0", "01:00.0")
        server.put("00:00.0", "power/runtime_status", "suspended")
        server.pmu("dwc_rootport_0", 0, dict(eventid="config:0-15", type="config:16-19"))
        server.plant("dwc_rootport_0", "config=0x21", "rate=7e8")
        recorder = SteppedRecorder(self, "--root", server.tree.path, "-s", "pcie", "-i", "100ms",
                                   env=server.publish())
        for status in "suspended", "active", "active", "suspended", "suspended", "active", "active":
            server.put("00:00.0", "power/runtime_status", status)
            recorder.step(100 * MS)
        recording = recorder.stop()
        self.assertEqual(self.rows("SELECT round(bytes_per_s / 1e8) FROM pcie_die_bandwidth "
                                   "WHERE direction = 'to_host' ORDER BY t_ns LIMIT 7", recording),
                         [(rate,) for rate in (0, None, 7, None, 0, None, 7)])
        self.assertEqual(list(self.problems(recording)), ["asleep"])
        self.assertEqual(len(server.opens()), 4)  # both flows, at each waking

    def test_a_port_that_woke_and_slept_again_between_two_samples_was_not_idle(self):
        server = self.server()
        server.cpus([0])
        server.port("00:00.0", "01:00.0")
        server.put("00:00.0", "power/runtime_status", "suspended")
        server.put("00:00.0", "power/runtime_active_time", "500")
        server.pmu("dwc_rootport_0", 0, dict(eventid="config:0-15", type="config:16-19"))
        recorder = SteppedRecorder(self, "--root", server.tree.path, "-s", "pcie", "-i", "1s",
                                   env=server.publish())
        for awake_ms in "500", "750", "750":
            server.put("00:00.0", "power/runtime_active_time", awake_ms)
            recorder.step(1000 * MS)
        self.assertEqual(self.rows("SELECT bytes FROM pcie_die_bandwidth WHERE direction = "
                                   "'to_host' ORDER BY t_ns LIMIT 3", recorder.stop()),
                         [(0,), (None,), (0,)])

    def test_a_pmu_named_without_its_segment_is_placed_by_its_sysfs_path(self):
        server = self.server()
        server.cpus([0])
        server.port("0000:30:03.0", "0000:31:00.0")
        server.port("0001:30:03.0", "0001:31:00.0")
        pmu = "dwc_rootport_3018"
        server.pmu(pmu, 0, dict(eventid="config:0-15", type="config:16-19"))
        folder = f"{server.folders['0001:30:03.0']}/{pmu}"
        (server.tree.path / "sys/devices" / pmu).rename(server.tree.path / "sys" / folder)
        server.tree.remove(f"{PMUS}/{pmu}")
        server.tree.link(f"{PMUS}/{pmu}", f"../../../{folder}")
        self.assertEqual(self.rows("SELECT DISTINCT root_port, device FROM pcie_bandwidth",
                                   self.capture(server)), [("0001:30:03.0", "0001:31:00.0")])

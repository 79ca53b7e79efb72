"""Reports on synthetic servers with a saturated link, most of them recorded by pcap-rec itself."""
from tests.pcie_tree import SKYLAKE, PcieCase
from tests.planted_report import Port, ReportCase

X4_BYTES_PER_S = 4 * 8e9 * 128 / 130 / 8


class Servers(PcieCase, ReportCase):
    def train(self, server, lanes, *addresses):
        for address in addresses:
            for which in ("current", "max"):
                server.link(address, "8.0", lanes, which)

    def test_a_shared_stack_points_to_the_option_that_splits_it(self):
        server = self.server()
        server.cpus([0], model=SKYLAKE)
        server.iio(1, "0", "17")
        server.port("17:00.0", "18:00.0", node=0)
        server.port("17:02.0", "19:00.0", node=0)
        for part in (None, 0):
            server.plant_iio("uncore_iio_1", 0, dict(inbound_write=3.4e9), part)
        for by in ("stack", "port"):
            text = " ".join(self.an(self.capture(server, "--pcie-by", by)).stdout.split())
            self.assertEqual("record with --pcie-by port" in text, by == "stack", text)

    def test_a_saturated_device_is_found_behind_a_switch_with_spare_capacity(self):
        server = self.server()
        server.cpus([0])
        server.hisi("hisi_pcie0_core1", 0, 0x16)
        server.port("16:04.0", node=0)
        server.function("17:00.0", 0x060400, "16:04.0", 0)
        for index, disk in enumerate(("19:00.0", "1a:00.0")):
            server.function(f"18:0{index}.0", 0x060400, "17:00.0", 0)
            server.function(disk, 0x010802, f"18:0{index}.0", 0)
            self.train(server, 4, disk, f"18:0{index}.0")
        self.train(server, 16, "16:04.0", "17:00.0")
        server.plant_hisi("hisi_pcie0_core1", dict(inbound_write=3.4e9), bdf=0x1900)
        server.plant_hisi("hisi_pcie0_core1", dict(inbound_read=1e9), bdf=0x1a00)
        run = self.report(self.capture(server, "--pcie-by", "device", "-i", "100ms", "-d", "2.5s"))
        _, _, port, _, full, other = run["sections"]["pcie"]
        self.assertNear(port["utilization"], 3.4e9 / X4_BYTES_PER_S / 4, 0.02)
        self.assertNear(full["utilization"], 3.4e9 / X4_BYTES_PER_S, 0.02)
        self.assertNear(other["to_device_bytes_per_s"], 1e9, 0.02)
        self.assertEqual([(finding["rule"], finding["subject"]) for finding in run["findings"]],
                         [("link_saturated", "0000:19:00.0")])

    def test_a_briefly_saturated_link_is_shown_among_busier_links_with_the_same_label(self):
        ports = [Port(0, bus, "amdgpu", 1.5e9) for bus in range(0x20, 0x40, 2)]
        ports.append(Port(0, 0x50, "amdgpu", lambda t: 3.5e9 * (t < 6)))
        text = self.an(self.pcie(ports)).stdout
        self.assertIn("The link of amdgpu at 0000:50:00.0 was saturated", text)
        self.assertRegex(text, r"port 0000:50:00.0 +1.05 GB/s +0 B/s +26.2 % +87.5 %")

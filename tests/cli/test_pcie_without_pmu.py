"""The pcie source on a machine that has no PCIe PMU, and for a user who may not use one."""
from tests.pcie_tree import SKYLAKE, PcieCase

DEVICES = "SELECT address, link_width, pmu FROM pcie_devices"


class WithoutPmu(PcieCase):
    def desktop(self):
        server = self.server()
        server.cpus([0], model=SKYLAKE)
        server.port("17:00.0", "18:00.0")
        for address in "17:00.0", "18:00.0":
            server.link(address, 8, 4)
        return server

    def test_devices_and_links_need_no_pmu(self):
        server = self.desktop()
        self.assertRegex(self.rec("--root", server.tree.path, "--list").stdout,
                         "pcie +yes.*no PCIe PMU")
        recording = self.capture(server)
        self.assertEqual(self.rows(DEVICES, recording), [("0000:18:00.0", 4, None)])
        self.assertEqual(self.rows("SELECT * FROM pcie_bandwidth", recording), [])

    def test_a_pmu_that_is_not_permitted_is_left_out_with_the_reason(self):
        server = self.desktop()
        server.iio(1, "0", "17")
        server.plant("uncore_iio_1", "cpu=0", "error=13")
        recording = self.capture(server)
        self.assertEqual(self.rows(DEVICES, recording), [("0000:18:00.0", 4, None)])
        self.assertEqual(self.rows("SELECT * FROM pcie_bandwidth", recording), [])
        self.assertRegex(self.problems(recording)["refused"], "has a PCIe PMU.*run as root")

    def test_an_option_that_only_a_pmu_can_serve_is_an_error(self):
        self.assertRefused(self.rec("--root", self.desktop().tree.path, "--pcie-by", "port",
                                    "-d", "0.1", status=2), "no PCIe PMU")

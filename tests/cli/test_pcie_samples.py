"""The PCI trees of real servers, with distinct traffic planted on every stack and port."""
import re

from tests.pcie_replay import Replay, bursts, plant_traffic, proposed
from tests.pcie_tree import DIRECTIONS, HISI_CODES, PMUS, PcieCase
from tests.support import SAMPLES, needs_samples

SKYLAKE_BUSES = {0: ("00", "80"), 1: ("17", "85"), 2: ("3a", "ae"), 3: ("5d", "d7")}
ICE_LAKE_BUSES = {0: ("16", "97"), 1: ("30", "b0"), 3: ("4a", "c9"), 4: ("64", "e2"),
                  5: ("00", "80")}
# The expected layout of each server, taken from its tree. Each entry has three items:
# - the root buses, as {PMU number: (bus on die 0, bus on die 1, ...)};
# - the device number of the root port that is part 0 of a stack;
# - for each stack that holds only root ports, {bus: {occupied port's device number: function}},
#   where the function is None if there are several below that port.
XEONS = {
    "skx-2s": (SKYLAKE_BUSES, 0, {"17": {0: "18:00.0", 2: None, 3: None}, "85": {2: None},
                                  "ae": {0: "af:00.0"}}),
    "clx-2s-switches": (SKYLAKE_BUSES, 0, {"17": {0: "18:00.0", 2: None}, "3a": {0: "3e:00.0"},
                                           "85": {2: None}, "ae": {0: None}, "d7": {0: None}}),
    "icx-2s": (ICE_LAKE_BUSES, 2, {"30": {4: None}, "4a": {2: None}, "97": {2: None},
                                   "b0": {n + 1: f"b{n}:00.0" for n in (1, 2, 3, 4)}}),
    "composite-4s": ({0: ("00", "40", "80", "c0")}, 0, {}),
    "spr-2s-snc4": ({}, 1, {}),
}


def named(address):
    return address and f"0000:{address}"


@needs_samples
class Samples(PcieCase):
    def load(self, name):
        server = self.server()
        server.tree.load((SAMPLES / f"pcie/{name}.tree").read_text())
        return server

    def stacks(self, server):
        """Each stack's die, PMU number and CPU. On these machines a die is a package."""
        for path in (server.tree.path / PMUS).glob("uncore_iio_[0-9]*"):
            for cpus in server.read(path.name, "cpumask").split(","):
                for cpu in range(int(cpus.split("-")[0]), int(cpus.split("-")[-1]) + 1):
                    package = f"sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id"
                    yield int((server.tree.path / package).read_text()), int(path.name[11:]), cpu

    def plant(self, server, name, by_port):
        buses, first_device, occupied = XEONS[name]
        expected = {}
        for die, number, cpu in self.stacks(server):
            pmu, bus = f"uncore_iio_{number}", buses.get(number, [None] * 4)[die]
            ports, stack = occupied.get(bus, {}), (die, die, pmu, named(bus))
            if len(ports) == 1 or (ports and by_port):
                for port, device in ports.items():
                    part = port - first_device if len(ports) > 1 else None
                    expected[(*stack, f"0000:{bus}:{port:02x}.0", named(device))] = (
                        server.plant_iio(pmu, cpu, server.rates(), part))
            else:
                engine = bus and name == "composite-4s" and f"{bus}:04.0"
                expected[(*stack, None, named(engine or None))] = (
                    server.plant_iio(pmu, cpu, server.rates()))
        return expected

    def test_xeons(self):
        for name in XEONS:
            server = self.load(name)
            for level in "stack", "port":
                with self.subTest(name=name, level=level):
                    expected = self.plant(server, name, level == "port")
                    recording = self.capture(server, "--pcie-by", level)
                    self.assertRates(expected, "socket, die, pmu, root_bus, root_port, device",
                                     recording)
                    self.assertDies(expected, recording)
                    self.assertEqual(list(self.problems(recording)), ["unmapped"] * ("spr" in name))

    def test_kunpeng(self):
        server = self.load("kunpeng-2s")
        expected = {}
        for path in (server.tree.path / PMUS).iterdir():
            bus, sicl = server.read(path.name, "bus")[2:], int(path.name[9])
            for port in (server.tree.path / f"sys/devices/pci0000:{bus}").iterdir():
                for device in port.glob("0000:*"):
                    socket = int(server.read(path.name, "cpumask")) // 128
                    expected[socket, sicl, path.name, port.name, device.name] = server.plant_hisi(
                        path.name, server.rates(), port=1 << 2 * int(port.name[8:10], 16))
        self.assertGreaterEqual(len(expected), 11)
        recording = self.capture(server)
        self.assertRates(expected, "socket, die, pmu, root_port, device", recording)
        self.assertDies(expected, recording)

    def test_dd_writing_a_disk_is_inbound_read(self):
        text = (SAMPLES / "pcie/perf-iostat-skx-dd.txt").read_text()
        mebibytes = re.search(r"^0000:17 +(\d.*)", text, re.M)[1].split()
        server = self.load("skx-2s")
        server.plant_iio("uncore_iio_1", 0, {direction: int(amount) * 2**20 / 215.974
                                             for direction, amount in zip(DIRECTIONS, mebibytes)})
        [(bus, flow, rate)] = self.rows(
            "SELECT root_bus, flow, bytes_per_s FROM pcie_links_by_minute WHERE bytes_per_s > 1e6",
            self.capture(server))
        self.assertEqual((bus, flow), ("0000:17", "to_device"))
        self.assertNear(rate, 375083606016 / 215.974, 0.02)

    def test_hisilicon_directions_agree_with_perf_iostat_under_fio(self):
        text = (SAMPLES / "pcie/hisi-perf-iostat-fio.txt").read_text()
        codes = [int(code, 16) for code in re.findall(r"0x\w{4}", text)]
        mebibytes = re.findall(r"^0000:16:00.0 +(.*)", text, re.M)[-1].split()
        self.assertLessEqual(set(HISI_CODES.values()), set(codes))
        server = self.load("kunpeng-2s")
        for code, amount in zip(codes, mebibytes, strict=True):
            server.plant("hisi_pcie0_core1", f"config={code:#x}",
                         f"rate={int(amount) * 2**18 / 10}")
        rates = {direction: amount * 2**20 / 10
                 for direction, amount in zip(DIRECTIONS, (16721, 16614, 0, 16))}
        self.assertRates({("hisi_pcie0_core1",): rates}, "pmu", self.capture(server),
                         where="pmu = 'hisi_pcie0_core1'", within=1e-3)

    def test_map_on_sapphire_rapids_with_vmd(self):
        server = self.load("spr-2s-snc4")
        loads = {"4b:00.0/nvme/nvme0/nvme0n1": (0, 5, bursts(1)),
                 "5e:00.0/net/ib0": (0, 11, bursts(2)),
                 "da:00.0/net/ib1": (56, 5, bursts(3)),
                 "01:00.0/net/eno1": (0, 0, lambda _: (0, 0))}
        replay = Replay(self.an("dump", self.capture(server)).stdout)
        text = self.an("map", self.write(plant_traffic(replay, loads, 60))).stdout
        self.assertEqual(proposed(text), ["die0 uncore_iio_5 0000:48", "die0 uncore_iio_11 0000:59",
                                          "die1 uncore_iio_5 0000:d7"])

        server.tree.remove("sys/devices/pci0000:59")
        for link in list((server.tree.path / "sys/bus/pci/devices").iterdir()):
            if not link.exists():
                link.unlink()
        server.tree.load((SAMPLES / "pcie/spr-vmd-fragment.tree").read_text())
        self.assertEqual(self.rows("SELECT address, die, pmu, root_port FROM pcie_devices WHERE "
                                   "root_bus = '0000:59'", self.capture(server), "--pcie-map",
                                   self.write(text)),
                         [("10000:81:00.0", 0, "uncore_iio_11", "10000:80:01.0"),
                          ("10000:82:00.0", 0, "uncore_iio_11", "10000:80:03.0")])

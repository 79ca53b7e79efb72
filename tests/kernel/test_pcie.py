"""Debian's intel-uncore and hisi_pcie drivers on emulated registers, against the planted rates."""
import re

from tests import rig
from tests.pcie_tree import DIRECTIONS, PcieCase
from tests.rig import planted

OCCUPIED = [port for port in planted.PORTS if port.disks]
STACKS = [(die, stack) for die in range(planted.DIES) for stack in range(planted.STACKS)]

# Nothing counts while the kernel swaps groups, which is slow under emulation on a busy host.
LONGER_TURNS = """
for pmu in /sys/bus/event_source/devices/{}; do
    echo 24 >$pmu/perf_event_mux_interval_ms
done"""


def rates(function, *place, factor=1):
    return {direction: function(*place, direction) * factor for direction in DIRECTIONS}


def lone_disk(port):
    return port.disks[0].address if len(port.disks) == 1 else None


class Guest(PcieCase):
    def assertDieTotals(self, recording, within, where="1"):
        self.assertRates({(die, die): rates(planted.die_bytes_per_s, die) for die in (0, 1)},
                         "socket, die", recording, view="pcie_die_bandwidth", within=within,
                         where=f"bytes NOT NULL AND {where}")


class Xeon(Guest):
    def test_stacks_and_ports_have_the_planted_rates_also_through_hotplug(self):
        rig.run("xeon", LONGER_TURNS.format("uncore_iio_?") + """
            load nvme
            perf iostat -- sleep 2 2>iostat
            pcap-rec -s pcie -i 250ms -d 2s -o stacks.pcrec
            pcap-rec -s pcie -i 500ms --pcie-by port -o ports.pcrec -- sh -c '
                sleep 2; echo 0 >/sys/devices/system/cpu/cpu0/online || true
                echo 0 >/sys/devices/system/cpu/cpu2/online
                pcap-rec --mark moved; sleep 2'
            pcap-rec -s pcie -i 250ms -o plug.pcrec -- sh -c '
                echo 1 >/sys/bus/pci/devices/0000:a1:00.0/remove; sleep 1.5
                echo 1 >/sys/bus/pci/devices/0000:a0:00.0/rescan; sleep 2.5'
            echo 0 >/sys/devices/system/cpu/cpu3/online
            pcap-rec -s pcie -i 250ms -o late.pcrec -- sh -c '
                sleep 0.5; echo 1 >/sys/devices/system/cpu/cpu2/online; sleep 2.5'
            su user -c 'pcap-rec --list' >unprivileged""", out=self.dir)
        for check in (self.check_stacks, self.check_iostat, self.check_ports, self.check_plugging,
                      self.check_late_die):
            with self.subTest(check.__name__):
                check()
        self.assertRegex((self.dir / "unprivileged").read_text(), "pcie.*not permitted")

    def check_stacks(self):
        expected = {}
        for die, stack in STACKS:
            bus = planted.ROOT_BUSES.get((die, stack))
            ports = [port for port in OCCUPIED if (port.die, port.stack) == (die, stack)]
            expected[die, f"uncore_iio_{stack}", None if bus is None else f"0000:{bus:02x}",
                     lone_disk(ports[0]) if len(ports) == 1 else None] = (
                rates(planted.stack_bytes_per_s, die, stack))
        self.assertRates(expected, "die, pmu, root_bus, device", "stacks.pcrec", within=0.02)
        self.assertDieTotals("stacks.pcrec", 0.02)
        self.assertEqual(self.problems("stacks.pcrec"), {})
        for label, capacity in self.rows("SELECT label, link_bytes_per_s FROM pcie_devices "
                                         "WHERE root_port NOT NULL", "stacks.pcrec"):
            self.assertRegex(label, r"^nvme\d+n1$")
            self.assertNear(capacity, planted.LINK_BYTES_PER_S, 1e-9)

    def check_iostat(self):
        """perf gives totals over a time that it measures loosely, so compare shares too."""
        text = (self.dir / "iostat").read_text()
        seconds = float(re.search(r"([\d.]+) seconds", text)[1])
        theirs = {(bus, direction): int(amount) * 2**20 / seconds
                  for bus, amounts in re.findall(r"^(0000:\w\w) +(.*)", text, re.M)
                  for direction, amount in zip(DIRECTIONS, amounts.split())}
        ours = {row[:2]: row[2] for row in self.rows(
            "SELECT root_bus, direction, avg(bytes_per_s) FROM pcie_bandwidth "
            "WHERE root_bus NOT NULL GROUP BY 1, 2", "stacks.pcrec")}
        self.assertCountEqual(ours, theirs)
        scale = sum(ours.values()) / sum(theirs.values())
        self.assertNear(scale, 1, 0.1)
        for place, rate in ours.items():
            self.assertNear(rate, theirs[place] * scale, 0.03, place)

    def check_ports(self):
        expected = {(port.die, port.address, lone_disk(port)): rates(planted.port_bytes_per_s, port)
                    for port in OCCUPIED}
        moved = "(SELECT t_ns FROM phases WHERE phase = 'moved')"
        for when in f"t_ns < {moved}", f"t_ns >= {moved}":
            self.assertRates(expected, "die, root_port, device", "ports.pcrec", within=0.05,
                             where=f"root_port NOT NULL AND bytes NOT NULL AND {when}")
            self.assertDieTotals("ports.pcrec", 0.05, when)
        self.assertNear(self.value("SELECT sum(coverage * dt_ns) / sum(dt_ns) FROM pcie_bandwidth "
                                   "WHERE root_bus = '0000:20'", "ports.pcrec"), 1 / 3, 0.1)

    def check_plugging(self):
        self.assertEqual(self.rows("SELECT DISTINCT members, device FROM pcie_links_by_minute "
                                   "WHERE root_bus = '0000:a0' ORDER BY 1", "plug.pcrec"),
                         [(1, "0000:a2:00.0"), (2, None)])
        self.assertEqual(self.value("SELECT members FROM pcie_links WHERE root_bus = '0000:a0' "
                                    "ORDER BY t_ns DESC LIMIT 1", "plug.pcrec"), 2)

    def check_late_die(self):
        self.assertDieTotals("late.pcrec", 0.02)
        self.assertEqual(list(self.problems("late.pcrec")), ["offline"])


class HiSilicon(Guest):
    def test_each_len_mode_and_each_device_has_the_planted_rate(self):
        rig.run("hisi", LONGER_TURNS.format("hisi_pcie*") + f"""
            for mode in {' '.join(planted.HISI_LEN_MODE_FACTOR)}; do
                pcap-rec -s pcie -i 500ms -d 1.5s --len-mode $mode -o $mode.pcrec
            done
            pcap-rec -s pcie -i 500ms -d 2s --pcie-by device -o devices.pcrec""", out=self.dir)
        dies = {bus: int(pmu[9]) for pmu, bus in planted.HISI_PMUS.items()}
        ports = [port for port in OCCUPIED if port.bus in dies]
        for mode, factor in planted.HISI_LEN_MODE_FACTOR.items():
            self.assertRates({(port.die, dies[port.bus], port.address, lone_disk(port), mode):
                              rates(planted.port_bytes_per_s, port, factor=factor)
                              for port in ports}, "socket, die, root_port, device, len_mode",
                             f"{mode}.pcrec", within=0.05, where="bytes NOT NULL")
        expected = {}
        for port in ports:
            expected[port.address, lone_disk(port)] = whole = rates(planted.port_bytes_per_s, port)
            for disk in port.disks if len(port.disks) > 1 else ():
                expected[port.address, disk.address] = {
                    direction: planted.disk_bytes_per_s(port, disk, direction)
                    for direction in DIRECTIONS[:2]}
                for direction in DIRECTIONS[:2]:
                    whole.pop(direction, None)
        self.assertRates(expected, "root_port, device", "devices.pcrec", within=0.05,
                         where="bytes NOT NULL")

"""A made-up server with switches, which a test changes while a stepped recorder runs."""
import os
import struct

from tests.pcie_tree import BRIDGE, GPU, ICE_LAKE, NIC, NVME, PcieCase, Server, full
from tests.planted_report import ReportCase
from tests.stepped import SteppedRecorder
from tests.support import SECOND

GEN4_LANE = 16e9 * 128 / 130 / 8
SPEEDS = {1: "2.5", 2: "5.0", 3: "8.0", 4: "16.0", 5: "32.0"}


class Node(Server):
    """A link is given as (generation, lanes), and named by the address at its lower end."""

    def __init__(self, tree):
        super().__init__(tree)
        self.cpus([0], [1], model=ICE_LAKE)
        self.ports, self.counters, self.errors = {}, {}, {}

    def plug(self, port, address, kind, best, slot=None, parent=None, node=0, ids=(0x15b3, 1)):
        """Adds a port and what is plugged into it. `slot` is what the port can do."""
        self.function(port, BRIDGE, parent, node, ids=ids if parent else (0x8086, 0x347a))
        self.function(address, kind, port, node, ids=ids)
        self.ports[address] = port
        for end, (generation, lanes) in (port, slot or best), (address, best):
            self.link(end, SPEEDS[generation], lanes, "max")
        self.train(address, *map(min, best, slot or best))

    def train(self, address, generation, lanes):
        for end in self.ports[address], address:
            self.link(end, SPEEDS[generation], lanes)

    def silence(self, address):
        """The device reads as all ones, as when it has fallen off the bus."""
        self.put(address, "current_link_speed", "Unknown")
        self.put(address, "current_link_width", 63)

    def driver(self, address, name):
        self.tree.link(f"sys/{self.folders[full(address)]}/driver", f"../../drivers/{name}")

    def switch(self, bus, number=0, node=0):
        """Adds root port BUS:02.0 and a switch at BUS+1. Behind it, on the buses from BUS+3, are
        two GPUs, a network card and two disks."""
        upstream = f"{bus + 1:02x}:00.0"
        self.plug(f"{bus:02x}:02.0", upstream, BRIDGE, (4, 16), node=node, ids=(0x1000, 0xc010))
        names = [None, None, f"eth{number}", f"nvme{2 * number}", f"nvme{2 * number + 1}"]
        for index, kind in enumerate([GPU, GPU, NIC, NVME, NVME]):
            address = f"{bus + 3 + index:02x}:00.0"
            self.plug(f"{bus + 2:02x}:{index:02x}.0", address, kind, (4, 4 if kind == NVME else 16),
                      parent=upstream, node=node)
            self.driver(address, {GPU: "nvidia", NIC: "mlx5_core", NVME: "nvme"}[kind])
            if names[index]:
                self.count_bytes(address, names[index])

    def count_bytes(self, address, name):
        """Gives a function a disk, if `name` is like nvme0, or else a network interface."""
        self.counters[address] = dict(name=name, to_host=0, to_device=0)
        self.move(address)

    def move(self, address, to_host=0, to_device=0):
        counter = self.counters[address]
        name = counter["name"]
        to_host = counter["to_host"] = counter["to_host"] + int(to_host)
        to_device = counter["to_device"] = counter["to_device"] + int(to_device)
        if name.startswith("nvme"):
            self.put(address, f"nvme/{name}/{name}n1/stat",
                     f"0 0 {to_host // 512} 0 0 0 {to_device // 512} 0")
        else:
            self.put(address, f"net/{name}/statistics/rx_bytes", to_host)
            self.put(address, f"net/{name}/statistics/tx_bytes", to_device)

    def enable_aer(self, in_kernel=True):
        """Gives every function the files of AER. Unless `in_kernel`, the firmware owns it."""
        for address, folder in self.folders.items():
            for severity in "correctable", "nonfatal", "fatal":
                self.fail(address, severity)
            if in_kernel and folder.count("/") == 2:
                self.put(address, f"{address}:pcie002/uevent", "")

    def fail(self, address, severity, **counts):
        """Adds errors. The total rises by their sum, and by `unnamed` more."""
        totals = self.errors.setdefault((full(address), severity), dict(RxErr=0, unnamed=0))
        for kind, count in counts.items():
            totals[kind] = totals.get(kind, 0) + count
        lines = [f"{kind} {count}" for kind, count in totals.items() if kind != "unnamed"]
        self.put(address, f"aer_dev_{severity}",
                 "\n".join([*lines, f"TOTAL_ERR {sum(totals.values())}"]))

    def set_payload(self, address, size, readable=256):
        """Writes a configuration space with a power capability at 0x40 and Express at 0x70."""
        config = bytearray(b"\xaa" * 256)
        config[0x34], config[0x40:0x42], config[0x70:0x72] = 0x40, b"\x01\x70", b"\x10\x00"
        struct.pack_into("<H", config, 0x78, 0x2810 | (size.bit_length() - 8) << 5)
        (self.tree.path / "sys" / self.folders[full(address)] / "config").write_bytes(
            config[:readable])

    def forbid(self, address):
        """Makes the link's files pipes, so that the recorder would hang if it opened one."""
        for name in "current_link_speed", "current_link_width", "max_link_width", "config":
            path = self.tree.path / "sys" / self.folders[full(address)] / name
            path.unlink(missing_ok=True)
            os.mkfifo(path)

    def count_stack(self, to_host=0, to_device=0):
        """Gives root bus 16 a PMU, which counts these rates."""
        if not self.rules:
            self.iio(0, "0", "16", skylake=False)
        self.plant_iio("uncore_iio_0", 0, dict(inbound_write=to_host, inbound_read=to_device))
        self.publish()


class NodeCase(PcieCase, ReportCase):
    def node(self):
        return Node(self.tree())

    def switched(self):
        """Has a switch at 17:00.0, with GPUs at 19 and 1a, eth0 at 1b and disks at 1c and 1d."""
        node = self.node()
        node.switch(0x16)
        return node

    def card(self, kind, best, slot=None, name=None):
        """Has one card, at 17:00.0."""
        node = self.node()
        node.plug("16:02.0", "17:00.0", kind, best, slot)
        if name:
            node.count_bytes("17:00.0", name)
        return node

    def run_node(self, node, seconds, rates=(), events=(), options=()):
        """Records for `seconds`. `rates` maps an address to the bytes a second that it moves to the
        host, or to a function of time that gives them. `events` maps a second to a function that
        is called just before that second's sample."""
        recorder = SteppedRecorder(self, "--root", node.tree.path, "-s", "pcie", "-i", "1s",
                                   "-d", f"{seconds}s", *options, env=node.publish())
        for second in range(seconds):
            for address, rate in dict(rates).items():
                node.move(address, rate(second) if callable(rate) else rate)
            dict(events).get(second + 1, int)()
            recorder.step(SECOND)
        return recorder.wait()

    def verdicts(self, *args):
        """(rule, subject, start, end) of each finding, in seconds."""
        return [(finding["rule"], finding["subject"], finding["t_ns"] / SECOND,
                 (finding["t_ns"] + finding["dt_ns"]) / SECOND) for finding in self.findings(*args)]

    def words(self, *args):
        return " ".join(self.an("report", *args).stdout.split())

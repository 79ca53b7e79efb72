"""A simulated PCIe device with the port above it: their link, errors and byte counts."""
from collections import Counter
from dataclasses import dataclass

from tests.pcie_tree import BRIDGE, GPU, NIC, NVME
from tests.scenarios.curves import value

DEVICES = "/sys/bus/pci/devices"
GT_PER_S = {1: 2.5, 2: 5.0, 3: 8.0, 4: 16.0, 5: 32.0}
KINDS = dict(nvme=(NVME, "nvme"), nic=(NIC, "mlx5_core"), gpu=(GPU, "nvidia"),
             wifi=(0x028000, "iwlwifi"), usb=(0x0c0330, "xhci_hcd"), switch=(BRIDGE, "pcieport"))
AER = dict(correctable=("COR", "RxErr", "BadTLP", "BadDLLP", "Rollover", "Timeout", "NonFatalErr"),
           nonfatal=("NONFATAL", "DLP", "SDES", "CmpltTO", "UnsupReq"),
           fatal=("FATAL", "DLP", "SDES", "CmpltTO", "MalfTLP"))
DOWN, SILENT = (1, 0), (None, 63)  # a link that is down, and a device that reads as all ones


def link_bytes_per_s(generation, lanes):
    return GT_PER_S[generation] * 1e9 / 8 * lanes * (0.8 if generation < 3 else 128 / 130)


@dataclass(eq=False)
class Card:
    """A link is a pair of its generation and its lanes. The fields from `link` on are curves."""
    kind: str  # of KINDS
    address: str
    port: str
    best: tuple = (4, 4)  # what the device can do
    slot: tuple = None  # what the port can do; by default the same
    behind: "Card" = None  # the switch that the port belongs to
    node: int = 0
    driver: str = None
    vendor: int = 0x8086
    line_mbit: int = 25000  # of a network card
    errors: tuple = ()  # (time, severity, kind, count); a time below 0 is before the recording
    link: object = None  # what it is trained to, or DOWN or SILENT; None is the best possible
    to_host: object = 0  # bytes a second, which disks and network cards count
    to_device: object = 0
    asleep: object = False
    present: object = True

    def __post_init__(self):
        self.slot = self.slot or self.best
        self.full = tuple(map(min, self.best, self.slot))
        self.capacity = link_bytes_per_s(*self.full)
        above = self.behind.folder if self.behind else f"../../../devices/pci{self.port[:7]}"
        self.folder = f"{above}/{self.port}/{self.address}"
        number = int(self.address[5:7], 16)
        self.child = dict(nvme=f"nvme/nvme{number}/nvme{number}n1",
                          nic=f"net/eth{number}").get(self.kind)

    def boot(self, t):
        self.moved, self.last, self.boot_t = Counter(), None, t

    def trained(self, t):
        return value(self.link, t) or self.full

    def advance(self, machine, t, dt):
        if self.child and self.trained(t) not in (DOWN, SILENT):
            most = 0.9 * link_bytes_per_s(*self.trained(t))  # the rest is the packets' headers
            most = min(most, self.line_mbit * 1e6 / 8) if self.kind == "nic" else most
            for flow in "to_host", "to_device":
                self.moved[flow] += min(machine.vary(value(getattr(self, flow), t)), most) * dt

    def write_function(self, run, address, target, code, best):
        run.describe(f"{DEVICES}/{address}", target, "link")
        run.files(f"{DEVICES}/{address}", {
            "vendor": f"{self.vendor:#06x}", "device": "0x1234", "class": f"{code:#08x}",
            "numa_node": self.node, "max_link_speed": f"{GT_PER_S[best[0]]} GT/s PCIe",
            "max_link_width": best[1]})

    def write_link(self, run, address, generation, lanes):
        run.files(f"{DEVICES}/{address}", dict(
            current_link_speed=f"{GT_PER_S[generation]} GT/s PCIe" if generation else "Unknown",
            current_link_width=lanes))

    def write_errors(self, run, address, t, errors):
        for severity, (total, *kinds) in AER.items():
            counts = Counter(dict.fromkeys(kinds, 0))
            for when, how_bad, kind, count in errors:
                counts[kind] += count * (how_bad == severity and self.boot_t <= when <= t)
            lines = [f"{kind} {counts[kind]}\n" for kind in kinds]
            run.describe(f"{DEVICES}/{address}/aer_dev_{severity}",
                         "".join(lines) + f"TOTAL_ERR_{total} {counts.total()}\n")

    def write(self, run, t):
        folder, (code, driver) = f"{DEVICES}/{self.address}", KINDS[self.kind]
        if self.behind and not value(self.behind.present, t):
            run.gone_below(f"{DEVICES}/{self.port}")
            run.gone_below(folder)
            return
        if f"{DEVICES}/{self.port}" not in run.snapshot:
            self.write_function(run, self.port, self.folder.rpartition("/")[0], BRIDGE, self.slot)
            self.write_errors(run, self.port, t, ())
            if not self.behind:
                run.add("note", f"{DEVICES}/{self.port}/{self.port}:pcie002", "")
        if not value(self.present, t):
            run.gone_below(folder)
            return
        is_new = folder not in run.snapshot
        if is_new:
            self.write_function(run, self.address, self.folder, code, self.best)
            run.add("link", f"{folder}/driver", f"../../drivers/{self.driver or driver}")
            if self.child:
                run.add("note", f"{folder}/{self.child}", "")
            if self.kind == "nic":
                run.files(f"{folder}/{self.child}", dict(type=1, speed=self.line_mbit))
        asleep = value(self.asleep, t)
        for address in self.port, self.address:
            run.files(f"{DEVICES}/{address}",
                      {"power/runtime_status": "suspended" if asleep else "active"})
        if not asleep:
            link = self.trained(t)
            self.write_link(run, self.port, *(DOWN if link == SILENT else link))
            self.write_link(run, self.address, *(SILENT if link == DOWN else link))
            # The views leave out a link that lies inside a graphics card.
            if link not in (DOWN, SILENT) and not (self.kind == "gpu" and self.behind):
                run.planted.sets["links"].add((self.address, GT_PER_S[link[0]], link[1]))
        if is_new or self.errors:
            self.write_errors(run, self.address, t, self.errors)
        self.write_bytes(run, f"{folder}/{self.child}")
        if not is_new and not run.after_sleep:
            last_t, last_bytes = self.last
            run.planted.sums["bytes"][self.address] += self.moved.total() - last_bytes
            run.planted.sums["errors"][self.address] += sum(
                count for when, _, _, count in self.errors if last_t < when <= t)
        self.last = t, self.moved.total()

    def write_bytes(self, run, folder):
        to_host, to_device = int(self.moved["to_host"]), int(self.moved["to_device"])
        if self.kind == "nvme":
            run.add("file", f"{folder}/stat", f"0 0 {to_host // 512} 0 0 0 {to_device // 512} 0\n")
        elif self.kind == "nic":
            run.add("file", f"{folder}/statistics/rx_bytes", f"{to_host}\n")
            run.add("file", f"{folder}/statistics/tx_bytes", f"{to_device}\n")

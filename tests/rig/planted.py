"""What the rig's models count. All of it is invented, so that a test knows the right answer.

The PCIe figures reach the models as module parameters, so this file is their only source.
"""

from dataclasses import dataclass

# The stand-in DRM driver (modules/x86/rig_drm.c): each engine's share of the time since open().
DRM_BUSY = {"render": 0.5, "copy": 0.25}

# Mali (modules/mali/)

MALI_CLOCK_HZ = 800_000_000
MALI_TICKS_PER_S = 100_000


@dataclass(frozen=True)
class MaliBoard:
    model: str
    cores: tuple
    slices: int
    dump_bytes: int


MALI_BOARDS = {
    "t860": MaliBoard("Mali-T860", (0, 1, 2, 3), 1, 1792),
    "g57": MaliBoard("Mali-G57", (0, 2, 6, 16, 18), 2, 5888),
    "t720": MaliBoard("Mali-T720", (0, 1), 1, 2048),
}


def mali_per_s(block, instance, word):
    """Counts a second in word 4 to 63 of a block, under the `distinct` profile.

    Every dump holds a whole number of ticks, so within a dump the words' ratios are exact.
    """
    first = {"jm": 0, "tiler": 1, "l2": 2, "shader": 8}[block]
    return (100 * (first + instance) + word) * MALI_TICKS_PER_S


# PCIe: the `xeon` and `hisi` machines have the same tree and the same traffic.

# From the least traffic to the most. The models' tables are in this order too.
DIRECTIONS = ("outbound_read", "outbound_write", "inbound_write", "inbound_read")
DIES = 2
STACKS = 6  # uncore_iio_0 to 5
BUSY_STACKS = 4  # the others are idle
PARTS = 4
LINK_BYTES_PER_S = 8e9 * 4 * 128 / 130 / 8  # every link is 8 GT/s x4
# Stack 0 of die 0 is the chipset's. Stacks 3 to 5 have no bus, and so no dieN file.
ROOT_BUSES = {(0, 0): 0x00, (0, 1): 0x20, (0, 2): 0x40, (1, 0): 0x80, (1, 1): 0xa0, (1, 2): 0xc0}


@dataclass(frozen=True)
class Disk:
    bus: int
    percent: int  # of its stack's traffic

    @property
    def address(self):
        return f"0000:{self.bus:02x}:00.0"


@dataclass(frozen=True)
class Port:
    die: int
    stack: int
    part: int  # also its PCI device number
    disks: tuple  # more than one are behind a switch

    @property
    def bus(self):
        return ROOT_BUSES[self.die, self.stack]

    @property
    def address(self):
        return f"0000:{self.bus:02x}:{self.part:02x}.0"


PORTS = (
    Port(0, 1, 0, (Disk(0x21, 55),)),
    Port(0, 1, 1, (Disk(0x22, 15),)),
    Port(0, 1, 2, (Disk(0x25, 20), Disk(0x26, 10))),
    Port(0, 1, 3, ()),
    Port(0, 2, 0, (Disk(0x41, 100),)),
    Port(1, 0, 0, (Disk(0x81, 100),)),
    Port(1, 1, 0, (Disk(0xa1, 35),)),
    Port(1, 1, 2, (Disk(0xa2, 65),)),
    Port(1, 2, 1, (Disk(0xc1, 100),)),
)


def stack_bytes_per_s(die, stack, direction):
    """From 60 MB/s to 2 GB/s. Any two rates other than 0 are at least 11 % apart."""
    if stack >= BUSY_STACKS:
        return 0
    rank = (DIRECTIONS.index(direction) * DIES + die) * BUSY_STACKS + stack
    return round(600 * 1.12 ** rank) * 100_000


def disk_bytes_per_s(port, disk, direction):
    return stack_bytes_per_s(port.die, port.stack, direction) * disk.percent // 100


def port_bytes_per_s(port, direction):
    return sum(disk_bytes_per_s(port, disk, direction) for disk in port.disks)


def part_bytes_per_s(die, stack, part, direction):
    """One bit of ch_mask. A stack without root ports has all its traffic on part 0."""
    ports = [port for port in PORTS if (port.die, port.stack) == (die, stack)]
    if not ports:
        return stack_bytes_per_s(die, stack, direction) if part == 0 else 0
    return sum(port_bytes_per_s(port, direction) for port in ports if port.part == part)


def die_bytes_per_s(die, direction):
    return sum(stack_bytes_per_s(die, stack, direction) for stack in range(STACKS))


# HiSilicon (modules/hisi/rig_hisi.c). The rates above are payload.

HISI_PMUS = {"hisi_pcie0_core0": 0x20, "hisi_pcie2_core1": 0xa0}  # name: root bus
HISI_LEN_MODE_FACTOR = {"payload": 1, "headers": 0.125, "both": 1.125}
HISI_PACKET_BYTES = 256
HISI_LATENCY = {  # event: the direction whose packets it times, and cycles for each
    "rx_mwr_latency": ("inbound_write", 300),
    "rx_mrd_latency": ("inbound_read", 700),
    "tx_mrd_latency": ("outbound_read", 1100),
}


def _array(name, values):
    return f"{name}={','.join(map(str, values))}"


def uncore_parameters():
    stacks = [(die, stack) for die in range(DIES) for stack in range(STACKS)]
    return " ".join([
        _array("root_bus", (ROOT_BUSES.get(stack, 0) for stack in stacks)),
        _array("bytes_per_s", (part_bytes_per_s(*stack, part, direction) for stack in stacks
                               for part in range(PARTS) for direction in DIRECTIONS)),
    ])


def hisi_parameters():
    disks = [(port, disk) for port in PORTS for disk in port.disks]
    return " ".join([
        _array("root_port", (port.bus << 8 | port.part << 3 for port, _ in disks)),
        _array("endpoint", (disk.bus << 8 for _, disk in disks)),
        _array("bytes_per_s", (disk_bytes_per_s(port, disk, direction) for port, disk in disks
                               for direction in DIRECTIONS)),
    ])

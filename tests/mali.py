"""Made-up Mali GPUs: as text recordings, and as trees for tests/shims/panfrost.c."""
from dataclasses import dataclass

from tests.support import MS, SECOND

UNSTABLE_IOCTLS = "sys/module/panfrost/parameters/unstable_ioctls"
DEVICE = "ff9a0000.gpu"


@dataclass
class Board:
    product_id: int
    shader_present: int = 0x3
    l2_present: int = 0x1
    mem_features: int = 0x1
    l2_features: int = 0x07120206

    def params(self):
        """(name, GET_PARAM number, value) of each parameter."""
        return [("GPU_PROD_ID", 0, self.product_id), ("SHADER_PRESENT", 2, self.shader_present),
                ("L2_PRESENT", 4, self.l2_present), ("L2_FEATURES", 8, self.l2_features),
                ("MEM_FEATURES", 11, self.mem_features)]

    def blocks(self):
        """(block, instance) for each block of a dump, or None for an unused block."""
        def cores(count):
            return [("shader", n) if self.shader_present >> n & 1 else None for n in range(count)]

        if self.product_id in (0x600, 0x620, 0x720):
            other_groups = [None] * 8 * (bin(self.l2_present).count("1") - 1)
            return cores(4) + [("tiler", 0), ("l2", 0), None, ("jm", 0)] + other_groups
        slices = [("l2", n) for n in range((self.mem_features >> 8 & 15) + 1)]
        return [("jm", 0), ("tiler", 0)] + slices + cores(self.shader_present.bit_length())

    def dump(self, count, mask=lambda block, instance: 0xffff):
        """The words of a dump in which count(block, instance, word) was counted."""
        words = []
        for place in self.blocks():
            if place:
                words += [0, 0, mask(*place)] + [count(*place, word) for word in range(3, 64)]
            else:
                words += [0, 0, 0xffff] + [999_999_999] * 61  # must never be read
        return words


T860 = Board(0x860, 0xf)
T720 = Board(0x720, 0x3)
T628 = Board(0x620, 0x3f, l2_present=0x11)
G57 = Board(0x9093, 0x50045, mem_features=0x101)


def distinct(block, instance, word):
    """A value that no other word of a dump has."""
    return {"jm": 1, "tiler": 2, "l2": 3, "shader": 4}[block] * 10_000 + instance * 100 + word


class Text:
    """A recording in the text form, starting with a sample at which the counters are enabled."""

    BOOT_NS = 77 * SECOND

    def __init__(self, board, hz=800_000_000):
        self.lines, self.last_ns = [], {}
        self.frame(0)
        self.appear(board, hz=hz)

    def add(self, *lines):
        self.lines += lines
        return self

    def frame(self, t_ns, flags=""):
        self.t_ns = t_ns
        return self.add(f"@sample {t_ns}ns mali {flags}")

    def appear(self, board, device=DEVICE, hz=800_000_000):
        self.add(f"@note {device}/params", *(f"{key}: {n:#x}" for key, _, n in board.params()))
        if hz:
            self.add(f"@file /sys/class/devfreq/{device}/cur_freq", str(hz))
        return self.enable(device)

    def enable(self, device=DEVICE):
        self.last_ns[device] = self.t_ns
        return self.span(device)

    def span(self, device=DEVICE, late_ns=0, took_ns=MS // 5, sleeps=1, state=0):
        start, self.last_ns[device] = self.last_ns[device], self.t_ns + late_ns
        return self.add(f"@counts {device}/span {self.BOOT_NS + start} "
                        f"{self.BOOT_NS + self.last_ns[device]} {took_ns} {sleeps} {state}")

    def dump(self, words, device=DEVICE, **span):
        self.add(f"@dump {device}/dump")
        self.add(*(" ".join(map(str, words[i:i + 64])) for i in range(0, len(words), 64)))
        return self.span(device, **span)

    def __str__(self):
        return "\n".join(self.lines) + "\n"


class Gpu:
    """A Panfrost device in a tests.support.Tree, with its counters unlocked."""

    def __init__(self, tree, board, device=DEVICE, minor=128):
        self.tree, self.board, self.device = tree, board, device
        self.node = f"dev/dri/renderD{minor}"
        self.drm = f"sys/class/drm/renderD{minor}"
        self.profiling = f"sys/devices/platform/{device}/profiling"
        self.set()
        tree.file(UNSTABLE_IOCTLS, "Y\n")
        tree.file(self.profiling, "0\n")
        tree.file(f"sys/class/devfreq/{device}/cur_freq", "800000000\n")
        tree.link(f"sys/bus/platform/drivers/panfrost/{device}",
                  f"../../../../devices/platform/{device}")
        tree.link(f"sys/devices/platform/{device}/driver", "../../../bus/platform/drivers/panfrost")
        tree.link(f"{self.drm}/device", f"../../../devices/platform/{device}")

    def set(self, **settings):
        """Tells the shim which faults to simulate, in place of any earlier ones."""
        settings = {f"param{number}": value for _, number, value in self.board.params()} | {
            "size": 256 * len(self.board.blocks())} | settings
        text = "".join(f"{key} {value}\n" for key, value in settings.items())
        self.tree.file(self.node, text.ljust(512))

    def calls(self, name):
        """What the shim logged for each such call so far: an errno, or a dump's ticks."""
        log = self.tree.place(self.node + ".log")
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [int(line.split()[1]) for line in lines if line.split()[0] == name]

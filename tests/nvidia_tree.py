"""Puts NVIDIA GPUs into a made-up machine, and plants the answers of tests/shims/nvml.c."""
import os
import re

from tests.gpu_tree import Process
from tests.support import BUILD, REPO

GIB = 1 << 30
COMPUTE, GRAPHICS, MPS = 1, 2, 4
UNSUPPORTED, DENIED, NOT_FOUND, NO_FUNCTION, LOST, MISMATCH, HANG = 3, 4, 6, 13, 15, 18, -1
POD = "0f3a7c52-9d1e-4b86-a2c4-5e7f90b1d3c8"
CONTAINER = "c0ffee12" * 8
POD_CGROUP = (f"/kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice/"
              f"cri-containerd-{CONTAINER}.scope")


class NvidiaNode:
    """`gpus` are the addresses. Each GPU has a link of 32 GT/s x16, and is idle at first."""

    def __init__(self, tree, count=1, addresses=None):
        self.tree, self.answers, self.versions = tree, {}, 0
        self.gpus = addresses or [f"0000:{0x19 + 0x10 * i:02x}:00.0" for i in range(count)]
        self.folder = tree.place("stand-in")
        tree.link("stand-in/libnvidia-ml.so.1", BUILD / "tests/shims/nvml.so")
        tree.node("dev/nvidiactl", 195, 255)
        for index, address in enumerate(self.gpus):
            # The driver's order is not that of the addresses.
            minor = len(self.gpus) - 1 - index
            tree.node(f"dev/nvidia{minor}", 195, minor)
            tree.link(f"sys/bus/pci/drivers/nvidia/{address}", f"../../devices/{address}")
            tree.file(f"proc/driver/nvidia/gpus/{address}/information",
                      f"GPU UUID: \t GPU-5ec4e7{address[5:7]}\nDevice Minor: \t {minor}\n")
            for which in "current", "max":
                self.file(index, f"{which}_link_speed", "32.0 GT/s PCIe")
                self.file(index, f"{which}_link_width", "16")
            self.file(index, "power/control", "on")
            self.file(index, "power/runtime_status", "active")
        self.plant(driver=(595, 45), mhz=1980, celsius=40, watts=100)

    def file(self, index, name, value):
        self.tree.file(f"sys/bus/pci/devices/{self.gpus[index]}/{name}", f"{value}\n")

    def plant(self, index=None, **answers):
        """Sets answers of one GPU, or of all. `processes` is a list of use()."""
        for key, value in answers.items():
            if key == "processes":
                value = sum(value, ())
            place = "*" if index is None else self.gpus[index], key
            self.answers.pop(place, None)
            self.answers[place] = value if isinstance(value, tuple) else (value,)
        # Each version stays on disk, so that the next has another inode.
        self.versions += 1
        path = self.folder / f"answers.{self.versions}"
        path.write_text("".join(" ".join(map(str, place + numbers)) + "\n"
                                for place, numbers in self.answers.items()))
        os.link(path, self.folder / "new")
        os.rename(self.folder / "new", self.folder / "answers")

    def process(self, pid, *indexes, comm="python3", cgroup=POD_CGROUP, **options):
        """A process that has the driver and these GPUs open, as CUDA has."""
        process = Process(self.tree, pid, comm, cgroup=cgroup, **options)
        nodes = ["ctl"] + [len(self.gpus) - 1 - index for index in indexes]
        for fd, node in enumerate(nodes, 5):
            process.open(fd, self.tree.place(f"dev/nvidia{node}"), "pos:\t0\n")
        return process

    def env(self):
        return dict(os.environ, LD_LIBRARY_PATH=str(self.folder),
                    NVML_STAND_IN=str(self.folder / "answers"))

    def log(self):
        """The calls so far that start NVML, stop it, or get a handle."""
        path = self.folder / "answers.log"
        return path.read_text().splitlines() if path.exists() else []


def use(pid, memory=GIB, sm=0, dec=0, lists=COMPUTE):
    """What NVML says of one process. A `memory` of -1 is unknown."""
    return pid, memory, lists, sm, dec


def seconds_by_pod():
    """The cookbook's query of GPU hours, in seconds."""
    cookbook = (REPO / "docs/cookbook.md").read_text()
    hours = re.search(r"GPU hours by pod.*?```sql(.*?);\n```", cookbook, re.S)[1]
    return ("SELECT pod, round(held_hours * 3600, 6), round(busy_hours * 3600, 6) "
            f"FROM ({hours}) ORDER BY 1")

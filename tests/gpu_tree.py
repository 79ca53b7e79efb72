"""Puts GPUs, processes and DRM clients into a made-up machine (tests.support.Tree)."""
import os
import subprocess

from tests.support import tool

DRM_MAJOR, ACCEL_MAJOR = 226, 261


def fdinfo(driver, client_id, keys=None, pdev=None):
    """A client's text as the kernel lays it out; keys is like {"drm-engine-gfx": "5 ns"}."""
    lines = {"pos": 0, "flags": "02100002", "mnt_id": 26, "ino": 1073, "drm-driver": driver,
             "drm-client-id": client_id, "drm-pdev": pdev} | (keys or {})
    return "".join(f"{key}:\t{value}\n" for key, value in lines.items() if value is not None)


class Gpu:
    """A device with its sysfs directory and nodes. A name with a colon is a PCI address."""

    def __init__(self, tree, driver="amdgpu", name="0000:03:00.0", minors=(0, 128),
                 major=DRM_MAJOR):
        self.tree, self.driver, self.name, self.major = tree, driver, name, major
        self.pdev = name if ":" in name else None
        self.path = f"sys/devices/{'pci0000:00' if self.pdev else 'platform'}/{name}"
        self.minors = minors
        self.file("uevent", f"DRIVER={driver}\n"
                  + (f"PCI_SLOT_NAME={name}\n" if self.pdev else f"OF_FULLNAME=/{name}\n"))
        self.file("power/runtime_status", "active\n")
        self.nodes = [self.add_node(minor) for minor in minors]

    def add_node(self, minor):
        if self.major == ACCEL_MAJOR:
            kind, folder, node = "accel", "accel", f"accel{minor}"
        else:
            kind, folder, node = "drm", "dri", f"card{minor}" if minor < 128 else f"renderD{minor}"
        directory = f"{self.path}/{kind}/{node}"
        target = "../../" + directory.removeprefix("sys/")
        self.tree.file(f"{directory}/dev", f"{self.major}:{minor}\n")
        self.tree.link(f"{directory}/device", f"../../../{self.name}")
        self.tree.link(f"sys/class/{kind}/{node}", target)
        self.tree.link(f"sys/dev/char/{self.major}:{minor}", target)
        self.tree.node(f"dev/{folder}/{node}", self.major, minor)
        return self.tree.place(f"dev/{folder}/{node}")

    def file(self, name, content):
        """Writes a file below the device's directory: a sensor, or the runtime state."""
        self.tree.file(f"{self.path}/{name}", content)

    def fdinfo(self, client_id, keys=None):
        return fdinfo(self.driver, client_id, keys, self.pdev)

    def unplug(self):
        for minor, node in zip(self.minors, self.nodes):
            self.tree.remove(f"sys/dev/char/{self.major}:{minor}")
            node.unlink()
        self.tree.remove(self.path)


class Process:
    """A directory of /proc. start is in ticks of 10 ms since boot."""

    def __init__(self, tree, pid, comm="app", ppid=1, start=100, cgroup="/user.slice",
                 session=None):
        self.tree, self.pid, self.ppid, self.start = tree, pid, ppid, start
        self.path, self.session = f"proc/{pid}", session or pid
        tree.file(f"{self.path}/cgroup", f"0::{cgroup}\n")
        self.rename(comm)
        for folder in ("fd", "fdinfo"):
            tree.place(f"{self.path}/{folder}").mkdir(exist_ok=True)

    def rename(self, comm):
        self.tree.file(f"{self.path}/comm", comm + "\n")
        self.tree.file(f"{self.path}/stat",
                       f"{self.pid} ({comm}) S {self.ppid} {self.pid} {self.session} 0 -1 "
                       f"4194304 0 0 0 0 0 0 0 0 20 0 1 0 {self.start}" + " 0" * 30 + "\n")

    def open(self, fd, node, text):
        """Holds node, a Gpu (its last node) or any path, with this fdinfo text."""
        self.update(fd, text)
        self.tree.link(f"{self.path}/fd/{fd}", node.nodes[-1] if isinstance(node, Gpu) else node)
        return self

    def update(self, fd, text, in_place=False):
        """New fdinfo text. By default it arrives by rename, so no read sees half of it."""
        name = f"{self.path}/fdinfo/{fd}"
        if in_place:
            self.tree.file(name, text)
        else:
            self.tree.file("new", text)
            os.rename(self.tree.place("new"), self.tree.place(name))

    def close(self, fd):
        self.tree.remove(f"{self.path}/fd/{fd}")
        self.tree.remove(f"{self.path}/fdinfo/{fd}")

    def exit(self):
        """Vanishes at once, as a process does."""
        os.rename(self.tree.place(self.path), self.tree.place("exited"))
        self.tree.remove("exited")


def start_crowd(case, processes, descriptors, clients=0, spawns_per_s=0):
    """Starts tests/tools/drmload on the real /proc. Returns it and a node that O_PATH can open."""
    tree = case.tree()
    tree.node("dev/node", DRM_MAJOR, 191)
    node = tree.place("dev/node")
    crowd = case.start(tool("drmload"), node, processes, descriptors, clients, spawns_per_s,
                       stdout=subprocess.PIPE)
    case.assertEqual(crowd.stdout.readline(), b"ready\n")
    return crowd, node

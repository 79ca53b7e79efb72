"""The machines that the rig can start: QEMU's options, the drivers, and how to bring them up."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from tests.cross import debian

from . import planted

QEMU = {  # architecture: Debian package, program, serial console
    "amd64": ("qemu-system-x86", "qemu-system-x86_64", "ttyS0"),
    "arm64": ("qemu-system-arm", "qemu-system-aarch64", "ttyAMA0"),
    "ppc64el": ("qemu-system-ppc", "qemu-system-ppc64", "hvc0"),
}
# One host thread runs all of a guest's CPUs, and there is no way out to any network.
COMMON_OPTIONS = "-accel tcg,thread=single -m 1G -nic none -nodefaults -display none -no-reboot"


@dataclass(frozen=True)
class Machine:
    architecture: str
    options: Callable[[Path], list]  # QEMU's options, given a scratch folder
    models: tuple = ()  # folders of modules/
    modules: tuple = ()  # Debian's modules that the guest may load
    parameters: dict = field(default_factory=dict)  # module: what `load` passes it
    setup: str = ""  # shell commands that run before the test's script
    tools: tuple = ()  # packages to install on the host
    processor_version: int = 0  # a value for POWER's PVR, set before the first instruction
    suspends: bool = False  # no 9p share survives a suspend, so none is mounted during the script

    @property
    def host_usr(self):
        """Whether the host's /usr is mounted, so that its programs run in the guest."""
        return self.architecture == "amd64" and not self.suspends


def pc_options(scratch):
    return "-M q35 -cpu Skylake-Server,check=off -smp 1".split()


def mali_options(scratch):
    board = "-M virt -cpu cortex-a53 -smp 1".split()
    debian.output(QEMU["arm64"][1], *COMMON_OPTIONS.split(), *board,
                  "-M", f"dumpdtb={scratch}/virt.dtb")
    shutil.copy(Path(__file__).with_name("mali.dtsi"), scratch)
    source = debian.output("dtc", "-q", "-I", "dtb", scratch / "virt.dtb")
    (scratch / "mali.dts").write_text(source + '/include/ "mali.dtsi"\n')
    debian.output("dtc", "-q", "-O", "dtb", "-o", scratch / "mali.dtb", scratch / "mali.dts")
    return [*board, "-dtb", scratch / "mali.dtb"]


def power_options(scratch):
    return "-M pseries,x-vof=on -cpu power10 -smp 1".split()


def disk_options(disk, bus):
    name = f"disk{disk.bus:02x}"
    return (f"-blockdev null-co,node-name={name},size={1 << 30},read-zeroes=on "
            f"-device nvme,id={name},bus={bus},drive={name},serial={name},max_ioqpairs=1 ")


def port_options(port, chassis):
    """A root port with what hangs on it: nothing, one disk, or a switch with several."""
    name = f"port{chassis}"
    options = (f"-device pcie-root-port,id={name},bus=root{port.bus:02x},addr={port.part},"
               f"chassis={chassis},slot={chassis},io-reserve=0 ")
    if len(port.disks) < 2:
        return options + "".join(disk_options(disk, name) for disk in port.disks)
    options += f"-device x3130-upstream,id={name}up,bus={name} "
    for index, disk in enumerate(port.disks):
        options += (f"-device xio3130-downstream,id={name}down{index},bus={name}up,addr={index},"
                    f"chassis={chassis},slot={10 * chassis + index} ")
        options += disk_options(disk, f"{name}down{index}")
    return options


def server_options(scratch):
    """Two sockets with two CPUs each, and the PCIe tree of planted.PORTS."""
    # intel-uncore refuses to load when CPUID says that there is a hypervisor.
    options = "-M q35 -cpu Skylake-Server,-hypervisor,check=off -smp 4,sockets=2,cores=2 "
    for die, cpus in enumerate(["0-1", "2-3"]):
        options += (f"-object memory-backend-ram,id=ram{die},size=512M "
                    f"-numa node,nodeid={die},cpus={cpus},memdev=ram{die} ")
    for bus, die in sorted({(port.bus, port.die) for port in planted.PORTS}):
        options += f"-device pxb-pcie,id=root{bus:02x},bus_nr={bus},numa_node={die},bus=pcie.0 "
    for chassis, port in enumerate(planted.PORTS, 1):
        options += port_options(port, chassis)
    return options.split()


def hisi_options(scratch):
    """Each PMU is a PCI function with an MSI; QEMU's teaching device plays that part."""
    return server_options(scratch) + "-device edu,bus=pcie.0".split() * len(planted.HISI_PMUS)


X86_TOOLS = ("linux-perf", "pciutils")

MACHINES = {
    "pc": Machine("amd64", pc_options, ("x86",), ("vgem",), tools=X86_TOOLS,
                  setup="load rig_drm; load vgem"),
    "laptop": Machine("amd64", pc_options, ("x86",), setup="load rig_drm", suspends=True),
    "xeon": Machine("amd64", server_options, ("x86",), ("intel_uncore", "nvme"),
                    {"rig_uncore": planted.uncore_parameters()}, tools=X86_TOOLS,
                    setup="load rig_pci; load rig_uncore; load intel_uncore"),
    "server": Machine("amd64", server_options, ("x86",), ("intel_uncore", "nvme"),
                      {"rig_uncore": planted.uncore_parameters()}, tools=X86_TOOLS),
    "hisi": Machine("amd64", hisi_options, ("x86", "hisi"), ("nvme",),
                    {"rig_hisi": planted.hisi_parameters(), "rig_pci": "hisilicon=1"},
                    tools=X86_TOOLS, setup="load rig_pci; load hisi_pcie_pmu"),
    "mali": Machine("arm64", mali_options, ("mali",), ("panfrost",),
                    tools=("device-tree-compiler",), setup="mali-board t860"),
    # The kernel falls back on its generic-compat PMU for a processor that it does not know.
    "power": Machine("ppc64el", power_options, tools=("gdb-multiarch",),
                     processor_version=0x00990200),
}

"""Boot a machine, run one shell script in it, and collect what it left behind."""

import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.cross import debian
from tests.cross.targets import TARGETS, make
from tests.support import BUILD, REC

from . import kernel
from .machines import COMMON_OPTIONS, MACHINES, QEMU

HERE = Path(__file__).resolve().parent
SHARE_MODULES = ["9p", "9pnet_virtio"]
DISK_MODULES = ["virtio_blk", "crc32c_generic", "ext4"]
# On a busy host the kernel can find its timer too slow, and would then panic.
KERNEL_OPTIONS = "quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check"


class GuestError(AssertionError):
    """The guest died or timed out, or its script failed."""


@dataclass(frozen=True)
class Result:
    status: int  # the script's exit status
    log: str  # its stdout and stderr
    dmesg: str
    out: Path  # the guest's /out, which was the script's working directory


def recorder(machine):
    """pcap-rec for the guest: the host's own where its libraries are at hand, else a static one."""
    if machine.host_usr:
        return REC
    target = TARGETS.get(machine.architecture)
    build = BUILD / target.name if target else BUILD
    with debian.locked("make", build):
        (target.make if target else make)(build, "static")
    return build / "pcap-rec-static"


def write_initramfs(scratch, machine, script, programs, modules):
    architecture = machine.architecture
    root = scratch / "root"
    for folder in "bin", "dev", "disk", "etc", "modules", "out", "proc", "sys", "tmp", "usr":
        (root / folder).mkdir(parents=True)
    for folder in "lib", "lib64":
        (root / folder).symlink_to(f"usr/{folder}")

    for program in [kernel.tree(architecture) / "bin/busybox", *(HERE / "bin").iterdir(),
                    *kernel.guest_programs(architecture)]:
        shutil.copy(program, root / "bin")
    for name, program in programs.items():
        shutil.copy(program, root / "bin" / name)
    (root / "bin/sh").symlink_to("busybox")
    (root / "bin/bash").symlink_to("/usr/bin/bash")  # perf iostat is a bash script
    shutil.copy(HERE / "init", root)

    own = [module for name in machine.models for module in kernel.models(architecture, name)]
    kernel.copy_modules(architecture, [*machine.modules, *modules], own, root / "modules")
    for module, parameters in machine.parameters.items():
        (root / "modules" / f"{module}.parameters").write_text(parameters)

    (root / "etc/passwd").write_text("root:x:0:0::/tmp:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nuser:x:1000:\n")
    (root / "script").write_text(f"set -e\n{machine.setup}\n{script}\n")
    debian.output("sh", "-c", "chmod -R a+rX . && find . | cpio -o -H newc -R 0:0 >../initramfs",
                  cwd=root)
    return scratch / "initramfs"


def virtio(machine, device):
    # With several root buses, QEMU has to be told which is the main one.
    return ["-device", device + (",bus=pcie.0" if machine.architecture == "amd64" else "")]


def share(machine, tag, folder, access=""):
    path = str(folder).replace(",", ",,")
    return ["-fsdev", f"local,id={tag},path={path},security_model=none,multidevs=remap{access}",
            *virtio(machine, f"virtio-9p-pci,fsdev={tag},mount_tag={tag}")]


def new_disk(machine, image):
    debian.install(["e2fsprogs"])
    debian.output("/sbin/mkfs.ext4", "-q", "-b", "4096", image, "64M")
    return ["-drive", f"if=none,id=disk,format=raw,file={image}",
            *virtio(machine, "virtio-blk-pci,drive=disk")]


def copy_disk(image, folder):
    """Replay the journal, as the next boot would, and copy out the files that are then there."""
    folder.mkdir(exist_ok=True)
    debian.output("/sbin/e2fsck", "-p", "-E", "journal_only", image)
    debian.output("/sbin/debugfs", "-R", "rdump / .", image, cwd=folder)


def set_processor_version(qemu, socket, version):
    while not socket.exists() and qemu.poll() is None:
        time.sleep(0.02)
    commands = ["set endian big", f"target remote {socket}", f"set $pvr = {version}", "detach"]
    debian.output("gdb-multiarch", "-nx", "-batch", *(f"-ex={command}" for command in commands))


def serve_monitor(qemu, request, timeout):
    """Until QEMU ends, types what the guest's command `monitor` asks for into QEMU's monitor."""
    deadline = time.monotonic() + timeout
    while qemu.poll() is None:
        if time.monotonic() > deadline:
            raise subprocess.TimeoutExpired(qemu.args, timeout)
        if request.exists():
            qemu.stdin.write(request.read_bytes())
            request.unlink()
        time.sleep(0.05)


def boot(machine, options, scratch, out, timeout):
    _, program, console = QEMU[machine.architecture]
    # The kernel hands words that it does not know to init, as its environment.
    settings = f"host_usr={machine.host_usr} suspends={machine.suspends}"
    command = [program, *COMMON_OPTIONS.split(), *machine.options(scratch), *options,
               "-monitor", "stdio",
               "-serial", f"file:{out}/console", "-kernel", kernel.image(machine.architecture),
               "-append", f"console={console} {KERNEL_OPTIONS} {settings}"]
    if machine.processor_version:
        command += ["-S", "-gdb", f"unix:{scratch}/gdb,server=on,wait=off"]
    with open(out / "qemu", "w") as messages:
        qemu = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=messages,
                                stderr=messages)
        try:
            if machine.processor_version:
                set_processor_version(qemu, scratch / "gdb", machine.processor_version)
            serve_monitor(qemu, out / "monitor", timeout)
        except subprocess.TimeoutExpired:
            print(f"still running after {timeout} s", file=messages)
        finally:
            qemu.kill()
            qemu.communicate()


def collect(out):
    def text(name):
        return (out / name).read_text(errors="replace") if (out / name).exists() else ""

    if not text("status"):
        raise GuestError(f"the guest did not finish; see {out}\n"
                         f"{text('log')}{text('console')[-4000:]}{text('qemu')}")
    return Result(int(text("status")), text("log"), text("dmesg"), out)


def run(machine, script, *, out=None, files=(), modules=(), disk=False, with_recorder=True,
        timeout=300, check=True):
    """Run `script` as root under `sh -e` on the named machine, and return a Result.

    out            where the guest's /out goes; by default a new folder under build/rig/
    files          host files to put in the guest's /bin
    modules        more of Debian's modules for the script to `load`
    disk           mount an empty ext4 disk on /disk; afterwards its files are in out/disk/
    with_recorder  put pcap-rec on PATH, cross-building it if need be
    check          raise GuestError unless the script's status is 0
    """
    if out is None:
        (BUILD / "rig").mkdir(parents=True, exist_ok=True)
        out = tempfile.mkdtemp(prefix=f"{machine}-", dir=BUILD / "rig")
    out = Path(out).resolve()
    out.mkdir(parents=True, exist_ok=True)
    (out / "status").unlink(missing_ok=True)

    machine = MACHINES[machine]
    debian.install([QEMU[machine.architecture][0], "cpio", *machine.tools])
    programs = {Path(file).name: file for file in files}
    if with_recorder:
        programs["pcap-rec"] = recorder(machine)
    modules = [*SHARE_MODULES, *(DISK_MODULES if disk else []), *modules]

    with tempfile.TemporaryDirectory(prefix="pcap-rig-") as folder:
        scratch = Path(folder)
        options = ["-initrd", write_initramfs(scratch, machine, script, programs, modules),
                   *share(machine, "out", out)]
        if machine.host_usr:
            options += share(machine, "usr", "/usr", ",readonly=on")
        if disk:
            options += new_disk(machine, scratch / "disk")
        boot(machine, options, scratch, out, timeout)
        result = collect(out)
        if disk:
            copy_disk(scratch / "disk", out / "disk")

    if check and result.status:
        raise GuestError(f"the script ended with status {result.status}; see {out}\n{result.log}")
    return result

"""Inputs for the tests of the sources log and system: lines of /dev/kmsg, and files of /proc."""
from tests.gpu_text import BOOT_S, Recording, busy
from tests.support import SECOND

MIB = 2**20
PAGE = 4096
MALI = "ff9a0000.gpu"
TIMEOUT = (f"panfrost {MALI}: gpu sched timeout, js=0, config=0x3300, status=0x8, "
           "head=0x4c4b40, tail=0x4c4b40, sched_job=00000000a1b2c3d4")


def kmsg(sequence, uptime_s, text, level=3, device=None):
    """A line as the kernel gives it. `level` may include a facility."""
    line = f"{level},{sequence},{round(uptime_s * 1e6)},-;{text}\n"
    if device:
        bus = "pci" if ":" in device else "platform"
        line += f" SUBSYSTEM={bus}\n DEVICE=+{bus}:{device}\n"
    return line


def killed(pid, comm):
    return (f"Out of memory: Killed process {pid} ({comm}) total-vm:3400000kB, anon-rss:3100000kB, "
            "file-rss:4kB, shmem-rss:0kB, UID:1000 pgtables:6200kB oom_score_adj:0")


def task_stat(pid, comm, user=0, system=0, threads=1, start=100, rss=0):
    """/proc/PID/stat. Fields 26 to 28 are addresses."""
    return (f"{pid} ({comm}) R 1 {pid} {pid} 0 -1 4194304 0 0 0 0 {user} {system} 0 0 20 0 "
            f"{threads} 0 {start} 9999 {rss} 18446744073709551615"
            + " 94558033920001" * 3 + " 0" * 24 + "\n")


class Machine(Recording):
    """A text form with a sample of gpu, system and log each second, and one GPU client, game."""

    def __init__(self):
        super().__init__(SECOND)
        self.process(100, "game")
        self.hold(100, 3, self.device("amdgpu"))
        self.busy_ns = self.main_ticks = self.other_ticks = self.sequence = 0
        self.started = False

    def second(self, gpu=0.5, thread=0.3, other=0.1, rss_mib=500, available_mib=2000, vmstat="",
               meminfo="", log=()):
        """The first call is the sample at 0. `log` holds texts, or pairs of a text and a device."""
        if self.started:
            self.sample()
            self.busy_ns += round(gpu * SECOND)
            self.main_ticks += round(thread * 100)
            self.other_ticks += round(other * 100)
        self.started = True
        if self.holders:
            self.read(100, 3, 7, busy(self.busy_ns, "gfx"))
        self.lines.append(f"@sample {self.t_ns}ns system")
        self.add("note", "machine", f"page_size: {PAGE}\n")
        self.add("file", "/proc/meminfo",
                 f"MemTotal: {4000 * 1024} kB\nMemAvailable: {available_mib * 1024} kB\n{meminfo}")
        self.add("file", "/proc/vmstat", vmstat)
        self.add("file", "/proc/100/comm", "game")
        self.add("note", "/proc/100/stat",
                 f"start: 90000\nuser: {self.main_ticks}\nsystem: {self.other_ticks}\n"
                 f"threads: 2\nrss: {rss_mib * MIB // PAGE}\n")
        self.add("note", "/proc/100/task", f"100: {self.main_ticks} 0\n101: 0 {self.other_ticks}\n")
        self.lines.append(f"@sample {self.t_ns}ns log")
        lines = [(line, None) if isinstance(line, str) else line for line in log]
        if lines:
            self.add("file", "/dev/kmsg", "".join(
                kmsg(self.sequence + i, BOOT_S + self.t_ns / SECOND, text, device=device)
                for i, (text, device) in enumerate(lines)))
        self.sequence += len(lines)
        return self

    def seconds(self, count, **levels):
        for _ in range(count):
            self.second(**levels)
        return self

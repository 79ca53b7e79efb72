"""A seeded simulator. It turns a description of what a machine does into synthetic recordings.

    machine = Machine(seed=1, seconds=120, driver="panfrost")
    gpu = machine.gpu(ceiling=steps(1, (60, 0.5)))         # heat halves the clock after a minute
    machine.process("game", gpu, work=0.7, memory=ramp(0, 120, 200 * MIB, 900 * MIB))
    machine.card("nvme", to_host=1e9, link=steps(None, (30, (1, 4))))
    texts = machine.record()                               # the text form of each run

Times are seconds from the start of the first run, and go on through reboots and sleep. The fields
of Gpu, Process and Card list what each can do, and curves.py has the shapes.
"""
import math
import random
from collections import Counter

from tests.scenarios.cards import Card
from tests.scenarios.curves import value
from tests.scenarios.gpus import GIB, MIB, SOCS, Gpu
from tests.scenarios.processes import Process
from tests.scenarios.run_text import Planted, RunText
from tests.support import MS, SECOND
from tests.system_text import PAGE, killed, kmsg

UNIX_START_S = 1_780_000_000
SAMPLES_MOST = 400  # a longer recording gets a longer interval, which keeps the tests quick


class Machine:
    def __init__(self, seed, seconds, driver="amdgpu", interval_ms=None):
        self.rng = rng = random.Random(seed)
        self.seconds, self.driver = round(seconds), driver
        intervals = [ms for ms in (100, 200, 500, 1000) if seconds * 1000 <= ms * SAMPLES_MOST]
        self.interval_ns = (interval_ms or rng.choice(intervals or [1000, 2000])) * MS
        self.noise = rng.uniform(0.01, 0.08)  # the standard deviation of a rate, as a share of it
        self.old_kernel = driver != "panthor" and rng.random() < 0.5
        self.uptime_s = rng.randrange(5000, 900_000)
        self.cpus, self.sockets = rng.choice((4, 8) if driver in SOCS else (8, 16, 32)), 1
        self.ram = (8 if driver in SOCS else 32) * GIB
        self.cma = 256 * MIB if driver in SOCS else 0
        # Curves. The first two are what the processes without a GPU use.
        self.other_cpu = 0.03  # as a share of all CPUs
        self.other_memory = 0.15 * self.ram
        self.cma_free = 0.8 * self.cma
        self.cma_failures = 0  # since boot
        self.memory_pressure = self.io_pressure = 0  # as shares of the time
        self.clock_offset_s = 0  # of the wall clock
        self.gpus, self.processes, self.cards = [], [], []
        self.lines, self.kills, self.dumps, self.stops, self.pauses = [], [], [], [], []
        self.expected = []  # the findings that an incident must get

    def gpu(self, driver=None, link=None, slot=None, **fields):
        """A machine has one GPU of each driver at most. A card also gets its PCIe links: `link` is
        the curve of the one in its slot, which by default slows down while an amdgpu idles."""
        gpu = Gpu(driver or self.driver, len(self.gpus), **dict(target=0) | fields)
        gpu.target = gpu.target or self.rng.uniform(*gpu.model.targets)
        self.gpus.append(gpu)
        if gpu.model.vram:
            # Both makers put a switch on the card. Intel's shows its inner link as 2.5 GT/s x1.
            is_amd, bus = gpu.driver == "amdgpu", int(gpu.name[5:7], 16)
            shared = dict(vendor=0x1002 if is_amd else 0x8086, asleep=lambda t: gpu.asleep)
            gpu.card = Card("switch", f"0000:{bus - 2:02x}:00.0", f"0000:00:01.{gpu.index}",
                            (4, 16 if is_amd else 8), slot, **shared)
            gpu.card.link = link or (
                lambda t: (1, gpu.card.full[1]) if is_amd and gpu.work < 0.03 else None)
            self.cards += [gpu.card, Card(
                "gpu", gpu.name, f"0000:{bus - 1:02x}:00.0", (4, 16) if is_amd else (1, 1),
                behind=gpu.card, driver=gpu.driver, present=lambda t: value(gpu.present, t),
                **shared)]
        return gpu

    def process(self, comm, gpu, **fields):
        self.processes.append(Process(comm, gpu, 1000 + 100 * len(self.processes), **fields))
        return self.processes[-1]

    def card(self, kind, behind=None, node=0, **fields):
        """Adds a device below a new root port, or below a new port of the switch `behind`."""
        number = len(self.cards)
        port_bus = int(behind.address[5:7], 16) + 1 if behind else 0x80 * node
        self.cards.append(Card(kind, f"0000:{0x80 * node + 0x10 + 2 * number:02x}:00.0",
                               f"0000:{port_bus:02x}:{3 + number:02x}.0", behind=behind, node=node,
                               **fields))
        self.sockets = max(self.sockets, node + 1)
        return self.cards[-1]

    def log(self, t, text, device=None, level=3):
        """A line that the recorder would keep. A time below 0 is before the recording."""
        self.lines.append((t, text, level, device))

    def oom_kill(self, t, process=None):
        self.kills.append(t)
        self.log(t, killed(process.pid, process.comm) if process else killed(777, "worker"))
        if process:
            process.end = t

    def crash_dump(self, t, device, driver, kind="gpu"):
        """The kernel keeps a dump for five minutes. `kind` is "gpu" or "other"."""
        self.dumps.append((t, f"device: {device}\ndriver: {driver}\nclass: {kind}\n"))

    def restart(self, t, down_s=40, clean=True, reboot=True):
        """Ends the run, and starts another. A lock-up is a reboot that is not clean."""
        self.stops.append((round(t), round(down_s), clean, reboot))

    def pause(self, t, seconds, suspended=True):
        """No samples are taken: the machine is suspended, or else the recorder gets no CPU."""
        self.pauses.append((t, t + seconds, suspended))

    def vary(self, rate):
        return rate and rate * max(self.rng.gauss(1, self.noise), 0.1)

    def record(self):
        """Returns the text of each run, and leaves what the views must show in `planted`."""
        self.planted, texts = Planted(), []
        start, self.boot_t = 0, -self.uptime_s
        for end, down_s, clean, reboot in [*sorted(self.stops), (self.seconds, 0, True, False)]:
            texts.append(self.record_run(start, end, clean))
            start = end + down_s
            self.boot_t = start - 15 if reboot else self.boot_t
        return texts

    def record_run(self, start, end, clean):
        run = RunText(self.rng.getrandbits(128), start - self.boot_t, self.planted)
        self.totals, self.logged_t, self.slept_s = Counter(), self.boot_t, 0
        for process in self.processes:
            process.boot()
        for card in self.cards:
            card.boot(self.boot_t)
        last = (end - start) * SECOND // self.interval_ns
        missed, slow_ns, run.after_sleep = 0, -SECOND, False
        for index in range(last + 1):
            run.t_ns, dt = index * self.interval_ns, self.interval_ns / SECOND if index else 0
            t = start + run.t_ns / SECOND
            pause = [suspended for since, until, suspended in self.pauses if since <= t < until]
            if any(pause):
                self.slept_s, run.after_sleep = self.slept_s + dt, True
                continue
            if index:
                self.advance(t - dt / 2, dt)
            if pause:
                missed += 1
                continue
            if missed or self.slept_s:
                slept = f"{round(self.slept_s * 1e9)}ns"
                run.flags = f"missed={missed} slept_before={slept} slept_after={slept}"
            slow = run.t_ns - slow_ns >= SECOND or index == last or run.after_sleep
            slow_ns = run.t_ns if slow else slow_ns
            self.write_sample(run, t, slow, index == last)
            run.after_sleep = False
        if clean:
            run.t_ns += 1
            run.frame("run")
            run.gone("running")
            self.write_clock(run, t)
            run.lines.append("@end")
        return "\n".join(run.lines) + "\n"

    def advance(self, t, dt):
        for process in self.processes:
            process.ask(self, t)
        for gpu in self.gpus:
            users = [process for process in self.processes if process.gpu is gpu]
            gpu.govern(t, dt, sum(user.main.total() for user in users),
                       sum(user.other.total() for user in users))
        for part in *self.processes, *self.cards:
            part.advance(self, t, dt)
        wanted = (self.vary(value(self.other_cpu, t))
                  + sum(process.cpus for process in self.processes) / self.cpus)
        self.cpu_busy = min(wanted, 1)
        for name, share in dict(busy=self.cpu_busy, idle=1 - self.cpu_busy,
                                cpu=min(max(wanted - 0.8, 0.002), 0.95),
                                io=value(self.io_pressure, t),
                                memory=value(self.memory_pressure, t)).items():
            self.totals[name] += share * dt

    def write_sample(self, run, t, slow, is_last):
        if slow:
            self.write_run(run, t)
        if self.gpus:
            run.frame("gpu")
        if not run.t_ns:
            for gpu in self.gpus:
                gpu.boot(run)
            self.advance(t, 0)
        for process in self.processes:
            process.write_client(self, run, t, is_last)
        for gpu in self.gpus:
            sizes = sum((process.sizes for process in self.processes
                         if process.gpu is gpu and process.alive), Counter())
            gpu.write(run, t, slow, sizes["vram"] + 20 * MIB, sizes["gtt"] + 10 * MIB)
        if slow:
            self.write_system(run, t)
            self.write_log(run, t)
        if slow and self.cards:
            self.write_pcie(run, t)

    def write_clock(self, run, t):
        monotonic_s = t - self.boot_t - self.slept_s
        unix_ns = UNIX_START_S * SECOND + round((t + value(self.clock_offset_s, t)) * 1e9)
        run.lines.append(f"@clock clock {round(monotonic_s * 1e9)} {unix_ns} 0 {run.t_ns // 1000}")
        self.clock_t = t

    def write_run(self, run, t):
        run.frame("run")
        size = len(run.lines)
        if not run.t_ns:
            run.files("/proc/sys/kernel", {
                "hostname": "simulated", "osrelease": "6.12.30" if self.old_kernel else "6.15.4",
                "random/boot_id": f"00000000-0000-4000-8000-{self.boot_t % 16**12:012x}"})
            run.add("note", "recorder", f"interval_ns: {self.interval_ns}\n")
            run.add("note", "running", "")
            for source, has in dict(gpu=self.gpus, pcie=self.cards, log=True, system=True).items():
                run.add("note", f"source/{source}", f"errno: {0 if has else 19}\nstatus: made up\n")
        if not run.t_ns or run.after_sleep or t - self.clock_t >= 10:
            self.write_clock(run, t)
        for number, (when, note) in enumerate(self.dumps):
            name = f"devcoredump/devcd{number + 1}"
            if not self.boot_t <= when <= t < when + 300:
                run.gone(name)
            elif name not in run.snapshot:
                run.add("note", name, f"{note}earlier: {int(not run.t_ns)}\n")
                run.planted.sets["dumps"].add((note.split()[1],))
        if len(run.lines) == size:
            run.lines.pop()

    def write_system(self, run, t):
        run.frame("system")
        run.describe("machine", f"page_size: {PAGE}\n", "note")
        used, totals = value(self.other_memory, t), self.totals
        for process in self.processes:
            process.write_usage(run, t)
            if process.alive:
                used += value(process.rss, t) + process.sizes[process.gpu.model.regions[-1]]
        available = max(int(self.ram - used) // 1024, 4096)
        meminfo = dict(MemTotal=self.ram // 1024, MemAvailable=available, SwapFree=0)
        if self.cma:
            meminfo |= dict(CmaTotal=self.cma // 1024, CmaFree=int(value(self.cma_free, t)) // 1024)
        run.planted.sets["levels"].add((available * 1024,))
        busy, idle = (int(totals[name] * self.cpus * 100) for name in ("busy", "idle"))
        stalled = {name: int(totals[name] * 1e6) for name in ("cpu", "io", "memory")}
        kills = sum(self.boot_t <= when <= t for when in self.kills)
        for name, text in {
            "/proc/stat": f"cpu {busy} 0 0 {idle} 0 0 0 0 0 0",
            "/proc/meminfo": "\n".join(f"{key}: {kib} kB" for key, kib in meminfo.items()),
            "/proc/vmstat": f"oom_kill {kills}\ncma_alloc_fail {int(value(self.cma_failures, t))}",
            "/proc/pressure/cpu": f"some total={stalled['cpu']}",
            "/proc/pressure/io": f"some total={stalled['io']}",
            "/proc/pressure/memory":
                f"some total={stalled['memory']}\nfull total={stalled['memory'] // 2}",
            "/sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq":
                800_000 + 100_000 * math.ceil(16 * self.cpu_busy ** 0.3),
            "/sys/class/thermal/thermal_zone0/temp": 1000 * round(42 + 35 * self.cpu_busy),
        }.items():
            run.add("file", name, f"{text}\n")
        run.describe("/sys/class/thermal/thermal_zone0/type", "cpu-thermal\n")

    def write_log(self, run, t):
        run.frame("log")
        run.gone("earlier", "/dev/kmsg")
        new = [(number, line) for number, line in enumerate(sorted(self.lines, key=lambda x: x[0]))
               if self.logged_t < line[0] <= t]
        if new:
            run.add("file", "/dev/kmsg" if run.t_ns else "earlier", "".join(
                kmsg(1000 + number, when - self.boot_t - self.slept_s, *rest)
                for number, (when, *rest) in new))
            run.planted.sets["log"] |= {(line[1],) for _, line in new}
        self.logged_t = t

    def write_pcie(self, run, t):
        run.frame("pcie")
        if not run.t_ns:
            run.files("/sys/devices/system", {"cpu/online": f"0-{self.sockets - 1}"})
            for node in range(self.sockets):
                run.files("/sys/devices/system", {
                    f"node/node{node}/cpulist": node, f"cpu/cpu{node}/topology/die_id": 0,
                    f"cpu/cpu{node}/topology/physical_package_id": node})
        for card in self.cards:
            card.write(run, t)

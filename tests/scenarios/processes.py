"""A simulated process that holds a GPU: its work, its memory, and what /proc says of them."""
import math
from collections import Counter
from dataclasses import dataclass

from tests.gpu_text import BOOT_S
from tests.scenarios.curves import value
from tests.scenarios.gpus import MIB, SOCS, Gpu
from tests.system_text import PAGE

XE_HZ = 19_200_000
PANTHOR_WRAP_NS = 2**64 // 24_000_000
FD = 5


def pages(size):
    return int(size) // PAGE * PAGE


def size_text(size):
    return "0" if not size else f"{size // 1024} KiB" if size % MIB else f"{size // MIB} MiB"


@dataclass(eq=False)
class Process:
    """The fields from `work` on are curves. Sizes are in bytes."""
    comm: str
    gpu: Gpu
    pid: int
    start: float = -math.inf
    end: float = math.inf
    job_s: float = 0.002  # most drivers add a job's time to the counter only when the job ends
    busy_before_s: float = 100  # its GPU time so far, if it is older than the run
    work: object = 0  # rendering, as a share of what the GPU can do at its top clock
    compute: object = 0  # likewise
    video: object = 0  # the busy share of the video engine; a GPU without one ignores it
    copy: object = 0  # likewise, of the copy engine
    memory: object = 64 * MIB  # its buffers, which are in video memory if the GPU has any
    evicted: object = 0  # the part of `memory` that a card has moved to system memory
    purgeable: object = 0  # the part of `memory` that the kernel may drop
    staging: object = 8 * MIB  # further buffers, which it asked to have in system memory
    stuck: object = False  # its jobs do not finish, so its buffers stay active (not on amdgpu)
    cpu: object = 0.05  # its main thread, as a share of one CPU
    workers: tuple = (0.01,)  # a curve for each other thread
    rss: object = 200 * MIB

    def boot(self):
        self.known, self.alive, self.read_t, self.last = False, False, -math.inf, None
        self.busy_s, self.cycles, self.ticks = Counter(), Counter(), Counter()
        self.system_last, self.threads_until = None, -math.inf

    def ask(self, machine, t):
        """Decides what it wants of each engine in the interval around `t`."""
        self.alive = self.start <= t < self.end
        engines = self.gpu.model.engines
        self.main, self.other = Counter(), Counter()
        if not self.alive or value(self.stuck, t) or not value(self.gpu.present, t):
            return
        for kind, curve in ("render", self.work), ("compute", self.compute):
            self.main[engines.get(kind, engines["render"])] += machine.vary(value(curve, t))
        for kind, curve in ("video", self.video), ("copy", self.copy):
            if kind in engines:
                self.other[engines[kind]] = min(machine.vary(value(curve, t)), 1)

    def advance(self, machine, t, dt):
        self.shares = {engine: work * self.gpu.busy_per_work for engine, work in self.main.items()}
        self.shares |= self.other
        if "geometry" in self.gpu.model.engines:
            self.shares["vertex-tiler"] = self.shares.get("fragment", 0) / 5
        for engine, share in self.shares.items():
            self.busy_s[engine] += share * dt
            self.cycles[engine] += share * dt * self.gpu.mhz * 1e6
        self.cpus = 0
        for thread, curve in enumerate((self.cpu, *self.workers) if self.alive else ()):
            share = value(curve, t)
            share = machine.rng.uniform(0.98, 1) if share >= 1 else min(machine.vary(share), 1)
            self.ticks[thread] += share * dt * 100
            self.cpus += share

    def measure_memory(self, machine, t):
        """Sets `sizes`, the bytes in each region. A client at work has some transient buffers."""
        regions, size = self.gpu.model.regions, value(self.memory, t)
        if any(self.shares.values()):
            size *= 1 + machine.noise * machine.rng.random() / 10
        self.moved = pages(value(self.evicted, t)) if len(regions) > 1 else 0
        self.sizes = Counter({regions[0]: pages(size) - self.moved})
        self.sizes[regions[-1]] += pages(value(self.staging, t)) + self.moved

    def memory_keys(self, machine, t):
        driver, keys = self.gpu.driver, {}
        # xe keeps the buffers of a process active even while it is idle.
        active = (driver == "xe" or value(self.stuck, t)
                  or machine.rng.random() < sum(self.shares.values()))
        for index, (region, size) in enumerate(self.sizes.items()):
            spare = 0 if index else pages(value(self.purgeable, t))
            fields = dict(total=size, shared=0, resident=size, purgeable=spare)
            if driver == "amdgpu":
                asked = size + (-self.moved if index else self.moved)
                keys[f"drm-memory-{region}"] = f"{size // 1024} KiB"
                keys[f"amd-requested-{region}"] = f"{asked // 1024} KiB"
                keys["amd-evicted-vram"] = f"{self.moved // 1024} KiB"
                fields = dict(shared=0) if machine.old_kernel else fields | dict(total=asked)
            else:
                fields["active"] = pages((size - spare) * 0.7) if active else 0
            keys |= {f"drm-{name}-{region}": size_text(n) for name, n in fields.items()}
        return keys

    def engine_keys(self, counters, uptime_s):
        gpu, keys = self.gpu, {}
        for engine, seconds in counters.items():
            ns = round(seconds * 1e9)
            if gpu.driver == "xe":
                keys[f"drm-cycles-{engine}"] = round(seconds * XE_HZ)
                keys[f"drm-total-cycles-{engine}"] = round(uptime_s * XE_HZ)
            elif gpu.driver in SOCS:
                if gpu.profiling:
                    ns = ns % PANTHOR_WRAP_NS if gpu.driver == "panthor" else ns
                    keys[f"drm-engine-{engine}"] = f"{ns} ns"
                    keys[f"drm-cycles-{engine}"] = round(self.credited_cycles[engine])
                keys[f"drm-maxfreq-{engine}"] = f"{gpu.top}000000 Hz"
                if gpu.driver != "msm":
                    keys[f"drm-curfreq-{engine}"] = f"{gpu.mhz}000000 Hz"
            elif ns or gpu.driver != "amdgpu":
                keys[f"drm-engine-{engine}"] = f"{ns} ns"
        return keys

    def counters(self):
        """The seconds that the driver has credited to each engine."""
        if self.last is None:
            self.credited_s, self.credited_cycles = Counter(), Counter()
        for engine in self.gpu.model.engines.values():
            if (self.gpu.driver == "amdgpu" or not self.shares.get(engine)
                    or self.busy_s[engine] - self.credited_s[engine] >= self.job_s):
                self.credited_s[engine] = self.busy_s[engine]
                self.credited_cycles[engine] = self.cycles[engine]
        return {engine: self.credited_s[engine] for engine in self.gpu.model.engines.values()}

    def write_client(self, machine, run, t, is_last):
        gpu = self.gpu
        if not self.alive:
            if self.known:
                run.exit(self.pid)
            self.known = False
            return
        if not self.known:
            self.known = True
            # One that is new has worked all through the interval, so it started early in it.
            started_s = ((run.t_ns - machine.interval_ns) / 1e9 + 0.02 if run.t_ns
                         else max(self.start - t, -run.uptime_s / 2))
            self.start_ticks = round((run.uptime_s + started_s) * 100)
            run.process(self.pid, self.comm, started_s=run.uptime_s + started_s - BOOT_S)
            run.hold(self.pid, FD, gpu.node)
            if not run.t_ns:
                engine = gpu.model.engines["render"]
                self.busy_s[engine] = self.busy_before_s
                self.cycles[engine] = self.busy_before_s * gpu.top * 1e6
        self.measure_memory(machine, t)
        if not value(gpu.present, t):
            run.add("file", f"/proc/{self.pid}/fdinfo/{FD}", "pos:\t0\nflags:\t02100002\n")
            return
        # A read wakes xe, so the recorder reads an idle one seldom, and a sleeping one never.
        if gpu.driver == "xe" and (gpu.asleep or (gpu.idle_s > 2 and t - self.read_t < 5
                                                  and not is_last)):
            return
        counters = self.counters()
        run.read(self.pid, FD, self.pid, self.memory_keys(machine, t)
                 | self.engine_keys(counters, run.uptime_s + run.t_ns / 1e9))
        run.planted.peak("memory", self.pid, self.sizes[gpu.model.regions[0]])
        total = sum(counters.values())
        if gpu.profiling and not run.after_sleep and (self.last is not None or run.t_ns):
            run.planted.sums["busy"][self.pid] += total - (self.last or 0)
        self.read_t, self.last = t, total

    def write_usage(self, run, t):
        folder = f"/proc/{self.pid}"
        if not self.alive:
            if self.system_last is not None:
                run.gone_below(folder)
            self.system_last = None
            return
        ticks = [int(self.ticks[thread]) for thread in range(1 + len(self.workers))]
        total, rss = sum(ticks), pages(value(self.rss, t))
        if self.system_last is None or total - self.system_last >= 10:
            self.threads_until = t + 10
        if run.t_ns and not run.after_sleep:
            run.planted.sums["cpu"][self.pid] += (total - (self.system_last or 0)) / 100
            run.planted.peak("rss", self.pid, rss)
        self.system_last = total
        run.describe(f"{folder}/comm", self.comm)
        run.add("note", f"{folder}/stat", f"start: {self.start_ticks}\nuser: {total}\nsystem: 0\n"
                f"threads: {len(ticks)}\nrss: {rss // PAGE}\n")
        if t <= self.threads_until and self.workers:
            run.describe(f"{folder}/task", "".join(
                f"{self.pid + thread}: {count} 0\n" for thread, count in enumerate(ticks)), "note")
        else:
            run.gone(f"{folder}/task")

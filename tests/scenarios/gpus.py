"""A simulated GPU: its governor, its heat, and the sensor files of its driver."""
import math
import struct
from dataclasses import dataclass

from tests.gpu_text import Device, quoted
from tests.scenarios.curves import value

MIB, GIB = 2**20, 2**30


@dataclass(frozen=True)
class Model:
    name: str
    engines: dict  # the driver's name for each kind of work that it has an engine for
    regions: tuple  # video memory first
    clocks: tuple  # in MHz
    targets: tuple  # the range of the busy share that its governor aims at
    vram: int = 0  # 0 if it shares the system's memory
    watts: int = 0


MODELS = {
    "amdgpu": Model("0000:03:00.0", dict(render="gfx", compute="compute", video="dec", copy="dma"),
                    ("vram", "gtt"), range(500, 2501, 20), (0.55, 0.8), 16 * GIB, 250),
    "i915": Model("0000:00:02.0", dict(render="render", copy="copy", video="video"),
                  ("system0",), range(300, 1301, 50), (0.55, 0.85)),
    "xe": Model("0000:07:00.0", dict(render="rcs", copy="bcs", video="vcs", compute="ccs"),
                ("vram0", "gtt"), range(400, 2851, 50), (0.55, 0.85), 12 * GIB, 190),
    "panfrost": Model("ff9a0000.gpu", dict(render="fragment", geometry="vertex-tiler"),
                      ("memory",), (200, 297, 400, 500, 600, 800), (0.4, 0.45)),
    "panthor": Model("fb000000.gpu", dict(render="panthor"),
                     ("memory",), range(300, 1001, 100), (0.4, 0.45)),
    "msm": Model("3d00000.gpu", dict(render="gpu"),
                 ("memory",), (180, 267, 355, 430, 565, 650, 800), (0.4, 0.5)),
}
DRIVERS = tuple(MODELS)
CARDS, INTEL, SOCS = ("amdgpu", "xe"), ("i915", "xe"), ("panfrost", "panthor", "msm")
AMD_BITS = {None: 0, "power": 1, "current": 1 << 16, "thermal": 1 << 32}
AMD_HOTSPOT_BIT = 1 << 36
INTEL_FLAGS = dict(power="pl1", thermal="thermal", current="vr_tdc")
AUTOSUSPEND_S = 5


@dataclass(eq=False)
class Gpu:
    """The fields from `ceiling` on are curves. Machine.gpu() fills in those before `sleeps`.

    The governor picks the lowest clock at which the GPU is no busier than `target`. If even the
    highest allowed clock is too slow, the GPU is busy all the time and the rest of the work is
    not done.
    """
    driver: str
    index: int
    target: float
    sleeps: bool = False  # it suspends when it has been idle for 5 s
    profiling: bool = True  # without it, Mali's drivers count no time
    hotspot_bit: bool = False  # it is always set, as on RDNA 3
    hottest: float = 75  # the temperature that full load leads to
    ceiling: object = 1  # the share of the top clock that the firmware or a cooling device allows
    setting: object = 1  # the share of the top clock that the user allows
    throttle: object = None  # the cause that the driver gives: "power", "thermal" or "current"
    hidden_work: object = 0  # work that no client's counters show, such as ROCm's
    present: object = True
    card = None  # its end of a PCIe link, if it is a card

    def __post_init__(self):
        self.model = MODELS[self.driver]
        self.name, self.top = self.model.name, self.model.clocks[-1]
        self.room = self.model.vram or 2 * GIB  # the memory that its clients may count on

    def boot(self, run):
        minors = self.index, 128 + self.index
        if self.driver == "msm":
            self.node = Device(run, "msm_dpu", "ae01000.display-controller", minors)
            self.node.driver = "msm"
            run.add("link", f"/sys/bus/platform/drivers/adreno/{self.name}",
                    f"../../../../devices/bus/{self.name}")
        else:
            self.node = Device(run, self.driver, self.name, minors)
        self.path = f"/sys/devices/bus/{self.name}"
        self.celsius, self.joules, self.idle_s = 42, 1000, 0

    def allowed(self, share):
        clocks = self.model.clocks
        return [mhz for mhz in clocks if mhz <= share * self.top] or clocks[:1]

    def govern(self, t, dt, work, other_engines_work):
        """`work` is what the engines on the main clock are asked for, as a share of their peak."""
        self.work = work = work + value(self.hidden_work, t)
        clocks = self.allowed(min(value(self.ceiling, t), value(self.setting, t)))
        self.mhz = next((mhz for mhz in clocks if work * self.top <= self.target * mhz), clocks[-1])
        self.load = min(work * self.top / self.mhz, 1)
        self.busy_per_work = self.load / work if work else 0
        self.idle_s = 0 if work or other_engines_work else self.idle_s + dt
        self.asleep = self.sleeps and self.idle_s > AUTOSUSPEND_S
        effort = 0.06 + 0.94 * self.load * (self.mhz / self.top) ** 2
        self.watts = effort * self.model.watts
        self.joules += self.watts * dt
        self.celsius += (38 + (self.hottest - 38) * effort - self.celsius) * -math.expm1(-dt / 30)

    def write(self, run, t, slow, vram_used, gtt_used):
        """With `slow`, also reads the sensors that the recorder reads once a second."""
        if not value(self.present, t):
            run.gone_below(self.path)
            for minor in self.node.minors:
                run.gone_below(f"/sys/dev/char/226:{minor}")
            return
        files = {"power/runtime_status": "suspended" if self.asleep else "active",
                 "power/control": "auto" if self.sleeps else "on"}
        if self.driver == "amdgpu":
            files |= dict(mem_info_vram_used=vram_used, mem_info_vram_total=self.model.vram,
                          mem_info_gtt_used=gtt_used, mem_info_gtt_total=16 * GIB)
        elif self.driver == "i915":
            card = f"drm/card{self.index}"
            files |= {f"{card}/gt/gt0/rps_act_freq_mhz": self.read_clock(run) if self.load else 0,
                      f"{card}/gt_RP0_freq_mhz": self.top,
                      f"{card}/gt_max_freq_mhz": self.allowed(value(self.setting, t))[-1]}
        elif self.driver in SOCS:
            files |= self.devfreq_files(run, t)
        run.files(self.path, files)
        if slow and self.driver not in SOCS:
            self.write_waking_sensors(run, t)

    def read_clock(self, run):
        run.planted.peak("clock", self.name, self.mhz * 10**6)
        return self.mhz

    def read_throttle(self, run, t):
        cause = value(self.throttle, t)
        # amdgpu's bits of power and current mean nothing at a light load.
        if cause and (self.driver != "amdgpu" or self.load > 0.9):
            run.planted.sets["throttling"].add((self.name, cause))
        return cause

    def devfreq_files(self, run, t):
        clocks, cooled = self.model.clocks, self.allowed(value(self.ceiling, t))
        if len(cooled) < len(clocks):
            run.planted.sets["throttling"].add((self.name, "thermal"))
        run.files(f"/sys/class/thermal/cooling_device{self.index}",
                  dict(type=f"devfreq-{self.name}", cur_state=len(clocks) - len(cooled)))
        files = dict(cur_freq=self.read_clock(run) * 10**6, min_freq=clocks[0] * 10**6,
                     max_freq=min(cooled[-1], self.allowed(value(self.setting, t))[-1]) * 10**6,
                     available_frequencies=" ".join(f"{mhz}000000" for mhz in clocks))
        switch = dict(panfrost=self.profiling * 1, panthor=self.profiling * 3).get(self.driver)
        return {f"devfreq/{self.name}/{name}": text for name, text in files.items()} | {
            "profiling": switch}

    def write_waking_sensors(self, run, t):
        """The recorder leaves these unread while a GPU that can sleep has nothing to do."""
        if self.sleeps and self.idle_s > 1:
            run.gone(*[name for name in run.snapshot if name.startswith(self.path) and any(
                part in name for part in ("hwmon", "tile0", "throttle", "gpu_", "pp_dpm"))])
            return
        cause, hwmon = self.read_throttle(run, t), f"{self.path}/hwmon/hwmon2"
        flags = {flag: int(cause == name) for name, flag in INTEL_FLAGS.items()}
        if self.driver == "i915":
            run.files(f"{self.path}/drm/card{self.index}/gt/gt0",
                      {f"throttle_reason_{flag}": state
                       for flag, state in (flags | dict(status=int(bool(cause)))).items()})
        elif self.driver == "xe":
            run.files(f"{self.path}/tile0/gt0/freq0",
                      dict(act_freq=self.read_clock(run) if self.load else 0, rp0_freq=self.top,
                           max_freq=self.allowed(value(self.setting, t))[-1])
                      | {f"throttle/reason_{flag}": state for flag, state in flags.items()})
            run.add("file", f"{hwmon}/energy1_input", f"{round(self.joules * 1e6)}\n")
            run.files(hwmon, dict(power1_max=self.model.watts * 10**6, temp2_label="pkg",
                                  temp2_input=round(self.celsius) * 1000))
        else:
            self.write_amdgpu_sensors(run, hwmon, cause)

    def write_amdgpu_sensors(self, run, hwmon, cause):
        percent, edge, watts = round(self.load * 100), round(self.celsius), round(self.watts)
        hotspot = edge + round(15 * self.watts / self.model.watts)
        run.planted.peak("load", self.name, percent / 100)
        run.files(self.path, dict(gpu_busy_percent=percent,
                                  pp_dpm_sclk=f"0: 500Mhz *\n1: {self.top}Mhz"))
        run.files(hwmon, dict(
            freq1_input=self.read_clock(run) * 10**6, temp1_label="edge", temp1_input=edge * 1000,
            temp1_crit=100000, temp2_label="junction", temp2_input=hotspot * 1000,
            temp2_crit=110000, power1_average=watts * 10**6, power1_cap=self.model.watts * 10**6,
            fan1_input=max(edge - 50, 0) * 60, fan1_max=3300))
        metrics = bytearray(b"\xff" * 120)  # version 1.3
        struct.pack_into("<HBBHH", metrics, 0, 120, 1, 3, edge, hotspot)
        for offset, number in (16, percent), (22, watts), (54, self.mhz):
            struct.pack_into("<H", metrics, offset, number)
        struct.pack_into("<Q", metrics, 112, AMD_BITS[cause] | self.hotspot_bit * AMD_HOTSPOT_BIT)
        run.snapshot[f"{self.path}/gpu_metrics"] = metrics
        run.lines += [f"@file {self.path}/gpu_metrics", quoted(bytes(metrics))]

"""Synthetic loads of each source, which can be made at any size.

Each function in LOADS takes the bench and a factor, and returns the text form of its runs. With a
factor of ten, the input is ten times as large in the way that the load's name says.
"""
import random
from functools import partial

from tests import perf_text, random_run
from tests.bench.bench_pcie import four_sockets
from tests.gpu_text import Recording, busy, quoted
from tests.pcie_replay import Replay
from tests.scenarios.curves import every, sawtooth, wander
from tests.scenarios.gpus import MIB
from tests.scenarios.machine import Machine
from tests.support import REC, SECOND
from tests.system_text import TIMEOUT, killed, kmsg


def longer(seconds, *sources):
    """A random run, which has marks, work and one suspend besides its sources."""
    return lambda bench, factor: [random_run.run_text(7, seconds * factor, sources)]


def desktop(bench, factor):
    """A card that throttles every few minutes, under a game that sometimes waits for its CPU."""
    machine = Machine(7, 1200 * factor, interval_ms=1000)
    gpu = machine.gpu(ceiling=every(300, 40, 0.6, 1), throttle=every(300, 40, "thermal", None),
                      hidden_work=every(500, 30, 0.3))
    machine.process("game", gpu, work=wander(machine.rng, 0.2, 0.9), cpu=every(200, 30, 1, 0.4),
                    memory=sawtooth(400, 500 * MIB, 900 * MIB))
    machine.process("player", gpu, video=every(90, 60, 0.3))
    return machine.record()


def server(seconds, cards):
    """Disks and network cards that count their own bytes, and whose links drop now and then."""
    machine = Machine(7, seconds, interval_ms=1000)
    for number in range(cards):
        machine.card(("nvme", "nic")[number % 2], to_host=wander(machine.rng, 0, 8e9),
                     to_device=every(50, 20, 1e9), link=every(170, 20, (2, 4), None, number))
    return machine.record()


def stacks(bench, factor):
    """The PMUs of 24 stacks, above links that change, have errors and lose a device."""
    machine, live, rng = four_sockets(bench.tree()), bench.new_name(".pcrec"), random.Random(7)
    machine.put("03:00.0", "aer_dev_correctable", "RxErr 0\nTOTAL_ERR_COR 0")
    bench.run_program(REC, "--root", machine.tree.path, "-s", "pcie", "-d", "0.1", "-o", live,
                      env=machine.publish())
    replay = Replay(bench.an("dump", live).stdout)
    mishaps = random_run.pcie_mishaps(rng, replay, "03:00.0", "0b:00.0")
    for sample in range(600 * factor):
        most = 15e9 if sample % 100 < 20 else 1e9
        replay.sample({stack: (rng.uniform(most / 2, most), rng.uniform(0, 1e9), 1e6, 0)
                       for stack in replay.groups}, SECOND)
        next(mishaps)
    return [replay.text()]


def files(rng, samples, count):
    """Most files hold a number that changes, and every tenth holds a word."""
    return "".join(
        f"@sample {sample * random_run.STEP}ns files\n" + "".join(
            f"@file /f/{n}\n{rng.randrange(50) if n % 10 else rng.choice(('on', 'off'))}\n"
            for n in range(count)) for sample in range(samples + 1))


def kernel_log(rng, samples):
    """A hang or a killed process in most seconds."""
    text = ""
    for second in range(samples * random_run.STEP // SECOND + 1):
        text += f"@sample {second * SECOND}ns log\n"
        if second and second % 100 < 70:
            line = rng.choice((TIMEOUT, killed(second, f"app{second % 7}")))
            text += f"@file /dev/kmsg\n{quoted(kmsg(second, 1000 + second, line))}\n"
    return text


def wider(seconds, frames, **widths):
    def load(bench, factor):
        source = partial(frames, **{name: width * factor for name, width in widths.items()})
        return [random_run.run_text(7, seconds, [source])]
    return load


def marked_tests(bench, factor):
    """Each test has a mark, and is a program of its own that works for two seconds."""
    recording = Recording(SECOND // 4)
    device = recording.device("i915")
    recording.sample()
    for pid in range(100, 100 + 100 * factor):
        recording.process(pid, f"test{pid}", started_s=recording.t_ns / SECOND - 0.1)
        recording.hold(pid, 3, device)
        for sample in range(8):
            recording.read(pid, 3, pid, busy(sample * SECOND // 8))
            if not sample:
                recording.mark(f"test{pid}")
            recording.sample()
        recording.exit(pid)
    return [str(recording)]


def latencies(rng, samples):
    """A HiSilicon PMU's sum of delays, and its count of the packets that had them."""
    text, packets = "", 0
    for sample in range(samples + 1):
        t_ns, packets = sample * random_run.STEP, packets + rng.randrange(1000)
        text += f"@sample {t_ns}ns pmu\n"
        if not sample:
            text += perf_text.note("0/cpu0", 0, (0x210, "delay"), (0x10210, "packets")).replace(
                "pmu=cpu type=0", "pmu=hisi_pcie0_core0 type=20")
        text += perf_text.counts("0/cpu0", t_ns, t_ns, 300 * packets, packets) + "\n"
    return text


def short_runs(bench, factor):
    return [random_run.run_text(seed, 10, [random_run.gpu_frames, random_run.system_frames])
            for seed in range(1, 1 + 40 * factor)]


LOADS = {
    "gpu, longer": longer(900, random_run.gpu_frames),
    "gpu and its sensors, longer": desktop,
    "gpu, more marks": marked_tests,
    "gpu, more runs": short_runs,
    "nvidia, longer": longer(1800, random_run.nvidia_frames),
    "mali, longer": longer(600, random_run.mali_frames),
    "pcie with a PMU, longer": stacks,
    "pcie without a PMU, longer": lambda bench, factor: server(900 * factor, 4),
    "pcie without a PMU, more cards": lambda bench, factor: server(300, 4 * factor),
    "perf events, longer": longer(600, partial(random_run.pmu_frames, cpus=8)),
    "perf events, more CPUs": wider(300, random_run.pmu_frames, cpus=16),
    "perf latencies, longer": longer(1800, latencies),
    "files, longer": longer(600, partial(files, count=20)),
    "files, more of them": wider(150, files, count=80),
    "log, longer": longer(1800, kernel_log),
    "system, longer": longer(3600, random_run.system_frames),
}

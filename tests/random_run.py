"""A synthetic run of several sources in which much goes on, made from a seed."""
import random
import re

from tests import mali, perf_text
from tests.gpu_text import Recording, quoted
from tests.pcie_replay import DEVICES
from tests.planted import UNIX_START
from tests.support import MS, SECOND
from tests.system_text import TIMEOUT, kmsg

STEP = SECOND // 2
XE_HZ = 19_200_000
MOST_CLIENTS = 12


class Client:
    def __init__(self, number, device, rng):
        self.number, self.device, self.holders = number, device, []
        self.busy_ms, self.memory = rng.randrange(10**6), 4
        self.pace, self.read_ns, self.dipped = rng.choice((0, 40, 300)), None, True

    def work(self, rng):
        if rng.random() < 0.03:
            self.pace = rng.choice((0, 40, 300))
        self.busy_ms += rng.randrange(self.pace + 1)
        self.memory += 4 * (rng.random() < 0.02)

    def read(self, recording, rng, holder):
        """An i915 counter dips now and then. An idle xe client is read only every 5 s."""
        keys = {"drm-total-system": f"{self.memory} KiB", "frames": self.memory // 12}
        if self.device.driver == "xe":
            if not self.pace and self.read_ns and recording.t_ns - self.read_ns < 5 * SECOND:
                return
            keys |= {"drm-cycles-rcs": self.busy_ms * XE_HZ // 1000,
                     "drm-total-cycles-rcs": 10**9 + recording.t_ns * XE_HZ // SECOND}
        else:
            self.dipped = not self.dipped and rng.random() < 0.1
            keys["drm-engine-render"] = f"{(self.busy_ms - 3 * self.dipped) * MS} ns"
        self.read_ns = recording.t_ns
        recording.read(*holder, self.number, keys)


def gpu_frames(rng, samples):
    """Clients come and go. Some are lent to a second process for a few seconds."""
    recording = Recording(STEP)
    devices = [recording.device(driver, f"0000:0{n}:00.0", (n, 128 + n))
               for n, driver in enumerate(("i915", "xe"))]
    clients, made = [], 0
    for sample in range(samples + 1):
        if sample:
            recording.sample()
        for client in clients:
            client.work(rng)
            if len(client.holders) > 1 and rng.random() < 0.3:
                recording.exit(client.holders.pop()[0])
            client.read(recording, rng, client.holders[0])
        if len(clients) > 2 and rng.random() < 0.04:
            for pid, _ in clients.pop(rng.randrange(2, len(clients))).holders:
                recording.exit(pid)
        lent = clients[0] if clients and len(clients[0].holders) == 1 else None
        while len(clients) < 2 or (rng.random() < 0.05 and len(clients) < MOST_CLIENTS):
            made += 1
            client = Client(made, devices[made % 2], rng)
            if lent and made > 2 and rng.random() < 0.2:
                client, lent = lent, None
            else:
                clients.append(client)
            recording.process(100 + made, f"app{made % 3}", started_s=-50)
            client.holders.append((100 + made, 3))
            recording.hold(100 + made, 3, client.device)
            client.read(recording, rng, client.holders[-1])
        if rng.random() < 0.05:
            devices[0].file("drm/card0/gt_act_freq_mhz", rng.choice((300, 900, 1200)))
    text = "\n".join(recording.lines) + "\n"
    return text[text.index("@sample 0ns gpu"):]


def nvidia_frames(rng, samples):
    """Processes come and go on one GPU, whose answers sometimes fail. Its link is slow enough for
    one poll in each sample."""
    address, text, pids, sent = "0000:19:00.0", "", [5000], 0
    for sample in range(samples + 1):
        text += f"@sample {sample * STEP}ns nvidia\n"
        if not sample:
            text += f"@note gpus/{address}\nstate: attached\n"
            for name, value in ("speed", "2.5 GT/s"), ("width", 4):
                text += f"@file /sys/bus/pci/devices/{address}/max_link_{name}\n{value}\n"
        sent += rng.randrange(10**8)
        answers = dict(pcie_bytes=[0, sent % 2**32, sample, 5], utilization=[0, 10 * len(pids), 0])
        if rng.random() < 0.05:
            answers["sm_clock"] = [0, rng.choice((900, 1980))]
        if sample % 2 == 0:
            text += "@note round\n"
            if len(pids) < 4 and rng.random() < 0.05:
                pids.append(5001 + sample)
                text += f"@file /proc/{pids[-1]}/comm\ncuda{sample % 3}\n"
            elif len(pids) > 1 and rng.random() < 0.05:
                text += f"@gone /proc/{pids.pop(rng.randrange(1, len(pids)))}/comm\n"
            loads = [n for pid in pids for n in (pid, 0, rng.choice((0, 10, 15)), 0, 0, 0)]
            answers |= dict(compute_processes=[0, *(n for pid in pids for n in (pid, pid, 0, 0))],
                            graphics_processes=[0], mps_processes=[0], energy=[0, sample * 10**5],
                            process_load=rng.choice([[0, *loads]] * 18 + [[6], [999]]))
        text += "".join(f"@counts gpus/{address}/{call} {' '.join(map(str, words))}\n"
                        for call, words in answers.items())
    return text


def run_frames(rng, samples):
    """Marks, work, and a clock that is set once."""
    set_at, text = rng.randrange(samples), ""
    for sample in range(samples + 1):
        t_ns, records = sample * STEP, ""
        if not sample:
            records = ('@file /proc/sys/kernel/hostname "board\\n"\n'
                       f"@note recorder\ninterval_ns: {STEP}\n")
        if sample % 10 == 0:
            unix_ns = (UNIX_START + 7 * (sample > set_at)) * SECOND + t_ns
            records += f"@clock clock {t_ns} {unix_ns} 0 {1000 + sample}\n"
        if rng.random() < 0.03:
            records += f"@work work {rng.randrange(100)}\n"
        elif rng.random() < 0.008:
            records += f'@mark phase "phase{rng.randrange(3)}"\n'
        text += f"@sample {t_ns}ns run\n{records}" if records else ""
    return text


def pmu_frames(rng, samples, cpus=2):
    """The counters of each CPU are sometimes shared, and sometimes not had at all."""
    text, totals = "", [[0, 0, 0] for _ in range(cpus)]
    for sample in range(samples + 1):
        text += f"@sample {sample * STEP}ns pmu\n"
        for cpu, total in enumerate(totals):
            if not sample:
                text += perf_text.note(f"0/cpu{cpu}", cpu, (0, "cycles"), (1, "instructions"))
            running = rng.choice([STEP] * 8 + [STEP // 4, 0]) if sample else 0
            total[:] = [total[0] + running] + [n + rng.randrange(running + 1) for n in total[1:]]
            text += perf_text.counts(f"0/cpu{cpu}", sample * STEP, *total) + "\n"
    return text


def mali_frames(rng, samples):
    text = mali.Text(mali.T720)
    dumps = [mali.T720.dump(lambda *_: rng.randrange(1000)) for _ in range(5)]
    for sample in range(4, samples + 1, 4):
        text.frame(sample * STEP).dump(rng.choice(dumps))
    return str(text)


def pcie_mishaps(rng, replay, card, disk):
    """Each step adds to the replay's last sample. The card's link changes its width and has errors,
    and the disk comes and goes."""
    records = [line for line in replay.lines if re.match(rf"@\w+ {DEVICES}{disk}", line)]
    errors, plugged = 0, True
    while True:
        if rng.random() < 0.02:
            replay.file(f"{DEVICES}{card}/current_link_width", rng.choice((1, 2, 4)))
        if rng.random() < 0.05:
            errors += rng.randrange(1, 9)
            replay.file(f"{DEVICES}{card}/aer_dev_correctable",
                        f"RxErr {errors}\nTOTAL_ERR_COR {errors}")
        if rng.random() < 0.01:
            plugged = not plugged
            replay.lines += records if plugged else [f"@gone {record.split()[1]}\n"
                                                     for record in records]
        yield


def file_frames(rng, samples):
    return "".join(f"@sample {sample * STEP}ns files\n@file /x\n{rng.randrange(30) == 0:d}\n"
                   for sample in range(samples + 1))


def system_frames(rng, samples):
    """Memory, CPU time, a process that often sleeps and is replaced now and then, and hangs in the
    kernel's log."""
    text, ticks, available, pid = "", 0, 2_000_000, 500
    for second in range(samples * STEP // SECOND + 1):
        ticks += rng.randrange(100) * (second % 50 < 25)
        available += 4096 * (rng.random() < 0.1)
        text += (f"@sample {second * SECOND}ns system\n@note machine\npage_size: 4096\n"
                 f"@file /proc/meminfo\nMemTotal: 4000000 kB\nMemAvailable: {available} kB\n"
                 f"@file /proc/stat\ncpu {ticks} 0 0 {200 * second - ticks} 0 0 0 0 0 0\n")
        if second and rng.random() < 0.01:
            text += "".join(f"@gone /proc/{pid}/{name}\n" for name in ("comm", "stat", "task"))
            pid += 1
        text += (f"@file /proc/{pid}/comm\ngame\n@note /proc/{pid}/task\n{pid}: {ticks} 0\n"
                 f"@note /proc/{pid}/stat\nstart: {pid}\nuser: {ticks}\nsystem: 0\nthreads: 1\n"
                 f"rss: {available // 64}\n@sample {second * SECOND}ns log\n")
        if second and rng.random() < 0.02:
            text += f"@file /dev/kmsg\n{quoted(kmsg(second, 1000 + second, TIMEOUT))}\n"
    return text


def run_text(seed, seconds, sources):
    """The text form. The machine is suspended once, which leaves a gap in every source."""
    rng, samples = random.Random(seed), seconds * SECOND // STEP
    slept_at = rng.randrange(samples) * STEP
    frames = []
    for source in (run_frames, *sources):
        for frame in re.split(r"^(?=@sample )", source(rng, samples), flags=re.M)[1:]:
            t_ns = int(re.match(r"@sample (\d+)", frame)[1])
            head, records = frame.split("\n", 1)
            slept = " slept_before=1ms slept_after=1ms" * (t_ns > slept_at)
            frames.append((t_ns, head + slept + "\n" + records))
    frames.sort(key=lambda frame: frame[0])
    return f"@run {seed:032x} 1000s\n" + "".join(text for _, text in frames) + "@end\n"

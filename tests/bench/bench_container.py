"""Bytes stored, against the same data through zstd -3; and reading a day, or a minute of it."""
import itertools
import random
import re
import struct
import time

from tests import reference_reader
from tests.bench.harness import Limit, Ratio
from tests.gpu_tree import Gpu, Process
from tests.support import AN, MS, REC, SECOND, tool, wait_for

INTERVAL_NS = 100 * MS


def zstd_size(bench, data):
    return len(bench.run_program("zstd", "-3", "-c", input=data, binary=True).stdout)


def synthetic_samples(bench, seconds):
    """For each sample, the (pid, text) of 20 clients."""
    text = bench.run_program(tool("synth_gpu"), "-t", "-d", seconds).stdout
    readings = re.findall(r"^@ (\d+) (\d+)\n([^@]*)", text, re.M)
    return [[(int(pid), body) for _, pid, body in group]
            for _, group in itertools.groupby(readings, key=lambda reading: reading[0])]


def fdinfo_bytes(bench):
    """A real run of the recorder, on a tree whose texts change half way between its samples."""
    # Three whole chunks. A sample at 180 s would add a fourth chunk's snapshots for one sample.
    seconds = bench.size(179, quick=10)
    samples, tree, path = synthetic_samples(bench, seconds), bench.tree(), bench.new_name(".pcrec")
    gpus = [Gpu(tree, "amdgpu"), Gpu(tree, "i915", "0000:04:00.0", minors=(1, 129))]
    processes = {pid: Process(tree, pid, f"app{pid}").open(3, gpus["i915" in text], text)
                 for pid, text in samples[0]}
    recorder = bench.start(REC, "--root", tree.path, "-s", "gpu", "-d", seconds, "-o", path)
    wait_for(lambda: path.exists() and path.stat().st_size, "the first sample")
    start_ns, = struct.unpack_from("<Q", path.read_bytes(), 32)
    for number, (before, sample) in enumerate(zip(samples, samples[1:])):
        due_ns = start_ns + number * INTERVAL_NS + INTERVAL_NS // 2
        time.sleep(max(due_ns - time.clock_gettime_ns(time.CLOCK_BOOTTIME), 0) / SECOND)
        for pid, text in set(sample) - set(before):
            processes[pid].update(3, text, in_place=True)
    bench.assertEqual(recorder.wait(), 0)

    frames = [frame for frame in reference_reader.frames(path.read_bytes())
              if frame.source == 1 and not frame.flags]
    text = b"".join(b"@ %d %s\n%s" % (start_ns + frame.t_ns, record.name.split(b"/")[2],
                                      record.data)
                    for frame in frames for record in frame.records if b"/fdinfo/" in record.name)
    ours = path.stat().st_size / len(frames)
    yield Ratio("Bytes a sample, fdinfo of 20 clients, real run", ours,
                zstd_size(bench, text) / len(frames), "B", target=4)
    yield Limit("The same for a day at 10 Hz", ours * 864_000 / 1e6, "MB", target=50)


def noisy(rng, mean):
    return max(round(rng.gauss(mean, mean / 10)), 0)


def mali_samples(rng):
    """Eight blocks; 35 % of the words are unused, and the others have 10 % noise."""
    means = [0 if word % 64 < 4 or rng.random() < 0.35 else 10 ** rng.uniform(1, 7)
             for word in range(512)]
    while True:
        yield [("dump", "I", [0xffff if word % 64 == 2 else noisy(rng, mean)
                              for word, mean in enumerate(means)])]


def counter_samples(rng):
    """Eight groups of six, as read() gives them; a quarter are idle."""
    means = [[10 ** rng.uniform(2, 8) if (group * 6 + event) % 4 else 0 for event in range(6)]
             for group in range(8)]
    totals = [[6] + [0] * 8 for _ in means]
    while True:
        late_ns = rng.gauss(0, 42_000)
        for words, group in zip(totals, means):
            elapsed_ns = round(INTERVAL_NS + late_ns + rng.gauss(0, 1000))
            steps = [0, elapsed_ns, elapsed_ns] + [noisy(rng, mean) for mean in group]
            words[:] = [word + step for word, step in zip(words, steps)]
        yield [("counts", "Q", list(words)) for words in totals]


def array_bytes(bench, work, samples, target):
    count, text, raw = bench.size(6000, quick=600), [], []
    for number, records in zip(range(count), samples):
        text.append(f"@sample {number * INTERVAL_NS}ns pmu")
        raw.append(struct.pack("<Q", number * INTERVAL_NS))
        for name, (kind, width, words) in enumerate(records):
            text.append(f"@{kind} {name} " + " ".join(map(str, words)))
            raw.append(struct.pack(f"<{len(words)}{width}", *words))
    ours = bench.an("pack", bench.write("\n".join(text)), "-o", "-", binary=True).stdout
    return Ratio(work, len(ours) / count, zstd_size(bench, b"".join(raw)) / count, "B", target)


def read_a_day(bench):
    seconds, day = bench.size(86400, quick=7200), bench.new_name(".pcrec")
    with open(day, "w") as output:
        bench.run_program(tool("synth_gpu"), "-d", seconds, stdout=output, timeout=600)
    minute = ["--from", seconds // 2 + 30, "--to", seconds // 2 + 90]

    def best(*args):
        return min(bench.measure(AN, *args, binary=True).cpu_s for _ in range(5)) * 1000

    whole = best("verify", day)
    yield Ratio("cut, one minute of a day", best("cut", day, "-o", "-", *minute), whole, "ms", 20)
    yield Ratio("info, one minute of a day", best("info", day, *minute), whole, "ms", 20)
    yield Limit("info of the day, against verify", best("info", day) / whole, "x", target=2)
    yield Limit("cut --redact of the day, against a plain cut",
                best("cut", day, "-o", "-", "--redact") / best("cut", day, "-o", "-"), "x",
                target=1.5)


def run(bench):
    yield from fdinfo_bytes(bench)
    yield array_bytes(bench, "Bytes a sample, Mali dumps", mali_samples(random.Random(1)), 1.4)
    yield array_bytes(bench, "Bytes a sample, 48 counters", counter_samples(random.Random(1)), 2)
    yield from read_a_day(bench)

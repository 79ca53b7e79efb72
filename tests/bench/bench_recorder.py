"""The recorder's cost on a machine full of processes, against a walk of /proc for each sample.

The clients are O_PATH descriptors, whose fdinfo has four lines that never change. The rows with
1 KB texts show what a real fdinfo adds to the recorder's cost. No row includes a driver's cost.
"""
import re
import time
from pathlib import Path

from tests.bench.harness import Limit, Ratio
from tests.gpu_tree import start_crowd
from tests.support import REC, preload, tool, wait_for

# Title, processes, descriptors each, clients, short-lived processes a second, target.
LOADS = [
    ("400 x 40 fds, 20 clients", 400, 40, 20, 0, 100),
    ("2,000 x 100 fds, 200 clients", 2000, 100, 200, 0, 200),
    ("400 x 40 fds, 50 spawns/s", 400, 40, 20, 50, 50),
]
START_S = 2  # the recorder first walks every process, and then again those that run
SWEEP_S = 9  # the period of the recorder's slowest search
MISSED = "SELECT 1.0 * missed / (samples + missed) FROM recordings"


def cpu_s(pid):
    return time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid() gives


def record(bench, clients, sources=("-s", "gpu"), **options):
    """CPU seconds of all its threads for a sample and for starting, and its peak RSS in bytes."""
    path = bench.new_name(".pcrec")
    recorder = bench.start(REC, *sources, "-o", path, **options)
    wait_for(lambda: bench.rec("-o", path, "--mark", "go", status=None).returncode == 0,
             "the recorder to start")
    time.sleep(START_S)
    start_cpu_s, start_s = cpu_s(recorder.pid), time.monotonic()
    time.sleep(bench.size(4, quick=1) * SWEEP_S)
    sample_s = (cpu_s(recorder.pid) - start_cpu_s) / ((time.monotonic() - start_s) * 10)
    status = Path(f"/proc/{recorder.pid}/status").read_text()
    recorder.terminate()
    bench.assertEqual(recorder.wait(), 0)
    bench.assertGreaterEqual(bench.value("SELECT count(*) FROM gpu_clients", path), clients)
    return (sample_s / (1 - bench.value(MISSED, path)), start_cpu_s,
            int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024)


def walk_s(bench, clients):
    walks = bench.size(1000, quick=400) // clients
    usage = bench.measure(tool("procwalk"), walks)
    bench.assertGreaterEqual(int(usage.done.stdout), clients)
    return usage.cpu_s / walks


def missed_percent(bench, *args, **options):
    path = bench.record(*args, "-i", "1ms", "-d", bench.size(2 * SWEEP_S, quick=3), **options)
    return 100 * bench.value(MISSED, path)


def more_on_first_load(bench, clients, rss_bytes, baseline_s):
    full = preload("busy_fdinfo")
    yield Limit("  peak RSS", rss_bytes / 1e6, "MB", 5)
    sample_s, _, rss_bytes = record(bench, clients, env=full)
    yield Ratio("  CPU a sample with 1 KB texts, 5 of them changing", sample_s * 1e3,
                baseline_s * 1e3, "ms", 100)
    yield Limit("  peak RSS with those", rss_bytes / 1e6, "MB", 5)
    sample_s, _, rss_bytes = record(bench, clients, sources=())
    yield Ratio("  CPU a sample with every default source, short texts", sample_s * 1e3,
                baseline_s * 1e3, "ms", 100)
    yield Limit("  peak RSS with those", rss_bytes / 1e6, "MB", 6)
    yield Limit("  deadlines missed at 1 kHz with 1 KB texts",
                missed_percent(bench, "-s", "gpu", env=full), "%", 1)
    yield Limit("  and with one small file to read instead: the machine's noise",
                missed_percent(bench, "-s", "none", "-f", "/proc/uptime"), "%")


def run(bench):
    for index, (title, processes, descriptors, clients, spawns, target) in enumerate(LOADS):
        crowd, _ = start_crowd(bench, processes, descriptors, clients, spawns)
        sample_s, start_s, rss_bytes = record(bench, clients)
        # After the recorder, so that the kernel's caches of /proc are full.
        baseline_s = walk_s(bench, clients)
        yield Ratio(f"Recorder CPU a sample at 10 Hz, {title}", sample_s * 1e3, baseline_s * 1e3,
                    "ms", target)
        yield Limit("  and once, to start", start_s * 1e3, "ms")
        if index == 0:
            yield from more_on_first_load(bench, clients, rss_bytes, baseline_s)
        crowd.kill()
        crowd.stdout.read()  # ends when the last of them has exited

"""Four perf events at 10 ms, against perf stat record."""
import shutil
from operator import sub
from pathlib import Path
from statistics import median

from tests.bench.harness import Limit, Ratio
from tests.support import REC, tool

EVENTS = "msr/tsc/,cpu-clock,context-switches,page-faults"
MSR = Path("/sys/bus/event_source/devices/msr")


def perf_stat_record(bench, seconds, *options):
    """CPU seconds, bytes and samples. perf sleeps 10 ms after each sample, so it takes fewer."""
    path = bench.new_name(".data")
    usage = bench.measure("perf", "stat", "record", *options, "-o", path, "-a", "-I", "10",
                          "-e", EVENTS, "--", "sleep", seconds)
    report = bench.run_program("perf", "stat", "report", "-i", path)
    return usage.cpu_s, path.stat().st_size, report.stderr.count("context-switches")


def quiet_perf(bench, seconds):
    return perf_stat_record(bench, seconds, "--quiet")


def ours(bench, seconds):
    path = bench.new_name(".pcrec")
    usage = bench.measure(REC, "-o", path, "-s", "none", "-e", EVENTS, "-i", "10ms", "-d", seconds)
    return usage.cpu_s, path.stat().st_size, bench.value("SELECT samples FROM recordings", path)


def bare_reads(bench, seconds):
    samples = round(seconds * 100)
    msr_type = (MSR / "type").read_text().strip()
    return bench.measure(tool("readloop"), msr_type, samples).cpu_s, 0, samples


def a_sample(bench, program, seconds):
    """Microseconds and bytes, less those of starting and stopping."""
    cpu_s, size, samples = map(sub, program(bench, seconds), program(bench, 0.1))
    return cpu_s * 1e6 / samples, size / samples


def run(bench):
    if not shutil.which("perf") or not MSR.exists():
        bench.skipTest("needs perf and the msr PMU")
    if bench.run_program("perf", "stat", "-a", "-e", EVENTS, "true", status=None).returncode:
        bench.skipTest("system-wide perf events are not allowed here")
    seconds = bench.size(15, quick=2)
    programs = ours, perf_stat_record, quiet_perf, bare_reads
    turns = [[figure for program in programs for figure in a_sample(bench, program, seconds)]
             for _ in range(3)]
    ours_us, ours_bytes, peer_us, peer_bytes, quiet_us, _, bare_us, _ = map(median, zip(*turns))
    yield Ratio("Four perf events at 10 ms: CPU a sample", ours_us, peer_us, "us", target=2.5)
    yield Limit("  perf stat record --quiet", quiet_us, "us")
    yield Limit("  a loop that only sleeps and reads them", bare_us, "us")
    yield Ratio("Four perf events at 10 ms: bytes a sample", ours_bytes, peer_bytes, "B", target=15)

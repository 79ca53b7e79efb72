"""What a benchmark is given, and what it yields.

tests/bench/bench_NAME.py defines `run(bench)`, a generator of rows:

    ours = bench.measure(REC, "-o", bench.new_name(".pcrec"), "-d", bench.size(20, quick=3))
    yield Ratio("Recorder CPU", ours.cpu_s, baseline.cpu_s, "s", target=100)
    yield Limit("Recorder peak RSS", ours.rss_bytes / 1e6, "MB", target=5)
"""
import subprocess
from dataclasses import dataclass

from tests.support import Case, tool


def figure(value, unit):
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


@dataclass
class Ratio:
    """Ours should be at least `target` times less than the baseline."""
    work: str
    ours: float
    baseline: float
    unit: str
    target: float

    def cells(self):
        ratio = self.baseline / self.ours
        return (figure(self.ours, self.unit), figure(self.baseline, self.unit), figure(ratio, "x"),
                f">= {self.target:g} x", "met" if ratio >= self.target else "MISSED")


class Growth(Ratio):
    """Ours, on a larger input, should be at most `target` times the baseline on the usual one."""

    def cells(self):
        ratio = self.ours / self.baseline
        return (figure(self.ours, self.unit), figure(self.baseline, self.unit), figure(ratio, "x"),
                f"<= {self.target:g} x", "met" if ratio <= self.target else "MISSED")


@dataclass
class Limit:
    """Ours should be at most `target`; without one, the figure is only shown."""
    work: str
    ours: float
    unit: str
    target: float = None

    def cells(self):
        if self.target is None:
            return figure(self.ours, self.unit), "", "", "", ""
        return (figure(self.ours, self.unit), "", "", f"<= {self.target:g} {self.unit}",
                "met" if self.ours <= self.target else "MISSED")


@dataclass
class Usage:
    cpu_s: float  # user and system, of the program and the children it waited for
    wall_s: float
    rss_bytes: int  # the peak
    done: subprocess.CompletedProcess


class Bench(Case):
    """A test case's scratch folder and helpers, and a stopwatch. skipTest() skips visibly."""

    def __init__(self, quick):
        super().__init__()
        self.quick = quick

    def size(self, full, quick):
        """A duration or count: the one for published figures, or the one for a rough look."""
        return quick if self.quick else full

    def measure(self, *args, **options):
        """Runs a program to its end, with the options of run_program()."""
        report = self.new_name(".usage")
        options.setdefault("timeout", 3600)
        done = self.run_program(tool("measure"), report, *args, **options)
        cpu_us, wall_us, rss_kib = map(int, report.read_text().split())
        return Usage(cpu_us / 1e6, wall_us / 1e6, rss_kib * 1024, done)

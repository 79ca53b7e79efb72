"""Runs each tests/bench/bench_NAME.py and prints its rows. A missed target is not a failure."""
import argparse
import importlib
import os
import re
import unittest
from pathlib import Path

from tests.bench.harness import Bench

LINE = "{:<78} {:>16} {:>16} {:>8} {:>12}  {}"


def run_one(name, quick):
    bench = Bench(quick)
    bench.setUp()
    try:
        for row in importlib.import_module(f"tests.bench.{name}").run(bench):
            print(LINE.format(row.work, *row.cells()).rstrip(), flush=True)
    except unittest.SkipTest as reason:
        print(f"{name}: SKIPPED: {reason}", flush=True)
    finally:
        bench.doCleanups()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names to run")
    parser.add_argument("--quick", action="store_true", help="short runs, for a rough look")
    options = parser.parse_args()
    names = [path.stem for path in sorted(Path(__file__).parent.glob("bench_*.py"))
             if re.search(options.only, path.stem)]
    if not names:
        parser.error(f"no benchmark matches '{options.only}'")

    machine = os.uname()
    print(f"Synthetic loads on Linux {machine.release}, {machine.machine}, {os.cpu_count()} CPUs, "
          f"load average {os.getloadavg()[0]:.1f}")
    print(LINE.format("Work", "Ours", "Baseline", "Ratio", "Target", "").rstrip())
    for name in names:
        run_one(name, options.quick)


if __name__ == "__main__":
    main()

"""Runs folders of tests, a file at a time on each core, and ends with one line of totals."""
import argparse
import concurrent.futures
import importlib
import os
import re
import signal
import subprocess
import sys
import time
import traceback
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.support import BUILD, REPO  # noqa: E402


def run_cmocka(path):
    done = subprocess.run([BUILD / path.relative_to(REPO).with_suffix("")], timeout=600,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    skipped = re.findall(r"^\[  SKIPPED \] (\w+)$", done.stdout, re.M)
    failures = [done.stdout] if done.returncode else []
    return done.stdout.count("[       OK ]"), failures, sorted(set(skipped))


def cases(suite):
    for item in suite:
        yield from cases(item) if isinstance(item, unittest.TestSuite) else [item]


def run_unittest(path, only):
    """Returns the number of tests that passed, a text for each failure, and one for each skip."""
    name = ".".join(path.relative_to(REPO).with_suffix("").parts)
    # A file that cannot be imported is reported whatever `only` says: the names of its tests are
    # unknown, so any of them might match.
    try:
        module = importlib.import_module(name)
    except unittest.SkipTest as reason:
        return 0, [], [f"{name}: {reason}"]
    except (Exception, SystemExit):
        return 0, [f"{name} cannot be imported\n{traceback.format_exc()}"], []
    tests = [test for test in cases(unittest.defaultTestLoader.loadTestsFromModule(module))
             if re.search(only, test.id()) or re.search(only, name)]
    result = unittest.TestResult()
    passed = []
    result.addSuccess = passed.append
    unittest.TestSuite(tests).run(result)
    return (len(passed), [f"{test}\n{trace}" for test, trace in result.failures + result.errors],
            [f"{test}: {reason}" for test, reason in result.skipped])


def run_file(path, only):
    started = time.monotonic()
    outcome = run_cmocka(path) if path.suffix == ".c" else run_unittest(path, only)
    return path, time.monotonic() - started, *outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for file or test names")
    parser.add_argument("folders", nargs="+")
    args = parser.parse_args()
    # A background job or nohup ignores these, and the programs under test would inherit that.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)
    files = []
    for folder in args.folders:
        files += sorted((REPO / "tests" / folder).glob("test_*.py"))
        files += [path for path in sorted((REPO / "tests" / folder).glob("*_test.c"))
                  if re.search(args.only, path.name)]
    totals = [0, 0, 0]
    with concurrent.futures.ProcessPoolExecutor(int(os.environ.get("JOBS", 2))) as pool:
        jobs = [pool.submit(run_file, path, args.only) for path in files]
        for job in concurrent.futures.as_completed(jobs):
            path, seconds, passed, failures, skips = job.result()
            if passed or failures or skips:
                print(f"{'FAIL' if failures else 'ok':4} {path.relative_to(REPO)} "
                      f"({passed} passed, {seconds:.1f} s)")
            for skip in skips:
                print(f"     SKIP {skip}")
            for failure in failures:
                print(failure)
            sys.stdout.flush()
            totals = [a + b for a, b in zip(totals, (passed, len(failures), len(skips)))]
    print("{} passed, {} failed, {} skipped".format(*totals))
    return 1 if totals[1] or not sum(totals) else 0


if __name__ == "__main__":
    sys.exit(main())

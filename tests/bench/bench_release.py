"""Importing and exporting a synthetic day of 20 clients, beside the first release."""
import os
import subprocess
from pathlib import Path

from tests.bench.bench_gpu_import import DAY_S, HOUR_S, synthesize
from tests.bench.harness import Limit, Ratio
from tests.cli.test_export import Trace
from tests.support import AN, BUILD

RELEASE_COMMIT = "ff7866c"


def release(bench):
    """The release's pcap-an: $RELEASE_AN if that is set, or else one built from git's history."""
    if "RELEASE_AN" in os.environ:
        return Path(os.environ["RELEASE_AN"])
    tree = BUILD / "release"
    if not (tree / "Makefile").exists():
        source = subprocess.run(["git", "archive", RELEASE_COMMIT], capture_output=True,
                                cwd=Path(__file__).parents[2])
        if source.returncode:
            bench.skipTest(f"git has no commit {RELEASE_COMMIT} here; set RELEASE_AN")
        tree.mkdir(exist_ok=True)
        subprocess.run(["tar", "-x", "-C", tree], input=source.stdout, check=True)
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "-C", tree, "BUILD=build",
                    "build/pcap-an"],
                   env={**os.environ, "MAKEFLAGS": ""}, check=True)
    return tree / "build/pcap-an"


def take_turns(bench, commands, times):
    """The fastest run of each command. The last word of a command is the file that it writes."""
    def once(command):
        command[-1].unlink(missing_ok=True)
        return bench.measure(*command)

    rounds = [[once(command) for command in commands] for _ in range(times)]
    return [min(usages, key=lambda usage: usage.wall_s) for usages in zip(*rounds)]


def counters(bench, an, db):
    """Each counter track's process and values, in a part that has a whole minute and two ends.
    They are rounded, since the order in which clients are added decides a sum's last bit."""
    trace = Trace(bench.run_program(an, "export", db, "--from", "50s", "--to", "190s",
                                    "--perfetto", "-", binary=True).stdout)
    return {name: (trace.processes.get(name),
                   [(t_s, value and round(value, 9)) for t_s, value in trace.events[name]])
            for name in trace.counters}


def run(bench):
    programs, seconds = (AN, release(bench)), bench.size(DAY_S, quick=2 * HOUR_S)
    span = f"{seconds // HOUR_S} h"
    recording, _ = synthesize(bench, "-d", seconds)
    databases = [bench.new_name(".db") for _ in programs]

    ours, theirs = take_turns(
        bench, [(an, "import", recording, "-o", db) for an, db in zip(programs, databases)], 3)
    yield Ratio(f"Import of {span}, wall time against the release", ours.wall_s, theirs.wall_s,
                "s", target=2)
    yield Ratio("Its CPU time", ours.cpu_s, theirs.cpu_s, "s", target=1)
    yield Ratio("Its database", *(db.stat().st_size / 1e6 for db in databases), "MB", target=1)
    yield Limit("Its peak RSS", ours.rss_bytes / 1e6, "MB", target=64)

    bench.assertEqual(*(counters(bench, an, db) for an, db in zip(programs, databases)))
    ours, theirs = take_turns(
        bench, [(an, "export", db, "--perfetto", bench.new_name(".pftrace"))
                for an, db in zip(programs, databases)], bench.size(2, quick=1))
    yield Ratio(f"Export of {span}, CPU against the release", ours.cpu_s, theirs.cpu_s, "s",
                target=2)

"""Every subcommand and view on each load of loads.py, at a usual size and at ten times that.

LOADS=REGEX selects loads. With KEEP=DIR their files stay in that folder, to profile a command on,
and a later run uses the recordings that it finds there.
"""
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from tests.bench.harness import Growth, Limit
from tests.bench.loads import LOADS
from tests.support import AN

FACTORS = 1, 10
MOST_GROWTH = 12
# Each command runs in its load's folder, where "run.pcrec" is the recording and "run.db" its
# import. It may write to "out", which is deleted first, or else starts as a copy of the row's
# second file. {tenth} and {most} are 10 % and 90 % of the length of a run.
COMMANDS = [
    ("verify run.pcrec",),
    ("info run.pcrec",),
    ("dump run.pcrec",),
    ("pack run.txt -o out",),
    ("cut run.pcrec --run 1 -o out",),
    ("cut run.pcrec --run 1 --redact -o out",),
    ("import run.pcrec -o out",),
    ("import run.pcrec -o out", "most.db"),
    ("import run.pcrec -o out --keep {most}", "run.db"),
    ("report run.pcrec --from {most}",),
    ("report run.db",),
    ("report run.db --from {tenth}",),
    ("report run.db --json",),
    ("report run.db --html out",),
    ("export run.db --run 1 --perfetto out",),
    ("export run.pcrec --prometheus out",),
    ("export run.pcrec --tables out",),
    ("top run.pcrec --once",),
    ("diff --base run.db run.db {two_runs} --fail-over 5",),
    ("check rules.sql run.db",),
    ("map run.pcrec --run 1",),
    ("views",),
]
RULES = ("SELECT * FROM findings WHERE severity = 'fault';\n"
         "SELECT * FROM summary WHERE value < 0;\n")


class Load:
    """The files of one load at one size."""

    def __init__(self, bench, name, factor):
        self.bench, root = bench, Path(os.environ.get("KEEP", bench.dir)).resolve()
        self.folder = root / re.sub(r"\W+", "-", name) / str(factor)
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / "run.pcrec").exists():
            (self.folder / "run.txt").write_text("".join(LOADS[name](bench, factor)))
            self.an("pack", "run.txt", "-o", "run.pcrec")
        (self.folder / "rules.sql").write_text(RULES)
        for database in self.folder.glob("*.db"):
            database.unlink()
        self.an("import", "run.pcrec", "-o", "run.db")
        [(runs, length_ns)] = bench.rows("SELECT count(*), min(duration_ns) FROM recordings",
                                         self.folder / "run.db")
        self.fields = dict(tenth=f"{length_ns // 10}ns", most=f"{length_ns * 9 // 10}ns",
                           two_runs="--run 1,2" * (runs > 1))
        self.an("import", "run.pcrec", "--to", self.fields["most"], "-o", "most.db")

    def an(self, *args):
        return self.bench.an(*args, cwd=self.folder, timeout=3600)

    def cpu_s(self, command, start=None):
        """A gate may fail, and `map` may find no PMU. Anything else has to work."""
        words, out = shlex.split(command.format(**self.fields)), self.folder / "out"
        shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
        if start:
            shutil.copy(self.folder / start, out)
        status = dict(diff=(0, 1, 3), check=(0, 1, 3), map=(0, 2, 3)).get(words[0], 0)
        return self.bench.measure(AN, *words, cwd=self.folder, status=status,
                                  stdout=subprocess.DEVNULL).cpu_s

    def has_rows(self, view):
        return bool(self.bench.rows(f"SELECT 1 FROM {view} LIMIT 1", self.folder / "run.db"))


def growth(work, sizes, *command):
    """Noise only adds time, so a miss is measured again at both sizes, and the least counts."""
    costs = [load.cpu_s(*command) for load in sizes]
    for _ in range(2):
        if costs[1] > MOST_GROWTH * costs[0]:
            costs = [min(cost, load.cpu_s(*command)) for cost, load in zip(costs, sizes)]
    return Growth(work, costs[1], costs[0], "s", MOST_GROWTH)


def listed(bench, *args):
    """The names in the help's table of subcommands, or in the list of views."""
    return re.findall(r"^ *(\w+) {2,}(?!holds$)\w", bench.an(*args).stdout, re.M)


def run(bench):
    untimed = set(listed(bench, "--help")) - {"sql", *(row[0].split()[0] for row in COMMANDS)}
    yield Limit(" ".join(["Subcommands that have no row here:", *untimed]), len(untimed), "", 0)
    views, rows = listed(bench, "views"), []
    empty = set(views)
    for name in filter(re.compile(os.environ.get("LOADS", "")).search, LOADS):
        sizes = [Load(bench, name, factor) for factor in FACTORS]
        for command in COMMANDS:
            work = ", onto ".join(command).replace(" {two_runs}", "")
            rows.append(growth(f"{name}: {work}", sizes, *command))
            yield rows[-1]
        for view in filter(sizes[1].has_rows, views):
            query = f"sql --csv 'SELECT * FROM {view}' run.db"
            rows.append(growth(f"{name}: {view}", sizes, query))
            empty.discard(view)
            yield rows[-1]
        shutil.rmtree(bench.dir / sizes[0].folder.parent.name, ignore_errors=True)
    if "LOADS" not in os.environ:
        yield Limit(" ".join(["Views that no load fills:", *sorted(empty)]), len(empty), "", 0)
    yield Limit(f"Of {len(rows)} costs, those that grow over {MOST_GROWTH} times",
                sum(row.ours > MOST_GROWTH * row.baseline for row in rows), "", 0)

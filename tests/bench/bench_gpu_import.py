"""Importing a day of 20 synthetic GPU clients at 10 Hz, and asking the database about it."""
import math
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

from tests.bench.harness import Limit, Ratio
from tests.support import AN, SECOND, tool

DAY_S, HOUR_S = 86400, 3600
MINUTE = "FROM gpu_usage WHERE t_ns >= :start AND t_ns < :start + 60000000000"
QUERIES = [
    ("gpu_totals", "SELECT * FROM gpu_totals", 20),
    ("summary", "SELECT * FROM summary", 20),
    ("A sum over a minute of gpu_usage", f"SELECT sum(busy_ns) {MINUTE}", 50),
    ("A GROUP BY over that minute",
     f"SELECT comm, engine, sum(busy_ns) {MINUTE} GROUP BY comm, engine", 100),
]


def synthesize(bench, *options):
    """The file's path, and the busy time planted in it."""
    path = bench.new_name(".synth")
    with open(path, "wb") as out:
        done = bench.run_program(tool("synth_gpu"), *options, stdout=out, timeout=3600)
    return path, int(done.stderr)


class Load:
    """A synthetic recording, and the least that importing it has cost."""

    def __init__(self, bench, *options):
        self.bench, self.db = bench, bench.new_name(".db")
        self.recording, self.planted_ns = synthesize(bench, *options)
        self.cpu_s = self.rss_bytes = math.inf

    def run_import(self, times=1):
        cpu_s = 0
        for _ in range(times):
            self.db.unlink(missing_ok=True)
            usage = self.bench.measure(AN, "import", self.recording, "-o", self.db)
            cpu_s += usage.cpu_s / times
        self.bench.assertEqual(self.bench.value("SELECT sum(busy_ns) FROM gpu_totals", self.db),
                               self.planted_ns)
        self.cpu_s, self.rss_bytes = min(self.cpu_s, cpu_s), usage.rss_bytes


def run_script(bench, text):
    db = bench.new_name(".db")
    usage = bench.measure(sys.executable, Path(__file__).with_name("import_fdinfo.py"), text, db)
    db.unlink()
    return usage.cpu_s


def query_ms(db, sql, seconds):
    """CPU time on a new connection, for the slowest of three minutes: the best of five tries."""
    def once(start_s):
        before = time.process_time()
        with closing(sqlite3.connect(db)) as connection:
            connection.execute(sql, {"start": start_s * SECOND}).fetchall()
        return (time.process_time() - before) * 1000

    return max(min(once(start_s) for _ in range(5))
               for start_s in (0, seconds // 2 + 17, seconds - 60))


def run(bench):
    seconds, baseline_s = bench.size(DAY_S, quick=HOUR_S), bench.size(HOUR_S, quick=120)
    to_day = DAY_S / seconds
    scaled = "" if seconds == DAY_S else ", scaled from an hour"

    # The loads take turns and each keeps its best time, so a noisy moment does not skew a ratio.
    text, _ = synthesize(bench, "-t", "-d", baseline_s)
    day, tenth = Load(bench, "-d", seconds), Load(bench, "-d", seconds // 10)
    crowded = Load(bench, "-d", seconds // 10, "-c", 200)
    script_s = math.inf
    for _ in range(3):
        script_s = min(script_s, run_script(bench, text))
        day.run_import()
        tenth.run_import(times=10)  # as long as the others, so that noise affects it equally
        crowded.run_import()
    text.unlink()

    yield Ratio(f"Import of a day, CPU against Python{scaled}", day.cpu_s * to_day,
                script_s * DAY_S / baseline_s, "s", target=40)
    yield Limit("Import of a day, peak RSS", day.rss_bytes / 1e6, "MB", target=64)
    yield Limit(f"The day's database{scaled}", day.db.stat().st_size * to_day / 1e6, "MB",
                target=300)
    for name, sql, target in QUERIES:
        yield Limit(name, query_ms(day.db, sql, seconds), "ms", target)

    churn = Load(bench, "-d", seconds, "-s", seconds // 60)
    churn.run_import()
    for name, sql, target in QUERIES:
        yield Limit(f"{name}, with a short-lived client each minute",
                    query_ms(churn.db, sql, seconds), "ms", target)

    for clients in seconds // 16, seconds:
        many = Load(bench, "-c", 2, "-d", clients, "-s", clients)
        many.run_import()
        yield Limit(f"Import of {clients:,} short-lived clients, peak RSS", many.rss_bytes / 1e6,
                    "MB", target=64)
    yield Limit("Their report, peak RSS for each",
                bench.measure(AN, "report", many.db).rss_bytes / 1e3 / seconds, "KB")

    yield Limit("Import of ten times the length, CPU", day.cpu_s / tenth.cpu_s, "x", target=11)
    yield Limit("Import of ten times the length, peak RSS", day.rss_bytes / tenth.rss_bytes, "x")
    yield Limit("Import of ten times the clients, CPU", crowded.cpu_s / tenth.cpu_s, "x", target=11)

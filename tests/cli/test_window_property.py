"""Windows and merges of random runs, against one replay of the whole. SEEDS=N tries more."""
import os
import random
import re
import sqlite3
from contextlib import closing

from tests import random_run
from tests.pcie_replay import Replay, bursts, plant_traffic
from tests.pcie_tree import GPU, NIC, SKYLAKE, PcieCase
from tests.support import REPO, SECOND

SECONDS = 720
NUMBER = r"\d[\d.]*(e[-+]\d+)?"
INTERVALS = ["gpu_usage", "gpu_device_usage", "pmu_counts", "mali_metrics", "pcie_bandwidth",
             "pcie_links", "pcie_device_bytes", "pcie_errors", "pcie_device_changes",
             "process_usage", "kernel_events"]
LEVELS = ["gpu_memory", "gpu_keys", "sensors", "problems", "pcie_link_states", "system_usage"]
# Queries that must agree with each other in any database: totals, and the intervals' own sums.
SUMS = [
    ("SELECT sum(busy_ns) FROM gpu_usage", "SELECT sum(busy_ns) FROM gpu_totals",
     "SELECT sum(busy_ns) FROM gpu_usage_by_minute",
     "SELECT sum(busy_ns) FROM gpu_device_usage_by_minute",
     "SELECT sum(value) FROM summary WHERE metric = 'gpu_busy_ns' AND phase = ''"),
    ("SELECT device, sum(dt_ns), max(utilization) FROM gpu_device_usage "
     "WHERE busy_ns NOT NULL GROUP BY 1",
     "SELECT device, sum(dt_ns), max(peak_utilization) FROM gpu_device_usage_by_minute GROUP BY 1"),
    ("SELECT sum(n) FROM (SELECT total(count) * count(*) / count(count) AS n FROM pmu_counts "
     "WHERE event = 'cycles' GROUP BY cpu)",
     "SELECT sum(count) FROM pmu_totals WHERE event = 'cycles'"),
    ("SELECT metric, sum(numerator), max(value) FROM mali_metrics GROUP BY 1",
     "SELECT metric, sum(numerator), max(peak_value) FROM mali_metrics_by_minute GROUP BY 1"),
    ("SELECT sum(bytes) FROM pcie_bandwidth", "SELECT sum(bytes) FROM pcie_links_by_minute",
     "SELECT sum(bytes) FROM pcie_die_bandwidth_by_minute",
     "SELECT sum(value) FROM summary WHERE metric = 'pcie_bytes' AND phase = ''"),
    ("SELECT t_ns / 60000000000, direction, min(t_ns), sum(dt_ns), sum(bytes), max(bytes_per_s), "
     "sum(bytes_per_s * dt_ns) / sum(dt_ns) FROM pcie_bandwidth GROUP BY 1, 2",
     "SELECT t_ns / 60000000000, direction, t_ns, dt_ns, bytes, peak_bytes_per_s, bytes_per_s "
     "FROM pcie_bandwidth_by_minute"),
    ("SELECT sum(cpu_ns) FROM process_usage", "SELECT sum(cpu_ns) FROM process_usage_by_minute"),
    ("SELECT name, sum(value * dt_ns) FROM system_usage GROUP BY 1",
     "SELECT name, sum(value * dt_ns) FROM system_usage_by_minute GROUP BY 1"),
    ("SELECT sum(bytes) FROM pcie_device_bytes",
     "SELECT sum(bytes) FROM pcie_device_bytes_by_minute",
     "SELECT sum(value) FROM summary WHERE metric = 'pcie_device_bytes'"),
]


class Spans(PcieCase):
    def pcie_frames(self, rng, samples):
        server = self.server()
        server.cpus([0], model=SKYLAKE)
        server.iio(1, "0", "17")
        server.port("17:00.0", "18:00.0", kind=NIC)
        for counter in "rx_bytes", "tx_bytes":
            server.put("18:00.0", f"net/eth0/statistics/{counter}", 0)
        server.plant_iio("uncore_iio_1", 0, server.rates())
        server.port("3a:00.0", "3b:00.0")
        for end in "17:00.0", "18:00.0", "3a:00.0", "3b:00.0":
            for which in "current", "max":
                server.link(end, 8, 4, which)
        server.put("18:00.0", "aer_dev_correctable", "RxErr 0\nTOTAL_ERR_COR 0")
        replay = Replay(self.an("dump", self.capture(server)).stdout)
        step, mishaps = replay.sample, random_run.pcie_mishaps(rng, replay, "18:00.0", "3b:00.0")
        replay.sample = lambda moved: (step(moved, random_run.STEP), next(mishaps))
        return plant_traffic(replay, {"18:00.0/net/eth0": (0, 1, bursts(rng.random()))}, samples)

    def make(self, seed, *sources):
        """Packs a run, and takes a piece out of it. Sets self.whole to its database."""
        text = random_run.run_text(seed, SECONDS, sources)
        self.path, self.whole = self.new_name(".pcrec"), self.new_name(".db")
        self.an("pack", self.write(text), "-o", "packed", "--force")
        self.lost = lost = random.Random(seed).randrange(100, SECONDS - 200)
        self.path.write_bytes(b"".join(
            self.an("cut", "packed", *window, "-o", "-", binary=True).stdout
            for window in (["--to", lost], ["--from", lost + 20 + 70 * (seed % 2)])))
        self.an("import", self.path, "-o", self.whole)
        with closing(sqlite3.connect(self.whole)) as db:
            self.columns = {
                view: [row[1] for row in db.execute(f"PRAGMA table_info({view})")]
                for view, in db.execute("SELECT name FROM sqlite_master WHERE type = 'view' "
                                        "AND name NOT GLOB 'stored_*' "
                                        "AND name NOT GLOB 'mali*_counters'").fetchall()}

    def runs(self):
        for seed in range(int(os.environ.get("SEEDS", 3))):
            sources = [random_run.gpu_frames, random_run.file_frames]
            sources += [[random_run.nvidia_frames, random_run.system_frames],
                        [random_run.pmu_frames, random_run.mali_frames],
                        [self.pcie_frames]][seed % 3]
            self.make(seed, *sources)
            if self.pcie_frames in sources:
                for view in "pcie_errors", "pcie_device_changes", "pcie_link_states":
                    self.assertGreater(self.value(f"SELECT count(*) FROM {view}", self.whole), 5)
            yield random.Random(seed)

    def select(self, view):
        """A client's number depends on where the replay began, so its id stands in for it."""
        columns = ("(SELECT client_id FROM gpu_clients c WHERE c.client = v.client)"
                   if column == "client" else f'"{column}"' for column in self.columns[view])
        return f"SELECT {', '.join(columns)} FROM {view} v"

    def ask(self, queries, *arguments):
        """The rows of each query, from one run of pcap-an."""
        script = "".join(f"SELECT '#{n}' AS x; {query};" for n, query in enumerate(queries))
        tables = re.split(r"x\n#\d+\n\n", self.an("sql", "--csv", script, *arguments).stdout)[1:]
        number = r"(?<![\w.:])-?\d+\.\d+(e[-+]?\d+)?(?![\w.])"
        return [sorted(re.sub(number, lambda found: f"{float(found[0]):.9g}", line)
                       for line in table.strip().splitlines()[1:]) for table in tables]

    def assertSame(self, names, actual, expected):
        for name, ours, theirs in zip(names, actual, expected, strict=True):
            self.assertEqual(sorted(set(ours) - set(theirs))[:5],
                             sorted(set(theirs) - set(ours))[:5], name)
            self.assertEqual(len(ours), len(theirs), name)

    def expected_in(self, view, start, end):
        if view in INTERVALS:
            return f"{self.select(view)} WHERE t_ns >= {start} AND t_ns < {end}"
        clipped = self.select(view).replace('"t_ns", "dt_ns"', f"max(t_ns, {start}), "
                                            f"min(t_ns + dt_ns, {end}) - max(t_ns, {start})")
        return f"{clipped} WHERE t_ns < {end} AND (t_ns >= {start} OR t_ns + dt_ns > {start})"

    def test_the_rows_of_a_window_are_those_of_the_whole_run(self):
        views = INTERVALS + LEVELS
        totals = ["summary", "gpu_totals", "gpu_usage_by_minute", "gpu_device_usage_by_minute",
                  "gpu_clients", "gpu_holders", "phases", "pmu_totals", "pcie_links_by_minute",
                  "system_usage_by_minute", "process_usage_by_minute"]
        for rng in self.runs():
            minute, length = rng.randrange(1, 5) * 60, rng.choice((7, 60, 100, 400))
            starts = (rng.randrange(1, (SECONDS - length) * 4) / 4,
                      rng.choice((minute, minute - 0.25, self.lost + 5, self.lost + 5 - length)))
            for start in (int(max(start, 1) * SECOND) for start in starts):
                end = min(start + length * SECOND, (SECONDS - 1) * SECOND)
                window = ["--from", f"{start}ns", "--to", f"{end}ns"]
                with self.subTest(window=window):
                    expected = self.ask([self.expected_in(view, start, end) for view in views],
                                        self.whole)
                    queries = [*map(self.select, views + totals), *sum(SUMS, ())]
                    replayed, stored = (self.ask(queries, source, *window)
                                        for source in (self.path, self.whole))
                    self.assertSame(views, replayed[:len(views)], expected)
                    self.assertSame(queries, stored, replayed)
                    sums = iter(replayed[len(views + totals):])
                    for group in SUMS:
                        first, *others = ([re.sub(NUMBER, lambda n: f"{float(n[0]):.8g}", row)
                                           for row in next(sums)] for _ in group)
                        self.assertEqual(others, [first] * len(others), group)

    def test_pieces_in_any_order_add_up_to_one_import_of_them_all(self):
        for rng in self.runs():
            queries = [*map(self.select, self.columns)]
            expected = self.ask(queries, self.whole)
            ends = [0, *sorted(rng.sample(range(1, SECONDS), 4)), SECONDS]
            pieces = [(max(start - rng.choice((0, 0, 30)), 0), end)
                      for start, end in zip(ends, ends[1:])]
            pieces += rng.sample(pieces, 1)
            rng.shuffle(pieces)
            db = self.new_name(".db")
            with self.subTest(pieces=pieces):
                for start, end in pieces:
                    cut = self.an("cut", self.path, "--from", start, "--to", end, "-o", "piece",
                                  "--force", status=(0, 2))
                    if not cut.returncode:  # a piece may lie in the gap
                        self.an("import", "piece", "-o", db)
                self.assertSame(self.columns, self.ask(queries, db), expected)

    def test_a_link_that_load_shows_degraded_is_the_same_in_any_window_and_from_pieces(self):
        """A slowed GPU is nearly full from 10 s to 12 s and from 250 s to 252 s. Every 20 s it also
        has a burst of half a second, which is too short for a verdict."""
        server = self.server()
        server.cpus([0], model=SKYLAKE)
        server.iio(1, "0", "17")
        server.port("17:00.0", "18:00.0", kind=GPU)
        server.plant_iio("uncore_iio_1", 0, server.rates())
        for end in "17:00.0", "18:00.0":
            server.link(end, 2.5, 4)
            server.link(end, 8, 4, "max")
        replay = Replay(self.an("dump", self.capture(server)).stdout)
        for half in range(800):
            is_full = half // 4 in (5, 125) or half % 40 == 0
            replay.sample({(0, "uncore_iio_1"): [0.45e9 * is_full]}, SECOND // 2)
        path, db = self.new_name(".pcrec"), self.new_name(".db")
        self.an("pack", self.write(replay.text()), "-o", path)
        query = ("SELECT t_ns / 1e9, (t_ns + dt_ns) / 1e9 FROM pcie_link_states WHERE degraded "
                 "ORDER BY 1")
        self.assertEqual(self.rows(query, path), [(10, 42), (250, 282)])
        for start, spells in (30, [(30, 42), (250, 282)]), (200, [(250, 282)]), (281, [(281, 282)]):
            self.assertEqual(self.rows(query, path, "--from", start), spells)
        for window in ["--from", 270], ["--to", 130], ["--from", 130, "--to", 270]:
            self.an("cut", path, *window, "-o", "piece", "--force")
            self.an("import", "piece", "-o", db)
        self.assertEqual(self.rows(query, db), [(10, 42), (250, 282)])

    def test_a_runs_rows_are_found_without_reading_those_of_other_runs(self):
        """Mali's tables are searched by GPU, and PCIe's counts by interval."""
        exempt = r"stored_(mali_(?!gpus).*|pcie_counts)"
        self.an("import", self.write("@sample 0s\n"), "-o", "empty.db")
        with closing(sqlite3.connect(self.dir / "empty.db")) as db:
            tables = [name for name, in db.execute(
                "SELECT name FROM sqlite_master WHERE type = 'table' AND sql GLOB '*recording *'")]
            self.assertIn("stored_problems", tables)
            for table in tables:
                [(*_, plan)] = db.execute(
                    f"EXPLAIN QUERY PLAN SELECT * FROM {table} WHERE recording = 1")
                if not re.fullmatch(exempt, table):
                    self.assertIn("SEARCH", plan)

    def test_every_stored_table_is_described(self):
        for folder in (REPO / "analyze/sources").iterdir():
            code = "".join(path.read_text() for path in folder.glob("*.c"))
            schema = "".join(path.read_text() for path in folder.glob("schema.sql"))
            for table in re.findall(r"CREATE TABLE (\w+)", schema):
                self.assertTrue(re.search(rf'{{ "{table}",\s+TABLE_', code),
                                f"{table} needs a row: see 'Windows' in docs/architecture.md")

"""The Spark job and its guide on a real cluster, against SQLite and what was planted.

Starting a Spark application takes long, so there are only three: the guide's two, and one that this
process drives for all the other tests. Those run in the order of their numbers.
"""
import contextlib
import fcntl
import io
import json
import re
import shutil
import sqlite3
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from tests.cli.test_docs import FLEET_GUIDE, ConsoleCase, blocks
from tests.fleet import hosts
from tests.fleet.cluster import ENGINES, PATIENCE_S, Cluster, require_engines
from tests.support import AN, REPO, wait_for

require_engines()

QUESTIONS = re.search(r"questions.sql <<'END'\n(.*?);\nEND", FLEET_GUIDE.read_text(),
                      re.S)[1].split(";")
IN_SQLITE = [
    "SELECT host, device, min(width), max(max_width) FROM pcie_link_states s "
    "JOIN recordings USING (recording) WHERE degraded "
    "AND unixepoch(started_utc) + t_ns / 1e9 < unixepoch('2026-05-29 06:00') "
    "AND unixepoch(started_utc) + (t_ns + dt_ns) / 1e9 > unixepoch('2026-05-28 22:00') "
    "GROUP BY 1, 2 ORDER BY 1, 2",
    "SELECT pod, round(sum(busy_ns) / 3.6e12, 2) FROM gpu_usage JOIN gpu_clients "
    "USING (recording, client) WHERE pod NOT NULL GROUP BY 1 ORDER BY 1"]
# Every engine runs these. In SQLite, a view is joined to `recordings` first.
SAME_EVERYWHERE = {
    "gpu_usage_by_minute": "SELECT host, run, t_ns, dt_ns, pid, engine, busy_ns, cycles FROM {}",
    "pcie_link_states": "SELECT host, device, width, degraded, CAST(sum(dt_ns) AS bigint) FROM {} "
                        "GROUP BY 1, 2, 3, 4",
    "findings": "SELECT DISTINCT rule, host FROM {} "
                "WHERE severity = 'fault' OR rule = 'link_degraded'"}
# Compiling a query would take longer than running it.
FOR_SMALL_INPUTS = """
spark.sql.codegen.wholeStage false
spark.sql.codegen.factoryMode NO_CODEGEN
spark.sql.adaptive.enabled false
"""
VIEWS = [f"--view={view}" for view in SAME_EVERYWHERE]
SPANS = len(hosts.HOSTS) + len(hosts.LONG) + len(hosts.FAULTS["unclean_restart"])

# Stands in for pcap-an. While `trap` exists, a worker's third export says who it is, and hangs.
WRAPPER = """#!/bin/sh
cd "$(dirname "$0")"
echo "$DAEMON $*" >>calls
if [ -e trap ] && [ "$(grep -c "^$DAEMON .*--run=" calls)" = 3 ] && mv trap sprung; then
    echo "$DAEMON" >sprung
    exec sleep 3600
fi
exec {} "$@"
"""


class Fleet(ConsoleCase):
    @classmethod
    def setUpClass(cls):
        cls.shared = Path(tempfile.mkdtemp(prefix="pcap-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.shared)
        cls.cluster = Cluster(cls.shared / "cluster", FOR_SMALL_INPUTS)
        cls.addClassCleanup(cls.cluster.stop)
        cls.cluster.start_master()
        cls.busy_s = hosts.write_rings(cls.shared / "hosts")
        cls.cluster.start_workers("one", "two")
        cls.cluster.wait_for_workers()

    def setUp(self):
        super().setUp()
        self.archive, self.output = self.dir / "archive", self.dir / "parquet"
        self.wrapper = self.dir / "pcap-an"
        self.wrapper.write_text(WRAPPER.format(AN))
        self.wrapper.chmod(0o755)

    def job(self, *options, status=0):
        """Returns what it printed. self.calls then has a line for each export."""
        (self.dir / "calls").write_text("")
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(out):
            result = self.cluster.run_job(self.archive, self.output, *VIEWS,
                                          f"--pcap-an={self.wrapper}", *options)
        self.assertEqual(result, status, out.getvalue())
        self.calls = re.findall(".* export .*", (self.dir / "calls").read_text())
        return out.getvalue()

    def ship(self, *names):
        for name in names:
            shutil.copytree(self.shared / "hosts" / name, self.archive / name, dirs_exist_ok=True)

    def in_sqlite(self, queries):
        path = self.new_name(".db")
        self.an("import", self.archive, "-o", path, status=(0, 3))
        with contextlib.closing(sqlite3.connect(path)) as db:
            return [db.execute(query).fetchall() for query in queries]

    def in_duckdb(self, queries):
        views = "".join(f"CREATE VIEW {view} AS FROM '{self.output}/{view}/*/*.parquet';"
                        for view in SAME_EVERYWHERE)
        texts = (self.run_program(ENGINES / "bin/duckdb", "-jsonlines", "-c",
                                  f"SET TimeZone = 'UTC'; {views} {query}").stdout
                 for query in queries)
        # For no rows, DuckDB 1.5.1 prints a lone "{".
        return [[tuple(json.loads(line).values()) for line in text.splitlines() if line.strip("{")]
                for text in texts]

    def in_spark(self, queries):
        spark = self.cluster.session()
        for view in SAME_EVERYWHERE:
            spark.read.parquet(str(self.output / view)).createOrReplaceTempView(view)
        return [[*map(tuple, spark.sql(query).collect())] for query in queries]

    def assertAgrees(self, *engines):
        """Compares the Parquet with SQLite's import of the archive, and returns their answers."""
        expected = self.in_sqlite(IN_SQLITE + [
            query.format(f"{view} JOIN recordings USING (recording)")
            for view, query in SAME_EVERYWHERE.items()])
        queries = QUESTIONS + [query.format(view) for view, query in SAME_EVERYWHERE.items()]
        for engine in engines:
            for query, ours, theirs in zip(queries, engine(queries), expected, strict=True):
                ours, theirs = Counter(ours), Counter(theirs)
                self.assertEqual([*ours - theirs][:3], [*theirs - ours][:3], query)
        return expected

    def files(self):
        return {path: path.stat().st_mtime_ns for path in self.output.glob("*/*/*")}

    def test_1_the_guide_works_as_shown(self):
        (self.dir / "hosts").symlink_to(self.shared / "hosts")
        (self.dir / "packaging").symlink_to(REPO / "packaging")
        *steps, retention = (text for _, kind, text in blocks(FLEET_GUIDE.read_text())
                             if kind == "console")
        for text in steps:
            self.run_console(text, self.cluster.env, PATIENCE_S)
        self.assertAgrees(self.in_duckdb)
        self.assertEqual(self.in_duckdb([f"SELECT count(host), max(time) FROM "
                                         f"'{self.output}/mali_metrics_by_minute/*/*.parquet'"]),
                         [[(0, None)]])  # no host has rows in this view
        self.run_console(retention, self.cluster.env)

    def test_2_late_and_mended_segments_are_taken_in_and_nothing_else_is_read_again(self):
        self.ship("node01", "node02", "node09", "node23")
        late = [self.archive / "node23/ring-0000000002.pcrec",
                *sorted(self.archive.glob("node09/*"))[3:]]  # a hole, and the run after a lock-up
        for path in late:
            path.unlink()
        damaged = self.archive / "node02/ring-0000000002.pcrec"
        content = damaged.read_bytes()
        damaged.write_bytes(content[:300] + bytes(100) + content[400:])
        (self.archive / "junk.pcrec").write_text("This is no recording.\n")
        (self.archive / "latin\udce9.pcrec").write_bytes(content)
        said = self.job(status=3)
        for words in ("junk.pcrec", "its name is not UTF-8", f"{damaged} is damaged",
                      "5 spans added, 0 replaced"):
            self.assertIn(words, said)
        self.assertNotIn(".open", said)
        (self.archive / "latin\udce9.pcrec").unlink()
        self.assertAgrees(self.in_duckdb)

        (self.archive / "junk.pcrec").unlink()
        self.ship("node02", "node09", "node23")
        self.assertEqual(self.job(), "1 spans added, 4 replaced\n")
        self.assertEqual([call for call in self.calls if "node01" in call], [])
        self.assertIn(("unclean_restart", "node09"), self.assertAgrees(self.in_duckdb)[-1])

        before = self.files()
        self.assertEqual(self.job(), "0 spans added, 0 replaced\n")
        self.assertEqual((self.calls, self.files()), ([], before))

    def test_3_a_span_can_be_redone_and_neither_a_crash_nor_a_thinned_archive_loses_rows(self):
        self.ship("node03", "node05")
        self.job()
        self.assertAgrees(self.in_duckdb)
        redo = "--redo", "2026-05-29T01:10", "2026-05-29T01:20Z"  # node03's second span

        # This "upgrade" gives another host name to what it replays.
        self.wrapper.write_text(WRAPPER.format(AN).replace(f'exec {AN} "$@"', f"""
            {AN} "$@" && [ "$1" = export ] || exit 0
            while [ "$1" != --tables ]; do shift; done
            for file in "$2"/*/*/*.zst; do
                zstd -dc "$file" | sed s/node03/new03/ | zstd >"$file.new"; mv "$file.new" "$file"
            done"""))
        renames = [Path.rename] * 2

        def crashing_rename(*args):
            return renames.pop()(*args)
        with mock.patch.object(Path, "rename", crashing_rename), self.assertRaises(IndexError):
            self.job(*redo)
        self.assertEqual(self.job(), "0 spans added, 0 replaced\n")
        query = "SELECT host, span, count(*) FROM gpu_usage_by_minute GROUP BY ALL ORDER BY ALL"
        [[new, *old]] = rows = self.in_duckdb([query])
        [counts] = self.in_sqlite([
            "SELECT host, t_ns / 3600000000000, count(*) FROM gpu_usage_by_minute "
            "JOIN recordings USING (recording) GROUP BY 1, 2 ORDER BY 1, 2"])
        self.assertEqual([*old, new], [counts[0], counts[2], ("new03", *counts[1][1:])])

        (self.archive / "node03/ring-0000000003.pcrec").unlink()
        self.assertIn("the archive has less of it", self.job(*redo))
        self.assertEqual(self.in_duckdb([query]), rows)

        self.wrapper.write_text(WRAPPER.format(AN))
        self.assertIn("no such view: nothing", self.job("--view=nothing", status=2))
        self.assertIn("cannot run /absent", self.job("--pcap-an=/absent", status=2))
        with open(self.output / "_lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.assertIn("another job", self.job(status=2))
        (self.output / "_state.db").unlink()
        with self.assertRaises(SystemExit):
            self.job()
        self.assertEqual(self.in_duckdb([query]), rows)

    def test_4_all_engines_find_the_planted_hosts_though_a_worker_is_killed(self):
        self.ship(*hosts.HOSTS)
        self.cluster.session()
        (self.dir / "trap").touch()
        sprung = self.dir / "sprung"
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(self.job)
            wait_for(lambda: job.done() or sprung.exists() and sprung.read_text(),
                     "a worker to be in the middle of a task", PATIENCE_S)
            self.assertFalse(job.done() and job.result())
            self.cluster.kill(sprung.read_text().strip())
            self.assertEqual(job.result(PATIENCE_S), f"{SPANS} spans added, 0 replaced\n")
        self.assertGreaterEqual(sum("--run=" in call for call in self.calls), SPANS + 3)
        degraded, hours, *_, findings = self.assertAgrees(self.in_duckdb, self.in_spark)
        self.assertEqual({row[0] for row in degraded}, hosts.DEGRADED_AT_NIGHT)
        self.assertEqual(set(findings), {(rule, host) for rule, names in hosts.FAULTS.items()
                                         for host in names})
        self.assertEqual([pod for pod, _ in hours], hosts.PODS)
        for pod, gpu_hours in hours:
            self.assertNear(gpu_hours, self.busy_s[pod] / 3600, 0.02, pod)

"""A Spark job that turns an archive of recordings into Parquet, as OUTPUT/VIEW/date=YYYY-MM-DD/.

All analysis is pcap-an's, which runs on the executors. They and the driver must see ARCHIVE and
OUTPUT under the same paths. docs/guide-fleet.md shows how to use the job.

The unit of work is a *span*, an hour of one run. Spans are exported in batches. A batch's Parquet
files make up two *parts*, and are named after them: the spans that are still open, and the rest. To
replace a span, a new batch takes over what else its part holds, and that part is retired.

A batch is written under OUTPUT/_work, and counts once OUTPUT/_state.db says so. Only then are the
retired files deleted and the new ones moved in. If the job dies, its next run finishes that.
"""
import argparse
import fcntl
import hashlib
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timezone
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

SPANS_PER_BATCH = 20_000
SPANS_PER_TASK = 200
USABLE = (0, 3)  # pcap-an's exit statuses; after 3, it has used what was readable
NO_DATE = "date=1970-01-01"
STATE = """
-- What `pcap-an export --tables -` has listed for each file. A stamp changes with the file.
CREATE TABLE IF NOT EXISTS files (path PRIMARY KEY, stamp);
CREATE TABLE IF NOT EXISTS pieces (path, host, run, start_s, span, first_ns, last_ns);
CREATE INDEX IF NOT EXISTS pieces_by_path ON pieces (path);
CREATE INDEX IF NOT EXISTS pieces_by_run ON pieces (run, span);
CREATE INDEX IF NOT EXISTS pieces_by_host ON pieces (host, start_s);
CREATE INDEX IF NOT EXISTS pieces_by_name ON pieces (host, path);
-- What the Parquet files hold, and what is still to be done to them.
CREATE TABLE IF NOT EXISTS spans (name PRIMARY KEY, inputs, part, settled, held_ns);
CREATE INDEX IF NOT EXISTS spans_by_part ON spans (part);
CREATE TABLE IF NOT EXISTS views (name PRIMARY KEY);
CREATE TABLE IF NOT EXISTS committed (batch PRIMARY KEY);
CREATE TABLE IF NOT EXISTS retired (part PRIMARY KEY);
"""
# A file of the host's next run by the clock, and of its next by name. With those, pcap-an can tell
# whether a run broke off because its machine did.
NEXT_RUNS = """
SELECT (SELECT path FROM pieces WHERE host = :host AND run <> :run AND start_s > :start_s
        ORDER BY start_s LIMIT 1),
       (SELECT min(path) FROM pieces WHERE host = :host AND run <> :run AND path > :path)
"""


class Span(NamedTuple):
    name: str  # RUN-NUMBER, as pcap-an names its files
    words: list[str]  # the files to read, and the options that select the span
    inputs: str  # changes whenever one of those files does


class Outcome(NamedTuple):
    name: str  # of a file or a span
    status: int
    stdout: str
    stderr: str


def unix_s(text: str) -> float:
    time = datetime.fromisoformat(text.strip().upper().replace("Z", "+00:00"))
    return time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp()


def call(name: str, *words: str) -> Outcome:
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True,
                              encoding="utf-8", errors="replace")
    except OSError as error:
        return Outcome(name, 127, "", f"cannot run {words[0]}: {error.strerror}")
    return Outcome(name, done.returncode, done.stdout, done.stderr if done.returncode else "")


def try_program(program: str, views: list[str]) -> list[Outcome]:
    return [call("an executor", program, "views", view) for view in views or ["findings"]]


def list_spans(program: str, path: str) -> Outcome:
    return call(path, program, "export", path, "--tables", "-")


def export_spans(program: str, views: list[str], work: Path,
                 spans: list[Span]) -> tuple[Path, list[Outcome]]:
    """Joins the spans' files into FOLDER/VIEW/DATE.jsonl.zst. Each attempt at a task has a folder
    of its own, and the driver hears of only one, so an attempt that was lost doubles nothing."""
    folder, outcomes = work / uuid.uuid4().hex, []
    folder.mkdir()
    for span in spans:
        with tempfile.TemporaryDirectory() as tables:
            outcomes.append(call(span.name, program, "export", *span.words, "--tables", tables,
                                 *(f"--view={view}" for view in views)))
            if outcomes[-1].status not in USABLE:
                continue
            shutil.copy(Path(tables, "schema.json"), folder)
            for path in Path(tables).glob(f"*/date=*/{span.name}.jsonl.zst"):
                view, date = path.parts[-3:-1]
                (folder / view).mkdir(exist_ok=True)
                with open(folder / view / f"{date.removeprefix('date=')}.jsonl.zst", "ab") as file:
                    file.write(path.read_bytes())
    return folder, outcomes


def span_name() -> Column:
    return F.format_string("%s-%05d", F.col("run"), F.col("span"))


def date_of_file() -> Column:
    return F.regexp_extract(F.col("_metadata.file_path"), r"(\d{4}-\d\d-\d\d)(\.|/)[^/]*$", 1)


class Job:
    def __init__(self, spark: SparkSession, options: argparse.Namespace) -> None:
        self.spark, self.options, self.output = spark, options, Path(options.output)
        self.cores = spark.sparkContext.defaultParallelism
        self.state = sqlite3.connect(self.output / "_state.db")
        self.state.row_factory = sqlite3.Row
        self.state.executescript(STATE)
        self.views = sorted({*self.column("SELECT name FROM views"), *options.view})
        self.added = self.replaced = self.complaints = 0

    def column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self.state.execute(query, values)]

    def complain(self, name: str, text: str) -> None:
        self.complaints += 1
        for line in text.splitlines():
            if "/.open keeps" not in line:  # that folder was a task's temporary one
                print(ascii(f"{name}: {line}")[1:-1], file=sys.stderr)

    def is_usable(self, outcome: Outcome) -> bool:
        if outcome.status:
            self.complain(outcome.name, outcome.stderr or f"pcap-an's status is {outcome.status}")
        return outcome.status in USABLE

    def index_archive(self) -> None:
        """Lists the spans of new and changed files. An unusable file is tried again next time."""
        archive, stamps = Path(self.options.archive), {}
        for path in archive.rglob("*.pcrec"):
            is_hidden = any(name.startswith(".") for name in path.relative_to(archive).parts)
            if is_hidden or not path.is_file():
                continue
            if bytes(path).decode(errors="replace") != str(path):
                self.complain(str(path), "skipped, as its name is not UTF-8")
            elif (status := path.stat()).st_size:
                stamps[str(path)] = f"{status.st_size} {status.st_mtime_ns}"
        for name, stamp in self.state.execute("SELECT * FROM files").fetchall():
            if stamps.get(name) == stamp:
                del stamps[name]
            else:
                self.state.execute("DELETE FROM files WHERE path = ?", [name])
                self.state.execute("DELETE FROM pieces WHERE path = ?", [name])
        names = list(stamps)
        for start in range(0, len(names), SPANS_PER_BATCH):
            files = self.spark.sparkContext.parallelize(names[start:start + SPANS_PER_BATCH])
            for listed in filter(self.is_usable,
                                 files.map(partial(list_spans, self.options.pcap_an)).collect()):
                self.state.execute("INSERT INTO files VALUES (?, ?)",
                                   [listed.name, stamps[listed.name]])
                self.state.executemany(
                    "INSERT INTO pieces VALUES (:path, :host, :run, :start_s, :span, :first_ns, "
                    ":last_ns)",
                    (row | dict(path=listed.name, start_s=row["time"] and unix_s(row["time"]))
                     for row in map(json.loads, listed.stdout.splitlines())))
        self.state.commit()

    def spans_to_export(self, run: str) -> Iterator[Span]:
        spans = self.state.execute(
            "SELECT run, span, max(host) AS host, max(path) AS path, min(start_s) AS start_s, "
            "min(first_ns) AS first_ns, max(last_ns) AS last_ns FROM pieces "
            "WHERE run = ? AND first_ns NOT NULL GROUP BY span ORDER BY span", [run]).fetchall()
        for index, span in enumerate(spans):
            name, start_s = f"{run}-{span['span']:05}", span["start_s"] or 0
            old = self.state.execute("SELECT * FROM spans WHERE name = ?", [name]).fetchone()
            is_redone = self.options.redo and start_s < self.options.redo[1] and (
                start_s + (span["last_ns"] - span["first_ns"]) / 1e9 >= self.options.redo[0])
            if old and old["settled"] and not is_redone:
                continue
            # The files of the spans on each side show pcap-an both ends of any hole between.
            paths = self.column(
                "SELECT DISTINCT path FROM pieces WHERE run = ? AND span BETWEEN ? AND ? "
                "ORDER BY 1", run, spans[max(index - 1, 0)]["span"],
                spans[min(index + 1, len(spans) - 1)]["span"])
            if span is spans[-1]:
                paths += filter(None, self.state.execute(NEXT_RUNS, dict(span)).fetchone())
            stamps = [self.column("SELECT stamp FROM files WHERE path = ?", path) for path in paths]
            inputs = hashlib.sha256(repr((paths, stamps)).encode()).hexdigest()[:32]
            window = [f"--from={span['first_ns']}ns", f"--to={span['last_ns']}ns"]
            if is_redone or not old or old["inputs"] != inputs:
                yield Span(name, [*dict.fromkeys(paths), f"--run={run}",
                                  *window * (span["last_ns"] > span["first_ns"])], inputs)

    def read(self, form: str, paths: list[Path], columns: list[dict[str, str]]) -> DataFrame:
        schema = ", ".join(f"`{column['name']}` {column['type']}" for column in columns)
        # recursiveFileLookup keeps Spark from looking for partitions in the paths.
        reader = self.spark.read.schema(schema).options(mode="FAILFAST", recursiveFileLookup=True)
        return reader.load([str(path) for path in paths], form).withColumn("date", date_of_file())

    def export_batch(self, spans: list[Span]) -> None:
        batch = uuid.uuid4().hex
        work = self.output / "_work" / batch
        work.mkdir(parents=True)
        count = min(len(spans), max(2 * self.cores, len(spans) // SPANS_PER_TASK))
        tasks = self.spark.sparkContext.parallelize([spans[i::count] for i in range(count)], count)
        results = tasks.map(partial(export_spans, self.options.pcap_an, self.views, work)).collect()
        done = {outcome.name for _, outcomes in results for outcome in outcomes
                if self.is_usable(outcome)}
        new = [path for folder, _ in results for path in folder.glob("*/*.jsonl.zst")]
        self.state.executemany(
            "INSERT INTO spans VALUES (?, ?, NULL, 0, 0) "
            "ON CONFLICT (name) DO UPDATE SET inputs = excluded.inputs",
            [(span.name, span.inputs) for span in spans if span.name in done])
        if new:
            self.write_batch(batch, work, new)
        self.state.commit()
        self.publish()

    def write_batch(self, batch: str, work: Path, new: list[Path]) -> None:
        schema = json.loads((new[0].parent.parent / "schema.json").read_text())["views"]
        ledger = self.read("json", [path for path in new if path.parent.name == "spans"],
                           schema["spans"]["columns"]).coalesce(1)
        worse, still_open, replaced = [], [], []
        for name, settled, held_ns, views in ledger.groupBy(span_name()).agg(
                F.min("settled"), F.min("dt_ns"), F.collect_set("view_name")).collect():
            old = self.state.execute("SELECT * FROM spans WHERE name = ?", [name]).fetchone()
            if (settled, held_ns) < (old["settled"], old["held_ns"]):
                print(f"{name}: kept, as the archive has less of it than before", file=sys.stderr)
                worse.append(name)
                continue
            self.views = views
            still_open += [] if settled else [name]
            replaced += [name] if old["part"] else []
            self.added += not old["part"]
            self.state.execute("INSERT OR IGNORE INTO retired SELECT ?1 WHERE ?1 NOT NULL",
                               [old["part"]])
            self.state.execute(
                "UPDATE spans SET part = ?, settled = ?, held_ns = ? WHERE name = ?",
                [f"{batch}-{'rest' if settled else 'open'}", settled, held_ns, name])
        inherited = self.files_of(self.column(
            "SELECT part FROM retired r WHERE EXISTS (SELECT 1 FROM spans WHERE part = r.part)"))

        def write(view: str) -> None:
            frames, columns = [], schema[view]["columns"]
            if paths := [path for path in new if path.parent.name == view]:
                part = F.when(span_name().isin(still_open), "open").otherwise("rest")
                frames.append(self.read("json", paths, columns).where(~span_name().isin(worse))
                              .withColumn("part", part))
            if paths := [path for path in inherited if path.parent.parent.name == view]:
                frames.append(self.read("parquet", paths, columns)
                              .where(~span_name().isin(replaced)).withColumn("part", F.lit("rest")))
            folder = work / "parquet" / view
            if frames:
                rows = frames[0].union(frames[1]) if frames[1:] else frames[0]
                rows.write.parquet(str(folder), partitionBy=["date", "part"], compression="zstd")
            if view in self.views and not any(folder.glob("date=*")):
                self.write_no_rows(folder, columns)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, schema))
        self.replaced += len(replaced)
        self.state.execute("UPDATE spans SET part = ? WHERE part IN retired", [f"{batch}-rest"])
        self.state.executemany("INSERT OR IGNORE INTO views VALUES (?)", zip(self.views))
        self.state.execute("INSERT INTO committed VALUES (?)", [batch])

    def write_no_rows(self, folder: Path, columns: list[dict[str, str]]) -> None:
        """Engines refuse to query a table that has no file, as a healthy fleet's may be."""
        if not any((self.output / folder.name / NO_DATE).glob("*-none-*.parquet")):
            nulls = [f"CAST(NULL AS {column['type']}) AS `{column['name']}`" for column in columns]
            self.spark.range(0, numPartitions=1).selectExpr(*nulls).write.parquet(
                str(folder / NO_DATE / "part=none"))

    def files_of(self, parts: list[str]) -> list[Path]:
        wanted = set(parts)
        return [path for path in (self.output.glob("*/date=*/*.parquet") if parts else ())
                if path.name.rpartition("-")[0] in wanted]

    def publish(self) -> None:
        """Old files go before new ones come, so that a reader never sees a row twice."""
        for path in self.files_of(self.column("SELECT part FROM retired")):
            path.unlink()
        for batch in self.column("SELECT batch FROM committed"):
            for path in list((self.output / "_work" / batch).glob("parquet/*/*/*/*.parquet")):
                view, date, part = path.parts[-4:-1]
                name = f"{batch}-{part.removeprefix('part=')}-{uuid.uuid4().hex[:12]}.parquet"
                (self.output / view / date).mkdir(parents=True, exist_ok=True)
                path.rename(self.output / view / date / name)
        self.state.executescript("DELETE FROM retired; DELETE FROM committed")
        shutil.rmtree(self.output / "_work", ignore_errors=True)

    def run(self) -> int:
        self.publish()
        trial = self.spark.sparkContext.parallelize([self.views], 1)
        if not all(map(self.is_usable,
                       trial.flatMap(partial(try_program, self.options.pcap_an)).collect())):
            return 2
        self.index_archive()
        spans = (span for run in self.column("SELECT DISTINCT run FROM pieces")
                 for span in self.spans_to_export(run))
        while batch := list(islice(spans, SPANS_PER_BATCH)):
            self.export_batch(batch)
        print(f"{self.added} spans added, {self.replaced} replaced")
        return 3 if self.complaints else 0


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Turns an archive of recordings into Parquet.")
    parser.add_argument("archive", metavar="ARCHIVE", type=lambda text: Path(text).resolve(),
                        help="a folder with *.pcrec files in or below it")
    parser.add_argument("output", metavar="OUTPUT", type=lambda text: Path(text).resolve(),
                        help="the folder for the Parquet files")
    parser.add_argument("--view", metavar="NAME", action="append", default=[],
                        help="write this view, not the usual ones; repeatable, and remembered")
    parser.add_argument("--redo", metavar=("FROM", "TO"), nargs=2, type=unix_s,
                        help="replay the spans between these dates or times again (ISO 8601, UTC)")
    parser.add_argument("--pcap-an", metavar="PATH", default="pcap-an",
                        help="the program, as the executors find it")
    options = parser.parse_args(words)
    if not options.archive.is_dir():
        parser.error(f"{options.archive} is not a folder")
    if options.redo and options.redo[0] >= options.redo[1]:
        parser.error("--redo: TO is not after FROM")
    if any(options.output.glob("*/date=*/*")) and not (options.output / "_state.db").exists():
        parser.error(f"{options.output} has tables but no _state.db; choose an empty folder")
    return options


def main(words: list[str]) -> int:
    """Returns 0, or 3 if some input was damaged or unusable, or 2 if nothing was done."""
    options = parse(words)
    options.output.mkdir(parents=True, exist_ok=True)
    with open(options.output / "_lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"another job is writing to {options.output}", file=sys.stderr)
            return 2
        spark = SparkSession.builder.appName("pcrec_parquet").getOrCreate()
        spark.conf.set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
        job = Job(spark, options)
        with closing(job.state):
            return job.run()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

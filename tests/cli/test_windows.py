"""--run, --host, --from and --to on each command; imports that add up; and --keep."""
import gzip
import json
import re
import sqlite3
from contextlib import closing

from tests import planted
from tests.planted import USAGE, busy_ns, usage_rows
from tests.support import FIXTURES, REPO, SECOND, Case

TOTAL = "SELECT sum(busy_ns) FROM gpu_totals"
RUNS = "SELECT host, first_ns / 1e9, duration_ns / 1e9, complete FROM recordings"


def total(start, end):
    return sum(map(busy_ns, range(start, end)))


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


class WindowCase(Case):
    def run_of(self, seconds, number=1, host="board", later_s=0, events=None):
        """A run that starts at 14:02 and later_s."""
        text = planted.run_text(seconds, run=str(number) * 32, host=host, events=events)
        for second in (0, seconds):
            text = text.replace(planted.clock(second), planted.clock(second, later_s))
        return planted.packed(self, text)

    def piece(self, path, start, end):
        piece = self.new_name(".pcrec")
        self.an("cut", path, "--from", start, "--to", end, "-o", piece)
        return piece

    def both(self, *paths):
        """The same runs as recordings and as a database."""
        db = self.new_name(".db")
        self.an("import", *paths, "-o", db)
        return list(paths), [db]


class Choosing(WindowCase):
    def test_views_and_totals_hold_only_the_window(self):
        for inputs in self.both(self.run_of(300)):
            window = [*inputs, "--from", "70s", "--to", "14:04:10"]
            self.assertEqual(self.rows(USAGE, *window), usage_rows(70, 130))
            self.assertEqual(self.value(TOTAL, *window), total(70, 130))
            self.assertEqual(self.rows(RUNS, *window), [("board", 70, 60, 1)])
            for limit, status in (total(70, 130), 0), (total(70, 130) - 1, 1):
                rule = self.write(f"SELECT * FROM gpu_totals WHERE busy_ns > {limit};")
                self.an("check", rule, *window, status=status)

    def test_each_of_many_runs_has_its_own_window_of_perf_counts(self):
        """Run N lasts N + 2 seconds, and counts N in each."""
        text = "".join(
            f'@run {n:032x} 1s\n@sample 0s run\n@file /proc/sys/kernel/hostname "h{n % 4}"\n'
            "@sample 0s pmu\n@note group/0/cpu0\ncpu: 0\nserial: 1\n"
            "event: pmu=cpu type=0 config=0x0 text=cycles\n@counts counts/0/cpu0 1 0 0 0\n" +
            "".join(f"@sample {t}s pmu\n@counts counts/0/cpu0 1 {t * SECOND} {t * SECOND} {t * n}\n"
                    for t in range(1, n + 3)) for n in range(1, 10))
        for inputs in self.both(self.write(text)):
            self.assertEqual(
                self.rows("SELECT min(t_ns), sum(count) FROM pmu_counts GROUP BY recording",
                          *inputs, "--from", "-2s", "--host", "h[013]"),
                [(n * SECOND, 2 * n) for n in (1, 3, 4, 5, 7, 8, 9)])

    def test_a_window_between_samples_is_fully_covered(self):
        for inputs in self.both(self.run_of(20)):
            self.assertEqual(self.rows("SELECT busy_ns, coverage FROM gpu_totals", *inputs,
                                       "--from", "2.5", "--to", "6.1"), [(total(3, 7), 1)])

    def test_a_window_is_clamped_with_a_notice_unless_it_is_wholly_outside(self):
        for inputs in self.both(self.piece(self.run_of(200), 50, 150)):
            for window, notice, start, end in [
                (["--from", "10", "--to", "60"], "starts at 50s", 50, 60),
                (["--from", "-1h"], "starts at 50s", 50, 150),
                (["--from", "140", "--to", "1h"], "ends at 150s", 140, 150),
                (["--from", "01:00", "--to", "23:00"], "ends at 150s", 50, 150),
                (["--from", "2026-02-01 14:03", "--to", "14:03"], "starts at 50s", 50, 60),
            ]:
                self.assertIn(notice, self.an("sql", USAGE, *inputs, *window).stderr)
                self.assertEqual(self.rows(USAGE, *inputs, *window), usage_rows(start, end))
            for window in ["--to", "40"], ["--from", "151"], ["--from", "15:00", "--to", "16:00"]:
                self.assertRefused(self.an("sql", USAGE, *inputs, *window, status=2), "outside")

    def test_the_options_choose_from_each_run(self):
        runs = [self.run_of(100, 1, "web1"), self.run_of(30, 2, "web2", later_s=60),
                self.run_of(100, 3, "db1", later_s=3600)]
        numbered = RUNS.replace("host", "recording")
        for inputs in self.both(*runs):
            for options, rows in [
                (["--from", "40", "--to", "50"], [(1, 40, 10, 1), (3, 40, 10, 1)]),
                (["--from", "14:03:10", "--to", "14:03:20"], [(1, 70, 10, 1), (2, 10, 10, 1)]),
                (["--host", "web*"], [(1, 0, 100, 1), (2, 0, 30, 1)]),
                (["--host", "*1", "--from", "-5"], [(1, 95, 5, 1), (3, 95, 5, 1)]),
                (["--run", "3"], [(3, 0, 100, 1)]),
            ]:
                self.assertEqual(self.rows(numbered, *inputs, *options), rows)
                self.assertEqual(self.value(TOTAL, *inputs, *options),
                                 sum(total(start, start + dt) for _, start, dt, _ in
                                     [map(int, row) for row in rows]))
                report = json.loads(self.an("report", "--json", *inputs, *options).stdout)
                self.assertEqual(len(report["runs"]), len(rows))
            self.assertRefused(self.an("report", *inputs, "--host", "x", status=2), "web2", "db1")
        self.an("import", *runs, "--host", "db1", "--from", 10, "--to", 20, "-o", "part.db")
        self.assertEqual(self.rows(RUNS, "part.db"), [("db1", 10, 10, 1)])

    def test_a_user_s_own_views_see_the_window(self):
        _, [db] = self.both(self.run_of(100))
        with closing(sqlite3.connect(db)) as mine:
            mine.execute("CREATE VIEW mine AS " + TOTAL)
        self.assertEqual(self.value("SELECT * FROM mine", db, "--to", 9), total(0, 9))

    def test_a_window_that_ends_in_a_long_pause_has_the_interval_that_spans_it(self):
        path = self.write("".join(
            f"@sample {t_s}s\n@fdinfo 7 app\ndrm-driver: i915\ndrm-client-id: 1\n"
            f"drm-engine-render: {t_s * SECOND // 2} ns\n" for t_s in (0, 10, 2000, 2010)))
        self.assertEqual(self.rows("SELECT t_ns, busy_ns FROM gpu_usage", path, "--to", "100s"),
                         [(0, 5 * SECOND), (10 * SECOND, 995 * SECOND)])

    def test_a_window_does_not_read_the_chunks_far_from_it(self):
        """Only a chunk that is read shows that the body of its first piece is damaged."""
        data = bytearray(self.run_of(600).read_bytes())
        data[52 + 17 + 5] ^= 1
        path = self.write(bytes(data))
        self.an("sql", USAGE, path, status=3)
        self.assertEqual(self.rows(USAGE, path, "--from", 400, "--to", 410), usage_rows(400, 410))

    def test_work_is_known_only_for_a_phase_that_lies_in_the_window(self):
        events = {10: '@mark phase "a"\n', 15: "@work work 3\n", 20: '@mark phase "b"\n',
                  25: "@work work 4\n", 30: '@mark phase "c"\n', 35: "@work work 5\n"}
        for inputs in self.both(self.run_of(50, events=events)):
            self.assertEqual(self.rows("SELECT phase, dt_ns / 1e9, work FROM phases", *inputs,
                                       "--from", 12, "--to", 40),
                             [("a", 8, None), ("b", 10, 4), ("c", 10, None)])


class Adding(WindowCase):
    def setUp(self):
        super().setUp()
        self.path, self.db = self.run_of(1800), self.dir / "runs.db"

    def add(self, start, end, *options):
        return self.an("import", self.piece(self.path, start, end), "-o", self.db, *options)

    def plant_marker(self, second):
        """Changes a stored row, which stays so until its time is replayed again."""
        with closing(sqlite3.connect(self.db)) as db, db:
            db.execute("UPDATE stored_gpu_packs SET busy_list = '1' WHERE pack_ns = ?",
                       [second * SECOND])
        return f"SELECT busy_ns FROM gpu_usage WHERE t_ns = {second * SECOND}"

    def test_only_what_is_new_is_replayed_unless_all_is_forced(self):
        self.add(0, 900)
        marker = self.plant_marker(500)
        self.add(100, 1500)
        self.assertEqual(query(self.db, marker), [(1,)])
        before = self.db.read_bytes()
        self.add(100, 1500)
        self.assertEqual(query(self.db, RUNS), [("board", 0, 1500, 1)])
        self.assertEqual(self.db.read_bytes()[100:], before[100:])
        self.add(100, 1500, "--force")
        self.assertEqual(query(self.db, USAGE), usage_rows(0, 1500))

    def test_a_hole_is_reported_until_it_is_filled(self):
        self.add(0, 400)
        self.add(1000, 1800)
        self.assertEqual(query(self.db, "SELECT t_ns / 1e9, dt_ns / 1e9, kind FROM problems"),
                         [(400, 600, "missing")])
        self.assertEqual(query(self.db, RUNS), [("board", 0, 1800, 0)])
        self.add(400, 1000)
        self.assertEqual(query(self.db, "SELECT * FROM problems"), [])
        self.assertEqual(query(self.db, RUNS), [("board", 0, 1800, 1)])
        self.assertEqual(query(self.db, TOTAL), [(total(0, 1800),)])

    def test_windows_laid_end_to_end_add_up(self):
        for start, end in (500, 700), (700, 1111), (333, 500):
            self.an("import", self.path, "--from", start, "--to", end, "-o", self.db)
        self.assertEqual(query(self.db, USAGE), usage_rows(333, 1111))
        self.assertEqual(query(self.db, RUNS), [("board", 333, 778, 1)])

    def test_an_interval_that_is_longer_than_the_margin_is_not_lost(self):
        """The run's own frames go on while the source is sampled seldom, or is blocked."""
        ticks = {t: f"@sample {t}s run\n{planted.clock(t)}" for t in range(10, 1800, 10) if t % 300}
        for step, lost in (300, ()), (5, range(605, 900, 5)):
            frames = re.split("(?=@sample )", planted.run_text(1800, step).removesuffix("@end\n"))
            timed = [(int(re.match(r"@sample (\d+)", frame)[1]), frame) for frame in frames[1:]]
            timed = [frame for frame in timed if frame[0] not in lost] + list(ticks.items())
            timed.sort(key=lambda frame: frame[0])
            self.path = planted.packed(self, frames[0] + "".join(text for _, text in timed)
                                       + "@end\n")
            self.db = self.new_name(".db")
            self.assertEqual(self.rows(USAGE, self.path, "--from", 599, "--to", 601),
                             usage_rows(600, 900, 300))
            self.add(0, 880)
            self.add(880, 1800)
            for sql in USAGE, "SELECT * FROM problems":
                self.assertEqual(query(self.db, sql), self.rows(sql, self.path))

    def test_a_damaged_copy_does_not_replace_good_rows(self):
        self.add(0, 1800)
        data = bytearray(self.path.read_bytes())
        for offset in range(len(data) // 2, len(data) // 2 + 200, 40):
            damaged = data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1:]
            self.an("import", self.write(bytes(damaged)), "-o", self.db, "--force", status=3)
            self.assertEqual(query(self.db, USAGE), usage_rows(0, 1800))

    def test_without_edges_nothing_is_doubled_and_what_is_left_out_is_named(self):
        for start, rows in (400, usage_rows(0, 1800)), (630, None):
            self.db = self.new_name(".db")
            self.add(0, 630)
            with closing(sqlite3.connect(self.db)) as db, db:
                db.execute("DELETE FROM stored_edges")
            done = self.add(start, 1800)
            self.assertEqual("is left out" in done.stderr, not rows, done.stderr)
            self.assertEqual(query(self.db, USAGE),
                             rows or usage_rows(0, 630) + usage_rows(660, 1800))
            self.assertEqual(query(self.db, "SELECT t_ns / 1e9, dt_ns / 1e9, kind FROM problems"),
                             [] if rows else [(630, 30, "missing")])
            self.assertEqual(query(self.db, TOTAL),
                             [(sum(row[2] for row in query(self.db, USAGE)),)])

    def test_a_version_1_database_gives_the_windows_of_its_recording_and_can_be_added_to(self):
        recording = FIXTURES / "format-v1.pcrec"
        old = self.write(gzip.decompress((FIXTURES / "database-v1.db.gz").read_bytes()), ".db")
        figures = ("SELECT phase, subject, metric, printf('%.9g', value) FROM summary "
                   "WHERE metric IN ('gpu_busy_ns', 'duration_ns', 'pmu_count', 'mali_total')")
        for window in ["--from", "1s"], ["--to", "1s"]:
            self.assertEqual(self.rows(figures, old, *window),
                             self.rows(figures, recording, *window))
        self.an("import", recording, "-o", old)
        self.assertEqual(self.rows(figures, old), self.rows(figures, recording))

    def test_work_that_version_1_summed_is_neither_doubled_nor_lost_by_a_later_piece(self):
        events = {second: "@work work 1\n" for second in range(5, 1800, 10)}
        events |= {second: f'@mark phase "p{second}"\n' for second in (100, 1000)}
        run = self.run_of(1800, events=events)
        migration = (REPO / "analyze/sources/run/from_version_1.sql").read_text()
        self.an("import", self.piece(run, 0, 1500), "-o", self.db)
        with closing(sqlite3.connect(self.db)) as db:
            db.executescript("DELETE FROM stored_work; DELETE FROM stored_edges;"
                             "UPDATE stored_phases SET work = dt_ns / 10000000000;"
                             "UPDATE stored_summary SET value = 150 WHERE metric = 'work';"
                             + migration[migration.index("INSERT INTO stored_work"):])
        for start, end, options in (1200, 1800, []), (0, 400, ["--force"]):
            self.an("import", run if not start else self.piece(run, start, end), "--to", end,
                    "-o", self.db, *options)
            work = "SELECT phase, value FROM summary WHERE metric = 'work' ORDER BY 1"
            self.assertEqual(query(self.db, work), [("", 180), ("p100", 90), ("p1000", 80)])

    def test_a_run_with_a_clock_years_off_costs_no_other_run_its_data(self):
        year = 365 * 86400
        for number, later_s in enumerate((0, 70 * year, 200, -3 * year), 1):
            self.an("import", self.run_of(100, number, later_s=later_s), "-o", self.db,
                    "--keep", "250s")
        self.assertEqual(query(self.db, RUNS), [("board", 50, 50, 1)] + [("board", 0, 100, 1)] * 3)

    def test_keep_drops_old_rows_and_the_file_stops_growing(self):
        sizes = []
        for end in range(200, 1801, 200):
            self.add(max(end - 450, 0), end, "--keep", "330s")
            self.assertEqual(query(self.db, USAGE), usage_rows(max(end - 330, 0), end))
            self.assertEqual(query(self.db, TOTAL), [(total(max(end - 330, 0), end),)])
            sizes.append(self.db.stat().st_size)
        self.assertLessEqual(sizes[-1], sizes[3] + 2 * 4096)

    def test_keep_says_when_it_leaves_out_all_that_an_input_has_of_a_run(self):
        newest = self.run_of(100, 1, later_s=1000)
        old, nearly_kept, partly_kept = (self.run_of(100, number, later_s=later_s)
                                         for number, later_s in ((2, 0), (3, 680), (4, 750)))
        for inputs, notice in [([newest], "^$"), ([old], "of run 22222222: it is over 5 min"),
                               ([nearly_kept], "of run 33333333"), ([partly_kept], "^$"),
                               ([old, nearly_kept, newest], "of 2 runs, such as 22222222")]:
            done = self.an("import", *inputs, "-o", self.db, "--keep", "300s")
            self.assertRegex(done.stderr, notice)
        self.assertEqual(query(self.db, RUNS), [("board", 0, 100, 1), ("board", 50, 50, 1)])

    def test_keep_counts_from_the_newest_sample_of_each_host(self):
        runs = [self.run_of(100, 1, "a"), self.run_of(100, 2, "a", later_s=500),
                self.run_of(100, 3, "a", later_s=1000), self.run_of(100, 4, "b"),
                self.run_of(100, 5, "a", later_s=-planted.UNIX_START)]
        self.an("import", runs[0], "-o", self.db)
        for _ in range(2):
            self.an("import", *runs, "-o", self.db, "--keep", "530s")
            self.assertEqual(query(self.db, RUNS), [("a", 70, 30, 1), ("a", 0, 100, 1),
                                                    ("b", 0, 100, 1), ("a", 0, 100, 1)])
        self.assertRefused(self.an("import", *runs, "-o", self.db, "--keep", "x", status=2),
                           "--keep")

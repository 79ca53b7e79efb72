"""The view `findings`, what a report says it checked, and the close-ups."""
import gzip
import re
import sqlite3
from contextlib import closing

from tests.planted_report import Client, Port, ReportCase
from tests.support import FIXTURES, SECOND

COLUMNS = "t_ns", "dt_ns", "rule", "severity", "subject", "title", "detail"
FINDINGS = f"SELECT {', '.join(COLUMNS)} FROM findings"


def saturated_between(start, end):
    return Client(10, "game", {"gfx": lambda t: 1 if start <= t < end else 0.3})


class View(ReportCase):
    def test_it_holds_what_the_report_leads_with_for_every_fixture(self):
        found = 0
        for path in sorted([*FIXTURES.glob("*.pcrec"), *FIXTURES.glob("*.txt")]):
            with self.subTest(path.name):
                told = [tuple(finding[name] for name in COLUMNS)
                        for finding in self.findings(path, status=(0, 3))]
                self.assertEqual(self.rows(FINDINGS, path, status=(0, 3)), told)
                found += len(told)
        self.assertGreater(found, 5)

    def test_an_import_stores_it_for_a_stock_sqlite(self):
        path = self.database(self.gpu([saturated_between(10, 20)], 30))
        with closing(sqlite3.connect(path)) as db:
            rows = db.execute("SELECT t_ns, dt_ns, rule, severity FROM findings").fetchall()
        self.assertEqual(rows, [(10 * SECOND, 10 * SECOND, "engine_saturated", "limit")])

    def test_importing_more_of_a_run_renews_it(self):
        whole = self.gpu([saturated_between(10, 20)], 30)
        self.an("cut", whole, "--to", "8s", "-o", "start.pcrec")
        path = self.database("start.pcrec")
        self.assertEqual(self.rows("SELECT rule FROM findings", path), [])
        self.an("import", whole, "-o", path)
        self.assertEqual(self.rows("SELECT rule FROM findings", path), [("engine_saturated",)])

    def test_a_database_from_before_the_view_has_its_findings_too(self):
        path = self.write(gzip.decompress((FIXTURES / "database-v1.db.gz").read_bytes()), ".db")
        rules = "SELECT rule FROM findings WHERE recording = 1 AND severity = 'fault'"
        self.assertIn(("device_fault",), self.rows(rules, path))
        self.an("import", FIXTURES / "two-pastes.txt", "-o", path)
        with closing(sqlite3.connect(path)) as db:
            self.assertIn(("device_fault",), db.execute(rules).fetchall())

    def test_findings_of_another_release_are_made_anew_without_changing_the_file(self):
        path = self.database(self.gpu([saturated_between(10, 20)], 30))
        with closing(sqlite3.connect(path)) as db:
            db.executescript("DELETE FROM stored_findings; UPDATE stored_judged SET basis = 'old'")
        before = path.read_bytes()
        self.assertEqual(self.rows("SELECT rule FROM findings", path), [("engine_saturated",)])
        self.assertEqual(path.read_bytes(), before)

    def test_a_rule_of_check_can_forbid_them(self):
        rule = self.write("SELECT title FROM findings WHERE severity IN ('fault', 'limit')", ".sql")
        self.an("check", rule, self.gpu([saturated_between(0, 0)], 30))
        done = self.an("check", rule, self.gpu([saturated_between(10, 20)], 30), status=1)
        self.assertIn("was saturated", done.stdout)

    def test_they_are_slices_of_the_trace(self):
        trace = self.an("export", self.gpu([saturated_between(10, 20)], 30), "--perfetto", "-",
                        binary=True).stdout
        self.assertIn(b"The gfx engine of 0000:03:00.0 was saturated", trace)


class Checked(ReportCase):
    def test_a_calm_report_says_what_was_checked_and_what_was_not_measured(self):
        path = self.gpu([Client(10, "game", {"gfx": 0.3})], 30)
        run = self.report(path)
        self.assertLessEqual({"GPU load", "GPU memory"}, set(run["checked"]))
        self.assertIn("GPU clocks", run["not_checked"])
        self.assertRegex(self.an(path).stdout, r"No fault or limit was found in: GPU load.*\.\n"
                                               r"  Not checked, as not measured: GPU load of no")

    def test_a_machine_without_a_gpu_hears_nothing_of_one(self):
        self.assertNotIn("GPU", self.an(self.pcie([Port(0, 0x17, "eth0", 1e8)])).stdout)


class CloseUps(ReportCase):
    def test_a_short_finding_in_a_long_run_is_shown_sample_by_sample_with_what_changed(self):
        quiet = Client(11, "idler", {"video": 0.2}, fd=4)
        clock = Client(10, "game", {"gfx": lambda t: 1 if 3000 <= t < 3020 else 0.3},
                       hz=lambda t: 500_000_000 if 3000 <= t < 3020 else 900_000_000)
        text = self.an(self.gpu([clock, quiet], 7200), env={"COLUMNS": "80"}).stdout
        close_up = re.search(r"was saturated\n(?:  \S.*\n)+((?:    .*\n)+)", text)[1]
        first, *others, axis = close_up.splitlines()
        # 20 s at 100 %, between 30 s and 31 s at 30 %.
        before, during, after = re.fullmatch(r" +gfx +(▂+).?(▇+).?(▂+) +100 %", first).groups()
        self.assertAlmostEqual(len(during) / len(before + during + after), 20 / 81, delta=0.05)
        self.assertIn("GPU clock", "".join(others))
        self.assertNotIn("video", close_up)
        self.assertEqual(axis.split(), "49 min 30 s 50 min 51 s".split())

    def test_a_constant_level_does_not_look_saturated(self):
        text = self.an(self.gpu([Client(10, "game", {"gfx": 0.3}, hz=500_000_000)], 30)).stdout
        self.assertRegex(text, r"GPU clock +▄+ +500 MHz")

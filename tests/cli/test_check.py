"""pcap-an check: how rules are parsed and judged, and which inputs must never pass."""
import gzip

from tests import planted
from tests.benchmark_run import Phase, benchmark_run
from tests.frame_loop import FrameLoops
from tests.support import FIXTURES, Case

HOLDS = "SELECT comm FROM gpu_totals WHERE utilization > 0.6;\n"
BROKEN = "SELECT comm, utilization FROM gpu_totals WHERE utilization > 0.4;\n"
NO_ROWS = "SELECT 1 FROM gpu_clients WHERE comm = 'absent';\n"
ROWS = "SELECT 1 FROM gpu_clients WHERE comm = 'game';\n"


class Check(Case):
    def setUp(self):
        super().setUp()
        self.input = self.write(benchmark_run(Phase({"game": .5})))

    def check(self, status, rules, *inputs):
        return self.an("check", self.write(rules, ".sql"), *inputs or [self.input], status=status)

    def test_prints_the_violating_rows_and_runs_every_rule(self):
        done = self.check(1, f"-- Heading\n\n-- Under 40 %\n{BROKEN}\n{HOLDS}")
        self.assertRegex(done.stdout, r"FAIL +\S+:4: Under 40 %\n.*\n.*\ngame +0.5\n\n"
                                      r"ok +\S+:6: SELECT comm.*\nFAILED: 1 of 2 rules")
        self.check(0, HOLDS + HOLDS.rstrip(";\n"))

    def test_expect_rows_is_recognized_in_any_spelling(self):
        for comment in ("-- expect rows", "--EXPECT  Rows ", "\t--\texpect-rows: it ran",
                        "/* expect rows */", "-- expect\u00a0rows", "-- expect rows\n-- why\n",
                        "-- why\n-- expect rows"):
            with self.subTest(comment):
                self.check(0, f"{comment}\n{ROWS}{HOLDS}")
                self.check(1, f"{HOLDS}{comment}\n{NO_ROWS}")

    def test_similar_text_is_not_taken_for_a_directive(self):
        self.check(0, "-- expect no rows\n" + NO_ROWS)
        self.check(0, "SELECT 1 WHERE '\n-- expect rows\n;' = '';")

    def test_a_stray_directive_is_an_error(self):
        for rules in (NO_ROWS.rstrip() + " -- expect rows\n" + ROWS, NO_ROWS + "-- expect rows\n",
                      NO_ROWS.replace(";", " -- expect rows\n;"), "-- expects rows\n" + NO_ROWS,
                      "-- expect row\n" + NO_ROWS,
                      "-- expect rows\nCREATE TEMP VIEW v AS SELECT 1;\n" + NO_ROWS):
            with self.subTest(rules):
                self.assertIn("expect", self.check(2, rules).stderr)

    def test_accepts_crlf_and_bom_but_refuses_utf16_and_nul(self):
        for newline in ("\r\n", "\r"):
            for status, rule in ((0, ROWS), (1, NO_ROWS)):
                self.check(status, "\ufeff" + f"-- expect rows\n{rule}".replace("\n", newline))
        self.assertRefused(self.check(2, BROKEN.encode("utf-16")), "UTF-8")
        self.assertRefused(self.check(2, HOLDS + "\0" + BROKEN), "UTF-8")

    def test_a_file_without_rules_is_an_error(self):
        for rules in ("", "\n;\n", "-- " + BROKEN, f"/* {BROKEN} */", "CREATE TEMP TABLE t (a);"):
            self.assertRefused(self.check(2, rules), "no rule")

    def test_an_unclosed_comment_is_an_error(self):
        for rules in (f"{HOLDS}/* why\n{BROKEN}", f"{HOLDS[:-2]} /* why;\n{BROKEN}"):
            self.assertIn("never closed", self.check(2, rules).stderr)

    def test_mistakes_name_their_line(self):
        for rule in ("SELECT * FROM gpu_total;", 'SELECT * FROM gpu_totals WHERE "utilisation" < 0',
                     "SELEC 1;", "SELECT 1 WHERE 1 > :limit", "DELETE FROM stored_summary;"):
            self.assertRegex(self.check(2, f"{HOLDS}\n-- Why\n{rule}").stderr, r"\.sql:4: ")

    def test_rules_can_use_temporary_views(self):
        self.check(1, f"CREATE TEMP VIEW hogs AS {BROKEN}SELECT * FROM hogs;")

    def test_run_option_limits_the_rules_to_one_run(self):
        self.an("import", self.input, self.write(benchmark_run(Phase({"game": .9}))), "-o", "a.db")
        busy = self.value("SELECT recording FROM gpu_totals WHERE utilization > 0.6", "a.db")
        self.check(1, HOLDS, "a.db")
        self.check(1, HOLDS, "a.db", "--run", busy)
        self.check(0, HOLDS, "a.db", "--run", 3 - busy)
        self.check(2, HOLDS, "a.db", "--run", 3)

    def test_unfinished_or_empty_recordings_never_pass(self):
        good = self.dir / "good.pcrec"
        self.an("pack", self.input, "-o", good)
        self.check(0, NO_ROWS, good)
        unfinished, empty = self.write(good.read_bytes()[:-1]), self.write("@sample 0s\n")
        self.check(3, NO_ROWS, unfinished)
        self.check(3, NO_ROWS, empty)
        self.check(3, NO_ROWS, good, empty)
        self.an("import", unfinished, "-o", "runs.db")
        self.check(3, NO_ROWS, "runs.db")

    def test_a_rule_about_what_is_not_known_does_not_pass(self):
        blind = self.write(benchmark_run(Phase({"game": None}), driver="panfrost"))
        self.assertIn("profiling", self.check(3, HOLDS, blind).stderr)
        self.check(3, "-- allow unknown\n" + HOLDS, blind)
        self.check(3, "SELECT * FROM PCIE_LINKS WHERE utilization > 0.9")
        self.check(3, "SELECT * FROM summary WHERE metric = 'pcie_bytes' AND value > 1e9")
        self.check(0, "SELECT * FROM problems -- not pcie_links")
        self.check(3, "SELECT '--' FROM pcie_links")
        self.check(3, "-- Allow unknown programs 60 %\n" + HOLDS, blind)
        self.assertRegex(self.check(3, f"CREATE TEMP VIEW v AS {HOLDS}SELECT * FROM v",
                                    blind).stdout, "unknown .*FROM v")

    def test_no_view_passes_unless_it_was_measured(self):
        bare = self.write("@sample 0s run\n@sample 1s run\n")
        views = [line.split()[0] for line in self.an("views").stdout.splitlines()[2:-2]]
        for form in ("SELECT 1 FROM {} WHERE recording < 0", "SELECT 1 FROM {} LIMIT 0"):
            rules = "".join(f"-- allow unknown: {view}\n{form.format(view)};\n" for view in views)
            passed = [line.split()[-1] for line in self.check(3, rules, bare).stdout.splitlines()
                      if line.startswith("ok")]
            self.assertEqual(set(passed), {"recordings", "problems", "summary"})

    def test_a_view_that_is_rightly_empty_passes(self):
        idle = self.write("@sample 0s gpu\n@sample 1s gpu\n")
        self.check(0, "SELECT * FROM gpu_clients; SELECT * FROM problems WHERE kind = 'x'", idle)

    def test_a_column_without_any_value_passes_no_rule_that_it_decides(self):
        for rule in ("SELECT comm FROM gpu_totals WHERE cycles > 1e9",
                     "SELECT cycles AS c FROM gpu_totals WHERE c > 1e9",
                     "SELECT sum(cycles) FROM gpu_usage GROUP BY comm HAVING sum(cycles) > 1e9",
                     "WITH t AS (SELECT * FROM gpu_totals) SELECT 1 FROM t WHERE cycles > 1e9",
                     "CREATE TEMP VIEW t AS SELECT * FROM gpu_totals;\n"
                     "SELECT 1 FROM t WHERE cycles > 1e9"):
            for options in ([], ["--run", 1]):
                done = self.check(3, "-- allow unknown\n" + rule, self.input, *options)
                self.assertRegex(done.stderr, r"no value of gpu_\w+\.cycles")
        for options in ([], ["--run", 1]):
            self.check(0, "SELECT * FROM gpu_totals WHERE utilization > 0.6 ORDER BY cycles;"
                          "SELECT cycles FROM gpu_usage WHERE utilization > 0.6;"
                          "SELECT 1 FROM gpu_totals WHERE cycles IS NULL AND busy_ns > 1e10",
                       self.input, *options)

    def test_a_metric_without_any_value_passes_no_rule(self):
        for metric in ("gpu_cycles", "pcie_bytes", "work", "recorder_cpu_ns"):
            rule = f"SELECT * FROM summary WHERE metric = '{metric}' AND value > 1e9;"
            self.check(3, f"-- allow unknown\n{rule}")
            self.check(3, f"CREATE TEMP VIEW v AS {rule}\n-- allow unknown\nSELECT * FROM v")

    def test_a_finding_cannot_be_ruled_out_without_its_source(self):
        self.check(0, "SELECT * FROM findings WHERE rule = 'engine_saturated'")
        self.check(3, "SELECT * FROM findings WHERE rule = 'link_saturated'")

    def test_every_run_must_have_measured_it(self):
        rule = "-- allow unknown\nSELECT 1 FROM gpu_totals WHERE cycles > 1e12"
        mali = self.write(str(FrameLoops("panfrost").play(1)))
        self.check(0, rule, mali)
        self.check(3, rule, mali, self.input)

    def test_a_program_has_zeros_in_the_phases_that_it_missed(self):
        recording = FrameLoops()
        for name in ("first", "second"):
            recording.mark(name)
            recording.play(3, exits=True, comm=name)
        done = self.check(1, "SELECT phase, value FROM summary WHERE subject = 'first/render' "
                             "AND metric = 'gpu_busy_ns' AND value < 1e9",
                          self.write(str(recording)))
        self.assertRegex(done.stdout, r"--\nsecond +0\n\n")

    def test_run_option_works_on_a_database_of_version_1(self):
        old = self.write(gzip.decompress((FIXTURES / "database-v1.db.gz").read_bytes()), ".db")
        self.check(0, "SELECT * FROM gpu_totals WHERE busy_ns > 1e12", old, "--run", 1)
        self.check(1, "SELECT * FROM summary WHERE value > 1", old, "--run", 1)

    def test_a_phase_whose_end_was_dropped_does_not_pass(self):
        text = planted.run_text(100, events={2: '@mark phase "load"\n', 50: "DROPPED"}).replace(
            "@sample 50s run\nDROPPED", '@sample 50s run carried dropped\n@mark phase "b"\n')
        path = self.write(text)
        for rule in ("summary WHERE metric = 'duration_ns' AND value", "phases WHERE dt_ns",
                     "summary WHERE metric = 'gpu_busy_ns' AND value"):
            done = self.check(3, f"SELECT * FROM {rule} > 200e9;", path)
            self.assertIn("phase load", done.stderr)

    def test_partly_measured_figures_need_allow_unknown(self):
        def blind(seconds):
            return self.write(benchmark_run(
                Phase({"game": .5}, seconds=50, name="load"),
                Phase({"game": None}, seconds=seconds, name="draw"), driver="panfrost"))
        under = "SELECT 1 FROM summary WHERE subject = 'game/render' AND value < 1e11"
        self.check(3, "SELECT 1 FROM summary WHERE subject = 'game/render' AND value > 1e11",
                   blind(10))
        self.check(3, f"-- expect rows\n{under}", blind(10))
        self.check(0, f"-- expect rows, allow unknown\n{under}", blind(10))
        self.check(0, "SELECT 1 FROM summary WHERE metric = 'duration_ns' AND value > 1e11",
                   blind(10))
        self.check(0, HOLDS, blind(1))
        self.assertIn("0 % of phase draw", self.check(
            3, "SELECT 1 FROM summary WHERE phase = 'draw' AND metric = 'gpu_busy_ns' "
               "AND value > 1e9", blind(1)).stderr)

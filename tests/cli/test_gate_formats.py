"""--json, --markdown and --junit of diff and check."""
import json
import re
from xml.etree import ElementTree

from tests.frame_loop import FrameLoops
from tests.support import Case

HOSTILE = "<b>`|&\"'@me"
PHASE = b"![x](y)\x1b\n# \xff\xef\xbf\xbf]]>"
RULES = """-- expect rows: it ran
SELECT 1 FROM gpu_totals;
-- Under <30 %> | `x`
SELECT comm, round(utilization, 1) AS share, NULL AS n FROM gpu_totals WHERE utilization > 0.3;
-- No traffic
SELECT 1 FROM pcie_links;
"""


class Formats(Case):
    def run_of(self, job_ms):
        recording = FrameLoops(mhz=500)
        recording.mark(PHASE)
        return self.write(str(recording.play(2, job_ms=job_ms, comm=HOSTILE)))

    def diff(self, status, *options, job_ms=10):
        return self.an("diff", "--base", self.run_of(8), self.run_of(job_ms), "--fail-over", 10,
                       *options, status=status)

    def check(self, status, *options, rules=RULES):
        return self.an("check", self.write(rules, ".sql"), self.run_of(8), *options, status=status)

    def cases(self):
        """The name of each case in out.xml, with its failure or error."""
        suite = ElementTree.parse(self.dir / "out.xml").getroot()[0]
        for count, tag in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
            self.assertEqual(int(suite.get(count)), len(suite.findall(tag)))
        return {case.get("name"): case.find("*") for case in suite}

    def assertOnlyText(self, markdown):
        """Outside code spans stand only our own words, and no cell is split."""
        self.assertRegex(re.sub(r"`[^`\n]+`", "", markdown), r"\A[\w\s#*|:,.%-]*\Z")
        self.assertNotRegex(markdown, r"(?m)^# |\x1b")
        for table in re.findall(r"(?m)(?:^\|.*\n)+", markdown):
            self.assertEqual(len({line.count("|") for line in table.splitlines()}), 1, table)

    def test_diff_as_json(self):
        result = json.loads(self.diff(1, "--json").stdout)
        self.assertEqual((result["verdict"], result["status"], result["threshold"]),
                         ("failed", 1, .1))
        self.assertAlmostEqual(result["smallest_rise"], .1)
        row = next(row for row in result["figures"] if row["metric"] == "gpu_busy_ns")
        self.assertEqual([row[key] for key in ("phase", "subject", "base", "new", "change",
                                               "per_work", "new_clock_hz", "verdict")],
                         [None, f"{HOSTILE}/render", 8e6, 1e7, .25, True, 5e8, "failed"])

    def test_diff_without_a_threshold_has_no_verdict_to_give(self):
        runs = "--base", self.run_of(8), self.run_of(10)
        result = json.loads(self.an("diff", *runs, "--json").stdout)
        self.assertEqual({row["verdict"] for row in [result, *result["figures"]]}, {None})
        self.assertRefused(self.an("diff", *runs, "--junit", "out.xml", status=2), "--fail-over")

    def test_diff_as_markdown(self):
        out = self.diff(1, "--markdown").stdout
        self.assertRegex(out, r"\*\*FAILED at 10 %(.|\n)*`8 ms` \| `10 ms` \| `\+25.0 %`.*`FAIL`")
        self.assertOnlyText(out)

    def test_diff_as_junit(self):
        self.assertIn("FAILED at 10 %", self.diff(1, "--junit", "out.xml").stdout)
        cases = self.cases()
        self.assertIn("8 ms to 10 ms", cases[f"{HOSTILE}/render gpu_busy_ns"].get("message"))
        self.assertIsNone(cases["run duration_ns"])
        self.diff(0, "--junit", "out.xml", job_ms=8)
        self.assertEqual(set(self.cases().values()), {None})

    def test_each_format_says_why_there_is_no_verdict(self):
        options = "--metric", "*/render", "--metric", "nil"
        done = self.diff(3, *options, "--json", "--junit", "out.xml", job_ms=8)
        self.assertIn("nil matches no", json.loads(done.stdout)["notes"][0])
        self.assertEqual(self.cases()["verdict"].tag, "error")
        self.assertIn("nil matches no", self.cases()["verdict"].text)
        self.assertIn("nil matches no", self.diff(3, *options, "--markdown").stdout)

    def test_check_as_json(self):
        rules = json.loads(self.check(1, "--json").stdout)["rules"]
        self.assertEqual([(rule["line"], rule["verdict"]) for rule in rules],
                         [(2, "passed"), (4, "failed"), (6, "no_verdict")])
        self.assertEqual((rules[1]["columns"], rules[1]["rows"]),
                         (["comm", "share", "n"], [[HOSTILE, .4, None]]))
        self.assertIn("pcie_links", rules[2]["reason"])

    def test_check_keeps_a_hundred_rows_and_counts_all(self):
        many = "WITH n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < 150) SELECT i FROM n"
        rule, = json.loads(self.check(1, "--json", rules=many).stdout)["rules"]
        self.assertEqual((rule["row_count"], len(rule["rows"])), (150, 100))
        self.assertIn("And 50 more", self.check(1, "--markdown", rules=many).stdout)
        self.assertEqual(re.findall(r"(?m)^ *(\d+)$", self.check(1, "--junit", "out.xml",
                                                                 rules=many).stdout),
                         [str(i) for i in range(1, 151)])

    def test_check_as_markdown_and_junit(self):
        out = self.check(1, "--markdown", "--junit", "out.xml").stdout
        self.assertIn("**FAILED: 1 of 3 rules**", out)
        self.assertOnlyText(out)
        cases = self.cases()
        self.assertIsNone(cases["it ran (line 2)"])
        self.assertIn(f"{HOSTILE} | 0.4 | NULL", cases["Under <30 %> | `x` (line 4)"].text)
        self.assertEqual(cases["No traffic (line 6)"].tag, "error")

    def test_junit_replaces_no_other_file_and_formats_do_not_mix(self):
        (self.dir / "out.xml").write_text("<testsuites>someone else's</testsuites>")
        self.assertIn("--force", self.check(2, "--junit", "out.xml").stderr)
        self.check(1, "--junit", "out.xml", "--force")
        self.assertRefused(self.check(2, "--json", "--markdown"), "does not go with")
        self.assertRefused(self.diff(2, "--junit", "-"), "needs a file")

"""A new source is its own two folders and one line in format/sources.def.

This follows the steps in docs/architecture.md: it adds tests/toy to a copy of the tree, builds
both programs, and uses them.
"""
import gzip
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.support import FIXTURES, REPO, SANITIZED, SECOND, Case


def knocking(counts):
    """The text form of a run in which the door's counter has these values, a second apart."""
    return "".join(f"@sample {t}s toy\n@file /sys/class/door/knocks\n{count}\n"
                   for t, count in enumerate(counts))


@unittest.skipIf(SANITIZED, "it builds its own programs, which have no sanitizer")
class ToySource(Case):
    @classmethod
    def setUpClass(cls):
        tree = Path(tempfile.mkdtemp(prefix="pcap-toy-"))
        cls.addClassCleanup(shutil.rmtree, tree)
        shutil.copy(REPO / "Makefile", tree)
        for folder in "format", "capture", "analyze":
            shutil.copytree(REPO / folder, tree / folder)
        for folder in "capture", "analyze":
            shutil.copytree(REPO / "tests/toy" / folder, tree / folder / "sources/toy")
        sources = tree / "format/sources.def"
        number = len(re.findall(r"^SOURCE\(", sources.read_text(), re.M)) + 1
        sources.write_text(sources.read_text() + f"SOURCE({number}, TOY, toy)\n")
        # The make that runs the tests must not pass its own variables on to this one.
        env = {name: value for name, value in os.environ.items()
               if name not in ("MAKEFLAGS", "MFLAGS", "BUILD")}
        done = subprocess.run(["make", "-j2", "CFLAGS=-O0", "WERROR=1"], cwd=tree, env=env,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == 0, done.stdout
        cls.build = tree / "build"

    def an(self, *args, **options):
        return self.run_program(self.build / "pcap-an", *args, **options)

    def rec(self, *args, **options):
        return self.run_program(self.build / "pcap-rec", *args, **options)

    @unittest.skipUnless(shutil.which("clang-tidy"), "needs clang-tidy")
    def test_it_passes_the_linter(self):
        tree = self.build.parent
        self.run_program("clang-tidy", "--quiet", f"--config-file={REPO / '.clang-tidy'}",
                         *tree.glob("*/sources/toy/*.c"), "--", "-I.", "-Ibuild", "-D_GNU_SOURCE",
                         "-std=gnu11", cwd=tree)

    def test_the_recorder_offers_and_records_it(self):
        machine = self.tree()
        self.assertIn("toy", self.rec("--help").stdout)
        self.assertRegex(self.rec("--root", machine.path, "--list").stdout, "toy +no +no door")
        machine.file("/sys/class/door/knocks", "10\n")
        recording = self.record("--root", machine.path, "-s", "toy", "--", "sh", "-c",
                                'echo 17 1<>"$0"', machine.place("/sys/class/door/knocks"))
        self.assertEqual(self.value("SELECT sum(knocks) FROM toy_knocks", recording), 7)

    def test_it_imports_into_the_frozen_version_1_database(self):
        db = self.write(gzip.decompress((FIXTURES / "database-v1.db.gz").read_bytes()), ".db")
        self.assertEqual(self.rows("SELECT * FROM toy_knocks", db), [])
        self.an("import", self.write(knocking([0, 1, 11, 21, 22])), "-o", db)
        self.assertEqual(self.rows("SELECT recording, knocks FROM toy_knocks", db),
                         [(2, 1), (2, 10), (2, 10), (2, 1)])
        self.assertEqual(self.value("SELECT value FROM summary WHERE metric = 'toy_knocks'", db),
                         22)
        self.assertEqual(self.value("SELECT busy_ns FROM gpu_totals WHERE engine = 'render'", db),
                         25 * SECOND)

    def test_the_report_has_its_section_finding_and_problem(self):
        text = knocking([0, 1, 11, 21, 22, 0])
        [run] = json.loads(self.an("report", "--json", self.write(text)).stdout)["runs"]
        self.assertEqual(run["sections"]["toy"], [{"knocks_per_s": 22 / 4}])
        self.assertEqual([(f["rule"], f["title"], f["t_ns"], f["dt_ns"]) for f in run["findings"]],
                         [("hammering", "Someone hammered at the door", SECOND, 2 * SECOND),
                          ("not_measured", "Some knocks were not counted", 4 * SECOND, SECOND)])

    def test_the_gates_know_its_metric(self):
        base, doubled = self.write(knocking([0, 5, 10])), self.write(knocking([0, 10, 20]))
        self.an("diff", "--base", base, base, "--fail-over", "10")
        self.assertRegex(self.an("diff", "--base", base, doubled, "--fail-over", "10",
                                 status=1).stdout, r"door +toy_knocks +10 +20 .*FAIL")
        rule = self.write("SELECT * FROM toy_knocks WHERE knocks > 7;", ".sql")
        self.an("check", rule, base)
        self.an("check", rule, doubled, status=1)
        self.assertIn("no row in toy_knocks at all",
                      self.an("check", rule, FIXTURES / "two-pastes.txt", status=3).stderr)

    def test_the_catalog_the_trace_and_a_redacted_cut_have_it(self):
        recording = self.write(knocking([0, 5, 10]))
        self.assertRegex(self.an("views", "toy_knocks").stdout, "per_s +1/s +The same")
        self.assertIn(b"Knocks at the door",
                      self.an("export", recording, "--perfetto", "-", binary=True).stdout)
        for _ in range(2):
            self.an("export", recording, "--prometheus", "toy.prom")
            self.assertIn("\npcrec_toy_knocks_total 10\n", (self.dir / "toy.prom").read_text())
        self.an("cut", recording, "--redact", "-o", "redacted.pcrec")
        self.assertEqual(self.value("SELECT sum(knocks) FROM toy_knocks", "redacted.pcrec"), 10)

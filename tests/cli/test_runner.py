"""tests/run.py, copied into a scratch folder with made-up test files."""
import shutil
import sys

from tests.support import REPO, Case

GOOD = """import unittest
class Good(unittest.TestCase):
    def test_wanted(self): pass
    def test_other(self): self.fail()
"""


class Runner(Case):
    def run_files(self, only, status, **files):
        """Returns what the runner prints for files named test_KEY.py."""
        folder = self.new_name("-repo") / "tests"
        (folder / "cli").mkdir(parents=True)
        for name in "__init__.py", "run.py", "support.py":
            shutil.copy(REPO / "tests" / name, folder)
        for name, text in files.items():
            (folder / f"cli/test_{name}.py").write_text(text)
        return self.run_program(sys.executable, folder / "run.py", "--only", only, "cli",
                                status=status).stdout

    def test_a_pattern_selects_tests_by_name(self):
        self.assertIn("1 passed, 0 failed, 0 skipped", self.run_files("wanted", 0, good=GOOD))

    def test_a_pattern_that_matches_nothing_fails_the_run(self):
        self.assertIn("0 passed, 0 failed, 0 skipped", self.run_files("absent", 1, good=GOOD))

    def test_a_file_that_cannot_be_imported_fails_the_run_whatever_the_pattern(self):
        for text, error in [("from tests.support import absent", "ImportError"),
                            ("def (", "SyntaxError"), ("absent", "NameError"),
                            ("raise SystemExit(0)", "SystemExit")]:
            with self.subTest(error):
                out = self.run_files("wanted", 1, good=GOOD, broken=text)
                self.assertRegex(out, f"(?s)FAIL tests/cli/test_broken.py.*{error}")
                self.assertIn("1 passed, 1 failed, 0 skipped", out)

    def test_a_file_that_skips_itself_is_listed_with_its_reason(self):
        out = self.run_files("wanted", 0, good=GOOD,
                             skipped="import unittest; raise unittest.SkipTest('no hardware')")
        self.assertIn("SKIP tests.cli.test_skipped: no hardware", out)

"""When an allocation fails, pcap-an says so, exits with 2 and leaves no half-written file."""
import random
import sqlite3
import unittest
from contextlib import closing

from tests.support import FIXTURES, SANITIZED, Case, preload

RECORDING = FIXTURES / "format-v1.pcrec"  # it has every source
TRIALS = 60


def rows_of(path):
    with closing(sqlite3.connect(path)) as db:
        return sorted(db.iterdump())


@unittest.skipIf(SANITIZED, "the sanitizer replaces malloc() itself")
class FailedAllocation(Case):
    def check(self, *command, start=None, read=lambda path: path.read_bytes()):
        """Fails allocations at random. The file "out" must then be right, or as it was before."""
        out = self.dir / "out"

        def attempt(**variables):
            out.unlink(missing_ok=True)
            if start:
                out.write_bytes(start)
            return self.an(*command, env=preload("failing_malloc", **variables), status=(0, 2))
        allocations = int(attempt(COUNT_ALLOCATIONS="1").stderr.split()[-1])
        right, refused = read(out), 0
        for number in random.Random(1).sample(range(1, allocations), TRIALS):
            with self.subTest(allocation=number):
                done = attempt(FAIL_ALLOCATION=str(number))
                if not done.returncode:  # SQLite and libc can do without some of theirs
                    self.assertTrue(read(out) == right, "it succeeded with a wrong result")
                    continue
                refused += 1
                self.assertRegex(done.stderr, "out of memory|Cannot allocate memory")
                self.assertEqual([path.read_bytes() for path in self.dir.glob("out*")],
                                 [start] if start else [])
        self.assertGreater(refused, TRIALS // 2)

    def test_an_import_into_a_new_database(self):
        self.check("import", RECORDING, "-o", "out", read=rows_of)

    def test_an_import_into_an_existing_database(self):
        self.an("import", FIXTURES / "two-pastes.txt", "-o", "old.db")
        self.check("import", RECORDING, "-o", "out", start=(self.dir / "old.db").read_bytes(),
                   read=rows_of)

    def test_a_report(self):
        self.check("report", RECORDING, "--html", "out")

    def test_a_trace(self):
        self.check("export", RECORDING, "--perfetto", "out")

    def test_a_redacted_cut(self):
        self.check("cut", RECORDING, "--redact", "-o", "out",
                   read=lambda path: self.an("dump", path).stdout)

"""What a release wrote stays readable. If a test here fails, mend the code and not the fixture."""
import gzip
import hashlib

from tests import reference_reader
from tests.support import FIXTURES, Case

FIRST, SECOND = FIXTURES / "format-v1.pcrec", FIXTURES / "sources-v2.pcrec"
# For each version of the database, a recording and that version's import of it.
RELEASED = {
    1: (FIRST, FIXTURES / "database-v1.db.gz"),
    2: (SECOND, FIXTURES / "database-v2.db.gz"),
}
DIGESTS = {
    "format-v1.pcrec": "63b7a8124c3476e5",
    "database-v1.db.gz": "f62958b0c14b7a21",
    "sources-v2.pcrec": "5f2bd1297b22ee1e",
    "database-v2.db.gz": "8cff16cf0f3c4cc8",
}


def frozen_database(version):
    return gzip.decompress(RELEASED[version][1].read_bytes())


class Recordings(Case):
    def test_the_files_were_not_regenerated(self):
        self.assertEqual({name: hashlib.sha256((FIXTURES / name).read_bytes()).hexdigest()[:16]
                          for name in DIGESTS}, DIGESTS)

    def test_the_first_has_every_kind_and_flag_and_the_sources_of_version_1(self):
        frames = list(reference_reader.frames(FIRST.read_bytes()))
        self.assertEqual({frame.source for frame in frames}, set(range(6)))
        self.assertEqual({record.kind for frame in frames for record in frame.records},
                         set(range(10)))
        self.assertEqual({frame.flags for frame in frames}, {0, 1, 2, 2 | 4})
        self.an("verify", FIRST)

    def test_the_second_has_the_sources_that_came_later(self):
        frames = reference_reader.frames(SECOND.read_bytes())
        self.assertEqual({frame.source for frame in frames}, {0, 1, 2, 6, 7, 8})
        self.an("verify", SECOND)


class Databases(Case):
    def test_each_gives_the_planted_answers(self):
        for version, (recording, _) in RELEASED.items():
            with self.subTest(version):
                done = self.an("sql", "--csv", "--", recording.with_suffix(".sql").read_text(),
                               self.write(frozen_database(version), ".db"))
                self.assertEqual(done.stdout, recording.with_suffix(".expected").read_text())

    def assertServesEverySubcommand(self, version, pid, engine, busy_ns):
        """The other arguments are what was planted for the process `game`."""
        db = self.write(frozen_database(version), ".db")
        self.assertRegex(self.an("report", db).stdout, rf"game +{pid} +(\S+ )?{engine}")
        self.an("export", db, "--perfetto", "trace")
        self.assertIn(f"game/{engine}", self.an("diff", "--base", db, RELEASED[version][0],
                                                status=(0, 3)).stdout)
        self.an("import", FIXTURES / "two-pastes.txt", "-o", db)
        self.assertEqual(self.rows("SELECT comm, busy_ns FROM gpu_totals WHERE engine IN "
                                   f"('render', '{engine}') ORDER BY recording", db),
                         [("game", busy_ns), ("glxgears", 500_000_000)])

    def test_version_1_serves_every_subcommand(self):
        self.assertServesEverySubcommand(1, 1234, "render", 25_000_000_000)

    def test_version_2_serves_every_subcommand(self):
        self.assertServesEverySubcommand(2, 100, "gfx", 63_000_000_000)

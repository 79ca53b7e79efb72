"""What version 1 wrote stays readable. If a test here fails, mend the code and not the fixture."""
import gzip
import hashlib

from tests import reference_reader
from tests.support import FIXTURES, Case

RECORDING = FIXTURES / "format-v1.pcrec"
DATABASE = FIXTURES / "database-v1.db.gz"


class Version1(Case):
    def setUp(self):
        super().setUp()
        self.db = self.write(gzip.decompress(DATABASE.read_bytes()), ".db")

    def test_the_files_were_not_regenerated(self):
        self.assertEqual([hashlib.sha256(path.read_bytes()).hexdigest()[:16]
                          for path in (RECORDING, DATABASE)],
                         ["63b7a8124c3476e5", "f62958b0c14b7a21"])

    def test_the_recording_has_every_source_kind_and_flag(self):
        frames = list(reference_reader.frames(RECORDING.read_bytes()))
        self.assertEqual({frame.source for frame in frames}, set(range(6)))
        self.assertEqual({record.kind for frame in frames for record in frame.records},
                         set(range(10)))
        self.assertEqual({frame.flags for frame in frames}, {0, 1, 2, 2 | 4})
        self.an("verify", RECORDING)

    def test_the_database_gives_the_planted_answers(self):
        done = self.an("sql", "--csv", "--", RECORDING.with_suffix(".sql").read_text(), self.db)
        self.assertEqual(done.stdout, RECORDING.with_suffix(".expected").read_text())

    def test_the_database_serves_every_subcommand(self):
        self.assertRegex(self.an("report", self.db).stdout, r"game +1234 +render")
        self.an("export", self.db, "--perfetto", "trace")
        self.assertIn("game/render", self.an("diff", "--base", self.db, RECORDING,
                                             status=(0, 3)).stdout)
        self.an("import", FIXTURES / "two-pastes.txt", "-o", self.db)
        self.assertEqual(self.rows("SELECT comm, busy_ns FROM gpu_totals WHERE engine = 'render' "
                                   "ORDER BY recording", self.db),
                         [("game", 25_000_000_000), ("glxgears", 500_000_000)])

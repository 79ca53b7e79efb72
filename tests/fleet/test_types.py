"""The Spark job passes mypy --strict, with Spark's own types."""
import os
import shutil

from tests.fleet.cluster import ENGINES, JOB, PATIENCE_S, require_engines
from tests.support import BUILD, REPO, Case


class Types(Case):
    def test_the_job_passes_mypy_strict(self):
        require_engines()
        if not shutil.which("mypy"):
            self.skipTest("needs mypy")
        done = self.run_program("mypy", "--config-file", REPO / "tests/fleet/mypy.ini",
                                "--cache-dir", BUILD / "mypy", JOB, status=None, timeout=PATIENCE_S,
                                env=dict(os.environ, MYPYPATH=ENGINES))
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

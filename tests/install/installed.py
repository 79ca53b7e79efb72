"""What the installation tests share."""
import os
import shutil

from tests.cross import debian
from tests.support import REPO, Case

PROGRAMS = ("pcap-rec", "pcap-an")
EXPORTER_UNIT = "lib/systemd/system/pcap-an-prometheus.service"
DATA = {"share/pcap-an/prometheus-alerts.yml",
        *(f"share/pcap-an/{path.name}" for path in REPO.glob("packaging/spark/*.py"))}


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


class InstallCase(Case):
    def setUp(self):
        super().setUp()
        self.checkout = self.dir / "checkout"
        self.run_program("git", "clone", "--quiet", REPO.as_uri(), self.checkout)

    def make(self, *arguments, **variables):
        """Runs make in the clone, with nothing left of the make that runs the tests."""
        debian.output("make", *arguments, cwd=self.checkout,
                      env={"PATH": os.environ["PATH"], "HOME": str(self.dir), **variables})

    def remove_checkout(self):
        self.fixture = shutil.copy(self.checkout / "fixtures/two-pastes.txt", self.dir)
        shutil.rmtree(self.checkout)

    def assertRecordsAndReports(self, recorder, analyzer):
        """The main job, on a live file whose values are known and on a GPU client's readings."""
        self.write("41\n").rename(self.dir / "level")
        self.run_program(recorder, "-o", "run.pcrec", "-f", self.dir / "level", "--",
                         "sh", "-c", "printf 42 | dd of=level conv=notrunc status=none; sleep 0.3")
        self.run_program(analyzer, "import", "run.pcrec", "-o", "runs.db")
        done = self.run_program(analyzer, "sql", "--csv",
                                "SELECT CAST(value AS INT) FROM sensors WHERE name LIKE '%/level' "
                                "ORDER BY t_ns", "runs.db")
        self.assertEqual(done.stdout.split()[-2:], ["41", "42"])

        self.assertRegex(self.run_program(analyzer, self.fixture).stdout, r"glxgears.*25")
        self.run_program(analyzer, "report", self.fixture, "--html", "report.html")
        self.assertRegex((self.dir / "report.html").read_text(), r"(?s)<style.*glxgears")

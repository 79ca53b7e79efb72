"""make install and make uninstall, from a clone of the last commit."""
import shutil

from .installed import DATA, EXPORTER_UNIT, PROGRAMS, InstallCase, files_under

UNIT = "lib/systemd/system/pcap-rec.service"
INSTALLED = {UNIT, EXPORTER_UNIT} | DATA | {
    path.format(program) for program in PROGRAMS for path in
    ("bin/{}", "share/man/man1/{}.1", "share/bash-completion/completions/{}")}


class Clone(InstallCase):
    def test_installs_and_works_without_the_checkout(self):
        stage = self.dir / "staging area"
        self.make("install-pcap-rec", "CFLAGS=-O0", f"DESTDIR={stage}", "PREFIX=/opt")
        self.assertFalse((self.checkout / "build/analyze/cli/main.o").exists())
        self.make("install", "CFLAGS=-O0", f"DESTDIR={stage}", "PREFIX=/opt")
        self.assertEqual(files_under(stage), {f"opt/{path}" for path in INSTALLED})
        self.assertIn('ExecStart="/opt/bin/pcap-rec"', (stage / "opt" / UNIT).read_text())
        self.assertIn('ExecStart="/opt/bin/pcap-an"', (stage / "opt" / EXPORTER_UNIT).read_text())

        (stage / "opt/bin/other").touch()
        self.make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt")
        self.assertEqual(files_under(stage), {"opt/bin/other"})
        shutil.rmtree(stage)

        prefix = self.dir / "prefix"
        self.make("install", f"PREFIX={prefix}")
        self.remove_checkout()
        self.assertRecordsAndReports(prefix / "bin/pcap-rec", prefix / "bin/pcap-an")

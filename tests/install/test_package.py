"""make deb, from a clone of the last commit. The packages are unpacked, not installed."""
from tests.cross import debian

from .installed import DATA, EXPORTER_UNIT, PROGRAMS, InstallCase, files_under


class Package(InstallCase):
    def test_each_package_works_alone_without_the_checkout(self):
        debian.install(["build-essential", "debhelper"])
        self.make("deb", DEB_BUILD_OPTIONS="noopt noautodbgsym")
        fields = {}
        for program in PROGRAMS:
            [package] = self.checkout.glob(f"build/deb/{program}_*.deb")
            debian.output("dpkg-deb", "--extract", package, self.dir / program)
            fields[program] = {name: debian.output("dpkg-deb", "--field", package, name).strip()
                               for name in ("Depends", "Version")}
        self.remove_checkout()

        self.assertNotRegex(fields["pcap-rec"]["Depends"], "sqlite|pcap-an")
        self.assertNotRegex(fields["pcap-an"]["Depends"], "libdrm|pcap-rec")
        self.assertIn("lib/systemd/system/pcap-rec.service", files_under(self.dir / "pcap-rec"))
        self.assertLessEqual({EXPORTER_UNIT, *(f"usr/{path}" for path in DATA)},
                             files_under(self.dir / "pcap-an"))
        paths = [self.dir / program / "usr/bin" / program for program in PROGRAMS]
        for program, path in zip(PROGRAMS, paths):
            self.assertLessEqual({f"usr/share/man/man1/{program}.1.gz",
                                  f"usr/share/bash-completion/completions/{program}"},
                                 files_under(self.dir / program))
            self.assertIn(fields[program]["Version"].split("-")[0],
                          self.run_program(path, "--version").stdout.split())
        self.assertRecordsAndReports(*paths)

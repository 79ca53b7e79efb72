"""packaging/deps.sh, on a PATH where the compiler, pkg-config and package managers are mocks."""
import shutil

from tests.support import REPO, Case

EVERYTHING = {"cc", "libzstd", "libdrm", "sqlite3", "ncursesw", "cmocka"}
# A thing is present if $HOME/has-NAME exists, or once a package manager has installed anything.
PRESENT = '[ -e "$HOME/has-{}" ] || [ -e "$HOME/installed" ]'
LOG = 'echo "${0##*/} $*" >>"$HOME/log"'
INSTALLER = LOG + '; [ "$2" = update ] || : >"$HOME/installed"'


class Deps(Case):
    def deps(self, missing, mocks, uid=0, status=0):
        """Returns what the script said, and the commands it ran."""
        home = self.new_name("-home")
        home.mkdir()
        for name in "awk", "tr":
            (home / name).symlink_to(shutil.which(name))
        for name in EVERYTHING - set(missing):
            (home / f"has-{name}").touch()
        mocks = {"cc": PRESENT.format("cc"), "python3": "", "tmux": "", "zstd": "",
                 "id": f"echo {uid}",
                 "pkg-config": '[ "$1" = --version ] || ' + PRESENT.format("$2")} | mocks
        for name, body in mocks.items():
            (home / name).write_text(f"#!/bin/sh\n{body}\n")
            (home / name).chmod(0o755)
        (home / "log").touch()
        done = self.run_program("/bin/sh", REPO / "packaging/deps.sh", status=status,
                                env={"PATH": str(home), "HOME": str(home)})
        return done.stderr, (home / "log").read_text().splitlines()

    def test_does_nothing_when_nothing_is_missing(self):
        self.assertEqual(self.deps([], {"apt-get": INSTALLER}), ("", []))

    def test_installs_only_what_is_missing(self):
        for manager, packages in {"apt-get": "=300 libzstd-dev libcmocka-dev",
                                  "dnf": "--assumeyes libzstd-devel libcmocka-devel",
                                  "pacman": "--noconfirm zstd cmocka",
                                  "apk": "add zstd-dev cmocka-dev",
                                  "zypper": "install libzstd-devel libcmocka-devel"}.items():
            with self.subTest(manager):
                _, commands = self.deps(["libzstd", "cmocka"], {manager: INSTALLER})
                self.assertRegex(commands[-1], f"^{manager} .*{packages}$")

    def test_apt_fetches_its_lists_first(self):
        _, commands = self.deps(["cc"], {"apt-get": INSTALLER})
        self.assertEqual(commands[0], "apt-get -qq update")
        self.assertRegex(commands[1], " gcc libc6-dev$")

    def test_a_user_other_than_root_installs_through_sudo(self):
        _, commands = self.deps(["libdrm"], {"apk": INSTALLER, "sudo": LOG + '; "$@"'}, uid=1000)
        self.assertEqual(commands, ["sudo apk add libdrm-dev", "apk add libdrm-dev"])

    def test_without_the_rights_it_prints_the_command(self):
        for sudo in {}, {"sudo": "exit 1"}:
            said, commands = self.deps(["libdrm"], {"apk": INSTALLER} | sudo, uid=1000, status=1)
            self.assertIn("as root:\n  apk add libdrm-dev\n", said)
            self.assertEqual(commands, [])

    def test_on_an_unknown_distribution_it_names_what_is_missing(self):
        said, _ = self.deps(["libdrm", "sqlite3"], {}, status=1)
        self.assertIn("headers: libdrm sqlite3\n", said)

    def test_an_installation_that_did_not_help_is_a_failure(self):
        said, _ = self.deps(["cmocka"], {"dnf": LOG}, status=1)
        self.assertIn("Still not found after installing: cmocka\n", said)

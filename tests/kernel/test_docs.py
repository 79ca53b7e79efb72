"""Runs the docs' sh blocks, which need hardware or never end, on a machine that has the hardware.

The blocks of a page run in order in one folder. Each recording is cut to a second.
"""
import shlex
import shutil

from tests import rig
from tests.cli.test_docs import PAGES, blocks
from tests.support import AN, FIXTURES, Case

MACHINE = {"events.md": "hisi", "mali.md": "mali"}  # any other page runs on "xeon"
# These install software or need a terminal. tests/install, tests/cross, tests/fleet and
# tests/cli/test_top_terminal.py cover them.
ELSEWHERE = {"install.md", "guide-fleet.md", "top.md"}

# The files that a page assumes the reader has, and the fixtures that stand in for them.
FILES = {
    "guide-ci.md": {f"good{n}.pcrec": "bench-base.txt" for n in (1, 2, 3)},
    "pcie.md": {"last-week.pcrec": "skylake.pcrec"},
    "report.md": {"run.pcrec": "hang.pcrec", "system.pftrace": "two-pastes.txt"},
}

# Stand-ins for the commands that the examples run, and for the reader's own programs.
COMMANDS = {
    "sudo": 'exec "$@"',
    "pcap-an": '/bin/pcap-an "$@" || [ "$1 $?" = "diff 3" ]',  # the baselines are of another GPU
    "glmark2-es2-drm": "exec mali-jobs 1",
    "pcap-rec": """
        case " $* " in
        *" --ring "*) /bin/pcap-rec "$@" & echo $! >/tmp/ring ;;
        *" --save "*) until /bin/pcap-rec "$1" "$2" --mark started; do sleep 0.2; done
                      exec /bin/pcap-rec "$@" --force ;;
        *" --mark "*|*" --work "*|*" --list"*|*" -- "*) exec /bin/pcap-rec "$@" ;;
        *) exec /bin/pcap-rec "$@" --force -d 1s ;;
        esac""",
}
PROGRAMS = ["job", "my-benchmark", "bench"]

RUN_PAGES = """
export PATH=/out/commands:$PATH
mkdir -p /var/lib
for page in *.md; do
    (cd "$page" && sh -ex script >log 2>&1) && touch "$page/passed"
    [ ! -e /tmp/ring ] || kill "$(cat /tmp/ring)"
    rm -f /tmp/ring
done
"""


def write_program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


class Examples(Case):
    def prepare(self, page):
        """Returns the page's folder, if it has anything to run."""
        found = [text for _, language, text in blocks(page.read_text())
                 if language == "sh" and not text.startswith("make ")]
        if not found or page.name in ELSEWHERE:
            return None
        folder = self.dir / page.name
        for name in PROGRAMS:
            write_program(folder / name, "sleep 0.5; echo 60")
        for name, fixture in FILES.get(page.name, {}).items():
            shutil.copy(FIXTURES / fixture, folder / name)
        for text in found:
            if text.startswith("#!"):
                write_program(folder / "bench.sh", f"sh -ec {shlex.quote(text)}")
        (folder / "script").write_text(
            "pidof() { echo 1; }\n" + "".join(text for text in found if text[:2] != "#!"))
        return folder

    def run_pages(self, machine):
        for name, text in COMMANDS.items():
            write_program(self.dir / "commands" / name, text)
        folders = [folder for page in PAGES if MACHINE.get(page.name, "xeon") == machine
                   and (folder := self.prepare(page))]
        self.assertTrue(folders)
        rig.run(machine, RUN_PAGES, out=self.dir, files=[AN])
        for folder in folders:
            with self.subTest(folder.name):
                self.assertTrue((folder / "passed").exists(), (folder / "log").read_text())

    def test_the_general_examples_run_on_a_xeon(self):
        self.run_pages("xeon")

    def test_the_perf_event_examples_run_on_a_kunpeng(self):
        self.run_pages("hisi")

    def test_the_mali_examples_run_on_a_mali(self):
        self.run_pages("mali")

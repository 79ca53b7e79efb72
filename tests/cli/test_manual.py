"""The man pages and the bash completion say what --help says."""
import re
import shutil
import unittest

from tests.support import AN, REC, REPO, Case

# Calls the completion function as bash would. compopt works only during a real completion, so a
# stand-in prints its argument.
COMPLETE = """
source "$0"
compopt() { echo "<$2>"; }
_command_offset() { echo "<command at $1>"; }
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
read -r _ _ function _ < <(complete -p "${1##*/}")
"$function" "$1" "${COMP_WORDS[-1]#=}" "${COMP_WORDS[-2]}"
printf '%s\n' "${COMPREPLY[@]}"
"""


def long_options(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


class HelpCase(Case):
    def options(self, *command):
        return long_options(self.run_program(*command, "--help").stdout) | {"--help"}

    def subcommands(self):
        found = re.findall(r"^  (\w+)  ", self.an("--help").stdout, re.M)
        self.assertLessEqual({"report", "map"}, set(found))
        return found


class ManPages(HelpCase):
    def entries(self, program):
        """The heads of the page's list entries, with options spelled as they are typed."""
        page = (REPO / f"docs/man/{program}.1").read_text().replace(r"Fl \-", "--")
        return "\n".join(re.findall(r"^\.It (.*)", page, re.M))

    def test_the_recorder_has_an_entry_for_each_option_and_no_other(self):
        self.assertEqual(long_options(self.entries("pcap-rec")), self.options(REC))

    def test_the_analyzer_has_an_entry_for_each_subcommand_and_option_and_no_other(self):
        entries = self.entries("pcap-an")
        self.assertCountEqual(re.findall(r"^Cm (\w+)", entries, re.M), self.subcommands())
        options = self.options(AN).union(*(self.options(AN, name) for name in self.subcommands()))
        self.assertEqual(long_options(entries), options)

    @unittest.skipUnless(shutil.which("mandoc"), "needs mandoc")
    def test_mandoc_finds_no_fault_in_the_pages(self):
        done = self.run_program("mandoc", "-Tlint", "-Wwarning", *REPO.glob("docs/man/*.1"),
                                status=None)
        # A machine whose clock is behind the pages' date is no fault of theirs.
        self.assertEqual([line for line in done.stdout.splitlines() if "future" not in line], [])


@unittest.skipUnless(shutil.which("bash"), "needs bash")
class Completion(HelpCase):
    def complete(self, *words):
        done = self.run_program("bash", "-c", COMPLETE, REPO / "packaging/completion.bash", *words)
        self.assertEqual(done.stderr, "")
        return set(filter(None, done.stdout.splitlines()))

    def test_every_option_and_subcommand_is_offered(self):
        self.assertEqual(self.complete(REC, "-"), self.options(REC))
        self.assertEqual(self.complete(AN, ""), {*self.subcommands(), "<filenames>"})
        self.assertEqual(self.complete(AN, "-"), self.options(AN, "report") | {"--version"})
        for name in self.subcommands():
            self.assertEqual(self.complete(AN, name, "--"), self.options(AN, name), name)

    def test_option_values_and_file_names_are_completed(self):
        (self.dir / "run 1.pcrec").touch()
        for words, expected in [
            ((REC, "--pcie-by", ""), {"stack", "port", "device"}),
            ((REC, "--len-mode", "=", "h"), {"headers"}),
            ((REC, "-s", "gpu,p"), {"gpu,pcie"}),
            ((REC, "-o", ""), {"<default>"}),
            ((REC, "--root", ""), {"<dirnames>"}),
            ((REC, "-i", ""), set()),
            ((REC, "--force", "--li"), {"--list", "--list-events"}),
            ((REC, "-q", "--", "ls", "--"), {"<command at 3>"}),
            ((AN, "r"), {"report", "run 1.pcrec", "<filenames>"}),
            ((AN, "run.pcrec", "--ht"), {"--html"}),
            ((AN, "views", "rec"), {"recordings"}),
            ((AN, "cut", "--from", "-"), set()),
            ((AN, "diff", "--base", ""), {"<default>"}),
        ]:
            with self.subTest(words[1:]):
                self.assertEqual(self.complete(*words), expected)

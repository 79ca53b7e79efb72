"""Runs the examples in README.md and docs/, and follows the links between the pages.

A page's blocks run in order in one scratch folder, which has fixtures/. In a console block, a line
that starts with "$ " is a command and the rest is its output, where "..." stands for anything. A
sql block must return rows from all the recordings in fixtures/. A python block must run, and print
what the text block right after it shows, if there is one. An sh block needs hardware, so
tests/kernel/test_docs.py runs it. The guide to fleets needs Spark, so tests/fleet runs it.
"""
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import AN, BUILD, FIXTURES, REPO, Case

PAGES = [*REPO.glob("README.md"), *sorted(REPO.glob("docs/*.md")), FIXTURES / "README.md"]
FLEET_GUIDE = REPO / "docs/guide-fleet.md"
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
ENV = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "MAKEFLAGS")}
ENV["PATH"] = f"{BUILD}{os.pathsep}{ENV['PATH']}"


def blocks(text):
    """(line, language, content) of each fenced block."""
    return [(text.count("\n", 0, block.start()) + 1, block[2],
             re.sub(f"(?m)^{block[1]}", "", block[3])) for block in BLOCK.finditer(text)]


def is_whole(command):
    """Whether the shell command ends here, or goes on in the next line."""
    heredoc = re.search(r"<<-?\s*'?(\w+)", command)
    if heredoc:
        return command.endswith(f"\n{heredoc[1]}\n")
    try:
        shlex.split(command, comments=True)
    except ValueError:
        return False
    return not command.endswith(("\\\n", "|\n"))


def transcript(content):
    """[command, output] of each command in a console block."""
    steps = []
    for line in content.splitlines(keepends=True):
        if steps and not is_whole(steps[-1][0]):
            steps[-1][0] += line
        elif line.startswith("$ "):
            steps.append([line[2:], ""])
        else:
            assert steps, "a console block starts with a command"
            steps[-1][1] += line
    return steps


def matches(shown, output):
    shown, output = (re.sub(r"(?m)[ \t]+$", "", text).strip("\n") for text in (shown, output))
    first, *parts = re.split(r"(?m)\n?^ *\.\.\.$\n?|\.\.\.", shown)
    if not parts:
        return shown == output
    if not output.startswith(first):
        return False
    position = len(first)
    for part in parts[:-1]:
        position = output.find(part, position)
        if position < 0:
            return False
        position += len(part)
    return output[position:].endswith(parts[-1])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class ConsoleCase(Case):
    def assertShows(self, shown, output, what):
        self.assertTrue(matches(shown, output), f"{what}\nshows:\n{shown}\nbut prints:\n{output}")

    def run_console(self, content, env=ENV, timeout=120):
        steps = transcript(content)
        script = "".join(f"{command}s=$?; printf '\\0%s\\0' $s; (exit $s)\n"
                         for command, _ in steps)
        fields = self.run_program("bash", "-c", script, env=env, stderr=subprocess.STDOUT,
                                  status=None, timeout=timeout).stdout.split("\0")
        self.assertEqual(len(fields), 2 * len(steps) + 1, fields)
        for (command, shown), output, status in zip(steps, fields[::2], fields[1::2]):
            self.assertShows(shown, output, f"$ {command}")
            if not shown.strip(". \n"):
                self.assertEqual(status, "0", f"$ {command}{output}")


class Docs(ConsoleCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.mkdtemp(prefix="pcap-test-")
        cls.addClassCleanup(shutil.rmtree, folder)
        cls.database = Path(folder, "all.db")
        done = subprocess.run([AN, "import", *sorted(FIXTURES.glob("*.pcrec")), "-o", cls.database],
                              capture_output=True)
        assert done.returncode in (0, 3), done.stderr

    def run_page(self, page):
        shutil.copytree(FIXTURES, self.dir / "fixtures")
        found = blocks(page.read_text())
        for (line, language, content), after in zip(found, found[1:] + [(0, "", "")]):
            with self.subTest(f"{page.relative_to(REPO)}:{line}"):
                if language == "console":
                    self.run_console(content)
                elif language == "sql":
                    done = self.an("sql", "--csv", "--", content, self.database)
                    self.assertGreater(len(done.stdout.splitlines()), 1, "it returns no row")
                elif language == "python":
                    done = self.run_program(sys.executable, "-B", "-c", content,
                                            env=dict(ENV, PYTHONPATH=REPO))
                    if after[0] == line + content.count("\n") + 3 and after[1] == "text":
                        self.assertShows(after[2], done.stdout, content)

    def test_links_resolve(self):
        for page in PAGES:
            prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
            for link in re.findall(r"\]\((?![a-z]+:)([^) ]+)", prose):
                with self.subTest(f"{page.relative_to(REPO)}: {link}"):
                    name, _, anchor = link.partition("#")
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_output_must_match_exactly_except_where_a_page_shows_dots(self):
        for shown, output, expected in (("a\n", "a  \n", True), ("a", "a\nb", False),
                                        ("a\n...\nd", "a\nb\nc\nd\n", True), ("a\n...", "a", True),
                                        ("a ... d", "a b d", True), ("...\nb\n...", "a\nc", False),
                                        ("ab...bc", "abc", False), ("", "noise", False)):
            self.assertEqual(matches(shown, output), expected, (shown, output))


for each in set(PAGES) - {FLEET_GUIDE}:
    setattr(Docs, "test_" + re.sub(r"\W", "_", str(each.relative_to(REPO))),
            lambda self, page=each: self.run_page(page))

"""What the command tests share: the programs, a scratch folder and a made-up machine."""
import json
import os
import shutil
import stat
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("BUILD", REPO / "build"))
REC = BUILD / "pcap-rec"
AN = BUILD / "pcap-an"
FIXTURES = REPO / "fixtures"
SAMPLES = Path(os.environ["SAMPLES"]) if os.environ.get("SAMPLES") else None
SANITIZED = bool(os.environ.get("SANITIZED"))
MS = 10**6
SECOND = 10**9

needs_samples = unittest.skipUnless(SAMPLES, "no sample files: set SAMPLES=DIR")
needs_root = unittest.skipUnless(os.geteuid() == 0, "needs root")


def tool(name):
    """The program built from tests/tools/NAME.c."""
    return BUILD / "tests/tools" / name


def preload(name, **variables):
    """An environment in which tests/shims/NAME.c is preloaded."""
    return dict(os.environ, LD_PRELOAD=str(BUILD / f"tests/shims/{name}.so"),
                ASAN_OPTIONS="verify_asan_link_order=0", **variables)


def wait_for(condition, what, seconds=30):
    """Polls until condition() gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.01)
    return result


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode(errors="surrogateescape")


class Tree:
    """A made-up machine for pcap-rec --root."""

    def __init__(self, path):
        self.path = Path(path)
        for folder in ("proc", "sys", "dev"):
            (self.path / folder).mkdir(parents=True, exist_ok=True)
        self.file("proc/sys/kernel/hostname", "testhost\n")
        self.file("dev/kmsg", "")

    def place(self, name):
        path = self.path / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def file(self, name, content):
        """Rewrites in place, as the kernel's files change: a held descriptor sees the new text."""
        content = as_bytes(content)
        fd = os.open(self.place(name), os.O_WRONLY | os.O_CREAT, 0o644)
        os.write(fd, content)
        os.ftruncate(fd, len(content))
        os.close(fd)

    def link(self, name, target):
        path = self.place(name)
        path.unlink(missing_ok=True)
        path.symlink_to(target)

    def node(self, name, major, minor):
        try:
            os.mknod(self.place(name), stat.S_IFCHR | 0o666, os.makedev(major, minor))
        except PermissionError:
            raise unittest.SkipTest("making device nodes needs root") from None

    def remove(self, name):
        path = self.place(name)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()

    def load(self, listing):
        """Adds lines of `f<TAB>path<TAB>escaped content` and `l<TAB>path<TAB>target`."""
        for line in listing.splitlines():
            if line and not line.startswith("#"):
                kind, name, value = line.split("\t", 2)
                if kind == "l":
                    self.link(name, value)
                else:
                    self.file(name, value.encode().decode("unicode_escape"))


class Case(unittest.TestCase):
    """Runs the programs in self.dir, which is new for each test."""

    maxDiff = None

    def setUp(self):
        self.dir = Path(tempfile.mkdtemp(prefix="pcap-test-"))
        self.addCleanup(shutil.rmtree, self.dir)
        self.names = 0

    def new_name(self, suffix):
        self.names += 1
        return self.dir / f"{self.names}{suffix}"

    def write(self, content, suffix=".txt"):
        path = self.new_name(suffix)
        path.write_bytes(as_bytes(content))
        return path

    def tree(self):
        return Tree(self.new_name("-root"))

    def run_program(self, *args, status=0, binary=False, timeout=120, **options):
        """Runs to the end and checks the exit status: one number, several, or None for any."""
        if not binary:
            options.update(encoding="utf-8", errors="surrogateescape")
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=self.dir) | options
        done = subprocess.run([str(arg) for arg in args], timeout=timeout, **options)
        if status is not None:
            self.assertIn(done.returncode, [status] if isinstance(status, int) else status,
                          f"{args}\n{done.stderr}")
        return done

    def start(self, *args, **options):
        """Starts a program that is killed, if need be, when the test ends."""
        options = dict(stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, cwd=self.dir) | options
        process = self.enterContext(subprocess.Popen([str(arg) for arg in args], **options))
        self.addCleanup(process.kill)
        return process

    def enterContext(self, context):
        value = context.__enter__()
        self.addCleanup(context.__exit__, None, None, None)
        return value

    def rec(self, *args, **options):
        return self.run_program(REC, *args, **options)

    def an(self, *args, **options):
        return self.run_program(AN, *args, **options)

    def synthesized(self, *args):
        """Runs synth_gpu and returns the recording's path, and the busy time planted in it."""
        path = self.new_name(".pcrec")
        with open(path, "wb") as out:
            return path, int(self.run_program(tool("synth_gpu"), *args, stdout=out).stderr)

    def with_own_mounts(self, script):
        """Words that run a script in a new mount namespace; those that follow are its "$@"."""
        if self.run_program("unshare", "-m", "true", status=None).returncode:
            self.skipTest("mount namespaces are not allowed")
        return "unshare", "-m", "sh", "-c", script, "sh"

    def record(self, *args, **options):
        """Runs pcap-rec to its end and returns the recording's path."""
        path = self.new_name(".pcrec")
        self.rec("-o", path, *args, **options)
        return path

    def sql(self, query, *inputs, **options):
        """The rows as dictionaries."""
        return json.loads(self.an("sql", "--json", query, *inputs, **options).stdout)

    def rows(self, query, *inputs, **options):
        """The rows as tuples."""
        text = self.an("sql", "--json", query, *inputs, **options).stdout
        return json.loads(text, object_pairs_hook=lambda row: tuple(value for _, value in row))

    def value(self, query, *inputs, **options):
        [(value,)] = self.rows(query, *inputs, **options)
        return value

    def assertNear(self, actual, expected, share, what=""):
        self.assertLessEqual(abs(actual - expected), abs(expected) * share,
                             f"{what}: {actual} is not within {share:.2%} of {expected}")

    def assertRefused(self, done, *words):
        """One line on stderr that holds each of the words, and nothing on stdout."""
        self.assertEqual((done.stdout, done.stderr.count("\n")), ("", 1), done.stderr)
        for word in words:
            self.assertIn(word, done.stderr)

"""pcap-an's files: what it refuses, and that a database is changed wholly or not at all."""
import contextlib
import gzip
import os
import resource
import signal
import sqlite3
import struct

from tests import planted
from tests.planted import USAGE, usage_rows
from tests.stepped import all_asleep
from tests.support import AN, FIXTURES, SANITIZED, Case, needs_root, preload, wait_for


def content(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return sorted(db.iterdump())


def answers(path):
    """Each view's rows, but only each table's size, since the ids in tables may change."""
    with contextlib.closing(sqlite3.connect(path)) as db:
        return {name: sorted(map(repr, db.execute(
                    f"SELECT {'*' if kind == 'view' else 'count(*)'} FROM {name}")))
                for name, kind in db.execute("SELECT name, type FROM sqlite_master "
                                             "WHERE type = 'table' OR type = 'view' "
                                             "AND name NOT GLOB 'stored_*'").fetchall()}


class Refusals(Case):
    def test_an_unusable_file_is_refused_in_one_line(self):
        packets = struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)
        whole = planted.packed(self, planted.run_text(3)).read_bytes()
        cases = [("absent", "No such file"), (self.tree().path / "sys", "no recording")]
        cases += [(self.write(data), words) for data, words in [
            (b"", "is empty"), (packets, "not for network packets"),
            (b"\n\r\r\n\x1c\0\0\0\x4d\x3c\x2b\x1a", "not for network packets"),
            (b"hello\n", "not a recording"), (b"# only a comment\n", "not a recording"),
            (os.urandom(9999).lstrip(b"#@"), "not a recording"), (gzip.compress(whole), "unpack"),
            (whole.replace(b"\r\n", b"\n"), "line ends"), (whole[:20], "cut short"),
            (whole[:80], "sample")]]
        for path, words in cases:
            for command in (["report"], ["sql", "SELECT 1"], ["info"], ["import", "-o", "new"],
                            ["dump"], ["cut", "-o", "new"], ["pack", "-o", "new"]):
                with self.subTest(words, command=command):
                    self.assertRefused(self.an(*command, path, status=2), words)
                    self.assertEqual(list(self.dir.glob("new*")), [])

    def test_a_usage_error_is_explained_in_one_line(self):
        path = self.write(planted.run_text(3))
        for args, words in [
            ([], "--help"), (["reprot", path], "neither a subcommand"), (["--wat"], "--wat"),
            (["import", path], "-o DB"), (["sql", "SELECT 1"], "QUERY INPUT"),
            (["info", path, "--csv"], "no option --csv"), (["cut", path, "-o"], "needs a value"),
            (["sql", "SELECT 1", path, "--csv", "--json"], "does not go with"),
            (["import", path, "-o", "no/such/db"], "No such file"),
            (["cut", path, "-o", path, "--force"], "is an input"),
            (["pack", path, "-o", self.write("mine")], "--force"),
        ]:
            with self.subTest(words):
                self.assertRefused(self.an(*args, status=2), words)

    def test_help_shows_examples_and_version_names_the_format(self):
        self.assertIn("pcap-an sql '", self.an("--help").stdout)
        self.assertIn("--redact", self.an("cut", "--help").stdout)
        for program in (self.an, self.rec):
            self.assertIn("format version 1", program("--version").stdout)

    def test_an_output_created_through_a_symbolic_link_has_mode_600(self):
        (self.dir / "link").symlink_to("target")
        self.an("pack", self.write(planted.run_text(3)), "-o", "link", umask=0o022)
        self.assertEqual((self.dir / "target").stat().st_mode & 0o777, 0o600)

    def test_the_target_of_a_symbolic_link_is_replaced_whole_or_not_at_all(self):
        source = self.write(planted.run_text(20, step=10))
        target = self.write("mine")
        (self.dir / "link").symlink_to(target)
        self.an("cut", source, "--from", 2, "--to", 3, "-o", "link", "--force", status=2)
        self.assertEqual(target.read_text(), "mine")
        self.an("cut", source, "--to", 10, "-o", "link", "--force")
        self.assertEqual(self.rows(USAGE, target), usage_rows(0, 10, step=10))
        self.assertTrue((self.dir / "link").is_symlink())

    def test_an_output_may_not_replace_a_segment_of_an_input_ring(self):
        (self.dir / "ring").mkdir()
        self.an("pack", self.write(planted.run_text(9)), "-o", "ring/ring-0000000000.pcrec")
        self.assertRefused(self.an("cut", "ring", "--to", 5, "-o", "ring/ring-0000000000.pcrec",
                                   "--force", status=2), "is an input")

    def test_a_failed_write_fails_the_command_and_leaves_no_file(self):
        path = self.write(planted.run_text(300))
        for command in (["dump"], ["info"], ["sql", USAGE], ["report"], ["cut", "-o", "-"]):
            with open("/dev/full", "w") as full:
                done = self.an(*command, path, stdout=full, status=2)
            self.assertEqual(done.stderr.count("\n"), 1, done.stderr)
            self.assertIn("cannot write", done.stderr)
        whole = planted.packed(self, planted.run_text(300))
        for limit in range(0, whole.stat().st_size, 1500):
            self.an("cut", whole, "-o", "new", status=2, preexec_fn=lambda: resource.setrlimit(
                resource.RLIMIT_FSIZE, (limit, limit)))
            self.assertEqual(list(self.dir.glob("new*")), [])


class Import(Case):
    def setUp(self):
        super().setUp()
        self.db = self.dir / "runs.db"
        self.first = planted.packed(self, planted.run_text(100))
        self.second = planted.packed(self, planted.run_text(5, run="f" * 32, host="other"))

    def test_importing_twice_gives_the_same_rows_as_once(self):
        inputs = [self.first, self.second, *sorted(FIXTURES.glob("*.pcrec"))]
        self.an("import", *inputs, "-o", self.db)
        once = answers(self.db)
        self.an("import", *inputs[::-1], "-o", self.db)
        twice = answers(self.db)
        self.assertEqual([name for name in once if once[name] != twice[name]], [])
        self.assertEqual(self.rows(USAGE, self.db)[:105], usage_rows(0, 100) + usage_rows(0, 5))

    def test_the_database_says_what_it_is(self):
        self.an("import", self.first, "-o", self.db)
        self.assertEqual(self.db.stat().st_mode & 0o777, 0o600)
        self.assertEqual(self.db.read_bytes()[68:72], b"PCRE")

    def test_an_output_that_is_not_our_database_is_never_modified(self):
        with contextlib.closing(sqlite3.connect(self.db)) as db:
            db.execute("CREATE TABLE mine (x)")
        for path in (self.db, self.second, self.write("notes")):
            before = path.read_bytes()
            self.assertRefused(self.an("import", self.first, "-o", path, status=2), "left as it is")
            self.assertEqual(path.read_bytes(), before)

    def test_concurrent_imports_into_one_database_all_succeed(self):
        runs = [self.write(planted.run_text(50, run=str(n) * 32)) for n in range(4)]
        for process in [self.start(AN, "import", run, "-o", self.db) for run in runs]:
            self.assertEqual(process.wait(), 0, process.stderr.read())
        self.assertEqual(self.value("SELECT count(*) FROM recordings", self.db), 4)

    def test_import_waits_once_for_a_reader_and_then_gives_up(self):
        self.an("import", self.first, "-o", self.db)
        before = self.db.read_bytes()
        large, _ = self.synthesized("-c", 20, "-d", 8640)
        with contextlib.closing(sqlite3.connect(self.db)) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM recordings")
            for path in (self.second, large):
                # On the fast clock, the wait of 30 s takes 0.6 s.
                done = self.an("import", path, "-o", self.db, status=2, timeout=10,
                               env=preload("fast_clock"))
                self.assertRefused(done, "database is locked")
        self.assertEqual(self.db.read_bytes(), before)

    def test_ctrl_c_ends_the_wait_for_a_reader(self):
        self.an("import", self.first, "-o", self.db)
        with contextlib.closing(sqlite3.connect(self.db)) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM recordings")
            process = self.start(AN, "import", self.second, "-o", self.db)
            wait_for(lambda: all_asleep([process.pid]), "the import to wait for the lock")
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.wait(5), -signal.SIGINT)

    def fail_each_write(self, unchanged):
        for turn in range(1, 1000, 7 if SANITIZED else 1):
            done = self.an("import", self.second, "-o", self.db, status=(0, 2),
                           env=preload("faulty_disk", FAIL_FROM=str(turn)))
            if not done.returncode:
                self.assertGreater(turn, 5)
                return
            self.assertEqual(done.stderr.count("\n"), 1, done.stderr)
            unchanged()
        self.fail("the import never worked")

    def without_temporary_space(self, *args, **options):
        script = ("mkdir -p full && mount -t tmpfs -o size=4k none full && echo >full/filler && "
                  'SQLITE_TMPDIR=full "$@"')
        return self.run_program(*self.with_own_mounts(script), AN, *args, **options)

    @needs_root
    def test_a_full_folder_for_temporary_files_is_named(self):
        churn, _ = self.synthesized("-c", 0, "-d", 1000, "-s", 10000)
        self.an("import", self.first, "-o", self.db)
        before = self.db.read_bytes()
        done = self.without_temporary_space("import", churn, "-o", self.db, status=2)
        self.assertRefused(done, "disk is full", "$SQLITE_TMPDIR")
        self.assertEqual(self.db.read_bytes(), before)

    @needs_root
    def test_a_short_recording_needs_no_temporary_space(self):
        path, busy_ns = self.synthesized("-c", 20, "-d", 600, "-s", 100)
        query = "SELECT sum(busy_ns) FROM gpu_totals WHERE pid IS NOT NULL"
        for _ in ("new", "replacing"):
            self.without_temporary_space("import", path, "-o", self.db)
        for source in (path, self.db):
            done = self.without_temporary_space("sql", "--csv", query, source)
            self.assertEqual(done.stdout.split()[-1], str(busy_ns))
            self.assertIn("Findings", self.without_temporary_space("report", source).stdout)

    def test_a_failure_of_any_write_leaves_no_new_database(self):
        self.fail_each_write(lambda: self.assertEqual(list(self.dir.glob("runs*")), []))

    def test_a_failure_of_any_write_leaves_an_existing_database_unchanged(self):
        self.an("import", self.first, "-o", self.db)
        before = content(self.db)
        self.fail_each_write(lambda: self.assertEqual(content(self.db), before))

    def test_a_failed_import_gives_back_its_space(self):
        self.an("import", self.first, "-o", self.db)
        before = self.db.read_bytes()
        long, _ = self.synthesized("-d", 7200)
        limit = len(before) + 100_000
        self.an("import", long, "-o", self.db, status=2,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
        self.assertEqual(list(self.dir.glob("runs*")), [self.db])
        self.assertEqual(self.db.read_bytes(), before)

    def test_the_journal_of_a_deleted_database_is_not_applied_to_a_new_one(self):
        self.an("import", self.first, "-o", self.db)
        journal = self.dir / "runs.db-journal"
        with contextlib.closing(sqlite3.connect(self.db)) as db:
            db.executescript("PRAGMA synchronous = OFF; BEGIN; DELETE FROM stored_gpu_work")
            left = journal.read_bytes()
        self.db.unlink()
        journal.write_bytes(left)
        self.an("import", "absent", "-o", self.db, status=2)
        self.assertEqual(journal.read_bytes(), left)
        self.an("import", self.second, "-o", self.db)
        self.assertEqual(self.rows(USAGE, self.db), usage_rows(0, 5))
        self.assertEqual(self.value("SELECT count(*) FROM stored_gpu_work", self.db), 5)

    def test_an_interrupted_import_changes_nothing(self):
        self.an("import", self.first, "-o", self.db)
        before = self.db.read_bytes()
        # This recording is so long that the import first writes seconds before it ends.
        long, _ = self.synthesized("-d", 60000, "-c", 12)
        for number in (signal.SIGINT, signal.SIGKILL):
            process = self.start(AN, "import", long, "-o", self.db)
            wait_for(lambda: self.db.stat().st_size > len(before), "the import to write")
            process.send_signal(number)
            self.assertNotEqual(process.wait(), 0)
            self.assertEqual(self.rows(USAGE, self.db), usage_rows(0, 100))
            self.assertEqual(self.db.read_bytes(), before)
        process = self.start(AN, "import", long, "-o", "new.db")
        wait_for(lambda: any(path.stat().st_size for path in self.dir.glob("new*")), "the import")
        process.terminate()
        process.wait()
        self.assertEqual(list(self.dir.glob("new*")), [])

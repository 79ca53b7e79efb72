"""A database of an earlier release works with every command, and migrating it cannot harm it."""
import itertools
import signal
import sqlite3
from contextlib import closing

from tests.cli.test_frozen import RELEASED, frozen_database
from tests.support import AN, FIXTURES, SANITIZED, Case, needs_root, preload

RECORDING = FIXTURES / "format-v1.pcrec"
ANOTHER_RUN = FIXTURES / "two-pastes.txt"
# Migrating takes over 200 writes. Interrupting each of them in turn would take minutes.
WRITE_STEP = 37 if SANITIZED else 11
READING_COMMANDS = [
    ["report"], ["report", "--json", "--from", "1s"], ["sql", "SELECT * FROM summary"],
    ["export", "--perfetto", "-"], ["diff", "--base", RECORDING], ["check", "rule.sql"],
]


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def change(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def layout(path):
    """Each table's columns, each index's columns and each view's text."""
    return query(path, """
        SELECT m.name, c.name, c.type, c.pk FROM sqlite_master m, pragma_table_info(m.name) c
        WHERE m.type = 'table' UNION ALL
        SELECT m.name, c.name, m.tbl_name, c.seqno
        FROM sqlite_master m, pragma_index_info(m.name) c WHERE m.type = 'index' UNION ALL
        SELECT name, sql, NULL, NULL FROM sqlite_master WHERE type = 'view' ORDER BY 1, 2""")


def tables(path):
    views = {name for name, in query(path, "SELECT name FROM sqlite_master WHERE type = 'view'")}
    return [row for row in layout(path) if row[0] not in views]


class OldDatabase(Case):
    version = 1

    def setUp(self):
        super().setUp()
        self.frozen = frozen_database(self.version)
        self.db = self.write(self.frozen, ".db")
        (self.dir / "rule.sql").write_text("SELECT * FROM recordings WHERE samples < 0;")

    def fresh(self, *recordings):
        path = self.new_name(".db")
        self.an("import", *recordings, "-o", path)
        return path

    def released_answers(self):
        """For each public view of the frozen database, a query and what its own view answers."""
        path = self.write(self.frozen, ".db")
        for view, in query(path, "SELECT name FROM sqlite_master "
                                 "WHERE type = 'view' AND name NOT GLOB 'stored_*'"):
            columns = ", ".join(f'"{row[1]}"' for row in query(path, f"PRAGMA table_info({view})"))
            sql = f"SELECT {columns} FROM {view} WHERE recording = 1 ORDER BY {columns}"
            yield sql, query(path, sql)


class Version1(OldDatabase):
    """What holds for every released version. Each later one has a subclass."""

    def test_every_view_gives_the_rows_that_the_release_gave(self):
        for sql, rows in self.released_answers():
            with self.subTest(sql):
                self.assertEqual(self.rows(sql, self.db), rows)

    def test_every_view_of_this_version_can_be_read(self):
        for view, in query(self.fresh(RECORDING), "SELECT name FROM sqlite_master "
                                                  "WHERE type = 'view'"):
            self.assertGreaterEqual(self.value(f"SELECT count(*) FROM {view}", self.db), 0)

    def test_no_command_changes_the_file_or_leaves_another(self):
        before = set(self.dir.iterdir()), self.db.stat().st_mtime_ns
        for command in READING_COMMANDS:
            with self.subTest(command):
                self.assertTrue(self.an(*command, self.db, binary=True, status=(0, 3)).stdout)
        self.assertEqual((set(self.dir.iterdir()), self.db.stat().st_mtime_ns), before)
        self.assertEqual(self.db.read_bytes(), self.frozen)

    def test_after_an_import_it_is_laid_out_like_a_new_database_and_keeps_its_rows(self):
        self.an("import", ANOTHER_RUN, "-o", self.db)
        fresh = self.fresh(ANOTHER_RUN)
        self.assertEqual(layout(self.db), layout(fresh))
        self.assertEqual(*(query(path, "PRAGMA user_version") for path in (self.db, fresh)))
        self.assertEqual(query(self.db, "PRAGMA integrity_check"), [("ok",)])
        for sql, rows in self.released_answers():
            with self.subTest(sql):
                self.assertEqual(query(self.db, sql), rows)


class Version2(Version1):
    version = 2


class Reading(OldDatabase):
    def test_a_device_that_only_a_problem_s_text_named_is_listed_as_unmeasured(self):
        [(device,)] = query(self.db, "SELECT DISTINCT device FROM gpu_clients")
        change(self.db, f"""INSERT INTO stored_problems VALUES (1, 0, 5, 'gpu', 'profiling',
            'Busy time on {device} is unknown, as panfrost''s profiling was off.')""")
        unmeasured = "SELECT * FROM gpu_unmeasured_devices"
        self.assertEqual(self.rows(unmeasured, self.db), [(1, device, "profiling")])
        self.an("import", ANOTHER_RUN, "-o", self.db)
        self.assertEqual(query(self.db, unmeasured), [(1, device, "profiling")])

    @needs_root
    def test_every_command_works_where_nothing_can_be_written(self):
        read_only = self.with_own_mounts(
            'for d in "$PWD" /tmp /var/tmp; do mount -o rbind,ro "$d" "$d" || exit 9; done; '
            'cd "$PWD" && ! touch probe 2>/dev/null && exec "$@"')
        for command in READING_COMMANDS:
            with self.subTest(command):
                expected = self.an(*command, self.db, binary=True, status=None)
                done = self.run_program(*read_only, AN, *command, self.db, binary=True,
                                        status=expected.returncode)
                self.assertEqual(done.stdout, expected.stdout)


class Importing(OldDatabase):
    def test_a_table_that_lacks_a_column_and_an_index_gains_them_and_keeps_its_rows(self):
        clients = "SELECT client, pid, comm, cgroup FROM gpu_clients"
        expected = [(*row[:3], None) for row in query(self.db, clients)]
        change(self.db, """
            PRAGMA legacy_alter_table = ON;
            CREATE TABLE narrow AS SELECT client, recording, device, pid, comm
                FROM stored_gpu_clients;
            DROP TABLE stored_gpu_clients; ALTER TABLE narrow RENAME TO stored_gpu_clients;
            DROP INDEX stored_gpu_unknown_spans;""")
        self.assertEqual(self.rows(clients, self.db), expected)
        self.assertTrue(self.rows("SELECT * FROM gpu_device_usage LIMIT 1", self.db))
        self.an("import", ANOTHER_RUN, "-o", self.db)
        self.assertEqual(query(self.db, clients + " WHERE recording = 1"), expected)
        self.assertEqual(layout(self.db), layout(self.fresh(ANOTHER_RUN)))

    def test_a_user_s_own_tables_and_views_go_on_working(self):
        change(self.db, """
            CREATE TABLE notes (recording, note); INSERT INTO notes VALUES (1, 'the bad day');
            CREATE VIEW noted AS SELECT note, comm FROM notes JOIN gpu_clients USING (recording);
            DROP INDEX stored_gpu_clients_by_id;""")
        expected = query(self.db, "SELECT * FROM noted")
        self.assertIn(("the bad day", "game"), expected)
        self.assertEqual(self.rows("SELECT * FROM noted", self.db), expected)
        self.an("import", ANOTHER_RUN, "-o", self.db)
        self.assertEqual(query(self.db, "SELECT * FROM noted"), expected)

    def test_a_user_s_view_with_the_name_of_one_of_ours_is_never_dropped(self):
        change(self.db, "DROP VIEW clock; CREATE VIEW Clock AS SELECT 'mine'")
        before = self.db.read_bytes()
        self.assertRefused(self.an("import", ANOTHER_RUN, "-o", self.db, status=2),
                           "has its own clock", "rename it")
        self.assertEqual(self.db.read_bytes(), before)
        self.assertIn("unix_ns", self.sql("SELECT * FROM clock", self.db)[0])

    def test_a_user_s_index_and_trigger_outlive_the_table_that_they_are_on(self):
        change(self.db, """
            DROP INDEX stored_gpu_clients_by_id;
            CREATE INDEX by_name ON stored_gpu_clients (comm); CREATE TABLE seen (client);
            CREATE TRIGGER noting AFTER INSERT ON stored_gpu_clients
            BEGIN INSERT INTO seen VALUES (new.recording); END;""")
        self.an("import", ANOTHER_RUN, "-o", self.db)
        index = query(self.db, "SELECT tbl_name FROM sqlite_master WHERE name = 'by_name'")
        self.assertEqual(index, [("stored_gpu_clients",)])
        self.assertEqual(query(self.db, "SELECT * FROM seen"), [(2,)])

    def test_a_column_that_a_user_added_to_our_table_is_never_dropped(self):
        change(self.db, "ALTER TABLE stored_recordings ADD COLUMN note DEFAULT 'mine'")
        before = self.db.read_bytes()
        self.assertRefused(self.an("import", ANOTHER_RUN, "-o", self.db, status=2),
                           "stored_recordings.note", "would lose it")
        self.assertEqual(self.db.read_bytes(), before)
        self.assertEqual(self.value("SELECT count(*) FROM recordings", self.db), 1)

    def test_a_refused_import_leaves_the_old_version(self):
        self.assertRefused(self.an("import", self.write("@run " + "1" * 32 + " 0s\n@end\n"),
                                   "-o", self.db, status=2), "sample")
        self.assertEqual(self.db.read_bytes(), self.frozen)

    def interrupt_writes(self, variable, status):
        """Makes ever later writes go wrong, until an import gets through all of its own."""
        for write in itertools.count(1, WRITE_STEP):
            env = preload("faulty_disk", **{variable: str(write)})
            if not self.an("import", ANOTHER_RUN, "-o", self.db, env=env,
                           status=(0, status)).returncode:
                break
            self.assertEqual(self.value("SELECT count(*) FROM recordings", self.db), 1)
            self.assertEqual(self.db.read_bytes(), self.frozen, f"after write {write}")
        self.assertGreater(write, 100)
        self.assertEqual(self.value("SELECT count(*) FROM recordings", self.db), 2)

    def test_a_full_disk_during_the_import_leaves_the_old_database_whole(self):
        self.interrupt_writes("FAIL_FROM", 2)

    def test_a_kill_during_the_import_leaves_the_old_database_whole(self):
        self.interrupt_writes("KILL_AT", -signal.SIGKILL)


class Versions(OldDatabase):
    def test_a_newer_database_is_refused_by_name_and_left_alone(self):
        [(ours,)] = query(self.fresh(RECORDING), "PRAGMA user_version")
        change(self.db, f"PRAGMA user_version = {ours + 1}")
        before = self.db.read_bytes()
        for command in [*READING_COMMANDS, ["import", ANOTHER_RUN, "-o"]]:
            with self.subTest(command):
                done = self.an(*command, self.db, status=2)
                self.assertIn(f"{self.db} has database version {ours + 1}, and this program "
                              f"reads versions up to {ours}", done.stderr)
        self.assertEqual(self.db.read_bytes(), before)

    def test_tables_that_differ_from_the_last_release_s_have_a_higher_version(self):
        last = self.write(frozen_database(max(RELEASED)), ".db")
        fresh = self.fresh(RECORDING)
        [(ours,)] = query(fresh, "PRAGMA user_version")
        self.assertGreaterEqual(ours, max(RELEASED) + (tables(fresh) != tables(last)))

"""Figures keep their marks, and stay right, in Prometheus and in a database of version 1."""
import sqlite3
from contextlib import closing

from tests import planted
from tests.cli.test_frozen import frozen_database
from tests.gpu_text import busy, one_client
from tests.prometheus.exposition import ExportCase
from tests.support import MS, Case


class Prometheus(ExportCase):
    def test_a_gauge_tells_whether_busy_times_are_estimates(self):
        for driver, engine, estimated in ("panfrost", "fragment", 1), ("i915", "render", 0):
            text = str(one_client(driver, [busy(ms * MS, engine) for ms in (1, 2, 3)]))
            self.assertEqual(self.export(self.write(text)).by("pcrec_gpu_busy_estimated", "engine"),
                             {engine: estimated})
            self.start_afresh()


class Version1(Case):
    def test_panfrost_s_busy_time_is_an_estimate(self):
        db = self.write(frozen_database(1), ".db")
        with closing(sqlite3.connect(db)) as connection, connection:
            connection.execute("UPDATE stored_gpu_engines SET driver = 'panfrost'")
        self.assertEqual(self.rows("SELECT DISTINCT estimated FROM gpu_totals", db), [(1,)])

    def test_a_window_does_not_count_samples_if_one_has_no_time(self):
        db = self.write(frozen_database(1), ".db")
        with closing(sqlite3.connect(db)) as connection, connection:
            # One gap's row, and two samples without an interval before them.
            connection.execute("DELETE FROM stored_problems")
            connection.execute("INSERT INTO stored_problems (recording, t_ns, dt_ns, source, kind,"
                               " detail) VALUES (1, 0, 1, 'gpu', 'late', '')")
            connection.execute("UPDATE stored_recordings SET samples = 3 + (SELECT count(*) AS n"
                               " FROM stored_samples GROUP BY source ORDER BY n DESC LIMIT 1)")
        self.assertIsNone(self.value("SELECT samples FROM recordings", db, "--from", "1ms"))
        self.assertIn("an unknown number", self.an(db, "--from", "1ms").stdout)

    def test_a_window_counts_the_sample_that_ends_each_gap(self):
        """The run has a sample each second. Version 1 had no rows in stored_skips."""
        text = planted.run_text(30)
        for second in 10, 20, 30:
            text = text.replace(f"@sample {second}s\n", f"@sample {second}s gpu "
                                f"slept_before={second}s slept_after={second}s\n")
        self.an("import", self.write(text), "-o", "run.db")
        self.assertEqual(self.value("SELECT count(*) FROM problems WHERE kind = 'suspend'",
                                    "run.db"), 3)
        for skips in "kept", "deleted":
            for window, samples in (("--from", "5s"), 26), (("--to", "25s"), 26):
                self.assertEqual(self.value("SELECT samples FROM recordings", "run.db", *window),
                                 samples, (skips, window))
            with closing(sqlite3.connect(self.dir / "run.db")) as db, db:
                db.execute("DELETE FROM stored_skips")

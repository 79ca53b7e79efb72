"""Each view with rows for each sample has a twin with rows for each minute, and the two agree."""
import os
import pty
import random
import re
import subprocess

from tests import perf_text, random_run
from tests.support import AN, SECOND, Case

# Views that have a time, and need no twin.
EVENTS = {"problems", "clock", "phases", "findings", "kernel_events", "pcie_errors",
          "pcie_device_changes", "gpu_unattributed_load"}
# These have a row only when a value changes.
LEVELS = {"gpu_memory", "gpu_keys", "gpu_throttling", "sensors", "pcie_link_states"}

MINUTE = "t_ns / 60000000000"
RATE = "sum(per_s * dt_ns) / sum(dt_ns * (per_s NOT NULL))"
# A view, the columns that name a subject, and how each column of its twin follows from its rows.
SUMS = [
    ("pmu_counts", "event, cpu", {
        "dt_ns": "sum(dt_ns * (count NOT NULL))", "count": "sum(count)",
        "coverage": "sum(coverage * dt_ns) / sum(dt_ns)"}),
    *((view, subject, {"t_ns": "min(t_ns)", "dt_ns": "sum(dt_ns * (value NOT NULL))",
                       "value": "sum(value)", "per_s": RATE, "peak_per_s": "max(per_s)"})
      for view, subject in [("mali_counters", "block, counter"),
                            ("mali_block_counters", "block, instance, counter")]),
]


def counts_on_many_cpus(cpus, seconds):
    """CPU N counts N + 1 a second. CPU 3 has no counter in second 5."""
    text = ""
    for t in range(seconds + 1):
        text += f"@sample {t}s pmu\n"
        for cpu in range(cpus):
            if not t:
                text += (f"@note group/0/cpu{cpu}\ncpu: {cpu}\nserial: {cpu + 1}\n"
                         "event: pmu=cpu type=0 config=0x0 text=cycles\n")
            ran = t - (cpu == 3 and t > 5)
            text += f"@counts counts/0/cpu{cpu} 1 {t * SECOND} {ran * SECOND} {ran * (cpu + 1)}\n"
    return text


class Twins(Case):
    def test_every_view_of_samples_has_a_twin(self):
        path = self.write("@sample 0s\n")
        views = {name: sql for name, sql in self.rows(
            "SELECT name, sql FROM sqlite_master WHERE type = 'view' AND name NOT GLOB 'stored_*'"
            " AND 'dt_ns' IN (SELECT c.name FROM pragma_table_info(sqlite_master.name) c)", path)}
        twins = {name for name in views if name.endswith("_by_minute")}
        self.assertLessEqual(EVENTS | LEVELS, set(views))
        for view in set(views) - twins - EVENTS - LEVELS:
            named = re.search(r"Over long times, use (\w+)\.", views[view].replace("\n\t--", ""))
            self.assertIn(named[1] if named else f"{view}_by_minute", twins, view)

    def test_a_twin_has_the_sums_of_its_view_in_whole_minutes_and_in_cut_ones(self):
        rng, samples = random.Random(1), 130 * SECOND // random_run.STEP
        path = self.new_name(".db")
        for frames in random_run.pmu_frames, random_run.mali_frames:
            self.an("import", self.write(frames(rng, samples)), "-o", path)
        for view, subject, sums in SUMS:
            expected = (f"SELECT {MINUTE}, {subject}, {', '.join(sums.values())} FROM {view} "
                        f"GROUP BY {MINUTE}, {subject} ORDER BY {MINUTE}, {subject}")
            actual = (f"SELECT {MINUTE}, {subject}, {', '.join(sums)} FROM {view}_by_minute "
                      f"ORDER BY {MINUTE}, {subject}")
            for window in [], ["--from", "25s", "--to", "125s"]:
                with self.subTest(view=view, window=window):
                    ours, theirs = (
                        [[f"{x:.9g}" if isinstance(x, (int, float)) else x for x in row]
                         for row in self.rows(query, path, *window)]
                        for query in (actual, expected))
                    self.assertEqual({row[0] for row in ours}, {"0", "1", "2"})
                    self.assertEqual(len(ours), len(theirs))
                    self.assertEqual([pair for pair in zip(ours, theirs) if pair[0] != pair[1]][:3],
                                     [])

    def test_an_event_s_rate_is_the_sum_of_its_cpus_however_many_they_are(self):
        for cpus in 4, 16:
            path = self.new_name(".db")
            self.an("import", self.write(counts_on_many_cpus(cpus, 40)), "-o", path)
            for window, seconds in ([], range(40)), (["--from", "3s", "--to", "8s"], range(3, 8)):
                self.assertEqual(
                    self.rows("SELECT t_ns, per_s FROM pmu_rates ORDER BY 1", path, *window),
                    [(t * SECOND, None if t == 5 else cpus * (cpus + 1) / 2) for t in seconds])
                self.assertEqual(self.value("SELECT count(*) FROM pmu_counts", path, *window),
                                 cpus * len(seconds))

    def test_totals_of_frequent_samples_are_exact_wherever_a_mark_a_window_or_keep_cuts(self):
        """The count rises by N in the Nth tenth of a second, and a phase starts at 67.3 s."""
        text = "@sample 0s pmu\n" + perf_text.note("0/cpu0", 0, (0, "cycles"))
        for n in range(1301):
            t_ns = n * SECOND // 10
            text += f"@sample {t_ns}ns pmu\n" * (n > 0)
            text += perf_text.counts("0/cpu0", t_ns, t_ns, sum(range(n))) + "\n"
            text += f'@sample {t_ns}ns run\n@mark phase "late"\n' * (n == 673)
        path, query = self.new_name(".db"), ("SELECT value FROM summary WHERE metric = 'pmu_count'"
                                             " AND value > 0 ORDER BY phase")
        self.an("import", self.write(text), "-o", path)
        for first, end in (0, 1300), (12, 1234), (650, 700), (661, 684):
            self.assertEqual(self.rows(query, path, "--from", first / 10, "--to", end / 10),
                             [(sum(range(first, end)),), (sum(range(673, end)),)])
        self.an("import", self.write(text), "-o", "cut.db", "--to", "83.7s", "--keep", "72.5s")
        self.assertEqual(self.rows(query, "cut.db"),
                         [(sum(range(112, 837)),), (sum(range(673, 837)),)])

    def test_a_long_query_on_a_terminal_points_to_the_twin(self):
        endless = ("WITH RECURSIVE n (i) AS (SELECT count(*) FROM PMU_COUNTS, gpu_work, "
                   "mali_counters_by_minute UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n")
        ours, theirs = pty.openpty()
        process = subprocess.Popen([AN, "sql", endless, self.write("@sample 0s\n")], stderr=theirs)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        os.close(theirs)
        with open(ours) as terminal:
            self.assertEqual(
                [re.findall(r"\w+_\w+", terminal.readline()) for _ in range(2)],
                [["gpu_work", "gpu_usage_by_minute"], ["pmu_counts", "pmu_counts_by_minute"]])

"""The pmu views, from readings in the text form, so that every figure is exact."""
from tests.perf_text import counts, note
from tests.support import SECOND, Case

S = SECOND


class Model(Case):
    def recording(self, *samples):
        """One sample a second."""
        return self.write("".join(f"@sample {t}s pmu\n{text}\n" for t, text in enumerate(samples)))

    def counted(self, path):
        return self.rows("SELECT count, per_s, coverage FROM pmu_counts ORDER BY t_ns, cpu", path)

    def total(self, path):
        return self.rows("SELECT count, per_s, coverage FROM pmu_totals", path)

    def problems(self, path):
        return self.rows("SELECT t_ns, dt_ns, kind FROM problems ORDER BY t_ns", path)

    def test_scaling_uses_each_intervals_own_times_and_not_the_totals(self):
        path = self.recording(note("a", 0, (0, "cycles")) + counts("a", S, S, 1000),
                              counts("a", 2 * S, S + S // 4, 1500))
        self.assertEqual(self.counted(path), [(2000, 2000, 0.25)])
        self.assertEqual(self.problems(path), [])

    def test_a_rate_uses_the_counters_own_time(self):
        path = self.recording(note("a", 0, (0, "cycles")) + counts("a", 0, 0, 0),
                              counts("a", S + S // 4, S + S // 4, 500))
        self.assertEqual(self.counted(path), [(500, 400, 1)])
        self.assertEqual(self.total(path), [(500, 400, 1)])

    def test_an_idle_event_is_zero_and_one_that_had_no_counter_is_unknown(self):
        path = self.recording(note("a", 0, (0, "cycles")) + counts("a", 0, 0, 0),
                              counts("a", S, S, 0), counts("a", 2 * S, S, 0),
                              counts("a", 3 * S, S, 0), counts("a", 4 * S, 2 * S, 600))
        self.assertEqual(self.counted(path),
                         [(0, 0, 1), (None, None, 0), (None, None, 0), (600, 600, 1)])
        self.assertEqual(self.problems(path), [(S, 2 * S, "unscheduled")])
        self.assertEqual(self.total(path), [(1200, 300, 0.5)])

    def test_a_cpu_that_never_counted_leaves_the_total_unknown(self):
        path = self.recording(
            note("a", 0, (0, "cycles")) + note("b", 1, (0, "cycles"))
            + counts("a", 0, 0, 0) + "\n" + counts("b", 0, 0, 0),
            counts("a", S, S, 7) + "\n" + counts("b", S, 0, 0))
        self.assertEqual(self.total(path), [(None, None, 0.5)])

    def test_no_count_is_computed_across_a_bad_reading(self):
        path = self.recording(
            note("a", 0, (0, "cycles")) + counts("a", S, S, 900), counts("a", 2 * S, 2 * S, 5),
            "@error counts/a 5", counts("a", 4 * S, 4 * S, 100), counts("a", 5 * S, 5 * S, 130),
            "@counts counts/a 9 9", note("a", 0, (0, "cycles")) + "serial: 2\n"
            + counts("a", 9 * S, 9 * S, 999))
        self.assertEqual([row[0] for row in self.counted(path)], [None] * 3 + [30] + [None] * 2)

    def test_a_counter_that_stopped_midway_is_unknown(self):
        path = self.recording(
            note("a", 1, (0, "cycles")) + counts("a", 0, 0, 0), counts("a", S, S, 800),
            counts("a", S + S // 2, S + S // 2, 1200) + "\n@gone counts/a\n@gone group/a")
        self.assertEqual(self.counted(path), [(800, 800, 1), (None, None, 0)])
        self.assertEqual(self.problems(path), [(S, S, "hotplug")])

    def test_a_cpu_that_arrives_adds_to_the_rate_from_then_on(self):
        def both(t, other):
            return counts("a", t * S, t * S, t * 100) + "\n" + other
        path = self.recording(
            note("a", 0, (0, "cycles")) + both(0, ""), both(1, ""),
            both(2, note("b", 1, (0, "cycles")) + counts("b", 0, 0, 0)),
            both(3, counts("b", S, S, 40)), both(4, counts("b", 2 * S, 2 * S, 80)))
        self.assertEqual(self.rows("SELECT t_ns, count FROM pmu_counts WHERE cpu = 1", path),
                         [(S, None), (2 * S, 40), (3 * S, 40)])
        self.assertEqual(self.problems(path), [(S, S, "hotplug")])
        [(count, per_s, coverage)] = self.total(path)
        self.assertEqual((count, per_s, round(coverage * 7, 9)), (480, 120, 6))

    def test_a_cut_gives_the_same_rows(self):
        path = self.recording(note("a", 0, (0, "cycles")) + counts("a", 0, 0, 0),
                              *(counts("a", t * S, t * S, t * t) for t in range(1, 5)))
        part = self.new_name(".pcrec")
        self.an("cut", path, "-o", part, "--from", "2s")
        self.assertEqual(self.counted(part), [(5, 5, 1), (7, 7, 1)])

    def test_a_malformed_note_is_a_problem(self):
        path = self.recording("@note group/a\ncpu: x\n" + counts("a", 0, 0, 0),
                              counts("a", S, S, 1))
        self.assertEqual((self.counted(path), self.problems(path)), ([], [(0, S, "reading")]))

    def test_summary_by_phase(self):
        path = self.write(f"""@sample 0s pmu
{note("a", 0, (0, "cycles"), (1, "instructions"))}{counts("a", 0, 0, 0, 0)}
@sample 1s pmu
{counts("a", S, S, 100, 300)}
@sample 1s run
@mark phase "idle"
@sample 3s pmu
{counts("a", 3 * S, 3 * S, 150, 300)}
""")
        self.assertEqual(self.rows("""SELECT phase, metric, value, unit, coverage FROM summary
            WHERE subject = 'instructions' ORDER BY 1, 2""", path), [
            ("", "pmu_count", 300, "events", 1), ("", "pmu_per_s", 100, "events/s", 1),
            ("idle", "pmu_count", 0, "events", 1), ("idle", "pmu_per_s", 0, "events/s", 1)])
        self.assertEqual(self.value("SELECT instructions_per_cycle FROM pmu_ipc", path), 2)

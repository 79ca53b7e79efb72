"""Reads that come late or never return, of a client that is busy exactly half of the time."""
from tests.gpu_tree import Gpu, Process
from tests.stepped import SteppedRecorder
from tests.support import MS, SECOND, Case, preload

MEANS = """SELECT phase, value, coverage FROM summary WHERE metric = 'gpu_utilization' UNION ALL
    SELECT phase, value, coverage FROM summary_idle WHERE metric = 'gpu_utilization'
    AND phase NOT IN (SELECT phase FROM summary WHERE metric = 'gpu_utilization') ORDER BY 1"""
LATE = "SELECT t_ns / 1e9, dt_ns / 1e9 FROM problems WHERE kind = 'late'"


class Planted(Case):
    def text(self, read_s, marks=()):
        """read_s maps each sample's deadline to the time at which it was read."""
        lines = ["@sample 0s run\n@note recorder\ninterval_ns: 1000000000\n"]
        lines += [f'@sample {t}s run\n' * bool(t) + f'@mark phase "{name}"\n' for t, name in marks]
        for t, at in read_s.items():
            lines.append(f"@sample {t}s\n@file /proc/7/fdinfo/3 at={at}s\ndrm-driver:\tv3d\n"
                         f"drm-client-id:\t1\ndrm-engine-bin:\t{int(at * SECOND / 2)} ns\n")
        return self.write("".join(lines))

    def test_a_late_read_within_a_phase_loses_nothing(self):
        path = self.text({0: 0, 1: 3.5, 4: 4, 5: 5})
        self.assertEqual(self.rows(MEANS, path), [("", 0.5, 1)])
        self.assertEqual(self.rows(LATE, path), [])

    def test_a_late_read_of_a_file_without_counters_loses_nothing(self):
        path = self.text({0: 0, 1: 1})
        path.write_text(path.read_text() + '@file /proc/7/comm at=3s "slow\\n"\n')
        self.assertEqual([row[1:] for row in self.rows(MEANS, path)], [(0.5, 1)])

    def test_reads_that_are_all_equally_late_lose_nothing(self):
        path = self.text({t: t + 0.5 for t in range(5)})
        self.assertEqual(self.rows(MEANS, path), [("", 0.5, 1)])

    def test_a_read_that_is_delayed_past_a_mark_counts_for_neither_phase(self):
        path = self.text({0: 0, 1: 1, 2: 5.5, 4: 5.5, 6: 6, 8: 8}, [(0, "a"), (4, "b")])
        self.assertEqual(self.rows(MEANS, path),
                         [("", 0.5, 3 / 8), ("a", 0.5, 1 / 4), ("b", 0.5, 2 / 4)])
        self.assertEqual(self.rows(LATE, path), [(1, 5)])

    def test_a_late_first_or_last_read_leaves_its_interval_unknown(self):
        for read_s, gap in ({0: 1.5, 2: 2, 4: 4}, (0, 2)), ({0: 0, 2: 2, 4: 5.5}, (2, 2)):
            path = self.text(read_s)
            self.assertEqual(self.rows(MEANS, path), [("", 0.5, 0.5)])
            self.assertEqual(self.rows(LATE, path), [gap])

    def test_reads_that_stay_late_until_a_gap_or_the_end_are_reported(self):
        overrun = "SELECT t_ns / 1e9, dt_ns / 1e9 FROM problems WHERE kind = 'overrun'"
        read_s = {0: 0, 1: 1, 2: 2, 3: 4.5, 5: 6.5}
        self.assertEqual(self.rows(overrun, self.text(read_s)), [(3.5, 1.5)])
        self.assertEqual(self.rows(overrun, self.text(read_s | {7: 7})), [])
        text = self.text(read_s | {9: 9, 10: 10}).read_text()
        for t in 9, 10:
            text = text.replace(f"@sample {t}s", f"@sample {t}s slept_before=2 slept_after=2")
        self.assertEqual(self.rows(overrun, self.write(text)), [(3.5, 1.5)])

    def test_diff_does_not_judge_a_sum_that_late_reads_inflate(self):
        late = self.text({0: 0, 1: 1, 2: 2, 3: 4.5, 5: 6.5})
        prompt = self.text({t: t for t in range(6)})
        for base, new, says in (late, prompt, "a baseline"), (prompt, late, "the new run"):
            done = self.an("diff", "--base", base, new, "--fail-over", "10", status=None)
            self.assertNotIn(done.returncode, (0, 1), done.stdout)
            self.assertIn("late reads inflate " + says, done.stdout)
        self.an("diff", "--base", late, prompt, "--fail-over", "10", "--metric", "gpu_utilization")

    def test_the_interval_in_which_an_initial_lag_ends_is_unknown(self):
        for read_s, coverage, gap in (({0: 1.5, 2: 3.5, 4: 4, 5: 5}, 3 / 5, (2, 2)),
                                      ({0: 0.9, 1: 1.9, 2: 2.9, 3: 3}, 2 / 3, (2, 1))):
            path = self.text(read_s)
            self.assertEqual(self.rows(MEANS, path), [("", 0.5, coverage)])
            self.assertEqual(self.rows(LATE, path), [gap])

    def test_a_late_first_read_after_a_suspend_leaves_its_interval_unknown(self):
        text = self.text({0: 0, 1: 1, 5: 5.9, 6: 6, 7: 7}).read_text()
        path = self.write(text.replace("@sample 5s", "@sample 5s slept_before=4 slept_after=4"))
        self.assertEqual(self.rows(MEANS, path), [("", 0.5, 2 / 7)])
        self.assertEqual(self.rows(LATE, path), [(5, 1)])

    def test_an_interval_that_spans_a_mark_counts_for_no_phase(self):
        path = self.text({0: 0, 1: 1, 6: 6, 7: 7}, [(0, "a"), (2, "b"), (6, "c")])
        self.assertEqual(self.rows(MEANS, path),
                         [("", 0.5, 2 / 7), ("a", 0.5, 1 / 2), ("b", None, 0), ("c", 0.5, 1)])

    def test_a_source_is_reported_as_stuck_from_its_last_frame_or_status_note(self):
        text = self.text({0: 0, 1: 1}).read_text() + (
            "@sample 9s between\n@same /proc/7/fdinfo/3\n"
            "@sample 9s run\n@note source/pcie\nerrno: 0\n@sample %ds run\n@work work 1\n")
        stuck = "SELECT source, t_ns / 1e9 FROM problems WHERE kind = 'stuck' ORDER BY 1"
        self.assertEqual(self.rows(stuck, self.write(text % 10)), [])
        self.assertEqual(self.rows(stuck, self.write(text % 20)), [("gpu", 9), ("pcie", 9)])


class Live(Case):
    def start_recorder(self, *args):
        tree = self.tree()
        gpu = Gpu(tree)
        Process(tree, 10).open(3, gpu, gpu.fdinfo(1))
        return SteppedRecorder(self, "--root", tree.path, "-s", "gpu", *args,
                               env=preload("stalling_fdinfo", HOLD="hold"))

    def test_a_hung_read_is_reported_even_if_there_is_no_other_source(self):
        recorder = self.start_recorder("--ring", "1M")
        (self.dir / "hold").touch()
        recorder.step(1500 * MS)
        recorder.request("--save", "saved")
        [(dt_ns,)] = self.rows("SELECT dt_ns FROM problems WHERE kind = 'stuck'", "saved")
        self.assertGreaterEqual(dt_ns, 1400 * MS)
        self.assertGreaterEqual(self.value("SELECT duration_ns FROM recordings", "saved"), dt_ns)
        self.assertIn("A read hung", self.an("report", "saved").stdout)

    def test_a_run_that_ends_late_has_its_actual_duration(self):
        recorder = self.start_recorder("-i", "4s", "-d", "4s")
        recorder.jump(4300 * MS)
        path = recorder.wait()
        self.assertGreater(self.value("SELECT duration_ns FROM recordings", path), 4300 * MS)
        [(_, mean, coverage)] = self.rows(MEANS, path)
        self.assertNear(mean, 0.5, 0.1)
        self.assertEqual(coverage, 1)

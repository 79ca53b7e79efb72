"""Planted Mali counts appear under the right counter, core and slice; bad dumps give no rows."""
import csv
import errno

from tests.mali import DEVICE, G57, T628, T720, T860, Board, Text, distinct
from tests.support import MS, SAMPLES, SECOND, Case, needs_samples

ACTIVE = "SELECT t_ns / 1000000, value FROM mali_counters WHERE counter = 'GPU_ACTIVE'"
PROBLEMS = "SELECT t_ns / 1000000, dt_ns / 1000000, kind FROM problems WHERE source = 'mali'"


def flat(value, board=T860):
    return board.dump(lambda *_: value)


def one_dump(board, words=None):
    return str(Text(board).frame(SECOND // 2).dump(words or board.dump(distinct)))


class Layouts(Case):
    def decode(self, board, model, names):
        """Checks every row of both counter views. `names` maps counters to (block, word)."""
        db = self.new_name(".db")
        self.an("import", self.write(one_dump(board)), "-o", db)
        rows = self.rows("SELECT model, block, instance, counter, value, per_s "
                         "FROM mali_block_counters", db)
        self.assertEqual({row[1:3] for row in rows}, set(board.blocks()) - {None})
        words, sums = {}, {}
        for found_model, block, instance, counter, value, per_s in rows:
            word = value % 100
            self.assertEqual((found_model, value, per_s),
                             (model, distinct(block, instance, word), 2 * value))
            self.assertEqual(words.setdefault(counter, (block, word)), (block, word))
            sums[counter] = sums.get(counter, 0) + value
        self.assertEqual({name: words.get(name) for name in names}, names)
        self.assertEqual(len(set(words.values())), len(words))
        self.assertCountEqual(self.rows("SELECT counter, value FROM mali_counters", db),
                              sums.items())
        return words

    def test_t860_gives_distinct_names_to_two_counters_that_arm_names_alike(self):
        self.decode(T860, "Mali-T860", {
            "GPU_ACTIVE": ("jm", 6), "TI_JOBS_PROCESSED": ("tiler", 3), "TI_ACTIVE": ("tiler", 45),
            "L2_EXT_R_BUF_FULL": ("l2", 55), "L2_EXT_R_BUF_FULL_60": ("l2", 60)})

    def test_t720_has_the_older_layout(self):
        self.decode(T720, "Mali-T720", {
            "GPU_ACTIVE": ("jm", 4), "TI_ACTIVE": ("tiler", 22), "L2_EXT_READ_BEAT": ("l2", 5),
            "TRIPIPE_ACTIVE": ("shader", 20)})

    def test_t628_shows_only_its_first_core_group(self):
        self.decode(T628, "Mali-T62x", {"GPU_ACTIVE": ("jm", 6), "FRAG_ACTIVE": ("shader", 4)})
        self.assertEqual(self.rows("SELECT cores, slices, shader_present FROM mali_devices",
                                   self.write(one_dump(T628))), [(4, 1, 0x3f)])

    def test_sparse_cores_and_two_slices(self):
        self.decode(G57, "Mali-G57", {
            "TILER_ACTIVE": ("tiler", 4), "L2_EXT_READ_BEATS": ("l2", 32),
            "EXEC_INSTR_FMA": ("shader", 27), "SHADER_CORE_ACTIVE": None})

    def test_the_largest_layout_of_an_unknown_model(self):
        board = Board(0xb007, 2**64 - 1, mem_features=0xf01)
        words = self.decode(board, "Mali-0xb007", {"JM_4": ("jm", 4), "SHADER_63": ("shader", 63)})
        self.assertEqual(len(words), 4 * 60)
        text = self.write(one_dump(board))
        self.assertEqual(self.rows(PROBLEMS, text), [(0, 500, "model")])
        self.assertEqual(self.value("SELECT count(*) FROM mali_metrics", text), 0)

    @needs_samples
    def test_real_boards(self):
        with open(SAMPLES / "panfrost/boards.tsv") as file:
            boards = list(csv.DictReader(file, delimiter="\t"))
        self.assertTrue(boards)
        for row in boards:
            with self.subTest(row["soc"]):
                board = Board(*(int(row[key], 16) for key in (
                    "gpu_id", "shader_present", "l2_present", "mem_features", "l2_features")))
                self.assertEqual(len(board.blocks()) * 256, int(row["calc_dump_bytes"]))
                self.decode(board, row["calc_model"], {"FRAG_ACTIVE": ("shader", 4)})
                self.assertEqual(self.rows("SELECT cores, slices, bytes_per_beat FROM mali_devices",
                                           self.write(one_dump(board))),
                                 [(int(row["calc_cores"]), int(row["calc_slices"]), 16)])

    def test_a_sum_over_cores_does_not_wrap_at_32_bits(self):
        text = self.write(one_dump(G57, flat(0xfffffffe, G57)))
        self.assertEqual(self.value("SELECT value FROM mali_counters WHERE counter = 'FRAG_ACTIVE'",
                                    text), 5 * 0xfffffffe)

    def test_a_saturated_counter_makes_its_sum_and_its_metrics_unknown(self):
        text = self.write(one_dump(G57, G57.dump(
            lambda *at: 0xffffffff if at == ("shader", 16, 4) else 7)))
        self.assertEqual(self.rows("SELECT instance, counter, per_s FROM mali_block_counters "
                                   "WHERE value IS NULL", text), [(16, "FRAG_ACTIVE", None)])
        self.assertEqual(self.rows("SELECT counter, per_s FROM mali_counters WHERE value IS NULL",
                                   text), [("FRAG_ACTIVE", None)])
        self.assertEqual(self.rows("SELECT metric FROM mali_metric_definitions EXCEPT "
                                   "SELECT metric FROM mali_metrics", text),
                         [("core_fragment_utilization",)])
        self.assertEqual(self.rows(PROBLEMS, text), [(0, 500, "saturated")])

    def test_counters_whose_enable_bit_is_clear_are_unknown(self):
        text = self.write(one_dump(G57, G57.dump(
            lambda *_: 0, lambda block, _: 0xfffd if block == "jm" else 0xffffffff)))
        self.assertCountEqual(self.rows(
            "SELECT counter FROM mali_counters WHERE value IS NOT 0", text),
            [("MESSAGES_SENT",), ("MESSAGES_RECEIVED",), ("GPU_ACTIVE",), ("IRQ_ACTIVE",)])
        self.assertEqual(self.rows(PROBLEMS, text), [(0, 500, "disabled")])


class Intervals(Case):
    def check(self, text, active, problems):
        path = self.write(str(text))
        self.assertEqual(self.rows(ACTIVE, path), active)
        self.assertEqual(self.rows(PROBLEMS, path), problems)

    def check_second_interval(self, fault, kind, lost=1):
        """Records four intervals of 100 ms, of which fault() writes the second.

        Expects `lost` intervals from the second on to be unknown, with a problem of this kind.
        """
        text = Text(T860).frame(100 * MS).dump(flat(1_000_001))
        fault(text.frame(200 * MS))
        text.frame(300 * MS).add(f"@gone {DEVICE}/error").dump(flat(3))
        text.frame(400 * MS).dump(flat(4))
        self.check(text, [(0, 1_000_001), (200, 3), (300, 4)][::lost], [(100, 100 * lost, kind)])

    def test_a_dump_that_cannot_be_trusted_makes_its_interval_unknown(self):
        for kind, fault in [
            ("lost", lambda text: text.span()),
            ("lost", lambda text: text.enable().dump(flat(2), late_ns=1)),
            ("lost", lambda text: text.dump(flat(2)).dump(flat(2), late_ns=1)),
            ("repeated", lambda text: text.dump(flat(1_000_001))),
            ("stopped", lambda text: text.dump(flat(2), sleeps=2)),
            ("reset", lambda text: text.dump(flat(2), state=2)),
            ("layout", lambda text: text.dump(flat(2)[:-64])),
            ("layout", lambda text: text.dump(flat(2, T720))),
            ("timeout", lambda text: text.add(f"@error {DEVICE}/error {errno.ETIMEDOUT}").enable()),
            ("error", lambda text: text.add(f"@error {DEVICE}/error {errno.EFAULT}").enable()),
        ]:
            with self.subTest(kind):
                self.check_second_interval(fault, kind)

    def test_a_dump_that_may_have_run_twice_makes_the_next_interval_unknown_too(self):
        for span in dict(took_ns=101 * MS), dict(took_ns=2 * MS, sleeps=2):
            self.check_second_interval(lambda text: text.dump(flat(2), **span), "stopped", lost=2)

    def test_the_next_interval_is_known_if_that_dump_took_under_1_percent_of_it(self):
        text = Text(T860).frame(SECOND).dump(flat(1), took_ns=20 * MS, sleeps=3)
        self.check(text.frame(4 * SECOND).dump(flat(2)), [(1000, 2)], [(0, 1000, "stopped")])

    def test_a_slow_dump_makes_the_rates_on_both_sides_estimates(self):
        text = Text(T860)
        for n, took_ms in enumerate((1, 30, 9, 9), 1):
            text.frame(n * 100 * MS).dump(flat(n), took_ns=took_ms * MS)
        self.check(text, [(0, 1), (100, 2), (200, 3), (300, 4)], [(100, 200, "slow_dump")])

    def test_a_sample_without_a_dump_makes_the_intervals_on_both_sides_unknown(self):
        self.check_second_interval(lambda text: None, "lost", lost=2)

    def test_counters_enabled_late_leave_that_interval_unknown_too(self):
        def fault(text):
            text.t_ns += 30 * MS
            text.add(f"@error {DEVICE}/error {errno.ETIMEDOUT}").enable()

        self.check_second_interval(fault, "timeout", lost=2)

    def test_equal_dumps_of_an_idle_gpu_are_accepted(self):
        text = Text(T860)
        for n, value in enumerate([0, 0, 40, 40]):
            text.frame((n + 1) * 100 * MS).dump(flat(value))
        self.check(text, [(0, 0), (100, 0), (200, 40), (300, 40)], [])

    def test_a_dump_is_overlong_once_a_counter_of_cycles_could_have_filled(self):
        text = Text(T860).frame(5300 * MS).dump(flat(1)).frame(10_700 * MS).dump(flat(2))
        self.check(text, [(0, 1)], [(5300, 5400, "overlong")])  # 2^32 / 800 MHz is 5.37 s

    def test_dumps_between_samples_are_summed_unless_one_is_bad(self):
        text = Text(T860)
        for n in range(1, 10):
            text.frame(n * SECOND, "between" if n % 3 else "")
            text.dump(flat(4_000_000_000 + n), sleeps=1 + (n == 4))
        self.check(text, [(0, 12_000_000_006), (6000, 12_000_000_024)], [(3000, 3000, "stopped")])

    def test_a_rate_uses_the_true_time_between_the_dumps(self):
        text = Text(T860).frame(100 * MS).dump(flat(1000), late_ns=25 * MS)
        self.assertEqual(self.rows("SELECT dt_ns, per_s FROM mali_counters "
                                   "WHERE counter = 'GPU_ACTIVE'", self.write(str(text))),
                         [(100 * MS, 8000)])

    def test_impossible_parameters_give_a_layout_problem(self):
        for board in Board(0x860, 0), Board(0x860, l2_present=0), Board(0x720, 0x1f):
            self.check(Text(board).frame(SECOND).dump(flat(1)), [], [(0, 1000, "layout")])

    def test_a_second_gpu_that_comes_fails_and_goes_does_not_disturb_the_first(self):
        text = Text(T860)
        for n, other in enumerate([
            lambda: text.appear(G57, "b.gpu"),
            lambda: text.dump(flat(20, G57), "b.gpu"),
            lambda: text.dump(flat(30, G57), "b.gpu", state=2),
            lambda: text.add("@gone b.gpu/params", "@gone b.gpu/span"),
            lambda: text.appear(T720, "b.gpu"),
            lambda: text.dump(flat(60, T720), "b.gpu"),
        ], 1):
            text.frame(n * SECOND).dump(flat(n))
            other()
        path = self.write(str(text))
        self.assertEqual(self.rows(
            "SELECT device, model, t_ns / 1000000000, value FROM mali_counters "
            "WHERE counter = 'FRAG_ACTIVE' ORDER BY 1, 3", path),
            [("b.gpu", "Mali-G57", 1, 5 * 20), ("b.gpu", "Mali-T720", 5, 2 * 60)] +
            [(DEVICE, "Mali-T860", n, 4 * (n + 1)) for n in range(6)])
        self.assertCountEqual(self.rows(PROBLEMS, path),
                              [(2000, 1000, "reset"), (3000, 1000, "removed")])
        self.assertCountEqual(self.rows(
            "SELECT subject, value FROM summary WHERE subject LIKE '%gpu_cycles'", path),
            [("b.gpu/gpu_cycles", 80), (f"{DEVICE}/gpu_cycles", 21)])

    def test_a_cut_gives_the_same_rows(self):
        text = Text(T860)
        for n in range(1, 41):
            text.frame(n * 500 * MS, "between" if n % 2 else "").dump(flat(n))
        cut = self.new_name(".pcrec")
        self.an("cut", self.write(str(text)), "-o", cut, "--from", "5s", "--to", "8s")
        self.assertEqual(self.rows(ACTIVE, cut),
                         [(5000, 11 + 12), (6000, 13 + 14), (7000, 15 + 16)])
        self.assertEqual(self.rows(PROBLEMS, cut), [])

    def test_two_recordings_in_one_database(self):
        db = self.new_name(".db")
        texts = [self.write(one_dump(board, flat(n, board))) for n, board in [(1, G57), (2, T720)]]
        for text in texts + texts[:1]:
            self.an("import", text, "-o", db)
        self.assertCountEqual(self.rows(
            "SELECT model, value FROM mali_counters WHERE counter = 'FRAG_ACTIVE'", db),
            [("Mali-G57", 5), ("Mali-T720", 4)])

"""Each metric on each kind of GPU, against arithmetic that is written out."""
from tests.mali import DEVICE, G57, T720, T860, Board, Text, distinct
from tests.support import MS, SECOND, Case

# What each core, slice or single block counts in half a second at 8 kHz.
COUNTS = dict(
    GPU_ACTIVE=1000, IRQ_ACTIVE=30, JS0_ACTIVE=900, JS1_ACTIVE=400, JS0_TASKS=5,
    TILER_ACTIVE=350, TI_ACTIVE=360, EXEC_CORE_ACTIVE=800, TRIPIPE_ACTIVE=500, FRAG_ACTIVE=700,
    COMPUTE_ACTIVE=200, SHADER_CORE_ACTIVE=1600, L2_EXT_READ_BEATS=110, L2_EXT_WRITE_BEATS=70,
    L2_EXT_READ_BEAT=130, L2_EXT_WRITE_BEAT=90, L2_EXT_AR_STALL=60, L2_EXT_W_STALL=20,
    L2_EXT_READ=27, L2_READ_LOOKUP=300, L2_EXT_WRITE=17, L2_WRITE_LOOKUP=50, FRAG_WARPS=160,
    FRAG_THREADS=1920, PRIM_VISIBLE=41, PRIM_CULLED=31, PRIM_CLIPPED=19, PRIM_SAT_CULLED=9,
    TI_PRIM_VISIBLE=43, TI_PRIM_CULLED=33, TI_PRIM_CLIPPED=4, FRAG_QUADS_RAST=600,
    FRAG_QUADS_EZS_KILL=150, FRAG_QUADS_EZS_KILLED=180, FRAG_LZS_KILL=12,
    FRAG_THREADS_LZS_KILLED=96, FRAG_TRANS_ELIM=3, FRAG_PTILES=24, FRAG_NUM_TILES=15,
    EXEC_INSTR_COUNT=440, EXEC_INSTR_FMA=480, EXEC_INSTR_CVT=240, EXEC_INSTR_SFU=140,
    ARITH_WORDS=325, TEX_FILT_NUM_OPERATIONS=280, TEX_COORD_ISSUE=296, TEX_ISSUES=55,
    LS_MEM_READ_FULL=1, LS_MEM_READ_SHORT=2, LS_MEM_WRITE_FULL=4, LS_MEM_WRITE_SHORT=8,
    LS_MEM_ATOMIC=16, LS_ISSUES=85, VARY_SLOT_32=100, VARY_SLOT_16=28)

# Five cores, two slices, 16 bytes a beat, 1024 pixels a task, 16 threads a warp.
ON_G57 = dict(
    gpu_utilization=1000 / 4000, gpu_clock=8000, gpu_cycles_per_s=2000, interrupt_pending=0.03,
    fragment_queue_utilization=0.9, non_fragment_queue_utilization=0.4, tiler_utilization=0.35,
    shader_core_utilization=0.8, core_fragment_utilization=0.7, core_non_fragment_utilization=0.2,
    arithmetic_unit_utilization=4 * 140 / 800, texture_unit_utilization=280 / 800,
    load_store_unit_utilization=31 / 800, varying_unit_utilization=128 / 800,
    external_read_bytes_per_s=2 * 110 * 16 / 0.5, external_write_bytes_per_s=2 * 70 * 16 / 0.5,
    external_read_stall=0.06, external_write_stall=0.02,
    l2_read_miss_rate=27 / 300, l2_write_miss_rate=17 / 50,
    pixels_per_s=5120 / 0.5, cycles_per_pixel=1000 / 5120, overdraw=5 * 160 * 16 / 5120,
    input_primitives_per_s=100 / 0.5, visible_primitive_share=0.41,
    early_depth_kill_rate=150 / 600, late_depth_kill_rate=12 / 600, unchanged_tile_rate=3 / 24)

# Four cores and one slice.
ON_T860 = ON_G57 | dict(
    tiler_utilization=0.36, shader_core_utilization=0.5, arithmetic_unit_utilization=325 / 500,
    texture_unit_utilization=55 / 500, load_store_unit_utilization=85 / 500,
    varying_unit_utilization=None, external_read_bytes_per_s=110 * 16 / 0.5,
    external_write_bytes_per_s=70 * 16 / 0.5, overdraw=4 * 1920 / 5120,
    input_primitives_per_s=80 / 0.5, visible_primitive_share=43 / 80,
    early_depth_kill_rate=180 / 600, late_depth_kill_rate=96 / 1920, unchanged_tile_rate=3 / 15)

SMALL_TASKS = dict(pixels_per_s=1280 / 0.5, cycles_per_pixel=1000 / 1280)


def like_g57(product_id, **changes):
    return Board(product_id, 0x1f, mem_features=0x101, **changes)


class Metrics(Case):
    def check(self, board, expected, **counts):
        probe = Text(board).frame(SECOND).dump(board.dump(distinct))
        names = {(block, value % 100): counter for block, counter, value in self.rows(
            "SELECT block, counter, value FROM mali_block_counters", self.write(str(probe)))}
        counts = COUNTS | counts
        words = board.dump(lambda block, _, word: counts.get(names.get((block, word)), 0))
        rows = self.rows("SELECT metric, value, numerator / denominator FROM mali_metrics",
                         self.write(str(Text(board, hz=8000).frame(500 * MS).dump(words))))
        self.assertCountEqual([row[0] for row in rows], [m for m in expected if expected[m]])
        for metric, value, quotient in rows:
            self.assertNear(value, expected[metric], 1e-12, metric)
            self.assertNear(quotient, expected[metric], 1e-12, metric)

    def test_valhall(self):
        self.check(G57, ON_G57)
        self.check(G57, ON_G57 | dict(arithmetic_unit_utilization=480 / 800), EXEC_INSTR_SFU=1)
        self.check(G57, ON_G57 | dict(arithmetic_unit_utilization=600 / 800), EXEC_INSTR_CVT=600)

    def test_g68_divides_core_metrics_by_shader_core_active(self):
        self.check(like_g57(0x9004), ON_G57 | dict(
            shader_core_utilization=800 / 1600, core_fragment_utilization=700 / 1600,
            core_non_fragment_utilization=200 / 1600))

    def test_bifrost(self):
        on_g52 = ON_G57 | dict(arithmetic_unit_utilization=440 / 800, overdraw=5 * 160 * 8 / 5120)
        self.check(like_g57(0x7402), on_g52)
        self.check(like_g57(0x6221), on_g52 | dict(texture_unit_utilization=296 / 800,
                                                   overdraw=5 * 160 * 4 / 5120))

    def test_midgard(self):
        self.check(T860, ON_T860)
        self.check(Board(0x620, 0x3f, 0x11), ON_T860 | SMALL_TASKS | dict(overdraw=4 * 1920 / 1280))
        self.check(T720, ON_T860 | SMALL_TASKS | dict(
            external_read_bytes_per_s=130 * 16 / 0.5, external_write_bytes_per_s=90 * 16 / 0.5,
            l2_read_miss_rate=None, l2_write_miss_rate=None, overdraw=2 * 1920 / 1280))

    def test_bytes_follow_the_width_of_the_bus(self):
        self.check(like_g57(0x9091, l2_features=0x08120206), ON_G57 | dict(
            external_read_bytes_per_s=2 * 110 * 32 / 0.5,
            external_write_bytes_per_s=2 * 70 * 32 / 0.5))
        self.check(like_g57(0x9091, l2_features=0xff120206), ON_G57 | dict(
            external_read_bytes_per_s=None, external_write_bytes_per_s=None))


def queue(active, fragment):
    return T860.dump(lambda *at: {("jm", 0, 6): active, ("jm", 0, 10): fragment}.get(at, 0))


class Windows(Case):
    def test_a_mean_is_the_sum_of_numerators_over_the_sum_of_denominators(self):
        text = Text(T860).add("@sample 0s run", '@mark phase "light"')
        for n, counts in enumerate([(100, 100), (0, 0), (900, 90), (50, 10)]):
            if n == 2:
                text.add("@sample 2s run", '@mark phase "heavy"')
            text.frame((n + 1) * SECOND).dump(queue(*counts), state=2 * (n == 3))
        path = self.write(str(text))
        self.assertEqual(self.rows("SELECT value, numerator, denominator FROM mali_metrics "
                                   "WHERE metric = 'fragment_queue_utilization'", path),
                         [(1, 100, 100), (None, 0, 0), (0.1, 90, 900)])
        self.assertCountEqual(self.rows(
            "SELECT phase, metric, value, unit, coverage FROM summary "
            "WHERE subject IN ('fragment_queue_utilization', 'gpu_cycles')", path), [
            ("", "mali_mean", 0.19, "share", 0.75), ("", "mali_total", 1000, "cycles", 0.75),
            ("light", "mali_mean", 1, "share", 1), ("light", "mali_total", 100, "cycles", 1),
            ("heavy", "mali_mean", 0.1, "share", 0.5), ("heavy", "mali_total", 900, "cycles", 0.5)])

    def test_minutes_equal_the_sums_of_their_intervals(self):
        text = Text(T860)
        for n in range(1, 50):
            text.frame(n * 3 * SECOND).dump(queue(n % 7 * 100, n), state=2 * (n == 21))
        path = self.write(str(text))
        columns = "metric, {}, {}, {}, round({}, 6), round({}, 6), round({}, 6)"
        rolled = self.rows("SELECT " + columns.format(
            "t_ns", "dt_ns", "numerator", "denominator", "value", "peak_value") +
            " FROM mali_metrics_by_minute", path)
        self.assertEqual(len(rolled), 3 * 27)
        self.assertCountEqual(rolled, self.rows("SELECT " + columns.format(
            "min(t_ns)", "sum(dt_ns)", "sum(numerator)", "sum(denominator)",
            "sum(numerator) / sum(denominator)", "max(value)") +
            " FROM mali_metrics GROUP BY metric, t_ns / 60000000000", path))

    def test_the_clock_is_the_mean_over_the_interval(self):
        def table(slow_ms, fast_ms):
            return (f"@file /sys/class/devfreq/{DEVICE}/trans_stat", "From  :   To",
                    ": 200000000 1000000000   time(ms)", f"200000000:  0  3  {slow_ms}",
                    f"*1000000000:  3  0  {fast_ms}", "Total transition : 6")

        text = Text(T860, hz=10**9).add(*table(5000, 100))
        text.frame(SECOND).dump(queue(10**8, 0)).add(*table(5750, 350))
        text.frame(2 * SECOND).dump(queue(10**8, 1)).add(*table(0, 20))  # someone cleared it
        self.assertEqual(self.rows("SELECT value FROM mali_metrics WHERE metric IN "
                                   "('gpu_clock', 'gpu_utilization') ORDER BY metric, t_ns",
                                   self.write(str(text))), [(4e8,), (1e9,), (0.25,), (0.1,)])

    def test_the_metrics_that_need_the_clock_are_marked_as_estimated(self):
        path = self.write(str(Text(T860).frame(SECOND).dump(queue(10, 5))))
        self.assertEqual(self.rows("SELECT metric FROM mali_metric_definitions WHERE estimated "
                                   "ORDER BY 1", path), [("gpu_clock",), ("gpu_utilization",)])

    def test_without_a_clock_only_two_metrics_are_unknown(self):
        path = self.write(str(Text(T860, hz=None).frame(SECOND).dump(queue(10, 5))))
        self.assertEqual(self.rows("SELECT metric FROM mali_metric_definitions EXCEPT "
                                   "SELECT metric FROM mali_metrics", path),
                         [("gpu_clock",), ("gpu_utilization",)])
        self.assertEqual(self.rows("SELECT kind FROM problems", path), [("clock",)])

"""Steady work is stored in packs, and minutes are summed early. Neither may show in any view."""
import random

from tests.gpu_text import GpuCase, Recording, busy, one_client
from tests.support import MS, SECOND

STEP = 100 * MS
WORK = "SELECT t_ns, dt_ns, pid, busy_ns, utilization FROM {} WHERE busy_ns > 0 ORDER BY 1, 3"


class Packs(GpuCase):
    def plant(self, load_from_ns=None):
        """70 s of three clients that work in all, most and few of the intervals. Some reads are
        late, some work has cycles, and marks split some intervals. Sets self.work to the rows of
        gpu_work, and self.cycles to the cycles of each."""
        rng, recording = random.Random(1), Recording(STEP)
        device = recording.device("amdgpu")
        chances = {101: 1, 102: 0.8, 103: 0.2}
        sums = {pid: [1, 1] for pid in chances}
        for pid in chances:
            recording.process(pid)
            recording.hold(pid, 3, device)
        marks = [rng.randrange(700) * STEP + rng.choice((25, 50)) * MS for _ in range(8)]
        self.work, self.cycles, before_ns, read_before_ns = [], [], 0, 0
        for t_ns in sorted({*range(0, 70 * SECOND + 1, STEP), *marks}):
            read_ns = t_ns + (rng.randrange(2 * MS) if t_ns and rng.random() < 0.05 else 0)
            if t_ns:
                recording.sample(t_ns)
            for pid, chance in chances.items():
                if t_ns and rng.random() < chance:
                    busy_ns = rng.randrange(1, 10**rng.randrange(1, 8))
                    cycles = rng.randrange(99) * (rng.random() < 0.05)
                    sums[pid] = [sums[pid][0] + busy_ns, sums[pid][1] + cycles]
                    self.work.append((before_ns, t_ns - before_ns, pid, busy_ns,
                                      busy_ns / (2 * (read_ns - read_before_ns))))
                    self.cycles.append((cycles,))
                recording.read(pid, 3, pid, busy(sums[pid][0], "gfx") |
                               {"drm-cycles-gfx": sums[pid][1], "drm-engine-capacity-gfx": 2},
                               read_ns)
            if t_ns == load_from_ns:
                device.file("gpu_busy_percent", 3)
            if t_ns in marks:
                recording.mark("split")
            before_ns, read_before_ns = t_ns, read_ns
        self.load(recording)

    def assertWork(self, work):
        for view in "gpu_usage", "gpu_work":
            self.assertEqual(self.ask(WORK.format(view)), work)
        by_time = {}
        for t_ns, _, _, busy_ns, utilization in work:
            by_time.setdefault(t_ns, []).append((busy_ns, utilization))
        rows = self.ask("SELECT t_ns, busy_ns, utilization FROM gpu_device_usage WHERE busy_ns > 0")
        self.assertEqual([row[0] for row in rows], list(by_time))
        for t_ns, busy_ns, utilization in rows:
            self.assertEqual(busy_ns, sum(ns for ns, _ in by_time[t_ns]))
            self.assertAlmostEqual(utilization, sum(share for _, share in by_time[t_ns]), 12)
        for view in "gpu_totals", "gpu_usage_by_minute", "gpu_device_usage_by_minute":
            self.assertEqual(self.column(f"SELECT sum(busy_ns) FROM {view}"),
                             [sum(row[3] for row in work)])

    def test_every_view_has_the_planted_work_whether_or_not_it_is_packed(self):
        self.plant()
        self.assertWork(self.work)
        self.assertEqual(
            self.ask("SELECT cycles FROM gpu_usage WHERE busy_ns > 0 ORDER BY t_ns, pid"),
            self.cycles)
        [(packs, singles)] = self.ask(
            "SELECT (SELECT count(*) FROM stored_gpu_packs), count(*) FROM stored_gpu_work")
        self.assertGreater(packs, 40)
        self.assertLess(100, singles)
        self.assertLess(singles, len(self.work) / 2)

    def test_keep_can_end_within_a_pack(self):
        self.plant()
        self.an("import", self.source, "-o", self.db, "--keep", "12700ms")
        self.assertWork([row for row in self.work if row[0] >= 57300 * MS])

    def test_work_from_before_a_device_s_first_load_is_not_lost(self):
        self.plant(load_from_ns=30 * SECOND)
        self.assertWork(self.work)
        self.assertEqual(self.ask("SELECT * FROM gpu_unattributed_load"), [])

    def test_a_client_whose_pack_reaches_into_a_window_but_not_its_work_is_not_in_it(self):
        recording = one_client("i915", [busy(n * MS) for n in range(14)], STEP)
        recording.sample().exit(100)
        for _ in range(10):
            recording.sample()
        self.load(recording)
        self.assertEqual(self.column("SELECT count(*) FROM stored_gpu_packs"), [1])
        self.assertEqual(self.rows("SELECT * FROM gpu_clients", self.db, "--from", "1700ms"), [])


class Minutes(GpuCase):
    def test_an_engine_that_shows_late_gets_the_minutes_that_were_summed_before(self):
        memory = {"drm-memory-vram": "4 KiB"}
        self.load(one_client("amdgpu", [
            memory | busy(1 + n * MS, "gfx") | (busy(5 * MS, "dec") if n > 40 else {})
            for n in range(61)], 10 * SECOND))
        self.assertEqual(
            self.ask("SELECT engine, t_ns, dt_ns, busy_ns FROM gpu_usage_by_minute ORDER BY 1, 2"),
            [("dec", n * 60 * SECOND, 60 * SECOND, 5 * MS * (n == 6)) for n in range(10)] +
            [("gfx", n * 60 * SECOND, 60 * SECOND, 6 * MS) for n in range(10)])

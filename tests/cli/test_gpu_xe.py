"""xe: busy time from cycles, and clients that go unread so that the GPU can sleep."""
from tests.gpu_text import GpuCase, one_client
from tests.support import MS, SECOND

HZ = 19_200_000
STEP = 100 * MS


def xe(busy_ms, clock_ms, start=7655183225, hz=HZ):
    return {"drm-cycles-ccs": busy_ms * hz // 1000, "drm-engine-capacity-ccs": 4,
            "drm-total-cycles-ccs": (start + clock_ms * hz // 1000) % 2**36}


def awake():
    """Two readings, from which the tick rate is learned, with 10 ms of work."""
    recording = one_client("xe", [xe(0, 0), xe(10, 100)], STEP)
    return recording, recording.holders[100, 3]


def wait(recording, samples):
    for _ in range(samples):
        recording.sample()
    return recording


class Xe(GpuCase):
    def test_busy_time_is_cycles_divided_by_the_tick_rate(self):
        for hz in (HZ, 25_000_000, 1_000_000):
            self.load(one_client("xe", [xe(0, 0, hz=hz), xe(1000, 2000, hz=hz)], 2 * SECOND))
            self.assertEqual(
                self.ask("SELECT busy_ns, utilization, cycles, peak_share FROM gpu_usage"),
                [(SECOND, 0.125, hz, 0.125)])

    def test_a_wrap_of_the_36_bit_timestamp_loses_nothing(self):
        start = 2**36 - HZ // 20
        self.load(one_client("xe", [xe(30 * n, 100 * n, start) for n in range(3)], STEP))
        self.assertEqual(self.busy_by_sample(), [30 * MS] * 2)
        self.assertEqual(self.problems(), [])

    def test_jitter_in_the_timestamp_does_not_change_the_tick_rate(self):
        readings = [xe(30 * n, 100 * n, 10**9 + n % 2 * 9000) for n in range(5)]
        self.load(one_client("xe", readings, STEP))
        self.assertEqual(self.busy_by_sample(), [30 * MS] * 4)

    def test_pastes_in_the_wrong_order_are_unknown_and_not_idle(self):
        self.load(one_client("xe", [xe(9100, 5000), xe(9000, 0)], 5 * SECOND))
        self.assertEqual(self.busy_by_sample(), [None])
        self.assertEqual(self.problems(), [("counter_reset", 0, 5 * SECOND)])

    def test_work_is_counted_once_a_later_reading_gives_the_tick_rate(self):
        self.load(one_client("xe", [xe(0, 500), xe(40, 0), xe(60, 100)], STEP))
        self.assertEqual(self.busy_by_sample(), [40 * MS, 20 * MS])

    def test_work_is_unknown_if_the_tick_rate_is_never_learned(self):
        self.load(one_client("xe", [xe(40 * n, 0) for n in range(30)], SECOND))
        self.assertEqual(self.busy_by_sample(), [None] * 29)
        self.assertEqual(self.problems(), [("unread", 0, 29 * SECOND)])

    def test_work_found_after_unread_samples_is_spread_over_them(self):
        recording, _ = awake()
        wait(recording, 50).read(100, 3, 7, xe(1011, 5100))
        self.load(recording)
        whole = self.ask("SELECT * FROM gpu_usage WHERE t_ns >= 3e9")
        self.assertEqual(self.busy_by_sample(), [10 * MS] + [20_020_000] * 50)
        for view in ("gpu_usage_by_minute", "gpu_device_usage_by_minute"):
            self.assertEqual(self.ask(f"SELECT busy_ns, peak_utilization FROM {view}"),
                             [(1011 * MS, 0.05005)])
        self.assertEqual(self.problems(), [])
        self.load(self.cut("--from", "3s"))
        self.assertEqual(self.ask("SELECT * FROM gpu_usage"), whole)

    def test_a_suspended_device_is_idle(self):
        for found_ms, expected in ((50, [0] * 30 + [50 * MS]),
                                   (1100, [100 * MS] * 10 + [0] * 20 + [100 * MS])):
            recording, device = awake()
            wait(recording, 10)
            device.status("suspended")
            wait(recording, 21)
            device.status("active")
            # The timestamp has started over.
            recording.read(100, 3, 7, xe(10 + found_ms, 60, start=0))
            self.load(recording)
            self.assertEqual(self.busy_by_sample(), [10 * MS] + expected)
            self.assertEqual(self.problems(), [])

    def test_a_device_that_stayed_awake_may_have_worked_before_it_slept(self):
        recording, device = awake()
        wait(recording, 29)
        device.status("suspended")
        wait(recording, 21)
        device.status("active")
        recording.read(100, 3, 7, xe(70, 60, start=0))
        self.load(recording)
        self.assertEqual(self.busy_by_sample(), [10 * MS] + [2 * MS] * 29 + [0] * 20 + [2 * MS])

    def test_a_cut_that_starts_while_the_device_is_suspended_has_the_same_rates(self):
        recording, device = awake()
        wait(recording, 10)
        device.status("suspended")
        wait(recording, 100)
        device.status("active")
        recording.read(100, 3, 7, xe(80, 60, start=0))
        recording.sample().read(100, 3, 7, xe(90, 160, start=0))
        query = "SELECT busy_ns FROM gpu_usage WHERE t_ns >= 11e9 ORDER BY t_ns"
        self.load(recording)
        self.assertEqual(self.column(query), [70 * MS, 10 * MS])
        self.load(self.cut("--from", "11s"))
        self.assertEqual(self.column(query), [70 * MS, 10 * MS])

    def test_a_recording_that_ends_while_the_device_is_suspended_has_no_problem(self):
        recording, device = awake()
        wait(recording, 10)
        device.status("suspended")
        self.load(wait(recording, 2000))
        self.assertEqual(self.busy_by_sample(), [10 * MS] + [0] * 2010)
        self.assertEqual(self.problems(), [])

    def sleep_between_samples(self, interval_ns, awake_ns):
        """A reading finds 10 ms of work, and the device suspends awake_ns after it."""
        recording = one_client("xe", [xe(0, 0), xe(10, interval_ns // MS)], interval_ns)
        wait(recording, awake_ns // interval_ns).sample(interval_ns + awake_ns, "between")
        recording.holders[100, 3].status("suspended")
        return wait(recording, 2)

    def test_time_before_a_late_suspend_is_unknown_even_with_a_long_interval(self):
        for awake_ns, after in ((1250 * MS, 0), (4 * SECOND, None)):
            self.load(self.sleep_between_samples(5 * SECOND, awake_ns))
            self.assertEqual(self.busy_by_sample(), [10 * MS, after, 0])
            self.assertEqual(self.problems(),
                             [] if after == 0 else [("unread", 5 * SECOND, 5 * SECOND)])

    def test_work_found_at_a_resume_goes_after_it_only_if_the_suspend_was_prompt(self):
        for interval_ns, awake_ns, expected in ((5 * SECOND, 1250 * MS, [0, 0, 60 * MS]),
                                                (5 * SECOND, 4 * SECOND, [30 * MS, 0, 30 * MS]),
                                                (SECOND, 1250 * MS, [0, 0, 0, 60 * MS])):
            recording = self.sleep_between_samples(interval_ns, awake_ns).sample()
            recording.holders[100, 3].status("active")
            recording.read(100, 3, 7, xe(70, 60, start=0))
            self.load(recording)
            self.assertEqual(self.busy_by_sample(), [10 * MS] + expected)

    def test_the_time_between_a_clients_last_reading_and_its_exit_is_unknown(self):
        recording, _ = awake()
        wait(recording, 4).exit(100)
        self.load(wait(recording, 5))
        self.assertEqual(self.busy_by_sample(), [10 * MS] + [None] * 9)
        self.assertEqual(self.problems(), [("unread", STEP, 3 * STEP), ("closed", 4 * STEP, STEP)])
        self.assertEqual(self.column("SELECT coverage FROM gpu_totals"), [0.6])

    def test_holders_found_while_the_device_is_suspended_become_one_client(self):
        recording = one_client("xe", [None], STEP)
        device = recording.holders[100, 3]
        recording.hold(100, 4, device, file=9)
        device.status("suspended")
        wait(recording, 3)
        device.status("active")
        recording.hold(100, 4, device)
        for fd in (3, 4):
            recording.read(100, fd, 7, xe(500, 0))
        recording.sample().read(100, 3, 7, xe(520, 100))
        self.load(recording)
        self.assertEqual(self.ask("SELECT client_id, first_ns FROM gpu_clients"), [(7, 0)])
        self.assertEqual(self.column("SELECT fd FROM gpu_holders ORDER BY fd"), [3, 4])
        self.assertEqual(self.busy_by_sample(), [0, 0, None, 20 * MS])

    def test_cycle_keys_that_vanish_are_unknown(self):
        self.load(one_client("xe", [xe(0, 0), xe(10, 100), {}, xe(50, 300), xe(60, 400)], STEP))
        self.assertEqual(self.busy_by_sample(), [10 * MS, None, None, 10 * MS])
        self.assertEqual(self.problems(), [("missing_keys", STEP, 2 * STEP)])

"""Each rule of the report fires on a planted fault, and not on healthy cases that resemble it."""
from tests.planted_report import GPU, MIB, Client, Port, ReportCase
from tests.support import SECOND


class Findings(ReportCase):
    def only(self, rule, *args):
        findings = self.findings(*args)
        self.assertEqual([finding["rule"] for finding in findings], [rule])
        return findings[0]

    def assertSpan(self, finding, start, end):
        self.assertEqual((finding["t_ns"], finding["dt_ns"]),
                         (start * SECOND, (end - start) * SECOND))

    def assertHealthy(self, *args):
        self.assertEqual(self.findings(*args), [])

    def test_engine_saturated_by_two_processes(self):
        path = self.gpu([Client(10, "game", {"gfx": lambda t: 0.7 if 8 <= t < 20 else 0.1}),
                         Client(11, "wm", {"gfx": 0.29})], 30)
        finding = self.only("engine_saturated", path)
        self.assertSpan(finding, 8, 20)
        self.assertEqual((finding["subject"], finding["wall_time"]),
                         (f"{GPU}/gfx", "2026-03-01T14:03:08+01:00"))
        self.assertEqual(finding["detail"],
                         "Busy 99.0 % of the time. The main user was game (pid 10), at 70.0 %.")
        self.assertIn("8 s to 20 s (14:03:08 to 14:03:20)", self.an(path).stdout)
        self.assertHealthy(path, "--from", "20s")

    def test_engine_saturated_by_jobs_that_are_credited_when_they_end(self):
        jobs = Client(10, "game", {"gfx": lambda t: 0 if round(t * 10) % 4 else 4})
        self.only("engine_saturated", self.gpu([jobs], 10, step=0.1))

    def test_engine_saturated_throughout_a_short_recording(self):
        self.only("engine_saturated", self.gpu([Client(10, "game", {"gfx": 1})], 3, step=0.1))

    def test_engine_saturated_repeatedly(self):
        game = Client(10, "game", {"gfx": lambda t: int(t < 6 or 10 <= t < 18)})
        finding = self.only("engine_saturated", self.gpu([game], 30))
        self.assertSpan(finding, 10, 18)
        self.assertIn("2 times, for 14 s in all", finding["detail"])

    def test_a_short_saturation_is_found_in_a_long_recording(self):
        game = Client(10, "game", {"gfx": lambda t: 0.8 if 1010 <= t < 1030 else 0.1})
        other = Client(11, "other", {"gfx": lambda t: 0.2 if 1010 <= t < 1030 else 0.7})
        path = self.gpu([game, other], 2000, step=0.5)
        finding = self.only("engine_saturated", path)
        self.assertRegex(self.an(path).stdout, r"gfx +▆+!▆+ +100 %")
        self.assertSpan(finding, 1010, 1030)
        self.assertIn("game (pid 10), at 80.0 %", finding["detail"])

    def test_brief_bursts_and_a_busy_engine_are_healthy(self):
        for share in (lambda t: int(t % 10 < 3), 0.9):
            self.assertHealthy(self.gpu([Client(10, "game", {"gfx": share})], 60, step=0.5))

    def test_mali_counters_reveal_saturation_without_fdinfo(self):
        def board(load):
            return self.plant(self.empty(10), mali_metrics=[
                dict(t_ns=t * SECOND, dt_ns=SECOND, device="gpu0", metric=metric, value=value,
                     denominator=1) for t in range(10) for metric, value in
                (("gpu_utilization", load), ("fragment_queue_utilization", 1))])
        self.assertSpan(self.only("engine_saturated", board(0.99)), 0, 10)
        self.assertHealthy(board(0.2))

    def clock_findings(self, engines, mhz):
        client = Client(10, "game", engines, hz=lambda t: mhz(t) * 10**6)
        return [finding for finding in self.findings(self.gpu([client], 30))
                if finding["rule"] == "clock_falling"]

    def test_clock_falling(self):
        for share in (0.99, lambda t: 0.6 if t < 9 else 0.99, lambda t: (0.9, 1.08)[int(t) % 2]):
            [finding] = self.clock_findings({"gfx": share}, lambda t: 800 if t < 10 else 500)
            self.assertIn(finding["t_ns"], (9 * SECOND, 10 * SECOND))
            self.assertIn("500 MHz, down from 800 MHz", finding["detail"])

    def test_a_clock_that_follows_the_load_or_ramps_up_is_healthy(self):
        for share, mhz in ((lambda t: 0.99 if t < 10 else 0.3, lambda t: 800 if t < 10 else 200),
                           (0.92, lambda t: 1300 if t < 10 else 900),  # as i915's governor does
                           (0.99, lambda t: 200 if t < 10 else 800),
                           (0.99, lambda t: 400 if 10 <= t < 12 else 800)):
            self.assertEqual(self.clock_findings({"gfx": share}, mhz), [])

    def test_a_clock_that_falls_when_only_the_decoder_is_busy_is_healthy(self):
        for decoder in (0.99, lambda t: 0.99 * (t >= 10)):
            self.assertEqual(self.clock_findings({"dec": decoder, "gfx": lambda t: 0.5 * (t < 10)},
                                                 lambda t: 800 if t < 10 else 200), [])

    def test_memory_growing(self):
        leak = Client(10, "leak", {"gfx": 0.1}, memory=lambda t: (100 + 2 * t) * MIB)
        finding = self.only("memory_growing", self.gpu([leak, Client(11, "wm", {"gfx": 0.1})], 60))
        self.assertSpan(finding, 0, 60)
        self.assertIn("leak (pid 10)", finding["title"])
        self.assertIn("120 MiB a minute", finding["detail"])

    def test_memory_growing_late_or_under_noise(self):
        for mib in (lambda t: 100 + 2 * max(t - 50, 0), lambda t: 100 + t + 30 * (t % 2),
                    lambda t: min(t, 3) * 300 + t):
            leak = Client(10, "leak", {"gfx": 0.1}, memory=lambda t, mib=mib: mib(t) * MIB)
            self.only("memory_growing", self.gpu([leak], 120))

    def test_memory_that_rises_at_start_once_in_cycles_or_slowly_is_healthy(self):
        for mib in (lambda t: min(t, 15) * 100, lambda t: 100 if t < 40 else 900,
                    lambda t: 100 + t % 10 * 50, lambda t: 100 + t / 20):
            game = Client(10, "game", {"gfx": 0.1}, memory=lambda t, mib=mib: mib(t) * MIB)
            self.assertHealthy(self.gpu([game], 60))
        loading = Client(10, "game", {"gfx": 0.1}, memory=lambda t: t * 100 * MIB)
        self.assertHealthy(self.gpu([loading], 10))

    def test_link_saturated(self):
        disk = Port(0, 0x17, "nvme0n1", to_host=lambda t: 3.4e9 if 5 <= t < 15 else 1e8)
        finding = self.only("link_saturated", self.pcie([disk]))
        self.assertSpan(finding, 5, 15)
        self.assertEqual(finding["title"], "The link of nvme0n1 was saturated towards the host")
        self.assertIn("0000:17:00.0 carried 3.40 GB/s, 85.0 %", finding["detail"])

    def test_a_link_half_used_both_ways_or_briefly_full_is_healthy(self):
        self.assertHealthy(self.pcie([Port(0, 0x17, "eth0", to_host=2e9, to_device=2e9),
                                      Port(0, 0x3a, "nvme0n1", lambda t: 3.5e9 * (t < 2))]))

    def test_an_unknown_interval_does_not_join_two_bursts(self):
        disk = Port(0, 0x17, "nvme0n1", lambda t: None if t == 3 else 3.5e9 * (t < 7))
        self.assertHealthy(self.pcie([disk]))

    def test_link_degraded(self):
        disk = Port(0, 0x17, "nvme0n1", 2e8, capacity=1e9, link_degraded=1, link_gt_per_s=2.5,
                    link_width=4, max_link_bytes_per_s=7.88e9, slot_link_bytes_per_s=3.94e9,
                    link_loaded_ns=3 * SECOND)
        finding = self.only("link_degraded", self.pcie([disk]))
        self.assertEqual((finding["subject"], finding["t_ns"]), ("0000:18:00.0", 3 * SECOND))
        self.assertIn("2.5 GT/s x4, which is 1.00 GB/s; the device and its port can do 3.94 GB/s",
                      finding["detail"])

    def test_an_idle_link_at_low_speed_is_healthy(self):
        self.assertHealthy(self.pcie([Port(0, 0x17, "amdgpu", capacity=1e9,
                                           max_link_bytes_per_s=16e9)]))

    def test_dies_lopsided(self):
        ports = [Port(0, 0x17, "nvme0n1", 1e8), Port(1, 0x85, "nvme1n1", 1.9e9)]
        finding = self.only("dies_lopsided", self.pcie(ports))
        self.assertEqual(finding["subject"], "die1")
        self.assertIn("1.90 GB/s, 95.0 % of the total", finding["detail"])

    def test_dies_are_not_lopsided_if_one_is_empty_or_unknown_or_traffic_is_even_or_light(self):
        self.assertHealthy(self.pcie([Port(0, 0x17, "nvme0n1", 2e9)], idle_dies=[1]))
        for first, second in ((2e9, 1e9), (1e7, 0), (2e9, None)):
            self.assertHealthy(self.pcie([Port(0, 0x17, "a", first), Port(1, 0x85, "b", second)]))

    def test_what_was_not_measured_is_grouped_and_keeps_its_fix(self):
        path = self.plant(self.empty(30), problems=[
            dict(t_ns=t * SECOND, dt_ns=dt * SECOND, source="gpu", kind="unreadable",
                 detail=f"{dt} processes were unreadable; run as root.")
            for t, dt in ((1, 1), (5, 3), (20, 2))])
        finding = self.only("not_measured", path)
        self.assertSpan(finding, 5, 8)
        self.assertIn("3 processes were unreadable; run as root. (and 2 more", finding["detail"])
        self.assertSpan(self.only("not_measured", path, "--from", "21s"), 20, 22)
        self.assertHealthy(path, "--from", "10s", "--to", "19s")

    def test_one_suspend_is_one_finding_however_many_sources_it_stopped(self):
        self.only("not_measured", self.plant(self.empty(30), problems=[
            dict(t_ns=5 * SECOND, dt_ns=9 * SECOND, source=source, kind="suspend", detail="Asleep.")
            for source in ("gpu", "pcie", "mali")]))

    def test_a_crash_dump_comes_first(self):
        path = self.plant(self.database(self.gpu([Client(10, "game", {"gfx": 1})], 10)), problems=[
            dict(t_ns=7 * SECOND, dt_ns=0, source="run", kind="crash_dump", detail="devcd1")])
        first, second = self.findings(path)
        self.assertEqual((first["rule"], first["t_ns"], second["rule"]),
                         ("device_fault", 7 * SECOND, "engine_saturated"))

    def test_panfrost_without_busy_time_advises_to_enable_profiling(self):
        path = self.write("".join(f"@sample {t}s\n@fdinfo 7 glmark2\ndrm-driver: panfrost\n"
                                  "drm-client-id: 1\ndrm-total-memory: 4 MiB\n" for t in range(3)))
        self.assertIn("profiling", self.only("not_measured", path)["detail"])
        [row] = self.report(path)["sections"]["gpu_processes"]
        self.assertEqual((row["utilization"], row["peak_memory_bytes"]), (None, 4 * MIB))
        self.assertRegex(self.an(path).stdout, r"glmark2 +7 +unknown +unknown +4.00 MiB")

"""`top --once`: its figures are the planted ones, and those of the views of a whole import."""
import os
import random
import time

from tests.gpu_text import Recording, busy, one_client
from tests.scenarios.case import ScenarioCase
from tests.scenarios.incidents import INCIDENTS
from tests.stepped import SteppedRecorder
from tests.support import FIXTURES, MS, SECOND, Case
from tests.top_screen import assert_shows, cell

WIDE = dict(os.environ, COLUMNS="400")


class TopCase(Case):
    def screen(self, *args, **options):
        return self.an("top", "--once", *args, **dict(env=WIDE) | options).stdout


class Planted(TopCase):
    def two_programs(self, seconds=3, name="editor"):
        """game keeps gfx 50 % busy through two clients; the other keeps dec 20 % busy."""
        recording = Recording()
        gpu = recording.device("amdgpu")
        recording.process(100, "game", cgroup="/games")
        recording.process(200, name, cgroup="/games")
        for pid, fd in (100, 3), (100, 4), (200, 3):
            recording.hold(pid, fd, gpu)
        for step in range(10 * seconds + 1):
            if step:
                recording.sample()
            for client, (pid, fd, engine, share) in enumerate(
                    [(100, 3, "gfx", 0.3), (100, 4, "gfx", 0.2), (200, 3, "dec", 0.2)]):
                recording.read(pid, fd, client, {
                    f"drm-engine-{engine}": f"{round(step * share * 100) * MS} ns",
                    "drm-resident-vram": f"{fd} MiB"})
        return recording

    def test_a_process_adds_up_its_clients_by_engine_and_memory(self):
        screen = self.screen(self.write(str(self.two_programs())))
        for title, pid, expected in [("Busy", 100, "50.0 %"), ("gfx", 100, "50.0 %"),
                                     ("Memory", 100, "7.00 MiB"), ("dec", 200, "20.0 %")]:
            self.assertEqual(cell(screen, title, "PID", pid), expected, screen)
        self.assertEqual(cell(screen, "Load", "GPU", "0000:03:00.0"), "50.0 %")
        self.assertRegex(screen, r"gfx .* 50.0 % +▄▄▄\n")

    def test_the_newest_moment_waits_for_a_source_that_is_a_little_behind(self):
        recording = self.two_programs()
        for t_ms in 3000, 3100, 3200:
            recording.lines += [f"@sample {t_ms}ms files", '@file /sys/level "5"']
        screen = self.screen(self.write(str(recording).removesuffix("@end\n")))
        self.assertEqual([cell(screen, title, "PID", 100) for title in ("Busy", "Memory")],
                         ["50.0 %", "7.00 MiB"], screen)

    def test_a_recorder_that_fell_silent_before_top_started_is_not_live(self):
        ring = self.dir / "ring"
        recorder = SteppedRecorder(self, "--root", self.tree().path, "-s", "gpu", "--ring", "1M",
                                   output=ring)
        recorder.step(3 * SECOND)
        [segment] = ring.glob("*.pcrec")
        for path in ring, *ring.iterdir():
            os.utime(path, (time.time() - 610,) * 2)
        for path in ring, segment:
            self.assertRegex(self.screen(path), "^STALE: nothing for 1[01] min")

    def test_a_process_name_cannot_control_the_terminal(self):
        recording = self.two_programs(name=b"\x1b[2J\x07\xff\xe2\x80\xae")
        screen = self.screen(self.write(str(recording)))
        self.assertIn(r"\x1b[2J\x07\xff\xe2\x80\xae", screen)
        self.assertNotRegex(screen, "[\x00-\x09\x0b-\x1f\u202e]")

    def test_a_driver_without_busy_time_shows_unknown_and_not_idle(self):
        recording = Recording()
        recording.process(100)
        recording.hold(100, 3, recording.device("nouveau"))
        for _ in range(15):
            recording.read(100, 3, 1)
            recording.sample()
        screen = self.screen(self.write(str(recording)))
        self.assertEqual([cell(screen, "Busy", "PID", 100), cell(screen, "Memory", "PID", 100),
                          cell(screen, "Load", "GPU", "0000:03:00.0")], ["?"] * 3, screen)

    def test_a_finding_that_began_before_the_judged_minutes_is_marked_so(self):
        recording = self.write(str(one_client("panfrost", [
            busy(t * 100 * MS, "fragment") if t < 100 else {"drm-total-memory": "4 KiB"}
            for t in range(801)], name="ff9a0000.gpu")))
        self.assertRegex(self.screen(recording), r"(?m)^≤\d+ min.* unknown .*busy time")
        self.assertRegex(self.screen(recording, "--at", "150s"), r"(?m)^99 s +unknown .*busy time")

    def test_an_early_moment_gives_no_all_clear_for_the_rest_of_a_short_run(self):
        recording = self.write(str(self.two_programs(seconds=150)))
        self.assertIn("Only the minutes up to this moment", self.screen(recording, "--at", "1s"))
        self.assertNotIn("Only the minutes", self.screen(recording))

    def test_a_moment_in_a_gap_has_no_figures_and_says_why(self):
        recording = self.two_programs()
        recording.sample(20 * SECOND, "slept_before=16s slept_after=16s")
        recording.sample()
        screen = self.screen(self.write(str(recording)), "--at", "10s")
        self.assertRegex(screen, "gpu +The machine was suspended")
        self.assertNotIn("%", screen)

    def test_no_line_is_wider_than_the_screen(self):
        for name in "kiosk", "switches", "nvidia-pod", "mali-t860":
            for columns in 40, 61, 80:
                screen = self.screen(FIXTURES / f"{name}.pcrec",
                                     env=WIDE | dict(COLUMNS=str(columns)))
                self.assertLessEqual(max(map(len, screen.splitlines())), columns, screen)

    def test_a_pipe_gives_the_screen_of_its_file(self):
        for name in "kiosk.pcrec", "desktop.txt":
            path = FIXTURES / name
            self.assertEqual(self.screen("-", input=path.read_bytes(), binary=True).decode(),
                             self.screen(path))

    def test_what_cannot_be_shown_is_refused_with_the_cause(self):
        kiosk = FIXTURES / "kiosk.pcrec"
        self.an("import", kiosk, "-o", "a.db")
        for args, words in [((kiosk,), "needs a terminal"),
                            (("--once", kiosk, kiosk), "one input"),
                            (("--once", "a.db"), "is a database"),
                            (("--once", "nothing"), "No such file"),
                            (("--once", "-"), "is empty"),
                            (("--once", kiosk, "--at", "1h"), "outside the recording"),
                            (("--once", kiosk, "--at", "soon"), "is not a time"),
                            (("--once", kiosk, "--host", "other"), "matches no run")]:
            with self.subTest(args):
                self.assertRefused(self.an("top", *args, status=2), words)


class AsTheViews(TopCase, ScenarioCase):
    def compare(self, screen, t_s, panel, title, query, **more):
        """Each row of the query has the keys of a line and then its figure. Returns their count."""
        rows = self.ask(query.format(
            during=f"recording = 1 AND t_ns >= {t_s - 1}e9 AND t_ns < {t_s}e9",
            level=f"recording = 1 AND t_ns <= {t_s}e9 AND t_ns + dt_ns > {t_s}e9", **more))
        for *keys, value in rows:
            assert_shows(self, cell(screen, title, panel, *keys), value,
                         f"{title} of {keys} at {t_s} s in\n{screen}")
        return len(rows)

    def test_gpu_figures_of_simulated_machines_at_any_moment(self):
        compared = 0
        for seed, kind in enumerate(sorted(INCIDENTS)[::8]):
            machine = INCIDENTS[kind](seed)
            if machine.stops or machine.interval_ns > SECOND:
                continue
            [text] = machine.record()
            self.db, path = self.new_name(".db"), self.new_name(".pcrec")
            self.an("pack", self.write(text), "-o", path)
            self.an("import", path, "-o", self.db)
            for t_s in random.Random(kind).sample(range(2, machine.seconds - 1), 2):
                screen = self.screen(path, "--at", f"{t_s}s")
                compared += sum(self.compare(screen, t_s, *check) for check in [
                    ("Engine", "Busy", "SELECT engine, device, avg(utilization)"
                     " FROM gpu_device_usage WHERE {during} GROUP BY 1, 2"),
                    ("PID", "Busy", "SELECT pid, device, max(busy) FROM (SELECT pid, device,"
                     " sum(utilization * dt_ns) / 1e9 AS busy FROM gpu_usage WHERE {during}"
                     " GROUP BY pid, device, engine) GROUP BY 1, 2"),
                    ("PID", "Memory", "SELECT pid, device, sum(coalesce(resident_bytes,"
                     " total_bytes)) FROM gpu_memory WHERE {level} GROUP BY 1, 2"),
                    ("GPU", "Clock", "SELECT device, number FROM sensors"
                     " WHERE {level} AND name = 'frequency'")])
        self.assertGreater(compared, 40)

    def fixture(self, name, t_s):
        self.db = self.new_name(".db")
        self.an("import", FIXTURES / name, "-o", self.db)
        return self.screen(FIXTURES / name, "--at", f"{t_s}s")

    def test_pcie_by_die_and_by_link(self):
        screen = self.fixture("switches.pcrec", 170)
        self.assertEqual(2, self.compare(
            screen, 170, "PCIe die", "inbound_write", "SELECT 'die ' || die || ',',"
            " avg(bytes_per_s) FROM pcie_die_bandwidth WHERE {during}"
            " AND direction = 'inbound_write' GROUP BY die"))
        self.assertEqual(2, self.compare(
            screen, 170, "PCIe link", "To host", "SELECT root_port, avg(bytes_per_s)"
            " FROM pcie_links WHERE {during} AND flow = 'to_host' GROUP BY 1"))
        # eth1 receives a planted 2 GB/s, on a link that has fallen from 16 GT/s x16.
        self.assertRegex(screen, "eth1 .*≥2.00 GB/s .* 8 GT/s x4 +below 16 GT/s x16")

    def test_cpu_use_is_the_mean_of_the_rows_that_share_the_moment(self):
        screen = self.fixture("kiosk.pcrec", 15.1)
        [(first,), (second,)] = self.ask(
            "SELECT 1.0 * cpu_ns / dt_ns FROM process_usage WHERE comm = 'mapview'"
            " AND t_ns IN (14e9, 15e9) ORDER BY t_ns")
        self.assertGreater(abs(first - second), 0.1)
        assert_shows(self, cell(screen, "CPU", "PID", "mapview"), 0.9 * first + 0.1 * second,
                     screen)

    def test_mali_metrics(self):
        screen = self.fixture("mali-t860.pcrec", 1)
        self.assertEqual(3, self.compare(
            screen, 1, "Mali counters", "Value", "SELECT title, sum(numerator) / sum(denominator)"
            " FROM mali_metrics JOIN mali_metric_definitions USING (recording, device, metric)"
            " WHERE {during} AND metric IN ('shader_core_utilization', 'overdraw',"
            " 'external_read_bytes_per_s') GROUP BY 1"))

    def test_a_gpu_shows_its_power_and_marks_an_estimated_load(self):
        screen = self.fixture("nvidia-pod.pcrec", 5)
        self.assertEqual(2, self.compare(screen, 5, "GPU", "Power", "SELECT device, number"
                                         " FROM sensors WHERE {level} AND name = 'power1'"))
        self.assertEqual(cell(screen, "Load", "GPU", "0000:19:00.0"), "~98.0 %")

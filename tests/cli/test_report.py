"""The report's figures, and its layout in a terminal."""
import json
import os
import pty
import termios
import unicodedata

from tests.gpu_text import Recording
from tests.perf_text import counts, note
from tests.planted_report import GPU, MIB, Client, Port, ReportCase, gpu_text
from tests.support import FIXTURES, MS, SECOND

HOSTILE = b'\x1b[2J<b>"=\xff&\n\xe2\x80\xae'


def width(line):
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)


def environment(**variables):
    return {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "NO_COLOR")} | variables


class Figures(ReportCase):
    def assertRow(self, row, **expected):
        for key, value in expected.items():
            if isinstance(value, float):
                self.assertAlmostEqual(row[key], value, delta=abs(value) * 1e-9, msg=key)
            else:
                self.assertEqual(row[key], value, key)

    def test_processes_and_cgroups(self):
        sections = self.report(self.gpu([
            Client(10, "game", {"gfx": lambda t: 0.5 if t < 10 else 0.1, "copy": 0.02},
                   memory=lambda t: (300 if t == 5 else 100) * MIB, cgroup="/a"),
            Client(10, "game", {"gfx": 0.1}, fd=4, cgroup="/a",
                   memory=lambda t: (200 if t == 9 else 50) * MIB),
            Client(11, "tool", {"gfx": lambda t: 0.3 * (t < 4)}, memory=MIB, cgroup="/a"),
            Client(12, "idle", {"gfx": 0}, cgroup="/b"),
        ], 100))["sections"]
        game, tool, copy, idle = sections["gpu_processes"]
        self.assertRow(game, comm="game", pid=10, device=GPU, engine="gfx", utilization=0.24,
                       p95=0.6, busy_ns=24 * SECOND, peak_memory_bytes=350 * MIB, clients=2)
        self.assertRow(tool, comm="tool", utilization=0.012, p95=0)
        self.assertRow(copy, comm="game", engine="copy", utilization=0.02)
        self.assertRow(idle, comm="idle", engine=None, utilization=0, peak_memory_bytes=64 * MIB)
        self.assertRow(sections["gpu_cgroups"][0], cgroup="/a", engine="gfx", utilization=0.252,
                       peak_memory_bytes=351 * MIB)
        self.assertRow(sections["gpu_engines"][0], engine="gfx", utilization=0.252, peak=0.9)

    def test_unknown_time_is_not_idle_time(self):
        def reading(t):
            busy = 10 + t / 2 if t < 5 else (t - 5) / 2  # restarts once
            return (f"@sample {t}s\n@fdinfo 7 a\ndrm-driver: x\ndrm-client-id: 1\n"
                    f"drm-engine-gfx: {int(busy * SECOND)} ns\n"
                    f"@fdinfo 8 b\ndrm-driver: x\ndrm-client-id: 2\n"
                    f"drm-engine-gfx: {t * 10**8} ns\n")
        path = self.write("".join(map(reading, range(11))))
        for window in ([], ["--from", "2s", "--to", "8s"]):
            a, b = self.report(path, *window)["sections"]["gpu_processes"]
            self.assertRow(a, comm="a", utilization=0.5)
            self.assertRow(b, comm="b", utilization=0.1)
        drawn = {line["name"]: line["mean"] for line in self.report(path)["timelines"]}
        self.assertEqual(drawn["a 7 gfx"], [0.5] * 48 + [None] * 12 + [0.5] * 60)
        self.assertNotIn(None, drawn["b 8 gfx"])

    def test_mean_allows_for_late_reads_and_engine_capacity(self):
        recording = Recording(SECOND)
        recording.process(7)
        recording.hold(7, 3, recording.device("i915"))
        for t, busy_ms in enumerate((0, 1500, 1600, 1800, 2000)):
            late_ms = 500 * (t == 1)
            if t:
                recording.sample()
            recording.read(7, 3, 1, {"drm-engine-video": f"{busy_ms * MS} ns",
                                     "drm-engine-capacity-video": 2}, t * SECOND + late_ms * MS)
        path = self.write(str(recording))
        for window, mean in (([], 2 / 2 / 4), (["--to", "3s"], 1.8 / 2 / 3)):
            sections = self.report(path, *window)["sections"]
            for name in ("gpu_engines", "gpu_processes", "gpu_cgroups"):
                self.assertRow(sections[name][0], utilization=mean)

    def test_the_last_reading_can_be_the_peak(self):
        clients = [Client(10, "leak", {"gfx": 0.1}, memory=lambda t: (1 + t) * MIB),
                   Client(10, "leak", {"gfx": 0.1}, memory=100 * MIB, fd=4)]
        for seconds, window, mib in ((5, [], 106), (5, ["--from", "3s"], 106), (0, [], 101),
                                     (5, ["--to", "3s"], 103)):
            [row] = self.report(self.gpu(clients, seconds), *window)["sections"]["gpu_processes"]
            self.assertRow(row, peak_memory_bytes=mib * MIB)

    def test_sensors_are_reported_however_long_the_recording(self):
        path = self.plant(self.database(self.gpu([], 20000, step=5)), sensors=[
            dict(t_ns=t * SECOND, dt_ns=10 * SECOND, device=GPU, name="temp1", unit="C",
                 value=90 if t == 15010 else 50) for t in range(0, 20000, 10)])
        run = self.report(path)
        self.assertTrue(run["window"]["by_minute"])
        self.assertRow(run["sections"]["sensors"][0], mean=50.02, peak=90)
        self.assertEqual(run["timelines"][0]["peak"], [50] * 90 + [90] + [50] * 29)

    def test_a_window_by_offset_or_by_the_devices_clock(self):
        path = self.gpu([Client(10, "game", {"gfx": lambda t: t / 100},
                                memory=lambda t: (100 - t) * MIB)], 60)
        run = self.report(path, "--from", "10s", "--to", "-40s")
        self.assertEqual(run, self.report(path, "--from", "14:03:10", "--to", "14:03:20"))
        self.assertRow(run["window"], t_ns=10 * SECOND, dt_ns=10 * SECOND)
        self.assertRow(run["sections"]["gpu_processes"][0], utilization=0.145,
                       peak_memory_bytes=90 * MIB)

    def test_a_long_window_is_read_by_minute_with_exact_ends_and_peaks(self):
        game = Client(10, "game", {"gfx": lambda t: 0.9 if t == 1000 else 0.2 + 0.2 * (t < 100)})
        path = self.database(self.gpu([game], 2000, step=0.5))
        for window, busy, seconds in (([], 420.35, 2000), (["--from", "50s", "--to", "1990s"],
                                                           398.35, 1940)):
            run = self.report(path, *window)
            self.assertTrue(run["window"]["by_minute"])
            self.assertRow(run["sections"]["gpu_processes"][0], busy_ns=busy * SECOND,
                           utilization=busy / seconds)
            self.assertRow(run["sections"]["gpu_engines"][0], peak=0.9)
            self.assertAlmostEqual(max(run["timelines"][0]["peak"]), 0.9)

    def test_many_clients_are_read_by_minute_with_the_same_sums(self):
        recording, busy_ns = self.synthesized("-d", 300, "-c", 200)
        path = self.database(recording)
        rows = self.report(path)["sections"]["gpu_processes"]
        self.assertEqual(sum(row["busy_ns"] for row in rows), busy_ns)
        self.assertIn("p95 is of one-minute means", self.an(path).stdout)

    def test_phases_of_one_name_add_up(self):
        game = Client(10, "game", {"gfx": lambda t: 0.8 if 10 <= t < 15 else 0.2})
        path = self.gpu([game], 20, marks=[(0, "menu"), (10, "play"), (15, "menu")])
        menu, play = self.report(path)["phases"]
        self.assertRow(menu, phase="menu", times=2, dt_ns=15 * SECOND)
        [figure] = [row for row in play["figures"] if row["metric"] == "gpu_utilization"]
        self.assertRow(figure, subject="game/gfx", value=0.8, run_value=0.35)
        self.assertEqual([p["phase"] for p in self.report(path, "--to", "9s")["phases"]], ["menu"])
        self.assertIn("Phase play: 5 s long, from 10 s (14:03:10)", self.an(path).stdout)

    def test_the_pcie_tree_adds_up_and_keeps_unknown_apart_from_idle(self):
        path = self.pcie([Port(0, 0x17, "nvme0n1", 1e9, lambda t: 2e9 * (t < 5)),
                          Port(1, 0x3a, "eth0", 0, 3e8), Port(2, 0x85, "eth1", None, 0)])
        rows = {row["name"]: row for row in self.report(path)["sections"]["pcie"]}
        self.assertEqual(list(rows), [
            "socket 0", "die 0", "port 0000:17:00.0", "0000:18:00.0 nvme0n1",
            "die 1", "port 0000:3a:00.0", "0000:3b:00.0 eth0",
            "socket 1", "die 2", "port 0000:85:00.0", "0000:86:00.0 eth1"])
        self.assertRow(rows["socket 0"], to_host_bytes_per_s=1e9, to_device_bytes_per_s=8e8)
        self.assertRow(rows["port 0000:17:00.0"], utilization=0.25, peak_utilization=0.5)
        self.assertRegex(self.an(path).stdout, r"die 2 +unknown +0 B/s")

    def test_ports_are_in_the_order_of_their_addresses(self):
        path = self.pcie([Port(0, bus, "eth", 1) for bus in (0x4a, 0x42, 0x5a)])
        self.assertEqual([row["root_bus"] for row in self.report(path)["sections"]["pcie"]
                          if row["level"] == "port"], ["0000:42", "0000:4a", "0000:5a"])

    def test_mali_ratios_divide_sums_and_are_ranked(self):
        values = {"arithmetic": (0.9, 0.1), "texture": (0.2, 0.4)}
        path = self.plant(self.empty(3), mali_metrics=[
            dict(t_ns=t * SECOND, dt_ns=SECOND, device="gpu0", metric=name,
                 value=(pair + (None,))[t], denominator=(100, 900, 0)[t])
            for name, pair in values.items() for t in range(3)
        ], mali_metric_definitions=[
            dict(device="gpu0", metric=name, category="unit", title=name, unit="share", verified=1)
            for name in values])
        first, second = self.report(path)["sections"]["mali"]
        self.assertRow(first, metric="texture", value=0.38, peak=0.4)
        self.assertRow(second, metric="arithmetic", value=0.18, peak=0.9)

    def test_instructions_per_cycle(self):
        """On each of two CPUs, 1000 cycles a second do 500 and then 2500 instructions."""
        events = (0, "cycles"), (0, "cpu/cpu-cycles/"), (1, "instructions")
        path = self.write("".join(
            f"@sample {t}s pmu\n" + "".join(
                note(cpu, cpu, *events)
                + counts(cpu, t * SECOND, t * SECOND, 1000 * t, 1000 * t, instructions) + "\n"
                for cpu in range(2))
            for t, instructions in enumerate([0, 500, 3000])))
        self.assertRow(self.report(path)["sections"]["ipc"][0], instructions_per_cycle=1.5)
        sections = self.report(path, "--from", "1s")["sections"]
        self.assertRow(sections["ipc"][0], instructions_per_cycle=2.5)
        self.assertRow(sections["events"][2], event="instructions", count=5000, per_s=5000)

    def test_perf_counts_are_said_to_be_of_the_whole_machine(self):
        self.assertIn("These counts are of the whole machine",
                      self.an(FIXTURES / "power.pcrec").stdout)

    def test_a_mali_metric_that_rests_on_the_clock_is_called_estimated(self):
        rows = self.report(FIXTURES / "mali-t860.pcrec")["sections"]["mali"]
        self.assertEqual({row["metric"] for row in rows if "(estimated)" in row["title"]},
                         {"gpu_utilization", "gpu_clock"})

    def test_a_window_s_count_is_scaled_for_an_interval_without_a_counter_like_the_total(self):
        running = [0, 1, 1, 2, 3]
        path = self.write("".join(
            f"@sample {t}s pmu\n" + note("a", 0, (0, "cycles"))
            + counts("a", t * SECOND, seconds * SECOND, 100 * seconds) + "\n"
            for t, seconds in enumerate(running)))
        self.assertRow(self.report(path)["sections"]["events"][0], count=400, coverage=0.75)
        self.assertRow(self.report(path, "--to", "2s")["sections"]["events"][0],
                       count=200, per_s=100, coverage=0.5)

    def test_every_fixture_agrees_with_its_views(self):
        path = self.database(*sorted(FIXTURES.glob("*.pcrec")), *sorted(FIXTURES.glob("*.txt")),
                             status=(0, 3))
        queries = {
            "SELECT device || engine, total(utilization * dt_ns) / sum(dt_ns) "
            "FROM gpu_device_usage_by_minute WHERE recording = {} GROUP BY 1":
                ("gpu_engines", "{device}{engine}", "utilization",
                 lambda row: row["utilization"] is not None),
            "SELECT pid || engine, sum(utilization) FROM gpu_totals WHERE recording = {} "
            "AND busy_ns > 0 GROUP BY 1":
                ("gpu_processes", "{pid}{engine}", "utilization", lambda row: row["engine"]),
            "SELECT metric, total(numerator) / total(denominator) FROM mali_metrics "
            "WHERE recording = {} AND denominator > 0 GROUP BY 1":
                ("mali", "{metric}", "value", lambda row: True),
            "SELECT '' || die, sum(rate) FROM (SELECT die, total(bytes_per_s * dt_ns) / sum(dt_ns)"
            " AS rate FROM pcie_die_bandwidth WHERE recording = {} AND bytes IS NOT NULL AND "
            "direction IN ('inbound_write', 'outbound_read', 'to_host') GROUP BY die, direction) "
            "GROUP BY 1":
                ("pcie", "{die}", "to_host_bytes_per_s", lambda row: row["level"] == "die"),
        }
        runs = json.loads(self.an("report", "--json", path, status=(0, 3)).stdout)["runs"]
        # Given --from, the report adds up the samples itself.
        runs += [self.report(path, "--run", run["recording"], "--from",
                             f"{run['window']['t_ns']}ns", status=(0, 3)) for run in runs]
        for run in runs:
            for query, (section, name, column, wanted) in queries.items():
                ours = {name.format(**row): float(row[column])
                        for row in run["sections"].get(section, []) if wanted(row)}
                theirs = dict(self.rows(query.format(run["recording"]), path))
                self.assertEqual(ours.keys(), theirs.keys())
                self.assertRow(theirs, **ours)


class Terminal(ReportCase):
    def busy_machine(self):
        return self.gpu([Client(1000 + n, f"渲染-worker-{n}", {"gfx": n / 40000, "copy": 0.001},
                                cgroup=f"/system.slice/docker-{n:064x}.scope")
                         for n in range(200)], 10)

    def on_terminal(self, path, columns, **variables):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        termios.tcsetwinsize(theirs, (24, columns))
        self.an(path, stdout=theirs, env=environment(TERM="xterm", **variables))
        os.close(theirs)
        return os.read(ours, 65536).decode()

    def test_fits_two_screens_at_any_width_however_much_there_is(self):
        ports = [Port(n // 6, 4 * n, f"nvme{n}n1", 1e7 * n) for n in range(48)]
        for path, busiest in ((self.busy_machine(), "1199"), (self.pcie(ports), "nvme47n1")):
            for columns in (40, 60, 80, 120):
                text = self.an(path, env=environment(COLUMNS=str(columns))).stdout
                self.assertLessEqual(max(map(width, text.splitlines())), columns, text)
                self.assertLessEqual(text.count("\n"), 60, text)
            self.assertIn(busiest, text)

    def test_colour_and_width_follow_the_terminal(self):
        path = FIXTURES / "two-pastes.txt"
        self.assertIn("\x1b[1m", self.on_terminal(path, 50))
        plain = self.on_terminal(path, 50, NO_COLOR="1")
        self.assertEqual(plain.replace("\r", ""),
                         self.an(path, env=environment(COLUMNS="50")).stdout)

    def test_output_is_the_same_in_any_locale_and_zone(self):
        path = self.gpu([Client(10, "é", {"gfx": 0.975})], 10, marks=[(2, "go")])
        for style in ([], ["--json"], ["--html", "-"]):
            outputs = {self.an("report", path, *style, env=environment(TZ=tz, LC_ALL=lc)).stdout
                       for tz, lc in (("UTC", "C"), ("XYZ-9:30", "de_DE.UTF-8"))}
            self.assertEqual(len(outputs), 1)

    def test_control_characters_from_the_device_are_escaped(self):
        path = self.gpu([Client(10, HOSTILE, {"gfx": 1}, cgroup="/\x1b[1m")], 10,
                        marks=[(1, HOSTILE)], host="\x1b]0;x\x07")
        for text in (self.an(path, binary=True).stdout.decode(),
                     self.an("report", "--json", path, binary=True).stdout.decode()):
            self.assertTrue(text.replace("\n", "").isprintable(), text)
        self.assertEqual(self.report(path)["phases"][0]["phase"], '\x1b[2J<b>"=\\xff&\n\u202e')

    def test_says_when_there_is_no_gpu_use(self):
        idle = self.gpu([Client(10, "wm", {"gfx": 0})], 2)
        self.assertIn("holds no GPU use: every client seen was idle", self.an(idle).stdout)

    def test_a_report_of_only_pcie_traffic_does_not_mention_gpus(self):
        self.assertNotIn("GPU", self.an(self.pcie([Port(0, 0x17, "eth0", 1e6)])).stdout)

    def test_says_when_a_recording_is_unfinished(self):
        text = gpu_text([Client(10, "game", {"gfx": 0.5})], 7).removesuffix("@end\n")
        self.assertIn("not complete. Its last sample is at 7 s (14:03:07).",
                      self.an(self.write(text)).stdout)

    def test_a_narrow_table_keeps_its_names_and_drops_columns(self):
        text = self.an(self.pcie([Port(0, 0x17, "nvme0n1", 1e9)]),
                       env=environment(COLUMNS="60")).stdout
        self.assertRegex(text, r"port 0000:17:00.0 +1.00 GB/s +0 B/s +25.0 %\n"
                               r" +0000:18:00.0 nvme0n1")
        docker = Client(10, "a", {"gfx": 0.5}, cgroup=f"/system.slice/docker-{'c0ffee' * 11}.scope")
        self.assertIn("…/docker-c0ffeec0ffee", self.an(self.gpu([docker], 2)).stdout)

    def test_a_process_with_unknown_use_of_two_devices_gets_a_row_for_each(self):
        path = self.write("".join(
            f"@sample {t}s\n" + "".join(
                f"@fdinfo 7/{n} infer\ndrm-driver: x\ndrm-client-id: {n}\n"
                f"drm-pdev: 0000:0{n}:00.0\n" for n in (3, 4)) for t in range(2)))
        self.assertRegex(self.an(path).stdout,
                         r"infer +7 +0000:03:00.0 +unknown.*\n +infer +7 +0000:04:00.0 +unknown")

    def test_a_single_sample_gives_no_timeline_and_no_utilization(self):
        path = self.gpu([Client(10, "wm", {"gfx": 0.5})], 0)
        self.assertIn("1 sample", self.an(path).stdout)
        self.assertNotIn("Timeline", self.an(path).stdout)
        self.assertIsNone(self.report(path)["sections"]["gpu_processes"][0]["utilization"])
        self.assertNotIn("nan", self.an("report", path, "--html", "-").stdout)

    def test_a_gap_is_not_drawn_as_idle(self):
        path = self.pcie([Port(0, 0x17, "eth0", lambda t: None if 5 <= t < 10 else 2e9 * (t < 5))])
        self.assertRegex(self.an(path).stdout, r"eth0 to host +▄+·+_+ +50.0 %")
        [link] = [t for t in self.report(path)["timelines"] if t["name"] == "eth0 to host"]
        self.assertEqual(link["mean"], [0.5] * 30 + [None] * 30 + [0] * 60)

    def test_each_run_is_shown_unless_one_is_chosen(self):
        inputs = [self.gpu([], 5, run=n, host=f"host{n}") for n in (1, 2)]
        self.assertRegex(self.an("report", *inputs).stdout, r"(?s)host1 \(run 1\).*host2 \(run 2\)")
        self.assertEqual(self.report(*inputs, "--run", "2")["host"], "host2")
        self.assertRefused(self.an("report", inputs[0], "--from", "9s", status=2))
        self.assertRefused(self.an("report", inputs[0], "--json", "--html", "x", status=2))

    def test_damage_is_reported_and_sets_the_status(self):
        path = self.new_name(".pcrec")
        self.an("pack", self.write(gpu_text([Client(10, "game", {"gfx": 0.5})], 200)), "-o", path)
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 0xff
        run = self.report(self.write(bytes(data), ".pcrec"), status=3)
        self.assertEqual({finding["rule"] for finding in run["findings"]}, {"not_measured"})
        self.assertAlmostEqual(run["sections"]["gpu_processes"][0]["utilization"], 0.5)
        self.assertEqual(set(run["timelines"][0]["mean"]), {0.5, None})

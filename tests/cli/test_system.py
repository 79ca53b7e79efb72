"""The source system, and the findings out_of_memory, cpu_bound and unclean_restart."""
import json
import os

from tests.gpu_tree import Gpu, Process
from tests.planted_report import ReportCase
from tests.stepped import SteppedRecorder
from tests.support import MS, SECOND, needs_root
from tests.system_text import MIB, Machine, killed, task_stat

PAGE = os.sysconf("SC_PAGESIZE")


@needs_root
class Recorded(ReportCase):
    def setUp(self):
        super().setUp()
        self.root = self.tree()
        self.gpu = Gpu(self.root)
        for number, kind in enumerate(["acpitz", "acpitz", "iwlwifi_1"]):
            self.root.file(f"sys/class/thermal/thermal_zone{number}/type", f"{kind}\n")
        self.plant_second(0)

    def plant_second(self, t):
        """The CPUs are a quarter busy, and the rest is idle or waits for I/O."""
        self.root.file("proc/stat",
                       f"cpu  {40 * t} 0 {10 * t} {100 * t} {50 * t} 0 0 0 {40 * t} 0\n"
                       "cpu0 1 1 1 1\nintr 123456\n")
        self.root.file("proc/meminfo", f"MemTotal:  4096 kB\nMemFree: 123456 kB\n"
                                       f"MemAvailable:  {2048 - 1024 * (t > 1)} kB\n")
        self.root.file("proc/pressure/memory", f"some avg10=1.23 avg60=0.00 total={100_000 * t}\n"
                                               "full avg10=0.00 avg60=0.00 total=0\n")
        self.root.file("sys/devices/system/cpu/cpufreq/policy4/scaling_cur_freq", "1800000\n")
        for number in range(3):
            self.root.file(f"sys/class/thermal/thermal_zone{number}/temp", f"{41500 + number}\n")

    def client(self, pid, comm, **options):
        Process(self.root, pid, comm, **options).open(3, self.gpu, self.gpu.fdinfo(pid))

    def test_the_machine_s_levels_are_read_once_a_second(self):
        recorder = SteppedRecorder(self, "--root", self.root.path, "-d", "3s")
        for t in 1, 2, 3:
            self.plant_second(t)
            recorder.step(SECOND)
        path = recorder.wait()
        self.an("cut", path, "--redact", "-o", "redacted.pcrec")
        for recording in path, "redacted.pcrec":
            self.assertEqual(self.rows(
                "SELECT name, t_ns / 1e9, dt_ns / 1e9, value, unit FROM system_usage ORDER BY 1, 2",
                recording), [
                ("cpu_busy", 0, 3, 25, "%"), ("cpu_clock/4", 0, 3, 1.8e9, "Hz"),
                ("memory_available", 0, 2, 2 * MIB, "bytes"),
                ("memory_available", 2, 1, MIB, "bytes"), ("memory_total", 0, 3, 4 * MIB, "bytes"),
                ("pressure_memory", 0, 3, 10, "%"), ("pressure_memory_full", 0, 3, 0, "%"),
                ("temperature/acpitz", 0, 3, 41.5, "C"),
                ("temperature/acpitz#1", 0, 3, 41.501, "C")])
        self.assertIn("system       4 samples", self.an("info", path).stdout)
        self.assertNotIn("123456", self.an("dump", path).stdout)
        self.assertEqual(self.value("SELECT missed FROM recordings", path), 0)
        self.assertEqual([(row["mean"], row["least"], row["peak"])
                          for row in self.report(path)["sections"]["system"][:1]], [(.25,) * 3])

    def test_a_cut_between_two_slow_samples_has_its_own_length_and_passes_a_gate(self):
        recorder = SteppedRecorder(self, "--root", self.root.path)
        recorder.step(4 * SECOND)
        self.an("cut", recorder.stop(), "--from", "1.5s", "--to", "3.7s", "-o", "cut.pcrec")
        self.assertEqual(self.rows("SELECT first_ns, duration_ns FROM recordings", "cut.pcrec"),
                         [(1500 * MS, 2200 * MS)])
        self.an("check", self.write("SELECT * FROM summary WHERE value < 0;", ".sql"), "cut.pcrec")

    def test_only_processes_that_hold_a_gpu_are_read(self):
        def plant(t):
            self.root.file("proc/10/stat", task_stat(10, "a) b", 70 * t, 30 * t, 2, rss=100 + t))
            self.root.file("proc/10/task/10/stat", task_stat(10, "main", 20 * t))
            self.root.file("proc/10/task/11/stat", task_stat(11, "render", 50 * t, 30 * t))
            self.root.file("proc/20/stat", task_stat(20, "bystander", 100 * t))

        self.client(10, "a) b")
        Process(self.root, 20, "bystander")
        plant(0)
        recorder = SteppedRecorder(self, "--root", self.root.path, "-d", "2s")
        plant(1)
        recorder.step(1100 * MS)
        plant(2)
        self.client(30, "late", start=100_110)
        self.root.file("proc/30/stat", task_stat(30, "late", 40, start=100_110, rss=7))
        path = recorder.wait()
        self.assertEqual(
            self.rows("SELECT t_ns, pid, comm, cpu_ns, busiest_thread_share, rss_bytes "
                      "FROM process_usage ORDER BY 1, 2", path),
            [(0, 10, "a) b", SECOND, 0.8, 101 * PAGE),
             (SECOND, 10, "a) b", SECOND, 0.8, 102 * PAGE),
             (SECOND, 30, "late", 400 * MS, 0.4, 7 * PAGE)])
        self.assertNotRegex(self.an("dump", path).stdout, "bystander|94558033920001")
        self.an("cut", path, "--redact", "-o", "redacted.pcrec")
        self.assertEqual(self.rows("SELECT DISTINCT u.comm = c.comm, u.comm GLOB 'process?' FROM "
                                   "process_usage u JOIN gpu_clients c USING (pid)",
                                   "redacted.pcrec"), [(1, 1)])


class Findings(ReportCase):
    def found(self, machine, rule, *args):
        self.path = self.write(str(machine))
        return [(f["severity"], f["t_ns"] // SECOND, f["dt_ns"] // SECOND, f["subject"])
                for f in self.findings(self.path, *args) if f["rule"] == rule]

    def test_memory_runs_out_and_the_kill_is_told_once_with_its_victim(self):
        machine = (Machine().seconds(5, vmstat="oom_kill 3\n")
                   .seconds(4, available_mib=30, vmstat="oom_kill 3\n")
                   .second(vmstat="oom_kill 4\n", log=[killed(100, "game")]).second())
        self.assertEqual(self.found(machine, "out_of_memory"),
                         [("fault", 5, 4, "memory"), ("fault", 9, 0, "game (pid 100)")])
        self.assertEqual([line["name"] for line in self.report(self.path)["timelines"]]
                         .count("Memory available"), 1)

    def test_a_window_that_ends_between_a_counted_kill_and_its_line_lacks_the_kill(self):
        machine = (Machine().seconds(5, vmstat="oom_kill 3\n")
                   .second(vmstat="oom_kill 4\n", log=[killed(100, "game")])
                   .seconds(3, vmstat="oom_kill 4\n"))
        self.found(machine, "out_of_memory")
        self.an("import", self.path, "-o", "run.db")
        for path in self.path, "run.db":
            self.assertEqual([self.rows("SELECT basis, comm FROM kernel_events", path, end, "4.5s")
                              for end in ("--to", "--from")], [[], [("log", "game")]])

    def test_without_the_log_a_kill_is_counted_and_the_client_that_ended_is_named(self):
        machine = Machine().seconds(5, vmstat="oom_kill 0\n")
        machine.lines.append("@sample 4500ms gpu between")
        machine.exit(100)
        self.assertEqual(self.found(machine.seconds(3, vmstat="oom_kill 1\n"), "out_of_memory"),
                         [("fault", 4, 1, "memory")])
        self.assertIn("game (pid 100) stopped", self.findings(self.path)[0]["detail"])

    def test_tight_memory_and_kills_before_the_run_are_no_fault(self):
        self.assertEqual(self.found(Machine().seconds(9, available_mib=200, vmstat="oom_kill 5\n"),
                                    "out_of_memory"), [])

    def test_cma_is_a_fault_only_if_an_allocation_failed(self):
        for before, after, expected in [("cma_alloc_fail 1\n", "cma_alloc_fail 3\n", ["fault"]),
                                        ("cma_alloc_fail 1\n", "cma_alloc_fail 1\n", []),
                                        ("", "", ["note"])]:
            machine = Machine()
            for free_kb, vmstat in (60000, before), (0, after):
                machine.seconds(3, vmstat=vmstat,
                                meminfo=f"CmaTotal: 65536 kB\nCmaFree: {free_kb} kB\n")
            self.assertEqual([f[0] for f in self.found(machine, "out_of_memory")], expected)

    def test_a_full_thread_beside_a_gpu_with_room_is_cpu_bound(self):
        machine = Machine().seconds(11).seconds(8, gpu=.35, thread=1).seconds(6, gpu=.99, thread=1)
        self.assertEqual(self.found(machine, "cpu_bound"), [("limit", 10, 8, "game (pid 100)")])
        self.assertEqual(self.found(machine, "cpu_bound", "--to", "12s"), [])

    def test_look_alikes_are_not_cpu_bound(self):
        loading = Machine().second()
        for t in range(10):
            loading.second(gpu=.2, thread=1, rss_mib=500 + 100 * t)
        for name, machine in dict(
                loading=loading, brief=Machine().second().seconds(4, thread=1).seconds(5),
                idle_gpu=Machine().seconds(10, gpu=.02, thread=1),
                full_gpu=Machine().seconds(10, gpu=.9, thread=1),
                spread=Machine().seconds(10, thread=.6, other=.6)).items():
            self.assertEqual(self.found(machine, "cpu_bound"), [], name)

    def test_a_long_report_finds_short_incidents_and_its_minutes_add_up(self):
        machine = (Machine().seconds(3000).seconds(20, gpu=.35, thread=1).seconds(600)
                   .seconds(2, available_mib=10).seconds(60))
        self.assertEqual(self.found(machine, "cpu_bound"), [("limit", 2999, 20, "game (pid 100)")])
        report = self.report(self.path)
        self.assertTrue(report["window"]["by_minute"])
        self.assertIn((3620 * SECOND, "Memory ran out"),
                      [(f["t_ns"], f["title"]) for f in report["findings"]])
        self.assertEqual(report["sections"]["system"][0]["least"], 10 * MIB)
        self.assertEqual(report["sections"]["system_processes"][0]["cpu_ns"],
                         3661 * 400 * MS + 20 * 1100 * MS)

    def run_text(self, number, boot, wall_s, ended=False, host="kiosk", uptime_s=100):
        return (f"@run {number:032x} {uptime_s}s\n@sample 0s run\n"
                f'@file /proc/sys/kernel/hostname "{host}"\n'
                f'@file /proc/sys/kernel/random/boot_id "{boot}"\n'
                f"@clock clock {uptime_s * SECOND} {wall_s * SECOND} 0 0\n"
                "@sample 0s\n@sample 9s\n" + "@end\n" * ended)

    def test_a_run_without_its_end_before_another_boot_is_an_unclean_restart(self):
        now = 1_800_000_000
        broken, later = self.run_text(1, "a", now), self.run_text(2, "b", now + 200)
        for name, (texts, expected) in dict(
            reboot=([broken, later], [1, 0]),
            given_backwards=([later, broken], [0, 1]),
            no_battery=([self.run_text(1, "a", 100), self.run_text(2, "b", 100)], [1, 0]),
            clean=([self.run_text(1, "a", now, ended=True), later], [0, 0]),
            other_host=([broken, self.run_text(2, "b", now + 200, host="desk")], [0, 0]),
            recorder_restarted=([broken, self.run_text(3, "a", now + 20, True, uptime_s=120),
                                 later], [0, 0, 0]),
        ).items():
            runs = json.loads(self.an("report", "--json", *map(self.write, texts)).stdout)["runs"]
            self.assertEqual([[f["t_ns"] for f in run["findings"] if f["rule"] == "unclean_restart"]
                              for run in runs], [[9 * SECOND] * n for n in expected], name)

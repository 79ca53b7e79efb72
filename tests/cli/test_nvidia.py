"""The source nvidia, on a stand-in for NVIDIA's library: tests/shims/nvml.c."""
import ctypes.util
import unittest

from tests.gpu_tree import Gpu, Process
from tests.nvidia_tree import (COMPUTE, CONTAINER, DENIED, GIB, GRAPHICS, HANG, LOST, MISMATCH,
                               MPS, NO_FUNCTION, POD, UNSUPPORTED, NvidiaNode, seconds_by_pod, use)
from tests.stepped import SteppedRecorder
from tests.support import BUILD, MS, SECOND, Case

A, B = "0000:19:00.0", "0000:29:00.0"
TOTALS = ("SELECT device, pid, comm, busy_ns, coverage FROM gpu_totals WHERE engine = 'sm' "
          "ORDER BY 1, 2")
BYTES = "SELECT bytes FROM pcie_device_bytes WHERE address = '{}' AND flow = '{}' ORDER BY t_ns"


class NvidiaCase(Case):
    def node(self, count=1):
        return NvidiaNode(self.tree(), count)

    def recorder(self, node, *args, interval="500ms", sources="nvidia"):
        return SteppedRecorder(self, "--root", node.tree.path, "-i", interval,
                               *(["-s", sources] if sources else []), *args, env=node.env())

    def capture(self, node, *args, seconds=2, **options):
        return self.recorder(node, "-d", seconds, *args, **options).wait()

    def quiet_node(self, count=1):
        """Its GPUs count no bytes, so that the recorder has few deadlines to step through."""
        node = self.node(count)
        node.plant(bytes_status=UNSUPPORTED)
        return node

    def problems(self, path):
        return dict(self.rows("SELECT kind, group_concat(detail, ' ') FROM problems WHERE "
                              "source = 'nvidia' AND kind <> 'no_pcie_bytes' GROUP BY 1", path))

    def findings(self, path):
        return self.rows("SELECT rule, subject FROM findings ORDER BY 1, 2", path)

    def check(self, rule, path, status):
        self.an("check", self.write(rule, ".sql"), path, status=status)


class Measuring(NvidiaCase):
    def test_a_pod_on_two_gpus_fills_every_view(self):
        node = self.node(2)
        node.process(4242, 0, 1)
        node.plant(0, load=90, used=9 * GIB, watts=600, celsius=70, mhz=1400, reasons=0x4,
                   tx=10**9, rx=50 * 10**9, processes=[use(4242, 8 * GIB, sm=88, dec=10)])
        node.plant(1, reasons=0x1, processes=[use(4242)])
        path = self.capture(node, interval="100ms")
        self.assertEqual(self.rows("SELECT * FROM problems", path), [])
        self.assertEqual(self.rows(TOTALS, path), [(A, 4242, "python3", 1760 * MS, 1),
                                                   (B, 4242, "python3", 0, 1)])
        self.assertEqual(
            self.rows("SELECT engine, count(*), max(utilization), min(estimated) FROM gpu_usage "
                      f"WHERE device = '{A}' GROUP BY 1", path),
            [("dec", 20, 0.1, 1), ("enc", 20, 0, 1), ("sm", 20, 0.88, 1)])
        self.assertEqual(self.rows("SELECT DISTINCT driver, container, pod, reports, estimated "
                                   "FROM gpu_clients JOIN gpu_totals USING (client)", path),
                         [("nvidia", CONTAINER, POD, "engines and memory", 1)])
        self.assertEqual(self.rows("SELECT device, dt_ns, resident_bytes FROM gpu_memory "
                                   "ORDER BY 1", path),
                         [(A, 2 * SECOND, 8 * GIB), (B, 2 * SECOND, GIB)])
        self.assertEqual(self.rows("SELECT device, dt_ns, utilization FROM "
                                   "gpu_device_load_by_minute", path),
                         [(A, 2 * SECOND, 0.9), (B, 2 * SECOND, 0)])
        for view in "gpu_device_usage", "gpu_device_usage_by_minute":
            self.assertEqual(self.rows(f"SELECT DISTINCT utilization, freq_hz, complete FROM "
                                       f"{view} WHERE device = '{A}' AND engine = 'sm'", path),
                             [(0.88, 1.4e9, 1)])
        self.assertEqual(self.rows("SELECT device, dt_ns, reason FROM gpu_throttling", path),
                         [(A, 2 * SECOND, "power")])
        sensors = dict(self.rows(f"SELECT name, value FROM sensors WHERE device = '{A}'", path))
        self.assertEqual([sensors[name] for name in ("power1", "power1_cap", "temperature1",
                                                     "max_frequency", "vram_used")],
                         [600, 700, 70, 1980e6, 9 * GIB])
        self.assertEqual(self.rows("SELECT device, model FROM gpu_devices", path),
                         [(A, "Stand-in GPU"), (B, "Stand-in GPU")])
        # That is 11 wraps of the counter in each second.
        self.assertEqual(self.rows(BYTES.format(A, "to_device"), path), [(50 * 10**9,)] * 2)
        self.assertEqual(self.rows(BYTES.format(A, "to_host"), path), [(10**9,)] * 2)
        self.assertNear(self.value("SELECT max(utilization) FROM pcie_device_bytes", path),
                        50 / (64 * 128 / 130), 1e-6)
        self.assertEqual(self.rows("SELECT * FROM gpu_unattributed_load", path), [])
        self.check("SELECT * FROM gpu_totals WHERE utilization > 0.9", path, 0)
        self.check("SELECT * FROM gpu_totals WHERE utilization > 0.8", path, 1)
        self.an("export", path, "--perfetto", "trace")
        self.assertIn(f"GPU {A} sm busy".encode(), (self.dir / "trace").read_bytes())

        self.assertIn(self.value("SELECT min(uuid) FROM gpu_devices", path),
                      self.an("info", path).stdout)
        self.an("cut", path, "--redact", "-o", "share.pcrec")
        self.assertNotRegex(self.an("dump", "share.pcrec").stdout, "5ec4e7|c0ffee|0f3a7c52|python")
        self.assertEqual(self.rows("SELECT DISTINCT container, pod FROM gpu_clients",
                                   "share.pcrec"),
                         [("container1", "pod1")])

    def test_the_cookbook_gives_hours_by_pod_and_container(self):
        node = self.quiet_node(3)
        node.process(7, 0, 1)
        node.process(8, 1, 2, cgroup=f"/docker/{CONTAINER}")
        node.plant(0, load=50, processes=[use(7, sm=50)])
        node.plant(1, processes=[use(7), use(8)])
        node.plant(2, mig=1, processes=[use(8)])
        self.assertEqual(self.rows(seconds_by_pod(), self.capture(node)),
                         [(POD, 4, 1), (CONTAINER, 4, None)])

    def test_the_rules_judge_a_hot_gpu(self):
        node = self.quiet_node()
        node.process(7, 0)
        node.plant(load=100, mhz=900, reasons=0x48, processes=[use(7, sm=99)])
        path = self.capture(node, seconds=8, interval="1s")
        self.assertEqual(self.findings(path), [("engine_saturated", f"{A}/sm"), ("gpu_throttled",
                                                                                 A),
                                               ("not_measured", "nvidia/no_pcie_bytes")])
        self.assertEqual(self.rows("SELECT reason FROM gpu_throttling", path), [("thermal",)])
        self.assertRegex(" ".join(self.an(path).stdout.split()), "Stand-in GPU.*estimate")

    def test_processes_come_and_go_and_marks_split_their_work(self):
        node = self.quiet_node()
        recorder = self.recorder(node, "-d", 5)
        recorder.step(SECOND)
        job = node.process(7, 0)
        node.plant(load=60, processes=[use(7, sm=60, lists=COMPUTE | GRAPHICS)])
        recorder.step(SECOND)
        recorder.mark("second")  # too soon for the driver to have a new sample
        recorder.step(1499 * MS)
        job.exit()
        node.plant(load=0, processes=[])
        path = recorder.wait()
        self.assertEqual(self.problems(path), {})
        self.assertNear(self.value("SELECT busy_ns FROM gpu_totals WHERE engine = 'sm'", path),
                        0.6 * 2500 * MS, 1e-9)
        self.assertEqual(self.rows("SELECT resident_bytes FROM gpu_memory", path), [(GIB,)])
        self.assertNear(self.value("SELECT value FROM summary WHERE (phase, subject, metric) = "
                                   "('second', 'python3/sm', 'gpu_busy_ns')", path),
                        0.6 * 1499 * MS, 1e-9)

    def test_a_cut_has_the_rows_of_the_whole(self):
        node = self.node()
        node.process(7, 0)
        node.plant(load=50, rx=10**10, processes=[use(7, sm=50)])
        path = self.capture(node, seconds=4, interval="250ms")
        self.an("cut", path, "--from", "1.3s", "--to", "3.6s", "-o", "cut.pcrec")
        for query in ("SELECT t_ns, engine, utilization FROM gpu_usage",
                      "SELECT t_ns, utilization, freq_hz FROM gpu_device_usage",
                      "SELECT t_ns, flow, bytes FROM pcie_device_bytes"):
            query += " WHERE t_ns >= 2e9 AND t_ns < 3e9 ORDER BY 1, 2, 3"
            self.assertEqual(self.rows(query, "cut.pcrec"), self.rows(query, path) or None)
        self.assertEqual(self.rows("SELECT utilization, coverage FROM gpu_totals "
                                   "WHERE engine = 'sm'", "cut.pcrec"), [(0.5, 1)])

    def test_a_reused_pid_is_a_new_client(self):
        node = self.quiet_node()
        old = node.process(7, 0, comm="old")
        node.plant(processes=[use(7)])
        recorder = self.recorder(node, "-d", 2)
        old.exit()
        node.process(7, 0, comm="new", start=900)
        self.assertEqual(self.rows("SELECT comm FROM gpu_clients ORDER BY first_ns",
                                   recorder.wait()),
                         [("old",), ("new",)])

    def test_only_the_processes_of_the_pid_option_are_recorded(self):
        node = self.quiet_node()
        Process(node.tree, 6, "shell")
        node.process(7, 0, ppid=6)
        node.process(8, 0, comm="other")
        node.process(9, 0, comm="orphan", session=6)
        node.plant(load=30, processes=[use(7, sm=20), use(8, sm=5), use(9, sm=5)])
        path = self.capture(node, "-p", 6)
        self.assertEqual(self.rows("SELECT pid FROM gpu_clients ORDER BY 1", path), [(7,), (9,)])
        self.assertNotIn("other", self.an("dump", path).stdout)

    def test_the_pid_option_says_if_a_process_that_it_left_out_may_be_an_orphan(self):
        node = self.quiet_node()
        Process(node.tree, 6, "shell")
        node.plant(processes=[use(8)])
        for start, rows in (99, []), (101, [("nvidia",)]):
            node.process(8, 0, start=start, cgroup="/elsewhere")
            self.assertEqual(self.rows("SELECT source FROM problems WHERE kind = 'unplaced'",
                                       self.capture(node, "-p", 6)), rows)

    def test_the_drm_node_of_a_measured_gpu_is_no_problem(self):
        node = self.quiet_node()
        node.process(7, 0).open(9, Gpu(node.tree, "nvidia", A), "pos:\t0\n")
        node.plant(processes=[use(7)])
        query = "SELECT kind FROM problems WHERE source = 'gpu'"
        self.assertEqual(self.rows(query, self.capture(node)), [])
        self.assertEqual(self.rows(query, self.capture(node, sources="gpu")), [("no_usage",)])


class Traps(NvidiaCase):
    def test_both_sizes_of_a_process_record(self):
        for driver, size in ((535, 54), 32), ((535, 104), 24):
            node = self.quiet_node()
            node.plant(driver=driver, record_size=size,
                       nvmlDeviceGetComputeRunningProcesses_v2=UNSUPPORTED,
                       processes=[use(pid, pid << 20) for pid in range(100, 400)])
            path = self.capture(node, seconds=1)
            self.assertEqual(self.rows("SELECT pid, resident_bytes FROM gpu_memory ORDER BY 1",
                                       path),
                             [(pid, pid << 20) for pid in range(100, 400)])

    def test_a_late_poll_makes_its_second_unknown(self):
        node = self.node()
        node.plant(rx=60 * 10**9)
        recorder = self.recorder(node, "-d", 3)
        recorder.step(1100 * MS)
        recorder.jump(80 * MS)
        path = recorder.wait()
        self.assertEqual(self.rows(BYTES.format(A, "to_device"), path),
                         [(60 * 10**9,), (None,), (60 * 10**9,)])
        self.assertEqual(list(self.problems(path)), ["wrap"])

    def test_slow_calls_do_not_hide_a_wrap(self):
        node = self.node(4)
        node.plant(rx=60 * 10**9, nvmlDeviceGetTotalEnergyConsumption=-20000)
        path = self.capture(node, seconds=3)
        [(unknown, least, most)] = self.rows(
            "SELECT count(*) - count(bytes), min(bytes_per_s), max(bytes_per_s) "
            "FROM pcie_device_bytes WHERE flow = 'to_device'", path)
        self.assertEqual(unknown, 0)
        self.assertNear(least, 60e9, 1e-6)
        self.assertNear(most, 60e9, 1e-6)

    def test_replays_are_errors_of_the_link(self):
        node = self.quiet_node()
        node.plant(replays=5)
        recorder = self.recorder(node, "-d", 2)
        recorder.step(SECOND)
        node.plant(replays=505)
        path = recorder.wait()
        self.assertEqual(self.rows("SELECT t_ns, address, kind, count FROM pcie_errors", path),
                         [(SECOND, A, "Replay", 500)])
        self.assertIn(("link_errors", A), self.findings(path))
        self.assertIn("The counters show 500 correctable Replay",
                      " ".join(self.an(path).stdout.split()))

    def test_a_process_without_a_valid_sample_is_not_always_idle(self):
        node = self.quiet_node()
        for pid in 7, 8, 9, 10:
            node.process(pid, 0)
        node.plant(load=90, processes=[use(7, sm=90), use(8, lists=MPS), use(9, sm=4000), use(10)])
        path = self.capture(node)
        self.assertEqual([row[3] for row in self.rows(TOTALS, path)], [1800 * MS, None, None, 0])
        self.assertIn("MPS", self.problems(path)["no_sample"])

    def test_a_success_without_samples_does_not_make_a_busy_gpu_idle(self):
        node = self.quiet_node()
        node.process(7, 0)
        node.plant(load=90, empty_is_ok=1, processes=[use(7)])
        self.assertEqual(self.rows(TOTALS, self.capture(node)), [(A, 7, "python3", None, 0)])
        node.plant(processes=[use(7), use(8, sm=90)])
        self.assertEqual([row[3] for row in self.rows(TOTALS, self.capture(node, "-p", 7))], [0])

    def test_samples_that_are_counted_but_not_written_are_nobodys(self):
        node = self.quiet_node()
        node.process(7, 0)
        node.plant(load=50, unwritten=3,
                   processes=[use(7, sm=50)] + [use(pid) for pid in range(8, 12)])
        self.assertRegex(" ".join(self.an("dump", self.capture(node)).stdout.split()),
                         r"process_load 0 7 \d+ 50 0 0 0( 0){18} @")

    def test_a_lost_gpu_is_a_fault_and_unknown_from_then_on(self):
        node = self.node(2)
        node.process(7, 0, 1)
        node.plant(load=50, rx=10**9, processes=[use(7, sm=50)])
        recorder = self.recorder(node, "-d", 2)
        recorder.step(SECOND)
        node.plant(0, all=LOST)
        path = recorder.wait()
        self.assertEqual(self.rows(TOTALS, path), [(A, 7, "python3", 500 * MS, 0.5),
                                                   (B, 7, "python3", SECOND, 1)])
        self.assertEqual(self.rows(BYTES.format(A, "to_device"), path), [(10**9,), (None,)])
        self.assertEqual(self.value("SELECT max(t_ns + dt_ns) FROM gpu_device_load "
                                    f"WHERE device = '{A}'", path), SECOND)
        self.assertRegex(self.problems(path)["lost"], f"{A}.*fallen off the bus")
        self.assertEqual(self.findings(path), [("device_fault", "nvidia/lost")])

    def test_a_call_that_hangs_holds_up_no_other_source_and_not_the_exit(self):
        node = self.quiet_node()
        node.process(7, 0)
        node.plant(load=50, processes=[use(7, sm=50)])
        recorder = self.recorder(node, "-d", 8, interval="1s")
        recorder.step(2 * SECOND)
        node.plant(nvmlDeviceGetUtilizationRates=HANG)
        path = recorder.wait()
        self.assertLessEqual(recorder.t_ns, 8100 * MS)
        self.assertIn("nvidia is stuck", recorder.stderr)
        self.assertEqual(list(self.problems(path)), ["stuck"])
        self.assertEqual(self.rows(TOTALS, path), [(A, 7, "python3", SECOND, 0.25)])
        self.assertEqual(self.rows("SELECT utilization FROM gpu_device_usage WHERE engine = 'sm' "
                                   "ORDER BY t_ns", path), [(0.5,)] * 2 + [(None,)] * 6)

    def test_marks_are_on_time_while_a_call_hangs(self):
        node = self.quiet_node()
        recorder = self.recorder(node, "-d", 4, interval="1s")
        node.plant(nvmlDeviceGetUtilizationRates=HANG)
        recorder.step(1500 * MS)
        recorder.mark("one")
        recorder.mark("two")
        self.assertLess(recorder.t_ns, 1600 * MS)
        self.assertEqual(self.rows("SELECT t_ns / 100000000 FROM phases "
                                   "WHERE phase = 'two'", recorder.wait()), [(15,)])

    def test_a_start_that_hangs_does_neither(self):
        node = self.quiet_node()
        node.plant(nvmlInit_v2=HANG)
        recorder = self.recorder(node, "-d", 2)
        path = recorder.wait()
        self.assertLessEqual(recorder.t_ns, 3100 * MS)
        self.assertEqual(list(self.problems(path)), ["starting"])
        self.assertEqual(self.rows("SELECT utilization FROM gpu_device_usage WHERE engine = 'sm'",
                                   path), [(None,)] * 4)

    def test_with_mig_only_the_load_is_unknown(self):
        node = self.quiet_node()
        node.process(7, 0)
        node.plant(mig=1, processes=[use(7, 3 * GIB)])
        path = self.capture(node)
        self.assertEqual(list(self.problems(path)), ["mig"])
        self.assertEqual(self.rows(TOTALS, path), [(A, 7, "python3", None, 0)])
        self.assertEqual(self.rows("SELECT resident_bytes FROM gpu_memory", path), [(3 * GIB,)])
        self.assertEqual(self.rows("SELECT * FROM gpu_device_load", path), [])
        self.assertEqual(self.value("SELECT max(number) FROM sensors WHERE name = 'power1'", path),
                         100)
        self.check("SELECT * FROM gpu_device_usage WHERE utilization > 0.9", path, 3)

    def test_a_pid_of_another_namespace_does_not_name_one_of_ours(self):
        node = self.quiet_node()
        Process(node.tree, 7, "bystander")
        node.plant(load=50, processes=[use(7, sm=50)])
        path = self.capture(node)
        self.assertEqual(self.rows(TOTALS, path), [(A, 7, None, SECOND, 1)])
        self.assertIn("pid namespace", self.problems(path)["unnamed"])

    def test_unsupported_calls_leave_the_rest(self):
        node = self.quiet_node()
        node.process(7, 0)
        node.plant(load=70, used=GIB, reasons=0x20, processes=[use(7, memory=-1, sm=70)],
                   nvmlDeviceGetProcessUtilization=UNSUPPORTED,
                   nvmlDeviceGetTemperature=UNSUPPORTED,
                   nvmlDeviceGetTotalEnergyConsumption=UNSUPPORTED,
                   nvmlDeviceGetMemoryInfo_v2=NO_FUNCTION,
                   nvmlDeviceGetCurrentClocksEventReasons=NO_FUNCTION)
        path = self.capture(node)
        sensors = dict(self.rows("SELECT name, value FROM sensors", path))
        self.assertEqual([sensors.get(name) for name in ("temperature1", "power1", "power1_average",
                                                         "vram_used")], [None, None, 100,
                                                                         1.5 * GIB])
        self.assertEqual(self.rows("SELECT reason FROM gpu_throttling", path), [("thermal",)])
        self.assertEqual(self.rows(TOTALS, path), [(A, 7, "python3", None, 0)])
        for view in "gpu_memory", "pcie_device_bytes":
            self.assertEqual(self.rows(f"SELECT * FROM {view}", path), [])
        self.assertEqual(self.rows("SELECT DISTINCT utilization FROM gpu_device_load", path),
                         [(0.7,)])
        self.assertIn("does not support", self.problems(path)["no_usage"])
        self.assertIn(f"@counts gpus/{A}/temperature 3\n", self.an("dump", path).stdout)


class Sleeping(NvidiaCase):
    def laptop(self, status):
        node = self.quiet_node()
        node.file(0, "power/control", "auto")
        node.file(0, "power/runtime_status", status)
        return node

    def test_a_gpu_is_left_asleep_and_let_go_when_idle(self):
        node = self.laptop("suspended")
        recorder = self.recorder(node, "-d", 16, interval="1s")
        recorder.step(2 * SECOND)
        self.assertEqual(node.log(), [])
        node.file(0, "power/runtime_status", "active")
        node.plant(load=40)
        recorder.step(4 * SECOND)
        node.plant(load=0)
        self.assertEqual(node.log(), ["init", f"handle {A}"])
        recorder.step(7 * SECOND)
        self.assertEqual(node.log()[2:], ["shutdown"])
        node.file(0, "power/runtime_status", "suspended")
        path = recorder.wait()
        self.assertEqual(len(node.log()), 3)
        loads = dict(self.rows("SELECT t_ns / 1000000000, utilization FROM gpu_device_load", path))
        self.assertEqual([loads.get(second) for second in (0, 2, 4, 7, 12, 15)],
                         [0, None, 0.4, 0, None, 0])
        self.assertIn("resting", self.problems(path))

    def test_an_idle_gpu_does_not_interrupt_the_measuring_of_a_busy_one(self):
        node = self.quiet_node(2)
        node.file(0, "power/control", "auto")
        node.process(7, 1)
        node.plant(1, load=50, processes=[use(7, sm=50)])
        path = self.capture(node, seconds=8, interval="1s")
        self.assertEqual(self.rows(TOTALS, path), [(B, 7, "python3", 4 * SECOND, 1)])

    def test_a_new_holder_ends_a_rest(self):
        node = self.laptop("active")
        recorder = self.recorder(node, "-d", 12, interval="1s")
        recorder.step(7 * SECOND)
        node.process(7, 0)
        node.plant(load=40, processes=[use(7, sm=40)])
        path = recorder.wait()
        self.assertEqual(node.log(), ["init", f"handle {A}", "shutdown", "init", f"handle {A}"])
        self.assertEqual(self.rows("SELECT utilization FROM gpu_usage WHERE engine = 'sm' AND "
                                   "t_ns = 11e9", path), [(0.4,)])


class NotMeasured(NvidiaCase):
    def assertNotMeasured(self, node, fix, env):
        node.process(4242, 1)
        listing = self.rec("--root", node.tree.path, "--list", env=env).stdout
        self.assertRegex(listing, f"nvidia no +2 of 2 GPUs not measured: .*{fix}")
        self.assertRegex(listing, rf"{A} \(nvidia1\): not measured\n  {B} \(nvidia0\): not measured"
                                  r"\n  nvidia0 is held by python3 \(pid 4242\)")
        path = SteppedRecorder(self, "--root", node.tree.path, "-d", 1, env=env).wait()
        self.assertRegex(self.problems(path)["not_measured"], f"{A}.*{fix}.*{B}")
        self.assertEqual(self.rows(TOTALS, path), [(B, 4242, "python3", None, 0)])
        self.assertEqual(self.rows("SELECT pid, pod FROM gpu_holders JOIN gpu_clients "
                                   "USING (client, pid)", path), [(4242, POD)])
        self.assertRegex(" ".join(self.an(path).stdout.split()),
                         f"NVIDIA GPUs were not measured.*{fix}.*python3")
        self.check("SELECT * FROM gpu_device_usage WHERE utilization > 0.9", path, 3)
        self.assertRefused(self.rec("--root", node.tree.path, "-s", "nvidia", "-d", 1, "-o", "x",
                                    env=env, status=2), fix)

    @unittest.skipIf(ctypes.util.find_library("nvidia-ml"), "this machine has NVIDIA's library")
    def test_without_the_library(self):
        node = self.node(2)
        self.assertNotMeasured(node, "Install", node.env() | dict(LD_LIBRARY_PATH=""))

    def test_with_a_library_of_another_version(self):
        node = self.node(2)
        node.plant(nvmlInit_v2=MISMATCH)
        self.assertNotMeasured(node, "Reboot", node.env())

    @unittest.skipUnless((BUILD / "pcap-rec-static").exists(), "run `make static` first")
    def test_in_the_static_recorder(self):
        node = self.node()
        node.process(4242, 0)
        self.run_program(BUILD / "pcap-rec-static", "--root", node.tree.path, "-d", "300ms",
                         "-o", "run.pcrec", env=node.env())
        self.assertIn("the static recorder", self.problems("run.pcrec")["not_measured"])
        self.assertEqual(self.rows(TOTALS, "run.pcrec"), [(A, 4242, "python3", None, 0)])

    def test_a_gpu_that_is_refused_leaves_the_others(self):
        node = self.quiet_node(2)
        node.process(7, 0, 1)
        node.plant(load=50, processes=[use(7, sm=50)])
        node.plant(0, all=DENIED)
        path = self.capture(node)
        self.assertEqual(self.rows(TOTALS, path), [(A, 7, "python3", None, 0),
                                                   (B, 7, "python3", SECOND, 1)])
        self.assertRegex(self.problems(path)["not_measured"], f"^GPU {A} [^:]*: NVML has no access")

    def test_holders_are_listed_even_if_their_node_cannot_be_placed(self):
        node = self.quiet_node(2)
        node.tree.remove("proc/driver")
        node.process(7, 1)
        node.plant(nvmlInit_v2=MISMATCH)
        path = self.capture(node, seconds=1, sources=None)
        self.assertEqual(self.rows(TOTALS, path), [("nvidia0", 7, "python3", None, 0)])
        text = " ".join(self.an(path).stdout.split())
        self.assertIn(f"GPUs: {A} (nvidia, not measured), {B} (nvidia, not measured).", text)
        self.assertIn("python3", text)

    def test_the_report_does_not_call_an_unmeasured_gpu_unused(self):
        node = self.quiet_node()
        node.plant(nvmlInit_v2=MISMATCH)
        text = " ".join(self.an(self.capture(node, seconds=1, sources=None)).stdout.split())
        self.assertIn("cannot tell whether a GPU was busy", text)
        self.assertNotIn("no GPU use", text)

"""On simulated machines, each incident gets its rule, and no healthy one a fault or a limit."""
import json
import re

from tests.scenarios.cards import DOWN, SILENT
from tests.scenarios.case import SEEDS, ScenarioCase
from tests.scenarios.curves import during, ramp, steps
from tests.scenarios.gpus import DRIVERS, GIB, MIB, SOCS
from tests.scenarios.healthy import HEALTHY
from tests.scenarios.incidents import INCIDENTS, hang
from tests.scenarios.machine import Machine
from tests.support import SECOND


class HealthyMachines(ScenarioCase):
    def test_what_is_planted_arrives_and_raises_no_alarm(self):
        for kind, build in HEALTHY.items():
            for seed in SEEDS:
                with self.subTest(kind=kind, seed=seed):
                    self.load(build(seed))
                    self.assertArrived()
                    self.assertEqual([alarm["title"] for alarm in self.alarms()], [])

    def test_what_cannot_be_told_from_trouble_is_a_note_that_says_so(self):
        for kind, rule in dict(frame_limiter_spins="cpu_bound", dock_is_unplugged="device_lost",
                               idle_disk_is_removed_in_order="device_lost").items():
            with self.subTest(kind):
                self.load(HEALTHY[kind](1))
                self.assertIn((rule, "note"), self.ask(
                    "SELECT rule, severity FROM findings WHERE detail LIKE '%cannot tell%'"))

    def test_copying_a_model_to_system_memory_is_no_eviction(self):
        machine = Machine(1, 30, "xe", interval_ms=500)
        machine.process("diffusion", machine.gpu(), compute=steps(0.4, (8, 0)),
                        copy=during(20, 4, 0.9), memory=ramp(20, 24, 6 * GIB, 0),
                        staging=ramp(20, 24, 0, 6 * GIB))
        self.load(machine)
        self.assertEqual(self.alarms(), [])


class Incidents(ScenarioCase):
    def test_each_gets_its_rule_at_its_time(self):
        for kind, build in INCIDENTS.items():
            for seed in SEEDS:
                with self.subTest(kind=kind, seed=seed):
                    self.load(build(seed))
                    self.assertTrue(self.machine.expected)
                    self.assertEqual(self.missed(), [])

    def findings(self, path):
        return json.loads(self.an("report", "--json", path).stdout)["runs"][0]["findings"]

    def test_a_leak_and_a_kill_read_as_one_story_that_redaction_keeps(self):
        path = self.write(INCIDENTS["leak_ends_in_a_kill"](1).record()[0])
        story = self.findings(path)
        self.assertEqual([(f["rule"], f["subject"], f["follows"]) for f in story],
                         [("memory_growing", "kiosk", False), ("out_of_memory", "memory", True),
                          ("out_of_memory", "kiosk (pid 1100)", True)])
        self.an("cut", path, "--redact", "-o", "shared.pcrec")
        redacted = self.findings("shared.pcrec")
        self.assertNotIn("kiosk", str(redacted))
        self.assertEqual(*([(f["rule"], f["severity"], f["t_ns"], f["dt_ns"], f["follows"])
                            for f in findings] for findings in (story, redacted)))

    def test_throttling_is_told_before_the_saturation_that_it_causes(self):
        self.load(INCIDENTS["throttled_from_the_start"](1))
        self.assertEqual([(f["rule"], f["follows"]) for f in self.alarms()],
                         [("gpu_throttled", False), ("engine_saturated", True)])

    def test_a_close_up_shows_the_gpu_that_hung_and_not_the_other(self):
        machine = Machine(1, 30, "amdgpu", interval_ms=1000)
        machine.process("video", machine.gpu("i915"), work=steps(0.6, (15, 0.01)), memory=0)
        hang(machine, 15, machine.process("game", machine.gpu(), work=0.3))
        self.load(machine)
        close_up = self.an("report", self.db).stdout.partition("Checked:")[0]
        self.assertIn("0000:03:00.0 gfx", close_up)
        self.assertNotIn("render", close_up)

    def test_a_kernel_event_is_marked_in_each_form(self):
        self.load(INCIDENTS["job_timeout"](1))
        close_up = self.an("report", self.db).stdout.partition("Checked:")[0]
        self.assertRegex(close_up, r"\n +kernel +x\n")
        page = self.an("report", self.db, "--html", "-").stdout
        self.assertIn('class="event"', page.partition("Checked:")[0])
        self.an("export", self.db, "--perfetto", "trace")
        self.assertIn(b"Kernel events", (self.dir / "trace").read_bytes())


class Checkups(ScenarioCase):
    def test_sources_that_were_left_out_are_named(self):
        machine = Machine(1, 12, "xe", interval_ms=1000)
        machine.process("game", machine.gpu(), work=0.3)
        machine.restart(6, 1, clean=False)
        frames = re.split(r"(?m)^(?=@sample)", machine.record()[0])
        text = "".join(f for f in frames if f.split()[2] not in ("log", "system", "pcie"))
        [run] = json.loads(self.an("report", "--json", self.write(text)).stdout)["runs"]
        self.assertCountEqual(run["not_checked"], [
            "PCIe links", "PCIe errors", "PCIe traffic", "the kernel's log", "system memory",
            "CPU use", "why the recording breaks off",
            "GPU load of no client (over 10 to 25 points)"])

    def test_one_gpu_does_not_vouch_for_another_that_worked(self):
        for work, listed in (0.3, "not_checked"), (0, "checked"):
            machine = Machine(1, 12, "amdgpu", interval_ms=1000)
            machine.process("compositor", machine.gpu("i915"), work=work)
            machine.process("game", machine.gpu(), work=0.3)
            path = self.write(machine.record()[0].replace("rps_act_freq_mhz", "no_clock"))
            [run] = json.loads(self.an("report", "--json", path).stdout)["runs"]
            self.assertIn("GPU clocks", run[listed])

    def test_a_machine_without_a_gpu_hears_nothing_of_gpus(self):
        self.load(INCIDENTS["disk_fills_its_link"](1))
        self.assertNotIn("GPU", self.an("report", self.db).stdout)


class Simulator(ScenarioCase):
    """It can also describe broken machines. These tests look only at the views."""

    def machine_with(self, driver):
        return Machine(1, 20, driver, interval_ms=1000)

    def test_a_seed_fixes_the_recording(self):
        first, again, other = (HEALTHY["clean_reboot"](seed).record() for seed in (1, 1, 2))
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)

    def test_a_cap_lowers_the_clock_and_fills_the_engine_on_each_driver(self):
        for driver in DRIVERS:
            with self.subTest(driver):
                machine = self.machine_with(driver)
                gpu = machine.gpu(ceiling=steps(1, (10, 0.5)), throttle=steps(
                    None, (10, "thermal" if driver in SOCS else "power")))
                machine.process("game", gpu, work=0.75, memory=ramp(0, 20, MIB, GIB))
                self.load(machine)
                self.assertArrived()
                self.assertTrue(machine.planted.sets["throttling"])
                [(busy, clock)] = self.ask(
                    f"SELECT max(utilization), max(freq_hz) FROM gpu_device_usage "
                    f"WHERE t_ns > {12 * SECOND}")
                self.assertNear(busy, 1, 0.01)
                self.assertLessEqual(clock, gpu.top * 1e6 / 2)

    def test_a_stall_and_a_hang(self):
        machine = self.machine_with("panthor")
        gpu = machine.gpu()
        machine.process("game", gpu, work=0.3, stuck=during(5, 10, True))
        machine.log(14, f"panthor {gpu.name}: [drm] job timeout", gpu.name)
        self.load(machine)
        stalled = f"WHERE t_ns BETWEEN {6 * SECOND} AND {13 * SECOND}"
        self.assertEqual(self.ask(f"SELECT total(busy_ns) FROM gpu_usage {stalled}"), [(0,)])
        self.assertEqual(self.ask(f"SELECT min(active_bytes) > 0 FROM gpu_memory {stalled}"),
                         [(1,)])
        self.assertEqual(self.ask("SELECT kind, device FROM kernel_events"),
                         [("gpu_hang", gpu.name)])

    def test_an_eviction_and_a_kill(self):
        machine = self.machine_with("amdgpu")
        game = machine.process("game", machine.gpu(), memory=4 * GIB, staging=0,
                               evicted=steps(0, (5, 3 * GIB)))
        machine.oom_kill(15, game)
        self.load(machine)
        self.assertCountEqual(
            self.ask("SELECT DISTINCT region, resident_bytes FROM gpu_memory"),
            [("vram", 4 * GIB), ("gtt", 0), ("vram", GIB), ("gtt", 3 * GIB)])
        self.assertEqual(self.ask("SELECT kind, pid FROM kernel_events"), [("oom_kill", game.pid)])

    def test_links_that_retrain_or_die_and_devices_that_vanish(self):
        machine = self.machine_with("xe")
        gpu = machine.gpu(present=steps(True, (10, False)))
        machine.process("game", gpu, work=0.3)
        machine.card("nvme", to_host=2e9, link=steps(None, (10, (1, 2))),
                     errors=[(9, "correctable", "BadTLP", 500), (10, "fatal", "SDES", 1)])
        dead = [machine.card("nic", link=steps(None, (10, state))) for state in (DOWN, SILENT)]
        self.load(machine)
        self.assertArrived()
        self.assertEqual(self.ask("SELECT address FROM pcie_device_changes WHERE lost"),
                         [(gpu.name,)])
        for card in dead:
            self.assertEqual(self.ask("SELECT count(DISTINCT state) FROM pcie_link_states "
                                      f"WHERE device = '{card.address}'"), [(2,)])

    def test_a_lock_up_and_a_reboot(self):
        machine = self.machine_with("msm")
        machine.process("game", machine.gpu(), work=0.3)
        machine.restart(8, 5, clean=False)
        self.load(machine)
        self.assertArrived()
        self.assertEqual(self.ask("SELECT complete FROM recordings ORDER BY started_utc"),
                         [(0,), (1,)])
        self.assertEqual(self.ask("SELECT count(DISTINCT host), count(DISTINCT boot_id) "
                                  "FROM recordings"), [(1, 2)])

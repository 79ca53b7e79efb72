"""Healthy machines get no finding of severity fault or limit. The machines are simulated."""
from collections import defaultdict

from tests.scenarios.cards import DOWN, SILENT
from tests.scenarios.case import SEEDS, ScenarioCase
from tests.scenarios.curves import during, ramp, steps
from tests.scenarios.gpus import DRIVERS, GIB, MIB, SOCS
from tests.scenarios.healthy import HEALTHY
from tests.scenarios.machine import Machine
from tests.support import SECOND

# The expected failures: each kind that is known to raise a false alarm, with the rules that do so
# and a seed that shows it. That seed is always run, so an entry fails once it is out of date.
FALSE_ALARMS = {
    "dock_is_unplugged": ({"device_lost"}, 1),
    "frame_limiter_spins": ({"cpu_bound"}, 1),
    "idle_disk_is_removed_in_order": ({"device_lost"}, 1),
    "idle_model_is_parked": ({"memory_evicted"}, 4),
    "purgeable_buffers_pile_up": ({"memory_growing"}, 1),
    "shaders_compile_in_the_background": ({"cpu_bound"}, 1),
}


class HealthyMachines(ScenarioCase):
    def test_what_is_planted_arrives_and_raises_no_alarm(self):
        machines, alarmed = 0, defaultdict(list)
        for kind, build in HEALTHY.items():
            rules, known_seed = FALSE_ALARMS.get(kind, (set(), None))
            for seed in sorted({*SEEDS, known_seed} - {None}):
                with self.subTest(kind=kind, seed=seed):
                    machines += 1
                    self.load(build(seed))
                    self.assertArrived()
                    alarms = self.alarms()
                    if alarms:
                        alarmed[kind].append(seed)
                    self.assertEqual([(alarm["rule"], alarm["title"]) for alarm in alarms
                                      if alarm["rule"] not in rules], [])
                    if seed == known_seed:
                        self.assertEqual({alarm["rule"] for alarm in alarms}, rules,
                                         "FALSE_ALARMS is out of date")
        print(f"     false alarms: {sum(map(len, alarmed.values()))} of {machines} simulated "
              f"healthy machines, in {len(alarmed)} of {len(HEALTHY)} kinds")
        for kind, seeds in alarmed.items():
            print(f"     {'EXPECTED' if kind in FALSE_ALARMS else 'NEW'} {kind}, seeds {seeds}")
        self.assertLessEqual(set(FALSE_ALARMS), set(HEALTHY))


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

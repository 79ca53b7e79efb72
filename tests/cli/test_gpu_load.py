"""The load that a device itself reports: against its clients' work, in the report and in gates."""
import json
import random

from tests.gpu_text import GpuCase, Recording, busy, one_client
from tests.planted_report import at
from tests.support import MS, SECOND

S = SECOND
GPU = "0000:03:00.0"


def radeon(load, engines, seconds=30, interval_ns=S, marks=()):
    """A synthetic Radeon with one client. The figures are shares, or functions of the time."""
    recording = Recording(interval_ns)
    device = recording.device("amdgpu")
    recording.process(100, "python3")
    recording.hold(100, 3, device)
    busy_ns = dict.fromkeys(engines, 1)
    for t_ns in range(0, seconds * S + 1, interval_ns):
        if t_ns:
            recording.sample()
        keys = {f"drm-engine-{engine}": f"{ns} ns" for engine, ns in busy_ns.items()}
        recording.read(100, 3, 7, keys | {"drm-memory-vram": "1024 MiB"})
        if t_ns % S == 0:
            # The figure tells of the time before the reading.
            device.file("gpu_busy_percent", round(100 * at(load, max(t_ns / S - 0.01, 0))))
        for engine, share in engines.items():
            busy_ns[engine] += round(at(share, t_ns / S) * interval_ns)
        if t_ns / S in marks:
            recording.mark(marks[t_ns / S])
    return recording


def npu(share, seconds=10, marks=()):
    recording = Recording(S)
    device = recording.device("intel_vpu", "0000:00:0b.0")
    recording.process(100)
    recording.hold(100, 3, device, file=1)
    busy_us = 5
    for t in range(seconds + 1):
        if t:
            recording.sample()
        recording.add("file", "/proc/100/fdinfo/3", "pos:\t0\nflags:\t02\n")
        device.file("npu_busy_time_us", busy_us)
        busy_us += round(at(share, t) * 10**6)
        if t in marks:
            recording.mark(marks[t])
    return recording


class LoadCase(GpuCase):
    def rules(self):
        [run] = json.loads(self.an("report", "--json", self.db).stdout)["runs"]
        return [(finding["rule"], finding["severity"]) for finding in run["findings"]]

    def diff(self, base, new, *args, status):
        self.an("diff", "--base", base, new, "--fail-over", 5, *args, status=status)


class Unattributed(LoadCase):
    def spans(self):
        return self.ask("SELECT t_ns, dt_ns FROM problems WHERE kind = 'unattributed'")

    def test_a_gpu_full_of_rocm_work_is_not_idle(self):
        self.load(radeon(1, {"dma": 0}, 10, 100 * MS))
        self.assertEqual(self.ask("SELECT t_ns, dt_ns, device, utilization, estimated "
                                  "FROM gpu_device_load"),
                         [(t * S, S, GPU, 1, 1) for t in range(10)])
        self.assertEqual(self.spans(), [(0, 10 * S)])
        self.assertEqual(self.rules(),
                         [("engine_saturated", "limit"), ("unattributed_load", "unknown")])
        for view, column in (("summary WHERE metric LIKE '%busy%'", "coverage"),
                             ("gpu_totals", "coverage"), ("gpu_device_usage", "complete"),
                             ("gpu_device_usage_by_minute", "complete")):
            self.assertEqual(self.column(f"SELECT DISTINCT {column} FROM {view}"), [0], view)
        report = " ".join(self.an(self.db).stdout.split())
        self.assertNotIn("idle", report)
        self.assertIn("held open by python3 (pid 100)", report)
        self.assertIn("python3 100 unknown", report)

    def test_no_gate_passes_on_it(self):
        rule = self.write("SELECT * FROM gpu_device_usage WHERE utilization > 0.5;", ".sql")
        for engines in ({}, {"dma": 0}, {"gfx": 0.2}):
            for load in (0.7, lambda t: 0.9 if 10 <= t < 14 else 0.2 * ("gfx" in engines)):
                self.load(radeon(load, engines))
                self.diff(self.db, self.db, status=3)
                self.diff(self.db, self.db, "--metric", "python3/*", status=3)
                self.an("check", rule, self.db, status=3)

    def test_only_the_phase_that_has_it_loses_coverage(self):
        self.load(radeon(lambda t: 0.9 if t >= 20 else 0.3, {"gfx": 0.3}, 40,
                         marks={1: "draw", 20: "train"}))
        self.assertEqual(self.spans(), [(20 * S, 20 * S)])
        self.assertEqual(self.column("SELECT DISTINCT round(utilization, 6) "
                                     "FROM gpu_unattributed_load"), [0.6])
        self.assertEqual(self.ask("SELECT phase, coverage FROM summary WHERE subject = "
                                  "'python3/gfx' AND metric = 'gpu_busy_ns' ORDER BY 1"),
                         [("", 0.5), ("draw", 1), ("train", 0)])

    def test_a_busy_encoder_does_not_explain_the_shaders_load(self):
        self.load(radeon(0.8, {"enc": 0.9}))
        self.assertEqual(self.spans(), [(0, 30 * S)])

    def test_a_run_of_one_second_is_enough(self):
        self.load(radeon(1, {}, 1, 100 * MS))
        self.assertEqual(self.spans(), [(0, S)])

    def test_load_that_the_clients_explain_passes(self):
        def bursts(t):
            return float(t % 8 < 3)
        for load, engines in ((0.03, {"gfx": 0}), (0.72, {"gfx": 0.6}),
                              (0.8, {"gfx": 0.4, "compute": 0.4}),
                              (lambda t: bursts(t - 1), {"gfx": bursts})):
            self.load(radeon(load, engines, interval_ns=250 * MS))
            self.assertEqual(self.rules(), [])
        self.load(radeon(0.5, {"gfx": 0.5}))
        self.diff(self.db, self.db, status=0)

    def test_an_excess_within_the_error_is_told_by_a_gate_but_is_no_finding(self):
        self.load(radeon(0.72, {"gfx": 0.6}))
        self.assertEqual(self.problems(), [("load_above_work", 0, 30 * S)])
        self.assertEqual(self.rules(), [])
        verdict = self.an("diff", "--base", self.db, self.db, "--fail-over", 5)
        self.assertIn("10 points plus 15 % of the work", " ".join(verdict.stderr.split()))
        self.load(radeon(0.63, {"gfx": 0.6}))
        self.assertEqual(self.problems(), [])

    def test_the_report_says_whether_and_how_finely_the_load_was_compared(self):
        topic = "GPU load of no client (over 10 to 25 points)"
        for recording, listed in ((radeon(0.6, {"gfx": 0.6}), "checked"),
                                  (one_client("i915", [busy(0), busy(MS)]), "not_checked")):
            self.load(recording)
            [run] = json.loads(self.an("report", "--json", self.db).stdout)["runs"]
            self.assertIn(topic, run[listed])

    def test_a_figure_that_jumps_between_0_and_100_is_averaged(self):
        for seed, share in enumerate((0.05, 0.2, 0.4, 0.6, 0.8)):
            dice = random.Random(seed)
            self.load(radeon(lambda t: float(dice.random() < share), {"gfx": share}, 60))
            self.assertEqual(self.spans(), [], share)

    def test_a_light_load_is_not_called_idle(self):
        self.load(radeon(0.08, {"gfx": 0}))
        self.assertIn(f"{GPU} reports a mean load of 8.0 %",
                      " ".join(self.an(self.db).stdout.split()))

    def test_a_redacted_recording_has_it_too(self):
        self.load(radeon(0.7, {"gfx": 0.2}))
        self.load(self.cut("--redact"))
        self.assertEqual(self.rules(), [("unattributed_load", "unknown")])


class Rings(LoadCase):
    def test_one_rings_worth_is_only_a_note(self):
        self.load(radeon(0, {"enc": 1}))
        self.assertEqual(self.rules(), [("ring_busy", "note")])

    def test_the_devices_own_load_tells_that_compute_rings_are_full(self):
        self.load(radeon(1, {"compute": 1}))
        self.assertEqual(self.rules(), [("engine_saturated", "limit"), ("ring_busy", "note")])

    def test_a_full_gfx_engine_is_told_once(self):
        self.load(radeon(1, {"gfx": 1}))
        self.assertEqual(self.rules(), [("engine_saturated", "limit")])


class Npu(LoadCase):
    def test_its_own_count_is_its_busy_time(self):
        self.load(npu(lambda t: 0.25 if t < 4 else 0.5, marks={4: "infer"}))
        self.assertEqual(
            self.ask("SELECT phase, metric, value, coverage FROM summary "
                     "WHERE subject = 'intel_vpu/device' ORDER BY 1, 2"),
            [("", "device_busy_ns", 4 * S, 1), ("", "device_utilization", 0.4, 1),
             ("infer", "device_busy_ns", 3 * S, 1), ("infer", "device_utilization", 0.5, 1)])
        self.assertEqual(self.ask("SELECT t_ns, dt_ns, utilization, estimated, peak_utilization "
                                  "FROM gpu_device_load_by_minute"), [(0, 10 * S, 0.4, 0, 0.5)])

    def test_it_can_be_saturated(self):
        self.load(npu(1))
        self.assertIn(("engine_saturated", "limit"), self.rules())
        self.assertNotIn("no GPU use", self.an(self.db).stdout)
        self.assertIn("Checked: GPU load", self.an(self.db).stdout)
        self.diff(self.db, self.db, status=3)

    def test_it_can_be_gated(self):
        base, same, dearer = (self.write(str(npu(share))) for share in (0.4, 0.4, 0.5))
        self.diff(base, same, status=0)
        self.diff(base, dearer, status=1)

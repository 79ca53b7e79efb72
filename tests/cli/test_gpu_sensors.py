"""Sensors from sysfs to the report: which files are read, when, and what they come to."""
import json

from tests.gpu_tree import ACCEL_MAJOR, Gpu, Process
from tests.stepped import SteppedRecorder
from tests.support import MS, SAMPLES, SECOND, Case, needs_samples

S = SECOND
MHZ = 10**6


class SensorCase(Case):
    def setUp(self):
        super().setUp()
        self.root = self.tree()

    def gpu(self, files, *args, **options):
        gpu = Gpu(self.root, *args, **options)
        for name, content in files.items():
            gpu.file(name, f"{content}\n")
        return gpu

    def recorder(self, *args):
        return SteppedRecorder(self, "-s", "gpu", "--root", self.root.path, "-i", "500ms", *args)

    def sensors(self, path):
        """Each number, or (label, number) for a sensor that has a label."""
        rows = self.rows("SELECT name, label, number FROM sensors WHERE number NOT NULL", path)
        self.assertEqual(len(rows), len({name for name, *_ in rows}))
        return {name: (label, number) if label else number for name, label, number in rows}

    def read(self):
        return self.sensors(self.recorder("-d", "1s").wait())


class Files(SensorCase):
    def test_hwmon_is_read_on_any_driver(self):
        self.gpu({f"hwmon/hwmon3/{name}": value for name, value in dict(
            temp1_input=45100, temp1_label="core", temp1_crit=95000, temp2_input=0,
            power1_input=12500000, power1_cap=30000000, power1_cap_max=40000000, fan1_input=0,
            energy1_input=5, in0_input=850, freq1_input=300 * MHZ).items()}, "newgpu")
        self.assertEqual(self.read(), dict(
            temperature1=("core", 45.1), temperature1_crit=("core", 95), power1=12.5,
            power1_cap=30, fan1=0, voltage0=0.85, frequency=300 * MHZ))

    def test_a_dead_sensor_is_a_problem_and_a_stopped_clock_or_fan_is_not(self):
        gpu = self.gpu({f"hwmon/hwmon0/{name}": value for name, value in dict(
            temp1_input=45100, temp2_input=0, energy1_input=0, power2_input="?", power2_cap=0,
            fan1_input=0, in0_input=0, freq1_input=0).items()}, "newgpu")
        recorder = self.recorder("-d", "3s")
        recorder.step(1500 * MS)
        gpu.file("hwmon/hwmon0/temp2_input", "50000\n")
        rows = self.rows("SELECT kind, detail, t_ns, dt_ns FROM problems ORDER BY 2",
                         recorder.wait())
        self.assertEqual([(kind, detail.split()[2], *times) for kind, detail, *times in rows],
                         [("dead_sensor", "power1", 0, 3 * S), ("dead_sensor", "power2", 0, 3 * S),
                          ("dead_sensor", "temperature2", 0, 1500 * MS)])

    def test_devfreq_and_the_cooling_device_of_this_gpu(self):
        self.gpu({f"devfreq/ff9a0000.gpu/{name}": value for name, value in dict(
            cur_freq=400 * MHZ, min_freq=200 * MHZ, max_freq=400 * MHZ,
            available_frequencies="200000000 400000000 800000000").items()},
            "panfrost", "ff9a0000.gpu")
        for number, kind in enumerate(("cpufreq-cpu0", "devfreq-dmc", "devfreq-ff9a0000.gpu")):
            self.root.file(f"sys/class/thermal/cooling_device{number}/type", kind + "\n")
            self.root.file(f"sys/class/thermal/cooling_device{number}/cur_state", f"{number}\n")
        path = self.recorder("-d", "1s").wait()
        self.assertEqual(self.sensors(path), dict(
            frequency=400 * MHZ, frequency_floor=200 * MHZ, frequency_cap=400 * MHZ,
            max_frequency=800 * MHZ, cooling_state=2))
        self.assertEqual(self.rows("SELECT device, reason FROM gpu_throttling", path),
                         [("ff9a0000.gpu", "thermal")])

    def test_i915_prefers_the_clock_of_each_gt(self):
        self.gpu({"drm/card0/gt_act_freq_mhz": 1300, "drm/card0/gt/gt0/rps_act_freq_mhz": 800,
                  "drm/card0/gt/gt1/rps_act_freq_mhz": 1300}, "i915")
        self.assertEqual(self.read(), dict(frequency=800 * MHZ, gt1_frequency=1300 * MHZ))

    def test_msms_device_is_the_gpu_and_not_the_display_controller(self):
        display = self.gpu({"power/runtime_status": "suspended"}, "msm_dpu", "ae01000.display")
        folder = "devices/platform/soc@0/3d00000.gpu"
        self.root.file(f"sys/{folder}/devfreq/3d00000.gpu/cur_freq", "800000000\n")
        self.root.file(f"sys/{folder}/power/runtime_status", "active\n")
        self.root.link("sys/bus/platform/drivers/adreno/3d00000.gpu", f"../../../../{folder}")
        Process(self.root, 10).open(3, display, display.fdinfo(1, {"drm-engine-gpu": "5 ns"}))
        path, redacted = self.recorder("-d", "1s").wait(), self.new_name(".pcrec")
        self.an("cut", path, "--redact", "-o", redacted)
        for each in (path, redacted):
            rows = self.rows("SELECT DISTINCT device, freq_hz, value FROM gpu_device_usage "
                             "JOIN sensors USING (device) WHERE unit IS NULL", each)
            self.assertEqual(rows, [("3d00000.gpu", 800 * MHZ, "active")])

    def test_an_npus_clock_and_memory_and_its_busy_time_up_to_a_mark(self):
        npu = self.gpu(dict(npu_busy_time_us=7, npu_current_frequency_mhz=1900,
                            npu_max_frequency_mhz=1950, npu_memory_utilization=68714496),
                       "intel_vpu", "0000:00:0b.0", (0,), ACCEL_MAJOR)
        recorder = self.recorder("-d", "2s")
        recorder.step(299 * MS)
        npu.file("npu_busy_time_us", "300007\n")
        recorder.mark("rest")
        path = recorder.wait()
        levels = dict(self.rows("SELECT name, number FROM sensors WHERE unit <> '%'", path))
        self.assertEqual(levels,
                         dict(frequency=1900 * MHZ, max_frequency=1950 * MHZ, memory_used=68714496))
        self.assertEqual(self.rows("SELECT phase, value FROM summary "
                                   "WHERE metric = 'device_busy_ns' ORDER BY 1", path),
                         [("", 300 * MS), ("rest", 0)])

    def test_a_hwmon_folder_that_is_numbered_anew(self):
        gpu = self.gpu({"hwmon/hwmon1/temp1_input": 40000})
        recorder = self.recorder("-d", "4s")
        self.root.remove(f"{gpu.path}/hwmon")
        gpu.file("hwmon/hwmon2/temp1_input", "50000\n")
        self.assertEqual(self.rows("SELECT number FROM sensors WHERE unit = 'C' ORDER BY t_ns",
                                   recorder.wait()), [(40,), (50,)])

    def test_figures_in_files_given_to_f(self):
        path = self.write(r"""
            @sample 0s files
            @file /a/pp_dpm_sclk "S: 500Mhz\n1: 789Mhz *\n2: 2070Mhz\n"
            @file /rknpu/load "NPU load:  Core0: 86%, Core1:  4%,\n"
            @sample 1s files
            @file /a/pp_dpm_sclk "0: 500Mhz\n"
            @file /rknpu/load "NPU load:  7%\n"
            @sample 2s files
            """)
        self.assertEqual(self.rows("SELECT name, t_ns, dt_ns, number, unit FROM sensors "
                                   "WHERE number NOT NULL ORDER BY 1", path),
                         [("/a/pp_dpm_sclk#frequency", 0, S, 789 * MHZ, "Hz"),
                          ("/rknpu/load#Core0", 0, S, 86, "%"), ("/rknpu/load#Core1", 0, S, 4, "%"),
                          ("/rknpu/load#busy", S, S, 7, "%")])

    def test_the_report_leads_with_the_sensors_that_matter_by_their_labels(self):
        self.gpu({"gpu_busy_percent": 1, "mem_info_gtt_used": 5, "mem_info_vram_used": 1 << 30,
                  "mem_info_vram_total": 8 << 30} | {
            f"hwmon/hwmon0/{name}": value for name, value in dict(
                temp1_input=48000, temp1_label="edge", temp2_input=92000, temp2_label="junction",
                temp2_crit=110000, power1_average=49 * 10**6, power1_label="PPT",
                power1_cap=200 * 10**6, fan1_input=1944).items()})
        path = self.recorder("-d", "1s").wait()
        self.assertRegex(self.an(path).stdout,
                         r"Limit\n +junction temperature .* 92 °C +110 °C\n"
                         r" +PPT power .* 49 W +200 W\n +vram_used .* 1.00 GiB +8.00 GiB\n +and ")
        [run] = json.loads(self.an("report", "--json", path).stdout)["runs"]
        first = run["sections"]["sensors"][0]
        self.assertEqual((first["name"], first["label"], first["limit"]),
                         ("temperature2", "junction", 110))


class Sleep(SensorCase):
    """A Radeon whose one client never moves a counter."""

    def radeon(self, control, status="active", load=0):
        gpu = self.gpu({"power/control": control, "power/runtime_status": status,
                        "power/autosuspend_delay_ms": 3000, "gpu_busy_percent": load,
                        "gpu_metrics": "?", "hwmon/hwmon0/temp1_input": 40000})
        Process(self.root, 10).open(3, gpu, gpu.fdinfo(1, {"drm-engine-dma": "5 ns"}))
        return gpu

    def reads(self, path):
        """The seconds at which gpu_metrics was read, which is recorded even if it is unchanged."""
        frames = [frame for frame in self.an("dump", path).stdout.split("\n@sample ")[1:]
                  if "carried" not in frame.splitlines()[0]]
        return [float(frame.split("s")[0]) for frame in frames for line in frame.splitlines()
                if line.startswith(("@file", "@same")) and "/gpu_metrics" in line]

    def test_a_device_that_cannot_sleep_is_read_throughout(self):
        for control, status in (("on", "active"), ("auto", "unsupported")):
            self.root = self.tree()
            self.radeon(control, status)
            self.assertEqual(self.reads(self.recorder("-d", "3s").wait()), [0, 1, 2, 3])

    def test_a_sleeping_device_is_never_read(self):
        self.radeon("auto", "suspended", load=100)
        path = self.recorder("-d", "8s").wait()
        self.assertEqual((self.reads(path), self.sensors(path)), ([], {}))

    def test_an_idle_device_has_time_to_fall_asleep_between_two_looks(self):
        gpu = self.radeon("auto")
        recorder = self.recorder("-d", "20s")
        recorder.step(9 * S)
        gpu.file("power/runtime_status", "suspended\n")
        recorder.step(6 * S)
        gpu.file("power/runtime_status", "active\n")
        self.assertEqual(self.reads(recorder.wait()), [1, 6, 16])

    def test_a_device_without_a_figure_for_its_load_gets_no_looks(self):
        self.gpu({"power/control": "auto", "hwmon/hwmon0/temp2_input": 40000}, "xe")
        self.assertEqual(self.sensors(self.recorder("-d", "10s").wait()), {})

    def test_a_look_finds_rocm_work_and_follows_it_to_its_end(self):
        gpu = self.radeon("auto", load=100)
        recorder = self.recorder("-d", "9s")
        recorder.step(4500 * MS)
        gpu.file("gpu_busy_percent", "0\n")
        path = recorder.wait()
        self.assertEqual(self.reads(path), [1, 2, 3, 4, 5])
        self.assertEqual(self.rows("SELECT kind FROM problems", path), [("unattributed",)])


@needs_samples
class RealCards(SensorCase):
    """The values are taken from the cards' files, not from our output."""

    def card(self, name, driver):
        gpu = Gpu(self.root, driver)
        listing = (SAMPLES / f"cards/{name}.tree").read_text()
        self.root.load(listing.replace("\nf\t", f"\nf\t{gpu.path}/"))
        return self.read()

    def check(self, name, driver="amdgpu", **expected):
        found = self.card(name, driver)
        self.assertEqual({key: found.get(key) for key in expected}, expected)

    def test_every_card_has_a_test(self):
        for path in SAMPLES.glob("cards/*.tree"):
            self.assertTrue(hasattr(self, "test_" + path.stem.split("-")[0]), path)

    def test_b580(self):
        self.assertEqual(self.card("b580-6.16", "xe"), dict(
            temperature2=("pkg", 46), temperature3=("vram", 48), power2=("pkg", 0),
            power1_crit=("card", 380), fan1=0, fan2=418, fan3=0, frequency=400 * MHZ,
            max_frequency=2850 * MHZ, frequency_cap=2850 * MHZ, gt1_max_frequency=1500 * MHZ))

    def test_cometlake(self):
        self.assertEqual(self.card("cometlake", "i915"), dict(
            frequency=300 * MHZ, max_frequency=1150 * MHZ, frequency_cap=1150 * MHZ))

    def test_hd7870(self):
        self.assertEqual(self.card("hd7870", "radeon"),
                         dict(temperature1=27, temperature1_crit=120, frequency=300 * MHZ))

    def test_phoenix(self):
        self.check("phoenix", power1=("PPT", 3.142), power1_average=("PPT", 3.103),
                   temperature1=("edge", 25), voltage1=("vddnb", 0.615), max_frequency=2700 * MHZ,
                   vram_total=4 << 30, gtt_total=31433977856)

    def test_r7(self):
        self.check("r7-240", temperature1=("edge", 52), memory_frequency=("mclk", 1150 * MHZ),
                   power1=None, max_frequency=None, gpu_busy_percent=None, vram_total=2 << 30)

    def test_rx5500xt(self):
        self.check("rx5500xt", temperature1=("edge", 48), temperature2=("junction", 48),
                   temperature3=None, fan1=0, max_frequency=1900 * MHZ)

    def test_rx6900xt(self):
        self.check("rx6900xt", temperature2=("junction", 59), power1_cap=("PPT", 289),
                   gpu_busy_percent=3, vram_used=668274688, vram_total=17163091968)

    def test_rx7600s(self):
        self.check("rx7600s", frequency=None, voltage0=None, memory_frequency=("mclk", 96 * MHZ),
                   power1_average=("PPT", 1), max_frequency=1841 * MHZ)

    def test_rx7800xt(self):
        self.check("rx7800xt", frequency=("sclk", 2011 * MHZ), fan1=868, fan1_max=3300,
                   temperature3=("mem", 48), temperature3_crit=("mem", 108))

    def test_rx9070(self):
        self.check("rx9070", temperature2=("junction", 52), temperature3=("mem", 72), fan1=1944,
                   power1_cap=("PPT", 200), power1_average=("PPT", 49), gpu_busy_percent=25)

    def test_strixpoint(self):
        self.check("strixpoint", frequency=("sclk", 848 * MHZ), voltage0=None,
                   vram_used=514580480, vram_total=512 << 20, gtt_used=3946811392)

"""The views whose rows last until a value changes: gpu_memory, gpu_keys and sensors."""
from tests.gpu_text import GpuCase, Recording, busy, one_client
from tests.support import MS, SECOND

S = SECOND
SUSPEND = "slept_before=1s slept_after=1s"


class Memory(GpuCase):
    def test_a_row_lasts_until_a_value_changes(self):
        sizes = ["20 MiB", "20480 KiB", "20484 KiB", None, "7"]
        self.load(one_client("v3d", [{"drm-total-memory": "1 GiB", "drm-resident-memory": size}
                                     for size in sizes]))
        self.assertEqual(
            self.ask("SELECT t_ns, dt_ns, total_bytes, resident_bytes, shared_bytes "
                     "FROM gpu_memory"),
            [(0, 2 * S, 2**30, 20 << 20, None), (2 * S, S, 2**30, 20484 << 10, None),
             (3 * S, S, 2**30, None, None), (4 * S, 0, 2**30, 7, None)])

    def test_drm_memory_counts_as_resident_only_if_drm_resident_is_absent(self):
        keys = {"drm-memory-a": 1, "drm-resident-a": 2, "drm-memory-b": 3}
        self.load(one_client("amdgpu", [keys]))
        self.assertEqual(self.ask("SELECT region, resident_bytes, total_bytes FROM gpu_memory"),
                         [("a", 2, None), ("b", 3, None)])

    def test_other_keys_keep_their_value_and_unit(self):
        self.load(one_client("v3d", [{"v3d-jobs-bin": f"{jobs} jobs", "amd-evicted-vram": "2 KiB",
                                      "pasid": 5, "mood": "quite: calm"} for jobs in (1, 1, 4, 4)]))
        self.assertEqual(self.ask("SELECT key, t_ns, dt_ns, value, unit FROM gpu_keys "
                                  "ORDER BY 1, 2"),
                         [("amd-evicted-vram", 0, 3 * S, 2048, "bytes"),
                          ("mood", 0, 3 * S, "quite: calm", None), ("pasid", 0, 3 * S, 5, None),
                          ("v3d-jobs-bin", 0, 2 * S, 1, "jobs"),
                          ("v3d-jobs-bin", 2 * S, S, 4, "jobs")])

    def test_no_row_spans_a_gap(self):
        keys = {"drm-total-memory": 5, "pasid": 1}
        recording = one_client("v3d", [keys, keys])
        recording.holders[100, 3].status("active")
        recording.sample(5 * S, SUSPEND).read(100, 3, 7, keys)
        self.load(recording.sample())
        for view, start in (("gpu_memory", 0), ("gpu_keys", 0), ("sensors", S)):
            self.assertEqual(self.ask(f"SELECT t_ns, t_ns + dt_ns FROM {view}"),
                             [(start, S), (5 * S, 6 * S)])

    def test_a_programs_peak_is_the_peak_of_the_sum_of_its_clients(self):
        recording = one_client("i915", [])
        recording.hold(100, 4, recording.holders[100, 3])
        for index, sizes in enumerate([(100, 1), (60, 50), (1, 90), (1, 2), (1, 3)]):
            if index:
                recording.sample()
            for fd, size in enumerate(sizes, 3):
                recording.read(100, fd, fd, {"drm-resident-local0": size})
            if index in (2, 3):
                recording.mark(f"p{index}")
        self.load(recording)
        self.assertEqual(self.ask("SELECT phase, value FROM summary WHERE subject = 'app/local0'"),
                         [("", 110), ("p2", 91), ("p3", 4)])


class Sensors(GpuCase):
    def test_values_are_converted_to_the_documented_units(self):
        recording = Recording(S)
        amd = recording.device("amdgpu")
        for name, value in (("gpu_busy_percent", 37), ("hwmon/hwmon4/freq1_input", 500000000),
                            ("hwmon/hwmon4/power1_average", 12500000), ("mem_info_vram_used", 4096),
                            ("hwmon/hwmon4/temp2_input", 45100),
                            ("power/runtime_status", "active")):
            amd.file(name, value)
        recording.device("i915", "intel", (1,)).file("drm/card1/gt_act_freq_mhz", 350)
        recording.device("panfrost", "mali", (2,)).file("devfreq/ff9a0000.gpu/cur_freq", 200000000)
        self.load(recording.sample())
        self.assertEqual(self.ask("SELECT device, name, value, unit FROM sensors ORDER BY 1, 2"), [
            ("0000:03:00.0", "frequency", 500000000, "Hz"),
            ("0000:03:00.0", "gpu_busy_percent", 37, "%"),
            ("0000:03:00.0", "power1_average", 12.5, "W"),
            ("0000:03:00.0", "runtime_status", "active", None),
            ("0000:03:00.0", "temperature2", 45.1, "C"),
            ("0000:03:00.0", "vram_used", 4096, "bytes"),
            ("intel", "frequency", 350000000, "Hz"), ("mali", "frequency", 200000000, "Hz")])

    def test_energy_becomes_power(self):
        recording = Recording(S)
        device = recording.device("xe")
        name = "hwmon/hwmon0/energy1_input"
        device.file(name, 10**6)
        for joules, late_ns in ((11, 250 * MS), (17, 0), (2, 0), (5, 0)):
            recording.sample()
            device.file(name, joules * 10**6, recording.t_ns + late_ns)
        self.load(recording)
        self.assertEqual(self.ask("SELECT t_ns, dt_ns, name, value, unit FROM sensors"),
                         [(t_ns, S, "power1", watts, "W")
                          for t_ns, watts in ((0, 8), (S, 8), (3 * S, 3))])

    def test_an_npus_busy_time_becomes_a_percentage(self):
        recording = Recording(S)
        device = recording.device("intel_vpu")
        device.file("npu_busy_time_us", 7_000_000)
        recording.sample()
        device.file("npu_busy_time_us", 7_250_000)
        self.load(recording)
        self.assertEqual(self.ask("SELECT t_ns, dt_ns, name, value, unit FROM sensors"),
                         [(0, S, "npu_busy_percent", 25, "%")])

    def test_a_sensor_that_is_not_read_has_no_value(self):
        recording = one_client("i915", [busy(0)])
        device, name = recording.holders[100, 3], "drm/card0/gt_act_freq_mhz"
        device.file(name, 300)
        recording.sample().read(100, 3, 7, busy(1))
        recording.sample().gone(f"{device.path}/{name}")
        recording.read(100, 3, 7, busy(2))
        recording.sample().read(100, 3, 7, busy(3))
        self.load(recording)
        self.assertEqual(self.ask("SELECT t_ns, dt_ns FROM sensors"), [(0, 2 * S)])
        self.assertEqual(self.column("SELECT freq_hz FROM gpu_device_usage"),
                         [300_000_000, None, None])

    def test_a_file_given_to_f_is_a_number_or_text_until_it_fails_or_goes(self):
        self.load(self.write("""
            @sample 0s files
            @file /t
            45000
            @file /load
            0.25
            @file /mask
            0xff
            @sample 1s files
            @same /t
            @error /load 13
            @gone /mask
            @sample 2s files
            @file /t
            -3
            @gone /load
            @sample 3s files
            """))
        self.assertEqual(self.ask("SELECT name, t_ns, dt_ns, value FROM sensors ORDER BY 1, 2"),
                         [("/load", 0, S, 0.25), ("/mask", 0, S, "0xff"), ("/t", 0, 2 * S, 45000),
                          ("/t", 2 * S, S, -3)])
        self.assertEqual(self.ask("SELECT source, detail FROM problems"),
                         [("files", "/load could not be read: Permission denied.")])

    def test_a_files_error_lasts_until_it_is_read_again(self):
        self.load(self.write("""
            @sample 0s files
            @error /t 2
            @sample 1s files
            @sample 2s files
            @file /t
            5
            @sample 3s files
            @error /t 5
            @sample 4s files
            @sample 5s files
            """))
        self.assertEqual(self.problems(), [("unreadable", 0, 2 * S), ("unreadable", 3 * S, 2 * S)])
        self.assertEqual(self.ask("SELECT t_ns, dt_ns, value FROM sensors"), [(2 * S, S, 5)])

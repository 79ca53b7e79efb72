"""Each engine's clock, the causes of throttling, and the findings that are made of them."""
import json
import struct

from tests.gpu_text import GpuCase, Recording
from tests.planted_report import at
from tests.support import SAMPLES, SECOND, needs_samples

S = SECOND
MHZ = 10**6
COOLING = "/sys/class/thermal/cooling_device2"
I915_CLOCK, I915_TOP = "drm/card0/gt_act_freq_mhz", "drm/card0/gt_RP0_freq_mhz"
I915_FLAG = "drm/card0/gt/gt0/throttle_reason_"
XE_MAIN, XE_MEDIA = "tile0/gt0/freq0/act_freq", "tile0/gt1/freq0/act_freq"


def machine(driver, engines, files, seconds=30, keys=None, name="0000:03:00.0"):
    """A synthetic GPU with one client. Shares and files are constants or functions of time."""
    recording = Recording(S)
    device = recording.device(driver, name)
    recording.process(100)
    recording.hold(100, 3, device)
    busy_ns = dict.fromkeys(engines, 1)
    for t in range(seconds + 1):
        if t:
            recording.sample()
        recording.read(100, 3, 7, {f"drm-engine-{engine}": f"{ns} ns"
                                   for engine, ns in busy_ns.items()} | (keys or {}))
        for path, content in files.items():
            content = at(content, t)
            recording.add("file", path if path.startswith("/") else f"{device.path}/{path}",
                          content if isinstance(content, bytes) else f"{content}\n")
        for engine, share in engines.items():
            busy_ns[engine] += round(at(share, t) * S)
    return recording


def metrics(size, major, minor, *fields):
    """A made-up gpu_metrics. A field is (offset, format, values...); the rest is not filled in."""
    data = bytearray(b"\xff" * size)
    for offset, form, *values in ((0, "HBB", size, major, minor), *fields):
        struct.pack_into("<" + form, data, offset, *values)
    return bytes(data)


def card_metrics(*bits, busy=99, hotspot=70):
    return metrics(120, 1, 3, (6, "H", hotspot), (16, "H", busy),
                   (112, "Q", sum(1 << bit for bit in bits)))


def listed_metrics(residencies):
    """Version 1.9, with an attribute of three 16-bit values before the 32-bit residencies."""
    body = struct.pack("<Q3H", 3 | 30 << 10 | 2 << 20, 1, 2, 3) + b"".join(
        struct.pack("<QI", 1 | number << 10 | 4 << 20, value)
        for number, value in enumerate(residencies, 9))
    return struct.pack("<HBBI", 8 + len(body), 1, 9, 1 + len(residencies)) + body


class Clocks(GpuCase):
    def clocks(self, *args, **options):
        self.load(machine(*args, seconds=4, **options))
        by_sample = self.ask("SELECT engine, group_concat(DISTINCT freq_hz / 1000000) "
                             "FROM gpu_device_usage GROUP BY 1")
        by_minute = self.ask("SELECT engine, CAST(CAST(freq_hz / 1000000 AS INTEGER) AS TEXT) "
                             "FROM gpu_device_usage_by_minute ORDER BY 1")
        self.assertEqual(by_minute, by_sample)
        return {engine: mhz and int(mhz) for engine, mhz in by_sample}

    def test_video_engines_run_on_the_media_gt_if_there_is_one(self):
        engines = {"rcs": 0.1, "vcs": 0.5}
        self.assertEqual(self.clocks("xe", engines, {XE_MAIN: 2000, XE_MEDIA: 1200}),
                         {"rcs": 2000, "vcs": 1200})
        self.assertEqual(self.clocks("xe", engines, {XE_MAIN: 2000, XE_MEDIA: 0}),
                         {"rcs": 2000, "vcs": None})
        self.assertEqual(self.clocks("xe", engines, {XE_MAIN: 2000}), {"rcs": 2000, "vcs": 2000})
        self.assertEqual(self.clocks("i915", {"render": 0.1, "video": 0.5},
                                     {"drm/card0/gt/gt0/rps_act_freq_mhz": 800,
                                      "drm/card0/gt/gt1/rps_act_freq_mhz": 1300}),
                         {"render": 800, "video": 1300})

    def test_amdgpus_video_and_copy_engines_have_no_clock(self):
        self.assertEqual(self.clocks("amdgpu", dict.fromkeys(("gfx", "compute", "enc", "dma"), 0.1),
                                     {"hwmon/hwmon0/freq1_input": 1800 * MHZ}),
                         {"gfx": 1800, "compute": 1800, "enc": None, "dma": None})

    def test_the_0_of_a_sleeping_gpu_is_not_a_clock(self):
        files = {I915_CLOCK: lambda t: t % 2 * 1300}
        self.assertEqual(self.clocks("i915", {"render": 0.25}, files), {"render": 1300})
        self.assertEqual(self.column("SELECT DISTINCT value FROM sensors"), [1300 * MHZ])


class Causes(GpuCase):
    def causes(self, driver, files, **options):
        self.load(machine(driver, {}, files, seconds=6, **options))
        return self.ask(f"SELECT reason, t_ns / {S}, (t_ns + dt_ns) / {S} FROM gpu_throttling "
                        "ORDER BY 1, 2")

    def test_intels_flags(self):
        for driver, folder in (("i915", I915_FLAG), ("xe", "tile0/gt1/freq0/throttle/reason_")):
            flags = {"pl1": lambda t: int(1 <= t < 3), "pl2": lambda t: int(2 <= t < 4),
                     "ratl": lambda t: int(t == 4), "vr_tdc": lambda t: int(t >= 5), "prochot": 0,
                     "status": lambda t: int(t >= 1)}
            self.assertEqual(self.causes(driver, {folder + name: flags[name] for name in flags}),
                             [("current", 5, 6), ("power", 1, 4), ("thermal", 4, 5)])

    def test_a_cooling_device_also_in_a_redacted_recording(self):
        files = {f"{COOLING}/type": "devfreq-ff9a0000.gpu",
                 f"{COOLING}/cur_state": lambda t: 2 * (t >= 3)}
        self.assertEqual(self.causes("panfrost", files, name="ff9a0000.gpu"), [("thermal", 3, 6)])
        self.load(self.cut("--redact"))
        self.assertEqual(self.ask("SELECT device, reason FROM gpu_throttling"),
                         [("ff9a0000.gpu", "thermal")])

    def test_amdgpus_mask_without_its_false_bits(self):
        course = [card_metrics(36), card_metrics(0, 16, busy=5), card_metrics(0),
                  card_metrics(36, hotspot=109), card_metrics(16), card_metrics(57), card_metrics()]
        self.assertEqual(self.causes("amdgpu", {"gpu_metrics": course.__getitem__}),
                         [("current", 4, 5), ("other", 5, 6), ("power", 2, 3), ("thermal", 3, 4)])

    def test_the_hot_spot_is_judged_by_the_cards_own_limit(self):
        for limit, expected in ((100, [("thermal", 0, 6)]), (110, [])):
            self.assertEqual(self.causes("amdgpu", {"hwmon/hwmon0/temp2_crit": limit * 1000,
                                                    "gpu_metrics": card_metrics(36, hotspot=99)}),
                             expected)

    def test_amdgpus_residencies_tell_of_the_time_between_two_readings(self):
        def instinct(t):
            ticks = (2**32 - 2500 + 1000 * t) % 2**32
            return ticks, 7, 500 * min(max(t - 2, 0), 2), t, 0, 900 * (t >= 5)
        for blob in (lambda t: metrics(1664, 1, 6, (32, "6I", *instinct(t))),
                     lambda t: metrics(3872, 1, 8, (40, "6I", *instinct(t))),
                     lambda t: listed_metrics(instinct(t)),
                     lambda t: metrics(264, 3, 0,
                                       (228, "7I", 28, 0, instinct(t)[2], 0, 0, t >= 5, 0))):
            self.assertEqual(self.causes("amdgpu", {"gpu_metrics": blob}),
                             [("power", 2, 4), ("thermal", 4, 5)])

    def test_check_passes_only_where_the_causes_were_known(self):
        rule = self.write("SELECT * FROM gpu_throttling;", ".sql")
        for blob, status in ((card_metrics(), 0), (card_metrics(0), 1), (card_metrics(0)[:119], 3),
                             (metrics(120, 1, 3), 3), (metrics(120, 9, 9, (112, "Q", 1)), 3)):
            self.causes("amdgpu", {"gpu_metrics": blob})
            self.an("check", rule, self.db, status=status)

    def test_no_row_spans_a_gap(self):
        recording = machine("i915", {}, {I915_FLAG + "thermal": 1}, seconds=1)
        self.load(recording.sample(5 * S, "slept_before=1s slept_after=1s").sample())
        self.assertEqual(self.ask("SELECT t_ns, dt_ns FROM gpu_throttling"), [(0, S), (5 * S, S)])

    @needs_samples
    def test_real_blobs(self):
        """The figures are those of gpu_metrics-expected.tsv, which the kernel's structures gave."""
        names = ("busy", "power", "frequency", "temperature", "hotspot", "link_gt_per_s",
                 "link_width", "throttled")
        expected = {
            "apu-throttled": (None, None, 1040e6, 81.75, None, None, None, 1),
            "dgpu-loaded": (64, 33, 2165e6, 36, 49, 8, 8, 0),
            "phoenix": (0.79, 3.401, 800e6, 25, None, None, None, None),
            "rx6900xt": (3, 36, 500e6, 56, 59, 16, 16, 0),
            "rx7600s": (0, 1, 1200e6, 53, 54, 16, 8, 0),
            "rx7800xt": (24, 32, 2011e6, 24, 31, 16, 16, 0),
            "rx9070": (25, 49, 900e6, 48, 52, 16, 16, 0),
            "strixpoint": (3, 9.839, 849e6, 38.12, None, None, None, None),
        }
        paths = sorted(SAMPLES.glob("cards/*.gpu_metrics"))
        self.assertEqual([path.stem for path in paths], list(expected))
        for path in paths:
            with self.subTest(path.stem):
                self.assertEqual(self.causes("amdgpu", {"gpu_metrics": path.read_bytes()}),
                                 [("power", 0, 6)] * (path.stem == "apu-throttled"))
                recording = Recording(S)
                recording.lines.append("@sample 0s files")
                recording.add("file", "/card/gpu_metrics", path.read_bytes())
                recording.lines.append("@sample 1s files")
                self.load(recording)
                figures = dict(self.ask("SELECT label, number FROM sensors"))
                self.assertEqual(tuple(map(figures.get, names)), expected[path.stem])


class Findings(GpuCase):
    def found(self, *args, **options):
        path = self.write(str(machine(*args, **options)))
        [run] = json.loads(self.an("report", "--json", path).stdout)["runs"]
        self.findings = [finding for finding in run["findings"]
                         if finding["rule"] in ("gpu_throttled", "clock_falling")]
        return [(finding["rule"], finding["t_ns"] // S, (finding["t_ns"] + finding["dt_ns"]) // S)
                for finding in self.findings]

    def intel(self, share, mhz, top=None, **flags):
        files = {I915_CLOCK: mhz} | {I915_FLAG + name: flags[name] for name in flags}
        return self.found("i915", {"render": share}, files | ({I915_TOP: top} if top else {}))

    def mali(self, share, mhz, **files):
        files = {f"devfreq/gpu/{name}": value for name, value in files.items()}
        return self.found("panfrost", {"fragment": share},
                          files | {"devfreq/gpu/cur_freq": lambda t: at(mhz, t) * MHZ},
                          keys={"drm-maxfreq-fragment": "800000000 Hz"})

    def assertSays(self, text):
        self.assertIn(text, self.findings[0]["detail"])

    def test_from_the_start_with_no_cause(self):
        for share in (0.99, 0.85):
            self.assertEqual(self.mali(share, 200), [("gpu_throttled", 0, 30)])
            self.assertSays("200 MHz, of a possible 800 MHz")
        self.assertEqual(self.mali(0.99, 400, max_freq=400 * MHZ), [("gpu_throttled", 0, 30)])
        self.assertSays("capped at 400 MHz")
        self.assertEqual(self.intel(0.99, 600, 1300), [("gpu_throttled", 0, 30)])

    def test_from_the_start_with_a_cause(self):
        self.assertEqual(self.intel(0.85, 1000, 1300, pl1=1), [("gpu_throttled", 0, 30)])
        self.assertSays("reported a power limit.")
        self.assertEqual(self.intel(0.85, 1000, thermal=1), [("gpu_throttled", 0, 30)])
        self.assertSays("1.00 GHz while the GPU was 85.0 % busy. The device reported a thermal")

    def test_a_fall_of_15_percent_with_a_cause(self):
        for flag in (lambda t: int(t > 10), lambda t: int(t > 10 and t % 2)):
            self.assertEqual(self.intel(0.85, lambda t: 1105 if t > 10 else 1300, thermal=flag),
                             [("gpu_throttled", 10, 30)])

    def test_the_clock_need_not_be_read_in_every_second(self):
        self.assertEqual(self.intel(0.86, lambda t: 700 * (t % 4 != 3), 1300, pl1=1),
                         [("gpu_throttled", 0, 30)])

    def test_a_fall_has_one_finding_which_depends_on_the_cause(self):
        def mhz(t):
            return 600 if t > 10 else 1300
        self.assertEqual(self.intel(0.99, mhz, 1300, pl1=0), [("clock_falling", 10, 30)])
        self.assertEqual(self.intel(0.99, mhz, 1300, pl1=lambda t: int(t > 10)),
                         [("gpu_throttled", 10, 30)])

    def test_under_work_that_no_client_accounts_for(self):
        self.assertEqual(self.found("amdgpu", {"dma": 0}, {
            "gpu_busy_percent": 100, "hwmon/hwmon0/freq1_input": 900 * MHZ,
            "pp_dpm_sclk": "0: 500Mhz\n1: 900Mhz *\n2: 2100Mhz", "gpu_metrics": card_metrics(34)}),
            [("gpu_throttled", 0, 30)])
        self.assertSays("900 MHz, of a possible 2.10 GHz")

    def test_healthy_cases(self):
        self.assertEqual(self.intel(0.99, 1200, 1300, pl1=1), [], "boosting at the power limit")
        self.assertEqual(self.intel(0.99, 1200, pl1=1), [], "the same, with no known top")
        self.assertEqual(self.intel(0.3, 400, 1300, pl1=1), [], "a flag at light load")
        self.assertEqual(self.intel(0.9, 600, 1300, pl1=0), [], "Intel's governor")
        self.assertEqual(self.mali(0.4, 200), [], "devfreq's governor")
        self.assertEqual(self.mali(0.99, lambda t: 200 if t < 3 else 800), [], "a ramp")

    def test_each_engine_is_judged_by_its_own_clock(self):
        def falling(t):
            return 400 if t > 10 else 1200
        engines = {"rcs": 0.05, "vcs": 0.99}
        self.assertEqual(self.found("xe", engines, {XE_MAIN: falling, XE_MEDIA: 1200,
                                                    "tile0/gt0/freq0/rp0_freq": 2850}), [])
        self.assertEqual(self.found("xe", engines, {XE_MAIN: 400, XE_MEDIA: falling}),
                         [("clock_falling", 10, 30)])
        self.assertEqual(self.found("amdgpu", {"gfx": 0.05, "enc": 0.99},
                                    {"hwmon/hwmon0/freq1_input": lambda t: falling(t) * MHZ}), [])

"""How a report names GPUs, and groups their processes. All recordings are synthetic."""
import re

from tests.gpu_text import Recording, busy
from tests.gpu_tree import Gpu
from tests.planted_report import MIB, Client, ReportCase
from tests.support import MS, SECOND


def with_uevent(recording, driver, name, minor, lines):
    device = recording.device(driver, name, (minor,))
    recording.add("file", f"/sys/dev/char/226:{minor}/device/uevent", f"DRIVER={driver}\n{lines}")
    return device


class Devices(ReportCase):
    def test_gpus_are_named_by_model_also_when_redacted(self):
        recording = Recording(SECOND)
        with_uevent(recording, "i915", "0000:00:02.0", 128, "PCI_ID=8086:A7A0\n")
        with_uevent(recording, "amdgpu", "0000:03:00.0", 129, "PCI_ID=1002:740F\n")
        recording.add("file", "/sys/dev/char/226:129/device/product_name", "Instinct MI210\n")
        with_uevent(recording, "panfrost", "ff9a0000.gpu", 130,
                    "OF_COMPATIBLE_0=rockchip,rk3399-mali\nOF_COMPATIBLE_1=arm,mali-t860\n")
        path, redacted = self.write(str(recording.sample())), self.new_name(".pcrec")
        self.an("cut", path, "--redact", "-o", redacted)
        for source in (path, redacted):
            text = " ".join(self.an(source).stdout.split())
            self.assertIn("GPUs: 0000:00:02.0 (i915, Intel 8086:A7A0), 0000:03:00.0 (amdgpu, "
                          "Instinct MI210), ff9a0000.gpu (panfrost, rockchip,rk3399-mali).", text)
            self.assertIn("holds no GPU use: no GPU client was seen", text)

    def test_the_recorder_reads_a_product_name(self):
        tree, path = self.tree(), self.new_name(".pcrec")
        Gpu(tree).file("product_name", "Instinct MI210\n")
        self.rec("--root", tree.path, "-s", "gpu", "-d", "10ms", "-o", path)
        self.assertEqual(self.sql("SELECT device, model FROM gpu_devices", path),
                         [dict(device="0000:03:00.0", model="Instinct MI210")])

    def test_only_a_machine_with_a_gpu_is_warned_of_unreadable_processes(self):
        for minors, has_gpu in (((), False), ((0,), False), ((0, 128), True)):
            recording = Recording(SECOND)
            recording.device("some", minors=minors)
            recording.add("note", "scan", "unreadable: 90\n")
            text = self.an(self.write(str(recording.sample()))).stdout
            self.assertEqual(("GPU" in text, "could not be read" in text), (has_gpu, has_gpu))

    def test_rows_and_timelines_come_gpu_by_gpu(self):
        recording = Recording(SECOND)
        shares = {"0000:03:00.0": dict(a=0.9, b=0.2), "0000:04:00.0": dict(a=0.5, b=0.1)}
        for pid, name in enumerate(shares, 1):
            recording.process(pid, f"app{pid}")
            recording.hold(pid, 3, recording.device("testgpu", name, (127 + pid,)))
        for t in range(4):
            for pid, engines in enumerate(shares.values(), 1):
                recording.read(pid, 3, pid, {f"drm-engine-{engine}": f"{int(t * share * SECOND)} ns"
                                             for engine, share in engines.items()})
            recording.sample()
        report = self.report(self.write(str(recording)))
        for section in ("gpu_engines", "gpu_processes"):
            rows = report["sections"][section]
            self.assertEqual([(row["device"], row["engine"]) for row in rows],
                             [(name, engine) for name in shares for engine in "ab"])
        self.assertEqual([timeline["group"] for timeline in report["timelines"]],
                         [f"GPU {name} (testgpu)" for name in shares for _ in range(4)])


class Namesakes(ReportCase):
    def test_many_processes_of_one_name_are_added_up_for_people(self):
        path = self.gpu([Client(pid, "tab", {"gfx": 0.05}, 10 * MIB) for pid in range(20, 26)]
                        + [Client(pid, "pair", {"gfx": 0.1}) for pid in (10, 11)], 10)
        self.assertRegex(self.an(path).stdout,
                         r"tab +6 pids +gfx +30.0 % +30.0 % +60.0 MiB +3 s\n"
                         r" +pair +10 .*\n +pair +11 ")
        page = self.an("report", path, "--html", "-").stdout
        self.assertEqual(len(re.findall("GPU use by process", page)), 1)
        self.assertIn(">6 pids<", page)
        self.assertEqual([row["pid"] for row in self.report(path)["sections"]["gpu_processes"]],
                         [10, 11, *range(20, 26)])

    def test_a_sample_does_not_cost_as_much_as_all_clients_of_its_minute(self):
        recording = Recording(10 * MS)
        device = recording.device("testgpu")
        for sample in range(1000):
            pid = 100 + sample // 5
            if sample % 5 == 0:
                recording.process(pid, started_s=sample / 100)
                recording.hold(pid, 3, device)
            recording.read(pid, 3, pid, busy(sample % 5 * MS))
            recording.sample()
            if sample % 5 == 4:
                recording.exit(pid)
        path = self.database(self.write(str(recording)))
        self.assertEqual(self.sql("SELECT sum(busy_ns) AS ns FROM gpu_usage", path),
                         [dict(ns=200 * 4 * MS)])
        [row] = self.sql("SELECT max(clients) AS most FROM (SELECT count(DISTINCT client)"
                         " AS clients FROM stored_gpu_spans GROUP BY block_ns)", path)
        self.assertLess(row["most"], 12)

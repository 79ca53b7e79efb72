"""What ROCm's kernel driver, KFD, tells of each process, on a made-up machine."""
from tests.gpu_tree import Gpu, Process
from tests.nvidia_tree import CONTAINER, POD, POD_CGROUP, seconds_by_pod
from tests.stepped import SteppedRecorder
from tests.support import MS, SECOND, Case

KFD = "sys/class/kfd/kfd"
GPU_ID, OTHER_ID = 51234, 7
MEMORY = "SELECT pid, region, coalesce(resident_bytes, total_bytes) FROM gpu_memory ORDER BY 3"


class Rocm(Case):
    def setUp(self):
        super().setUp()
        self.root = self.tree()
        self.gpu = Gpu(self.root)
        for node, (gpu_id, minor) in enumerate([(0, 0), (OTHER_ID, 129), (GPU_ID, 128)]):
            self.root.file(f"{KFD}/topology/nodes/{node}/gpu_id", f"{gpu_id}\n")
            self.root.file(f"{KFD}/topology/nodes/{node}/properties",
                           f"simd_count 4\ndrm_render_minor {minor}\nunique_id 987654321\n")
        self.job = Process(self.root, 42, "python3", cgroup=POD_CGROUP)
        self.kfd(42, vram=0, gpu_id=OTHER_ID)

    def kfd(self, pid, vram=4096 << 10, copy_us=0, evicted_ms=0, gpu_id=GPU_ID):
        for name, value in ((f"vram_{gpu_id}", vram), (f"sdma_{gpu_id}", copy_us),
                            (f"stats_{gpu_id}/evicted_ms", evicted_ms)):
            self.root.file(f"{KFD}/proc/{pid}/{name}", f"{value}\n")

    def recorder(self, seconds):
        return SteppedRecorder(self, "--root", self.root.path, "-s", "gpu", "-i", "500ms",
                               "-d", seconds)

    def test_copies_and_evictions_join_the_client_and_the_load_stays_unattributed(self):
        self.gpu.file("gpu_busy_percent", "100\n")
        self.gpu.file("power/control", "on\n")
        self.job.open(4, self.gpu, self.gpu.fdinfo(6, {"drm-memory-vram": "12 KiB"}))
        self.job.open(5, self.gpu, self.gpu.fdinfo(7, {"drm-memory-vram": "5000 KiB"}))
        self.kfd(42, copy_us=10**6)
        self.kfd(43)  # a pid that holds no GPU here
        recorder = self.recorder(3)
        self.kfd(42, copy_us=1_300_000)
        recorder.step(SECOND)
        self.kfd(42, copy_us=1_400_000, evicted_ms=250)
        path = recorder.wait()
        self.an("cut", path, "--redact", "-o", "share.pcrec")
        self.assertNotRegex(self.an("dump", "share.pcrec").stdout,
                            f"987654321|/43/|sdma_{OTHER_ID}")
        for each in path, "share.pcrec":
            self.assertEqual(self.rows("SELECT client_id, engine, busy_ns, estimated FROM "
                                       "gpu_usage JOIN gpu_clients USING (client) ORDER BY t_ns",
                                       each),
                             [(7, "sdma", ms * MS, 0) for ms in (150, 150, 50, 50, 0, 0)])
            self.assertEqual(self.rows(MEMORY, each),
                             [(42, "vram", 12 << 10), (42, "vram", 5000 << 10)])
            self.assertEqual(self.rows("SELECT t_ns, key, value, unit FROM gpu_keys WHERE key GLOB "
                                       "'kfd-*' ORDER BY 2, 1", each),
                             [(0, "kfd-evicted", 0, "ms"), (2 * SECOND, "kfd-evicted", 250, "ms"),
                              (0, "kfd-vram", 4096 << 10, "bytes")])
        self.assertEqual(self.rows("SELECT DISTINCT utilization FROM gpu_unattributed_load", path),
                         [(1,)])
        self.assertEqual(self.rows("SELECT DISTINCT container FROM gpu_clients", path),
                         [(CONTAINER,)])
        self.assertEqual(self.rows(seconds_by_pod(), path), [(POD, 3, None)])
        self.assertIn("python3 (pid 42)",
                      self.value("SELECT detail FROM findings WHERE rule = 'unattributed_load'",
                                 path))

    def test_a_process_that_uses_rocm_only_between_two_samples_is_reported(self):
        self.root.file("dev/dri/stand-in", "")
        recorder = self.recorder(2)
        recorder.step(600 * MS)
        with open(self.root.place("dev/dri/stand-in")):
            self.job.open(5, self.gpu, self.gpu.fdinfo(7, {"drm-memory-vram": "5000 KiB"}))
            recorder.step(50 * MS)
            self.kfd(42)
            recorder.step(100 * MS)
            self.job.exit()
            self.root.remove(f"{KFD}/proc/42")
        [(t_ns, dt_ns)] = self.rows("SELECT t_ns, dt_ns FROM problems WHERE kind = 'rocm'",
                                    recorder.wait())
        self.assertTrue(t_ns == 500 * MS and 220 * MS <= dt_ns <= 250 * MS, (t_ns, dt_ns))

    def test_a_gpu_that_can_sleep_is_read_each_second_while_a_rocm_process_uses_it(self):
        for name, value in (("power/control", "auto"), ("power/runtime_status", "active"),
                            ("gpu_busy_percent", 0)):
            self.gpu.file(name, f"{value}\n")
        self.job.open(5, self.gpu, self.gpu.fdinfo(7, {"drm-memory-vram": "5000 KiB"}))
        self.kfd(42)
        recorder = self.recorder(12)
        recorder.step(2500 * MS)
        self.gpu.file("gpu_busy_percent", "100\n")
        recorder.step(3 * SECOND)
        self.gpu.file("gpu_busy_percent", "0\n")
        recorder.step(2 * SECOND)
        self.job.exit()
        self.root.remove(f"{KFD}/proc/42")
        [(busy_ns, end_ns)] = self.rows("SELECT total(utilization * dt_ns), max(t_ns + dt_ns) "
                                        "FROM gpu_device_load", recorder.wait())
        self.assertEqual(busy_ns, 3 * SECOND)
        self.assertLessEqual(end_ns, 8 * SECOND)

    def test_no_gate_passes_on_rocm_work_that_is_too_light_to_be_unattributed(self):
        self.gpu.file("gpu_busy_percent", "8\n")
        self.gpu.file("power/control", "on\n")
        self.job.open(5, self.gpu, self.gpu.fdinfo(7, {"drm-memory-vram": "5000 KiB"}))
        self.kfd(42)
        path = self.recorder(3).wait()
        self.assertEqual(self.rows("SELECT kind, t_ns, dt_ns FROM problems", path),
                         [("rocm", 0, 3 * SECOND), ("load_above_work", 0, 3 * SECOND)])
        self.assertEqual(self.rows("SELECT subject, value, coverage FROM summary "
                                   "WHERE subject LIKE '%/?' ORDER BY 1", path),
                         [("amdgpu/?", None, 0), ("python3/?", None, 0)])
        self.an("diff", "--base", path, path, "--fail-over", 5, status=3)
        self.an("check", self.write("SELECT * FROM gpu_totals WHERE busy_ns > 1e9;", ".sql"), path,
                status=3)

    def test_memory_comes_from_kfd_only_where_fdinfo_has_none(self):
        self.job.open(5, self.gpu, self.gpu.fdinfo(7))
        self.kfd(42)
        self.assertEqual(self.rows(MEMORY, self.recorder(1).wait()), [(42, "vram", 4096 << 10)])

    def test_the_last_copies_of_a_process_that_exits_are_unknown(self):
        self.job.open(5, self.gpu, self.gpu.fdinfo(7, {"drm-memory-vram": "5000 KiB"}))
        self.kfd(42)
        recorder = self.recorder(4)
        self.kfd(42, copy_us=500_000)
        recorder.step(1600 * MS)
        self.job.exit()
        self.root.remove(f"{KFD}/proc/42")
        self.assertEqual(self.rows("SELECT busy_ns, coverage FROM gpu_totals", recorder.wait()),
                         [(500 * MS, 0.75)])

"""Real fdinfo texts, recorded from a made-up machine, against the values that the texts state."""
import re

from tests.gpu_text import GpuCase
from tests.gpu_tree import ACCEL_MAJOR, DRM_MAJOR, Gpu, Process
from tests.support import SAMPLES, needs_samples

K, M = 1 << 10, 1 << 20
ZEROS = (0, 0, 0, 0, 0)
I915 = {"render": 1, "copy": 1, "video": 2, "video-enhance": 1}
XDNA_KEYS = {"amdxdna_accel_driver-heap-alloc": 60 * K, "amdxdna_accel_driver-external-alloc": 0,
             "amdxdna_accel_driver-internal-alloc": 67588 * K}
XE_EMPTY = (0, 0, 0, 0, None)


def resident(size):
    return (None, size, None, None, None)


# File: driver, client id, each engine's capacity, each region's (total, resident, shared, active,
# purgeable) bytes, and the other keys.
EXPECTED = {
    "amdgpu-01": ("amdgpu", 217, {"gfx": 1},
                  {"vram": resident(2068 * K), "gtt": resident(8 * M), "cpu": resident(0)},
                  {"pasid": 32784}),
    "amdgpu-02": ("amdgpu", 428, {}, {"vram": resident(186708 * K), "gtt": resident(17828 * K)},
                  {"pasid": 32789}),
    "amdgpu-03": ("amdgpu", 4, {"compute": 1},
                  {"cpu": ZEROS, "gtt": (2392 * K, 2392 * K, 0, 0, 0),
                   "vram": (44564 * K, 44564 * K, 31952 * K, 0, 0)},
                  {"pasid": 32771, "amd-memory-visible-vram": 44564 * K, "amd-evicted-vram": 0,
                   "amd-evicted-visible-vram": 0, "amd-requested-vram": 44564 * K,
                   "amd-requested-visible-vram": 11952 * K, "amd-requested-gtt": 2392 * K}),
    "amdgpu-04": ("amdgpu", 30, {"gfx": 1},
                  dict.fromkeys(("cpu", "gds", "gws", "oa", "doorbell"), ZEROS) |
                  {"gtt": (20 * M, 20 * M, 0, 0, 0),
                   "vram": (155068 * K, 155068 * K, 13584 * K, 0, 0)},
                  {"pasid": 32785, "amd-evicted-vram": 0, "amd-requested-vram": 155068 * K,
                   "amd-requested-gtt": 20 * M}),
    "amdgpu-05": ("amdgpu", None, {},
                  {"cpu": resident(0), "gtt": resident(25258000 * K), "vram": resident(5348 * K)},
                  {}),
    "amdxdna-01": ("amdxdna_accel_driver", 76, {"npu-amdxdna": 1},
                   {"memory": (0, None, 0, 0, None)}, {}),
    "amdxdna-02": ("amdxdna_accel_driver", 3219, {}, {"memory": (67588 * K, None, 0, None, None)},
                   XDNA_KEYS),
    "amdxdna-03": ("amdxdna_accel_driver", 3219, {"amdxdna_accel_driver": 1},
                   {"memory": (67588 * K, None, 0, None, None)}, XDNA_KEYS),
    "dmabuf-01": None,
    "epoll-01": None,
    "i915-01": ("i915", 7, I915, {}, {}),
    "i915-02": ("i915", 39, I915,
                {"system0": (6044 * K, 6044 * K, 0, 0, 1688 * K), "stolen-system0": ZEROS}, {}),
    "i915-03": ("i915", 18, dict.fromkeys(I915, 1),
                {"system": (125 * M, 125 * M, 16 * M, 110 * M, 2 * M), "stolen-system": ZEROS}, {}),
    "msm-01": ("msm", 7, {"gpu": 1}, {}, {}),
    "nokeys-01": ("nokeys", None, {}, {}, {}),
    "panfrost-01": ("panfrost", 14, {"fragment": 1, "vertex-tiler": 1},
                    {"memory": (290 * M, 36496 * K, 0, 226 * M, 128 * K)}, {}),
    "panthor-01": ("panthor", 10, {"panthor": 1},
                   {"memory": (16480 * K, 16480 * K, 0, 16200 * K, 0)},
                   {"panthor-resident-memory": 10396 * K, "panthor-active-memory": 10396 * K}),
    "panthor-02": ("panthor", 3, {"panthor": 1},
                   {"memory": (16480 * K, 26876 * K, 0, 16200 * K, 0)},
                   {"drm-internal-memory": 10396 * K}),
    "v3d-01": ("v3d", 81, dict.fromkeys(("bin", "render", "tfu", "csd", "cache_clean", "cpu"), 1),
               {"memory": (15168 * K, None, 9336 * K, 0, None)},
               {"v3d-jobs-bin": 98, "v3d-jobs-render": 98, "v3d-jobs-tfu": 1, "v3d-jobs-csd": 0,
                "v3d-jobs-cache_clean": 0, "v3d-jobs-cpu": 0}),
    "xe-01": ("xe", 3, {"rcs": 1, "bcs": 1, "vcs": 2, "vecs": 2, "ccs": 4},
              {"system": ZEROS, "gtt": (192 * K, 192 * K, 0, 0, None), "stolen": XE_EMPTY,
               "vram0": (23992 * K, 23992 * K, 16 * M, 0, None)}, {}),
    "xe-02": ("xe", 67, {},
              {"system": ZEROS, "gtt": (20608 * K, 20608 * K, 0, 0, None), "stolen": XE_EMPTY,
               "vram0": (407556 * K, 407556 * K, 56 * M, 0, None)}, {}),
    "xe-03": ("xe", 13, {},
              {"system": ZEROS, "gtt": (4 * K, 4 * K, 0, 0, 0), "vram0": (20 * K, 20 * K, 0, 0, 0),
               "vram1": (20 * K, 20 * K, 0, 0, 0)}, {}),
}


@needs_samples
class Samples(GpuCase):
    def texts(self):
        texts = {path.stem: path.read_text() for path in sorted(SAMPLES.glob("fdinfo/*.txt"))}
        self.assertEqual(list(texts), list(EXPECTED))
        return texts

    def test_each_text_gives_its_engines_memory_and_keys(self):
        tree = self.tree()
        for index, (name, text) in enumerate(self.texts().items()):
            major = ACCEL_MAJOR if name.startswith("amdxdna") else DRM_MAJOR
            gpu = Gpu(tree, name.split("-")[0], name, (128 + index,), major)
            Process(tree, 100 + index, name).open(3, gpu, text)
        self.load(self.record("--root", tree.path, "-s", "gpu", "-d", "0.2"))

        for name, expected in EXPECTED.items():
            with self.subTest(name):
                self.assertEqual(self.describe(name), expected)
        self.assertEqual(self.column("SELECT DISTINCT busy_ns FROM gpu_usage"), [0])
        # Some of the texts have active buffers, and here their counters never move.
        self.assertEqual(self.column("SELECT DISTINCT kind FROM problems ORDER BY 1"),
                         ["no_usage", "unfinished_job"])
        self.assertEqual(self.ask("SELECT DISTINCT device, freq_hz FROM gpu_device_usage "
                                  "WHERE freq_hz ORDER BY 1"),
                         [("panfrost-01", 799999987), ("panthor-01", 10**9), ("panthor-02", 10**9)])

    def describe(self, device):
        clients = self.ask(f"SELECT client, driver, client_id FROM gpu_clients "
                           f"WHERE device = '{device}' AND comm = '{device}'")
        if not clients:
            return None
        [(client, driver, client_id)] = clients
        its = f"WHERE client = {client}"
        memory = self.ask("SELECT region, total_bytes, resident_bytes, shared_bytes, active_bytes, "
                          f"purgeable_bytes FROM gpu_memory {its}")
        return (driver, client_id, dict(self.ask(f"SELECT engine, capacity FROM gpu_totals {its}")),
                {row[0]: row[1:] for row in memory},
                dict(self.ask(f"SELECT key, value FROM gpu_keys {its}")))

    def test_each_text_pasted_again_with_higher_counters_gives_their_rise(self):
        """Two seconds later, each engine has worked for 0.5 s: 9.6e6 ticks of xe's 19.2 MHz."""
        def later(match):
            step = {"engine": 500_000_000, "cycles": 9_600_000, "total-cycles": 38_400_000}
            return f"{match[1]}{int(match[3]) + step[match[2]]}"

        for name, text in self.texts().items():
            with self.subTest(name):
                after = re.sub(r"(drm-(engine|cycles|total-cycles)-(?!capacity)\S+:\s+)(\d+)",
                               later, text)
                self.load(self.write(f"@sample 0s\n@fdinfo 1\n{text}\n"
                                     f"@sample 2s\n@fdinfo 1\n{after}\n"))
                engines = EXPECTED[name][2] if EXPECTED[name] else {}
                self.assertCountEqual(
                    self.ask("SELECT engine, busy_ns, utilization FROM gpu_usage"),
                    [(engine, 500_000_000, 0.25 / count) for engine, count in engines.items()])

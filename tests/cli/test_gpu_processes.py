"""What is kept of a client's process: its cgroup, container and pod, and none of its addresses."""
import re

from tests.gpu_text import GpuCase, Recording, busy, one_client
from tests.gpu_tree import Gpu, Process
from tests.support import REPO, SECOND

ID, OTHER = "3f" * 32, "c4" * 32
UID = "0c1d2e3f-aaaa-4bbb-8ccc-123456789abc"
UNIT = UID.replace("-", "_")
SLICES = f"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{UNIT}.slice"

# A path, its container and its pod.
PATHS = [
    (f"/docker/{ID}", ID, None),
    (f"/system.slice/docker-{ID}.scope", ID, None),
    (f"/default/{ID}", ID, None),
    (f"/system.slice/nerdctl-{ID}.scope", ID, None),
    (f"/kubepods/burstable/pod{UID}/{ID}", ID, UID),
    (f"/kubepods/pod{UID}/crio-{ID}", ID, UID),
    (f"{SLICES}/cri-containerd-{ID}.scope", ID, UID),
    (f"{SLICES}/docker-{OTHER}.scope", OTHER, UID),
    (f"/kubepods.slice/kubepods-pod{UNIT}.slice/crio-{ID}.scope/container", ID, UID),
    (f"{SLICES}/crio-conmon-{ID}.scope", None, UID),
    (f"/system.slice/containerd.service/kubepods-pod{UNIT}.slice:cri-containerd:{ID}", ID, UID),
    (f"/system.slice/docker-{OTHER}.scope/kubelet.slice/kubelet-kubepods-pod{UNIT}.slice/"
     f"cri-containerd-{ID}.scope", ID, UID),
    (f"/machine.slice/libpod-{ID}.scope/container", ID, None),
    (f"/machine.slice/machine-libpod_pod_{OTHER}.slice/libpod-{ID}.scope", ID, OTHER),
    (f"/libpod_parent/libpod-{ID}", ID, None),
    (f"/libpod_parent/{OTHER}/libpod-{ID}", ID, OTHER),
    (f"/machine.slice/libpod-conmon-{ID}.scope", None, None),
    ("/system.slice/docker.service", None, None),
    ("/user.slice/podcast/cafe", None, None),
    ("/", None, None),
]

# Each field of this stat is 7000 plus its number in proc(5), which gives these as addresses.
ADDRESS_FIELDS = {26, 27, 28, 29, 30, 35, 45, 46, 47, 48, 49, 50, 51}


def stat(zeroed=()):
    fields = (0 if number in zeroed else 7000 + number for number in range(4, 53))
    return f"100 (a) 1 (b) S {' '.join(map(str, fields))}\n"


class Cgroups(GpuCase):
    def load_cgroups(self, texts):
        recording = Recording()
        device = recording.device("i915")
        for pid, text in enumerate(texts, 100):
            recording.add("file", f"/proc/{pid}/cgroup", text)
            recording.hold(pid, 3, device)
            recording.read(pid, 3, pid, busy(0))
        self.load(recording)

    def test_each_runtime_and_cgroup_driver_gives_its_container_and_pod(self):
        self.load_cgroups(f"0::{path}\n" for path, *_ in PATHS)
        self.assertEqual(self.ask("SELECT cgroup, container, pod FROM gpu_clients ORDER BY pid"),
                         PATHS)

    def test_redaction_gives_each_container_and_pod_one_alias(self):
        self.load_cgroups(f"0::{path}\n" for path, *_ in PATHS)
        self.load(self.cut("--redact"))
        containers, pods = {ID: "container1", OTHER: "container2"}, {UID: "pod1", OTHER: "pod2"}
        self.assertEqual(self.ask("SELECT container, pod FROM gpu_clients ORDER BY pid"),
                         [(containers.get(container), pods.get(pod))
                          for _, container, pod in PATHS])
        self.assertNotRegex(self.an("dump", self.source).stdout, f"{ID}|{OTHER}|{UID[:8]}")

    def test_the_cookbook_counts_a_pods_overlapping_clients_as_holding_its_gpu_once(self):
        """For two hours, two clients of one pod are each a quarter busy."""
        recording = Recording(3600 * SECOND)
        device = recording.device("i915")
        for pid in (100, 101):
            recording.process(pid, cgroup=f"/kubepods/pod{UID}/{ID}")
            recording.hold(pid, 3, device)
        for hour in range(3):
            if hour:
                recording.sample()
            for pid in (100, 101):
                recording.read(pid, 3, pid, busy(hour * 900 * SECOND) | busy(hour, "copy"))
        self.load(recording)
        cookbook = (REPO / "docs/cookbook.md").read_text()
        query = re.search(r"GPU hours by pod.*?```sql(.*?)```", cookbook, re.S)[1]
        self.assertEqual(self.ask(query), [(UID, 2, 1)])

    def test_a_v1_path_is_used_where_it_says_more_than_the_v2_path(self):
        cases = [
            ("4:memory:/kubepods/pod11/ab\n0::/system.slice/containerd.service\n",
             "/kubepods/pod11/ab"),
            (f"3:cpu,cpuacct:/docker/{ID}\n0::/system.slice/containerd.service\n", f"/docker/{ID}"),
            ("5:freezer:/slurm/uid_5/job_7\n0::/system.slice/slurmd.service\n",
             "/slurm/uid_5/job_7"),
            ("2:pids:/\n1:name=systemd:/user.slice\n", "/user.slice"),
            ("4:memory:/batch\n0::/\n", "/batch"),
            ("4:memory:/a/b\n0::/user.slice/app.scope\n", "/user.slice/app.scope"),
            ("4:memory:/\n0::/\n", "/"),
        ]
        self.load_cgroups(text for text, _ in cases)
        self.assertEqual(self.column("SELECT cgroup FROM gpu_clients ORDER BY pid"),
                         [path for _, path in cases])


class Addresses(GpuCase):
    def assertHasNoAddresses(self, path):
        self.assertIn(stat(ADDRESS_FIELDS).strip(), self.an("dump", path).stdout)

    def test_the_recorder_stores_none(self):
        tree = self.tree()
        gpu = Gpu(tree)
        Process(tree, 100).open(3, gpu, gpu.fdinfo(1))
        tree.file("proc/100/stat", stat())
        self.assertHasNoAddresses(self.record("-s", "gpu", "--root", tree.path, "-d", "10ms"))

    def test_any_cut_drops_them_from_an_old_recording(self):
        recording = one_client("i915", [busy(0)])
        recording.add("file", "/proc/100/stat", stat())
        for ns in (5, 12):
            recording.sample().read(100, 3, 7, busy(ns))
        self.load(recording)
        self.assertHasNoAddresses(self.cut())
        self.load(self.cut("--from", "1s"))
        self.assertHasNoAddresses(self.source)
        self.assertEqual(self.column("SELECT busy_ns FROM gpu_totals"), [7])

    def test_redaction_keeps_an_unknown_key_only_if_it_is_an_amount(self):
        kept = {"amd-evicted-vram": "12 KiB", "amd-evicted-gtt": "0", "v3d-jobs-bin": "77 jobs",
                "gfx0": "5.5%", "pasid": "32771"}
        hidden = {"vm-base": "140737488351232", "serial": "987654", "board": "9876-54.3",
                  "heap": "0x7ffd9876", "ring": "987654 pages", "drm-engine-x": "-987654"}
        self.load(one_client("amdgpu", [busy(0) | kept | hidden]))
        text = self.an("dump", self.cut("--redact")).stdout
        for key, value in kept.items():
            self.assertIn(f"{key}:\t{value}\n", text)
        for key in hidden:
            self.assertRegex(text, rf"{key}:\ttext\d\n")

"""cut --redact: no planted secret survives, and no figure changes."""
import random
import re
import shlex
import sqlite3
from collections import Counter
from contextlib import closing

from tests import reference_reader
from tests.gpu_tree import Gpu, Process
from tests.perf_tree import FakePerf, add_cpus, add_pmu
from tests.support import FIXTURES, REC, Case

# The columns that may hold an alias. All other columns must stay the same.
NAMES = {"title", "host", "boot_id", "run", "comm", "name", "cgroup", "phase", "subject", "label",
         "labels", "event", "text", "typed", "detail", "container", "pod", "uuid"}
# These are the maximum over all sources, so they can change when the -f files are left out.
OF_ANY_SOURCE = {"samples", "missed"}
NIC = "/sys/bus/pci/devices/0000:17:00.0"

TYPED = f"""
@sample 0s run
@file /proc/sys/kernel/hostname "SECRET\\n"
@file /proc/sys/kernel/random/boot_id "SECRET-id\\n"
@file /etc/SECRET "1"
@note recorder "version: 1\\narch: x86_64\\nuser: SECRET\\n"
@note source/pmu "errno: 13\\nstatus: cannot count SECRET\\n"
@note SECRET "x"
@mark phase "SECRET load"
@kind77 clock "SECRET"
@sample 0s source9
@file /sys/x "SECRET"
@sample 0s pcie
@note {NIC}/net/SECRET0 ""
@file {NIC}/net/SECRET0/statistics/rx_bytes "5\\n"
@file {NIC}/net/SECRET0/address "SECRET"
@error {NIC}/virtio1/net/SECRET1/statistics/rx_bytes 2
@file {NIC}/vpd "SECRET"
@sample 0s
@file /sys/devices/virtual/dmi/id/product_serial "SECRET"
@file /sys/dev/char/226:128/device/uevent "DRIVER=i915\\nSERIAL=SECRET\\n"
@file /proc/7/cmdline "SECRET"
@file /proc/7/cgroup "1:name=systemd:/SECRET\\n0::/SECRET.slice/SECRET-a\\n"
@file /proc/8/cgroup "0::/SECRET.slice/SECRET-b\\n"
@file /proc/9/stat "9 (SECRET"
@file /proc/7/stat "7 (SECRET) \\n(a) S 1 SECRET 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 5 SECRET\\n"
@file /proc/7/comm "SECRET) \\n(a\\n"
@fdinfo 7
drm-driver: i915
drm-client-id: 1
drm-client-name: SECRET
drm-engine-render: 100 ns
drm-engine-copy: SECRET
vendor-label: SECRET
vendor-count: 3 SECRET
SECRET
@fdinfo 8 SECRET-2
drm-driver: i915
drm-client-id: 2
drm-client-name: 20240229 SECRET
@fdinfo 9 SECRET-2
drm-driver: i915
drm-client-id: 3
@sample 1s run
@mark phase "SECRET play"
@sample 1s pcie
@gone {NIC}/net/SECRET0
@gone /SECRET
@sample 1s
@sample 2s run
@mark phase "SECRET load"
@sample 2s
@sample 3s
"""


class Redact(Case):
    def redact(self, source, *options):
        path = self.new_name(".pcrec")
        self.an("cut", source, "--redact", "-o", path, *options, status=(0, 3))
        return path

    def figures(self, source):
        """The rows of each view, in a fixed order, without their names and the -f files."""
        path = self.new_name(".db")
        self.an("import", source, "-o", path, status=(0, 3))
        figures = {}
        with closing(sqlite3.connect(path)) as db:
            for view, in db.execute("SELECT name FROM sqlite_master WHERE type = 'view' "
                                    "AND name NOT GLOB 'stored_*'").fetchall():
                columns = [f'"{name}"' for _, name, *_ in db.execute(f"PRAGMA table_info({view})")
                           if name not in NAMES | OF_ANY_SOURCE]
                where = {"sensors": "device NOT NULL", "problems": "source != 'files'",
                         "findings": "subject NOT GLOB 'files/*'"}
                figures[view] = sorted(db.execute(
                    f"SELECT {','.join(columns)} FROM {view} "
                    f"WHERE {where.get(view.removesuffix('_by_minute'), 1)}"), key=repr)
        return figures

    def assertSameFigures(self, original, redacted):
        self.assertEqual(self.count_records(original) - self.count_records(redacted), {},
                         "the module's redact_rules do not list these records")
        before, after = self.figures(original), self.figures(redacted)
        for view in before:
            self.assertTrue(before[view] == after[view],
                            f"{view}: {set(before[view]) ^ set(after[view])}"[:2000])

    def count_records(self, recording):
        """Counts the records of each name, in the sources that measure hardware."""
        counts, source = Counter(), None
        for line in self.an("dump", recording, status=(0, 3)).stdout.splitlines():
            if line.startswith("@sample"):
                source = line.split()[2]
            elif line.startswith("@") and source in ("gpu", "pcie", "mali", "pmu"):
                counts[source, re.sub(r"/net/[^/]*", "/net/", "".join(line.split()[1:2]))] += 1
        return counts

    def assertClean(self, recording):
        self.assertNotIn("SECRET", self.an("dump", recording).stdout.upper())

    def test_no_secret_survives_anywhere_in_a_handwritten_recording(self):
        source = self.write(TYPED)
        self.assertClean(self.redact(source, "--from", "1s"))
        redacted = self.redact(source)
        self.assertClean(redacted)
        self.assertEqual(self.rows("SELECT host, boot_id, arch FROM recordings", redacted),
                         [("host1", "boot1", "x86_64")])
        self.assertEqual(self.rows("SELECT phase FROM phases ORDER BY t_ns", redacted),
                         [("phase1",), ("phase2",), ("phase1",)])
        self.assertEqual(
            self.rows("SELECT comm, name, cgroup FROM gpu_clients ORDER BY pid", redacted),
            [("process1", "client1", "/cgroup1/cgroup2"),
             ("process2", "client2", "/cgroup1/cgroup3"), ("process2", None, None)])
        self.assertIn(f"{NIC}/net/net1/statistics/rx_bytes", self.an("dump", redacted).stdout)

    def test_a_text_is_redacted_alike_whatever_the_one_before_it_was(self):
        """Only the lines that changed are rewritten, so they come, go and change at random."""
        choices = [("drm-client-name: SECRET", "drm-client-name: client1"), ("SECRET", None),
                   ("serial: 0", "serial: 0"), ("serial: 7", "serial: text1"),
                   *((f"drm-engine-gfx: {n} ns",) * 2 for n in (9, 10, 100))]
        rng, lines, text, expected = random.Random(1), [], "", []
        for t in range(300):
            at = rng.randint(0, len(lines))
            lines[at:at + rng.randint(0, 2)] = rng.choices(choices, k=rng.randint(0, 2))
            end, whole = rng.choice(["\n", "\n", "\r\n", "\r"]), [choices[2], *lines]
            data = "".join(line + end for line, _ in whole).encode()
            quoted = "".join(f"\\x{byte:02x}" for byte in data)
            text += f'@sample {t}s gpu\n@file /proc/1/fdinfo/3 "{quoted}"\n'
            expected.append("".join(copy + end for _, copy in whole if copy).encode())
        frames = reference_reader.frames(self.redact(self.write(text)).read_bytes())
        self.assertEqual([frame.records[0].data for frame in frames
                          if frame.source == 1 and not frame.flags], expected)

    def test_a_live_recording_loses_its_secrets_and_keeps_its_figures(self):
        tree = self.tree()
        tree.file("proc/sys/kernel/hostname", "SECRET-host\n")
        tree.file("proc/sys/kernel/random/boot_id", "SECRET-boot\n")
        tree.file("sys/SECRET/level", "SECRET\n")
        gpu = Gpu(tree)
        gpu.file("mem_info_vram_used", "4096\n")
        text = gpu.fdinfo(5, {"drm-client-name": "SECRET", "drm-engine-gfx": "5 ns"})
        Process(tree, 40, "systemd-logind").open(3, gpu, text)
        Process(tree, 50, "SECRET app", start=200, cgroup="/SECRET.service").open(3, gpu, text)
        add_cpus(tree, [0])
        add_pmu(tree, "unit", 20, {"event": "config:0-7"}, {"ticks": "event=1"})
        tell = shlex.quote(str(REC))
        original = self.record(
            "--root", tree.path, "-i", "20ms", "-f", "/sys/SECRET/*",
            "-e", "unit/event=1,name=SECRET/", "-e", "{unit/name='SECRET, too',ticks/,unit/ticks/}",
            "--", "sh", "-c", f"{tell} --mark SECRET; sleep 0.1; {tell} --work 3", "SECRET",
            env=FakePerf(self, "type=20 rate=1e6").env)
        redacted = self.redact(original)
        self.assertClean(redacted)
        self.assertSameFigures(original, redacted)
        self.assertEqual(self.rows("SELECT pid, comm FROM gpu_holders ORDER BY pid", redacted),
                         [(40, "systemd-logind"), (50, "process1")])
        self.assertEqual(self.value("SELECT pid FROM gpu_clients", redacted), 50)
        self.assertEqual(self.rows("SELECT event FROM pmu_events ORDER BY 1", redacted),
                         [("event1",), ("event2",), ("unit/ticks/",)])

    def test_every_fixture_keeps_its_figures(self):
        for fixture in [*FIXTURES.glob("*.pcrec"), *FIXTURES.glob("*.txt")]:
            runs = self.rows("SELECT run FROM recordings", fixture, status=(0, 3))
            for run, in runs:
                with self.subTest(f"{fixture.name} {run}"):
                    whole = self.new_name(".pcrec")
                    self.an("cut", fixture, "--run", run, "-o", whole, status=(0, 3))
                    self.assertSameFigures(whole, self.redact(whole))

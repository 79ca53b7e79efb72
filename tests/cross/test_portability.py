"""Other word sizes and byte orders: the unit tests pass, and recordings mean the same on x86."""
import shlex

from tests.gpu_tree import Gpu, Process
from tests.support import BUILD, FIXTURES, REPO, Case

from .targets import TARGETS

# Each value needs more than 32 bits, and reads differently with its bytes swapped.
FIRST_NS, LAST_NS = 0x0102030405060708, 0x0102030405060708 + 1_234_567
RESIDENT_KIB = 5 * 2**20 + 3
ENERGY = 0x1122334455


class Portability:
    """The tests of one target, which a subclass names."""

    @classmethod
    def setUpClass(cls):
        cls.build = BUILD / "cross" / cls.target.name
        cls.target.make(cls.build, "CFLAGS=-O0", "WERROR=1", "all", "unit-programs")
        cls.emulator = cls.target.emulator()

    def emulate(self, program, *arguments, **options):
        return self.run_program(*self.emulator, self.build / program, *arguments, **options)

    def test_the_unit_tests_pass(self):
        for source in sorted((REPO / "tests/unit").glob("*_test.c")):
            with self.subTest(source.stem):
                done = self.emulate(f"tests/unit/{source.stem}", cwd=REPO, timeout=600)
                self.assertIn("[       OK ]", done.stdout)

    def test_a_recording_made_on_the_target_is_read_correctly_on_x86(self):
        tree = self.tree()
        gpu = Gpu(tree)
        first, last = (gpu.fdinfo(7, {"drm-engine-gfx": f"{busy_ns} ns",
                                      "drm-resident-vram": f"{RESIDENT_KIB} KiB"})
                       for busy_ns in (FIRST_NS, LAST_NS))
        Process(tree, 4321, "game").open(3, gpu, first)
        tree.file("sys/energy", f"{ENERGY}\n")
        change = ["mv", self.write(last), tree.place("proc/4321/fdinfo/3")]
        self.emulate("pcap-rec", "--root", tree.path, "-s", "gpu", "-f", "/sys/energy", "-i20ms",
                     "-o", "run.pcrec", "--", "sh", "-c", shlex.join(map(str, change)))

        self.an("verify", "run.pcrec")
        self.assertEqual(self.rows("SELECT pid, comm, device, engine, busy_ns FROM gpu_totals",
                                   "run.pcrec"),
                         [(4321, "game", gpu.name, "gfx", LAST_NS - FIRST_NS)])
        self.assertEqual(self.value("SELECT DISTINCT resident_bytes FROM gpu_memory", "run.pcrec"),
                         RESIDENT_KIB * 1024)
        self.assertEqual(self.value("SELECT DISTINCT value FROM sensors WHERE name LIKE '%energy'",
                                    "run.pcrec"), ENERGY)

    def test_the_target_packs_and_reads_the_fixtures_as_x86_does(self):
        """The text form is lossless, so equal dumps give equal answers to any query."""
        query = "SELECT * FROM summary ORDER BY phase, subject, metric"
        for fixture in [FIXTURES / "two-pastes.txt", *sorted(FIXTURES.glob("*.pcrec"))]:
            with self.subTest(fixture.name):
                text = self.an("dump", fixture).stdout
                packed = self.new_name(".pcrec")
                self.emulate("pcap-an", "pack", self.write(text), "-o", packed)
                self.assertEqual(self.an("dump", packed).stdout, text)
                here = self.an("sql", "--csv", query, packed).stdout
                self.assertEqual(self.emulate("pcap-an", "sql", "--csv", query, fixture).stdout,
                                 here)


class Arm64(Portability, Case):
    target = TARGETS["arm64"]


class Armhf(Portability, Case):
    target = TARGETS["armhf"]


class S390x(Portability, Case):
    target = TARGETS["s390x"]

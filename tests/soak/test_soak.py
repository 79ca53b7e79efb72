"""Two million samples while clients come and go. A preloaded clock makes 1 ms pass in 20 us."""
import itertools
import os
import re
import resource
import time

from tests.gpu_tree import Gpu, Process
from tests.support import AN, REC, Case, preload, tool

SAMPLES = 2_000_000
SQLITE_CACHE_BYTES = 8 << 20
SLACK_KIB = 1024


class Soak(Case):
    def samples(self):
        found = re.search(r"gpu +(\d+) samples", self.an("info", "run", status=None).stdout)
        return int(found[1]) if found else 0

    def import_peak_kib(self, path):
        """The low limit makes a leak of descriptors fail too. It leaves room for SQLite, which may
        need two for each sort in a statement."""
        self.run_program(tool("measure"), "usage", AN, "import", path, "-o", f"{path}.db",
                         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
        cpu_us, _, peak_kib = map(int, (self.dir / "usage").read_text().split())
        # An import takes under 10 s. If its cost grew with samples times clients, it would
        # take minutes.
        self.assertLess(cpu_us, 60e6)
        return peak_kib

    def test_memory_and_descriptors_do_not_grow_with_the_length_of_the_run(self):
        tree = self.tree()
        gpu, alive, looks = Gpu(tree), [], []
        recorder = self.start(REC, "--root", tree.path, "-s", "gpu", "-i", "1ms", "-o", "run",
                              env=preload("fast_clock"))
        for pid in itertools.count(1000):
            alive.append(Process(tree, pid, f"job{pid % 7}").open(3, gpu, gpu.fdinfo(pid)))
            for process in alive:
                process.update(3, gpu.fdinfo(process.pid, {
                    "drm-engine-gfx": f"{(pid - process.pid) * 1000} ns",
                    "drm-total-vram": f"{pid % 100} MiB"}))
            if len(alive) > 2:
                alive.pop(0).exit()
            time.sleep(0.005)
            if pid % 500 == 499:
                with open(f"/proc/{recorder.pid}/status") as status:
                    rss_kib = int(re.search(r"VmRSS:\s+(\d+)", status.read())[1])
                looks.append((rss_kib, len(os.listdir(f"/proc/{recorder.pid}/fd"))))
                if self.samples() >= SAMPLES:
                    break
        recorder.terminate()
        self.assertEqual(recorder.wait(), 0)

        early, late = looks[:len(looks) // 3 + 1], looks[len(looks) // 3 + 1:]
        self.assertLess(max(late)[0], max(early)[0] + SLACK_KIB, looks)
        self.assertLess(max(count for _, count in looks), 40, looks)
        whole_kib = self.import_peak_kib("run")
        [(duration_ns, clients)] = self.rows(
            "SELECT duration_ns, (SELECT count(*) FROM gpu_clients) FROM recordings", "run.db")
        self.assertGreater(clients, 1000)
        self.an("cut", "run", "--to", f"{duration_ns // 2}ns", "-o", "half")
        half_kib = self.import_peak_kib("half")
        # Memory grows until SQLite's cache is full, so even the half must be larger than that.
        self.assertGreater((self.dir / "half.db").stat().st_size, 1.5 * SQLITE_CACHE_BYTES)
        self.assertLess(whole_kib, half_kib + SLACK_KIB)
        print(f"     recorder KiB and descriptors, first and last: {looks[0]}, {looks[-1]}; "
              f"{clients} clients; import KiB, half and whole: {half_kib}, {whole_kib}")

    def test_the_memory_of_an_import_does_not_grow_with_ten_times_the_clients(self):
        """On synthetic recordings, as a live run's number of clients varies with the machine."""
        peaks_kib = []
        for clients in (5_000, 50_000):
            path, busy_ns = self.synthesized("-c", 2, "-d", clients, "-s", clients)
            peaks_kib.append(self.import_peak_kib(path))
            self.assertEqual(
                self.rows("SELECT count(DISTINCT client), sum(busy_ns) FROM gpu_totals "
                          "WHERE pid IS NOT NULL", f"{path}.db"),
                [(clients + 2, busy_ns)])
        self.assertLess(peaks_kib[1], peaks_kib[0] + SLACK_KIB)
        print(f"     import KiB, 5,000 and 50,000 clients: {peaks_kib}")

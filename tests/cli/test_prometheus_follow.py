"""export --prometheus --follow, on a pipe and on the ring of a real recorder."""
import signal
import subprocess

from tests.planted import busy_ns, packed, run_text
from tests.prometheus.exposition import BUSY, ExportCase
from tests.support import AN, FIXTURES, REC, preload, wait_for

UP = "pcrec_recorder_up"


class Follow(ExportCase):
    def follow(self, source, **options):
        # On this clock, the time between updates and the time until staleness are short.
        return self.start(AN, "export", source, "--prometheus", self.file, "--follow",
                          env=preload("fast_clock"), **options)

    def wait_until(self, name, expected):
        wait_for(lambda: self.read().total(name) == expected, f"{name} to be {expected}")

    def test_a_pipe_is_counted_to_its_end(self):
        recording = packed(self, run_text(200))
        exporter = self.follow("-", stdin=subprocess.PIPE)
        for start, end in (0, 90), (90, 200):
            self.an("cut", recording, "--from", start, "--to", end, "-o", "-",
                    stdout=exporter.stdin)
            self.wait_until(BUSY, sum(map(busy_ns, range(end))) / 1e9)
        exporter.stdin.close()
        self.assertEqual(exporter.wait(30), 0)

    def test_a_recorder_that_stops_is_stale_and_its_successor_is_followed(self):
        tree = self.tree()

        def record(level):
            tree.file("sys/level", f"{level}\n")
            return self.start(REC, "--root", tree.path, "-s", "none", "-f", "/sys/level",
                              "--ring", "1M", "-o", "ring")
        (self.dir / "ring").mkdir()
        exporter = self.follow("ring")
        self.wait_until(UP, 0)
        recorder = record(5)
        self.wait_until("pcrec_file_value", 5)
        recorder.kill()
        recorder.wait()
        self.wait_until(UP, 0)
        self.wait_until("pcrec_file_value", None)
        record(7)
        self.wait_until("pcrec_file_value", 7)
        self.wait_until(UP, 1)
        exporter.send_signal(signal.SIGTERM)
        self.assertEqual((exporter.wait(30), exporter.stderr.read()),
                         (0, b"pcap-an: waiting for a recording in ring\n"))
        self.assertEqual(list(self.dir.glob("pcrec.prom*")), [self.file])

    def test_what_cannot_be_followed_is_refused(self):
        source = FIXTURES / "hang.pcrec"
        for arguments, words in (([source, source], "one ring"), ([source, "--to", "5s"], "--to"),
                                 (["missing"], "missing")):
            self.assertRefused(self.an("export", *arguments, "--prometheus", self.file, "--follow",
                                       status=2), words)
        self.assertFalse(self.file.exists())

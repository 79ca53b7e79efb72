"""export --prometheus --follow, on a pipe and on the ring of a real recorder."""
import os
import signal
import subprocess
import time

from tests.planted import packed, run_text
from tests.prometheus.exposition import BUSY, ExportCase, planted_s
from tests.support import AN, FIXTURES, REC, preload, wait_for

UP = "pcrec_recorder_up"
WHEN_STALE = {UP, "pcrec_last_sample_timestamp_seconds", "pcrec_recorded_seconds_total",
              "pcrec_finding"}


class Follow(ExportCase):
    def follow(self, source, **options):
        return self.start(AN, "export", source, "--prometheus", self.file, "--follow", **options)

    def wait_until(self, name, expected):
        wait_for(lambda: self.read().total(name) == expected, f"{name} to be {expected}")

    def test_a_pipe_is_counted_to_its_end(self):
        recording = packed(self, run_text(200))
        exporter = self.follow("-", stdin=subprocess.PIPE)
        self.an("cut", recording, "--to", 90, "-o", "-", stdout=exporter.stdin)
        self.wait_until(BUSY, planted_s(0, 90))
        self.an("cut", recording, "--from", 90, "-o", "-", stdout=exporter.stdin)
        exporter.stdin.close()
        self.assertEqual(exporter.wait(30), 0)
        self.assertEqual(self.read().total(BUSY), planted_s(0, 200))

    def test_an_old_recording_shows_its_findings_and_no_figure(self):
        self.follow(FIXTURES / "hang.pcrec")
        self.assertEqual({name for name, _ in wait_for(self.read, "the first update")}, WHEN_STALE)

    def test_an_exporter_that_is_stopped_leaves_no_figure_and_loses_none(self):
        recording = packed(self, run_text(20))
        exporter = self.follow("-", stdin=subprocess.PIPE)
        exporter.stdin.write(recording.read_bytes())
        exporter.stdin.flush()
        self.wait_until(BUSY, planted_s(0, 20))
        exporter.terminate()
        self.assertEqual(exporter.wait(30), 0)
        self.assertLessEqual({name for name, _ in self.read()}, WHEN_STALE)
        self.assertAlmostEqual(self.export(self.write(run_text(1, run="2" * 32))).total(BUSY),
                               planted_s(0, 20) + planted_s(0, 1))

    def test_a_recorder_that_stops_is_stale_and_its_successor_is_followed(self):
        tree = self.tree()

        def record(level):
            tree.file("sys/level", f"{level}\n")
            return self.start(REC, "--root", tree.path, "-s", "none", "-f", "/sys/level",
                              "--ring", "1M", "-o", "ring")
        (self.dir / "ring").mkdir()
        # On this clock, the time between updates and the time until staleness are short.
        exporter = self.follow("ring", env=preload("fast_clock"))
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
        self.assertEqual(self.read().total(UP), 0)
        self.assertEqual(list(self.dir.glob("pcrec.prom*")), [self.file])

    def test_a_recorder_that_hangs_already_is_stale_from_the_start(self):
        recorder = self.start(REC, "-s", "none", "-f", "/proc/uptime", "-o", "run")
        wait_for(lambda: " samples" in self.an("info", "run", status=None).stdout, "a sample")
        recorder.send_signal(signal.SIGSTOP)
        os.waitpid(recorder.pid, os.WUNTRACED)
        os.utime(self.dir / "run", (time.time() - 60,) * 2)
        self.follow("run")
        self.assertEqual(wait_for(self.read, "the first update").total(UP), 0)
        recorder.send_signal(signal.SIGCONT)
        self.wait_until(UP, 1)

    def test_what_cannot_be_followed_is_refused(self):
        source = FIXTURES / "hang.pcrec"
        for arguments, words in (([source, source], "one ring"), ([source, "--to", "5s"], "--to"),
                                 (["missing"], "missing")):
            self.assertRefused(self.an("export", *arguments, "--prometheus", self.file, "--follow",
                                       status=2), words)
        self.assertFalse(self.file.exists())

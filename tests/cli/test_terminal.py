"""What the programs show on a terminal: progress, unless it would disturb other output."""
import contextlib
import fcntl
import os
import pty
import re
import struct
import termios

from tests.stepped import SteppedRecorder
from tests.support import AN, REC, Case, preload

CLEAR = "\r\x1b[K"


class Terminal(Case):
    def shown_by(self, start):
        """Calls start() with Popen's options for a terminal of 60 columns. Returns the output."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
        start(stdout=theirs, stderr=theirs, start_new_session=True,
              preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0))
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # EIO, once the last writer has closed the terminal
            while data := os.read(ours, 4096):
                shown += data
        return shown.decode().replace("\r\n", "\n")

    def show(self, *args, foreground=True, env=None):
        if not foreground:
            args = "sh", "-c", 'set -m; "$@" & wait $!', "sh", *args
        return self.shown_by(lambda **options: self.start(*args, env=env, **options))

    def long_recording(self):
        """Progress shows after 1 s, which is 20 ms on the fast clock. Reading this takes longer."""
        return self.synthesized("-d", 10000, "-c", 12)[0]

    def test_the_recorder_shows_time_clients_and_size_and_then_what_to_run(self):
        shown = self.shown_by(lambda **options: SteppedRecorder(
            self, "--root", self.tree().path, "-d", "3", output="run", **options).wait())
        first, *_, last = shown.split(CLEAR)
        self.assertRegex(first, r"^pcap-rec: \d+ s, 0 GPU clients, \d+ B \(Ctrl-C stops\)$")
        self.assertRegex(last, r"^pcap-rec: recorded .* B. Next: pcap-an run\n$")

    def test_a_recorder_in_the_background_shows_no_progress(self):
        shown = self.show(REC, "--root", self.tree().path, "-d", "0.1", foreground=False)
        self.assertRegex(shown, "^pcap-rec: recorded ")

    def test_the_recorder_refuses_to_write_a_recording_to_a_terminal(self):
        self.assertIn("binary", self.show(REC, "--root", self.tree().path, "-o-"))

    def test_the_list_of_sources_is_wrapped_to_the_terminal_s_width(self):
        args = REC, "--root", self.tree().path, "--list"
        shown = self.show(*args)
        self.assertLessEqual(max(map(len, shown.splitlines())), 60)
        self.assertEqual(shown.split(), self.run_program(*args).stdout.split())

    def test_an_import_shows_one_percentage_for_all_runs_and_clears_it_at_the_end(self):
        shown = self.show(AN, "import", self.record("--root", self.tree().path, "-d", "1ms"),
                          self.long_recording(), "-o", "db", env=preload("fast_clock"))
        shares = [int(share) for share in re.findall(r"pcap-an: reading, (\d+) %", shown)]
        self.assertEqual(shares, sorted(shares))
        self.assertTrue(shares and shares[-1] <= 100 and shown.endswith(CLEAR), shown)

    def test_a_dump_into_a_pager_shows_no_progress(self):
        pipeline = '"$@" | { read -r line; sleep 0.1; head -c 500000 >/dev/null; }'
        shown = self.show("sh", "-c", pipeline, "sh", AN, "dump", self.long_recording(),
                          env=preload("fast_clock"))
        self.assertEqual(shown, "")

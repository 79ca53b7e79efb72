"""What the programs show on a terminal: progress, and only where it disturbs nothing."""
import contextlib
import fcntl
import os
import pty
import re
import signal
import struct
import termios
import time

from tests.support import AN, REC, Case, wait_for

CLEAR = "\r\x1b[K"


class Terminal(Case):
    def show(self, *args, foreground=True, pause=False):
        """What a terminal of 60 columns gets. With `pause`, the program's work takes over 1 s."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
        if not foreground:
            args = "sh", "-c", 'set -m; "$@" & wait $!', "sh", *args
        process = self.start(*args, stdout=theirs, stderr=theirs, start_new_session=True,
                             preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0))
        os.close(theirs)
        if pause:
            self.pause(process)
        shown = b""
        with contextlib.suppress(OSError):  # a terminal's way to end
            while data := os.read(ours, 4096):
                shown += data
        process.wait()
        return shown.decode().replace("\r\n", "\n")

    def pause(self, process):
        def has_written():
            with open(f"/proc/{process.pid}/io") as counts:
                return int(counts.readlines()[1].split()[1])

        wait_for(has_written, "the work to start")
        process.send_signal(signal.SIGSTOP)
        time.sleep(1.1)
        process.send_signal(signal.SIGCONT)

    def long_recording(self):
        return self.synthesized("-d", 10000, "-c", 12)[0]

    def test_the_recorder_shows_time_clients_and_size_and_then_what_to_run(self):
        shown = self.show(REC, "--root", self.tree().path, "-d", "3", "-o", "run")
        first, *_, last = shown.split(CLEAR)
        self.assertRegex(first, r"^pcap-rec: \d+ s, 0 GPU clients, \d+ B \(Ctrl-C stops\)$")
        self.assertRegex(last, r"^pcap-rec: recorded .* B. Next: pcap-an run\n$")

    def test_in_the_background_it_leaves_the_prompt_alone(self):
        shown = self.show(REC, "--root", self.tree().path, "-d", "0.1", foreground=False)
        self.assertRegex(shown, "^pcap-rec: recorded ")

    def test_a_terminal_gets_no_binary(self):
        self.assertIn("binary", self.show(REC, "--root", self.tree().path, "-o-"))

    def test_the_list_of_sources_fits(self):
        args = REC, "--root", self.tree().path, "--list"
        shown = self.show(*args)
        self.assertLessEqual(max(map(len, shown.splitlines())), 60)
        self.assertEqual(shown.split(), self.run_program(*args).stdout.split())

    def test_an_import_shows_its_share_of_all_runs_and_clears_it(self):
        shown = self.show(AN, "import", self.record("--root", self.tree().path, "-d", "1ms"),
                          self.long_recording(), "-o", "db", pause=True)
        shares = [int(share) for share in re.findall(r"pcap-an: reading, (\d+) %", shown)]
        self.assertEqual(shares, sorted(shares))
        self.assertTrue(shares and shares[-1] <= 100 and shown.endswith(CLEAR), shown)

    def test_a_dump_into_a_pager_shows_none(self):
        pipeline = '"$@" | { read -r line; sleep 1.1; head -c 500000 >/dev/null; }'
        shown = self.show("sh", "-c", pipeline, "sh", AN, "dump", self.long_recording())
        self.assertEqual(shown, "")

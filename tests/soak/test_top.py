"""`top` follows three synthetic days that come through a pipe, with a new client every minute."""
import fcntl
import os
import re
import struct
import termios
from pathlib import Path

from tests.support import AN, Case, wait_for
from tests.terminal import Terminal, needs_tmux, shell_words
from tests.top_screen import CHUNK, pid_of_top, temporary_bytes

MINUTES = 3 * 24 * 60
MINUTES_PER_SCREEN = 30
SLACK_KIB = 1024


def unread_bytes(pipe):
    return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0]


@needs_tmux
class Days(Case):
    def test_memory_descriptors_and_temporary_files_stop_growing(self):
        path, _ = self.synthesized("-d", MINUTES * 60, "-s", MINUTES)
        minutes = [CHUNK + chunk for chunk in path.read_bytes().split(CHUNK)[1:]]
        self.assertGreater(path.stat().st_size, 85 << 20)
        os.mkfifo(self.dir / "pipe")
        terminal = Terminal(self, shell_words(AN, "top", "-") + " <pipe")
        pipe = self.enterContext(open(self.dir / "pipe", "wb", buffering=0))
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        pipe.write(minutes[0])
        terminal.wait_for("LIVE")
        pid, looks = pid_of_top(terminal), []
        for start in range(1, len(minutes), MINUTES_PER_SCREEN):
            pipe.write(b"".join(minutes[start:start + MINUTES_PER_SCREEN]))
            # It draws a screen before it reads on.
            wait_for(lambda: not unread_bytes(pipe), "top to read the pipe")
            status = Path(f"/proc/{pid}/status").read_text()
            looks.append((int(re.search(r"VmRSS:\s+(\d+)", status)[1]),
                          len(os.listdir(f"/proc/{pid}/fd")), temporary_bytes(pid)))
        terminal.wait_for("ENDED", "72 h")

        rss_kib, descriptors, kept = zip(*looks)
        first_day_kib = max(rss_kib[:len(looks) // 3])
        self.assertLess(max(rss_kib), first_day_kib + SLACK_KIB)
        self.assertLess(max(descriptors), 64)
        self.assertTrue(60 << 20 < max(kept) < 80 << 20, max(kept))
        print(f"     top's KiB on the first day and on all: {first_day_kib}, {max(rss_kib)}; "
              f"at most {max(descriptors)} descriptors and {max(kept) >> 20} MiB of files")

"""Runs pcap-rec on a clock that only the test moves. docs/testing.md explains its use.

tests/shims/stepped_clock.c replaces the clocks inside the recorder. This file moves them from one
deadline to the next, and after each move waits until every thread of the recorder sleeps again.
"""
import os
import re
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

from tests.support import MS, REC, SECOND, preload

NEVER = 2**63 - 1
PATIENCE_S = 60  # of real time, before a recorder that hangs fails its test
CREDENTIALS = struct.Struct("3i")


def sleeping_threads(pids):
    """Each thread's counts of context switches, or None if one of the threads is not asleep."""
    counts = {}
    try:
        for pid in pids:
            for tid in os.listdir(f"/proc/{pid}/task"):
                status = Path(f"/proc/{pid}/task/{tid}/status").read_bytes()
                if b"\nState:\tS" not in status:
                    return None
                counts[tid] = re.findall(rb"ctxt_switches:\t(\d+)", status)
    except (FileNotFoundError, ProcessLookupError):
        return None
    return counts


def all_asleep(pids):
    """Looks twice, as a thread may wake one that was already looked at, and then sleep itself."""
    first = sleeping_threads(pids)
    return first is not None and first == sleeping_threads(pids)


class SteppedRecorder:
    """A running pcap-rec. It has taken its first sample, and is at rest between any two calls.

    `path` is its output, `process` its Popen, and `t_ns` the time since its start.
    """

    def __init__(self, case, *args, output=None, env=None, wrapper=(), boot_ns=1000 * SECOND,
                 **options):
        """`args` are the recorder's, without -o. `env` may preload other shims. `wrapper` is a
        command that runs the recorder. `boot_ns` is the time since boot at which the run starts.
        The other options go to Popen."""
        self.case, self.boot_ns, self.t_ns = case, boot_ns, 0
        self.path = output or case.new_name(".pcrec")
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        case.enterContext(self.channel).settimeout(PATIENCE_S)
        self.channel.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        with theirs:
            ours = preload("stepped_clock", STEPPED_CLOCK=str(theirs.fileno()))
            # Last, so that the other shims' calls to the clock reach it.
            shims = f"{(env or {}).get('LD_PRELOAD', '')} {ours['LD_PRELOAD']}"
            self.process = case.start(
                *wrapper, REC, "-o", self.path, *args,
                env=(env or {}) | ours | dict(LD_PRELOAD=shims),
                pass_fds=[theirs.fileno(), *options.pop("pass_fds", ())], **options)
        self.pid = self.process.pid
        self._set_time(0)
        self._wait_for_rest()

    def step(self, ns):
        """Lets time pass. The recorder meets each deadline on the way, the last instant's too."""
        end_ns = self.t_ns + ns
        while self.t_ns < end_ns:
            self._wait_for_rest()
            self._set_time(min(self._next_deadline_ns(), end_ns))
        self._wait_for_rest()

    def jump(self, ns):
        """Lets time pass at once, as if the recorder had not been scheduled: it is then late."""
        self._wait_for_rest()
        self._set_time(self.t_ns + ns)
        self._wait_for_rest()

    def mark(self, text="step"):
        """Sets a mark 1 ms from now, which also takes a sample. Returns the mark's time."""
        # The recorder dates a mark 1 ns after it hears of it.
        self.step(MS - 1)
        mark_ns = self.t_ns + 1
        self.request("--mark", text)
        self.step(1)
        return mark_ns

    def request(self, *args):
        """Runs `pcap-rec -o PATH ARGS`, as for --work or --save. Time passes only if the recorder
        needs it to answer."""
        # LeakSanitizer sleeps at exit, which would look like a wait for the recorder.
        client = self.case.start(REC, "-o", self.path, *args,
                                 env=dict(os.environ, ASAN_OPTIONS="detect_leaks=0"))
        self._run_until_exit(client)
        with client:
            self.case.assertEqual(client.returncode, 0, client.stderr.read())
        self._wait_for_rest()

    def stop(self, status=0):
        """Ends the run with SIGTERM 1 ms from now, and checks the exit status. Returns `path`."""
        self.step(MS - 1)
        if self.process.poll() is None:
            os.kill(self.pid, signal.SIGTERM)
        return self.wait(status)

    def wait(self, status=0):
        """Lets time pass until the recorder exits by itself, as with -d. Returns `path`, and
        leaves the recorder's messages in `stderr`."""
        self._run_until_exit(self.process)
        self.stderr = os.fsdecode(self.process.communicate()[1] or b"")
        self.case.assertEqual(self.process.returncode, status, self.stderr)
        return self.path

    def _set_time(self, t_ns):
        """Returns the recorder's next deadline, which is NEVER once it has exited."""
        self.t_ns = t_ns
        try:
            self.channel.send(struct.pack("q", self.boot_ns + t_ns))
            answer, extra, *_ = self.channel.recvmsg(8, socket.CMSG_SPACE(CREDENTIALS.size))
        except ConnectionError:
            return NEVER
        if not answer:
            return NEVER
        # The sender is the recorder itself, also where `process` is a wrapper.
        self.pid = CREDENTIALS.unpack(extra[0][2])[0]
        [next_ns] = struct.unpack("q", answer)
        return next_ns if next_ns == NEVER else next_ns - self.boot_ns

    def _next_deadline_ns(self):
        return self._set_time(self.t_ns)

    def _wait_for_rest(self, process=None):
        """Waits until the recorder and `process` both sleep, or until `process` exits."""
        process = process or self.process
        give_up = time.monotonic() + PATIENCE_S
        while process.poll() is None and not all_asleep({self.pid, process.pid}):
            self.case.assertLess(time.monotonic(), give_up, "the recorder does not come to rest")
            time.sleep(0.0001)

    def _run_until_exit(self, process):
        give_up = time.monotonic() + PATIENCE_S
        self._wait_for_rest(process)
        while process.poll() is None:
            if time.monotonic() > give_up:
                raise subprocess.TimeoutExpired(process.args, PATIENCE_S)
            if (next_ns := self._next_deadline_ns()) != NEVER:
                self._set_time(next_ns)
            self._wait_for_rest(process)

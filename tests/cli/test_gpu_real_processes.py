"""How the gpu source finds the clients of real processes, in this machine's /proc."""
import os
import resource
import signal
import socket
import subprocess
import sys
import time

from tests.gpu_recording import Recorder, Recording, record_as_nobody
from tests.gpu_tree import start_crowd
from tests.support import MS, SECOND, Case, needs_root, wait_for

HOLDER = """
import ctypes, os, queue, resource, signal, socket, sys, threading
def serve():
    for line in sys.stdin:
        print(eval(line), flush=True)
    os._exit(0)
def become_daemon():
    threading.Thread(target=serve).start()
    print(None, flush=True)
    ctypes.CDLL(None).pthread_exit(0)
def hold():
    return os.open(sys.argv[1], os.O_PATH)
def hold_in_lone_thread():
    answers = queue.Queue()
    def run():
        ctypes.CDLL(None).unshare(0x400)  # CLONE_FILES
        answers.put((threading.get_native_id(), hold()))
        threading.Event().wait()
    threading.Thread(target=run, daemon=True).start()
    return answers.get()
def hold_in_orphan():
    reader, writer = os.pipe()
    if not os.fork():
        if not os.fork():
            os.write(writer, b"%d, %d" % (os.getpid(), hold()))
            signal.pause()
        os._exit(0)
    os.wait()
    return eval(os.read(reader, 99))
def open_many():
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    for _ in range(2000):
        os.dup(0)
def receive(fd):
    with socket.socket(fileno=fd) as channel:
        return socket.recv_fds(channel, 1, 1)[1][0]
serve()
"""


def limit_descriptors(pid, soft, hard=None):
    hard = hard or resource.prlimit(pid, resource.RLIMIT_NOFILE)[1]
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (soft, hard))


class ThisMachine(Case):
    """Real processes in the real /proc, which hold a DRM node open with O_PATH.

    That needs no driver. Such an open raises no inotify event, and its fdinfo has no client id.
    """

    def recorder(self, *args, **options):
        return Recorder(self, *args, boot_ns=time.clock_gettime_ns(time.CLOCK_BOOTTIME), **options)

    def step_while_running(self, recorder, ask, ns):
        """Makes a holder use some CPU time in each 100 ms, so that it never looks idle."""
        for _ in range(ns // (100 * MS)):
            ask("0")
            recorder.step(100 * MS)

    def holder(self, node, **options):
        """Starts HOLDER. Returns its pid, and a function that evaluates an expression in it."""
        process = self.start(sys.executable, "-c", HOLDER, node, stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE, text=True, **options)

        def ask(expression):
            print(expression, file=process.stdin, flush=True)
            return eval(process.stdout.readline())

        ask("0")
        return process.pid, ask

    def assertFoundBy(self, recording, pid, fd, t):
        self.assertLessEqual(recording.of(f"/proc/{pid}/fd/{fd}")[0].t, t)

    def test_holders_without_an_open_event_are_found_within_a_second_at_any_interval(self):
        _, node = start_crowd(self, 360, 4)
        ours, theirs = map(self.enterContext, socket.socketpair())
        opener, ask_opener = self.holder(node)
        receiver, ask_receiver = self.holder(node, pass_fds=[theirs.fileno()])
        recorder = self.recorder("-i", "10s")
        opened = ask_opener("hold()")
        passed = os.open(node, os.O_PATH)
        socket.send_fds(ours, [b"x"], [passed])
        os.close(passed)
        received = ask_receiver(f"receive({theirs.fileno()})")
        late, ask_late = self.holder(node)
        expected = {(opener, opened), (receiver, received), (late, ask_late("hold()"))}
        recorder.mark("held")
        recorder.step(SECOND)
        recording = recorder.stop()

        self.assertLessEqual(expected, recording.holders())
        for pid, fd in expected:
            self.assertFoundBy(recording, pid, fd, recording.marks["held"] + 0.9)

    def check_swaps_show_within_ten_seconds(self, *args, **options):
        """A running process replaces descriptors, so their number gives no hint of the change.
        Before Linux 6.2 that holds for any open. With 2,000 descriptors, the process is walked as
        seldom as any process is. The swaps go on for 12 s, so one comes just after a walk."""
        _, node = start_crowd(self, 0, 0)
        pid, ask = self.holder(node)
        ask("open_many()")
        recorder = self.recorder("-p", pid, *args, **options)
        for fd in range(100, 160):
            ask(f"os.close(os.dup2(new := hold(), {fd}) and new)")
            recorder.mark(fd)
            self.step_while_running(recorder, ask, 200 * MS)
        self.step_while_running(recorder, ask, 10 * SECOND)
        recording = recorder.stop()
        for fd in range(100, 160):
            self.assertFoundBy(recording, pid, fd, recording.marks[str(fd)] + 9.9)

    def test_a_replaced_descriptor_is_found_within_ten_seconds(self):
        self.check_swaps_show_within_ten_seconds()

    def test_a_first_client_is_found_though_the_number_of_descriptors_stays_the_same(self):
        """Each process has been walked more than once, so the recorder knows its descriptors."""
        _, node = start_crowd(self, 0, 0)
        for fd in (50, 51):
            with self.subTest(client=fd, closed=50):
                pid, ask = self.holder(node)
                ask("os.dup2(0, 50)")
                recorder = self.recorder("-p", pid)
                self.step_while_running(recorder, ask, 2 * SECOND)
                ask(f"os.close(50) or os.close(os.dup2(new := hold(), {fd}) and new)")
                recorder.mark("swapped")
                self.step_while_running(recorder, ask, 10 * SECOND)
                recording = recorder.stop()
                self.assertFoundBy(recording, pid, fd, recording.marks["swapped"] + 9.9)

    def test_cpu_time_of_a_real_holder_is_read_afresh_until_it_exits(self):
        _, node = start_crowd(self, 0, 0)
        pid, ask = self.holder(node)
        ask("hold()")
        recorder = self.recorder("-s", "system", "-p", os.getpid())
        used_s = "sum(os.times()[:2])"
        start_s = ask(used_s)
        for second in (1, 2):
            ask(f"any({used_s} > {start_s + second / 5} for _ in iter(int, 1))")
            end_s = ask(used_s)
            recorder.step(1100 * MS)
        os.kill(pid, signal.SIGKILL)
        recorder.step(2 * SECOND)
        self.assertNotIn(f"/proc/{pid}/stat", [
            os.readlink(link) for link in os.scandir(f"/proc/{recorder.process.pid}/fd")])
        self.assertAlmostEqual(self.value("SELECT sum(cpu_ns) / 1e9 FROM process_usage",
                                          recorder.stop().path), end_s - start_s, delta=0.03)

    def test_no_file_of_the_source_system_is_kept_open_if_descriptors_are_scarce(self):
        crowd, _ = start_crowd(self, 100, 5, clients=100)
        fillers = [os.open(os.devnull, os.O_RDONLY) for _ in range(900)]
        for fd in fillers:
            self.addCleanup(os.close, fd)
        recorder = self.recorder("-s", "system", "-p", crowd.pid, pass_fds=fillers,
                                 preexec_fn=lambda: limit_descriptors(0, 1024, 1024))
        recorder.step(2 * SECOND)
        self.assertLess(len(os.listdir(f"/proc/{recorder.process.pid}/fd")), len(fillers) + 30)
        self.assertEqual(self.value("SELECT count(DISTINCT pid) FROM process_usage",
                                    recorder.stop().path), 100)

    def other_pid_namespace(self):
        wrapper = ["unshare", "--pid", "--fork", "--kill-child"]
        if self.run_program(*wrapper, "true", status=None).returncode:
            self.skipTest("cannot make a pid namespace")
        return wrapper

    def test_a_replaced_descriptor_is_found_within_ten_seconds_from_another_pid_namespace(self):
        self.check_swaps_show_within_ten_seconds(wrapper=self.other_pid_namespace())

    def test_clients_without_ids_are_told_apart_by_open_file(self):
        _, node = start_crowd(self, 0, 0)
        shared = os.open(node, os.O_PATH)
        self.addCleanup(os.close, shared)
        pid, ask = self.holder(node, pass_fds=[shared])
        own = ask("hold()")
        copy = ask(f"os.dup({own})")
        recorder = self.recorder("-p", os.getpid())
        ask(f"os.close({copy}) or hold()")
        recording = recorder.stop()

        number = recording.file_number
        self.assertEqual(number(os.getpid(), shared), number(pid, shared))
        self.assertEqual(number(pid, own), number(pid, copy))
        self.assertEqual(self.rows("SELECT count(*) FROM gpu_holders GROUP BY client ORDER BY 1",
                                   recording.path), [(1,), (2,), (2,)])

    def test_a_copy_joins_its_client_though_the_first_holder_has_left_unnoticed(self):
        _, node = start_crowd(self, 0, 0)
        shared = os.open(node, os.O_PATH)
        (_, ask_first), (pid, ask) = (self.holder(node, pass_fds=[shared]) for _ in range(2))
        os.close(shared)
        ask_first("open_many()")
        recorder = self.recorder("-p", os.getpid(), "-i", "1h")
        # The recorder allows each process one early walk. Use that up, so the close goes unseen.
        self.step_while_running(recorder, ask_first, 2 * SECOND)
        ask_first(f"os.dup2(0, {shared})")
        copy = ask(f"os.dup({shared})")
        self.step_while_running(recorder, ask_first, SECOND)
        recording = recorder.stop()
        self.assertEqual(recording.file_number(pid, copy), recording.file_number(pid, shared))

    def test_a_process_is_still_followed_after_its_main_thread_exits(self):
        _, node = start_crowd(self, 0, 0)
        pid, ask = self.holder(node)
        before = ask("hold()")
        recorder = self.recorder("-p", pid)
        ask("ctypes.CDLL('libgcc_s.so.1') and become_daemon()")
        wait_for(lambda: not os.listdir(f"/proc/{pid}/fd"), "the main thread to exit")
        recorder.mark()
        after = ask("hold()")
        recording = recorder.stop()
        for fd in (before, after):
            self.assertEqual(recording.kinds(f"/proc/{pid}/fd/{fd}"), ["note"])

    def check_lone_threads_are_searched(self, **options):
        """The main thread gets as many descriptors as the first lone thread has."""
        _, node = start_crowd(self, 0, 0)
        pid, ask = self.holder(node)
        ask("threading.Thread(target=threading.Event().wait, daemon=True).start()")
        before = ask("hold_in_lone_thread()")
        ask("os.dup(0)")
        recorder = self.recorder("-p", pid, **options)
        during = ask("hold_in_lone_thread()")
        self.step_while_running(recorder, ask, 6 * SECOND)
        recording = recorder.stop()

        self.assertEqual(recording.holders(), {before, during})
        self.assertFoundBy(recording, *before, 0)
        self.assertFoundBy(recording, *during, 5.9)
        self.an("cut", recording.path, "--redact", "-o", redacted := self.new_name(".pcrec"))
        for path in recording.path, redacted:
            self.assertEqual(self.rows("SELECT pid, comm NOT NULL FROM gpu_clients", path),
                             [(pid, 1)] * 2)
        return recording

    def test_a_thread_with_its_own_descriptor_table_is_searched(self):
        self.check_lone_threads_are_searched()

    def test_such_a_thread_is_also_searched_from_another_pid_namespace(self):
        recording = self.check_lone_threads_are_searched(wrapper=self.other_pid_namespace())
        self.assertIn("(no kcmp)", " ".join(self.an("report", recording.path).stdout.split()))

    def test_the_pid_option_finds_a_client_that_was_orphaned_before_the_run(self):
        _, node = start_crowd(self, 0, 0)
        pid, ask = self.holder(node, start_new_session=True)
        self.holder(node)[1]("hold()")
        orphan = ask("hold_in_orphan()")
        self.addCleanup(os.kill, orphan[0], signal.SIGKILL)
        self.assertEqual(self.recorder("-p", pid).stop().holders(), {orphan})

    def test_a_wrapped_command_is_seen_and_its_arguments_are_not(self):
        _, node = start_crowd(self, 0, 0)
        program = ("import os, sys; os.open(sys.argv[1], os.O_PATH); "
                   "print(os.getpid(), flush=True); input()")
        recorder = self.recorder("--", sys.executable, "-c", program, node, "secret",
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        pid = int(recorder.process.stdout.readline())
        recorder.step(SECOND)
        recorder.process.communicate(b"\n")
        self.assertEqual(recorder.process.returncode, 0)
        recording = Recording(self, recorder.path)
        self.assertIn((pid, 3), recording.holders())
        self.assertNotIn("secret", recording.text)

    def test_a_low_descriptor_limit_loses_no_client(self):
        crowd, _ = start_crowd(self, 100, 5, clients=100)
        for limit in (24, 100):
            path = self.record("-s", "gpu", "-p", crowd.pid, "-i", "20ms", "-d", "100ms",
                               preexec_fn=lambda: limit_descriptors(0, limit, limit))
            self.assertEqual(self.rows("SELECT count(*), count(DISTINCT last_ns) FROM gpu_clients",
                                       path), [(100, 1)])

    def test_running_out_of_descriptors_is_reported_and_loses_no_client(self):
        """The first limit leaves room if the recorder closes files that it keeps open for speed.
        The second leaves none, which must be reported."""
        _, node = start_crowd(self, 0, 0)
        pid, ask = self.holder(node)
        ask("[hold() for _ in range(30)]")
        recorder = self.recorder("-p", os.getpid(), "-i", "20ms")
        recorder.step(60 * MS)
        in_use = len(os.listdir(f"/proc/{recorder.process.pid}/fd"))
        for limit in (in_use - 10, 5):
            limit_descriptors(recorder.process.pid, limit)
            self.holder(node)[1]("hold()")
            recorder.step(1500 * MS)
        limit_descriptors(recorder.process.pid, 100)
        path = recorder.stop().path

        self.assertEqual(self.rows("SELECT count(*), count(comm), count(DISTINCT last_ns), "
                                   "count(DISTINCT pid) FROM gpu_clients", path), [(32, 32, 1, 3)])
        [(began_ns,)] = self.rows("SELECT t_ns FROM problems WHERE kind = 'unreadable'", path)
        self.assertEqual(self.value(f"SELECT count(*) FROM gpu_clients WHERE first_ns < {began_ns}",
                                    path), 31)

    def test_the_recorder_is_not_a_client(self):
        """That includes its threads, whose ids are among the new pids that it probes."""
        _, node = start_crowd(self, 50, 4)
        fd = os.open(node, os.O_PATH)
        self.addCleanup(os.close, fd)
        recorder = self.recorder(pass_fds=[fd])
        threads = set(map(int, os.listdir(f"/proc/{recorder.process.pid}/task")))
        recorder.step(SECOND)
        holders = recorder.stop().holders()
        self.assertIn((os.getpid(), fd), holders)
        self.assertEqual(threads & {pid for pid, _ in holders}, set())

    @needs_root
    def test_processes_that_cannot_be_read_are_counted(self):
        crowd, _ = start_crowd(self, 7, 4, clients=7)
        recording = record_as_nobody(self, "-p", crowd.pid)
        self.assertEqual(recording.holders(), set())
        self.assertRegex(recording.of("scan")[0].text, r"unreadable: 8\b")

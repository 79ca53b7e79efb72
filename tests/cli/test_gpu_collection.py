"""What the gpu source records, on made-up machines and on this one."""
import os
import re
import resource
import signal
import socket
import subprocess
import sys
import time
from collections import namedtuple

from tests.gpu_tree import ACCEL_MAJOR, Gpu, Process, fdinfo, start_crowd
from tests.stepped import SteppedRecorder
from tests.support import MS, REC, SECOND, Case, needs_root, preload, wait_for

Record = namedtuple("Record", "t between kind name text")
NOBODY = 65534


def busy(ns):
    return {"drm-engine-gfx": f"{ns} ns"}


def cycles(count, total=0):
    return {"drm-cycles-rcs": count, "drm-total-cycles-rcs": 10**9 + total}


def limit_descriptors(pid, soft, hard=None):
    hard = hard or resource.prlimit(pid, resource.RLIMIT_NOFILE)[1]
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (soft, hard))


def record_as_nobody(case, *args):
    program = case.write(REC.read_bytes(), "-pcap-rec")
    program.chmod(0o755)
    case.dir.chmod(0o755)
    done = case.run_program(program, "-s", "gpu", "-d", "10ms", "-o", "-", *args, binary=True,
                            user=NOBODY, group=NOBODY)
    return Recording(case, case.write(done.stdout, ".pcrec"))


class Recording:
    """The gpu records of a finished recording, with the times of its marks, in seconds."""

    def __init__(self, case, path):
        self.path, self.records, self.marks = path, [], {}
        self.text = case.an("dump", path).stdout
        for frame in self.text.split("\n@sample ")[1:]:
            header, *records = frame.split("\n@")
            t, source, *flags = header.split()
            for record in records:
                kind, name, text = re.match(r"(\S+) ?(\S*)(?: at=\S+)?(.*)", record, re.S).groups()
                if kind == "mark":
                    self.marks[text.strip().strip('"')] = float(t[:-1])
                elif source == "gpu" and "carried" not in flags:
                    self.records.append(Record(float(t[:-1]), "between" in flags, kind, name, text))

    def of(self, name):
        return [record for record in self.records if record.name == name]

    def kinds(self, name):
        return [record.kind for record in self.of(name) if record.kind != "same"]

    def readings(self, name, start=0, end=float("inf")):
        return [record.t for record in self.of(name)
                if record.kind in ("file", "same") and start <= record.t < end]

    def holders(self):
        return {tuple(map(int, found.groups())) for record in self.records
                if (found := re.fullmatch(r"/proc/(\d+)/fd/(\d+)", record.name))}

    def file_number(self, pid, fd):
        return re.search(r"file: (\d+)", self.of(f"/proc/{pid}/fd/{fd}")[0].text)[1]


class Recorder(SteppedRecorder):
    """Records the gpu source on the stepped clock, and gives a Recording at the end."""

    def __init__(self, case, *args, **options):
        super().__init__(case, "-s", "gpu", *args, **options)

    def wait(self, status=0):
        return Recording(self.case, super().wait(status))


class MadeUpMachine(Case):
    def setUp(self):
        super().setUp()
        self.root = self.tree()

    def recorder(self, *args, **options):
        return Recorder(self, "--root", self.root.path, *args, **options)

    def brief(self, *args):
        return self.recorder("-i", "10ms", "-d", "50ms", *args).wait()

    def seldom_walked(self, pid):
        """A process with so many descriptors that a routine walk of them comes only every 10 s."""
        process = Process(self.root, pid)
        for fd in range(100, 2100):
            self.root.link(f"{process.path}/fd/{fd}", "/dev/null")
        return process

    def test_a_client_that_is_handed_over_is_followed_at_once(self):
        """Only the link behind the receiver's descriptor changes, not its folder. So the one
        hint that the recorder gets is that the sender has closed the client."""
        gpu = Gpu(self.root)
        sender = Process(self.root, 10).open(3, gpu, gpu.fdinfo(1))
        self.seldom_walked(11).open(3, self.root.place("file"), gpu.fdinfo(1))
        recorder = self.recorder()
        recorder.step(200 * MS)
        self.root.link("file", gpu.nodes[-1])
        sender.close(3)
        recorder.mark()
        recording = recorder.stop()
        self.assertLessEqual(recording.of("/proc/11/fd/3")[0].t, recording.of("/proc/10/fd/3")[1].t)

    def test_a_shared_client_is_read_through_one_holder(self):
        gpu = Gpu(self.root)
        first = Process(self.root, 10).open(3, gpu, gpu.fdinfo(7, busy(0)))
        recorder = self.recorder("-i", "20ms")
        Process(self.root, 11).open(4, gpu.nodes[0], gpu.fdinfo(7, busy(0)))
        recorder.step(60 * MS)
        first.exit()
        recorder.step(60 * MS)
        recording = recorder.stop()

        [left] = [r.t for r in recording.of("/proc/10/fdinfo/3") if r.kind == "gone"]
        self.assertEqual(len(recording.readings("/proc/11/fdinfo/4", end=left)), 1)
        self.assertIn(left, recording.readings("/proc/11/fdinfo/4"))
        self.assertGreater(len(recording.readings("/proc/11/fdinfo/4", start=left)), 1)
        for name in ("stat", "comm", "cgroup"):
            self.assertEqual(recording.kinds(f"/proc/10/{name}"), ["file", "gone"])

    def test_equal_ids_on_two_devices_are_both_read(self):
        gpu = Gpu(self.root, "i915")
        npu = Gpu(self.root, "amdxdna", "0000:c4:00.1", [0], ACCEL_MAJOR)
        self.root.node("dev/null", 1, 3)
        app = Process(self.root, 10).open(3, gpu, gpu.fdinfo(1)).open(4, npu, npu.fdinfo(1))
        app.open(5, self.root.place("dev/null"), gpu.fdinfo(2))
        recording = self.brief()

        self.assertEqual(recording.holders(), {(10, 3), (10, 4)})
        self.assertIn("rdev: 261:0", recording.of("/proc/10/fd/4")[0].text)
        self.assertEqual(*(recording.readings(f"/proc/10/fdinfo/{fd}") for fd in (3, 4)))

    def test_reused_descriptors_and_pids_start_new_clients_and_a_rename_does_not(self):
        gpu = Gpu(self.root)
        reopens, execs, dies = (Process(self.root, pid, "old").open(3, gpu, gpu.fdinfo(pid))
                                for pid in (10, 11, 12))
        recorder = self.recorder("-i", "20ms")
        reopens.update(3, gpu.fdinfo(20))
        execs.rename("new")
        dies.exit()
        Process(self.root, 12, "heir", start=900).open(3, gpu, gpu.fdinfo(21))
        recording = recorder.stop()

        self.assertEqual(recording.kinds("/proc/10/fd/3"), ["note", "gone", "note"])
        self.assertEqual(recording.kinds("/proc/11/fd/3"), ["note"])
        self.assertEqual(recording.kinds("/proc/12/stat"), ["file", "gone", "file"])
        self.assertEqual(self.rows("SELECT client_id, comm FROM gpu_clients ORDER BY 1",
                                   recording.path),
                         [(10, "old"), (11, "new"), (12, "old"), (20, "old"), (21, "heir")])

    def test_a_tree_may_lack_sysfs_stat_or_comm(self):
        self.root.node("dev/node", 226, 128)
        for pid, missing in ((10, "stat"), (11, "comm")):
            Process(self.root, pid, f"no-{missing}").open(3, self.root.place("dev/node"),
                                                          fdinfo("v3d", pid, busy(0)))
            self.root.remove(f"proc/{pid}/{missing}")
        self.assertEqual(self.rows("SELECT comm FROM gpu_clients ORDER BY pid", self.brief().path),
                         [("no-stat",), ("no-comm",)])

    def test_an_fdinfo_that_is_empty_for_one_sample_does_not_split_its_client(self):
        gpu = Gpu(self.root)
        app = Process(self.root, 10).open(3, gpu, gpu.fdinfo(1, busy(1000)))
        recorder = self.recorder("-i", "20ms")
        app.update(3, "", in_place=True)
        recorder.mark()
        app.update(3, gpu.fdinfo(1, busy(5000)), in_place=True)
        path = recorder.stop().path
        self.assertEqual(self.rows("SELECT client, busy_ns FROM gpu_totals", path), [(1, 4000)])

    def test_a_client_whose_fdinfo_cannot_be_read_is_reported(self):
        Process(self.root, 10).open(3, Gpu(self.root), "")
        self.root.link("proc/10/fdinfo/3", "3")
        self.assertIn(("unreadable",), self.rows("SELECT kind FROM problems", self.brief().path))

    @needs_root
    def test_a_client_whose_node_denies_access_is_counted_as_unreadable(self):
        gpu = Gpu(self.root)
        Process(self.root, 10).open(3, gpu, gpu.fdinfo(1))
        Process(self.root, 11).open(3, self.root.place("private/file"), "")
        for folder in ("dev/dri", "private"):
            self.root.place(folder).chmod(0o700)
        recording = record_as_nobody(self, "--root", self.root.path)
        self.assertRegex(recording.of("scan")[0].text, r"unreadable: 1\b")

    def test_a_client_that_replaces_a_briefly_open_file_is_found_in_the_next_sample(self):
        """The folder changes when the file is opened, but not when the client takes its place."""
        gpu = Gpu(self.root)
        app = self.seldom_walked(10)
        recorder = self.recorder("-i", "20ms")
        for fd in range(10):
            app.open(fd, self.root.place(f"file{fd}"), gpu.fdinfo(fd + 1))
            # File times are coarse, so make sure that this change differs from the last.
            os.utime(self.root.place("proc/10/fd"), (fd, fd))
            recorder.step(20 * MS)
            self.root.link(f"file{fd}", gpu.nodes[-1])
            recorder.step(20 * MS)
        recording = recorder.stop()
        self.assertEqual([recording.of(f"/proc/10/fd/{fd}")[0].t for fd in range(10)],
                         [(fd + 1) * 40 / 1000 for fd in range(10)])

    def test_a_device_that_is_plugged_in_and_removed_is_recorded_and_then_gone(self):
        recorder = self.recorder("-i", "20ms")
        gpu = Gpu(self.root, "panfrost", "ff9a0000.gpu")
        gpu.file("devfreq/ff9a0000.gpu/cur_freq", "200000000\n")
        app = Process(self.root, 10).open(3, gpu, gpu.fdinfo(1))
        recorder.step(60 * MS)
        app.exit()
        gpu.unplug()
        recording = recorder.stop()

        self.assertEqual(recording.kinds("/sys/dev/char/226:128/device"), ["link", "gone"])
        self.assertEqual(recording.kinds(f"/{gpu.path}/power/runtime_status"), ["file", "gone"])
        self.assertEqual(self.rows("SELECT device FROM gpu_clients", recording.path),
                         [("ff9a0000.gpu",)])
        last = {record.name: record.kind for record in recording.records}
        self.assertEqual([name for name, kind in last.items() if kind != "gone"], ["scan"])

    def test_powervr_is_never_read(self):
        gpu, other = Gpu(self.root, "pvrsrvkm", "gpu"), Gpu(self.root, "v3d", "v3d", [129])
        app = Process(self.root, 10).open(3, gpu, "crash").open(4, other, other.fdinfo(1))
        recorder = self.recorder("-i", "1h")
        app.open(4, gpu, "crash")
        recording = recorder.stop()
        self.assertEqual(recording.kinds("/proc/10/fd/3"), ["note"])
        self.assertEqual(recording.of("/proc/10/fdinfo/3"), [])
        self.assertIn("rdev: 226:128", recording.of("/proc/10/fd/4")[-1].text)

    def test_powervr_and_xe_stay_unread_if_their_sysfs_files_cannot_be_read(self):
        powervr, xe = Gpu(self.root, "pvrsrvkm", "gpu", [129]), Gpu(self.root, "xe")
        self.root.link(f"{powervr.path}/driver", "../../../bus/platform/drivers/pvrsrvkm")
        self.root.link(f"{powervr.path}/uevent", "uevent")
        self.root.link(f"{xe.path}/power/runtime_status", "runtime_status")
        Process(self.root, 10).open(3, powervr, "crash").open(4, xe, xe.fdinfo(1, cycles(0)))
        recording = self.brief()
        self.assertEqual(recording.holders(), {(10, 3), (10, 4)})
        self.assertEqual(recording.of("/proc/10/fdinfo/3") + recording.of("/proc/10/fdinfo/4"), [])

    def test_xe_clients_are_read_seldom_while_idle_and_never_while_suspended(self):
        """Reading xe's fdinfo wakes the GPU. One device is idle, one busy and one suspended."""
        idle, working, asleep = gpus = [Gpu(self.root, "xe", f"0000:0{n}:00.0", [128 + n])
                                        for n in range(3)]
        asleep.file("power/runtime_status", "suspended\n")
        app = Process(self.root, 10)
        for fd, gpu in enumerate(gpus):
            app.open(fd, gpu, gpu.fdinfo(fd + 1, cycles(0)))
        recorder = self.recorder()
        for step in range(1, 31):
            app.update(0, idle.fdinfo(1, cycles(0, step)))
            app.update(1, working.fdinfo(2, cycles(step, step)))
            recorder.step(250 * MS)
        recorder.mark("stirring")
        asleep.file("power/runtime_status", "active\n")
        app.open(3, idle, idle.fdinfo(4, cycles(0)))
        recorder.step(60 * MS)
        recorder.mark("stirred")
        recorder.mark("end")
        recording = recorder.stop()

        stirring, end = recording.marks["stirring"], recording.marks["end"]
        samples = recording.readings("/proc/10/fdinfo/1", end=stirring)
        fell_idle = next(t for t in samples if t >= 2)
        self.assertEqual(recording.readings("/proc/10/fdinfo/0", end=stirring),
                         [t for t in samples if t <= fell_idle]
                         + [t for t in samples if t >= fell_idle + 5 - 1e-6][:1])
        self.assertEqual(recording.of("/proc/10/fd/2")[0].t, 0)
        self.assertEqual(recording.readings("/proc/10/fdinfo/2", end=stirring), [])
        self.assertEqual(recording.kinds("/proc/10/fd/2"), ["note", "note"])
        for fd in (0, 2, 3):
            self.assertTrue(recording.readings(f"/proc/10/fdinfo/{fd}", stirring, end + 1e-6), fd)
        self.assertEqual(self.value("SELECT count(*) FROM gpu_clients", recording.path), 4)

    def test_sensors_that_wake_the_gpu_are_read_only_while_it_is_busy(self):
        gpu = Gpu(self.root)
        gpu.file("power/control", "auto\n")
        gpu.file("gpu_busy_percent", "4\n")
        gpu.file("mem_info_vram_used", "4096\n")
        waking, harmless = (f"/{gpu.path}/{name}"
                            for name in ("gpu_busy_percent", "mem_info_vram_used"))
        app = Process(self.root, 10).open(3, gpu, gpu.fdinfo(1, busy(0)))
        self.assertEqual(self.brief("--wake-sensors").kinds(waking), ["file"])

        recorder = self.recorder()
        recorder.step(200 * MS)
        recorder.mark("idle")
        app.update(3, gpu.fdinfo(1, busy(5)))
        recorder.mark()
        recorder.step(1100 * MS)
        recording = recorder.stop()
        self.assertEqual(recording.readings(harmless), [0])
        self.assertEqual(recording.kinds(waking), ["file", "gone"])
        self.assertGreater(recording.of(waking)[0].t, recording.marks["idle"])

    def test_the_pid_option_follows_a_process_and_its_descendants(self):
        gpu = Gpu(self.root)

        def spawn(pid, ppid):
            return Process(self.root, pid, ppid=ppid).open(3, gpu, gpu.fdinfo(pid))

        spawn(5, 1), spawn(10, 5), spawn(11, 5), spawn(8, 12), spawn(20, 21), spawn(21, 20)
        child = spawn(12, 10)
        recorder = self.recorder("-p", 10, "-i", "20ms")
        child.exit()
        spawn(30, 8), spawn(31, 11)
        recording = recorder.stop()
        self.assertEqual({pid for pid, _ in recording.holders()}, {8, 10, 12, 30})
        self.assertIn("only_pid: 10", recording.of("scan")[0].text)
        self.assertRefused(self.rec("--root", self.root.path, "-p", 99, "-d", "10ms", status=2),
                           "no process 99")

    def test_the_pid_option_takes_in_the_orphans_that_may_be_descendants(self):
        """Process 10 is the head. Its shell, 5, runs in a terminal below the subreaper 3."""
        gpu = Gpu(self.root)
        wanted = set()
        for is_wanted, pid, parent, session, start, cgroup in (
                (0, 1, 0, 1, 1, "/init"), (0, 3, 1, 3, 2, "/user"), (0, 5, 3, 5, 3, "/terminal"),
                (0, 6, 3, 6, 3, "/terminal"), (1, 10, 5, 5, 100, "/terminal"),
                (1, 20, 3, 5, 200, "/terminal"),     # its parent exited
                (1, 21, 20, 5, 200, "/elsewhere"),   # its child
                (1, 22, 3, 22, 200, "/terminal"),    # it called daemon()
                (1, 23, 1, 19, 200, "/terminal"),    # it forked twice
                (0, 30, 5, 5, 200, "/terminal"),     # the shell's next command
                (0, 31, 5, 31, 200, "/terminal"),    # the same under setsid
                (0, 32, 3, 32, 200, "/service"),     # the subreaper's own child
                (0, 33, 3, 5, 50, "/terminal"),      # an orphan that is older than the head
                (0, 34, 3, 6, 200, "/terminal")):    # an orphan of another shell
            Process(self.root, pid, ppid=parent, session=session, start=start,
                    cgroup=cgroup).open(3, gpu, gpu.fdinfo(pid))
            wanted |= {pid} if is_wanted else set()
        self.assertEqual({pid for pid, _ in self.recorder("-p", 10).stop().holders()}, wanted)

    def test_the_pid_option_says_when_it_had_to_guess_about_a_process_with_a_gpu(self):
        """Process 20 is younger than the head, 10, and a child of the subreaper above it."""
        gpu = Gpu(self.root)
        for pid, parent in (1, 0), (3, 1), (5, 3):
            Process(self.root, pid, ppid=parent, start=1, cgroup=f"/{pid}")
        Process(self.root, 10, ppid=5, cgroup="/job").open(3, gpu, gpu.fdinfo(1, busy(0)))
        for session, cgroup, holds, guessed in (
                (20, "/elsewhere", True, True), (20, "/job", True, True),
                (20, "/elsewhere", False, False), (10, "/elsewhere", True, False),
                (3, "/elsewhere", True, False)):
            process = Process(self.root, 20, ppid=3, session=session, start=200, cgroup=cgroup)
            if holds:
                process.open(3, gpu, gpu.fdinfo(2, busy(0)))
            path = self.brief("-p", 10).path
            self.assertEqual(self.rows("SELECT kind FROM problems", path),
                             [("unplaced",)] * guessed, (session, cgroup, holds))
            self.assertEqual("descend from -p" in " ".join(self.an("report", path).stdout.split()),
                             guessed)
            process.exit()

    def test_list_says_what_was_found(self):
        gpu = Gpu(self.root, "panfrost", "ff9a0000.gpu", [128])
        gpu.file("profiling", "0\n")
        text = self.rec("--list", "--root", self.root.path).stdout
        self.assertRegex(text, "gpu +yes +1 device\n")
        self.assertRegex(text, "ff9a0000.gpu: panfrost, renderD128.*--enable-profiling")

    def test_a_read_that_returns_late_gives_no_false_rate(self):
        gpu = Gpu(self.root)
        Process(self.root, 10).open(3, gpu, gpu.fdinfo(1))
        path = self.recorder("-i", "50ms", "-d", "600ms",
                             env=preload("stalling_fdinfo")).wait().path
        rates = self.rows("SELECT utilization FROM gpu_usage WHERE dt_ns >= 40e6", path)
        self.assertGreater(len(rates), 1)
        for (rate,) in rates:
            self.assertNear(rate, 0.5, 0.1)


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

"""What the gpu source records on made-up machines."""
import os

from tests.gpu_recording import Recorder, record_as_nobody
from tests.gpu_tree import ACCEL_MAJOR, Gpu, Process, fdinfo
from tests.support import MS, SECOND, Case, needs_root, preload


def busy(ns):
    return {"drm-engine-gfx": f"{ns} ns"}


def cycles(count, total=0):
    return {"drm-cycles-rcs": count, "drm-total-cycles-rcs": 10**9 + total}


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

    def kernel_thread(self, pid):
        thread = Process(self.root, pid, "kworker/0:1", ppid=2)
        stat = self.root.place(f"{thread.path}/stat").read_text()
        self.root.file(f"{thread.path}/stat", stat.replace("4194304", str(0x200000)))  # PF_KTHREAD
        return thread

    def test_a_process_that_gets_a_kernel_threads_pid_is_found_at_once(self):
        gpu = Gpu(self.root)
        thread = self.kernel_thread(10)
        recorder = self.recorder()
        recorder.step(SECOND)
        # The old folder stays, so that the new one gets another inode, as it does in /proc.
        os.rename(self.root.place(thread.path), self.root.place("kept"))
        Process(self.root, 10, start=900).open(3, gpu, gpu.fdinfo(1))
        recorder.step(SECOND)
        self.assertLess(recorder.stop().of("/proc/10/fd/3")[0].t, 1.25)

    def test_a_kernel_thread_that_becomes_a_program_is_found_within_ten_seconds(self):
        gpu = Gpu(self.root)
        thread = self.kernel_thread(10)
        recorder = self.recorder()
        thread.rename("helper")
        thread.open(3, gpu, gpu.fdinfo(1))
        recorder.step(12 * SECOND)
        self.assertLess(recorder.stop().of("/proc/10/fd/3")[0].t, 10)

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

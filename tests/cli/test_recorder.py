"""pcap-rec's command line, its output file and the command it wraps."""
import os
import re
import resource
import signal
import subprocess
import sys

from tests.stepped import SteppedRecorder
from tests.support import AN, MS, REC, SECOND, Case, needs_root, preload, tool, wait_for

PHASES = "SELECT phase, work FROM phases"
PROBE = """
import os, resource
print(sorted(os.listdir('/proc/self/fd')), resource.getrlimit(resource.RLIMIT_NOFILE),
      os.getpgrp(), os.umask(0), [line for line in open('/proc/self/status') if line[:4] in
      ('SigB', 'SigI')], open('/proc/self/timerslack_ns').read())
"""


def as_nobody():
    os.setgid(65534)
    os.setuid(65534)


class Recorder(Case):
    def setUp(self):
        super().setUp()
        self.root = self.tree()
        self.root.file("level", "5\n")
        self.source = ["--root", self.root.path, "-s", "none", "-f", "/level"]

    def stepped(self, *args, **options):
        return SteppedRecorder(self, *self.source, *args, **options)

    def start_recording(self, *args, **options):
        process = self.start(REC, *self.source, "-o", "run.pcrec", *args, **options)
        path = self.dir / "run.pcrec"
        wait_for(lambda: path.exists() and path.stat().st_size, "the first sample")
        return process

    def test_a_usage_error_is_explained_in_one_line_and_leaves_no_file(self):
        for args, words in [
            (["--wat"], "--wat"), (["-x"], "-x"), (["-i"], "needs TIME"), (["-i", "0.5ms"], "1ms"),
            (["-d", "soon"], "'soon'"), (["-s", "gpu,disk"], "gpu, pcie, mali"),
            (["-s", "none"], "nothing to record"), (["-s", "pcie"], "no PCI device"),
            (["--pcie-by", "lane"], "stack|port|device"), (["sleep", "1"], "after --"),
            (["--ring", "1M"], "-o DIR"), (["--ring", "999K", "-o", "r"], "at least 1M"),
            (["-o", "no/such/file"], "No such file"), (["-o", "."], "is a directory"),
            (["--root", "absent"], "absent"), (["-s", "none", "-f", "/x*"], "no regular file"),
            (["--"], "no command"), (["--mark", "a"], "which recorder"),
            (["--work", "1.5"], "whole number"),
        ]:
            with self.subTest(words):
                self.assertRefused(self.rec("--root", self.root.path, *args, status=2), words)
                self.assertEqual(list(self.dir.iterdir()), [self.root.path])

    def test_samples_are_taken_at_each_multiple_of_the_interval_and_at_the_end(self):
        path = self.stepped("-s", "gpu", "-i", "100ms", "-d", "450ms").wait()
        times = re.findall(r"^@sample (\S+)s files", self.an("dump", path).stdout, re.M)
        [row] = self.sql("SELECT * FROM recordings", path)
        self.assertEqual(times, ["0", "0.1", "0.2", "0.3", "0.4", "0.45"])
        self.assertEqual(row["duration_ns"], 450 * MS)
        self.assertEqual((row["host"], row["interval_ns"], row["complete"]),
                         ("testhost", 100 * MS, 1))

    def test_a_late_reading_of_the_wall_clock_is_labelled_with_a_sample_s_deadline(self):
        recorder = self.stepped()
        recorder.jump(10 * SECOND + 30 * MS)
        times = re.findall(r"^@sample (\S+)s run", self.an("dump", recorder.stop()).stdout, re.M)
        self.assertEqual(times[:2], ["0", "10"])

    def test_the_default_file_is_private_and_named_after_the_host_and_the_time(self):
        self.root.file("proc/sys/kernel/hostname", "../a b\n")
        done = self.rec(*self.source, "-d", "1ms")
        [path] = self.dir.glob("*.pcrec")
        self.assertRegex(path.name, r"^_\._a_b-\d{8}-\d{6}\.pcrec$")
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        self.assertRegex(done.stderr, rf"^pcap-rec: recorded .*2 samples.* pcap-an {path.name}\n$")

    def test_the_suggested_next_command_can_be_pasted_into_a_shell(self):
        for name in ("it's a $run", "-x"):
            said = self.rec(*self.source, "-d", "1ms", "-o", name).stderr
            self.run_program("sh", "-c", f"{AN} verify {said.split('Next: pcap-an ')[1]}")

    def test_a_kernel_before_5_6_gives_run_ids_too(self):
        paths = [self.record(*self.source, "-d", "1ms", env=preload("old_kernel")) for _ in "ab"]
        self.assertEqual(self.value("SELECT count(*) FROM recordings", *paths), 2)

    def test_too_much_for_one_sample_is_refused_before_it_is_all_read(self):
        for number in range(400):
            with open(self.root.place(f"big/{number}"), "w") as file:
                file.truncate(1 << 20)
        done = self.run_program(tool("measure"), "usage", REC, *self.source, "-f", "/big/*",
                                "-o", "x", status=2)
        self.assertRefused(done, "24 MiB")
        self.assertLess(int((self.dir / "usage").read_text().split()[2]), 400 << 10)

    def test_no_file_is_overwritten_and_no_link_followed(self):
        victim = self.write("precious")
        (self.dir / "soft").symlink_to(victim)
        (self.dir / "dangling").symlink_to(self.dir / "planted")
        (self.dir / "folder").symlink_to(self.root.path)
        os.link(victim, self.dir / "hard")
        self.assertRefused(self.rec(*self.source, "-o", victim, status=2), "--force")
        self.rec(*self.source, "-o", victim, "--force", "-e", "no/such/", status=2)
        for args in (["soft"], ["dangling"], ["folder", "--ring=1M"], ["folder/./", "--ring=1M"]):
            self.assertRefused(self.rec(*self.source, "--force", "-o", *args, status=2), "link")
        self.rec(*self.source, "-o", "hard", "--force", "-d", "1ms")
        self.an("verify", "hard")
        self.assertEqual(victim.read_text(), "precious")
        self.assertFalse((self.dir / "planted").exists())

    @needs_root
    def test_under_sudo_the_file_belongs_to_the_user(self):
        status = self.record(*self.source, "-d", "1ms",
                             env=dict(os.environ, SUDO_UID="1234", SUDO_GID="567")).stat()
        self.assertEqual((status.st_uid, status.st_gid), (1234, 567))

    def test_each_stop_signal_leaves_a_complete_recording(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            process = self.start_recording(
                preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
            process.send_signal(number)
            self.assertEqual(process.wait(), 0)
            self.an("verify", "run.pcrec")
            (self.dir / "run.pcrec").unlink()

    def test_a_signal_that_was_ignored_at_the_start_does_not_end_the_run(self):
        recorder = self.stepped(preexec_fn=lambda: signal.signal(signal.SIGUSR1, signal.SIG_IGN))
        recorder.process.send_signal(signal.SIGUSR1)
        recorder.step(SECOND)
        self.assertEqual(self.value("SELECT duration_ns FROM recordings", recorder.stop()),
                         SECOND + MS)

    def test_the_recorder_dies_of_sigint_if_ctrl_c_killed_the_command(self):
        process = self.start_recording("--", "sh", "-c", "touch ran; exec sleep 60",
                                       start_new_session=True)
        wait_for((self.dir / "ran").exists, "the command")
        os.killpg(process.pid, signal.SIGINT)
        self.assertEqual(process.wait(), -signal.SIGINT)
        self.an("verify", "run.pcrec")

    def test_force_replaces_nothing_for_a_command_that_cannot_run(self):
        old = self.write("mine")
        self.rec(*self.source, "--force", "-o", old, "--", "no-such-program", status=127)
        self.assertEqual(old.read_text(), "mine")
        self.rec(*self.source, "--force", "-o", old, "--", "true")
        self.an("verify", old)
        self.assertEqual(list(self.dir.glob(f"{old.name}*")), [old])

    def test_files_that_appear_or_vanish_during_the_run_are_recorded(self):
        recorder = self.stepped("-f", "/new*", "-i", "10ms")
        self.root.file("new.1", "7\n")
        self.root.remove("level")
        recorder.step(50 * MS)
        text = self.an("dump", recorder.stop()).stdout
        self.assertIn('@file /new.1 "7\\n"', re.sub(r" at=\S+", "", text))
        self.assertIn("@gone /level", text)

    def test_the_exit_status_is_the_command_s_or_says_why_it_did_not_run(self):
        for command, status in [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137)]:
            self.an("verify", self.record(*self.source, "--", *command, status=status))
        for command, status in [("no-such-program", 127), (self.write("data"), 126)]:
            self.assertRefused(self.rec(*self.source, "-o", "x", "--", command, status=status),
                               "cannot run")
            self.assertFalse((self.dir / "x").exists())
        for args, words in [(["-o", "no/such/file"], "No such file"), (["-i", "x"], "--interval"),
                            (["-o"], "needs FILE")]:
            self.assertRefused(self.rec(*self.source, *args, "--", "touch", "ran", status=125),
                               words)
        self.assertFalse((self.dir / "ran").exists())

    def test_the_command_inherits_no_descriptor_limit_or_signal_setting_of_the_recorder(self):
        def unusual():
            resource.setrlimit(resource.RLIMIT_NOFILE, (200, 900))
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        for probe in ([sys.executable, "-c", PROBE], ["grep", "^Sig[BI]", "/proc/self/status"]):
            wrapped = self.rec("-o", "x", "--force", "--", *probe, preexec_fn=unusual)
            self.assertEqual(wrapped.stdout, self.run_program(*probe, preexec_fn=unusual).stdout)

    def test_a_recording_on_stdout_holds_neither_the_command_line_nor_its_output(self):
        done = self.rec(*self.source, "-o", "-", "--", "echo", "hunter2", binary=True)
        self.assertIn(b"hunter2", done.stderr)
        self.assertNotIn(b"hunter2", self.an("dump", "-", input=done.stdout, binary=True).stdout)

    def test_stopping_the_recorder_does_not_stop_the_command(self):
        process = self.start_recording("--", "sh", "-c", "read x; exit 5", stdin=subprocess.PIPE)
        process.terminate()
        wait_for(lambda: not self.an("verify", "run.pcrec", status=None).returncode, "the end")
        process.communicate(b"\n")
        self.assertEqual(process.returncode, 5)

    def test_marks_and_work_come_from_the_command_or_from_another_process(self):
        script = f"{REC} --mark one && {REC} --work 3 && {REC} --work 4 --mark 'two words'"
        path = self.record(*self.source, "-i", "1h", "--", "sh", "-c", script)
        self.assertEqual(self.rows(PHASES, path), [("one", 7), ("two words", None)])
        self.assertEqual(self.value("SELECT samples FROM recordings", path), 4)

        process = self.start_recording()
        self.rec("-o", "run.pcrec", "--mark", "outside")
        self.assertRefused(self.rec("-o", "run.pcrec", "--save", "x", status=2), "--ring")
        process.terminate()
        process.wait()
        self.assertEqual(self.rows(PHASES, "run.pcrec"), [("outside", None)])
        self.assertRefused(self.rec("-o", "run.pcrec", "--mark", "late", status=2), "no recorder")

    def test_a_cut_that_lacks_the_end_of_a_phase_leaves_its_work_unknown(self):
        recorder = self.stepped()
        recorder.request("--mark", "draw", "--work", 1)
        recorder.step(MS)
        recorder.request("--work", 3)
        recorder.step(SECOND)
        recorder.request("--work", 4)
        path = recorder.stop()
        for options, work in ([], 7), (["--redact"], 7), (["--to", "-0.3"], None):
            self.an("cut", path, "-o", "part.pcrec", "--force", *options)
            self.assertEqual(self.value("SELECT work FROM phases", "part.pcrec"), work, options)

    @needs_root
    def test_only_the_owner_can_mark(self):
        process = self.start_recording()
        self.dir.chmod(0o755)
        (self.dir / "run.pcrec").chmod(0o644)
        with open(REC) as program:
            done = self.run_program(f"/proc/self/fd/{program.fileno()}", "-o", "run.pcrec",
                                    "--mark", "intruder", status=2, preexec_fn=as_nobody,
                                    pass_fds=[program.fileno()],
                                    env=dict(os.environ, ASAN_OPTIONS="detect_leaks=0"))
        self.assertRefused(done, "another user")
        process.terminate()
        process.wait()
        self.assertEqual(self.rows(PHASES, "run.pcrec"), [])

"""The recorder when it is killed or held up, when its output fills or stalls, and with --ring."""
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

from tests.stepped import SteppedRecorder
from tests.support import MS, REC, SECOND, Case, needs_root, preload, wait_for

RING_SIZE = 1 << 20


class Field(Case):
    def setUp(self):
        super().setUp()
        self.root = self.tree()
        self.root.file("level", "5\n")
        self.source = ["--root", self.root.path, "-s", "none", "-f", "/level"]

    def recorder(self, *args, **options):
        return SteppedRecorder(self, *self.source, *args, **options)

    def step_with_noise(self, recorder, size, ns):
        """Fills the recorded file with bytes that cannot be compressed, and lets time pass."""
        self.root.file("level", os.urandom(size))
        recorder.step(ns)

    def add_noise(self, size):
        """Keeps refilling the recorded file in the background, for a recorder on the real clock."""
        def churn():
            while not done.wait(0.004):
                self.root.file("level", os.urandom(size))

        done, thread = threading.Event(), threading.Thread(target=churn)
        thread.start()
        self.addCleanup(thread.join)
        self.addCleanup(done.set)

    def recording(self, path, **options):
        [row] = self.sql("SELECT * FROM recordings", path, **options)
        return row

    def size(self, name):
        path = self.dir / name
        return path.stat().st_size if path.exists() else 0


class Failures(Field):
    def test_a_rare_sample_is_written_at_once(self):
        recorder = SteppedRecorder(self, "-s", "none", "-f", "/proc/uptime", "-i", "1.5s")
        for sample in range(1, 9):
            recorder.step(sample * 1500 * MS + 50 * MS - recorder.t_ns)
            self.assertEqual(self.value("SELECT duration_ns FROM recordings", recorder.path),
                             sample * 1500 * MS)

    def test_a_kill_loses_at_most_the_last_second(self):
        """A kill leaves the file as it is, so one run can stand for a kill at many moments."""
        recorder = self.recorder("-i", "50ms")
        latest_ns = {}  # for each size of the file, the last moment at which it had that size
        for _ in range(100):
            recorder.step(50 * MS - 1)
            latest_ns[self.size(recorder.path)] = recorder.t_ns
            recorder.step(1)
        recorder.process.kill()
        data = recorder.wait(status=-signal.SIGKILL).read_bytes()
        latest_ns[len(data)] = recorder.t_ns
        for size, killed_ns in latest_ns.items():
            row = self.recording(self.write(data[:size]))
            self.assertEqual(row["complete"], 0)
            self.assertLess(killed_ns - row["duration_ns"], SECOND)

    def test_data_is_synced_and_a_stalled_sync_delays_nothing(self):
        stall, log = self.write(""), self.dir / "syncs"
        recorder = self.recorder(output="run", env=preload(
            "faulty_disk", SYNC_STALL=str(stall), SYNC_LOG=str(log)))
        recorder.step(3 * SECOND)
        self.assertGreater(self.recording("run")["duration_ns"], 2.5 * SECOND)
        written = self.size("run")
        stall.unlink()
        recorder.step(2100 * MS)
        self.assertGreaterEqual(int(log.read_text().split()[1]), written)
        recorder.stop()
        self.assertEqual(int(log.read_text().split()[-1]), self.size("run"))

    def test_a_failure_of_any_write_is_reported_and_the_command_runs_on(self):
        """There are four: the first sample, the other samples, the end and the sync."""
        for turn in range(1, 6):
            recorder = self.recorder("--", "sh", "-c", "read line; echo done", output=turn,
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                     env=preload("faulty_disk", FAIL_FROM=str(turn)))
            recorder.step(100 * MS)
            out, said = recorder.process.communicate(b"\n")
            self.assertEqual((out, recorder.process.returncode),
                             (b"done\n", 125 if turn < 5 else 0))
            if turn < 5:
                self.assertIn(b"No space left", said)
                self.an("info", turn, status=0 if turn > 1 else 2)

    @needs_root
    def test_a_full_disk_ends_the_recorder_and_leaves_a_readable_file(self):
        (self.dir / "disk").mkdir()
        self.add_noise(8000)
        script = 'mount -t tmpfs -o size=400k none disk || exit; "$@"; s=$?; cp disk/run .; exit $s'
        done = self.run_program(*self.with_own_mounts(script), REC, *self.source,
                                "-i", "5ms", "-o", "disk/run", status=2)
        self.assertRefused(done, "disk/run", "No space left")
        self.assertEqual(self.size("run"), 400 << 10)
        self.assertGreater(self.recording("run")["samples"], 20)

    @needs_root
    def test_force_can_replace_a_file_that_fills_the_disk(self):
        (self.dir / "disk").mkdir()
        script = ('mount -t tmpfs -o size=64k none disk && head -c 64k /dev/zero >disk/run && '
                  '"$@" && cp disk/run .')
        self.run_program(*self.with_own_mounts(script), REC, *self.source,
                         "--force", "-o", "disk/run", "--", "true")
        self.an("verify", "run")

    def test_a_closed_pipe_ends_the_recorder(self):
        recorder = self.recorder(output="-", stdout=subprocess.PIPE)
        self.assertTrue(recorder.process.stdout.read(1))
        recorder.process.stdout.close()
        recorder.wait(status=2)
        self.assertIn("Broken pipe", recorder.stderr)

    def test_a_stalled_pipe_drops_data_but_delays_no_sample(self):
        recorder = self.recorder("-i", "10ms", output="-", stdout=subprocess.PIPE)
        for _ in range(160):
            self.step_with_noise(recorder, 200_000, 10 * MS)
        recorder.process.terminate()
        data, said = recorder.process.communicate()
        self.assertEqual(recorder.process.returncode, 0)
        path = self.write(data)
        gaps = self.rows("SELECT t_ns, dt_ns FROM problems WHERE kind = 'dropped'", path)
        self.assertGreater(sum(dt_ns for _, dt_ns in gaps), 500 * MS)
        self.assertIn("dropped", self.an("verify", path).stdout)
        self.assertIn(b"dropped", said)
        self.assertIn(b" 162 samples, ", said)

    def test_a_pipe_that_nobody_reads_does_not_keep_the_recorder_from_stopping(self):
        recorder = self.recorder(output="-", stdout=subprocess.PIPE)
        for _ in range(20):
            self.step_with_noise(recorder, 100_000, 100 * MS)
        asked_ns = recorder.t_ns
        recorder.stop(status=2)
        self.assertLess(recorder.t_ns - asked_ns, 3 * SECOND)
        self.assertIn("takes no more data", recorder.stderr)

    def test_missed_deadlines_are_counted_and_their_samples_are_not_taken_later(self):
        recorder = self.recorder("-i", "20ms")
        recorder.jump(400 * MS)
        recorder.step(400 * MS)
        row = self.recording(recorder.stop())
        # The samples are at 0, at 400 to 800 ms, and at the end.
        self.assertEqual((row["missed"], row["samples"], row["duration_ns"]), (19, 23, 801 * MS))


class Ring(Field):
    def start_ring(self, *args, **options):
        return self.recorder("--ring", "1M", *args, output="ring", **options)

    def segments(self):
        return sorted(self.dir.glob("ring/ring-??????????.pcrec"))

    def total(self):
        """The ring's size. Adds the newest first, so that a segment which is deleted meanwhile is
        not counted together with the one that replaces it."""
        total = 0
        for path in self.segments()[::-1]:
            try:
                total += path.stat().st_size
            except FileNotFoundError:
                pass
        return total

    def test_the_ring_keeps_within_its_size_and_deletes_only_its_own_segments(self):
        """On the real clock, so that the size is also seen while a segment is being replaced."""
        (self.dir / "ring").mkdir()
        others = {self.dir / "ring" / name: name.encode()
                  for name in ("notes.txt", "ring-0000000002.pcrec", "ring-1.pcrec")}
        for path, data in others.items():
            path.write_bytes(data)
        self.add_noise(10_000)
        process = self.start(REC, *self.source, "--ring", "1M", "-o", "ring", "-i", "5ms")
        wait_for(lambda: len(self.segments()) > 1, "a segment")
        self.assertRefused(self.rec(*self.source, "--ring", "1M", "-o", "ring", status=2),
                           "another recorder")
        peak, deadline = 0, time.monotonic() + 60
        while self.segments()[-1].name < "ring-0000000040" and time.monotonic() < deadline:
            peak = max(peak, self.total())
        self.rec("-o", "ring", "--save", "saved")
        self.assertIsNone(process.poll())
        process.terminate()
        self.assertEqual(process.wait(), 0)

        self.assertTrue(RING_SIZE * 0.7 < peak <= RING_SIZE, peak)
        self.assertEqual({path: path.read_bytes() for path in others}, others)
        (self.dir / "ring/ring-0000000002.pcrec").unlink()
        self.an("verify", "saved")
        self.assertGreater(self.size("saved"), RING_SIZE / 2)
        saved, both = self.recording("saved"), self.recording("ring")
        self.assertGreater(saved["first_ns"], 0)
        self.assertEqual((both["run"], both["complete"]), (saved["run"], 1))

    def test_a_restart_is_a_new_run_that_leaves_torn_data_alone(self):
        recorder = self.start_ring()
        recorder.process.kill()
        recorder.wait(status=-signal.SIGKILL)
        [first] = self.segments()
        first.write_bytes(torn := first.read_bytes() + b"F\x30")
        first.with_name("ring-0000000002.pcrec").write_bytes(bytes(100))
        recorder = self.start_ring()
        recorder.step(MS)
        recorder.request("--mark", "again", "--save", "saved")
        recorder.stop()
        self.assertEqual(first.read_bytes(), torn)
        self.assertEqual([path.name[-8:-6] for path in self.segments()], ["01", "02", "03"])
        for path in ("ring", "saved"):
            self.assertEqual(self.rows("SELECT complete FROM recordings", path), [(0,), (1,)])
            self.assertEqual(self.rows("SELECT recording, phase FROM phases", path), [(2, "again")])

    def test_a_new_crash_dump_saves_the_ring_and_only_four_saves_are_kept(self):
        self.root.file("sys/class/devcoredump/disabled", "0\n")
        self.root.file("sys/class/devcoredump/devcd1/data", "old")
        recorder = self.start_ring()
        for number in range(1, 5):
            (self.dir / f"ring/saved-{number:010}.pcrec").write_bytes(b"")
            os.utime(self.dir / f"ring/saved-{number:010}.pcrec", (0, 0))
        self.root.file("sys/class/devcoredump/devcd2/data", "new")
        recorder.step(1100 * MS)
        self.assertTrue((self.dir / "ring/saved-0000000005.pcrec").exists())
        recorder.stop()
        self.assertIn("saved-0000000005.pcrec", recorder.stderr)
        saved = sorted(self.dir.glob("ring/saved-*"))
        self.assertEqual([path.name[-7] for path in saved], list("2345"))
        self.an("verify", saved[-1])
        [(detail,)] = self.rows("SELECT detail FROM kernel_events WHERE NOT earlier", saved[-1])
        self.assertIn("devcd2", detail)

    def test_new_segments_start_while_a_sync_stalls_and_all_are_synced_afterwards(self):
        stall, log = self.write(""), self.dir / "syncs"
        recorder = self.start_ring("-i", "20ms", env=preload(
            "faulty_disk", SYNC_STALL=str(stall), SYNC_LOG=str(log)))
        for _ in range(150):
            self.step_with_noise(recorder, 5000, 20 * MS)
        self.assertGreaterEqual(len(self.segments()), 3)
        stall.unlink()
        recorder.stop()
        self.assertLessEqual({path.stat().st_size for path in self.segments()},
                             set(map(int, log.read_text().split()[1::2])))

    def test_a_failure_of_any_write_to_the_ring_is_reported(self):
        """There are four: the first sample, the other samples, the end and the sync."""
        for turn in range(1, 6):
            recorder = self.recorder("--ring", "1M", "-d", "100ms", output=turn,
                                     env=preload("faulty_disk", FAIL_FROM=str(turn)))
            recorder.wait(status=2 if turn < 5 else 0)
            if turn < 5:
                self.assertIn("No space left", recorder.stderr)
                self.an("info", turn, status=0 if turn > 1 else 2)

    def test_a_failure_of_any_write_of_a_save_leaves_no_file(self):
        self.start_ring()
        for turn in range(1, 9):
            done = self.rec("-o", "ring", "--save", "saved", status=(0, 2),
                            env=preload("faulty_disk", FAIL_FROM=str(turn)))
            self.assertEqual((self.dir / "saved").exists(), not done.returncode)
            if not done.returncode:
                break
        self.assertEqual(turn, 4)  # the segment, the end, the sync

    def test_a_slow_save_keeps_the_segments_that_the_ring_drops_meanwhile(self):
        recorder = self.start_ring("-i", "5ms")
        for _ in range(60):
            self.step_with_noise(recorder, 20_000, 5 * MS)
        self.assertGreater(len(self.segments()), 5)
        saving = self.start(REC, "-o", "ring", "--mark", "hang", "--save", "-",
                            stdout=subprocess.PIPE)
        first, newest = saving.stdout.read(1), self.segments()[-1]
        for _ in range(80):
            self.step_with_noise(recorder, 20_000, 5 * MS)
        self.assertFalse(newest.exists())
        saved = self.write(first + saving.stdout.read())
        self.assertEqual(saving.wait(), 0)
        self.an("verify", saved)
        self.assertIn('@mark phase "hang"', self.an("dump", saved).stdout)

    def test_recording_goes_on_after_the_ring_s_files_are_deleted_or_moved(self):
        recorder = self.start_ring()
        self.segments()[0].unlink()
        recorder.step(5 * SECOND)
        self.assertTrue(any(map(self.size, self.segments())))
        run = self.recording("ring")["run"]
        (self.dir / "ring").rename(self.dir / "moved")
        self.start_ring()
        self.rec("-o", "moved", "--save", "saved")
        self.assertEqual(self.recording("saved")["run"], run)
        recorder.stop()
        self.assertIn("was deleted", recorder.stderr.splitlines()[0])

    def test_a_sample_too_large_for_the_ring_is_refused_and_deletes_no_segment(self):
        self.rec(*self.source, "--ring", "1M", "-o", "ring", "-d", "100ms")
        before = self.segments()
        for name in ("big1", "big2"):
            self.root.file(name, os.urandom(700_000))
        self.assertRefused(self.rec(*self.source, "-f", "/big*", "--ring", "1M", "-o", "ring",
                                    status=2), "too small")
        self.assertEqual(self.segments(), before)

    def test_a_segment_with_a_damaged_start_counts_towards_the_ring_s_size(self):
        self.rec(*self.source, "--ring", "1M", "-o", "ring", "-d", "100ms")
        [old] = self.segments()
        old.write_bytes(b"\x88" + old.read_bytes()[1:].ljust(RING_SIZE - 1))
        self.rec(*self.source, "--ring", "1M", "-o", "ring", "-d", "100ms")
        self.assertFalse(old.exists())

    @needs_root
    def test_a_crash_dump_does_not_take_the_room_that_the_ring_needs(self):
        (self.dir / "disk").mkdir()
        script = 'mount -t tmpfs -o size=1600k none disk && exec "$@"'
        recorder = self.recorder("-i", "5ms", "--ring", "1M", output="disk/ring",
                                 wrapper=self.with_own_mounts(script))
        for _ in range(80):
            self.step_with_noise(recorder, 20_000, 5 * MS)
        ring = Path(f"/proc/{recorder.pid}/cwd/disk/ring")
        self.assertGreater(len(list(ring.glob("ring-*"))), 8)
        self.root.file("sys/class/devcoredump/devcd1/data", "new")
        for _ in range(200):
            self.step_with_noise(recorder, 20_000, 5 * MS)
        self.assertEqual(list(ring.glob("saved-*")), [])
        recorder.stop()
        self.assertIn("cannot be saved: No space left", recorder.stderr)

"""The recorder under kills, full and stalled outputs and stops, and as a flight recorder."""
import os
import random
import signal
import subprocess
import threading
import time
from pathlib import Path

from tests.support import MS, REC, SANITIZED, SECOND, Case, needs_root, preload, wait_for

RING_SIZE = 1 << 20


def boot_ns():
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


class Field(Case):
    def setUp(self):
        super().setUp()
        self.root = self.tree()
        self.root.file("level", "5\n")
        self.source = ["--root", self.root.path, "-s", "none", "-f", "/level"]

    def add_noise(self, size):
        """Keeps the recorded file changing, in a way that cannot be compressed."""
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
    def test_a_kill_loses_at_most_the_last_second(self):
        rng, count = random.Random(1), 20 if SANITIZED else 100
        processes = [self.start(REC, *self.source, "-i", "50ms", "-o", n) for n in range(count)]
        wait_for(lambda: all(self.size(str(n)) for n in range(count)), "the first samples")
        killed_ns = []
        for process in processes:
            time.sleep(rng.uniform(0, 5 / count))
            killed_ns.append(boot_ns())
            process.kill()
        rows = self.sql("SELECT * FROM recordings ORDER BY recording", *range(count))
        lost_ns = sorted(at - row["start_ns"] - row["duration_ns"]
                         for at, row in zip(killed_ns, rows))
        self.assertEqual([row["complete"] for row in rows], [0] * count)
        self.assertLess(lost_ns[count * 9 // 10], SECOND)
        self.assertLess(lost_ns[-1], 1500 * MS)  # on a machine so busy that it is not scheduled

    def test_data_is_synced_and_a_stalled_sync_delays_nothing(self):
        stall, log = self.write(""), self.dir / "syncs"
        process = self.start(REC, *self.source, "-o", "run", env=preload(
            "faulty_disk", SYNC_STALL=str(stall), SYNC_LOG=str(log)))
        wait_for(lambda: self.size("run") and self.recording("run")["duration_ns"] > 2.5 * SECOND,
                 "samples to be written")
        written = self.size("run")
        stall.unlink()
        wait_for(lambda: self.size("syncs"), "a sync", seconds=4)
        self.assertGreaterEqual(int(log.read_text().split()[1]), written)
        process.terminate()
        self.assertEqual(process.wait(), 0)
        self.assertEqual(int(log.read_text().split()[-1]), self.size("run"))

    def test_each_write_may_fail_and_the_command_runs_on(self):
        for turn in range(1, 9):
            done = self.rec(*self.source, "-o", turn, "--", "sh", "-c", "sleep 0.1; echo done",
                            env=preload("faulty_disk", FAIL_FROM=str(turn)), status=(0, 125))
            self.assertEqual(done.stdout, "done\n")
            if not done.returncode:
                break
            self.assertIn("No space left", done.stderr)
            self.an("info", turn, status=0 if turn > 1 else 2)
        self.assertEqual(turn, 5)  # the first sample, the rest, the end, the sync

    @needs_root
    def test_a_full_disk_ends_it_with_a_readable_file(self):
        (self.dir / "disk").mkdir()
        self.add_noise(8000)
        script = 'mount -t tmpfs -o size=400k none disk || exit; "$@"; s=$?; cp disk/run .; exit $s'
        done = self.run_program(*self.with_own_mounts(script), REC, *self.source,
                                "-i", "5ms", "-o", "disk/run", status=2)
        self.assertRefused(done, "disk/run", "No space left")
        self.assertEqual(self.size("run"), 400 << 10)
        self.assertGreater(self.recording("run")["samples"], 20)

    @needs_root
    def test_force_gets_the_room_of_the_file_that_it_replaces(self):
        (self.dir / "disk").mkdir()
        script = ('mount -t tmpfs -o size=64k none disk && head -c 64k /dev/zero >disk/run && '
                  '"$@" && cp disk/run .')
        self.run_program(*self.with_own_mounts(script), REC, *self.source,
                         "--force", "-o", "disk/run", "--", "true")
        self.an("verify", "run")

    def test_a_closed_pipe_ends_it(self):
        process = self.start(REC, *self.source, "-o", "-", stdout=subprocess.PIPE)
        self.assertTrue(process.stdout.read(1))
        process.stdout.close()
        self.assertEqual(process.wait(), 2)
        self.assertIn(b"Broken pipe", process.stderr.read())

    def test_a_stalled_pipe_drops_data_but_delays_no_sample(self):
        def bytes_read():
            with open(f"/proc/{process.pid}/io") as counts:
                return int(counts.readline().split()[1])

        self.add_noise(200_000)
        process = self.start(REC, *self.source, "-i", "10ms", "-o", "-", stdout=subprocess.PIPE)
        wait_for(lambda: bytes_read() > 30 << 20, "samples, while nobody reads them")
        threading.Timer(0.3, process.terminate).start()
        path = self.write(process.stdout.read())
        self.assertEqual(process.wait(), 0)
        gaps = self.rows("SELECT t_ns, dt_ns FROM problems WHERE kind = 'dropped'", path)
        self.assertGreater(sum(dt_ns for _, dt_ns in gaps), 500 * MS)
        self.assertIn("dropped", self.an("verify", path).stdout)
        self.assertIn(b"dropped", process.stderr.read())

    def test_a_pipe_that_nobody_reads_does_not_keep_it_from_stopping(self):
        self.add_noise(100_000)
        process = self.start(REC, *self.source, "-o", "-", stdout=subprocess.PIPE)
        self.assertTrue(process.stdout.read(1))
        time.sleep(0.3)
        process.terminate()
        self.assertEqual(process.wait(timeout=15), 2)
        self.assertIn(b"takes no more data", process.stderr.read())

    def test_missed_deadlines_are_counted_and_not_made_up(self):
        process = self.start(REC, *self.source, "-i", "20ms", "-o", "run")
        wait_for(lambda: self.size("run"), "the first sample")
        for number in (signal.SIGSTOP, signal.SIGCONT, signal.SIGTERM):
            process.send_signal(number)
            time.sleep(0.4)
        self.assertEqual(process.wait(), 0)
        row = self.recording("run")
        self.assertGreaterEqual(row["missed"], 15)
        self.assertEqual(row["samples"] + row["missed"], row["duration_ns"] // (20 * MS) + 2)


class Ring(Field):
    def start_ring(self, *args, **options):
        before = set(self.segments())
        process = self.start(REC, *self.source, "--ring", "1M", "-o", "ring", *args, **options)
        wait_for(lambda: any(self.size(p) for p in set(self.segments()) - before), "a segment")
        return process

    def segments(self):
        return sorted(self.dir.glob("ring/ring-??????????.pcrec"))

    def total(self):
        """Newest first, so that a segment deleted meanwhile is not counted beside its heir."""
        total = 0
        for path in self.segments()[::-1]:
            try:
                total += path.stat().st_size
            except FileNotFoundError:
                pass
        return total

    def test_it_keeps_within_its_size_and_deletes_only_its_own(self):
        (self.dir / "ring").mkdir()
        others = {self.dir / "ring" / name: name.encode()
                  for name in ("notes.txt", "ring-0000000002.pcrec", "ring-1.pcrec")}
        for path, data in others.items():
            path.write_bytes(data)
        self.add_noise(10_000)
        process = self.start_ring("-i", "5ms")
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
        process = self.start_ring()
        process.kill()
        process.wait()
        [first] = self.segments()
        first.write_bytes(torn := first.read_bytes() + b"F\x30")
        first.with_name("ring-0000000002.pcrec").write_bytes(bytes(100))
        process = self.start_ring()
        self.rec("-o", "ring", "--mark", "again", "--save", "saved")
        process.terminate()
        process.wait()
        self.assertEqual(first.read_bytes(), torn)
        self.assertEqual([path.name[-8:-6] for path in self.segments()], ["01", "02", "03"])
        for path in ("ring", "saved"):
            self.assertEqual(self.rows("SELECT complete FROM recordings", path), [(0,), (1,)])
            self.assertEqual(self.rows("SELECT recording, phase FROM phases", path), [(2, "again")])

    def test_a_new_crash_dump_saves_the_ring_and_saves_have_a_bound(self):
        self.root.file("sys/class/devcoredump/disabled", "0\n")
        self.root.file("sys/class/devcoredump/devcd1/data", "old")
        process = self.start_ring()
        for number in range(1, 5):
            (self.dir / f"ring/saved-{number:010}.pcrec").write_bytes(b"")
        self.root.file("sys/class/devcoredump/devcd2/data", "new")
        self.assertIn(b"saved-0000000005.pcrec", process.stderr.readline())
        process.terminate()
        process.wait()
        saved = sorted(self.dir.glob("ring/saved-*"))
        self.assertEqual([path.name[-7] for path in saved], list("2345"))
        self.an("verify", saved[-1])
        [(detail,)] = self.rows("SELECT detail FROM problems WHERE kind = 'crash_dump'", saved[-1])
        self.assertIn("devcd2", detail)

    def test_segments_turn_while_a_sync_stalls_and_are_synced_after(self):
        stall, log = self.write(""), self.dir / "syncs"
        self.add_noise(5000)
        process = self.start_ring("-i", "20ms", env=preload(
            "faulty_disk", SYNC_STALL=str(stall), SYNC_LOG=str(log)))
        wait_for(lambda: len(self.segments()) >= 3, "segments to turn")
        stall.unlink()
        process.terminate()
        self.assertEqual(process.wait(), 0)
        self.assertLessEqual({path.stat().st_size for path in self.segments()},
                             set(map(int, log.read_text().split()[1::2])))

    def test_each_write_may_fail(self):
        for turn in range(1, 9):
            done = self.rec(*self.source, "--ring", "1M", "-o", turn, "-d", "100ms",
                            env=preload("faulty_disk", FAIL_FROM=str(turn)), status=(0, 2))
            if not done.returncode:
                break
            self.assertIn("No space left", done.stderr)
            self.an("info", turn, status=0 if turn > 1 else 2)
        self.assertEqual(turn, 5)  # the first sample, the rest, the end, the sync
        self.start_ring()
        for turn in range(1, 9):
            done = self.rec("-o", "ring", "--save", "saved", status=(0, 2),
                            env=preload("faulty_disk", FAIL_FROM=str(turn)))
            self.assertEqual((self.dir / "saved").exists(), not done.returncode)
            if not done.returncode:
                break
        self.assertEqual(turn, 4)  # the segment, the end, the sync

    def test_a_slow_save_has_all_that_was_there_when_it_began(self):
        self.add_noise(20_000)
        self.start_ring("-i", "5ms")
        wait_for(lambda: len(self.segments()) > 5, "several segments")
        saving = self.start(REC, "-o", "ring", "--mark", "hang", "--save", "-",
                            stdout=subprocess.PIPE)
        first, newest = saving.stdout.read(1), self.segments()[-1]
        wait_for(lambda: not newest.exists(), "the ring to move on")
        saved = self.write(first + saving.stdout.read())
        self.assertEqual(saving.wait(), 0)
        self.an("verify", saved)
        self.assertIn('@mark phase "hang"', self.an("dump", saved).stdout)

    def test_it_goes_on_after_its_files_are_deleted_or_moved(self):
        process = self.start_ring()
        self.segments()[0].unlink()
        self.assertIn(b"was deleted", process.stderr.readline())
        wait_for(lambda: any(map(self.size, self.segments())), "a new segment", seconds=10)
        run = self.recording("ring")["run"]
        (self.dir / "ring").rename(self.dir / "moved")
        self.start_ring()
        self.rec("-o", "moved", "--save", "saved")
        self.assertEqual(self.recording("saved")["run"], run)

    def test_a_sample_too_large_for_it_costs_no_history(self):
        self.rec(*self.source, "--ring", "1M", "-o", "ring", "-d", "100ms")
        before = self.segments()
        for name in ("big1", "big2"):
            self.root.file(name, os.urandom(700_000))
        self.assertRefused(self.rec(*self.source, "-f", "/big*", "--ring", "1M", "-o", "ring",
                                    status=2), "too small")
        self.assertEqual(self.segments(), before)

    def test_a_segment_with_a_damaged_start_still_counts(self):
        self.rec(*self.source, "--ring", "1M", "-o", "ring", "-d", "100ms")
        [old] = self.segments()
        old.write_bytes(b"\x88" + old.read_bytes()[1:].ljust(RING_SIZE - 1))
        self.rec(*self.source, "--ring", "1M", "-o", "ring", "-d", "100ms")
        self.assertFalse(old.exists())

    @needs_root
    def test_a_crash_dump_does_not_take_the_room_that_the_ring_needs(self):
        (self.dir / "disk").mkdir()
        self.add_noise(20_000)
        script = 'mount -t tmpfs -o size=1600k none disk && exec "$@"'
        process = self.start(*self.with_own_mounts(script), REC, *self.source,
                             "-i", "5ms", "--ring", "1M", "-o", "disk/ring")
        ring = Path(f"/proc/{process.pid}/cwd/disk/ring")
        wait_for(lambda: len(list(ring.glob("ring-*"))) > 8, "the ring to fill")
        self.root.file("sys/class/devcoredump/devcd1/data", "new")
        self.assertIn(b"cannot be saved: No space left", process.stderr.readline())
        self.assertEqual(list(ring.glob("saved-*")), [])
        process.terminate()
        self.assertEqual(process.wait(), 0)

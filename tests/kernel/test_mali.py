"""Debian's panfrost driver on the rig's register model.

One boot runs SCRIPT, and each test checks some of the files that it left.
"""
import dataclasses
import re
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from tests import rig
from tests.rig import planted
from tests.rig.machines import MACHINES
from tests.support import SECOND, Case

SCRIPT = r"""
DEVICE=/sys/class/drm/renderD128/device
MODEL=/sys/module/rig_mali/parameters
UNLOCK=/sys/module/panfrost/parameters/unstable_ioctls
knobs() { echo $(cat $DEVICE/profiling $UNLOCK); }

mali-board t860
pcap-rec -d 200ms -o locked.pcrec 2>locked.err
pcap-rec --list >locked.list
for board in t860 g57 t720; do
    mali-board $board
    pcap-rec --enable-profiling -s mali -d 1s -o $board.pcrec
    knobs >>knobs
done

mali-board g57
echo 8000 >$MODEL/dump_us
pcap-rec --enable-profiling -s mali -i 20ms -o storm.pcrec &
until [ -s storm.pcrec ]; do usleep 10000; done
for turn in $(seq 100); do
    for name in STOP CONT WINCH CHLD URG; do kill -$name $!; done
    usleep 30000
done
kill $!; wait
echo 1000 >$MODEL/dump_us

pcap-rec --enable-profiling -s mali -i 10s -d 1.6s -o long.pcrec

mali-board t860 plausible
cat >work <<'END'
cp $(which mali-jobs) /tmp/game; cp $(which mali-jobs) /tmp/desktop
LINGER=0.7 /tmp/game 1.5 20000 8000 >game.fdinfo &
LINGER=0.7 /tmp/desktop 1.5 3000 1000 10000 >desktop.fdinfo &
wait
END
pcap-rec --enable-profiling -o jobs.pcrec -- sh -c "
    pcap-rec --enable-profiling -o second.pcrec -- sh work 2>second.err
    cat $DEVICE/profiling >between"
knobs >>knobs

mali-board t860
pcap-rec --enable-profiling -s gpu,mali -o reset.pcrec -- \
    sh -c 'usleep 300000; mali-jobs 0 5000000 0 >/dev/null; sleep 2' 2>reset.err

echo 1 >$UNLOCK; chmod 666 /dev/dri/renderD128
pcap-rec --list >unlocked.list
su user -c 'pcap-rec -d 200ms -o -' >user.pcrec 2>user.err
su user -c 'pcap-rec -s mali -d 500ms -o -' >user-named.pcrec
echo 100000 >$MODEL/speedup
pcap-rec -s mali -d 200ms -o saturated.pcrec
echo 1 >$MODEL/speedup

# This comes last, and the script does not wait for the recorder to exit: the driver crashes the
# kernel when a file of an unbound GPU is closed.
rmmod panfrost
pcap-rec -o rebind.pcrec 2>rebind.err &
await() { until grep -q "$1" rebind.err; do usleep 50000; done; }
until [ -s rebind.pcrec ]; do usleep 10000; done
load panfrost unstable_ioctls=1
until [ -n "$(ls -l /proc/$!/fd | grep renderD)" ]; do usleep 50000; done
usleep 500000
gpu=$(basename $(readlink $DEVICE))
# A dump of an unbound GPU crashes the kernel too. To unbind at the worst moment, a FIFO holds the
# recorder in the last read that it makes before a dump.
STATS=/sys/power/suspend_stats
mount -t tmpfs none $STATS; mkfifo $STATS/success
{ rm $STATS/success; echo $gpu >/sys/bus/platform/drivers/panfrost/unbind; } 3>$STATS/success
await 'went away'
echo $gpu >/sys/bus/platform/drivers/panfrost/bind
until [ $(ls -l /proc/$!/fd | grep -c renderD) = 2 ]; do usleep 50000; done
usleep 800000
dmesg >dmesg
kill $!
await recorded
"""

# This guest's clocks run on through suspend-to-idle, so only the kernel's count tells of it.
SUSPEND = """
mali-board g57
pcap-rec --enable-profiling -s mali -o suspend.pcrec -- sh -ec '
    sleep 1; echo +4 >/sys/class/rtc/rtc0/wakealarm; echo freeze >/sys/power/state; sleep 3'
"""

TICK_NS = SECOND // planted.MALI_TICKS_PER_S

# Words of the planted profile, by the hardware's tables.
WORDS = {
    "t860": {"GPU_ACTIVE": 6, "TI_ACTIVE": 45, "L2_EXT_READ_BEATS": 31, "TRIPIPE_ACTIVE": 26},
    "g57": {"GPU_ACTIVE": 6, "TILER_ACTIVE": 4, "L2_EXT_READ_BEATS": 32, "EXEC_INSTR_FMA": 27},
    "t720": {"GPU_ACTIVE": 4, "TI_ACTIVE": 22, "L2_EXT_READ_BEAT": 5, "TRIPIPE_ACTIVE": 20},
}


class Panfrost(Case):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.mkdtemp(prefix="pcap-test-")
        cls.addClassCleanup(shutil.rmtree, folder)
        cls.out = rig.run("mali", SCRIPT, out=Path(folder)).out

    def text(self, name):
        return (self.out / name).read_text()

    def kinds(self, name):
        """A loaded host may hold up any dump, which is not what these tests are about."""
        rows = self.rows("SELECT kind FROM problems WHERE source = 'mali'",
                         self.out / f"{name}.pcrec")
        return {kind for kind, in rows} - {"stopped", "slow_dump"}

    def dumps(self, name):
        """By the time of each sample: how long its dump took, and how often it slept."""
        text = self.an("dump", self.out / f"{name}.pcrec").stdout
        frames = re.findall(r"^@sample (\S+)s mali(.*)\n((?:(?!@sample).*\n)*)", text, re.M)
        return {round(float(t_s) * SECOND): (int(span[1]), int(span[2]))
                for t_s, flags, records in frames if "between" not in flags
                if (span := re.search(r"^@counts \S+/span .* (\d+) (\d+) \d+$", records, re.M))}

    def assertPlanted(self, name, board_name, when=""):
        """Each interval has the planted rate times its length, give or take one dump's time."""
        board, words, dumps = planted.MALI_BOARDS[board_name], WORDS[board_name], self.dumps(name)
        intervals = {}
        for t_ns, dt_ns, model, block, instance, counter, value, per_s in self.rows(
                "SELECT t_ns, dt_ns, model, block, instance, counter, value, per_s "
                f"FROM mali_block_counters WHERE counter IN {tuple(words)} {when}",
                self.out / f"{name}.pcrec"):
            counted_ns = value * SECOND // planted.mali_per_s(block, instance, words[counter])
            intervals.setdefault((t_ns, dt_ns, counted_ns), []).append((model, block, instance))
            if dumps[t_ns][0]:  # else the counters were enabled then, which is not timed
                self.assertAlmostEqual(counted_ns, value / per_s * SECOND, msg=(t_ns, counter),
                                       delta=max(dumps[t_ns][0], dumps[t_ns + dt_ns][0]) + TICK_NS)
        self.assertTrue(intervals)
        for places in intervals.values():
            self.assertCountEqual(places, [
                (board.model, block, instance) for block, instances in
                [("jm", [0]), ("tiler", [0]), ("l2", range(board.slices)), ("shader", board.cores)]
                for instance in instances])

    def test_each_board_gives_the_planted_rates(self):
        for board in WORDS:
            with self.subTest(board):
                self.assertPlanted(board, board)
                self.assertEqual(self.kinds(board), set())

    def test_an_undisturbed_dump_sleeps_at_most_once(self):
        sleeps = [sleeps for board in WORDS for _, sleeps in self.dumps(board).values()]
        self.assertLessEqual(max(sleeps), 1)

    def test_a_storm_of_signals_gives_no_wrong_count(self):
        self.assertGreater(max(sleeps for _, sleeps in self.dumps("storm").values()), 1,
                           "no SIGSTOP met a dump")
        self.assertPlanted("storm", "g57")
        self.assertEqual(self.kinds("storm"), set())

    def test_the_dumps_within_a_long_interval_add_up(self):
        if self.value("SELECT count(*) FROM problems WHERE kind = 'stopped'",
                      self.out / "long.pcrec"):
            self.skipTest("the host held up a dump for over 100 ms")
        self.assertPlanted("long", "g57")

    def test_the_profiling_settings_are_restored_when_the_last_recorder_exits(self):
        self.assertEqual((self.text("knobs"), self.text("between")), ("0 N\n" * 4, "1\n"))

    def test_each_process_is_as_busy_as_its_own_fdinfo_says(self):
        self.assertCountEqual(
            self.rows("SELECT comm, engine, busy_ns FROM gpu_totals WHERE comm != 'pcap-rec'",
                      self.out / "jobs.pcrec"),
            [(comm, engine, int(busy_ns)) for comm in ("game", "desktop") for engine, busy_ns in
             re.findall(r"drm-engine-(\S+):\s+(\d+)", self.text(f"{comm}.fdinfo"))])

    def test_derived_metrics_match_the_planted_load(self):
        means = dict(self.rows("SELECT subject, value FROM summary WHERE phase = ''",
                               self.out / "jobs.pcrec"))
        self.assertNear(means["gpu_clock"], planted.MALI_CLOCK_HZ, 1e-6)
        self.assertNear(means["shader_core_utilization"], 0.84, 1e-3)
        self.assertNear(means["external_read_bytes"] / means["gpu_cycles"], 0.12 * 16, 1e-3)

    def test_the_counters_see_the_jobs_of_both_processes(self):
        if self.value("SELECT count(*) FROM problems WHERE source = 'mali' "
                      "AND kind <> 'slow_dump'",
                      self.out / "jobs.pcrec"):
            self.skipTest("the host held up a dump for over 100 ms")
        frames = sum(int(self.text(f"{comm}.fdinfo").split("frames:")[1].split()[0])
                     for comm in ("game", "desktop"))
        self.assertEqual(self.rows("SELECT sum(value) FROM mali_counters "
                                   "WHERE counter IN ('JS0_JOBS', 'JS1_JOBS') GROUP BY counter",
                                   self.out / "jobs.pcrec"), [(frames,), (frames,)])

    def test_the_recorder_s_own_client_is_not_listed(self):
        self.assertEqual(self.rows("SELECT comm FROM gpu_clients", self.out / "reset.pcrec"),
                         [("mali-jobs",)])

    def test_a_second_recorder_reports_busy_counters_and_still_records_fdinfo(self):
        self.assertIn("counters are busy", self.text("second.err"))
        self.assertEqual(self.kinds("second"), {"busy"})
        self.assertGreater(self.value("SELECT sum(busy_ns) FROM gpu_totals WHERE comm = 'game'",
                                      self.out / "second.pcrec"), 0)

    def test_locked_counters_are_reported_with_the_option_that_unlocks_them(self):
        for name in "locked.err", "locked.list":
            self.assertIn("--enable-profiling", self.text(name))
        self.assertEqual(self.kinds("locked"), {"locked"})
        self.assertIn("Mali-T860, 4 cores", self.text("unlocked.list"))

    def test_an_unprivileged_user_counts_by_naming_the_source(self):
        self.assertIn("-s gpu,mali", self.text("user.err"))
        self.assertEqual(self.kinds("user"), {"locked"})
        self.assertPlanted("user-named", "t860")

    def test_counting_resumes_after_a_reset(self):
        self.assertIn("did not answer", self.text("reset.err"))
        self.assertEqual(self.kinds("reset"), {"timeout"})
        self.assertPlanted("reset", "t860",
                           "AND t_ns > (SELECT t_ns FROM problems WHERE kind = 'timeout')")

    def test_counting_resumes_after_the_gpu_is_unbound_and_bound_again(self):
        self.assertNotIn("Oops", self.text("dmesg"))
        self.assertPlanted("rebind", "t860",
                           "AND t_ns < (SELECT t_ns FROM problems WHERE kind = 'removed')")
        self.assertIn("removed", self.kinds("rebind"))
        self.assertPlanted("rebind", "t860",
                           "AND t_ns > (SELECT t_ns FROM problems WHERE kind = 'removed')")

    def test_saturated_counters_are_unknown(self):
        self.assertEqual(self.kinds("saturated"), {"saturated"})
        self.assertIsNone(self.value("SELECT max(value) FROM mali_counters "
                                     "WHERE counter = 'FRAG_ACTIVE'", self.out / "saturated.pcrec"))

    def test_counting_resumes_after_a_suspend(self):
        machine = dataclasses.replace(MACHINES["mali"], suspends=True)
        with mock.patch.dict(MACHINES, mali=machine):
            result = rig.run("mali", SUSPEND, out=self.dir)
        self.out = result.out
        self.assertIn("was suspended", result.log)
        self.assertEqual(self.kinds("suspend"), {"suspend"})
        self.assertPlanted("suspend", "g57",
                           "AND t_ns > (SELECT t_ns FROM problems WHERE kind = 'suspend')")

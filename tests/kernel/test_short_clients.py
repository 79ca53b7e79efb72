"""Suites of short-lived processes on real drivers, against the processes' own fdinfo."""
import dataclasses
from unittest import mock

from tests import rig
from tests.support import Case

# "single" is an ordinary benchmark that exits as soon as its work is done. The files stay in the
# guest's memory until the end, since its clock would run on while it waits for the host's disk.
SCRIPT = """
cd /tmp
pcap-rec {options} -o brief.pcrec -- short-clients 200 0 40 >brief
pcap-rec {options} -o compiling.pcrec -- short-clients 200 300 30 >compiling
pcap-rec {options} -o single.pcrec -- short-clients 1 0 2000 >single
cp brief* compiling* single* /out
"""


def run_on_counted_time(name, script):
    """Milliseconds matter here, so the guest's time must not depend on the host's load. Each of its
    instructions takes 2 ns, which makes a slow board, and its idle time is skipped."""
    machine = rig.MACHINES[name]
    counted = dataclasses.replace(machine, options=lambda scratch: [
        *machine.options(scratch), "-icount", "shift=1,sleep=off"])
    with mock.patch.dict(rig.MACHINES, {name: counted}):
        return rig.run(name, script, timeout=1800).out


class Suites:
    """The tests, for a class that sets `out` and `engine`."""

    def counted(self, name):
        """Checks the share of the work that was counted, and returns the coverage."""
        path = self.out / f"{name}.pcrec"
        [(busy_ns, coverage)] = self.rows(
            "SELECT value, coverage FROM summary WHERE metric = 'gpu_busy_ns' AND phase = '' "
            f"AND subject = 'short-clients/{self.engine}'", path)
        share = busy_ns / int((self.out / name).read_text())
        self.assertGreaterEqual(share, 0.9)
        # rig_drm goes on counting between a process's own read and its exit.
        self.assertLessEqual(share, 1 if self.engine == "fragment" else 1.05)
        self.assertLess(coverage, 1)
        self.assertIn(("closed",), self.rows("SELECT kind FROM problems", path))
        return coverage

    def test_processes_that_live_for_40_ms(self):
        self.counted("brief")

    def test_processes_that_wait_for_300_ms_and_work_for_their_last_30(self):
        self.counted("compiling")

    def test_a_benchmark_that_exits_at_once_is_known_well_enough_for_a_gate(self):
        self.assertGreaterEqual(self.counted("single"), 0.95)


class Panfrost(Suites, Case):
    engine = "fragment"

    @classmethod
    def setUpClass(cls):
        script = "mali-board t860\n" + SCRIPT.format(options="--enable-profiling")
        cls.out = run_on_counted_time("mali", script)


class RigDrm(Suites, Case):
    engine = "render"

    @classmethod
    def setUpClass(cls):
        cls.out = run_on_counted_time("pc", SCRIPT.format(options=""))

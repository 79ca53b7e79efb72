"""The stepped clock of tests/stepped.py, on which the recorder's tests rely."""
import re

from tests.stepped import SteppedRecorder
from tests.support import MS, SECOND, Case


class SteppedClock(Case):
    def setUp(self):
        super().setUp()
        self.root = self.tree()
        self.root.file("level", "0")

    def recorder(self, *args):
        return SteppedRecorder(self, "--root", self.root.path, "-s", "none", "-f", "/level", *args)

    def samples(self, path):
        """The time of each sample in ms, and the file's text if that had changed."""
        found = re.findall(r'^@sample (\S+)s files(?!.*carried).*\n(?:@file /level "(\d+)")?',
                           self.an("dump", path).stdout, re.M)
        return [(round(float(t_s) * SECOND) / MS, text) for t_s, text in found]

    def test_each_sample_sees_exactly_the_change_before_it(self):
        recorder = self.recorder("-i", "10ms")
        for level in range(1, 300):
            self.root.file("level", str(level))
            recorder.step(10 * MS)
        self.assertEqual(self.samples(recorder.stop()),
                         [(10 * level, str(level)) for level in range(300)] + [(2991, "")])

    def test_a_step_meets_every_deadline_and_a_jump_only_the_last(self):
        recorder = self.recorder("-i", "100ms")
        recorder.step(250 * MS)
        recorder.jump(300 * MS)
        self.assertEqual(recorder.mark(), 551 * MS)
        self.assertEqual([ms for ms, _ in self.samples(recorder.stop())],
                         [0, 100, 200, 500, 551, 552])

    def test_wait_runs_to_the_end_of_the_duration(self):
        path = self.recorder("-i", "1s", "-d", "30s").wait()
        self.assertEqual(self.rows("SELECT start_ns, duration_ns, samples, missed FROM recordings",
                                   path), [(1000 * SECOND, 30 * SECOND, 31, 0)])
        self.assertEqual(self.value("SELECT count(*) FROM clock", path), 1)

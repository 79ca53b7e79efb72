"""How often diff is wrong, or has no verdict, in seeded trials on synthetic runs.

Each trial draws a benchmark with its own frame time and load. Each run of it starts at another
point between two samples, loses what it did after its last reading, and differs in cost by chance.
The frame rate is fixed, so only the GPU's counters can show a dearer build. To save time, many
trials share a recording, each as a phase with its own program.
"""
import itertools
import json
import random
from collections import Counter

from tests.frame_loop import FrameLoops
from tests.support import Case

TRIALS, THRESHOLD, CHANCE = 200, .10, .01
SECONDS = (.3, .5, 1, 2, 3, 5, 10, 20)
SETUPS = list(itertools.product(("i915", "panfrost"), (1, 3, 5)))  # the driver, and the baselines


class Trials(Case):
    def verdicts(self, draw, lengths, driver, baselines, dearer):
        """The verdict of a trial for each of `lengths`."""
        loops = [(seconds, draw.uniform(5, 50), draw.uniform(.2, .7)) for seconds in lengths]

        def run(cost):
            recording = FrameLoops(driver)
            for number, (seconds, frame_ms, load) in enumerate(loops):
                recording.mark(str(number))
                recording.play(seconds, frame_ms, frame_ms * load * cost * draw.gauss(1, CHANCE),
                               wait_ms=draw.uniform(1, 100), exits=True, comm=f"bench{number}")
            return self.write(str(recording))
        bases = [word for _ in range(baselines) for word in ("--base", run(1))]
        done = self.an("diff", *bases, run(dearer), "--fail-over", 100 * THRESHOLD,
                       "--metric", "bench*/render", "--json", status=(0, 1, 3))
        found = {row["phase"]: row["verdict"] for row in json.loads(done.stdout)["figures"]
                 if row["verdict"] and row["subject"] == f"bench{row['phase']}/render"}
        return [found[str(number)] for number in range(len(loops))]

    def assertRarely(self, wrong, dearer, seed):
        draw, short, long = random.Random(seed), Counter(), Counter()
        all_lengths = sorted(SECONDS * (TRIALS // len(SECONDS)))
        for first, setup in enumerate(SETUPS):
            lengths = all_lengths[first::len(SETUPS)]
            for seconds, verdict in zip(lengths, self.verdicts(draw, lengths, *setup, dearer)):
                (long if seconds >= 3 else short)[verdict] += 1
        counts = f"under 3 s: {dict(short)}; from 3 s: {dict(long)}"
        self.assertEqual(sum((short + long).values()), TRIALS)
        self.assertLessEqual(short[wrong] + long[wrong], .01 * TRIALS, counts)
        self.assertLessEqual(long["no_verdict"], .05 * sum(long.values()), counts)
        return counts

    def test_a_verdict_that_students_full_t_would_withhold_is_called_tentative(self):
        """Two baselines 1.4 % apart give a margin of 6 % at t = 5, and of 39 % at t = 31.8."""
        def run(cost):
            recording = FrameLoops("i915")
            recording.play(10, 20, 10 * cost)
            return self.write(str(recording))
        low, high, new = run(.993), run(1.007), run(1)
        for bases, tentative in ((low, high), True), ((low, high, run(.995), run(1.005)), False):
            done = self.an("diff", *(word for base in bases for word in ("--base", base)), new,
                           "--fail-over", 10, "--json")
            notes = json.loads(done.stdout)["notes"]
            self.assertEqual(any("tentative" in note for note in notes), tentative, notes)

    def test_an_unchanged_build_rarely_fails(self):
        self.assertRarely("failed", 1, seed=1)

    def test_a_build_that_is_dearer_by_one_and_a_half_thresholds_rarely_passes(self):
        self.assertRarely("passed", 1 + 1.5 * THRESHOLD, seed=2)

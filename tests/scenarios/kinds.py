"""A table of kinds of machine, each of which a seed turns into one machine."""
import random
import zlib

from tests.scenarios.gpus import DRIVERS
from tests.scenarios.machine import Machine


class Kinds(dict):
    """Maps a kind's name to a function that takes a seed and returns a Machine."""

    def kind(self, shortest_s=60, longest_s=240, drivers=DRIVERS):
        """Decorates a function that describes a machine. Consecutive seeds take the drivers in
        turn. The function gets the machine, and `pick`, which draws a number between two others."""
        def add(describe):
            name = describe.__name__

            def build(seed):
                seconds = random.Random(f"length of {name} {seed}").uniform(shortest_s, longest_s)
                driver = drivers[(zlib.crc32(name.encode()) + seed) % len(drivers)]
                # The recorder's default interval is slow to simulate, so each third seed has it.
                machine = Machine(f"{name} {seed}", seconds, driver, None if seed % 3 else 100)
                describe(machine, machine.rng.uniform)
                return machine
            self[name] = build
            return describe
        return add

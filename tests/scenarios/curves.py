"""Curves say how something changes with time.

A curve is a function of the machine's time in seconds. A plain value stands for a curve that
never changes, and the values that these functions switch between may be curves themselves.
"""
import math
import random


def value(curve, t):
    return curve(t) if callable(curve) else curve


def steps(first, *changes):
    """Each change is a pair of a time and what holds from then on, in order of time."""
    return lambda t: value(next((new for start, new in changes[::-1] if t >= start), first), t)


def during(start, seconds, inside, outside=0):
    return steps(outside, (start, inside), (start + seconds, outside))


def every(period, seconds, inside, outside=0, start=0):
    return lambda t: value(inside if t >= start and (t - start) % period < seconds else outside, t)


def ramp(start, end, low, high):
    """A straight line between two times, which is level before and after them."""
    return lambda t: low + (high - low) * min(max((t - start) / (end - start), 0), 1)


def settle(low, high, time_constant):
    """Approaches `high` ever more slowly. After three time constants it is 95 % of the way."""
    return lambda t: high + (low - high) * math.exp(-t / time_constant)


def sawtooth(period, low, high, phase=0):
    return lambda t: low + (high - low) * ((t / period + phase) % 1)


def wander(rng, low, high, period=5):
    """Moves in straight lines to a new random level in each period."""
    own, levels = random.Random(rng.random()), []

    def curve(t):
        index, part = divmod(t / period, 1)
        while len(levels) < index + 2:
            levels.append(own.uniform(low, high))
        return levels[int(index)] * (1 - part) + levels[int(index) + 1] * part
    return curve

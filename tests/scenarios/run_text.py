"""The text form of one run of the recorder, and a tally of what was planted in it."""
from collections import Counter, defaultdict

from tests.gpu_text import Recording, quoted


class Planted:
    """What the views must show. The keys are those of the queries in case.py."""

    def __init__(self):
        self.sums, self.peaks, self.sets = defaultdict(Counter), defaultdict(dict), defaultdict(set)

    def peak(self, what, key, amount):
        self.peaks[what][key] = max(self.peaks[what].get(key, amount), amount)


class RunText(Recording):
    """Like the recorder, it leaves out a description that has not changed."""

    def __init__(self, run_id, uptime_s, planted):
        self.lines = [f"@run {run_id:032x} {round(uptime_s * 1e9)}ns"]
        self.planted, self.uptime_s = planted, uptime_s
        self.holders, self.snapshots, self.snapshot = {}, defaultdict(dict), None
        self.flags, self.t_ns = "", 0

    def frame(self, source):
        self.snapshot = self.snapshots[source]
        self.lines.append(f"@sample {self.t_ns}ns {source} {self.flags}")

    def add(self, kind, name, data, at_ns=None):
        data = data.decode() if isinstance(data, bytes) else data
        self.snapshot[name] = data
        # Plain lines are much quicker to write, but they cannot start with a blank.
        is_plain = data.endswith("\n") and "\n " not in data
        self.lines += [f"@{kind} {name}", data if is_plain else quoted(data)]

    def describe(self, name, data, kind="file"):
        if self.snapshot.get(name) != data:
            self.add(kind, name, data)

    def files(self, folder, values):
        """Describes files of one line each. A value of None makes the file gone."""
        for name, content in values.items():
            if content is None:
                self.gone(f"{folder}/{name}")
            else:
                self.describe(f"{folder}/{name}", f"{content}\n")

    def gone(self, *names):
        for name in names:
            if self.snapshot.pop(name, None) is not None:
                self.lines.append(f"@gone {name}")

    def gone_below(self, folder):
        self.gone(*[name for name in self.snapshot if f"{name}/".startswith(f"{folder}/")])

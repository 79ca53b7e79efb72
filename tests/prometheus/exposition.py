"""Reads Prometheus's text format, by its specification, and runs the exporter."""
import re

from tests.planted import busy_ns
from tests.support import Case

LABEL = r'(\w+)="((?:[^"\\\n]|\\[\\"n])*)"'
SAMPLE = re.compile(rf"(\w+)(?:\{{((?:{LABEL},?)*)\}})? (?P<value>\S+)")
BUSY = "pcrec_gpu_busy_seconds_total"


def planted_s(start, end):
    return sum(map(busy_ns, range(start, end))) / 1e9


def unescaped(text):
    return re.sub(r"\\(.)", lambda escape: escape[1].replace("n", "\n"), text)


class Metrics(dict):
    """Maps a metric's name and its sorted labels to its value."""

    def __init__(self, data):
        for line in data.decode().split("\n"):
            if line and not line.startswith("#"):
                sample = SAMPLE.fullmatch(line)
                assert sample, f"not a sample: {line!r}"
                key = sample[1], tuple(sorted((name, unescaped(text)) for name, text in
                                              re.findall(LABEL, sample[2] or "")))
                assert key not in self, f"twice: {key}"
                self[key] = float(sample["value"])

    def select(self, name, **wanted):
        """The labels and value of each series that has at least these labels."""
        return [(dict(labels), value) for (found, labels), value in self.items()
                if found == name and wanted.items() <= set(labels)]

    def total(self, name, **wanted):
        """The sum of those series, or None if there is none."""
        found = self.select(name, **wanted)
        return sum(value for _, value in found) if found else None

    def by(self, name, label, **wanted):
        return {labels[label]: self.total(name, **wanted | {label: labels[label]})
                for labels, _ in self.select(name, **wanted)}


class ExportCase(Case):
    def setUp(self):
        super().setUp()
        self.file, self.highest = self.dir / "pcrec.prom", {}

    def read(self):
        """The file's metrics. No counter may be lower than at an earlier call."""
        metrics = Metrics(self.file.read_bytes() if self.file.exists() else b"")
        for key, value in metrics.items():
            if key[0].endswith("_total"):
                self.assertGreaterEqual(value, self.highest.get(key, 0), f"{key} stepped back")
                self.highest[key] = value
        return metrics

    def export(self, *inputs, **options):
        self.an("export", *inputs, "--prometheus", self.file, **options)
        return self.read()

    def start_afresh(self):
        self.file.unlink()
        self.highest.clear()


def until(text, seconds):
    """The text form of a run that is still going on, and has got as far as `seconds`."""
    for sample in re.finditer(r"^@sample (\d+)(n?)s", text, re.M):
        if int(sample[1]) > seconds * (10**9 if sample[2] else 1):
            return text[:sample.start()]
    return text

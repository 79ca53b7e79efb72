"""Made-up PMUs and CPUs in a tree, and the rates that tests/shims/fake_perf.c plants for them."""
from tests.support import preload

PMUS = "sys/bus/event_source/devices"
CPUS = "sys/devices/system/cpu"

HISILICON_FORMAT = dict(
    event="config:0-16", thr_len="config1:0-3", thr_mode="config1:4", trig_len="config1:5-8",
    trig_mode="config1:9", len_mode="config1:10-11", port="config2:0-15", bdf="config2:16-31")
POWER_FORMAT = dict(event="config:0-19", pmcxsel="config:0-7", pmc="config:16-19")
POWER_2019_FORMAT = dict(POWER_FORMAT, mark="config:8", combine="config:10-11",
                         unit="config:12-15")


def add_cpus(tree, packages):
    """Adds CPUs. packages[N] is the package of CPU N."""
    tree.file(f"{CPUS}/online", f"0-{len(packages) - 1}\n")
    for cpu, package in enumerate(packages):
        tree.file(f"{CPUS}/cpu{cpu}/topology/physical_package_id", f"{package}\n")


def add_pmu(tree, name, type, format=(), events=(), **files):
    tree.link(f"{PMUS}/{name}", f"../../../devices/{name}")
    files.update({f"format/{key}": value for key, value in dict(format).items()}, type=type)
    files.update({f"events/{key}": value for key, value in dict(events).items()})
    for path, content in files.items():
        tree.file(f"sys/devices/{name}/{path}", f"{content}\n")


class FakePerf:
    """Stand-in perf counters. A recorder uses them if it is started with `env`."""

    def __init__(self, case, *rules):
        self.rules = case.new_name(".rules")
        self.log = case.new_name(".log")
        self.env = preload("fake_perf", FAKE_PERF=str(self.rules), FAKE_PERF_LOG=str(self.log))
        self.plant(*rules)

    def plant(self, *rules):
        new = self.rules.with_suffix(".new")
        new.write_text("".join(rule + "\n" for rule in rules))
        new.rename(self.rules)

    def opened(self):
        """A dictionary for each perf_event_open() so far."""
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [{key: int(value, 0) for key, value in (word.split("=") for word in line.split())}
                for line in lines]

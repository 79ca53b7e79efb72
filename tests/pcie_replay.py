"""Builds long PCIe recordings quickly: the recorder's first frame, then computed readings."""
import random
import re

from tests.pcie_tree import DIRECTIONS
from tests.support import SECOND

DEVICES = "/sys/bus/pci/devices/0000:"


class Replay:
    def __init__(self, dump):
        """Takes the text form of a recording of Intel stacks."""
        first = re.search(r"^@sample \S+ pcie.*\n((?:(?!@sample|@end).*\n)*)", dump, re.M)[1]
        records = re.split(r"^(?=@)", re.sub(r" at=\S+", "", first), flags=re.M)
        self.groups = {}
        for record in records:
            if found := re.match(r"@note group/(\S+).*cpu: (\d+).*?pmu=(\w+)", record, re.S):
                self.groups[int(found[2]), found[3]] = found[1]
        self.lines = ["@sample 0s pcie\n", *(r for r in records if not r.startswith("@counts"))]
        self.totals = {stack: [0] * len(DIRECTIONS) for stack in self.groups}
        self.now_ns = 0
        self.write_counts(lambda: 0)

    def write_counts(self, jitter_ns):
        for stack, name in self.groups.items():
            enabled = self.now_ns + jitter_ns()
            self.lines.append(f"@counts counts/{name} 4 {enabled} {enabled} "
                              f"{' '.join(map(str, self.totals[stack]))}\n")

    def sample(self, moved, dt_ns=SECOND // 10, jitter_ns=lambda: 0):
        """moved[cpu, pmu] is a stack's bytes in each direction."""
        self.now_ns += dt_ns
        for stack, amounts in moved.items():
            for index, amount in enumerate(amounts):
                self.totals[stack][index] += int(amount) // 4
        self.lines.append(f"@sample {self.now_ns}ns pcie\n")
        self.write_counts(jitter_ns)

    def file(self, path, text):
        self.lines.append(f"@file {path}\n{text}\n")

    def text(self):
        return "".join(self.lines)


def plant_traffic(replay, loads, samples, seed=1, lazy=False):
    """Returns a recording in which each disk or interface moves a load through one stack.

    `loads` maps its folder, such as "5a:00.0/net/eth0", to (cpu, PMU number, load). load(sample)
    gives the bytes to the device and to the host. Every stack also carries some noise. With
    `lazy`, the interfaces update their counts only at every tenth sample.
    """
    noise = random.Random(seed)
    totals = {folder: [0, 0] for folder in loads}
    for sample in range(samples):
        moved = {stack: [noise.uniform(0, 2e6) for _ in range(4)] for stack in replay.groups}
        for folder, (cpu, pmu, load) in loads.items():
            for flow, amount in enumerate(load(sample)):
                totals[folder][flow] += int(amount)
                moved[cpu, f"uncore_iio_{pmu}"][flow] += amount * noise.uniform(0.97, 1.13)
        replay.sample(moved)
        for folder, (sent, received) in totals.items():
            if "/nvme/" in folder:
                replay.file(f"{DEVICES}{folder}/stat",
                            f"0 0 {received // 512} 0 0 0 {sent // 512} 0")
            elif "/infiniband/" in folder:
                replay.file(f"{DEVICES}{folder}/counters/port_rcv_data", received // 4)
                replay.file(f"{DEVICES}{folder}/counters/port_xmit_data", sent // 4)
            elif not lazy or sample % 10 == 0:
                replay.file(f"{DEVICES}{folder}/statistics/rx_bytes", received)
                replay.file(f"{DEVICES}{folder}/statistics/tx_bytes", sent)
            else:
                for name in "rx_bytes", "tx_bytes":
                    replay.lines.append(f"@same {DEVICES}{folder}/statistics/{name}\n")
    return replay.text()


def bursts(seed, length=3, size=1e8):
    def load(sample):
        draw = random.Random(seed * 100000 + sample // length)
        return draw.uniform(0, size), draw.uniform(0, size)
    return load


def proposed(text):
    return [line for line in text.splitlines() if line and not line.startswith("#")]

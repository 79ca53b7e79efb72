"""Fifty synthetic hosts around midnight, on every simulated driver, some with planted faults."""
import re
from collections import Counter

from tests.scenarios.curves import steps
from tests.scenarios.gpus import DRIVERS
from tests.scenarios.healthy import desktop, game
from tests.scenarios.incidents import hang
from tests.scenarios.machine import Machine
from tests.tables import MIDNIGHT_S, chunks, named, pack

HOSTS = [f"node{number:02}" for number in range(50)]
PODS = [f"00000000-0000-4000-8000-00000000000{letter}" for letter in "abc"]
DEGRADED_AT_NIGHT = {"node07", "node23", "node41"}
DEGRADED_BY_DAY = "node12"  # it also fell silent then
LONG = {"node03", "node23", "node30", "node44"}  # their runs have two spans
FAULTS = {"device_fault": {"node05", "node30"}, "out_of_memory": {"node16"},
          "unclean_restart": {"node09", "node34"},
          "link_degraded": {*DEGRADED_AT_NIGHT, DEGRADED_BY_DAY}}


def machine_of(host):
    number, seconds = HOSTS.index(host), 6000 if host in LONG else 470
    m = Machine(host, seconds, DRIVERS[number % len(DRIVERS)], 30_000 if host in LONG else 10_000)
    m.clock_offset_s = MIDNIGHT_S - (6 * 3600 if host == DEGRADED_BY_DAY else 100)
    m.worker = game(m, desktop(m), "train")
    is_degraded = host in FAULTS["link_degraded"]
    m.card("nic" if number % 2 else "nvme", to_host=2e8,
           link=steps(None, (0.45 * seconds, (4, 1))) if is_degraded else None)
    if host in FAULTS["device_fault"]:
        hang(m, 0.61 * seconds, m.worker)
    if host in FAULTS["out_of_memory"]:
        m.oom_kill(205)
    if host in FAULTS["unclean_restart"]:
        m.restart(150, 40, clean=False)
    return m


def write_rings(folder):
    """Writes a ring of four segments a run for each host. Returns each pod's planted seconds."""
    busy_s = Counter()
    for number, host in enumerate(HOSTS):
        machine, pod, segments = machine_of(host), PODS[number // 2 % len(PODS)], []
        for text in machine.record():
            text = re.sub(rf"(/proc/{machine.worker.pid}/cgroup\n.*\n0::).*",
                          rf"\1/kubepods/pod{pod}/{number:064x}", named(text, host))
            minutes = chunks(pack(text))
            size = -(-len(minutes) // 4)
            segments += (b"".join(minutes[i:i + size]) for i in range(0, len(minutes), size))
        (folder / host).mkdir(parents=True)
        for sequence, segment in enumerate(segments, 1):
            (folder / host / f"ring-{sequence:010}.pcrec").write_bytes(segment)
        busy_s[pod] += machine.planted.sums["busy"][machine.worker.pid]
    return busy_s

"""An hour of 24 stacks at 10 Hz, every one busy in every direction: synthetic."""
import random

from tests.bench.harness import Limit
from tests.pcie_replay import Replay
from tests.pcie_tree import SKYLAKE, Server
from tests.support import AN, REC, SECOND

HOUR = 36000
BY_DIE = "SELECT die, direction, {} FROM {} GROUP BY die, direction"


def four_sockets(tree):
    server = Server(tree)
    server.cpus([0], [1], [2], [3], model=SKYLAKE)
    for stack in range(6):
        buses = [0x40 * die + 8 * stack + 2 for die in range(4)]
        server.iio(stack, "0-3", *(f"{bus:02x}" for bus in buses))
        for die, bus in enumerate(buses):
            server.port(f"{bus:02x}:00.0", f"{bus + 1:02x}:00.0", node=die)
            for address in f"{bus:02x}:00.0", f"{bus + 1:02x}:00.0":
                server.link(address, 8, 16)
                server.link(address, 8, 16, "max")
            server.plant_iio(f"uncore_iio_{stack}", die, server.rates())
    return server


def run(bench):
    server = four_sockets(bench.tree())
    live, seconds = bench.new_name(".pcrec"), bench.size(20, quick=3)
    usage = bench.measure(REC, "--root", server.tree.path, "-s", "pcie", "-d", seconds, "-o", live,
                          env=server.publish())
    yield Limit("Recorder CPU, 24 stacks on stand-in counters", 100 * usage.cpu_s / seconds, "%")

    samples, draw = bench.size(HOUR, quick=HOUR // 10), random.Random(1).randrange
    replay = Replay(bench.an("dump", live).stdout)
    for _ in range(samples):
        replay.sample({stack: (draw(10**9), draw(10**9), draw(10**6), draw(10**7))
                       for stack in replay.groups}, jitter_ns=lambda: draw(200_000))
    recording, database = bench.new_name(".pcrec"), bench.new_name(".db")
    bench.an("pack", bench.write(replay.text()), "-o", recording)
    scale = HOUR / samples
    usage = bench.measure(AN, "import", recording, "-o", database)
    yield Limit("An hour of PCIe, 24 stacks: import", usage.cpu_s * scale, "s")
    yield Limit("Its database", database.stat().st_size * scale / 1e6, "MB", target=35)
    for work, figures, view in (
            ("totals, from every interval", "sum(bytes)", "pcie_die_bandwidth"),
            ("peaks, from every interval", "max(bytes_per_s)", "pcie_die_bandwidth"),
            ("totals and peaks, by minute", "sum(bytes), max(peak_bytes_per_s)",
             "pcie_die_bandwidth_by_minute")):
        usage = bench.measure(AN, "sql", BY_DIE.format(figures, view), database)
        yield Limit(f"Its die {work}", usage.cpu_s * scale, "s", target=2)

    for _ in range(1440):
        replay.sample({stack: (draw(10**9),) * 4 for stack in replay.groups}, 60 * SECOND)
    day = bench.new_name(".db")
    bench.an("import", bench.write(replay.text()), "-o", day)
    usage = bench.measure(AN, "sql", BY_DIE.format("sum(bytes)", "pcie_bandwidth_by_minute"), day)
    yield Limit("A day of its stacks, grouped, by minute", usage.cpu_s, "s", target=1)

"""Eight busy GPUs at 10 Hz on the stand-in for NVML, whose own time is counted too: synthetic."""
from tests.bench.harness import Limit
from tests.nvidia_tree import GIB, NvidiaNode, use
from tests.support import AN, REC


def run(bench):
    node, seconds = NvidiaNode(bench.tree(), 8), bench.size(30, quick=5)
    for index in range(8):
        node.process(100 + index, *range(8))
        node.plant(index, load=97, tx=3 * 10**9 + index, rx=20 * 10**9 + index,
                   processes=[use(100 + index, 60 * GIB, sm=95)])
    node.plant(frozen=1)

    def percent(source, path):
        usage = bench.measure(REC, "--root", node.tree.path, "-s", source, "-i", "100ms",
                              "-d", seconds, "-o", path, env=node.env())
        return 100 * usage.cpu_s / seconds

    path = bench.new_name(".pcrec")
    alone, both = percent("gpu", bench.new_name(".pcrec")), percent("nvidia", path)
    yield Limit("Recorder CPU, 8 NVIDIA GPUs at 32 GT/s x16", both, "%", target=1)
    yield Limit("Of that, the nvidia source", both - alone, "%")
    yield Limit("An hour of its recording", path.stat().st_size * 3600 / seconds / 1e6, "MB")
    usage = bench.measure(AN, "import", path, "-o", bench.new_name(".db"))
    yield Limit("Its import, at most", usage.cpu_s * 3600 / seconds, "s")

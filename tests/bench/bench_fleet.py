"""The Spark job on a real cluster: what a host-hour costs, and so what 10,000 hosts would.

A synthetic host has one GPU with 8 clients, two disks and two network cards, sampled at 1 Hz. The
usual views are written. `make test-fleet` installs Spark.
"""
import contextlib
import io
import re
import time

from tests.bench.harness import Limit
from tests.fleet.cluster import Cluster
from tests.scenarios.curves import wander
from tests.scenarios.gpus import DRIVERS
from tests.scenarios.healthy import desktop
from tests.scenarios.machine import Machine
from tests.support import AN
from tests.tables import HOUR_S, pack

FLEET = 10_000
KINDS = DRIVERS[:4]


def host_hour(driver):
    m = Machine(driver, HOUR_S - 1, driver, 1000)  # so that its end is within the hour
    gpu = desktop(m)
    for number in range(7):
        m.process(f"job{number}", gpu, work=wander(m.rng, 0.02, 0.12), cpu=wander(m.rng, 0.1, 0.4))
    for kind in "nvme", "nvme", "nic", "nic":
        m.card(kind, to_host=wander(m.rng, 1e7, 5e8), to_device=wander(m.rng, 1e7, 5e8))
    return m.record()[0]


def write_archive(folder, texts, count):
    """Hosts beyond the first of each kind repeat its samples, as runs of their own."""
    folder.mkdir()
    for number in range(count):
        text = re.sub(r"^@run \w+", f"@run {number + 1:032x}", texts[number % len(texts)], count=1)
        (folder / f"{number}.pcrec").write_bytes(pack(text))
    return folder


def size(folder, pattern):
    return sum(path.stat().st_size for path in folder.glob(pattern))


def run_job(bench, cluster, archive):
    """Returns the wall time, and the folder of Parquet."""
    output, started = bench.new_name("-parquet"), time.monotonic()
    with contextlib.redirect_stdout(io.StringIO()) as said:
        bench.assertEqual(cluster.run_job(archive, output), 0)
    seconds = time.monotonic() - started
    bench.assertEqual(said.getvalue(), f"{len([*archive.iterdir()])} spans added, 0 replaced\n")
    return seconds, output


def run(bench):
    hosts, cluster = bench.size(60, quick=8), Cluster(bench.dir / "cluster")
    bench.addCleanup(cluster.stop)
    cluster.start_master()
    cluster.start_workers("one", "two")
    texts = [host_hour(driver) for driver in KINDS]
    few = write_archive(bench.dir / "few", texts, len(texts))
    many = write_archive(bench.dir / "many", texts, hosts)
    cluster.wait_for_workers()

    usage = bench.measure(AN, "export", few, "--tables", bench.new_name("-tables"))
    yield Limit("export --tables of a host-hour, CPU", usage.cpu_s / len(texts), "s")
    yield Limit("The same, peak RSS", usage.rss_bytes / 1e6, "MB")
    # This warms Spark up too. Repeated samples would compress too well, so it has none.
    _, output = run_job(bench, cluster, few)
    stored = {"Recordings": size(few, "*") / len(texts),
              "Parquet": size(output, "*/*/*.parquet") / len(texts)}
    two, _ = run_job(bench, cluster, many)
    cluster.kill("two")
    one, _ = run_job(bench, cluster, many)

    yield Limit(f"Spark job on {hosts} host-hours, one worker, time for each", one / hosts, "s")
    yield Limit("The same with two workers", two / hosts, "s")
    yield Limit(f"Projection: cores to replay {FLEET:,} hosts' hours once",
                max(one, 2 * two) / hosts * FLEET / HOUR_S, "cores")
    for name, each in stored.items():
        yield Limit(f"{name} of a host-hour", each / 1e3, "KB")
        yield Limit(f"Projection: {name} of {FLEET:,} hosts for a day",
                    each * FLEET * 24 / 1e9, "GB")

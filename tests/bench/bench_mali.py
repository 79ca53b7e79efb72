"""An hour of dumps at 10 Hz from a Mali-G57 with five cores and two slices. Synthetic."""
import random

from tests.bench.harness import Limit
from tests.mali import DEVICE, G57, Text
from tests.support import AN, MS

HOUR = 36_000
VARIETY = 500  # distinct dumps; the database does not compress, so more would change nothing


def dumps(unused_share):
    """Each word has its own mean, from 10 to 10 million, and 10 % of noise."""
    rng = random.Random(1)
    means = {(block, word): 0 if rng.random() < unused_share else 10 ** rng.uniform(1, 7)
             for block in ("jm", "tiler", "l2", "shader") for word in range(64)}
    return [G57.dump(lambda block, _, word: round(means[block, word] * rng.gauss(1, 0.1)))
            for _ in range(VARIETY)]


def recording(bench, samples, unused_share, interval_ns=100 * MS):
    source, packed = bench.new_name(".txt"), bench.new_name(".pcrec")
    text = Text(G57)
    lines = [f"@dump {DEVICE}/dump " + " ".join(map(str, words)) for words in dumps(unused_share)]
    with open(source, "w") as file:
        for n in range(1, samples + 1):
            file.write(str(text.frame(n * interval_ns).add(lines[n % VARIETY]).span()))
            text.lines.clear()
    bench.an("pack", source, "-o", packed)
    source.unlink()
    return packed


def run(bench):
    samples = bench.size(HOUR, quick=HOUR // 10)
    scale = HOUR / samples
    for name, unused_share, target in [("no counter ever 0", 0, None),
                                       ("35 % of counters 0", 0.35, 70)]:
        db = bench.new_name(".db")
        usage = bench.measure(AN, "import", recording(bench, samples, unused_share), "-o", db)
        megabytes = db.stat().st_size * scale / 1e6
        yield Limit(f"Mali, an hour, {name}: database", megabytes, "MB", target)
    yield Limit("Mali, an hour: import", usage.cpu_s * scale, "s")
    for what, target, query in [
        ("a shader counter's series", 0.3,
         "SELECT t_ns, value FROM mali_counters WHERE counter = 'VARY_SLOT_16'"),
        ("the same, as counts and as rates", 0.3,
         "SELECT t_ns, value, per_s FROM mali_counters WHERE counter = 'VARY_SLOT_16'"),
        ("a metric's series", None,
         "SELECT t_ns, value FROM mali_metrics WHERE metric = 'overdraw'"),
    ]:
        usage = bench.measure(AN, "sql", "--csv", query, db)
        bench.assertEqual(usage.done.stdout.count("\n"), samples + 1)
        yield Limit(f"Mali, an hour: {what}", usage.cpu_s * scale, "s", target)

    # A view by minute has the same rows however many samples a minute has.
    db = bench.new_name(".db")
    bench.an("import", recording(bench, 1440 * 2, 0.35, interval_ns=30_000 * MS), "-o", db)
    for view in "mali_counters_by_minute", "mali_block_counters_by_minute":
        usage = bench.measure(AN, "sql", f"SELECT counter, sum(value) FROM {view} GROUP BY 1", db)
        yield Limit(f"Mali, a day: {view}, grouped", usage.cpu_s, "s", target=1)

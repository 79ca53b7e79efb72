"""Inputs that are large in one way: many runs, files, marks or CPUs. All are synthetic."""
from tests.bench.bench_gpu_import import synthesize
from tests.bench.harness import Limit
from tests.support import AN, MS

EVENTS = ("cycles instructions cache-references cache-misses branches branch-misses bus-cycles "
          "stalled-cycles-frontend").split()
CPUS = 256


def pack(bench, texts):
    source, packed = bench.new_name(".txt"), bench.new_name(".pcrec")
    with open(source, "w") as file:
        file.writelines(texts)
    bench.an("pack", source, "-o", packed, timeout=3600)
    source.unlink()
    return packed


def perf_counts(samples, marks=False, cpus=CPUS, interval_ns=100 * MS):
    """One group of eight events on each CPU."""
    for t in range(samples + 1):
        t_ns = t * interval_ns
        if marks:
            yield f'@sample {t_ns}ns run\n@mark phase "p{t}"\n'
        yield f"@sample {t_ns}ns pmu\n"
        for cpu in range(cpus) if not t else ():
            yield f"@note group/0/cpu{cpu}\ncpu: {cpu}\nserial: {cpu + 1}\n"
            yield from (f"event: pmu=cpu type=0 config={config:#x} text={event}\n"
                        for config, event in enumerate(EVENTS))
        counts = f"{len(EVENTS)} {t_ns} {t_ns}" + f" {t * 1000}" * len(EVENTS)
        yield from (f"@counts counts/0/cpu{cpu} {counts}\n" for cpu in range(cpus))


def many_cpus(bench):
    marks, db = bench.size(1800, quick=200), bench.new_name(".db")
    usage = bench.measure(AN, "import", pack(bench, perf_counts(marks, marks=True)), "-o", db)
    yield Limit(f"Import of {marks:,} marks, 8 events on {CPUS} CPUs, peak RSS",
                usage.rss_bytes / 1e6, "MB", target=64)

    seconds, db = bench.size(600, quick=120), bench.new_name(".db")
    bench.an("import", pack(bench, perf_counts(seconds * 10)), "-o", db, timeout=3600)
    whole, *parts = (min(bench.measure(AN, "report", db, *window).cpu_s for _ in range(3))
                     for window in ([], ["--from", "60s"], ["--from", "1s"],
                                    ["--from", "50s", "--to", "70s"]))
    yield Limit(f"report on {seconds} s of those events", whole, "s", target=1)
    for name, part in zip(("all but its first minute", "all but its first second", "20 s"), parts):
        yield Limit(f"The same on {name}", part, "s", target=round(whole, 2))


def perf_by_minute(bench):
    minutes, db = bench.size(1440, quick=144), bench.new_name(".db")
    bench.an("import", pack(bench, perf_counts(minutes * 6, cpus=16, interval_ns=10_000 * MS)),
             "-o", db)
    query = "SELECT event, sum(count) FROM pmu_counts_by_minute GROUP BY 1"
    yield Limit("A day of 8 events on 16 CPUs, grouped, by minute",
                bench.measure(AN, "sql", query, db).cpu_s * 1440 / minutes, "s", target=1)


def report_memory(bench, work, *inputs):
    peaks = (bench.measure(AN, "report", *inputs, *form).rss_bytes / 1e6
             for form in ([], ["--json"], ["--html", bench.new_name(".html")]))
    return Limit(f"report on {work}, peak RSS", max(peaks), "MB", target=100)


def many_runs(bench):
    """A redacted cut has a run id of its own."""
    runs, db = bench.size(500, quick=50), bench.new_name(".db")
    recording, _ = synthesize(bench, "-d", 200)
    cuts = [bench.new_name(".pcrec") for _ in range(runs)]
    for number, cut in enumerate(cuts):
        bench.an("cut", recording, "--redact", "--from", f"{100 * (number + 1)}ms",
                 "--to", f"{100 * (number + 301)}ms", "-o", cut)
    whole = bench.measure(AN, "import", *cuts, "-o", db)
    yield report_memory(bench, f"{runs} runs of 30 s", db)
    yield report_memory(bench, "the last 20 s of each", db, "--from", "-20s")
    yield Limit("Cutting those windows from the database, against importing the runs",
                bench.measure(AN, "sql", "SELECT 1", db, "--from", "-20s").cpu_s / whole.cpu_s,
                "x", target=1)


def many_files(bench):
    files, samples = 10_000, bench.size(600, quick=60)
    texts = (f"@sample {t}s files\n" + "".join(f'@file /f/{n} "{n + t}"\n' for n in range(files))
             for t in range(samples))
    db = bench.new_name(".db")
    bench.an("import", pack(bench, texts), "-o", db, timeout=3600)
    return report_memory(bench, f"{samples} samples of {files:,} files", db)


def run(bench):
    yield from many_cpus(bench)
    yield from perf_by_minute(bench)
    yield from many_runs(bench)
    yield many_files(bench)

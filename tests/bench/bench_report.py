"""Reporting on a synthetic day, and adding to it. It has 20 clients at 10 Hz, and a short-lived
one each minute."""
from tests.bench.harness import Limit
from tests.support import AN, tool


def run(bench):
    seconds = bench.size(86400, quick=7200)
    recording, database = bench.new_name(".pcrec"), bench.new_name(".db")
    with recording.open("wb") as file:
        bench.run_program(tool("synth_gpu"), "-d", seconds, "-c", 20, "-s", seconds // 60,
                          stdout=file, timeout=3600)
    whole = bench.measure(AN, "import", recording, "-o", database)
    page, span = bench.new_name(".html"), f"{seconds // 3600} h"

    def best(*args):
        return min(bench.measure(AN, "report", database, *args).wall_s for _ in range(3))

    yield Limit(f"report, on the database of {span}", best(), "s", target=1)
    yield Limit("The same with --html", best("--html", page), "s", target=1)
    yield Limit("Size of that page", page.stat().st_size / 1e6, "MB", target=2)
    yield Limit("report on 5 minutes of it", best("--from", "60m", "--to", "65m"), "s")
    trace = bench.new_name(".pftrace")
    usage = bench.measure(AN, "export", database, "--to", "1h", "--perfetto", trace)
    yield Limit("export of an hour of it", usage.cpu_s, "s")

    most = bench.new_name(".db")
    bench.an("import", recording, "--to", seconds * 23 // 24, "-o", most, timeout=3600)
    usage = bench.measure(AN, "import", recording, "-o", most)
    yield Limit("Adding its last 24th to a database of the rest, of a whole import's CPU",
                100 * usage.cpu_s / whole.cpu_s, "%")

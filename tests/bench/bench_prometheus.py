"""export --prometheus on a synthetic day: 10 Hz, 20 clients, and a short-lived one each minute."""
from tests.bench.harness import Limit
from tests.support import AN

LONGEST_REST_S = 15


def run(bench):
    seconds = bench.size(86400, quick=7200)
    recording, _ = bench.synthesized("-d", seconds, "-c", 20, "-s", seconds // 60)
    metrics = bench.new_name(".prom")

    def export():
        return bench.measure(AN, "export", recording, "--prometheus", metrics)

    first = export()
    yield Limit(f"First export --prometheus of {seconds // 3600} h, CPU", first.cpu_s, "s")
    yield Limit("Its peak RSS", first.rss_bytes / 1e6, "MB")
    later = min((export() for _ in range(5)), key=lambda usage: usage.cpu_s)
    yield Limit("Each later one, CPU", later.cpu_s * 1000, "ms")
    yield Limit("Its peak RSS", later.rss_bytes / 1e6, "MB")
    yield Limit(f"One each {LONGEST_REST_S} s, as a share of a CPU",
                100 * later.cpu_s / LONGEST_REST_S, "%", target=1)
    yield Limit("Size of the file", metrics.stat().st_size / 1e3, "kB")

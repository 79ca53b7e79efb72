"""The report on 20 short clients a second, one at a time, sampled every 10 ms. It is synthetic."""
from tests.bench.harness import Limit
from tests.gpu_text import Recording, busy
from tests.support import AN, MS

LIFE_SAMPLES = 5
IDLE_ENGINES = ("copy", "video", "video-enhance", "compute")


def churn(bench, seconds):
    """Returns the recording and its database."""
    recording = Recording(10 * MS)
    device = recording.device("i915")
    idle = {key: value for engine in IDLE_ENGINES for key, value in busy(0, engine).items()}
    for sample in range(seconds * 100):
        pid, age = 100 + sample // LIFE_SAMPLES, sample % LIFE_SAMPLES
        if sample:
            recording.sample()
        if not age:
            if sample:
                recording.exit(pid - 1)
            recording.process(pid, started_s=sample / 100)
            recording.hold(pid, 3, device)
        recording.read(pid, 3, pid, busy(age * MS) | idle)
    path, db = bench.new_name(".pcrec"), bench.new_name(".db")
    bench.an("pack", bench.write(str(recording)), "-o", path)
    bench.an("import", path, "-o", db)
    return path, db


def report_s(bench, source):
    return min(bench.measure(AN, "report", source).cpu_s for _ in range(3))


def run(bench):
    seconds = bench.size(300, quick=100)
    (recording, db), (_, short_db) = churn(bench, seconds), churn(bench, seconds // 4)
    stored_s = report_s(bench, db)
    yield Limit(f"Report on {seconds} s of short clients, from a database", stored_s, "s", target=1)
    yield Limit("The same from the recording", report_s(bench, recording), "s")
    yield Limit("From a database, against a quarter of the length",
                stored_s / report_s(bench, short_db), "x", target=4.8)

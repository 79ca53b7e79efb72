"""A day of the source system on a desktop with 20 processes that hold a GPU. Synthetic."""
import random

from tests.bench.bench_many import pack
from tests.bench.harness import Limit
from tests.support import AN

DAY_S = 86400
PROCESSES, BUSY = 20, 5
CPU = "/sys/devices/system/cpu/cpufreq/policy"


def samples(seconds):
    """Twelve of the machine's levels change each second. An idle process wakes twice a minute."""
    draw, ticks, total = random.Random(1).randrange, [0] * PROCESSES, 0
    for t in range(seconds + 1):
        total += draw(400)
        yield (f"@sample {t}s system\n@note machine\npage_size: 4096\n"
               f"@file /proc/stat\ncpu {total} 0 0 {800 * t - total} 0 0 0 0 0 0\n"
               "@file /proc/meminfo\nMemTotal: 32000000 kB\n"
               f"MemAvailable: {10**7 + draw(10**6)} kB\n"
               f"@file /proc/pressure/cpu\nsome total={total * 50}\n"
               f"@file /sys/class/thermal/thermal_zone0/temp\n{50_000 + 125 * draw(80)}\n")
        yield from (f"@file {CPU}{n}/scaling_cur_freq\n{10**6 + draw(10**6)}\n" for n in range(8))
        for n in range(PROCESSES):
            if not t:
                yield f"@file /proc/{100 + n}/comm\napp{n}\n"
            if not t or n < BUSY or not draw(30):
                ticks[n] += 1 + draw(80) * (n < BUSY)
                yield (f"@note /proc/{100 + n}/stat\nstart: 5\nuser: {ticks[n]}\nsystem: 0\n"
                       f"threads: 1\nrss: {50_000 + draw(100)}\n")


def run(bench):
    seconds, db = bench.size(DAY_S, quick=DAY_S // 12), bench.new_name(".db")
    usage = bench.measure(AN, "import", pack(bench, samples(seconds)), "-o", db)
    yield Limit("A day of the source system: import", usage.cpu_s * DAY_S / seconds, "s")
    yield Limit("Its database", db.stat().st_size * DAY_S / seconds / 1e6, "MB")

"""Prints the text form of fixtures/kiosk.pcrec. Run it from the top of the source:

    python3 -m tests.scenarios.fixture | pcap-an pack - -o fixtures/kiosk.pcrec
"""
from tests.scenarios.curves import during, steps
from tests.scenarios.healthy import desktop, game, scene
from tests.scenarios.incidents import hang, leak_until_killed
from tests.scenarios.machine import UNIX_START_S, Machine

START_S = 14 * 3600


def kiosk():
    """A map stutters for lack of CPU. It leaks until memory runs out, its GPU hangs, and the kernel
    kills it at 14:03:10."""
    m = Machine(1, 210, "panfrost", interval_ms=1000)
    m.clock_offset_s = START_S - UNIX_START_S % 86400
    app = game(m, desktop(m), "mapview", cpu=during(15, 12, 1, 0.5),
               work=during(15, 12, 0.2, scene(m, 0.5, 0.6)), stuck=steps(False, (188.5, True)))
    leak_until_killed(m, app, 100, 190)
    hang(m, 189, app)
    return m


if __name__ == "__main__":
    print(kiosk().record()[0], end="")

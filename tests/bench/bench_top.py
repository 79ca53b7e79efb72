"""What `top` costs with its recorder, against one walk of /proc a second, and how late it is.

The load is the first of bench_recorder.py. The terminal is tmux, whose own cost is left out.
"""
import os
import re
import time
from pathlib import Path

from tests.bench.bench_recorder import LOADS, cpu_s, walk_s
from tests.bench.harness import Limit, Ratio
from tests.gpu_tree import start_crowd
from tests.support import AN, BUILD, REC
from tests.terminal import Terminal, shell_words

# The replayed span grows until the run is as long as all that the rules look at.
WARM_S = 300
CHUNK_S = 60  # the cost of a refresh rises and falls with this period


def descendants(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [found for child in map(int, children) for found in (child, *descendants(child))]


def worst_lag_s(terminal):
    """The most that the moment on the screen is behind, over many looks. The screen gives the
    moment as a time since the run's start, and the recorder started no earlier than the shell."""
    stat = Path(f"/proc/{terminal.variable('pane_pid')}/stat").read_text()
    start_s = int(stat.rsplit(")", 1)[1].split()[19]) / os.sysconf("SC_CLK_TCK")
    worst_s = 0
    for _ in range(200):
        now_s = time.clock_gettime(time.CLOCK_BOOTTIME) - start_s
        shown = re.search(r"LIVE.* ([\d.]+) s\n", terminal.wait_for("LIVE"))
        worst_s = max(worst_s, now_s - float(shown[1]))
        time.sleep(0.1)
    return worst_s


def piped(*options):
    return f"{shell_words(REC, '-q', *options, '-o', '-')} | {shell_words(AN, 'top', '-')}"


def run(bench):
    _, processes, descriptors, clients, _, _ = LOADS[0]
    start_crowd(bench, processes, descriptors, clients)
    full = f"LD_PRELOAD={BUILD}/tests/shims/busy_fdinfo.so"
    ways = {
        "top, which starts the recorder": shell_words(AN, "top"),
        "  the same with 1 KB texts, 5 of them changing": f"{full} {shell_words(AN, 'top')}",
        "  pcap-rec -i 1s -o - | pcap-an top -": piped("-i", "1s"),
        "  pcap-rec -o - | pcap-an top -, at 10 Hz": piped(),
    }
    terminals = {title: Terminal(bench, command) for title, command in ways.items()}
    first = next(iter(ways))
    terminals[first].wait_for("LIVE")
    yield Limit("top's screen is behind by at most", worst_lag_s(terminals[first]), "s", 2)
    time.sleep(bench.size(WARM_S, quick=0))
    pids = {title: descendants(terminal.variable("pane_pid"))
            for title, terminal in terminals.items()}
    before = {title: sum(map(cpu_s, pids[title])) for title in ways}
    top_before = cpu_s(pids[first][0])
    time.sleep(CHUNK_S)
    used = {title: (sum(map(cpu_s, pids[title])) - before[title]) / CHUNK_S for title in ways}
    top_s = (cpu_s(pids[first][0]) - top_before) / CHUNK_S
    baseline_s = walk_s(bench, clients)
    for title in ways:
        yield Ratio(f"{title}: CPU a second", used[title] * 1e3, baseline_s * 1e3, "ms", 10)
    yield Limit("Of the first, top itself", top_s * 1e3, "ms")
    status = Path(f"/proc/{pids[first][0]}/status").read_text()
    yield Limit("top's peak RSS", int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000, "MB")

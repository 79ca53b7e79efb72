"""The exported trace in Perfetto's own trace processor."""
import json
import os
import shutil
import unittest
from pathlib import Path

from tests.planted_report import BOOT_NS, GPU, UNIX_S, Client, Port, ReportCase
from tests.support import FIXTURES, SECOND

ENGINE = next(Path(os.environ.get("PERFETTO_DIR", os.devnull)).glob("**/engine_bundle.js"), None)
COMPLAINTS = ("SELECT name FROM stats WHERE value > 0 AND (severity <> 'info'"
              " OR name LIKE '%error%' OR name LIKE '%invalid%')")
SERIES = ("SELECT printf('%d %s', (ts - {}) / 1e9, coalesce(value, 'unknown')) FROM counter c "
          "JOIN counter_track t ON t.id = c.track_id WHERE name = '{}' ORDER BY ts")


def message(number, *parts):
    content = b"".join(parts)
    return varint(number << 3 | 2) + varint(len(content)) + content


def integer(number, value):
    return varint(number << 3) + varint(value)


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


@unittest.skipUnless(ENGINE and shutil.which("node"), "needs Node.js and tests/browser/deps.sh")
class Perfetto(ReportCase):
    def ask(self, args, *queries, then=b""):
        """The texts that each query selects. The trace must load without complaint."""
        trace = self.an("export", *args, "--perfetto", "-", binary=True, status=(0, 3)).stdout
        done = self.run_program("node", "--liftoff", "--no-wasm-tier-up",
                                Path(__file__).with_name("trace_query.js"), ENGINE.parent,
                                self.write(trace + then), COMPLAINTS, *queries)
        complaints, *answers = map(json.loads, done.stdout.splitlines())
        self.assertEqual(complaints, [])
        return answers

    def game(self):
        return self.gpu([Client(4242, "game", {"gfx": lambda t: 0.5 if t < 4 else 0.25})], 10,
                        marks=[(2, "play")])

    def test_the_trace_has_the_planted_values_phases_and_wall_time(self):
        busy, owners, phases, wall = self.ask(
            [self.game()], SERIES.format(BOOT_NS, f"GPU {GPU} gfx busy"),
            "SELECT DISTINCT pid || ' ' || p.name FROM process_counter_track JOIN process p "
            "USING (upid)",
            f"SELECT printf('%s %d %d', name, ts - {BOOT_NS}, dur) FROM slice",
            "SELECT '' || to_realtime(ts) FROM slice")
        self.assertEqual(busy, ["0 50.0", "4 25.0", "10 0.0"])
        self.assertEqual(owners, ["4242 game"])
        self.assertEqual(phases, [f"play {2 * SECOND} {8 * SECOND}"])
        self.assertEqual(wall, [str((UNIX_S + 2) * SECOND)])

    def test_an_unknown_value_is_null_in_the_trace(self):
        path = self.pcie([Port(0, 0x17, "eth0", lambda t: None if t == 5 else 1000)])
        [series] = self.ask([path], SERIES.format(BOOT_NS, "PCIe die 0 inbound_write"))
        self.assertEqual(series, ["0 1000.0", "5 unknown", "6 1000.0", "20 0.0"])

    def test_the_trace_lines_up_with_a_system_trace_of_the_same_boot(self):
        """The system trace is synthetic: a process list, and an event stamped in MONOTONIC."""
        def clock(number, ns):
            return message(1, integer(1, number), integer(2, ns))
        now, monotonic = BOOT_NS + SECOND, BOOT_NS - 6 * SECOND
        system = b"".join(message(1, integer(10, 1), *packet) for packet in (
            [message(6, clock(6, now), clock(3, monotonic), clock(1, (UNIX_S + 1) * SECOND))],
            [integer(8, now), message(2, message(1, integer(1, 4242), integer(2, 1),
                                                 message(3, b"/usr/bin/game")))],
            [message(60, integer(1, 9), message(2, b"display"))],
            [integer(8, monotonic + 3 * SECOND), integer(58, 3),
             message(11, integer(9, 3), integer(11, 9), message(23, b"frame"))]))
        [met] = self.ask([self.game()], "SELECT cmdline || ' ' || value FROM process "
                         "JOIN process_counter_track t USING (upid) "
                         "JOIN counter c ON c.track_id = t.id JOIN slice s ON s.ts = c.ts "
                         "WHERE s.name = 'frame'", then=system)
        self.assertEqual(met, ["/usr/bin/game 25.0"])

    def test_each_fixture_integrates_to_the_sums_of_its_views(self):
        sums = {
            "GPU * busy, client *": "SELECT total(utilization * 100 * dt_ns) FROM gpu_usage",
            "PCIe die *bound_*": "SELECT total(bytes_per_s * dt_ns) FROM pcie_die_bandwidth "
                                 "WHERE direction LIKE '%bound%'",
            "Mali * pixels_per_s": "SELECT total(value * dt_ns) FROM mali_metrics "
                                   "WHERE metric = 'pixels_per_s'",
            "perf *": "SELECT total(per_s * dt_ns) FROM pmu_counts",
        }
        area = ("SELECT '' || total(value * dur) FROM (SELECT value, lead(ts) OVER (PARTITION BY "
                "track_id ORDER BY ts) - ts AS dur FROM counter c JOIN counter_track t "
                "ON t.id = c.track_id WHERE name GLOB '{}')")
        for path in sorted(FIXTURES.glob("*.pcrec")):
            answers = self.ask([path, "--run", "1"], *map(area.format, sums))
            for [theirs], query in zip(answers, sums.values()):
                query += (" AND" if "WHERE" in query else " WHERE") + " recording = 1"
                self.assertNear(float(theirs), self.value(query, path, status=(0, 3)), 1e-9, query)

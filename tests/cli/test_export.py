"""The Perfetto trace, decoded here field by field; tests/browser loads it in the real reader."""
import math
import struct

from tests.gpu_text import busy, one_client
from tests.planted_report import BOOT_NS, GPU, MIB, UNIX_S, Client, Port, ReportCase
from tests.support import FIXTURES, MS, SECOND


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def fields(data):
    at = 0
    while at < len(data):
        tag, at = varint(data, at)
        if tag & 7 == 1:
            (value,), at = struct.unpack_from("<d", data, at), at + 8
        else:
            value, at = varint(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        assert tag & 7 < 3 and at <= len(data)
        yield tag >> 3, value


class Trace:
    """Times are seconds from the start of the run, and an unknown value is None."""

    def __init__(self, data):
        self.clocks, self.tracks, self.events, self.processes = {}, {}, {}, {}
        self.counters = set()  # the names of the tracks that hold values, and not slices
        for number, content in fields(data):
            packet = dict(fields(content))
            assert number == 1 and packet[10]
            if 6 in packet:
                self.clocks = dict(dict(fields(clock)).values()
                                   for n, clock in fields(packet[6]) if n == 1)
            elif 60 in packet:
                self.add_track(dict(fields(packet[60])))
            else:
                self.add_event((packet[8] - BOOT_NS) / SECOND, dict(fields(packet[11])))

    def add_track(self, track):
        assert track[1] not in self.tracks
        self.tracks[track[1]] = track
        if 8 in track:
            self.counters.add(track[2].decode())
        if 5 in track:
            process = dict(fields(self.tracks[track[5]][3]))
            self.processes[track[2].decode()] = (process[1], process[6].decode())

    def add_event(self, t, event):
        track = self.tracks[event[11]]
        assert (event[9] == 4) == (8 in track)
        value = event[44] if event[9] == 4 else event.get(23, b"end").decode()
        unknown = event[9] == 4 and math.isnan(value)
        self.events.setdefault(track[2].decode(), []).append((t, None if unknown else value))


class Export(ReportCase):
    def trace(self, *args):
        return Trace(self.an("export", *args, "--perfetto", "-", binary=True).stdout)

    def game(self):
        return self.gpu([Client(10, "game", {"gfx": lambda t: 0.5 if t < 4 else 0.25},
                                memory=lambda t: (1 + (t >= 6)) * MIB),
                         Client(11, "wm", {"gfx": 0.125})], 10, marks=[(2, "load"), (6, "play")])

    def test_values_processes_phases_and_clocks(self):
        trace = self.trace(self.game())
        names = {(process, "memory" in name): name for name, process in trace.processes.items()}
        self.assertEqual(trace.events[names[(10, "game"), False]], [(0, 50), (4, 25), (10, 0)])
        self.assertEqual(trace.events[names[(10, "game"), True]], [(0, MIB), (6, 2 * MIB), (10, 0)])
        self.assertEqual(trace.events[f"GPU {GPU} gfx busy"], [(0, 62.5), (4, 37.5), (10, 0)])
        self.assertEqual(trace.events["Phases"],
                         [(2, "load"), (6, "end"), (6, "play"), (10, "end")])
        self.assertEqual(trace.clocks, {6: BOOT_NS, 3: BOOT_NS - 7 * SECOND, 1: UNIX_S * SECOND})

    def test_from_and_to_limit_the_trace(self):
        trace = self.trace(self.game(), "--from", "3s", "--to", "14:03:05")
        self.assertEqual(trace.events[f"GPU {GPU} gfx busy"], [(3, 62.5), (4, 37.5), (5, 0)])
        self.assertEqual({t for events in trace.events.values() for t, _ in events}, {3, 4, 5})

    def test_unknown_is_not_zero(self):
        path = self.pcie([Port(0, 0x17, "eth0", lambda t: None if t == 5 else 1e9)])
        self.plant(path, problems=[
            dict(t_ns=t * SECOND, dt_ns=2 * SECOND, source="pcie", kind=kind, detail="why")
            for t, kind in ((4, "a"), (5, "b"))])
        trace = self.trace(path)
        for name in ("PCIe die 0 inbound_write", "PCIe die 0 0000:17:00.0 (eth0) to_host"):
            self.assertEqual(trace.events[name], [(0, 1e9), (5, None), (6, 1e9), (20, 0)])
        self.assertEqual(trace.events["Problems"],
                         [(4, "pcie: a"), (6, "end"), (5, "pcie: b"), (7, "end")])

    def test_a_client_is_idle_or_unknown_between_its_work_and_has_no_empty_tracks(self):
        trace = self.trace(self.gpu([
            Client(10, "rests", {"gfx": lambda t: 0.5 * (t != 2), "copy": 0}, memory=0),
            Client(11, "idle", {"gfx": 0}, memory=0)], 5))
        self.assertEqual([trace.events[name] for name in trace.processes],
                         [[(0, 50), (2, 0), (3, 50), (5, 0)]])
        restarts = one_client("i915", [busy(ms * MS) for ms in (9000, 9500, 9500, 0, 250)])
        trace = self.trace(self.write(str(restarts)))
        [events] = [trace.events[name] for name in trace.processes]
        self.assertEqual([value for _, value in events], [50, 0, None, 25, 0])

    def test_an_engine_that_is_idle_for_minutes_keeps_its_work_and_its_unknown_time(self):
        # It works in second 130, and its counter restarts in second 200.
        counts = [9000] * 131 + [9500] * 70 + [0] * 200
        path = self.write(str(one_client("i915", [busy(ms * MS) for ms in counts])))

        def events(*window):
            trace = self.trace(path, *window)
            [found] = [trace.events[name] for name in trace.counters if name.endswith("busy")]
            return [(t - found[0][0], value) for t, value in found]

        self.assertEqual(events(), [(0, 0), (130, 50), (131, 0), (200, None), (201, 0), (400, 0)])
        self.assertEqual(events("--from", "30s", "--to", "330s"),
                         [(0, 0), (100, 50), (101, 0), (170, None), (171, 0), (300, 0)])

    def test_a_mali_ratio_without_a_value_is_exported_as_unknown(self):
        path = self.plant(self.empty(2), mali_metrics=[
            dict(t_ns=t * SECOND, dt_ns=SECOND, device="gpu0", metric="overdraw", value=value)
            for t, value in enumerate((2, None))])
        self.assertEqual(self.trace(path).events["Mali gpu0 overdraw"], [(0, 2), (1, None), (2, 0)])

    def test_every_fixture_exports_the_same_each_time_with_its_tracks_in_order(self):
        for path in sorted(FIXTURES.glob("*.pcrec")) + [FIXTURES / "two-pastes.txt"]:
            first, second = (self.an("export", path, "--run", "1", "--perfetto", "-", binary=True,
                                     status=(0, 3)).stdout for _ in range(2))
            self.assertEqual(first, second)
            trace = Trace(first)
            counters = {name: [t for t, _ in events] for name, events in trace.events.items()
                        if name in trace.counters}
            self.assertTrue(counters, path)
            for name, times in counters.items():
                self.assertEqual(times, sorted(set(times)), f"{path}: {name}")

    def test_a_missing_output_several_runs_and_a_bad_path_are_refused(self):
        one, two = self.gpu([], 2, run=1), self.gpu([], 2, run=2)
        self.assertRefused(self.an("export", one, status=2), "--perfetto")
        self.assertRefused(self.an("export", one, two, "--perfetto", "t", status=2), "--run")
        self.assertRefused(self.an("export", one, "--perfetto", "no/such", status=2), "no/such")
        self.assertFalse((self.dir / "t").exists())

"""Writes the text form of a GPU recording as the recorder would, one sample at a time."""
import sqlite3
from contextlib import closing

from tests.gpu_tree import fdinfo
from tests.support import MS, SECOND, Case

BOOT_S = 1000  # CLOCK_BOOTTIME when the run starts


def quoted(data):
    data = data if isinstance(data, bytes) else data.encode()
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\x{c:02x}"
                         for c in data) + '"'


class Recording:
    """Call sample() to start each frame; the other methods add records to it."""

    def __init__(self, interval_ns=100 * MS):
        self.interval_ns, self.t_ns, self.holders = interval_ns, None, {}
        self.lines = [f"@run {'1' * 32} {BOOT_S}s", "@sample 0s run"]
        self.add("note", "recorder", f"interval_ns: {interval_ns}\n")
        self.sample(0)

    def __str__(self):
        return "\n".join(self.lines + ["@end", ""])

    def add(self, kind, name, data, at_ns=None):
        at = "" if at_ns is None else f" at={at_ns}ns"
        self.lines += [f"@{kind} {name}{at}", quoted(data)]

    def gone(self, *names):
        self.lines += [f"@gone {name}" for name in names]

    def sample(self, t_ns=None, flags=""):
        """The next sample on the grid, unless a time is given."""
        if t_ns is None:
            t_ns = (self.t_ns // self.interval_ns + 1) * self.interval_ns
        self.t_ns = t_ns
        self.lines.append(f"@sample {t_ns}ns gpu {flags}")
        return self

    def mark(self, phase):
        """Starts a phase at the present sample. Call it after that sample's records."""
        self.lines.append(f"@sample {self.t_ns}ns run")
        self.add("mark", "phase", phase)

    def device(self, driver, name="0000:03:00.0", minors=(0, 128)):
        return Device(self, driver, name, minors)

    def process(self, pid, comm="app", parent=1, started_s=-100, cgroup="/user.slice"):
        """started_s counts from the start of the run."""
        comm = comm if isinstance(comm, bytes) else comm.encode()
        ticks = round((BOOT_S + started_s) * 100)
        self.add("file", f"/proc/{pid}/stat",
                 b"%d (%s) S %d 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %d\n"
                 % (pid, comm, parent, ticks))
        self.add("file", f"/proc/{pid}/comm", comm + b"\n")
        self.add("file", f"/proc/{pid}/cgroup", f"1:name=old:/x\n0::{cgroup}\n")

    def hold(self, pid, fd, device, minor=None, file=None):
        minor = device.minors[-1] if minor is None else minor
        self.holders[pid, fd] = device
        self.add("note", f"/proc/{pid}/fd/{fd}",
                 f"rdev: 226:{minor}\n" + (f"file: {file}\n" if file else ""))

    def read(self, pid, fd, client_id, keys=None, at_ns=None):
        device = self.holders[pid, fd]
        self.add("file", f"/proc/{pid}/fdinfo/{fd}",
                 fdinfo(device.driver, client_id, keys, device.pdev), at_ns)

    def close(self, pid, fd):
        del self.holders[pid, fd]
        self.gone(f"/proc/{pid}/fd/{fd}", f"/proc/{pid}/fdinfo/{fd}")

    def exit(self, pid):
        for fd in [fd for holder, fd in self.holders if holder == pid]:
            self.close(pid, fd)
        self.gone(*(f"/proc/{pid}/{name}" for name in ("stat", "comm", "cgroup")))


class Device:
    def __init__(self, recording, driver, name, minors):
        self.recording, self.driver, self.minors = recording, driver, minors
        self.pdev = name if ":" in name else None
        self.path = f"/sys/devices/bus/{name}"
        for minor in minors:
            link = f"/sys/dev/char/226:{minor}"
            node = f"card{minor}" if minor < 128 else f"renderD{minor}"
            recording.add("link", link, f"../../devices/bus/{name}/drm/{node}")
            recording.add("link", f"{link}/device", f"../../../{name}")
            recording.add("file", f"{link}/device/uevent", f"DRIVER={driver}\n")

    def file(self, name, value, at_ns=None):
        self.recording.add("file", f"{self.path}/{name}", f"{value}\n", at_ns)

    def status(self, word):
        self.file("power/runtime_status", word)


def busy(ns, engine="render"):
    return {f"drm-engine-{engine}": f"{ns} ns"}


def one_client(driver, readings, interval_ns=SECOND, name="0000:03:00.0"):
    """A recording of one client that is there from the start. Each of readings is its keys in one
    sample, or None if that sample did not read it."""
    recording = Recording(interval_ns)
    recording.process(100)
    recording.hold(100, 3, recording.device(driver, name))
    for index, keys in enumerate(readings):
        if index:
            recording.sample()
        if keys is not None:
            recording.read(100, 3, 7, keys)
    return recording


class GpuCase(Case):
    def load(self, recording):
        """Imports a Recording or a file. The methods below then query its database."""
        self.db = self.new_name(".db")
        self.source = self.write(str(recording)) if isinstance(recording, Recording) else recording
        self.an("import", self.source, "-o", self.db)

    def ask(self, query):
        with closing(sqlite3.connect(self.db)) as db:
            return db.execute(query).fetchall()

    def column(self, query):
        return [value for (value,) in self.ask(query)]

    def busy_by_sample(self, where="1"):
        """The busy time in each interval, or None if unknown. where must select one engine of one
        client."""
        rows = self.ask(f"SELECT t_ns, busy_ns FROM gpu_usage WHERE {where}")
        self.assertEqual(len(rows), len(dict(rows)))
        return [dict(rows).get(t_ns) for t_ns in
                self.column("SELECT t_ns FROM stored_samples WHERE source = 1 ORDER BY t_ns")]

    def problems(self):
        return self.ask("SELECT kind, t_ns, dt_ns FROM problems ORDER BY t_ns, kind")

    def cut(self, *options):
        path = self.new_name(".pcrec")
        self.an("cut", self.source, "-o", path, *options)
        return path

"""Synthetic recordings of programs that draw frames, as `pcap-rec -- PROGRAM` would see them."""
import itertools

from tests.gpu_text import Recording
from tests.support import MS, SECOND

RUN_IDS = itertools.count(1)


class FrameLoops(Recording):
    """i915 counts a job as it runs. panfrost credits it when it ends, and counts its cycles too."""

    def __init__(self, driver="i915", mhz=None):
        super().__init__()
        self.lines[0] = self.lines[0].replace("1" * 32, f"{next(RUN_IDS):08x}" * 4)
        self.gpu = self.device(driver, *["ff9a0000.gpu"] if driver == "panfrost" else [])
        self.mhz, self.pid, self.told_ns = mhz, 100, None
        if mhz and driver != "panfrost":
            self.gpu.file("drm/card0/gt_act_freq_mhz", mhz)

    def tell(self):
        """Starts a frame of the run's own source at the present sample, unless there is one."""
        if self.told_ns != self.t_ns:
            self.lines.append(f"@sample {self.t_ns}ns run")
        self.told_ns = self.t_ns

    def mark(self, phase):
        if not self.t_ns:
            self.sample()
        self.tell()
        self.add("mark", "phase", phase)

    def read_after(self, ns, period, job):
        done, into = divmod(ns, period)
        if self.gpu.driver == "panfrost":
            busy, hz = round((done + (into >= job)) * job), (self.mhz or 400) * 10**6
            keys = {"drm-cycles-render": busy * hz // SECOND, "drm-curfreq-render": f"{hz} Hz",
                    "drm-maxfreq-render": "800000000 Hz"}
        else:
            busy, keys = round(done * job + min(into, job)), {}
        self.read(self.pid, 3, self.pid, {"drm-engine-render": f"{busy} ns", **keys})

    def play(self, seconds=10, frame_ms=20, job_ms=8, wait_ms=0, exits=False, work=True,
             comm="bench"):
        """Runs a program, after `wait_ms`, in which each frame starts with one job of `job_ms`.
        If it `exits`, it is gone in the last sample, and its work since the one before is lost."""
        frames, period, job = round(seconds * 1000 / frame_ms), frame_ms * MS, job_ms * MS
        start = round(self.t_ns + wait_ms * MS)
        end = round(start + frames * period)
        self.pid += 1
        while self.t_ns < start or self.t_ns == self.told_ns:
            self.sample()
        self.process(self.pid, comm, started_s=start / SECOND)
        self.hold(self.pid, 3, self.gpu)
        while self.t_ns < end:
            self.read_after(self.t_ns - start, period, job)
            self.sample(min((self.t_ns // self.interval_ns + 1) * self.interval_ns, end))
        if exits:
            self.exit(self.pid)
        else:
            self.read_after(frames * period, period, job)
        if work:
            self.tell()
            self.lines.append(f"@work work {frames}")
        return self


def frame_loop(*args, driver="i915", mhz=None, **options):
    """The text of a run with one program. The arguments are those of play()."""
    return str(FrameLoops(driver, mhz).play(*args, **options))

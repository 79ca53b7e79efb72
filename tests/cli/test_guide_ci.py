"""The scripts of docs/guide-ci.md, with the real recorder on a made-up machine."""
import os
import re
from xml.etree import ElementTree

from tests.cli.test_docs import ENV, blocks
from tests.frame_loop import frame_loop
from tests.gpu_tree import Gpu, Process
from tests.support import MS, REC, REPO, Case

BLOCKS = blocks((REPO / "docs/guide-ci.md").read_text())
RECORD, SCRIPT, COMPARE = [content for _, language, content in BLOCKS if language == "sh"]
GITHUB, GITLAB = [content for _, language, content in BLOCKS if language == "yaml"]

# Loading and drawing each take 200 ms of GPU time, however many frames that is.
BENCH = """#!/bin/sh -e
sleep 0.3
mv "text$1" "$FDINFO"
[ "$1" = --load-only ] || echo "$FRAMES"
"""

# Stands in for `pcap-rec -o FILE -- ...` where wall time is gated: it packs the next made-up run.
RECORDER = """#!/bin/sh -e
next=$(ls runs/* | head -n 1)
pcap-an pack "$next" -o "$2"
rm "$next"
"""


def scripts(workflow):
    """The text of each literal block, which is what `run: |` and `- |` start."""
    return [block[2] for block
            in re.finditer(r"(?:run:|-) \|\n(?=( +))((?:\1.*\n)+)", workflow)]


class Guide(Case):
    def program(self, name, text):
        (self.dir / name).write_text(text)
        (self.dir / name).chmod(0o755)

    def build(self, frames, name):
        tree = self.tree()
        gpu = Gpu(tree)
        start, loaded, drawn = (gpu.fdinfo(1, {"drm-engine-gfx": f"{ms * MS} ns"})
                                for ms in (1, 201, 401))
        Process(tree, 50, "bench").open(3, gpu, start)
        (self.dir / "text--load-only").write_text(loaded)
        (self.dir / "text--seconds").write_text(drawn)
        self.run_program("sh", "-c", RECORD.replace("pcap-rec", f"'{REC}' --root '{tree.path}'"),
                         env=dict(ENV, FRAMES=str(frames), FDINFO=tree.place("proc/50/fdinfo/3")))
        os.rename(self.dir / "new.pcrec", self.dir / name)

    def test_only_the_slower_build_fails(self):
        self.program("bench.sh", SCRIPT)
        self.program("bench", BENCH)
        for number, frames in enumerate((20, 20, 20), 1):
            self.build(frames, f"good{number}.pcrec")
        for frames, status, row in ((20, 0, r"10 ms +\+0.0 % +ok"),
                                    (16, 1, r"12.5 ms +\+25.0 % +FAIL")):
            self.build(frames, "new.pcrec")
            out = self.run_program("sh", "-c", COMPARE, env=ENV, status=status).stdout
            self.assertRegex(out.split("Phase draw")[1],
                             rf"bench/gfx +gpu_busy_ns / work +10 ms +0.0 % +{row}")
            (self.dir / "new.pcrec").unlink()

    def play_jobs(self, baseline, gate, report):
        """Runs a workflow's scripts for a good and a slow build. Yields each build's status."""
        def run(script, *frame_times, status=0):
            for number, frame_ms in enumerate(frame_times):
                (self.dir / f"runs/{number}").write_text(frame_loop(2, frame_ms))
            self.run_program("sh", "-ec", script, status=status, env=dict(
                ENV, PATH=f"{self.dir}:{ENV['PATH']}", BASELINES=self.dir / "kept",
                GITHUB_STEP_SUMMARY=self.dir / "summary.md"))
        self.program("pcap-rec", RECORDER)
        (self.dir / "runs").mkdir()
        run(baseline, *[40] * 5)
        run(baseline, *[20] * 5)
        for frame_ms, status in ((20, 0), (40, 1)):
            run(gate, frame_ms, status=status)
            run(report)
            self.assertIn("<html", (self.dir / "report.html").read_text())
            yield status
            (self.dir / "new.pcrec").unlink()

    def test_the_github_workflow_writes_a_job_summary(self):
        for status in self.play_jobs(*scripts(GITHUB)):
            self.assertIn(["**Passed", "**FAILED"][status], (self.dir / "summary.md").read_text())

    def test_the_gitlab_jobs_write_a_test_report(self):
        for status in self.play_jobs(*scripts(GITLAB)):
            report = ElementTree.parse(self.dir / re.search(r"junit: (\S+)", GITLAB)[1])
            self.assertEqual(bool(report.findall(".//failure")), bool(status))

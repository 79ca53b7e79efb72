"""`pcap-rec -o - | pcap-an ... -` as a shell runs it: Ctrl-C, and output while it runs."""
import json
import os
import signal
import subprocess
from pathlib import Path

from tests.support import AN, REC, Case, wait_for

LEVEL = "SELECT DISTINCT value FROM sensors"


class Pipelines(Case):
    def setUp(self):
        super().setUp()
        self.machine = self.tree()
        self.machine.file("sys/level", "5\n")
        self.out = self.dir / "out"

    def analyzer(self, *args, **options):
        with open(self.out, "wb") as out:
            process = self.start(AN, *args, stdout=out, **options,
                                 preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        wait_for(lambda: self.catches_interrupt(process), "pcap-an to start")
        return process

    def catches_interrupt(self, process):
        status = Path(f"/proc/{process.pid}/status").read_text()
        caught = int(status.split("SigCgt:")[1].split()[0], 16)
        return "pcap-an" in status and caught >> (signal.SIGINT - 1) & 1

    def pipeline(self, *args):
        recorder = self.start(REC, "-q", "--root", self.machine.path, "-s", "none", "-f",
                              "/sys/level", "-o", "-", stdout=subprocess.PIPE)
        analyzer = self.analyzer(*args, stdin=recorder.stdout)
        wait_for(lambda: len(os.listdir(f"/proc/{recorder.pid}/task")) > 3, "the recorder")
        return recorder, analyzer

    def interrupt(self, recorder, analyzer):
        analyzer.send_signal(signal.SIGINT)
        recorder.send_signal(signal.SIGINT)
        self.assertEqual(analyzer.wait(60), 0, analyzer.stderr.read())

    def test_ctrl_c_gives_the_answer_for_what_was_recorded(self):
        self.interrupt(*self.pipeline("sql", "--json", "SELECT value, complete FROM sensors"
                                      " JOIN recordings USING (recording)", "-"))
        self.assertEqual(json.loads(self.out.read_text()), [dict(value=5, complete=1)])

    def test_ctrl_c_leaves_the_file_that_a_command_writes(self):
        for command, name in (("import", "a.db"), ("cut", "a.pcrec")):
            with self.subTest(command):
                self.interrupt(*self.pipeline(command, "-", "-o", name))
                self.assertEqual(self.rows(LEVEL, name), [(5,)])

    def test_a_second_ctrl_c_stops_waiting_for_a_pipe_that_stays_open(self):
        path, busy_ns = self.synthesized("-d", 10, "-c", 4)
        analyzer = self.analyzer("sql", "--csv", "SELECT sum(busy_ns) FROM gpu_usage", "-",
                                 stdin=subprocess.PIPE)
        analyzer.stdin.write(path.read_bytes())
        analyzer.stdin.flush()
        copied = f"wchar: {path.stat().st_size}\n"
        wait_for(lambda: copied in Path(f"/proc/{analyzer.pid}/io").read_text(), "the copy")
        analyzer.send_signal(signal.SIGINT)
        self.assertRaises(subprocess.TimeoutExpired, analyzer.wait, 0.3)
        analyzer.send_signal(signal.SIGINT)
        self.assertEqual(analyzer.wait(60), 0)
        self.assertEqual(self.out.read_text().split()[1], str(busy_ns))

    def test_dump_prints_each_reading_while_the_recorder_runs(self):
        recorder, analyzer = self.pipeline("dump", "-")
        wait_for(lambda: r' "5\n"' in self.out.read_text(), "the first level")
        self.machine.file("sys/level", "7\n")
        wait_for(lambda: r' "7\n"' in self.out.read_text(), "the second level")
        self.interrupt(recorder, analyzer)
        self.assertTrue(self.out.read_text().endswith("@end\n"))
        self.assertEqual(self.rows(LEVEL + " ORDER BY 1", self.out), [(5,), (7,)])

    def dump_in_two_parts(self, first, second):
        analyzer = self.analyzer("dump", "-", stdin=subprocess.PIPE)
        analyzer.stdin.write(first)
        analyzer.stdin.flush()
        wait_for(lambda: "@sample" in self.out.read_text(), "the first part")
        return analyzer.communicate(second)[1].decode()

    def test_a_dump_of_a_pipe_that_pauses_within_a_piece_equals_that_of_the_file(self):
        path, _ = self.synthesized("-d", 150, "-c", 4)
        data = path.read_bytes()
        self.assertEqual(self.dump_in_two_parts(data[:len(data) // 2], data[len(data) // 2:]), "")
        self.assertEqual(self.out.read_text(), self.an("dump", path).stdout)

    def test_a_dump_loses_nothing_if_an_earlier_part_arrives_after_a_later_one(self):
        path, busy_ns = self.synthesized("-d", 150, "-c", 4)
        data = path.read_bytes()
        last_chunk = data.rindex(b"\x89PCREC\r\n")
        self.assertIn("out of order", self.dump_in_two_parts(data[last_chunk:], data[:last_chunk]))
        self.assertEqual(self.value("SELECT sum(busy_ns) FROM gpu_usage", self.out), busy_ns)

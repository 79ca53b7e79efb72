"""The container against its specification, its limits, and the text form as people write it."""
import random
import resource
import struct
import time
import zlib

from tests import planted, reference_reader
from tests.support import FIXTURES, SANITIZED, Case

PASTES = (FIXTURES / "two-pastes.txt").read_text()
ANSWER = "SELECT pid, comm, engine, t_ns, dt_ns, busy_ns, utilization FROM gpu_usage"
KINDS = {0: "file", 5: "counts", 6: "dump", 4: "gone", 77: "kind77"}


def quoted(data):
    return '"' + "".join(f"\\x{byte:02x}" for byte in data) + '"'


def random_frames(seed):
    rng, totals = random.Random(seed), [0, 10**9, 2**64 - 5000, 999_999]
    for sample in range(150):
        t_ns = sample * 10**9
        totals = [(total + rng.choice([0, 1000, 1000, rng.randrange(10**7)])) % 2**64
                  for total in totals]
        text = b"flags:\t00%d\na: %d ns\nb:%d-%d" % tuple(totals) + rng.choice([b""] * 9 + [b"\0"])
        records = [(0, b"/text", text), (5, b"words", struct.pack("<4Q", *totals)),
                   (6, b"dump", struct.pack("<3I", 0, rng.randrange(2**32), rng.randrange(3))),
                   (77, b"\xff", rng.randbytes(5)), (4, b"/text", b"")][:rng.choice([3, 3, 3, 5])]
        late_ns = rng.choice([0, 0, 123_456])
        yield t_ns, [(*record, t_ns + late_ns * place) for place, record in enumerate(records)]


def chunk(*bodies, version=1, size=None):
    """A chunk with valid checksums around any bodies."""
    data = struct.pack("<8sII16sQQ", reference_reader.MAGIC, version, 0, bytes(16), 0, 0)
    crc = zlib.crc32(data)
    data += struct.pack("<I", crc)
    for body in bodies:
        header = struct.pack("<cIQ", b"F", size or len(body), 0)
        crc = zlib.crc32(header, crc)
        data += header + struct.pack("<I", crc) + body + struct.pack("<I", zlib.crc32(body, crc))
    return data


def zstd_start(window_log):
    return b"\x28\xb5\x2f\xfd\0" + bytes([window_log - 10 << 3])


def zstd_run(byte, count):
    return (count << 3 | 2).to_bytes(3, "little") + bytes([byte])


def capped():
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))


class Specification(Case):
    def test_a_reader_written_from_the_specification_agrees(self):
        wanted = list(random_frames(1))
        text = "".join(f"@sample {t_ns}ns pmu\n" + "".join(
            f"@{KINDS[kind]} {quoted(name)} at={time_ns}ns {quoted(data)}\n"
            for kind, name, data, time_ns in records) for t_ns, records in wanted)
        frames = list(reference_reader.frames(planted.packed(self, text).read_bytes()))
        self.assertEqual([(f.t_ns, f.records) for f in frames if not f.flags], wanted)
        self.assertEqual([f.t_ns for f in frames if f.flags == 2], [59 * 10**9, 119 * 10**9])

    def test_a_later_version_is_refused_with_its_number(self):
        self.assertRefused(self.an("info", self.write(chunk(version=2)), status=2), "version 2")

    def test_unknown_kinds_and_sources_are_skipped_and_reported(self):
        text = PASTES + '@kind200 new "x"\n@sample 2s source9\n@file /x "1"\n'
        done = self.an("sql", "SELECT 1", self.write(text))
        self.assertIn("does not know", done.stderr)
        self.assertEqual(self.rows(ANSWER, self.write(text)), self.rows(ANSWER, self.write(PASTES)))
        self.assertEqual(self.rows("SELECT kind FROM problems WHERE source = 'run'",
                                   self.write(text)), [("unknown_record",)] * 2)

    def test_input_past_a_limit_is_refused_quickly_and_the_limit_is_named(self):
        many = "@sample 0s files\n" + "".join(f"@file /{n}\n" for n in range(100_001))
        for content, words in [
            (chunk(zstd_start(27) + zstd_run(0, 9)), "zstd window"),
            (chunk(zstd_start(17) + zstd_run(0, 1 << 17) * 8000), "a piece 32 MiB"),
            (chunk(b"x", size=2**32 - 1), "32 MiB"),
            ("@sample 0s\n@file /a\n" + "x" * (6 << 20), "line 3: past a limit"),
            ("@sample 0s\n@file /a\n" + "x" * 999 + "\n" + ("y" * 999 + "\n") * 1100, "1 MiB"),
            ("@sample 0s\n@file /" + "a" * 4096, "line 2: past a limit"),
            (many, "100000 streams"),
        ]:
            with self.subTest(words):
                started = time.monotonic()
                done = self.an("sql", "SELECT 1", self.write(content), status=2, preexec_fn=capped)
                self.assertRefused(done, words)
                self.assertLess(time.monotonic() - started, 20)

    def test_an_endless_stream_of_zeros_is_refused(self):
        with open("/dev/zero") as zeros:
            self.assertRefused(self.an("info", "-", stdin=zeros, status=2), "not a recording")


class TextForm(Case):
    def test_two_pasted_readings_give_a_rate(self):
        self.assertEqual(self.rows(ANSWER, self.write(PASTES)),
                         [(1234, "glxgears", "render", 0, 2 * 10**9, 500_000_000, 0.25)])

    def test_line_ends_blanks_and_letter_case_do_not_change_the_answers(self):
        query = f"SELECT run, complete, * FROM recordings, ({ANSWER})"
        clean = self.rows(query, self.write(PASTES))
        for name, text in {
            "crlf": PASTES.replace("\n", "\r\n"),
            "cr": PASTES.replace("\n", "\r"),
            "bom": "\ufeff" + PASTES,
            "blank lines": "\n" + PASTES.replace("\n", "\n \t\n"),
            "tabs": PASTES.replace("    ", "\t"),
            "indented": PASTES.replace("\n", "  \n    "),
            "no-break spaces": PASTES.replace(" ", "\xa0"),
            "comments": PASTES.replace("\ndrm-pdev", "\n# where\ndrm-pdev"),
            "no last newline": PASTES.rstrip(),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.rows(query, self.write(text)), clean)
        shouted = PASTES.replace("@sample 2s", "@SAMPLE 2 S GPU # later").replace("@fd", "@Fd")
        self.assertEqual(self.rows(ANSWER, self.write(shouted)),
                         self.rows(ANSWER, self.write(PASTES)))

    def test_an_error_names_the_line(self):
        for text, words in [
            ("@sample 1s\n\n@sample 1s\n", "line 3: 1s is not later"),
            ("# x\r\n@sample soon\r\n", "line 2: 'soon' is not a time"),
            ("@sample 1,5s\n", "line 1: '1,5s' is not a time"),
            ("@fdinfo 1\n", "line 1: a time has to come first"),
            ("@sample 0\ndrm-driver: xe\n", "line 2: 'drm-driver: xe' belongs to no record"),
            ("@sample 0\n@fdinfo game\n", "line 2: @fdinfo needs a pid"),
            ("@sample 0\n@fdinfo 1\na: 1\n@fdinfo 1\n", "line 4: this sample has /proc/1/fdinfo/3"),
            ("@sample 0\n@smaple 1\n", "line 2: '@smaple' is not a directive"),
            ('@sample 0\n@file /a "b\n', "line 2: a quote is not closed"),
            ("@sample 0\n@dump a 4294967296\n", "line 2: '4294967296' is not a number"),
            ("@sample 0\n@same /a\n", "line 2: '/a' has no earlier reading"),
            ("@run 12 0s\n", "line 1: @run needs an id"),
            ("pos: 0\ndrm-driver: xe\n", "'@sample TIME' and '@fdinfo PID'"),
            (PASTES.replace("@sample 2s\n@fdinfo 1234 glxgears", ""),
             "line 13: this belongs to a second"),
            (PASTES.replace("drm-engine", "\x1b[31mdrm-\x1b[mengine"), "line 7: it has a term"),
            ("\x1b[0m" + PASTES, "colour codes"),
            (PASTES.replace("i915", "\0"), "NUL bytes"),
            (f"@run {planted.RUN} 0s\n", "no '@sample' line"),
            (PASTES.encode("utf-16"), "UTF-16"),
        ]:
            with self.subTest(words):
                self.assertRefused(self.an("pack", self.write(text), "-o", "x", status=2), words)
                self.assertEqual(list(self.dir.glob("x*")), [])

    def test_a_live_recording_survives_dump_and_pack(self):
        tree = self.tree()
        tree.file("odd name", bytes(range(256)) + b"\n  @end\r\n# 007\n")
        first = self.an("dump", self.record("--root", tree.path, "-f", "/odd*", "-d", "0.3")).stdout
        self.assertEqual(self.an("dump", planted.packed(self, first)).stdout, first)
        [frame, *_] = [frame for frame in reference_reader.frames(
            planted.packed(self, first).read_bytes()) if frame.source == 5]
        self.assertEqual(frame.records[0].data, tree.place("odd name").read_bytes())

    def test_dump_prints_fdinfo_as_plain_lines(self):
        self.assertIn("\ndrm-driver:\ti915\ndrm-client-id:\t1\ndrm-engine-render:\t7000000000 ns\n",
                      self.an("dump", self.write(planted.run_text(1))).stdout)

    def test_a_dump_that_lost_its_end_is_unfinished(self):
        text = self.write(planted.run_text(3).replace("@end", ""))
        self.assertEqual(self.value("SELECT complete FROM recordings", text), 0)
        self.an("verify", text, status=3)

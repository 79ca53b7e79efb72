"""Torn, damaged, joined and overlapping input; cut; and the times that --from takes."""
import concurrent.futures
import re

from tests import planted, reference_reader
from tests.planted import USAGE, usage_rows
from tests.support import FIXTURES, SANITIZED, SECOND, Case, preload

GAPS = "SELECT kind, t_ns, dt_ns FROM problems WHERE kind IN ('damage', 'missing', 'suspend')"
COMPLETE = "SELECT complete FROM recordings"


def with_bad_header(data):
    return data[:20] + bytes([data[20] ^ 4]) + data[21:]


class Salvage(Case):
    def setUp(self):
        super().setUp()
        self.path = planted.packed(self, planted.run_text(150))
        self.data = self.path.read_bytes()

    def cut(self, *args):
        path = self.new_name(".pcrec")
        self.an("cut", self.path, "-o", path, *args)
        return path

    def flipped(self, second):
        """Flips a bit in the piece at that second. Returns the piece and the damaged file."""
        piece = next(p for p in reference_reader.pieces(self.data) if p.time_ns == second * SECOND)
        at = piece.end - 6
        return piece, self.write(self.data[:at] + bytes([self.data[at] ^ 4]) + self.data[at + 1:])

    def test_truncating_or_flipping_any_byte_never_gives_a_wrong_row(self):
        data = planted.packed(self, planted.run_text(90, step=30)).read_bytes()
        truth = [",".join(map(str, row)) for row in usage_rows(0, 90, step=30)]

        def answer(content):
            done = self.an("sql", "--csv", USAGE, "-", input=content, status=None, binary=True)
            return done.returncode, done.stdout.decode().split()[1:]

        places = range(0, len(data), 7 if SANITIZED else 1)
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            torn = list(pool.map(answer, [data[:size] for size in places]))
            flipped = list(pool.map(answer, [
                data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1:] for at in places]))
        self.assertEqual(torn, sorted(torn, key=lambda result: (-result[0], len(result[1]))))
        self.assertEqual({status for status, _ in torn}, {0, 2})
        self.assertEqual(torn[-1][1], truth)
        for _, rows in torn:
            self.assertEqual(rows, truth[:len(rows)])
        for at, (status, rows) in zip(places, flipped):
            self.assertIn(status, (2, 3), at)
            self.assertLessEqual(set(rows), set(truth), at)

    def test_damage_costs_the_rest_of_its_chunk_and_no_rate_spans_it(self):
        piece, path = self.flipped(70)
        self.assertEqual(self.rows(USAGE, path, status=3), usage_rows(0, 69) + usage_rows(119, 150))
        self.assertEqual(self.rows(GAPS, path, status=3), [("damage", 69 * SECOND, 50 * SECOND)])
        self.assertEqual(self.value(COMPLETE, path, status=3), 0)
        said = self.an("verify", path, status=3).stdout
        self.assertIn(f"offset {piece.offset}", said)
        self.assertIn("no samples from 69s to 119s", said)
        self.assertNotIn("@end", self.an("dump", path, status=3).stdout)

    def test_damage_at_the_start_or_end_of_a_run_is_reported(self):
        self.assertEqual(self.rows(GAPS, self.flipped(140)[1], status=3),
                         [("damage", 139 * SECOND, 11 * SECOND)])
        headless = self.write(b"\x88" + self.data[1:])
        self.assertEqual(self.rows(GAPS, headless, status=3), [("damage", 0, 59 * SECOND)])
        self.assertEqual(self.rows(USAGE, headless, status=3), usage_rows(59, 150))

    def test_a_block_that_the_disk_cannot_read_is_damage(self):
        path = planted.packed(self, planted.run_text(600))
        pieces = list(reference_reader.pieces(path.read_bytes()))
        before = max(piece.time_ns for piece in pieces if piece.end <= 8192) // SECOND
        after = min(piece.time_ns for piece in pieces if piece.offset >= 12288) // SECOND
        self.assertEqual(
            self.rows(USAGE, path, status=3, env=preload("bad_block", BAD_BLOCK="8192")),
            usage_rows(0, before) + usage_rows(after // 60 * 60 + 59, 600))

    def test_a_second_copy_of_the_run_fills_the_gap_that_damage_left(self):
        self.assertEqual(self.rows(USAGE, self.flipped(70)[1], self.flipped(10)[1], status=3),
                         usage_rows(0, 150))
        done = self.an("report", self.flipped(70)[1], self.path, status=3)
        self.assertIn("no sample is missing", " ".join(done.stdout.split()))
        self.assertNotIn("Its last sample", done.stdout)

    def test_a_cut_is_complete_only_if_the_input_covers_its_whole_window(self):
        killed, damaged = self.write(self.data[:-25]), self.flipped(140)[1]
        for path, options, complete in [
            (killed, [], 0), (killed, ["--redact"], 0), (killed, ["--from", "100"], 0),
            (killed, ["--to", "100"], 1), (damaged, [], 0), (damaged, ["--to", "145"], 0),
            (damaged, ["--to", "130"], 1), (self.path, ["--from", "100"], 1),
            (self.write(b"\x88" + self.data[1:]), ["--to", "100"], 0),
        ]:
            self.an("cut", path, "-o", "x", "--force", *options, status=(0, 3))
            self.assertEqual(self.value(COMPLETE, "x"), complete, options)

    def test_a_cut_that_starts_or_ends_in_a_gap_is_incomplete(self):
        for inputs in [self.flipped(70)[1]], [self.cut("--to", "69"), self.cut("--from", "119")]:
            for start, end, complaint in [(65, 118, "ends"), (10, 90, "ends"), (80, 130, "starts"),
                                          (65, 69, None), (119, 130, None)]:
                with self.subTest(start=start, end=end):
                    done = self.an("cut", *inputs, "--from", start, "--to", end, "-o", "x",
                                   "--force", status=(0, 3))
                    self.assertEqual(self.value(COMPLETE, "x"),
                                     0 if complaint else 1)
                    self.assertEqual(re.findall(r"(\w+) in a gap", done.stderr),
                                     [complaint] if complaint else [])

    def test_a_cut_that_ends_in_a_suspend_is_incomplete(self):
        self.path = self.write(planted.run_text(40, step=10).replace(
            "@sample 30s", "@sample 30s slept_before=9 slept_after=9"))
        for end, complete in (20, 1), (25, 0), (35, 1):
            self.assertEqual(self.value(COMPLETE, self.cut("--to", end)), complete, end)

    def test_damage_at_the_end_of_one_file_does_not_count_against_the_next(self):
        other = self.write(planted.run_text(150, run="f" * 32))
        self.an("cut", other, "--from", 1, "-o", "other")
        late = (self.dir / "other").read_bytes()
        late = late[max(piece.chunk_offset for piece in reference_reader.pieces(late)):]
        self.assertEqual(self.rows(COMPLETE, self.write(self.data[:-5] + b"junk!"),
                                   self.write(late), status=3), [(0,), (1,)])
        tail = self.data[max(piece.chunk_offset for piece in reference_reader.pieces(self.data)):]
        self.assertEqual(self.value(COMPLETE, self.write(self.data[:1000]), self.write(tail),
                                    self.path), 1)

    def test_a_hung_read_is_still_reported_in_a_damaged_file(self):
        text = planted.run_text(20).replace("@end", "@sample 30s run\n" + planted.clock(30))
        path = self.write(planted.packed(self, text).read_bytes() + b"junk")
        self.assertEqual(self.rows("SELECT t_ns, dt_ns FROM problems WHERE kind = 'stuck'", path,
                                   status=3), [(20 * SECOND, 10 * SECOND)])

    def test_a_damaged_segment_of_a_ring_is_a_gap_in_its_run(self):
        starts = sorted({piece.chunk_offset for piece in reference_reader.pieces(self.data)})
        chunks = [self.data[a:b] for a, b in zip(starts, starts[1:] + [len(self.data)])]
        spans = [(0, 59), (59, 119), (119, 150)]
        for place, spoiled in [(n, with_bad_header(chunks[n])) for n in range(3)] + [
                (1, bytes(len(chunks[1]))), (1, chunks[1][:60]), (1, b"")]:
            ring = self.new_name("-ring")
            ring.mkdir()
            for n, chunk in enumerate([*chunks, b""]):
                (ring / f"ring-{n:010}.pcrec").write_bytes(spoiled if n == place else chunk)
            start, end = spans[place]
            for inputs in [ring], sorted(ring.iterdir(), reverse=True):
                self.assertEqual(self.rows(USAGE, *inputs, status=3),
                                 usage_rows(0, start) + usage_rows(end, 150))
                self.assertEqual(self.rows(GAPS, *inputs, status=3), [
                    ("damage", start * SECOND, (end - start) * SECOND if place < 2 else 0)])
                self.assertEqual(self.value(COMPLETE, *inputs, status=3), 0)

    def test_a_run_that_is_lost_altogether_leaves_a_problem_and_spares_the_others(self):
        other = planted.packed(self, planted.run_text(5, run="f" * 32)).read_bytes()
        bad_body = other[:75] + bytes([other[75] ^ 4]) + other[76:]
        for lost in with_bad_header(other), bad_body:
            for inputs in ([self.path, self.write(lost)], [self.write(lost), self.path],
                           [self.write(self.data + lost)]):
                self.assertEqual(self.rows(USAGE, *inputs, status=3), usage_rows(0, 150))
                self.assertEqual(self.rows(GAPS, *inputs, status=3), [("damage", 150 * SECOND, 0)])
                self.assertEqual(self.value(COMPLETE, *inputs, status=3), 1)
            self.assertRefused(self.an("report", self.write(lost), status=2), "first sample on")

    def test_only_verify_fails_on_an_unfinished_recording(self):
        for tail in (b"", bytes(5000)):
            path = self.write(self.data[:-25] + tail)
            self.assertIn("unfinished", self.an("info", path).stderr)
            self.assertIn("unfinished", self.an("verify", path, status=3).stdout)
            self.assertEqual(self.rows(USAGE, path), usage_rows(0, 149))
        self.assertIn("whole", self.an("verify", self.path).stdout)

    def test_runs_that_are_concatenated_in_one_file_stay_separate(self):
        other = planted.packed(self, planted.run_text(5, run="f" * 32)).read_bytes()
        joined = self.write(self.data[:-25] + other + self.data[:99] + other)
        self.assertEqual(self.rows(USAGE, joined), usage_rows(0, 149) + usage_rows(0, 5))
        self.assertEqual(self.rows(COMPLETE, joined), [(0,), (1,)])
        self.assertRefused(self.an("cut", joined, "-o", "x", status=2), "2 runs", "--run")
        for name in ("2", "ffffffff"):
            self.an("cut", joined, "--run", name, "-o", "x", "--force")
            self.assertEqual(self.rows(USAGE, "x"), usage_rows(0, 5))

    def test_overlapping_parts_in_any_order_count_once(self):
        parts = [self.cut("--from", "100"), self.cut("--to", "40"),
                 self.cut("--from", "30.5", "--to", "100"), self.cut("--from", "35", "--to", "36")]
        joined = self.write(b"".join(part.read_bytes() for part in parts))
        for inputs in (parts, parts[::-1], [joined], [self.path, joined, self.path]):
            self.assertEqual(self.rows(USAGE, *inputs), usage_rows(0, 150))
            self.assertEqual(self.rows("SELECT complete, samples FROM recordings", *inputs),
                             [(1, 151)])

    def test_a_hole_between_parts_is_a_gap(self):
        parts = self.cut("--from", "100"), self.cut("--to", "40")
        self.assertEqual(self.rows(USAGE, *parts), usage_rows(0, 40) + usage_rows(100, 150))
        self.assertEqual(self.rows(GAPS, *parts), [("missing", 40 * SECOND, 60 * SECOND)])
        self.an("verify", *parts, status=3)
        text = self.an("dump", *parts).stdout
        self.assertEqual(self.an("dump", planted.packed(self, text)).stdout, text)

    def test_a_cut_can_be_read_without_the_rest_of_its_run(self):
        for start, end in [(59, 61), (60, 120), (1, 2), (119, 150)]:
            part = self.cut("--from", start, "--to", end)
            self.assertEqual(self.rows(USAGE, part), usage_rows(start, end))
            self.assertEqual(self.rows("SELECT host, first_ns, duration_ns FROM recordings", part),
                             [("board", start * SECOND, (end - start) * SECOND)])
            self.an("verify", part)

    def test_from_and_to_take_the_recorded_machine_s_wall_time_or_an_offset_from_the_end(self):
        for args, start, end in [
            (["--from", "14:03", "--to", "14:04:10"], 60, 130),
            (["--from", "13:03:20Z"], 80, 150),
            (["--to", "2026-03-01 08:02:07-05:00"], 0, 7),
            (["--from", "-1m", "--to=-10"], 90, 140),
        ]:
            self.assertEqual(self.rows(USAGE, self.cut(*args)), usage_rows(start, end), args)
        for time in ("15:00", "151", "2026-03-02 14:03"):
            self.assertRefused(self.an("cut", self.path, "-o", "x", "--from", time, status=2),
                               "outside", "0s to 150s")
        self.assertRefused(self.an("info", self.path, "--to", "14:01", status=2),
                           "2026-03-01 14:02:00+01:00 to 2026-03-01 14:04:30+01:00")
        for time in ("14:60", "2026-02-30 14:03", "noon"):
            self.assertRefused(self.an("info", self.path, "--to", time, status=2), "not a time")

    def test_a_step_of_the_clock_moves_wall_time_and_no_rate(self):
        self.path = self.write(planted.run_text(150, events={
            100: planted.clock(100, step_s=-90), 150: planted.clock(150, step_s=-90)}))
        self.assertEqual(self.rows(USAGE, self.path), usage_rows(0, 150))
        self.assertEqual(self.rows("SELECT t_ns, dt_ns, unix_ns FROM clock", self.path), [
            (0, 100 * SECOND, planted.UNIX_START * SECOND),
            (100 * SECOND, 50 * SECOND, (planted.UNIX_START + 10) * SECOND)])
        self.assertRefused(self.an("info", self.path, "--from", "14:02:30", status=2),
                           "more than once")

    def test_a_clock_that_is_set_during_the_run_also_dates_the_earlier_samples(self):
        self.path = self.write(planted.run_text(150, events={100: planted.clock(100)}).replace(
            planted.clock(0), planted.clock(0, step_s=50 - planted.UNIX_START)))
        self.assertEqual(self.rows(USAGE, self.cut("--from", "14:02:30", "--to", "14:04")),
                         usage_rows(30, 120))
        self.assertRefused(self.an("info", self.path, "--to", "14:01", status=2), "outside")

    def test_a_time_of_day_works_with_a_clock_that_is_still_at_1970(self):
        self.path = self.write(planted.run_text(150, events={150: ""}).replace(
            planted.clock(0), planted.clock(0, step_s=-planted.UNIX_START, zone_s=-5 * 3600)))
        self.assertEqual(self.rows(USAGE, self.cut("--from", "19:01")), usage_rows(60, 150))
        self.assertIn("@clock clock 50000000000 0 -18000 1000\n", self.an("dump", self.path).stdout)

    def test_a_time_of_day_needs_a_clock(self):
        self.assertRefused(self.an("info", FIXTURES / "two-pastes.txt", "--to", "14:03", status=2),
                           "wall clock")

    def test_a_time_of_day_selects_the_run_that_contains_it(self):
        after_reboot = planted.run_text(5, run="f" * 32, host="later")
        for second in (0, 5):
            after_reboot = after_reboot.replace(planted.clock(second), planted.clock(second, 600))
        self.path = self.write(planted.packed(self, after_reboot).read_bytes() + self.data)
        self.assertEqual(self.rows(USAGE, self.cut("--from", "14:03")), usage_rows(60, 150))
        self.assertEqual(self.rows(USAGE, self.cut("--to", "14:12:03")), usage_rows(0, 3))
        self.assertIn("board", self.an("report", self.path, "--from", "14:03").stdout)
        self.assertIn("later", self.an("info", self.path, "--from", "14:12").stdout)
        self.assertRefused(self.an("report", self.path, "--from", "14:08", "--to", "14:09",
                                   status=2), "each of",
                           "14:02:00+01:00 to 2026-03-01 14:04:30", "14:12:05")
        self.assertRefused(self.an("cut", self.path, "--from", "3s", "-o", "x", status=2), "--run")

    def test_a_suspend_is_a_gap(self):
        between = planted.run_text(9).replace("@sample 3s", "@sample 3s slept_before=.5 "
                                                            "slept_after=.5")
        path = self.write(between.replace("@sample 6s", "@sample 6s slept_after=.9")
                          .replace("@sample 7s", "@sample 7s slept_before=.9"))
        self.assertEqual(self.rows(USAGE, path),
                         usage_rows(0, 2) + usage_rows(3, 5) + usage_rows(7, 9))
        self.assertEqual(self.rows(GAPS, path),
                         [("suspend", 2 * SECOND, SECOND), ("suspend", 5 * SECOND, 2 * SECOND)])

    def test_phases_of_one_name_add_up_and_a_partial_phase_has_unknown_work(self):
        self.path = self.write(planted.run_text(20, events={
            2: '@mark phase "a"\n', 5: '@work work 30\n@mark phase "b"\n', 9: '@mark phase "a"\n',
            12: "@work work 4\n", 15: "@work work 6\n"}))
        phases = "SELECT phase, t_ns / 1000000000, dt_ns / 1000000000, work FROM phases"
        self.assertEqual(self.rows(phases, self.path),
                         [("a", 2, 3, 30), ("b", 5, 4, None), ("a", 9, 11, 10)])
        self.assertEqual(
            self.rows("SELECT metric, value FROM summary WHERE phase = 'a' AND metric IN "
                      "('duration_ns', 'gpu_busy_ns', 'work') ORDER BY 1", self.path),
            [("duration_ns", 14 * SECOND),
             ("gpu_busy_ns", sum(row[2] for row in usage_rows(2, 5) + usage_rows(9, 20))),
             ("work", 40)])
        self.assertEqual(self.rows(phases, self.cut("--from", "13")), [("a", 13, 7, None)])
        self.assertEqual(self.rows(phases, self.cut("--from", "9")), [("a", 9, 11, 10)])
        self.assertEqual(self.rows(phases, self.cut("--from", "10")), [("a", 10, 10, None)])

    def test_a_phase_whose_end_may_be_in_a_gap_has_no_duration(self):
        self.path = self.write(planted.run_text(20, events={
            2: '@mark phase "a"\n', 8: '@mark phase "lost"\n', 11: '@mark phase "c"\n'}))
        parts = self.cut("--to", "6"), self.cut("--from", "13")
        self.assertEqual(self.rows("SELECT phase, t_ns / 1e9, dt_ns / 1e9 FROM phases", *parts),
                         [("a", 2, 4), ("c", 11, 9)])
        self.assertEqual(
            self.rows("SELECT phase, value / 1e9, coverage FROM summary "
                      "WHERE metric = 'duration_ns' ORDER BY 1", *parts),
            [("", 20, 1), ("a", None, 0), ("c", 9, 1)])

"""export --tables with pieces of a run, kills and other exports at work. SEEDS=N tries more."""
import os
import random
import re
import shutil
import zlib
from collections import Counter

from tests import random_run
from tests.scenarios.curves import steps
from tests.scenarios.healthy import desktop, game
from tests.scenarios.machine import UNIX_START_S, Machine
from tests.support import AN, SECOND, Case, preload
from tests.tables import HOUR_S, chunks, pack, read_tables

VIEWS = [f"--view={view}" for view in (
    "gpu_usage", "gpu_usage_by_minute", "gpu_clients", "gpu_memory", "findings", "problems",
    "pcie_link_states", "pcie_device_bytes_by_minute", "kernel_events", "recordings")]
SEEDS = range(int(os.environ.get("SEEDS", 1)))


def long_machine(seed, minutes=135):
    machine = Machine(seed, minutes * 60, interval_ms=15_000)
    game(machine, desktop(machine))
    machine.card("nvme", to_host=2e8, link=steps(None, (3000, (4, 1)), (4000, None)))
    machine.oom_kill(HOUR_S)
    return machine


class Pieces(Case):
    def export(self, folder, *pieces, views=VIEWS, **options):
        paths = [self.write(piece, ".pcrec") for piece in pieces]
        return self.an("export", *paths, "--tables", folder, *views, **options)

    def tables(self, folder):
        return read_tables(self.dir / folder)

    def files(self, folder):
        return {str(path.relative_to(self.dir / folder)): zlib.crc32(path.read_bytes())
                for path in (self.dir / folder).rglob("*") if path.is_file()}

    def assertSameRows(self, folder, expected):
        actual, expected = self.tables(folder), self.tables(expected)
        for view in {*actual, *expected}:
            ours, theirs = (Counter(tuple(row.items()) for row in tables[view])
                            for tables in (actual, expected))
            self.assertEqual([*ours - theirs][:2], [*theirs - ours][:2], view)

    def test_spans_hold_the_rows_of_a_whole_replay(self):
        self.assertRowsOfWholeReplay(long_machine(0))

    def test_a_long_stall_across_the_end_of_a_span_loses_no_interval(self):
        machine = long_machine(0)
        machine.pause(HOUR_S - 195, HOUR_S + 600, suspended=False)
        self.assertRowsOfWholeReplay(machine)

    def test_a_suspension_is_a_problem_in_every_span_that_it_touches(self):
        machine = Machine(0, 2 * HOUR_S + 700, interval_ms=20_000)
        desktop(machine)
        machine.pause(210, 2 * HOUR_S + 200)  # between the samples at 200 s and at 2 h 420 s
        self.export("t", pack(*machine.record()))
        tables = self.tables("t")
        self.assertEqual(sorted((row["span"], row["dt_ns"] / SECOND) for row in tables["problems"]
                                if (row["kind"], row["source"]) == ("suspend", "gpu")),
                         [(0, HOUR_S - 200), (1, HOUR_S), (2, 420)])
        self.assertEqual({row["date"] for row in tables["spans"]}, {"2026-05-28"})

    def assertRowsOfWholeReplay(self, machine):
        whole = pack(*machine.record())
        self.export("t", whole)
        tables, path = self.tables("t"), self.write(whole, ".pcrec")
        self.assertEqual({(row["span"], row["settled"]) for row in tables["spans"]},
                         {(0, 1), (1, 1), (2, 1)})
        for view in ("gpu_usage", "gpu_usage_by_minute", "pcie_device_bytes_by_minute",
                     "kernel_events"):
            expected = self.sql(f"SELECT * FROM {view}", path)
            names = [name for name in expected[0] if name not in ("recording", "client")]
            self.assertEqual(*(Counter(tuple(map(row.get, names)) for row in rows)
                               for rows in (tables[view], expected)), view)
        self.assertEqual(sum(row["dt_ns"] for row in tables["pcie_link_states"]
                             if row["degraded"]),
                         self.value("SELECT sum(dt_ns) FROM pcie_link_states WHERE degraded", path))

    def test_segments_in_any_order_leave_the_files_of_one_export(self):
        for seed in SEEDS:
            rng, minutes = random.Random(seed), chunks(pack(*long_machine(seed).record()))
            ends = [0, *sorted({*rng.sample(range(1, len(minutes)), 3), 61}), len(minutes)]
            pieces = [b"".join(minutes[max(start - rng.choice((0, 0, 9)), 0):end])
                      for start, end in zip(ends, ends[1:])]
            pieces += rng.sample(pieces, 1)
            rng.shuffle(pieces)
            with self.subTest(seed=seed):
                self.export(f"whole{seed}", b"".join(minutes))
                for piece in pieces:
                    self.export(f"pieces{seed}", piece)
                self.assertSameRows(f"pieces{seed}", f"whole{seed}")
                self.assertEqual(self.files(f"pieces{seed}").keys(),
                                 self.files(f"whole{seed}").keys())

    def test_cuts_that_meet_within_a_minute_add_up(self):
        """The run is a busy one, moved so that a span ends in its middle."""
        for seed in SEEDS:
            text = random_run.run_text(seed, 400, [random_run.gpu_frames])
            shift_ns = (HOUR_S - 240) * SECOND
            text = re.sub(r"(?m)^@sample (\d+)",
                          lambda found: f"@sample {int(found[1]) + shift_ns}", text)
            path, rng = self.write(pack(text), ".pcrec"), random.Random(seed)
            ends = [0, *sorted(rng.sample(range(1, 400), 3)), 400]
            windows = rng.sample([*zip(ends, ends[1:])], 4)
            with self.subTest(windows=windows):
                self.export(f"whole{seed}", path.read_bytes())
                for window in windows:
                    start, end = (f"{shift_ns + t * SECOND}ns" for t in window)
                    self.export(f"cuts{seed}", self.an("cut", path, "--from", start, "--to", end,
                                                       "-o", "-", binary=True).stdout)
                self.assertSameRows(f"cuts{seed}", f"whole{seed}")

    def test_a_part_of_a_span_never_replaces_more_of_it(self):
        minutes = chunks(pack(*long_machine(0, 50).record()))
        for name, first, status in ("settled", minutes, 0), ("open", minutes[:40], 3):
            self.export(name, b"".join(first))
            shutil.rmtree(self.dir / name / ".open", ignore_errors=True)
            before = self.tables(name)
            self.export(name, b"".join(minutes[45:49]), status=status)
            self.assertEqual(self.tables(name), before)
        self.assertFalse((self.dir / "settled/.open").exists())

    def test_databases_whose_parts_of_a_span_cannot_be_joined_say_so(self):
        minutes = chunks(pack(*long_machine(0, 9).record()))
        for part, status in (minutes[:2], 0), (minutes[:3], 0), (minutes[3:8], 3), (minutes, 0):
            path = self.new_name(".db")
            self.an("import", self.write(b"".join(part), ".pcrec"), "-o", path)
            said = self.an("export", path, "--tables", "t", *VIEWS, status=status).stderr
            self.assertEqual(said.count("only the longer is kept"), bool(status))

    def test_the_user_is_told_of_raw_chunks_for_as_long_as_the_folder_has_them(self):
        minutes = chunks(pack(*long_machine(0, 3).record()))
        self.assertIn("t/.open keeps the raw recording of 1 incomplete hour",
                      self.export("t", minutes[0]).stderr)
        [kept] = self.dir.glob("t/.open/*.pcrec")
        self.assertEqual(kept.stat().st_mode & 0o077, 0)
        self.assertNotIn(".open", self.export("t", b"".join(minutes[1:])).stderr)
        self.assertFalse(kept.exists())

    def test_a_view_that_is_added_later_is_built_from_pieces_too(self):
        minutes = chunks(pack(*long_machine(0, 6).record()))
        self.export("whole", b"".join(minutes), views=VIEWS[:2])
        self.export("later", b"".join(minutes), views=VIEWS[:1])
        for piece in minutes[3:], minutes[:3]:
            self.export("later", b"".join(piece), views=VIEWS[:2])
        self.assertEqual(self.files("later"), self.files("whole"))

    def test_a_good_copy_mends_what_a_damaged_one_left_out(self):
        minutes = chunks(pack(*long_machine(0, 6).record()))
        bad = bytearray(minutes[2])
        bad[len(bad) // 2] ^= 1
        self.export("whole", b"".join(minutes))
        self.export("t", b"".join([*minutes[:2], bad, *minutes[3:]]), status=3)
        tables = self.tables("t")
        self.assertIn("damage", [row["kind"] for row in tables["problems"]])
        self.assertEqual({row["settled"] for row in tables["spans"]}, {0})
        self.export("t", minutes[2])
        self.assertEqual(self.files("t"), self.files("whole"))

    def test_a_lock_up_is_found_when_the_next_run_comes_and_then_stays(self):
        machine = Machine(1, 100, "i915", 1000)
        desktop(machine)
        machine.restart(30, 40, clean=False)
        first, second = map(pack, machine.record())

        def lock_ups(folder):
            return [row["t_ns"] for row in self.tables(folder)["findings"]
                    if row["rule"] == "unclean_restart"]
        for piece, expected in (first, []), (second, [30 * SECOND]), (first, [30 * SECOND]):
            self.export("t", piece)
            self.assertEqual(lock_ups("t"), expected)
        self.export("together", second, first)
        self.assertSameRows("t", "together")

    def test_a_lock_up_is_found_when_its_run_comes_after_one_that_still_goes_on(self):
        machine = Machine(1, 150, "i915", 2000)
        desktop(machine)
        machine.restart(30, 40, clean=False)
        first, second = map(pack, machine.record())
        for piece in chunks(second)[0], first:
            self.export("t", piece)
        self.assertEqual([row["t_ns"] for row in self.tables("t")["findings"]
                          if row["rule"] == "unclean_restart"], [30 * SECOND])

    def test_a_hole_between_two_exports_is_no_lock_up(self):
        machine = long_machine(0, 100)
        machine.restart(95 * 60)
        first, second = map(pack, machine.record())
        minutes = chunks(first)
        for piece in minutes[-3:], minutes[:3], [second]:
            self.export("t", b"".join(piece))
        tables = self.tables("t")
        self.assertNotIn("unclean_restart", [row["rule"] for row in tables["findings"]])
        self.assertIn(("missing", 0), [(row["kind"], row["span"]) for row in tables["problems"]])

    def board_that_learns_the_time(self):
        """Its first piece shows only a clock in 1970."""
        machine = Machine(1, 170, "panfrost", 2000)
        desktop(machine)
        machine.clock_offset_s = steps(1000 - UNIX_START_S, (90, 0))
        minutes = chunks(pack(*machine.record()))
        return minutes[0], b"".join(minutes[1:])

    def test_a_kill_or_a_full_disk_at_any_point_leaves_whole_files_and_no_row_twice(self):
        first, rest = self.board_that_learns_the_time()
        views = ["--view=gpu_device_usage_by_minute", "--view=gpu_devices"]
        self.export("whole", first + rest, views=views)
        self.export("before", first, views=views)
        for name, date in ("before", "1970-01-01"), ("whole", "2026-05-28"):
            self.assertEqual({row["date"] for rows in self.tables(name).values() for row in rows},
                             {date})
        for fault, status in ("KILL_AT", -9), ("FAIL_FROM", 2):
            for step in range(1, 100):
                shutil.copytree(self.dir / "before", self.dir / "t")
                done = self.export("t", rest, views=views, status=(0, status),
                                   env=preload("faulty_disk", **{fault: str(step)}))
                rows = [(row["t_ns"], row["engine"])
                        for row in self.tables("t")["gpu_device_usage_by_minute"]]
                self.assertEqual(len(rows), len(set(rows)))
                self.export("t", rest, views=views)
                self.assertEqual(self.files("t"), self.files("whole"), f"{fault}={step}")
                shutil.rmtree(self.dir / "t")
                if not done.returncode:
                    break
            self.assertGreater(step, 4)

    def test_exports_into_one_folder_at_once_lose_and_double_nothing(self):
        minutes = chunks(pack(*long_machine(0, 8).record()))
        self.export("whole", b"".join(minutes))
        paths = [self.write(minute, ".pcrec") for minute in minutes]
        exports = [self.start(AN, "export", path, "--tables", "t", *VIEWS) for path in paths]
        for export in exports:
            self.assertEqual(export.wait(120), 0, export.stderr.read())
        self.assertEqual(self.files("t"), self.files("whole"))

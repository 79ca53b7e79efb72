"""export --tables: its rows, their types, and its folder. test_tables_pieces.py has the rest."""
import json
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import datetime, timezone

from tests.scenarios.curves import during, steps
from tests.scenarios.healthy import desktop, game
from tests.scenarios.machine import UNIX_START_S, Machine
from tests.support import FIXTURES, SECOND, Case
from tests.tables import HOUR_S, MIDNIGHT_S, named, read_tables

SQLITE_TYPES = dict(bigint={"integer"}, double={"integer", "real"}, string={"text"})
JSON_TYPES = dict(bigint=(int,), double=(int, float), string=(str,), timestamp=(str,))
MIXED = {("sensors", "value"), ("gpu_keys", "value")}  # numbers and texts, all exported as text


def utc(unix_s):
    return datetime.fromtimestamp(unix_s, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def skip_to(machine, t):
    """Spares the simulation of most of an hour."""
    machine.pause(3, t - 3)


class Tables(Case):
    def export(self, *args, **options):
        folder = self.new_name("-tables")
        self.an("export", *args, "--tables", folder, **options)
        self.folder, self.schema = folder, json.loads((folder / "schema.json").read_text())["views"]
        return read_tables(folder)

    def recorded(self, machine):
        return [self.write(text) for text in machine.record()]

    def test_every_view_has_the_rows_of_the_database_and_they_fit_their_types(self):
        inputs = [*FIXTURES.glob("*.pcrec"), *FIXTURES.glob("*.txt")]
        self.an("import", *inputs, "-o", "all.db", status=(0, 3))
        db = self.enterContext(closing(sqlite3.connect(self.dir / "all.db")))
        views = [name for name, in db.execute(
            "SELECT name FROM sqlite_master WHERE type = 'view' AND name NOT GLOB 'stored_*' "
            "AND name NOT GLOB 'mali*_counters'")]
        tables = self.export(*inputs, *(f"--view={view}" for view in views), status=(0, 3))
        for view in views:
            types = {column["name"]: column["type"] for column in self.schema[view]["columns"]}
            own = [row[1] for row in db.execute(f"PRAGMA table_info({view})")]
            with self.subTest(view):
                self.assertEqual([*types][:2 + ("t_ns" in own)],
                                 ["host", "run", "time"][:2 + ("t_ns" in own)])
                self.assertEqual(set(own) - set(types), {"recording", "client"} & set(own))
                shared = [name for name in own if name in types and (view, name) not in MIXED]
                expected = db.execute(
                    f"SELECT r.run, {', '.join(f'v.{name}' for name in shared)} FROM {view} v "
                    "JOIN recordings r USING (recording)")
                self.assertEqual(Counter((row["run"], *map(row.get, shared))
                                         for row in tables[view]), Counter(expected))
                for name in shared:
                    found = {kind for kind, in db.execute(
                        f"SELECT DISTINCT typeof({name}) FROM {view} WHERE {name} NOT NULL")}
                    self.assertLessEqual(found, SQLITE_TYPES[types[name]],
                                         f"{name}: see computed_columns in catalog.c")
                for keys, kinds in {(tuple(row), tuple(map(type, row.values())))
                                    for row in tables[view]}:
                    self.assertEqual(keys, (*types, "date"))
                    for name, kind in zip(types, kinds):
                        self.assertIn(kind, (*JSON_TYPES[types[name]], type(None)), name)

    def test_the_usual_views_are_small_ones_and_others_come_on_request(self):
        usual = self.export(*FIXTURES.glob("*.pcrec"), status=(0, 3))
        self.assertLessEqual({"gpu_usage_by_minute", "pcie_links_by_minute", "findings", "problems",
                              "kernel_events", "pcie_link_states", "pcie_devices", "gpu_devices"},
                             set(usual))
        self.assertNotIn("gpu_usage", usual)
        self.assertEqual(set(self.export(FIXTURES / "desktop.txt", "--view", "GPU_usage")),
                         {"gpu_usage", "spans"})
        self.assertIn(dict(name="busy_ns", type="bigint", unit="ns"),
                      [{key: column[key] for key in ("name", "type", "unit")}
                       for column in self.schema["gpu_usage"]["columns"]])

    def test_a_database_gives_the_files_that_its_recordings_give(self):
        machine = Machine(1, HOUR_S + 100, "i915", 1000)
        game(machine, desktop(machine))
        machine.oom_kill(HOUR_S)
        skip_to(machine, HOUR_S - 100)
        [text] = self.recorded(machine)
        self.an("import", text, "-o", "run.db")
        self.assertEqual(self.export("run.db"), self.export(text))

    def test_a_row_of_a_client_names_its_pod_and_not_its_number(self):
        path = FIXTURES / "nvidia-pod.pcrec"
        busy = Counter()
        for row in self.export(path)["gpu_usage_by_minute"]:
            busy[row["pod"]] += row["busy_ns"] or 0
        expected = dict(self.rows("SELECT pod, total(busy_ns) FROM gpu_totals "
                                  "JOIN gpu_clients USING (recording, client) GROUP BY pod", path))
        self.assertTrue(any(expected))
        self.assertEqual(dict(busy), expected)

    def test_each_row_has_its_utc_time_and_is_under_that_date(self):
        machine = Machine(1, 200, "i915", 1000)
        desktop(machine)
        # Midnight comes within the second minute, and then the clock is set back over it.
        machine.clock_offset_s = steps(MIDNIGHT_S - 70, (110, MIDNIGHT_S - 150))
        tables = self.export(*self.recorded(machine), "--view=gpu_device_usage",
                             "--view=gpu_device_usage_by_minute")
        for row in tables["gpu_device_usage"] + tables["gpu_device_usage_by_minute"]:
            t = row["t_ns"] / SECOND
            time = utc(UNIX_START_S + MIDNIGHT_S + t - (70 if t < 110 else 150))
            self.assertEqual((row["time"], row["date"]), (time, time[:10]))
        seconds = Counter(row["date"] for row in tables["gpu_device_usage"]
                          if row["engine"] == "render")
        self.assertEqual(seconds, {"2026-05-28": 70 + 40, "2026-05-29": 40 + 50})

    def test_a_run_without_a_clock_or_a_name_has_nulls(self):
        text = self.write('@sample 0s files\n@file /a "9007199254740993"\n'
                          '@sample 1s files\n@file /a "up"\n@sample 2s files\n')
        rows = self.export(text, "--view", "sensors")["sensors"]
        self.assertEqual([(row["host"], row["time"], row["date"], row["value"], row["number"])
                          for row in rows],
                         [(None, None, "1970-01-01", "9007199254740993", 9007199254740993),
                          (None, None, "1970-01-01", "up", None)])

    def test_a_host_name_is_data_and_never_a_path(self):
        host, machine = '../../out/"x",\\ "settled":1,\x1b', Machine(1, 5, "i915", 1000)
        machine.restart(3, 1, clean=False)
        tables = self.export(self.write(named(machine.record()[0], host)))
        self.assertEqual({(row["host"], row["settled"]) for row in tables["spans"]}, {(host, 0)})
        for path in self.dir.rglob("*"):
            self.assertRegex(str(path.relative_to(self.dir)), r"^\d(\.txt|-tables[-\w=./]*)$")
            self.assertNotIn("out", path.parts)

    def test_a_window_selects_whole_spans_and_the_listing_shows_them(self):
        machine = Machine(1, HOUR_S + 30, "i915", 1000)
        desktop(machine)
        skip_to(machine, HOUR_S - 30)
        [text] = self.recorded(machine)
        for window, spans in ((["--to", "1h"], {0}), (["--from", "3610s"], {1}),
                              (["--from", "3599s", "--to", "3601s"], {0, 1})):
            held = {(row["span"], row["dt_ns"] // SECOND)
                    for row in self.export(text, *window)["spans"]}
            self.assertEqual(held, {(span, 30 if span else HOUR_S) for span in spans})
        listed = map(json.loads, self.an("export", text, "--tables", "-").stdout.splitlines())
        self.assertEqual([(row["host"], row["span"], row["time"], row["first_ns"] // SECOND,
                           row["last_ns"] // SECOND) for row in listed],
                         [("simulated", 0, utc(UNIX_START_S), 0, HOUR_S),
                          ("simulated", 1, utc(UNIX_START_S + HOUR_S), HOUR_S, HOUR_S + 30)])

    def test_a_stall_across_the_end_of_a_span_is_found_once(self):
        machine = Machine(1, HOUR_S + 100, "i915", 500)
        game(machine, desktop(machine), stuck=during(HOUR_S - 1.5, 3, True))
        skip_to(machine, HOUR_S - 100)
        [text] = self.recorded(machine)
        query = "SELECT t_ns FROM findings WHERE rule = 'gpu_stalled'"
        for half in "--to", "--from":
            self.assertEqual(self.rows(query, text, half, "1h"), [], "a half alone shows it")
        self.assertEqual([row["t_ns"] for row in self.export(text)["findings"]
                          if row["severity"] == "fault"], [self.value(query, text)])

    def test_a_lasting_fault_has_a_row_in_each_span(self):
        machine = Machine(1, HOUR_S + 40, "i915", 1000)
        machine.card("nvme", to_host=2e8, link=steps(None, (HOUR_S - 30, (4, 1))))
        skip_to(machine, HOUR_S - 60)
        tables = self.export(*self.recorded(machine))
        for rows in ([row for row in tables["findings"] if row["rule"] == "link_degraded"],
                     [row for row in tables["pcie_link_states"] if row["degraded"]]):
            self.assertEqual([row["span"] for row in rows], [0, 1])
            self.assertAlmostEqual(sum(row["dt_ns"] for row in rows) / SECOND, 70, delta=1.1)

    def test_bad_requests_are_refused_and_change_nothing(self):
        path = FIXTURES / "desktop.txt"
        self.assertRefused(self.an("export", path, "--tables=t", "--view=stored_samples", status=2),
                           "no such view: stored_samples")
        self.assertRefused(self.an("export", "absent", "--tables=t", status=2), "absent")
        years = self.write("@sample 0s files\n@sample 4000d files\n")
        self.assertRefused(self.an("export", years, "--tables=t", status=2), "too long")
        self.assertFalse((self.dir / "t").exists())
        self.assertRefused(self.an("export", path, "--tables", years, status=2), "Not a directory")
        (self.dir / "schema.json").write_text("mine")
        self.assertRefused(self.an("export", path, "--tables=.", status=2), "schema.json exists")
        self.assertEqual((self.dir / "schema.json").read_text(), "mine")

"""What users' queries and scripts depend on: the views' columns, and safely escaped names."""
import csv
import io
import json
import re
import shutil
import sqlite3
import unittest
from contextlib import closing

from tests.support import FIXTURES, Case

# Columns may be added, but these keep their names and their order.
COLUMNS = {
    "recordings": "host kernel arch boot_id started_utc duration_ns interval_ns samples missed "
                  "recorder_cpu_ns complete",
    "problems": "t_ns dt_ns source kind detail",
    "clock": "t_ns dt_ns unix_ns utc_offset_s",
    "phases": "t_ns dt_ns phase work",
    "gpu_clients": "client device driver client_id pid comm name cgroup first_ns last_ns",
    "gpu_holders": "client pid comm fd first_ns last_ns",
    "gpu_usage": "t_ns dt_ns client device pid comm engine busy_ns utilization cycles peak_share",
    "gpu_totals": "client device pid comm engine busy_ns utilization coverage",
    "gpu_usage_by_minute": "t_ns dt_ns client device pid comm engine busy_ns utilization cycles "
                           "peak_share",
    "gpu_device_usage": "t_ns dt_ns device engine busy_ns utilization freq_hz",
    "gpu_memory": "t_ns dt_ns client device pid comm region total_bytes resident_bytes "
                  "shared_bytes active_bytes purgeable_bytes",
    "gpu_keys": "t_ns dt_ns client key value unit",
    "sensors": "t_ns dt_ns device name value unit label number",
    "gpu_device_load": "t_ns dt_ns device utilization",
    "gpu_throttling": "t_ns dt_ns device reason",
    "pcie_bandwidth": "t_ns dt_ns socket die pmu root_bus root_port device direction bytes "
                      "bytes_per_s coverage len_mode",
    "pcie_die_bandwidth": "t_ns dt_ns socket die direction bytes bytes_per_s coverage",
    "pcie_links": "t_ns dt_ns socket die pmu root_bus root_port slot labels flow bytes_per_s "
                  "utilization coverage",
    "pcie_devices": "address vendor_id device_id class driver label slot socket die pmu root_bus "
                    "root_port link_bytes_per_s max_link_bytes_per_s",
    "mali_counters": "t_ns dt_ns device model block counter value per_s",
    "mali_block_counters": "t_ns dt_ns device model block instance counter value per_s",
    "mali_metrics": "t_ns dt_ns device metric value unit numerator denominator",
    "pmu_counts": "t_ns dt_ns pmu event cpu socket die count per_s unit coverage",
    "pmu_events": "pmu event type config config1 config2 terms",
    "summary": "phase subject metric value unit coverage",
}

HOSTILE = [b"=cmd|'/c x'!A1", b"+1+1", b"-2+3", b"@SUM(A1)", b"a;=1+1", b"a\n=1+1", b"\t=1+1",
           b"\x1b[2J\x1b]0;x\x07", b"a\rb", b"\xc2\x9b2J", b"\xe2\x80\xaeabc", b"\xff\xfe\xc0",
           b'"a","b', b"');DROP--", b"<script>", b"back\\slash", b"a) R 1 (b", "日本".encode()]
UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\udc80-\udcff]")


class Views(Case):
    def setUp(self):
        super().setUp()
        self.an("import", *FIXTURES.glob("*.pcrec"), *FIXTURES.glob("*.txt"), "-o", "all.db",
                status=(0, 3))
        with closing(sqlite3.connect(self.dir / "all.db")) as db:
            names = db.execute("SELECT name FROM sqlite_master "
                               "WHERE type = 'view' AND name NOT GLOB 'stored_*'").fetchall()
            self.views = {name: [column[1] for column in db.execute(f"PRAGMA table_info({name})")]
                          for name, in names}

    def test_promised_columns_keep_their_names_and_order(self):
        for name, promised in COLUMNS.items():
            with self.subTest(name):
                promised = promised.split()
                self.assertEqual([each for each in self.views[name] if each in promised], promised)

    def test_each_view_starts_with_the_recording_column_and_is_documented(self):
        for name, columns in self.views.items():
            with self.subTest(name):
                self.assertEqual(columns[0], "recording")
                text = self.an("views", name, "--markdown").stdout
                self.assertRegex(text, rf"## {name}\n\n\w")
                self.assertEqual(re.findall(r"^\| `(\w+)` \|[^|]*\| \S.* \|$", text, re.M), columns)

    @unittest.skipUnless(shutil.which("sqlite3"), "no sqlite3 shell")
    def test_the_sqlite3_shell_gives_the_same_rows(self):
        for name in self.views:
            with self.subTest(name):
                query = f"SELECT * FROM {name} LIMIT 200"
                theirs = json.loads(self.run_program("sqlite3", "-init", "/dev/null", "-readonly",
                                                     "-json", "all.db", query).stdout or "[]")
                self.assertEqual(*([{key: float(f"{value:.10g}") if isinstance(value, (int, float))
                                     else value for key, value in row.items()} for row in rows]
                                   for rows in (theirs, self.sql(query, "all.db"))))


class HostileNames(Case):
    QUERY = "SELECT pid, comm, -1 AS number FROM gpu_clients ORDER BY pid"

    def recording(self, busy_ns):
        lines = []
        for second in (0, 1):
            lines.append(f"@sample {second}s")
            for pid, name in enumerate(HOSTILE, 100):
                escaped = "".join(f"\\x{byte:02x}" for byte in name + b"\n")
                lines += [f'@file /proc/{pid}/comm "{escaped}"', f"@fdinfo {pid}",
                          "drm-driver: i915", f"drm-client-id: {pid}",
                          f"drm-engine-render: {second * busy_ns} ns"]
        return self.write("\n".join(lines))

    def output(self, *options):
        text = self.an("sql", *options, self.QUERY, self.recording(0), binary=True).stdout.decode()
        self.assertNotRegex(text, UNSAFE)
        return text

    def test_a_table_keeps_each_name_on_one_line(self):
        lines = self.output().splitlines()[2:]
        self.assertEqual([line.split()[0] for line in lines],
                         [str(100 + n) for n in range(len(HOSTILE))])

    def test_json_keeps_each_name_intact(self):
        self.assertEqual([row["comm"] for row in json.loads(self.output("--json"))],
                         [name.decode(errors="backslashreplace") for name in HOSTILE])

    def test_no_csv_cell_can_be_taken_for_a_formula(self):
        text = self.output("--csv")
        rows = list(csv.reader(io.StringIO(text)))[1:]
        self.assertEqual([(row[0], row[2]) for row in rows],
                         [(str(100 + n), "-1") for n in range(len(HOSTILE))])
        self.assertIn(['112', '"a","b', "-1"], rows)
        semicolons = list(csv.reader(io.StringIO(text), delimiter=";"))
        for cell in [row[1] for row in rows] + [cell for row in semicolons for cell in row]:
            self.assertNotRegex(cell, r"^\s*[-=+@]")

    def test_diff_and_check_escape_control_characters(self):
        slow = self.recording(4 * 10**7)
        for args in (["diff", "--base", self.recording(2 * 10**7), "--fail-over", "5"],
                     ["check", self.write(self.QUERY)]):
            text = self.an(*args, slow, status=1).stdout
            self.assertIn("\\x1b[2J", text)
            self.assertNotRegex(text, UNSAFE)

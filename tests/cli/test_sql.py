"""pcap-an sql and views."""
import csv
import io
import json
import random
import struct

from tests.support import FIXTURES, REPO, Case

INPUT = FIXTURES / "two-pastes.txt"


class Sql(Case):
    def out(self, query, *options):
        return self.an("sql", *options, query, INPUT).stdout

    def test_table(self):
        self.assertEqual(self.out("SELECT '日本' AS name, 0.25 AS share, 'x' AS t "
                                  "UNION ALL SELECT 'abcdef', NULL, ''"),
                         "name    share  t\n"
                         "------  -----  -\n"
                         "日本     0.25  x\n"
                         "abcdef   NULL\n")

    def test_csv(self):
        self.assertEqual(self.out("SELECT NULL a, '' b, 'x,\"y' c, -1 d, -0.5 e, '-2.5' f, "
                                  "x'00ff' g", "--csv"),
                         'a,b,c,d,e,f,g\n,"","x,""y",-1,-0.5,-2.5,x\'00ff\'\n')
        self.assertEqual(list(csv.reader(io.StringIO(self.out("SELECT NULL a", "--csv")))),
                         [["a"], [""]])

    def test_json(self):
        self.assertEqual(self.out("SELECT 1 WHERE 0", "--json"), "[]\n")
        self.assertEqual(json.loads(self.out("SELECT 1 a, NULL a, 9e999 b", "--json")),
                         [{"a": 1, "a:1": None, "b": float("inf")}])

    def test_numbers_are_exact_and_plain(self):
        self.assertEqual(self.out("VALUES (9223372036854775807, -9223372036854775808, 0.1, "
                                  "0.1 + 0.2, 5e8, -0.0)", "--csv").splitlines()[1],
                         "9223372036854775807,-9223372036854775808,0.1,0.30000000000000004,"
                         "500000000,0")
        pairs = [struct.unpack("II", random.Random(seed).randbytes(8)) for seed in range(300)]
        query = "VALUES " + ",".join(f"({a} * 1.0 / {b})" for a, b in pairs)
        self.assertEqual(self.rows(query, INPUT), [(a / b,) for a, b in pairs])

    def test_a_table_too_long_to_buffer_is_printed_whole(self):
        lines = self.out("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n "
                         "WHERE i < 200000) SELECT i FROM n").splitlines()
        self.assertEqual([int(line) for line in lines[2:]], list(range(1, 200001)))

    def test_endless_rows_stop_when_the_output_fails(self):
        with open("/dev/full", "w") as full:
            self.an("sql", "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
                    "SELECT i FROM n", INPUT, stdout=full, status=2)

    def test_common_mistakes_are_refused_with_advice(self):
        for query, words in (("SELECT * FROM gpu", ["gpu", "pcap-an views"]),
                             ("SELECT busy FROM gpu_usage", ["busy", "pcap-an views VIEW"]),
                             ('SELECT * FROM gpu_usage WHERE comm = "glxgears"', ["single quotes"]),
                             ("SELECT\u00a01", ["no-break"]), ("SELECT \u2018a\u2019", ["curly"]),
                             ("SELECT :from", [":from"]), (" ; ", ["empty"]),
                             ("SELECT \u201ca\u201d", ["curly"]), (INPUT, ["is a file"]),
                             ("SELECT abs(-9223372036854775807 - 1)", ["overflow"])):
            self.assertRefused(self.an("sql", query, INPUT, status=2), *words)

    def test_a_query_cannot_change_or_create_a_file(self):
        self.an("import", INPUT, "-o", "in.db")
        before = (self.dir / "in.db").read_bytes()
        for source in ("in.db", INPUT):
            for query in ("DELETE FROM stored_summary", "DROP VIEW summary", "CREATE TABLE t (a)",
                          "UPDATE stored_recordings SET host = 'x'", "PRAGMA user_version = 9",
                          "PRAGMA journal_mode = WAL", "VACUUM INTO 'copy.db'", "VACUUM",
                          "ATTACH 'other.db' AS other", "ATTACH 'other.db' AS temp",
                          "UPDATE sqlite_master SET sql = ''", "ANALYZE"):
                with self.subTest(query):
                    self.an("sql", query, source, status=2)
        self.assertEqual((self.dir / "in.db").read_bytes(), before)
        self.assertEqual([path.name for path in self.dir.iterdir()], ["in.db"])

    def test_temporary_tables_and_table_valued_functions(self):
        self.assertEqual(self.value("CREATE TEMP TABLE t AS SELECT value FROM json_each('[1, 2]');"
                                    "INSERT INTO t VALUES (4); SELECT sum(value) FROM t", INPUT), 7)
        self.assertEqual(self.value("SELECT name FROM pragma_table_info('clock') LIMIT 1", INPUT),
                         "recording")

    def test_several_results_are_separated_in_csv_and_refused_in_json(self):
        self.assertEqual(self.out("SELECT 1 a; SELECT 2 b", "--csv"), "a\n1\n\nb\n2\n")
        self.assertRefused(self.an("sql", "--json", "SELECT 1; SELECT 2", INPUT, status=2))


class Views(Case):
    def test_list_and_columns(self):
        self.assertRegex(self.an("views").stdout, r"\nphases +From each mark to the next")
        self.assertRegex(self.an("views", "GPU_usage").stdout, r"\nbusy_ns +ns +Busy time")
        self.assertRefused(self.an("views", "gpu", status=2), "pcap-an views")

    def test_docs_views_md_matches_the_program(self):
        self.assertEqual((REPO / "docs/views.md").read_text(),
                         self.an("views", "--markdown").stdout,
                         "run: pcap-an views --markdown > docs/views.md")

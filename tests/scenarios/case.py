"""What the tests of scenarios share: importing a simulated machine, and checking its views."""
import json
import os
import sqlite3
from contextlib import closing

from tests.support import Case

SEEDS = range(1, 1 + int(os.environ.get("SCENARIO_SEEDS", 1)))

# For each entry of Planted, the query that must give it back.
SUMS = dict(
    busy="SELECT pid, sum(busy_ns) / 1e9 FROM gpu_totals GROUP BY pid",
    cpu="SELECT pid, sum(cpu_ns) / 1e9 FROM process_usage GROUP BY pid",
    bytes="SELECT address, sum(bytes) FROM pcie_device_bytes GROUP BY address",
    errors="SELECT address, sum(count) FROM pcie_errors GROUP BY address")
PEAKS = dict(
    memory="SELECT pid, max(resident_bytes) FROM gpu_memory WHERE region <> 'gtt' GROUP BY pid",
    rss="SELECT pid, max(rss_bytes) FROM process_usage GROUP BY pid",
    clock="SELECT device, max(number) FROM sensors WHERE name = 'frequency' GROUP BY device",
    load="SELECT device, max(number) / 100.0 FROM sensors WHERE name = 'gpu_busy_percent' "
         "GROUP BY device")
SETS = dict(
    throttling="SELECT device, reason FROM gpu_throttling",
    links="SELECT device, gt_per_s, width FROM pcie_link_states",
    levels="SELECT value FROM system_usage WHERE unit = 'bytes'",
    dumps="SELECT device FROM kernel_events WHERE kind = 'crash_dump'",
    log="SELECT text FROM kernel_messages")


class ScenarioCase(Case):
    def load(self, machine):
        """Records and imports a machine. The methods below then read its database."""
        self.machine, self.db = machine, self.new_name(".db")
        texts = [self.write(text) for text in machine.record()]
        self.an("import", *texts, "-o", self.db)
        for text in texts:
            text.unlink()

    def ask(self, query):
        with closing(sqlite3.connect(self.db)) as db:
            return db.execute(query).fetchall()

    def alarms(self):
        """The findings of severity fault or limit, of all runs."""
        runs = json.loads(self.an("report", "--json", self.db).stdout)["runs"]
        self.assertEqual(len(runs), len(self.machine.stops) + 1)
        return [finding for run in runs for finding in run["findings"]
                if finding["severity"] in ("fault", "limit")]

    def missed(self):
        """What the machine expects and the view `findings` lacks. Times are of the first run."""
        found = self.ask("SELECT rule, t_ns / 1e9, severity FROM findings")
        return [wanted for wanted in self.machine.expected if not any(
            rule == wanted.rule and abs(t - wanted.t) <= wanted.slack_s
            and (severity in ("fault", "limit") or rule == "work_stopped")
            for rule, t, severity in found)]

    def assertArrived(self):
        """Checks that the views hold what the simulator planted."""
        planted = self.machine.planted
        for queries, amounts, share in (SUMS, planted.sums, 0.01), (PEAKS, planted.peaks, 1e-9):
            for what, query in queries.items():
                found = dict(self.ask(query))
                for key, amount in amounts[what].items():
                    self.assertNear(found.get(key) or 0, amount, share, f"{what} of {key}")
        for what, query in SETS.items():
            self.assertEqual(planted.sets[what] - set(self.ask(query)), set(), what)

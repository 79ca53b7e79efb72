"""The overview of many hosts, on synthetic machines with planted faults."""
import html.parser
import json
import os
import re
import time

from tests.gpu_text import quoted
from tests.pcie_node import GEN4_LANE, Node
from tests.pcie_tree import NVME
from tests.scenarios.curves import steps
from tests.scenarios.machine import UNIX_START_S, Machine
from tests.stepped import SteppedRecorder
from tests.support import FIXTURES, SECOND, Case

HOUR = 3600
SECONDS = 20
POD = "0f3a7c52-9d1e-4b86-a2c4-5e7f90b1d3c8"
HOSTNAME = "@file /proc/sys/kernel/hostname"
HOSTILE = "<script>\x1b[2J*"


def machine(seed, late_s=0, seconds=SECONDS):
    """Its clock is `late_s` ahead, which is as if it had been recorded that much later."""
    made = Machine(seed, seconds, "i915", interval_ms=1000)
    made.noise, made.clock_offset_s = 0, late_s
    return made


def decoding(seed, share, **options):
    made = machine(seed, **options)
    gpu = made.gpu()
    made.process("shell", gpu)
    made.process("player", gpu, video=share)
    return made


def losing_lanes(seed, disks=1):
    made = machine(seed)
    for _ in range(disks):
        made.card("nvme", to_host=2e8, link=steps(None, (5, (4, 1))))
    return made


class Hosts(Case):
    def setUp(self):
        super().setUp()
        self.fleet = self.dir / "fleet"
        self.fleet.mkdir()

    def add(self, name, made, pod=None, edit=str):
        """Puts a machine's runs into the folder self.fleet. A `name` of None is not recorded."""
        for text in made.record():
            text = text.replace(HOSTNAME + "\nsimulated\n",
                                f"{HOSTNAME} {quoted(name)}\n" if name else "")
            if pod:
                text = text.replace("0::/user.slice", f"0::/kubepods/pod{pod}")
            path = self.fleet / self.new_name(".pcrec").name
            self.an("pack", self.write(edit(text)), "-o", path)
        return path

    def report(self, *options, **more):
        return self.an("report", self.fleet, *options, **more).stdout

    def overview(self, *options, **more):
        return json.loads(self.report("--json", *options, **more))["overview"]

    def listed(self, table, *keys):
        return [tuple(row[key] for key in keys) for row in self.overview()[table]]


class Findings(Hosts):
    def setUp(self):
        super().setUp()
        for seed, (name, disks) in enumerate([("a", 1), ("b", 3), ("c", 2), ("d", 1)]):
            self.add(name, losing_lanes(seed, disks))
        self.add("healthy", decoding(5, 0.5))
        crashed = machine(6, late_s=-30, seconds=50)
        crashed.oom_kill(4)
        crashed.restart(10, down_s=30, clean=False)
        self.add("crashed", crashed)

    def test_findings_are_counted_by_rule_with_the_worst_host_first(self):
        overview = self.overview()
        self.assertEqual(
            [(rule["rule"], rule["count"], [(one["host"], one["count"]) for one in rule["hosts"]])
             for rule in overview["findings"] if rule["severity"] in ("fault", "limit")],
            [("link_degraded", 7, [("b", 3), ("c", 2), ("a", 1), ("d", 1)]),
             ("out_of_memory", 1, [("crashed", 1)]), ("unclean_restart", 1, [("crashed", 1)])])
        self.assertEqual(sorted((host["host"], host["faults"], host["runs"], host["recorded_ns"])
                                for host in overview["hosts"] if host["faults"] in (0, 2)),
                         [("c", 2, 1, 20 * SECOND), ("crashed", 2, 2, 20 * SECOND),
                          ("healthy", 0, 1, 20 * SECOND)])
        self.assertEqual((overview["silent"], overview["damaged"]), ([], []))

    def test_people_get_the_overview_alone_and_one_host_on_request(self):
        text = self.report()
        self.assertRegex(text, r"^6 hosts, in 7 runs\nHosts with a fault: 5\. ")
        self.assertRegex(text, r"! link_degraded: 7 faults on 4 hosts\n  b, 3 times: The link of")
        self.assertNotIn("Timeline", text + self.report("--html", "-"))
        self.assertEqual(len(json.loads(self.report("--json"))["runs"]), 7)
        one = self.report("--host", "crashed")
        self.assertEqual(re.findall(r"(?m)^(\w+), Linux", one), ["crashed"] * 2)
        self.assertNotIn("by rule", one)
        self.assertNotIn("overview", json.loads(self.report("--json", "--host", "crashed")))

    def test_a_few_runs_follow_their_overview_in_full(self):
        text = self.report("--host", "[ab]")
        self.assertRegex(text, r"^2 hosts, in 2 runs\n")
        self.assertEqual(sorted(re.findall(r"(?m)^(\w+), Linux", text)), ["a", "b"])
        page = self.report("--host", "[ab]", "--html", "-")
        self.assertEqual(re.findall("<(/?html|/?article)", page),
                         ["html", *["article", "/article"] * 3, "/html"])

    def test_a_database_and_a_window_count_what_the_runs_own_reports_find(self):
        self.an("import", self.fleet, "-o", "fleet.db")
        for options, faults in ((), 9), (("--to", "3s"), 0), (("--host", "[bd]"), 4):
            for source in self.fleet, "fleet.db":
                with self.subTest(options=options, source=source):
                    report = json.loads(self.an("report", "--json", source, *options).stdout)
                    self.assertEqual(sum(host["faults"] for host in report["overview"]["hosts"]),
                                     faults)
                    self.assertEqual(sum(rule["count"] for rule in report["overview"]["findings"]),
                                     sum(len(run["findings"]) for run in report["runs"]))
        self.assertIn("only the time chosen by --from and --to",
                      " ".join(self.report("--to", "3s").split()))


class Rankings(Hosts):
    def test_gpus_and_pods_are_added_up_over_a_host_s_runs(self):
        self.add("light", decoding(1, 0.25))
        self.add("heavy", decoding(2, 0.75), pod=POD)
        self.add("twice", decoding(3, 0.6), pod=POD.replace("0f", "aa"))
        self.add("twice", decoding(4, 0.4, late_s=60), pod=POD.replace("0f", "aa"))
        overview = self.overview()
        self.assertEqual([(gpu["host"], gpu["engine"], round(gpu["utilization"], 2),
                           gpu["measured_ns"] / SECOND) for gpu in overview["gpus"]],
                         [("twice", "video", 0.5, 40), ("heavy", "video", 0.75, 20),
                          ("light", "video", 0.25, 20)])
        self.assertEqual([(pod["pod"][:2], pod["comm"], round(pod["busy_ns"] / SECOND, 1),
                           pod["held_ns"] / SECOND) for pod in overview["pods"]],
                         [("aa", "player", 20, 40), ("0f", "player", 15, 20)])

    def test_two_recorders_at_once_count_the_work_once(self):
        self.add("other", machine(1))
        self.add("both", decoding(2, 0.5), pod=POD)
        self.add("both", decoding(2, 0.5, seconds=10), pod=POD,
                 edit=lambda text: re.sub(r"@run \w+", "@run " + "7" * 32, text))
        overview = self.overview()
        self.assertEqual([round(overview[table][0]["busy_ns"] / SECOND, 1)
                          for table in ("gpus", "pods")], [10, 10])
        self.assertEqual({host["recorded_ns"] for host in overview["hosts"]}, {20 * SECOND})

    def test_a_narrow_link_that_is_full_comes_before_a_wide_one_with_more_bytes(self):
        disks = {}
        for seed, (name, best, rate) in enumerate([("wide", (4, 4), 2e9), ("narrow", (3, 1), 5e8)]):
            made = machine(seed)
            disks[name] = made.card("nvme", best=best, to_device=rate, to_host=1e6)
            self.add(name, made)
        links = self.overview()["links"]
        self.assertEqual([(link["host"], link["link"], link["flow"]) for link in links],
                         [(name, disks[name].address, "to_device") for name in ("narrow", "wide")])
        for link in links:
            disk = disks[link["host"]]
            self.assertNear(link["bytes_per_s"], disk.to_device, 0.001)
            self.assertNear(link["utilization"], disk.to_device / disk.capacity, 0.001)

    def test_the_links_of_a_switch_and_of_the_cards_behind_it_are_ranked(self):
        """fixtures/switches.sql says what was planted."""
        self.add("other", machine(1))
        links = self.overview(FIXTURES / "switches.pcrec")["links"]
        self.assertEqual((len(links), links[0]["label"]), (2 + 2 * 3, "nvme0n1"))
        self.assertNear(links[0]["bytes_per_s"], (70 * 7000e6 + 110 * 400e6) / 180, 0.001)

    def test_a_link_that_a_pmu_and_its_card_both_count_is_listed_once_with_the_pmu_s_count(self):
        node = Node(self.tree())
        node.plug("16:02.0", "17:00.0", NVME, (4, 4))
        node.count_bytes("17:00.0", "nvme0")
        node.iio(0, "0", "16", skylake=False)
        node.plant_iio("uncore_iio_0", 0, dict(inbound_write=2e9))
        recorder = SteppedRecorder(self, "--root", node.tree.path, "-s", "pcie", "-i", "1s",
                                   "-d", "2s", env=node.publish())
        node.move("17:00.0", to_host=3e9)
        self.add("other", machine(1))
        [link] = self.overview(recorder.wait())["links"]
        self.assertEqual((link["link"], link["flow"]), ("0000:17:00.0", "to_host"))
        self.assertNear(link["utilization"], 2e9 / (4 * GEN4_LANE), 0.001)

    def test_a_gpu_that_gives_no_busy_time_is_unknown_and_not_idle(self):
        blind = Machine(1, SECONDS, "panfrost", interval_ms=1000)
        blind.process("game", blind.gpu(profiling=False), work=0.5)
        self.add("blind", blind, pod=POD)
        self.add("seen", decoding(2, 0.5))
        overview = self.overview()
        self.assertEqual([(gpu["host"], gpu["utilization"] is None) for gpu in overview["gpus"]],
                         [("seen", False), ("blind", True)])
        self.assertEqual([(pod["busy_ns"], pod["held_ns"]) for pod in overview["pods"]],
                         [(None, 20 * SECOND)])
        self.assertIn(dict(topic="GPU load", checked_hosts=1, not_checked_hosts=1),
                      overview["checks"])
        self.assertRegex(self.report(), r"\n  GPU load +1 +1  blind\n")
        self.assertRegex(self.report(env=dict(os.environ, COLUMNS="40")), r"Topic +Not measured\n")

    def test_mali_s_counters_give_the_load_of_its_gpu(self):
        mali = FIXTURES / "mali-t720.pcrec"
        self.add("other", machine(1))
        load = self.value("SELECT sum(value * dt_ns) / sum(dt_ns) FROM mali_metrics "
                          "WHERE metric = 'gpu_utilization' AND value NOT NULL", mali)
        [gpu] = self.overview(mali)["gpus"]
        self.assertEqual(gpu["engine"], "GPU active")
        self.assertNear(gpu["utilization"], load, 0.001)


class Silence(Hosts):
    def setUp(self):
        super().setUp()
        for seed, late_s in enumerate([0, 0, -300]):
            self.add(f"live{seed}", machine(seed, late_s, seconds=3))

    def test_hosts_that_end_early_are_silent_and_wrong_clocks_silence_no_other(self):
        self.add("down", machine(10, -5 * HOUR, 3),
                 edit=lambda text: text[:text.rindex("\n@sample")] + "\n")
        self.add("stopped", machine(11, -HOUR, 3))
        self.add("future", machine(12, 70 * 365 * 24 * HOUR, 3))
        self.add("1970", machine(13, 100 - UNIX_START_S, 3))
        self.add("back", machine(14, -5 * HOUR, 3))
        self.add("back", machine(15, 0, 3))
        self.assertEqual(self.listed("silent", "host", "state", "silent_ns"), [
            ("down", "breaks_off", 5 * HOUR * SECOND), ("stopped", "stopped", HOUR * SECOND),
            ("1970", "no_clock", None), ("future", "ahead", None)])
        self.assertIn("Silent: 2, and 2 in doubt.", " ".join(self.report().split()))

    def test_a_host_that_was_silent_for_all_of_a_window_is_counted(self):
        self.add("down", machine(10, -5 * HOUR, 3))
        self.add("live0", machine(11, -5 * HOUR, 3))
        self.an("import", self.fleet, "-o", "fleet.db")
        since = time.strftime("--from=%F %TZ", time.gmtime(UNIX_START_S - HOUR))
        for source in self.fleet, "fleet.db":
            for hosts, count in ("*", 4), ("*[n0]", 2):
                text = self.an("report", source, since, "--host", hosts, "--json").stdout
                overview = json.loads(text)["overview"]
                self.assertEqual([(row["host"], row["state"]) for row in overview["silent"]],
                                 [("down", "absent")])
                self.assertEqual(len(overview["hosts"]), count)
        self.assertIn("Silent: 1.", " ".join(self.report(since).split()))
        self.assertNotIn("by rule", self.report(since, "--host", "live0"))

    def test_a_run_without_a_date_may_be_the_latest(self):
        self.add("board", machine(10, -HOUR, 3))
        self.add("board", machine(11, 100 - UNIX_START_S, 3))
        self.assertEqual(self.listed("silent", "host", "state"), [("board", "no_clock")])

    def test_machines_that_share_a_name_are_pointed_out(self):
        for seed in 10, 11:
            twin = Machine(seed, 700, interval_ms=100_000)
            twin.clock_offset_s = -700
            self.add("localhost", twin)
        self.assertEqual(self.listed("silent", "host", "state"), [("localhost", "overlap")])


class NoFalseAllClear(Hosts):
    def test_one_run_without_a_source_leaves_its_host_not_measured(self):
        self.add("whole", machine(1))
        self.add("partly", machine(2))
        self.add("partly", machine(3, 60), edit=lambda text: re.sub(
            r"(?m)^@sample \S+ system.*\n(?:(?!@sample|@end).*\n)*", "", text))
        self.assertIn(dict(topic="system memory", checked_hosts=1, not_checked_hosts=1),
                      self.overview()["checks"])
        self.assertIn("Not wholly measured: 1.", " ".join(self.report().split()))

    def test_damage_is_told_with_its_host(self):
        self.add("whole", machine(1))
        path = self.add("torn", machine(2, -130, seconds=150))
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 0xff
        path.write_bytes(data)
        self.assertEqual([row["host"] for row in self.overview(status=3)["damaged"]], ["torn"])
        self.assertRegex(" ".join(self.report(status=3).split()),
                         r"With damage: 1\. Some input could not be read.* parts Host torn ")


class Names(Hosts):
    def test_runs_without_a_name_are_one_host_only_within_a_boot(self):
        restarted = machine(1, seconds=30)
        restarted.restart(10, down_s=5, reboot=False)
        self.add(None, restarted)
        self.add(None, losing_lanes(2))
        self.assertEqual(self.listed("hosts", "host", "runs", "faults"),
                         [(None, 1, 1), (None, 2, 0)])
        [run] = re.findall(r"unnamed \(run (\d+)\): The link", self.report())
        self.assertIn("ran below", self.report("--run", run))

    def test_a_hostile_name_stays_text(self):
        self.add(HOSTILE, losing_lanes(1))
        self.add("x" * 64, losing_lanes(2))
        self.assertIn((HOSTILE,), self.listed("hosts", "host"))
        for width in 40, 80:
            text = self.report(env=dict(os.environ, COLUMNS=str(width)))
            self.assertNotIn("\x1b", text)
            self.assertLessEqual(max(map(len, text.splitlines())), width)
        tags, parser = set(), html.parser.HTMLParser()
        parser.handle_starttag = lambda tag, attributes: tags.add(tag)
        parser.feed(self.report("--html", "-"))
        self.assertEqual(tags & {"script", "table"}, {"table"})

"""-e, from the command line to the views: on this kernel, and on made-up PMUs."""
import os
import re
import shutil
import subprocess
import unittest
from collections import defaultdict

from tests.perf_tree import (CPUS, HISILICON_FORMAT, PMUS, POWER_2019_FORMAT, POWER_FORMAT,
                             FakePerf, add_cpus, add_pmu)
from tests.stepped import SteppedRecorder
from tests.support import MS, REC, SAMPLES, SECOND, Case, needs_samples

needs_perf = unittest.skipUnless(shutil.which("perf"), "perf is not installed")
BRIEFLY = ("-s", "none", "-i", "20ms", "-d", "60ms")


def options(*events):
    return [word for event in events for word in ("-e", event)]


class Live(Case):
    def setUp(self):
        super().setUp()
        tried = self.rec("-o", self.new_name(".pcrec"), *BRIEFLY, "-e", "cpu-clock", status=None)
        if "not permitted" in tried.stderr or "CONFIG_PERF_EVENTS" in tried.stderr:
            self.skipTest("system-wide perf events are not allowed here")

    @needs_perf
    def test_rates_agree_with_perf_stat(self):
        events = ["cpu-clock"] + ["msr/tsc/"] * os.path.exists(f"/{PMUS}/msr/events/tsc")
        path, table = self.new_name(".pcrec"), self.new_name(".csv")
        self.run_program("perf", "stat", "-a", "-A", "-x,", "-o", table, *options(*events), "--",
                         REC, "-o", path, *options(*events), "-d", "2s",
                         env=dict(os.environ, LC_ALL="C"))
        expected = defaultdict(float)
        for line in table.read_text().splitlines():
            if line.startswith("CPU"):
                _, count, unit, event, running_ns = line.split(",")[:5]
                expected[event] += float(count) * (1e6 if unit else 1) * 1e9 / int(running_ns)
        totals = dict(self.rows("SELECT event, per_s FROM pmu_totals", path))
        summed = dict(self.rows("""SELECT event, sum(rate) FROM (
            SELECT event, sum(per_s * dt_ns) / sum(dt_ns) AS rate FROM pmu_counts
            GROUP BY event, cpu) GROUP BY event""", path))
        for event in events:
            self.assertNear(totals[event], expected[event], 0.01, event)
            self.assertNear(summed[event], expected[event], 0.01, event)
        self.assertEqual(self.rows("SELECT * FROM problems WHERE source = 'pmu'", path), [])

    def test_counts_a_commands_page_faults(self):
        pages = 20000
        touch = f"""import mmap
memory = mmap.mmap(-1, {pages} * mmap.PAGESIZE)
for page in range({pages}): memory[page * mmap.PAGESIZE] = 1"""
        path = self.record("-s", "none", "-e", "{cpu-clock,faults}", "--", "python3", "-c", touch)
        self.assertGreaterEqual(
            self.value("SELECT count FROM pmu_totals WHERE generic = 'page-faults'", path), pages)


class Machine(Case):
    """Two packages with alternating CPUs, a core PMU and two memory controllers."""

    def setUp(self):
        super().setUp()
        self.root = self.tree()
        add_cpus(self.root, [0, 1, 0, 1])
        add_pmu(self.root, "cpu", 4, POWER_FORMAT,
                {"cpu-cycles": "event=0x600f4", "instructions": "event=0x500fa"})
        for unit in range(2):
            add_pmu(self.root, f"uncore_imc_{unit}", 20 + unit,
                    dict(event="config:0-7", umask="config:8-15"),
                    {"reads": "event=4,umask=3", "reads.scale": "6.103515625e-5",
                     "reads.unit": "MiB", "writes": "event=4,umask=0xc"}, cpumask="0-1")
        self.perf = FakePerf(self)

    def recorder(self, *args):
        return SteppedRecorder(self, "--root", self.root.path, *args, env=self.perf.env)

    def count(self, *events):
        return self.recorder(*BRIEFLY, *options(*events)).wait()

    def refuse(self, event, *words):
        path = self.new_name(".pcrec")
        done = self.rec("-o", path, "--root", self.root.path, *BRIEFLY, "-e", event,
                        env=self.perf.env, status=2)
        self.assertRefused(done, *words)
        self.assertFalse(path.exists())

    def groups(self, cpu):
        """The (type, config) of each group's members."""
        found = defaultdict(list)
        for event in self.perf.opened():
            if event["cpu"] == cpu:
                found[event["group"]].append((event["type"], event["config"]))
        return list(found.values())

    def assertRates(self, path, expected, key="event"):
        found = dict(self.rows(f"SELECT {key}, per_s FROM pmu_totals", path))
        self.assertEqual(found.keys(), expected.keys())
        for name, rate in expected.items():
            self.assertNear(found[name], rate, 1e-4, name)


class Events(Machine):
    def test_a_pattern_counts_on_each_matching_pmu_with_its_scale_unit_and_die(self):
        self.perf.plant("type=20 cpu=0 rate=16384e3", "type=20 cpu=1 rate=32768e3",
                        "type=21 cpu=0 rate=49152e3 share=0.25", "type=21 cpu=1 rate=0")
        for event in ("uncore_imc_*/reads/", "uncore_imc/reads/", "imc/READS/", "reads"):
            path = self.count(event)
            self.assertEqual(self.rows("""SELECT DISTINCT pmu, event, cpu, socket, die,
                round(per_s), unit, round(coverage, 3) FROM pmu_counts ORDER BY 1, 3""", path), [
                ("uncore_imc_0", event, 0, 0, 0, 1000, "MiB", 1),
                ("uncore_imc_0", event, 1, 1, 1, 2000, "MiB", 1),
                ("uncore_imc_1", event, 0, 0, 0, 3000, "MiB", 0.25),
                ("uncore_imc_1", event, 1, 1, 1, 0, "MiB", 1)])
            self.assertNear(self.value("SELECT value FROM summary WHERE metric = 'pmu_per_s'",
                                       path), 6000, 1e-4)

    def test_dies_are_numbered_as_intel_s_die_files_say(self):
        add_pmu(self.root, "uncore_iio_0", 30, die0="0000:17", die1="0000:85")
        for node, (cpus, bus) in enumerate([("0,2", "85"), ("1,3", "17")]):
            self.root.file(f"sys/devices/system/node/node{node}/cpulist", cpus)
            self.root.file(f"sys/devices/pci0000:{bus}/0000:{bus}:04.0/numa_node", f"{node}\n")
        self.assertEqual(
            self.rows("SELECT DISTINCT cpu, socket, die FROM pmu_counts", self.count("cs")),
            [(0, 0, 1), (1, 1, 0), (2, 0, 1), (3, 1, 0)])

    def test_hardware_events_share_a_group_only_inside_braces(self):
        add_pmu(self.root, "msr", 9, dict(event="config:0-63"), dict(tsc="event=0x00"))
        self.count("cycles,cs,instructions", "{branches,branch-misses},msr/tsc/",
                   "{imc/reads/,imc/writes/,faults}")
        self.assertCountEqual(self.groups(0), [
            [(0, 0)], [(0, 1)], [(0, 4), (0, 5)], [(1, 3), (9, 0), (1, 2)],
            [(20, 0x304), (20, 0xc04)], [(21, 0x304), (21, 0xc04)]])
        self.assertEqual(len(self.groups(3)), 4)

    def test_events_take_their_given_names_and_repeats_are_numbered(self):
        self.perf.plant("type=0 config=0 rate=1e9", "rate=5e8")
        path = self.count("{cycles,instructions},{cycles,branches}", "cycles",
                          "cpu/pmc=1,name='a,b'/", "faults/name=f/")
        self.assertRates(path, {"cycles": 4e9, "cycles#2": 4e9, "instructions": 2e9,
                                "branches": 2e9, "a,b": 2e9, "f": 2e9})
        self.refuse("cs/name=x/,faults/name=x/", "two events", "'x'")

    def test_per_pkg_events_count_once_a_package_and_snapshot_events_are_levels(self):
        add_pmu(self.root, "box", 31, dict(event="config:0-7"), {
            "energy": "event=1", "energy.per-pkg": 1, "ticks": "event=2",
            "heat": "event=3", "heat.snapshot": 1, "heat.scale": "0.5", "heat.unit": "C"})
        self.perf.plant("config=3 level=90", "rate=1e9")
        path = self.count("{box/energy/,box/ticks/,box/heat/}")
        self.assertEqual(self.rows("SELECT DISTINCT cpu FROM pmu_counts "
                                   "WHERE event = 'box/energy/'", path), [(0,), (1,)])
        self.assertEqual(self.rows("SELECT DISTINCT count, per_s, unit FROM pmu_counts "
                                   "WHERE event = 'box/heat/'", path), [(45, None, "C")])
        self.assertEqual(self.rows("SELECT round(per_s / 1e9, 3), round(mean, 3) FROM pmu_totals "
                                   "ORDER BY event", path), [(2, None), (None, 45), (4, None)])

    def test_each_kind_of_core_counts_its_own_cpus(self):
        self.root.remove(f"{PMUS}/cpu")
        events = dict(cpu_cycles="event=0x11", inst_retired="event=0x8")
        add_pmu(self.root, "armv8_a53", 8, dict(event="config:0-15"), events, cpus="0-2")
        add_pmu(self.root, "armv8_a72", 9, dict(event="config:0-15"), events, cpus="3-4")
        self.perf.plant("type=0 rate=1e9", "type=8 rate=5e8", "type=9 rate=2e9")
        path = self.count("cycles,inst_retired")
        self.assertEqual(
            self.rows("SELECT pmu, round(instructions_per_cycle, 3) FROM pmu_ipc", path),
            [("armv8_a53", 0.5), ("armv8_a72", 2)])
        self.assertEqual(self.rows("SELECT DISTINCT cpu FROM pmu_counts "
                                   "WHERE pmu = 'armv8_a72'", path), [(3,)])

    def test_all_four_config_words_reach_the_kernel_and_the_view(self):
        event = "cpu/config=0x8000000000000000,config1=1,config2=2,config3=3/"
        path = self.count(event)
        self.assertEqual([self.perf.opened()[0][f"config{n}"] for n in ("", 1, 2, 3)],
                         [1 << 63, 1, 2, 3])
        self.assertEqual(self.rows("SELECT config, config1, config2, config3 FROM pmu_events",
                                   path), [(-1 << 63, 1, 2, 3)])

    def test_bad_events_name_the_cause(self):
        self.refuse("cycles:u", "modifier ':u'")
        self.refuse("imc/event=256/", "'event'", "0 to 255")
        self.refuse("imc/evnt=1/", "no field 'evnt'", "event, umask")
        self.refuse("imc/read/", "no event or field 'read'")
        self.refuse("nothing/x/", "no PMU 'nothing'")
        self.refuse("cylces", "no PMU has an event 'cylces'")
        self.refuse("cycles/period=5/", "name=LABEL")
        self.refuse("{" + ",".join(f"r{n}" for n in range(65)) + "}", "64 events")
        self.root.file("sys/devices/uncore_imc_0/cpumask", "\n")
        self.refuse("imc/reads/", "no online CPU for uncore_imc_0")

    def test_refusals_name_event_cause_and_fix(self):
        for rule, event, *words in [
            ("error=13", "cs", "cs", "perf_event_paranoid", "CAP_PERFMON"),
            ("error=24 cpu=2", "cs", "CPU 2", "descriptors", "ulimit -n"),
            ("room=1", "{cycles,branches}", "count branches", "in this group"),
            ("error=22 config=4", "{cycles,branches}", "count branches", "check its terms"),
            ("error=95", "LLC-stores", "lacks that event"),
            ("error=22", "dTLB-stores", "meaningless"),
        ]:
            self.perf.plant(rule)
            self.refuse(event, *words)
        self.root.remove(f"{PMUS}/cpu")
        self.perf.plant("error=2")
        self.refuse("cycles", "virtual machine")

    def test_the_lists_show_usable_events_and_why_counting_is_refused(self):
        self.perf.plant("type=3 error=95", "type=0 config=6 error=2")
        text = self.rec("--root", self.root.path, "--list-events", env=self.perf.env).stdout
        for line in (r"cycles", r"cpu-clock", r"uncore_imc_1/reads/ +event=4,umask=3 \[MiB\]",
                     r"pmc=0\.\.0xf +config:16-19"):
            self.assertRegex(text, rf"\n  {line}\n")
        self.assertNotRegex(text, "bus-cycles|LLC|reads.scale")
        self.perf.plant("error=13")
        text = self.rec("--root", self.root.path, "--list", env=self.perf.env).stdout
        self.assertRegex(text, r"\npmu +no .*perf_event_paranoid")


class Power(Machine):
    def test_events_are_encoded_and_decoded_in_both_power_formats(self):
        path = self.count("cpu/event=0x100f0/", "cpu/instructions/", "cycles")
        self.assertEqual(self.rows("SELECT type, config, terms, generic FROM pmu_events", path), [
            (4, 0x100f0, "pmc=0x1,pmcxsel=0xf0", "cycles"),
            (4, 0x500fa, "pmc=0x5,pmcxsel=0xfa", "instructions"), (0, 0, None, "cycles")])
        add_pmu(self.root, "cpu", 4, POWER_2019_FORMAT, {"cpu-cycles": "event=0x1e"})
        path = self.count("cpu/pmc=1,unit=2,combine=1,mark,pmcxsel=0x1e/", "r1e")
        self.assertEqual(self.rows("SELECT config, terms, generic FROM pmu_events", path), [
            (0x1251e, "combine=0x1,mark=0x1,pmc=0x1,pmcxsel=0x1e,unit=0x2", None),
            (0x1e, "pmcxsel=0x1e", "cycles")])


class HiSilicon(Machine):
    def setUp(self):
        super().setUp()
        add_pmu(self.root, "hisi_pcie0_core0", 40, HISILICON_FORMAT, dict(
            rx_mrd_latency="config=0x210", rx_mrd_cnt="config=0x10210",
            rx_mwr_flux="config=0x104", rx_mwr_time="config=0x10104"), cpumask=1)

    def test_latency_pairs_only_events_with_equal_filters(self):
        self.perf.plant("config=0x210 config2=1 rate=7e11", "config=0x10210 config2=1 rate=1e9",
                        "config=0x210 config2=4 rate=6e11 share=0.5",
                        "config=0x10210 config2=4 rate=2e9", "config=0x104 rate=1e9")
        path = self.count(*(event.replace("@", "hisi_pcie0_core0") for event in (
            "{@/rx_mrd_latency,port=1,name=a/,@/rx_mrd_cnt,port=1/}",
            "@/event=0x10210,port=4/,@/event=0x210,port=4,name=b/",
            "{@/rx_mrd_latency,port=16,name=idle/,@/rx_mrd_cnt,port=16/}",
            "@/rx_mrd_latency,port=1,thr_len=4/",
            "{@/rx_mwr_flux,port=1/,@/rx_mwr_time,port=1/}")))
        rows = self.rows("SELECT event, sum(cycles) / sum(packets), max(latency_cycles) "
                         "FROM pmu_latency GROUP BY event", path)
        self.assertEqual([row[0] for row in rows], ["a", "b", "idle"])
        self.assertNear(rows[0][2], 700, 1e-4)
        self.assertNear(rows[1][1], 300, 1e-4)
        self.assertEqual(rows[2], ("idle", None, None))
        minutes = self.rows("SELECT event, latency_cycles FROM pmu_latency_by_minute ORDER BY 1",
                            path)
        self.assertEqual([row[0] for row in minutes], ["a", "b", "idle"])
        self.assertNear(minutes[0][1], 700, 1e-4)
        self.assertNear(minutes[1][1], 300, 1e-4)
        self.assertIsNone(minutes[2][1])

    def test_targets_that_an_old_driver_would_give_one_counter_get_a_group_each(self):
        events = ("{@/rx_mrd_latency,port=1/,@/rx_mrd_latency,port=4/,@/rx_mrd_cnt,port=4/,"
                  "@/rx_mrd_cnt,port=1/}").replace("@", "hisi_pcie0_core0")
        for kernel, expected in ("6.8.0", ["11", "44"]), ("6.9.0", ["1441"]):
            self.root.file("proc/sys/kernel/osrelease", kernel)
            groups = self.an("dump", self.count(events)).stdout.split("@note group/")[1:]
            self.assertEqual(["".join(re.findall(r"port=(\d)", group.split("\n@")[0]))
                              for group in groups], expected)

    def test_an_event_without_a_port_or_bdf_is_unknown_or_refused(self):
        path = self.count("hisi_pcie0_core0/rx_mwr_flux/")
        self.assertEqual(self.rows("SELECT DISTINCT count FROM pmu_counts", path), [(None,)])
        self.assertIn("port=", self.value("SELECT detail FROM problems", path))
        self.perf.plant("error=22")
        self.refuse("hisi_pcie0_core0/rx_mwr_flux/", "needs a target")
        self.refuse("hisi_pcie0_core0/rx_mwr_flux,port=1,thr_len=11/", "thr_len", "0 to 10")


class FreeRunning(Machine):
    def add(self, **umasks):
        events = {}
        for name, umask in umasks.items():
            events |= {name: f"event=0xff,umask={umask}", f"{name}.scale": "3.814697266e-6",
                       f"{name}.unit": "MiB"}
        add_pmu(self.root, "uncore_iio_free_running_0", 50,
                dict(event="config:0-7", umask="config:8-15"), events, cpumask=0)
        self.perf.plant(f"rate={2**28}")

    def test_a_wrong_scale_from_the_kernel_is_corrected(self):
        self.add(bw_in_port0=0x20, bw_out_port0=0x24)
        self.assertRates(self.count("bw_in_port0,bw_out_port0"), dict(bw_in_port0=1024,
                                                                      bw_out_port0=1024))
        self.add(bw_in_port7=0x27, bw_out_port0=0x30)
        path = self.count("bw_in_port0,bw_out_port0")
        self.assertRates(path, dict(bw_in_port0=8192, bw_out_port0=2**28))
        self.assertEqual(self.rows("SELECT unit FROM pmu_totals", path), [("MiB",), (None,)])
        # Diamond Rapids has eight ports too, and the kernel's scale is right.
        self.add(inb_data_port0=0x10)
        self.assertRates(self.count("bw_in_port0,bw_out_port0"), dict(bw_in_port0=1024,
                                                                      bw_out_port0=1024))

    def test_a_long_interval_is_read_before_the_counter_wraps(self):
        self.add(bw_in_port0=0x20)
        recorder = self.recorder("-s", "none", "-i", "1m", "-e", "bw_in_port0")
        recorder.step(5 * SECOND)
        path = recorder.stop()
        self.assertIn("pmu between", self.an("dump", path).stdout)
        [(count, dt_ns)] = self.rows("SELECT count, dt_ns FROM pmu_counts", path)
        self.assertNear(count, 1024 * dt_ns / 1e9, 1e-4)


class Hotplug(Machine):
    def set_online(self, online, cpumask):
        self.root.file(f"{CPUS}/online", online)
        self.root.file("sys/devices/uncore_imc_0/cpumask", cpumask)

    def opens(self, cpu, type):
        """How often an event of this type was opened on this CPU."""
        return sum((event["cpu"], event["type"], event["error"]) == (cpu, type, 0)
                   for event in self.perf.opened())

    def test_counting_continues_while_a_cpu_goes_offline_and_returns(self):
        rates = ["type=0 rate=1e9", "type=20 rate=1e9"]
        self.perf.plant(*rates)
        recorder = self.recorder("-s", "none", "-i", "20ms", "-e", "cycles,uncore_imc_0/writes/")
        recorder.mark("all")
        recorder.step(50 * MS)
        recorder.mark("leaving")
        self.perf.plant("type=0 cpu=0 stop=1 error=19", *rates)
        self.set_online("1,2,3\n", "1,2\n")
        self.root.remove(f"{CPUS}/cpu0")
        recorder.step(2 * SECOND)
        self.assertEqual(self.opens(cpu=2, type=20), 1)
        recorder.mark("without")
        recorder.step(50 * MS)
        recorder.mark("returning")
        self.perf.plant(*rates)
        add_cpus(self.root, [0, 1, 0, 1])
        recorder.step(2 * SECOND)
        self.assertEqual(self.opens(cpu=0, type=0), 2)
        recorder.mark("all")
        recorder.step(50 * MS)
        path = recorder.stop()

        self.assertEqual(self.rows("""SELECT phase, round(value / 1e9, 2) FROM summary
            WHERE subject = 'cycles' AND metric = 'pmu_per_s' AND phase IN ('all', 'without')
            ORDER BY 1""", path), [("all", 4), ("without", 3)])
        # Each die's traffic is there once in every interval, before and after its move.
        self.assertEqual(self.rows("""SELECT DISTINCT count(*), sum(die) FROM pmu_counts
            WHERE pmu = 'uncore_imc_0' GROUP BY t_ns""", path), [(2, 1)])
        self.assertEqual(self.rows("SELECT DISTINCT kind FROM problems", path), [("hotplug",)])


@needs_perf
class AgainstPerf(Case):
    """perf stat -vv prints each attr before it opens it, and SYSFS_PATH gives it our tree."""

    def perf_attr(self, root, event):
        text = self.run_program("perf", "stat", "-vv", "-C0", "-e", event, "true", status=None,
                                env=dict(os.environ, SYSFS_PATH=str(root.path / "sys")),
                                stderr=subprocess.STDOUT).stdout
        self.assertIn("perf_event_attr:", text, event)
        block = text.split("perf_event_attr:")[1].split("-----")[0]
        found = dict(re.findall(r"\b(type|config\d?)(?: \})? +(0x[0-9a-f]+|\d+)", block))
        return [int(found.get(key, "0"), 0) for key in ("type", "config", "config1", "config2")]

    def compare(self, root, events):
        perf = FakePerf(self)
        path = self.record("--root", root.path, "-s", "none", "-d", "1ms", *options(*events),
                           env=perf.env)
        ours = {event: attr for event, *attr in self.rows(
            "SELECT event, type, config, config1, config2 FROM pmu_events", path)}
        self.assertEqual(ours, {event: self.perf_attr(root, event) for event in events})
        self.assertEqual({tuple(event.values())[:4] for event in perf.opened()},
                         set(map(tuple, ours.values())))

    def test_events_are_encoded_as_perf_does_on_a_made_up_tree(self):
        root = self.tree()
        add_cpus(root, [0])
        add_pmu(root, "cpu", 4, POWER_2019_FORMAT)
        add_pmu(root, "hisi", 40, HISILICON_FORMAT, dict(rx_mrd_flux="config=0x804"), cpumask=0)
        add_pmu(root, "amd_df", 41, dict(event="config:0-7,32-37", umask="config:8-15,24-27"))
        add_pmu(root, "dwc", 42, dict(eventid="config:0-15", lane="config:20-27"),
                dict(ack="eventid=0x703,lane=?"))
        self.compare(root, [
            "cpu/pmc=1,unit=2,combine=1,mark,pmcxsel=0x1e/", "cpu/event=0x600f4,pmc=1/",
            "cpu/event=010/", "amd_df/event=0x81f,umask=0x7fe/", "dwc/ack,lane=4/",
            "hisi/rx_mrd_flux,bdf=0x3900,thr_len=4,trig_mode=1,len_mode=3/",
            "hisi/rx_mrd_flux,event=1/", "r1e", "ref-cycles", "major-faults", "LLC-store-misses",
            "node-prefetches"])

    @needs_samples
    def test_events_are_encoded_as_perf_does_on_published_power_trees(self):
        listings = sorted((SAMPLES / "power").glob("*.tree"))
        self.assertTrue(listings)
        for listing in listings:
            root = self.tree()
            add_cpus(root, [0])
            root.load(listing.read_text())
            fields = sorted(path.name for path in (root.path / PMUS / "cpu/format").iterdir())
            with self.subTest(listing.name):
                self.compare(root, ["cpu/cpu-cycles/", "cpu/instructions/",
                                    "cpu/" + ",".join(f"{field}=1" for field in fields) + "/"])

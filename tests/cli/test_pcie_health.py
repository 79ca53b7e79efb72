"""Degraded links, errors and lost devices, on made-up machines that mostly have no PMU."""
from tests.pcie_node import GEN4_LANE, NodeCase
from tests.pcie_tree import BRIDGE, GPU, NIC, NVME
from tests.support import SAMPLES, SECOND, needs_samples

AUDIO = 0x040300
STATES = f"SELECT t_ns / {SECOND}, dt_ns / {SECOND}, state, width, degraded FROM pcie_link_states"


class States(NodeCase):
    def test_every_link_has_a_row_and_the_bus_inside_a_switch_has_none(self):
        node = self.switched()
        node.enable_aer()
        recording = self.run_node(node, 2)
        self.assertEqual(
            self.rows("SELECT port, device, port_above, endpoint, gt_per_s, width, max_width, "
                      f"round(link_bytes_per_s / {GEN4_LANE}, 6), dt_ns, degraded, errors_counted "
                      "FROM pcie_link_states ORDER BY port", recording),
            [("0000:16:02.0", "0000:17:00.0", None, None, 16, 16, 16, 16, 2 * SECOND, 0, 1)] +
            [(f"0000:18:0{n}.0", f"0000:{0x19 + n:x}:00.0", "0000:16:02.0",
              f"0000:{0x19 + n:x}:00.0", 16, lanes, lanes, lanes, 2 * SECOND, 0, 1)
             for n, lanes in enumerate([16, 16, 16, 4, 4])])
        self.assertEqual(self.findings(recording), [])
        self.assertEqual(self.rows("SELECT label FROM pcie_devices WHERE driver = 'nvidia'",
                                   recording), [("nvidia 0000:19:00.0",), ("nvidia 0000:1a:00.0",)])

    def test_nothing_is_read_that_would_wake_a_device_or_a_bridge_above_it(self):
        node = self.switched()
        node.put("17:00.0", "power/runtime_status", "suspended")
        node.put("18:00.0", "power/runtime_status", "suspended")
        for address in node.folders.keys() - {"0000:16:02.0"}:
            node.forbid(address)
        recording = self.run_node(node, 2)
        self.assertCountEqual(
            self.rows("SELECT DISTINCT state, width FROM pcie_link_states", recording),
            [("asleep", None), ("unknown", None)])
        self.assertIn("asleep or unreadable: 6 of 6", self.words(recording))

    def test_a_virtual_machines_links_are_not_judged(self):
        node = self.card(NVME, (4, 4), name="nvme0")
        node.function("16:02.0", BRIDGE, ids=(0x1b36, 0xc))
        node.train("17:00.0", 1, 1)
        self.assertEqual(self.findings(self.run_node(node, 3, {"17:00.0": 240e6})), [])

    @needs_samples
    def test_real_servers_have_no_fault_and_no_limit(self):
        trees = sorted((SAMPLES / "pcie").glob("*.tree"))
        self.assertGreaterEqual(len(trees), 7)
        for tree in trees:
            with self.subTest(tree.name):
                server = self.server()
                server.tree.load(tree.read_text())
                run = self.report(self.capture(server))
                self.assertEqual([f for f in run["findings"] if f["severity"] != "unknown"], [])
                self.assertIn("device", [row["level"] for row in run["sections"]["pcie"]])


class Degraded(NodeCase):
    def test_an_idle_link_that_drops_is_degraded_from_then_until_it_recovers(self):
        node = self.switched()
        recording = self.run_node(node, 6, events={2: lambda: node.train("1b:00.0", 3, 4),
                                                   5: lambda: node.train("1b:00.0", 4, 16)})
        self.assertEqual(self.rows(STATES + " WHERE labels = 'eth0'", recording),
                         [(0, 2, "up", 16, 0), (2, 3, "up", 4, 1), (5, 1, "up", 16, 0)])
        self.assertEqual(self.verdicts(recording), [("link_degraded", "0000:1b:00.0", 2, 5)])
        self.assertRegex(self.words(recording),
                         r"eth0 \(0000:1b:00.0\) ran below .* dropped to Gen3 x4, of Gen4 x16")
        self.assertEqual(self.verdicts(recording, "--from", "5s"), [])
        self.assertEqual(self.rows("SELECT label, link_gt_per_s, link_width FROM pcie_devices "
                                   "WHERE link_degraded", recording), [("eth0", 8, 4)])

    def test_a_narrow_uplink_is_the_switchs_fault_and_names_what_it_serves(self):
        node = self.switched()
        node.train("17:00.0", 4, 4)
        recording = self.run_node(node, 1)
        self.assertEqual(self.verdicts(recording), [("link_degraded", "0000:17:00.0", 0, 1)])
        self.assertIn("eth0 (0000:1b:00.0), nvme0n1 (0000:1c:00.0) and 1 more",
                      self.words(recording))

    def test_power_saving_excuses_a_link_by_its_kind_and_its_load(self):
        for kind, now, share, degraded in [
            (GPU, (4, 4), 0, True), (GPU, (3, 4), 0, True), (GPU, (1, 1), 0.5, False),
            (GPU, (1, 1), 0.72, True), (GPU, (1, 16), 0.5, False), (GPU, (3, 16), 0.72, True),
            (NVME, (1, 16), 0.01, False), (NVME, (1, 16), 0.1, True), (NVME, (4, 8), 0, True),
            (NIC, (3, 16), 0, True),
        ]:
            with self.subTest(kind=kind, now=now, share=share):
                node = self.card(kind, (4, 16))
                node.train("17:00.0", *now)
                lane = {1: 250e6, 3: GEN4_LANE / 2, 4: GEN4_LANE}[now[0]]
                node.count_stack(to_device=share * lane * now[1])
                recording = self.run_node(node, 2)
                self.assertEqual(self.verdicts(recording),
                                 [("link_degraded", "0000:17:00.0", 0, 2)] * degraded)
                self.assertEqual("may be saving power" in self.words(recording), not degraded)

    def test_a_disks_own_count_shows_the_load_and_its_neighbours_does_not(self):
        node = self.switched()
        node.count_stack(to_host=1e9)
        for disk in "1c:00.0", "1d:00.0":
            node.train(disk, 3, 4)
        recording = self.run_node(node, 40, {"1c:00.0": lambda t: 1e9 * (2 <= t < 4)})
        self.assertEqual(self.verdicts(recording), [("link_degraded", "0000:1c:00.0", 2, 34)])

    def test_a_gpu_is_not_blamed_for_the_traffic_of_its_neighbours(self):
        node = self.switched()
        node.count_stack(to_host=10e9)
        node.train("19:00.0", 1, 16)
        self.assertEqual(self.findings(self.run_node(node, 3)), [])

    def test_a_card_that_holds_a_switch_is_judged_at_its_edge_connector(self):
        for maker, inner, edge in (0x1002, (5, 16), (4, 2)), (0x8086, (1, 1), (4, 16)):
            node = self.node()
            node.plug("16:02.0", "17:00.0", BRIDGE, (4, 16), ids=(maker, 1))
            node.plug("18:00.0", "19:00.0", GPU, inner, parent="17:00.0", ids=(maker, 2))
            node.plug("18:01.0", "1a:00.0", AUDIO, inner, parent="17:00.0", ids=(maker, 3))
            node.train("17:00.0", *edge)
            recording = self.run_node(node, 1)
            self.assertEqual(self.rows("SELECT device, endpoint FROM pcie_link_states", recording),
                             [("0000:17:00.0", "0000:19:00.0")])
            self.assertEqual(self.rows("SELECT DISTINCT link_gt_per_s, link_width "
                                       "FROM pcie_devices", recording), [(16, edge[1])])
            self.assertEqual(self.verdicts(recording),
                             [("link_degraded", "0000:19:00.0", 0, 1)] * (edge[1] == 2))


class Errors(NodeCase):
    def test_new_errors_are_rows_and_all_but_the_odd_corrected_one_are_faults(self):
        node = self.switched()
        node.enable_aer()
        node.fail("1a:00.0", "correctable", RxErr=500)
        recording = self.run_node(node, 4, events={
            1: lambda: node.fail("1c:00.0", "correctable", RxErr=2),
            2: lambda: node.fail("19:00.0", "correctable", RxErr=9000, BadTLP=990, unnamed=10),
            4: lambda: node.fail("18:02.0", "nonfatal", CmpltTO=1)})
        self.assertEqual(
            self.rows(f"SELECT t_ns / {SECOND}, address, severity, kind, count FROM pcie_errors",
                      recording),
            [(0, "0000:1c:00.0", "correctable", "RxErr", 2),
             (1, "0000:19:00.0", "correctable", "RxErr", 9000),
             (1, "0000:19:00.0", "correctable", "BadTLP", 990),
             (1, "0000:19:00.0", "correctable", "other", 10),
             (3, "0000:18:02.0", "nonfatal", "CmpltTO", 1)])
        self.assertEqual([finding["title"] for finding in self.findings(recording)],
                         ["nvidia 0000:19:00.0 reported 10000 PCIe errors",
                          "Port 0000:18:02.0, on the link of eth0, reported 1 PCIe error"])

    def test_no_error_means_health_only_where_the_kernel_would_have_counted_one(self):
        rules = self.write("-- No errors\nSELECT * FROM pcie_errors;\n")
        for owner, status in ("kernel", 0), ("firmware", 3), (None, 3):
            node = self.card(NVME, (4, 4))
            if owner:
                node.enable_aer(in_kernel=owner == "kernel")
            recording = self.run_node(node, 1)
            self.an("check", rules, recording, status=status)
            # The link was read, but nothing counted the disk's bytes.
            for rule, result in dict(link_errors=status, link_degraded=0, link_saturated=3).items():
                self.an("check", self.write(f"SELECT 1 FROM findings WHERE rule = '{rule}';"),
                        recording, status=result)
            self.assertEqual("PCIe errors" in self.report(recording)["checked"], owner == "kernel")
            self.assertEqual(list(self.problems(recording)),
                             ["errors_unseen"] * (owner == "firmware"))
            self.assertEqual("errors were not counted: 1 of 1" in self.words(recording),
                             owner != "kernel")

    def test_a_redacted_recording_gives_the_same_findings(self):
        node = self.switched()
        node.enable_aer()
        node.set_payload("1c:00.0", 512)
        node.put("1b:00.0", "net/eth0/speed", 25000)
        recording = self.run_node(node, 3, {"1b:00.0": 3e9, "1c:00.0": 6.3e9},
                                  {1: lambda: node.fail("19:00.0", "fatal", SDES=1)})
        self.an("cut", recording, "--redact", "-o", "shared.pcrec")
        for path in recording, "shared.pcrec":
            self.assertEqual(self.verdicts(path), [("link_errors", "0000:19:00.0", 0, 1),
                                                   ("network_saturated", "0000:1b:00.0", 0, 3)])
        self.assertNotIn("eth0", self.an("dump", "shared.pcrec").stdout)


class Lost(NodeCase):
    def test_a_link_without_lanes_is_down_in_a_later_window_unless_it_never_had_any(self):
        node = self.switched()
        node.put("1a:00.0", "current_link_width", 0)
        recording = self.run_node(node, 200, events={
            2: lambda: node.put("19:00.0", "current_link_width", 0)})
        self.an("cut", recording, "--from", "190s", "-o", "end.pcrec")
        self.an("import", recording, "-o", "run.db")
        for inputs in [recording], ["run.db"], ["end.pcrec"]:
            self.assertCountEqual(
                self.rows("SELECT device, state FROM pcie_link_states WHERE state <> 'up'",
                          *inputs, "--from", "195s"),
                [("0000:19:00.0", "down"), ("0000:1a:00.0", "unknown")], inputs)

    def test_a_device_that_vanishes_and_one_that_stops_answering(self):
        node = self.switched()
        recording = self.run_node(node, 7, events={
            1: lambda: node.silence("19:00.0"),
            2: lambda: node.silence("1c:00.0"),
            5: lambda: node.tree.remove("sys/bus/pci/devices/0000:1c:00.0/nvme"),
            6: lambda: node.unplug("1c:00.0")})
        self.assertEqual([finding["title"] for finding in self.findings(recording)],
                         ["The link of nvidia 0000:19:00.0 went down",
                          "nvme0n1 (0000:1c:00.0) vanished"])
        self.assertEqual(self.rows(STATES + " WHERE device = '0000:19:00.0'", recording),
                         [(0, 1, "up", 16, 0), (1, 6, "down", None, None)])
        self.assertEqual(self.verdicts(recording, "--from", "3s", "--to", "4s"),
                         [("device_lost", f"0000:{bus}:00.0", 3, 4) for bus in ("19", "1c")])

    def test_a_switch_that_goes_makes_one_finding(self):
        for action in "silence", "unplug":
            node = self.switched()
            recording = self.run_node(node, 2, events={1: lambda: [
                getattr(node, action)(address) for address in reversed(list(node.folders)[1:])]})
            self.assertEqual([verdict[0] for verdict in self.verdicts(recording)], ["device_lost"])

    def test_functions_that_software_adds_and_removes_are_not_lost(self):
        node = self.card(NIC, (4, 16))
        node.function("17:00.1", NIC, "16:02.0")

        def add_virtual_function():
            node.function("16:05.1", NIC)
            node.tree.link(f"sys/{node.folders['0000:16:05.1']}/physfn", "../0000:16:05.0")
        recording = self.run_node(node, 3, events={1: add_virtual_function,
                                                   2: lambda: node.unplug("16:05.1"),
                                                   3: lambda: node.unplug("17:00.1")})
        self.assertEqual(self.rows(f"SELECT t_ns / {SECOND}, address, change, lost "
                                   "FROM pcie_device_changes", recording),
                         [(1, "0000:16:05.1", "added", 0), (2, "0000:16:05.1", "removed", 0),
                          (3, "0000:17:00.1", "removed", 0)])
        self.assertEqual(self.findings(recording), [])

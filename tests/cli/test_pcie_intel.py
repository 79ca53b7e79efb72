"""Intel IIO on small made-up servers: which die, stack, port and device a byte is given to."""
from tests.pcie_tree import (BRIDGE, DIRECTIONS, ICE_LAKE, NIC, NVME, PMUS, REGISTERS,
                             SAPPHIRE_RAPIDS, SKYLAKE, SNOW_RIDGE, PcieCase, add_up)
from tests.stepped import SteppedRecorder
from tests.support import SECOND

PLACE = "socket, die, pmu, root_bus, root_port, device"


def skylake(server, node=lambda die: die):
    """Two dies with alternating CPUs. Die 0 is in package 1, and die 1 in package 0.

    Returns the planted rates by (die, PMU number).
    """
    server.cpus([0, 2], [1, 3], packages=[1, 0], model=SKYLAKE)
    server.iio(0, "0-1", "00", "80")
    server.iio(1, "0-1", "17", "85")
    server.iio(4, "0-1")
    server.function("00:17.0", 0x010601, node=node(0))
    server.port("00:1c.0", "01:00.0", node=node(0))
    server.port("17:00.0", "18:00.0", node=node(0))
    server.port("17:01.0", node=node(0))
    server.port("17:02.0", "19:00.0", "19:00.1", node=node(0), kind=NIC)
    server.port("85:02.0", "86:00.0", node=node(1))
    for address in "17:05.0", "17:05.2", "80:05.0", "85:05.0":
        server.function(address, REGISTERS, node=node(address > "8"))
    return {(die, pmu): server.plant_iio(f"uncore_iio_{pmu}", die, server.rates())
            for die in (0, 1) for pmu in (0, 1, 4)}


class Stacks(PcieCase):
    def expected(self, rates):
        return {
            (1, 0, "uncore_iio_0", "0000:00", None, None): rates[0, 0],
            (1, 0, "uncore_iio_1", "0000:17", None, None): rates[0, 1],
            (1, 0, "uncore_iio_4", None, None, None): rates[0, 4],
            (0, 1, "uncore_iio_0", "0000:80", None, None): rates[1, 0],
            (0, 1, "uncore_iio_1", "0000:85", "0000:85:02.0", "0000:86:00.0"): rates[1, 1],
            (0, 1, "uncore_iio_4", None, None, None): rates[1, 4],
        }

    def test_each_stack_is_on_its_die(self):
        server = self.server()
        expected = self.expected(skylake(server))
        recording = self.capture(server)
        self.assertRates(expected, PLACE, recording)
        self.assertDies(expected, recording)
        self.assertEqual(self.problems(recording), {})
        self.assertEqual(self.rows("SELECT DISTINCT coverage, len_mode FROM pcie_bandwidth",
                                   recording), [(1, "payload")])
        self.assertNotIn("17:05.2", self.an("dump", recording).stdout)

    def test_by_port_splits_a_stack_only_if_its_ports_carry_all_its_traffic(self):
        server = self.server()
        expected = self.expected(skylake(server))
        del expected[1, 0, "uncore_iio_1", "0000:17", None, None]
        for part, device in (0, "0000:18:00.0"), (2, None):
            expected[1, 0, "uncore_iio_1", "0000:17", f"0000:17:0{part}.0", device] = (
                server.plant_iio("uncore_iio_1", 0, server.rates(), part, "share=0.5"))
        for level in "port", "device":
            recording = self.capture(server, "--pcie-by", level)
            self.assertRates(expected, PLACE, recording)
            self.assertDies(expected, recording)
            self.assertEqual(self.rows("SELECT DISTINCT die, round(coverage, 2) "
                                       "FROM pcie_die_bandwidth", recording), [(0, 0.5), (1, 1)])
        self.assertEqual(self.rows("SELECT DISTINCT round(coverage, 2) FROM summary "
                                   "WHERE subject GLOB 'die0/*'", recording), [(0.5,)])

    def test_a_stack_that_does_not_count_leaves_no_total(self):
        for effect, kind, words in (("error=13", "refused", "not permitted"),
                                    ("share=0", "unscheduled", "other users")):
            server = self.server()
            rates = skylake(server)
            server.plant_iio("uncore_iio_4", 1, rates[1, 4], extra=effect)
            recording = self.capture(server)
            self.assertRates(self.expected(rates | {(1, 4): None}), PLACE, recording)
            self.assertRates({(0,): add_up(rates[0, 0], rates[0, 1], rates[0, 4]), (1,): None},
                             "die", recording, view="pcie_die_bandwidth")
            self.assertRegex(self.problems(recording)[kind], f"uncore_iio_4 on die1.*{words}")
            self.assertEqual(self.rows("SELECT DISTINCT value, coverage FROM summary "
                                       "WHERE subject GLOB 'die1/*'", recording), [(None, 0)])

    def test_a_die_has_no_total_if_a_pmu_lacks_the_needed_format_fields(self):
        server = self.server()
        skylake(server)
        server.tree.remove(f"{PMUS}/uncore_iio_4/format/fc_mask")
        recording = self.capture(server)
        self.assertRates({(0,): None, (1,): None}, "die", recording, view="pcie_die_bandwidth")
        self.assertIn("uncore_iio_4", self.problems(recording)["unsupported"])

    def test_die_numbers_without_numa_are_said_to_be_assumed(self):
        server = self.server()
        skylake(server, node=lambda die: -1)
        recording = self.capture(server)
        self.assertIn("assumed", self.problems(recording)["assumed"])
        self.assertEqual(self.rows("SELECT DISTINCT socket, die, mapping FROM pcie_bandwidth "
                                   "WHERE root_bus NOT NULL", recording),
                         [(0, 0, "assumed"), (1, 1, "assumed")])

    def test_dies_are_not_numbered_by_the_order_of_the_cpumask(self):
        server = self.server()
        rates = skylake(server)
        server.online([1, 2, 3])
        for pmu in 0, 1, 4:
            server.tree.file(f"{PMUS}/uncore_iio_{pmu}/cpumask", "1-2\n")
            rates[0, pmu] = server.plant_iio(f"uncore_iio_{pmu}", 2, server.rates())
        self.assertRates(self.expected(rates), PLACE, self.capture(server))

    def test_events_given_with_e_are_not_added_to_the_bandwidth(self):
        server = self.server()
        expected = self.expected(skylake(server))
        recording = self.capture(
            server, "-e", "uncore_iio_1/event=0x83,umask=4,ch_mask=0xf,fc_mask=7/")
        self.assertRates(expected, PLACE, recording)
        self.assertEqual(self.rows("SELECT DISTINCT cpu, die FROM pmu_counts ORDER BY 1",
                                   recording), [(0, 0), (1, 1)])

    def test_len_mode_is_refused(self):
        server = self.server()
        skylake(server)
        self.assertRefused(self.rec("--root", server.tree.path, "-s", "pcie", "--len-mode", "both",
                                    "-d", "0.1", env=server.publish(), status=2), "payload only")

    def test_list_shows_each_stack_with_its_die_bus_and_devices(self):
        server = self.server()
        self.assertRegex(self.rec("--root", server.tree.path, "--list").stdout,
                         "pcie.*no PCI device")
        skylake(server)
        server.put("86:00.0", "nvme/nvme3/nvme3n1/stat", "")
        listing = self.rec("--root", server.tree.path, "--list", env=server.publish()).stdout
        self.assertIn("6 stacks on 2 dies", listing)
        self.assertRegex(listing, r"die1 +uncore_iio_1 +0000:85 +nvme3n1")


class Generations(PcieCase):
    def test_ice_lake_has_eight_parts_and_a_falsely_reported_bus_00_is_ignored(self):
        for dies in 1, 2:
            server = self.server()
            server.cpus(*[[die] for die in range(dies)], model=ICE_LAKE)
            for pmu, buses in (0, ("16", "97")), (2, ("00", "00")), (5, ("00", "80")):
                server.iio(pmu, f"0-{dies - 1}", *buses, skylake=False)
            server.function("00:17.0", 0x010601, node=0)
            server.function("00:1f.0", 0x060100, node=0)
            server.port("16:02.0", "17:00.0", node=0)
            server.port("16:05.0", "18:00.0", node=0)
            expected = {("uncore_iio_0", "0000:16", f"0000:16:0{part + 2}.0"):
                        server.plant_iio("uncore_iio_0", 0, server.rates(), part)
                        for part in (0, 3)}
            for pmu, bus in ("uncore_iio_2", None), ("uncore_iio_5", "0000:00"):
                expected[pmu, bus, None] = server.plant_iio(pmu, 0, server.rates())
            self.assertRates(expected, "pmu, root_bus, root_port",
                             self.capture(server, "--pcie-by", "port"), where="die = 0")

    def test_snow_ridge_ports_are_parts_four_to_seven(self):
        server = self.server()
        server.cpus([0], model=SNOW_RIDGE)
        server.iio(4, "0", "14", skylake=False)
        expected = {}
        for part in 4, 6:
            server.port(f"14:0{part}.0", f"2{part}:00.0")
            expected[f"0000:2{part}:00.0", "kernel"] = server.plant_iio(
                "uncore_iio_4", 0, server.rates(), part)
        self.assertRates(expected, "device, mapping", self.capture(server, "--pcie-by", "port"))

    def test_disks_behind_vmd_in_another_segment_get_their_ports(self):
        server = self.server()
        server.cpus([0], model=SKYLAKE)
        server.iio(1, "0", "0001:00")
        server.function("0001:00:05.5", 0x010400, ids=(0x8086, 0x201d))
        expected = {}
        for part in 1, 3:
            port, disk = f"10000:00:0{part}.0", f"10000:0{part}:00.0"
            server.function(port, BRIDGE, "0001:00:05.5", under="/pci10000:00")
            server.function(disk, NVME, port)
            expected["0001:00", port, disk] = server.plant_iio(
                "uncore_iio_1", 0, server.rates(), part)
        self.assertRates(expected, "root_bus, root_port, device",
                         self.capture(server, "--pcie-by", "port"))

    def test_a_stack_with_an_integrated_accelerator_is_not_split_by_port(self):
        server = self.server()
        server.cpus([0], model=SKYLAKE)
        server.iio(0, "0", "80")
        server.port("80:00.0", "81:00.0")
        server.port("80:01.0", "82:00.0")
        server.function("80:04.0", REGISTERS, ids=(0x8086, 0x2021))
        rates = server.plant_iio("uncore_iio_0", 0, server.rates())
        self.assertRates({("0000:80", None, None): rates}, "root_bus, root_port, device",
                         self.capture(server, "--pcie-by", "port"))

    def test_two_dies_in_a_package_are_told_apart_although_a_die_file_is_missing(self):
        """Cascade Lake AP, where one die's files repeat for a die that is not fitted."""
        server = self.server()
        server.cpus([0], [1], [2], [3], packages=[0, 0, 1, 1], model=SKYLAKE)
        for cpu in 1, 3:
            server.tree.file(f"sys/devices/system/cpu/cpu{cpu}/topology/die_id", "1\n")
        numbers, buses = [0, 2, 1, 3], {1: ["17", "57", "97", "d7", "17"], 2: [None, "6a"]}
        expected = {}
        for pmu, names in buses.items():
            server.iio(pmu, "0-3", *names)
            for cpu, die in enumerate(numbers):
                bus = (names + [None] * 4)[die]
                if bus:
                    server.function(f"{bus}:05.0", REGISTERS, node=cpu)
                expected[cpu // 2, die, f"uncore_iio_{pmu}", bus and f"0000:{bus}"] = (
                    server.plant_iio(f"uncore_iio_{pmu}", cpu, server.rates()))
        recording = self.capture(server)
        self.assertRates(expected, "socket, die, pmu, root_bus", recording)
        self.assertDies(expected, recording)

    def test_unmapped_generations_count_all_eight_parts(self):
        """Granite Rapids has no dieN files, and those of Ice Lake D are wrong."""
        for model, files in (0xad, ()), (0x6c, ("16",)):
            server = self.server()
            server.cpus([0], model=model)
            server.iio(14, "0", *files, skylake=False)
            server.port("16:02.0", "17:00.0", node=0)
            server.port("16:04.0", "18:00.0", node=0)
            self.assertRates({(0, None): server.plant_iio("uncore_iio_14", 0, server.rates())},
                             "die, root_bus", self.capture(server, "--pcie-by", "port"))

    def test_the_real_kernel_counts_events_encoded_by_an_unusual_format(self):
        server = self.server()
        server.cpus([0])
        server.pmu("uncore_iio_0", "0", dict(event="config1:0-7", umask="config1:8-15",
                                             ch_mask="config2:0-7", fc_mask="config2:8-10"), type=1)
        done = self.rec("--root", server.tree.path, "-s", "pcie", "-d", "0.3", "-o", "clock.pcrec",
                        status=None)
        if "not permitted" in done.stderr:
            self.skipTest("perf events are not allowed here")
        # Each event is cpu-clock, which counts nanoseconds.
        self.assertRates({(0,): dict.fromkeys(DIRECTIONS, 4e9)}, "die", "clock.pcrec", within=0.05)


class Changes(PcieCase):
    def recorder(self, server, *options):
        """Returns once the first samples are in the file."""
        recorder = SteppedRecorder(self, "--root", server.tree.path, "-s", "pcie", "-i", "100ms",
                                   *options, env=server.publish())
        recorder.step(SECOND)
        return recorder

    def test_rows_follow_devices_that_are_plugged_in_and_removed(self):
        server = self.server()
        rates = skylake(server)
        parts = {part: server.plant_iio("uncore_iio_1", 1, server.rates(), part) for part in (0, 2)}
        recorder = self.recorder(server, "--pcie-by", "port")
        server.port("85:00.0", "87:00.0", node=1)
        server.unplug("18:00.0")
        server.tree.file("sys/kernel/uevent_seqnum", "2\n")
        both = ("SELECT t_ns FROM pcie_bandwidth WHERE device = '0000:87:00.0' EXCEPT "
                "SELECT t_ns FROM pcie_bandwidth WHERE device = '0000:18:00.0'")
        recorder.step(3 * SECOND)
        recording = recorder.stop()
        self.assertRates({("0000:17:02.0", None): rates[0, 1],
                          ("0000:85:00.0", "0000:87:00.0"): parts[0],
                          ("0000:85:02.0", "0000:86:00.0"): parts[2]}, "root_port, device",
                         recording, where=f"pmu = 'uncore_iio_1' AND t_ns IN ({both})")
        self.assertEqual(self.problems(recording), {})
        self.assertEqual(self.rows(
            "SELECT address, first_ns > 0, last_ns < duration_ns FROM "
            "(SELECT address, first_ns, last_ns FROM pcie_devices), "
            "(SELECT duration_ns FROM recordings) WHERE first_ns > 0 OR last_ns < duration_ns",
            recording), [("0000:18:00.0", 0, 1), ("0000:87:00.0", 1, 0)])

    def test_a_die_is_unknown_while_offline_and_counted_again_when_it_returns(self):
        server = self.server()
        rates = skylake(server)

        def set_cpus(online, cpumask):
            for pmu in 0, 1, 4:
                server.tree.file(f"{PMUS}/uncore_iio_{pmu}/cpumask", cpumask)
            server.online(online)
        recorder = self.recorder(server)
        set_cpus([0, 2], "0\n")
        recorder.step(3 * SECOND)
        back = [server.plant_iio(f"uncore_iio_{pmu}", 3, server.rates()) for pmu in (0, 1, 4)]
        server.publish()
        set_cpus([0, 2, 3], "0,3\n")
        after = "t_ns >= (SELECT max(t_ns + dt_ns) FROM problems WHERE kind = 'offline')"
        recorder.step(3 * SECOND)
        recording = recorder.stop()
        self.assertRates({(0,): add_up(rates[0, 0], rates[0, 1], rates[0, 4]), (1,): add_up(*back)},
                         "die", recording, view="pcie_die_bandwidth", where=after)
        self.assertEqual(self.rows("SELECT DISTINCT die FROM pcie_die_bandwidth "
                                   "WHERE bytes IS NULL", recording), [(1,)])

    def test_a_die_that_comes_online_late_does_not_renumber_the_others(self):
        server = self.server()
        server.cpus([0], [], [2], model=SAPPHIRE_RAPIDS)
        server.iio(0, "0,2", skylake=False)
        server.port("48:01.0", "49:00.0", node=1)
        rates = [server.plant_iio("uncore_iio_0", cpu, server.rates()) for cpu in range(3)]
        recorder = self.recorder(server, "-e", "cs")
        self.assertEqual(list(self.problems(recorder.path)), ["offline"])
        server.tree.file(f"{PMUS}/uncore_iio_0/cpumask", "0-2\n")
        server.cpus([0], [1], [2])
        recorder.step(3 * SECOND)
        recording = recorder.stop()
        for view in "pcie_bandwidth WHERE bytes", "pmu_counts WHERE count":
            self.assertTrue(self.rows(f"SELECT 1 FROM {view} NOT NULL AND socket = 1", recording))
        self.assertIn("0000:48 may be in no row", self.problems(recording)["offline"])
        self.assertRates({(0, 0): rates[0], (2, 1): rates[2], (1, 2): rates[1]}, "socket, die",
                         recording, view="pcie_die_bandwidth", where="bytes NOT NULL")
        self.assertEqual(self.rows("SELECT DISTINCT socket, die FROM pmu_counts ORDER BY 2",
                                   recording), [(0, 0), (2, 1), (1, 2)])

"""pcap-an map and --pcie-map, for Xeons whose kernel does not say which stack is which bus."""
import sqlite3
from contextlib import closing

from tests.pcie_replay import Replay, bursts, plant_traffic, proposed
from tests.pcie_tree import GPU, NIC, SAPPHIRE_RAPIDS, SKYLAKE, PcieCase


class Map(PcieCase):
    DISK, NIC0, NIC1 = "49:00.0/nvme/nvme0/nvme0n1", "5a:00.0/net/eth0", "c8:00.0/net/eth1"

    def setUp(self):
        super().setUp()
        server = self.host = self.server()
        server.cpus([0], [1], model=SAPPHIRE_RAPIDS)
        for pmu in 0, 2, 11:
            server.iio(pmu, "0-1" if pmu else "0", skylake=False)
        server.port("48:01.0", "49:00.0", node=0)
        server.port("59:01.0", "5a:00.0", node=0, kind=NIC)
        server.port("c7:01.0", "c8:00.0", node=1, kind=NIC)
        server.put("49:00.0", "nvme/nvme0/nvme0n1/stat", "0 0 0 0 0 0 0 0")
        for address, name in ("5a:00.0", "eth0"), ("c8:00.0", "eth1"):
            for counter in "rx_bytes", "tx_bytes":
                server.put(address, f"net/{name}/statistics/{counter}", 0)
        self.rates = server.plant_iio("uncore_iio_11", 0, server.rates())
        self.recording = self.capture(server)

    def traffic(self, loads, samples=40, lazy=False):
        return self.write(plant_traffic(Replay(self.an("dump", self.recording).stdout), loads,
                                        samples, lazy=lazy))

    def propose(self, loads, *options, **traffic):
        return self.an("map", self.traffic(loads, **traffic), *options).stdout

    def test_a_proposal_applies_to_an_older_recording(self):
        self.assertIn("0000:48, 0000:59, 0000:c7", self.problems(self.recording)["unmapped"])
        self.assertEqual(self.rows("SELECT DISTINCT root_bus, to_host_bytes FROM pcie_kernel_bytes",
                                   self.recording),
                         [("0000:48", 0), ("0000:59", 0), ("0000:c7", 0)])
        text = self.propose({self.DISK: (0, 11, bursts(1)), self.NIC0: (0, 2, bursts(2)),
                             self.NIC1: (1, 2, lambda sample: (0, 0))})
        self.assertEqual(proposed(text),
                         ["die0 uncore_iio_11 0000:48", "die0 uncore_iio_2 0000:59"])
        self.assertRegex(text, r"0000:48: nvme0n1\n#.*correlation (0\.9|1\.0)")
        self.assertRegex(text, r"0000:c7: eth1\n# Left out: idle")
        self.assertRates({(0, "0000:48:01.0", "0000:49:00.0", "map"): self.rates},
                         "die, root_port, device, mapping", self.recording, "--pcie-map",
                         self.write(text), where="bytes > 0")

    def test_rdma_traffic_is_matched_while_the_interface_is_idle(self):
        loads = {self.NIC0: (0, 2, lambda sample: (0, 0)),
                 "5a:00.0/infiniband/mlx5_0/ports/1": (0, 2, bursts(2))}
        self.assertEqual(proposed(self.propose(loads)), ["die0 uncore_iio_2 0000:59"])

    def test_a_bus_with_a_device_that_counts_nothing_is_not_called_idle(self):
        self.host.function("5a:00.1", GPU, "59:01.0", node=0)
        self.host.port("d7:01.0", "d8:00.0", node=1, kind=GPU)
        self.recording = self.capture(self.host)
        text = self.an("map", self.recording).stdout
        self.assertRegex(text, "0000:48: .*\n# Left out: idle")
        self.assertRegex(text, "0000:59: .*\n# Left out: nothing counted .* 0000:5a:00.1; load ano")
        self.assertRegex(text, "0000:d7: .*\n# Left out: nothing counted .* 0000:d8:00.0; load it")

    def test_the_bytes_that_a_gpu_counts_are_matched(self):
        """Recasts a disk's rows as NVML's, beside the kernel's counts and without any."""
        loads = {self.DISK: (0, 11, bursts(1)), self.NIC0: (0, 2, bursts(2))}
        for name, others in ("with.db", "0"), ("without.db", "1"):
            self.an("import", self.traffic(loads), "-o", name)
            with closing(sqlite3.connect(self.recording.parent / name)) as db:
                db.executescript("UPDATE stored_pcie_device_counters SET basis = 'nvml', "
                                 f"root_bus = NULL WHERE basis = 'block' OR {others}")
            self.assertEqual(proposed(self.an("map", name).stdout),
                             ["die0 uncore_iio_11 0000:48", "die0 uncore_iio_2 0000:59"])

    def test_a_map_can_be_added_to(self):
        lines = ["die0 uncore_iio_11 0000:48", "die0 uncore_iio_2 0000:59",
                 "die1 uncore_iio_2 0000:c7"]
        for given in 1, 3:
            text = self.propose({self.NIC0: (0, 2, bursts(2)), self.NIC1: (1, 2, bursts(3))},
                                "--pcie-map", self.write("\n".join(lines[:given])))
            self.assertEqual(proposed(text), lines)

    def test_the_run_option_chooses_among_several_runs(self):
        runs = [self.traffic({self.DISK: (0, pmu, bursts(1))}) for pmu in (2, 11)]
        for run in runs:
            self.an("import", run, "-o", "both.db")
        self.assertRefused(self.an("map", "both.db", status=2), "--run")
        for number, pmu in (1, 2), (2, 11):
            for inputs in runs, ["both.db"]:
                self.assertEqual(proposed(self.an("map", *inputs, "--run", number).stdout),
                                 [f"die0 uncore_iio_{pmu} 0000:48"])

    def test_two_buses_with_equal_traffic_are_left_out(self):
        for load in bursts(1), lambda sample: (1e8, 0):
            text = self.propose({self.DISK: (0, 11, load), self.NIC0: (0, 2, load)})
            self.assertEqual(proposed(text), [])
            self.assertEqual(text.count("both fit"), 2)

    def test_a_steady_load_is_matched_if_no_other_stack_carries_as_much(self):
        self.assertEqual(proposed(self.propose({self.DISK: (0, 0, lambda sample: (1e8, 0))})),
                         ["die0 uncore_iio_0 0000:48"])

    def test_an_interface_that_updates_its_counts_once_a_second_is_matched(self):
        loads = {self.NIC0: (0, 2, bursts(3, length=50)), self.DISK: (0, 11, bursts(4))}
        self.assertIn("die0 uncore_iio_2 0000:59",
                      proposed(self.propose(loads, samples=600, lazy=True)))

    def test_traffic_on_another_die_is_no_match(self):
        text = self.propose({self.DISK: (1, 2, bursts(1))})
        self.assertEqual(proposed(text), [])
        self.assertIn("no stack's traffic follows it", text)

    def test_a_map_may_have_any_letter_case_spacing_or_commas(self):
        for text in ("\ufeff# mine\r\n\r\n  Die0\tUNCORE_IIO_11\u00a0 0000:48  # the disk\r\n",
                     "0,uncore_iio_11,pci0000:48\ndie0 uncore_iio_11 0000:48"):
            self.assertRates({("0000:49:00.0",): self.rates}, "device", self.recording,
                             "--pcie-map", self.write(text), where="bytes > 0")

    def test_a_wrong_map_is_refused(self):
        mapped = self.server()
        mapped.cpus([0], model=SKYLAKE)
        mapped.iio(1, "0", "17")
        mapped.iio(2, "0")
        mapped.port("17:00.0", "18:00.0")
        skylake = self.capture(mapped)
        for text, recording, words in (
                ("", self.recording, "is empty"),
                ("die0 uncore_iio_11", self.recording, "line 1: cannot read"),
                ("\n0000:48 die0 uncore_iio_11", self.recording, "line 2: '0000:48' is not a die"),
                ("0 uncore_iio_11 0000:48:01.0", self.recording, "is not a root bus"),
                ("0 uncore_iio_11 0000:48".encode("utf-16"), self.recording, "UTF-16"),
                ("0 uncore_iio_2 0000:48\n0 uncore_iio_0 0000:48", self.recording, "already ties"),
                ("1 uncore_iio_0 0000:c7", self.recording, "no uncore_iio_0 on die1"),
                ("0 uncore_iio_2 0000:49", self.recording, "no root bus 0000:49"),
                ("0 uncore_iio_2 0000:c7", self.recording, "is on die1"),
                ("0 uncore_iio_2 0000:17", skylake, "kernel ties die0 uncore_iio_1 to 0000:17")):
            self.assertRefused(self.an("sql", "SELECT 1", recording, "--pcie-map", self.write(text),
                                       status=2), words)
        self.assertIn("# Nothing to propose", self.an("map", skylake).stdout)

    def test_a_stored_map_lets_different_hosts_import_together(self):
        stored = self.capture(self.host, "--pcie-map",
                              self.write("# secret-host\n0,uncore_iio_11,0000:48\n"))
        self.assertNotIn("secret", self.an("dump", stored).stdout)
        self.an("cut", stored, "--redact", "-o", "redacted.pcrec")
        for inputs in [stored], ["redacted.pcrec"]:
            self.assertRates({("0000:49:00.0", "map"): self.rates}, "device, mapping", *inputs,
                             where="bytes > 0")
        self.assertCountEqual(self.rows("SELECT DISTINCT device FROM pcie_bandwidth "
                                        "WHERE bytes > 0", stored, self.recording),
                              [("0000:49:00.0",), (None,)])
        self.assertRates({("0000:5a:00.0",): self.rates}, "device", stored, "--pcie-map",
                         self.write("die0 uncore_iio_11 0000:59"), where="bytes > 0")

    def test_the_recorder_refuses_a_wrong_map(self):
        for path, words in ((self.write("0 uncore_iio_2 0000:c7"), "is on die1"),
                            ("missing.map", "No such file")):
            self.assertRefused(self.rec("--root", self.host.tree.path, "--pcie-map", path, "-d",
                                        "20ms", env=self.host.publish(), status=2), words)

    def test_counting_by_port_needs_the_recorder_to_have_a_map(self):
        self.host.port("48:03.0", "4a:00.0", node=0)
        self.assertRegex(self.rec("--root", self.host.tree.path, "-s", "pcie", "-d", "20ms",
                                  "--pcie-by", "port", env=self.host.publish()).stderr,
                         "cannot split.*0000:48.*--pcie-map")
        expected = {(port,): self.host.plant_iio("uncore_iio_11", 0, self.host.rates(), part)
                    for port, part in (("0000:48:01.0", 0), ("0000:48:03.0", 2))}
        recording = self.capture(self.host, "--pcie-by", "port", "--pcie-map",
                                 self.write("die0 uncore_iio_11 0000:48"))
        self.assertRates(expected, "root_port", recording, where="bytes > 0")

"""AMD EPYC and NVIDIA Grace, and the models that get no bandwidth. Stand-in counters."""
from tests.pcie_replay import proposed
from tests.pcie_tree import NIC, PcieCase
from tests.stepped import SteppedRecorder
from tests.support import MS

# EventCode and UMask in Linux's tools/perf/pmu-events/arch/x86/amdzen4/data-fabric.json (6.12), of
# {local,remote}_socket_upstream_{read,write}_beats_iomN, and in amdzen5/data-fabric.json (later),
# of local_or_remote_socket_upstream_{read,write}_data_beats_io_N. Each counts 64 bytes.
ZEN_4 = (0x81f, 0x85f, 0x89f, 0x8df), dict(inbound_read=(0x7fe, 0xbfe),
                                           inbound_write=(0x7ff, 0xbff))
ZEN_5 = ((0x81f, 0x85f, 0x89f, 0x8df, 0x91f, 0x95f, 0x99f, 0x9df),
         dict(inbound_read=(0xffe,), inbound_write=(0xfff,)))
# {rd,wr}_bytes_{loc,rem} and NV_PCIE_FILTER_ID_MASK in drivers/perf/arm_cspmu/nvidia_cspmu.c.
GRACE, GRACE_PORTS = dict(inbound_read=(0x0, 0x1), inbound_write=(0x2, 0x3)), 0x3ff


def fabric_config(event, umask):
    """By the formats event14v2 and umask12 in arch/x86/events/amd/uncore.c."""
    return event & 0xff | event >> 8 << 32 | (umask & 0xff) << 8 | umask >> 8 << 24


class Families(PcieCase):
    def machine(self, family, model):
        """Two sockets, each with two NUMA nodes and two dies of cores, as recent kernels show."""
        server = self.server()
        server.cpus([0], [1], [2], [3], packages=[0, 0, 1, 1])
        for cpu in range(4):
            server.tree.file(f"sys/devices/system/cpu/cpu{cpu}/topology/die_id", f"{cpu}\n")
        server.tree.file("proc/cpuinfo", f"cpu family\t: {family}\nmodel\t\t: {model}\n")
        server.port("40:01.1", "41:00.0", node=1)
        server.port("c0:01.1", "c1:00.0", node=3, kind=NIC)
        return server

    def epyc(self, family, model):
        server = self.machine(family, model)
        server.pmu("amd_df", "0,2", dict(event="config:0-7,32-37", umask="config:8-15,24-27"))
        return server

    def plant_blocks(self, server, table):
        """Gives each event its own rate. Returns the blocks' rates, and the events."""
        expected, events = {}, []
        for socket, cpu in enumerate((0, 2)):
            for block, event in enumerate(table[0]):
                rates = expected[socket, socket, f"amd_df/io{block}"] = dict.fromkeys(table[1], 0)
                for direction, umasks in table[1].items():
                    for umask in umasks:
                        events.append((cpu, fabric_config(event, umask)))
                        rates[direction] += 64e6 * (100 + len(events))
                        server.plant("amd_df", "cpu={} config={:#x}".format(*events[-1]),
                                     f"rate={1e6 * (100 + len(events))}")
        return expected, events

    def assertSockets(self, expected, recording):
        self.assertRates(expected, "socket, die, pmu", recording)
        self.assertRates({place[:2]: {direction: sum(rates[direction]
                                                     for other, rates in expected.items()
                                                     if other[:2] == place[:2])
                                      for direction in GRACE} for place in expected},
                         "socket, die", recording, view="pcie_die_bandwidth")
        self.assertIn("outbound_read and outbound_write are unknown",
                      self.problems(recording)["uncounted"])
        self.assertEqual("inbound bytes are estimates" in self.problems(recording)["uncounted"],
                         all("amd_df" in place[2] for place in expected))

    def test_each_block_of_an_epyc_reaches_its_socket_once(self):
        self.assertEqual(fabric_config(0x81f, 0x7fe), 0x80700fe1f)
        for family, model, table in ((0x19, 0x11, ZEN_4), (0x19, 0xa0, ZEN_4), (0x1a, 0x02, ZEN_5)):
            server = self.epyc(family, model)
            expected, events = self.plant_blocks(server, table)
            recording = self.capture(server)
            self.assertCountEqual([(one["cpu"], one["config"]) for one in server.opens()], events)
            self.assertEqual(len({one["group"] for one in server.opens()}), len(expected))
            self.assertSockets(expected, recording)
            self.assertIn("0000:40, 0000:c0", self.problems(recording)["unmapped"])

    def test_a_rule_about_a_direction_that_is_not_counted_cannot_pass(self):
        server = self.epyc(0x19, 0x11)
        self.plant_blocks(server, ZEN_4)
        recording = self.capture(server)
        for where, status in (("pcie_bandwidth WHERE bytes < 0 AND direction = 'inbound_read'", 0),
                              ("pcie_bandwidth WHERE direction = 'outbound_write'", 3),
                              ("pcie_die_bandwidth_by_minute WHERE direction LIKE 'outbound%'", 3),
                              ("pcie_bandwidth WHERE direction = 'peer_inbound_write'", 3),
                              ("summary WHERE subject = 'die0/outbound_read'", 3)):
            rule = self.write(f"-- allow unknown\nSELECT 1 FROM {where};\n")
            errors = self.an("check", rule, recording, status=status).stderr
            self.assertEqual("did not measure" in errors, status == 3, where)

    def test_a_map_gives_a_block_its_devices(self):
        server = self.epyc(0x19, 0x11)
        expected, _ = self.plant_blocks(server, ZEN_4)
        recording = self.capture(server)
        self.assertRates({("0000:c0:01.1", "0000:c1:00.0"): expected[1, 1, "amd_df/io2"]},
                         "root_port, device", recording, "--pcie-map",
                         self.write("die1 amd_df/io2 0000:c0"), where="mapping = 'map'")
        for line, words in ("die0 amd_df/io2 0000:c0", "is on die1"), ("1 amd_df 0000:c0", "block"):
            self.assertRefused(self.an(recording, "--pcie-map", self.write(line), status=2), words)

    def test_map_finds_the_block_of_a_disk(self):
        server = self.epyc(0x1a, 0x02)
        stat, sectors = "nvme/nvme0/nvme0n1/stat", 0
        server.put("41:00.0", stat, "0 0 0 0 0 0 0 0")
        recorder = SteppedRecorder(self, "--root", server.tree.path, "-s", "pcie",
                                   env=server.publish())
        for burst in 3, 9, 1, 0, 7, 7, 2, 8, 0, 5, 1, 9:
            sectors += burst * 100_000
            server.put("41:00.0", stat, f"0 0 {sectors} 0 0 0 0 0")
            server.plant("amd_df", f"cpu=0 config={fabric_config(0x95f, 0xfff):#x}",
                         f"rate={burst * 1e6 * 512 / 64}")
            server.publish()
            recorder.step(100 * MS)
        self.assertEqual(proposed(self.an("map", recorder.stop()).stdout),
                         ["die0 amd_df/io5 0000:40"])

    def test_options_that_an_epyc_cannot_serve_say_so(self):
        server = self.epyc(0x19, 0x11)
        options = "--root", server.tree.path, "-s", "pcie", "-d", "20ms", "-o", "out.pcrec"
        self.assertIn("--pcie-by has no effect",
                      self.rec(*options, "--pcie-by", "port", env=server.publish()).stderr)
        self.assertRefused(self.rec(*options, "--force", "--pcie-peer", env=server.publish(),
                                    status=2),
                           "only Intel's")

    def test_each_socket_of_a_grace_is_counted_once(self):
        server = self.server()
        server.cpus([0], [1], packages=[36, 1234])
        server.port("0002:00:00.0", "0002:01:00.0", node=0)
        formats = dict(event="config:0-32", root_port="config1:0-9")
        server.pmu("nvidia_pcie_pmu_0_rc_1", "0", formats)
        expected, events = {}, []
        for die, socket in enumerate((36, 1234)):
            pmu = f"nvidia_pcie_pmu_{die}"
            server.pmu(pmu, die, formats)
            rates = expected[socket, die, pmu] = dict.fromkeys(GRACE, 0)
            for direction, codes in GRACE.items():
                for code in codes:
                    events.append((int(server.read(pmu, "type")), die, code, GRACE_PORTS))
                    rates[direction] += 1e8 * len(events)
                    server.plant(pmu, f"config={code} config1={GRACE_PORTS}",
                                 f"rate={1e8 * len(events)}")
        self.assertSockets(expected, self.capture(server))
        self.assertCountEqual([(one["type"], one["cpu"], one["config"], one["config1"])
                               for one in server.opens()], events)

    def test_other_models_get_no_bandwidth_and_a_true_reason(self):
        for server, reason in ((self.epyc(0x17, 0x31), "before Zen 4"),  # Rome
                               (self.epyc(0x19, 0x01), "before Zen 4"),  # Milan
                               (self.epyc(0x19, 0x61), "not for Ryzen"),  # Ryzen 7000
                               (self.epyc(0x1a, 0x44), "not for Ryzen"),  # Ryzen 9000
                               (self.machine(19, 1), "Diamond Rapids")):
            listing = self.rec("--root", server.tree.path, "--list", env=server.publish()).stdout
            self.assertRegex(listing, f"pcie +yes.*{reason}")
            self.assertNotRegex(listing, "pcie.*modprobe")
            recording = self.capture(server)
            self.assertEqual(self.rows("SELECT * FROM pcie_bandwidth", recording), [])
            self.assertIn(reason, self.problems(recording)["no_pmu"])

    def test_an_epyc_without_the_driver_is_told_to_load_it(self):
        self.assertIn("modprobe amd-uncore",
                      self.rec("--root", self.machine(0x19, 0x11).tree.path, "--list").stdout)

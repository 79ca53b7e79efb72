"""Intel's traffic between devices, and its doubtful outbound reads. Stand-in counters."""
from tests.pcie_tree import ICE_LAKE, SAPPHIRE_RAPIDS, SKYLAKE, PcieCase

# UMask << 8 | EventCode of UNC_IIO_DATA_REQ_{OF,BY}_CPU.PEER_{READ,WRITE}, in Linux 6.12's
# tools/perf/pmu-events/arch/x86/icelakex/uncore-io.json. That of sapphirerapids lacks the first.
PEER_CODES = dict(peer_inbound_read=0x883, peer_inbound_write=0x283, peer_outbound_read=0x8c0,
                  peer_outbound_write=0x2c0)


class Peer(PcieCase):
    def one_port(self, model):
        server = self.server()
        server.cpus([0], model=model)
        server.iio(1, "0", "16", skylake=model == SKYLAKE)
        server.port("16:02.0", "17:00.0", node=0)
        return server

    def assertFlows(self, recording, to_device, to_host):
        for view in "pcie_links", "pcie_links_by_minute":
            rates = dict(self.rows(f"SELECT flow, avg(bytes_per_s) FROM {view} GROUP BY 1",
                                   recording))
            self.assertNear(rates["to_device"], to_device, 1e-3)
            self.assertNear(rates["to_host"], to_host, 1e-3)

    def test_peer_traffic_adds_to_its_link_and_not_to_its_die(self):
        server = self.one_port(ICE_LAKE)
        memory = server.plant_iio("uncore_iio_1", 0, dict(
            inbound_read=1e9, inbound_write=2e9, outbound_read=1e8, outbound_write=2e8),
            extra="share=0.5")
        peer = dict(zip(PEER_CODES, (3e9, 5e9, 3.1e9, 7e9)))
        for direction, code in PEER_CODES.items():
            server.plant("uncore_iio_1", f"config={code | 0xff << 36 | 7 << 48:#x}",
                         f"rate={peer[direction] / 4} share=0.5")
        self.assertFlows(self.capture(server), 1.2e9, 2.1e9)
        recording = self.capture(server, "--pcie-peer")
        self.assertRates({("0000:17:00.0",): memory | peer}, "device", recording)
        self.assertFlows(recording, 1.2e9 + 3e9 + 7e9, 2.1e9 + 5e9 + 3.1e9)
        self.assertRates({(0,): memory}, "die", recording, view="pcie_die_bandwidth")
        [(rate,)] = self.rows("SELECT value FROM summary WHERE subject = 'die0/inbound_write' "
                              "AND metric = 'pcie_bytes_per_s'", recording)
        self.assertNear(rate, 2e9, 1e-3)

    def test_only_published_peer_events_are_opened(self):
        server = self.one_port(SAPPHIRE_RAPIDS)
        self.capture(server, "--pcie-peer")
        self.assertEqual([one["config"] & 0xffff for one in server.opens()],
                         [0x483, 0x183, 0x4c0, 0x1c0, 0x283, 0x8c0, 0x2c0])

    def test_an_outbound_read_that_tracks_the_inbound_stays_out_of_the_link(self):
        for model, outbound, is_echo in ((ICE_LAKE, 6.4e9, True), (ICE_LAKE, 1e9, False),
                                         (SKYLAKE, 6.4e9, False)):
            server = self.one_port(model)
            rates = server.plant_iio("uncore_iio_1", 0, dict(
                inbound_read=6.5e9, inbound_write=1e8, outbound_read=outbound, outbound_write=1e8))
            recording = self.capture(server)
            self.assertFlows(recording, 6.6e9, 1e8 if is_echo else 1e8 + outbound)
            self.assertRates({(0,): rates}, "die", recording)
            self.assertEqual("outbound_read" in self.problems(recording), is_echo)
            for view in "pcie_bandwidth", "pcie_bandwidth_by_minute", "pcie_die_bandwidth":
                self.assertEqual(self.rows(f"SELECT DISTINCT direction FROM {view} WHERE doubtful",
                                           recording), [("outbound_read",)] * is_echo)
            to_host = "100 MB/s" if is_echo else f"{(1e8 + outbound) / 1e9:.1f}0? GB/s"
            self.assertRegex(self.an(recording).stdout, rf"die 0 +{to_host} ")

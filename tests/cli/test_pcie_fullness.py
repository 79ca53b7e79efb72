"""Which link was full, by whose count, and how the report's tree shows it."""
from tests.pcie_node import GEN4_LANE, NodeCase
from tests.pcie_tree import NIC, NVME


class Fullness(NodeCase):
    def test_a_disk_behind_a_switch_is_named_and_comes_first(self):
        node = self.switched()
        node.switch(0x4a, 1)
        run = self.report(self.run_node(node, 3, {"1c:00.0": 1e9, "4f:00.0": 8e9, "51:00.0": 7e9}))
        self.assertEqual([(f["rule"], f["subject"]) for f in run["findings"]],
                         [("link_saturated", "0000:51:00.0")])
        rows = run["sections"]["pcie"]
        self.assertEqual([(row["name"], row["link"]) for row in rows[:4]],
                         [("switch 0000:4b:00.0", "Gen4 x16"), ("0000:51:00.0 nvme3n1", "Gen4 x4"),
                          ("0000:4f:00.0 eth1", "Gen4 x16"), ("nvidia 0000:4d:00.0", "Gen4 x16")])
        self.assertNear(rows[0]["utilization"], 15e9 / 16 / GEN4_LANE, 1e-6)
        self.assertNear(rows[1]["utilization"], 7e9 / 4 / GEN4_LANE, 1e-6)

    def test_devices_that_fill_their_uplink_together(self):
        rates = {"1b:00.0": 17e9, "1c:00.0": 5e9, "1d:00.0": 5e9}
        for counted, subject in (None, "17:00.0"), (27.5e9, "16:02.0"), (10e9, "17:00.0"):
            with self.subTest(counted):
                node = self.switched()
                if counted:
                    node.count_stack(to_host=counted)
                run = self.report(self.run_node(node, 3, rates))
                [finding] = run["findings"]
                self.assertEqual(finding["subject"], f"0000:{subject}")
                self.assertIn("eth0 (0000:1b:00.0) moved the most: 17.0 GB/s", finding["detail"])
                rows = run["sections"]["pcie"]
                self.assertEqual([round(row["to_host_bytes_per_s"] / 1e9, 3) for row in rows
                                  if row["level"] == "bypass"], [17] * (counted == 10e9))
                self.assertNear(max(row["utilization"] or 0 for row in rows),
                                max(counted or 0, 27e9) / 16 / GEN4_LANE, 1e-3)

    def test_half_a_minute_at_the_limit_is_found_in_a_long_recording(self):
        node = self.card(NVME, (4, 4), name="nvme0")
        first = self.an("dump", self.run_node(node, 1)).stdout
        lines = [first[first.rindex("@sample", 0, first.index("@link /sys/bus/pci")):]
                 .split("\n@sample")[0]]
        for second in range(1, 4000):
            sectors = int(7e9 / 512) * min(max(second - 610, 0), 30)
            lines += [f"@sample {second}s pcie", "@file /sys/bus/pci/devices/0000:17:00.0/nvme/"
                      f"nvme0/nvme0n1/stat\n0 0 {sectors} 0 0 0 0 0"]
        text = self.write("\n".join([*lines, "@end\n"]))
        self.assertTrue(self.report(text)["window"]["by_minute"])
        self.assertEqual(self.verdicts(text), [("link_saturated", "0000:17:00.0", 610, 640)])

    def test_the_level_follows_the_payload_size_where_that_can_be_read(self):
        for payload, readable, share, words in [
            (128, 256, 0.77, "128 bytes allow at most 84 %"), (512, 256, 0.84, None),
            (512, 256, 0.87, "512 bytes allow at most 96 %"), (512, 64, 0.77, "at or near"),
            (128, 256, 3, None),
        ]:
            with self.subTest(payload=payload, share=share):
                node = self.card(NVME, (4, 4), name="nvme0")
                node.set_payload("17:00.0", payload, readable)
                findings = self.findings(self.run_node(node, 3, {"17:00.0": share * 4 * GEN4_LANE}))
                self.assertEqual([words in f["detail"] for f in findings], [True] * bool(words))

    def test_the_level_follows_the_len_mode(self):
        for number, mode, share, full in ((1, "payload", 0.8, True), (3, "both", 0.8, False),
                                          (3, "both", 0.9, True), (2, "headers", 0.9, False)):
            node = self.card(NVME, (4, 4))
            node.hisi("hisi_pcie0_core0", 0, 0x16)
            node.plant_hisi("hisi_pcie0_core0", dict(inbound_write=share * 4 * GEN4_LANE),
                            port=1 << 4, len_mode=number)
            self.assertEqual(self.verdicts(self.run_node(node, 3, options=["--len-mode", mode])),
                             [("link_saturated", "0000:16:02.0", 0, 3)] * full, mode)

    def test_a_card_at_its_line_rate_is_held_back_by_the_network_and_not_the_link(self):
        for speed, own, rule in ((100000, 12.3e9, "network_saturated"),
                                 (100000, 0, "network_saturated"),
                                 (200000, 12.3e9, "link_saturated"),
                                 (-1, 12.3e9, "link_saturated")):
            with self.subTest(speed=speed, own=own):
                node = self.card(NIC, (3, 16), name="eth0")
                node.put("17:00.0", "net/eth0/speed", speed)
                node.count_stack(to_host=12.4e9)
                [finding] = self.findings(self.run_node(node, 3, {"17:00.0": own}))
                self.assertEqual(finding["rule"], rule)
                self.assertEqual("network port" in finding["detail"], speed != 200000)

    def test_a_slower_slot_is_a_note_until_its_link_is_full(self):
        for rate, severity in (1e9, "note"), (6.7e9, "limit"):
            node = self.card(NIC, (4, 16), slot=(3, 8), name="eth0")
            [finding] = [f for f in self.findings(self.run_node(node, 3, {"17:00.0": rate}))
                         if f["rule"] == "slot_limited"]
            self.assertEqual((finding["severity"], finding["subject"]), (severity, "0000:17:00.0"))
            self.assertIn("Gen3 x8, of Gen4 x16", finding["detail"])

"""Checks the rig's models against planted.py with tools that share nothing with pcap-rec.

Run it after changing a model: python3 -m unittest tests.rig.selftest
"""

import re

from tests import rig
from tests.rig import planted
from tests.support import Case

UNLOCK = "echo 1 >/sys/module/panfrost/parameters/unstable_ioctls"
IIO_EVENTS = {"inbound_read": "event=0x83,umask=4", "inbound_write": "event=0x83,umask=1",
              "outbound_read": "event=0xc0,umask=4", "outbound_write": "event=0xc0,umask=1"}


class Models(Case):
    def boot(self, machine, script, **options):
        return rig.run(machine, script, out=self.dir, with_recorder=False, **options).log

    def text(self, name):
        return (self.dir / name).read_text()

    def dump(self, name):
        return [list(map(int, line.split())) for line in self.text(name).splitlines()]

    def perf_rates(self, name):
        """Counts a second, from the output of `perf stat --no-scale -x';'`."""
        rows = [line.split(";") for line in self.text(name).splitlines() if ";" in line]
        return [int(row[0]) / int(row[3]) * 1e9 for row in rows]

    def test_the_mali_model_gives_the_planted_counts_and_faults(self):
        log = self.boot("mali", f"""
            for board in {' '.join(planted.MALI_BOARDS)}; do
                mali-board $board; {UNLOCK}; mali-dump 500 >$board
            done
            cd /sys/module/rig_mali/parameters
            echo 1000000 >speedup; mali-dump 100 >/out/saturated; echo 1 >speedup
            echo 1 >stall_dumps; mali-dump 1 || true; echo 0 >stall_dumps
            mali-board t860 plausible; {UNLOCK}
            mali-jobs 2 >/dev/null & mali-dump 1000 >/out/plausible; wait
            mali-jobs 0 5000000 0 >/dev/null; dmesg; ls /sys/class/devcoredump""")
        for name, board in planted.MALI_BOARDS.items():
            blocks = {0: ("jm", 0), 1: ("tiler", 0)}
            blocks |= {2 + index: ("l2", index) for index in range(board.slices)}
            blocks |= {2 + board.slices + core: ("shader", core) for core in board.cores}
            if name == "t720":
                blocks = {0: ("shader", 0), 1: ("shader", 1), 4: ("tiler", 0), 5: ("l2", 0),
                          7: ("jm", 0)}
            dump = self.dump(name)
            self.assertEqual(len(dump) * 256, board.dump_bytes)
            ticks = dump[min(blocks)][4] * planted.MALI_TICKS_PER_S // planted.mali_per_s(
                *blocks[min(blocks)], 4)
            self.assertGreaterEqual(ticks, planted.MALI_TICKS_PER_S / 2)
            for position, words in enumerate(dump):
                self.assertEqual(words[4:], [
                    planted.mali_per_s(*blocks[position], word) // planted.MALI_TICKS_PER_S * ticks
                    if position in blocks else 0 for word in range(4, 64)], (name, position))
        self.assertEqual(self.dump("saturated")[0][4], 0xffffffff)
        job_manager = self.dump("plausible")[0]
        self.assertNear(job_manager[10] + job_manager[18], job_manager[6], 0.001)
        self.assertNear(job_manager[10] / job_manager[18], 2, 0.2)
        for sign in "timed out", "gpu sched timeout", "devcd1":
            self.assertIn(sign, log)

    def test_perf_and_lspci_see_the_xeon_s_planted_traffic_and_links(self):
        cases = [(port, direction) for port in planted.PORTS if (port.die, port.stack) == (0, 1)
                 for direction in planted.DIRECTIONS]
        events = ",".join(f"uncore_iio_1/{IIO_EVENTS[direction]},ch_mask={1 << port.part},"
                          "fc_mask=7/" for port, direction in cases)
        self.boot("xeon", f"""
            perf iostat -- sleep 3 2>iostat
            perf stat -C0 --no-scale -x';' -o ports -e {events} sleep 2
            lspci -vvn -s 20:02.0 >port""")
        seconds = float(re.search(r"([\d.]+) seconds", self.text("iostat"))[1])
        for (die, stack), bus in planted.ROOT_BUSES.items():
            row = re.search(rf"^0000:{bus:02x}(.*)", self.text("iostat"), re.M)[1].split()
            for direction, mebibytes in zip(IIO_EVENTS, row):
                self.assertNear(int(mebibytes) * 2**20 / seconds,
                                planted.stack_bytes_per_s(die, stack, direction), 0.05, direction)
        for (port, direction), rate in zip(cases, self.perf_rates("ports"), strict=True):
            self.assertNear(4 * rate, planted.port_bytes_per_s(port, direction), 0.05, port)
        self.assertRegex(self.text("port"), r"(?s)8086:2032.*LnkSta:\s*Speed 8GT/s, Width x4")

    def test_perf_sees_the_planted_hisilicon_counts(self):
        switch = planted.PORTS[2]
        payload = planted.port_bytes_per_s(switch, "inbound_write")
        expected = {f"rx_mwr_flux,port=0x10,len_mode={mode}": payload * factor / 4
                    for mode, factor in enumerate(planted.HISI_LEN_MODE_FACTOR.values(), 1)}
        expected["tx_cpl_flux,bdf=0x2600,len_mode=1"] = (
            planted.disk_bytes_per_s(switch, switch.disks[1], "inbound_read") / 4)
        packets = payload / planted.HISI_PACKET_BYTES
        expected["rx_mwr_cnt,port=0x10"] = packets
        expected["rx_mwr_latency,port=0x10"] = packets * planted.HISI_LATENCY["rx_mwr_latency"][1]
        # Each event is given twice. That needs more than the eight counters, so they take turns.
        events = ",".join(f"hisi_pcie0_core0/{event}/" for event in [*expected] * 2)
        self.boot("hisi", f"perf stat -a --no-scale -x';' -o counts -e {events} sleep 2")
        for event, rate in zip([*expected] * 2, self.perf_rates("counts"), strict=True):
            self.assertNear(rate, expected[event], 0.05, event)

    def test_the_power_guest_uses_the_generic_pmu(self):
        log = self.boot("power", "cat /sys/bus/event_source/devices/cpu/caps/pmu_name")
        self.assertEqual(log, "ISAv3")

    def test_power_cut_keeps_only_what_was_synced(self):
        self.boot("pc", "echo kept >/disk/a; sync; echo lost >>/disk/a; power-cut", disk=True)
        self.assertEqual(self.text("disk/a"), "kept\n")

    def test_suspend_stops_the_gpu_but_not_the_uptime(self):
        log = self.boot("laptop", """
            exec 5</dev/dri/renderD128
            cat /proc/uptime; suspend-for 4; grep render /proc/self/fdinfo/5; cat /proc/uptime""")
        before, _, _, busy_ns, _, after, _ = log.split()
        awake = int(busy_ns) / planted.DRM_BUSY["render"] / 1e9
        self.assertGreater(float(after) - float(before) - awake, 1)

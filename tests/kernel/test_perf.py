"""-e on real drivers: POWER's generic-compat PMU, HiSilicon's PCIe PMU and Intel's uncore."""
from tests import rig
from tests.rig import planted
from tests.support import Case

# QEMU freezes every counter two seconds after PMC5 or PMC6 starts, however busy the host is. So
# PMC1 counts the loop, and the generic name, which takes PMC5, is then compared with PMC1.
POWER = """
pcap-rec -q -o loop.pcrec -s none -i 1s -e cpu/pmc=1,pmcxsel=0xfe/ \
    -- count-loop 50000000 >instructions
pcap-rec -q -o pair.pcrec -s none -e '{instructions,r100fe}' -- count-loop 5000000 >/dev/null
pcap-rec -o no.pcrec -s none -d 1s -e L1-dcache-loads 2>lacking || true
pcap-rec -o no.pcrec -s none -d 1s -e dTLB-stores 2>meaningless || true
su user -c 'pcap-rec -o /tmp/no.pcrec -s none -d 1s -e cycles' 2>forbidden || true
pcap-rec --list-events >list
"""

HISILICON = """
P=hisi_pcie0_core0
pcap-rec -q -o run.pcrec -s none -d 1s \
    -e "{$P/rx_mwr_latency,port=1,name=rx_mwr_latency/,$P/rx_mwr_cnt,port=1/}" \
    -e "{$P/rx_mrd_latency,port=4,name=rx_mrd_latency/,$P/rx_mrd_cnt,port=4/}" \
    -e "$P/rx_mwr_flux,bdf=0x2500,len_mode=1,name=disk/" \
    -e "$P/rx_mwr_flux,port=1,thr_len=4,thr_mode=0,trig_len=2,trig_mode=0,name=filtered/"
pcap-rec -o no.pcrec -s none -d 1s -e $P/rx_mwr_flux/ 2>untargeted || true
"""

# The kernel reads die 1's uncore counters on CPU 2, until that CPU goes offline.
HOTPLUG = """
cat >steps <<'END'
for step in before 0 without 1 after; do
    case $step in
    [01]) pcap-rec --mark moving; echo $step >/sys/devices/system/cpu/cpu2/online; sleep 0.5;;
    *) pcap-rec --mark $step; sleep 0.7;;
    esac
done
END
pcap-rec -q -o run.pcrec -s none -e msr/tsc/,cpu-clock,cs \
    -e uncore_iio_1/event=0x83,umask=4,ch_mask=0xf,fc_mask=7,name=read/ -- sh -e steps
"""


class Events(Case):
    def test_power_counts_a_known_loop(self):
        out = rig.run("power", POWER, out=self.dir).out
        loop = int((out / "instructions").read_text())
        counts = "SELECT count FROM pmu_totals WHERE generic = 'instructions'"
        count = self.value(counts, out / "loop.pcrec")
        # The whole machine is counted, so the kernel and the recorder add a little.
        self.assertTrue(loop <= count <= loop * 1.1, (count, loop))
        (generic,), (raw,) = self.rows(counts, out / "pair.pcrec")
        self.assertGreater(raw, 0)
        self.assertNear(generic, raw, 0.02)
        self.assertEqual(self.value("SELECT terms FROM pmu_events WHERE type = 4",
                                    out / "loop.pcrec"), "pmc=0x1,pmcxsel=0xfe")
        self.assertIn("lacks that event", (out / "lacking").read_text())
        self.assertIn("meaningless", (out / "meaningless").read_text())
        self.assertIn("perf_event_paranoid", (out / "forbidden").read_text())
        listed = (out / "list").read_text().split()
        self.assertIn("L1-dcache-load-misses", listed)
        self.assertNotIn("L1-dcache-loads", listed)

    def test_hisilicon_filters_and_latencies_give_the_planted_values(self):
        out = rig.run("hisi", HISILICON, out=self.dir).out
        latencies = dict(self.rows("SELECT event, sum(cycles) * 1.0 / sum(packets) "
                                   "FROM pmu_latency GROUP BY event", out / "run.pcrec"))
        for event in ("rx_mwr_latency", "rx_mrd_latency"):
            self.assertNear(latencies[event], planted.HISI_LATENCY[event][1], 0.02, event)
        rates = dict(self.rows("SELECT event, per_s FROM pmu_totals", out / "run.pcrec"))
        switch = planted.PORTS[2]
        self.assertNear(rates["disk"] * 4,
                        planted.disk_bytes_per_s(switch, switch.disks[0], "inbound_write"), 0.02)
        self.assertGreater(rates["filtered"], 0)
        self.assertIn("needs a target", (out / "untargeted").read_text())

    def test_counting_survives_a_cpu_leaving_and_returning(self):
        path = rig.run("xeon", HOTPLUG, out=self.dir).out / "run.pcrec"
        for phase, cpus in dict(before=4, without=3, after=4).items():
            rates = self.rows(f"""SELECT event, die, sum(per_s * c.dt_ns) / p.dt_ns
                FROM pmu_counts c JOIN phases p ON c.t_ns >= p.t_ns AND c.t_ns < p.t_ns + p.dt_ns
                WHERE phase = '{phase}' AND event IN ('cpu-clock', 'read')
                GROUP BY event, die""", path)
            expected = [2e9, (cpus - 2) * 1e9] + [
                planted.stack_bytes_per_s(die, 1, "inbound_read") / 4 for die in (0, 1)]
            self.assertEqual(len(rates), 4)
            for (event, die, rate), truth in zip(rates, expected):
                self.assertNear(rate, truth, 0.02, f"{event} on die {die}, {phase}")
        self.assertEqual(self.rows("SELECT DISTINCT kind FROM problems", path), [("hotplug",)])

"""pcap-an info: what a recording holds, and every name in it that may identify a machine."""
import re

from tests import planted
from tests.support import Case

NAMES = """
@sample 0s run
@file /proc/sys/kernel/hostname "secret-host\\n"
@file /proc/sys/kernel/random/boot_id "secret-boot\\n"
@mark phase "secret scene"
@sample 0s gpu
@link /sys/dev/char/226:128/device "../../../0000:03:00.0"
@file /proc/7/cgroup "3:cpu:/old.slice\\n0::/new.slice/a.scope\\n"
@fdinfo 7 "game\\x1b[2J"
drm-client-name: secret client
@sample 0s pcie
@file /sys/bus/pci/devices/0000:17:00.0/vendor "0x15b3\\n"
@link /sys/bus/pci/devices/0000:17:00.0/driver "../../../bus/pci/drivers/mlx5_core"
@note /sys/bus/pci/devices/0000:17:00.0/net/enx001122334455
@error /sys/bus/pci/devices/0000:18:00.0/vendor 5
@file /sys/bus/pci/slots/riser2/address "0000:17:00\\n"
@sample 0s pmu
@note group/0/cpu0
event: pmu=cpu type=4 config=0x1 text=cpu/event=1,name=mine/
@sample 0s files
@file /home/someone/fps "60\\n"
"""


class Info(Case):
    def info(self, text):
        shown = re.sub(r"\n {15}", " ", self.an("info", self.write(text)).stdout)
        return {line[:15].strip(): line[15:] for line in shown.splitlines()[1:]}

    def test_shows_the_span_state_and_sample_counts_of_a_run(self):
        info = self.info(planted.run_text(150))
        self.assertEqual(info["span"], "2 min 30 s, from 0s to 150s of the run")
        self.assertEqual(info["wall time"],
                         "2026-03-01 14:02:00+01:00 to 2026-03-01 14:04:30+01:00")
        self.assertEqual((info["interval"], info["state"]), ("1 s", "ended cleanly"))
        self.assertIn("151 samples, 302 records", info["gpu"])

    def test_a_title_that_is_wider_than_its_column_gets_a_line_of_its_own(self):
        text = planted.run_text(1).replace(
            "@end", '@sample 1s nvidia\n@file /proc/7/comm "python3\\n"\n@end')
        self.assertIn("\n  NVIDIA's processes\n" + " " * 15 + "python3\n",
                      self.an("info", self.write(text)).stdout)

    def test_lists_each_kind_of_identifying_name(self):
        self.assertLessEqual({
            "host": "secret-host", "boot id": "secret-boot", "marks": "secret scene",
            "GPUs": "0000:03:00.0", "processes": r"game\x1b[2J", "client names": "secret client",
            "cgroups": "old.slice, new.slice/a.scope", "PCI vendors": "0x15b3",
            "PCI drivers": "mlx5_core", "PCI slots": "riser2", "interfaces": "enx001122334455",
            "events": "cpu/event=1,name=mine/", "file names": "/home/someone/fps",
            "files": "1 sample, 1 record, 3 B raw",
        }.items(), (info := self.info(NAMES)).items(), info)

    def test_finds_a_name_that_comes_late_or_changes_only_in_its_digits(self):
        lines = ["", "", "", *(f"drm-client-name: job{n}\n" for n in (8, 8, 9, 10))]
        text = "".join(f"@sample {t}s\n@fdinfo 1 app\n{line}drm-engine-gfx: {t} ns\n"
                       for t, line in enumerate(lines))
        self.assertEqual(self.info(text)["client names"], "job8, job9, job10")

    def test_a_list_shows_500_names_and_says_if_there_are_more(self):
        for count, rest in (500, ""), (501, " and more, which pcap-an dump shows"):
            text = "@sample 0\n" + "".join(f"@fdinfo {n + 1} job{n}\n" for n in range(count))
            self.assertEqual(self.info(text)["processes"],
                             ", ".join(f"job{n}" for n in range(500)) + rest)

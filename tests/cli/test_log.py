"""The kernel's log and crash dumps: what is recorded, and the incidents that are read from it.

The lines are typed after the format strings in the drivers' source, with made-up values.
"""
import os

from tests.gpu_tree import Gpu
from tests.planted_report import ReportCase
from tests.stepped import SteppedRecorder
from tests.support import FIXTURES, MS, SECOND, needs_root, preload
from tests.system_text import MALI, TIMEOUT, Machine, killed, kmsg

AMD, INTEL, PORT = "0000:03:00.0", "0000:00:02.0", "0000:00:1c.0"
EVENTS = "SELECT kind, device, pid, comm, fault FROM kernel_events ORDER BY kind, t_ns"


def of(driver, device, *texts):
    return [(f"{driver} {device}: {text}", device) for text in texts]


# Each driver's lines for one incident, and the rows of EVENTS that they mean.
INCIDENTS = [
    (of("amdgpu", AMD, "amdgpu: ring gfx_0.0.0 timeout, signaled seq=71, emitted seq=73",
        "amdgpu: Process information: process secret game pid 4000 thread secret:cs0 pid 4012",
        "amdgpu: GPU reset begin!", "amdgpu: GPU reset(2) succeeded!"),
     [("gpu_hang", AMD, 4000, "secret game", 1), ("gpu_reset", AMD, None, None, 1)]),
    (of("amdgpu", AMD, "amdgpu: [gfxhub] page fault (src_id:0 ring:24 vmid:3 pasid:32770)",
        "amdgpu:  in process secret pid 77 thread secret pid 78") * 3,
     [("gpu_fault", AMD, 77, "secret", 1)]),
    (of("i915", INTEL, "[drm] Resetting rcs0 for preemption time out",
        "[drm] secret[55] context reset due to GPU hang",
        "[drm] GPU HANG: ecode 12:1:85dffffb, in secret [55]"),
     [("gpu_hang", INTEL, 55, "secret", 1), ("gpu_reset", INTEL, None, None, 1)]),
    (of("xe", INTEL, "[drm] GT0: Timedout job: seqno=9, lrc_seqno=9, guc_id=4, flags=0x0 in "
        "s\\xc3\\xa9secret [56]"), [("gpu_hang", INTEL, 56, "sésecret", 1)]),
    (of("xe", INTEL, "[drm] GT0: Timedout job: seqno=9, lrc_seqno=9, guc_id=4, flags=0x0 in "
        "no process [-1]"), [("gpu_hang", INTEL, None, None, 1)]),
    (of("msm_dpu", "ae01000.dpu", "[drm:recover_worker] *ERROR* 6.3.0: hangcheck recover!",
        "[drm:recover_worker] *ERROR* 6.3.0: offending task: secret ("),
     [("gpu_hang", "ae01000.dpu", None, "secret", 1),
      ("gpu_reset", "ae01000.dpu", None, "secret", 1)]),
    ([TIMEOUT, TIMEOUT.replace("js=0", "js=1")],
     [("gpu_hang", MALI, None, None, 1), ("gpu_reset", MALI, None, None, 1)]),
    (["NVRM: Xid (PCI:0000:01:00): 31, pid=90, name=secret, Ch 00000008, a secret's MMU Fault"],
     [("gpu_fault", "0000:01:00.0", 90, "secret", 1)]),
    (["NVRM: Xid (PCI:0000:01:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off"],
     [("device_lost", "0000:01:00.0", None, None, 1)]),
    (of("pcieport", PORT, "PCIe Bus Error: severity=Correctable, type=Physical Layer, (Rx ID)",
        "PCIe Bus Error: severity=Uncorrectable (Fatal), type=Transaction Layer, (Rx ID)",
        "pciehp: Slot(4): Link Down"),
     [("link_down", PORT, None, None, 0), ("pcie_error", PORT, None, None, 0),
      ("pcie_error", PORT, None, None, 1)]),
    ([killed(7, "secret) (a"), "Memory cgroup " + killed(8, "secret").lower().replace(
        "killed", "Killed").replace("kb", "kB")],
     [("oom_kill", None, 7, "secret) (a", 1), ("oom_kill", None, 8, "secret", 1)]),
    (["CPU3: Package temperature is above threshold, cpu clock is throttled (total events = 1)"],
     [("thermal", None, None, None, 0)]),
    (of("amdgpu", AMD, "a secret warning that no table knows"), []),
]


class Incidents(ReportCase):
    def text(self, machine):
        return self.write(str(machine))

    def faults(self, *args):
        return [(f["rule"], f["severity"], f["t_ns"] // SECOND, f["title"])
                for f in self.findings(*args) if f["severity"] != "unknown"]

    def test_each_driver_s_lines_make_its_incidents_also_when_redacted(self):
        machine = Machine().second()
        for lines, _ in INCIDENTS:
            machine.second(log=lines).seconds(11)
        original, redacted = self.text(machine), self.new_name(".pcrec")
        self.an("cut", original, "--redact", "-o", redacted)
        query = EVENTS.replace("kind,", "t_ns / 12000000000, kind,", 1) + ", fault, pid"
        for path, named in (original, lambda comm: comm), (redacted, bool):
            rows = self.rows(query, path)
            for index, (lines, expected) in enumerate(INCIDENTS):
                self.assertEqual(
                    [(*row[1:4], named(row[4]), row[5]) for row in rows if row[0] == index],
                    [(*row[:3], named(row[3]), row[4]) for row in expected], lines)
        self.assertNotIn("secret", self.an("dump", redacted).stdout)
        self.assertEqual([fault[:3] for fault in self.faults(redacted)],
                         [fault[:3] for fault in self.faults(original)])
        self.assertRegex(self.an("info", original).stdout, "in the log +secret game, secret:cs0")
        self.assertNotIn("warnings", self.an("info", redacted).stdout)

    def test_a_hang_and_its_slow_reset_are_one_finding_and_a_second_hang_is_another(self):
        hang, culprit, begin, done = INCIDENTS[0][0]
        path = self.text(Machine().seconds(3).second(log=[hang, culprit, begin]).seconds(2)
                         .second(log=[done]).second().second(log=[hang]).second())
        self.assertEqual(self.faults(path),
                         [("device_fault", "fault", 3, f"GPU {AMD} hung and was reset"),
                          ("device_fault", "fault", 8, f"GPU {AMD} hung")])
        first, second = [f["detail"] for f in self.findings(path) if f["severity"] == "fault"]
        self.assertIn("secret game (pid 4000)", first)
        self.assertIn("named no process", second)
        self.assertEqual(self.rows("SELECT dt_ns, lines FROM kernel_events "
                                   "WHERE kind = 'gpu_reset'", path), [(3 * SECOND, 2)])
        self.assertEqual([fault[2] for fault in self.faults(path, "--from", "7s")], [8])
        self.assertIn(f"gpu_hang {AMD} secret game".encode(),
                      self.an("export", path, "--perfetto", "-", binary=True).stdout)

    def test_a_line_after_the_last_sample_is_a_finding(self):
        machine = Machine().seconds(3)
        machine.lines.append("@sample 2500ms log between")
        machine.add("file", "/dev/kmsg", kmsg(1, 1002.5, TIMEOUT))
        path = self.text(machine)
        for source in path, self.database(path):
            for window in [], ["--from", "1s"]:
                self.assertEqual(self.faults(source, *window),
                                 [("device_fault", "fault", 2, f"GPU {MALI} hung and was reset")])

    def test_many_hangs_make_a_few_findings_that_count_the_rest(self):
        found = [f for f in self.findings(self.text(Machine().seconds(25, log=[TIMEOUT])))
                 if f["rule"] == "device_fault"]
        self.assertEqual([f["t_ns"] for f in found], [t * SECOND for t in range(10)])
        self.assertIn("15 more", found[-1]["detail"])

    def test_corrected_errors_and_a_warm_cpu_are_no_findings(self):
        self.assertEqual(self.faults(self.text(Machine().second().second(
            log=[INCIDENTS[9][0][0], *INCIDENTS[11][0]]))), [])

    def test_a_released_recording_s_dump_is_an_event_and_one_finding(self):
        hang = FIXTURES / "hang.pcrec"
        self.assertEqual(self.rows("SELECT t_ns, kind, device FROM kernel_events", hang),
                         [(190 * SECOND, "crash_dump", None)])
        self.assertEqual([f["title"] for f in self.findings(hang) if f["rule"] == "device_fault"],
                         ["A driver wrote a crash dump"])


class RecorderCase(ReportCase):
    def setUp(self):
        super().setUp()
        self.root, self.sequence = self.tree(), 0
        Gpu(self.root, "panfrost", MALI)

    def recorder(self, *args, **options):
        return SteppedRecorder(self, "--root", self.root.path, *args, **options)

    def say(self, uptime_s, text, **options):
        self.sequence += 1
        with open(self.root.place("dev/kmsg"), "a") as log:
            log.write(kmsg(self.sequence, uptime_s, text, **options))

    def dump(self, number, device=MALI, data="dump"):
        folder = f"sys/devices/virtual/devcoredump/devcd{number}"
        self.root.file(f"{folder}/data", data)
        self.root.file(f"sys/devices/platform/{device}/uevent", "")
        self.root.link(f"{folder}/failing_device", f"../../../platform/{device}")
        self.root.link(f"sys/class/devcoredump/devcd{number}", f"../../{folder[4:]}")


@needs_root
class Recorded(RecorderCase):
    def test_only_the_kernel_s_lines_about_our_hardware_are_stored(self):
        recorder = self.recorder("-s", "log")
        self.say(1000, f"panfrost {MALI}: kept warning", level=4, device=MALI)
        self.say(1000, f"pcieport {PORT}: kept port", device=PORT)
        self.say(1000, f"panfrost {MALI}: dropped notice", level=5, device=MALI)
        self.say(1000, "iwlwifi 0000:04:00.0: dropped job timeout", device="0000:04:00.0")
        self.say(1000, "dropped: segfault at 0 ip 000055d0c0de0000")
        self.say(1000, killed(5, "dropped"), level=8 + 3)
        recorder.step(SECOND)
        path = recorder.stop()
        self.assertEqual(self.rows("SELECT sequence, level, device FROM kernel_messages", path),
                         [(1, 4, MALI), (2, 3, PORT)])
        self.assertNotIn("dropped", self.an("dump", path).stdout)
        self.assertEqual(self.rows("SELECT * FROM problems", path), [])

    def test_no_address_or_command_line_is_stored(self):
        recorder = self.recorder("-s", "log")
        self.say(1000, TIMEOUT, device=MALI)
        self.say(1000, f"panfrost {MALI}: Unhandled Page fault in AS0 at VA 0x0000000003C00000"
                 "\\x0aReason: TODO\\x0araw fault status: 0x660003C2")
        self.say(1000, "NVRM: Xid (PCI:0000:01:00): 31, pid=9, name=deadbeefcafe01, MMU Fault: "
                 "faulted @ 0x7f12_34567000.")
        self.say(1000, "*** gpu fault: ttbr0=0000000123456000 iova=00000001000c0000 dir=READ")
        self.say(1000, "msm_dpu ae01000.dpu: [drm] *ERROR* 6.3.0: offending task: app (app -p pw)")
        texts = [text for (text,) in self.rows("SELECT text FROM kernel_messages", recorder.stop())]
        self.assertEqual(texts, [
            f"panfrost {MALI}: gpu sched timeout, js=0, config=0x3300, status=0x8, "
            "head=[address], tail=[address], sched_job=[address]",
            f"panfrost {MALI}: Unhandled Page fault in AS0 at VA [address]\nReason: TODO\n"
            "raw fault status: 0x660003C2",
            "NVRM: Xid (PCI:0000:01:00): 31, pid=9, name=deadbeefcafe01, MMU Fault: "
            "faulted @ [address].",
            "*** gpu fault: ttbr0=[address] iova=[address] dir=READ",
            "msm_dpu ae01000.dpu: [drm] *ERROR* 6.3.0: offending task: app ("])

    def test_lines_and_a_dump_from_before_the_start_are_earlier_and_only_notes(self):
        self.say(700, TIMEOUT)
        self.dump(1)
        recorder = self.recorder()
        recorder.step(250 * MS)
        self.say(1000.25, killed(9, "leak"))
        recorder.step(SECOND)
        path = recorder.stop()
        self.assertEqual(
            self.rows("SELECT t_ns, kind, device, earlier FROM kernel_events ORDER BY 1, 2", path),
            [(-300 * SECOND, "gpu_hang", MALI, 1), (-300 * SECOND, "gpu_reset", MALI, 1),
             (0, "crash_dump", MALI, 1), (300 * MS, "oom_kill", None, 0)])
        self.assertEqual(sorted((f["rule"], f["severity"]) for f in self.findings(path)),
                         [("device_fault", "note")] * 2 + [("out_of_memory", "fault")])

    def test_a_line_that_is_read_late_keeps_the_kernel_s_time(self):
        recorder = self.recorder("-s", "log")
        self.say(1002, killed(9, "leak"))
        recorder.jump(8 * SECOND)
        self.assertEqual(self.value("SELECT t_ns FROM kernel_events", recorder.stop()), 2 * SECOND)

    def test_a_storm_is_bounded_and_counted_and_hides_no_other_message(self):
        recorder = self.recorder("-s", "log")
        for _ in range(3000):
            self.say(1000, f"panfrost {MALI}: Unhandled Page fault in AS0", device=MALI)
        self.say(1000, TIMEOUT)
        recorder.step(SECOND)
        path = recorder.stop()
        self.assertEqual(self.rows("SELECT kind, lines FROM kernel_events ORDER BY 1", path),
                         [("gpu_fault", 100), ("gpu_hang", 1), ("gpu_reset", 0)])
        self.assertIn(" 2900 lines",
                      self.value("SELECT detail FROM problems WHERE kind = 'storm'", path))

    def test_lost_lines_are_a_gap_on_which_no_rule_about_the_log_passes(self):
        rule = self.write("SELECT * FROM kernel_events WHERE fault;", ".sql")
        for lost, status in (0, 0), (40, 3):
            self.say(1000, "unrelated")
            recorder = self.recorder("-s", "log")
            self.sequence += lost
            self.say(1000, "unrelated")
            recorder.step(SECOND)
            self.an("check", rule, path := recorder.stop(), status=status)
        [(t_ns, dt_ns, detail)] = self.rows("SELECT t_ns, dt_ns, detail FROM problems", path)
        self.assertEqual((t_ns, dt_ns, "40 lines" in detail), (0, 100 * MS, True))

    def test_a_fault_is_synced_at_once(self):
        syncs = self.write("")
        recorder = self.recorder("-s", "log", env=preload("faulty_disk", SYNC_LOG=str(syncs)))
        recorder.step(2100 * MS)
        self.say(1002.1, TIMEOUT)
        recorder.step(100 * MS)
        self.assertEqual(int(syncs.read_text().split()[-1]), recorder.path.stat().st_size)
        self.assertEqual(self.value("SELECT min(kind) FROM kernel_events", recorder.path),
                         "gpu_hang")

    def test_without_the_log_the_recorder_says_so_once_and_other_gates_pass(self):
        self.root.remove("dev/kmsg")
        recorder = self.recorder("-q")
        recorder.step(7 * SECOND)
        path = recorder.stop()
        self.assertRegex(recorder.stderr, r"^pcap-rec: not recording log: there is no .*kmsg.*\n$")
        self.assertEqual([f["title"] for f in self.findings(path)],
                         ["The kernel's log was not recorded"])
        self.an("check", self.write("SELECT * FROM summary WHERE value < 0;", ".sql"), path)
        for about_the_log in "kernel_events", "findings WHERE rule = 'device_fault'":
            self.an("check", self.write(f"SELECT * FROM {about_the_log};", ".sql"), path, status=3)

    def test_another_device_in_the_log_s_place_is_not_read(self):
        self.root.remove("dev/kmsg")
        self.root.node("dev/kmsg", 1, 5)  # /dev/zero
        self.assertRefused(self.rec("--root", self.root.path, "-s", "log", status=2), "no ", "kmsg")

    def test_every_recording_notices_dumps_and_holds_none_of_their_content(self):
        recorder = self.recorder("-s", "gpu")
        self.dump(1, data="private pixels")
        self.dump(2, "wifi")
        recorder.step(SECOND)
        path = recorder.stop()
        self.an("cut", path, "--redact", "-o", "redacted.pcrec")
        for recording in path, "redacted.pcrec":
            self.assertEqual(self.rows(EVENTS, recording), [("crash_dump", MALI, None, None, 1),
                                                            ("crash_dump", "wifi", None, None, 0)])
            self.assertEqual([f["title"] for f in self.findings(recording)],
                             [f"GPU {MALI} left a crash dump"])
        self.assertNotIn("pixels", self.an("dump", path).stdout)


@needs_root
class Ring(RecorderCase):
    def ring(self, *args):
        return self.recorder("--ring", "1M", *args, output=self.dir / "ring")

    def numbers(self, kind):
        return sorted(int(path.stem[-10:]) for path in self.dir.glob(f"ring/{kind}-*"))

    def test_a_gpu_s_dump_is_saved_and_copied_in_private_but_wifi_s_is_not(self):
        recorder = self.ring()
        self.dump(1, "wifi")
        self.say(1000, f"pcieport {PORT}: PCIe Bus Error: severity=Correctable, type=Physical")
        recorder.step(2 * SECOND)
        self.assertEqual(self.numbers("saved") + self.numbers("crash-dump"), [])
        self.dump(2, data=(data := os.urandom(300_000)))
        recorder.step(1100 * MS)
        recorder.stop()
        self.assertIn("only its start", recorder.stderr)
        copy = self.dir / "ring/crash-dump-0000000001.bin"
        self.assertEqual((copy.read_bytes(), copy.stat().st_mode & 0o777), (data[:2**18], 0o600))
        self.assertEqual(self.value("SELECT device FROM kernel_events WHERE fault",
                                    "ring/saved-0000000001.pcrec"), MALI)
        self.ring().stop()  # the dump is still there, and is neither saved nor copied again
        self.assertEqual((self.numbers("saved"), self.numbers("crash-dump")), ([1], [1]))

    def test_a_storm_keeps_its_first_save_and_its_latest(self):
        recorder = self.ring("-s", "log", "-i", "1s")
        for t in range(0, 500, 20):
            self.say(1000 + t, TIMEOUT)
            recorder.step(2100 * MS)
            recorder.jump(17900 * MS)
            recorder.step(100 * MS)
        recorder.stop()
        self.assertEqual(self.numbers("saved"), [1, 4])  # after 0 and 1 + 2 + 4 minutes
        self.assertEqual(self.value("SELECT count(*) FROM kernel_events WHERE kind = 'gpu_hang'",
                                    "ring/saved-0000000001.pcrec"), 1)

    def test_a_fault_in_every_boot_does_not_push_out_the_first(self):
        for number in range(1, 7):
            recorder = self.ring()
            self.dump(number, data=str(number))
            recorder.step(1100 * MS)
            recorder.stop()
            self.root.remove(f"sys/class/devcoredump/devcd{number}")
        self.assertEqual((self.numbers("saved"), self.numbers("crash-dump")), ([1, 2, 3, 6],) * 2)

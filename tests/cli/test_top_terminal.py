"""`top` in a real terminal: as a player, and following each kind of live input."""
import itertools
import os
import re
import shutil
import signal
import time
from pathlib import Path

from tests.gpu_text import busy, one_client
from tests.gpu_tree import Gpu, Process
from tests.prometheus.exposition import until
from tests.scenarios.curves import steps
from tests.scenarios.machine import Machine
from tests.stepped import SteppedRecorder
from tests.support import AN, FIXTURES, MS, REC, SECOND, Case, wait_for
from tests.terminal import Terminal, needs_tmux, shell_words
from tests.top_screen import CHUNK, assert_shows, cell, pid_of_top, temporary_bytes

KIOSK = FIXTURES / "kiosk.pcrec"


class TerminalCase(Case):
    def top(self, *args, **options):
        return Terminal(self, shell_words(AN, "top", *args), **options)

    def commands(self, screen):
        return re.findall(r"^ +\d+ +(\w+) ", screen, re.M)


@needs_tmux
class Player(TerminalCase):
    def test_steps_and_jumps_show_the_figures_of_the_views(self):
        terminal = self.top(KIOSK)
        terminal.wait_for("PAUSED  2026-05-28 14:00:01  simulated  1 s of 3 min 30 s")
        for keys, t_s in [(("]", "S-Right", "Right"), 72), (("Left",), 71),
                          (("g", "14:01:50", "Enter"), 110), (("g", " -100 S", "Enter", "["), 50)]:
            terminal.press(*keys)
            screen = terminal.wait_for(f"  {t_s} s of")
            assert_shows(self, cell(screen, "fragment", "PID", "mapview"), self.value(
                "SELECT sum(utilization * dt_ns) / 1e9 FROM gpu_usage WHERE comm = 'mapview' AND"
                f" engine = 'fragment' AND t_ns >= {t_s - 1}e9 AND t_ns < {t_s}e9", KIOSK), screen)
        terminal.press("g", "25:00", "Enter")
        terminal.wait_for("'25:00' is not a time")
        terminal.press("+", "+", "Space")
        screen = terminal.wait_for("PLAYING x4", without="  50 s of")
        self.assertIn(int(re.search(r"  (\d+) s of", screen)[1]), range(54, 120, 4))
        terminal.press("q")
        terminal.assert_restored()

    def test_it_lists_the_findings_of_the_report_and_jumps_to_each(self):
        terminal = self.top(KIOSK, columns=120, lines=40)
        titles = [title for title, in self.rows("SELECT title FROM findings", KIOSK)]
        terminal.wait_for(*titles)
        terminal.press("n", "n")
        terminal.wait_for("14:01:41", "It rose by about")
        terminal.press("Tab", "Home", "Enter")
        terminal.wait_for("PAUSED  2026-05-28 14:03:11")

    def test_each_run_has_its_own_list_of_what_was_checked(self):
        first = str(one_client("i915", [busy(t * 100 * MS) for t in range(5)]))
        second = str(one_client("i915", [{"drm-total-vram": "4 KiB"}] * 5))
        terminal = self.top(self.write(first + second.replace("1" * 32, "2" * 32)), columns=200)
        terminal.wait_for("run 1 of 2", "Not checked", without="Looking for")
        self.assertNotIn("not measured: GPU load,", terminal.screen())
        terminal.press("}")
        terminal.wait_for("run 2 of 2", "not measured: GPU load,")

    def test_sort_filter_search_and_help_have_the_keys_of_htop(self):
        terminal = self.top(FIXTURES / "desktop.txt", "--at", "4s")
        game_first, game_last = ["game", "compositor"], ["compositor", "game"]
        for keys, expected in [((), game_first), (("N",), game_last), (("I",), game_first),
                               (("F6", "Down", "Enter"), game_last), (("M",), game_first),
                               (("F4", "COMPO"), ["compositor"]), (("|2100", "Enter"), game_first),
                               (("\\", "C-u", "gam", "Enter"), ["game"]),
                               (("F4", "Escape"), game_first)]:
            if keys:
                terminal.press(*keys)
            terminal.wait_until(lambda screen: self.commands(screen) == expected, keys)
        terminal.press("F3", "nothing")
        terminal.wait_for("no line matches")
        terminal.press("Enter", "c")
        screen = terminal.wait_for("Procs")
        self.assertEqual(cell(screen, "Busy", "Cgroup", "/user.slice/game.scope"), "80.0 %")
        terminal.press("F1")
        terminal.wait_for("Filter the panel", "is a lower bound")
        terminal.press("x", "F10")
        terminal.assert_restored()

    def test_it_fits_any_size_and_scrolls_to_the_cursor(self):
        terminal = self.top(FIXTURES / "switches.pcrec", "--at", "170s")
        terminal.wait_for("below 16 GT/s x16", "ran below its capability")
        for size in (1, 1), (20, 4), (300, 90), (80, 12):
            terminal.resize(*size)
            terminal.press("F1", "x", "F6", "Up", "x")
        terminal.wait_until(lambda screen: "F1Help" in screen.splitlines()[11], "the keys")
        terminal.press("Tab", "End")
        terminal.wait_for("0000:99:01.0", "+10")

    def test_a_signal_restores_the_terminal(self):
        for number in signal.SIGTERM, signal.SIGINT:
            terminal = self.top(KIOSK)
            terminal.wait_for("PAUSED")
            os.kill(pid_of_top(terminal), number)
            terminal.assert_restored()

    def test_an_interrupt_that_was_ignored_stays_so(self):
        terminal = Terminal(self, "trap '' INT; " + shell_words(AN, "top", KIOSK))
        terminal.wait_for("PAUSED")
        status = Path(f"/proc/{pid_of_top(terminal)}/status").read_text()
        self.assertTrue(int(re.search(r"SigIgn:\s+(\w+)", status)[1], 16) >> signal.SIGINT - 1 & 1)

    def test_an_unknown_terminal_is_named(self):
        terminal = Terminal(self, "TERM=dumb " + shell_words(AN, "top", KIOSK), columns=120)
        self.assertIn("terminal of type 'dumb'", terminal.assert_restored(2))


@needs_tmux
class Following(TerminalCase):
    def piped(self, **options):
        """Returns a terminal, and the pipe that its top reads."""
        os.mkfifo(self.dir / "pipe")
        terminal = Terminal(self, shell_words(AN, "top", "-") + " <pipe", **options)
        return terminal, self.enterContext(open(self.dir / "pipe", "wb", buffering=0))

    def kiosk_by_minute(self):
        return [CHUNK + chunk for chunk in KIOSK.read_bytes().split(CHUNK)[1:]]

    def test_a_pipe_that_stalls_is_stale_and_faults_appear_as_they_come(self):
        terminal, pipe = self.piped(columns=120, lines=30)
        chunks = self.kiosk_by_minute()
        pipe.write(chunks[0] + chunks[1][:70])
        self.assertNotIn("hung", terminal.wait_for("mapview"))
        terminal.wait_for("STALE: nothing for")
        pipe.write(chunks[1][70:] + b"".join(chunks[2:])[:-30])
        terminal.wait_for("Kernel: gpu hang", "hung and was reset", "grew steadily")
        pipe.close()
        terminal.wait_for("STALE: the recording breaks off")
        terminal.press("g", "90s", "Enter")
        terminal.wait_for("PAUSED", "  90 s of")

    def test_a_pipe_that_falls_behind_is_stale_until_it_has_caught_up(self):
        text = str(one_client("i915", [busy(t * MS) for t in range(3000)], 100 * MS))
        terminal, pipe = self.piped()

        def shows_after(seconds, pattern):
            pipe.write(self.packed(until(text, next(seconds))))
            time.sleep(0.3)
            return re.search(pattern, terminal.screen())
        slowly, quickly = itertools.count(2, 0.1), itertools.count(60, 2)
        wait_for(lambda: shows_after(slowly, r"STALE: \d+ s behind"), "the lag to show")
        wait_for(lambda: shows_after(quickly, "LIVE"), "the lag to go")

    def test_a_run_is_not_judged_by_its_first_sample(self):
        text = str(one_client("i915", [busy(t * 3 * SECOND) for t in range(3)], 30 * SECOND))
        terminal, pipe = self.piped()
        pipe.write(self.packed(until(text, 0)))
        self.assertNotIn("unknown", terminal.wait_for("LIVE", "Nothing has been checked"))
        pipe.write(self.packed(until(text, 30)))
        self.assertNotIn("unknown", terminal.wait_for("10.0 %", "No fault or limit"))

    def packed(self, text):
        return self.an("pack", self.write(text), "-o", "-", binary=True).stdout

    def kiosk_until(self, seconds):
        """Its chunks end at that time, but its run does not."""
        text = self.an("dump", KIOSK).stdout
        return self.packed(text[:text.index(f"@sample {seconds}s ")])

    def test_the_last_seconds_before_a_stall_are_judged(self):
        terminal, pipe = self.piped(columns=120, lines=30)
        pipe.write(self.kiosk_until(189))
        terminal.wait_for("grew steadily")
        pipe.write(self.kiosk_until(190))
        terminal.wait_for("STALE", "hung and was reset")

    def test_after_ctrl_c_the_rest_of_the_pipe_is_taken_in(self):
        terminal, pipe = self.piped(columns=120, lines=60)
        first, *rest = self.kiosk_by_minute()
        pipe.write(first)
        terminal.wait_for("mapview")
        terminal.press("C-c")
        wait_for(lambda: terminal.variable("alternate_on") == "0", "the screen to close")
        pipe.write(b"".join(rest))
        pipe.close()
        self.assertRegex(terminal.assert_restored(), "(?s)ENDED.*hung and was reset")

    def test_stepping_back_takes_no_finding_away(self):
        terminal, pipe = self.piped(columns=120, lines=30)
        pipe.write(self.kiosk_until(200))
        terminal.wait_for("grew steadily")
        terminal.press("g", "59s", "Enter")
        self.assertIn("grew steadily", terminal.wait_for("  59 s of"))

    def screen_after_following(self, machine):
        """top judges the run after each half minute of it, which is more often than it would."""
        [text] = machine.record()
        terminal, pipe = self.piped(columns=160, lines=40)
        for seconds in range(30, machine.seconds, 30):
            pipe.write(self.packed(until(text, seconds)))
            minutes, rest = divmod(seconds, 60)
            terminal.wait_until(lambda screen: re.search(
                rf"  ({seconds} s|{minutes} min{f' {rest} s' if rest else ''})\n", screen), seconds)
        return terminal.screen()

    def test_findings_keep_their_figures_and_severity_as_they_leave_the_judged_minutes(self):
        machine = Machine(1, 601, interval_ms=1000)
        machine.card("nvme", errors=[(t, "correctable", "BadTLP", 100) for t in range(20, 150)])
        machine.card("nic", errors=[(t, "correctable", "BadTLP", 1) for t in range(20, 600)])
        machine.card("nvme", to_device=1e8, present=steps(True, (121, False)))
        screen = self.screen_after_following(machine)
        self.assertRegex(screen, r"fault +nvme.* reported 13000 PCIe errors")
        self.assertRegex(screen, r"fault +In part: eth.* PCIe errors")
        self.assertRegex(screen, r"fault +nvme.* vanished")
        self.assertNotIn("≤", screen)

    def test_a_search_for_all_findings_keeps_those_that_the_input_has_lost(self):
        path = self.dir / "live.pcrec"
        shutil.copy(KIOSK, path)
        terminal = self.top(path, columns=120, lines=40)
        terminal.wait_for("hung and was reset")
        os.replace(shutil.copy(FIXTURES / "hang.pcrec", self.dir), path)
        terminal.wait_for("synthetic")
        terminal.press("a")
        self.assertIn("hung and was reset", terminal.wait_for("A driver wrote a crash dump"))

    def test_of_two_hosts_only_the_chosen_one_has_findings_and_keeps_the_screen_live(self):
        (self.dir / "both").mkdir()
        ours, other = (self.enterContext(open(self.dir / "both" / name, "wb", buffering=0))
                       for name in ("a.pcrec", "b.pcrec"))
        chunks = self.kiosk_by_minute()
        others = (FIXTURES / "hang.pcrec").read_bytes()
        ours.write(chunks[0])
        other.write(others)
        terminal = self.top("both", "--host", "simulated", columns=120, lines=40)
        self.assertNotIn("crash dump", terminal.wait_for("held back by the CPU"))
        ours.write(chunks[1])
        runs = itertools.count()

        def other_host_records_until_stale(screen):
            name = self.new_name(".pcrec")
            self.an("pack", self.write(f"@run {next(runs):032} 1s\n@sample 1s run\n"), "-o", name)
            other.write(name.read_bytes())
            return "STALE: nothing for" in screen
        terminal.wait_until(other_host_records_until_stale, "the stale screen")

    def test_a_new_segment_is_noticed_in_a_folder_of_rings(self):
        ring = self.dir / "rings" / "board"
        ring.mkdir(parents=True)
        first, *rest = self.kiosk_by_minute()
        (ring / "a.pcrec").write_bytes(first)
        terminal = self.top(ring.parent)
        terminal.wait_for("mapview")
        (ring / ".b").write_bytes(b"".join(rest))
        (ring / ".b").rename(ring / "b.pcrec")
        terminal.wait_for("ENDED", "3 min 30 s")

    def test_damage_is_shown_and_what_follows_it_is_too(self):
        terminal, pipe = self.piped()
        chunks = self.kiosk_by_minute()
        pipe.write(chunks[0])
        terminal.wait_for("mapview")
        pipe.write(b"x" * len(chunks[1]) + b"".join(chunks[2:]))
        terminal.wait_for("ENDED  damaged", "3 min 30 s")
        terminal.press("g", "90s", "Enter")
        self.assertNotIn("%", terminal.wait_for("PAUSED", "The recording is damaged here"))
        terminal.press("q")
        self.assertIn("is damaged: skipped", terminal.assert_restored(3))

    def test_of_an_endless_pipe_only_the_newest_part_is_kept(self):
        terminal, pipe = self.piped()
        recording = KIOSK.read_bytes()
        pipe.write(recording)
        terminal.wait_for("3 min 30 s")
        # Zeros before a run are what a power cut leaves, and cost the reader next to nothing.
        other = (FIXTURES / "power.pcrec").read_bytes()
        for _ in range(500):
            pipe.write(bytes(256 << 10) + other)
        pipe.close()
        terminal.wait_for("cycles", without="run 2 of 2")
        self.assertTrue(0 < temporary_bytes(pid_of_top(terminal)) < 80 << 20)  # of 125 MiB

    def machine(self):
        tree = self.tree()
        self.gpu = Gpu(tree)
        self.process = Process(tree, 1201, "kiosk").open(20, self.gpu, self.fdinfo(0))
        return tree

    def fdinfo(self, busy_ns):
        return self.gpu.fdinfo(5, {"drm-engine-gfx": f"{busy_ns} ns"})

    def work(self, recorder, share, seconds):
        """Keeps the client busy, and returns when the recorder has written that."""
        for _ in range(2 * seconds):
            self.busy_ns = getattr(self, "busy_ns", 0) + round(share * 500 * MS)
            self.process.update(20, self.fdinfo(self.busy_ns), in_place=True)
            recorder.step(500 * MS)

    def wait_for_share(self, terminal, text, *more):
        return terminal.wait_until(
            lambda screen: cell(screen, "Busy", "PID", "kiosk") == text
            and all(words in screen for words in more), f"{text} and {more}")

    def test_it_follows_a_ring_as_it_rotates_and_as_the_recorder_restarts(self):
        tree, ring = self.machine(), self.dir / "ring"
        tree.file("sys/noise", "")
        args = "--root", tree.path, "-s", "gpu", "-f", "/sys/noise", "-i", "500ms", "--ring", "1M"
        recorder = SteppedRecorder(self, *args, output=ring)
        self.work(recorder, 0.25, 3)
        terminal = self.top(ring)
        self.wait_for_share(terminal, "25.0 %")
        terminal.press("Space")
        first = min(ring.iterdir())
        while first.exists():
            tree.file("sys/noise", os.urandom(40_000).hex())
            self.work(recorder, 0.5, 1)
        tree.file("sys/noise", "")
        self.work(recorder, 0.5, 3)
        self.wait_for_share(terminal, "50.0 %", "PAUSED")
        terminal.press("l")
        recorder.stop()
        terminal.wait_for("ENDED")
        recorder = SteppedRecorder(self, *args, output=ring)
        self.work(recorder, 0.75, 3)
        self.wait_for_share(terminal, "75.0 %", "run 2 of 2")
        terminal.press("{")
        self.wait_for_share(terminal, "50.0 %", "run 1 of 2")

    def test_it_follows_a_file_and_saves_what_the_recording_gives_later(self):
        recorder = SteppedRecorder(self, "--root", self.machine().path, "-s", "gpu", "-i", "500ms")
        self.work(recorder, 0.25, 3)
        terminal = self.top(recorder.path)
        self.wait_for_share(terminal, "25.0 %")
        self.work(recorder, 0.6, 4)
        self.wait_for_share(terminal, "60.0 %")
        terminal.wait_until(lambda screen: re.search(r"testhost  [67]", screen), "the last second")
        terminal.press("w")
        saved = re.search(r"as (top-\S+)", terminal.wait_for("saved"))[1]
        terminal.press("g", "2s", "Enter")
        self.wait_for_share(terminal, "25.0 %", "PAUSED")
        query = f"SELECT t_ns, utilization FROM gpu_usage WHERE t_ns < {5 * SECOND}"
        self.assertEqual(self.rows(query, saved), self.rows(query, recorder.stop()))
        self.assertEqual(len(self.rows(query, saved)), 10)
        self.assertEqual((self.dir / saved).stat().st_mode & 0o777, 0o600)

    def beside_a_recorder(self, script):
        """A copy of pcap-an, in a folder where pcap-rec is this script."""
        shutil.copy(AN, self.dir)
        (self.dir / "pcap-rec").write_text(f"#!/bin/sh\n{script}\n")
        (self.dir / "pcap-rec").chmod(0o755)
        return self.dir / "pcap-an"

    def test_without_an_input_it_starts_the_recorder_and_stops_it(self):
        copy = self.beside_a_recorder(
            f'echo $$ >pid; exec {shell_words(REC, "--root", self.machine().path)} "$@"')
        terminal = Terminal(self, shell_words(copy, "top"))
        self.assertNotIn("breaks off", self.wait_for_share(terminal, "0 %", "LIVE", "testhost"))
        terminal.press("q")
        terminal.assert_restored()
        self.assertFalse(Path("/proc", (self.dir / "pid").read_text().strip()).exists())

    def test_a_recorder_that_fails_is_heard(self):
        done = self.run_program(self.beside_a_recorder("echo 'pcap-rec: no luck' >&2; exit 2"),
                                "top", "--once", status=2)
        self.assertIn("pcap-rec: no luck", done.stderr)

    def test_ctrl_c_on_a_pipeline_leaves_the_last_screen(self):
        terminal = Terminal(self, shell_words(REC, "--root", self.machine().path, "-o", "-")
                            + " | " + shell_words(AN, "top", "-"), lines=40)
        self.assertNotIn("Ctrl-C stops", self.wait_for_share(terminal, "0 %", "LIVE"))
        terminal.press("C-c")
        wait_for(lambda: "exit " in terminal.screen(), "the end")
        screen = terminal.assert_restored()
        self.assertEqual(cell(screen, "Busy", "PID", "kiosk"), "0 %")
        self.assertNotIn("Broken pipe", screen)

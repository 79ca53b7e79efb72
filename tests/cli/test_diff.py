"""pcap-an diff: each rule of docs/gates.md, on synthetic recordings with known loads."""
import json
import re

from tests.benchmark_run import MIB, Phase, benchmark_run
from tests.frame_loop import FrameLoops, frame_loop
from tests.mali import T860, Text
from tests.support import FIXTURES, SECOND, Case

PASS, FAIL, UNUSABLE, NOT_COMPARABLE = 0, 1, 2, 3


def game(share, **options):
    return Phase({"game": share}, **options)


class Diff(Case):
    def make(self, phases, **options):
        if isinstance(phases, (str, FrameLoops)):
            return self.write(str(phases))
        if not isinstance(phases, (Phase, list)):
            return phases
        return self.write(benchmark_run(*phases if isinstance(phases, list) else [phases],
                                        **options))

    def gate(self, status, *runs, options=(), percent="10", says=None):
        """Runs diff and expects `status`. The last of `runs` is the new one, with other pids."""
        bases = [word for base in runs[:-1] for word in ("--base", self.make(base))]
        threshold = ["--fail-over", percent] if percent else []
        done = self.an("diff", *bases, self.make(runs[-1], first_pid=700), *threshold, *options,
                       status=None)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        if says:
            self.assertRegex(done.stdout + done.stderr, says)
        return done.stdout

    def test_only_a_rise_beyond_the_threshold_fails(self):
        self.gate(PASS, game(.5), game(.5))
        self.gate(PASS, game(.5), game(.55))
        self.gate(FAIL, game(.5), game(.551), says=r"game/render +gpu_busy_ns +5 s +5.51 s "
                                                   r"+\+10.2 % +FAIL")
        self.gate(PASS, game(.5), game(.2), says="-60.0 % +ok")
        self.gate(PASS, game(.5), game(.5), percent="0")
        self.gate(FAIL, game(.5), game(.52), percent=" 2.5 %")
        for percent in ("ten", "-1", "2,5", "nan", "inf", "%"):
            self.gate(UNUSABLE, game(.5), game(.5), percent=percent, says="percentage")

    def test_without_a_threshold_changes_are_shown_but_not_gated(self):
        out = self.gate(PASS, game(.2), game(.4), percent=None,
                        says=r"gpu_utilization +20.0 % +40.0 % +\+100.0 %")
        self.assertNotIn("FAIL", out)

    def test_there_is_no_verdict_where_the_baselines_vary_too_much(self):
        noisy, steady = [game(.4), game(.5), game(.6)], [game(.49), game(.5), game(.51)]
        self.gate(NOT_COMPARABLE, *noisy, game(.65), says="40.0 % .*vary too much")
        self.gate(NOT_COMPARABLE, *noisy, game(.5))
        # Chance allows 5 x 2 % x sqrt(1 + 1/3).
        self.gate(FAIL, *steady, game(.56), says="could be seen in every cost is 11.5 %")
        self.gate(NOT_COMPARABLE, *steady, game(.555))
        self.gate(NOT_COMPARABLE, *steady, game(.54))
        self.gate(PASS, *steady, game(.5))

    def test_more_baselines_make_the_gate_sharper(self):
        runs = [self.make(game(share)) for share in (.5, .49, .51) * 4]
        seen = [json.loads(self.gate(status, *runs[:count], game(.53), percent="3",
                                     options=["--json"]))["smallest_rise"]
                for count, status in ((3, NOT_COMPARABLE), (6, NOT_COMPARABLE), (12, FAIL))]
        # Student's t for 5 and 11 degrees of freedom is 3.365 and 2.718.
        for found, expected in zip(seen, (.1155, .0650, .0482)):
            self.assertAlmostEqual(found, expected, 3)

    def test_one_stray_baseline_is_named_and_set_aside(self):
        good = [game(.5), game(.502), game(.498)]
        for share, change in ((.65, r"\+30.0 %"), (.25, "-50.0 %")):
            stray = self.make(game(share))
            self.gate(FAIL, stray, *good, game(.56), says=f"{stray} is a stray .*{change}")
            self.gate(PASS, *good[:2], stray, game(.5))
        self.gate(NOT_COMPARABLE, *good, game(.65), game(.66), game(.62))
        self.gate(NOT_COMPARABLE, game(.5), game(.65), game(.62))

    def test_each_run_in_a_folder_is_a_baseline(self):
        folder = self.dir / "good"
        folder.mkdir()
        for number, job_ms in enumerate((8, 8, 12, 8)):
            self.an("pack", self.make(frame_loop(2, job_ms=job_ms)), "-o",
                    folder / f"{number}.pcrec")
        self.gate(PASS, folder, frame_loop(2), says=r"good \(run [0-9a-f]{8}.*\) is a stray")
        out = self.gate(FAIL, folder, frame_loop(2), frame_loop(2, job_ms=9), options=["--json"])
        self.assertEqual(len(json.loads(out)["baselines"]), 5)
        self.gate(PASS, folder, frame_loop(2, job_ms=9), options=["--run", "3"])
        self.gate(UNUSABLE, folder, folder / "2.pcrec", says="among the baselines")
        (self.dir / "none").mkdir()
        self.gate(UNUSABLE, self.dir / "none", frame_loop(2))

    def test_real_cycles_are_gated_in_place_of_time(self):
        def mali(mhz, job_ms):
            return frame_loop(2, job_ms=job_ms, mhz=mhz, driver="panfrost")
        self.gate(FAIL, mali(400, 8), mali(800, 8),
                  says=r"gpu_cycles / work +3.2 M +6.4 M +\+100.0 % +400 -> 800 MHz +FAIL")
        self.gate(PASS, mali(400, 8), mali(200, 16), says=r"device_cycles / work .* ok")
        self.gate(NOT_COMPARABLE, mali(400, 8), mali(200, 16), options=["--metric", "*_busy_ns"])
        no_cycles = re.sub(r"drm-cycles-render", "other", mali(400, 8))
        self.gate(FAIL, no_cycles, mali(400, 10), says="gpu_busy_ns / work .*FAIL")
        self.gate(PASS, no_cycles, mali(400, 8))

    def test_the_ticks_of_xe_are_not_cycles(self):
        query = "SELECT metric, value FROM summary WHERE metric LIKE '%cycles' ORDER BY 1"
        self.assertEqual(self.rows(query, self.make(frame_loop(2, driver="panfrost"))),
                         [("device_cycles", 32e7), ("gpu_cycles", 32e7)])
        self.assertEqual(self.rows(query, self.make("".join(
            f"@sample {s}s\n@fdinfo 7 game\ndrm-driver: xe\ndrm-client-id: 1\n"
            f"drm-cycles-rcs: {s * 9600000}\ndrm-total-cycles-rcs: {s * 19200000}\n"
            for s in range(4)))), [])

    def test_a_time_gets_no_verdict_that_the_clock_could_explain(self):
        def run(mhz, job_ms, frame_ms=20):
            return frame_loop(2, frame_ms, job_ms, mhz=mhz)
        self.gate(NOT_COMPARABLE, run(400, 8), run(800, 8), says="400 -> 800 MHz .*the clock")
        self.gate(NOT_COMPARABLE, run(400, 8), run(200, 16))
        self.gate(FAIL, run(400, 8), run(320, 12))
        self.gate(PASS, run(400, 8), run(800, 4))
        self.gate(PASS, run(400, 8), run(410, 8))
        self.gate(NOT_COMPARABLE, run(400, 20), run(200, 40, 40), says="duration_ns.*the clock")
        self.gate(FAIL, run(400, 8), run(200, 16, 40), says="duration_ns.*FAIL")

    def test_work_after_the_last_reading_can_prevent_a_verdict(self):
        def run(seconds, **options):
            return frame_loop(seconds, 10, 5, exits=True, work=False, **options)
        # Both are read for 200 ms, although the second is 38 % longer.
        self.gate(NOT_COMPARABLE, run(.21), run(.29))
        self.gate(NOT_COMPARABLE, run(.31, wait_ms=8000), run(.39, wait_ms=8000),
                  says="not known would decide it")
        self.gate(PASS, run(5.01), run(5.09))

    def test_a_suite_of_programs_has_rows_only_where_each_ran(self):
        def suite(count, intruder=None):
            recording = FrameLoops()
            for number in range(count):
                recording.mark(f"test{number}")
                recording.play(3, exits=True, comm=f"prog{number}", work=False)
                recording.play(1, job_ms=8 * (number == intruder), exits=True, work=False,
                               comm="prog0" if number == intruder else f"idle{number}")
            return self.write(str(recording))
        few, more, many = (self.value("SELECT count(*) FROM summary", suite(count))
                           for count in (2, 4, 6))
        self.assertEqual(many - more, more - few)
        self.gate(PASS, suite(3), suite(3))
        self.gate(FAIL, suite(3), suite(3, intruder=2),
                  says=r"Phase test2(.|\n)*prog0/render +gpu_busy_ns +0 ns .*FAIL")
        self.gate(NOT_COMPARABLE, suite(3), suite(2), options=["--metric", "prog0/*"],
                  says="phase missing in the new run")

    def test_costs_that_are_small_in_every_run_are_ignored(self):
        def beside(share):
            return Phase({"game": .5, "clock": share})
        self.gate(PASS, beside(.001), beside(.005))
        self.gate(PASS, beside(.001), game(.5))
        self.gate(PASS, game(.5), beside(.001))
        self.gate(PASS, game(.001), game(.003))
        self.gate(FAIL, beside(.001), beside(.02))
        self.gate(FAIL, beside(0), beside(.02))

    def test_a_short_benchmark_in_a_long_job_is_still_gated(self):
        def job(share, desktop=0):
            return [Phase({"desktop": desktop}, seconds=900), game(share)]
        self.gate(FAIL, job(.5), job(.7), says="game/render .*FAIL")
        self.gate(PASS, job(.5), job(.5, desktop=.0003))
        self.gate(FAIL, job(.5, .05), job(.7, .05), options=["--metric", "game/*"])

    def test_many_small_processes_add_up(self):
        crowd = Phase({"game": .3} | {f"helper{n}": .008 for n in range(10)})
        self.gate(FAIL, game(.3), crowd, says="i915/render +device_busy_ns .*FAIL")

    def test_a_new_process_fails_and_a_missing_one_is_not_comparable(self):
        both = Phase({"game": .5, "miner": .03})
        self.gate(FAIL, game(.5), both, says="miner/render .*FAIL: new")
        self.gate(NOT_COMPARABLE, both, game(.5), says="miner/render .*missing in the new run")
        self.gate(NOT_COMPARABLE, both, game(.5), both, says="missing in a baseline")
        self.gate(NOT_COMPARABLE, game(.5), game(0), says="none of the gated work")
        self.gate(NOT_COMPARABLE, both, Phase({"game": 0, "miner": .03}),
                  options=["--metric", "game/*"], says="none of the gated work")

    def test_a_renamed_process_is_no_regression(self):
        self.gate(NOT_COMPARABLE, game(.5), Phase({"game-2": .5}), says="missing in a baseline")
        self.gate(FAIL, game(.5), Phase({"game-2": .6}), says="i915/render .*FAIL")

    def test_peak_memory_is_not_divided_by_work(self):
        def using(size, work):
            return game(.5, seconds=work / 10, memory={"game": size * MIB}, work=work)
        self.gate(FAIL, using(100, 50), using(120, 100), says="game/vram .*FAIL")
        self.gate(PASS, using(100, 100), using(100, 50))
        self.gate(PASS, using(1, 100), using(3, 100))

    def test_each_phase_is_gated(self):
        base = [game(.6, name="load"), game(.2, name="play")]
        out = self.gate(FAIL, base, [game(.5, name="load"), game(.3, name="play")])
        self.assertEqual(re.findall(r"^(?:Whole run|Phase \w+)", out, re.M),
                         ["Whole run", "Phase load", "Phase play"])
        self.assertNotIn("FAIL", out.split("Phase play")[0])
        renamed = [game(.6, name="load"), game(.2, name="quit")]
        self.gate(NOT_COMPARABLE, base, renamed, says="phase missing in the new run")
        self.gate(NOT_COMPARABLE, [game(.5), game(0, name="idle")], [game(.5), game(0)])

    def test_a_phase_of_one_millisecond_is_ignored(self):
        def run():
            return self.write(benchmark_run(game(.5, name="play")) + "".join(
                f'@sample {time} run\n@mark phase "{name}"\n'
                for time, name in (("10.1s", "stop"), ("10.101s", "play")))
                + "@sample 10.2s\n")
        self.gate(PASS, run(), run())

    def test_a_saturated_benchmark_needs_work_to_be_compared(self):
        self.gate(FAIL, game(1, work=1000), game(1, work=833), says="10 ms +12 ms")
        self.gate(PASS, game(1, work=833), game(1, work=1000))
        self.gate(NOT_COMPARABLE, game(1), game(1), says="saturated in both runs")
        self.gate(NOT_COMPARABLE, game(1), game(1, seconds=12))
        self.gate(NOT_COMPARABLE, game(.85), game(.92), says="saturated while it worked")
        self.gate(FAIL, game(.5), game(1))
        self.gate(PASS, game(1), game(.5))
        self.gate(PASS, game(.5), game(1, seconds=5))
        self.gate(NOT_COMPARABLE, game(1), game(1), options=["--metric", "gpu_utilization"])

    def test_saturation_is_noticed_after_a_long_idle_start(self):
        def run(idle=10, share=1, seconds=10, name=None, work=None):
            return [game(0, seconds=idle, name=name), game(share, seconds=seconds, work=work)]
        self.gate(NOT_COMPARABLE, run(), run(), says="saturated while it worked")
        self.gate(NOT_COMPARABLE, run(), run(idle=4))
        self.gate(NOT_COMPARABLE, run(name="all"), run(name="all"),
                  says="Phase all(.|\n)*saturated while it worked")
        self.gate(FAIL, run(), run(seconds=12))
        self.gate(PASS, run(), run(seconds=8))
        self.gate(PASS, run(share=.8), run(share=.8))
        self.gate(PASS, run(work=100), run(work=100))
        burst = [game(.4), game(1, seconds=2)]
        self.gate(PASS, burst, burst)

    def test_an_engine_saturated_by_two_processes_is_not_comparable(self):
        self.gate(NOT_COMPARABLE, Phase({"a": .5, "b": .5}), Phase({"a": .4, "b": .6}),
                  options=["--metric", "b/*"])

    def test_the_same_load_for_a_different_duration_is_not_comparable(self):
        self.gate(NOT_COMPARABLE, game(.5), game(.5, seconds=20), says="durations differ")
        self.gate(NOT_COMPARABLE, game(.5), game(.51, seconds=5))
        self.gate(PASS, game(.5), game(.5, seconds=10.5))
        self.gate(PASS, game(.4), game(.8, seconds=5))
        self.gate(PASS, game(.4), game(.2, seconds=20))
        self.gate(FAIL, game(.4), game(.6, seconds=20))
        self.gate(PASS, game(.5, work=100), game(.5, seconds=20, work=200))

    def test_work_in_only_one_of_the_runs_is_not_comparable(self):
        self.gate(NOT_COMPARABLE, game(.5, work=100), game(.5), says="no --work in the new run")
        self.gate(NOT_COMPARABLE, game(.5), game(.5, work=100), says="no --work in a baseline")
        self.gate(NOT_COMPARABLE, game(.5, work=100), game(.5, work=0))

    def test_whole_run_allows_for_the_mix_of_work(self):
        def run(cheap, dear, lead_in=.5):
            return [game(lead_in), game(.1, name="cheap", work=100 * cheap, seconds=cheap),
                    game(.8, name="dear", work=10 * dear, seconds=dear)]
        self.gate(PASS, run(20, 5), run(5, 10))
        self.gate(FAIL, run(20, 5), run(5, 10, lead_in=.8))

    def test_a_longer_phase_without_work_is_no_regression(self):
        def run(seconds):
            return [Phase({"desktop": .05}, name="load", seconds=seconds),
                    Phase({"desktop": .05, "game": .5}, name="draw", work=100)]
        self.gate(NOT_COMPARABLE, run(5), run(10), says="durations differ")

    def test_a_gpu_that_reports_no_usage_is_not_comparable(self):
        run = self.write(benchmark_run(Phase({"desktop": .05})).replace(
            "@fdinfo", "@fdinfo 9 game\ndrm-driver: nouveau\ndrm-client-id: 1\n@fdinfo"))
        self.gate(NOT_COMPARABLE, run, run, says=r"game/\? +gpu_busy_ns +unknown")
        self.gate(PASS, run, run, options=["--metric", "desktop/*"])

    def test_unreadable_processes_make_only_the_device_total_not_comparable(self):
        run = self.write(benchmark_run(game(.5)).replace(
            "@fdinfo", '@note scan "unreadable: 80\\n"\n@fdinfo', 1))
        self.gate(NOT_COMPARABLE, run, run, says="only the device's totals.*--metric")
        self.gate(PASS, run, run, options=["--metric", "game/*"])

    def test_mali_counters(self):
        def run(*shares):
            text = Text(T860, hz=10**8)
            for second, share in enumerate(shares, 1):
                # A dump that equals the one before is stale, so the fragment queue's count varies.
                counts = {("jm", 0, 6): round(share * 1e8), ("jm", 0, 10): second}
                text.frame(second * SECOND).dump(T860.dump(lambda *at: counts.get(at, 0)))
            return self.write(str(text))
        self.gate(FAIL, run(.5, .5), run(.6, .6), says="gpu_cycles +mali_total +100 M +120 M")
        self.assertNotIn("unknown", self.gate(PASS, run(.5, .5), run(.5, .5)))
        self.gate(NOT_COMPARABLE, run(1, 1), run(1, 1), says="saturated in both")
        self.gate(NOT_COMPARABLE, run(0, 0, 1, 1), run(0, 0, 1, 1), says="saturated while")

    def test_pcie_traffic(self):
        whole, multiplexed = FIXTURES / "backup.pcrec", FIXTURES / "skylake.pcrec"
        moved = self.value("SELECT sum(bytes) FROM pcie_die_bandwidth "
                           "WHERE die = 1 AND direction = 'inbound_read'", whole)
        self.gate(PASS, whole, whole, says=f"die1/inbound_read +pcie_bytes +{moved / 1e9:.4g} GB")
        self.gate(NOT_COMPARABLE, multiplexed, multiplexed, says="under 95 %")

    def test_unmeasured_time_prevents_a_verdict_if_it_is_long_or_decisive(self):
        def blind(seconds, share=.5):
            return [game(share, seconds=40), game(None, seconds=seconds),
                    game(share, seconds=20 - seconds)]

        def make(phases):
            return self.make(phases, driver="panfrost", engine="fragment")
        whole = make(game(.5, seconds=60))
        self.gate(NOT_COMPARABLE, whole, make(blind(6)), says="under 95 % of the new run")
        self.gate(NOT_COMPARABLE, make(blind(6)), whole, says="under 95 % of a baseline")
        self.gate(PASS, whole, make(blind(1)))
        self.gate(NOT_COMPARABLE, whole, make(blind(2, .56)), says="would decide it")
        self.gate(NOT_COMPARABLE, whole, make(game(None, seconds=60)))
        self.gate(NOT_COMPARABLE, make(game(None)), make(game(None)), says="--enable-profiling")

    def test_metric_globs(self):
        base, new = Phase({"game": .3, "ui": .1}), Phase({"game": .3, "ui": .2})
        for glob, status in (("game/*", PASS), ("ui/render", FAIL), ("gpu_busy_ns", FAIL),
                             ("game/*:gpu_busy_ns", PASS), ("gpu_utilization", FAIL), ("*", FAIL),
                             ("gmae/*", NOT_COMPARABLE), ("pcie_*", NOT_COMPARABLE)):
            self.gate(status, base, new, options=["--metric", glob])
        self.gate(NOT_COMPARABLE, base, base, options=["--metric", "game/*", "--metric", "nil"],
                  says="nil matches no")
        self.gate(PASS, game(.4), game(.8, seconds=5), options=["--metric", "game/*"])

    def test_a_glob_with_a_name_that_the_kernel_cut_short_gets_a_hint(self):
        run = Phase({"glmark2-es2-way": .5})
        for glob in ("glmark2-es2-wayland/*", "glmark2-es2-wayland*"):
            self.gate(NOT_COMPARABLE, run, run, options=["--metric", glob],
                      says=r"15 characters.*'glmark2-es2-way/\*'")

    def test_time_for_each_unit_of_work_is_a_cost(self):
        base, slower = game(.5, work=100), game(.25, work=100, seconds=20)
        self.gate(FAIL, base, slower, says="duration_ns / work +100 ms +200 ms .*FAIL")
        self.gate(FAIL, base, slower, options=["--metric", "duration_ns"])
        self.gate(PASS, base, slower, options=["--metric", "game/*"])

    def test_time_outside_the_phases_with_work_is_no_cost(self):
        def run(seconds):
            return [game(0, seconds=seconds), game(.5, name="draw", work=100)]
        self.gate(PASS, run(5), run(20))

    def test_work_alone_does_not_pass_a_run_without_a_gpu(self):
        run = Phase({}, work=100)
        self.gate(NOT_COMPARABLE, run, run, says="no cost to gate")

    def test_the_recorders_overhead_never_fails(self):
        def costing(ns):
            return self.write("@sample 0s run\n@clock clock 0 0 0 0\n" + benchmark_run(game(.5))
                              + f"@sample 10s run\n@clock clock {10**10} {10**10} 0 {ns}\n")
        self.gate(PASS, costing(10**7), costing(10**9), says=r"recorder_cpu_ns +10 ms +1 s")
        self.gate(NOT_COMPARABLE, costing(10**7), costing(10**9),
                  options=["--metric", "recorder*"], says="no cost to gate")

    def test_damaged_unfinished_or_empty_recordings_never_pass(self):
        good = self.new_name(".pcrec")
        self.an("pack", self.make(game(.5, seconds=70)), "-o", good)
        data = good.read_bytes()
        middle = len(data) - 60
        unsound = [self.write(data[:-1]),
                   self.write(data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1:]),
                   self.write("@sample 0s\n"), self.write("@sample 0s\n@sample 70s\n")]
        self.gate(PASS, good, good)
        for bad in unsound:
            self.gate(NOT_COMPARABLE, good, bad)
            self.gate(NOT_COMPARABLE, bad, good)
            self.gate(NOT_COMPARABLE, bad, bad)
        self.gate(NOT_COMPARABLE, good, unsound[0], percent=None)
        self.gate(UNUSABLE, good, self.write(""))

    def test_inputs_with_several_runs(self):
        database = self.dir / "runs.db"
        for share in (.3, .5):
            self.an("import", self.make(game(share)), "-o", database)
        self.gate(UNUSABLE, database, game(.5), says="--run")
        self.gate(FAIL, database, game(.5), options=["--run", "1"])
        self.gate(PASS, database, game(.5), options=["--run", "2"])
        self.gate(FAIL, database, database, options=["--run", "1,2"])
        self.gate(UNUSABLE, database, database, options=["--run", "2"], says="with itself")
        self.gate(PASS, database, database, options=["--run", "2, 1"])
        self.gate(UNUSABLE, database, game(.5), options=["--run", "3"], says="--run 3")
        self.gate(UNUSABLE, database, database, options=["--run", "2,1,2"], says="too many")

    def test_run_option_is_checked_even_if_each_input_has_one_run(self):
        self.gate(PASS, game(.5), game(.5), options=["--run", "1"])
        self.gate(UNUSABLE, game(.5), game(.5), options=["--run", "7"], says="--run 7")
        self.gate(UNUSABLE, game(.5), game(.5), options=["--run", "1,2"], says="too many")

    def test_several_files_after_one_base_option_are_refused(self):
        self.gate(UNUSABLE, game(.5), game(.5), options=[self.make(game(.4))], says="own --base")

"""The findings about GPU processes: each fires on planted faults, and not on their look-alikes.

All recordings are synthetic. A test plants many processes in one, each named after its case.
"""
import itertools
import math
import random

from tests.gpu_text import Recording
from tests.planted_report import ReportCase, at
from tests.support import SECOND

RULES = ("memory_growing", "memory_evicted", "gpu_stalled", "work_stopped")


def planted(programs, seconds, step=1, driver="testgpu", status=None):
    """Each program is a dict of constants or functions of the time in seconds.

    `busy` is the share of the interval that starts then, or None if the driver prints no busy time.
    `vram`, `gtt`, `active` and `shared` are in MiB. It lives from `start` to `end`.
    """
    recording = Recording(round(step * SECOND))
    device, busy_ns = recording.device(driver), {}
    for sample in range(round(seconds / step) + 1):
        t = round(sample * step, 6)
        if sample:
            recording.sample()
        if status:
            device.status(status(t))
        for pid, (name, program) in enumerate(programs.items(), 100):
            if not program.get("start", 0) <= t <= program.get("end", seconds):
                if (pid, 3) in recording.holders:
                    recording.exit(pid)
                continue
            if pid not in busy_ns:
                recording.process(pid, name, started_s=t or -100)
                recording.hold(pid, 3, device)
                busy_ns[pid] = 0
            busy = at(program.get("busy", 0.03), t)
            keys = {} if busy is None else {"drm-engine-gfx": f"{busy_ns[pid]} ns"}
            for key, figure in (("resident-vram", "vram"), ("resident-gtt", "gtt"),
                                ("active-vram", "active"), ("shared-vram", "shared")):
                if figure in program:
                    keys[f"drm-{key}"] = f"{int(at(program[figure], t) * 1024)} KiB"
            recording.read(pid, 3, pid, keys)
            busy_ns[pid] += round((busy or 0) * step * SECOND)
    return str(recording)


def ramp(start, end, gain, base=200):
    return lambda t: base + gain * min(max((t - start) / (end - start), 0), 1)


def during(start, end, inside, outside=0):
    return lambda t: inside if start <= t < end else outside


def added(*parts):
    return lambda t: sum(part(t) for part in parts)


def noise(size, seed):
    generator = random.Random(seed)
    return lambda t: generator.uniform(0, size)


def walk(seed):
    generator = random.Random(seed)
    levels = list(itertools.accumulate(generator.gauss(0, 8) for _ in range(123)))
    return lambda t: 1000 + levels[int(t)]


def sawtooth(period, size):
    return lambda t: size * (t % period) / period


def cache(time_constant, size=1000):
    return lambda t: 100 + size * (1 - math.exp(-t / time_constant))


class ProcessCase(ReportCase):
    def judge(self, programs, seconds, *options, **recording):
        """Maps (rule, process) to the finding."""
        path = self.database(self.write(planted(programs, seconds, **recording)))
        findings = self.findings(path, *options)
        if not options:  # the import gathers far less than a report, and must find the same
            columns = ("rule", "subject", "t_ns", "dt_ns", "title", "detail")
            self.assertCountEqual(self.sql(f"SELECT {', '.join(columns)} FROM findings", path),
                                  [{key: row[key] for key in columns} for row in findings])
        return {(finding["rule"], finding["subject"]): finding
                for finding in findings if finding["rule"] in RULES}

    def assertSpans(self, findings, rule, spans, slack=0):
        """Exactly the processes in `spans` have a finding of the rule, from and to those times."""
        self.assertEqual({name for found, name in findings if found == rule}, set(spans))
        for name, (start, end) in spans.items():
            finding = findings[rule, name]
            with self.subTest(name):
                self.assertAlmostEqual(finding["t_ns"] / SECOND, start, delta=slack)
                self.assertAlmostEqual((finding["t_ns"] + finding["dt_ns"]) / SECOND, end,
                                       delta=slack)


class Leaks(ProcessCase):
    def test_a_leak_is_found_wherever_it_lies_and_whatever_follows(self):
        spans = dict(whole=(0, 1200), late=(950, 1200), middle=(300, 700), frozen=(0, 500),
                     killed=(700, 740), stuck=(600, 660))
        extras = dict(frozen=dict(busy=during(0, 500, 0.1)), killed=dict(end=740),
                      stuck=dict(busy=during(0, 660, 0.1)))
        for cover, slack in ((lambda t: 0, 2), (noise(60, 1), 100), (sawtooth(7, 100), 100)):
            programs = {name: dict(vram=added(ramp(*span, 1500), cover), **extras.get(name, {}))
                        for name, span in spans.items()}
            self.assertSpans(self.judge(programs, 1200), "memory_growing", spans, slack)

    def test_a_leak_need_not_be_a_straight_line(self):
        shapes = dict(faster=lambda t: 200 + t * t / 300, stairs=lambda t: 200 + t // 40 * 30,
                      after_loading=added(ramp(0, 60, 2000), ramp(0, 600, 400, 0)),
                      long_teeth=added(ramp(0, 600, 900), sawtooth(75, 300)),
                      large_noise=added(ramp(0, 600, 300), noise(200, 2)))
        findings = self.judge({name: dict(vram=vram) for name, vram in shapes.items()}, 600)
        self.assertEqual(set(findings), {("memory_growing", name) for name in shapes})

    def test_a_leak_and_the_freeze_after_it_are_one_story_in_a_long_run(self):
        hours = 3600
        kiosk = dict(vram=ramp(0, 8 * hours, 2880), busy=during(0, 8 * hours, 0.45))
        findings = self.judge(dict(kiosk=kiosk), 12 * hours, step=20)
        self.assertEqual([rule for rule, _ in findings], ["memory_growing", "work_stopped"])
        self.assertTrue(findings["work_stopped", "kiosk"]["follows"])
        self.assertSpans(findings, "memory_growing", dict(kiosk=(0, 8 * hours)), 60)
        self.assertSpans(findings, "work_stopped", dict(kiosk=(8 * hours, 12 * hours)))
        self.assertIn("6.00 MiB a minute, to about 3.01 GiB",
                      findings["memory_growing", "kiosk"]["detail"])

    def test_one_process_stopping_does_not_follow_from_the_leak_of_another(self):
        findings = self.judge(dict(leak=dict(vram=ramp(0, 100, 900)),
                                   video=dict(busy=during(0, 50, 0.1))), 100)
        self.assertFalse(findings["work_stopped", "video"]["follows"])

    def test_loading_caches_and_pools_are_no_leaks(self):
        shapes = dict(
            level=ramp(400, 490, 1500), last_level=ramp(1160, 1200, 800), startup=ramp(0, 45, 2000),
            levels=added(ramp(200, 230, 400), ramp(500, 530, 400), ramp(800, 830, 400)),
            fast_cache=cache(30), cache=cache(200), slow_cache=cache(900),
            root=lambda t: 100 + 30 * math.sqrt(t), capped_cache=ramp(0, 700, 1000),
            pool=sawtooth(50, 600), slow_pool=sawtooth(250, 600), slowest_pool=sawtooth(700, 600),
            waves=lambda t: 600 + 300 * math.sin(t / 85),
            given_back=lambda t: ramp(200, 600, 900)(t) if t < 700 else 200)
        for cover in (lambda t: 0, noise(20, 3)):
            programs = {name: dict(vram=added(vram, cover)) for name, vram in shapes.items()}
            programs["server"] = dict(start=100, vram=added(ramp(100, 160, 4000), cover),
                                      busy=during(100, 160, 0.1))
            self.assertSpans(self.judge(programs, 1200), "memory_growing", {})

    def test_memory_that_wanders_is_no_leak(self):
        programs = {f"walk{seed}": dict(vram=walk(seed), end=120) for seed in range(60)}
        self.assertSpans(self.judge(programs, 122), "memory_growing", {})


class Pauses(ProcessCase):
    def test_work_that_is_pending_and_makes_no_progress_has_stalled(self):
        spans = dict(brief=(130, 134), across=(175, 185), for_good=(200, 300), always=(0, 300),
                     killed=(70, 90), ever_active=(250, 256))
        programs = {name: dict(busy=during(*span, 0, 0.1), active=during(*span, 32), vram=200)
                    for name, span in spans.items()}
        programs["killed"]["end"] = 90
        programs["ever_active"]["active"] = noise(32, 4)
        findings = self.judge(programs, 300, step=0.5)
        self.assertSpans(findings, "gpu_stalled", spans)
        self.assertSpans(findings, "work_stopped", {})
        self.assertEqual(findings["gpu_stalled", "brief"]["severity"], "fault")
        for name, words in dict(brief="for 4 s. It worked again", killed="before it left").items():
            self.assertIn(words, findings["gpu_stalled", name]["detail"])

    def test_short_stalls_are_found_in_a_long_run_and_counted(self):
        game = dict(busy=lambda t: 0 if 1000 <= t < 1008 or 3010 <= t < 3015 else 0.6, active=16)
        findings = self.judge(dict(game=game), 4000)
        self.assertSpans(findings, "gpu_stalled", dict(game=(1000, 1008)))
        self.assertIn("at least 2 times, for 13 s", findings["gpu_stalled", "game"]["detail"])

    def test_a_window_has_only_its_own_part_of_a_stall(self):
        game = dict(busy=during(70, 200, 0, 0.5), active=16)
        for options, spans in ((("--from", "65s", "--to", "100s"), dict(game=(70, 100))),
                               (("--to", "69s"), {}), (("--from", "201s"), {})):
            self.assertSpans(self.judge(dict(game=game), 240, *options), "gpu_stalled", spans)

    def test_long_jobs_shared_buffers_and_unknown_time_are_no_stalls(self):
        programs = dict(
            long_jobs=dict(busy=lambda t: 8 * (t % 8 == 7), active=64),
            paused_video=dict(busy=during(0, 50, 0.1), active=8, shared=8),
            hiccup=dict(busy=during(40, 41, 0, 0.1), active=16),
            unmeasured=dict(busy=during(30, 90, None, 0.1), active=16),
            compositor=dict(busy=0.05))
        findings = self.judge(programs, 118)
        self.assertEqual(set(findings), {("work_stopped", "paused_video")})
        self.assertEqual(findings["work_stopped", "paused_video"]["severity"], "note")

    def test_shared_buffers_are_pending_work_if_no_other_client_works(self):
        kiosk = dict(busy=during(0, 50, 0.4), active=8, shared=16)
        self.assertSpans(self.judge(dict(kiosk=kiosk), 80), "gpu_stalled", dict(kiosk=(50, 80)))

    def test_a_stall_is_found_on_a_driver_that_counts_a_job_when_it_ends(self):
        programs = dict(briefly=dict(busy=during(0, 185, 0.2), active=during(185, 999, 64)),
                        long=dict(busy=during(0, 50, 0.2), active=64),
                        long_jobs=dict(busy=lambda t: 30 * (t % 30 == 29), active=64))
        findings = self.judge(programs, 200, driver="panfrost")
        self.assertSpans(findings, "gpu_stalled", dict(briefly=(185, 200), long=(50, 200)))

    def test_on_xe_buffers_that_were_always_active_prove_nothing(self):
        programs = dict(compute=dict(busy=during(0, 30, 0.4), active=64),
                        game=dict(busy=during(0, 30, 0.4), active=during(30, 99, 64)))
        self.assertSpans(self.judge(programs, 60, driver="xe"), "gpu_stalled", dict(game=(30, 60)))

    def test_a_gpu_that_suspends_has_no_work_pending(self):
        findings = self.judge(dict(game=dict(busy=during(0, 30, 0.4), active=64)), 60,
                              status=during(35, 99, "suspended", "active"))
        self.assertEqual(set(findings), {("work_stopped", "game")})

    def test_stalls_count_as_checked_only_where_the_driver_tells_active_buffers(self):
        for program, key in ((dict(active=0), "checked"), (dict(vram=1), "not_checked")):
            self.assertIn("GPU stalls", self.report(self.write(planted(dict(a=program), 3)))[key])

    def test_steady_work_that_stops_is_a_note(self):
        programs = dict(
            frozen=dict(busy=during(0, 425, 0.45)), resumed=dict(busy=during(200, 390, 0, 0.1)),
            exits=dict(busy=during(0, 297, 0.1), end=300), faint=dict(busy=during(0, 300, 0.001)),
            brief_pause=dict(busy=during(200, 230, 0, 0.1)), burst=dict(busy=during(50, 54, 0.1)),
            idle=dict(busy=0), periodic=dict(busy=lambda t: 0.1 * (t % 70 < 15)))
        findings = self.judge(programs, 600)
        self.assertSpans(findings, "work_stopped", dict(frozen=(425, 600), resumed=(200, 390)))
        self.assertIn("busy 45.0 % of the time", findings["work_stopped", "frozen"]["detail"])


class Evictions(ProcessCase):
    @staticmethod
    def moving(moved, **more):
        return dict(vram=lambda t: 7600 - moved(t), gtt=lambda t: 500 + moved(t), **more)

    def test_video_memory_that_moves_to_system_memory_was_evicted(self):
        programs = dict(
            for_good=self.moving(during(30, 999, 4096)),
            twice=self.moving(added(during(20, 40, 2048), during(100, 140, 2048))),
            slowly=self.moving(ramp(50, 80, 3420, 0)))
        findings = self.judge(programs, 200)
        self.assertSpans(findings, "memory_evicted",
                         dict(for_good=(30, 200), twice=(100, 140), slowly=(60, 200)), 1)
        self.assertEqual(len(findings), 3)
        self.assertEqual(findings["memory_evicted", "twice"]["severity"], "limit")
        self.assertIn("4.00 GiB of its 7.42 GiB", findings["memory_evicted", "for_good"]["detail"])
        self.assertIn("2 times, for 60 s", findings["memory_evicted", "twice"]["detail"])

    def test_memory_that_is_freed_or_taken_from_an_idle_process_was_not(self):
        programs = dict(
            freed=dict(vram=during(0, 30, 7600, 2000), gtt=500),
            next_level=dict(vram=during(30, 45, 1000, 7600), gtt=during(30, 45, 2000, 500)),
            staging=dict(vram=7600, gtt=during(30, 45, 3000, 500)),
            a_little=self.moving(during(30, 999, 300)),
            minimized=self.moving(during(30, 999, 7000), busy=during(0, 25, 0.5)))
        self.assertSpans(self.judge(programs, 100), "memory_evicted", {})

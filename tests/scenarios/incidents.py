"""Machines on which something breaks, or holds the work back. All of them are synthetic.

Each kind says with `expect` which rules must fire, and when their findings must begin. They were
written from what the rules promise, without a look at their code.
"""
from collections import namedtuple

from tests.scenarios.cards import DOWN, SILENT
from tests.scenarios.curves import during, ramp, sawtooth, steps, value, wander
from tests.scenarios.gpus import CARDS, GIB, INTEL, MIB, SOCS
from tests.scenarios.healthy import PCS, desktop, game, scene
from tests.scenarios.kinds import Kinds

INCIDENTS = Kinds()
Expected = namedtuple("Expected", "rule t slack_s")

# What each driver logs when a job times out and it resets the GPU.
HANGS = dict(
    amdgpu=("amdgpu: ring gfx_0.0.0 timeout, signaled seq=81, emitted seq=83",
            "amdgpu: Process information: process {comm} pid {pid} thread {comm} pid {pid}",
            "amdgpu: GPU reset begin!", "amdgpu: GPU reset(1) succeeded!"),
    i915=("[drm] GPU HANG: ecode 12:1:85dffffb, in {comm} [{pid}]",
          "[drm] Resetting rcs0 for stopped heartbeat on rcs0"),
    xe=("[drm] GT0: Timedout job: seqno=81, lrc_seqno=81, guc_id=2, flags=0x0 in {comm} [{pid}]",),
    panfrost=("gpu sched timeout, js=0, config=0x3300, status=0x8, head=0x4c4b40, tail=0x4c4b40",),
    panthor=("[drm] job timeout",),
    msm=("[drm:recover_worker] *ERROR* 6.3.0.2: hangcheck recover!",
         "[drm:recover_worker] *ERROR* 6.3.0.2: offending task: {comm} ({comm})"))
FAULTS = dict(
    amdgpu="amdgpu: [gfxhub] page fault (src_id:0 ring:24 vmid:3 pasid:32771)",
    panfrost="Unhandled Page fault in AS0 at VA 0x0000000003200000",
    msm="[drm:a6xx_irq] *ERROR* gpu fault ring 0 fence 57b4 status 00E70005")


def kind(shortest_s=40, longest_s=90, **options):
    return INCIDENTS.kind(shortest_s, longest_s, **options)


def expect(m, rule, t, slack_s=3):
    m.expected.append(Expected(rule, t, slack_s))


def midway(m):
    return m.rng.uniform(0.3, 0.6) * m.seconds


def driver_says(m, t, gpu, text):
    m.log(t, f"{'adreno' if gpu.driver == 'msm' else gpu.driver} {gpu.name}: {text}", gpu.name)


def hang(m, t, process):
    for number, text in enumerate(HANGS[process.gpu.driver]):
        driver_says(m, t + number / 100, process.gpu,
                    text.format(comm=process.comm, pid=process.pid))
    expect(m, "device_fault", t)


def leak_until_killed(m, process, start, end):
    """The process's buffers are in system memory, and take all that is left of it."""
    process.memory = ramp(start, end - 3, 200 * MIB, 3.2 * GIB)
    process.rss = 400 * MIB
    m.noise = min(m.noise, 0.03)
    m.other_memory = m.ram - 3.75 * GIB
    m.memory_pressure = during(end - 4, 4, 0.6)
    m.oom_kill(end, process)


# Hangs and crashes

@kind()
def job_timeout(m, pick):
    start = midway(m)
    hang(m, start + 0.5, game(m, desktop(m), stuck=during(start, 0.5, True)))


@kind(drivers=("panfrost", "msm", *CARDS))
def second_timeout_leaves_no_dump(m, pick):
    player, first = game(m, desktop(m)), pick(0.1, 0.3) * m.seconds
    hang(m, first, player)
    m.crash_dump(first + 0.1, player.gpu.name, m.driver)
    hang(m, first + pick(15, 25), player)


@kind(drivers=("panfrost", "msm", *CARDS))
def crash_dump_without_a_line(m, pick):
    when = midway(m)
    m.crash_dump(when, game(m, desktop(m)).gpu.name, m.driver)
    expect(m, "device_fault", when)


@kind(drivers=tuple(FAULTS))
def storm_of_page_faults(m, pick):
    gpu, start = game(m, desktop(m)).gpu, midway(m)
    for number in range(m.rng.randint(1, 40)):
        driver_says(m, start + number / 20, gpu, FAULTS[m.driver])
    expect(m, "device_fault", start)


@kind(drivers=("i915",))
def nvidia_reports_an_xid(m, pick):
    desktop(m)
    card, when = m.card("gpu", best=(4, 16), vendor=0x10de), midway(m)
    m.log(when, f"NVRM: Xid (PCI:{card.address[:-2]}): {m.rng.choice((13, 31, 48, 119))}, "
          "pid=4242, name=python3, Ch 00000008", level=4)
    expect(m, "device_fault", when)


@kind(drivers=("amdgpu",))
def critical_temperature(m, pick):
    gpu, when = game(m, desktop(m, hottest=110)).gpu, midway(m)
    driver_says(m, when, gpu, "amdgpu: ERROR: GPU over temperature range(SW CTF) detected!")
    expect(m, "device_fault", when)


@kind(drivers=("i915", *SOCS))
def frozen_with_work_pending(m, pick):
    start = midway(m)
    game(m, desktop(m), "kiosk", stuck=steps(False, (start, True)))
    expect(m, "gpu_stalled", start)


@kind(drivers=("i915", *SOCS))
def stall_of_some_seconds(m, pick):
    start = midway(m)
    game(m, desktop(m), stuck=during(start, pick(5, 9), True))
    expect(m, "gpu_stalled", start)


@kind(60, 120)
def program_deadlocks(m, pick):
    """It submits nothing more, so all that shows is that its work stopped."""
    start = midway(m)
    game(m, desktop(m), "kiosk", work=steps(scene(m), (start, 0)), cpu=steps(0.3, (start, 0)))
    expect(m, "work_stopped", start)


@kind(100, 140)
def lock_up_and_reboot(m, pick):
    when = round(pick(0.2, 0.4) * m.seconds)
    game(m, desktop(m))
    m.restart(when, 40, clean=False)
    expect(m, "unclean_restart", when)


@kind(100, 140)
def hang_takes_the_machine_down(m, pick):
    when = round(pick(0.2, 0.4) * m.seconds)
    hang(m, when - 4, game(m, desktop(m)))
    m.restart(when, 40, clean=False)
    expect(m, "unclean_restart", when)


# Memory

@kind(60, 200)
def leak_of_3_gib(m, pick):
    game(m, desktop(m), memory=ramp(0, m.seconds, 200 * MIB, 3.2 * GIB))
    expect(m, "memory_growing", 0, 0.1 * m.seconds)


@kind(150, 300)
def leak_late_in_the_run(m, pick):
    start = pick(0.5, 0.7) * m.seconds
    game(m, desktop(m), memory=ramp(start, m.seconds, 300 * MIB, pick(1, 3) * GIB))
    expect(m, "memory_growing", start, 0.1 * m.seconds)


@kind(150, 300)
def leak_and_then_a_freeze(m, pick):
    start, end = 0.2 * m.seconds, pick(0.5, 0.7) * m.seconds
    game(m, desktop(m), "kiosk", memory=ramp(start, end, 200 * MIB, 3 * GIB),
         work=steps(scene(m), (end, 0)))
    expect(m, "memory_growing", start, 0.1 * m.seconds)
    expect(m, "work_stopped", end)


@kind(150, 300)
def leak_under_a_sawtooth(m, pick):
    leaked = ramp(0, m.seconds, 200 * MIB, pick(1, 2) * GIB)
    garbage = sawtooth(m.seconds / pick(6, 15), 0, pick(150, 400) * MIB, pick(0, 1))
    game(m, desktop(m), "browser", memory=lambda t: leaked(t) + garbage(t))
    expect(m, "memory_growing", 0, 0.2 * m.seconds)


@kind(150, 300)
def leak_under_noise(m, pick):
    leaked, noise = ramp(0, m.seconds, 300 * MIB, GIB), wander(m.rng, 0, 200 * MIB, pick(1, 4))
    game(m, desktop(m), memory=lambda t: leaked(t) + noise(t))
    expect(m, "memory_growing", 0, 0.2 * m.seconds)


@kind(150, 300)
def leak_of_a_buffer_for_each_clip(m, pick):
    period = m.seconds / pick(12, 30)
    game(m, desktop(m), "signage", memory=lambda t: (200 + 32 * (t // period)) * MIB)
    expect(m, "memory_growing", 0, 0.2 * m.seconds)


@kind(100, 200, drivers=("i915", "panfrost", "msm"))
def leak_beside_purgeable_buffers(m, pick):
    """The driver's spare buffers shrink as the leak grows, so the total stays level."""
    game(m, desktop(m), memory=GIB, purgeable=ramp(0, m.seconds, 800 * MIB, 0))
    expect(m, "memory_growing", 0, 0.1 * m.seconds)


@kind(90, 150, drivers=("i915", *SOCS))
def leak_ends_in_a_kill(m, pick):
    start, end = 0.1 * m.seconds, pick(0.7, 0.9) * m.seconds
    leak_until_killed(m, game(m, desktop(m), "kiosk"), start, end)
    expect(m, "memory_growing", start, 0.1 * m.seconds)
    expect(m, "out_of_memory", end)


@kind()
def oom_kill_of_a_bystander(m, pick):
    when = midway(m)
    game(m, desktop(m))
    m.oom_kill(when)
    expect(m, "out_of_memory", when)


@kind()
def memory_runs_out_without_a_kill(m, pick):
    start = midway(m)
    m.other_memory = during(start, pick(5, 15), m.ram - 60 * MIB, 0.5 * m.ram)
    m.memory_pressure = during(start, 5, 0.5)
    expect(m, "out_of_memory", start)


@kind(drivers=SOCS)
def cma_runs_out(m, pick):
    when = midway(m)
    game(m, desktop(m), "camera")
    m.cma_free, m.cma_failures = ramp(0, when, 0.5 * m.cma, MIB), steps(0, (when, 3))
    expect(m, "out_of_memory", when)


@kind(drivers=CARDS)
def eviction_of_4_gib(m, pick):
    start = midway(m)
    game(m, desktop(m), memory=7.5 * GIB, evicted=steps(0, (start, 4 * GIB)))
    expect(m, "memory_evicted", start)


@kind(drivers=CARDS)
def newcomer_pushes_a_game_out(m, pick):
    """The game loses its memory over some seconds, and draws far fewer frames until it is back."""
    gpu, start, seconds = desktop(m), midway(m), pick(10, 15)
    game(m, gpu, memory=0.6 * gpu.room, work=during(start, seconds, 0.1, scene(m)),
         evicted=during(start, seconds, ramp(start, start + 3, 0, 0.3 * gpu.room)))
    m.process("ollama", gpu, start=start, end=start + seconds, compute=0.2, memory=0.68 * gpu.room)
    expect(m, "memory_evicted", start, 5)


# Clocks and load

@kind()
def throttled_from_the_start(m, pick):
    game(m, desktop(m, ceiling=pick(0.3, 0.55), throttle="thermal"), work=scene(m, 0.7, 0.9))
    expect(m, "gpu_throttled", 0)


@kind(drivers=SOCS)
def held_at_a_low_clock_without_a_cause(m, pick):
    game(m, desktop(m, setting=pick(0.3, 0.55)), work=scene(m, 0.7, 0.9))
    expect(m, "gpu_throttled", 0)


@kind()
def throttled_at_85_percent_load(m, pick):
    """A program that waits for the display leaves gaps, however slow the GPU is."""
    start, gpu = midway(m), m.gpu(target=0.5)
    gpu.ceiling, gpu.throttle = steps(1, (start, 0.6)), steps(None, (start, "thermal"))
    held = gpu.allowed(0.6)[-1] / gpu.top
    game(m, gpu, work=steps(0.6, (start, pick(0.85, 0.87) * held)))
    expect(m, "gpu_throttled", start, 5)


@kind(drivers=("amdgpu", *INTEL))
def fall_of_15_percent_with_a_cause(m, pick):
    start = midway(m)
    gpu = desktop(m, ceiling=steps(1, (start, 0.85)),
                  throttle=steps(None, (start, m.rng.choice(("power", "thermal", "current")))))
    game(m, gpu, work=scene(m, 0.88, 0.92))
    expect(m, "gpu_throttled", start)


@kind(60, 120, drivers=SOCS)
def heat_takes_one_clock_after_another(m, pick):
    start, end = 0.2 * m.seconds, 0.6 * m.seconds
    game(m, desktop(m, ceiling=ramp(start, end, 1, 0.4), hottest=95), work=scene(m, 0.75, 0.85))
    expect(m, "gpu_throttled", (start + end) / 2, (end - start) / 2)


@kind(drivers=("amdgpu",))
def clock_falls_without_a_cause(m, pick):
    start = midway(m)
    game(m, desktop(m, ceiling=steps(1, (start, 0.78))), work=scene(m, 0.8, 0.85))
    expect(m, "clock_falling", start)


@kind()
def scene_is_too_heavy(m, pick):
    start = midway(m)
    game(m, desktop(m), work=during(start, pick(8, 15), 1.4, scene(m)))
    expect(m, "engine_saturated", start)


@kind(drivers=INTEL)
def one_stream_too_many(m, pick):
    start = midway(m)
    m.process("ffmpeg", desktop(m), video=steps(0.7, (start, 1.3)), work=0.02, cpu=0.3)
    expect(m, "engine_saturated", start)


@kind()
def main_thread_holds_the_frames_back(m, pick):
    """In a crowded scene the main thread cannot keep up, so the GPU gets fewer frames to draw."""
    start, seconds = midway(m), pick(10, 20)
    game(m, desktop(m), cpu=during(start, seconds, 1, 0.55),
         work=during(start, seconds, pick(0.22, 0.32), scene(m, 0.5, 0.6)))
    expect(m, "cpu_bound", start)


@kind()
def loader_thread_starves_the_gpu(m, pick):
    start = midway(m)
    m.process("python3", m.gpu(), compute=steps(scene(m, 0.65, 0.75), (start, pick(0.2, 0.35))),
              cpu=0.2, workers=(steps(0.6, (start, 1)), 0.1), memory=GIB)
    expect(m, "cpu_bound", start)


@kind(drivers=("amdgpu",))
def hidden_work_fills_the_gpu(m, pick):
    start = midway(m)
    m.process("python3", m.gpu(hidden_work=steps(0.3, (start, 1.5)), link=(4, 16)), memory=8 * GIB)
    expect(m, "engine_saturated", start)


# PCIe

@kind(drivers=CARDS)
def gpu_falls_off_the_bus(m, pick):
    when = midway(m)
    game(m, desktop(m, present=steps(True, (when, False))))
    expect(m, "device_lost", when)


@kind(drivers=("i915",))
def idle_gpu_vanishes(m, pick):
    when = midway(m)
    m.card("gpu", best=(4, 16), vendor=0x10de, present=steps(True, (when, False)))
    expect(m, "device_lost", when)


@kind()
def network_card_stops_answering(m, pick):
    when = midway(m)
    m.card("nic", to_host=m.rng.choice((0, 3e8)),
           link=steps(None, (when, m.rng.choice((DOWN, SILENT)))))
    expect(m, "device_lost", when)


@kind()
def disk_is_pulled_while_in_use(m, pick):
    when = midway(m)
    m.card("nvme", to_device=pick(1e6, 1e9), present=steps(True, (when, False)))
    expect(m, "device_lost", when)


@kind()
def idle_disk_goes_after_errors(m, pick):
    when = midway(m)
    m.card("nvme", errors=[(when - 4, "fatal", "SDES", 1)], present=steps(True, (when, False)))
    expect(m, "link_errors", when - 4)
    expect(m, "device_lost", when)


@kind()
def switch_takes_its_busy_disks_with_it(m, pick):
    when = midway(m)
    switch = m.card("switch", best=(4, 16), present=steps(True, (when, False)))
    for _ in range(2):
        m.card("nvme", behind=switch, to_host=5e8)
    expect(m, "device_lost", when)


@kind()
def storm_of_corrected_errors(m, pick):
    start = midway(m)
    m.card("nvme", to_host=5e8,
           errors=[(start + i, "correctable", "BadTLP", m.rng.randint(20, 900)) for i in range(10)])
    expect(m, "link_errors", start)


@kind()
def link_loses_lanes(m, pick):
    when = midway(m)
    m.card(m.rng.choice(("nvme", "nic")), to_host=2e8, link=steps(None, (when, (4, 1))))
    expect(m, "link_degraded", when)


@kind()
def disk_fills_its_link(m, pick):
    start, disk = midway(m), m.card("nvme", best=(3, 4))
    disk.to_host = during(start, pick(8, 15), 2 * disk.capacity, 1e8)
    expect(m, "link_saturated", start)


@kind(drivers=PCS)
def slot_holds_a_disk_back(m, pick):
    disk = m.card("nvme", slot=(3, 2))
    disk.to_host = 2 * disk.capacity
    expect(m, "link_saturated", 0)
    expect(m, "slot_limited", 0)


@kind()
def network_at_its_line_rate(m, pick):
    start, wanted = midway(m), wander(m.rng, 4e9, 5e9)
    m.card("nic", best=(4, 8), to_device=lambda t: value(wanted, t) if t >= start else 1e8)
    expect(m, "network_saturated", start)

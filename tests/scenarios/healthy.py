"""Healthy machines that look like trouble at first sight. All of them are synthetic.

Nothing in them is broken, and all work gets done as fast as its owner wants. They were written
from how real systems behave, without a look at the rules. If one raises a finding, change it only
if it is physically wrong or really unhealthy.
"""
from tests.scenarios.curves import during, every, ramp, sawtooth, settle, steps, value, wander
from tests.scenarios.gpus import CARDS, GIB, INTEL, MIB, SOCS
from tests.scenarios.kinds import Kinds
from tests.scenarios.processes import PANTHOR_WRAP_NS

HEALTHY = Kinds()
kind = HEALTHY.kind
PCS = (*CARDS, "i915")


def desktop(m, work=None, **fields):
    """A GPU with a compositor, which by default draws all the time."""
    gpu = m.gpu(**fields)
    m.process("compositor", gpu, work=wander(m.rng, 0.01, 0.04) if work is None else work,
              memory=90 * MIB, cpu=0.04)
    return gpu


def scene(m, low=0.3, high=0.55):
    """The work of a program that reaches its frame cap."""
    return wander(m.rng, low, high, m.rng.uniform(3, 15))


def game(m, gpu, comm="game", **fields):
    usual = dict(work=scene(m), memory=0.3 * gpu.room, cpu=wander(m.rng, 0.3, 0.6),
                 workers=(0.25, 0.1, 0.03), rss=900 * MIB)
    return m.process(comm, gpu, **usual | fields)


# Work that stops, starts or comes in bursts

@kind()
def idle_desktop(m, pick):
    """Only a clock is redrawn, and a browser with no window in view holds its buffers."""
    gpu = desktop(m, every(pick(10, 60), 1, 0.01))
    m.process("browser", gpu, memory=0.2 * gpu.room, cpu=0.01)


@kind()
def paused_video(m, pick):
    start, seconds = pick(0.2, 0.5) * m.seconds, pick(0.1, 0.6) * m.seconds
    gpu = desktop(m, during(start, seconds, 0, 0.03))
    m.process("mpv", gpu, work=during(start, seconds, 0, pick(0.08, 0.3)), memory=250 * MIB,
              video=during(start, seconds, 0, pick(0.15, 0.5)), cpu=during(start, seconds, 0, 0.15))


@kind()
def screen_blanks(m, pick):
    """The display is switched off, so nobody draws any more."""
    off = pick(0.3, 0.7) * m.seconds
    game(m, desktop(m, steps(0.03, (off, 0))), "kiosk", work=steps(scene(m), (off, 0)),
         cpu=steps(0.3, (off, 0.01)), workers=(0.01,))


@kind(90, 300)
def level_being_loaded(m, pick):
    """Behind a loading screen, a game frees one level and unpacks a larger one from the disk."""
    gpu, start, seconds = desktop(m), pick(0.3, 0.6) * m.seconds, pick(4, 12)
    game(m, gpu, work=during(start, seconds, 0.02, scene(m)), copy=during(start, seconds, 0.3),
         cpu=during(start, seconds, wander(m.rng, 0.75, 1.2, 1), 0.45),
         memory=steps(0.3 * gpu.room, (start, ramp(start, start + seconds, 0.08 * gpu.room,
                                                   pick(0.35, 0.55) * gpu.room))),
         rss=ramp(start, start + seconds, 900 * MIB, 1400 * MIB))
    m.card("nvme", to_host=during(start, seconds, 4e8, 1e5))
    m.io_pressure = during(start, seconds, 0.1)


@kind(40, 180)
def program_starts(m, pick):
    gpu, start, seconds = desktop(m), pick(0.05, 0.5) * m.seconds, pick(3, 12)
    game(m, gpu, start=start, work=steps(0.02, (start + seconds, scene(m))),
         memory=ramp(start, start + seconds, 4 * MIB, 0.4 * gpu.room),
         rss=ramp(start, start + seconds, 30 * MIB, GIB), cpu=during(start, seconds, 0.8, 0.4))


@kind()
def program_quits(m, pick):
    """It stops drawing, saves its state, frees its buffers and exits."""
    gpu, stop, seconds = desktop(m), pick(0.4, 0.8) * m.seconds, pick(1, 6)
    game(m, gpu, end=stop + seconds, work=steps(scene(m), (stop, 0)),
         memory=ramp(stop + seconds / 2, stop + seconds, 0.4 * gpu.room, MIB))


@kind(40, 100)
def short_lived_thumbnailers(m, pick):
    gpu, start = desktop(m), 2
    while start < m.seconds - 8:
        seconds = pick(1.5, 4)
        m.process("thumbnailer", gpu, start=start, end=start + seconds, work=pick(0.1, 0.5),
                  video=0.3, cpu=pick(0.4, 0.9), memory=ramp(start, start + 2, MIB, 150 * MIB))
        start += seconds + pick(1, 5)


@kind(120, 300, INTEL)
def long_compute_jobs(m, pick):
    """Twice a minute, one job runs for seconds, and its time is counted only when it ends."""
    gpu, period, seconds = m.gpu(), pick(25, 40), pick(1.5, 4)
    m.process("analytics", gpu, compute=every(period, seconds, 1.5, start=5), job_s=10,
              memory=0.3 * gpu.room)


@kind()
def requests_come_in_bursts(m, pick):
    gpu, period = m.gpu(), pick(5, 20)
    seconds = period * pick(0.1, 0.4)
    m.process("inference", gpu, compute=every(period, seconds, scene(m, 0.4, 0.8)),
              cpu=every(period, seconds, 0.6, 0.01), memory=0.6 * gpu.room)


@kind(drivers=PCS)
def live_streams_being_transcoded(m, pick):
    """Streams arrive in real time, and together fill three quarters of the video engine."""
    gpu, count = m.gpu(), m.rng.randint(3, 6)
    for _ in range(count):
        m.process("ffmpeg", gpu, video=pick(0.7, 0.8) / count, work=0.02, cpu=0.2, memory=120 * MIB)


@kind(drivers=CARDS)
def work_moves_to_the_other_gpu(m, pick):
    start = pick(0.3, 0.6) * m.seconds
    game(m, desktop(m, driver="i915"), "launcher", work=steps(scene(m), (start, 0)),
         cpu=steps(0.3, (start, 0.01)), workers=(0.01,))
    game(m, m.gpu(sleeps=True), start=start)


# Counters that mislead

@kind(drivers=("panthor",))
def busy_counter_wraps(m, pick):
    game(m, desktop(m), busy_before_s=PANTHOR_WRAP_NS / 1e9 - pick(0.1, 0.3) * m.seconds)


@kind(drivers=("panfrost", "panthor"))
def profiling_is_off(m, pick):
    """The buffers are active, but the driver counts no time."""
    game(m, desktop(m, profiling=False))


@kind(drivers=("amdgpu",))
def rocm_service(m, pick):
    """Its work shows only in the device's own load."""
    gpu = m.gpu(hidden_work=scene(m, 0.3, 0.7), link=(4, 16))
    m.process("python3", gpu, memory=0.7 * gpu.room, cpu=0.4, rss=3 * GIB)


# Clocks, power and heat

@kind()
def frame_cap(m, pick):
    """A heavy game reaches its cap in every frame, with a little room to spare."""
    game(m, desktop(m), work=scene(m, 0.68, 0.8))


@kind(drivers=("amdgpu", *INTEL))
def frame_cap_at_a_low_clock(m, pick):
    """A thrifty governor keeps the GPU nearly always busy, at the lowest clock that will do.
    i915 raises the clock at 95 % busy, and lowers it at 85 %."""
    game(m, desktop(m, target=pick(0.85, 0.95)), work=scene(m, 0.3, 0.45))


@kind()
def governor_follows_a_falling_load(m, pick):
    game(m, desktop(m), work=ramp(0.1 * m.seconds, 0.9 * m.seconds,
                                  pick(0.6, 0.8), pick(0.1, 0.25)))


@kind()
def game_goes_to_its_menu(m, pick):
    """The clock drops at once while the GPU is still warm, and the busy share hardly changes."""
    game(m, desktop(m, hottest=85), work=steps(scene(m, 0.6, 0.75),
                                               (pick(0.4, 0.7) * m.seconds, pick(0.15, 0.3))))


@kind(180, 600)
def warming_up(m, pick):
    game(m, desktop(m, hottest=pick(85, 95)), work=scene(m, 0.65, 0.75))


@kind(120, 400, ("amdgpu",))
def boost_clock_settles(m, pick):
    """A card gives up its last few per cent as it warms up. The game stays at its frame cap."""
    game(m, desktop(m, target=0.6, ceiling=settle(1, pick(0.92, 0.96), 40)),
         work=scene(m, 0.6, 0.7))


@kind(drivers=("amdgpu",))
def throttle_bits_that_mean_nothing(m, pick):
    """RDNA 3 always sets the hot spot's bit, and sets a power bit far below its power limit."""
    game(m, desktop(m, hotspot_bit=True, throttle=every(pick(3, 8), 2, "power", None)),
         work=scene(m, 0.1, 0.45))


@kind(drivers=INTEL)
def power_flag_flickers(m, pick):
    """The flag shows for a moment now and then, while the clock is what the governor asked for."""
    game(m, desktop(m, throttle=every(pick(15, 40), 1, "power", None, start=7)))


@kind(drivers=(*INTEL, *SOCS))
def power_saver_with_light_work(m, pick):
    """On battery, a profile lowers the highest clock. The work never needed that clock."""
    game(m, desktop(m, setting=steps(1, (pick(0.2, 0.6) * m.seconds, 0.6))),
         work=scene(m, 0.1, 0.2))


@kind(drivers=SOCS)
def cooling_takes_an_unused_clock(m, pick):
    """Busy CPUs warm the chip, so the GPU loses its top clock, which it was not using."""
    start = pick(0.2, 0.5) * m.seconds
    m.other_cpu = steps(0.05, (start - 10, 0.7))
    game(m, desktop(m, ceiling=steps(1, (start, 0.9))), work=scene(m, 0.1, 0.22))


# Memory that grows or moves

@kind(120, 900)
def cache_warming(m, pick):
    """A texture cache fills ever more slowly, and is all but full by the middle."""
    gpu, time_constant = desktop(m), pick(0.08, 0.16) * m.seconds
    game(m, gpu, memory=settle(0.1 * gpu.room, pick(0.3, 0.6) * gpu.room, time_constant),
         rss=settle(500 * MIB, 1200 * MIB, time_constant))


@kind(120, 600)
def ring_of_frames_fills(m, pick):
    """A replay buffer grows in a straight line until it is full."""
    gpu = desktop(m)
    game(m, gpu, "replay", memory=ramp(0, pick(0.3, 0.65) * m.seconds, 50 * MIB, 0.4 * gpu.room))


@kind(120, 900)
def garbage_collector_sawtooth(m, pick):
    gpu, period, phase = desktop(m), m.seconds / pick(2.5, 12), pick(0, 1)
    game(m, gpu, "browser", memory=sawtooth(period, 0.1 * gpu.room, 0.3 * gpu.room, phase),
         rss=sawtooth(period, 500 * MIB, 1300 * MIB, phase))


@kind(120, 600)
def tabs_open_and_close(m, pick):
    """The user ends with more tabs than at the start. Each closed tab gives its memory back."""
    gpu, counts = desktop(m), [3, 4, 5, 4, 5, 6, 7, 5, 6]
    times = sorted(pick(0.05, 0.95) * m.seconds for _ in counts)
    tabs = steps(2, *zip(times, counts))
    game(m, gpu, "browser", work=scene(m, 0.02, 0.2), memory=lambda t: (80 + 45 * tabs(t)) * MIB,
         rss=lambda t: (400 + 60 * tabs(t)) * MIB)


@kind(120, 600)
def pool_grows_to_its_largest_batch(m, pick):
    """A caching allocator takes more whenever a request is larger than all before it."""
    gpu, sizes = m.gpu(), [pick(0.1, 0.7) for _ in range(m.seconds + 1)]
    peaks = [max(sizes[:second + 1]) for second in range(len(sizes))]
    m.process("python3", gpu, compute=scene(m), cpu=0.5, memory=lambda t: peaks[int(t)] * gpu.room)


@kind(120, 400, ("i915", "panfrost", "msm"))
def purgeable_buffers_pile_up(m, pick):
    """The driver keeps freed buffers for reuse, and the kernel may drop them at any time."""
    spare = ramp(0, m.seconds, 0, pick(100, 400) * MIB)
    game(m, desktop(m), purgeable=spare, memory=lambda t: 300 * MIB + spare(t))


@kind(180, 900)
def open_world_streaming(m, pick):
    gpu = desktop(m)
    game(m, gpu, memory=wander(m.rng, 0.35 * gpu.room, 0.55 * gpu.room, pick(20, 60)), copy=0.05)


@kind(drivers=CARDS)
def video_memory_nearly_full(m, pick):
    """A server takes nearly all of it at its start, by design."""
    gpu = m.gpu()
    m.process("vllm", gpu, compute=scene(m, 0.2, 0.7), memory=pick(0.9, 0.97) * gpu.room, cpu=0.5)


@kind(drivers=CARDS)
def textures_swapped_through_staging(m, pick):
    """A game frees video memory and fills upload buffers in system memory, while it draws on."""
    gpu, start, seconds = desktop(m), pick(0.3, 0.6) * m.seconds, pick(3, 10)
    game(m, gpu, copy=during(start, seconds, 0.4),
         memory=during(start, seconds, ramp(start, start + seconds, GIB, 4 * GIB), 4 * GIB),
         staging=during(start, seconds, pick(0.5, 1.5) * GIB, 100 * MIB))


@kind(drivers=CARDS)
def idle_model_is_parked(m, pick):
    """A service that has no requests moves its model to pinned system memory, on purpose."""
    gpu, stop = desktop(m), pick(0.3, 0.5) * m.seconds
    m.process("diffusion", gpu, compute=steps(scene(m), (stop, 0)), copy=during(stop + 10, 2, 0.5),
              memory=ramp(stop + 10, stop + 12, 6 * GIB, 300 * MIB),
              staging=ramp(stop + 10, stop + 12, 50 * MIB, 5.7 * GIB))


@kind(120, 600)
def mapped_file_is_read(m, pick):
    """RSS rises with each page of a mapped film. The pages are clean, and so stay available."""
    read = ramp(0, m.seconds, 0, m.seconds * pick(1, 4) * MIB)
    m.process("player", desktop(m), work=0.15, video=0.3, cpu=0.2,
              rss=lambda t: 200 * MIB + read(t))
    m.other_memory = lambda t: 0.15 * m.ram - read(t)


@kind()
def database_takes_most_memory(m, pick):
    """Its buffer pool was sized to leave about a tenth of the memory available."""
    desktop(m)
    m.other_memory = settle(0.6 * m.ram, pick(0.85, 0.9) * m.ram, m.seconds / 8)
    m.memory_pressure = 0.001


@kind(drivers=SOCS)
def page_cache_borrows_cma(m, pick):
    """CmaFree falls to almost nothing. The pages are movable, so no allocation fails."""
    game(m, desktop(m))
    m.cma_free = ramp(0, pick(0.3, 0.7) * m.seconds, 0.8 * m.cma, pick(0, 2) * MIB)


@kind(drivers=SOCS)
def camera_takes_its_buffers(m, pick):
    start = pick(0.2, 0.6) * m.seconds
    game(m, desktop(m), "camera", start=start)
    m.cma_free = steps(0.9 * m.cma, (start, pick(0.1, 0.3) * m.cma))


# Busy CPUs

@kind()
def compile_job_beside_a_light_gpu(m, pick):
    m.process("browser", desktop(m), work=scene(m, 0.03, 0.12), cpu=0.15)
    m.other_cpu = during(pick(0, 0.2) * m.seconds, pick(0.6, 1) * m.seconds, 1.3, 0.03)
    m.other_memory = wander(m.rng, 0.2 * m.ram, 0.6 * m.ram)
    m.io_pressure = 0.03


@kind(drivers=PCS)
def many_threads_each_with_room(m, pick):
    game(m, desktop(m), cpu=wander(m.rng, 0.6, 0.78), workers=(pick(0.4, 0.65),) * 6)


@kind()
def shaders_compile_in_the_background(m, pick):
    """One thread that nothing waits for is busy for a while. The frames keep their pace."""
    game(m, desktop(m), workers=(0.2, during(pick(0.1, 0.4) * m.seconds, pick(8, 25), 1)))


@kind()
def frame_limiter_spins(m, pick):
    """The main thread waits for the time of the next frame in a loop, without sleeping."""
    game(m, desktop(m), "emulator", cpu=1)


# Restarts, sleep and the kernel's log

@kind(150, 400)
def clean_reboot(m, pick):
    gpu, stop = desktop(m), round(pick(0.3, 0.5) * m.seconds)
    game(m, gpu, end=stop - 3)
    game(m, gpu, start=stop + 45, memory=ramp(stop + 45, stop + 50, MIB, 0.3 * gpu.room))
    m.restart(stop, 40)


@kind()
def recorder_is_killed_and_restarted(m, pick):
    game(m, desktop(m))
    m.restart(pick(0.3, 0.6) * m.seconds, pick(2, 10), clean=False, reboot=False)


@kind(120, 400)
def suspend_and_resume(m, pick):
    game(m, desktop(m))
    m.card("nvme", to_device=2e6)
    m.pause(pick(0.2, 0.4) * m.seconds, pick(0.1, 0.4) * m.seconds)


@kind()
def recorder_misses_samples(m, pick):
    game(m, desktop(m))
    for share in 0.2, 0.5, 0.7:
        m.pause(share * m.seconds, pick(1, 7), suspended=False)


@kind()
def wall_clock_is_set(m, pick):
    game(m, desktop(m))
    m.clock_offset_s = steps(0, (pick(0.2, 0.7) * m.seconds, pick(-1e5, 1e7)))


@kind()
def wifi_firmware_dump(m, pick):
    game(m, desktop(m))
    wifi = m.card("wifi", best=(2, 1))
    m.crash_dump(pick(0.2, 0.8) * m.seconds, wifi.address, "iwlwifi", "other")


@kind(drivers=("amdgpu",))
def trouble_days_ago(m, pick):
    """The log and the counters still tell of a bad hour, long before the recording."""
    gpu, m.uptime_s, then = desktop(m), 30 * 86400, -pick(2, 20) * 86400
    game(m, gpu)
    m.log(then, f"amdgpu {gpu.name}: amdgpu: ring gfx_0.0.0 timeout, but soft recovered", gpu.name)
    m.oom_kill(then + 600)
    m.card("nvme", errors=[(then, "correctable", "RxErr", 4000), (then, "nonfatal", "UnsupReq", 1)])


@kind(drivers=("i915",))
def harmless_driver_warnings(m, pick):
    gpu = desktop(m)
    game(m, gpu)
    for text in ("[drm] *ERROR* Atomic update failure on pipe A (start=101 end=102) time 180 us",
                 "[drm] Reducing the compressed framebuffer size. This may lead to less power "
                 "savings than a non-reduced-size."):
        m.log(pick(0.1, 0.9) * m.seconds, f"i915 {gpu.name}: {text}", gpu.name, level=4)


@kind(drivers=("i915",))
def cuda_job_is_interrupted(m, pick):
    """NVIDIA's driver logs Xid 45 when it cleans up after a program that got Ctrl-C."""
    desktop(m)
    card = m.card("gpu", best=(4, 16), vendor=0x10de)
    m.log(pick(0.2, 0.8) * m.seconds,
          f"NVRM: Xid (PCI:{card.address[:-2]}): 45, pid=4242, name=python3, Ch 00000008", level=4)


# PCIe

@kind(drivers=("amdgpu",))
def idle_link_saves_power(m, pick):
    """The link is at 2.5 GT/s, and on some cards one lane, except while a game runs."""
    start, seconds = pick(0.2, 0.5) * m.seconds, pick(0.1, 0.3) * m.seconds
    gpu = desktop(m, link=during(start, seconds, None, (1, m.rng.choice((1, 16)))))
    game(m, gpu, start=start, end=start + seconds)


@kind(drivers=("amdgpu",))
def film_over_a_slow_link(m, pick):
    """Decoding a film moves a few MB a second, so the card leaves its link in the lowest state."""
    gpu = desktop(m, link=(1, 16))
    m.process("mpv", gpu, work=pick(0.03, 0.08), video=pick(0.2, 0.6), cpu=0.1, memory=300 * MIB)


@kind(drivers=("i915",))
def nvidia_link_follows_its_load(m, pick):
    desktop(m)
    m.card("gpu", best=(4, 16), vendor=0x10de,
           link=every(pick(20, 50), pick(4, 12), None, steps((2, 16), (10, (1, 16)))))


@kind(drivers=CARDS)
def second_gpu_sleeps_between_jobs(m, pick):
    desktop(m, driver="i915")
    gpu = m.gpu(sleeps=True)
    m.process("darktable", gpu, compute=every(pick(25, 50), pick(2, 8), 0.5), memory=500 * MIB)


@kind(120, 900, PCS)
def odd_corrected_error(m, pick):
    game(m, desktop(m))
    times = [pick(0.05, 0.95) * m.seconds for _ in range(m.rng.randint(1, 3))]
    disk = m.card("nvme", to_host=2e8, errors=[(t, "correctable", "RxErr", 1) for t in times])
    for t in times:
        m.log(t, f"nvme {disk.address}: PCIe Bus Error: severity=Correctable, "
              "type=Physical Layer, (Receiver ID)", disk.address, level=4)


@kind(drivers=CARDS)
def cards_in_older_slots(m, pick):
    game(m, desktop(m, slot=(3, 8)))
    disk = m.card("nvme", slot=(3, m.rng.choice((2, 4))), to_host=wander(m.rng, 0, 6e8))
    m.log(2 - m.uptime_s, f"pci {disk.address}: {disk.capacity * 8e-9:.3f} Gb/s available PCIe "
          f"bandwidth, limited by 8.0 GT/s PCIe x{disk.full[1]} link at {disk.port}",
          disk.address, level=6)


@kind()
def busy_file_server(m, pick):
    """Clients draw up to three quarters of the network's speed, from disks behind a switch."""
    served, switch = wander(m.rng, 5e9, 9e9), m.card("switch", best=(4, 16))
    m.card("nic", best=(4, 16), line_mbit=100_000, to_device=served, to_host=1e8)
    for _ in range(3):
        m.card("nvme", behind=switch, to_host=lambda t: value(served, t) / 3)
    m.other_cpu, m.io_pressure = 0.3, 0.05


@kind()
def disk_flushes_in_bursts(m, pick):
    """Twice a minute, the page cache is written out at the disk's full speed. Nobody waits."""
    disk = m.card("nvme", best=(3, 4))
    disk.to_device = every(30, pick(0.5, 2), 0.8 * disk.capacity, 1e6, start=pick(3, 20))


@kind()
def light_traffic_on_one_socket(m, pick):
    """The second socket's devices are spares, and the first one's have plenty of room."""
    for node, rate in (0, pick(1e8, 8e8)), (1, 1e4):
        m.card("nic", node=node, best=(4, 8), to_host=rate, to_device=rate / 10)
        m.card("nvme", node=node, to_device=rate)


@kind(drivers=("i915",))
def dock_is_plugged_in(m, pick):
    """A link that Thunderbolt tunnels shows as 2.5 GT/s."""
    desktop(m)
    dock = m.card("switch", best=(1, 4), present=steps(False, (pick(0.2, 0.7) * m.seconds, True)))
    m.card("usb", best=(1, 4), behind=dock)


@kind(drivers=("i915",))
def dock_is_unplugged(m, pick):
    desktop(m)
    when = pick(0.2, 0.7) * m.seconds
    dock = m.card("switch", best=(1, 4), present=steps(True, (when, False)))
    m.card("usb", best=(1, 4), behind=dock)
    m.log(when, f"pcieport {dock.port}: pciehp: Slot(3): Link Down", dock.port, level=6)


@kind()
def idle_disk_is_removed_in_order(m, pick):
    """An operator drains a disk, and removes it through sysfs some time later."""
    drained = pick(0.2, 0.4) * m.seconds
    m.card("nvme", to_host=3e8)
    m.card("nvme", to_host=steps(3e8, (drained, 0)), present=steps(True, (drained + 25, False)))

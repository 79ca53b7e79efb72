"""How clients are told apart, which processes hold them, and which most likely used them."""
from itertools import permutations

from tests.gpu_text import GpuCase, Recording, busy, one_client
from tests.support import SECOND

S = SECOND
PROCFS = "pos:\t0\nflags:\t02\nmnt_id:\t26\nino:\t1073\n"


class Identity(GpuCase):
    def setUp(self):
        super().setUp()
        self.r = Recording(S)
        self.gpu = self.r.device("i915")

    def open(self, pid, fd, client_id, ns=0, device=None, **options):
        self.r.hold(pid, fd, device or self.gpu, **options)
        self.r.read(pid, fd, client_id, busy(ns))

    def totals(self):
        self.load(self.r)
        return self.ask("SELECT device, pid, comm, busy_ns FROM gpu_totals ORDER BY client")

    def test_a_shared_client_counts_once_and_separate_clients_stay_apart(self):
        other = self.r.device("i915", "0000:04:00.0", minors=(1, 129))
        self.r.process(100)
        self.r.process(101, parent=100)
        self.open(100, 3, 7)
        self.open(100, 4, 7)
        self.open(101, 3, 7)
        self.open(100, 5, 8, minor=0)
        self.open(100, 6, 7, device=other)
        self.r.sample()
        for fd, client_id, ns in ((3, 7, 10), (5, 8, 200), (6, 7, 3000)):
            self.r.read(100, fd, client_id, busy(ns))
        self.assertEqual(self.totals(), [("0000:03:00.0", 100, "app", 10),
                                         ("0000:03:00.0", 100, "app", 200),
                                         ("0000:04:00.0", 100, "app", 3000)])
        self.assertEqual(self.ask("SELECT device, busy_ns FROM gpu_device_usage"),
                         [("0000:03:00.0", 210), ("0000:04:00.0", 3000)])
        self.assertEqual(self.column("SELECT count(*) FROM gpu_holders GROUP BY client"), [3, 1, 1])

    def test_a_reused_fd_number_or_pid_gives_a_new_client(self):
        self.r.process(100, "old")
        self.open(100, 3, 7)
        self.r.sample().read(100, 3, 7, busy(10))
        self.r.sample().close(100, 3)
        self.open(100, 3, 8, 500)
        self.r.sample().read(100, 3, 8, busy(520))
        self.r.sample().exit(100)
        self.r.process(100, "new", started_s=-5)
        self.open(100, 3, 9, 9000)
        self.r.sample().read(100, 3, 9, busy(9030))
        self.assertEqual([row[2:] for row in self.totals()],
                         [("old", 10), ("old", 20), ("new", 30)])
        self.assertEqual(self.ask("SELECT first_ns, last_ns FROM gpu_clients ORDER BY client"),
                         [(0, S), (2 * S, 3 * S), (4 * S, 5 * S)])
        self.assertEqual(self.problems(), [("closed", S, S), ("closed", 3 * S, S)])

    def test_a_client_ends_when_another_kind_of_file_takes_its_fd_number(self):
        self.r.process(100)
        self.open(100, 3, 7)
        self.r.hold(100, 4, self.gpu)
        self.r.add("file", "/proc/100/fdinfo/4", PROCFS + "tfd: 20 events: 19 data: 14\n")
        self.r.sample().read(100, 3, 7, busy(10))
        self.r.sample().add("file", "/proc/100/fdinfo/3", PROCFS + "size:\t16\nexp_name:\tdrm\n")
        self.load(self.r)
        self.assertEqual(self.ask("SELECT client_id, last_ns FROM gpu_clients"), [(7, S)])
        self.assertEqual(self.ask("SELECT * FROM gpu_keys"), [])

    def test_a_client_closed_by_exec_keeps_the_old_process_name(self):
        self.r.process(100, "before")
        self.open(100, 3, 7)
        self.open(100, 4, 8)
        self.r.sample().process(100, "after")
        self.r.close(100, 3)
        self.assertEqual([row[2] for row in self.totals()], ["before", "after"])

    def test_names_with_unusual_bytes_are_kept(self):
        names = [b"a b", b") S 1 (", b"\xff\xfe", b"two\nlines", b"it's"]
        for pid, name in enumerate(names, 100):
            self.r.process(pid, name, cgroup=f"/box:{pid}")
            self.r.hold(pid, 3, self.gpu)
            self.r.read(pid, 3, pid, {"drm-client-name": "<x>"})
        self.load(self.r)
        self.assertEqual(self.column("SELECT comm FROM gpu_clients ORDER BY pid"),
                         ["a b", ") S 1 (", "\\xff\\xfe", "two\nlines", "it's"])
        self.assertEqual(self.ask("SELECT name, cgroup FROM gpu_clients WHERE pid = 100"),
                         [("<x>", "/box:100")])

    def test_a_client_that_had_no_holder_for_a_while_is_still_the_same_client(self):
        for absent, expected in ((3, 400), (40, 100)):
            self.setUp()
            self.r.process(100, "server")
            self.open(100, 3, 7)
            self.r.sample().exit(100)
            for _ in range(absent):
                self.r.sample()
            self.r.process(200, "game", started_s=2)
            self.open(200, 9, 7, 300)
            self.r.sample().read(200, 9, 7, busy(400))
            self.assertEqual([row[3] for row in self.totals()], [expected])
            self.assertEqual(self.ask("SELECT first_ns, last_ns FROM gpu_clients"),
                             [(0, (absent + 2) * S)])

    def test_a_long_unread_holder_of_a_client_that_was_stored_repeats_none_of_its_rows(self):
        self.r.process(100)
        self.open(100, 3, 7)
        self.r.sample().read(100, 3, 7, busy(10))
        self.r.process(200)
        self.r.hold(200, 3, self.gpu, file=1)
        self.r.sample().read(100, 3, 7, busy(10))
        self.r.sample().exit(100)
        for _ in range(40):
            self.r.sample()
        self.r.read(200, 3, 7, busy(50))
        self.r.sample().read(200, 3, 7, busy(55))
        self.assertEqual([row[3] for row in self.totals()], [15])
        self.assertEqual(self.busy_by_sample(), [10, 0] + [None] * 41 + [5])

    def test_an_id_reused_after_a_driver_reload_is_a_new_client(self):
        self.r.process(100)
        self.open(100, 3, 1, 500)
        self.r.sample().exit(100)
        self.r.sample().gone("/sys/dev/char/226:128/device")
        self.r.sample().device("i915")
        self.r.process(200)
        self.open(200, 3, 1)
        self.assertEqual([row[1] for row in self.totals()], [100, 200])

    def test_an_unplugged_device_keeps_its_client(self):
        self.r.process(100)
        self.open(100, 3, 7)
        self.r.sample().read(100, 3, 7, busy(10))
        self.r.sample().add("file", "/proc/100/fdinfo/3", PROCFS)
        self.assertEqual(len(self.totals()), 1)
        self.assertEqual(self.busy_by_sample(), [10, None])

    def test_clients_without_drm_keys_are_listed_and_reported(self):
        vgem = self.r.device("vgem", "vgem", minors=(1, 129))
        display = self.r.device("rockchip-drm", "display-subsystem", minors=(2,))
        powervr = self.r.device("pvrsrvkm", "fd00000.gpu", minors=(3, 130))
        self.r.process(100)
        for fd, device, file in ((3, vgem, 1), (4, vgem, 1), (5, vgem, 2), (6, display, 3)):
            self.r.hold(100, fd, device, file=file)
            self.r.add("file", f"/proc/100/fdinfo/{fd}", PROCFS)
        self.r.hold(100, 7, powervr, file=4)
        self.load(self.r.sample())
        self.assertEqual(self.ask("SELECT driver, client_id, reports FROM gpu_clients"),
                         [(driver, None, "nothing")
                          for driver in ("vgem", "vgem", "rockchip-drm", "pvrsrvkm")])
        self.assertEqual(self.problems(), [("no_usage", 0, S)] * 2)

    def test_amdgpu_before_5_19_gives_memory_but_no_busy_time(self):
        text = (PROCFS + "pdev:\t0000:08:00.0\npasid:\t32770\nvram mem:\t2068 kB\n"
                "gtt mem:\t8 kB\ngfx0:\t5.5%\n")
        self.load(self.write(f"@sample 0s\n@fdinfo 5/3 a\n{text}@fdinfo 5/4 a\n{text}@sample 1s\n"))
        self.assertEqual(self.ask("SELECT device, region, resident_bytes FROM gpu_memory"),
                         [("0000:08:00.0", "vram", 2068 * 1024), ("0000:08:00.0", "gtt", 8192)])
        self.assertEqual(self.problems(), [("old_format", 0, S)])
        self.assertEqual(self.ask("SELECT * FROM gpu_usage"), [])
        self.load(self.write(f"@sample 0s\n@fdinfo 5\n{text}@sample 1s\n@fdinfo 5\n"
                             + text.replace("32770", "32771")))
        self.assertEqual(self.column("SELECT count(*) FROM gpu_clients"), [2])


class Ownership(GpuCase):
    def test_the_likeliest_user_is_chosen_in_any_order_of_holders(self):
        # A holder is its pid, name, parent, start in seconds, fds, and the samples (of 0 to 10) in
        # which it holds the client. The one that should be chosen is named USER.
        always = range(11)
        for name, holders in [
            ("logind and pid 1 keep copies", [(1, "init", 0, -900, 40, always),
                                              (900, "systemd-logind", 1, -800, 20, always),
                                              (500, "USER", 1, -700, 9, always)]),
            ("a child inherited the client", [(500, "USER", 1, -700, 9, always),
                                              (20, "sleep", 500, -600, 3, always)]),
            ("an orphan inherited it", [(500, "USER", 1, -700, 9, always),
                                        (20, "sleep", 1, -600, 9, always)]),
            ("a child outlives the user", [(500, "USER", 1, -700, 9, range(9)),
                                           (600, "sleep", 500, -600, 9, always)]),
            ("a daemon forked", [(500, "starter", 1, -700, 9, range(2)),
                                 (600, "USER", 500, -600, 9, range(1, 11))]),
            ("a server passed it on", [(500, "Xorg", 1, -700, 30, range(2)),
                                       (400, "USER", 1, -800, 5, range(1, 11))]),
            ("a server passed it on and kept a copy", [(500, "broker", 1, -700, 30, always),
                                                       (400, "USER", 1, -600, 5, always)]),
            ("an orphan inherited a dup", [(500, "USER", 1, -700, (9, 10), always),
                                           (20, "sleep", 1, -600, (9, 10), always)]),
            ("descendants moved it to other fds", [(500, "USER", 1, -700, 9, always),
                                                   (600, "sh", 500, -600, 3, always),
                                                   (700, "sleep", 600, -500, 4, always)]),
            ("the user's systemd is its parent", [(300, "systemd", 1, -800, 9, always),
                                                  (500, "USER", 300, -700, 9, always)]),
            ("pid 1 is alone", [(1, "USER", 0, -900, 3, always)]),
        ]:
            for order in permutations(holders):
                with self.subTest(name):
                    self.load(self.play(order))
                    self.assertEqual(self.ask("SELECT comm, busy_ns FROM gpu_totals"),
                                     [("USER", 1000)])
                    self.assertEqual(self.column("SELECT count(DISTINCT pid) FROM gpu_holders"),
                                     [len(order)])

    def test_a_process_is_judged_by_all_its_descriptors(self):
        """The user moves the client from one fd to the next, and its child keeps the first."""
        recording = Recording(S)
        device = recording.device("i915")
        recording.process(500, "USER", started_s=-700)
        recording.process(600, "sleep", 500, -600)
        recording.hold(600, 3, device)
        recording.read(600, 3, 7, busy(0))
        for fd in range(3, 9):
            recording.hold(500, fd, device)
            recording.read(500, fd, 7, busy(100 * fd))
            if fd > 3:
                recording.close(500, fd - 1)
            recording.sample()
        self.load(recording)
        self.assertEqual(self.column("SELECT comm FROM gpu_clients"), ["USER"])

    def test_a_process_gets_no_credit_for_work_while_it_did_not_hold_the_client(self):
        worker = (600, "USER", 500, -600, 3, range(11))
        self.load(self.play([(500, "launcher", 1, -700, 3, range(2)), worker,
                             (500, "launcher", 1, -700, 5, range(9, 11))]))
        self.assertEqual(self.column("SELECT comm FROM gpu_clients"), ["USER"])

    def test_a_process_with_several_descriptors_gets_credit_for_work_once(self):
        self.load(self.play([(500, "launcher", 1, -700, (3, 4, 5, 6), range(3)),
                             (600, "USER", 500, -600, 3, range(11))]))
        self.assertEqual(self.column("SELECT comm FROM gpu_clients"), ["USER"])

    def play(self, holders):
        recording = Recording(S)
        device = recording.device("i915")
        for sample in range(11):
            if sample:
                recording.sample()
            for pid, comm, parent, started_s, fds, samples in holders:
                if sample == samples.start:
                    recording.process(pid, comm, parent, started_s)
                for fd in fds if isinstance(fds, tuple) else [fds]:
                    if sample == samples.start:
                        recording.hold(pid, fd, device)
                    if sample in samples:
                        recording.read(pid, fd, 7, busy(100 * sample))
                if sample == samples.stop:
                    recording.exit(pid)
        return recording


class Visibility(GpuCase):
    def scan(self, notes):
        recording = one_client("i915", [])
        for index, note in enumerate(notes):
            if index:
                recording.sample()
            recording.add("note", "scan", note)
            recording.read(100, 3, 7, busy(index))
        self.load(recording)
        return dict(self.ask("SELECT metric, coverage FROM summary WHERE metric LIKE '%busy_ns'"))

    def test_unreadable_processes_lower_a_devices_coverage_but_not_a_programs(self):
        coverage = self.scan([f"unreadable: {count}" for count in (0, 0, 3, 5, 0, 0)])
        self.assertEqual(coverage, {"gpu_busy_ns": 1, "device_busy_ns": 0.4})
        self.assertEqual(self.column("SELECT complete FROM gpu_device_usage"), [1, 0, 0, 0, 1])
        self.assertEqual(self.problems(), [("unreadable", S, 3 * S)])
        self.assertRegex(self.column("SELECT detail FROM problems")[0],
                         "^5 processes.*CAP_SYS_PTRACE")

    def test_an_unreadable_process_of_the_job_lowers_a_programs_coverage(self):
        for extra, expected in (("", 0.6), ("only_pid: 100", 0)):
            coverage = self.scan([f"unreadable: 9\nunreadable_own: {count}\n{extra}"
                                  for count in (2, 2, 2, 2, 3, 3)])
            self.assertEqual(coverage["gpu_busy_ns"], expected)
            self.assertEqual(self.column("SELECT coverage FROM gpu_totals"), [expected])
            self.assertIn("unreadable_own", self.column("SELECT kind FROM problems"))

    def test_hidden_processes_give_a_device_no_coverage(self):
        coverage = self.scan(["unreadable: 0\nhidden: hidepid"] * 2)
        self.assertEqual(coverage, {"gpu_busy_ns": 1, "device_busy_ns": 0})
        self.assertEqual(self.problems(), [("hidden", 0, S)])

    def test_a_device_is_unknown_and_not_idle_while_processes_are_unreadable(self):
        recording = one_client("i915", [busy(5)])
        recording.add("note", "scan", "unreadable: 3")
        recording.sample().read(100, 3, 7, busy(5))
        self.load(recording)
        self.assertEqual(dict(self.ask("SELECT metric, value FROM summary "
                                       "WHERE subject LIKE '%/render'")),
                         {"gpu_busy_ns": 0, "gpu_utilization": 0,
                          "device_busy_ns": None, "device_utilization": None})

    def test_recording_one_process_tree_gives_no_figure_for_the_device(self):
        self.assertEqual(self.scan(["unreadable: 0\nonly_pid: 100"] * 2), {"gpu_busy_ns": 1})
        self.assertEqual(self.column("SELECT complete FROM gpu_device_usage"), [0])
        self.assertEqual(self.problems(), [])

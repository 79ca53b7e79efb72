"""Random clients, sharing, churn, dips and unread samples, against a simple model of the truth."""
import random
from collections import Counter

from tests.gpu_text import GpuCase, Recording, busy, one_client
from tests.support import MS, SECOND

ENGINES = ("render", "video")
VIEWS = ("gpu_clients", "gpu_holders", "gpu_usage", "gpu_totals", "gpu_device_usage", "gpu_memory",
         "gpu_keys", "gpu_usage_by_minute", "gpu_device_usage_by_minute", "problems", "summary")


class Client:
    def __init__(self, number, device, rng):
        self.number, self.device, self.holders = number, device, []
        self.values = {engine: rng.randrange(10**12) for engine in ENGINES}
        self.first, self.highest = {}, {}
        self.memory, self.may_dip = 4, False

    def keys(self, rng, dips):
        """The keys of one reading. The true work is the highest value shown less the first."""
        dip = rng.randrange(5 * MS) if dips and self.may_dip and rng.random() < 0.1 else 0
        self.may_dip = not dip
        keys = {"drm-total-system": f"{self.memory} KiB", "frames": self.memory // 3}
        for engine in ENGINES:
            shown = self.values[engine] - dip
            self.first.setdefault(engine, shown)
            self.highest[engine] = max(self.highest.get(engine, 0), shown)
            keys[f"drm-engine-{engine}"] = f"{shown} ns"
        return keys


class Machine:
    """A random recording of 300 samples.

    With reshape, each text has one meaningless line more or less than the one before it. That
    defeats the fdinfo cache, so that every text is parsed in full.
    """

    def __init__(self, seed, dips=True, reshape=False):
        self.rng, self.dips, self.reshape = random.Random(seed), dips, reshape
        self.recording = Recording(SECOND // 2)
        self.devices = [self.recording.device("i915", f"0000:0{n}:00.0", (n, 128 + n))
                        for n in range(2)]
        self.clients, self.reads = [], Counter()
        for sample in range(300):
            if sample and self.rng.random() < 0.1:
                self.recording.sample(self.recording.t_ns + 200 * MS, "between")
                self.churn()
            if sample:
                self.recording.sample()
            for client in self.alive():
                self.work(client)
            self.churn()
            for client in self.alive():
                if self.rng.random() < 0.8 or not client.may_dip:
                    self.read(client, client.holders[0])

    def alive(self):
        return [client for client in self.clients if client.holders]

    def work(self, client):
        for engine in ENGINES:
            client.values[engine] += self.rng.choice((0, 0, self.rng.randrange(400 * MS)))
        client.memory += self.rng.choice((0, 0, 0, 4))

    def read(self, client, holder, dips=True):
        keys = client.keys(self.rng, self.dips and dips)
        self.reads[holder] += 1
        if self.reshape and self.reads[holder] % 2:
            keys["lock"] = "1"
        self.recording.read(*holder, client.number, keys)

    def churn(self):
        rng, alive = self.rng, self.alive()
        if alive and rng.random() < 0.3:
            client = rng.choice(alive)
            pid, fd = client.holders.pop(rng.randrange(len(client.holders)))
            self.recording.close(pid, fd)
            if all(holder != pid for holder, _ in self.recording.holders):
                self.recording.exit(pid)
        holder = (rng.randrange(100, 106), rng.randrange(3, 6))
        if holder in self.recording.holders or rng.random() < 0.5:
            return
        if self.alive() and rng.random() < 0.5:
            client = rng.choice(self.alive())
        else:
            device = rng.choice(self.devices)
            client = Client(1 + sum(other.device is device for other in self.clients), device, rng)
            self.clients.append(client)
        if all(pid != holder[0] for pid, _ in self.recording.holders):
            self.recording.process(holder[0], f"app{rng.randrange(3)}",
                                   started_s=-rng.randrange(1, 900))
        client.holders.append(holder)
        self.recording.hold(*holder, client.device, rng.choice(client.device.minors))
        self.read(client, holder, dips=False)

    def truth(self):
        return {(client.device.pdev, client.number, engine): client.highest[engine] - first
                for client in self.clients for engine, first in client.first.items()}


class Properties(GpuCase):
    def test_busy_time_is_conserved_exactly(self):
        for seed in range(12):
            with self.subTest(seed=seed):
                machine = Machine(seed)
                self.load(machine.recording)
                truth = machine.truth()
                self.assertEqual(self.column("SELECT count(*) FROM gpu_clients"),
                                 [len(machine.clients)])
                for view in ("gpu_usage", "gpu_usage_by_minute", "gpu_totals"):
                    rows = self.ask(f"SELECT c.device, client_id, engine, sum(busy_ns) FROM {view} "
                                    "JOIN gpu_clients c USING (client) GROUP BY 1, 2, 3")
                    self.assertEqual({row[:3]: row[3] for row in rows if row[3]},
                                     {key: ns for key, ns in truth.items() if ns}, view)
                for total in ("busy_ns) FROM gpu_device_usage",
                              "busy_ns) FROM gpu_device_usage_by_minute",
                              "value) FROM summary WHERE metric = 'gpu_busy_ns'",
                              "value) FROM summary WHERE metric = 'device_busy_ns'"):
                    self.assertEqual(self.column(f"SELECT sum({total}"), [sum(truth.values())])
                self.check_roll_ups()

    def check_roll_ups(self):
        self.assertEqual(*(
            self.ask("SELECT t_ns, client, engine, dt_ns, device, pid, comm, busy_ns, utilization "
                     f"FROM {rows} ORDER BY 1, 2, 3")
            for rows in ("gpu_work", "gpu_usage WHERE busy_ns > 0")))
        for view, key in (("gpu_usage", "client"), ("gpu_device_usage", "device")):
            self.assertEqual(
                self.ask(f"SELECT t_ns / 60000000000, {key}, engine, dt_ns, busy_ns, "
                         f"round(peak_utilization, 9) FROM {view}_by_minute ORDER BY 1, 2, 3"),
                self.ask(f"SELECT t_ns / 60000000000, {key}, engine, sum(dt_ns), sum(busy_ns), "
                         f"round(max(utilization), 9) FROM {view} WHERE busy_ns IS NOT NULL "
                         "GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"))
        self.assertEqual(*(
            self.ask(f"SELECT t_ns / 60000000000, device, engine, min(complete) FROM {view} "
                     "GROUP BY 1, 2, 3 HAVING count(busy_ns) ORDER BY 1, 2, 3")
            for view in ("gpu_device_usage_by_minute", "gpu_device_usage")))

    def test_parsing_only_changed_lines_gives_the_same_as_parsing_all(self):
        answers = []
        for reshape in (False, True):
            self.load(Machine(20, reshape=reshape).recording)
            answers.append([self.ask(f"SELECT * FROM {view}") for view in VIEWS])
        self.assertTrue(all(answers[0]))
        self.assertEqual(*answers)

    def test_skipping_steady_engines_gives_the_same_as_subtracting_each_pair(self):
        rng, total, values = random.Random(1), 0, []
        while len(values) < 1000:
            total += rng.randrange(SECOND)
            values += [rng.choice((total, total, None))] * rng.choice((1, 1, 2, 70))
        self.load(one_client("i915", [busy(0, "video") | ({} if ns is None else busy(ns))
                                      for ns in values]))
        self.assertEqual(self.busy_by_sample("engine = 'render'"),
                         [None if None in pair else pair[1] - pair[0]
                          for pair in zip(values, values[1:])])

    def test_a_cut_gives_the_same_rates_as_the_whole_recording(self):
        query = ("SELECT t_ns, dt_ns, c.device, client_id, engine, busy_ns, utilization "
                 "FROM gpu_usage JOIN gpu_clients c USING (client) WHERE t_ns >= 70e9 "
                 "ORDER BY 1, 3, 4, 5")
        for seed in range(30, 34):
            self.load(Machine(seed, dips=False).recording)
            whole = self.ask(query)
            self.load(self.cut("--from", "70s"))
            self.assertGreater(len(whole), 100)
            self.assertEqual(self.ask(query), whole)

    def test_the_synthetic_load_gives_what_was_planted(self):
        path, busy_ns = self.synthesized("-d", 200, "-s", 10)
        self.load(path)
        self.assertEqual(self.column("SELECT sum(busy_ns) FROM gpu_usage"), [busy_ns])
        # Its short-lived clients close while they work.
        self.assertEqual({kind for kind, *_ in self.problems()}, {"closed"})

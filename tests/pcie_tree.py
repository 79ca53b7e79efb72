"""Made-up servers for pcap-rec --root, with traffic planted through tests/shims/fake_perf.c."""
import os
import re

from tests.support import REC, Case, preload, wait_for

PMUS = "sys/bus/event_source/devices"
DIRECTIONS = ("inbound_read", "inbound_write", "outbound_read", "outbound_write")
IIO_CODES = dict(zip(DIRECTIONS, (0x483, 0x183, 0x4c0, 0x1c0)))
HISI_CODES = dict(zip(DIRECTIONS, (0x1005, 0x104, 0x2004, 0x105)))
NVME, NIC, GPU, BRIDGE, REGISTERS = 0x010802, 0x020000, 0x030200, 0x060400, 0x088000
SKYLAKE, SNOW_RIDGE, ICE_LAKE, SAPPHIRE_RAPIDS = 0x55, 0x86, 0x6a, 0x8f


def full(address):
    return address if address.count(":") == 2 else f"0000:{address}"


class Server:
    """Addresses may leave out segment 0000. Rates are bytes a second, by direction."""

    def __init__(self, tree):
        self.tree = tree
        self.rules = {}
        self.rules_path = tree.path / "perf-rules"
        self.folders = {}
        self.types = 20
        self.distinct = 0

    def cpus(self, *dies, packages=None, model=None):
        """Each die is given as a list of its CPUs, and becomes one NUMA node."""
        for node, cpus in enumerate(dies):
            self.tree.file(f"sys/devices/system/node/node{node}/cpulist",
                           ",".join(map(str, cpus)) + "\n")
            for cpu in cpus:
                folder = f"sys/devices/system/cpu/cpu{cpu}/topology"
                self.tree.file(f"{folder}/physical_package_id",
                               f"{packages[node] if packages else node}\n")
                self.tree.file(f"{folder}/die_id", "0\n")
        self.online(cpu for cpus in dies for cpu in cpus)
        if model:
            self.tree.file("proc/cpuinfo", f"processor\t: 0\ncpu family\t: 6\nmodel\t\t: {model}\n")

    def online(self, cpus):
        self.tree.file("sys/devices/system/cpu/online", ",".join(map(str, sorted(cpus))) + "\n")

    def function(self, address, kind, parent=None, node=-1, ids=(0x8086, 0x1234), under=""):
        address = full(address)
        above = self.folders[full(parent)] if parent else f"devices/pci{address[:-5]}"
        folder = self.folders[address] = f"{above}{under}/{address}"
        for name, text in dict(vendor=f"{ids[0]:#06x}", device=f"{ids[1]:#06x}", numa_node=node,
                               **{"class": f"{kind:#08x}"}).items():
            self.tree.file(f"sys/{folder}/{name}", f"{text}\n")
        self.tree.link(f"sys/bus/pci/devices/{address}", f"../../../{folder}")

    def port(self, address, *devices, node=-1, kind=NVME):
        """Adds a root port. Devices on several buses are put behind a switch on fe and ff."""
        self.function(address, BRIDGE, node=node)
        parents = {device: address for device in devices}
        if len({device[:-2] for device in devices}) > 1:
            self.function("fe:00.0", BRIDGE, address, node)
            for index, device in enumerate(devices):
                parents[device] = f"ff:{index:02x}.0"
                self.function(parents[device], BRIDGE, "fe:00.0", node)
        for device, parent in parents.items():
            self.function(device, kind, parent, node)

    def unplug(self, address):
        self.tree.remove(f"sys/bus/pci/devices/{full(address)}")
        self.tree.remove(f"sys/{self.folders.pop(full(address))}")

    def put(self, address, name, text):
        self.tree.file(f"sys/bus/pci/devices/{full(address)}/{name}", f"{text}\n")

    def link(self, address, speed, width, which="current"):
        self.put(address, f"{which}_link_speed", f"{speed} GT/s PCIe")
        self.put(address, f"{which}_link_width", width)

    def pmu(self, name, cpumask, formats, **files):
        self.types += 1
        files = dict(type=self.types, cpumask=cpumask) | files
        files |= {f"format/{field}": bits for field, bits in formats.items()}
        for file, text in files.items():
            self.tree.file(f"sys/devices/{name}/{file}", f"{text}\n")
        self.tree.link(f"{PMUS}/{name}", f"../../../devices/{name}")

    def iio(self, number, cpumask, *buses, skylake=True):
        """buses[N] goes in dieN, unless it is None."""
        masks = ("config:36-43", "config:44-46") if skylake else ("config:36-47", "config:48-50")
        self.pmu(f"uncore_iio_{number}", cpumask,
                 dict(event="config:0-7", umask="config:8-15", ch_mask=masks[0], fc_mask=masks[1]),
                 **{f"die{n}": bus if ":" in bus else f"0000:{bus}"
                    for n, bus in enumerate(buses) if bus})

    def hisi(self, name, cpu, bus, first_device=0, old=False):
        formats = dict(event="config:0-16", port="config2:0-15", bdf="config2:16-31")
        first = bus << 8 | first_device << 3
        if old:
            self.pmu(name, cpu, formats, bus=hex(bus))
        else:
            self.pmu(name, cpu, formats | dict(len_mode="config1:10-11"), bus=hex(bus),
                     bdf_min=hex(first), bdf_max=hex(first + 0x38))

    def read(self, pmu, name):
        return (self.tree.path / PMUS / pmu / name).read_text().strip()

    def rates(self):
        """Four rates that no other call gives, each at least 0.1 % from any other.

        The outbound read is far below the inbound one, which it would otherwise seem to echo.
        """
        self.distinct += 4
        return {direction: (5e5 if direction == "outbound_read" else 4e6)
                * (100 + self.distinct + index)
                for index, direction in enumerate(DIRECTIONS)}

    def plant(self, pmu, match, effect):
        self.rules[f"type={self.read(pmu, 'type')} {match}"] = effect

    def plant_iio(self, pmu, cpu, rates, part=None, extra=""):
        """Plants rates on one part of a stack, or by default on all of it. Returns the rates."""
        skylake = self.read(pmu, "format/ch_mask") == "config:36-43"
        mask = 1 << part if part is not None else 0x0f if skylake else 0xff
        for direction, rate in rates.items():
            config = IIO_CODES[direction] | mask << 36 | 7 << (44 if skylake else 48)
            self.plant(pmu, f"cpu={cpu} config={config:#x}", f"rate={rate / 4} {extra}")
        return rates

    def plant_hisi(self, pmu, rates, port=0, bdf=0, len_mode=1):
        for direction, rate in rates.items():
            self.plant(pmu, f"config={HISI_CODES[direction]:#x} config1={len_mode << 10:#x} "
                            f"config2={bdf << 16 | port:#x}", f"rate={rate / 4}")
        return rates

    def publish(self):
        """Makes the planted traffic take effect, and returns the recorder's environment."""
        new = self.rules_path.with_suffix(".new")
        new.write_text("".join(f"{match} {effect}\n" for match, effect in self.rules.items()))
        os.rename(new, self.rules_path)
        return preload("fake_perf", FAKE_PERF=str(self.rules_path),
                       FAKE_PERF_LOG=str(self.tree.path / "perf-log"))

    def opens(self):
        """Each event that was opened, as a dictionary of numbers."""
        return [{key: int(value, 0) for key, value in re.findall(r"(\w+)=(\S+)", line)}
                for line in (self.tree.path / "perf-log").read_text().splitlines()]


def add_up(*rates):
    return {direction: sum(one.get(direction, 0) for one in rates) for direction in DIRECTIONS}


class PcieCase(Case):
    def server(self):
        return Server(self.tree())

    def capture(self, server, *options, **more):
        return self.record("--root", server.tree.path, "-s", "pcie", "-i", "20ms", "-d", "60ms",
                           *options, env=server.publish(), **more)

    def start_capture(self, server, *options):
        """Returns the recording's path, and a function that ends it."""
        path = self.new_name(".pcrec")
        recorder = self.start(REC, "--root", server.tree.path, "-s", "pcie", "-i", "20ms",
                              "-o", path, *options, env=server.publish())
        self.wait_for_rows(path, "SELECT 1 FROM pcie_bandwidth")

        def stop():
            recorder.terminate()
            self.assertEqual(recorder.wait(), 0, recorder.stderr.read())
        return path, stop

    def wait_for_rows(self, path, query):
        wait_for(lambda: self.an("sql", "--csv", query, path, status=None).stdout.count("\n") > 1,
                 query)

    def assertRates(self, expected, key, *inputs, view="pcie_bandwidth", where="1", within=2e-4):
        """Checks that each interval has exactly the expected rows.

        `key` is a list of columns. `expected` maps their values to the rate of each direction,
        or to None where the traffic is unknown.
        """
        # bytes / bytes_per_s is the counter's own time, so a delayed read does not skew the mean.
        rows = self.rows(f"SELECT {key}, direction, "
                         "coalesce(sum(bytes) / sum(bytes / bytes_per_s), avg(bytes_per_s)), "
                         f"count(*) = count(DISTINCT t_ns) FROM {view} WHERE {where} "
                         f"GROUP BY {key}, direction", *inputs)
        found = {row[:-2]: row[-2] for row in rows}
        wanted = {(*place, direction): rate for place, rates in expected.items()
                  for direction, rate in (rates or dict.fromkeys(DIRECTIONS)).items()}
        self.assertCountEqual(found, wanted)
        self.assertTrue(all(row[-1] for row in rows), "a row appears twice in an interval")
        for place, rate in wanted.items():
            if rate is None or found[place] is None:
                self.assertEqual(found[place], rate, place)
            else:
                self.assertNear(found[place], rate, within, place)

    def assertDies(self, expected, *inputs, **options):
        """As assertRates(), for keys that start with socket and die: checks the dies' sums."""
        dies = {place[:2]: add_up(*(rates for other, rates in expected.items()
                                    if other[:2] == place[:2])) for place in expected}
        self.assertRates(dies, "socket, die", *inputs, view="pcie_die_bandwidth", **options)

    def problems(self, *inputs):
        return dict(self.rows("SELECT kind, detail FROM problems WHERE source = 'pcie' "
                              "AND kind <> 'missed'", *inputs))

"""The HTML report, as far as it can be checked without a browser; tests/browser has the rest."""
import random
import re
from html.parser import HTMLParser

from tests.planted_report import Client, Port, ReportCase
from tests.support import FIXTURES, SECOND

ELEMENTS = set("html head meta title style body article header section footer h1 h2 h3 p div b i "
               "small span table tr th td details summary svg g text rect path".split())


class Page(HTMLParser):
    """Checks that tags nest, and keeps each element's attributes and all the text."""

    def __init__(self, source):
        super().__init__()
        self.open, self.elements, self.text = [], [], []
        self.feed(source)
        assert not self.open, self.open

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self.open += [tag] * (tag != "meta")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag, tag

    def handle_data(self, data):
        self.text.append(data)

    def paths(self, name):
        return [a["d"] for tag, a in self.elements if tag == "path" and a["class"] == name]


class Html(ReportCase):
    def page(self, *args):
        path = self.new_name(".html")
        self.assertEqual(self.an("report", *args, "--html", path).stdout, "")
        self.size = path.stat().st_size
        page = Page(path.read_text(encoding="utf-8"))
        self.assertLessEqual({tag for tag, _ in page.elements}, ELEMENTS)
        for _, attributes in page.elements:
            self.assertFalse([a for a in attributes if re.match("on|src|href|xlink", a)])
        self.assertNotRegex("".join(page.text), r"url\(|@import")
        return page

    def test_every_fixture_gives_one_page_that_needs_nothing_else(self):
        inputs = [*sorted(FIXTURES.glob("*.pcrec")), FIXTURES / "two-pastes.txt"]
        self.assertIn("Busiest GPUs", self.page(*inputs).text)
        for path in inputs:
            page = self.page(path)
            self.assertIn("Findings", page.text)
        self.assertIn("glxgears", page.text)

    def test_markup_from_the_device_is_escaped(self):
        name = "</title><script>"
        page = self.page(self.gpu([Client(10, "<img src=x>&lt;", {"gfx": 1}, cgroup="/" + name)],
                                  10, marks=[(1, '"><a href=x>\x1b')], host=name))
        for text in (name, "<img src=x>&lt;", "/" + name, '"><a href=x>\\x1b'):
            self.assertIn(text, page.text)

    def test_marks_and_gaps_are_drawn_at_their_times(self):
        page = self.page(self.gpu([Client(10, "game", {"gfx": 0.5})], 20, marks=[(5, "go")]))
        self.assertIn("M180.0 -16V100", page.paths("mark"))
        self.assertEqual(page.paths("gap"), [])
        page = self.page(self.pcie([Port(0, 0x17, "eth0", lambda t: None if 5 <= t < 10 else 2e9)]))
        self.assertEqual(set(page.paths("gap")), {"M180 0H360V100H180Z"})
        self.assertIn("M0 100H0V50H180V100H360V50H720V100Z", page.paths("mean"))

    def test_a_timeline_is_labelled_with_the_mean_from_pmu_totals(self):
        rate = self.value("SELECT per_s FROM pmu_totals WHERE event = 'instructions'",
                          FIXTURES / "power.pcrec")
        self.assertIn(f"instructions mean {rate / 1e6:.0f} M/s",
                      "".join(self.page(FIXTURES / "power.pcrec").text))

    def test_a_timeline_has_a_scale_and_tells_its_values_on_hover(self):
        page = self.page(self.gpu([Client(10, "game", {"gfx": lambda t: t / 100},
                                          hz=500_000_000)], 60))
        self.assertIn("42 s (14:03:42): mean 42.0 %, peak 42.0 %", page.text)
        self.assertIn("1.00 GHz", page.text)  # the top of a constant 500 MHz

    def test_every_occurrence_of_a_finding_is_marked(self):
        page = self.page(self.gpu([Client(10, "game", {"gfx": lambda t: int(t % 120 < 10)})], 720))
        marks = [(a["x"], a["width"]) for _, a in page.elements
                 if a.get("class") == "found" and "x" in a]
        self.assertEqual(marks[-6:], [(f"{x}.0", "10.0") for x in range(0, 720, 120)])

    def test_dies_share_a_scale(self):
        page = self.page(self.pcie([Port(0, 0x17, "eth0", 4e8), Port(1, 0x3a, "eth1", 1e8)]))
        self.assertEqual(page.paths("mean")[:2], ["M0 100H0V0H720V100Z", "M0 100H0V75H720V100Z"])

    def test_thinning_keeps_a_peak_and_a_gap_of_one_sample(self):
        step = SECOND // 10
        page = self.page(self.plant(self.empty(1000), pcie_die_bandwidth=[
            dict(t_ns=n * step, dt_ns=step, die=0, direction="to_host",
                 bytes_per_s={2501: 1e9, 5001: None}.get(n, 1e8)) for n in range(10000)]))
        self.assertEqual(page.paths("peak"), ["M0 100H0V90H180V0H181V90H720V100Z"])
        self.assertEqual(page.paths("gap"), ["M360 0H361V100H360Z"])
        self.assertEqual([a["class"] for tag, a in page.elements if tag == "path"][-1], "gap")

    def test_a_noisy_day_with_many_clients_stays_under_2_mb(self):
        noise = random.Random(1)
        engines = {f"engine{n}": lambda t: noise.random() / 12 for n in range(4)}
        clients = [Client(n + 10, f"p{n}", engines, lambda t: noise.randrange(2**30),
                          cgroup=f"/{n}") for n in range(12)]
        self.page(self.gpu(clients, 86400, step=120,
                           marks=[(n * 120, f"phase {n}") for n in range(720)]))
        self.assertLess(self.size, 2_000_000)

    def test_an_input_is_not_overwritten(self):
        path = self.gpu([], 2)
        before = path.read_bytes()
        self.assertRefused(self.an("report", path, "--html", path, status=2))
        self.assertEqual(path.read_bytes(), before)

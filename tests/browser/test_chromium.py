"""The HTML report in a real browser: light and dark, wide and narrow."""
import re
import sqlite3
import unittest
from contextlib import closing

from tests.browser.chromium import PROGRAM, Chromium
from tests.planted_report import Client, Port, ReportCase
from tests.support import FIXTURES

BOXES = ("[...document.querySelectorAll('{}')].map(e => e.getBoundingClientRect())"
         ".filter(b => b.width || b.height).map(b => [b.left, b.right])")
STYLE = "getComputedStyle(document.querySelector('{}')).{}"


def luminance(colour):
    """As WCAG 2 defines it."""
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@unittest.skipUnless(PROGRAM, "needs chromium")
class InChromium(ReportCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Chromium()
        cls.addClassCleanup(cls.browser.close)

    def page(self, *inputs):
        path = self.new_name(".html")
        self.an("report", *inputs, "--html", path, status=(0, 3))
        return path

    def game(self):
        name = "<script>document.title='run'</script>"
        return self.gpu([Client(10, "<img src=x>", {"gfx": 1}, cgroup="/" + "x" * 200)], 20,
                        marks=[(5, name)], host=name)

    def assertFits(self, page, width):
        """Opens the page, and checks that it needs no more width and fetches nothing."""
        self.browser.open(page, width, 800)
        ask = self.browser.evaluate
        self.assertLessEqual(ask("document.documentElement.scrollWidth"), width)
        self.assertEqual(len(self.browser.seen("Network.requestWillBeSent")), 1)
        self.assertEqual(self.browser.seen("Log.entryAdded"), [])
        self.assertEqual(ask("document.scripts.length + document.images.length"), 0)

    def test_the_overview_of_many_hosts_fits_each_width(self):
        page = self.page(self.game(), *sorted(FIXTURES.glob("*.pcrec")))
        for width in (1280, 720, 360):
            self.assertFits(page, width)
            self.assertIn("Busiest GPUs", self.browser.evaluate("document.body.innerText"))

    def test_the_page_fits_each_width_aligns_its_timelines_and_fetches_nothing(self):
        # The runs of one host are all shown in full.
        self.an("import", self.game(), *sorted(FIXTURES.glob("*.pcrec")), "-o", "all.db",
                status=(0, 3))
        with closing(sqlite3.connect(self.dir / "all.db")) as db:
            db.executescript("UPDATE stored_recordings SET host = (SELECT host FROM "
                             "stored_recordings WHERE host GLOB '<*')")
        page = self.page("all.db")
        for width in (1280, 720, 360):
            self.assertFits(page, width)
            ask = self.browser.evaluate
            # A close-up has its own axis, and is set in from the page's timelines.
            close_ups = {tuple(box) for box in ask(BOXES.format(".close-up .lane > svg"))}
            self.assertEqual(len(close_ups), 1)
            [(left, right)] = {tuple(box)
                               for box in ask(BOXES.format("section > .lane > svg"))}
            self.assertGreater(right - left, width / 2)
            labels = ask(BOXES.format(".axis g"))
            for (start, end), (following, _) in zip(labels, labels[1:]):
                self.assertTrue(following >= end or following < start, (width, labels))

    def test_marks_and_gaps_are_drawn_at_their_times(self):
        gap = self.pcie([Port(0, 0x17, "eth0", lambda t: None if 5 <= t < 10 else 2e9)])
        for path, selector, shares in ((self.game(), ".plot .mark", (0.25, 0.25)),
                                       (gap, ".plot .gap", (0.25, 0.5))):
            self.browser.open(self.page(path), 1280, 800)
            left, right = self.browser.evaluate(BOXES.format(".plot"))[0]
            for edge, share in zip(self.browser.evaluate(BOXES.format(selector))[0], shares):
                self.assertAlmostEqual(edge, left + (right - left) * share, delta=2)

    def test_both_colour_schemes_are_legible(self):
        page = self.page(self.game())
        for scheme in ("light", "dark"):
            self.browser.open(page, 1280, 800, scheme)
            paper = luminance(self.browser.evaluate(STYLE.format("body", "backgroundColor")))
            self.assertEqual(paper > 0.5, scheme == "light")
            for selector, paint, least in (("h1", "color", 7), (".note", "color", 4.5),
                                           ("text.wall", "fill", 4.5), ("path.mean", "fill", 3)):
                ink = luminance(self.browser.evaluate(STYLE.format(selector, paint)))
                contrast = (max(ink, paper) + 0.05) / (min(ink, paper) + 0.05)
                self.assertGreater(contrast, least, (scheme, selector))

"""The metrics and the alert rules, by promtool's judgement."""
import shutil
import unittest

from tests.gpu_text import busy, one_client
from tests.support import FIXTURES, REPO, Case


@unittest.skipUnless(shutil.which("promtool"), "needs promtool")
class Promtool(Case):
    def test_the_metrics_of_every_fixture_and_of_odd_names_pass(self):
        odd = one_client("i915", [busy(0), busy(5)])
        odd.process(100, b'"\\\n\xff\x1b{}')
        for path in *FIXTURES.glob("*.pcrec"), *FIXTURES.glob("*.txt"), self.write(str(odd)):
            with self.subTest(path.name):
                text = self.an("export", path, "--prometheus", "-").stdout
                self.assertIn("\npcrec_coverage_ratio{", text)
                self.run_program("promtool", "check", "metrics", input=text)

    def test_the_alerts_fire_when_they_should(self):
        self.run_program("promtool", "check", "rules", REPO / "packaging/prometheus-alerts.yml")
        self.run_program("promtool", "test", "rules", REPO / "tests/prometheus/alerts_test.yml")

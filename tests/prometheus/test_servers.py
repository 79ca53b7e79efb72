"""The whole chain in real time: the recorder on a made-up machine, the exporter as its systemd unit
starts it, node_exporter, and Prometheus with the alert rules. The servers listen on loopback."""
import json
import os
import re
import shlex
import shutil
import socket
import threading
import time
import unittest
import urllib.parse
import urllib.request

from tests.gpu_tree import Gpu, Process
from tests.prometheus.exposition import BUSY, ExportCase
from tests.support import AN, REC, REPO, wait_for
from tests.system_text import kmsg

RECORDED = "pcrec_recorded_seconds_total"
SHARE = 0.4
RANGE_S = 18


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def unit_command(**variables):
    """The words of the unit's ExecStart."""
    unit = (REPO / "packaging/pcap-an-prometheus.service.in").read_text()
    line = re.search(r"^ExecStart=(.*)", unit, re.M)[1].replace("@BINDIR@", str(AN.parent))
    return shlex.split(re.sub(r"\$\{?(\w+)\}?", lambda name: str(variables[name[1]]), line))


@unittest.skipUnless(shutil.which("prometheus") and shutil.which("prometheus-node-exporter"),
                     "needs prometheus and prometheus-node-exporter")
class Servers(ExportCase):
    def start_servers(self):
        node, self.address = free_address(), free_address()
        config = self.write(json.dumps({
            "global": dict(scrape_interval="500ms", evaluation_interval="500ms"),
            "rule_files": [str(REPO / "packaging/prometheus-alerts.yml")],
            "scrape_configs": [dict(job_name="node", static_configs=[dict(targets=[node])])]}))
        log = self.enterContext(open(self.dir / "servers.log", "w"))
        self.start("prometheus-node-exporter", f"--web.listen-address={node}",
                   "--collector.disable-defaults", "--collector.textfile",
                   f"--collector.textfile.directory={self.dir}", stderr=log, env=self.environment)
        self.start("prometheus", f"--web.listen-address={self.address}", f"--config.file={config}",
                   f"--storage.tsdb.path={self.dir / 'data'}", stderr=log, env=self.environment)

    @property
    def environment(self):
        return {"PATH": os.environ["PATH"]}

    def query(self, expression):
        """Each series' labels and value. There are none while Prometheus is starting."""
        url = f"http://{self.address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
                found = json.load(answer)["data"]["result"]
        except OSError:
            found = []
        if not found:
            time.sleep(0.2)
        return [(series["metric"], float(series["value"][1])) for series in found]

    def keep_busy(self, gpu, process):
        done, start = threading.Event(), time.monotonic_ns()

        def work():
            while not done.wait(0.02):
                busy_ns = int(SHARE * (time.monotonic_ns() - start))
                process.update(3, gpu.fdinfo(1, {"drm-engine-gfx": f"{busy_ns} ns"}))
        thread = threading.Thread(target=work)
        thread.start()
        self.addCleanup(thread.join)
        self.addCleanup(done.set)

    def test_a_planted_rate_comes_back_and_a_planted_fault_fires(self):
        self.start_servers()
        tree = self.tree()
        gpu = Gpu(tree)
        process = Process(tree, 100, "game").open(3, gpu, gpu.fdinfo(1, {"drm-engine-gfx": "0 ns"}))
        self.keep_busy(gpu, process)
        self.start(REC, "--root", tree.path, "-s", "gpu,log", "--ring", "1M", "-o", "ring")
        wait_for(lambda: list(self.dir.glob("ring/ring-*")), "a segment")
        command = unit_command(RING="ring", METRICS=self.file, OPTIONS="")
        exporter = self.start(*command)
        wait_for(lambda: self.query(BUSY), "the first scrape")
        end = time.monotonic() + RANGE_S

        time.sleep(RANGE_S / 3)
        exporter.terminate()
        self.assertEqual(exporter.wait(30), 0)
        self.start(*command)
        time.sleep(RANGE_S / 3)
        self.assertEqual(self.query("ALERTS{alertstate='firing'}"), [])
        line = f"amdgpu {gpu.name}: amdgpu: ring gfx_0.0.0 timeout, signaled seq=1, emitted seq=2"
        tree.file("dev/kmsg", kmsg(1, time.monotonic(), line, device=gpu.name))
        [(alert, _)] = wait_for(lambda: self.query("ALERTS{alertstate='firing'}"), "the alert")
        self.assertEqual((alert["alertname"], alert["subject"]), ("PcrecDeviceFault", gpu.name))

        time.sleep(max(end - time.monotonic(), 0))
        busy = f"rate({BUSY}[{RANGE_S}s])"
        [(labels, rate)] = self.query(busy)
        self.assertEqual([labels[name] for name in ("device", "engine", "comm")],
                         [gpu.name, "gfx", "game"])
        # The file rises in steps, and either end of the range may fall anywhere in one.
        [(_, step_s)] = self.query(f"max_over_time(idelta({RECORDED}[3s])[{RANGE_S}s:500ms])")
        self.assertLess(step_s, RANGE_S / 2)
        self.assertNear(rate, SHARE, (step_s + 1) / RANGE_S)
        [(_, share)] = self.query(f"{busy} / on (instance) rate({RECORDED}[{RANGE_S}s])")
        self.assertNear(share, SHARE, 0.03)
        self.assertEqual([value for _, value in self.query(f"resets({BUSY}[1m])")], [0])
        self.assertEqual([value for _, value in
                          self.query("max_over_time(node_textfile_scrape_error[1m])")], [0])

"""A real Spark cluster on loopback: a master, and workers of one core each.

The applications' web pages are off. Spark cannot turn off those of a master or a worker, so they
are on a free port of the loopback address.
"""
import os
import re
import shutil
import signal
import subprocess
import sys
import unittest
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

from tests.support import BUILD, REPO, wait_for

ENGINES = REPO / os.environ.get("ENGINES_DIR", BUILD / "engines")
JOB = REPO / "packaging/spark/pcrec_parquet.py"
PATIENCE_S = 900
QUICK_START = ("-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions "
               "-XX:-BytecodeVerificationRemote")
DEFAULTS = """
spark.ui.enabled false
spark.ui.showConsoleProgress false
spark.master.rest.enabled false
spark.driver.host 127.0.0.1
spark.driver.bindAddress 127.0.0.1
spark.executor.memory 600m
spark.sql.catalogImplementation in-memory
spark.sql.shuffle.partitions 2
spark.network.timeout 900s
spark.worker.timeout 900
spark.python.authenticate.socketTimeout 900s
"""
LOGGING = """
rootLogger.level = warn
rootLogger.appenderRef.stderr.ref = console
appender.console.type = Console
appender.console.name = console
appender.console.target = SYSTEM_ERR
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %p %c{1}: %m%n
logger.master.name = org.apache.spark.deploy.master
logger.master.level = info
"""


def require_engines():
    if not (ENGINES / "pyspark").is_dir() or not shutil.which("java"):
        raise unittest.SkipTest("needs Java, Spark and DuckDB: see tests/fleet/deps.sh")


def in_session(leader):
    """The processes that `leader` has started, however indirectly, and itself."""
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if os.getsid(int(name)) == leader.pid:
                yield int(name)


class Cluster:
    def __init__(self, folder, settings=""):
        require_engines()
        self.folder, self.daemons, self.spark = Path(folder), {}, None
        self.folder.mkdir()
        (self.folder / "spark-defaults.conf").write_text(DEFAULTS + settings)
        (self.folder / "log4j2.properties").write_text(LOGGING)
        paths = [BUILD, ENGINES / "pyspark/bin", os.environ["PATH"], ENGINES / "bin"]
        self.env = dict(
            os.environ, PATH=os.pathsep.join(map(str, paths)), PYSPARK_PYTHON=sys.executable,
            SPARK_HOME=str(ENGINES / "pyspark"), SPARK_CONF_DIR=str(self.folder),
            SPARK_LOCAL_DIRS=str(self.folder), SPARK_LOCAL_IP="127.0.0.1",
            SPARK_LOCAL_HOSTNAME="127.0.0.1", TZ="Asia/Kolkata",  # nothing may depend on the zone
            JAVA_TOOL_OPTIONS=f"{QUICK_START} -Djava.io.tmpdir={self.folder}")

    def start_daemon(self, name, main_class, *args):
        with open(self.folder / f"{name}.log", "w") as log:
            self.daemons[name] = subprocess.Popen(
                ["spark-class", f"org.apache.spark.deploy.{main_class}", "--host", "127.0.0.1",
                 "--port", "0", "--webui-port", "0", *args], stdin=subprocess.DEVNULL, stdout=log,
                stderr=log, env=dict(self.env, DAEMON=name), cwd=self.folder,
                start_new_session=True)

    def wait_for_master(self, pattern, count=1):
        def found():
            for name, daemon in self.daemons.items():
                assert daemon.poll() is None, (self.folder / f"{name}.log").read_text()
            return re.findall(pattern, (self.folder / "master.log").read_text())[count - 1:]
        return wait_for(found, f"'{pattern}' in the master's log", PATIENCE_S)[0]

    def start_master(self):
        self.start_daemon("master", "master.Master")

    def start_workers(self, *names):
        """Each worker's name is in $DAEMON for all that it runs."""
        self.env["MASTER"] = self.wait_for_master(r"Starting Spark master at (spark://\S+)")
        for name in names:
            self.start_daemon(name, "worker.Worker", "--cores", "1", "--memory", "1g",
                              "--work-dir", name, self.env["MASTER"])

    def wait_for_workers(self):
        self.wait_for_master("Registering worker", len(self.daemons) - 1)

    def kill(self, name):
        """Ends a daemon as a power cut would: with its executors, and without a word."""
        daemon = self.daemons.pop(name)
        for _ in range(2):  # one of them may be starting another
            for pid in in_session(daemon):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        daemon.wait()

    def session(self):
        """An application that this process drives. It holds all the cores from now on."""
        if self.spark:
            return self.spark
        sys.path += [str(ENGINES), str(JOB.parent)]
        from pyspark.sql import SparkSession
        stderr = os.dup(2)  # the driver's Java process inherits it
        with mock.patch.dict(os.environ, self.env), open(self.folder / "driver.log", "w") as log:
            os.dup2(log.fileno(), 2)
            try:
                self.spark = SparkSession.builder.master(self.env["MASTER"]).config(
                    "spark.sql.session.timeZone", "UTC").getOrCreate()
            finally:
                os.dup2(stderr, 2)
                os.close(stderr)
        return self.spark

    def run_job(self, *words):
        """Runs the job in that application, and returns its exit status."""
        self.session()
        import pcrec_parquet
        from pyspark import cloudpickle
        # Under spark-submit it is the main module, whose functions go to the executors whole.
        cloudpickle.register_pickle_by_value(pcrec_parquet)
        return pcrec_parquet.main([str(word) for word in words])

    def stop(self):
        try:
            if self.spark:
                with self.spark.sparkContext._gateway.proc as java, ExitStack() as stack:
                    stack.callback(java.kill)
                    self.spark.stop()
        finally:
            for name in [*self.daemons]:
                self.kill(name)

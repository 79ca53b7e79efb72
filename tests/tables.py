"""Reading the folder that `export --tables` writes, and making recordings to export."""
import json
import subprocess
from collections import defaultdict
from pathlib import Path

from tests.gpu_text import quoted
from tests.scenarios.machine import UNIX_START_S
from tests.support import AN

HOUR_S = 3600
MIDNIGHT_S = -UNIX_START_S % 86400  # the first after a simulated machine starts; 2026-05-29 begins


def read_tables(folder):
    """The rows of each view. Each row gains "date", from its folder."""
    tables = defaultdict(list)
    paths = sorted(Path(folder).glob("*/date=*/[!.]*"))
    # One run of zstd reads them all. The marker file shows where each of them ends.
    marker = subprocess.run(["zstd"], input=b"\0", capture_output=True, check=True).stdout
    packed = b"".join(path.read_bytes() + marker for path in paths)
    texts = subprocess.run(["zstd", "-d"], input=packed or marker, capture_output=True,
                           check=True).stdout.split(b"\0")
    for path, text in zip(paths, texts):
        assert text.endswith(b"\n"), path
        tables[path.parent.parent.name] += (
            json.loads(line) | {"date": path.parent.name.removeprefix("date=")}
            for line in text.splitlines())
    return tables


def named(text, host):
    """A simulated machine's text form, with another host name."""
    return text.replace("/hostname\nsimulated\n", f"/hostname\n{quoted(host)}\n")


def pack(text):
    return subprocess.run([AN, "pack", "-", "-o", "-"], input=text.encode(), capture_output=True,
                          check=True).stdout


def chunks(recording):
    """Each chunk of a recording, which holds a minute and stands alone as a ring's segment does."""
    magic = recording[:8]
    return [magic + rest for rest in recording.split(magic)[1:]]

"""Reads figures back from a screen of `pcap-an top`, and looks at its process."""
import contextlib
import os
import re
from pathlib import Path

CHUNK = b"\x89PCREC\r\n"
SCALES = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}
FIGURE = re.compile(r"([~≥<]?)(-?[\d.]+) ?(Ki|Mi|Gi|k|M|G|)(%|Hz|W|°C|B/s|B|/s|)$")


def cell(screen, title, *keys):
    """The figure below a column's title, in that panel's first line that has all the keys. A
    figure ends where its title does. Returns None if there is no such line."""
    lines = screen.splitlines()
    for number, heading in enumerate(lines):
        found = re.search(rf" {re.escape(title)}[▽△]?(?= |$)", heading)
        if not found or not heading.lstrip().startswith(keys[0]):
            continue
        for line in lines[number + 1:]:
            if not line:
                break
            if all(re.search(rf"(^| ){re.escape(str(key))}( |$)", line) for key in keys[1:]):
                return re.search(r"(\?|[~≥<]?[\d.]+( \S*[^\d\s]\S*)?|)$", line[:found.end()])[0]
    return None


def number(text):
    """The value of a figure, and the most by which it may have been rounded."""
    mark, digits, prefix, unit = FIGURE.match(text).groups()
    scale = SCALES[prefix] / (100 if unit == "%" else 1)
    last_digit = 10.0 ** -len(digits.partition(".")[2])
    return float(digits) * scale, last_digit * scale * (1 if mark == "<" else 0.5001)


def assert_shows(case, text, value, what=""):
    if value is None:
        case.assertIn(text, ("?", "", None), what)
    else:
        case.assertNotIn(text, ("?", "", None), what)
        shown, rounding = number(text)
        case.assertAlmostEqual(shown, value, delta=rounding, msg=f"{what}: {text}")


def pid_of_top(terminal):
    shell = terminal.variable("pane_pid")
    children = Path(f"/proc/{shell}/task/{shell}/children").read_text().split()
    return next(int(pid) for pid in children
                if Path(f"/proc/{pid}/comm").read_text() == "pcap-an\n")


def temporary_bytes(pid):
    """The size of the temporary files that a pcap-an has open. They have no names any more."""
    sizes = {}
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(path).endswith(" (deleted)"):
                status = path.stat()
                sizes[status.st_ino] = status.st_size
    return sum(sizes.values())

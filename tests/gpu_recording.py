"""Records the gpu source on the stepped clock, and reads its raw records back."""
import re
from collections import namedtuple

from tests.stepped import SteppedRecorder
from tests.support import REC

Record = namedtuple("Record", "t between kind name text")
NOBODY = 65534


def record_as_nobody(case, *args):
    program = case.write(REC.read_bytes(), "-pcap-rec")
    program.chmod(0o755)
    case.dir.chmod(0o755)
    done = case.run_program(program, "-s", "gpu", "-d", "10ms", "-o", "-", *args, binary=True,
                            user=NOBODY, group=NOBODY)
    return Recording(case, case.write(done.stdout, ".pcrec"))


class Recording:
    """The gpu records of a finished recording, with the times of its marks, in seconds."""

    def __init__(self, case, path):
        self.path, self.records, self.marks = path, [], {}
        self.text = case.an("dump", path).stdout
        for frame in self.text.split("\n@sample ")[1:]:
            header, *records = frame.split("\n@")
            t, source, *flags = header.split()
            for record in records:
                kind, name, text = re.match(r"(\S+) ?(\S*)(?: at=\S+)?(.*)", record, re.S).groups()
                if kind == "mark":
                    self.marks[text.strip().strip('"')] = float(t[:-1])
                elif source == "gpu" and "carried" not in flags:
                    self.records.append(Record(float(t[:-1]), "between" in flags, kind, name, text))

    def of(self, name):
        return [record for record in self.records if record.name == name]

    def kinds(self, name):
        return [record.kind for record in self.of(name) if record.kind != "same"]

    def readings(self, name, start=0, end=float("inf")):
        return [record.t for record in self.of(name)
                if record.kind in ("file", "same") and start <= record.t < end]

    def holders(self):
        return {tuple(map(int, found.groups())) for record in self.records
                if (found := re.fullmatch(r"/proc/(\d+)/fd/(\d+)", record.name))}

    def file_number(self, pid, fd):
        return re.search(r"file: (\d+)", self.of(f"/proc/{pid}/fd/{fd}")[0].text)[1]


class Recorder(SteppedRecorder):
    """Records the gpu source on the stepped clock, and gives a Recording at the end."""

    def __init__(self, case, *args, **options):
        super().__init__(case, "-s", "gpu", *args, **options)

    def wait(self, status=0):
        return Recording(self.case, super().wait(status))

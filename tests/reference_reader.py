"""A reader of undamaged recordings that follows docs/format.md and shares no code with pcap-an."""
import ctypes
import re
import struct
import zlib
from collections import namedtuple

MAGIC = b"\x89PCREC\r\n"
MASK = 2**64 - 1
WIDTHS = {3: "Q", 5: "Q", 7: "Q", 9: "Q", 6: "I"}

Piece = namedtuple("Piece", "chunk_offset offset end run time_ns body")
Frame = namedtuple("Frame", "source t_ns flags missed slept_before slept_after records")
Record = namedtuple("Record", "kind name data time_ns")


def pieces(data):
    at = 0
    while at < len(data):
        chunk_offset = at
        magic, version, _, run, _, _, crc = struct.unpack_from("<8sII16sQQI", data, at)
        assert (magic, version, crc) == (MAGIC, 1, zlib.crc32(data[at:at + 48]))
        at += 52
        while data[at:at + 1] in (b"F", b"E"):
            _, size, time_ns, stored = struct.unpack_from("<cIQI", data, at)
            crc = zlib.crc32(data[at:at + 13], crc)
            body, end = data[at + 17:at + 17 + size], at + 17 + (size + 4 if size else 0)
            assert stored == crc
            assert not size or data[end - 4:end] == struct.pack("<I", zlib.crc32(body, crc))
            yield Piece(chunk_offset, at, end, run, time_ns, body)
            at = end


def unzstd(data):
    """Decompresses a zstd frame that has been flushed but not closed."""
    class Buffer(ctypes.Structure):
        _fields_ = [("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("at", ctypes.c_size_t)]

    zstd = ctypes.CDLL("libzstd.so.1")
    zstd.ZSTD_createDCtx.restype = ctypes.c_void_p
    context = ctypes.c_void_p(zstd.ZSTD_createDCtx())
    room = ctypes.create_string_buffer(1 << 20)
    source, target = Buffer(data, len(data)), Buffer(ctypes.addressof(room), len(room))
    zstd.ZSTD_decompressStream(context, ctypes.byref(target), ctypes.byref(source))
    zstd.ZSTD_freeDCtx(context)
    assert source.at == len(data) and target.at < len(room)
    return room[:target.at]


def signed(value):
    return (value + 2**63 & MASK) - 2**63


def unzigzag(value):
    return value >> 1 ^ -(value & 1)


class Body:
    def __init__(self, data):
        size, = struct.unpack_from("<I", data)
        self.literals, self.value = data[4:4 + size], int.from_bytes(data[4 + size:], "little")

    def bits(self, count):
        taken, self.value = self.value & (1 << count) - 1, self.value >> count
        return taken

    def unary(self):
        count = (self.value & -self.value).bit_length() - 1
        self.bits(count + 1)
        return count

    def small(self):
        length = self.unary()
        return 2**length + self.bits(length) - 1

    def wide(self):
        length = self.bits(7)
        return length and 2**(length - 1) + self.bits(length - 1)

    def literal(self):
        size, = struct.unpack_from("<I", self.literals)
        data, self.literals = self.literals[4:4 + size], self.literals[4 + size:]
        return data

    def kind_and_name(self):
        kind = self.literals[0]
        name, self.literals = self.literals[1:].split(b"\0", 1)
        return kind, name


class Field:
    def __init__(self, value):
        self.value, self.mean, self.spread, self.seen = value, 0, 0, 0

    def coded(self, body):
        low, high = (self.spread // 16).bit_length(), body.unary()
        residual = body.wide() if high == 8 else high << low | body.bits(low)
        miss = unzigzag(residual)
        difference = self.mean + miss
        self.mean += signed(miss + 2**self.seen // 2) >> self.seen
        kept = self.spread - (self.spread + 7) // 8 if self.seen else 0
        self.spread, self.seen = min(residual, 2**58) + kept, min(self.seen + 1, 3)
        return difference


class Stream:
    def __init__(self, kind, name, data):
        self.kind, self.name, self.next, self.width = kind, name, None, WIDTHS.get(kind)
        self.set(data)

    def set(self, data):
        self.data = data
        if self.width:
            count = len(data) // struct.calcsize(self.width)
            values = struct.unpack_from(f"<{count}{self.width}", data)
        else:
            self.parts = re.split(rb"(0|[1-9][0-9]{0,18})", data)
            values = map(int, self.parts[1::2])
        self.fields = [Field(value) for value in values]
        self.current, self.other = [0] * len(self.fields), [0] * len(self.fields)

    def change_pattern(self, body):
        self.current, self.other, index = list(self.current), self.current, -1
        for _ in range(body.small()):
            index += body.small() + 1
            self.current[index] = (self.current[index] + 1 + body.bits(1)) % 3

    def read_row(self, body):
        last = 0
        for field, role in zip(self.fields, self.current):
            last = field.coded(body) if role == 1 else last
            difference = last if role else 0
            field.value = (difference + (0 if self.width == "I" else field.value)) & MASK
        values = [field.value for field in self.fields]
        if self.width:
            self.data = struct.pack(f"<{len(values)}{self.width}", *values)
        else:
            self.parts[1::2] = [b"%d" % value for value in values]
            self.data = b"".join(self.parts)

    def read(self, body, operation):
        if operation == 6:
            self.set(body.literal())
        elif operation == 2:
            self.current, self.other = self.other, self.current
        elif operation == 3:
            self.change_pattern(body)
        if operation in (1, 2, 3):
            self.read_row(body)


def read_frame(body, source, streams, headers):
    if source not in headers:
        headers[source] = Stream(5, b"", bytes(48))
        streams.append(headers[source])
    stream = headers[source]
    stream.read(body, body.unary())
    t_ns, flags, count, *totals = struct.unpack("<6Q", stream.data)
    records, time_ns = [], t_ns
    for _ in range(count):
        operation = body.unary()
        if operation == 4:
            time_ns, operation = time_ns + unzigzag(body.wide()), body.unary()
        if operation == 5:
            stream.next, operation = streams[body.small()], body.unary()
        if operation == 7:
            stream.next = Stream(*body.kind_and_name(), body.literal())
            streams.append(stream.next)
        else:
            stream.next.read(body, operation)
        stream = stream.next
        records.append(Record(stream.kind, stream.name, stream.data, time_ns))
    return Frame(source, t_ns, flags, *totals, records)


def frames(data):
    """Yields every frame as it is stored, including carried frames."""
    for piece in pieces(data):
        if piece.offset == piece.chunk_offset + 52:
            streams, headers, compressed, used = [], {}, b"", 0
        compressed += piece.body
        plain = unzstd(compressed)[used:]
        used += len(plain)
        body = plain and Body(plain)
        while body and (code := body.small()):
            yield read_frame(body, code - 1, streams, headers)

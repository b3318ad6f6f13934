"""Knows a log by what is in it. Names change with every rotation, and inodes with every compression.

A log is its first distinct lines, and a place in it is an offset with the bytes just before. So a renamed
file, a copy and an archive all find the same mark, and carry on from it. Any other file that holds the log's
lines is known by the mark's traces.
"""

import re
from typing import NamedTuple

import msgspec

from streamgen.parsing.fields import MAX_LINE
from streamgen.records.hits import NO_TIME
from streamgen.sources.reading import Reader
from streamgen.sources.traces import TraceIndex, Traces, digest

HEAD_BYTES = 1 << 16
DIGEST = 8  # bytes for each line of a head
FULL_HEAD = 32 * DIGEST
MAX_MARKS = 500_000
_ROOM = 2_000_000  # bytes for the heads and samples of the newest logs; older ones are thinned
_THIN_HEAD = 4 * DIGEST
_LINE = re.compile(rb"[^\n]+\n?")


def packed_digest(value: int) -> bytes:
    return value.to_bytes(DIGEST, signed=True)


def extended_head(head: bytes, chunk: memoryview, secret: int) -> bytes:
    """Adds the chunk's lines to a log's head. Comments are left out: W3C files share their header."""
    for match in _LINE.finditer(chunk):
        line = match[0].replace(b"\0", b"").removeprefix(b"\xef\xbb\xbf").strip()
        if len(head) == FULL_HEAD or (head and not match[0].endswith(b"\n")):
            break
        if line and not line.startswith(b"#") and (key := packed_digest(digest(line[-4096:], secret))) not in head:
            head += key
    return head


def head_of(reader: Reader, secret: int, *, growing: bool) -> bytes:
    """Of the lines from where the reader stands, and stays. Empty if there is none yet."""
    size = HEAD_BYTES
    while size <= 4 * MAX_LINE:
        head = extended_head(b"", reader.whole_lines(size, growing=growing), secret)
        if head or reader.at_end:
            return head
        size *= 4
    return packed_digest(digest(bytes(reader.peek(HEAD_BYTES)[:HEAD_BYTES]), secret))


class Place(NamedTuple):
    """Where a reader stands in a log, and what it must know to go on."""

    offset: int = 0
    seam: int = 0  # the digest of the bytes just before
    clock: int = NO_TIME
    directive: str = ""  # the #Fields line in force


def stands_at(reader: Reader, place: Place, secret: int) -> bool:
    """Goes forward to a place, and says whether this file has it."""
    return reader.skip_to(place.offset) and (not place.offset or digest(reader.seam, secret) == place.seam)


class Mark(msgspec.Struct, eq=False, gc=False):
    """How far one log has been read."""

    head: bytes
    place: Place = Place()
    traces: Traces = Traces()  # of the lines before that place; a state of format 1 kept none
    understood: bool = False  # whether any line could be read
    archive_size: int = 0  # of an archive that ends at that place, so that it need not be decompressed again
    passed_over: bool = False  # a rotated file from before the first start
    following: str = ""  # the path that it was last seen written at


def is_finished(reader: Reader, mark: Mark) -> bool:
    """Whether the file's size alone shows that it ends at the mark, if it is that log."""
    ends_at = mark.archive_size if reader.compressed else mark.place.offset
    return bool(reader.stat and reader.stat.st_size == ends_at)


class Known(NamedTuple):
    """The logs that had been read at some moment."""

    marks: list[Mark]
    traces: TraceIndex


class TableHour(NamedTuple):
    """The rows that one replay of tables has counted in one hour. See `tables.repeats`."""

    first: int
    last: int
    rows: int
    traces: bytes  # of 8 bytes, little-endian


class Marks:
    def __init__(self) -> None:
        self.by_first_line: dict[bytes, list[Mark]] = {}
        self.watched: set[str] = set()  # paths whose rotated siblings have been seen
        self.old_folders: dict[str, list[str]] = {}  # where rotation has moved the logs of a path
        self.targets: dict[str, list[str]] = {}  # the last two of each symlink
        self.losses: list[tuple[float, str]] = []  # each with when it was noticed
        self.forgotten_until = NO_TIME  # logs up to this time may have been read, and have no mark any more
        self.table_hours: list[TableHour] = []

    def replace_with(self, other: "Marks") -> None:
        vars(self).update(vars(other))

    def all(self) -> list[Mark]:
        return [mark for marks in self.by_first_line.values() for mark in marks]

    def matching(self, head: bytes) -> list[Mark]:
        """The marks whose heads agree with this one as far as both go, the furthest read first."""
        marks = self.by_first_line.get(head[:DIGEST], [])
        alike = (mark for mark in marks if mark.head.startswith(head) or head.startswith(mark.head))
        return sorted(alike, key=lambda mark: -mark.place.offset)

    def add(self, mark: Mark) -> Mark:
        self.by_first_line.setdefault(mark.head[:DIGEST], []).append(mark)
        return mark

    def known(self) -> Known:
        traced = [mark for mark in self.all() if mark.traces.lines]
        return Known(traced, TraceIndex([mark.traces for mark in traced]))

    def tidy(self) -> None:
        """Keeps checkpoints small. Old logs are still known again whole, but small slices of them are not."""
        marks = sorted(self.all(), key=lambda mark: (bool(mark.following), mark.place.clock), reverse=True)
        room = _ROOM
        for mark in marks[:MAX_MARKS]:
            room -= len(mark.head) + len(mark.traces.sample)
            if room < 0:
                mark.traces = mark.traces.thinned()
                mark.head = mark.head[:_THIN_HEAD] if mark.traces.opening and not mark.following else mark.head
        if forgotten := marks[MAX_MARKS:]:
            self.forgotten_until = max(self.forgotten_until, *(mark.place.clock for mark in forgotten))
            self.by_first_line = {}
            for mark in marks[:MAX_MARKS]:
                self.add(mark)

    def forget_unread(self) -> None:
        """Lets logs of which no line was understood be read again, under a new format."""
        for marks in self.by_first_line.values():
            marks[:] = [mark for mark in marks if mark.understood or mark.passed_over]

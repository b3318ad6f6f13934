"""Cuts a file into parts that are each in time order, so that they can be merged like separate logs.

A few lines from all along the file show whether time ever goes back. Mostly it does not, and the file is one part.
Otherwise every line's time is read: a file that runs backwards is turned round, a joined one is cut at its joins, and
one in no order is sorted.
"""

import io
import re
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise

import numpy as np

from streamgen.errors import StreamgenError
from streamgen.parsing.parser import Parser
from streamgen.parsing.recognition import Dialect
from streamgen.records.hits import END_OF_TIME, NO_TIME
from streamgen.sessions.dating import END
from streamgen.settings import Settings, seconds
from streamgen.sources.chunks import CHUNK, dated_lines
from streamgen.sources.course import MOST_JUMPS, Course, is_in_no_order, joins_in
from streamgen.sources.identity import Marks, Place, head_of, is_finished, stands_at
from streamgen.sources.parts import Opener, Part, Reordering
from streamgen.sources.reading import Reader
from streamgen.sources.sorting import MAX_SORTED
from streamgen.text import MINUTE

_PROBE = 1 << 14  # bytes: so much of each end is looked at whole, and a line out of so many in between
_MOST_PARTS = 5000
_FALLS_FOR_A_RISE = 3  # from line to line, in a file that has its newest first
_ARCHIVE_NAME = re.compile(r"\.(?:zip|tar|tgz)\b", re.IGNORECASE)


class PartFinder:
    def __init__(self, opener: Opener, marks: Marks, settings: Settings, secret: int) -> None:
        self._opener, self._marks, self._settings, self._secret = opener, marks, settings, secret
        self._parser = Parser(settings, secret, only_dates=True)
        self._lateness = max(int(seconds(settings.lateness)), MINUTE)
        self._dialect = Dialect()  # for the probes of all files, which mostly have one format

    def parts_of(self, name: str) -> list[Part]:
        whole = Part(name)
        if "://" in name and not _ARCHIVE_NAME.search(name):
            return [whole]  # a look along a remote file would fetch it twice
        with closing(self._opener.open(whole)) as reader:
            head = head_of(reader, self._secret, growing=False)
            alike = self._marks.matching(head)
            is_archive = bool(reader.unpacked and reader.unpacked.is_archive)
            if not head or any(is_finished(reader, mark) for mark in alike):
                return [whole]
            if not is_archive and self._is_in_order(reader):
                return [whole]
        bytes_read = next((mark.place.offset for mark in alike if self._continues(whole, mark.place)), 0)
        copy = self._opener.unpack(name) if is_archive else None
        bounds = pairwise([*copy.members, (END_OF_TIME, "")] if copy else [])
        members = [Part(name, start, stop, member=member) for (start, member), (stop, _) in bounds]
        if not members or bytes_read > members[0].stop:  # the daemon reads an archive straight through
            return self._cut(whole, bytes_read)
        parts = []
        for part in members:
            with closing(self._opener.open(part)) as reader:
                parts += [part] if self._is_in_order(reader) else self._cut(part, 0)
        return parts

    def _continues(self, part: Part, place: Place) -> bool:
        with closing(self._opener.open(part)) as reader:
            return stands_at(reader, place, self._secret)

    def _is_in_order(self, reader: Reader) -> bool:
        latest, self._dialect.directive = NO_TIME, ""
        for text in _probes(reader):
            if latest == NO_TIME and text.count(b"\n") == 1 and text.endswith(b"\n"):
                continue  # a lone line has no order
            while text:
                parsed = self._parser.parse(text, self._dialect, NO_TIME, END, int(time.time()))
                times = dated_lines(parsed, 0, len(parsed.lines), strays=True)[1]
                reached = np.maximum.accumulate(np.append(latest, times))
                if (reached[1:] - times > self._lateness).any():
                    return False
                latest, text = int(reached[-1]), text[parsed.lines.size :]
                self._dialect.directive = parsed.runs[-1].directive if parsed.runs else ""
        return True

    def _course(self, part: Part) -> Course:
        with closing(self._opener.open(part)) as reader:
            return Course(reader, self._parser, self._lateness)

    def _cut(self, part: Part, bytes_read: int) -> list[Part]:
        """The first `bytes_read` have been read as they stand, and so must stay together."""
        course = self._course(part)
        original, header = part, course.header
        runs_backwards = course.falls > _FALLS_FOR_A_RISE * course.rises and course.first - course.last > self._lateness
        if runs_backwards and not bytes_read:
            part = _reordered(original, header)
            course = self._course(part)
        joins = [jump for jump in joins_in(course, self._lateness) if jump.offset >= bytes_read]
        has_too_many_joins = len(joins) >= _MOST_PARTS or len(course.jumps) == MOST_JUMPS
        can_be_sorted = len(course.directives) <= 1  # a line must stay under its own #Fields
        if has_too_many_joins or (not bytes_read and can_be_sorted and is_in_no_order(course, self._lateness)):
            if not can_be_sorted or course.size > MAX_SORTED:
                raise StreamgenError(
                    f"The lines of {part.label} are not in time order, and only {MAX_SORTED // 10**6} MB of one format "
                    "can be sorted here. Give the logs as the server wrote them, or sort this one by time."
                )
            return [_reordered(original, header, self._settings)]
        starts = [(part.start, part.directive), *((part.start + join.offset, join.directive) for join in joins)]
        return [
            part._replace(start=start, stop=stop, directive=directive)
            for (start, directive), (stop, _) in pairwise([*starts, (part.stop, "")])
        ]


def _reordered(part: Part, header: int, sort_with: Settings | None = None) -> Part:
    return Part(part.name, reordering=Reordering(part.start, part.stop, header, sort_with), member=part.member)


def _probes(reader: Reader) -> Iterator[bytes]:
    """Whole lines from all along the text, in their order, a megabyte or so at a time."""
    opening = bytes(reader.peek(_PROBE, last_line=True))
    reader.consume(len(opening))
    probes, size, ending = [opening], len(opening), b""
    for block, is_next in _later_blocks(reader):
        text = ending + block if is_next else bytes(block).split(b"\n", 1)[-1]
        start = 0
        while (stop := text.find(b"\n", start) + 1) and stop < len(text) - _PROBE:
            probes.append(text[start:stop])
            size += stop - start
            start = text.find(b"\n", min(start + _PROBE, len(text) - _PROBE)) + 1 or len(text)
        ending = text[start:]
        if size > CHUNK // 4:
            yield b"".join(probes)
            probes, size = [], 0
    yield b"".join([*probes, ending[: ending.rfind(b"\n") + 1]])


def _later_blocks(reader: Reader) -> Iterator[tuple[bytes | memoryview, bool]]:
    """All of a packed text. Of a plain one, blocks that lie closer together near its ends."""
    if reader.compressed:
        while len(block := reader.peek(CHUNK // 4, last_line=True)):
            yield block, True
            reader.consume(len(block))
        return
    size, offset, previous = reader.raw.seek(0, io.SEEK_END), reader.offset, reader.offset
    while offset < size:
        reader.raw.seek(offset)
        yield reader.raw.read(2 * _PROBE), offset == previous
        previous = offset + 2 * _PROBE
        offset += min(max(min(offset, size - offset) // 8, 2 * _PROBE), CHUNK)

"""A part is one log in time order: mostly a whole file, else a member of an archive or a stretch of a joined file."""

import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import IO, NamedTuple

from streamgen.parsing.fields import MAX_LINE
from streamgen.records.hits import END_OF_TIME
from streamgen.settings import Settings
from streamgen.sources.blocks import Blocks
from streamgen.sources.reading import Reader, open_raw
from streamgen.sources.reshaping import last_line_first
from streamgen.sources.sorting import earliest_line_first
from streamgen.sources.spool import Spool
from streamgen.sources.window import Window


class Reordering(NamedTuple):
    """Puts a stretch of a file's text in time order, after its header."""

    start: int
    stop: int
    header: int  # bytes
    sort_with: Settings | None = None  # to read the times by. Without them, the lines are only turned round

    def applied(self, text: io.BufferedReader) -> Iterator[bytes]:
        if self.sort_with:
            return earliest_line_first(text.read(), self.header, self.sort_with)
        return last_line_first(text, self.header)


class Part(NamedTuple):
    """Plain data, so that any process can open it."""

    name: str
    start: int = 0  # in the file's text, or in the text that `reordering` makes
    stop: int = END_OF_TIME
    reordering: Reordering | None = None
    directive: str = ""  # the #Fields line in force at its start
    member: str = ""

    @property
    def is_whole(self) -> bool:
        return (self.start, self.stop, self.reordering) == (0, END_OF_TIME, None)

    @property
    def may_grow(self) -> bool:
        return self.stop == END_OF_TIME and not self.reordering and not self.member

    @property
    def label(self) -> str:
        name = "standard input" if self.name == "-" else self.name
        return f"{self.member} in {name}" if self.member else name


class Copy(NamedTuple):
    """Where a text is in the spool."""

    start: int
    stop: int
    damage: str = ""
    members: tuple[tuple[int, str], ...] = ()


class Opener:
    """Opens parts any number of times. What cannot be opened again, or at an offset, is first copied to a spool."""

    def __init__(self, copied: Callable[[int], None] | None = None) -> None:
        self._spool = Spool(copied)
        self._streams: dict[str, Copy] = {}
        self._texts: dict[tuple[str, Reordering | None], Copy] = {}

    def close(self) -> None:
        self._spool.close()

    def open(self, part: Part) -> Reader:
        if part.is_whole:
            return Reader(part.name, self._stream(part.name))
        return Reader(part.name, self._stretch(part.name, part.reordering, part.start, part.stop), plain=True)

    def damage(self, name: str) -> str:
        """What was wrong with a file whose text had to be copied."""
        return self._texts.get((name, None), Copy(0, 0)).damage

    def unpack(self, name: str) -> Copy | None:
        """Copies a packed file's text, once. A plain file needs no copy."""
        if (name, None) not in self._texts:
            with closing(self.open(Part(name))) as reader:
                if not (text := reader.unpacked):
                    return None
                start, stop = self._spool.add(io.BufferedReader(text))
            if text.damage:
                stop = self._end_of_last_line(start, stop)
            self._texts[name, None] = Copy(start, stop, text.damage, tuple(text.members))
        return self._texts[name, None]

    def _end_of_last_line(self, start: int, stop: int) -> int:
        tail = max(start, stop - MAX_LINE)
        return tail + self._spool.window(tail, stop).readall().rfind(b"\n") + 1

    def _stream(self, name: str) -> IO[bytes] | None:
        """The copy of standard input or a pipe; None for a file."""
        if name not in self._streams:
            if name != "-" and ("://" in name or stat.S_ISREG(os.stat(name).st_mode)):
                return None
            with open_raw(name) as stream:
                self._streams[name] = Copy(*self._spool.add(stream))
        return self._window(self._streams[name], 0, END_OF_TIME)

    def _window(self, copy: Copy, start: int, stop: int) -> io.BufferedReader:
        return io.BufferedReader(self._spool.window(copy.start + start, min(copy.start + stop, copy.stop)))

    def _stretch(self, name: str, reordering: Reordering | None, start: int, stop: int) -> io.BufferedReader:
        if reordering and (name, reordering) not in self._texts:
            with self._stretch(name, None, reordering.start, reordering.stop) as file:
                in_order = io.BufferedReader(Blocks(reordering.applied(file)))
                self._texts[name, reordering] = Copy(*self._spool.add(in_order))
        if copy := self._texts[name, reordering] if reordering else self.unpack(name) or self._streams.get(name):
            return self._window(copy, start, stop)
        raw = open_raw(name)

        def read_at(offset: int, size: int) -> bytes:
            raw.seek(offset)
            return raw.read(size)

        return io.BufferedReader(Window(read_at, start, min(stop, raw.seek(0, io.SEEK_END)) - start, raw))

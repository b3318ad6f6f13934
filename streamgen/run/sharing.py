"""A long plain log, of which a helper process parses every other stretch.

The helper is a fork of the reader, so it starts with all that the reader has learnt of the file. It cannot know the
log's clock at the start of a stretch, nor the exact line at which the reader will have stopped. So it first parses a
short lead-in that ends where the reader's last chunk does, and carries on from the place at which that leaves it.
The reader takes the stretch only if it arrives at that very place, and if neither has learnt anything that changes how
lines are read. Otherwise it dismisses the helper and parses the stretch itself.

One helper is enough: two processes parse faster than the sessions can be cut.
"""

import dataclasses
import math
import os
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any, NamedTuple, cast

from streamgen.errors import StreamgenError
from streamgen.records.hits import NO_TIME
from streamgen.records.names import NameNews
from streamgen.run.forking import Send, forked
from streamgen.sources.chunks import CHUNK
from streamgen.sources.feed import Feed, Piece
from streamgen.sources.identity import Place, stands_at
from streamgen.sources.reading import RewrittenError

# All in bytes.
_STRETCH, _LEAD_IN = 8 * CHUNK, CHUNK // 32
_ROOM = 20 << 20  # for hits that wait to be taken
# In seconds, since a log of ever new URLs is read many times more slowly than another.
_ALONE_FOR = 1.0  # before the first helper: the start is slow with any log, and the first fit needs the other core
_WORTH_A_HELPER = 2.0  # still to read; with less, the start and the fits take longer than the reading
_WARINESS = 4  # times as long alone after each dismissal, so that a log that keeps surprising its helpers wastes little
# The system may refuse or kill a helper. The reader then does its work, and meets any real trouble itself.
_MISHAPS = (StreamgenError, OSError, RuntimeError, MemoryError)


class _Stretch(NamedTuple):
    start: Place
    pieces: list[Piece]  # whose batches have no names
    names: dict[int, str]  # that are new to the helper
    has_forgotten: bool  # the helper has, so later stretches need no earlier names
    reviewed: list[bytes]  # lines for `Dialect.recent`


@dataclasses.dataclass
class _Helper:
    stretches: Generator[object, None, None]
    knowledge: object  # with which it was started
    turn: int  # the offset near which its next stretch starts
    names: dict[int, str]  # that it has, and so does not send again
    lent_to: dict[int, str]  # the reader's table that has those too

    def next_stretch(self) -> _Stretch | None:
        with suppress(*_MISHAPS):
            return cast(_Stretch | None, next(self.stretches, None))
        return None

    def add_names(self, stretch: _Stretch, table: dict[int, str]) -> None:
        """Gives the reader's table every name in the stretch. Each process forgets its names when it has too many."""
        if table is not self.lent_to:
            table.update(self.names)
            self.lent_to = table
        table.update(stretch.names)
        if stretch.has_forgotten:
            self.names.clear()
        self.names.update(stretch.names)


class SharedFeed(Feed):
    """It forks, so it is only for the process that reads for a command.

    `is_awaited` says whether all batches so far have been taken. If not, a helper would only slow down their taker.
    """

    def __init__(self, *arguments: Any, is_awaited: Callable[[], bool], **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._is_awaited = is_awaited
        self._helper: _Helper | None = None
        self._alone_since = time.monotonic(), 0  # and the offset then
        self._alone_for = _ALONE_FOR

    def close(self) -> None:
        self._dismiss()
        super().close()

    def _parse(self) -> None:
        assert self.mark
        place, helper = self.mark.place, self._helper
        if not helper:
            self._start_helper(place.offset)
        elif helper.knowledge != self._knowledge():
            self._dismiss()
        elif place.offset > helper.turn - _LEAD_IN:
            stretch = helper.next_stretch()
            if stretch and stretch.start == place:
                helper.turn += 2 * _STRETCH
                helper.add_names(stretch, self._parser.names)
                self._adopt(stretch)
                return
            self._dismiss()
        super()._parse()

    def _knowledge(self) -> object:
        """All that decides, besides the place, which batches come of the next lines."""
        assert self.mark
        dialect = self._dialect
        of_the_file = list(dialect.forms), list(dialect.notes), dialect.has_marks, len(dialect.hops.chains)
        return of_the_file, self.mark.place.directive, self._parser.version, self.chunk_size

    def _start_helper(self, offset: int) -> None:
        reader = self.reader
        assert reader
        size = reader.stat.st_size if reader.stat and not reader.compressed else 0
        began, first = self._alone_since
        seconds = time.monotonic() - began
        is_long = seconds >= self._alone_for and seconds * (size - offset) > _WORTH_A_HELPER * (offset - first)
        is_only_log = self.chunk_size == CHUNK  # at this time; logs that are merged share one chunk's size
        turns = range((offset // CHUNK) * CHUNK + _STRETCH, size - 2 * _STRETCH, 2 * _STRETCH)
        if turns and is_long and is_only_log and self._is_awaited() and len(os.sched_getaffinity(0)) > 1:
            try:
                stretches, names = forked(lambda send: self._help(turns, send), _ROOM), self._parser.names
                self._helper = _Helper(stretches, self._knowledge(), turns.start, dict(names), names)
            except _MISHAPS:
                self._alone_for = math.inf

    def _dismiss(self) -> None:
        if self._helper and self.mark:
            self._helper.stretches.close()
            self._helper, self._alone_since = None, (time.monotonic(), self.mark.place.offset)
            self._alone_for *= _WARINESS

    def _adopt(self, stretch: _Stretch) -> None:
        assert self.reader
        if not stands_at(self.reader, stretch.pieces[-1].place, self._secret):
            raise RewrittenError
        self._dialect.recent += stretch.reviewed
        for piece in stretch.pieces:
            piece.batch.names = self._parser.names
        self._pieces += stretch.pieces

    def _help(self, turns: range, send: Send) -> None:
        """Runs in the helper, on its own copy of this feed."""
        assert self.mark
        knowledge, news = self._knowledge(), NameNews(self._parser.names)
        self.reader = reader = self._open()  # the inherited file shares its position with the reader's
        for turn in turns:
            reader.jump_to_line_after(turn - _LEAD_IN)
            self.mark.place = self.mark.place._replace(clock=NO_TIME)
            self._parse_to(turn, turn - reader.offset)
            start = self.mark.place
            self._dialect.recent.clear()
            pieces = self._parse_to(turn + _STRETCH, CHUNK)
            if not pieces or self._knowledge() != knowledge:
                return
            names, has_forgotten = dict[int, str](), False
            for piece in pieces:
                newest, is_another_table = news.of(piece.batch.names)
                names.update(newest)
                has_forgotten |= is_another_table
                piece.batch.names = {}
            send(_Stretch(start, pieces, names, has_forgotten, list(self._dialect.recent)))

    def _parse_to(self, end: int, chunk_size: int) -> list[Piece]:
        """In the helper: on to about that offset."""
        assert self.mark and self.reader
        self._pieces.clear()
        self._next_size = chunk_size
        while self.reader.offset < end - _LEAD_IN // 2:
            count = len(self._pieces)
            super()._parse()
            if len(self._pieces) == count:
                break
            self.mark.place = self._pieces[-1].place
        return list(self._pieces)

"""One log, read on from its mark, as batches. A mark moves only when a batch is taken."""

import time
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from streamgen.parsing.parser import Parser
from streamgen.parsing.recognition import Dialect
from streamgen.records.hits import HEADER, NO_TIME, Batch
from streamgen.sessions import dating
from streamgen.sources.chunks import CHUNK
from streamgen.sources.identity import FULL_HEAD, HEAD_BYTES, Known, Mark, Marks, Place, extended_head, stands_at
from streamgen.sources.overlaps import Counted
from streamgen.sources.parts import Opener, Part
from streamgen.sources.placing import Placer
from streamgen.sources.reading import Reader, RewrittenError
from streamgen.sources.traces import Traces, digest

_PATIENCE, _LONG_PATIENCE = 1.5, 10  # seconds that a jump at a live log's end waits for the next lines


class Piece(NamedTuple):
    """A batch that waits to be taken, and what the mark then becomes."""

    batch: Batch
    start: int
    place: Place
    head: bytes
    traces: Traces


class Feed:
    """`growing` says that the last line may be unfinished; `live`, that more lines will come.

    Feeds that are read together share an `opener`, and `known`, which gives the logs that were read before them.
    """

    def __init__(
        self,
        part: Part | str,
        marks: Marks,
        parser: Parser,
        secret: int,
        *,
        growing: bool = False,
        live: bool = False,
        opener: Opener | None = None,
        known: Callable[[], Known] | None = None,
    ) -> None:
        self.part = Part(part) if isinstance(part, str) else part
        self.growing, self.live = growing, live
        self.mark: Mark | None = None
        self.reader: Reader | None = None
        self.covered = False  # all of it has been read under another name
        self.too_old = False  # or may have been, among logs that the state has forgotten
        self.damage = ""
        self.waits = live  # for the lines after a jump
        self.left_at = NO_TIME  # the log's clock where an earlier reading of it stopped
        self.taken_at = 0.0  # when it last gave dated lines
        self.inode = 0  # if set, no other file will do
        self.chunk_size = CHUNK
        self._marks, self._parser, self._secret = marks, parser, secret
        self._opener, self._known = opener or Opener(), known or cache(marks.known)
        self._pieces: deque[Piece] = deque()
        self._dialect = Dialect(path=self.part.label)
        self._next_size = HEAD_BYTES
        self._held_since = 0.0
        self._place = Place()  # where it last left the mark
        self._taken = Traces()
        self._ended = False  # nothing follows the pieces at hand

    def close(self) -> None:
        """Lets go of the file. What is parsed stays, and the feed opens it again if asked for more."""
        if self.reader:
            self.reader.close()
        self.reader = None

    def rest(self) -> None:
        """Closes the file if it can be opened again. A live one cannot: it may be renamed or deleted."""
        if not self.live:
            self.close()

    def counted(self) -> Counted:
        return Counted(self.part.label, self._taken, self.mark)

    def begins(self) -> int | None:
        """The clock at the next batch, or None if there is none for now."""
        if self._pieces and self.mark and self._pieces[0].start != self.mark.place.offset:
            self._pieces.clear()  # a copy of this log has been read further
            self._ended = False
        if not self._pieces and not self._ended and self.attach():
            self._parse()
        return self._pieces[0].batch.begins if self._pieces else None

    def take(self) -> Batch:
        piece, mark = self._pieces.popleft(), self.mark
        assert mark
        # If this feed has read the whole log so far, its traces are the mark's, and are joined only once.
        has_all = mark.traces is self._taken or not (mark.traces.size or self._taken.size)
        mark.traces = mark.traces.then(piece.traces)
        self._taken = mark.traces if has_all else self._taken.then(piece.traces)
        mark.place = self._place = piece.place
        mark.head, mark.archive_size, mark.passed_over = piece.head, 0, False
        if piece.batch.begins != NO_TIME:
            self.taken_at = time.monotonic()
        mark.understood |= bool(piece.batch.outcomes[:HEADER].any())
        return piece.batch

    def attach(self) -> bool:
        """Brings the reader to the log's mark. False if the file is empty or has nothing that is new."""
        if self.covered:
            return False
        if self._pieces:
            return True
        if self.mark:
            reader = self.reader = self.reader or self._open()
            unmoved = self.mark.place is self._place and reader.offset == self._place.offset
            if unmoved or stands_at(reader, self.mark.place, self._secret):
                return True
            if self.live:
                raise RewrittenError  # the follower must look around before any newer line is read
        self.close()
        return self._find_mark()

    def _find_mark(self) -> bool:
        self._dialect.directive = self.part.directive
        placer = Placer(
            self._open, self._marks, self._known, self._parser, self._secret, self.growing, self.live, self._dialect
        )
        try:
            finding = placer.find()
        finally:
            self.reader = placer.reader
        self.damage = self.reader.damage if self.reader else ""
        if not finding:
            self.mark = None
            return False
        self.mark, self._place = finding.settle(self._marks), finding.place
        self.covered, self.too_old = finding.covered, finding.too_old
        self.left_at = finding.place.clock
        if self.covered:
            self.close()
        return not self.covered

    def _open(self) -> Reader:
        reader = self._opener.open(self.part)
        if self.inode and reader.stat and reader.stat.st_ino != self.inode:
            reader.close()
            raise RewrittenError
        return reader

    def _parse(self) -> None:
        reader, mark = self.reader, self.mark
        assert reader and mark
        self._dialect.directive = mark.place.directive
        size = self._next_size
        if size == CHUNK:  # chunks then end at the same lines, wherever the reading began
            size += HEAD_BYTES - (reader.offset + HEAD_BYTES) % CHUNK
        while True:
            chunk = reader.whole_lines(size, growing=self.growing)
            self.damage = reader.damage
            if not len(chunk):
                if reader.compressed and reader.stat and not reader.damage:
                    mark.archive_size = reader.stat.st_size
                return
            after = self._what_follows(reader, size)
            parsed = self._parser.parse(chunk, self._dialect, mark.place.clock, after, int(time.time()))
            if parsed.runs:
                break
            if after in (dating.PAUSE, dating.LONG_PAUSE):
                self._held_since = self._held_since or time.monotonic()
                return
            size *= 4  # the clock must see further
        if not reader.at_end:
            self._next_size = min(4 * self._next_size, self.chunk_size)
        self._held_since, passed, head = 0.0, 0, mark.head
        if len(head) < FULL_HEAD and reader.offset < HEAD_BYTES:
            head = extended_head(head, chunk, self._secret)
        for run in parsed.runs:
            start, batch = reader.offset, self._parser.batch(parsed, run)
            reader.consume(run.size - passed)
            passed = run.size
            place = Place(reader.offset, digest(reader.seam, self._secret), batch.ends, run.directive)
            traces = Traces.of(parsed, run, batch, reader.offset - start, self._secret)
            self._pieces.append(Piece(batch, start, place, head, traces))
        self._ended = reader.at_end and not (self.live or reader.compressed or reader.held)

    def _what_follows(self, reader: Reader, size: int) -> int:
        if not reader.at_end:
            return dating.MORE if size <= 2 * CHUNK else dating.END
        waited = time.monotonic() - self._held_since if self._held_since else 0
        if not self.waits or reader.compressed or waited > _LONG_PATIENCE:
            return dating.END
        return dating.LONG_PAUSE if waited > _PATIENCE else dating.PAUSE

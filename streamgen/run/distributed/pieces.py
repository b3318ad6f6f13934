"""The tasks that read: they cut files into pieces, and parse a piece into hits for each shard."""

import io
import threading
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from streamgen.core.digest import Digest
from streamgen.parsing.parser import Parser
from streamgen.parsing.recognition import Dialect
from streamgen.records.hits import END_OF_TIME, NO_TIME, Batch
from streamgen.run.distributed.dealing import ShardHits, dealt_to_shards
from streamgen.sessions.dating import END
from streamgen.settings import Settings
from streamgen.sources.chunks import ChunkReader
from streamgen.sources.identity import DIGEST, HEAD_BYTES, Known, Marks, Place
from streamgen.sources.ordering import PartFinder
from streamgen.sources.parts import Opener, Part
from streamgen.sources.placing import Finding, Placer
from streamgen.sources.reading import Reader
from streamgen.sources.traces import Traces, digest

_KEPT_OPEN = 64
_USUAL_COMPRESSION = 10  # times
_PROBE = 1 << 14  # bytes read to find where a piece can start

# Readers that a task left in the middle of an archive. The next piece is sent to the same worker, and only if
# that fails does it decompress from the start.
_left_open: dict[tuple[str, Part, int], Reader] = {}


class Reading(NamedTuple):
    """How every task of a job reads."""

    settings: Settings
    secret: int
    keep_clients: bool
    shards: int
    piece_size: int
    job: str = ""  # a worker outlives a job, and a file may have changed by the next

    def parser(self) -> Parser:
        return _parser(self, threading.get_ident())

    def opener(self) -> Opener:
        return _opener(self.job, threading.get_ident())


@lru_cache(maxsize=16)
def _parser(reading: Reading, _thread: int) -> Parser:
    return Parser(reading.settings, reading.secret, keep_clients=reading.keep_clients)


@lru_cache(maxsize=4)
def _opener(_job: str, _thread: int) -> Opener:
    """A worker unpacks an archive of several logs once, whichever of them it is asked for."""
    return Opener()


@dataclass(frozen=True)
class Piece:
    part: Part
    start: int
    stop: int  # END_OF_TIME for a part's last piece, which gives rise to another if it is too long
    begins: int
    size: int  # a guess
    growing: bool
    clock: int = NO_TIME
    directive: str = ""
    worker: str = ""


class Survey(NamedTuple):
    """What a part is to the marks, and the pieces of it that are still to be read."""

    part: Part
    growing: bool
    finding: Finding | None  # None if it has no line
    number: int  # of the finding's mark, among those with its first line
    home: str  # the host that it would choose as home
    damage: str
    pieces: list[Piece]


class Outcome(NamedTuple):
    digest: Digest
    end: Place
    traces: Traces
    rest: Piece | None
    damage: str


def identify(name: str, growing: bool, before: tuple[Marks, Known], reading: Reading) -> list[Survey]:
    """Surveys each part of a file, by the marks as they were before the job."""
    parts = PartFinder(reading.opener(), before[0], reading.settings, reading.secret).parts_of(name)
    return [survey(part, growing and part.may_grow, None, before, reading) for part in parts]


def survey(part: Part, growing: bool, alike: Marks | None, before: tuple[Marks, Known], reading: Reading) -> Survey:
    """`alike` has the marks with this part's first line, if the job has changed them."""
    parser = reading.parser() if reading.settings.home else Parser(reading.settings, reading.secret)
    opener, dialect, marks = reading.opener(), Dialect(part.directive, part.label), alike or before[0]
    placer = Placer(
        lambda: opener.open(part), marks, lambda: before[1], parser, reading.secret, growing=growing, dialect=dialect
    )
    try:
        finding, reader = placer.find(), placer.reader
        assert reader
        pieces = []
        if finding and not finding.covered:
            dialect.directive = finding.place.directive
            pieces = _pieces(
                part, ChunkReader(reader, END_OF_TIME, growing, finding.place.clock, dialect), parser, reading
            )
    finally:
        if placer.reader:
            placer.reader.close()
    number = marks.by_first_line[finding.head[:DIGEST]].index(finding.mark) if finding and finding.mark else -1
    damage = reader.damage or opener.damage(part.name)
    return Survey(part, growing, finding, number, parser.settings.home, damage, pieces)


def _pieces(part: Part, chunks: ChunkReader, parser: Parser, reading: Reading) -> list[Piece]:
    reader, start, clock, directive = chunks.reader, chunks.reader.offset, chunks.clock, chunks.dialect.directive
    chunks.size = HEAD_BYTES
    if not (parsed := next(chunks.chunks(parser), None)):
        return []
    size = reader.raw.seek(0, io.SEEK_END)
    pieces = [Piece(part, start, END_OF_TIME, parsed.runs[0].begins, size - start, chunks.growing, clock, directive)]
    if reader.compressed:
        return [replace(pieces[0], size=_USUAL_COMPRESSION * size)]
    formats = parser.batch(parsed, parsed.runs[0]).formats
    if chunks.dialect.directive or any("W3C" in form for form in formats):  # its fields can change on any line
        return pieces
    for offset in range(start + reading.piece_size, size - reading.piece_size // 4, reading.piece_size):
        reader.jump_to_line_after(offset)
        runs = parser.parse(reader.peek(_PROBE), chunks.dialect, NO_TIME, END, int(time.time())).runs
        if runs and (begins := runs[0].begins) != NO_TIME and max(offset, pieces[-1].start) < reader.offset:
            pieces[-1] = replace(pieces[-1], stop=reader.offset, size=reader.offset - pieces[-1].start)
            pieces.append(Piece(part, reader.offset, END_OF_TIME, begins, size - reader.offset, chunks.growing, begins))
    return pieces


def parse(piece: Piece, reading: Reading) -> tuple[Outcome, list[ShardHits]]:
    reader = _left_open.pop((reading.job, piece.part, piece.start), None) or reading.opener().open(piece.part)
    reader.plan_to_stop(piece.stop)
    reader.skip_to(piece.start)
    parser = reading.parser()
    chunk_reader = ChunkReader(
        reader, piece.stop, piece.growing, piece.clock, Dialect(piece.directive, piece.part.label)
    )
    batches, traces, rest = list[Batch](), Traces(), None
    for parsed in chunk_reader.chunks(parser):
        for run in parsed.runs:
            batches.append(parser.batch(parsed, run))
            size = reader.offset - (parsed.size - run.size) - piece.start - traces.size
            traces = traces.then(Traces.of(parsed, run, batches[-1], size, reading.secret))
        if piece.stop == END_OF_TIME and reader.offset - piece.start >= reading.piece_size and not reader.at_end:
            clock, directive = chunk_reader.clock, chunk_reader.dialect.directive
            rest = replace(piece, start=reader.offset, begins=clock, clock=clock, directive=directive)
            break
    end = Place(reader.offset, digest(reader.seam, reading.secret), chunk_reader.clock, chunk_reader.dialect.directive)
    if rest and len(_left_open) < _KEPT_OPEN:
        _left_open[reading.job, piece.part, rest.start] = reader
    else:
        reader.close()
    outcome = Outcome(Digest.of(batches), end, traces, rest, reader.damage)
    return outcome, dealt_to_shards(batches, reading.shards, reading.settings)

"""Straight through a stretch of one file, with no marks."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from streamgen.arrays import Array
from streamgen.parsing import values
from streamgen.parsing.parser import Parsed, Parser
from streamgen.parsing.recognition import Dialect
from streamgen.records.hits import CLOCK, END_OF_TIME, NO_TIME
from streamgen.sessions.dating import EARLIEST, END, LATEST, MORE
from streamgen.sources.reading import Reader

CHUNK = 1 << 22


@dataclass
class ChunkReader:
    reader: Reader
    stop: int = END_OF_TIME  # an offset at which a line starts
    growing: bool = False
    clock: int = NO_TIME
    dialect: Dialect = field(default_factory=Dialect)
    size: int = CHUNK  # of the next chunk; it grows to CHUNK

    def chunks(self, parser: Parser) -> Iterator[Parsed]:
        """The reader has passed each chunk by the time that it is given."""
        reader, stuck = self.reader, False
        while reader.offset < self.stop:
            size = min(self.size, self.stop - reader.offset)
            if not len(chunk := reader.whole_lines(size, growing=self.growing)):
                return
            room = self.stop - reader.offset - reader.dropped
            after = END if reader.at_end or stuck or len(chunk) >= room else MORE
            parsed = parser.parse(chunk[:room], self.dialect, self.clock, after, int(time.time()))
            stuck, self.size = not parsed.runs, min(4 * self.size, CHUNK)
            if parsed.runs:
                last = parsed.runs[-1]
                reader.consume(last.size)
                self.clock, self.dialect.directive = last.ends, last.directive
                yield parsed


def dated_lines(parsed: Parsed, start: int, stop: int, *, strays: bool = False) -> tuple[Array, Array]:
    """Those of some rows that have a time, and their times. `strays` adds the ones that the clock did not believe."""
    outcomes = parsed.lines.outcomes[start:stop]
    rows = start + np.flatnonzero(outcomes <= CLOCK if strays else outcomes < CLOCK)
    times = parsed.lines.values[values.TIME][rows]
    if not strays:
        return rows, times
    possible = (times >= EARLIEST) & (times <= LATEST)
    return rows[possible], times[possible]


def ends_of(parsed: Parsed, rows: Array) -> Array:
    """The bytes of the chunk up to the end of each of these rows."""
    ends: Array = parsed.lines.bounds[rows, 2].astype(np.int64)
    return ends

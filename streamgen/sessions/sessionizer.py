"""The online sessionizer: hits pile up, and are cut into trails whenever the caller likes."""

import msgspec
import numpy as np

from streamgen.arrays import Array
from streamgen.records.hits import END_OF_TIME, LATE_SALT, Hits
from streamgen.records.times import Correction
from streamgen.records.trails import Trails
from streamgen.sessions.cutting import Cut, cut
from streamgen.settings import Settings, seconds

_WORTH_A_SWEEP = 100_000  # hits


def _cut(piles: list[Hits], watermark: int, settings: Settings, until: int = END_OF_TIME) -> Cut:
    timeout, has_names = int(seconds(settings.timeout)), bool(settings.visitor_field)
    return cut(piles, watermark, timeout, settings.max_open_sessions, until, has_names=has_names)


def redated(hits: Hits, correction: Correction) -> Hits:
    shifts, hits = correction.shifts(hits.time), hits.copy()
    hits.due += np.where(shifts != 0, shifts, correction.shifts(hits.due))
    hits.time += shifts
    return hits


class Sessionizer(msgspec.Struct):
    piles: list[Hits] = msgspec.field(default_factory=lambda: [Hits.zeros()])  # the first has been swept
    open: int = 0  # trails, at the last sweep
    closed_early: int = 0

    def copy(self) -> "Sessionizer":
        return msgspec.structs.replace(self, piles=list(self.piles))

    def add(self, hits: Hits, watermark: int) -> None:
        if len(late := np.flatnonzero(hits.due < watermark)):
            hits = hits.copy()
            hits.visitor[late] ^= (hits.due[late] == hits.time[late]) * LATE_SALT
            hits.due[late] = watermark
        if len(hits):
            self.piles.append(hits)

    @property
    def unswept(self) -> int:
        return sum(map(len, self.piles[1:]))

    @property
    def fullness(self) -> float:
        """At 1 a sweep is due: the new hits outnumber the old, so that each is handled about twice."""
        return self.unswept / max(_WORTH_A_SWEEP, len(self.piles[0]))

    def close(self, watermark: int, settings: Settings, until: int = END_OF_TIME) -> Trails:
        """At END_OF_TIME every trail closes. Those that fell due from `until` on are left for later."""
        result = _cut(self.piles, watermark, settings, until)
        self.piles, self.open = [result.open_hits], result.open_trails
        self.closed_early += result.closed_early
        return result.closed

    def redate(self, correction: Correction) -> None:
        self.piles = [redated(pile, correction) for pile in self.piles]

    def trails_of(self, visitor: int, settings: Settings) -> Trails:
        """A visitor's open trails. Another thread may ask while hits are added."""
        own = [pile.where(pile.visitor == visitor) for pile in self.piles]
        return _cut(own, END_OF_TIME, settings).closed

    def name_ids(self) -> Array:
        return np.concatenate([pile.name_ids() for pile in self.piles])

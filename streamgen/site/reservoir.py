"""A frame's reservoir: the sessions with the lowest stable hash. Any two parts of a frame merge exactly."""

from collections.abc import Sequence

import msgspec
import numpy as np

from streamgen.arrays import Array, order_of_hashes
from streamgen.records.crowds import Crowds
from streamgen.records.flags import AUTOMATED
from streamgen.records.sessions import Sessions


class Reservoir(msgspec.Struct, frozen=True):
    sessions: Sessions  # lowest hash first
    seen: int

    @classmethod
    def of(cls, sessions: Sessions, rows: Array, size: int) -> "Reservoir":
        lowest = order_of_hashes(sessions.facts.hash[rows])[:size]
        return cls(sessions.take(rows[lowest]), len(rows))

    @classmethod
    def merged(cls, parts: Sequence["Reservoir"], size: int) -> "Reservoir":
        sessions = Sessions.joined([part.sessions for part in parts])
        return cls(cls.of(sessions, np.arange(len(sessions)), size).sessions, sum(part.seen for part in parts))


class FrameSummary(msgspec.Struct, frozen=True):
    """All that the sample needs of a frame. Robots are left out."""

    end: int
    teaching: Reservoir  # sessions of two or more distinct pages
    single: Reservoir  # the others, which only count towards the shares
    crowds: Crowds = msgspec.field(default_factory=Crowds.zeros)  # all that were known by then

    @classmethod
    def of(cls, end: int, sessions: Sessions, size: int) -> "FrameSummary":
        human, several = ~sessions.having(AUTOMATED), ~sessions.saw_one_page
        teaching, single = (Reservoir.of(sessions, np.flatnonzero(human & part), size) for part in (several, ~several))
        return cls(end, teaching, single)

    def name_ids(self) -> Array:
        return np.append(self.teaching.sessions.name_ids(), self.single.sessions.name_ids())

    def some(self, count: int) -> Sessions:
        """A fair sample of both kinds."""
        part = min(count / (self.teaching.seen + self.single.seen), 1)
        kinds = self.teaching, self.single
        return Sessions.joined([kind.sessions.between(0, round(part * kind.seen)) for kind in kinds])

    @classmethod
    def merged(cls, parts: Sequence["FrameSummary"], size: int) -> "FrameSummary":
        teaching = Reservoir.merged([part.teaching for part in parts], size)
        return cls(parts[0].end, teaching, Reservoir.merged([part.single for part in parts], size))

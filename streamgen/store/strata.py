"""Which of a day's sessions are kept, and how many each stands for.

A day's sessions fall into strata, so that the rare kinds are kept whole. Of each stratum those with the lowest hash
are kept. So any first part of them is a fair sample too, and samples of parts of a day merge exactly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from streamgen.arrays import Array, order_of_hashes
from streamgen.records.crowds import Crowds
from streamgen.records.flags import AUTOMATED, REACHES_GOAL
from streamgen.records.sessions import Sessions
from streamgen.records.times import Correction
from streamgen.text import DAY, HOUR

# States hold these numbers.
ORDINARY, ACTED, CONVERTED, ROBOT = range(4)
STRATA = 4

PEOPLE_A_DAY = 10_000
_PEOPLE_FOR_A_ROBOT = 4
_HOURS_A_DAY = DAY // HOUR


def _day_of_cell(cells: Array) -> Array:
    """Cells are `hour * STRATA + stratum`, and this gives `day * STRATA + stratum`."""
    groups: Array = cells // (STRATA * _HOURS_A_DAY) * STRATA + cells % STRATA
    return groups


class Strata(NamedTuple):
    """The rows of a sample, and exact counts of the sessions that it was taken from."""

    starts: Array  # of each row
    kinds: Array
    cells: Array  # `hour * STRATA + stratum`, in order
    seen: Array  # in each cell

    @property
    def groups(self) -> Array:
        groups: Array = self.starts // DAY * STRATA + self.kinds
        return groups

    def first_rows(self, people_a_day: int) -> Array:
        """The rows to keep under a daily budget. They must be in order of day, stratum and hash."""
        if len(self.starts) <= people_a_day // _PEOPLE_FOR_A_ROBOT:
            return np.arange(len(self.starts))
        days, day_of = np.unique(self.cells // (STRATA * _HOURS_A_DAY), return_inverse=True)
        seen = np.bincount(day_of * STRATA + self.cells % STRATA, self.seen, len(days) * STRATA).reshape(-1, STRATA)
        # Small strata are kept whole, and the large ones share the rest equally.
        least, middle, _ = np.sort(seen[:, :ROBOT], axis=1).T
        level = np.maximum(np.maximum(people_a_day / 3, (people_a_day - least) / 2), people_a_day - least - middle)
        quotas = np.column_stack([level, level, level, np.full(len(days), people_a_day / _PEOPLE_FOR_A_ROBOT)])
        groups, every = self.groups, (days[:, None] * STRATA + np.arange(STRATA)).ravel()
        firsts, stops = groups.searchsorted(every), groups.searchsorted(every, "right")
        ends = firsts + np.maximum(quotas.ravel().astype(np.int64), 1)
        return np.flatnonzero(np.arange(len(groups)) < ends.repeat(stops - firsts))

    def weights(self, rows: Array) -> Array:
        """They add up to the sessions seen in each day and, as far as it has any row, in each hour."""
        cell_of = self.cells.searchsorted(self.starts[rows] // HOUR * STRATA + self.kinds[rows])
        kept = np.bincount(cell_of, minlength=len(self.cells))
        group_of = np.unique(_day_of_cell(self.cells), return_inverse=True)[1]
        stretch = np.bincount(group_of, self.seen) / np.maximum(np.bincount(group_of, self.seen * (kept > 0)), 1e-9)
        weights: Array = (self.seen / np.maximum(kept, 1) * stretch[group_of])[cell_of]
        return weights


class DaySample(msgspec.Struct, frozen=True):
    """The kept sessions of one or more days."""

    sessions: Sessions
    kinds: Array  # each one's stratum
    cells: Array
    seen: Array

    def __len__(self) -> int:
        return len(self.sessions)

    @classmethod
    def of(cls, sessions: Sessions, stands_for: Array | None = None) -> "DaySample":
        kinds = np.where(sessions.actions.lengths > 0, ACTED, ORDINARY).astype(np.uint8)
        kinds[sessions.having(REACHES_GOAL)] = CONVERTED
        kinds[sessions.having(AUTOMATED)] = ROBOT
        return cls(sessions, kinds, *_summed(sessions.starts // HOUR * STRATA + kinds, stands_for))

    @classmethod
    def joined(cls, parts: Sequence["DaySample"] = ()) -> "DaySample":
        if not parts:
            return cls.of(Sessions.joined())
        cells, seen = np.concatenate([part.cells for part in parts]), np.concatenate([part.seen for part in parts])
        kinds = np.concatenate([part.kinds for part in parts])
        return cls(Sessions.joined([part.sessions for part in parts]), kinds, *_summed(cells, seen))

    @property
    def strata(self) -> Strata:
        return Strata(self.sessions.starts, self.kinds, self.cells, self.seen)

    def days(self) -> set[int]:
        """The first second of each day that has a session."""
        return set((self.cells // (STRATA * _HOURS_A_DAY) * DAY).tolist())

    def thinned(self, people_a_day: int = PEOPLE_A_DAY) -> "DaySample":
        """In order, and within the budget."""
        strata = self.strata
        order = order_of_hashes(self.sessions.facts.hash)
        groups = strata.groups[order]
        relative = groups - groups.min(initial=2**62)
        # numpy sorts 16 bits by radix, several times faster.
        if relative.max(initial=0) < 2**16:
            relative = relative.astype(np.uint16)
        order = order[np.argsort(relative, kind="stable")]
        rows = order[strata._replace(starts=strata.starts[order], kinds=self.kinds[order]).first_rows(people_a_day)]
        return DaySample(self.sessions.take(rows), self.kinds[rows], self.cells, self.seen)

    def during(self, since: int, until: int) -> "DaySample":
        """The bounds are whole hours."""
        starts, hours = self.sessions.starts, self.cells // STRATA * HOUR
        rows, cells = np.flatnonzero((starts >= since) & (starts < until)), (hours >= since) & (hours < until)
        return DaySample(self.sessions.take(rows), self.kinds[rows], self.cells[cells], self.seen[cells])

    def with_hindsight(self, crowds: Crowds) -> tuple["DaySample", int]:
        """And how many more sessions are automated by that. They stay in their strata, so no weight changes."""
        sessions = crowds.with_hindsight(self.sessions)
        if sessions is self.sessions:
            return self, 0
        is_new = sessions.having(AUTOMATED) & ~self.sessions.having(AUTOMATED)
        found = float(self.strata.weights(np.arange(len(self))) @ is_new)
        return msgspec.structs.replace(self, sessions=sessions), round(found)

    def redated(self, correction: Correction) -> "DaySample":
        moved = self.cells + correction.shifts(self.cells // STRATA * HOUR) // HOUR * STRATA
        shifts = correction.shifts(self.sessions.starts // HOUR * HOUR)
        return DaySample(self.sessions.shifted(shifts), self.kinds, *_summed(moved, self.seen))


def _summed(cells: Array, counts: Array | None) -> tuple[Array, Array]:
    if counts is None:
        distinct, seen = np.unique(cells, return_counts=True)
        return distinct, seen.astype(np.float64)
    distinct, index = np.unique(cells, return_inverse=True)
    return distinct, np.bincount(index, counts).astype(np.float64)

"""Closed sessions, as columns. They keep nothing that names their visitor."""

from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np

from streamgen.arrays import Array, joined_offsets, lengths_of, take_rows
from streamgen.records.columns import Column, Table
from streamgen.records.flags import AUTOMATED, TURNS_PAGES

MAX_VIEWS = 1000
MAX_ACTIONS = 100


class Steps(msgspec.Struct, frozen=True):
    """What each session viewed, or what each did, in time order."""

    offsets: Array
    times: Array
    names: Array  # as ids

    @classmethod
    def none(cls, sessions: int) -> "Steps":
        return cls(np.zeros(sessions + 1, np.int64), np.empty(0, np.int64), np.empty(0, np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Steps"]) -> "Steps":
        if not parts:
            return cls.none(0)
        times, names = np.concatenate([part.times for part in parts]), np.concatenate([part.names for part in parts])
        return cls(joined_offsets([part.offsets for part in parts]), times, names)

    @property
    def lengths(self) -> Array:
        return lengths_of(self.offsets)

    def take(self, rows: Array) -> "Steps":
        if not len(self.times):
            return Steps.none(len(rows))
        offsets, steps = take_rows(self.offsets, rows)
        return Steps(offsets, self.times.take(steps), self.names.take(steps))

    def between(self, start: int, stop: int) -> "Steps":
        offsets = self.offsets[start : stop + 1]
        steps = slice(offsets[0], offsets[-1])
        return Steps(offsets - offsets[0], self.times[steps], self.names[steps])

    def copy(self) -> "Steps":
        return Steps(self.offsets.copy(), self.times.copy(), self.names.copy())

    def shifted(self, seconds: Array) -> "Steps":
        """Each session's steps, so many seconds later."""
        return Steps(self.offsets, self.times + seconds.repeat(self.lengths), self.names)


class Facts(Table):
    flags = Column(0)
    hash = Column(1)  # of the seed, the pages and the times, and so the same in every run
    distinct = Column(2)  # pages
    reason = Column(3)  # if it is automated: see `records.reasons`
    device = Column(4)  # see `records.traits`
    country = Column(5)
    lot = Column(6)
    folder = Column(7)  # a hash of the entry page's, until the session's day is packed
    # The rest are ids of names, or 0.
    source = Column(8)  # the other site that the visitor came from
    tag = Column(9)  # of the entry's URL
    client = Column(10)  # the address, a tab, and the visitor's id if there is one; only where the user has asked

    def name_ids(self) -> Array:
        return self.rows[:, Facts.source.index :].ravel()


class Sessions(msgspec.Struct, frozen=True, dict=True):
    views: Steps  # at least one each
    actions: Steps
    facts: Facts

    def __len__(self) -> int:
        return len(self.facts)

    @classmethod
    def joined(cls, parts: Sequence["Sessions"] = ()) -> "Sessions":
        if len(parts) == 1:
            return parts[0]
        return cls(
            Steps.joined([part.views for part in parts]),
            Steps.joined([part.actions for part in parts]),
            Facts.joined([part.facts for part in parts]),
        )

    @property
    def starts(self) -> Array:
        return self.views.times.take(self.views.offsets[:-1])

    @property
    def ends(self) -> Array:
        return self.views.times.take(self.views.offsets[1:] - 1)

    @property
    def entries(self) -> Array:
        return self.views.names.take(self.views.offsets[:-1])

    @property
    def saw_one_page(self) -> Array:
        """However often they viewed it."""
        found: Array = self.facts.distinct == 1
        return found

    @property
    def bounced(self) -> Array:
        """What the answers call `one_page`. To leaf through a list is to see several, though they have one name."""
        found: Array = self.saw_one_page & ~(self.having(TURNS_PAGES) & (self.views.lengths > 1))
        return found

    @cached_property
    def _flags(self) -> Array:
        """Side by side, since they are asked about dozens of times."""
        return self.facts.flags.astype(np.uint32)

    def having(self, flags: int) -> Array:
        """Which sessions have any of the flags."""
        found: Array = (self._flags & np.uint32(flags)).astype(np.bool_)
        return found

    def take(self, rows: Array) -> "Sessions":
        """The sessions at these positions."""
        return Sessions(self.views.take(rows), self.actions.take(rows), self.facts.take(rows))

    def where(self, chosen: Array) -> "Sessions":
        return self if chosen.all() else self.take(np.flatnonzero(chosen))

    def between(self, start: int, stop: int) -> "Sessions":
        views, actions = self.views.between(start, stop), self.actions.between(start, stop)
        return Sessions(views, actions, self.facts.between(start, stop))

    def copy(self) -> "Sessions":
        return Sessions(self.views.copy(), self.actions.copy(), self.facts.copy())

    def flagged(self, flag: int, chosen: Array) -> "Sessions":
        facts = self.facts.copy()
        facts.flags = facts.flags & ~flag | chosen * flag
        return Sessions(self.views, self.actions, facts)

    def automated_for(self, reasons: Array) -> "Sessions":
        """Those with a reason other than 0 become automated, unless they are already."""
        rows = np.flatnonzero(reasons)
        if not len(rows := rows[self.facts.flags[rows] & AUTOMATED == 0]):
            return self
        facts = self.facts.copy()
        facts.flags[rows] |= AUTOMATED
        facts.reason[rows] = reasons[rows]
        return Sessions(self.views, self.actions, facts)

    def shifted(self, seconds: Array) -> "Sessions":
        return Sessions(self.views.shifted(seconds), self.actions.shifted(seconds), self.facts)

    def name_ids(self) -> Array:
        return np.concatenate([self.views.names, self.actions.names, self.facts.name_ids()])

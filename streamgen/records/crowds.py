"""Crowds: cohorts of sessions that were, for a while, mostly robots. See `sessions.cohorts` for how they are found.

A session is a robot's if it is in doubt, and began while one of its cohorts was a crowd. Some of its cohorts can be
told from a stored session, so a crowd that is found later still takes its first members back.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamgen.arrays import MIXER, Array, owners_of, ranges
from streamgen.records import flags, reasons, traits
from streamgen.records.columns import Column, Table
from streamgen.records.sessions import Sessions
from streamgen.records.times import Correction

# What is in doubt about a session that loads no assets, as bits.
FETCHES = np.uint8(1 << 0)  # it does not follow links as a person does
COMES_UNREFERRED = np.uint8(1 << 1)  # and no other site sent it, and it followed no link
SUBMITS = np.uint8(1 << 2)  # it sent a form
ARRIVES = np.uint8(1 << 3)  # it fetches, and does not go on from a page of this site
UNEXPLAINED = np.uint8(1 << 4)  # nothing sent it, though it may only have read documents or been answered 304

_MOST_PAGES_OF_SPAM = 3  # a page with a link to the form, the form, and the thanks


def doubts_of(sessions: Sessions) -> Array:
    is_within, clicks = sessions.having(flags.ENTERS_FROM_WITHIN), sessions.having(flags.CLICKS_THROUGH)
    browses = clicks & ~is_within
    # A document has no assets.
    fetches = ~browses & sessions.having(flags.OPENS_PAGE)
    has_no_source = ~clicks & (sessions.facts.source | sessions.facts.tag == 0)
    is_unreferred = fetches & has_no_source
    submits = sessions.having(flags.SUBMITS) & ~(browses & (sessions.facts.distinct > _MOST_PAGES_OF_SPAM))
    doubts = fetches * FETCHES | is_unreferred * COMES_UNREFERRED | submits * SUBMITS | (fetches & ~is_within) * ARRIVES
    # A 304 answers a browser that has been here before, and so has the assets too.
    doubts = doubts * ~sessions.having(flags.REVALIDATES) | (has_no_source & ~is_within) * UNEXPLAINED
    left: Array = doubts * ~sessions.having(flags.SHOWS_A_BROWSER | flags.NEEDS_NO_ASSETS)
    return left


class Grouping(NamedTuple):
    """One way to put sessions into cohorts. States hold the keys, so a salt is never used for another."""

    salt: int
    reason: int
    doubts: np.uint8  # of the sessions that it counts against a cohort, and that it takes for robots in a crowd
    shared: str  # what the sessions of a cohort have in common: see `cohorts_of`
    people: float = 0.05  # the part of a crowd that the test expects to be people
    bystanders: int = 0  # doubts that make no crowd, but are enough in one


GROUPINGS = (
    Grouping(1, reasons.FORM_SPAM, SUBMITS, "entry"),
    Grouping(2, reasons.NETWORK, FETCHES, "network", bystanders=int(UNEXPLAINED)),
    Grouping(3, reasons.AGENT, FETCHES, "agent"),
    Grouping(4, reasons.ENTRY, FETCHES, "entry"),
    Grouping(5, reasons.ENTRY, ARRIVES, "folder"),
    Grouping(6, reasons.SOURCE, FETCHES, "source"),
    # This is where robots are when they do not bother with a disguise, so it takes less.
    Grouping(7, reasons.SOURCE, COMES_UNREFERRED, "source", people=0.6),
)
_STORED_GROUPINGS = tuple(grouping for grouping in GROUPINGS if grouping.shared not in ("network", "agent"))


def cohorts_of(sessions: Sessions, own_traits: Array, groupings: Sequence[Grouping] = GROUPINGS) -> Array:
    """Groupings by sessions: the key of the session's cohort."""
    source = sessions.facts.source ^ sessions.having(flags.ENTERS_FROM_WITHIN)
    shared = {
        "source": source,
        "entry": sessions.entries * MIXER ^ source,
        "folder": sessions.facts.folder * MIXER ^ source,
        "network": traits.NETWORK.of(own_traits),
        "agent": traits.AGENT.of(own_traits),
    }
    return _keys(shared, groupings)


def cohorts_resuming(pages: Array) -> list[tuple[Grouping, Array]]:
    """Those of sessions that enter from within the site: one for each of these pages, or one for the whole site."""
    shared = {"entry": pages * MIXER ^ 1, "source": np.ones(1, np.int64)}
    return [(grouping, _keys(shared, [grouping])[0]) for grouping in GROUPINGS if grouping.shared in shared]


def _keys(shared: dict[str, Array], groupings: Sequence[Grouping]) -> Array:
    keys = np.array([shared[grouping.shared] ^ grouping.salt * MIXER % 2**63 for grouping in groupings])
    keys *= MIXER
    keys ^= keys >> 32
    keys |= 1
    return keys


class Crowds(Table):
    """In order of their keys. A cohort can have been a crowd several times."""

    key = Column(0)
    first = Column(1)  # session's start
    last = Column(2)

    def during(self, first: int, last: int) -> "Crowds":
        return self.where((self.last >= first) & (self.first <= last))

    def redated(self, correction: Correction) -> "Crowds":
        moved = self.copy()
        moved.first, moved.last = self.first + correction.shifts(self.first), self.last + correction.shifts(self.last)
        return moved

    def judged(self, sessions: Sessions, own_traits: Array, groupings: Sequence[Grouping] = GROUPINGS) -> Sessions:
        """With the members of crowds marked as automated."""
        if not len(self):
            return sessions
        doubts = doubts_of(sessions) * ~sessions.having(flags.AUTOMATED)
        doubted = np.flatnonzero(doubts)
        part, found, keys = sessions.take(doubted), np.zeros(len(sessions), np.int64), self.key.copy()
        cohorts = cohorts_of(part, own_traits[doubted], groupings).ravel()
        firsts = keys.searchsorted(cohorts)
        offsets, crowds = ranges(firsts, keys.searchsorted(cohorts, "right") - firsts)
        ways, rows = np.divmod(owners_of(offsets), max(len(part), 1))  # a grouping and a session for each crowd
        starts = part.starts[rows]
        is_member = (starts >= self.first[crowds]) & (starts <= self.last[crowds])
        for way, grouping in reversed(list(enumerate(groupings))):  # so that the first gives the reason
            members = doubted[rows[is_member & (ways == way)]]
            found[members[doubts[members] & (grouping.doubts | grouping.bystanders) != 0]] = grouping.reason
        return sessions.automated_for(found)

    def with_hindsight(self, stored: Sessions) -> Sessions:
        return self.judged(stored, np.zeros(len(stored), np.int64), _STORED_GROUPINGS)

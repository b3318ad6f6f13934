"""Finds the cohorts that have become crowds of robots.

One session without assets may be a person with a warm cache. Each such session adds to the score of its cohorts, and
each that loads assets takes more away. The score never goes below zero, so a cohort's good past does not hide a
flood, and the time at which it left zero is when the flood began. That is Page's CUSUM test.

Those who go on after a break, or from another address, enter from within the site and have all its assets cached. Their
cohorts have hardly any browsers of their own. So every browser that views a page speaks a little for entering there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import kernel
from streamgen.records import flags
from streamgen.records.columns import Column, Table
from streamgen.records.crowds import GROUPINGS, Crowds, cohorts_of, cohorts_resuming, doubts_of
from streamgen.records.hits import END_OF_TIME, NO_TIME
from streamgen.records.sessions import Facts, Sessions
from streamgen.records.times import Correction
from streamgen.sessions.counts import Counts, row_for
from streamgen.text import DAY

# What is counted of a cohort in a frame. The second is weighed by the part of people that its grouping expects.
_DOUBTED, _DOUBTED_PEOPLE = range(2)
_UNIT = 1000  # scores are log-likelihood ratios, in thousandths
_CROWDED, _HIGHEST, _FORGOTTEN = 12 * _UNIT, 24 * _UNIT, _UNIT // 20
_MOST_WITH_ASSETS = 0.85  # whatever a site's readers show, its returning visitors have more in their cache
# By grouping.
_DOUBTS = np.array([[grouping.doubts] for grouping in GROUPINGS], np.uint8)
_ONE_DOUBTED = np.array([(1, grouping.people) for grouping in GROUPINGS], np.float32)
_FALLS = -np.log([grouping.people for grouping in GROUPINGS])
_FOR_RESUMING = 0.3  # a browser counts so much for those who enter from within, at its pages and anywhere
_USUAL_PAGES = 8000  # in a frame
_FLAGS = Facts.flags.index
_HALF_LIFE = 30 * DAY
_MAX_SCORES, _MAX_CROWDS = 40_000, 20_000


@kernel
def _count_viewed(offsets: Array, pages: Array, facts: Array, index: Array, counts: Array) -> None:
    for row in range(len(facts)):
        if facts[row, _FLAGS] & flags.SHOWS_A_BROWSER:
            for view in range(offsets[row], offsets[row + 1]):
                counts[row_for(index, pages[view]), 0] += 1


class Tallied(NamedTuple):
    """The cohorts of some sessions. Those of a frame's parts add up."""

    doubted: Counts
    browsers: Array  # groupings by sessions: their cohorts. Few of those have a score, so they are not counted yet.
    viewed: Counts  # by the browsers, of each page
    first: int  # session's start
    last: int

    @classmethod
    def of(cls, sessions: Sessions, traits: Array) -> "Tallied":
        keys, starts = cohorts_of(sessions, traits), sessions.starts
        in_doubt = np.flatnonzero(doubts := doubts_of(sessions))
        groupings, rows = np.nonzero(doubts[in_doubt] & _DOUBTS)
        doubted = Counts.listed(keys[groupings, in_doubt[rows]], _ONE_DOUBTED[groupings])
        browsers = keys.compress(sessions.having(flags.SHOWS_A_BROWSER), axis=1)
        views = sessions.views
        viewed = Counts.counted(_USUAL_PAGES, 1, _count_viewed, views.offsets, views.names, sessions.facts.rows)
        return cls(doubted, browsers, viewed, int(starts.min(initial=END_OF_TIME)), int(starts.max(initial=NO_TIME)))

    @classmethod
    def merged(cls, parts: Sequence["Tallied"]) -> "Tallied":
        doubted, browsers, viewed, firsts, lasts = zip(*parts, strict=True)
        return cls(Counts.merged(doubted), np.hstack(browsers), Counts.merged(viewed), min(firsts), max(lasts))

    def falls(self, cohorts: Array) -> Array:
        """What the browsers among them take from the scores of these cohorts."""
        scored = Counts.listed(cohorts, np.zeros((len(cohorts), 1)))
        places = scored.rows_of(self.browsers.ravel())
        found = np.flatnonzero(places != 0)
        falls = np.bincount(places[found], _FALLS[found // max(self.browsers.shape[1], 1)], len(cohorts) + 1)
        pages, views = self.viewed.items()
        for grouping, keys in cohorts_resuming(pages):
            browsers = views[:, 0] if grouping.shared == "entry" else [self.browsers.shape[1]]
            counted = np.bincount(scored.rows_of(keys), browsers, len(falls))
            falls = falls - _FOR_RESUMING * np.log(grouping.people) * counted
        return falls[1:]


class Scores(Table):
    """Of the cohorts whose score is above zero, in order of their keys."""

    key = Column(0)
    score = Column(1)
    since = Column(2)  # when it left zero


class Cohorts(msgspec.Struct, frozen=True):
    scores: Scores = msgspec.field(default_factory=Scores.zeros)
    crowds: Crowds = msgspec.field(default_factory=Crowds.zeros)
    first: int = END_OF_TIME  # of the sessions that have been counted
    last: int = NO_TIME

    def has_seen(self, frame: Tallied) -> bool:
        return self.first <= frame.first and frame.last <= self.last

    def after(self, frame: Tallied, with_assets: float) -> "Cohorts":
        """`with_assets` is the part of this site's people who load any."""
        if frame.first > frame.last:
            return self
        first, last = min(self.first, frame.first), max(self.last, frame.last)
        if not len(self.scores) and not len(frame.doubted):
            return Cohorts(self.scores, self.crowds, first, last)
        usual = min(with_assets, _MOST_WITH_ASSETS)
        scores = self._with_rows_for(frame)
        counts = frame.doubted.of(scores.key)
        people = counts[:, _DOUBTED_PEOPLE] / np.maximum(counts[:, _DOUBTED], 1)
        rise = counts[:, _DOUBTED] * np.log((1 - usual * people) / (1 - usual)) * (usual > 0)
        faded = scores.score * 0.5 ** (max(frame.last - self.last, 0) / _HALF_LIFE)
        scores.score = (faded + _UNIT * (rise - frame.falls(scores.key))).clip(0, _HIGHEST)
        crowded = scores.where((scores.score >= _CROWDED) & (counts[:, _DOUBTED] > 0) & (usual > 0))
        scores = scores.where(scores.score > _FORGOTTEN)
        if len(scores) > _MAX_SCORES:
            scores = scores.take(np.sort(np.lexsort((-scores.since, -scores.score))[: _MAX_SCORES // 2]))
        crowds = _extended(self.crowds, crowded, frame) if len(crowded) else self.crowds
        return Cohorts(scores, crowds, first, last)

    def without_scores(self) -> "Cohorts":
        return msgspec.structs.replace(self, scores=Scores.zeros())

    def _with_rows_for(self, frame: Tallied) -> Scores:
        keys, known = np.sort(frame.doubted.items()[0]), self.scores.key.copy()
        places = known.searchsorted(keys)
        is_new = np.append(known, 0)[places] != keys
        new = Scores.zeros(int(is_new.sum()))
        new.key, new.since = keys[is_new], frame.first
        return Scores(np.insert(self.scores.rows, places[is_new], new.rows, axis=0))

    def redated(self, correction: Correction) -> "Cohorts":
        scores = self.scores.copy()
        scores.since = scores.since + correction.shifts(scores.since)
        return Cohorts(scores, self.crowds.redated(correction), *map(correction.applied, (self.first, self.last)))


def _extended(crowds: Crowds, crowded: Scores, frame: Tallied) -> Crowds:
    """A crowd that goes on takes the place of its earlier row."""
    new = Crowds.zeros(len(crowded))
    new.key, new.first, new.last = crowded.key, np.minimum(crowded.since, frame.first), frame.last
    keys = new.key.copy()
    rows = keys.searchsorted(crowds.key).clip(max=len(new) - 1)
    is_within = (keys[rows] == crowds.key) & (crowds.first >= new.first[rows]) & (crowds.last <= frame.last)
    crowds = crowds.where(~is_within)
    crowds = Crowds(np.insert(crowds.rows, crowds.key.searchsorted(keys), new.rows, axis=0))
    if len(crowds) > _MAX_CROWDS:
        crowds = crowds.take(np.sort(np.argsort(-crowds.last, kind="stable")[: _MAX_CROWDS * 3 // 4]))
    return crowds

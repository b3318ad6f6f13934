"""Tests of whether traffic changed. An event needs one: a different clustering of the same traffic is no news."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamgen.arrays import Array
from streamgen.text import DAY, HOUR, iso

WEEK = 7 * DAY
_CONVINCING = 12  # a log-likelihood ratio; chance passes it about once in a million tests
_SUDDEN, _MARKED = 4.0, 1.6  # ratios of shares
_DAYS_BACK = (1, 2, 3, 5, 7, 10, 14, 18, 21, 25, 28, 35, 49, 70, 91, 182, 364)  # whole, so that the daily cycle cancels


class Shift(NamedTuple):
    since: int
    before: float
    after: float
    sessions: int  # sampled ones that show it
    strength: float

    def evidence(self) -> dict[str, object]:
        before, after = round(self.before, 4), round(self.after, 4)
        return {"since": iso(self.since), "before": before, "after": after, "sampled": self.sessions}


def _divergence(share: float, pooled: float) -> float:
    return sum(p * float(np.log(p / q)) for p, q in ((share, pooled), (1 - share, 1 - pooled)) if p > 1e-12 < q)


class Timeline:
    """Sampled sessions in time, each standing for some number of real ones."""

    def __init__(self, times: Array, stands_for: Array, now: int) -> None:
        self.times, self._stands_for, self.now = times, stands_for, now
        self._start = int(times.min())

    def share(self, inside: Array, among: Array) -> float:
        return float(self._stands_for @ (inside & among)) / max(float(self._stands_for @ among), 1e-9)

    def _compare(self, inside: Array, before: Array, after: Array, since: int) -> Shift:
        shares, sizes = [], []
        for side in (before, after):
            weights = self._stands_for[side]
            shares.append(self.share(inside, side))
            sizes.append(float(weights.sum() ** 2 / max(weights @ weights, 1e-9)))  # Kish's effective size
        pooled = float(np.dot(shares, sizes)) / max(sum(sizes), 1e-9)
        strength = sum(size * _divergence(share, pooled) for share, size in zip(shares, sizes, strict=True))
        return Shift(since, shares[0], shares[1], int(np.count_nonzero(inside & (before | after))), strength)

    def _onsets(self, inside: Array, among: Array) -> Iterator[Shift]:
        """At a dozen of the chosen sessions' times. A whole day must come before, or a daily cycle would do."""
        if (inside & among).any():
            cuts = np.unique(np.quantile(self.times[inside & among], np.linspace(0, 1, 13), method="lower"))
            for cut in cuts[cuts >= self._start + DAY - HOUR].tolist():
                yield self._compare(inside, among & (self.times < cut), among & (self.times >= cut), cut)

    def rise(self, inside: Array) -> Shift | None:
        """When a kind of session that was all but absent appeared, if it did."""
        shifts = self._onsets(inside, np.ones_like(inside))
        return _strongest(shift for shift in shifts if shift.after >= _SUDDEN * shift.before)

    def takeover(self, inside: Array, among: Array) -> Shift | None:
        """When a kind of session went from a clear minority to a clear majority, if it did."""
        shifts = self._onsets(inside, among)
        return _strongest(s for s in shifts if s.before < 0.4 and s.after > 0.6)

    def trend(self, inside: Array, steady_since: int) -> Shift | None:
        """A marked change in a share, which the number of its sessions a day bears out."""
        return _strongest(self._trends(inside, max(self._start - HOUR, steady_since)))

    def _trends(self, inside: Array, start: int) -> Iterator[Shift]:
        for days in _DAYS_BACK:
            cut = self.now - days * DAY
            days_before = (cut - start) // DAY
            if days_before < 1:
                return
            before, after = (self.times >= cut - days_before * DAY) & (self.times < cut), self.times >= cut
            shift = self._compare(inside, before, after, cut)
            earlier, later = (
                self._stands_for @ (inside & side) / n for side, n in ((before, days_before), (after, days))
            )
            grew = shift.after >= _MARKED * shift.before and later >= 1.25 * earlier
            moved = grew or (shift.before >= _MARKED * shift.after and earlier >= 1.25 * later)
            if moved and not self._as_a_week_ago(inside, shift):
                yield shift

    def _as_a_week_ago(self, inside: Array, shift: Shift) -> bool:
        if shift.since - WEEK < self._start - HOUR or self.now - shift.since >= WEEK:
            return False
        then = self.share(inside, (self.times >= shift.since - WEEK) & (self.times < self.now - WEEK))
        return abs(then - shift.after) < abs(then - shift.before)


def _strongest(shifts: Iterator[Shift]) -> Shift | None:
    return max((shift for shift in shifts if shift.strength >= _CONVINCING), key=lambda s: s.strength, default=None)

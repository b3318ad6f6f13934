"""Finds the changes in one profile's share, as somebody watching it hour by hour would have noticed them.

A candidate is a time at which a change began and a later one at which it is looked at. It is compared with the
level since the profile's last change. Of the candidates that pass every test in `moves`, the one that is noticed
first is the next change, and the search goes on from its start.
"""

from collections.abc import Iterator

import msgspec
import numpy as np

from streamgen.arrays import Array
from streamgen.profiles.events import ABSENT, PRESENT, Event, Kind
from streamgen.queries.moves import (
    AT_ITS_START,
    LEAD_IN,
    MARKED,
    MORE_A_DAY,
    Candidates,
    real_moves,
    strength_in_sessions,
)
from streamgen.queries.timeline import Line
from streamgen.statistics import difference_strength
from streamgen.text import DAY, HOUR

_SUDDEN = 4.0  # a ratio of shares
_FEWEST_MEMBERS = 15
_OUTDATED = 0.1  # of a share that was told; fits move it by less
_GONE_FOR, _GONE_FOR_SESSIONS = 3 * DAY, 500
_LEVEL_DAYS, _LEVEL_SESSIONS = 28, 2000  # the level is taken over the longer of these
_HOURS_TO_NOTICE = np.array([1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 72, 120, 168, 336, 672, 1344, 2688])
_DAYS_TO_NOTICE = np.array([1, 2, 3, 4, 5, 7, 10, 14, 18, 21, 28, 35, 49, 70, 91, 182, 364])  # whole: no daily cycle


class _Search:
    """For the next change, given when the last one began and when it was noticed."""

    def __init__(self, line: Line, key: str, began: int, noticed: int) -> None:
        self._line, self._timeline, self._key = line, line.timeline, key
        self._began, self._noticed = began, noticed

    def _candidates(self, since: Array, until: Array) -> Candidates:
        """`until` has a row for each time in `since`."""
        longest = np.minimum(since - _LEVEL_DAYS * DAY, self._timeline.back_to(since, _LEVEL_SESSIONS))
        # Whole days, and at least one, so that the daily cycle cancels.
        days = (since - np.maximum(longest, self._began - HOUR)) // DAY
        rows = (days >= 1) & (since >= self._noticed)
        columns = until.shape[1]
        return Candidates((since - days * DAY)[rows].repeat(columns), since[rows].repeat(columns), until[rows].ravel())

    def shares_of(self, event: Event) -> tuple[float, float]:
        """Before and after, as today's labels have them."""
        since, until = np.array([event.since]), np.array([event.noticed + HOUR - 1])
        found = self._candidates(since, until[:, None])
        if not len(found.since):  # its level had barely a day, and has less now
            found = Candidates(np.array([self._began]), since, until)
        level, now = found.stretches(self._line)
        if not (level.everyone.any() and now.everyone.any()):
            return event.before, event.after
        return float(level.share.part[0]), float(now.share.part[0])

    def sudden_rise(self) -> Event | None:
        since = self._line.busy_hours
        until = np.minimum(since[:, None] + HOUR * _HOURS_TO_NOTICE, self._timeline.end)
        found = self._candidates(since, until)
        found = found.where(self._line.during(found.since, found.until).sampled >= _FEWEST_MEMBERS)
        return self._first(real_moves(self._line, found, _SUDDEN, up=True), "growing")

    def _by_days(self) -> Candidates:
        midnights = self._timeline.midnights
        stops = np.arange(len(midnights))[:, None] + _DAYS_TO_NOTICE
        # Past the last midnight a candidate has no length, and so no evidence.
        until = np.where(stops < len(midnights), midnights.take(stops, mode="clip"), midnights[:, None])
        found = self._candidates(midnights, until)
        # A change is not dated from a day that the log does not cover.
        has_first_day = self._line.during(found.since, found.since + DAY).everyone > 0
        return found.where((found.until > found.since) & has_first_day)

    def trends(self) -> tuple[Event | None, Event | None, Event | None]:
        """Growing, fading and gone."""
        found = self._by_days()
        growing = self._first(real_moves(self._line, found, MARKED, up=True), "growing")
        falls = real_moves(self._line, found, MARKED, up=False)
        if not len(falls.since):
            return growing, None, None
        before, after = falls.stretches(self._line)
        just_before = self._line.during(falls.since - LEAD_IN, falls.since)
        is_absent = after.share.part <= np.minimum(
            np.minimum(before.share.part, just_before.share.part) / _SUDDEN, ABSENT
        )
        has_lasted = (falls.until - falls.since >= _GONE_FOR - HOUR) & (after.everyone >= _GONE_FOR_SESSIONS)
        return growing, self._first(falls, "fading"), self._first(falls.where(is_absent & has_lasted), "gone")

    def _first(self, found: Candidates, kind: Kind) -> Event | None:
        """The one that is noticed first, dated from the start that the evidence is strongest for."""
        if not len(found.since):
            return None
        found = found.where(found.until == found.until.min())
        level, now = found.stretches(self._line)
        strength = difference_strength(level.share, now.share)
        if kind != "growing":  # a crowd of other sessions lowers the share too, and must not date the fall
            has_a_crowd = now.everyone * level.days >= MORE_A_DAY * level.everyone * now.days
            strength = np.where(has_a_crowd, np.minimum(strength, strength_in_sessions(level, now)), strength)
        best = int(strength.argmax())
        noticed = min(int(found.until[best]), self._timeline.now)
        shares = float(level.share.part[best]), float(now.share.part[best])
        return Event(
            kind, self._key, int(found.since[best]), noticed, *shares, int((level.sampled + now.sampled)[best])
        )


def changes_of(line: Line, key: str) -> Iterator[Event]:
    """In order. A rise is always `growing` here; whether it is `new` or `returned` depends on what has been told."""
    began = noticed = line.timeline.start
    has_gone = False
    while True:
        search = _Search(line, key, began, noticed)
        growing, fading, gone = search.trends()
        if has_gone:  # its last few sessions are no news
            fading = gone = None
        if fading and gone and abs(gone.since - fading.since) <= DAY + HOUR:
            fading = None  # with hindsight, it is one change
        sudden = search.sudden_rise()
        if growing and sudden and 0 <= sudden.since - growing.since < DAY and sudden.noticed - growing.noticed <= DAY:
            growing = None  # likewise, and the hours before it began would water the day's share down
        found = [event for event in (sudden, growing, fading, gone) if event]
        if not found:
            return
        yield (event := min(found, key=lambda event: event.noticed))
        began, noticed = event.since, max(event.noticed - HOUR, event.since + HOUR)
        has_gone = event.kind == "gone"


def _as_the_event_has_them(event: Event, before: float, after: float) -> tuple[float, float]:
    """Two shares, with the one first that should be the lower."""
    return (before, after) if event.after > event.before else (after, before)


def restated(event: Event, line: Line, began: int) -> Event | None:
    """With new figures if its own no longer hold, as after `ignore` or `merge`; or None if those show no change.

    The change before it `began` then.
    """
    before, after = _Search(line, event.profile, began, began).shares_of(event)
    holds = np.allclose([before, after], [event.before, event.after], rtol=_OUTDATED, atol=ABSENT / 2)
    if holds:
        return event
    lower, higher = _as_the_event_has_them(event, before, after)
    return msgspec.structs.replace(event, before=before, after=after) if higher >= AT_ITS_START * lower else None


def is_from_absence(event: Event) -> bool:
    return event.before <= min(event.after / _SUDDEN, ABSENT)


def still_holds(event: Event, line: Line) -> bool:
    """Whether today's labels still show a change that was told. It takes less than telling one, so none flickers."""
    times = np.array([event.since - LEAD_IN, event.since, event.noticed + HOUR - 1])
    stretches = line.during(times[:2], times[1:])
    if not stretches.everyone.all():
        return True
    before, after = stretches.share.part
    if event.kind in ("new", "returned") and before > PRESENT:  # as when an earlier log has been added since
        return False
    lower, higher = _as_the_event_has_them(event, before, after)
    return bool(higher > (1 + AT_ITS_START) / 2 * lower)

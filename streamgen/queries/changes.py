"""Finds the changes in one profile's share, as somebody watching it hour by hour would have noticed them.

A candidate is a time at which a change began and a later one at which it is looked at. It is compared with the
level since the profile's last change. Of the candidates that pass every test, the one that is noticed first is the
next change, and the search goes on from its start.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from streamgen.arrays import Array
from streamgen.profiles.events import ABSENT, PRESENT, Event, Kind
from streamgen.queries.timeline import Line, Stretch
from streamgen.queries.weekly import WEEK, is_the_weekly_cycle, whole_weeks
from streamgen.statistics import CONVINCING, Share, difference_strength
from streamgen.text import DAY, HOUR

_SUDDEN, _MARKED = 4.0, 1.6  # ratios of shares
_AS_IF_EXACT = 1e6  # times a sample, for a share that is counted and so has no error
MORE_A_DAY = 1.25  # the sessions a day must move too, or it is the other profiles that changed
_AT_ITS_START = 1.3  # and the share must differ by so much from the days just before
_PLAINER = 1.1  # times the evidence
_DAYS_JUST_BEFORE = 3
_FEWEST_MEMBERS = 15
_OUTDATED = 0.1  # of a share that was told; fits move it by less
_GONE_FOR, _GONE_FOR_SESSIONS = 3 * DAY, 500
_LEVEL_DAYS, _LEVEL_SESSIONS = 28, 2000  # the level is taken over the longer of these
_HOURS_TO_NOTICE = np.array([1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 72, 120, 168, 336, 672, 1344, 2688])
_DAYS_TO_NOTICE = np.array([1, 2, 3, 4, 5, 7, 10, 14, 18, 21, 28, 35, 49, 70, 91, 182, 364])  # whole: no daily cycle


class _Candidates(NamedTuple):
    level_since: Array
    since: Array
    until: Array

    def where(self, chosen: Array) -> "_Candidates":
        return _Candidates(*(times[chosen] for times in self))


def _strength_in_sessions(level: Stretch, now: Stretch) -> Array:
    """The evidence that the profile's own sessions a day have changed."""
    sampled = level.sampled + now.sampled
    by_sessions = Share(now.members / np.maximum(level.members + now.members, 1e-9), sampled)
    by_days = Share(now.days / np.maximum(level.days + now.days, 1e-9), _AS_IF_EXACT * sampled)
    return difference_strength(by_sessions, by_days)


class _Search:
    """For the next change, given when the last one began and when it was noticed."""

    def __init__(self, line: Line, key: str, began: int, noticed: int) -> None:
        self._line, self._timeline, self._key = line, line.timeline, key
        self._began, self._noticed = began, noticed

    def _candidates(self, since: Array, until: Array) -> _Candidates:
        """`until` has a row for each time in `since`."""
        longest = np.minimum(since - _LEVEL_DAYS * DAY, self._timeline.back_to(since, _LEVEL_SESSIONS))
        # Whole days, and at least one, so that the daily cycle cancels.
        days = (since - np.maximum(longest, self._began - HOUR)) // DAY
        rows = (days >= 1) & (since >= self._noticed)
        columns = until.shape[1]
        return _Candidates((since - days * DAY)[rows].repeat(columns), since[rows].repeat(columns), until[rows].ravel())

    def shares_of(self, event: Event) -> tuple[float, float]:
        """Before and after, as today's labels have them."""
        since, until = np.array([event.since]), np.array([event.noticed + HOUR - 1])
        found = self._candidates(since, until[:, None])
        if not len(found.since):  # its level had barely a day, and has less now
            found = _Candidates(np.array([self._began]), since, until)
        level, now = self._line.during(found.level_since, found.since), self._line.during(found.since, found.until)
        if not (level.everyone.any() and now.everyone.any()):
            return event.before, event.after
        return float(level.share.part[0]), float(now.share.part[0])

    def sudden_rise(self) -> Event | None:
        since = self._line.busy_hours
        until = np.minimum(since[:, None] + HOUR * _HOURS_TO_NOTICE, self._timeline.end)
        found = self._candidates(since, until)
        found = found.where(self._line.during(found.since, found.until).sampled >= _FEWEST_MEMBERS)
        return self._first(self._moved(found, _SUDDEN, up=True), "growing")

    def _by_days(self) -> _Candidates:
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
        growing = self._first(self._moved(found, _MARKED, up=True), "growing")
        falls = self._moved(found, _MARKED, up=False)
        if not len(falls.since):
            return growing, None, None
        before, after = self._line.during(falls.level_since, falls.since), self._line.during(falls.since, falls.until)
        just_before = self._line.during(falls.since - _DAYS_JUST_BEFORE * DAY, falls.since)
        is_absent = after.share.part <= np.minimum(
            np.minimum(before.share.part, just_before.share.part) / _SUDDEN, ABSENT
        )
        has_lasted = (falls.until - falls.since >= _GONE_FOR - HOUR) & (after.everyone >= _GONE_FOR_SESSIONS)
        return growing, self._first(falls, "fading"), self._first(falls.where(is_absent & has_lasted), "gone")

    def _moved(self, found: _Candidates, ratio: float, *, up: bool) -> _Candidates:
        def moves(before: Array, after: Array, factor: float) -> Array:
            has_moved: Array = after >= factor * before if up else before >= factor * after
            return has_moved

        def share(since: Array, until: Array) -> Array:
            return self._line.during(since, until).share.part

        level, now = self._line.during(found.level_since, found.since), self._line.during(found.since, found.until)
        has_moved = np.flatnonzero(moves(level.share.part, now.share.part, ratio))
        shares = (Share(*(column[has_moved] for column in stretch.share)) for stretch in (level, now))
        found = found.where(has_moved[difference_strength(*shares) >= CONVINCING])
        if not len(found.since):
            return found
        level, now = self._line.during(found.level_since, found.since), self._line.during(found.since, found.until)
        before, after, length = level.share.part, now.share.part, found.until - found.since
        # Under a day, the hours differ too much in their traffic to compare sessions a day, so like hours are.
        earlier, later = (stretch.members / np.maximum(stretch.days, 1e-9) for stretch in (level, now))
        yesterday = self._line.during(found.since - DAY, found.until - DAY)
        beats_yesterday = _strength_in_sessions(yesterday, now) >= CONVINCING / 4
        since_yesterday = (moves(yesterday.members, now.members, _MARKED) & beats_yesterday) | (yesterday.everyone == 0)
        a_day = moves(earlier, later, MORE_A_DAY) & (_strength_in_sessions(level, now) >= CONVINCING / 2)
        holds = np.where(length < DAY - HOUR, since_yesterday, a_day)
        lead_in = found.since - _DAYS_JUST_BEFORE * DAY
        just_before = self._line.during(lead_in, found.since)
        holds &= (just_before.everyone == 0) | moves(just_before.share.part, after, _AT_ITS_START)

        # A change that is plainer without its first day began later. That start has its own tests to pass.
        rest = self._line.during(np.minimum(found.since + DAY, found.until), found.until)
        strength, later_strength = (difference_strength(level.share, stretch.share) for stretch in (now, rest))
        holds &= (rest.everyone == 0) | (later_strength < _PLAINER * strength)

        # Weeks are compared with a level of a few days only if those weekdays have moved too.
        is_lopsided = (length >= WEEK) & (found.since - found.level_since < WEEK)
        holds &= ~is_lopsided | moves(before, share(found.level_since + WEEK, found.since + WEEK), _AT_ITS_START)

        def was_the_same(ago: Array | int) -> Array:
            then = self._line.during(found.since - ago, found.until - ago)
            is_nearer = np.abs(then.share.part - after) < np.abs(then.share.part - before)
            # A few hours of a small site are mostly chance.
            is_within_chance = difference_strength(then.share, now.share) < CONVINCING / 2
            has_moved_too = moves(before, then.share.part, _MARKED)
            same: Array = (then.everyone > 0) & (is_nearer | (has_moved_too & is_within_chance))
            return same

        holds &= ~((length < DAY) & was_the_same(DAY))
        # A weekly cycle has the same days before it too. A campaign that was not there a week ago has not.
        ago = whole_weeks(length)
        led_in_then = self._line.during(lead_in - ago, found.since - ago)
        led_in_alike = ~moves(just_before.share.part, led_in_then.share.part, 2.0) & (led_in_then.everyone > 0)
        # A peak of a day or two is lost among the days of the lead-in, so it is also compared alone.
        level_then = self._line.during(found.level_since - ago, found.since - ago).share
        is_a_short_peak = (found.level_since > lead_in) & moves(before, level_then.part, _MARKED)
        led_in_alike &= ~(is_a_short_peak & (difference_strength(level.share, level_then) >= CONVINCING))
        holds &= ~(was_the_same(ago) & led_in_alike)
        found = found.where(holds)
        return found.where(~is_the_weekly_cycle(self._line, *found, up=up))

    def _first(self, found: _Candidates, kind: Kind) -> Event | None:
        """The one that is noticed first, dated from the start that the evidence is strongest for."""
        if not len(found.since):
            return None
        found = found.where(found.until == found.until.min())
        level, now = self._line.during(found.level_since, found.since), self._line.during(found.since, found.until)
        strength = difference_strength(level.share, now.share)
        if kind != "growing":  # a crowd of other sessions lowers the share too, and must not date the fall
            has_a_crowd = now.everyone * level.days >= MORE_A_DAY * level.everyone * now.days
            strength = np.where(has_a_crowd, np.minimum(strength, _strength_in_sessions(level, now)), strength)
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
    return msgspec.structs.replace(event, before=before, after=after) if higher >= _AT_ITS_START * lower else None


def is_from_absence(event: Event) -> bool:
    return event.before <= min(event.after / _SUDDEN, ABSENT)


def still_holds(event: Event, line: Line) -> bool:
    """Whether today's labels still show a change that was told. It takes less than telling one, so none flickers."""
    times = np.array([event.since - _DAYS_JUST_BEFORE * DAY, event.since, event.noticed + HOUR - 1])
    stretches = line.during(times[:2], times[1:])
    if not stretches.everyone.all():
        return True
    before, after = stretches.share.part
    if event.kind in ("new", "returned") and before > PRESENT:  # as when an earlier log has been added since
        return False
    lower, higher = _as_the_event_has_them(event, before, after)
    return bool(higher > (1 + _AT_ITS_START) / 2 * lower)

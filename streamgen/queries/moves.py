"""The tests that a rise or a fall in one profile's share must pass to be called a change."""

from typing import NamedTuple

import numpy as np

from streamgen.arrays import Array
from streamgen.queries.timeline import Line, Stretch
from streamgen.queries.weekly import WEEK, is_the_weekly_cycle, whole_weeks
from streamgen.statistics import CONVINCING, Share, difference_strength
from streamgen.text import DAY, HOUR

# These four are ratios.
MARKED = 1.6  # of shares, at least, for a change
MORE_A_DAY = 1.25  # the sessions a day must move too, or it is the other profiles that changed
AT_ITS_START = 1.3  # and the share must differ by so much from the days just before
_ANOTHER_LEAD_IN = 2.0  # of shares, from which two lead-ins are not alike

LEAD_IN = 3 * DAY  # the days just before a change
_PLAINER = 1.1  # times the evidence
_AS_IF_EXACT = 1e6  # times a sample, for a share that is counted and so has no error


class Candidates(NamedTuple):
    """Each compares the time from `since` to `until` with the level from `level_since` to `since`."""

    level_since: Array
    since: Array
    until: Array

    def where(self, chosen: Array) -> "Candidates":
        return Candidates(*(times[chosen] for times in self))

    def stretches(self, line: Line) -> tuple[Stretch, Stretch]:
        """The level, and what follows it."""
        return line.during(self.level_since, self.since), line.during(self.since, self.until)


def strength_in_sessions(level: Stretch, now: Stretch) -> Array:
    """The evidence that the profile's own sessions a day have changed."""
    sampled = level.sampled + now.sampled
    by_sessions = Share(now.members / np.maximum(level.members + now.members, 1e-9), sampled)
    by_days = Share(now.days / np.maximum(level.days + now.days, 1e-9), _AS_IF_EXACT * sampled)
    return difference_strength(by_sessions, by_days)


def _moves(before: Array, after: Array, ratio: float, *, up: bool) -> Array:
    has_moved: Array = after >= ratio * before if up else before >= ratio * after
    return has_moved


class _Doubts:
    """About candidates whose share has moved beyond chance. Each method says which have another explanation."""

    def __init__(self, line: Line, found: Candidates, *, up: bool) -> None:
        self._line, self._up = line, up
        self._level_since, self._since, self._until = found
        self._level, self._now = found.stretches(line)
        self._length = found.until - found.since
        self._lead_in = line.during(found.since - LEAD_IN, found.since)

    def any(self) -> Array:
        is_doubted: Array = (
            self._only_others_moved()
            | self._began_earlier()
            | self._began_later()
            | self._compares_unlike_weekdays()
            | self._happened_yesterday()
            | self._happened_last_week()
        )
        return is_doubted

    def _moves(self, before: Array, after: Array, ratio: float) -> Array:
        return _moves(before, after, ratio, up=self._up)

    def _only_others_moved(self) -> Array:
        level, now = self._level, self._now
        earlier, later = (stretch.members / np.maximum(stretch.days, 1e-9) for stretch in (level, now))
        a_day = self._moves(earlier, later, MORE_A_DAY) & (strength_in_sessions(level, now) >= CONVINCING / 2)
        # Under a day, the hours differ too much in their traffic to compare sessions a day, so like hours are.
        yesterday = self._line.during(self._since - DAY, self._until - DAY)
        beats_yesterday = strength_in_sessions(yesterday, now) >= CONVINCING / 4
        since_yesterday = self._moves(yesterday.members, now.members, MARKED) & beats_yesterday
        return ~np.where(self._length < DAY - HOUR, since_yesterday | (yesterday.everyone == 0), a_day)

    def _began_earlier(self) -> Array:
        has_begun = ~self._moves(self._lead_in.share.part, self._now.share.part, AT_ITS_START)
        is_earlier: Array = (self._lead_in.everyone > 0) & has_begun
        return is_earlier

    def _began_later(self) -> Array:
        """It is plainer without its first day. That start has its own tests to pass."""
        rest = self._line.during(np.minimum(self._since + DAY, self._until), self._until)
        whole, later = (difference_strength(self._level.share, stretch.share) for stretch in (self._now, rest))
        is_later: Array = (rest.everyone > 0) & (later >= _PLAINER * whole)
        return is_later

    def _compares_unlike_weekdays(self) -> Array:
        """Weeks are compared with a level of a few days, and those weekdays have not moved."""
        is_lopsided = (self._length >= WEEK) & (self._since - self._level_since < WEEK)
        a_week_on = self._line.during(self._level_since + WEEK, self._since + WEEK)
        is_unlike: Array = is_lopsided & ~self._moves(self._level.share.part, a_week_on.share.part, AT_ITS_START)
        return is_unlike

    def _happened_yesterday(self) -> Array:
        is_daily: Array = (self._length < DAY) & self._was_the_same(DAY)
        return is_daily

    def _happened_last_week(self) -> Array:
        """A weekly cycle has the same days before it too. A campaign that was not there a week ago has not."""
        ago, lead_in_since = whole_weeks(self._length), self._since - LEAD_IN
        led_in_then = self._line.during(lead_in_since - ago, self._since - ago)
        differs = self._moves(self._lead_in.share.part, led_in_then.share.part, _ANOTHER_LEAD_IN)
        # A peak of a day or two is lost among the days of the lead-in, so it is also compared alone.
        level, level_then = self._level.share, self._line.during(self._level_since - ago, self._since - ago).share
        is_a_short_peak = (self._level_since > lead_in_since) & self._moves(level.part, level_then.part, MARKED)
        differs |= is_a_short_peak & (difference_strength(level, level_then) >= CONVINCING)
        is_weekly: Array = self._was_the_same(ago) & (led_in_then.everyone > 0) & ~differs
        return is_weekly

    def _was_the_same(self, ago: Array | int) -> Array:
        before, after = self._level.share.part, self._now.share.part
        then = self._line.during(self._since - ago, self._until - ago)
        is_nearer = np.abs(then.share.part - after) < np.abs(then.share.part - before)
        # A few hours of a small site are mostly chance.
        is_within_chance = difference_strength(then.share, self._now.share) < CONVINCING / 2
        has_moved_too = self._moves(before, then.share.part, MARKED)
        same: Array = (then.everyone > 0) & (is_nearer | (has_moved_too & is_within_chance))
        return same


def real_moves(line: Line, found: Candidates, ratio: float, *, up: bool) -> Candidates:
    """Those whose share has moved by that ratio, beyond chance and beyond doubt. The cheap tests come first."""
    level, now = found.stretches(line)
    has_moved = np.flatnonzero(_moves(level.share.part, now.share.part, ratio, up=up))
    shares = (Share(*(column[has_moved] for column in stretch.share)) for stretch in (level, now))
    found = found.where(has_moved[difference_strength(*shares) >= CONVINCING])
    if not len(found.since):
        return found
    found = found.where(~_Doubts(line, found, up=up).any())
    return found.where(~is_the_weekly_cycle(line, *found, up=up))

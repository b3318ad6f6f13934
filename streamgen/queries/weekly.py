"""Tells a change in a profile from its weekly cycle, by what the same days did in earlier weeks."""

import numpy as np

from streamgen.arrays import Array
from streamgen.queries.timeline import Line
from streamgen.statistics import CONVINCING, Share, difference_strength
from streamgen.text import DAY

WEEK = 7 * DAY
_WEEKS_ASKED, _FEWEST_WEEKS = 5, 2
_LEAST_SWING = 1.1  # times; a smaller one is no cycle
_FURTHER = 1.5  # times, by which a change must outdo the cycle


def whole_weeks(length: Array) -> Array:
    rounded_up: Array = -(-length // WEEK) * WEEK
    return rounded_up


def _against_its_weeks(line: Line, since: Array, until: Array) -> Array:
    """A stretch's share over that of the whole weeks around it. So steady growth has no part in it."""
    margin = (whole_weeks(until - since) - (until - since)) // 2
    own, around = line.during(since, until), line.during(since - margin, until + margin)
    ratio = (own.members + 1) / (around.share.part * own.everyone + 1)  # the 1 is for a profile that was absent
    return np.where(own.everyone > 0, ratio, np.nan)


def _usual_swing(line: Line, level_since: Array, since: Array, until: Array, *, up: bool) -> Array:
    """How many times the cycle has mostly moved the share that way, between the same two stretches of earlier weeks.

    It is a median, as any one week may have had a holiday or a campaign. With too few weeks it is 1.
    """
    ago = whole_weeks(until - since) + WEEK * np.arange(_WEEKS_ASKED)[:, None]  # weeks by candidates
    before = _against_its_weeks(line, level_since - ago, since - ago)
    rises = _against_its_weeks(line, since - ago, until - ago) / before
    swings = np.sort(rises if up else 1 / rises, axis=0)  # the weeks that were not logged come last
    weeks = np.isfinite(swings).sum(axis=0)
    return np.where(weeks >= _FEWEST_WEEKS, swings[(weeks - 1) // 2, np.arange(len(weeks))], 1)


def is_the_weekly_cycle(line: Line, level_since: Array, since: Array, until: Array, *, up: bool) -> Array:
    """For each move of the share at `since`: whether it goes no further, but for chance, than it usually does."""
    swing = _usual_swing(line, level_since, since, until, up=up)
    level, now = line.during(level_since, since).share, line.during(since, until).share
    expected = Share((level.part * swing if up else level.part / swing).clip(0, 1), level.sessions)
    lower, higher = (expected.part, now.part) if up else (now.part, expected.part)
    goes_further = (higher >= _FURTHER * lower) & (difference_strength(expected, now) >= CONVINCING)
    is_usual: Array = (swing >= _LEAST_SWING) & ~goes_further
    return is_usual

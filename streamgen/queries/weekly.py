"""Tells a change in a profile from its weekly cycle, by what the same days did in earlier weeks."""

import numpy as np

from streamgen.arrays import Array
from streamgen.queries.timeline import Line
from streamgen.statistics import CONVINCING, Share, difference_strength
from streamgen.text import DAY

WEEK = 7 * DAY
_WEEKS_ASKED, _FEWEST_WEEKS = 5, 2
_LEAST_SWING, _FURTHER = 1.1, 1.5  # times


def _usual_swing(line: Line, level_since: Array, since: Array, until: Array, *, up: bool) -> Array:
    """How many times the share has mostly moved that way, between the same two stretches of earlier weeks.

    It is a median, as any one week may have had a holiday or a campaign. With too few weeks it is 1.
    """
    ago = (-(-(until - since) // WEEK) + np.arange(_WEEKS_ASKED)[:, None]) * WEEK  # weeks by candidates
    level, then = line.during(level_since - ago, since - ago), line.during(since - ago, until - ago)
    rises = (then.members + 1) / (level.share.part * then.everyone + 1)  # the 1 is for a profile that was absent
    is_logged = (level.everyone > 0) & (then.everyone > 0)
    swings = np.sort(np.where(is_logged, rises if up else 1 / rises, np.inf), axis=0)
    weeks = is_logged.sum(axis=0)
    return np.where(weeks >= _FEWEST_WEEKS, swings[(weeks - 1) // 2, np.arange(len(weeks))], 1)


def is_the_weekly_cycle(line: Line, level_since: Array, since: Array, until: Array, *, up: bool) -> Array:
    """For each move of the share at `since`: whether it goes no further, but for chance, than it usually does."""
    swing = _usual_swing(line, level_since, since, until, up=up)
    level, now = line.during(level_since, since).share, line.during(since, until).share
    expected = Share((level.part * swing if up else level.part / swing).clip(0, 1), level.sessions)
    lower, higher = (expected.part, now.part) if up else (now.part, expected.part)
    goes_further = (higher >= _FURTHER * lower) & (difference_strength(expected, now) >= CONVINCING)
    # Over weeks the cycle evens out, and a swing that is there each time is steady growth.
    is_long = (until - since >= WEEK) & (since - level_since >= 2 * WEEK)
    is_usual: Array = (swing >= _LEAST_SWING) & ~goes_further & ~is_long
    return is_usual

"""Robots that pose as browsers, known by their behaviour.

Some give themselves away alone. Others only differ from the site's usual visitors: loading no assets means
nothing where a CDN serves them, and sending no agent means nothing where the server drops it.
"""

import numpy as np

from streamgen.arrays import Array, owners_of
from streamgen.sessions import hits
from streamgen.sessions.closed import DISTINCT, VIEW_TIME, Sessions
from streamgen.text import HOUR

# Counts of sessions, from which a site's habits follow. All but the first leave out the blatant robots.
ALL, PLAUSIBLE, SEVERAL_PAGES, WITH_ASSETS, WITH_AGENT, REFERRED, REFERRED_WITH_ASSETS = range(7)
HABITS = 7

_ANY_ASSET = hits.LOADS_ASSETS | hits.LOADS_ICON
_SHORTEST_JUDGED = 8  # views; fewer show no pace and no rhythm
_FEWEST_FOR_A_HABIT = 20  # sessions


def with_mechanical_marked(sessions: Sessions) -> Sessions:
    """Marks the sessions that are no person's on any site."""
    assets = sessions.having(_ANY_ASSET)
    at_doors_only = sessions.having(hits.AT_DOOR) & ~sessions.having(hits.READS_CONTENT)
    blatant = sessions.having(hits.MECHANICAL | hits.PROBES) | (~assets & at_doors_only)
    # Browser extensions fetch robots.txt too, but then the visit has assets and follows links.
    blatant |= sessions.having(hits.READS_ROBOTS_TXT) & ~(assets & sessions.having(hits.FOLLOWS_LINKS))
    long = np.flatnonzero(sessions.lengths >= _SHORTEST_JUDGED)
    if len(long):
        blatant[long] |= _moves_like_a_machine(sessions.take(long), assets[long])
    return sessions.flagged(hits.MECHANICAL, blatant)


def _moves_like_a_machine(sessions: Sessions, assets: Array) -> Array:
    views, distinct = sessions.lengths, sessions.facts[:, DISTINCT]
    duration = sessions.ends - sessions.starts
    owners = owners_of(sessions.offsets)
    gaps = np.diff(sessions.views[:, VIEW_TIME])
    same_gap = (owners[2:] == owners[:-2]) & (gaps[1:] >= 3) & (np.abs(np.diff(gaps)) <= 1 + gaps[1:] // 20)
    steady = np.bincount(owners[2:][same_gap], minlength=len(views)) >= 0.75 * (views - 2)
    # Browsers prefetch links in bursts, so a visit with assets gets more room.
    hurried = (duration < 2 * views) & (~assets | (views >= 50))
    polling = steady & ((views >= 25) | ((views >= 12) & (4 * distinct <= views)) | (distinct == 1))
    endless = (distinct >= 150) | ((views >= 100) & (duration > 8 * HOUR)) | (views >= 40 * distinct)
    verdict: Array = hurried | polling | endless
    return verdict


def habit_marks(sessions: Sessions) -> Array:
    """For each of the HABITS, which sessions count."""
    plausible = ~sessions.having(hits.MECHANICAL)
    assets, referred = plausible & sessions.having(hits.LOADS_ASSETS), sessions.having(hits.HAS_REFERRER)
    several, agent = sessions.facts[:, DISTINCT] > 1, sessions.having(hits.HAS_AGENT)
    marks = [
        plausible,
        plausible & several,
        assets,
        plausible & agent,
        plausible & referred,
        assets & referred,
    ]
    return np.array([np.ones(len(sessions), np.bool_), *marks])


def with_verdicts(sessions: Sessions, habits: Array) -> Sessions:
    """Marks as automated the blatant robots, and those that lack what this site's visitors have."""

    def usual(part: int, whole: int, share: float) -> bool:
        return bool(habits[whole] >= _FEWEST_FOR_A_HABIT and habits[part] >= share * habits[whole])

    automated = sessions.having(hits.MECHANICAL)
    if usual(WITH_AGENT, PLAUSIBLE, 0.2):
        automated |= sessions.having(hits.EMPTY_AGENT) & ~sessions.having(hits.HAS_AGENT | _ANY_ASSET)
    if usual(WITH_ASSETS, PLAUSIBLE, 0.5) or usual(REFERRED_WITH_ASSETS, REFERRED, 0.5):
        # A person whose browser has the assets cached still follows links from page to page.
        bare = ~sessions.having(_ANY_ASSET | hits.FOLLOWS_LINKS)
        logs_referrers = sessions.having(hits.HAS_REFERRER | hits.EMPTY_REFERRER)
        automated |= bare & (sessions.lengths >= np.where(logs_referrers, 4, _SHORTEST_JUDGED))
        if usual(REFERRED, PLAUSIBLE, 0.15):
            automated |= bare & logs_referrers & ~sessions.having(hits.HAS_REFERRER)
    return sessions.flagged(hits.AUTOMATED, automated)

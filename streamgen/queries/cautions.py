"""What the log cannot tell: whether a sudden crowd is people, and what its server has left blank.

Where a site's assets are served elsewhere, a person who sees one page makes one request, just as a scraper does.
"""

from datetime import datetime

import numpy as np

from streamgen.arrays import Array
from streamgen.profiles.events import Event
from streamgen.queries.history import step_starts
from streamgen.queries.segments import has_blank_agent
from streamgen.queries.selected import Selected
from streamgen.records import flags
from streamgen.statistics import CONVINCING, Share, difference_strength
from streamgen.text import HOUR

_NEARLY_ALL, _MOST = 0.9, 0.5
_SUDDEN = 3.0  # times the usual day's
_FEWEST_DAYS, _FEWEST_SESSIONS = 3, 100
_CANNOT_TELL = "and the log cannot tell whether they are people"
_FEWEST_BLANK = 10  # sessions
_KEEP_HEADERS = "Have the server log that header; Traefik does so only if accessLog.fields.headers keeps it."


def _is_bare(selected: Selected) -> Array:
    """Which sessions asked for one page, and gave no sign of a browser."""
    is_bare: Array = selected.sessions.saw_one_page & selected.sessions.having(flags.OPENS_PAGE)
    return is_bare & ~selected.sessions.having(flags.SHOWS_A_BROWSER | flags.REVALIDATES)


def event_caution(event: Event, selected: Selected) -> str | None:
    """For a rise that is made of bare sessions."""
    if event.after <= event.before or event.related or event.profile not in selected.ids:
        return None
    is_then = (selected.starts >= event.since) & (selected.starts < event.noticed + HOUR)
    weights = selected.weights * (is_then & (selected.labels == selected.ids.index(event.profile)))
    bare, gained = float(Share.of(_is_bare(selected), weights).part), 1 - event.before / event.after
    if bare < max(_NEARLY_ALL * gained, _MOST):
        return None
    return f"{bare:.0%} of these sessions asked for one page and nothing else, {_CANNOT_TELL}."


def span_caution(selected: Selected) -> str | None:
    return " ".join(filter(None, [_header_caution(selected.whole), _crowd_caution(selected)])) or None


def _header_caution(selected: Selected) -> str | None:
    """For a log that has a field for the agent or the referrer, but never a value in it."""
    sessions = selected.sessions
    if len(sessions) >= _FEWEST_BLANK and has_blank_agent(sessions).all():
        return f"Every user agent in the log is blank, so some robots count as people. {_KEEP_HEADERS}"
    clicked_on = sessions.having(flags.HAS_AGENT) & sessions.having(flags.EMPTY_REFERRER) & ~sessions.saw_one_page
    if np.count_nonzero(clicked_on) >= _FEWEST_BLANK and not selected.any_referrer:
        return f"Every referrer in the log is blank, so sessions from other sites count as direct. {_KEEP_HEADERS}"
    return None


def _crowd_caution(selected: Selected) -> str | None:
    """For days with far more bare sessions than is usual, whatever they read."""
    selected = selected.where(~selected.sessions.having(flags.HAS_NO_ACTIONS))  # format 1 did not record enough
    if not len(selected):
        return None
    starts, zone = selected.starts, selected.settings.zone
    midnights = step_starts("day", int(starts.min()), int(starts.max()), zone)
    days, day_of = np.unique(midnights[midnights.searchsorted(starts, "right") - 1], return_inverse=True)
    if len(days) < _FEWEST_DAYS:
        return None
    weights = selected.weights
    bare, total, squares = (np.bincount(day_of, own) for own in (weights * _is_bare(selected), weights, weights**2))
    shares, usual = Share.of_sums(bare, total, squares), float(np.median(bare))
    usual_share = Share(np.median(shares.part), np.asarray(shares.sessions.sum()))
    is_crowded = (bare >= max(_SUDDEN * usual, usual + _FEWEST_SESSIONS)) & (shares.part > usual_share.part)
    is_crowded &= difference_strength(shares, usual_share) >= CONVINCING
    if not is_crowded.any():
        return None
    first, last = (datetime.fromtimestamp(day, zone).date() for day in days[is_crowded][[0, -1]].tolist())
    when = f"On {first}" if first == last else f"On {is_crowded.sum()} days from {first} to {last}"
    extra = round((bare[is_crowded] - usual).sum())
    return f"{when}, {extra:,} more sessions than usual asked for one page and nothing else, {_CANNOT_TELL}."

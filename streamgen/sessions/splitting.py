"""Makes sessions of the views that have been found in trails."""

import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import inlined, kernel
from streamgen.machine import assume
from streamgen.records import flags, traits
from streamgen.records.hits import HIT_WIDTH, Hits
from streamgen.records.sessions import MAX_ACTIONS, MAX_VIEWS, Facts, Sessions, Steps
from streamgen.records.trails import Trails
from streamgen.searching import mix
from streamgen.sessions import referrers

# A view that has been found: when, of what, at which hit, and whether only a referrer or data showed it.
AT, PAGE, ROW, INFERRED = range(4)
FOUND_COLUMNS = 4

_TIME, _FLAGS, _NAME, _SOURCE, _CLIENT, _LEADS_TO = (
    column.index for column in (Hits.time, Hits.flags, Hits.name, Hits.source, Hits.client, Hits.leads_to)
)
_TRAITS, _TAG, _FAMILIES, _REFERRER = Hits.traits.index, Hits.tag.index, Hits.families.index, Hits.referrer.index
_FACT_TAG, _FACT_FOLDER = Facts.tag.index, Facts.folder.index
_FACT_FLAGS, _FACT_HASH, _FACT_DISTINCT, _FACT_SOURCE, _FACT_CLIENT = (
    column.index for column in (Facts.flags, Facts.hash, Facts.distinct, Facts.source, Facts.client)
)
_FACT_WIDTH = Facts.WIDTH
_FOLDER_BITS = 2**32 - 1  # of a hit's families
_DISTINCT_COUNTED = 200


@inlined
def _is_from_within(hits: Array, marks: Array, row: int) -> bool:
    return bool(marks[row] & referrers.INTERNAL or hits[row, _FLAGS] & flags.COMES_BACK)


@inlined
def _is_own_referrer(hits: Array, row: int) -> bool:
    return bool(hits[row, _REFERRER] == hits[row, _NAME] != referrers.ROOT)


@inlined
def _arrival(hits: Array, marks: Array, first: int, entry: int, timeout: int) -> int:
    """The hit that shows where a session came from. That is its entry, unless it began on a page that is no view."""
    if _is_from_within(hits, marks, entry):
        for row in range(entry - 1, first - 1, -1):
            is_referred = (hits[row, _SOURCE] != 0 or hits[row, _TAG] != 0) and not _is_from_within(hits, marks, row)
            if is_referred and hits[entry, _TIME] - hits[row, _TIME] <= timeout:
                return row
    return entry


@inlined
def _follows_a_break(hits: Array, marks: Array, found: Array, view: int, timeout: int) -> bool:
    """The steps of a long form may all be sent to one page, so that nothing else shows its reader."""
    active = found[view - 1, AT]
    if found[view, AT] - active > timeout and _is_from_within(hits, marks, found[view, ROW]):
        for row in range(found[view - 1, ROW], found[view, ROW]):
            if hits[row, _FLAGS] & flags.POSTS_BACK and hits[row, _TIME] - active <= timeout:
                active = hits[row, _TIME]
    return bool(found[view, AT] - active > timeout)


@kernel
def _split(
    offsets: Array,
    hits: Array,
    marks: Array,
    found: Array,
    stops: Array,
    timeout: int,
    bounds: Array,
    views: Array,
    actions: Array,
    facts: Array,
    own_traits: Array,
) -> int:
    """Cuts each trail at the long gaps between its views. Returns the number of sessions."""
    assume(hits.shape[1] == HIT_WIDTH and found.shape[1] == FOUND_COLUMNS and facts.shape[1] == _FACT_WIDTH)
    session, viewed, acted = 0, 0, 0
    for trail in range(len(offsets) - 1):
        view, row, signals = stops[trail], offsets[trail], 0
        while view < stops[trail + 1]:
            # A tab whose calls have held the trail together is still a browser's after the break.
            entry, signals = found[view, ROW], signals & flags.RUNS_SCRIPTS
            assume(entry >= 0 and view >= 0 and row >= 0 and session >= 0)
            arrival = _arrival(hits, marks, row, entry, timeout)
            is_outside = not _is_from_within(hits, marks, arrival)
            facts[session, _FACT_SOURCE] = hits[arrival, _SOURCE] if is_outside else 0
            if not is_outside:
                signals |= flags.ENTERS_FROM_WITHIN
                # A reload keeps the referrer that the page had. A program gives a page as its own, and so does
                # an app that changes the address first: `robots` knows on which sites that is usual.
                signals |= flags.FORGED_REFERRER | flags.MOVES_BEFORE_ASKING if _is_own_referrer(hits, entry) else 0
            facts[session, _FACT_TAG] = hits[arrival, _TAG] if arrival != entry else 0
            if not found[view, INFERRED]:
                facts[session, _FACT_TAG] = facts[session, _FACT_TAG] or hits[entry, _TAG]
                facts[session, _FACT_FOLDER] = hits[entry, _FAMILIES] & _FOLDER_BITS
            facts[session, _FACT_CLIENT] = hits[entry, _CLIENT]
            while True:
                if viewed - bounds[0, session] == MAX_VIEWS:  # an overlong session ends with its last view
                    viewed -= 1
                    signals |= flags.MECHANICAL
                views[0, viewed], views[1, viewed] = found[view, AT], found[view, PAGE]
                if found[view, INFERRED]:
                    signals |= flags.READS_CONTENT | flags.OPENS_PAGE
                elif not hits[found[view, ROW], _FLAGS] & flags.IS_DOCUMENT:
                    signals |= flags.OPENS_PAGE
                viewed, view = viewed + 1, view + 1
                if view == stops[trail + 1] or _follows_a_break(hits, marks, found, view, timeout):
                    break
                if found[view, PAGE] != found[view - 1, PAGE] and _is_own_referrer(hits, found[view, ROW]):
                    signals |= flags.MOVES_BEFORE_ASKING
            stop = found[view, ROW] if view < stops[trail + 1] else offsets[trail + 1]
            while row < stop:
                own_flags, is_no_view = hits[row, _FLAGS], marks[row] & referrers.IS_NO_VIEW != 0
                signals |= own_flags & flags.OF_SESSIONS
                own_traits[session] = own_traits[session] or hits[row, _TRAITS]
                signals |= flags.CLICKS_THROUGH if marks[row] & referrers.NAMED else 0
                is_call = is_no_view or (hits[row, _LEADS_TO] != 0 and not own_flags & flags.HAS_FAILED)
                signals |= flags.RUNS_SCRIPTS if is_call and marks[row] & referrers.AUTOMATIC else 0
                # A call that is a goal is kept as an action, under its own name.
                is_action = own_flags & flags.IS_ACTION or (
                    marks[row] & referrers.IS_CALL and own_flags & flags.REACHES_GOAL
                )
                if is_action and acted - bounds[1, session] < MAX_ACTIONS:
                    actions[0, acted], actions[1, acted] = hits[row, _TIME], hits[row, _NAME]
                    acted += 1
                row += 1
            facts[session, _FACT_FLAGS] = signals
            session += 1
            bounds[0, session], bounds[1, session] = viewed, acted
    return session


@kernel
def _summarize(offsets: Array, times: Array, pages: Array, seed: int, seen: Array, facts: Array) -> None:
    for session in range(len(facts)):
        total, distinct = 0, 0
        for view in range(offsets[session], offsets[session + 1]):
            page = pages[view]
            total += mix(page, times[view]) >> 12  # a sum, as views of one second have no order
            known = distinct == len(seen)
            for index in range(distinct):
                known |= seen[index] == page
            if not known:
                seen[distinct] = page
                distinct += 1
        facts[session, _FACT_HASH] = mix(total, seed)
        facts[session, _FACT_DISTINCT] = distinct


def sessions_of(
    trails: Trails, marks: Array, found: Array, stops: Array, timeout: int, seed: int
) -> tuple[Sessions, Array]:
    """`found` has a row for each view, and `stops` the number of views up to each trail's end. Gives the traits."""
    most, hits = stops[-1], trails.hits.rows
    # A trail has one session, and one more at most for each long gap.
    most_sessions = len(trails) + int(np.count_nonzero(np.diff(found[:most, AT]) > timeout))
    bounds, facts = np.zeros((2, most_sessions + 1), np.int64), Facts.zeros(most_sessions)
    views, actions = np.empty((2, most), np.int64), np.empty((2, len(hits)), np.int64)
    own_traits = np.zeros(most_sessions, np.int64)
    count = _split(trails.offsets, hits, marks, found, stops, timeout, bounds, views, actions, facts.rows, own_traits)
    facts, bounds = facts.between(0, count).copy(), bounds[:, : count + 1].copy()  # copies let the spare room go
    own_traits = own_traits[:count]
    facts.device, facts.country, facts.lot = (one.of(own_traits) for one in (traits.DEVICE, traits.COUNTRY, traits.LOT))
    _summarize(bounds[0], views[0], views[1], seed, np.empty(_DISTINCT_COUNTED, np.int64), facts.rows)
    viewed, done = Steps(bounds[0], *views[:, : bounds[0, -1]]), Steps(bounds[1], *actions[:, : bounds[1, -1]].copy())
    return Sessions(viewed, done, facts), own_traits

"""Finds the trails of an app that is used without a request for any page: it came from the cache, or its tab was open.

No referrer in such a trail names a page that was asked for, and that is the usual proof that they are not forged.
Here the proof is that the visitor asks only for the site's calls, and that a new route makes a new one. Tabs that poll
only repeat theirs.
"""

from streamgen.arrays import Array
from streamgen.compiled import inlined
from streamgen.records import flags
from streamgen.records.hits import Hits
from streamgen.sessions.page_kinds import NO_PAGE, kind_of_request
from streamgen.sessions.referrers import AUTOMATIC, COHERENT, INTERNAL
from streamgen.sessions.requests import latest_request, page_of

_TIME_TO_CLICK = 3  # seconds; tabs that wake together make their calls sooner
_LOOK_AHEAD = 64  # hits
_TIME, _FLAGS, _NAME, _REFERRER = (column.index for column in (Hits.time, Hits.flags, Hits.name, Hits.referrer))


@inlined
def _is_on_a_new_route(hits: Array, marks: Array, first: int, row: int) -> bool:
    route, route_before = hits[row, _REFERRER], hits[row - 1, _REFERRER]
    has_moved = route != 0 and route_before != 0 and route != route_before and marks[row - 1] & INTERNAL != 0
    took_time = hits[row, _TIME] - hits[row - 1, _TIME] > _TIME_TO_CLICK
    return has_moved and took_time and latest_request(hits, first, row, hits[row, _NAME]) < 0


@inlined
def _is_polled_again(hits: Array, row: int, stop: int) -> bool:
    """Whether this hit's route soon makes the same call again."""
    for later in range(row + 1, min(stop, row + _LOOK_AHEAD)):
        if hits[later, _REFERRER] == hits[row, _REFERRER] and hits[later, _NAME] == hits[row, _NAME]:
            return True
    return False


@inlined
def mark_open_app(hits: Array, marks: Array, first: int, stop: int, index: Array, kinds: Array) -> None:
    """If these rows are such a trail, their referrers are believed from now on."""
    proof = -1
    for row in range(first, stop):
        if hits[row, _NAME] == 0 or page_of(hits, row) != hits[row, _NAME]:
            continue
        is_known_call = kind_of_request(hits, row, index, kinds) & NO_PAGE != 0
        if not marks[row] & INTERNAL or not (is_known_call or hits[row, _FLAGS] & flags.LOOKS_LIKE_A_CALL):
            return
        if is_known_call and proof < 0 and row > first and _is_on_a_new_route(hits, marks, first, row):
            is_another_tab = _is_polled_again(hits, row - 1, stop) and _is_polled_again(hits, row, stop)
            proof = -1 if is_another_tab else row
    if proof >= 0:
        marks[proof] |= AUTOMATIC  # which shows that the visitor runs scripts
        for row in range(first, stop):
            marks[row] |= COHERENT

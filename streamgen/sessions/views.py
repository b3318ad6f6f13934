"""Finds the page views in trails, as the address bar showed them."""

from typing import NamedTuple

import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import inlined, kernel
from streamgen.machine import assume
from streamgen.records import flags
from streamgen.records.hits import HIT_WIDTH, Hits
from streamgen.records.sessions import Sessions
from streamgen.records.traits import LOT
from streamgen.sessions import referrers
from streamgen.sessions.counts import Counts, row_for
from streamgen.sessions.open_apps import mark_open_app
from streamgen.sessions.page_kinds import (
    ANNOUNCES,
    HAS_PAGES,
    KNOWN_PAGE,
    NO_PAGE,
    PageRules,
    kind_of,
    kind_of_request,
)
from streamgen.sessions.referrers import MarkedTrails
from streamgen.sessions.requests import LOOK_BACK, page_of
from streamgen.sessions.splitting import AT, FOUND_COLUMNS, INFERRED, PAGE, ROW, sessions_of

_TIME, _FLAGS, _NAME, _REFERRER, _LEADS_TO = (
    column.index for column in (Hits.time, Hits.flags, Hits.name, Hits.referrer, Hits.leads_to)
)
_TRAITS = Hits.traits.index
_BELIEVED = referrers.INTERNAL | referrers.TELLING | referrers.COHERENT  # a referrer that says where the visitor is
_UNBIDDEN = referrers.AUTOMATIC | referrers.AT_A_ROUTE | referrers.WHILE_LOADING
_STRAGGLING = 3  # seconds for which requests still name the page that has just been left
_DOUBLE_CLICK = 1  # second
_OUT_OF_ORDER = 60  # seconds by which a log may have a page after what it loaded
_USUAL_CALLS = 250  # distinct ones in a frame
_TO_AND_FRO = 5  # views; two tabs that poll would otherwise seem to be visited in turn without end

# What is counted of the requests that were taken for no page: all, the automatic ones, those whose URL suggests it, and
# those whose headers say so. States hold these columns.
REQUESTS, UNBIDDEN, BY_NAME, BY_HEADERS = range(4)
# And the sums of their visitors' lots, and of the squares. Those give a variance, which is 0 for one visitor alone.
LOTS, SQUARED_LOTS = 4, 5
CALL_COLUMNS = 6
_LOT_SHIFT, _LOT_MASK = LOT


class Found(NamedTuple):
    sessions: Sessions
    traits: Array  # of each
    calls: Counts


@inlined
def _is_navigation(hits: Array, row: int, mark: int, kind: int, prefetches: bool) -> bool:
    """Whether a request for a URL took the visitor there. One that did not may still be found by its name later."""
    own_flags = hits[row, _FLAGS]
    has_loaded = own_flags & flags.IS_ANNOUNCED != 0  # its assets came at once, and left no hit that names it
    if own_flags & flags.IS_PREFETCH and not mark & referrers.PASSED_ON:
        return has_loaded and not mark & (referrers.AT_ONCE | referrers.STAYED)
    if own_flags & (flags.IS_NAVIGATION | flags.IS_EMBEDDED):
        return bool(own_flags & flags.IS_NAVIGATION)
    if not mark & referrers.INTERNAL:
        # Other sites link to pages. One that is mostly prefetched may be taken for none, but still loads its styles.
        is_opened = mark & (referrers.TIMED | referrers.AUTOMATIC) == referrers.TIMED and own_flags & flags.LOADS_STYLE
        return bool(own_flags & flags.HAS_REFERRER or is_opened or not kind & NO_PAGE)
    if kind & NO_PAGE or (mark & referrers.IS_SOURCE and mark & referrers.TELLING):
        return False
    is_too_soon = mark & referrers.AT_ONCE or (mark & referrers.SOON and mark & referrers.BROWSER)
    if is_too_soon and hits[row, _NAME] == hits[row, _REFERRER]:
        return False  # a page that serves its own assets or data, as `/index.php?css=main` does
    if mark & referrers.POLLS and mark & _BELIEVED == _BELIEVED:
        return False
    may_prefetch = prefetches or mark & referrers.BROWSER != 0
    is_in_a_burst = mark & referrers.IN_A_BURST != 0 and mark & referrers.TELLING != 0
    if mark & referrers.SHOWN:
        was_early = (is_in_a_burst and not has_loaded) or (mark & referrers.AT_ONCE and mark & referrers.STAYED)
        return not (may_prefetch and was_early)
    is_among_pages = kind & KNOWN_PAGE or (kind & HAS_PAGES and not mark & referrers.AUTOMATIC)
    if own_flags & flags.LOOKS_LIKE_A_CALL and not is_among_pages and mark & (referrers.TELLING | referrers.AUTOMATIC):
        return False
    if may_prefetch and (mark & referrers.AT_ONCE or is_in_a_burst):
        return False
    # A click may come just then too, so the page must be one that would have loaded something.
    if mark & referrers.WHILE_LOADING and kind & ANNOUNCES and not own_flags & flags.IS_DOCUMENT:
        return False
    # It would have loaded something by now, or the visitor went on from the page before within seconds.
    is_passed_over = kind & ANNOUNCES != 0 and (mark & referrers.STAYED != 0 or mark & referrers.BROWSER != 0)
    is_passed_over |= mark & referrers.FOLLOWED != 0
    return not (prefetches and mark & referrers.TELLING and is_passed_over)


@inlined
def _is_last_view(hits: Array, row: int, mark: int, kind: int, trusts_data: bool, trusts_prefetch: bool) -> bool:
    """A lone request for a page's data, or a lone prefetch, after which the visitor is not seen on the earlier page."""
    own_flags = hits[row, _FLAGS]
    if own_flags & flags.HAS_FAILED or not mark & referrers.INTERNAL:
        return False
    is_lone = not mark & (referrers.STAYED | referrers.AT_ONCE | referrers.IN_A_BURST)
    if own_flags & flags.IS_PREFETCH:
        return trusts_prefetch and is_lone and not kind & (ANNOUNCES | NO_PAGE)
    if own_flags & flags.IS_GUESS:
        return not mark & referrers.STAYED and kind & KNOWN_PAGE != 0
    return trusts_data and is_lone


@inlined
def _times_viewed(found: Array, start: int, count: int, page: int) -> int:
    times = 0
    for view in range(max(start, count - LOOK_BACK), count):
        times += found[view, PAGE] == page
    return times


@inlined
def _is_a_reload(hits: Array, row: int, found: Array, start: int, count: int) -> bool:
    """Or a step back that asks again. Either repeats the referrer, which says nothing of where the visitor has been."""
    for view in range(max(start, count - LOOK_BACK), count):
        is_same_page = found[view, PAGE] == hits[row, _NAME] and not found[view, INFERRED]
        if is_same_page and hits[found[view, ROW], _REFERRER] == hits[row, _REFERRER]:
            return True
    return False


@inlined
def _named_view_time(hits: Array, marks: Array, first: int, row: int, found: Array, start: int, count: int) -> int:
    """When the page that a hit names as its referrer was opened, if that is a view not found yet; else -1."""
    page, time = hits[row, _REFERRER], hits[row, _TIME]
    if count == start:
        # A tab that has been open for long goes on naming its page. Only its assets, or another page before it, say
        # that it has just been opened. The scripts that come with another page's data are that page's.
        is_leaving = 0 != hits[row, _LEADS_TO] != page and not marks[row] & referrers.IN_A_BURST
        has_loaded = hits[row, _NAME] == 0 and hits[row, _FLAGS] & flags.LOADS_ASSETS and not is_leaving
        has_moved = row > first and marks[row - 1] & referrers.INTERNAL and 0 != hits[row - 1, _REFERRER] != page
        if not has_loaded and not has_moved and not marks[row] & referrers.IS_SOURCE:
            return -1
    elif _times_viewed(found, start, count, page):
        # Where every view is a request, this is a link opened from an earlier tab, or from a page that was kept.
        is_return = found[count - 1, INFERRED] != 0 and time - found[count - 1, AT] > _STRAGGLING
        if not is_return or _times_viewed(found, max(start, count - _TO_AND_FRO), count, page) > 1:
            return -1
    elif _is_a_reload(hits, row, found, start, count):
        return -1
    for earlier in range(row - 1, max(first, row - LOOK_BACK) - 1, -1):
        if page_of(hits, earlier) == page or hits[earlier, _LEADS_TO] == page:
            mark = marks[earlier]
            is_frame = hits[earlier, _NAME] == page and mark & referrers.AT_ONCE and not mark & referrers.SHOWN
            own_flags = hits[earlier, _FLAGS]
            if (
                is_frame
                or own_flags & flags.HAS_FAILED
                or own_flags & (flags.IS_EMBEDDED | flags.IS_GUESS) == flags.IS_EMBEDDED
            ):
                return -1
            was_clicked = not mark & (referrers.AT_ONCE | referrers.IN_A_BURST | referrers.STAYED)
            is_latest = count == start or earlier > found[count - 1, ROW]
            return int(hits[earlier, _TIME] if was_clicked and is_latest else time)
    return int(time)


@inlined
def _add(found: Array, count: int, time: int, page: int, row: int, is_inferred: bool) -> int:
    found[count, AT], found[count, PAGE], found[count, ROW], found[count, INFERRED] = time, page, row, is_inferred
    return count + 1


@inlined
def _add_last(found: Array, start: int, count: int, hits: Array, row: int, page: int) -> int:
    """A view that only its data or a prefetch shows, unless a later one has been found."""
    is_the_latest = count > start and row >= found[count - 1, ROW]
    return _add(found, count, hits[row, _TIME], page, row, True) if is_the_latest else count


@inlined
def _is_streamed(own_flags: int, mark: int, kind: int) -> bool:
    """Whether a page's player asked for it. A CDN may fetch real pages in ranges too."""
    is_a_range = own_flags & (flags.IS_PARTIAL | flags.IS_DOCUMENT | flags.IS_NAVIGATION) == flags.IS_PARTIAL
    return is_a_range and mark & (referrers.INTERNAL | referrers.SHOWN) == referrers.INTERNAL and not kind & KNOWN_PAGE


@inlined
def _is_a_double_click(hits: Array, row: int, mark: int) -> bool:
    """Or a proxy's retry: the hit before asked the same, and loaded nothing. A robot's repeats show its pace."""
    is_an_entry = mark & (referrers.BROWSER | referrers.INTERNAL) == referrers.BROWSER  # tabs may differ in a query
    is_same_link = hits[row - 1, _NAME] == hits[row, _NAME] and hits[row - 1, _REFERRER] == hits[row, _REFERRER]
    is_at_once = hits[row, _TIME] - hits[row - 1, _TIME] <= _DOUBLE_CLICK
    return is_an_entry and is_same_link and is_at_once and not hits[row - 1, _FLAGS] & flags.LOADS_ASSETS


@inlined
def _is_counted(hits: Array, row: int, mark: int, found: Array, start: int, count: int) -> bool:
    """Whether a navigation's view has been found already."""
    page = hits[row, _NAME]
    if hits[row, _FLAGS] & flags.IS_PARTIAL:
        return _times_viewed(found, start, count, page) > 0
    if count > start and found[count - 1, ROW] == row - 1 and _is_a_double_click(hits, row, mark):
        return True
    for view in range(count - 1, max(start, count - _TO_AND_FRO) - 1, -1):
        if found[view, PAGE] == page and found[view, INFERRED] and hits[row, _TIME] - found[view, AT] <= _OUT_OF_ORDER:
            return True
    return False


@kernel
def _find_views(
    offsets: Array,
    hits: Array,
    marks: Array,
    index: Array,
    kinds: Array,
    prefetches: bool,
    trusts_data: bool,
    trusts_prefetch: bool,
    found: Array,
    stops: Array,
) -> None:
    """`stops` gets the number of views up to each trail's end."""
    assume(hits.shape[1] == HIT_WIDTH and found.shape[1] == FOUND_COLUMNS and kinds.shape[1] == 1)
    count = 0
    for trail in range(len(offsets) - 1):
        first, start, shown = offsets[trail], count, 0
        assume(first >= 0 and count >= 0)
        last_row, last_page = -1, 0  # what may be the last view, which no referrer shows
        if marks[first] & (referrers.TELLING | referrers.COHERENT) == referrers.TELLING:
            mark_open_app(hits, marks, first, offsets[trail + 1], index, kinds)
        for row in range(first, offsets[trail + 1]):
            mark, referrer, name = marks[row], hits[row, _REFERRER], hits[row, _NAME]
            is_telling = mark & _BELIEVED == _BELIEVED
            if is_telling and referrer != 0 and referrer != shown and not kind_of(index, kinds, referrer) & NO_PAGE:
                time = _named_view_time(hits, marks, first, row, found, start, count)
                if time >= 0:
                    count, shown = _add(found, count, time, referrer, row, True), referrer
            if name != 0 and not hits[row, _FLAGS] & flags.IS_ACTION:
                kind = kind_of_request(hits, row, index, kinds)
                if _is_streamed(hits[row, _FLAGS], mark, kind):
                    continue
                if _is_navigation(hits, row, mark, kind, prefetches):
                    comes_afresh = not mark & referrers.INTERNAL and name != shown  # else it may be a reload
                    if comes_afresh and last_page != shown:
                        count, last_row = _add_last(found, start, count, hits, last_row, last_page), -1
                    shown = name
                    if not _is_counted(hits, row, mark, found, start, count):
                        count = _add(found, count, hits[row, _TIME], name, row, False)
                    elif count == start + 1 and found[start, INFERRED] and found[start, PAGE] == name:
                        found[start, ROW], found[start, INFERRED] = row, False  # the request has the source and tags
                    continue
                is_prefetch = hits[row, _FLAGS] & flags.IS_PREFETCH or kind & (KNOWN_PAGE | ANNOUNCES)
                marks[row] |= referrers.IS_NO_VIEW | (0 if is_prefetch else referrers.IS_CALL)
            page = page_of(hits, row) if hits[row, _FLAGS] & flags.IS_PREFETCH else hits[row, _LEADS_TO]
            if page != 0 and page != shown:
                kind = kind_of_request(hits, row, index, kinds) if page == name else kind_of(index, kinds, page)
                if _is_last_view(hits, row, mark, kind, trusts_data, trusts_prefetch):
                    last_row, last_page = row, page
        if last_page != shown:
            count = _add_last(found, start, count, hits, last_row, last_page)
        stops[trail + 1] = count


@kernel
def _count_calls(hits: Array, marks: Array, index: Array, counts: Array) -> None:
    for row in range(len(hits)):
        if marks[row] & referrers.IS_CALL:
            slot = row_for(index, hits[row, _NAME])
            counts[slot, REQUESTS] += 1
            counts[slot, UNBIDDEN] += marks[row] & _UNBIDDEN != 0
            counts[slot, BY_NAME] += hits[row, _FLAGS] & flags.LOOKS_LIKE_A_CALL != 0
            counts[slot, BY_HEADERS] += hits[row, _FLAGS] & flags.IS_EMBEDDED != 0
            lot = (hits[row, _TRAITS] >> _LOT_SHIFT & _LOT_MASK) - _LOT_MASK // 2  # small sums round less
            counts[slot, LOTS] += lot
            counts[slot, SQUARED_LOTS] += lot * lot


def found_in(frame: MarkedTrails, rules: PageRules, timeout: int, seed: int) -> Found:
    trails, hits, marks = frame.trails, frame.trails.hits.rows, frame.marks.copy()
    # A hit can show two views: its referrer's and its own.
    found, stops = np.empty((2 * len(hits) + len(trails), FOUND_COLUMNS), np.int64), np.zeros(len(trails) + 1, np.int64)
    habits = rules.prefetches, rules.trusts_data, rules.trusts_prefetch
    _find_views(trails.offsets, hits, marks, *rules.kinds.table, *habits, found, stops)
    calls = Counts.counted(_USUAL_CALLS, CALL_COLUMNS, _count_calls, hits, marks)
    return Found(*sessions_of(trails, marks, found, stops, timeout, seed), calls)

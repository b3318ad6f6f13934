"""What a trail's referrers say about each of its requests.

A request's referrer names the page that the address bar showed when it was made. So a page that is named later was
shown, and a request that comes the moment its referrer was asked for was made by that page, not by its reader.
"""

from typing import NamedTuple

import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import inlined, kernel
from streamgen.machine import assume
from streamgen.pages.naming import name_id
from streamgen.records import flags
from streamgen.records.hits import HIT_WIDTH, NO_TIME, Hits
from streamgen.records.trails import Trails
from streamgen.sessions.counts import Counts, row_of
from streamgen.sessions.polls import start_of_polls
from streamgen.sessions.requests import LOOK_BACK, family_key, latest_request, page_of

ROOT = name_id("/")

# Marks on a hit.
INTERNAL = 1 << 0  # its referrer is on this site
AT_ONCE = 1 << 1  # it came too soon after its referrer to be a click
AUTOMATIC = 1 << 2  # or nearly so, or along with another request, or as a repeat
IN_A_BURST = 1 << 3  # one of several pages that were asked for together
NAMED = 1 << 4  # its page is a later request's referrer
ANNOUNCED = 1 << 5  # and the first such request was no navigation
SHOWN = 1 << 6  # and it does not behave like a frame
STAYED = 1 << 7  # the visitor is next seen where they were before
FOLLOWED = 1 << 8  # another page is asked for from there in the next seconds, as when links are fetched on hover
AT_A_ROUTE = 1 << 9  # the last request before, or the first on, a page that was reached without asking for it
IS_NO_VIEW = 1 << 10  # the conclusion, for a request that might have been one
IS_CALL = 1 << 11  # and it was no prefetched page either
SOON = 1 << 12  # it came within seconds of its referrer
AFTER_AN_ACTION = 1 << 13  # it came at once after one: a receipt, or a refreshed fragment if the visitor has STAYED
PASSED_ON = 1 << 14  # a service worker asked for it, but all alone, as when it fetches what the visitor clicked for
POLLS = 1 << 15  # its page asks for its own URL again and again
WHILE_LOADING = 1 << 16  # it came as its referrer's scripts or icon did, which is when browsers fetch a link ahead
TIMED = 1 << 21  # its browser names no referrers, but it came after a pause, or with several pages (AUTOMATIC)
IS_SOURCE = 1 << 22  # it is the Markdown of its referrer, a page that was opened without being asked for
# Marks on every hit of a trail.
TELLING = 1 << 17  # its referrers have paths; many sites send only their origin
PROVEN = 1 << 18  # and they are a browser's: one names a page that it asked for, and `/` does only with assets
BROWSER = 1 << 19  # it loads assets, or came by a link from elsewhere and is proven
COHERENT = 1 << 20  # a referrer names a page that it asked for, if only `/`; a robot's forged ones do not
_APP = TELLING | COHERENT | BROWSER  # `/` may be the only page that a single-page app is ever asked for

_AT_ONCE, _SOON, _HOVER = 1, 3, 8  # seconds
_SLOWEST_PAGE = 30  # seconds that it takes to load
_BURST = 3  # pages
_TIME, _FLAGS, _NAME, _SOURCE = (column.index for column in (Hits.time, Hits.flags, Hits.name, Hits.source))
_REFERRER, _FAMILIES, _LEADS_TO = (column.index for column in (Hits.referrer, Hits.families, Hits.leads_to))


class MarkedTrails(NamedTuple):
    trails: Trails
    marks: Array  # of each hit


@inlined
def _comes_with_assets(hits: Array, row: int) -> bool:
    """A page that was fetched ahead opens with no request, so only its assets tell the moment."""
    asset = row - 1
    if page_of(hits, asset) != 0 or not hits[asset, _FLAGS] & flags.LOADS_ASSETS or hits[asset, _REFERRER] == 0:
        return False
    # A reader may well click just as an image scrolls into view, but not on a page that has only now replaced another.
    is_a_click = page_of(hits, row) == hits[row, _NAME] and hits[asset, _REFERRER] == hits[row, _REFERRER]
    return bool(hits[row, _TIME] - hits[asset, _TIME] <= _AT_ONCE and not is_a_click)


@inlined
def _comes_while_loading(hits: Array, row: int, parent: int) -> bool:
    for earlier in range(max(parent, row - _BURST), row):
        loaded_at = hits[earlier, _TIME] + (hits[earlier, _FLAGS] >> flags.LOADING_SHIFT)
        is_in_time = hits[row, _TIME] - loaded_at <= _AT_ONCE and loaded_at - hits[parent, _TIME] < _SLOWEST_PAGE
        if hits[earlier, _FLAGS] & flags.BUILDS_A_PAGE and is_in_time:
            return True
    return False


@inlined
def _mark_pace(hits: Array, marks: Array, first: int, row: int, parent: int) -> None:
    time, referrer, page = hits[row, _TIME], hits[row, _REFERRER], page_of(hits, row)
    if parent >= 0 and time - hits[parent, _TIME] <= _SOON:
        marks[row] |= SOON | AUTOMATIC | (AT_ONCE if time - hits[parent, _TIME] <= _AT_ONCE else 0)
    if hits[row, _FLAGS] & flags.IS_OWN_REFERRER:
        for poll in range(start_of_polls(hits, first, row, parent >= 0 and marks[parent] & POLLS != 0), row + 1):
            marks[poll] |= POLLS if hits[poll, _FLAGS] & flags.IS_OWN_REFERRER else 0
    if parent >= 0 and _comes_while_loading(hits, row, parent):
        marks[row] |= WHILE_LOADING
    if row > first and _comes_with_assets(hits, row):
        marks[row] |= AUTOMATIC | AT_ONCE
    together = 1
    for earlier in range(row - 1, max(first, row - LOOK_BACK) - 1, -1):
        gap, other = time - hits[earlier, _TIME], page_of(hits, earlier)
        # The page that a redirect leads to comes at once and has the same referrer, and yet it was clicked for.
        if hits[earlier, _REFERRER] == referrer and not hits[earlier, _FLAGS] & flags.REDIRECTS:
            if other == page:
                marks[row] |= AUTOMATIC
            elif gap <= _AT_ONCE and hits[earlier, _FLAGS] & flags.IS_ACTION:
                marks[row] |= AFTER_AN_ACTION
            elif gap <= _AT_ONCE:
                marks[row] |= AUTOMATIC | marks[earlier] & AT_ONCE
                together += other != 0
            if other != 0 and other != page and gap <= _HOVER:
                marks[earlier] |= FOLLOWED
        if gap > _HOVER and row - earlier > _BURST:
            break
    if together >= _BURST:
        earlier = row
        while earlier >= first and time - hits[earlier, _TIME] <= _AT_ONCE:
            if hits[earlier, _REFERRER] == referrer:
                marks[earlier] |= IN_A_BURST
            earlier -= 1


@inlined
def _comes_alone(hits: Array, first: int, row: int, stop: int) -> bool:
    is_after_a_pause = row == first or hits[row, _TIME] - hits[row - 1, _TIME] > _SOON
    return is_after_a_pause and (row + 1 == stop or hits[row + 1, _TIME] - hits[row, _TIME] > _AT_ONCE)


@inlined
def _is_a_dead_link(hits: Array, row: int, parent: int) -> bool:
    """Crawlers try those, so one shows no reader. A call that fails still shows that its page was open."""
    kind = hits[row, _FLAGS] & (flags.HAS_FAILED | flags.REDIRECTS | flags.LOOKS_LIKE_A_CALL)
    return bool(kind == flags.HAS_FAILED and hits[row, _TIME] - hits[parent, _TIME] > _SOON)


@inlined
def _is_its_referrers_source(hits: Array, first: int, row: int) -> bool:
    """A page fetches that as it opens. Later on, it is the reader who has asked to see it."""
    referrer = hits[row, _REFERRER]
    if not hits[row, _FLAGS] & flags.IS_DOCUMENT or hits[row, _LEADS_TO] != referrer:
        return False
    return row == first or hits[row - 1, _REFERRER] != referrer or hits[row, _TIME] - hits[row - 1, _TIME] <= _AT_ONCE


@inlined
def _mark_parent(hits: Array, marks: Array, row: int, parent: int) -> None:
    """`parent` asked for the page that is this hit's referrer."""
    is_click = page_of(hits, row) != 0 and not marks[row] & AT_ONCE
    is_first, is_late = not marks[parent] & NAMED, hits[row, _TIME] - hits[parent, _TIME] > _SOON
    marks[parent] |= NAMED | (ANNOUNCED if is_first and not is_click else 0)
    # A frame comes with its parent and loads its own assets at once, and nobody goes on from it.
    was_clicked_from = is_click and not marks[row] & AUTOMATIC
    if not marks[parent] & AT_ONCE or was_clicked_from or (is_first and is_late):
        marks[parent] |= SHOWN


@inlined
def _are_alike(hits: Array, row: int, other: int) -> bool:
    """The same URL, or two such as `/books/1/reviews` and `/books/2/reviews`."""
    families = hits[row, _FAMILIES]
    ends_alike = family_key(families, 1) != 0 and families == hits[other, _FAMILIES]
    return bool(ends_alike or hits[row, _NAME] == hits[other, _NAME])


@inlined
def _came_with_another_page(hits: Array, marks: Array, first: int, opened: int, row: int) -> bool:
    """Than the one in the row `opened`. A page that a script forwards to always follows the same one."""
    has_come = False
    for earlier in range(opened - 1, max(first, opened - LOOK_BACK) - 1, -1):
        if marks[earlier] & SOON:
            has_come |= _are_alike(hits, row, earlier)
        elif marks[earlier] & TIMED:
            if has_come and hits[earlier, _NAME] != hits[opened, _NAME]:
                return True
            has_come = False
    return False


@inlined
def _mark_by_timing(hits: Array, marks: Array, first: int, stop: int) -> None:
    """For a browser that names no referrers. A page is opened after a pause, so a steady crawl shows nothing."""
    opened, asked_at = -1, NO_TIME
    for row in range(first, stop):
        time, own_flags = hits[row, _TIME], hits[row, _FLAGS]
        if own_flags & (flags.IS_ACTION | flags.REDIRECTS):
            opened, asked_at = -1, NO_TIME  # the page that it leads to comes at once
        elif page_of(hits, row) != 0 and not marks[row] & INTERNAL:
            if time > asked_at + _HOVER:
                marks[row] |= TIMED
                opened = -1 if own_flags & flags.LOOKS_LIKE_A_CALL else row
            elif opened >= 0 and time - hits[opened, _TIME] <= _SOON and not own_flags & flags.HAS_REFERRER:
                is_a_call = own_flags & flags.LOOKS_LIKE_A_CALL != 0
                is_a_part = is_a_call or _came_with_another_page(hits, marks, first, opened, row)
                marks[row] |= SOON | (TIMED | AUTOMATIC if is_a_part else 0)
            asked_at = time


@kernel
def _mark(offsets: Array, hits: Array, own_hosts: Array, marks: Array) -> None:
    assume(hits.shape[1] == HIT_WIDTH)
    for trail in range(len(offsets) - 1):
        first, stop, common = offsets[trail], offsets[trail + 1], 0
        assume(first >= 0)
        for row in range(first, stop):
            own_flags, referrer = hits[row, _FLAGS], hits[row, _REFERRER]
            common |= BROWSER if own_flags & flags.LOADS_ASSETS else 0
            if hits[row, _SOURCE] != 0 and row_of(own_hosts, hits[row, _SOURCE]) != 0:
                marks[row] |= INTERNAL
            if marks[row] & INTERNAL and referrer != 0:
                parent = latest_request(hits, first, row, referrer)
                if page_of(hits, row) != 0:
                    _mark_pace(hits, marks, first, row, parent)
                if parent >= 0 and page_of(hits, row) != referrer and not _is_a_dead_link(hits, row, parent):
                    _mark_parent(hits, marks, row, parent)
                    common |= COHERENT
                if parent < 0 and _is_its_referrers_source(hits, first, row):
                    marks[row] |= IS_SOURCE
                    common |= COHERENT
                is_new = row > first and hits[row - 1, _REFERRER] != referrer
                if is_new and parent < 0 and page_of(hits, row) != referrer:
                    marks[row] |= AT_A_ROUTE
                    marks[row - 1] |= AT_A_ROUTE if marks[row - 1] & INTERNAL else 0
                if referrer != ROOT:
                    common |= TELLING | (PROVEN if parent >= 0 else 0)
            elif marks[row] & INTERNAL and own_flags & flags.IS_PREFETCH and _comes_alone(hits, first, row, stop):
                marks[row] |= PASSED_ON  # its referrer is no page
            if own_flags & flags.IS_ANNOUNCED:
                marks[row] |= NAMED | ANNOUNCED | (0 if marks[row] & AT_ONCE else SHOWN)
                common |= COHERENT | (TELLING | PROVEN if hits[row, _NAME] != ROOT else 0)
        # Where a CDN serves the assets, the log has none. Crawlers that name their pages truly come from no other site.
        if common & PROVEN and hits[first, _SOURCE] != 0 and not marks[first] & INTERNAL:
            common |= BROWSER
        if common & _APP == _APP:
            common |= PROVEN
        if common == BROWSER:
            _mark_by_timing(hits, marks, first, stop)
        # Backwards, so that each hit knows where the visitor is seen next, once its own moment has passed.
        later = stop
        for row in range(stop - 1, first - 1, -1):
            marks[row] |= common
            while later - 1 > row and hits[later - 1, _TIME] - hits[row, _TIME] > _AT_ONCE:
                later -= 1
            seen = later
            while seen < stop and seen - later < _BURST and hits[seen, _REFERRER] == 0:
                seen += 1
            if marks[row] & INTERNAL and seen < stop and hits[seen, _REFERRER] == hits[row, _REFERRER]:
                marks[row] |= STAYED | (AUTOMATIC if marks[row] & AFTER_AN_ACTION else 0)


def marked(trails: Trails, own_hosts: Counts) -> MarkedTrails:
    marks = np.zeros(len(trails.hits), np.int32)
    _mark(trails.offsets, trails.hits.rows, own_hosts.table[0], marks)
    return MarkedTrails(trails, marks)

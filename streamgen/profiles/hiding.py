"""What is shown in place of a name that may be one person's.

A URL, a source or a campaign that one visitor alone has named is never shown, and a URL with an id needs three
sessions. Sessions do not keep their visitor, only which of 32 lots the visitor falls into. Two lots are two visitors.
"""

from collections import defaultdict

import numpy as np

from streamgen.arrays import Array
from streamgen.model.visits import Visits
from streamgen.pages.masking import SESSIONS_TO_SHOW_AN_ID, with_id_patterns
from streamgen.records.traits import LOT

OTHER = "{other}"
_LOTS = LOT.mask + 1


def lots_of(values: Array, lots: Array, count: int) -> Array:
    """For each of `count` values, a bit for every lot that has it."""
    has = np.zeros(count * _LOTS, np.bool_)
    has[values.astype(np.int64) * _LOTS + lots] = True
    return np.packbits(has, bitorder="little").view("<u4").astype(np.int64)


def are_several(bits: Array) -> Array:
    several: Array = bits & (bits - 1) != 0
    return several


def lots_of_pages(visits: Visits) -> Array:
    seen = visits.seen
    return lots_of(seen.indices, visits.session_lots.repeat(np.diff(seen.indptr)), len(visits.urls))


def may_show_an_id(visits: Visits, lots: Array) -> Array:
    """By page: whether enough sessions, of several visitors, have seen it. `lots` are the pages'."""
    is_common: Array = are_several(lots) & (visits.sessions_of_pages >= SESSIONS_TO_SHOW_AN_ID)
    return is_common


def rare_ids(visits: Visits, lots: Array) -> dict[int, str]:
    """The pattern to show in place of each URL that has an id and too few sessions. `lots` are its pages'."""
    rare = np.flatnonzero(~may_show_an_id(visits, lots))
    patterns = {page: with_id_patterns(visits.urls[page]) for page in rare.tolist()}
    return {page: pattern for page, pattern in patterns.items() if pattern != visits.urls[page]}


def _above(url: str) -> str:
    """A query's path, or a path's folder, with the mark that follows it."""
    return url[: url.find("?") + 1] or url[: url.rfind("/", 0, -1) + 1]


def stand_ins(visits: Visits) -> list[str]:
    """What is shown for each URL. One that is hidden goes by the nearest folder that others have been in."""
    patterns = rare_ids(visits, bits := lots_of_pages(visits))
    urls = [patterns.get(page, url) for page, url in enumerate(visits.urls)] if patterns else list(visits.urls)
    if are_several(bits).all():
        return urls
    own: defaultdict[str, int] = defaultdict(int)
    below: defaultdict[str, int] = defaultdict(int)
    for url, lots in zip(urls, bits.tolist(), strict=True):
        own[url] |= lots
        below[_above(url)] |= lots
    for folder, lots in list(below.items()):
        while folder:
            below[folder] |= lots | own.get(folder[:-1], 0)
            folder = _above(folder[:-1] + "/")
    for page in np.flatnonzero(~are_several(bits)).tolist():
        url = urls[page]
        if url != "/" and (own[url] | below.get(url + "/", 0)).bit_count() < 2:
            folder = _above(url)
            while folder and below[folder].bit_count() < 2:
                folder = _above(folder[:-1] + "/")
            urls[page] = (folder or "/") + OTHER
    return urls

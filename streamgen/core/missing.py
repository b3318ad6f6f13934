"""Which pages are gone, so that they are not recommended."""

from collections.abc import Callable

import msgspec
import numpy as np

from streamgen.arrays import Array, sorted_distinct
from streamgen.compiled import inlined, kernel
from streamgen.records.flags import SPELLING_SHIFT, SPELLING_SLOTS, SPELLINGS, TURNS_PAGES
from streamgen.records.hits import Hits

_MAX_MISSING = 20_000
_NAME, _FLAGS = Hits.name.index, Hits.flags.index


@inlined
def _slot(names: Array) -> Array:
    return (names >> 8) & (SPELLING_SLOTS - 1)


@inlined
def _spelling(own_flags: Array) -> Array:
    return (own_flags >> SPELLING_SHIFT) & SPELLINGS


@kernel
def _note_spellings(hits: Array, spellings: Array) -> None:
    for row in range(len(hits)):
        spellings[_slot(hits[row, _NAME])] = _spelling(hits[row, _FLAGS])


class Missing(msgspec.Struct):
    """The pages whose latest answer was 404 or 410, in order of their ids, and when it was given."""

    pages: Array = msgspec.field(default_factory=lambda: np.empty(0, np.int64))
    times: Array = msgspec.field(default_factory=lambda: np.empty(0, np.int64))
    # How each page's path was written when it was last served, by a hash of the page. 0 if that is not known.
    spellings: Array = msgspec.field(default_factory=lambda: np.zeros(SPELLING_SLOTS, np.uint8))

    def update(self, missing: Hits, hits: Hits, wanted: Callable[[], Array]) -> None:
        _note_spellings(hits.rows, self.spellings)
        if len(missing):
            # A scanner's 404 for /a/ says nothing of /a, and nor does one for /a?page=999.
            missing = missing.where(missing.flags & TURNS_PAGES == 0)
            served = self.spellings_of(missing.name)
            missing = missing.where((served == _spelling(missing.flags)) | (served == 0))
            self._add(missing.name, missing.time, wanted)
        self._revive(hits)

    def spellings_of(self, pages: Array) -> Array:
        served: Array = self.spellings[_slot(pages)]
        return served

    def _add(self, pages: Array, times: Array, wanted: Callable[[], Array]) -> None:
        """Scanners ask for missing pages without end, so when room runs out only `wanted` ones are sure to stay."""
        if not len(pages):
            return
        pages, times = np.append(self.pages, pages), np.append(self.times, times)
        order = np.argsort(pages, kind="stable")  # which is quick, as most are in order already
        pages, times = pages[order], times[order]
        firsts = np.flatnonzero(np.append(True, pages[1:] != pages[:-1]))
        pages, times = pages[firsts], np.maximum.reduceat(times, firsts)
        if len(pages) > _MAX_MISSING:
            stays = times > np.sort(times)[-_MAX_MISSING // 2]
            stays |= np.isin(pages, sorted_distinct(wanted()), assume_unique=True)
            pages, times = pages[stays], times[stays]
        self.pages, self.times = pages, times

    def _revive(self, hits: Hits) -> None:
        if len(self.pages):
            may_be_missing = np.zeros(SPELLING_SLOTS, np.bool_)  # which is much quicker than a search
            may_be_missing[_slot(self.pages)] = True
            hits = hits.where(may_be_missing[_slot(hits.name)])
            slots, found = self._slots(hits.name)
            back = slots[found & (hits.time > self.times[slots])]
            self.pages, self.times = np.delete(self.pages, back), np.delete(self.times, back)

    def among(self, pages: Array, last_viewed: Array) -> Array:
        """Whether each page has gone since it was last viewed."""
        if not len(self.pages):
            return np.zeros(len(pages), np.bool_)
        slots, found = self._slots(pages)
        missing: Array = found & (self.times[slots] >= last_viewed)
        return missing

    def _slots(self, pages: Array) -> tuple[Array, Array]:
        slots = self.pages.searchsorted(pages).clip(max=len(self.pages) - 1)
        return slots, self.pages[slots] == pages

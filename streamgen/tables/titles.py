"""Each page's commonest title. A title can greet its reader by name, so it takes several visitors to count."""

from collections import Counter, defaultdict

import numpy as np

from streamgen.arrays import Array
from streamgen.pages.masking import SESSIONS_TO_SHOW_AN_ID
from streamgen.profiles.offering import error_in
from streamgen.records.traits import LOT
from streamgen.sources.nesting import Arrow
from streamgen.tables.lookup import Lookup
from streamgen.tables.meanings import Listing, Meanings, tidy_text

_MOST = 200_000  # titles, and pairs of a page and a title
_TITLE_BITS = _MOST.bit_length()


class Titles:
    def __init__(self) -> None:
        self._titles, self._lookup = Listing(""), Lookup(self._place)
        # For each pair of a target and a title: its views, and a bit for each lot of visitors that has seen it.
        self._pairs, self._views, self._lots = np.empty((3, 0), np.int64)

    def _place(self, title: str) -> int:
        return self._titles.place(title) if len(self._titles) < _MOST or title in self._titles else 0

    def add(self, column: Arrow, targets: Array, visitors: Array) -> None:
        titles = self._lookup.of([column], len(targets))
        pairs = np.append(self._pairs, targets.astype(np.int64) << _TITLE_BITS | titles)
        self._pairs, index = np.unique(pairs, return_inverse=True)
        self._views = np.bincount(index, np.append(self._views, np.ones(len(titles))))
        lots = np.zeros(len(self._pairs), np.int64)
        np.bitwise_or.at(lots, index, np.append(self._lots, 1 << (visitors & LOT.mask)))
        kept = np.argsort(-self._views, kind="stable")[:_MOST]
        self._pairs, self._views, self._lots = self._pairs[kept], self._views[kept], lots[kept]

    def by_page(self, meanings: Meanings) -> dict[str, str]:
        """The busiest pages come last, as those are the ones that a state keeps."""
        targets, titles = meanings.targets.items, self._titles.items
        views, lots = Counter[tuple[int, str]](), defaultdict[tuple[int, str], int](int)
        for pair, count, own in zip(self._pairs.tolist(), self._views.tolist(), self._lots.tolist(), strict=True):
            key = targets[pair >> _TITLE_BITS].page, titles[pair & (1 << _TITLE_BITS) - 1]
            views[key] += count
            lots[key] |= own
        shown = [key for key in views if all(key) and lots[key].bit_count() >= SESSIONS_TO_SHOW_AN_ID]
        shown.sort(key=lambda key: (views[key], key))
        common = {meanings.names[page]: tidy_text(title) for page, title in shown}
        errors = {meanings.names[page]: error for page, error in _errors(views, lots).items()}
        return {page: error for page, error in errors.items() if page not in common} | common


def _errors(views: Counter[tuple[int, str]], lots: dict[tuple[int, str], int]) -> dict[int, str]:
    """Of the pages whose commonest title names one. Two visitors are enough, as they are for a page to be offered."""
    commonest = dict(key for key in sorted(views, key=views.__getitem__) if all(key))
    shared = (key for key in commonest.items() if lots[key].bit_count() > 1)
    return {page: error for page, title in shared if (error := error_in(tidy_text(title)))}

"""The next page, from what sampled visits did after the same pages.

The sample is bounded and forgets, so the recommender needs no learning of its own. Each page of the asking
visit votes for the pages near it in other visits: the latest page loudest, the page just after it most, and
visits that share more with the asking one count more. The visit's profiles and plain popularity fill in.
"""

from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.sparse import csr_array

from streamgen.arrays import Array, largest, offsets_of, owners_of
from streamgen.model.visits import Visits

_CONTEXT = 6  # latest pages that vote
_FADE = 0.35  # of a page's vote, for each page read since
_OVERLAP_FADE, _OVERLAP_POWER = 0.8, 1.5  # a session's say grows with the pages that it shares, most with the latest
_VIEWS_ASKED = 500  # of each page
_DISTANCES = np.array([-5, -4, -3, -2, -1, 1, 2, 3, 4, 5])
_NEARNESS = np.where(_DISTANCES > 0, 1, 0.3) / np.abs(_DISTANCES) ** 1.25
_PROFILE_VOTE, _POPULAR_VOTE = 0.15, 0.02
_LOUDEST = 3  # times the mean vote of a lot of visitors (see `hiding`), so that no one visitor decides
_DOUBT = 2  # views that voted for nothing, so that a page seen once does not shout


class Advice(NamedTuple):
    page: int
    score: float
    after: str | None  # the page of the visit that speaks for it most
    profile: int | None  # or the profile that does; with neither, it is just popular


class Recommender(msgspec.Struct, frozen=True, dict=True):
    visits: Visits  # any first part of them is a fair sample
    weights: Array
    supports: csr_array  # profiles by URLs

    @cached_property
    def positions(self) -> dict[str, int]:
        return {url: page for page, url in enumerate(self.visits.urls)}

    @cached_property
    def _index(self) -> tuple[Array, Array, Array]:
        """Each page's views, as offsets into a list of views, and each view's session."""
        pages = self.visits.pages
        offsets = offsets_of(np.bincount(pages, minlength=len(self.visits.urls)))
        return offsets, np.argsort(pages, kind="stable"), owners_of(self.visits.offsets)

    @cached_property
    def _lots(self) -> Array:
        return self.visits.session_lots

    @cached_property
    def _readers(self) -> csr_array:
        return self.visits.seen.T.tocsr()

    @cached_property
    def _popularity(self) -> Array:
        popularity: Array = self.weights @ self.visits.seen / self.weights.sum()
        return popularity

    def advise(self, urls: list[str], memberships: Array, allowed: Array, limit: int) -> list[Advice]:
        seen = [self.positions[url] for url in dict.fromkeys(reversed(urls)) if url in self.positions]
        context = seen[:_CONTEXT]
        shared = np.zeros(len(self.visits))
        for age, page in enumerate(context):
            shared[self._readers.indices[self._readers.indptr[page] : self._readers.indptr[page + 1]]] += (
                _OVERLAP_FADE**age
            )
        votes = [_FADE**age * self._votes(page, shared) for age, page in enumerate(context)]
        affinity = memberships / max(memberships.sum(), 0.1)
        votes += [_PROFILE_VOTE * (affinity @ self.supports), _POPULAR_VOTE * self._popularity]
        scores = sum(votes[1:], votes[0]) * allowed
        scores[seen] = 0
        advice = []
        for page in largest(scores, limit).tolist():
            voter = max(range(len(votes)), key=lambda n: votes[n][page])
            after = self.visits.urls[context[voter]] if voter < len(context) else None
            profile = int(affinity.argmax()) if voter == len(context) else None
            advice.append(Advice(page, float(scores[page] / (1 + scores[page])), after, profile))
        return advice

    def _votes(self, page: int, shared: Array) -> Array:
        offsets, by_page, owners = self._index
        views = by_page[offsets[page] : offsets[page + 1]][:_VIEWS_ASKED]
        sessions = owners[views]
        # Votes count visitors: a session has one say however often it came back, and no lot has much more than most.
        say = self.weights[sessions] * shared[sessions] ** _OVERLAP_POWER / np.bincount(sessions)[sessions]
        lots = self._lots[sessions]
        by_lot = np.bincount(lots, say)
        loudest = _LOUDEST * by_lot.sum() / np.count_nonzero(by_lot)
        say *= np.minimum(loudest / by_lot[lots], 1)
        near = views[:, None] + _DISTANCES
        inside = (near >= self.visits.offsets[sessions, None]) & (near < self.visits.offsets[sessions + 1, None])
        votes = np.bincount(self.visits.pages[near[inside]], (say[:, None] * _NEARNESS)[inside], len(self.visits.urls))
        scaled: Array = votes / (say.sum() + _DOUBT * say.mean())
        return scaled

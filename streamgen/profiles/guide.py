"""Answers about one visit: its profile, and its next page. Immutable, so any thread may ask."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from streamgen.arrays import Array
from streamgen.model.estimation import NOISE, Model
from streamgen.model.visits import Visits
from streamgen.pages.masking import with_id_patterns
from streamgen.pages.naming import Namer, with_home
from streamgen.profiles.recommending import Recommender
from streamgen.settings import Settings

_LEAST_SHOWN = 0.005  # membership


def verdicts(model: Model, ids: list[str], visits: Visits) -> Iterator[dict[str, Any]]:
    """Each visit's profile and memberships, highest first."""
    labels, _, closeness = model.assign(visits)
    memberships = model.centres.memberships(closeness)
    rows, columns = np.nonzero(memberships >= _LEAST_SHOWN)
    order = np.lexsort((-closeness[rows, columns], rows))
    keys = [ids[column] for column in columns[order].tolist()]
    values = memberships[rows, columns][order].astype(np.float64).round(4).tolist()
    stops = np.bincount(rows, minlength=len(visits)).cumsum().tolist()
    highest = memberships.max(axis=1).astype(np.float64).round(4).tolist()
    for label, membership, start, stop in zip(labels.tolist(), highest, [0, *stops], stops, strict=False):
        graded = dict(zip(keys[start:stop], values[start:stop], strict=True))
        if label != NOISE:
            graded[ids[label]] = membership
        yield {
            "profile": None if label == NOISE else ids[label],
            "membership": membership,
            "memberships": graded,
        }


class Guide(msgspec.Struct, frozen=True, dict=True):
    settings: Settings
    shown_home: str  # empty where the site has one host
    model: Model
    ids: list[str]
    titles: list[str]
    recommender: Recommender
    page_ids: Array  # of the recommender's URLs
    last_viewed: Array
    missing: Array  # which of them now answer 404 or 410
    common_ids: set[str]  # URLs with an id that enough sessions have seen

    @cached_property
    def _namer(self) -> Namer:
        return Namer(self.settings)

    def _shown(self, page: str) -> str:
        return with_home(page, self.shown_home)

    def names(self, urls: list[str]) -> list[str]:
        """The pages that a query's URLs name. Where the site has one host, any host means that one."""
        pages = map(self._namer.asked, urls)
        return list(pages) if self.shown_home else [page[page.find("/") :] for page in pages]

    def classify(self, pages: list[str]) -> dict[str, Any]:
        verdict = next(verdicts(self.model, self.ids, Visits.of_pages([pages])))
        return verdict | {"label": self.titles[self.ids.index(verdict["profile"])] if verdict["profile"] else None}

    def recommend(self, pages: list[str], limit: int) -> dict[str, Any]:
        memberships = self.model.centres.memberships(self.model.assign(Visits.of_pages([pages])).closeness)[0]
        offers = []
        for page, score, after, profile in self.recommender.advise(pages, memberships, self.missing, limit):
            if after:
                reason = (
                    f"often read with {self._shown(after if after in self.common_ids else with_id_patterns(after))}"
                )
            else:
                reason = "popular" if profile is None else f"popular in the profile {self.titles[profile]}"
            offers.append(
                {
                    "url": self._shown(self.recommender.visits.urls[page]),
                    "score": round(score, 5),
                    "reason": reason,
                }
            )
        return {"pages": offers}

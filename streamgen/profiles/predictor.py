"""Answers about one session: its profile, and its next page. Immutable, so any thread may ask."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import numpy as np

from streamgen.arrays import Array
from streamgen.model.visits import Visits
from streamgen.pages.languages import language_of
from streamgen.pages.masking import with_id_patterns
from streamgen.pages.naming import Namer, on_its_host, with_home
from streamgen.pages.spelling import spelled
from streamgen.profiles.classifier import Classifier
from streamgen.profiles.labelled import hosts_of
from streamgen.profiles.links import Linker
from streamgen.profiles.offering import matching
from streamgen.profiles.recommending import Recommender
from streamgen.settings import Settings

_PATTERNS_REMEMBERED = 256  # a site sends the same few with every request


class Predictor(msgspec.Struct, frozen=True, dict=True):
    settings: Settings
    shown_home: str  # empty where the site has one host
    classifier: Classifier
    labels: dict[str, str]  # by id
    recommender: Recommender
    # The next six are of the recommender's URLs.
    page_ids: Array
    last_viewed: Array
    missing: Array  # which of them now answer 404 or 410
    spellings: Array  # see `links`
    offerable: Array  # see `offering`
    private: Array
    common_ids: set[str]  # URLs with an id that enough sessions have seen

    @cached_property
    def _namer(self) -> Namer:
        return Namer(self.settings)

    @cached_property
    def _matching(self) -> Callable[[tuple[str, ...]], Array]:
        urls, settings, classifier = self.recommender.visits.urls, self.settings, self.classifier
        return lru_cache(_PATTERNS_REMEMBERED)(lambda patterns: matching(urls, patterns, settings, classifier))

    @cached_property
    def _included(self) -> Callable[[tuple[str, ...]], Array]:
        matches, private, public = self._matching, self.private, self.offerable & ~self.private

        def included(patterns: tuple[str, ...]) -> Array:
            pages = np.zeros(len(private), np.bool_)
            for pattern in patterns:
                own = matches((pattern,))
                is_wide = (own & public).any()  # as /* is, which is not meant to bring in the private pages
                pages |= own & ~private if is_wide else own
            return pages

        return lru_cache(_PATTERNS_REMEMBERED)(included)

    @cached_property
    def _languages(self) -> Array:
        return np.array([language_of(url, self.classifier.translations) for url in self.recommender.visits.urls])

    @cached_property
    def _linker(self) -> Linker:
        return Linker(self.recommender.visits.urls, self.spellings.tolist())

    @cached_property
    def _hosts(self) -> list[str]:
        return hosts_of(self.recommender.visits)

    def _shown(self, page: str) -> str:
        return with_home(page, self.shown_home)

    def session_of(self, earlier: list[str], urls: list[str]) -> list[str]:
        """The `earlier` pages, and those that a query's URLs name. Where the site has one host, any host means that."""
        pages, known = list(earlier), self.recommender.positions
        for url in urls:
            page = self._namer.asked(url)
            if not self.shown_home:
                page = page[page.find("/") :]
            elif url.startswith("/"):
                last_host = [last.partition("/")[0] for last in pages[-1:]]
                page = on_its_host(page, [*last_host, *self._hosts], known)
            is_a_name = page not in known and url in known  # which a rewrite must not change again
            pages.append(url if is_a_name else page)
        return pages

    def classify(self, pages: list[str]) -> dict[str, Any]:
        answer = next(self.classifier.classified(self.classifier.spelled(Visits.of_pages([pages]))))
        ignored = {"ignored": True} if answer["profile"] in self.classifier.choices.ignored else {}
        return answer | {"label": self.labels.get(answer["profile"])} | ignored

    def _allowed(self, pages: list[str], include: tuple[str, ...], exclude: tuple[str, ...]) -> Array:
        allowed: Array = self.offerable & ~self.missing & (self._included(include) if include else ~self.private)
        if exclude:
            allowed &= ~self._matching(exclude)
        if pages and self.classifier.translations:
            allowed &= self._languages == language_of(pages[-1], self.classifier.translations)
        return allowed

    def recommend(
        self, pages: list[str], limit: int, include: tuple[str, ...] = (), exclude: tuple[str, ...] = ()
    ) -> dict[str, Any]:
        pages = [spelled(page, self.classifier.spellings) for page in pages]
        model, memberships = self.classifier.model, np.empty(0)
        if model:
            closeness = model.assign(self.classifier.for_the_model(Visits.of_pages([pages]))).closeness
            memberships = model.centres.memberships(closeness)[0]
        offers = []
        allowed = self._allowed(pages, include, exclude)
        for page, score, after, profile in self.recommender.advise(pages, memberships, allowed, limit):
            if after:
                reason = (
                    f"often read with {self._shown(after if after in self.common_ids else with_id_patterns(after))}"
                )
            elif profile is None:
                reason = "popular"
            else:
                reason = f"popular in the profile {self.labels[self.classifier.ids[self.classifier.heirs[profile]]]}"
            url = self._shown(self.recommender.visits.urls[page])
            link = self._linker.link(url, int(self.spellings[page]))
            offers.append({"url": url, "score": round(score, 5), "reason": reason, "link": link})
        return {"pages": offers}

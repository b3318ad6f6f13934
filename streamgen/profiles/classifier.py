"""Gives sessions their profile. Stored sessions, `assign` and live visitors all get theirs here, so they agree."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np
from scipy.sparse import csr_array

from streamgen.arrays import Array, lengths_of
from streamgen.model.estimation import NOISE, Model
from streamgen.model.rfsc import LEAST_MEMBERSHIP
from streamgen.model.visits import Visits
from streamgen.pages.languages import translated
from streamgen.pages.patterns import any_of
from streamgen.pages.spelling import spelled
from streamgen.pages.steps import Matcher
from streamgen.profiles.checkout import without_checkout
from streamgen.profiles.choices import Choices
from streamgen.profiles.identities import Profiles
from streamgen.records.hits import END_OF_TIME
from streamgen.settings import Settings

_REMEMBERED = 200_000  # pages


class _Claimed(NamedTuple):
    sessions: Array
    labels: Array
    parts: Array  # of each session's pages that its profile has claimed


class Classifier(msgspec.Struct, frozen=True, dict=True):
    model: Model | None
    ids: list[str]  # the model's profiles, then the retired ones that keep their sessions
    claims: dict[str, int]  # see `identities.claims_of`
    keeps_until: Array
    spellings: dict[str, str]
    translations: dict[str, str]
    checkout: list[str]
    choices: Choices

    @classmethod
    def of(cls, profiles: Profiles, choices: Choices | None = None) -> "Classifier":
        choices = choices or Choices()
        ids = [*profiles.ids, *filter(None, profiles.claims.values())]
        ids = list(dict.fromkeys([*ids, *(choices.merged[key] for key in ids if key in choices.merged)]))
        labels = {"": NOISE} | {key: label for label, key in enumerate(ids)}
        claims = {node: labels[key] for node, key in profiles.claims.items()}
        until = [END_OF_TIME if key in profiles.ids else profiles.identities[key].keeps_until for key in ids]
        return cls(
            profiles.model,
            ids,
            claims,
            np.array(until, np.int64),
            profiles.spellings,
            profiles.translations,
            profiles.checkout,
            choices,
        )

    @classmethod
    def of_names(cls, profiles: Profiles) -> "Classifier":
        """Only for naming pages as the model does. It is much quicker to make, and gives no labels."""
        return cls(None, [], {}, np.empty(0), profiles.spellings, profiles.translations, profiles.checkout, Choices())

    @cached_property
    def heirs(self) -> Array:
        """By label: the one that the owner has merged it into, or itself."""
        return np.array([*(self.ids.index(self.choices.merged.get(key, key)) for key in self.ids), NOISE])

    @cached_property
    def is_ignored(self) -> Array:
        """By label."""
        return np.array([*(key in self.choices.ignored for key in self.ids), False])

    def translated(self, visits: Visits) -> Visits:
        """With every page in the site's main language."""
        if not self.translations:
            return visits
        return visits.renamed([translated(url, self.translations) for url in visits.urls])

    def for_the_model(self, visits: Visits) -> Visits:
        return without_checkout(self.translated(visits), self.checkout)

    def spelled(self, visits: Visits) -> Visits:
        """With one name for each page, where the server ignores letter case. Do this before anything else."""
        return visits.renamed([spelled(url, self.spellings) for url in visits.urls]) if self.spellings else visits

    def matcher(self, patterns: Iterable[str], settings: Settings) -> Matcher:
        """Says whether a page's name matches any of them. A pattern without a language matches every translation."""
        regex = any_of(patterns, settings, ignores_case=bool(self.spellings))
        if not self.translations:
            return regex.match
        unprefixed = dict.fromkeys(self.translations, "")
        return lambda url: regex.match(url) or regex.match(translated(url, unprefixed))

    def labels(self, visits: Visits) -> Array:
        """Each session's profile, as a position in `ids`, or NOISE."""
        if not self.model or not len(visits):
            return np.full(len(visits), NOISE)
        visits = self.for_the_model(visits)
        labels = self.model.labels(self._unclaimed(visits))
        claimed = self._claimed(visits)
        labels[claimed.sessions] = claimed.labels
        heirs: Array = self.heirs[labels]
        return heirs

    def classified(self, visits: Visits) -> Iterator[dict[str, Any]]:
        """Each session's profile and memberships, highest first. One with no profile has no membership."""
        if not self.model:
            yield from ({"profile": None, "membership": 0.0, "memberships": {}} for _ in range(len(visits)))
            return
        visits = self.for_the_model(visits)
        closeness = self.model.assign(self._unclaimed(visits)).closeness
        rows, columns = np.nonzero(closeness > self.model.centres.least_closeness)
        order = np.lexsort((-closeness[rows, columns], rows))
        keys = np.array(self.ids, object)[columns[order]].tolist()
        memberships = self.model.centres.memberships(closeness[rows, columns][order])
        values = memberships.astype(np.float64).clip(LEAST_MEMBERSHIP).round(4).tolist()
        grades, counts = zip(keys, values, strict=True), np.bincount(rows, minlength=len(visits)).tolist()
        claimed = {
            session: {self.ids[label]: round(part, 4)}
            for session, label, part in zip(*(column.tolist() for column in self._claimed(visits)), strict=True)
        }
        for session, count in enumerate(counts):
            graded = claimed.get(session, dict(islice(grades, count)))  # its grades are used up in any case
            graded = self._merged(graded) if self.choices.merged else graded
            profile = next(iter(graded), None)
            yield {"profile": profile, "membership": graded[profile] if profile else 0.0, "memberships": graded}

    def _merged(self, graded: dict[str, float]) -> dict[str, float]:
        merged: dict[str, float] = {}
        for key, membership in graded.items():
            merged.setdefault(self.choices.merged.get(key, key), membership)
        return merged

    @cached_property
    def _claimants(self) -> dict[str, int]:
        return {}

    def claimants(self, urls: list[str]) -> Array:
        """The profile that claims each page, or NOISE."""
        return np.array(list(map(self._claimant, urls)), np.int64)

    def _claimant(self, url: str) -> int:
        if (label := self._claimants.get(url)) is None:
            path = self.model.generalization.hierarchy.path(url) if self.model else []
            label = next((self.claims[node] for node in reversed(path) if node in self.claims), NOISE)
            if len(self._claimants) < _REMEMBERED:
                self._claimants[url] = label
        return label

    def _unclaimed(self, visits: Visits) -> Visits:
        """Without the pages that are claimed for good, which would only lend their folder to a sibling."""
        claimants = self.claimants(visits.urls if self.claims else [])
        is_taken = (claimants != NOISE) & (self.keeps_until[claimants] == END_OF_TIME)
        return visits.only(~is_taken[visits.pages]) if is_taken.any() else visits

    def _claimed(self, visits: Visits) -> _Claimed:
        """The sessions that are at least half on one profile's claimed pages."""
        claimants = self.claimants(visits.urls if self.claims else [])
        if not (claimants != NOISE).any():
            return _Claimed(claimants[:0], claimants[:0], np.empty(0))
        pages = np.flatnonzero(claimants != NOISE)
        owners = csr_array((np.ones(len(pages)), (pages, claimants[pages])), (len(visits.urls), len(self.ids)))
        counts = (visits.seen @ owners).tocoo()
        parts = counts.data / lengths_of(visits.seen.indptr)[counts.row]
        kept = (parts >= 0.5) & (visits.times[visits.offsets[counts.row]] < self.keeps_until[counts.col])
        return _Claimed(counts.row[kept], counts.col[kept], parts[kept])

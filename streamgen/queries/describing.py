"""Profiles as plain data, in terms of the original pages."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from streamgen.arrays import Array, factorized, largest, numbered
from streamgen.model.birch import BirchCentres
from streamgen.model.estimation import NOISE
from streamgen.model.visits import cluster_sizes
from streamgen.profiles.hiding import are_several, lots_of
from streamgen.profiles.labelled import tellingness
from streamgen.profiles.titling import labels_for
from streamgen.queries.goals import Goal
from streamgen.queries.requests import Json
from streamgen.queries.selected import Selected
from streamgen.records.flags import HAS_NO_CLOCK
from streamgen.statistics import sampling_interval
from streamgen.text import SHARE_DIGITS

_PAGES, _OTHERS = 15, 5  # how many are listed
_NEGLIGIBLE = 1e-4  # support
_LEAST_LISTED = 0.02  # of the support of a profile's commonest page


def _median(values: Array, weights: Array) -> int:
    order = np.argsort(values)
    return int(values[order][weights[order].cumsum().searchsorted(weights.sum() / 2)]) if len(values) else 0


class Describer:
    def __init__(self, selected: Selected, *, finer: bool = False) -> None:
        """With `finer`, the profiles are not the model's, and are given labels here."""
        self._selected, self._sample = selected, selected.sample
        self._visits = self._sample.visits
        self._supports, self._site = self._sample.supports(self._visits.seen)
        self._sizes = cluster_sizes(selected.labels, selected.weights, len(selected.ids))
        self._living = set(selected.ids) if finer else selected.snapshot.living
        self.labels = selected.snapshot.labels(selected.ids)
        if finer:
            self.labels = dict(zip(selected.ids, labels_for(self._sample, {}), strict=True))
        self._has_lineages = not finer

    def _url(self, page: int) -> str:
        return self._sample.shown(self._visits.urls[page])

    def _commonest(self, values: Array, owners: Array, describe: Callable[[int], Json]) -> list[list[Json]]:
        """For each profile, the values that most of its sessions have. `owners` has each value's session."""
        labels = self._selected.labels[owners]
        rows = np.flatnonzero(labels != NOISE)
        width = int(values.max(initial=0)) + 1
        cells, cell_of = numbered(labels[rows] * width + values[rows])
        sessions = np.bincount(cell_of, self._selected.weights[owners[rows]])
        bounds = cells.searchsorted(np.arange(len(self._sizes) + 1) * width).tolist()
        return [
            [
                describe(int(cells[cell] % width)) | {"share": round(float(sessions[cell] / size), SHARE_DIGITS)}
                for cell in (start + largest(sessions[start:stop], _OTHERS)).tolist()
            ]
            for size, (start, stop) in zip(self._sizes, pairwise(bounds), strict=True)
        ]

    def _paths(self) -> dict[str, list[list[Json]]]:
        """Where each profile's sessions come from, start, go and end."""
        visits, selected = self._visits, self._selected
        everyone, pages, width = np.arange(len(visits)), visits.pages.astype(np.int64), len(visits.urls)
        movers, pairs = visits.moves()
        referred = np.flatnonzero(selected.sessions.facts.source)
        ids, sources = factorized(selected.sessions.facts.source[referred])
        is_shown = are_several(lots_of(sources, selected.sessions.facts.lot[referred], len(ids)))[sources]
        referred, sources = referred[is_shown], sources[is_shown]

        def page(number: int) -> Json:
            return {"url": self._url(number)}

        return {
            "entries": self._commonest(visits.entry_pages, everyone, page),
            "exits": self._commonest(pages[visits.offsets[1:] - 1], everyone, page),
            "steps": self._commonest(
                pairs, movers, lambda n: {"from": self._url(n // width), "to": self._url(n % width)}
            ),
            "referrers": self._commonest(sources, referred, lambda n: {"site": selected.names([int(ids[n])])[0]}),
        }

    def profiles(self, goals: list[Goal]) -> list[Json]:
        """The living ones, and the retired ones that have sessions here; largest first."""
        selected, snapshot = self._selected, self._selected.snapshot
        paths = self._paths()
        sessions, model = selected.sessions, snapshot.profiles.model
        lengths, durations = sessions.views.lengths, sessions.ends - selected.starts
        several, has_clock = ~sessions.bounced, ~sessions.having(HAS_NO_CLOCK)
        described: list[Json] = []
        for profile, key in enumerate(selected.ids):
            is_retired, members = key not in self._living, selected.labels == profile
            if is_retired and not members.any():
                continue
            longer = np.flatnonzero(members & several)
            timed = longer[has_clock[longer]]
            low, high = sampling_interval(members, selected.weights)
            size, weights = float(self._sizes[profile]), selected.weights[longer]
            described.append(
                {
                    "id": key,
                    "label": self.labels.get(key, key),
                    "name": snapshot.choices.names.get(key),
                    "merged": sorted(other for other, into in snapshot.choices.merged.items() if into == key),
                    "retired": is_retired,
                    "share": round(float(self._sample.shares[profile]), SHARE_DIGITS),
                    "low": low,
                    "high": high,
                    "sessions": round(size),
                    "pages": self._pages(profile),
                    "one_page": round(max(1 - float(weights.sum()) / size, 0), SHARE_DIGITS) if size else 0.0,
                    "length": _median(lengths[longer], weights),
                    "duration": _median(durations[timed], selected.weights[timed]) if has_clock.any() else None,
                    **{name: lists[profile] for name, lists in paths.items()},
                    "segments": selected.segment_shares(members),
                    "goals": [goal.conversion(members) for goal in goals],
                }
            )
            if model and isinstance(model.centres, BirchCentres) and self._has_lineages:
                described[-1]["lineage"] = model.centres.lineages[profile] if profile < len(model.centres) else []
        return sorted(described, key=lambda profile: -profile["share"])

    def _pages(self, profile: int) -> list[Json]:
        support, site = self._supports[profile], self._site
        telling = largest(tellingness(support, site) * (support >= _LEAST_LISTED * support.max()), _PAGES)
        return [
            {
                "url": self._url(n),
                "support": round(float(support[n]), SHARE_DIGITS),
                "lift": round(float(support[n] / site[n]), 2),
            }
            for n in telling.tolist()
        ]

    def commonest_pages(self, chosen: Array, count: int) -> list[Json]:
        weights = self._selected.weights * chosen
        sessions = weights @ self._visits.seen
        supports = sessions / max(weights.sum(), 1)
        return [
            {
                "url": self._url(n),
                "support": round(float(supports[n]), SHARE_DIGITS),
                "sessions": round(float(sessions[n])),
            }
            for n in largest(supports - _NEGLIGIBLE, count).tolist()
        ]

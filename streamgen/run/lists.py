"""Learns from sessions that are plain lists of items, for the river clusterer and the scikit-learn estimator."""

from collections.abc import Iterable, Set
from typing import Any

import numpy as np

from streamgen.arrays import offsets_of, ranges
from streamgen.pages.naming import name_id
from streamgen.profiles.fitting import fit
from streamgen.queries.overview import Overview
from streamgen.queries.selected import Selected
from streamgen.records.crowds import Crowds
from streamgen.records.names import Names
from streamgen.records.sessions import Facts, Sessions, Steps
from streamgen.records.times import Period
from streamgen.records.traits import LOT
from streamgen.settings import Settings
from streamgen.site.policy import Occasion
from streamgen.site.recent import HALF_LIFE_SESSIONS
from streamgen.site.site import Intake, Site
from streamgen.store.strata import DaySample
from streamgen.text import DAY, MINUTE

Session = Iterable[object]

_GAPS = ("None", "nan", "NaT", "<NA>")  # the missing values of a DataFrame, as Python, numpy and pandas print them


def _is_gap(value: object) -> bool:
    return not isinstance(value, Iterable) and str(value) in _GAPS


def _items_of(session: object) -> Iterable[object]:
    """A missing session is empty. A set is sorted, since its own order changes from one run to the next."""
    if isinstance(session, str):
        return [session]
    if isinstance(session, dict):
        return (item for item, value in session.items() if value)
    if _is_gap(session):
        return []
    if not isinstance(session, Iterable):
        raise ValueError(f"A session is a list, a set or a dict of items, and cannot be {session!r}.")
    items = [item for item in session if isinstance(item, str) or not _is_gap(item)]
    return sorted(items, key=str) if isinstance(session, Set) else items


def pages_in(session: Session) -> list[str]:
    items = (int(item) if isinstance(item, float) and item.is_integer() else item for item in _items_of(session))
    return ["/" + str(item).removeprefix("/") for item in items]


class ListLearner:
    """Sessions have no times here, so their count is the clock, and a day is one half-life."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._names = settings, Names()
        self.site, self.taken = Site(), 0

    @property
    def _now(self) -> int:
        return DAY + self.taken * DAY // HALF_LIFE_SESSIONS

    def take(self, lists: list[list[str]]) -> None:
        """One frame of sessions, none of them empty."""
        site, settings = self.site, self._settings
        numbers = self.taken + 1 + np.arange(len(lists))
        self.taken += len(lists)
        ids = {page: name_id(page) for page in {page for pages in lists for page in pages}}
        self._names.follow({identity: page for page, identity in ids.items()}, site.name_ids)

        lengths, facts = np.array(list(map(len, lists))), Facts.zeros(len(lists))
        facts.hash = np.array([name_id(f"{settings.seed} {number}") for number in numbers.tolist()])
        facts.lot = numbers & LOT.mask
        facts.distinct = np.array([len(set(pages)) for pages in lists])
        times = (DAY + numbers * DAY // HALF_LIFE_SESSIONS).repeat(lengths) + MINUTE * ranges(0 * lengths, lengths)[1]
        views = Steps(offsets_of(lengths), times, np.array([ids[page] for pages in lists for page in pages]))
        sessions = Sessions(views, Steps.none(len(lists)), facts)
        size = site.reservoir_size(self._now, len(sessions), settings)
        site.take(Intake.of(self._now, sessions, size), self._names, settings)

    def fit_when_due(self) -> None:
        """Its caller may ask at any moment, so this also fits whenever a small sample has doubled."""
        self.site.learn(self._names, self._settings)
        self._fit_for(Occasion.PASSING)

    def fit_now(self) -> None:
        self._fit_for(Occasion.ASKED)

    def _fit_for(self, occasion: Occasion) -> None:
        if request := self.site.fit_for(occasion, [], self._now, self._names, self._settings):
            self.site.adopt(fit(request))

    def profiles(self, days: int | None = None) -> list[dict[str, Any]]:
        """Of the last so many days' sessions, or of all."""
        snapshot = self.site.snapshot(DaySample.joined(), Crowds.zeros(), self._now, self._names.frozen, self._settings)
        period = Period() if days is None else Period(self._now - days * DAY)
        return list(Overview([Selected.during(snapshot, period)], period, snapshot.events).summary["profiles"])

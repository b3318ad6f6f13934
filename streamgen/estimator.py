"""An estimator in scikit-learn's style, for sessions that are lists of items."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from streamgen.arrays import Array
from streamgen.model.visits import Visits
from streamgen.profiles.classifier import Classifier
from streamgen.run.lists import ListLearner, Session, pages_in
from streamgen.settings import FEWEST_SESSIONS, Settings

NO_PROFILE = -1

_AT_ONCE = 2000  # sessions
_DEFAULTS = Settings()


def _in_parts(sessions: Iterable[Session]) -> Iterator[list[list[str]]]:
    if getattr(sessions, "ndim", 1) > 1 or hasattr(sessions, "columns"):
        if (table := np.asarray(sessions)).shape[1] != 1:
            raise ValueError("Give one list of items for each session. For a table of clicks, use streamgen.replay.")
        sessions = table[:, 0]
    lists = (pages_in(session) for session in sessions)
    return iter(lambda: list(islice(lists, _AT_ONCE)), [])


def _seed_of(random_state: object) -> object:
    """As in scikit-learn, a generator gives each fit another seed."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    return random_state or _DEFAULTS.seed


class SessionProfiler(ClusterMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Finds profiles in a collection of sessions, which all count alike.

    A session is a list or a set of items, or a dict whose keys are. Slashes in an item place it in a hierarchy.
    The parameters are settings of the same names, `random_state` is the `seed`, and `settings` has any others.

    After `fit`, `profiles_` describes the profiles, largest first. A label is a place in that list, or -1 for none, and
    `labels_` has those of the sessions that were fitted.

    >>> sessions = [["tea/green", "tea/black"]] * 60 + [["bikes/road", "bikes/helmets"]] * 40
    >>> SessionProfiler().fit(sessions).predict([["tea/green"], ["bikes/road"], ["maps"]]).tolist()
    [0, 1, -1]
    """

    def __init__(
        self,
        *,
        method: str = _DEFAULTS.method,
        generalize: str = _DEFAULTS.generalize,
        mu: float = _DEFAULTS.mu,
        max_profiles: int = _DEFAULTS.max_profiles,
        sample_size: int = _DEFAULTS.sample_size,
        random_state: int | np.random.RandomState | np.random.Generator | None = _DEFAULTS.seed,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.method = method
        self.generalize = generalize
        self.mu = mu
        self.max_profiles = max_profiles
        self.sample_size = sample_size
        self.random_state = random_state
        self.settings = settings

    def _checked_settings(self) -> Settings:
        # A search over parameters gives numpy's numbers.
        given = {key: own.item() if isinstance(own, np.generic) else own for key, own in self.get_params().items()}
        others, seed = given.pop("settings") or {}, _seed_of(given.pop("random_state"))
        return Settings().changed({**given, "seed": seed, "half_life": "none", **others})

    def fit(self, X: Iterable[Session], y: object = None) -> Self:
        learner, parts = ListLearner(self._checked_settings()), list(_in_parts(X))
        for part in parts:
            if filled := list(filter(None, part)):
                learner.take(filled)
        learner.fit_now()
        if not learner.site.profiles.model:
            raise ValueError(learner.site.failure or f"A fit takes {FEWEST_SESSIONS} sessions with two items or more.")
        self._classifier, self.profiles_ = Classifier.of(learner.site.profiles), learner.profiles()
        self.labels_ = self.predict(pages for part in parts for pages in part)
        return self

    def _classified(self, X: Iterable[Session]) -> Iterator[dict[str, Any]]:
        for part in _in_parts(X):
            yield from self._classifier.classified(Visits.of_pages(part))

    def _places(self) -> dict[str, int]:
        check_is_fitted(self)
        return {profile["id"]: place for place, profile in enumerate(self.profiles_)}

    def predict(self, X: Iterable[Session]) -> Array:
        places = self._places()
        return np.array([places.get(own["profile"], NO_PROFILE) for own in self._classified(X)], np.int64)

    def transform(self, X: Iterable[Session]) -> Array:
        """Each session's membership of each profile, from 0 to 1."""
        places = self._places()
        rows = ([own["memberships"].get(key, 0.0) for key in places] for own in self._classified(X))
        return np.fromiter(rows, np.dtype((np.float64, (len(places),))))

    def fit_transform(self, X: Iterable[Session], y: object = None) -> Array:
        sessions = list(X) if isinstance(X, Iterator) else X  # a frame stays one, as its index is handed on
        return self.fit(sessions).transform(sessions)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """The profiles' ids."""
        return np.array(list(self._places()), object)

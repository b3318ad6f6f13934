"""A clusterer in river's style, for clickstreams that are not logs."""

from typing import Any

from river import base

from streamgen.model.visits import Visits
from streamgen.profiles.classifier import Classifier
from streamgen.run.lists import ListLearner, Session, pages_in
from streamgen.settings import FEWEST_SESSIONS, Settings

_FRAME = 100  # sessions
_DAYS_DESCRIBED, _KEPT = 4, "12d"  # by the learner's clock, on which a day is one half-life


class SessionClusterer(base.Clusterer):
    """Finds profiles in a stream of sessions, by usage-driven generalization and RFSC (Hasan 2009).

    A session is a list or a set of items, or a dict whose keys are. Slashes in an item place it in a hierarchy.
    Sessions fade with a half-life of 2,000, and a profile keeps its id. Any setting can be given by name.

    >>> clusterer = SessionClusterer()
    >>> for _ in range(50):
    ...     clusterer.learn_one(["tea/green", "tea/black"])
    ...     clusterer.learn_one(["bikes/road", "bikes/helmets"])
    >>> clusterer.predict_one(["tea/green"]) != clusterer.predict_one(["bikes/road"])
    True
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = settings
        # Faded sessions are let go, unless the caller has chosen how fast they fade.
        defaults = {"keep": "" if "half_life" in settings else _KEPT, "refit_every": "1d"}
        self._learner = ListLearner(Settings().changed(defaults | settings))
        self._classifier = Classifier.of(self._learner.site.profiles)
        self._waiting: list[list[str]] = []

    def learn_one(self, x: Session) -> None:
        if pages := pages_in(x):
            self._waiting.append(pages)
        frame = min(max(self._learner.taken, FEWEST_SESSIONS), _FRAME)  # small at first, for an early model
        if len(self._waiting) >= frame:
            self._step()

    def _step(self) -> None:
        waiting, self._waiting, site = self._waiting, [], self._learner.site
        fits = site.profiles.fits
        self._learner.take(waiting)
        self._learner.fit_when_due()
        if site.profiles.fits > fits:
            self._classifier = Classifier.of(site.profiles)

    def _classified(self, x: Session) -> dict[str, Any]:
        return next(self._classifier.classified(Visits.of_pages([pages_in(x)])))

    def predict_one(self, x: Session) -> str | None:  # type: ignore[override]
        """The profile's id, or None if none fits or there is no model yet."""
        profile: str | None = self._classified(x)["profile"]
        return profile

    def predict_proba_one(self, x: Session) -> dict[str, float]:
        """The memberships, scaled to add up to 1. Empty where `predict_one` gives None."""
        graded = self._classified(x)["memberships"]
        total = sum(graded.values())
        return {key: value / total for key, value in graded.items()}

    def profiles(self) -> list[dict[str, Any]]:
        """The profiles, largest first, as `streamgen profiles --json` gives them."""
        return self._learner.profiles(None if "half_life" in self.settings else _DAYS_DESCRIBED)

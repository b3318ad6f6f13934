"""Which sessions reached a goal, and at what rate."""

import numpy as np

from streamgen.arrays import Array
from streamgen.pages.steps import Step
from streamgen.queries.requests import Json
from streamgen.queries.selected import Selected
from streamgen.records.flags import HAS_NO_ACTIONS
from streamgen.records.hits import NO_TIME
from streamgen.settings import Settings
from streamgen.statistics import Share
from streamgen.text import SHARE_DIGITS


class Goal:
    """`reached` says which sessions reached it, and `watched` of which that can be known. Rates are of the watched."""

    def __init__(self, text: str, selected: Selected) -> None:
        step, sessions = Step.of(text), selected.sessions
        self.text, self._weights, self.reached = text, selected.weights, selected.reaching(step)
        if step.takes_views:
            # A download or a redirect is stored only once it is a goal. Earlier sessions then say nothing of it.
            since, whole = selected.snapshot.goals_since.get(text, NO_TIME), selected.whole
            self.watched = sessions.ends > since
            if not self.watched.all():
                was_always_stored = whole.reaching(step)[whole.sessions.ends <= since].any()
                self.watched |= was_always_stored
        else:
            self.watched = ~sessions.having(HAS_NO_ACTIONS)

    def share(self, among: Array) -> Share:
        rows = np.flatnonzero(among & self.watched)
        return Share.of(self.reached[rows], self._weights[rows])

    def conversion(self, among: Array) -> Json:
        """A rate with its 95% interval."""
        weights, share = self._weights * (among & self.watched), self.share(among)
        low, high = share.interval()
        counts = {"sessions": round(weights.sum()), "conversions": round(weights @ self.reached)}
        return {"url": self.text, **counts, "rate": round(float(share.part), SHARE_DIGITS), "low": low, "high": high}


def goal_texts(settings: Settings, more: tuple[str, ...]) -> list[str]:
    """Those of the question first, then the state's."""
    return list(dict.fromkeys(filter(None, [*more, *settings.goal])))


def goals_of(selected: Selected, more: tuple[str, ...]) -> list[Goal]:
    return [Goal(text, selected) for text in goal_texts(selected.settings, more)]

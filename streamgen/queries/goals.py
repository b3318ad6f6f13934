"""Which sessions reached a goal, and at what rate."""

from collections.abc import Iterable

import numpy as np

from streamgen.arrays import Array
from streamgen.pages.steps import Step
from streamgen.parsing.judging import TargetJudge, address_of
from streamgen.queries.requests import Json
from streamgen.queries.selected import Selected
from streamgen.records.flags import HAS_NO_ACTIONS
from streamgen.records.hits import ASSET, END_OF_TIME, NO_TIME, SERVICE
from streamgen.settings import Settings
from streamgen.statistics import Share
from streamgen.text import SHARE_DIGITS, printable

_NOT_ALWAYS_RECORDED = " A download or a redirect is recorded only once it is a --goal of `replay` or `tail`."


def _may_be_a_view(step: Step, settings: Settings) -> bool:
    """As far as its text shows. `/app.zip` and `GET /out 302` are none."""
    path = "/" + step.pattern.split("/", 1)[-1]
    outcome = TargetJudge(settings).judge(address_of(None, path, None, False)).outcome
    return step.takes_stored_views and outcome not in (ASSET, SERVICE)


def _recorded_since(step: Step, whole: Selected) -> int:
    """When the step's downloads and redirects began to be stored. That takes a goal, under any spelling."""
    goals_since = whole.snapshot.goals_since
    if step.text in goals_since:
        return goals_since[step.text]
    taken = whole.steps_taking(step)[1]
    taken = taken[whole.is_kept_for_a_goal[taken]]
    if not len(taken) and _may_be_a_view(step, whole.settings):
        return NO_TIME
    keeping = (goal for goal in goals_since if np.isin(whole.steps_taking(Step.of(goal))[1], taken).any())
    return min((goals_since[goal] for goal in keeping), default=END_OF_TIME)


def watched(text: str, selected: Selected) -> Array:
    """Of which sessions it can be known whether they reached a goal, or took a step."""
    step, sessions, whole = Step.of(text), selected.sessions, selected.whole
    if not step.takes_views:
        return ~sessions.having(HAS_NO_ACTIONS)
    since = _recorded_since(step, whole)
    is_watched: Array = sessions.ends > since
    if not is_watched.all():
        was_always_stored = whole.reaching(step, without_goals=True)[whole.sessions.ends <= since].any()
        is_watched |= was_always_stored
    return is_watched


def unreached(selected: Selected, texts: Iterable[str]) -> dict[str, str]:
    """A warning for each of a question's goals or steps that nothing in its period matches, or that is not recorded."""
    whole, warnings = selected.whole, {}
    for text in texts:
        step = Step.of(text)
        if not len(whole) or text in selected.snapshot.goals_since:
            continue
        if not whole.reaching(step).any():
            hint = _NOT_ALWAYS_RECORDED if step.takes_views and "/" in step.pattern else ""
            warnings[text] = f"Nothing in this period matches {printable(text)}.{hint}"
        elif step.takes_views and not watched(text, whole).any():
            warnings[text] = f"{printable(text)} was recorded only while it was a goal, so its rate is not known."
    return warnings


class Goal:
    """`reached` says which sessions reached it, and `watched` of which that can be known. Rates are of the watched."""

    def __init__(self, text: str, selected: Selected) -> None:
        self.text, self._weights = text, selected.weights
        self.reached, self.watched = selected.reaching(Step.of(text)), watched(text, selected)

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
    asked = [Step.given(text, settings).text for text in more]
    return list(dict.fromkeys(filter(None, [*asked, *settings.goal])))


def goals_of(selected: Selected, more: tuple[str, ...]) -> list[Goal]:
    return [Goal(text, selected) for text in goal_texts(selected.settings, more)]

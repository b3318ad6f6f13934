"""Works out the answers about one site from its stored sessions, and remembers the latest."""

from collections.abc import Callable
from functools import lru_cache

import msgspec
import numpy as np

from streamgen.errors import UsageError
from streamgen.model.estimation import NOISE
from streamgen.queries import requests
from streamgen.queries.comparing import Comparer
from streamgen.queries.exploring import explored
from streamgen.queries.filters import Condition, filtered, label_of, period_of
from streamgen.queries.funnel import funnel, unrecorded
from streamgen.queries.goals import goal_texts, goals_of, unreached
from streamgen.queries.overview import Overview, earlier, span_of
from streamgen.queries.page import page
from streamgen.queries.requests import Json, Scope, UnanswerableError
from streamgen.queries.robots import SiteCrawls, robots
from streamgen.queries.rows import stored_rows
from streamgen.queries.selected import Selected
from streamgen.queries.within import divided
from streamgen.records.times import Period
from streamgen.site.snapshot import Snapshot
from streamgen.store.blocks import HASH_SHIFT
from streamgen.store.selection import SESSIONS_READ, Selection
from streamgen.store.store import MAX_SESSIONS
from streamgen.text import printable

_SELECTIONS_KEPT, _ANSWERS_KEPT = 2, 50
_MOST_ROWS_KEPT = 1000
_GOLDEN_16 = 40503  # 2**16 over the golden ratio: it scatters neighbouring times over 16 bits


class Questions:
    """Any thread may ask."""

    def __init__(self, snapshot: Snapshot, crawls: Callable[[], SiteCrawls]) -> None:
        # A cache of its own method would make a cycle, and keep a replaced snapshot in memory for long.
        self._answer = _Answerer(snapshot, crawls).answer
        self._remembered = lru_cache(_ANSWERS_KEPT)(self._answer)

    def answer(self, name: str, question: Scope) -> Json:
        """For `report`, the summary and the URLs; for `profiles`, the summary."""
        is_long = isinstance(question, requests.VisitsQuestion) and not 0 < question.limit <= _MOST_ROWS_KEPT
        try:
            return (self._answer if is_long else self._remembered)(name, msgspec.structs.replace(question, site=""))
        except UsageError as error:  # a pattern that cannot be
            raise UnanswerableError(printable(str(error))) from None


def _warnings(selected: Selected, question: Scope) -> list[str]:
    return [*selected.losses, *unreached(selected, filter(None, question.goal)).values()]


def _joined(about: Json, answer: Json) -> Json:
    """With the warnings of both."""
    return about | answer | {"losses": list(dict.fromkeys([*about["losses"], *answer["losses"]]))}


def _events(overview: Overview, conditions: tuple[str, ...]) -> Json:
    selected = overview.selected
    on_profiles = [condition for condition in map(Condition.of, conditions) if condition.key == "profile"]
    ids = selected.keys
    wanted = {ids[label_of(value, selected)] for _, is_negated, value in on_profiles if not is_negated}
    unwanted = {ids[label_of(value, selected)] for _, is_negated, value in on_profiles if is_negated}
    kept = (wanted or {event["profile"] for event in overview.told}) - unwanted
    answer: Json = {"events": [event for event in overview.told if event["profile"] in kept]}
    if len(on_profiles) < len(conditions):
        answer["losses"] = [*selected.losses, "Changes are found in all sessions, so only profile= narrows them."]
    return answer


class _Answerer:
    def __init__(self, snapshot: Snapshot, crawls: Callable[[], SiteCrawls]) -> None:
        self._snapshot, self._crawls = snapshot, crawls
        self._people = lru_cache(_SELECTIONS_KEPT)(lambda period: Selected.during(snapshot, period))

    def _period(self, scope: Scope) -> Period:
        if scope.since or scope.until:
            return period_of(scope.since, scope.until, self._snapshot.settings)
        return self._snapshot.usual_period()

    def answer(self, name: str, question: Scope) -> Json:
        period = self._period(question)
        if isinstance(question, requests.Comparison):
            return self._compare(question)
        if isinstance(question, requests.VisitsQuestion):
            return self._visits(question, period)
        selected = filtered(self._people(period), question.where)
        if isinstance(question, requests.Exploring):
            if question.since or question.until:
                return explored([selected], period, period, question)
            before = [filtered(part, question.where) for part in earlier(self._snapshot, period)]
            return explored([selected, *before], Period(), period, question)
        about: Json = {"span": span_of(selected), "losses": _warnings(selected, question)}
        if isinstance(question, requests.Funnel):
            return _joined(about, funnel(selected, question.step) | {"losses": unrecorded(selected, question.step)})
        if isinstance(question, requests.PageQuestion):
            return _joined(about, page(selected, question.url, goals_of(selected, question.goal)))
        if name == "robots":
            crawls, automated = None if question.where else self._crawls(), self._automated(period, question)
            return about | robots(crawls, period, selected, automated)
        within = question.within if isinstance(question, requests.ProfilesQuestion) else ""
        if within:
            selected = divided(filtered(selected, [f"profile={within}"]), within)
            selected.is_filtered = True
        if name == "events":
            past = period if question.since or question.until else Period()
            return about | _events(Overview([selected], past, self._snapshot.events), question.where)
        overview = Overview([selected], period, self._snapshot.events, question.goal, finer=bool(within))
        return overview.summary | {"losses": about["losses"]} | ({"urls": overview.urls} if name == "report" else {})

    def _automated(self, period: Period, scope: Scope) -> Selected:
        return filtered(Selected(self._snapshot, self._snapshot.store.robots(period)), scope.where)

    def _visits(self, question: requests.VisitsQuestion, period: Period) -> Json:
        """A fair choice of the stored sessions, in order of their starts."""
        if question.automated:
            selected = self._automated(period, question)
        else:
            people = self._people(period) if question.limit else Selected.during(self._snapshot, period, MAX_SESSIONS)
            selected = filtered(people, question.where)
        # Lowest hash first, but the kinds of session that the store keeps more of must not seem commoner.
        hashes = ((selected.sessions.facts.hash >> HASH_SHIFT) ^ (selected.starts * _GOLDEN_16)) & 0xFFFF
        ranks = hashes / selected.weights
        rows = np.argsort(ranks, kind="stable")[: question.limit or None]
        rows = rows[np.argsort(selected.starts[rows], kind="stable")]
        goals = goal_texts(selected.settings, question.goal)
        listed = stored_rows(selected, rows, goals, self._people(self._snapshot.usual_period())) if len(rows) else []
        return {"span": span_of(selected), "losses": _warnings(selected, question), "visits": listed}

    def _compare(self, question: requests.Comparison) -> Json:
        if question.since or question.until:
            raise UnanswerableError("compare takes its dates from its two periods, so leave --since and --until out.")
        texts = question.before, question.after
        periods = list(map(self._between, texts))
        if periods[0].meets(periods[1].since, periods[1].until - 1):
            raise UnanswerableError("The two periods overlap. An end is not included, so one may begin where one ends.")
        parts = [self._snapshot.store.people(period, SESSIONS_READ // 2) for period in periods]
        for text, part in zip(texts, parts, strict=True):
            if not len(part.sessions):
                raise UnanswerableError(
                    f"The site {self._snapshot.site} has no session in {printable(text)}. Its end is not included."
                )
        selected = filtered(Selected(self._snapshot, Selection.joined(parts)).without_the_ignored(), question.where)
        sides = periods[0].holds(selected.starts), periods[1].holds(selected.starts)
        if not all(side.any() for side in sides):
            raise UnanswerableError("One of the two periods has no session that meets the conditions.")
        comparer = Comparer(selected, sides)
        return {
            "before": span_of(selected.where(sides[0])),
            "after": span_of(selected.where(sides[1])),
            "one_page": comparer.share_of(selected.sessions.bounced),
            "unassigned": comparer.share_of(selected.labels == NOISE),
            "profiles": comparer.profiles(),
            "segments": comparer.segments(),
            "goals": comparer.goals(goals_of(selected, question.goal)),
            "pages": comparer.pages(),
            "losses": _warnings(selected, question),
        }

    def _between(self, text: str) -> Period:
        since, dots, until = text.partition("..")
        if not dots:
            raise UnanswerableError(f"Write a period as FROM..TO, such as 2025-03-01..2025-03-08, not {text!r}.")
        starts, ends = period_of(since, "", self._snapshot.settings), period_of("", until, self._snapshot.settings)
        if starts.since >= ends.until:
            raise UnanswerableError(f"The period {printable(text)} is empty. Its end is not included.")
        return Period(starts.since, ends.until)

"""The questions, as Python methods. A `Client` and a replay's `Result` both have them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from streamgen.errors import UsageError
from streamgen.queries.requests import Json
from streamgen.text import valid_text

StrPath = str | os.PathLike[str]
Texts = str | Sequence[str]
PeriodGiven = str | tuple[object, object]


class Queries:
    """Answers are the JSON of the socket's API, as dicts and lists.

    A `scope` is any of: `since` and `until`, as dates or ISO 8601 text; `site`; `goal`, one or a list; and `where`,
    as in `where={"channel": "paid"}` or `where=["channel=paid", "device!=desktop"]`.
    """

    def ask(self, name: str, body: Json | None = None, **parameters: object) -> Json:
        """`GET /v1/<name>`, or with a body `POST`."""
        raise NotImplementedError

    def status(self, *, site: str | None = None) -> Json:
        return self.ask("status", site=site)

    def profiles(self, *, within: str | None = None, **scope: Any) -> list[Json]:
        """Largest first. With `within`, the finer profiles of that one's sessions."""
        return list(self.ask("profiles", within=within, **scope)["profiles"])

    def events(self, **scope: Any) -> list[Json]:
        return list(self.ask("events", **scope)["events"])

    def urls(self, **scope: Any) -> list[Json]:
        """The kept nodes of the hierarchy, each with the URLs that fold into it."""
        return list(self.ask("urls", **scope)["urls"])

    def compare(self, before: PeriodGiven, after: PeriodGiven, **scope: Any) -> Json:
        """Each period is `"FROM..TO"`, or a pair of dates. Its end is not included."""
        return self.ask("compare", before=_period(before), after=_period(after), **scope)

    def funnel(self, *steps: Texts, **scope: Any) -> Json:
        """The sessions that took these steps in this order."""
        return self.ask("funnel", step=[step for given in steps for step in _listed(given)], **scope)

    def page(self, url: str, **scope: Any) -> Json:
        """Who reads a page, and what comes before and after it."""
        return self.ask("page", url=url, **scope)

    def visits(self, *, limit: int = 20, automated: bool = False, **scope: Any) -> list[Json]:
        """Examples of the stored sessions, or with a `limit` of 0 all of them."""
        return list(self.ask("visits", limit=limit, automated=automated, **scope)["visits"])

    def robots(self, **scope: Any) -> Json:
        """Declared robots by name and kind, and disguised ones by reason."""
        return self.ask("robots", **scope)

    def table(self, name: str, *arguments: Any, **scope: Any) -> Any:
        """An answer as a pyarrow Table, as in `table("goals", goal="purchase")` or `table("funnel", "/cart", "/paid")`.

        The tables are profiles, pages, goals, segments, history, events, funnel, page, compare, robots and visits.
        """
        from streamgen.tables import answers  # loads pyarrow

        question = answers.question_for(name)
        if question in ("funnel", "page", "compare"):
            return answers.table_of(name, getattr(self, question)(*arguments, **scope))
        if arguments:
            raise UsageError(f"The table {name} takes only named arguments, such as since or goal.")
        if name == "visits":
            scope.setdefault("limit", 0)
        return answers.table_of(name, self.ask(question, **scope))

    def classify(
        self, pages: Texts = (), *, client: str | None = None, agent: str | None = None, site: str | None = None
    ) -> Json:
        """The `profile`, `membership` and `memberships` of a list of pages, of a live visitor, or of both together."""
        return self.ask("classify", visit_of(pages, client, agent, site))

    def recommend(
        self,
        pages: Texts = (),
        *,
        client: str | None = None,
        agent: str | None = None,
        site: str | None = None,
        limit: int = 5,
        include: Texts = (),
        exclude: Texts = (),
    ) -> list[Json]:
        """The likeliest next pages, each with its `url`, `score` and `reason`."""
        wanted = {"limit": limit, "include": _listed(include), "exclude": _listed(exclude)}
        return list(self.ask("recommend", visit_of(pages, client, agent, site) | wanted)["pages"])


def _listed(texts: Texts) -> list[str]:
    given = [texts] if isinstance(texts, str) else texts
    return [valid_text(text) if isinstance(text, str) else text for text in given]  # the request's check names others


def _period(given: PeriodGiven) -> str:
    return given if isinstance(given, str) else "..".join("" if end is None else str(end) for end in given)


def visit_of(pages: Texts, client: str | None, agent: str | None, site: str | None) -> Json:
    live = {} if client is None else {"client": valid_text(client), "agent": agent and valid_text(agent)}
    return {"pages": _listed(pages), **live, **({"site": site} if site else {})}


def parameters_of(given: Mapping[str, object]) -> dict[str, list[str]]:
    """As a query string has them."""
    return {key: values for key, value in given.items() if (values := _values(value))}


def _values(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, items in value.items() for item in _values(items)]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return _listed(list(map(str, value)))
    return [] if value is None else _listed(str(value).lower() if isinstance(value, bool) else str(value))

"""Answers as Arrow tables, which pandas, Polars and DuckDB all take."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime

import pyarrow as pa

from streamgen.errors import UsageError
from streamgen.queries.requests import Json
from streamgen.report.files import SessionFormat
from streamgen.sources.nesting import Arrow


def _scalars(row: Json) -> Json:
    return {key: value for key, value in row.items() if not isinstance(value, dict | list)}


def _named(profile: Json) -> Json:
    return {"profile": profile["id"], "label": profile["label"]}


def _profiles(answer: Json) -> Iterator[Json]:
    for profile in answer["profiles"]:
        figures = {key: value for key, value in _scalars(profile).items() if key != "id"}
        yield _named(profile) | figures | {"pages": [page["url"] for page in profile["pages"]]}


def _pages(answer: Json) -> Iterator[Json]:
    return (_named(profile) | _scalars(page) for profile in answer["profiles"] for page in profile["pages"])


def _goals(answer: Json) -> Iterator[Json]:
    for profile in answer["profiles"]:
        for goal in profile["goals"]:
            yield _named(profile) | {"goal" if key == "url" else key: value for key, value in goal.items()}


def _segments(answer: Json) -> Iterator[Json]:
    for profile in answer["profiles"]:
        for key, shares in profile["segments"].items():
            yield from (_named(profile) | {"segment": key, "value": name, "share": own} for name, own in shares.items())


def _history(answer: Json) -> Iterator[Json]:
    history = answer["history"]
    for key, shares in history["shares"].items():
        for time, sessions, share in zip(history["times"], history["sessions"], shares, strict=True):
            own = round(share * sessions)
            yield {"time": datetime.fromisoformat(time), "profile": key, "share": share, "sessions": own}


def _funnel(answer: Json) -> Iterator[Json]:
    for key, counts in answer["profiles"].items():
        for step, count in zip(answer["steps"], counts, strict=True):
            yield {"profile": key, "label": answer["labels"].get(key), "step": step["step"], "sessions": count}


def _page(answer: Json) -> Iterator[Json]:
    shares = answer["profiles"].items()
    return ({"profile": key, "label": answer["labels"].get(key), "share": share} for key, share in shares)


def _compare(answer: Json) -> Iterator[Json]:
    kinds = [("profile", answer["profiles"]), *answer["segments"].items()]
    for kind, rows in [*kinds, ("goal", answer["goals"]), ("page", answer["pages"])]:
        for row in rows:
            named = {"kind": kind, "value": row.get("id") or row.get("value") or row.get("url")}
            yield named | {key: row.get(key) for key in ("label", "before", "after", "significant")}


def _robots(answer: Json) -> Iterator[Json]:
    yield from ({"declared": True, **_scalars(row)} for row in answer["declared"])
    yield from ({"declared": False, **_scalars(row)} for row in answer["disguised"])


_OF_PROFILES = "profile label share sessions pages name retired low high one_page length duration caution"
_OF_EVENTS = "profile number since time kind label caution"
_OF_ROBOTS = "declared name kind requests page_requests first last sampled reason description sessions low high"

# For each table: the question that it comes from, its rows, and the columns that it has even when it is empty.
TABLES: dict[str, tuple[str, Callable[[Json], Iterator[Json]], str]] = {
    "profiles": ("profiles", _profiles, _OF_PROFILES),
    "pages": ("profiles", _pages, "profile label url support lift"),
    "goals": ("profiles", _goals, "profile label goal sessions conversions rate low high"),
    "segments": ("profiles", _segments, "profile label segment value share"),
    "history": ("profiles", _history, "time profile share sessions"),
    "events": ("events", lambda answer: map(_scalars, answer["events"]), _OF_EVENTS),
    "funnel": ("funnel", _funnel, "profile label step sessions"),
    "page": ("page", _page, "profile label share"),
    "compare": ("compare", _compare, "kind value label before after significant"),
    "robots": ("robots", _robots, _OF_ROBOTS),
    "visits": ("visits", lambda answer: iter(answer["visits"]), ""),
}


def question_for(name: str) -> str:
    if name not in TABLES:
        raise UsageError(f"There is no table {name!r}. The tables are: {', '.join(TABLES)}.")
    return TABLES[name][0]


def table_of(name: str, answer: Json) -> Arrow:
    _, rows_in, always = TABLES[name]
    rows = list(rows_in(answer))
    if name == "visits":
        return SessionFormat(".parquet", False, ("weight",)).encode(rows)
    columns = dict.fromkeys([*always.split(), *(key for row in rows for key in row)])
    return pa.table({column: [row.get(column) for row in rows] for column in columns})


def sessions_table(parts: Iterator[list[Json]], visitor_type: Arrow) -> Arrow:
    """Ids that were numbers come back as numbers, so that they can be joined to where they came from."""
    form = SessionFormat(".parquet", with_client=True)
    table = pa.concat_tables([form.encode([]), *map(form.encode, parts)])
    visitors = table["visitor"]
    visitor_type = visitor_type.value_type if pa.types.is_dictionary(visitor_type) else visitor_type
    if pa.types.is_integer(visitor_type) or pa.types.is_floating(visitor_type):
        with suppress(pa.ArrowInvalid):  # some rows went by another column
            visitors = visitors.cast(visitor_type)
    return table.drop_columns("visitor").add_column(0, "visitor", visitors).sort_by("start")

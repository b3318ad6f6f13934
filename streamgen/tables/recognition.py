"""Which column has which role, by its name and its first values. A doubt is never settled by a guess."""

import re
from collections import Counter

from streamgen.errors import StreamgenError, UsageError
from streamgen.pages.steps import PAGE_VIEW
from streamgen.settings import Settings
from streamgen.tables import roles
from streamgen.tables.meanings import is_named_as_a_view
from streamgen.tables.reading import Table
from streamgen.tables.roles import Sample, hinted, mostly, named
from streamgen.text import printable

Roles = dict[str, list[str]]  # the columns of each role that has any

# GA4 says how each visitor first came. That stands in where a row does not say how they came this time.
FIRST_TOUCH = ("traffic_source.source", "traffic_source.medium", "traffic_source.name")

_SNOWPLOW_ACTION, _MATOMO_ACTION = "se_action", "eventAction"  # each names an event of the kind that is no view
_SEGMENT_KINDS = {"page", "screen", "track", "identify", "group", "alias"}  # in `type`; `event` names only a track
_GA4_PARAMETERS = {"referrer": "page_referrer", "title": "page_title"}
_GA4_PARAMETERS |= {role: role for role in ("source", "medium", "campaign")}
_LISTED, _OFFERED = 30, 6  # columns in a message
_FEWEST_NUMBERED_PAGES, _ENOUGH_ROWS = 20, 200
_FEW_VIEWS, _MOST_VIEWS = 0.1, 0.5  # of the rows
_WORDS_FOR_EVENTS = {"name", "type", "kind", "event", "action"}
_CLOCK = re.compile(r"\s*\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[AaPp][Mm])?\s*$")
_HAS_CLOCK = re.compile(r".*(?:\d:\d\d|\d[ T-]\d\d?\.\d\d\.\d\d)|\d{10}")
_A_LENGTH_OF_TIME = re.compile(r"duration|spent|length|elapsed|on.?page", re.IGNORECASE)
# Times only under a time's name: a spreadsheet's count of days, 20250331, a rounded number, March 31, 2025.
_POSSIBLE_TIME = re.compile(
    r"[3-6]\d{4}(?:[.,]\d+)?$|(?:19|20)\d{6}(?:\d{4}|\d{6})?$|\d[.,]\d+[Ee]\+?\d+$|.*[a-z].* \d{4}"
)
_CONTENT = {
    "status": roles.STATUS,
    "method": re.compile("GET|POST|HEAD"),
    "address": roles.ADDRESS,
    "order": roles.NUMBER,
    "host": re.compile(r"[\w-]+(?:\.[\w-]+)+(?::\d+)?$"),
}
_MEANINGS = {"page": "the page or item", "visitor": "the visitor", "session": "the session", "time": "the time"}


class _Recognizer:
    def __init__(self, sample: Sample, table: Table) -> None:
        self._sample, self._label, self._option = sample, table.label, table.option
        self.found: Roles = {}

    def column_called(self, name: str, role: str) -> str:
        alike = [column for column in self._sample if roles.plain(column) == roles.plain(name)]
        if name not in self._sample and len(alike) != 1:
            raise UsageError(f"{self.choice(role, name)}: {self._label} has no such column. {self._listing}")
        return name if name in self._sample else alike[0]

    def choice(self, role: str, name: str = "NAME") -> str:
        """How the user gives a column its role."""
        return self._option("column", f"{role}={printable(name)}")

    @property
    def _listing(self) -> str:
        names = [printable(name[:60]) for name in self._sample]
        return f"Its columns are: {', '.join(names[:_LISTED])}{', …' * (len(names) > _LISTED)}"

    @property
    def _free(self) -> list[str]:
        taken = {column for columns in self.found.values() for column in columns}
        return [column for column in self._sample if column not in taken]

    def _filled(self, columns: list[str]) -> list[str]:
        return [column for column in columns if any(self._sample[column])]

    def _like(self, pattern: re.Pattern[str], columns: list[str]) -> list[str]:
        return [column for column in columns if mostly(pattern, self._sample[column])]

    def _only(self, role: str, candidates: list[str]) -> list[str]:
        if len(candidates) > 1:
            choices = " or ".join(self.choice(role, name) for name in candidates[:_OFFERED])
            raise UsageError(f"Several columns of {self._label} could be {_MEANINGS[role]}. Choose with {choices}")
        return candidates

    def missing(self, role: str, more: str = "") -> UsageError:
        return UsageError(
            f"No column of {self._label} is known to be {_MEANINGS[role]}. "
            f"Name it with {self.choice(role)}{more}. {self._listing}"
        )

    def time(self) -> list[str]:
        """One column; or a date and a time of day; or the year, the month, the day and any smaller units."""
        free = self._filled(self._free)
        moments = [name for name in self._like(roles.MOMENT, free) if not mostly(roles.URL, self._sample[name])]
        moments = [name for name in moments if not _A_LENGTH_OF_TIME.search(name)]
        clocks = self._like(_CLOCK, moments)
        known = [*named("time", free), *named("date", free)]
        known = [name for name in known if name in moments or mostly(_POSSIBLE_TIME, self._sample[name])]
        dated = [name for name in known if name not in clocks] or self.found.get("date", [])
        units = {roles.plain(name): name for name in self._like(roles.NUMBER, free)}
        if not dated and {"year", "month", "day"} <= units.keys() and not set(moments) - set(clocks):
            return [units[unit] for unit in ("year", "month", "day", "hour", "minute", "second") if unit in units]
        others = [name for name in moments if name not in clocks and name not in known]
        # A date alone gives way to a column with the whole time, whatever that is called.
        if dated and dated[0] in named("date", free) and not self._has_clock(dated[0]) and not clocks:
            dated = self._only("time", list(filter(self._has_clock, hinted("time", others)))) or dated
        dated = dated[:1] or self._only("time", hinted("time", others) or others)
        if dated and clocks and not self._has_clock(dated[0]):
            return dated + (named("time", clocks)[:1] or self._only("time", clocks))
        return dated

    def _has_clock(self, column: str) -> bool:
        """pandas and spreadsheets give a date as its midnight."""
        values = self._sample[column]
        return mostly(_HAS_CLOCK, values) and not all(map(roles.MIDNIGHT.search, filter(None, values)))

    def identity(self, role: str) -> list[str]:
        """An id that most rows have goes before one that only those have who logged in."""
        free = self._filled(self._free)
        known = named(role, free)
        if not known and role == "visitor":
            sessions = hinted("session", free)
            return self._only(role, [name for name in hinted(role, free) if name not in sessions])
        known.sort(key=lambda name: 2 * self._sample[name].count("") > len(self._sample[name]))
        return known[: 2 if role == "visitor" else 1] or hinted(role, free)[:1]

    def page(self) -> list[str]:
        free = [name for name in self._filled(self._free) if not _is_referrer(name)]
        # One URL on every row is the site's own, or that of the tool which took the events.
        constant = [name for name in self._like(roles.URL, free) if len(set(self._sample[name]) - {""}) == 1]
        if len(constant) < len(self._like(roles.URL, free)):
            free = [name for name in free if name not in constant]
        known, hints, urls = named("page", free), hinted("page", free), self._like(roles.URL, free)
        if known_urls := [name for name in known if name in urls]:
            return known_urls[:1]
        if urls:
            return self._only("page", [name for name in hints if name in urls] or urls)
        # A few numbers under the name `page` may only turn the pages of a list.
        sure = [name for name in known if not self._has_few_numbers(name)]
        titles = named("title", free)
        doubtful = [name for name in dict.fromkeys([*hints, *known]) if name not in titles]
        return sure[:1] or self._only("page", doubtful) or titles[:1] or named("event", free)[:1]

    def _has_few_numbers(self, column: str) -> bool:
        values = self._sample[column]
        return len(values) > _ENOUGH_ROWS and len(set(values)) < _FEWEST_NUMBERED_PAGES and mostly(roles.NUMBER, values)

    def optional(self, role: str) -> list[str]:
        """It may be empty in the first rows and still have values later."""
        known = [name for name in named(role, self._free) if name not in FIRST_TOUCH]
        if role in _CONTENT:
            known += named("time", self._free) if role == "order" else []  # a time that is only a count of steps
            known = self._like(_CONTENT[role], known)
        return (self._filled(known) or known)[:1]

    def holding_views(self) -> list[str]:
        """A column of events, whatever it is called, in which many rows are named as page views."""
        for name in self._free:
            values = self._sample[name]
            counts = Counter(value for value in values if "view" in value.lower())  # a bare `page` is a kind of content
            views = {value: count for value, count in counts.items() if is_named_as_a_view(value)}
            # A bare `view` may be a mode, and a `trigger` may say `pageview` of the entries alone. Those take more.
            is_plain = any(map(PAGE_VIEW.fullmatch, views)) and roles.words_in(name) & _WORDS_FOR_EVENTS
            if sum(views.values()) > (_FEW_VIEWS if is_plain else _MOST_VIEWS) * len(values):
                return [name]
        return []

    def last_one_standing(self) -> list[str]:
        """Where nothing else is left, a column whose values repeat names the visitor."""
        left = self._filled(self._free)
        repeating = [name for name in left if 1 < len(set(self._sample[name])) < len(self._sample[name])]
        if len(repeating) != 1:
            return []
        values = self._sample[repeating[0]]
        return repeating if len(set(values)) > len(values) ** 0.5 else []  # a category has fewer values


def _is_referrer(column: str) -> bool:
    return bool(named("referrer", [column])) or any(word.startswith("refer") for word in roles.words_in(column))


def recognized(sample: Sample, settings: Settings, table: Table) -> Roles:
    recognizer, chosen = _Recognizer(sample, table), roles.chosen_columns(settings.column)
    found = recognizer.found
    if settings.visitor_field in sample:
        chosen.setdefault("visitor", [settings.visitor_field])
    found |= {role: [recognizer.column_called(name, role) for name in names] for role, names in chosen.items()}
    for role in ("visitor", "session"):
        if role not in found:
            found[role] = [] if role == "visitor" and chosen.get("session") else recognizer.identity(role)
    if "time" not in found:
        found["time"] = recognizer.time()
    elif len(found["time"]) == 1 and mostly(_CLOCK, sample[found["time"][0]]):
        found["time"] = (found.get("date") or named("date", sample))[:1] + found["time"]
    if "page" not in found:
        found["page"] = recognizer.page()
    for role in roles.ROLES:
        if role not in found and role != "date":
            found[role] = recognizer.optional(role)
    if not found["event"] and "event" not in chosen:
        found["event"] = recognizer.holding_views()
    if roles.is_ga4_as_text(sample) and found["page"] in ([], named("event", sample)[:1]) and "page" not in chosen:
        raise StreamgenError(
            f"{table.label} has its pages inside event_params, and saving it as text has made that column "
            "unreadable. Save it as Parquet or JSON, or give a DataFrame."
        )
    if not found["page"]:
        raise recognizer.missing("page")
    if not found["visitor"] and not found["session"] and not found["address"]:
        found["visitor"] = recognizer.last_one_standing()
        if not found["visitor"]:
            raise recognizer.missing("visitor", f", or a session's id with {recognizer.choice('session')}")
    if not found["time"] and "time" not in chosen and set(named("time", sample)) - set(found["order"]):
        raise recognizer.missing("time", f", or go by the order of the rows with {recognizer.choice('time', '')}")
    _add_tools_own_columns(found, sample, chosen)
    return {role: columns for role, columns in found.items() if columns and role != "date"}


def _add_tools_own_columns(found: Roles, sample: Sample, chosen: Roles) -> None:
    found["first_touch"] = list(FIRST_TOUCH) if set(FIRST_TOUCH) <= sample.keys() and "source" not in chosen else []
    found["action"] = [name for name in sample if name.lower() == _SNOWPLOW_ACTION and found["event"]]
    kinds = set(sample.get("type", ()))
    if "page" in kinds and kinds <= _SEGMENT_KINDS and "event" not in chosen:
        found["event"], found["action"] = ["type"], named("event", sample)[:1]
    if _MATOMO_ACTION in sample and "action" in kinds and "event" not in chosen:
        found["event"], found["action"] = ["type"], [_MATOMO_ACTION]
    if "event_params.page_location" in found["page"]:  # GA4 leaves a parameter out of the rows that lack it
        for role, key in _GA4_PARAMETERS.items():
            if not found[role] and role not in chosen:
                found[role] = [f"event_params.{key}"]

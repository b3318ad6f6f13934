"""A table's rows as clicks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgen.arrays import Array
from streamgen.records import hits
from streamgen.records.hits import NO_TIME
from streamgen.records.traits import COUNTRY, LOT
from streamgen.sources.nesting import Arrow, as_text
from streamgen.tables import countries
from streamgen.tables.clicks import Clicks
from streamgen.tables.lookup import Lookup, hashes_of, mixed
from streamgen.tables.meanings import Meanings, device
from streamgen.tables.moments import SECOND, Moments
from streamgen.tables.plan import Plan, rows_in
from streamgen.tables.reading import Columns
from streamgen.tables.recognition import FIRST_TOUCH
from streamgen.tables.titles import Titles
from streamgen.tables.visitors import Logins, by_address, first_id
from streamgen.text import DAY

UNDATED = 10_957 * DAY * SECOND  # 1 January 2000, the day of a table that names none
PLACE_BITS = 30  # where there is no clock, these hold a click's place in its session, below its day's first second
NO_VISITOR = hits.HEADER  # as a target; no row of a table has that outcome


class Encoder:
    def __init__(self, meanings: Meanings, moments: Moments, *, keep_clients: bool) -> None:
        self._meanings, self._moments, self._keep_clients = meanings, moments, keep_clients
        self._lookups: dict[Callable[..., int], Lookup] = {}
        self._geoip: Any = None
        if meanings.settings.geoip:
            from streamgen.parsing.countries import Countries  # loads maxminddb

            self._geoip = Countries(meanings.settings.geoip)
        self._logins = Logins([])
        self._rows = 0
        self.titles = Titles()
        self.undated = 0  # rows, which give no click

    def find_logins(self, plans: list[Plan]) -> None:
        """A pass over the ids alone, since a session's login may be anywhere in the tables."""
        parts = []
        for plan in plans:
            for part in plan.parts("visitor", "session", "address") if plan.has_logins else ():
                sessions = first_id(plan.columns(part, "session"), rows_in(part))
                visitors = first_id(plan.columns(part, "visitor"), rows_in(part))
                parts.append(Logins.part(sessions, visitors, self._clients(part, plan)))
        self._logins = Logins(parts)

    def clicks(self, part: Columns, plan: Plan) -> Clicks:
        meanings, rows = self._meanings, rows_in(part)
        clicks = Clicks.zeros(rows)
        small = clicks.small
        visitors, small["client"] = self._visitors(part, plan)
        targets, skips = self._targets(part, plan), self._skips(part, plan)
        events = self._judged(meanings.event, plan.one_each(part, "event", "action"), rows)
        actions = self._actions(part, plan, np.flatnonzero((skips == hits.METHOD) & (events == 0)))
        meanings.count_events(events)  # only now, as the counts must be as long as the list, which actions join
        is_kept = (skips == hits.VIEW) | (actions != 0)
        small["target"] = np.where(visitors == 0, NO_VISITOR, np.where(is_kept, targets, skips))
        small["event"] = np.where(actions, actions, events)
        origins = plan.one_each(part, "referrer", "source", "medium", "campaign")
        first_touch = plan.columns(part, "first_touch") or [None] * len(FIRST_TOUCH)
        small["origin"] = self._judged(meanings.origin, origins + first_touch, rows)
        small["traits"] = self._traits(part, plan)
        if "title" in plan.roles:
            self.titles.add(plan.columns(part, "title")[0], targets, visitors)

        micros = self._moments.of(plan.columns(part, "time")) if "time" in plan.roles else np.full(rows, UNDATED)
        clicks.visitor, clicks.micros = visitors, micros
        if not plan.has_clock:
            # Each id on each day is one session, and the place in it stands where the time would.
            session = mixed(visitors, micros, *map(hashes_of, plan.columns(part, "session")))
            clicks.visitor = session & ~LOT.mask | visitors & LOT.mask
            order = _numbers(plan.columns(part, "order")[0]) if "order" in plan.roles else self._rows + np.arange(rows)
            clicks.micros = micros // SECOND << PLACE_BITS | order.clip(0, (1 << PLACE_BITS) - 1)
        self._rows += rows
        if undated := int(np.count_nonzero(micros == NO_TIME)):
            self.undated += undated
            return clicks.where(micros != NO_TIME)
        return clicks

    def _judged(self, judge: Callable[..., int], columns: list[Arrow | None], rows: int) -> Array:
        if all(column is None for column in columns):
            return np.zeros(rows, np.int64)
        return self._lookups.setdefault(judge, Lookup(judge)).of(columns, rows)

    def _visitors(self, part: Columns, plan: Plan) -> tuple[Array, Array]:
        """By a visitor's id, else by a session's, else as in a log; or 0. And each row's client."""
        visitors, clients = first_id(plan.columns(part, "visitor"), rows_in(part)), self._clients(part, plan)
        if not visitors.all():
            sessions = first_id(plan.columns(part, "session"), len(visitors))
            self._logins.fill_in(sessions, visitors, clients)
            visitors = np.where(visitors, visitors, sessions)
        if not visitors.all() and "address" in plan.roles:
            visitors = np.where(visitors, visitors, by_address(*plan.one_each(part, "address", "agent")))
        return visitors, clients

    def _clients(self, part: Columns, plan: Plan) -> Array:
        columns = plan.one_each(part, "address") + plan.columns(part, "visitor", "session")
        return self._judged(self._meanings.client, columns if self._keep_clients else [], rows_in(part))

    def _targets(self, part: Columns, plan: Plan) -> Array:
        has_assets = "status" in plan.roles or not plan.columns(part, "visitor", "session")
        judge = self._meanings.request if has_assets else self._meanings.view
        return self._judged(judge, plan.one_each(part, "query", "host") + plan.columns(part, "page"), rows_in(part))

    def _actions(self, part: Columns, plan: Plan, rows: Array) -> Array:
        """Of each row. Only these rows, which are no GET, can have one."""
        actions = np.zeros(rows_in(part), np.int64)
        if len(rows):
            columns = plan.one_each(part, "method", "status", "host") + plan.columns(part, "page")
            taken = [None if column is None else as_text(column).take(rows) for column in columns]
            actions[rows] = self._judged(self._meanings.action, taken, len(rows))
        return actions

    def _skips(self, part: Columns, plan: Plan) -> Array:
        agent, address, status, method = plan.one_each(part, "agent", "address", "status", "method")
        address = address if self._meanings.settings.ignore_client else None  # or each would be judged for nothing
        return self._judged(self._meanings.skip, [agent, address, status, method], rows_in(part))

    def _traits(self, part: Columns, plan: Plan) -> Array:
        rows = rows_in(part)
        country = self._judged(countries.code_of, plan.one_each(part, "country"), rows)
        if self._geoip:
            looked_up = self._judged(self._geoip.code_of, plan.one_each(part, "address"), rows)
            country = np.where(country, country, looked_up)
        traits: Array = self._judged(device, plan.one_each(part, "device", "agent"), rows) | country << COUNTRY.shift
        return traits


def _numbers(values: Arrow) -> Array:
    digits = pc.extract_regex(as_text(values), r"^(?P<digits>\d{1,18})").flatten()[0]
    numbers: Array = digits.cast(pa.int64()).fill_null(0).to_numpy()
    return numbers

"""How a table is to be read, as its first rows show."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from streamgen.errors import StreamgenError
from streamgen.settings import Settings
from streamgen.sources.nesting import Arrow, as_text
from streamgen.tables import roles
from streamgen.tables.meanings import home_host
from streamgen.tables.moments import SECOND, Moments
from streamgen.tables.reading import Columns, Table
from streamgen.tables.recognition import Roles, recognized
from streamgen.tables.visitors import first_id, id_of_guests
from streamgen.text import DAY, printable

_SAMPLED, _STRETCH = 2000, 50  # rows
_UNIQUE = ("visitor", "session", "time", "order", "address")  # roles whose values seldom repeat
_MAIN = ("visitor", "time", "page")  # roles whose columns are named to the user
_WHOLE_FLOAT = re.compile(r"-?\d+\.0$")
_ROUNDED = re.compile(r"\d[.,]\d{1,8}E\+\d\d$")  # as a spreadsheet shows a long number


class Plan(NamedTuple):
    table: Table
    roles: Roles
    has_clock: bool  # else it has at most dates
    host: str  # that it would have for the home
    visitor_type: Arrow
    guests: dict[str, str]  # the value in a column of visitors that names nobody
    has_logins: bool  # some rows have a session's id and no visitor's
    floats: list[str]  # columns whose ids are written as 10001.0, as pandas does where one is missing

    @classmethod
    def of(cls, table: Table, settings: Settings) -> "Plan | None":
        """None for a table with no row."""
        if not (first := next(table.parts(), None)):
            return None
        rows = rows_in(first)
        step = max(rows // _SAMPLED, 1)
        sample = {name: _sampled(values, step) for name, values in first.items()}
        found = recognized(sample, settings, table)
        visitors, sessions = found.get("visitor", []), found.get("session", [])
        ids = [*visitors, *sessions]
        for name in (*ids, *found.get("time", ())):
            if roles.mostly(_ROUNDED, sample[name]):
                raise StreamgenError(
                    f"A spreadsheet has rounded the column {printable(name)} of {table.label}, as in "
                    f"{printable(max(sample[name]))}. Export it again, or open it with that column as text."
                )
        floats = [name for name in ids if roles.mostly(_WHOLE_FLOAT, sample[name])]
        first |= {name: _without_point(first[name]) for name in floats}
        sample |= {name: _sampled(first[name], step) for name in floats}
        pages = sample[found["page"][0]]
        host = home_host(sample[found["host"][0]] if "host" in found else [""] * len(pages), pages, settings)
        session_ids = sample[sessions[0]] if sessions else None
        guests = {name: value for name in visitors if (value := id_of_guests(sample[name], session_ids))}
        has_gaps = guests or not first_id([first[name] for name in visitors], rows).all()
        visitor_type = first[ids[0]].type if ids else pa.string()
        has_logins = bool(visitors and sessions and has_gaps)
        return cls(table, found, "time" in found, host, visitor_type, guests, has_logins, floats)

    def with_clock_known(self, moments: Moments) -> "Plan":
        """Times that are all at midnight are dates."""
        for part in self.table.parts(self.roles["time"]) if self.has_clock else ():
            micros = moments.as_written(list(part.values()))[0]
            if (micros[micros > 0] % (DAY * SECOND)).any():
                return self
        return self._replace(has_clock=False)

    def parts(self, *only: str) -> Iterator[Columns]:
        """With the columns of these roles, or of all."""
        wanted = list(dict.fromkeys(name for role in only or self.roles for name in self.roles.get(role, ())))
        unique = {name for role in _UNIQUE for name in self.roles.get(role, ())}
        for part in self.table.parts(wanted, [name for name in wanted if name not in unique]):
            part |= {name: _without_point(part[name]) for name in self.floats if name in part}
            for name, guest in self.guests.items():
                ids = as_text(part[name])
                part[name] = pc.if_else(pc.equal(ids, guest), "", ids)
            yield part

    def columns(self, part: Columns, *wanted: str) -> list[Arrow]:
        """All that have these roles."""
        return [part[name] for role in wanted for name in self.roles.get(role, ())]

    def one_each(self, part: Columns, *wanted: str) -> list[Arrow | None]:
        """The best column of each role, or None."""
        return [part[self.roles[role][0]] if role in self.roles else None for role in wanted]

    @property
    def description(self) -> str:
        found = [role for role in roles.ROLES if role in self.roles]
        shown = (f"{role}={'+'.join(self.roles[role])}" if role in _MAIN else role for role in found)
        return printable(f"{self.table.kind} table with {', '.join(shown)}")


def rows_in(part: Columns) -> int:
    return len(next(iter(part.values())))


def _without_point(ids: Arrow) -> Arrow:
    return pc.replace_substring_regex(as_text(ids), r"\.0$", "")


def _sampled(values: Arrow, step: int) -> list[str]:
    """Short stretches from all along, so that ids repeat as they do in the table."""
    text = as_text(values)
    starts = range(0, len(text), _STRETCH * step)
    values = [value for start in starts for value in text[start : start + _STRETCH].to_pylist()]
    return ["" if value in roles.NO_ID else value for value in values]

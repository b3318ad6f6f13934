"""Compares what a form reads from a few lines with what those lines seem to hold."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from streamgen.parsing import fields
from streamgen.parsing.dialect import Dialect
from streamgen.parsing.formats import Form, Format
from streamgen.parsing.forms import FormReader, located_in, opened
from streamgen.parsing.likeness import is_backend, is_blank, kinds_of, linking_host
from streamgen.parsing.lines import Lines, Workspace

MAX_LINES = 256  # in one review

# The looks that a role's value may have.
_KINDS = {role: {role} for role in fields.ROLES if role not in ("time", "date", "visitor", "query")}
_KINDS |= {"client": {"address"}, "forwarded": {"address"}, "cloudflare": {"address"}, "url": {"path", "whole_url"}}
_ROLE_NAMES = {number: name for name, number in fields.ROLES.items()}
_PIECE = re.compile(r"""(?:[A-Za-z_]{3,}:(?!//))?([^\s"'|,;=\[\]{}()]{2,})""")  # without the key of key:value
_SIGNS = {
    "query": re.compile(r"\?\w+=|(?i:query|args|qs)\w*\W{1,4}\w+="),
    "cloudflare": re.compile("(?i)cf.?connecting"),
}
_PATH_THEN_QUERY = re.compile(r"[ \t,|]/[^\s,|]*,?[ \t,|]\w+=")


class Reading(NamedTuple):
    """Of one line."""

    found: frozenset[str]  # the roles that have a likely value
    missed: frozenset[str]  # the others that the rest of the line seems to hold
    pieces: int  # of that rest
    values: dict[str, str]


class Reviewer:
    def __init__(self, reader: FormReader) -> None:
        self._reader = reader
        self._workspace = Workspace(MAX_LINES)

    def readings(self, texts: list[bytes], form: Form, dialect: Dialect) -> list[Reading | None]:
        """None for a line that the form does not read."""
        envelope, inner = form
        lines = self._load(texts)
        rows = self._reader.read(lines, np.arange(len(lines)), form, dialect, [])[0]
        bounds, rows = opened(lines, rows, envelope)
        rows = located_in(inner, lines, bounds, rows)  # again, as reading narrows some spans
        readings: list[Reading | None] = [None] * len(texts)
        for row, spans in zip(rows.tolist(), lines.spans[rows].tolist(), strict=True):
            values = {name: _text(lines, *spans[role]) for role, name in _ROLE_NAMES.items() if spans[role][0] >= 0}
            readings[row] = _reading(_text(lines, bounds[row, 0], bounds[row, 1]), values, inner.quirks)
        return readings

    def bodies(self, texts: list[bytes], envelope: Format | None) -> list[str]:
        """What the lines hold inside the envelope, for those that have it."""
        lines = self._load(texts)
        bounds, rows = opened(lines, np.arange(len(lines)), envelope)
        return [_text(lines, start, end) for start, end in bounds[rows, :2].tolist()]

    def _load(self, texts: list[bytes]) -> Lines:
        return self._workspace.load(b"\n".join(texts))


def worth(readings: Iterable[Reading | None]) -> int:
    """An agent counts twice: without it, robots pass for people."""
    return sum(len(reading.found) + ("agent" in reading.found) for reading in readings if reading)


def moves_a_header(old: Reading, new: Reading) -> bool:
    return any(old.values[role] != new.values.get(role) for role in ("referrer", "agent") if role in old.values)


def moves_the_url(old: Reading, new: Reading) -> bool:
    """Whether what was read as the URL is now the referrer."""
    return "url" in old.values and old.values["url"] == new.values.get("referrer")


def missed(readings: Iterable[Reading | None]) -> frozenset[str]:
    return frozenset(role for reading in readings if reading for role in reading.missed)


def _text(lines: Lines, start: int, end: int) -> str:
    return str(lines.text.data[start:end], errors="replace")


def _reading(line: str, values: dict[str, str], quirks: int) -> Reading:
    """Takes the likely values out of the line, and looks at what is left."""
    likely = {role for role, value in values.items() if not _KINDS.get(role, set()).isdisjoint(kinds_of(value))}
    if "forwarded" in likely and is_backend(values["forwarded"]):
        likely.remove("forwarded")
    rest = line
    accounted_for = [values[role] for role in likely | ({"time", "visitor"} & values.keys())]
    for value in sorted(accounted_for, key=len, reverse=True):
        rest = rest.replace(value, " ", 1) if len(value) > 1 else rest
    pieces = [piece for piece in _PIECE.findall(rest.replace("\\/", "/")) if piece != values.get("client")]
    found, seen = likely - {"request"}, _roles_in(pieces)
    seen |= {role for role, sign in _SIGNS.items() if sign.search(rest)}

    target = values["request"].split()[1] if "request" in likely else values.get("url", "")
    if "request" in likely or quirks & fields.BARE_PATH:
        found |= {"method", "url"}
    if "?" in target or not is_blank(values.get("query", "")):
        found.add("query")
    elif _PATH_THEN_QUERY.search(line):
        seen.add("query")
    if "whole_url" in kinds_of(target):
        (found if quirks & fields.HOST_IN_TARGET else seen).add("host")
    # Of several hosts, the site's own is the one that its links come from.
    if linking := linking_host(values.get("referrer", "")):
        if values.get("host", "").partition(":")[0] == linking or linking_host(target) == linking:
            found.add("linking host")
        elif linking in pieces:
            seen.add("linking host")
    return Reading(frozenset(found), frozenset(seen - found), len(pieces), values)


def _roles_in(pieces: list[str]) -> set[str]:
    roles = set()
    for piece in pieces:
        kinds = kinds_of(piece)
        if kinds and not ("address" in kinds and is_backend(piece)):
            roles |= {role for role, wanted in _KINDS.items() if role != "cloudflare" and wanted & kinds}
    return roles

"""Reads lines in one form: a format, perhaps inside an envelope."""

import ipaddress
from functools import lru_cache
from itertools import pairwise

import numpy as np

from streamgen.arrays import Array
from streamgen.parsing import fields
from streamgen.parsing.addresses import PRIVATE_NETWORKS, network_table
from streamgen.parsing.dialect import Dialect
from streamgen.parsing.formats import JSON_MAKERS, SYSLOG, Form, Format
from streamgen.parsing.json_scanner import unescape_lines
from streamgen.parsing.layouts import text_layout
from streamgen.parsing.lines import Lines
from streamgen.parsing.log_format import unquoted, w3c_template
from streamgen.parsing.query_keys import naming_table
from streamgen.parsing.syslog import lend_zones
from streamgen.parsing.values import QUIRKS, ZONELESS, read_values
from streamgen.settings import Settings

Directives = list[tuple[int, str]]  # each with the row from which it holds

_network_table = lru_cache(maxsize=64)(network_table)


class FormReader:
    def __init__(self, settings: Settings, secret: int) -> None:
        self._visitor_field = settings.visitor_field
        self._secret = secret
        self._has_zone = settings.timezone != "UTC"  # which outranks a syslog server's, as that may be far away
        self._trusted = (*PRIVATE_NETWORKS, *settings.trusted_proxy)
        self._networks = [ipaddress.ip_network(network, strict=False) for network in self._trusted]
        self._query_keys = naming_table(settings)
        name = settings.visitor_field.removeprefix("cookie:") if settings.visitor_field.startswith("cookie:") else ""
        logged_alone = any(mark in unquoted(settings.log_format) for mark in (f"cookie_{name}", f"{{{name}}}C"))
        self._cookie = np.frombuffer(bytearray(b"" if logged_alone else name.encode()), np.uint8)

    def is_trusted(self, address: str) -> bool:
        parsed = ipaddress.ip_address(address)
        return any(parsed in network for network in self._networks)

    def read(self, lines: Lines, rows: Array, form: Form, dialect: Dialect, found: Directives) -> tuple[Array, Array]:
        """The rows that the form reads, and those that are its headers. #Fields lines are added to `found`."""
        envelope, inner = form
        bounds, rows = opened(lines, rows, envelope)
        if not inner.describes_itself:
            rows = self._values(lines, located_in(inner, lines, bounds, rows), inner.quirks, dialect)
            if envelope and envelope.name == SYSLOG and not self._has_zone:
                _lend_zones(lines, rows)
            return rows, rows[:0]
        is_header = (lines.text[bounds[rows, 0]] == fields.HASH) & (bounds[rows, 1] > bounds[rows, 0])
        changes = [(0, dialect.w3c_fields)]
        for row in rows[is_header].tolist():
            header = lines.text[bounds[row, 0] : bounds[row, 1]].tobytes()
            if header.startswith(b"#Fields:"):
                changes.append((row, header[:4096].decode(errors="replace").replace("\n", " ")))
        found += changes[1:]
        entries, read = rows[~is_header], [rows[:0]]
        for (start, current), (stop, _) in pairwise([*changes, (len(lines), "")]):
            if current:
                run = entries[slice(*np.searchsorted(entries, [start, stop]))]
                layout = text_layout(w3c_template(current, self._visitor_field), True)
                located = layout.locate(lines.text, bounds, run, lines.spans)
                read.append(self._values(lines, located, inner.quirks, dialect))
        return np.concatenate(read), rows[is_header]

    def _values(self, lines: Lines, rows: Array, quirks: int, dialect: Dialect) -> Array:
        quirks |= 0 if dialect.hops.is_behind_cloudflare else fields.NOT_BEHIND_CLOUDFLARE
        tables = _network_table((*self._trusted, *sorted(dialect.hops.proxies))), self._query_keys, self._cookie
        return rows[: read_values(lines.text, lines.spans, rows, quirks, self._secret, *tables, lines.values)]


def _lend_zones(lines: Lines, rows: Array) -> None:
    if len(zoneless := rows[lines.values[QUIRKS, rows] & ZONELESS != 0]):
        lend_zones(lines.text, lines.bounds, zoneless, lines.values)


def located_in(format_: Format, lines: Lines, bounds: Array, rows: Array) -> Array:
    """Fills the spans, and returns the rows that fit."""
    text = lines.writable_text() if format_.keys else lines.text  # JSON's escapes are decoded
    return format_.layout.locate(text, bounds, rows, lines.spans)


def opened(lines: Lines, rows: Array, envelope: Format | None) -> tuple[Array, Array]:
    """The bounds of what the rows hold inside the envelope, and the rows that have one."""
    if not envelope:
        return lines.bounds, rows
    rows = located_in(envelope, lines, lines.bounds, rows)
    rows = rows[lines.spans[rows, fields.BODY, 0] >= 0]
    bounds = np.empty_like(lines.bounds)
    bounds[:, :2] = lines.spans[: len(lines), fields.BODY]
    if envelope.quirks & fields.JSON_ESCAPES:
        unescape_lines(lines.writable_text(), bounds, rows)
    return bounds, rows


def name_of(form: Form, lines: Lines, rows: Array) -> str:
    """What to call a form, which has read these rows."""
    envelope, inner = form
    name = inner.name
    if name == "JSON":
        line = lines.raw(rows[0]).replace(b"\\", b"")
        name = next((f"{maker} JSON" for mark, maker in JSON_MAKERS.items() if mark in line), name)
    elif name.startswith("combined") and not lines.has_field(rows, fields.REFERRER):
        name = name.replace("combined", "common")
    elif name == "combined" and lines.has_field(rows, fields.FORWARDED):
        name = "combined with X-Forwarded-For"
    return f"{name} in {envelope.name}" if envelope else name

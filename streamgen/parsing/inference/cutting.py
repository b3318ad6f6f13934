"""Cuts one line of text into fields and the punctuation between them."""

import re
from functools import cache
from typing import NamedTuple

from streamgen.parsing.inference.columns import TIME
from streamgen.parsing.likeness import ADDRESS, METHOD, kinds_of

MAX_FIELDS = 120

_KEY = re.compile(r"([A-Za-z_@][\w.@-]{0,40})(=)|(?![\da-fA-F]{1,4}:)([A-Za-z_][\w-]{0,40})(:)(?!//|\s|$)")
_CELL_KEY = re.compile(r"([A-Za-z_@][\w.@-]{0,40})(=)|(?![\da-fA-F]{1,4}:)([A-Za-z_][\w-]{0,40})(: ?)(?!//)")
_QUOTED = re.compile(r'"((?>(?:[^"\\]|\\.|"(?![\s,;:|\])}]|"?$))*))"')
_GAP = re.compile(r"[,;:]?\s*(?:(?:\||=>|->|::)\s+)?")
_COMMENT = r" ?\((?>(?:[^()]|\([^()]*\))*)\)| \[[A-Z]\w*[/;][^\]]*\]"
_PRODUCT = r"(?!HTTP/|TLS|[A-Z_]+/\d{3}\b)[A-Za-z][\w.!-]*/v?\d[^\s\"|\]}]*"
_AGENT = rf"(?=\S+/v?\d+\.\d){_PRODUCT}(?>(?:{_COMMENT}|(?: [A-Z][a-z]+| like)* {_PRODUCT})*)"
_NUMBER = r"(?:[\d.]+|-)"
# Values that hold spaces although they have no quotes.
_SEVERAL_WORDS = re.compile(
    rf"(?:{TIME}|{_AGENT}|{ADDRESS}(?:, {ADDRESS})+|{_NUMBER}(?:, {_NUMBER})+|\w+/[\w.+-]+; charset=[\w-]+)"
    r"(?=[\s,;:|\])}]|$)"
)
_CACHE_RESULT = re.compile(r"([A-Z_]+)/(\d{3})(?=\s)")  # Squid's TCP_MISS/200
_AFTER_LOGGER = re.compile(rf"([a-z_]+\.[a-z_.]+):({ADDRESS})(?=\s)")  # Python's INFO:name.access:192.0.2.1
_TLS_DETAILS = re.compile(r"([\w.-]+)/((?:TLS|SSL)v[\d.]+/\S+|-/-)(?!\S)")  # HAProxy's host/TLSv1.3/cipher
_BRACKETED_ADDRESS = re.compile(r"\[[\da-fA-F:.]+\]:\d")
_SEVERAL_FIELDS = re.compile(rf"\S+ (?:{METHOD}) \S|(?:{METHOD}) [\w.-]+ /")
_CLOSERS = {"[": "]", "(": ")", "{": "}", "'": "'", "<": ">"}
_TELLING = {"address", "status", "method", "path", "host", "whole_url"}


class Field(NamedTuple):
    before: str  # punctuation
    value: str
    key: str = ""
    sign: str = ""  # between the key and the value
    opener: str = ""  # a quote or a bracket
    closer: str = ""

    @property
    def is_pair(self) -> bool:
        """Whether it can be found by its key alone."""
        is_closed = self.opener == '"' or (not self.opener and " " not in self.value)
        return self.sign == "=" and self.before in ("", " ") and is_closed


def cut_at_spaces(line: str) -> list[Field]:
    found: list[Field] = []
    closers: list[str] = []  # of the groups that hold several fields
    position, before = 0, ""
    if line.startswith('"') and line.endswith('""') and line.count('"') > 2 and " [" in line.split('"')[1]:
        position, before, line = 1, '"', line[:-1]  # OpenLiteSpeed puts a whole line in quotes
    while position < len(line) and len(found) < MAX_FIELDS:
        pair = None if found and _is_bare_path(found[-1]) else _KEY.match(line, position)  # there, a=b is its query
        if pair and not _SEVERAL_WORDS.match(line, position):
            key, sign, position = pair[1] or pair[3], pair[2] or pair[4], pair.end()
        elif closer := _group_at(line, position):
            before, position = before + line[position], position + 1
            closers.append(closer)
            continue
        else:
            key = sign = ""
        fields, end = _fields_at(line, position, "".join(closers[-1:]))
        found += [fields[0]._replace(before=before, key=key, sign=sign), *fields[1:]]
        before = ""
        while closers and line.startswith(closers[-1], end):
            before, end = before + closers.pop(), end + 1
        gap = _GAP.match(line, end)
        assert gap  # it may be empty
        before, position = before + re.sub(r"\s+", " ", gap[0]), gap.end()
    return [*found, Field(before, "")] if before.strip() else found


def _is_bare_path(field: Field) -> bool:
    return field.value.startswith("/") and not field.key and not field.opener


def _group_at(line: str, position: int) -> str:
    """The closer, if brackets or quotes open here that hold several fields."""
    opener = line[position]
    closer = '"' if opener == '"' else _CLOSERS.get(opener) if opener in "[(" else None
    end = line.find(closer, position + 1) if closer else -1
    inside = line[position + 1 : end]
    if not closer or end < 0 or " " not in inside:
        return ""
    if opener == '"':
        return closer if _SEVERAL_FIELDS.match(inside) else ""
    if _SEVERAL_WORDS.fullmatch(inside) or kinds_of(inside) & {"request", "agent"}:
        return ""
    words = (word.rpartition("=")[2].rstrip(",;") for word in inside.split())
    return closer if any(kinds_of(word) & _TELLING for word in words) or re.search(TIME, inside) else ""


def _fields_at(line: str, position: int, closer: str) -> tuple[list[Field], int]:
    """The field that starts here, or the few that are joined here, and the position after."""
    opener = line[position : position + 1]
    if quoted := _QUOTED.match(line, position):
        return [Field("", quoted[1], opener='"', closer='"')], quoted.end()
    end = line.find(_CLOSERS[opener], position + 1) if opener in _CLOSERS else -1
    if end > 0 and line[end + 1 : end + 2] in ' \t,;:|[])"' and not _BRACKETED_ADDRESS.match(line, position):
        inside = line[position + 1 : end]
        cells = inside.split("|") if opener == "{" else [inside]  # HAProxy's captured headers
        fields = [Field("|", cell) for cell in cells]
        fields[0] = fields[0]._replace(opener=opener)
        fields[-1] = fields[-1]._replace(closer=line[end])
        return fields, end + 1
    for pattern, joint in ((_CACHE_RESULT, "/"), (_TLS_DETAILS, "/"), (_AFTER_LOGGER, ":")):
        if joined := pattern.match(line, position):
            return [Field("", joined[1]), Field(joint, joined[2])], joined.end()
    if words := _SEVERAL_WORDS.match(line, position):
        return [Field("", words[0])], words.end()
    word = _word(closer).match(line, position)
    value = word[0] if word else ""
    value = value[:-1] if len(value) > 1 and value.endswith((",", ";")) else value
    return [Field("", value)], position + len(value)


@cache
def _word(closer: str) -> re.Pattern[str]:
    return re.compile(rf"[^\s{re.escape(closer)}]+")


@cache
def _cell(delimiter: str) -> re.Pattern[str]:
    stop = re.escape(delimiter[0])
    in_agent = r"|\([^()]*\)" if delimiter[0] in ",;" else ""
    return re.compile(rf'(?:[\w.@-]+[=:])?"(?>(?:[^"\\]|\\.|"")*)"(?={stop}|$)|(?>(?:[^{stop}(]+{in_agent}|\()*)')


def cut_at(delimiter: str, line: str) -> list[Field]:
    cells, position = list[str](), 0
    while position <= len(line) and len(cells) < MAX_FIELDS and (cell := _cell(delimiter).match(line, position)):
        cells.append(cell[0])
        position = cell.end() + (len(delimiter) if line.startswith(delimiter, cell.end()) else 1)
    has_keys = 2 * sum(bool(_CELL_KEY.match(cell)) for cell in cells) > len(cells)  # else a=b is a query or a cookie
    return [_cell_field(delimiter if place else "", cell, has_keys) for place, cell in enumerate(cells)]


def _cell_field(before: str, cell: str, has_keys: bool) -> Field:
    field = Field(before, cell)
    if (pair := _CELL_KEY.match(cell)) and (has_keys or pair[4] == ": "):
        field = Field(before, cell[pair.end() :], pair[1] or pair[3], pair[2] or pair[4])
    value = field.value
    if len(value) > 1 and value[0] + value[-1] in ('""', "[]"):
        return field._replace(value=value[1:-1], opener=value[0], closer=value[-1])
    return field

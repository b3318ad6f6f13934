"""Layouts say where a format keeps its fields, as data for the scanners."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from streamgen.arrays import Array
from streamgen.machine import SLACK
from streamgen.parsing import fields, scanner
from streamgen.parsing.json_scanner import MAX_NESTING, key_hash, locate_json, skip_to_objects
from streamgen.searching import slot_of

_ROLES = fields.ROLES | {"body": fields.BODY, "_": fields.IGNORED, "list": fields.IGNORED}
_ESSENTIAL = {fields.TIME, fields.STATUS, fields.REQUEST, fields.TARGET, fields.CLIENT, fields.BODY}
_FIELD = re.compile(rf'("?)\{{({"|".join(_ROLES)})(\*?)(\d?)\}}\1')
_PAIRS = re.compile(rf"(?: ?\{{({'|'.join(_ROLES)})=([\w.@-]+)\}})")
_LISTS = ("client", "forwarded", "content_type", "list")  # fields that go on after a comma or a semicolon
_IN_AGENTS = (" ", ",", ", ", ";", "; ")  # separators that an agent holds too

KeyPath = str | tuple[str, ...]


def padded(text: bytes) -> Array:
    """Text as kernels take it."""
    return np.frombuffer(bytearray(text + bytes(SLACK + 8)), np.uint8)


def key_table(keys: Iterable[int]) -> Array:
    """An open-addressed table that holds the keys."""
    wanted = set(keys)
    table = np.zeros(1 << (8 * len(wanted)).bit_length(), np.int64)
    for key in wanted:
        table[slot_of(table, key)] = key
    return table


class TextLayout:
    """A template such as `{client} - {_*} [{time}] "{request}" {status}`.

    `{role}` ends at the first byte of the text after it, `{role*}` only where all that text follows, and
    `{role1}` holds one such byte itself. `{_}` is any field, and `{list}` any list.
    Fields after the last essential one are optional.
    A template may end with fields like `{role=key}`, which are found by their keys, in any order.
    With `any_quotes`, each value may have quotes although the template shows none, as in CSV.
    """

    def __init__(self, template: str, any_quotes: bool = False) -> None:
        pairs = _PAIRS.findall(template)
        template = _PAIRS.sub(" ", template).lstrip() if pairs else template
        template = re.sub(r"\{(?:status|client|host|method|url)\}$", r"\g<0> ", template)  # more fields may follow
        self._literals = bytearray()
        steps = self._positional_steps(template, any_quotes)
        roles = [step[scanner.ROLE] for step in steps] + [_ROLES[role] for role, _ in pairs]
        essential = _ESSENTIAL if fields.CLIENT in roles else _ESSENTIAL | {fields.FORWARDED, fields.CLOUDFLARE}
        steps += [[_ROLES[role], scanner.KEYED, *self._literal(f"{key}="), 0, True, True] for role, key in pairs]
        roles = [step[scanner.ROLE] for step in steps]
        self._required = max((n + 1 for n, role in enumerate(roles) if role in essential), default=1)
        wanted = max((n + 1 for n, role in enumerate(roles) if role != fields.IGNORED), default=1)
        for number, step in enumerate(steps, 1):
            step.append(scanner.MISFIT if number < self._required else scanner.DONE)
        self._steps = np.array(steps[:wanted], np.int64)
        self._bytes = padded(bytes(self._literals))

    def _positional_steps(self, template: str, any_quotes: bool) -> list[list[int]]:
        matches = list(_FIELD.finditer(template))
        starts = [match.start() for match in matches] + [len(template)]
        steps: list[list[int]] = []
        if starts[0]:
            steps.append([fields.IGNORED, scanner.NOTHING, *self._literal(template[: starts[0]]), 0, False, False])
        for match, following in zip(matches, starts[1:], strict=True):
            role, literal = _ROLES[match[2]], template[match.end() : following]
            shape, stops = _shape_of(match, literal, template[following:])
            is_spare = role != fields.IGNORED and any(step[scanner.ROLE] == role for step in steps)
            steps.append([role, shape, *self._literal(literal), stops, is_spare, any_quotes])
        return steps

    def _literal(self, text: str) -> tuple[int, int]:
        start = len(self._literals)
        self._literals += re.sub(" +", " ", text).encode() + b"\n"  # no line holds one: it ends a last field
        return start, len(self._literals) - 1

    def locate(self, text: Array, lines: Array, rows: Array, spans: Array) -> Array:
        """Fills the spans, and returns the rows that fit."""
        rows, scratch = rows.copy(), np.empty((3, scanner.BLOCK), np.int64)
        layout = self._steps, self._bytes, self._required
        return rows[: scanner.locate_fields(text, lines, rows, *layout, scratch, spans)]


def _shape_of(field: re.Match[str], literal: str, rest: str) -> tuple[int, int]:
    """How a field's end is found, and the number of separators that this passes."""
    quote, name, is_text, stops = field.groups()
    if quote:
        return scanner.QUOTED, 0
    if not is_text:
        return (scanner.LIST if name in _LISTS else scanner.WORD), int(stops or 0)
    if name == "agent" and literal in _IN_AGENTS and rest.startswith("{"):
        in_times = sum(int(later[4] or 0) for later in _FIELD.finditer(rest)) if literal == " " else 0
        outside = re.sub(" +", " ", re.sub(r'"[^"]*"|\[[^]]*\]', "x", rest.rstrip()))
        return scanner.FROM_END, outside.count(literal[0]) + in_times
    return scanner.BEFORE_QUOTE if rest.startswith('"{') else scanner.TEXT, 0


class JsonLayout:
    """Key paths for each role, best first. A dot in a string goes into an object, or is part of the key.

    With a `prefix`, text stands before each object, and that template says where it holds the time.
    """

    def __init__(self, keys: Mapping[str, Iterable[KeyPath]], prefix: str = "") -> None:
        entries: dict[int, tuple[int, int]] = {}
        for role, paths in keys.items():
            for rank, path in enumerate(paths):
                for parts in ([path], path.split(".")) if isinstance(path, str) else [list(path)]:
                    key = 0
                    for part in map(str.encode, parts):
                        key = key_hash(padded(part), 0, len(part), key)
                    entries.setdefault(key, (_ROLES[role], rank))
        self._keys = key_table(entries)
        self._roles = np.array([entries.get(key, (0, 0)) for key in self._keys.tolist()], np.int64)
        self._is_prefixed = bool(prefix)
        self._time_layout = TextLayout(prefix) if "{time" in prefix else None

    def locate(self, text: Array, lines: Array, rows: Array, spans: Array) -> Array:
        if not self._time_layout:
            return self._locate_objects(text, lines, rows, spans)
        rows = self._time_layout.locate(text, lines, rows, spans)
        times = spans[rows, fields.TIME]
        found = self._locate_objects(text, lines, rows, spans)
        spans[rows, fields.TIME] = times
        return found

    def _locate_objects(self, text: Array, lines: Array, rows: Array, spans: Array) -> Array:
        rows = rows.copy()
        if self._is_prefixed:
            lines = lines.copy()
            skip_to_objects(text, lines, rows)
        scratch = np.zeros((2, max(fields.FIELDS, MAX_NESTING + 1)), np.int64)
        return rows[: locate_json(text, lines, rows, self._keys, self._roles, scratch, spans)]


text_layout = lru_cache(maxsize=256)(TextLayout)

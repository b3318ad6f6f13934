"""The lines of one chunk, as columns."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

import msgspec
import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import kernel
from streamgen.machine import SLACK, unsigned
from streamgen.parsing import fields, values
from streamgen.parsing.fields import BACKSLASH, DASH, NEWLINE, SPACE
from streamgen.parsing.line_ends import find_newlines, trim_lines
from streamgen.records.hits import MALFORMED
from streamgen.searching import find

MAX_LINES = 1 << 16  # in one chunk; bounds the columns when lines are very short
_STAGGER = 40  # rows
_WORTH_NOT_COPYING = 1 << 16  # bytes

_ESCAPE = re.compile(rb'\\(?:x([0-9a-fA-F]{2})|(["\\]))')
_ENCODED_TWICE = re.compile("%25(?=[0-9A-Fa-f]{2})")


@dataclass
class Lines:
    """Valid until the workspace that they came from is loaded again, or their chunk is overwritten."""

    text: Array  # perhaps the chunk itself, so it is only for reading: see `writable_text`
    size: int  # bytes of the chunk that the lines cover
    bounds: Array  # start, end, and start of the next
    spans: Array
    values: Array
    outcomes: Array
    copy_text: Callable[[], Array] | None = None  # while the text is the chunk itself
    host: str = ""  # that a setting gives to all of them

    def __len__(self) -> int:
        return len(self.bounds)

    def writable_text(self) -> Array:
        """With room for what is decoded."""
        if self.copy_text:
            self.text, self.copy_text = self.copy_text(), None
        return self.text

    def bytes_before(self, row: int) -> int:
        """Of the chunk."""
        if row == len(self):
            return self.size
        return int(self.bounds[row - 1, 2]) if row else 0

    def raw(self, row: int) -> bytes:
        return self.text[self.bounds[row, 0] : self.bounds[row, 1]].tobytes()

    def has_field(self, rows: Array, role: int) -> bool:
        """Whether any of the rows has it, if only as a blank."""
        return _has_field(self.spans, rows.copy(), role)

    def texts(self, rows: Array, role: int) -> list[str | None]:
        """A field of some rows, decoded; None where it is absent or blank."""
        if role != fields.TARGET and not self.has_field(rows, role):
            return [None] * len(rows)
        spans, quirks = self.spans[rows, role], self.values[values.QUIRKS, rows]
        is_coded = quirks & fields.W3C != 0
        joined = np.empty((spans[:, 1] - spans[:, 0]).clip(0).sum() + len(rows), np.uint8)
        size = _join_plain(self.text, spans, role == fields.AGENT, is_coded, joined)
        texts = [text or None for text in str(joined.data[:size], errors="surrogateescape").split("\n")[:-1]]
        for place in np.flatnonzero(is_coded & (spans[:, 1] > spans[:, 0])).tolist():
            start, end = spans[place].tolist()
            texts[place] = _decoded(self.text[start:end].tobytes(), int(quirks[place]), role)
        for place in np.flatnonzero(quirks & fields.BARE_PATH).tolist() if role == fields.TARGET else ():
            texts[place] = "/" + (texts[place] or "").removeprefix("/")
        return texts


@kernel
def _has_field(spans: Array, rows: Array, role: int) -> bool:
    found = False
    for row in rows:
        found |= spans[row, role, 0] >= 0
    return found


@kernel
def _join_plain(text: Array, spans: Array, is_agent: bool, is_coded: Array, joined: Array) -> int:
    """Copies the spans as lines of one text, which decodes much faster than each alone. Returns its size.

    The line is empty for a blank span, and for one that needs more decoding. Those are marked in `is_coded`.
    """
    size = 0
    for place in range(len(spans)):
        start, end = int(spans[place, 0]), int(spans[place, 1])
        length = max(end - start, 0)
        for offset in range(length):
            joined[unsigned(size + offset)] = text[unsigned(start + offset)]
        has_escape = find(text, start, end, BACKSLASH, NEWLINE) < end
        is_coded[place] |= has_escape or (is_agent and find(text, start, end, SPACE, SPACE) == end)
        if not is_coded[place] and not (length == 1 and text[start] == DASH):
            size += length
        joined[size] = NEWLINE
        size += 1
    return size


class Workspace:
    """Buffers that are used again for each chunk, so that they stay in the processor's cache."""

    def __init__(self, capacity: int = MAX_LINES) -> None:
        self._text = np.empty(0, np.uint8)
        self._bounds = np.empty((capacity, 3), np.int32)
        self._spans = np.empty((capacity, fields.FIELDS, 2), np.int32)
        # Columns that lie a power of two apart would compete for the same few places in the cache.
        self._values = np.empty((values.VALUE_COLUMNS, capacity + _STAGGER), np.int64)

    def load(self, chunk: bytes | memoryview, *, more_follows: bool = False) -> Lines:
        """Splits as much of the chunk as there is room for.

        If more follows, the last lines are left for next time. They give the slack that kernels need, so that a long
        chunk can be read where it lies.
        """
        text = np.frombuffer(chunk, np.uint8)
        copy_text: Callable[[], Array] | None = partial(self._copied, text)
        count, has_nuls = 0, False
        if more_follows and len(text) > _WORTH_NOT_COPYING and text.flags.writeable:
            count, has_nuls = find_newlines(text, len(text) - 2 * SLACK, self._bounds)
        if has_nuls or not count:
            text, copy_text = self._copied(text), None
            count, has_nuls = find_newlines(text, len(chunk) + 1, self._bounds)
        size = min(int(self._bounds[count - 1, 2]), len(chunk))
        bounds = self._bounds[: trim_lines(text, self._bounds[:count], has_nuls)]
        if len(bounds) and bounds[-1, 2] > size:  # by the newline that was added
            bounds[-1, 2] = size
        return Lines(
            text, size, bounds, self._spans, self._values, np.full(len(bounds), MALFORMED, np.uint8), copy_text
        )

    def _copied(self, chunk: Array) -> Array:
        """With a newline after it, which ends a last line that has none."""
        size = len(chunk)
        needed = fields.TEXT_PARTS * (size + 2 * SLACK)
        if len(self._text) < needed:
            self._text = np.zeros(needed + needed // 2, np.uint8)
        self._text[:size], self._text[size], self._text[size + 1 : size + SLACK] = chunk, NEWLINE, SPACE
        return self._text[:needed]


def _decoded(raw: bytes, quirks: int, role: int) -> str | None:
    if raw == b"-":
        return None
    text = _unescaped(raw, quirks) if b"\\" in raw else raw.decode(errors="surrogateescape")
    if quirks & fields.W3C and "%25" in text:  # CloudFront encodes what was encoded already
        text = _ENCODED_TWICE.sub("%", text)
    if role == fields.AGENT and " " not in text:
        if "%20" in text:
            return unquote(text)
        if quirks & fields.W3C or "+(" in text:
            return text.replace("+", " ")
    return text


def _unescaped(raw: bytes, quirks: int) -> str:
    if quirks & fields.JSON_ESCAPES:
        with suppress(ValueError):  # nginx without escape=json writes its usual escapes into JSON
            return msgspec.json.decode(b'"' + raw + b'"', type=str)
    if not quirks & fields.W3C:
        raw = _ESCAPE.sub(lambda match: match[2] or bytes([int(match[1], 16)]), raw)
    return raw.decode(errors="surrogateescape")

"""Turns text that is not one entry a line, oldest first, into text that is."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import kernel
from streamgen.parsing.fields import MAX_LINE, NEWLINE
from streamgen.parsing.formats import MESSAGE_KEYS
from streamgen.parsing.likeness import could_be_a_request

_BLOCK = 1 << 20
_LOOKED_AT = 512  # bytes of an opening
_ROWS_AT_ONCE = 1000
_QUOTE, _BACKSLASH, _OPEN, _CLOSE, _SPACE = b'"\\{} '
_DEPTH, _IN_STRING, _ESCAPED = range(3)
# After any byte-order mark: an array of objects, or an object that is printed over many lines.
_JSON_DOCUMENT = re.compile(rb'[\xef\xbb\xbf\xfe\xff]*\s*(?:\[\s*\{\s*"|\{\r?\n\s+")')
# An API's answer, whose first key has the list of entries. Cloud providers' tools print one for each page.
_LIST_KEYS = rb"(?i:events|records|results|rows|logs|entries|data)"
_WRAPPED = re.compile(rb'[\xef\xbb\xbf\xfe\xff]*\s*\{\s*"%b"\s*:\s*\[\s*\{' % _LIST_KEYS)
_WRAPPER_START = re.compile(rb'\n\{"%b":\[' % _LIST_KEYS)
_LONGEST_WRAPPER_START = 16
_LINE_OF_AN_ENTRY = re.compile(rb'[^\]\s] *\}\r?\n\{"')  # it ends in no list, so its first key just happens to be one
_DRAWN_TABLE = re.compile(rb"[^\n]* \| [^\n]*\n-{3,}\+-|\+-{3,}\+-")  # as psql and mysql print one
_DRAWN_BORDER = re.compile(rb" \|(?: |$)")
_LONE_RETURN = re.compile(rb"\r[^\r\n\0]")


def is_json_document(opening: bytes) -> bool:
    return bool(_JSON_DOCUMENT.match(_narrowed(opening))) or _is_wrapped(opening)


def _is_wrapped(opening: bytes) -> bool:
    return bool(_WRAPPED.match(_narrowed(opening))) and not _LINE_OF_AN_ENTRY.search(opening)


def _narrowed(opening: bytes) -> bytes:
    """Without its NULs, UTF-16 is plain text."""
    return opening[:_LOOKED_AT].replace(b"\0", b"")


def message_column(opening: bytes) -> int | None:
    """The column that holds whole log lines, if this is a log service's CSV export."""
    header, _, rest = opening.partition(b"\n")
    names = [name.strip('"\r\ufeff') for name in header.decode(errors="replace").split(",")]
    for column in (column for column, name in enumerate(names) if name in MESSAGE_KEYS):
        with suppress(csv.Error):
            rows = csv.reader(rest.decode(errors="replace").split("\n"))
            if any(could_be_a_request(row[column], False) for row in rows if len(row) > column):
                return column
    return None


def cells_of_column(lines: Iterable[bytes], column: int) -> Iterator[bytes]:
    """Each on a line, without the header's."""
    rows = csv.reader(line.decode("latin-1") for line in lines)  # which leaves every byte as it is
    cells = (row[column] + "\n" for row in islice(rows, 1, None) if len(row) > column)
    while block := "".join(islice(cells, _ROWS_AT_ONCE)):
        yield block.encode("latin-1")


def is_drawn_table(opening: bytes) -> bool:
    """Not a log that only begins with a banner, and nor a table of clicks, whose own reader copes with one."""
    if not _DRAWN_TABLE.match(opening):
        return False
    requests = [line for line in opening.decode(errors="replace").split("\n")[:-1] if could_be_a_request(line, True)]
    return bool(requests) and all(" | " in line for line in requests)


def rows_of_drawn_table(lines: Iterable[bytes]) -> Iterator[bytes]:
    """With tabs between the cells, and without the rules and the count of rows."""
    rows = (_DRAWN_BORDER.split(_without_frame(line.rstrip(b"\r\n"))) for line in lines)
    texts = (b"\t".join(map(bytes.strip, cells)) + b"\n" for cells in rows if len(cells) > 1)
    while block := b"".join(islice(texts, _ROWS_AT_ONCE)):
        yield block


def _without_frame(line: bytes) -> bytes:
    return line[1:-1] if line.startswith(b"|") else line


def ends_lines_with_return(opening: bytes) -> bool:
    return b"\r" in opening and len(_LONE_RETURN.findall(opening)) > 2 * opening.count(b"\n")


@kernel
def _copy_objects(text: Array, state: Array, lines: Array) -> int:
    """Without the spaces between values, or anything outside an object. `state` carries over to the next block."""
    depth, in_string, escaped = state[_DEPTH], state[_IN_STRING], state[_ESCAPED]
    size = 0
    for byte in text:
        if byte < _SPACE or (not in_string and (byte == _SPACE or (depth == 0 and byte != _OPEN))):
            continue
        lines[size] = byte
        size += 1
        if escaped:
            escaped = 0
        elif byte == _QUOTE:
            in_string = 1 - in_string
        elif in_string:
            escaped = int(byte == _BACKSLASH)
        elif byte == _OPEN:
            depth += 1
        elif byte == _CLOSE:
            depth -= 1
            if depth == 0:
                lines[size] = NEWLINE
                size += 1
    state[_DEPTH], state[_IN_STRING], state[_ESCAPED] = depth, in_string, escaped
    return size


def entries_of_document(blocks: Iterable[bytes], opening: bytes) -> Iterator[bytes]:
    """Each entry of a JSON text on a line."""
    lines = _object_lines(blocks)
    return _object_lines(_without_wrappers(lines)) if _is_wrapped(opening) else lines


def _without_wrappers(lines: Iterator[bytes]) -> Iterator[bytes]:
    """With the start of each line cut off, the objects in its list are the outermost."""
    held = b"\n"
    for block in lines:
        text = _WRAPPER_START.sub(b"", held + block)
        held = text[-_LONGEST_WRAPPER_START:]  # it may go on in the next block
        yield text[:-_LONGEST_WRAPPER_START]
    yield held


def _object_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Each outermost object of a JSON text on a line."""
    state = np.zeros(3, np.int64)
    for block in blocks:
        lines = np.empty(2 * len(block), np.uint8)
        yield lines[: _copy_objects(np.frombuffer(block, np.uint8), state, lines)].tobytes()


@kernel
def _reverse_lines(text: Array, lines: Array) -> None:
    start = 0
    for end in range(1, len(text) + 1):
        if text[end - 1] == NEWLINE:
            for position in range(start, end):
                lines[len(text) - end + position - start] = text[position]
            start = end


def last_line_first(file: io.BufferedReader, header: int) -> Iterator[bytes]:
    """A file's first `header` bytes, and then its other lines from the last to the first."""
    for offset in range(0, header, _BLOCK):
        yield file.read(min(_BLOCK, header - offset))
    unfinished = b"\n"  # the end of a line that starts in an earlier block
    for stop in range(file.seek(0, io.SEEK_END), header, -_BLOCK):
        start = file.seek(max(stop - _BLOCK, header))
        block = file.read(stop - start) + unfinished
        cut = block.index(b"\n") + 1 if start > header else 0
        unfinished = block[:cut][-2 * MAX_LINE :]  # enough to see that it is too long
        lines = np.empty(len(block) - cut, np.uint8)
        _reverse_lines(np.frombuffer(block, np.uint8)[cut:], lines)
        yield lines.tobytes().lstrip(b"\n")

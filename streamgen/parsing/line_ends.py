"""The kernels that cut text into lines, and clean those.

Each line has its bounds: where it starts, where it ends, and where the next starts.
"""

from streamgen.arrays import Array
from streamgen.compiled import called, kernel
from streamgen.machine import assume, lowest_bit, matches_at, prefetch, unsigned, word_at
from streamgen.parsing.fields import MAX_LINE, NEWLINE, OPEN_BRACKET, RETURN, SPACE, TAB
from streamgen.prefetching import AHEAD
from streamgen.searching import find

_WINDOW = 64  # bytes, one for each bit of a number
_BYTE_ORDER_MARK = 0xBFBBEF
_ESCAPE, _MARK_START, _LETTER_AT = b"\x1b\xef@"


@kernel
def find_newlines(text: Array, size: int, lines: Array) -> tuple[int, bool]:
    """Notes where each next line starts, until `lines` is full. Returns their count, and whether it saw a NUL."""
    assume(lines.shape[1] == 3)
    count = nuls = window = 0
    while window < size and count < len(lines):
        newlines = matches_at(text, window, NEWLINE)
        prefetch(text, window + AHEAD * _WINDOW, 1)
        nuls += matches_at(text, window, 0) != 0
        # Whether a window has a newline cannot be predicted, so the first is written in any case.
        lines[unsigned(count), 2] = window + lowest_bit(newlines) + 1
        count += newlines != 0
        newlines &= newlines - 1
        while newlines and count < len(lines):
            lines[unsigned(count), 2] = window + lowest_bit(newlines) + 1
            count += 1
            newlines &= newlines - 1
        window += _WINDOW
    while count and lines[count - 1, 2] > size:  # the last window reaches further
        count -= 1
    return count, nuls != 0


@called
def _drop_nuls(text: Array, start: int, end: int) -> int:
    kept = find(text, start, end, 0, 0)
    for position in range(kept, end):
        text[kept] = text[position]
        kept += text[position] != 0
    return kept


@called
def _trimmed(text: Array, start: int, end: int) -> tuple[int, int]:
    if end - start >= 3 and word_at(text, start) & 0xFFFFFF == _BYTE_ORDER_MARK:
        start += 3
    elif end - start >= 2 and text[start] >= 0xFE and text[start + 1] >= 0xFE:
        start += 2  # UTF-16's mark. Without its NULs, such a log is plain text.
    while end > start and (text[end - 1] == RETURN or text[end - 1] == SPACE or text[end - 1] == TAB):
        end -= 1
    while start < end and (text[start] == SPACE or text[start] == TAB):
        start += 1
    return start, end


@kernel
def trim_lines(text: Array, lines: Array, has_nuls: bool) -> int:
    """Completes the bounds, and moves the lines that are not blank to the front. Returns their count.

    A line over the limit is given no bytes, so that no format reads it.
    """
    assume(lines.shape[1] == 3)
    count = following = 0
    for row in range(len(lines)):
        start, following = following, int(lines[row, 2])
        end = _drop_nuls(text, start, following - 1) if has_nuls else following - 1
        if start == end or not SPACE < text[unsigned(start)] < _MARK_START or text[unsigned(end - 1)] <= SPACE:
            start, end = _trimmed(text, start, end)
        if start < end:
            line = unsigned(count)
            lines[line, 0], lines[line, 1], lines[line, 2] = start, end if end - start <= MAX_LINE else start, following
            count += 1
    return count


@kernel
def drop_marks(text: Array, lines: Array) -> None:
    """Takes a terminal's colour codes and byte-order marks out of the lines."""
    for row in range(len(lines)):
        end = int(lines[row, 1])
        kept = position = find(text, int(lines[row, 0]), end, _ESCAPE, _MARK_START)
        while position < end:
            if text[position] == _ESCAPE and position + 1 < end and text[position + 1] == OPEN_BRACKET:
                position += 2
                while position < end and text[position] < _LETTER_AT:
                    position += 1
                position += 1
            elif end - position >= 3 and word_at(text, position) & 0xFFFFFF == _BYTE_ORDER_MARK:
                position += 3
            else:
                text[kept] = text[position]
                kept += 1
                position += 1
        lines[row, 1] = kept

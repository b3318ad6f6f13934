"""The kernels that find the fields in a line of any text format."""

from streamgen.arrays import Array
from streamgen.compiled import called, inlined, kernel
from streamgen.machine import NARROW, WIDE, assume, narrow_search, prefetch, unsigned, wide_search, word_at
from streamgen.parsing.fields import (
    ABSENT,
    BACKSLASH,
    CLOSE_BRACKET,
    COMMA,
    DASH,
    FIELDS,
    NULLS,
    OPEN_BRACKET,
    QUOTE,
    SEMICOLON,
    SPACE,
    SPANS_BYTES,
    TAB,
)
from streamgen.searching import find, find_far

# A step of a layout reads one field and the literal text after it.
ROLE, SHAPE, LITERAL_START, LITERAL_END, INNER_STOPS, IS_SPARE, MAY_BE_QUOTED = range(7)  # a spare fills a blank role
AT_END = 7  # what becomes of a line that ends with this field: DONE or MISFIT
# Shapes: where a field ends.
WORD = 0  # at the literal's first byte
LIST = 1  # likewise, unless a comma or a semicolon comes just before
TEXT = 2  # where the whole literal follows
BEFORE_QUOTE = 3  # where the whole literal and a quote follow
QUOTED = 4  # at its closing quote
NOTHING = 5  # where it starts
FROM_END = 6  # at the literal's first byte, of which INNER_STOPS more are to follow
KEYED = 7  # it is the value after the literal, which is a key, wherever that stands; or it is absent

BLOCK = 64  # lines
DONE, MISFIT = -1, -2  # in place of a position in a line
USUAL_LINE = 256  # bytes
_BLANKS = tuple(int.from_bytes(word.encode(), "little") for word in ("-", *NULLS))
_LONGEST_BLANK = max(map(len, NULLS))
_FETCHED = 8  # lines of the next block, during each step
_FETCHED_TEXT, _FETCHED_SPANS = _FETCHED * USUAL_LINE, _FETCHED * SPANS_BYTES


@inlined
def is_blank(text: Array, start: int, end: int) -> bool:
    if end - start > _LONGEST_BLANK or end <= start:
        return end <= start
    return word_at(text, start) & ~(-1 << 8 * (end - start)) in _BLANKS


@inlined
def clear_spans(spans: Array, row: int) -> None:
    assume(spans.shape[1] == FIELDS and spans.shape[2] == 2 and row >= 0)
    for role in range(FIELDS):
        spans[row, role, 0] = spans[row, role, 1] = ABSENT


@inlined
def _after_literal(text: Array, position: int, end: int, literals: Array, first: int, last: int) -> int:
    """Where the literal ends if it stands at `position`, else -1. Its spaces match any run of them."""
    for index in range(first, last):
        if position >= end:
            return -1
        wanted = literals[index]
        if text[position] != wanted and not (wanted == SPACE and text[position] == TAB):
            if wanted == SPACE and index > first and text[position] == QUOTE and text[position - 1] == COMMA:
                continue  # CSV with a space after each comma can have none before a quote
            return -1
        position += 1
        while wanted == SPACE and position < end and text[position] == SPACE:
            position += 1
    return position


@inlined
def closing_quote(text: Array, position: int, end: int) -> int:
    while True:
        position = find(text, position, end, QUOTE, BACKSLASH)
        if position >= end or text[position] == QUOTE:
            return position
        position += 2


@inlined
def _quoted_field(text: Array, position: int, end: int, stop: int, also: int, is_last: bool) -> tuple[int, int, int]:
    """Where the field starts and ends, and where the text after it starts; -1 if there is none."""
    if text[position] != QUOTE:
        return (position, position + 1, position + 1) if text[position] == DASH else (-1, -1, -1)
    finish = closing_quote(text, position + 1, end)
    while not is_last and finish + 1 < end and stop != text[finish + 1] != also:
        is_doubled = text[finish + 1] == QUOTE and stop != SPACE  # as CSV escapes it; else it was not escaped
        finish = closing_quote(text, finish + 1 + is_doubled, end)
    return position + 1, finish, finish + 1


@called
def _stop_from_end(text: Array, start: int, end: int, stop: int, later_stops: int) -> int:
    """Where a field ends that may hold its own separator, as an agent without quotes does."""
    in_quotes = in_brackets = False
    for position in range(end - 1, start - 1, -1):
        if text[position] == QUOTE and text[position - 1] != BACKSLASH:
            in_quotes = not in_quotes
        elif not in_quotes and text[position] in (OPEN_BRACKET, CLOSE_BRACKET):
            in_brackets = text[position] == CLOSE_BRACKET
        elif text[position] == stop and not in_quotes and not in_brackets:
            if stop == SPACE and (text[position - 1] == SPACE or text[position - 1] == COMMA):
                continue  # padding, or a list
            if later_stops == 0:
                return position
            later_stops -= 1
    return find(text, start, end, stop, stop)


@called
def _keyed_value(text: Array, position: int, end: int, literals: Array, first: int, last: int) -> tuple[int, int, int]:
    """Where the key's value starts and ends, and where the next pair starts; -1 if no pair has the key."""
    while position < end:
        start = _after_literal(text, position, end, literals, first, last)
        finish = find(text, position, end, SPACE, QUOTE)
        while finish < end and text[finish] == QUOTE:
            finish = find(text, closing_quote(text, finish + 1, end) + 1, end, SPACE, QUOTE)
        if start >= 0:
            quotes = int(finish - start >= 2 and text[start] == QUOTE)
            return start + quotes, finish - quotes, finish + 1
        position = finish + 1
    return -1, -1, -1


@called
def _locate_keyed(
    text: Array, lines: Array, block: Array, step: Array, literals: Array, places: Array, spans: Array
) -> None:
    """Pairs mostly keep their order, so the search starts after the last one that was found."""
    role, first, last = step[ROLE], step[LITERAL_START], step[LITERAL_END]
    for index in range(len(block)):
        row, position = block[index], places[index]
        if position < 0 or not is_blank(text, spans[row, role, 0], spans[row, role, 1]):
            continue
        line_start, line_end = int(lines[row, 0]), int(lines[row, 1])
        start, finish, after = _keyed_value(text, position, line_end, literals, first, last)
        if start < 0:
            start, finish, after = _keyed_value(text, line_start, min(position, line_end), literals, first, last)
        if start >= 0:
            places[index] = after
            spans[row, role, 0] = start
            spans[row, role, 1] = finish


@called
def _take_quoted_step(
    text: Array, step: Array, literal: int, places: Array, ends: Array, block: Array, spans: Array, others: Array
) -> int:
    assume(spans.shape[1] == FIELDS and spans.shape[2] == 2)
    role, size, at_end = unsigned(step[ROLE]), 1 + step[LITERAL_END] - step[LITERAL_START], step[AT_END]
    closing, mask, count = literal << 8 | QUOTE, ~(-256 << 8 * (size - 1)), 0
    for index in range(len(block)):
        position, end = places[index], ends[index]
        if position < 0:
            continue
        finish = position + 1 + wide_search(text, position + 1, QUOTE, QUOTE)
        if finish == position + 1 + WIDE:
            finish = find_far(text, finish, end, QUOTE, QUOTE)
        after = finish + size
        is_followed = after < end and (word_at(text, finish) ^ closing) & mask == 0 and text[unsigned(after)] != SPACE
        is_last = not is_followed and finish + 1 == end and text[unsigned(finish)] == QUOTE
        is_quoted = (is_followed or is_last) and text[position] == QUOTE
        if is_quoted and text[unsigned(finish - 1)] != BACKSLASH:  # else the quote may be an escaped one
            row = unsigned(block[index])
            spans[row, role, 0], spans[row, role, 1] = position + 1, finish
            places[index] = after if is_followed else at_end
        else:
            others[unsigned(count)] = index
            count += 1
    return count


@inlined
def _may_go_on(text: Array, start: int, finish: int) -> bool:
    """Whether a field may reach past its first separator, as a list does and a value in quotes."""
    return text[start] == QUOTE or (finish > start and text[unsigned(finish - 1)] in (COMMA, SEMICOLON))


@inlined
def _take_bare_step(
    text: Array,
    step: Array,
    literal: int,
    places: Array,
    ends: Array,
    block: Array,
    spans: Array,
    others: Array,
    is_wary: bool,
) -> int:
    assume(spans.shape[1] == FIELDS and spans.shape[2] == 2)
    role, size = unsigned(step[ROLE]), step[LITERAL_END] - step[LITERAL_START]
    stop, mask, count = literal & 0xFF, ~(-1 << 8 * size), 0
    also = TAB if stop == SPACE else stop
    for index in range(len(block)):
        position, end = places[index], ends[index]
        if position < 0:
            continue
        finish = position + narrow_search(text, position, stop, also)
        if finish == position + NARROW:
            finish = find_far(text, finish, end, stop, also)
        after = finish + size
        if (
            after < end
            and (word_at(text, finish) ^ literal) & mask == 0
            and text[unsigned(after)] != SPACE
            and not (is_wary and _may_go_on(text, position, finish))
        ):
            row = unsigned(block[index])
            spans[row, role, 0], spans[row, role, 1] = position, finish
            places[index] = after
        else:
            others[unsigned(count)] = index
            count += 1
    return count


@called
def _take_plain_step(
    text: Array, step: Array, literals: Array, places: Array, ends: Array, block: Array, spans: Array, others: Array
) -> int:
    """Nearly always a field ends at its first separator, and the literal follows byte for byte.

    Takes the step for those lines, lists the `others` that are still being read, and returns their count.
    """
    literal = word_at(literals, step[LITERAL_START])
    is_plain = 0 < step[LITERAL_END] - step[LITERAL_START] < 8 and not step[INNER_STOPS] and not step[IS_SPARE]
    if is_plain and step[SHAPE] == QUOTED:
        return _take_quoted_step(text, step, literal, places, ends, block, spans, others)
    if is_plain and step[SHAPE] in (WORD, LIST, TEXT):
        # With a constant, each call compiles to a loop of its own, and the usual one is shorter.
        if step[SHAPE] == LIST or step[MAY_BE_QUOTED]:
            return _take_bare_step(text, step, literal, places, ends, block, spans, others, is_wary=True)
        return _take_bare_step(text, step, literal, places, ends, block, spans, others, is_wary=False)
    count = 0
    for index in range(len(block)):
        others[unsigned(count)] = index
        count += places[index] >= 0
    return count


@inlined
def _fetch_from_next_block(text: Array, spans: Array, last_row: int, last_end: int, step: int) -> None:
    if step * _FETCHED < BLOCK:
        prefetch(text, last_end + step * _FETCHED_TEXT, _FETCHED_TEXT)
        prefetch(spans, last_row + 1 + step * _FETCHED, _FETCHED_SPANS)


@kernel
def locate_fields(
    text: Array,
    lines: Array,
    rows: Array,
    steps: Array,
    literals: Array,
    required: int,
    scratch: Array,
    spans: Array,
) -> int:
    """Fills the rows' spans. Rows that pass the `required` steps move to the front; returns their count.

    Each step is taken for a block of lines at once. Within a line every search waits for the one before it, but
    the processor can overlap those of different lines.
    """
    assume(lines.shape[1] == 3)
    found, places, ends, others = 0, scratch[0], scratch[1], scratch[2]
    for block_start in range(0, len(rows), BLOCK):
        block = rows[block_start : block_start + BLOCK]
        for index in range(len(block)):
            places[index], ends[index] = lines[unsigned(block[index]), 0], lines[unsigned(block[index]), 1]
            clear_spans(spans, block[index])
        for step in range(len(steps)):
            _fetch_from_next_block(text, spans, block[-1], ends[len(block) - 1], step)
            role, shape = steps[step, ROLE], steps[step, SHAPE]
            first, last = steps[step, LITERAL_START], steps[step, LITERAL_END]
            if shape == KEYED:
                _locate_keyed(text, lines, block, steps[step], literals, places, spans)
                continue
            stop, is_spare, may_be_quoted = literals[first], steps[step, IS_SPARE], steps[step, MAY_BE_QUOTED]
            also = TAB if stop == SPACE else stop
            count = _take_plain_step(text, steps[step], literals, places, ends, block, spans, others)
            for index in others[:count]:
                row, position, end = block[index], places[index], ends[index]
                start = finish = position
                if position >= end:
                    if position > end or not may_be_quoted:  # else it is the empty last cell of a row
                        start = -1
                    position = -1
                elif shape == QUOTED or (may_be_quoted and text[position] == QUOTE):
                    start, finish, position = _quoted_field(text, position, end, stop, also, first == last)
                    if start >= 0:
                        position = _after_literal(text, position, end, literals, first, last)
                elif shape == FROM_END:
                    finish = _stop_from_end(text, start, end, stop, steps[step, INNER_STOPS])
                    position = _after_literal(text, finish, end, literals, first, last)
                else:
                    inner = steps[step, INNER_STOPS]
                    while True:
                        if shape != NOTHING:
                            finish = find(text, finish, end, stop, also)
                        position = _after_literal(text, finish, end, literals, first, last)
                        if finish == end or not (
                            inner > 0
                            or (shape == LIST and finish > start and text[finish - 1] in (COMMA, SEMICOLON))
                            or (shape == TEXT and position < 0)
                            or (shape == BEFORE_QUOTE and (position < 0 or text[position] != QUOTE))
                        ):
                            break
                        inner -= 1
                        finish = max(finish + 1, position)
                if start < 0:
                    places[index] = MISFIT if step < required else DONE
                    continue
                places[index] = position if position >= 0 else steps[step, AT_END]
                if is_spare and not is_blank(text, spans[row, role, 0], spans[row, role, 1]):
                    continue
                spans[row, role, 0] = start
                spans[row, role, 1] = finish
        for index in range(len(block)):
            if places[index] != MISFIT:
                rows[unsigned(found)] = block[index]
                found += 1
    return found

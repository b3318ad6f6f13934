"""The kernel that gives a time without a zone, as HAProxy writes it, the zone of the syslog line around it."""

from streamgen.arrays import Array
from streamgen.compiled import inlined, kernel
from streamgen.parsing import values
from streamgen.parsing.fields import ABSENT, COLON, SPACE
from streamgen.parsing.times import read_time, read_zone
from streamgen.records.hits import NO_TIME
from streamgen.searching import find

_PRIORITY_START, _PRIORITY_END = b"<>"
_ZONE_LENGTH, _MINUTES_LENGTH = len("+0200"), len(":00")


@inlined
def _stamp(text: Array, start: int, end: int) -> tuple[int, int]:
    """The span of the line's first word, after any `<134>` or `<134>1 `."""
    if text[start] == _PRIORITY_START:
        start = find(text, start, end, _PRIORITY_END, _PRIORITY_END) + 1
        start += 2 * (text[start + 1] == SPACE)
    return start, find(text, start, end, SPACE, SPACE)


@kernel
def lend_zones(text: Array, lines: Array, rows: Array, columns: Array) -> None:
    for row in rows:
        start, end = _stamp(text, int(lines[row, 0]), int(lines[row, 1]))
        logged_at, is_zoned = read_time(text, start, end, ABSENT, ABSENT, 0)
        if logged_at == NO_TIME or not is_zoned:
            continue
        zone_start = end - _ZONE_LENGTH - (text[end - _MINUTES_LENGTH] == COLON)
        offset, time = read_zone(text, zone_start, end)[0], columns[values.TIME, row]
        # A program in a container may keep UTC, whatever its host's syslog does.
        if offset != NO_TIME and abs(time - offset - logged_at) < abs(time - logged_at):
            columns[values.TIME, row] = time - offset
            columns[values.QUIRKS, row] &= ~values.ZONELESS

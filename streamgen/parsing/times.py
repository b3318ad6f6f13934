"""Reads a time in any of the shapes that servers write, by its shape alone."""

import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import called, inlined
from streamgen.machine import word_at
from streamgen.parsing.fields import (
    COLON,
    COMMA,
    DASH,
    DAY_FIRST,
    DOT,
    MONTH_FIRST,
    NINE,
    OPEN_BRACKET,
    PLUS,
    SPACE,
    ZERO,
)
from streamgen.records.hits import NO_TIME
from streamgen.searching import find

_MONTHS = np.array(
    [int.from_bytes(name, "little") for name in b"jan feb mar apr may jun jul aug sep oct nov dec".split()]
)
_MONTH_DAYS = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_LOWER_A, _LOWER_Z, _LOWER_U, _LOWER_G = b"azug"
_AM, _PM = (int.from_bytes(half, "little") for half in (b"am", b"pm"))
_LONGEST = 80  # bytes of a time
_COMPACT_DIGITS = len("20250310120000")  # no count since 1970 has so many


@called
def number_at(text: Array, start: int, digits: int) -> int:
    """The number that has this many digits there, or -1."""
    value = 0
    for position in range(start, start + digits):
        if not ZERO <= text[position] <= NINE:
            return -1
        value = value * 10 + text[position] - ZERO
    return value


@inlined
def _days(year: int, month: int, day: int) -> int:
    """Days since 1970, or NO_TIME for a date that does not exist."""
    if year < 0 or not 1 <= month <= 12:
        return NO_TIME
    leap = month == 2 and year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if not 1 <= day <= _MONTH_DAYS[month - 1] + leap:
        return NO_TIME
    year -= month <= 2  # a year that starts in March ends with its leap day
    day_of_year = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    return year * 365 + year // 4 - year // 100 + year // 400 + day_of_year - 719_468


@inlined
def _month_at(text: Array, position: int) -> int:
    name = word_at(text, position) & 0xFFFFFF | 0x202020
    for month in range(12):
        if _MONTHS[month] == name:
            return month + 1
    return -1


@inlined
def _date(text: Array, start: int, end: int) -> tuple[int, int]:
    """2025-03-10 or 10/Mar/2025, as days and the position after it."""
    if end - start >= 10 and not ZERO <= text[start + 4] <= NINE and ZERO <= text[start + 3] <= NINE:
        year, month, day = number_at(text, start, 4), number_at(text, start + 5, 2), number_at(text, start + 8, 2)
        return _days(year, month, day), start + 10
    if end - start >= 11:
        return _days(number_at(text, start + 7, 4), _month_at(text, start + 3), number_at(text, start, 2)), start + 11
    return NO_TIME, start


@inlined
def _is_letter(byte: int) -> bool:
    return _LOWER_A <= byte | 0x20 <= _LOWER_Z


@inlined
def _after_digits(text: Array, position: int, end: int) -> int:
    while position < end and ZERO <= text[position] <= NINE:
        position += 1
    return position


@called
def _written_date(text: Array, position: int, end: int, order: int) -> int:
    """The days of a date such as Tue, 4 Mar 2025 or 3/4/25. A clock in it is passed over, as in Mar 4 12:00:00 2025."""
    month = year = first = second = -1
    while position < end and (year < 0 or first < 0 or max(month, second) < 0):
        stop = _after_digits(text, position, end)
        if _is_letter(text[position]):
            month = max(month, _month_at(text, position) if end - position >= 3 else -1)
            while stop < end and _is_letter(text[stop]):
                stop += 1
        elif 1 <= stop - position <= 2 and stop < end and text[stop] == COLON:
            stop = find(text, stop, end, SPACE, SPACE)
        elif stop - position == 4 and year < 0:
            year = number_at(text, position, 4)
            order = MONTH_FIRST if first < 0 else order
        elif stop - position > 2:
            return NO_TIME
        elif stop > position:
            number = number_at(text, position, stop - position)
            if first < 0:
                first = number
            elif max(month, second) < 0:
                second = number
            else:
                year = 2000 + number
        position = max(stop, position + 1)
    if month > 0:
        return _days(year, month, first)
    if order & DAY_FIRST:
        return _days(year, second, first)
    return _days(year, first, second) if order & MONTH_FIRST else NO_TIME


@called
def _clock_start(text: Array, start: int, end: int) -> int:
    """Where the first h:mm:ss or hh:mm:ss starts, or `end`."""
    for position in range(start, end - 6):
        digits = _after_digits(text, position, end) - position
        is_first_digit = position == start or not ZERO <= text[position - 1] <= NINE
        if is_first_digit and 1 <= digits <= 2 and text[position + digits] == text[position + digits + 3] == COLON:
            return position
    return end


@called
def _compact_time(text: Array, start: int, end: int) -> tuple[int, bool]:
    """A time like 20250310120000, as `read_time` gives it."""
    days = _days(number_at(text, start, 4), number_at(text, start + 4, 2), number_at(text, start + 6, 2))
    hour, minute = number_at(text, start + 8, 2), number_at(text, start + 10, 2)
    second = number_at(text, start + 12, 2)
    offset, is_zoned = read_zone(text, start + _COMPACT_DIGITS, end)
    if days == NO_TIME or offset == NO_TIME or hour >= 24 or minute >= 60 or second > 60:
        return NO_TIME, True
    return days * 86_400 + hour * 3600 + minute * 60 + second - offset, is_zoned


@called
def read_time(text: Array, start: int, end: int, date_start: int, date_end: int, order: int) -> tuple[int, bool]:
    """Seconds since 1970 or NO_TIME, and whether the zone is known. The date may be a field of its own.

    `order` may have the bit DAY_FIRST or MONTH_FIRST, without which 03/10/2025 is no date.
    """
    if end - start > 2 and text[start] == OPEN_BRACKET:  # Apache's %t, as a JSON value
        start, end = start + 1, end - 1
    if end - start > _LONGEST:
        return NO_TIME, True
    if end - start >= 9 and number_at(text, start, 9) >= 0:  # seconds, or thousandths and finer
        digits = _after_digits(text, start, end) - start
        if digits == _COMPACT_DIGITS:
            return _compact_time(text, start, end)
        whole = 9 + digits % 3
        return (number_at(text, start, whole) if whole <= 10 and digits <= 19 else NO_TIME), True
    if date_start < 0 or end - start < 3 or (text[start + 1] != COLON and text[start + 2] != COLON):
        date_start, date_end = start, end
    days, position = _date(text, date_start, date_end)
    if days == NO_TIME:
        days, position = _written_date(text, date_start, min(date_end, date_start + _LONGEST), order), start
    position = _clock_start(text, position if date_start == start else start, end)
    if days == NO_TIME or position == end:
        return NO_TIME, True
    colon = _after_digits(text, position, end)
    hour = number_at(text, position, colon - position)
    minute, second = number_at(text, colon + 1, 2), number_at(text, colon + 4, 2)
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second <= 60 and colon + 6 <= end):
        return NO_TIME, True
    position = colon + 6
    if position < end and (text[position] == DOT or text[position] == COMMA):
        position = _after_digits(text, position + 1, end)
    if position < end and text[position] == SPACE:
        position += 1
    half = word_at(text, position) & 0xFFFF | 0x2020 if end - position >= 2 else 0
    if half in (_AM, _PM):
        hour, position = hour % 12 + 12 * (half == _PM), position + 3
    offset, is_zoned = read_zone(text, position, end)
    if offset == NO_TIME:
        return NO_TIME, True
    return days * 86_400 + hour * 3600 + minute * 60 + second - offset, is_zoned


@inlined
def read_zone(text: Array, position: int, end: int) -> tuple[int, bool]:
    """Seconds east of Greenwich or NO_TIME, and whether a zone is named at all."""
    if position >= end:
        return 0, False
    lower = text[position] | 0x20
    if lower in (_LOWER_U, _LOWER_G) and end - position > 4 and text[position + 3] != SPACE:  # GMT+0200
        position += 3
    sign = text[position]
    if sign != PLUS and sign != DASH:
        return 0, lower in (_LOWER_Z, _LOWER_U, _LOWER_G)  # Z, UTC or GMT
    hour = number_at(text, position + 1, 2) if end - position >= 3 else -1
    position += 4 if position + 3 < end and text[position + 3] == COLON else 3
    minute = number_at(text, position, 2) if end - position >= 2 else 0
    if not (0 <= hour < 24 and 0 <= minute < 60):
        return NO_TIME, True
    return (hour * 3600 + minute * 60) * (1 if sign == PLUS else -1), True

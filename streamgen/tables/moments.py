"""A table's times, however they are written, as microseconds since 1970."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamgen.arrays import Array
from streamgen.errors import UsageError
from streamgen.parsing.zones import in_utc
from streamgen.records.hits import NO_TIME
from streamgen.sessions.dating import EARLIEST, LATEST
from streamgen.settings import Settings
from streamgen.sources.nesting import Arrow, as_text
from streamgen.tables.roles import MIDNIGHT
from streamgen.text import DAY, HOUR, MINUTE, printable

SECOND = 10**6

_WRITTEN = (
    r"(?i)^\[?(?:(?P<date>.*?\d\.?)(?:[T:_]|,?\s+(?:at\s|-\s)?))??"
    r"(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d+))?)?"
    r"[\s\x{202f}\x{a0}]*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<utc>Z|UTC|GMT)?"
    r"\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?:\s*\(.*\)|\s+[A-Z]{2,5})?\]?$"
)
_DOTTED_CLOCK = r"^(\S+\d)[ T-](\d\d?)\.(\d\d)\.(\d\d)"  # after a date, as Oracle and Db2 write it
# As `ctime` and `date` write it: Mon Mar 10 09:00:00 UTC 2025.
_YEAR_AFTER_CLOCK = r"^((?:[A-Za-z]{3},? )?[A-Za-z]{3} +\d\d?) (\d\d?:\d\d.*) (\d{4})$"
_YEAR_LAST = re.compile(r"(\d\d?)([-./]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST = re.compile(r"(\d{4})[-./]? ?(\d\d?)[-./]? ?(\d\d?)\.?")
_CLOCK = re.compile(r"\d:\d\d")  # one that is left in a date could not be read, and must not pass for midnight
_EPOCH = date(1970, 1, 1)
_SPREADSHEET_EPOCH = 25_569  # 1970, in the days that a spreadsheet counts
_UNITS = (SECOND, 1000, 1, 0.001)  # of a count since 1970, in microseconds


def date_order(texts: Iterable[Arrow], column: str, option: Callable[[str, str], str]) -> str:
    """Looks along a column until a date shows whether its day or its month comes first."""
    example = ""
    for values in texts:
        for text in pc.utf8_slice_codeunits(as_text(values), 0, 10).unique().to_pylist():
            if match := _YEAR_LAST.match(text):
                first, second = int(match[1]), int(match[3])
                if first > 12 or second > 12 or match[2] == ".":  # nobody who writes dots puts the month first
                    return "mdy" if second > 12 else "dmy"
                example = example or (match[0] if first != second else "")
    if example:
        raise UsageError(
            f"In the column {printable(column)}, {example} could have its day or its month first, and no other date "
            f"tells. Give {option('date_order', 'dmy')} or {option('date_order', 'mdy')}."
        )
    return "dmy"


class Moments:
    """`find_order` is asked only if a date needs it."""

    def __init__(self, settings: Settings, find_order: Callable[[], str]) -> None:
        self._settings, self._find_order = settings, find_order
        self._order: str = settings.date_order
        self._day_of = lru_cache(100_000)(self._day)

    def of(self, columns: list[Arrow]) -> Array:
        """NO_TIME where there is none that can be read."""
        micros, is_local = self.as_written(columns)
        is_valid = (micros >= EARLIEST * SECOND) & (micros < LATEST * SECOND)
        if self._settings.timezone != "UTC" and len(local := np.flatnonzero(is_valid & is_local)):
            walls, index = np.unique(micros[local] // SECOND, return_inverse=True)
            micros = micros.copy()
            micros[local] += (in_utc(walls, self._settings.zone, NO_TIME) - walls)[index] * SECOND
        return micros if is_valid.all() else np.where(is_valid, micros, NO_TIME)

    def as_written(self, columns: list[Arrow]) -> tuple[Array, Array | bool]:
        """The times as if those without a zone were UTC, and which those are."""
        if len(columns) > 2:
            units = [pc.utf8_lpad(as_text(column), 2, "0") for column in columns]
            clock = [*units[3:], "00", "00", "00"][:3]
            columns = [pc.binary_join_element_wise(*units[:3], "-"), _joined(clock, ":", len(units[0]))]
        if len(columns) == 2:
            days = pc.replace_substring_regex(as_text(columns[0]), MIDNIGHT.pattern, "")
            return self._of_text(pc.binary_join_element_wise(days, as_text(columns[1]), " "))
        values, kind = columns[0], columns[0].type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            zone = getattr(kind, "tz", None)
            return _micros(values.cast(pa.timestamp("us", zone), safe=False)), not zone
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            return self._of_numbers(values)
        return self._of_text(as_text(values))

    def _of_numbers(self, values: Arrow) -> tuple[Array, Array]:
        """Their size tells their unit, as the web is younger than 1990."""
        numbers = values.cast(pa.float64(), safe=False).fill_null(0).to_numpy()
        micros = np.full(len(numbers), NO_TIME)
        for unit in _UNITS:
            fits = (numbers >= EARLIEST * SECOND / unit) & (numbers < LATEST * SECOND / unit)
            micros[fits] = (numbers[fits] * unit).round()
        is_serial = (numbers > _SPREADSHEET_EPOCH) & (numbers < _SPREADSHEET_EPOCH + LATEST / DAY)
        micros[is_serial] = ((numbers[is_serial] - _SPREADSHEET_EPOCH) * DAY).round() * SECOND
        is_local = is_serial
        for scale in (1, 10**4, 10**6):  # 20250331, and the same with minutes and with seconds
            if len(rows := np.flatnonzero((numbers >= 1990_0000 * scale) & (numbers < 2200_0000 * scale))):
                days, clock = np.divmod(numbers[rows].astype(np.int64) * (10**6 // scale), 10**6)
                seconds = clock // 10**4 * HOUR + clock // 100 % 100 * MINUTE + clock % 100
                micros[rows] = (self._days(pa.array(days).cast(pa.string())) * DAY + seconds) * SECOND
                is_local[rows] = True
        return micros, is_local

    def _of_text(self, text: Arrow) -> tuple[Array, Array | bool]:
        # A cast that fails is slow, so each is first tried on a few values.
        for kind in (pa.int64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
            with suppress(pa.ArrowInvalid):
                text[:16].cast(kind)
                return self.as_written([text.cast(kind)])
        text = pc.replace_substring_regex(text, _DOTTED_CLOCK, r"\1 \2:\3:\4", max_replacements=1)
        text = pc.replace_substring_regex(text, _YEAR_AFTER_CLOCK, r"\1 \3 \2", max_replacements=1)
        found = pc.extract_regex(text, _WRITTEN)
        parts = {field.name: as_text(part) for field, part in zip(found.type, found.flatten(), strict=True)}
        hour, half = _whole(parts["hour"]), pc.utf8_lower(parts["half"])
        hour = np.where(_is(half, ""), hour, hour % 12 + 12 * _is(half, "p"))
        offset = _whole(parts["hours"]) * HOUR + _whole(parts["minutes"]) * MINUTE
        offset = np.where(_is(parts["sign"], "-"), -offset, offset)
        seconds = hour * HOUR + _whole(parts["minute"]) * MINUTE + _whole(parts["second"]) - offset
        fraction = _whole(pc.utf8_slice_codeunits(pc.utf8_rpad(parts["fraction"], 6, "0"), 0, 6))
        is_number = pc.match_substring_regex(text, r"^\d+([.,]\d+)?$")
        days = self._days(pc.if_else(is_number, "", pc.if_else(found.is_valid(), parts["date"], text)))
        micros = (days * DAY + seconds) * SECOND + fraction
        is_local = _is(parts["utc"], "") & _is(parts["sign"], "")
        if len(rows := np.flatnonzero(is_number.to_numpy(zero_copy_only=False))):
            numbers = pc.replace_substring(text.take(rows), ",", ".").cast(pa.float64())
            micros[rows], is_local[rows] = self._of_numbers(numbers)
        return micros, is_local

    def _days(self, text: Arrow) -> Array:
        coded = text.dictionary_encode()
        days: Array = np.array(list(map(self._day_of, coded.dictionary.to_pylist())), np.int64)[coded.indices]
        return days

    def _day(self, text: str) -> int:
        """Since 1970, or 0."""
        try:
            if match := _YEAR_LAST.fullmatch(text):
                self._order = self._order or self._find_order()
                day, month = (match[1], match[3]) if self._order == "dmy" else (match[3], match[1])
                year = int(match[4]) if len(match[4]) == 4 else datetime.strptime(match[4], "%y").year
                return (date(year, int(month), int(day)) - _EPOCH).days
            if match := _YEAR_FIRST.fullmatch(text):
                return (date(*map(int, match.groups())) - _EPOCH).days
            if len(text) < 40 and re.search("[A-Za-z]{3}", text) and not _CLOCK.search(text):
                from dateutil.parser import parse

                named: datetime = parse(text, default=datetime(1970, 1, 1), ignoretz=True)
                return (named.date() - _EPOCH).days
        except (ValueError, OverflowError):
            pass
        return 0


def _joined(parts: list[Arrow], separator: str, rows: int) -> Arrow:
    columns = (pa.repeat(part, rows) if isinstance(part, str) else part for part in parts)
    return pc.binary_join_element_wise(*columns, separator)


def _micros(stamps: Arrow) -> Array:
    micros: Array = stamps.cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    return micros


def _whole(digits: Arrow) -> Array:
    numbers: Array = pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()
    return numbers


def _is(text: Arrow, value: str) -> Array:
    equal: Array = pc.equal(text, value).to_numpy(zero_copy_only=False)
    return equal

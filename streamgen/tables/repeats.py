"""Leaves out the rows that another file has too, or that a state has counted already, whichever export they come in.

A state keeps a trace of each of its newest rows, so among those the new ones are known exactly. Of an older hour it
keeps the number of rows and a few traces. Those show whether a table has that hour's rows or other ones, such as
another site's, but not which of them are new.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from streamgen.arrays import Array
from streamgen.errors import StreamgenError
from streamgen.records.hits import NO_TIME
from streamgen.settings import Settings, seconds
from streamgen.sources.identity import TableHour
from streamgen.sources.traces import packed, unpacked
from streamgen.tables.clicks import FILE_SHIFT, Clicks
from streamgen.tables.hitting import HitWriter
from streamgen.tables.lookup import mixed
from streamgen.tables.moments import SECOND
from streamgen.text import HOUR, iso

EXACT_ROWS = 250_000
_ENDS, _LOWEST = 2, 12  # the traces that stay: the first and the last row's, and a sample


def _thinned(hour: TableHour) -> TableHour:
    """With only a few of its traces, which makes it a thin hour."""
    traces = unpacked(hour.traces)
    if len(traces) <= _ENDS + _LOWEST:
        return hour
    kept = np.append(traces[[0, -1]], np.partition(traces, _LOWEST)[:_LOWEST])
    return hour._replace(traces=packed(kept))


def _repeats_before(traces: Array) -> Array:
    """For each, how many of the earlier ones are the same."""
    repeats = np.zeros(len(traces), np.int64)
    if (np.diff(np.sort(traces)) == 0).any():
        order = traces.argsort(kind="stable")
        ordered = traces[order]
        repeats[order] = np.arange(len(order)) - ordered.searchsorted(ordered)
    return repeats


def _numbered(traces: Array) -> Array:
    """A visitor can open a page twice in a second, and those are two rows."""
    return mixed(traces + _repeats_before(traces), 0)


def _whole_hours(slices: Iterator[Clicks]) -> Iterator[Clicks]:
    held: list[Clicks] = []
    for clicks in slices:
        hours = clicks.micros // (HOUR * SECOND)
        hour_before = held[-1].micros[-1] // (HOUR * SECOND) if held else hours[0]
        starts = np.flatnonzero(np.diff(hours, prepend=hour_before))
        for start, stop in zip([0, *starts.tolist()], starts.tolist(), strict=False):
            yield Clicks.joined([*held, clicks.between(start, stop)])
            held = []
        held.append(clicks.between(starts[-1] if len(starts) else 0, len(clicks)))
    if held:
        yield Clicks.joined(held)


def without_copies(slices: Iterator[Clicks], writer: HitWriter) -> Iterator[Clicks]:
    """Where exports overlap, a row counts as often as the one file that has it most often."""
    for clicks in _whole_hours(slices):
        files = (clicks.small["origin"] >> FILE_SHIFT).astype(np.int64)
        if (files == files[0]).all():
            yield clicks
            continue
        rows = mixed(writer.traces(clicks), clicks.micros)
        firsts = np.unique(rows + _repeats_before(mixed(rows, files)), return_index=True)[1]
        yield clicks.take(np.sort(firsts))


class Repeats:
    def __init__(
        self, hours: list[TableHour], writer: HitWriter, settings: Settings, option: Callable[[str, str], str]
    ) -> None:
        self._old, self._writer, self._option = hours, writer, option
        self._by_hour = defaultdict[int, list[TableHour]](list)
        for hour in hours:
            self._by_hour[hour.first // HOUR].append(hour)
        self._new: list[TableHour] = []
        self._thin, self._exact_rows = 0, 0  # how many of the new hours are thin, and the rows of the others
        latest = max((hour.last for hour in hours), default=NO_TIME)
        self._closed_until = latest - seconds(settings.lateness)
        self.known = 0  # rows
        self.late = 0  # new rows among known ones, which come too late to join their sessions

    def new_in(self, slices: Iterator[Clicks]) -> Iterator[Clicks]:
        for clicks in _whole_hours(slices):
            times, traces = clicks.micros // SECOND, _numbered(self._writer.traces(clicks))
            is_new = ~self._known(times, traces)
            self.known += len(clicks) - int(is_new.sum())
            if not is_new.all():
                self.late += int(np.count_nonzero(is_new & (times < self._closed_until)))
            if is_new.any():
                self._note(times[is_new], traces[is_new])
                yield clicks.where(is_new)

    def _known(self, times: Array, traces: Array) -> Array:
        is_known, in_thin_hours, counted = np.zeros(len(times), np.bool_), np.zeros(len(times), np.bool_), 0
        for hour in self._by_hour.get(int(times[0]) // HOUR, ()):
            is_traced = np.isin(traces, own := unpacked(hour.traces))
            if len(own) == hour.rows:
                is_known |= is_traced
            elif is_traced.any():
                in_thin_hours |= (times >= hour.first) & (times <= hour.last)
                counted += hour.rows
        surplus = int((in_thin_hours & ~is_known).sum()) - counted
        if surplus > 0 and times[in_thin_hours][-1] >= self._writer.since:
            after = iso(max(hour.last for hour in self._old if len(unpacked(hour.traces)) < hour.rows) + 1)
            raise StreamgenError(
                f"The state has counted the hour from {iso(times[0] // HOUR * HOUR)}, and the table has {surplus:,} "
                "more rows in it, which cannot be told from the others. Nothing was saved. "
                f"Read only the later rows with {self._option('since', after)}, or start a new state."
            )
        return is_known | in_thin_hours

    def _note(self, times: Array, traces: Array) -> None:
        self._new.append(TableHour(int(times[0]), int(times[-1]), len(times), packed(traces)))
        self._exact_rows += len(times)
        while self._exact_rows > EXACT_ROWS:
            self._exact_rows -= self._new[self._thin].rows
            self._new[self._thin] = _thinned(self._new[self._thin])
            self._thin += 1

    def hours(self) -> list[TableHour]:
        """For the state to keep."""
        hours, room = [], EXACT_ROWS
        for hour in sorted([*self._old, *self._new], reverse=True):
            room -= hour.rows
            hours.append(hour if room >= 0 else _thinned(hour))
        return hours

"""Tables as one stream of batches. Rows come in any order, so all are read and sorted before the first is given."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cached_property

import numpy as np

from streamgen.arrays import Array, stable_order
from streamgen.errors import StreamgenError
from streamgen.records import hits
from streamgen.records.hits import END_OF_TIME, Batch, Hits
from streamgen.settings import Settings, flag, seconds
from streamgen.sources.ahead import ahead
from streamgen.sources.identity import Marks
from streamgen.sources.progress import Progress
from streamgen.tables.clicks import FILE_SHIFT, FILES_TOLD_APART, ORIGIN_BITS, Clicks
from streamgen.tables.encoding import PLACE_BITS, Encoder
from streamgen.tables.hitting import HitWriter
from streamgen.tables.meanings import Meanings
from streamgen.tables.moments import SECOND, Moments, date_order
from streamgen.tables.plan import Plan
from streamgen.tables.reading import Table
from streamgen.tables.repeats import Repeats, without_copies
from streamgen.tables.sorting import Sorter
from streamgen.tables.views import likely_views
from streamgen.text import DAY, HOUR, counted, iso

_BATCH = 1 << 15  # rows
_PARTS_AHEAD = 1  # that pyarrow reads on another thread
_STEP = 30  # seconds between the views of a table that has no clock
_STARTS_WITHIN = 20 * HOUR  # of their day, so that its sessions end on it too
_STEPS_COMPARED = 1000  # in each part
_COLUMNS_NEEDED = {"ignore_client": "address", "ignore_agent": "agent"}  # by settings
_RARE = 0.01  # of the rows


def _second(clicks: Clicks) -> Array:
    return clicks.micros // SECOND


def _session(clicks: Clicks) -> Array:
    """Only the top of its hash, as short keys are sorted faster."""
    return clicks.visitor >> 24


class Tables:
    """With `marks`, the rows that they know are left out, and the others are added to them."""

    def __init__(
        self, tables: list[Table], settings: Settings, secret: int, marks: Marks | None, *, keep_clients: bool = False
    ) -> None:
        self._tables, self._settings, self._secret = tables, settings, secret
        self._marks, self._keep_clients = marks, keep_clients
        self._warnings: list[str] = []
        self._rows = self._future = 0
        self._falls = self._rises = 0  # of the time from row to row, in a sample
        self.read = 0  # new rows

    @cached_property
    def plans(self) -> list[Plan]:
        return [plan for table in self._tables if (plan := Plan.of(table, self._settings))]

    def _date_order(self) -> str:
        dated = [(plan.table, plan.roles["time"][0]) for plan in self.plans if "time" in plan.roles]
        texts = (part[name] for table, name in dated for part in table.parts([name]))
        return date_order(texts, dated[0][1], dated[0][0].option)

    def batches(self, progress: Progress | None = None) -> Iterator[tuple[Batch, int]]:
        if not self.plans:
            return
        settings = self._settings.at_home(next((plan.host for plan in self.plans if plan.host), ""))
        meanings, moments = Meanings(settings), Moments(settings, self._date_order)
        encoder = Encoder(meanings, moments, keep_clients=self._keep_clients)
        # Of several files, one may have only a row or two, at midnight.
        has_clock = any(plan.with_clock_known(moments).has_clock for plan in self.plans)
        if has_clock and (timeless := [plan.table.label for plan in self.plans if not plan.has_clock]):
            raise StreamgenError(f"{timeless[0]} has no times, and another table has. Replay them one at a time.")
        self._warnings += self._idle_settings()
        encoder.find_logins(self.plans)
        with ExitStack() as stack:
            by_time = stack.enter_context(closing(Sorter(_second)))
            clicks = self._clicks(encoder, has_clock, progress)
            if not has_clock:
                clicks = self._timed(clicks, stack.enter_context(closing(Sorter(_session))))
            tomorrow = int(time.time()) + DAY
            for part in clicks:
                by_time.add(part)
                self._rows += len(part)
                self._future += int(np.count_nonzero(part.micros > tomorrow * SECOND))
            if not self._rows:
                raise StreamgenError(self._no_times())
            # A few rows from the future have wrong dates, and must not set the clock.
            latest = tomorrow if self._future < _RARE * self._rows else END_OF_TIME
            writer = HitWriter(meanings, self._views(meanings), self._secret, latest, has_clock=has_clock)
            yield from self._batches(by_time, writer, encoder, meanings, latest)

    def _idle_settings(self) -> Iterator[str]:
        for setting, role in _COLUMNS_NEEDED.items():
            lacking = [plan.table for plan in self.plans if role not in plan.roles]
            if lacking and getattr(self._settings, setting):
                yield (
                    f"{flag(setting)} does nothing for {lacking[0].label}, where no column is known to be the {role}. "
                    f"Name it with {lacking[0].option('column', f'{role}=NAME')}."
                )

    def _views(self, meanings: Meanings) -> Array:
        """Which of the listed events are page views. Those with a known name for one are not listed."""
        if meanings.has_named_views:
            return np.zeros(len(meanings.events), np.bool_)
        views, warning = likely_views(meanings.event_names, meanings.rows_of_events, self._tables[0].option)
        names = [name for name, rows in zip(meanings.event_names, meanings.rows_of_events, strict=True) if rows]
        if names and all(name in self._settings.goal for name in names):
            raise StreamgenError(
                f"The table has no page views, only the goal {names[0]}. An event belongs to the session of its "
                "visitor's views, so give the table of views in the same command."
            )
        self._warnings += filter(None, [warning])
        return views

    def _clicks(self, encoder: Encoder, has_clock: bool, progress: Progress | None) -> Iterator[Clicks]:
        total, done = sum(plan.table.size for plan in self.plans), 0
        for number, plan in enumerate(self.plans):
            for part in ahead(plan.parts(), _PARTS_AHEAD):
                clicks = encoder.clicks(part, plan._replace(has_clock=has_clock))
                if clicks.small["origin"].max(initial=0) > ORIGIN_BITS:
                    raise StreamgenError(f"A replay takes up to {ORIGIN_BITS:,} distinct sources and campaigns.")
                clicks.small["origin"] |= (number % FILES_TOLD_APART) << FILE_SHIFT
                if has_clock:
                    steps = np.diff(clicks.micros[:_STEPS_COMPARED])
                    self._falls, self._rises = self._falls + (steps < 0).sum(), self._rises + (steps > 0).sum()
                yield clicks
                if progress:
                    progress(done + int(plan.table.done * plan.table.size), total)
            done += plan.table.size

    def _timed(self, parts: Iterator[Clicks], by_session: Sorter) -> Iterator[Clicks]:
        """Makes up times from each session's id and day alone, so that they are the same in every export."""
        self._warnings.append(
            "The table has no times of day, so each id's rows on one date are a session, with times that are made up."
        )
        for part in parts:
            by_session.add(part)
        step = min(_STEP, int(seconds(self._settings.timeout)))
        for clicks in by_session.slices():
            clicks = clicks.take(np.lexsort((clicks.micros, clicks.visitor)))
            visitors = clicks.visitor.copy()
            places = np.arange(len(clicks)) - visitors.searchsorted(visitors)
            starts = (clicks.micros >> PLACE_BITS) + (visitors >> 8) % _STARTS_WITHIN
            clicks.micros = (starts + step * places) * SECOND
            yield clicks

    def _in_order(self, by_time: Sorter) -> Iterator[Clicks]:
        """Rows of the same moment stay in their order, unless the table has its newest first."""
        is_backwards = self._falls > 2 * self._rises
        for clicks in by_time.slices():
            clicks = Clicks(clicks.rows[::-1]) if is_backwards else clicks
            yield clicks.take(stable_order(clicks.micros))

    def _batches(
        self, by_time: Sorter, writer: HitWriter, encoder: Encoder, meanings: Meanings, latest: int
    ) -> Iterator[tuple[Batch, int]]:
        slices, titles = self._in_order(by_time), encoder.titles.by_page(meanings)
        slices = without_copies(slices, writer) if len(self.plans) > 1 else slices
        repeats = (
            Repeats(self._marks.table_hours, writer, self._settings, self._tables[0].option) if self._marks else None
        )
        formats = tuple(dict.fromkeys(plan.description for plan in self.plans))
        clock, unread = hits.NO_TIME, 0

        def batch_of(own: Hits, counts: Array) -> Batch:
            batch = Batch(own, counts, meanings.names, formats=formats, home=meanings.settings.home)
            batch.has_named_visitors = True
            self.read += int(counts.sum())
            return batch

        for clicks in _regrouped(repeats.new_in(slices) if repeats else slices):
            batch = batch_of(*writer.hits(clicks))
            times = _second(clicks)
            if len(believed := times[times <= latest]):
                clock = int(believed[-1])
                batch.begins, batch.ends = int(believed[0]), clock
            batch.titles, titles = titles, {}
            unread += int(batch.outcomes[hits.MALFORMED])
            yield batch, clock
        if encoder.undated and not (repeats and repeats.known):  # they have no hour by which to be known again
            counts = np.zeros(len(hits.OUTCOMES), np.int64)
            counts[hits.MALFORMED] = encoder.undated
            yield batch_of(Hits.zeros(), counts), clock
        if encoder.undated:
            self._warnings.append(f"Left out {counted(encoder.undated, 'row')} with no time that can be read.")
        if unread:
            self._warnings.append(f"Left out {counted(unread, 'row')} with no visitor or no page.")
        if repeats and self._marks:
            self._marks.table_hours = repeats.hours()
        if repeats and repeats.late:
            self._warnings.append(
                f"The state had closed the sessions of {counted(repeats.late, 'new row')}. Views among those count as "
                "sessions of their own, and other events are lost. For exact figures, replay all into a new state."
            )

    def _no_times(self) -> str:
        plan = self.plans[0]
        return (
            f"No time in the column {'+'.join(plan.roles.get('time', ()))} of {plan.table.label} can be read. "
            f"Write times as {iso(0)}, or name another column with {plan.table.option('column', 'time=NAME')}."
        )

    def warnings(self) -> list[str]:
        return [*(text for table in self._tables for text in table.warnings.values()), *self._warnings]


def _regrouped(slices: Iterator[Clicks]) -> Iterator[Clicks]:
    """In batches of about one size."""
    held: list[Clicks] = []
    for clicks in slices:
        for start in range(0, len(clicks), _BATCH):
            held.append(clicks.between(start, start + _BATCH))
            if sum(map(len, held)) >= _BATCH // 2:
                yield held[0] if len(held) == 1 else Clicks.joined(held)
                held = []
    if held:
        yield Clicks.joined(held)

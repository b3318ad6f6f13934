"""Finished logs as one stream of batches, read and parsed on a thread of their own."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from streamgen.errors import StreamgenError
from streamgen.parsing.parser import Parser
from streamgen.records.hits import NO_TIME, Batch
from streamgen.sources.ahead import ahead
from streamgen.sources.blocks import damage_warning
from streamgen.sources.discovery import logs_named
from streamgen.sources.feed import Feed
from streamgen.sources.identity import MAX_MARKS, Known, Mark, Marks
from streamgen.sources.merging import merged
from streamgen.sources.ordering import PartFinder
from streamgen.sources.outputs import is_session_file
from streamgen.sources.overlaps import Counted, overlaps, overlaps_of_cut_files
from streamgen.sources.parts import Opener, Part
from streamgen.sources.progress import Meter, Progress
from streamgen.sources.reading import RewrittenError
from streamgen.sources.revisiting import Revisit

Timed = tuple[Batch, int]  # with the clock that every log has then reached

_STILL_WRITTEN = 60  # seconds since a file changed
_MOST_WARNINGS = 20
# Batches wait in so many places, and a large one takes several. That is enough for reading to go on during a sweep,
# and little enough that it soon leaves its core to a fit.
_AHEAD, _HITS_A_PLACE = 20, 8192


def batches_ahead(batches: Iterable[Timed]) -> Iterator[Timed]:
    return ahead(batches, _AHEAD, lambda timed: 1 + len(timed[0].hits) // _HITS_A_PLACE)


def is_growing(name: str) -> bool:
    return os.path.isfile(name) and time.time() - os.path.getmtime(name) < _STILL_WRITTEN


def file_warning(name: str, damage: str, mark: Mark | None, *, too_old: bool = False) -> str:
    if too_old:
        return f"{name} was passed over: a state remembers {MAX_MARKS:,} logs, and this one is older than those."
    if damage:
        return damage_warning(name, damage)
    unread = mark and mark.place.offset and not mark.understood
    return f"No line of {name} could be read as an access log." if unread else ""


def told_once(warnings: Iterable[str]) -> list[str]:
    distinct = list(dict.fromkeys(filter(None, warnings)))
    more = len(distinct) - _MOST_WARNINGS
    return distinct if more <= 1 else [*distinct[:_MOST_WARNINGS], f"{more:,} more files have such warnings."]


def refuse_overlaps(counted: list[Counted], known: Known) -> None:
    """A replay saves only at its end, so this leaves the state as it was."""
    if overlap := next(chain(overlaps(counted, known), overlaps_of_cut_files(counted, known)), None):
        raise StreamgenError(
            f"{overlap}, and they cannot be told from its new lines. Nothing was saved. "
            "Leave one of the two out, or give the logs that it was made from as separate files."
        )


def check_understood(marks: list[Mark], first_unread: str, warnings: list[str]) -> None:
    """Refuses input in which there were lines, and not one could be read."""
    if any(mark.understood for mark in marks):
        return
    if first_unread:
        raise StreamgenError(
            f"No line could be read as an access log. Here is one, with its words masked:\n  {first_unread}\n"
            "A line needs a time with a year and seconds, the visitor's address, a URL and a status, so the server "
            "must log those. If it does, give the format with --log-format, or for JSON the keys with --json-field.\n"
            "A table of clicks needs a header row. If this one has it, name one of its columns with --column."
        )
    if warnings:
        raise StreamgenError(warnings[0])


def unreadable(error: OSError) -> StreamgenError:
    return StreamgenError(f"Cannot read {error.filename or 'a log'}: {error.strerror or error}.")


class Logs:
    """With `resumable`, the marks are kept for a next time: a last line that may still be being written is left for
    then, and what has been rotated away since the last time is read too."""

    def __init__(
        self,
        names: Iterable[str],
        marks: Marks,
        parser: Parser,
        secret: int,
        *,
        resumable: bool,
        make_feed: Callable[..., Feed] = Feed,
    ) -> None:
        names, self._make_feed = list(names), make_feed
        files = [name for name in logs_named(names) if not is_session_file(name, parser.settings.sessions)]
        self._marks, self._parser, self._secret, self._resumable = marks, parser, secret, resumable
        self._revisit = Revisit(names, files if resumable else [], marks, secret)
        self._files = files + self._revisit.rotated
        self._opener, self._known = Opener(), marks.known()
        self._feeds: list[Feed] = []
        self.read = 0  # lines
        self.left_at = NO_TIME

    def batches(self, progress: Progress | None = None) -> Iterator[Timed]:
        return batches_ahead(self.batches_on_this_thread(progress))

    def batches_on_this_thread(self, progress: Progress | None = None) -> Iterator[Timed]:
        first_unread = ""
        for batch, clock in self._read(progress):
            self.read += int(batch.outcomes.sum())
            first_unread = first_unread or batch.first_unread
            yield batch, clock
        if not any(feed.too_old for feed in self._feeds):
            check_understood([feed.mark for feed in self._feeds if feed.mark], first_unread, self._file_warnings())
        refuse_overlaps([feed.counted() for feed in self._feeds], self._known)
        self._revisit.note((feed.part, feed.mark) for feed in self._feeds)
        self._marks.tidy()

    def _feed(self, part: Part) -> Feed:
        growing = self._resumable and part.may_grow and is_growing(part.name)
        shared = self._marks, self._parser, self._secret
        return self._make_feed(part, *shared, growing=growing, opener=self._opener, known=lambda: self._known)

    def _read(self, progress: Progress | None) -> Iterator[Timed]:
        meter = Meter(self._files, progress)
        self._opener = Opener(meter.waiting)
        try:
            finder = PartFinder(self._opener, self._marks, self._parser.settings, self._secret)
            for name in self._files:
                self._feeds += map(self._feed, finder.parts_of(name))
                meter.waiting(0)
            for number, (feed, batch, clock) in enumerate(merged(self._feeds)):
                if not number:
                    self.left_at = feed.left_at
                yield batch, clock
                meter.note(feed)
        except RewrittenError:
            raise StreamgenError(
                "A log was truncated while it was read. Run this again, with its rotated copy."
            ) from None
        except OSError as error:
            raise unreadable(error) from None
        finally:
            for feed in self._feeds:
                feed.close()
            self._opener.close()

    def _file_warnings(self) -> list[str]:
        damaged = (file_warning(Part(name).label, self._opener.damage(name), None) for name in self._files)
        read = (file_warning(feed.part.label, feed.damage, feed.mark, too_old=feed.too_old) for feed in self._feeds)
        return told_once([*damaged, *read])

    def warnings(self) -> list[str]:
        return self._file_warnings() + told_once(self._revisit.warnings)

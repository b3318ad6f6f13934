"""Logs that a forked process reads, so that reading and learning never wait for each other's interpreter lock."""

import dataclasses
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from streamgen.records.hits import NO_TIME, Batch
from streamgen.records.names import NameNews
from streamgen.run.forking import Send, forked
from streamgen.run.logs import Logs, Timed
from streamgen.run.sharing import SharedFeed
from streamgen.sources.discovery import logs_named
from streamgen.sources.feed import Feed
from streamgen.sources.identity import Marks
from streamgen.sources.progress import Progress

# Bytes of hits that may wait. A short replay is quicker with few: that is less memory to touch, and the reader soon
# leaves its core to the first fit. A long one is quicker if the reader never waits.
_LEAST_ROOM, _MOST_ROOM = 16 << 20, 64 << 20
_TEXT_FOR_A_BYTE_OF_ROOM = 50


class _Read(NamedTuple):
    batch: Batch  # with only the names that are new
    clock: int
    has_new_table: bool  # of names
    left_at: int


class _Reached(NamedTuple):
    done: int
    total: int


class _Ended(NamedTuple):
    lines: int
    warnings: list[str]
    marks: Marks | None


def can_fork(names: list[str]) -> bool:
    """Remote storage runs on threads, which a fork loses. Other systems' libraries do not bear one at all."""
    return sys.platform == "linux" and not any("://" in name for name in names)


def _room_for(names: list[str]) -> int:
    size = sum(map(os.path.getsize, filter(os.path.isfile, logs_named(names))))
    return min(max(size // _TEXT_FOR_A_BYTE_OF_ROOM, _LEAST_ROOM), _MOST_ROOM)


class ForkedLogs:
    """A source of batches, as the `Logs` that `open_logs` makes from a kind of feed. Reading begins at once.

    `marks` are those that the logs move. The other process has a copy of them, which it hands back at the end.
    """

    def __init__(self, names: list[str], open_logs: Callable[[Callable[..., Feed]], Logs], marks: Marks | None) -> None:
        self.read = 0  # lines, once all have been
        self.left_at = NO_TIME
        self._marks = marks
        self._warnings: list[str] = []
        self._messages = forked(partial(_read, open_logs, marks), _room_for(names))

    def batches(self, progress: Progress | None = None) -> Iterator[Timed]:
        names: dict[int, str] = {}
        for message in self._messages:
            match message:
                case _Read(batch, clock, has_new_table, left_at):
                    names = {} if has_new_table else names
                    names.update(batch.names)
                    batch.names, self.left_at = names, left_at
                    yield batch, clock
                case _Reached(done, total) if progress:
                    progress(done, total)
                case _Ended(lines, warnings, marks):
                    self.read, self._warnings = lines, warnings
                    if self._marks and marks:
                        self._marks.replace_with(marks)

    def warnings(self) -> list[str]:
        return self._warnings


def _read(open_logs: Callable[[Callable[..., Feed]], Logs], marks: Marks | None, send: Send) -> None:
    """Runs in the other process."""
    unread = 0  # messages
    logs = open_logs(partial(SharedFeed, is_awaited=lambda: not unread))
    news = NameNews()

    def progress(done: int, total: int) -> None:
        send(_Reached(done, total))

    for batch, clock in logs.batches_on_this_thread(progress):
        newest, has_new_table = news.of(batch.names)
        unread = send(_Read(dataclasses.replace(batch, names=newest), clock, has_new_table, logs.left_at))
    send(_Ended(logs.read, logs.warnings(), marks))

"""Logs that another process reads, from before this one has loaded what learns from them.

Only the command does this, since a library should not fork its host, and only without a state, whose marks the reader
would have to hand back.
"""

import dataclasses
import os
import secrets
import sys
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from streamgen.parsing.parser import Parser
from streamgen.records.hits import NO_TIME, Batch
from streamgen.records.names import newest_names
from streamgen.run.forking import Send, forked
from streamgen.run.logs import Logs, Timed
from streamgen.run.sharing import SharedFeed
from streamgen.settings import Settings
from streamgen.sources.discovery import logs_named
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


class _Reached(NamedTuple):
    done: int
    total: int


class _Ended(NamedTuple):
    lines: int
    warnings: list[str]


def can_start(names: list[str]) -> bool:
    """Remote storage runs on threads, which a fork loses. Other systems' libraries do not bear one at all."""
    return sys.platform == "linux" and not any("://" in name for name in names)


def _room_for(names: list[str]) -> int:
    size = sum(map(os.path.getsize, filter(os.path.isfile, logs_named(names))))
    return min(max(size // _TEXT_FOR_A_BYTE_OF_ROOM, _LEAST_ROOM), _MOST_ROOM)


class HeadStart:
    """A source of batches, as `Logs` is."""

    left_at = NO_TIME  # with no state, nothing has been read before

    def __init__(self, names: list[str], settings: Settings) -> None:
        self.secret = secret = secrets.randbits(63)
        self.read = 0  # lines, once all have been
        self._warnings: list[str] = []
        self._messages = forked(lambda send: _read(names, settings, secret, send), _room_for(names))

    def batches(self, progress: Progress | None = None) -> Iterator[Timed]:
        names: dict[int, str] = {}
        for message in self._messages:
            match message:
                case _Read(batch, clock, has_new_table):
                    names = {} if has_new_table else names
                    names.update(batch.names)
                    batch.names = names
                    yield batch, clock
                case _Reached(done, total) if progress:
                    progress(done, total)
                case _Ended(lines, warnings):
                    self.read, self._warnings = lines, warnings

    def warnings(self) -> list[str]:
        return self._warnings


def _read(names: list[str], settings: Settings, secret: int, send: Send) -> None:
    """Runs in the other process."""
    unread = 0  # messages
    make_feed = partial(SharedFeed, is_awaited=lambda: not unread)
    logs = Logs(names, Marks(), Parser(settings, secret), secret, resumable=False, make_feed=make_feed)
    table: dict[int, str] | None = None
    sent = 0  # of the table's names

    def progress(done: int, total: int) -> None:
        send(_Reached(done, total))

    for batch, clock in logs.batches_on_this_thread(progress):
        has_new_table = batch.names is not table
        table, sent = batch.names, 0 if has_new_table else sent
        newest = newest_names(table, sent)
        sent = len(table)
        unread = send(_Read(dataclasses.replace(batch, names=newest), clock, has_new_table))
    send(_Ended(logs.read, logs.warnings()))

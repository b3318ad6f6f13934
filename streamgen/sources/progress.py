"""Tells a caller how far reading has come."""

import os
import time
from collections.abc import Callable

from streamgen.sources.feed import Feed

Progress = Callable[[int, int], None]  # bytes read and in all; 0 in all if that is unknown

_BETWEEN_REPORTS = 0.1  # seconds


class Meter:
    def __init__(self, files: list[str], progress: Progress | None) -> None:
        self._progress = progress
        self._total = sum(os.path.getsize(name) for name in files if progress and os.path.isfile(name))
        self._positions: dict[Feed, int] = {}
        self._done, self._told_at = 0, 0.0

    def waiting(self, copied: int) -> None:
        """Before the first line, while files are looked along and a stream is copied."""
        self._tell(0 if self._total else copied)

    def note(self, feed: Feed) -> None:
        if not self._progress:
            return
        marked = feed.mark.place.offset if feed.mark else 0
        position = feed.reader.raw.tell() if feed.reader else marked
        self._done += position - self._positions.get(feed, 0)
        self._positions[feed] = position
        self._tell(self._done)

    def _tell(self, done: int) -> None:
        if self._progress and time.monotonic() - self._told_at > _BETWEEN_REPORTS:
            self._progress(min(done, self._total or done), self._total)
            self._told_at = time.monotonic()

"""Follows live logs through rotation.

Each round lists the named files and their rotated siblings, and opens what is new. Marks make it harmless to
open the same log twice, so it matters only that no log is missed while a newer one is read: a round reads
nothing until the listing has held still, and ends at any sign of a rotation.
"""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache
from typing import Any

from streamgen.parsing.parser import Parser
from streamgen.records.hits import NO_TIME, Batch
from streamgen.sources import rotation
from streamgen.sources.blocks import damage_warning
from streamgen.sources.feed import Feed
from streamgen.sources.identity import Known, Marks
from streamgen.sources.listing import Inode, Listed, Listing
from streamgen.sources.merging import merged
from streamgen.sources.overlaps import overlaps
from streamgen.sources.pace import Pace
from streamgen.sources.reading import RewrittenError
from streamgen.text import valid_text

# Seconds of quiet before a file is let go of. A server writes to a moved file until it is told to reopen.
_DELETED_GRACE, _MOVED_GRACE = 3, 300
_LOSSES_KEPT = 10
_FEW_FILES, _FILES_A_SECOND = 200, 2500  # a few are listed at every poll, and many at this rate


@dataclass
class _Followed:
    feed: Feed
    listed: Listed
    changed_at: float = field(default_factory=time.monotonic)
    asleep: bool = False  # closed until it changes
    drained: bool = False  # open, and at its end until it changes
    grew: bool = False  # after some of it had been read


class Follower:
    def __init__(self, names: list[str], marks: Marks, parser: Parser, secret: int, watermark: int) -> None:
        self._names = [os.path.abspath(name) for name in names]
        self._marks, self._parser, self._secret = marks, parser, secret
        self._watermark = watermark  # the state's, at the start
        self._files: dict[Inode, _Followed] = {}
        self._paths: dict[str, None] = {}
        self._strays: dict[str, str] = {}
        self._folders: set[str] = set()
        self._problems: dict[str, str] = {}
        self._unhindered_at = time.monotonic()
        self.pace = Pace(parser.settings, watermark)
        self._known = cache(marks.known)
        self._round: Iterator[tuple[Batch, int]] | None = None
        self._next_survey = 0.0
        self._rearranged = True
        self._unchecked: list[Feed] = []  # new ones, which may repeat each other
        self.caught_up = False
        self.sighted = False  # a log is new to the marks, and they should be saved

    def close(self) -> None:
        for followed in self._files.values():
            followed.feed.close()

    def folders(self) -> set[str]:
        """Where changes are worth waking up for."""
        return self._folders

    def poll(self) -> Iterator[tuple[Batch, int]]:
        """What is new, merged by time. It may be abandoned at any point."""
        if time.monotonic() >= self._next_survey:
            self.caught_up = False
            if (ready := self.survey()) is not None:
                self._round = self._read(ready)
                self._next_survey = time.monotonic() + max(len(self._files) - _FEW_FILES, 0) / _FILES_A_SECOND
        while self._round and (item := next(self._round, None)):  # not `yield from`, which would close the round
            yield item

    def _read(self, ready: list[Feed]) -> Iterator[tuple[Batch, int]]:
        followed_by = {followed.feed: followed for followed in self._files.values()} if ready else {}
        try:
            for feed, batch, clock in merged(ready):
                followed = followed_by[feed]
                if feed.mark and not followed.listed.rotated_from:
                    self.pace.note(followed.listed.path, batch, feed.mark.traces, grew=followed.grew)
                yield batch, self.pace.held_back(batch, clock)
        except (RewrittenError, OSError):
            return  # the next survey meets it again, and deals with it
        self._check_new_logs()
        if not any(path in self._paths and os.path.isfile(path) for path in self._problems):
            self._unhindered_at = time.monotonic()
            self.caught_up = True
        else:  # an unreadable log may hold earlier lines, but cannot stop the clock for good
            self.caught_up = time.monotonic() - self._unhindered_at > _MOVED_GRACE

    def now(self, reached: int) -> int:
        """The logs' time, once they are at their ends."""
        return self.pace.tick(reached)

    def survey(self) -> list[Feed] | None:
        """The feeds that have lines to give, or None if files moved meanwhile."""
        self._round, self._next_survey = None, 0.0
        listing = self._list()
        before, self._problems = self._problems, listing.problems
        self._take_in(listing)
        ready, steady = [], True
        for inode, followed in sorted(self._files.items(), key=lambda item: bool(item[1].listed.rotated_from)):
            try:
                if self._has_lines(followed, listed=inode in listing.files):
                    ready.append(followed.feed)
                elif followed.asleep and inode not in listing.files:
                    self._drop(inode)
            except (RewrittenError, FileNotFoundError):
                self._drop(inode)
                steady = False
            except OSError as error:
                self._drop(inode)
                self._problems[followed.listed.path] = f"cannot be read: {error.strerror or error}"
        for path in self._problems.keys() - before.keys():
            logging.getLogger("streamgen").warning(f"{path} {self._problems[path]}")
        if not steady or (ready and self._list().arrangement() != listing.arrangement()):
            return None
        return ready if self._take_stock() else None

    def _list(self) -> Listing:
        return Listing(self._names, self._marks, self._strays, self._parser.settings.sessions)

    def _take_in(self, listing: Listing) -> None:
        self._paths = listing.paths
        self.pace.keep_only(listing.paths)
        paths = [*listing.paths, *map(os.path.realpath, listing.links)]
        self._folders = {path.rpartition("/")[0] or "/" for path in paths} | set(filter(os.path.isdir, self._names))
        self._folders |= {os.path.dirname(name) for name in self._names if name not in self._folders}
        for inode, listed in listing.files.items():
            followed = self._files.get(inode)
            if followed and followed.listed != listed:
                feed = followed.feed
                if followed.asleep or not feed.reader or feed.reader.compressed or not feed.mark:
                    self._drop(inode)  # its inode may belong to another file by now
                else:
                    followed.grew |= listed.size > followed.listed.size and bool(feed.taken_at)
                    followed.listed, followed.changed_at, followed.drained = listed, time.monotonic(), False
                    feed.part = feed.part._replace(name=listed.path)
            if inode not in self._files:
                self._files[inode] = _Followed(self._feed(listed.path, inode), listed)
                self._rearranged = True

    def _feed(self, path: str, inode: Inode) -> Feed:
        if not self._unchecked:
            self._known = cache(self._marks.known)
        feed = Feed(path, self._marks, self._parser, self._secret, growing=True, live=True, known=self._known_logs)
        feed.inode = inode[1]
        self._unchecked.append(feed)
        return feed

    def _known_logs(self) -> Known:
        return self._known()

    def _drop(self, inode: Inode) -> None:
        self._files.pop(inode).feed.close()
        self._rearranged = True

    def _has_lines(self, followed: _Followed, *, listed: bool) -> bool:
        feed, origin = followed.feed, followed.listed.rotated_from
        feed.waits = listed and not origin
        if followed.asleep or (followed.drained and feed.waits):
            return False
        if feed.mark is None and feed.attach():
            self._first_sight(followed)
        if feed.mark and feed.waits and not feed.covered:
            feed.mark.following = followed.listed.path
        passed_over = bool(origin and feed.mark and feed.mark.passed_over)
        if not passed_over and feed.begins() is not None:
            followed.changed_at = time.monotonic()
            return True
        reader = feed.reader
        deleted = reader is not None and not os.fstat(reader.raw.fileno()).st_nlink
        quiet = time.monotonic() - followed.changed_at > (_DELETED_GRACE if deleted else _MOVED_GRACE)
        if deleted and quiet and feed.growing and not passed_over:
            feed.growing = False  # so that an unfinished last line counts
            return self._has_lines(followed, listed=listed)
        if reader and not listed and not deleted:
            with suppress(OSError):  # only Linux tells where an open file went
                moved_to = os.readlink(f"/proc/self/fd/{reader.raw.fileno()}")
                rotation.note_folder(self._marks, origin or followed.listed.path, moved_to)
        followed.drained = bool(reader and not reader.held)
        if passed_over or not reader or reader.compressed or (quiet and not feed.waits):
            feed.close()
            followed.asleep = True
        if feed.mark and not feed.damage and not feed.covered and not feed.waits:
            feed.mark.following = ""  # it has left its path, and its end has been seen
        return False

    def _first_sight(self, followed: _Followed) -> None:
        feed, (path, origin, _, changed) = followed.feed, followed.listed
        assert feed.mark
        if feed.mark.following == path and not origin:
            self.pace.resume(path, feed.mark.traces, feed.mark.place.clock, time.time() - changed / 1e9)
        if not feed.mark.place.offset:
            self.sighted = True
            if origin and origin not in self._marks.watched and not feed.mark.following:
                feed.mark.passed_over = self._watermark == NO_TIME or (feed.begins() or NO_TIME) < self._watermark

    def _take_stock(self) -> bool:
        """Notes the paths that are now known, and looks for the logs that have vanished. False if it found one."""
        marks = self._marks
        if self._rearranged and not self._problems:
            if not self._look_for_lost():
                return False
            self._rearranged = False
            marks.tidy()
        if not marks.watched.issuperset(self._paths):
            marks.watched = {*filter(os.path.exists, marks.watched - self._paths.keys()), *self._paths}
            marks.targets = {link: old for link, old in marks.targets.items() if link in marks.watched}
            self.sighted = True
        return True

    def _look_for_lost(self) -> bool:
        held = {id(followed.feed.mark) for followed in self._files.values()}
        self._strays = {path: origin for path, origin in self._strays.items() if os.path.exists(path)}
        for mark in (mark for mark in self._marks.all() if mark.following and id(mark) not in held):
            # A name that a glob no longer finds has mostly just expired, unless it was in use at the last stop.
            was_current = NO_TIME != self._watermark <= mark.place.clock
            was_live = was_current and any(fnmatch(mark.following, name) for name in self._names)
            if mark.following not in self._paths and not was_live:
                continue
            copy = rotation.lost_copy(self._marks, mark, self._secret)
            if copy and copy not in self._strays:
                self._strays[copy] = mark.following
                return False
            if not copy:
                self._tell(rotation.loss_of(mark))
            mark.following = ""
        return True

    def _check_new_logs(self) -> None:
        """The daemon cannot refuse a file as a replay does, since it finds out only by reading it."""
        counted, self._unchecked = [feed.counted() for feed in self._unchecked if feed.taken_at], []
        for overlap in overlaps(counted, self._known()) if counted else ():
            self._tell(f"{overlap}. They were counted twice. Follow only one of the two.")

    def _tell(self, loss: str) -> None:
        logging.getLogger("streamgen").warning(loss)
        self._marks.losses = [*self._marks.losses[1 - _LOSSES_KEPT :], (time.time(), loss)]

    def warnings(self) -> list[str]:
        problems = [f"{path} {problem}" for path, problem in self._problems.items()]
        for followed in self._files.values():
            # An archive that has only just changed is still being written.
            if followed.feed.damage and time.monotonic() - followed.changed_at > _DELETED_GRACE:
                problems.append(damage_warning(followed.listed.path, followed.feed.damage))
        return problems + self.pace.warnings()

    def files(self) -> list[dict[str, Any]]:
        """Each open file, with how many of its bytes are still to be read."""
        rows = []
        for followed in self._files.values():
            if reader := followed.feed.reader:
                offset = followed.feed.mark.place.offset if followed.feed.mark else 0
                size = offset if followed.drained and followed.feed.waits else os.fstat(reader.raw.fileno()).st_size
                lag = size - (reader.raw.tell() if reader.compressed else offset)
                rows.append({"path": valid_text(followed.listed.path), "offset": offset, "lag": max(lag, 0)})
        return rows

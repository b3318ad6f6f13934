"""The files that the daemon's names stand for at one moment, with what rotation has made of them."""

import glob
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple

from streamgen.sources.discovery import expand
from streamgen.sources.identity import Marks
from streamgen.sources.outputs import is_session_file
from streamgen.sources.rotation import rotated_siblings

Inode = tuple[int, int]


class Listed(NamedTuple):
    path: str
    rotated_from: str  # empty for a file that is named itself
    size: int
    changed: int  # in nanoseconds


def _paths_of(name: str) -> list[str]:
    """A plain path counts even before its file is there."""
    if found := expand(name):
        return found
    return [] if glob.has_magic(name) or os.path.isdir(name) else [name]


class Listing:
    """`strays` are rotated files that no name would find, each with the path that it came from."""

    def __init__(self, names: list[str], marks: Marks, strays: dict[str, str], sessions: str) -> None:
        paths = (path for name in names for path in _paths_of(name))
        self.paths = dict.fromkeys(path for path in paths if not is_session_file(path, sessions))
        self.files: dict[Inode, Listed] = {}
        self.problems: dict[str, str] = {}
        self.links = list(filter(os.path.islink, self.paths))
        siblings = [*rotated_siblings(self.paths, marks), *self._behind_links(marks), *strays.items()]
        for path, origin in [*((path, "") for path in self.paths), *siblings]:
            self._add(path, origin)

    def _add(self, path: str, origin: str) -> None:
        try:
            found = os.stat(path)
        except OSError as error:
            if not origin:
                self.problems[path] = f"is not there yet: {error.strerror}"
            return
        if stat.S_ISREG(found.st_mode):
            self.files.setdefault((found.st_dev, found.st_ino), Listed(path, origin, found.st_size, found.st_mtime_ns))
        elif not origin:
            self.problems[path] = "is not a regular file, so it cannot be followed"

    def _behind_links(self, marks: Marks) -> Iterator[tuple[str, str]]:
        """Where each symlink points and last pointed, and what rotation has made of those."""
        link_of = {}
        for link in self.links:
            target, known = os.path.realpath(link), marks.targets.get(link, [])
            if target not in known[-1:]:
                known = marks.targets[link] = [*known[-1:], target]
            link_of.update(dict.fromkeys(known, link))
        yield from link_of.items()
        yield from ((path, link_of[target]) for path, target in rotated_siblings(link_of, marks))

    def arrangement(self) -> dict[Inode, str]:
        return {inode: listed.path for inode, listed in self.files.items()}

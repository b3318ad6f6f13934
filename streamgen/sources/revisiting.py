"""For a replay that is run again and again on a live log's path: what was rotated away between two runs."""

import os
import re
from collections.abc import Iterable
from contextlib import closing, suppress

from streamgen.sources import rotation
from streamgen.sources.identity import Mark, Marks, head_of
from streamgen.sources.parts import Part
from streamgen.sources.reading import COMPRESSED_NAME, Reader

_A_DESCRIPTOR = re.compile(r"/dev/stdin|/(?:dev|proc/self)/fd/\d+")  # it stands for another file in each run


class Revisit:
    """`rotated` are the files to read besides those named. As in the daemon, a first run reads none."""

    def __init__(self, names: Iterable[str], files: list[str], marks: Marks, secret: int) -> None:
        self._marks, self._secret = marks, secret
        self.rotated: list[str] = []
        self.warnings: list[str] = []
        folders = tuple(os.path.join(name, "") for name in names if os.path.isdir(name))  # they are read whole
        named = {os.path.abspath(file): file for file in files if os.path.isfile(file)}
        self._live = {
            path: file
            for path, file in named.items()
            if not (file.startswith(folders) or COMPRESSED_NAME.search(file) or _A_DESCRIPTOR.fullmatch(path))
        }
        self._followed = [mark for mark in marks.all() if mark.following in self._live]
        siblings = dict(rotation.rotated_siblings(self._live, marks))
        if self._followed:
            self._find_followed([*named, *siblings])
            siblings = dict(rotation.rotated_siblings(self._live, marks))
        for path, origin in siblings.items():
            if path not in named and path not in self.rotated and os.path.isfile(path):
                self._consider(path, origin)
        if self._live.keys() - marks.watched:
            marks.watched = {*filter(os.path.exists, marks.watched), *self._live}

    def _head(self, path: str) -> bytes:
        with suppress(OSError), closing(Reader(path)) as reader:
            return head_of(reader, self._secret, growing=True)
        return b""

    def _find_followed(self, paths: list[str]) -> None:
        heads = filter(None, map(self._head, filter(os.path.isfile, paths)))
        present = {id(mark) for head in heads for mark in self._marks.matching(head)}
        for mark in self._followed:
            if id(mark) not in present:
                if copy := rotation.lost_copy(self._marks, mark, self._secret):
                    self.rotated.append(copy)
                else:
                    self.warnings.append(rotation.loss_of(mark))

    def _consider(self, path: str, origin: str) -> None:
        watched = origin in self._marks.watched
        if not (head := self._head(path)):
            is_wanted = watched  # so that a failure to read it is told
        elif alike := self._marks.matching(head):
            is_wanted = any(not mark.passed_over for mark in alike)
        else:
            is_wanted = watched
            if not watched:
                self._marks.add(Mark(head, passed_over=True))
        if is_wanted:
            self.rotated.append(path)

    def note(self, read: Iterable[tuple[Part, Mark | None]]) -> None:
        """Takes each part and its mark once it has been read."""
        for mark in self._followed:
            mark.following = ""
        paths = {file: path for path, file in self._live.items()}
        for part, found in read:
            is_live = part.name in paths and not (part.start or part.reordering or part.member)
            if is_live and found and not found.archive_size:
                found.following = paths[part.name]

"""The `--sessions` file. A checkpoint notes its length; what came later is cut off, and written again."""

import os
from collections.abc import Iterable
from typing import Any

import msgspec

from streamgen.errors import StreamgenError


class Position(msgspec.Struct):
    inode: int = 0
    length: int = 0


class SessionFile:
    def __init__(self, path: str, saved: Position) -> None:
        self._path = path
        self._unwritten = bytearray()  # while the disk is full
        try:
            self._descriptor = self._open()
            found = os.fstat(self._descriptor)
            if found.st_ino == saved.inode and found.st_size > saved.length:
                os.ftruncate(self._descriptor, saved.length)
        except OSError as error:
            raise StreamgenError(f"Cannot write sessions to {path}: {error.strerror}.") from None

    def _open(self) -> int:
        return os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def close(self) -> None:
        os.close(self._descriptor)

    @property
    def blocked(self) -> bool:
        return bool(self._unwritten)

    def add(self, rows: Iterable[dict[str, Any]]) -> None:
        self._unwritten += msgspec.json.Encoder().encode_lines(rows)

    def flush(self) -> None:
        while self._unwritten:
            del self._unwritten[: os.write(self._descriptor, self._unwritten)]

    def sync(self) -> Position:
        """For a checkpoint. A file that has been rotated away is left here, where no session can repeat."""
        self.flush()
        os.fsync(self._descriptor)
        if not os.path.exists(self._path) or not os.path.samestat(os.stat(self._path), os.fstat(self._descriptor)):
            self._descriptor, old = self._open(), self._descriptor
            os.close(old)
        found = os.fstat(self._descriptor)
        return Position(found.st_ino, found.st_size)

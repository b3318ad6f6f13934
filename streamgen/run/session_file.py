"""The `--sessions` file. What was written after the last checkpoint is cut off at the next start, and written again.

Nothing is cut without proof that this state wrote it. A checkpoint holds the file's length and a running checksum
of the state's own rows. Before each write, a receipt in the state folder gets the same two figures, and the rows
that are about to be written. Bytes past the checkpoint are ours only if they lead from its checksum to the receipt's.
"""

import fcntl
import glob
import logging
import os
import stat
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from streamgen.errors import StreamgenError
from streamgen.paths import PRIVATE
from streamgen.state.checkpoint import privately

RECEIPT = "state.receipt"
_BLOCK = 1 << 20
_STANDARD_OUTPUT, _NAMES_OF_STANDARD_OUTPUT = 1, ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")


class Position(msgspec.Struct):
    inode: int = 0
    length: int = 0
    owner: int = 0  # the state folder's inode: a copy of the state must not cut the file back
    checksum: int = 0
    owner_path: bytes = b""

    def is_of_another(self, state: Path) -> bool:
        """Whether this state is a copy of the owner. A renamed folder keeps its inode, and a restored one its path."""
        return self.owner not in (0, state.stat().st_ino) and self.owner_path != bytes(state.resolve())


class _SavedPosition1(msgspec.Struct):
    inode: int
    length: int
    owner: int


class _SavedPosition2(_SavedPosition1):
    checksum: int
    owner_path: bytes


def saved_file_position(position: Position) -> Any:
    """Plain data for a checkpoint."""
    return _SavedPosition2(position.inode, position.length, position.owner, position.checksum, position.owner_path)


def file_position_at(saved: Any, state_format: int) -> Position:
    """The position that a checkpoint of this format holds as plain data."""
    if state_format == 1:
        old = msgspec.convert(saved, _SavedPosition1)
        return Position(old.inode, old.length, old.owner)
    new = msgspec.convert(saved, _SavedPosition2)
    return Position(new.inode, new.length, new.owner, new.checksum, new.owner_path)


class _Receipt(msgspec.Struct):
    inode: int
    length: int
    checksum: int
    rows: bytes  # of which any part may have been written

    def is_beyond(self, saved: Position) -> bool:
        """Whether this state may have written to that file since."""
        is_further = self.length > saved.length or (self.length == saved.length and bool(self.rows))
        return self.inode == saved.inode and is_further

    def proves(self, file: BinaryIO, saved: Position) -> bool:
        """Whether this state wrote every byte of the file from the saved position on."""
        checksum = saved.checksum
        file.seek(saved.length)
        while block := file.read(min(self.length - file.tell(), _BLOCK)):
            checksum = zlib.crc32(block, checksum)
        reached = (file.tell(), checksum) == (self.length, self.checksum)
        return reached and self.rows.startswith(file.read(len(self.rows) + 1))


def unwritable(path: str, error: OSError) -> StreamgenError:
    return StreamgenError(f"Cannot write sessions to {path}: {error.strerror}.")


class SessionFile:
    def __init__(self, path: str, saved: Position, state: Path | None) -> None:
        self._path, self._owner = path, state.stat().st_ino if state else 0
        self._owner_path = bytes(state.resolve()) if state else b""
        self._receipt = state / RECEIPT if state else None
        self._checksum = saved.checksum
        self._unwritten = bytearray()  # while the disk is full
        self._receipt_has_rows = False
        self._is_output = path in _NAMES_OF_STANDARD_OUTPUT
        try:
            self._descriptor = self._open()
            if state and saved.inode and saved.owner and not saved.is_of_another(state):
                self._cut_back(saved)
        except BlockingIOError:
            raise StreamgenError(
                f"Another streamgen writes sessions to {path}. Give another --sessions, or ''."
            ) from None
        except OSError as error:
            raise unwritable(path, error) from None

    def _open(self) -> int:
        if self._is_output:  # opened again, a file would get a second position, and be written over
            return os.dup(_STANDARD_OUTPUT)
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        is_new = not os.path.lexists(self._path)
        descriptor = privately(self._path, flags | os.O_EXCL) if is_new else os.open(self._path, flags, PRIVATE)
        try:
            if os.path.isfile(self._path):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(descriptor)
            raise
        return descriptor

    @property
    def _is_a_stream(self) -> bool:
        """Which cannot be cut back: a pipe, a terminal, or what other output goes to as well."""
        return self._is_output or not stat.S_ISREG(os.fstat(self._descriptor).st_mode)

    def _last_receipt(self) -> _Receipt | None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.msgpack.decode(self._receipt.read_bytes(), type=_Receipt) if self._receipt else None
        return None

    def _cut_back(self, saved: Position) -> None:
        path = Path(self._path).resolve()
        for candidate in path.parent.glob(glob.escape(path.stem) + "*"):  # it may have been renamed since
            if candidate.is_file() and (found := candidate.stat()).st_ino == saved.inode:
                if found.st_size > saved.length:
                    _cut_if_proven(candidate, saved, self._last_receipt())
                return

    def _leave_receipt(self, rows: bytes) -> None:
        if not self._receipt or self._is_a_stream:
            return
        found = os.fstat(self._descriptor)
        new = self._receipt.with_suffix(".receipt.new")
        with open(new, "wb", opener=privately) as file:
            file.write(msgspec.msgpack.encode(_Receipt(found.st_ino, found.st_size, self._checksum, rows)))
        new.replace(self._receipt)
        self._receipt_has_rows = bool(rows)

    def close(self) -> None:
        os.close(self._descriptor)

    @property
    def blocked(self) -> bool:
        return bool(self._unwritten)

    def add(self, rows: Iterable[dict[str, Any]]) -> None:
        self._unwritten += msgspec.json.Encoder().encode_lines(rows)

    def flush(self) -> None:
        while self._unwritten:
            rows = bytes(self._unwritten[:_BLOCK])
            self._leave_receipt(rows)
            written = os.write(self._descriptor, rows)
            self._checksum = zlib.crc32(rows[:written], self._checksum)
            del self._unwritten[:written]

    def sync(self) -> Position:
        """For a checkpoint. A file that has been rotated away is left here, where no session can repeat."""
        self.flush()
        if self._is_a_stream:
            return Position()
        os.fsync(self._descriptor)
        if self._receipt_has_rows:
            self._leave_receipt(b"")
        if not os.path.exists(self._path) or not os.path.samestat(os.stat(self._path), os.fstat(self._descriptor)):
            self._descriptor, old = self._open(), self._descriptor
            os.close(old)
        found = os.fstat(self._descriptor)
        return Position(found.st_ino, found.st_size, self._owner, self._checksum, self._owner_path)


def _cut_if_proven(path: Path, saved: Position, receipt: _Receipt | None) -> None:
    with path.open("rb") as file:
        proven = receipt and receipt.is_beyond(saved) and receipt.proves(file, saved)
    if proven:
        os.truncate(path, saved.length)
    else:
        logging.getLogger("streamgen").warning(
            f"Nothing shows that this state wrote all of {path} after byte {saved.length:,}, so it is left as it is. "
            "The sessions since the last checkpoint may be written a second time."
        )

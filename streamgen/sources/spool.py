"""A temporary copy of text that must be read out of order, or twice, and cannot be where it is."""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from streamgen.errors import StreamgenError
from streamgen.sources.window import Window

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

_BLOCK = 1 << 18  # each is compressed alone, so that reading can start anywhere
_FAST = -1  # a level of compression


class Spool:
    """Texts, one after another, in a file that has no name and that only this user could open."""

    def __init__(self, copied: Callable[[int], None] | None = None) -> None:
        self._copied = copied  # is told the bytes of a text so far
        self._file: IO[bytes] | None = None
        self._ends = [0]  # of the blocks in the file

    def add(self, text: IO[bytes]) -> tuple[int, int]:
        """Copies a text, and gives the offsets at which it starts and stops."""
        start = stop = (len(self._ends) - 1) * _BLOCK
        while block := text.read(_BLOCK):
            self._append(zstd.compress(block, _FAST))
            stop += len(block)
            if self._copied:
                self._copied(stop - start)
        return start, stop

    def _append(self, packed: bytes) -> None:
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.write(packed)
            self._file.flush()
        except OSError as error:
            raise StreamgenError(
                f"Cannot keep a temporary copy of the input in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room for a fifth of its size, or give the logs as separate files."
            ) from None
        self._ends.append(self._ends[-1] + len(packed))

    def window(self, start: int, stop: int) -> Window:
        held, block = -1, b""

        def read_at(offset: int, size: int) -> bytes:
            nonlocal held, block
            number, within = divmod(offset, _BLOCK)
            if number != held:
                assert self._file
                first, last = self._ends[number : number + 2]
                held, block = number, zstd.decompress(os.pread(self._file.fileno(), last - first, first))
            return block[within : within + size]

        return Window(read_at, start, stop - start)

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # what a full disk has left unwritten is told of already
                self._file.close()

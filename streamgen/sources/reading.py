"""Reads whole lines from a file, plain or compressed, in bounded memory."""

import io
import os
import re
import stat
from typing import cast

import numpy as np
from xopen import xopen

from streamgen.parsing.fields import MAX_LINE, NEWLINE

SEAM = 256  # bytes before an offset by which it is known again
_NULS = re.compile(b"\0{2,}")


class RewrittenError(Exception):
    """What was read is no longer in the file: it was truncated, and perhaps written again."""


def _open(name: str) -> io.BufferedReader:
    if "://" in name:
        import fsspec  # slow to import

        return io.BufferedReader(fsspec.open(name, "rb").open())
    return open(0 if name == "-" else name, "rb", closefd=name != "-")


class Reader:
    """`peek` shows lines and `consume` passes them. Offsets count decompressed bytes."""

    def __init__(self, name: str) -> None:
        self.raw = _open(name)
        try:
            self.stat = None if "://" in name else os.fstat(self.raw.fileno())
            self.reopens = name != "-" and (self.stat is None or stat.S_ISREG(self.stat.st_mode))
            self._file = cast(io.BufferedReader, xopen(self.raw, "rb", threads=0))
        except BaseException:
            self.raw.close()
            raise
        self.compressed = self._file is not self.raw
        self._seeks = self.reopens and not self.compressed
        self._buffer = np.empty(0, np.uint8)
        self._start = self._end = 0
        self.dropped = 0  # bytes of the first line that are no longer in the buffer
        self._last_read = b""
        self.offset = 0
        self.seam = b""
        self.at_end = False
        self.damage = ""  # why an archive ended early

    def close(self) -> None:
        self._file.close()
        self.raw.close()

    @property
    def held(self) -> int:
        """Bytes that have been read and not consumed."""
        return self._end - self._start + self.dropped

    def peek(self, size: int, *, last_line: bool = False) -> memoryview:
        """About `size` bytes of whole lines. With `last_line`, the file's end also ends a line."""
        while True:
            self._fill(size)
            data = self._buffer[self._start : self._end]
            if last_line and self.at_end and not self.damage:
                return data.data
            for window in (4096, len(data)):
                if len(newlines := np.flatnonzero(data[-window:] == NEWLINE)):
                    return data[: max(len(data) - window, 0) + newlines[-1] + 1].data
            if len(data) > MAX_LINE + SEAM:
                # Keeps only enough to see that the line is too long, unless it is mostly a hole of NULs.
                kept = _NULS.sub(b"\0", data.tobytes())[-(MAX_LINE + SEAM) :]
                data[: len(kept)] = np.frombuffer(kept, np.uint8)
                self._end, self.dropped = self._start + len(kept), self.dropped + len(data) - len(kept)
            if self.at_end:
                return data[:0].data
            size = min(2 * (self._end - self._start) + size, 2 * MAX_LINE)

    def consume(self, size: int) -> None:
        passed = self._buffer[max(self._start, self._start + size - SEAM) : self._start + size].tobytes()
        self.seam = (self.seam + passed)[-SEAM:].rpartition(b"\0")[2]
        self.offset += size + self.dropped
        self._start, self.dropped = self._start + size, 0

    def skip_to(self, offset: int) -> bool:
        """Goes forward to an offset, if the file reaches that far."""
        if self._seeks and offset - SEAM > self.offset + self.held:
            self._file.seek(offset - SEAM)
            self.offset, self.seam, self._last_read = offset - SEAM, b"", b""
            self._start = self._end = self.dropped = 0
        while self.offset < offset:
            self._fill(min(offset - self.offset, MAX_LINE))
            if self._start == self._end:
                return False
            self.consume(max(0, min(offset - self.offset - self.dropped, self._end - self._start)))
        return self.offset == offset

    def _fill(self, size: int) -> None:
        held = self._end - self._start
        if held >= size:
            return
        buffer = self._buffer if len(self._buffer) >= size else np.empty(size, np.uint8)
        buffer[:held] = self._buffer[self._start : self._end]
        self._buffer, self._start, self._end, self.at_end = buffer, 0, held, bool(self.damage)
        checked = self._seeks and self.stat is not None
        position = self._file.tell() if checked else 0
        while self._end < size and not self.at_end:
            try:
                count = self._file.readinto1(buffer[self._end : size].data)
            except Exception as error:  # each decompressor has its own
                if not self.compressed:
                    raise
                count, self.damage = 0, str(error) or type(error).__name__
            self._end, self.at_end = self._end + count, not count
        if checked:
            # After the read, so that a truncation during it is seen too.
            if os.pread(self.raw.fileno(), len(self._last_read), position - len(self._last_read)) != self._last_read:
                raise RewrittenError
            self._last_read = (self._last_read + buffer[max(held, self._end - SEAM) : self._end].tobytes())[-SEAM:]

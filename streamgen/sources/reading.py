"""Reads whole lines from a file, plain or compressed, in bounded memory."""

import io
import os
import re
from typing import IO, cast

import numpy as np

from streamgen.parsing.fields import MAX_LINE, NEWLINE
from streamgen.sources.blocks import OPENING, Blocks, blocks_of
from streamgen.sources.remote import RemoteFile
from streamgen.sources.unpacking import Unpacked, is_packed

COMPRESSED_NAME = re.compile(r"\.(?:gz|bz2|xz|zst|zip)$")
SEAM = 256  # bytes before an offset by which it is known again
_PAST_A_LINE = 4096  # bytes that nearly always hold the end of a line
_WORTH_A_THREAD = 1 << 20  # bytes at a time
_NULS = re.compile(b"\0\0+")  # a pattern that begins with plain bytes is found many times faster


class RewrittenError(Exception):
    """What was read is no longer in the file: it was truncated, and perhaps written again."""


def open_raw(name: str) -> IO[bytes]:
    if "://" in name:
        return io.BufferedReader(RemoteFile(name))
    return open(0 if name == "-" else name, "rb", closefd=name != "-")


class Reader:
    """`peek` shows lines and `consume` passes them. Offsets count unpacked bytes.

    `raw` stands in for the file of that name, and with `plain` it is known to need no unpacking.
    """

    def __init__(self, name: str, raw: IO[bytes] | None = None, *, plain: bool = False) -> None:
        self.raw = raw or open_raw(name)
        try:
            self.stat = None if raw or "://" in name else os.fstat(self.raw.fileno())
            self.unpacked = None if plain else _unpacked(self.raw, name)
        except BaseException:
            self.raw.close()
            raise
        self.compressed = self.unpacked is not None  # or packed in another way: it cannot grow, and has no offsets
        self._read_into = self.unpacked.readinto if self.unpacked else cast(io.BufferedReader, self.raw).readinto1
        self._seeks = not self.compressed
        self._buffer = np.empty(0, np.uint8)
        self._start = self._end = 0
        self.dropped = 0  # bytes of the first line that are no longer in the buffer
        self._last_read = b""
        self.offset = 0
        self.seam = b""
        self.at_end = False
        self.damage = ""  # why an archive ended early

    def close(self) -> None:
        if self.unpacked:
            self.unpacked.close()
        self.raw.close()

    @property
    def held(self) -> int:
        """Bytes that have been read and not consumed."""
        return self._end - self._start + self.dropped

    def peek(self, size: int, *, last_line: bool = False) -> memoryview:
        """About `size` bytes of whole lines. With `last_line`, the file's end also ends a line."""
        while True:
            self._fill(size)
            # A pipe might hold the thread up for good.
            if self.unpacked and size >= _WORTH_A_THREAD and not self.at_end and self.raw.seekable():
                self.unpacked.unpack_ahead()
            data = self._buffer[self._start : self._end]
            if last_line and self.at_end and not self.damage:
                return data.data
            for window in (_PAST_A_LINE, len(data)):
                if (newline := data[-window:].tobytes().rfind(NEWLINE)) >= 0:
                    return data[: max(len(data) - window, 0) + newline + 1].data
            if len(data) > MAX_LINE + SEAM:
                # Keeps only enough to see that the line is too long, unless it is mostly a hole of NULs.
                kept = _NULS.sub(b"\0", data.tobytes())[-(MAX_LINE + SEAM) :]
                data[: len(kept)] = np.frombuffer(kept, np.uint8)
                self._end, self.dropped = self._start + len(kept), self.dropped + len(data) - len(kept)
            if self.at_end:
                return data[:0].data
            size = min(2 * (self._end - self._start) + size, 2 * MAX_LINE)

    def whole_lines(self, size: int, *, growing: bool) -> memoryview:
        """As `peek`. A growing file's last line may be unfinished, and is left for later."""
        return self.peek(size, last_line=self.compressed or not growing)

    def consume(self, size: int) -> None:
        passed = self._buffer[max(self._start, self._start + size - SEAM) : self._start + size].tobytes()
        self.seam = (self.seam + passed)[-SEAM:].rpartition(b"\0")[2]
        self.offset += size + self.dropped
        self._start, self.dropped = self._start + size, 0

    def plan_to_stop(self, offset: int) -> None:
        """Saves fetching what follows."""
        if isinstance(remote := getattr(self.raw, "raw", None), RemoteFile) and not self.compressed:
            remote.stop = offset

    def jump_to(self, offset: int) -> None:
        """Only in a plain file. The bytes before the offset stay unknown."""
        self.raw.seek(offset)
        self.offset, self.seam, self._last_read = offset, b"", b""
        self._start = self._end = self.dropped = 0

    def jump_to_line_after(self, offset: int) -> None:
        self.jump_to(offset)
        self.consume(bytes(self.peek(_PAST_A_LINE)).find(b"\n") + 1)

    def skip_to(self, offset: int) -> bool:
        """Goes forward to an offset, if the file reaches that far."""
        if self._seeks and offset - SEAM > self.offset + self.held:
            self.jump_to(offset - SEAM)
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
        position = self.raw.tell() if checked else 0
        while self._end < size and not self.at_end:
            count = self._read_into(buffer[self._end : size].data)
            self._end, self.at_end = self._end + count, not count
        if self.at_end and self.unpacked:
            self.damage = self.unpacked.damage
        if checked:
            # After the read, so that a truncation during it is seen too.
            if os.pread(self.raw.fileno(), len(self._last_read), position - len(self._last_read)) != self._last_read:
                raise RewrittenError
            self._last_read = (self._last_read + buffer[max(held, self._end - SEAM) : self._end].tobytes())[-SEAM:]


def _unpacked(raw: IO[bytes], name: str) -> Unpacked | None:
    if not raw.seekable():
        pipe = Blocks(blocks_of(raw))
        return Unpacked(cast(IO[bytes], pipe), pipe.opening())
    start = raw.tell()
    opening = raw.read(OPENING)
    raw.seek(start)
    just_created = not opening and COMPRESSED_NAME.search(name)  # what it gets later will not be plain
    if just_created:
        return Unpacked(io.BytesIO(), opening)
    return Unpacked(raw, opening) if is_packed(opening) else None

"""Blocks of bytes as a file, which ends early, and says why, if their source is damaged."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from streamgen.errors import StreamgenError

OPENING = 1 << 13  # bytes by which a file's kind is known
BLOCK = 1 << 19
UNPACK_IT = "Unpack it first"  # how a reason ends if the file is sound, but packed in a way that cannot be read


class Blocks(io.RawIOBase):
    """Blocks of bytes as a file. If their source turns out to be damaged, the file ends there and `damage` says why."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.damage = ""
        self._blocks = iter(blocks)
        self._held = memoryview(b"")

    def _next(self) -> bytes:
        try:
            return next(filter(None, self._blocks), b"")
        except Exception as error:  # each decompressor has its own
            raise_unless_damage(error)
            self.damage = str(error) or type(error).__name__
            return b""

    def opening(self) -> bytes:
        """The first bytes, which are still read afterwards."""
        while len(self._held) < OPENING and (block := self._next()):
            self._held = memoryview(bytes(self._held) + block)
        return bytes(self._held[:OPENING])

    def rest(self) -> Iterator[bytes]:
        held, self._held = bytes(self._held), memoryview(b"")
        yield held
        yield from iter(self._next, b"")

    def readinto(self, buffer: Any) -> int:
        held = self._held or memoryview(self._next())
        size = min(len(buffer), len(held))
        buffer[:size], self._held = held[:size], held[size:]
        return size

    def readable(self) -> bool:
        return True


def raise_unless_damage(error: Exception) -> None:
    """A failure of the disk, the network or the machine says nothing about the file."""
    if isinstance(error, StreamgenError | MemoryError) or (isinstance(error, OSError) and error.errno):
        raise error


def blocks_of(file: Any, size: int = BLOCK) -> Iterator[bytes]:
    """One step of a decompressor at a time, so that a failing step takes no earlier one with it."""
    read = file.read if isinstance(file, io.RawIOBase) else file.read1
    return iter(lambda: read(size), b"")


def damage_warning(name: str, damage: str) -> str:
    """Of a file whose text has ended early, for this reason."""
    if damage.endswith(UNPACK_IT):
        return f"{name} holds text that cannot be read: {damage}."
    return f"{name} is truncated or damaged, so it was read only up to the damage ({damage})."

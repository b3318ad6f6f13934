"""Memory that a forked process writes its messages to, and that its parent then uses where they lie.

A flag for each unit says whether it is taken. Only the writer sets flags, and only the reader clears them.
"""

import mmap
import weakref

import numpy as np

from streamgen.arrays import Array

_UNIT = 1 << 14  # bytes
_ALIGNMENT = 64
_WORTH_LENDING = 1 << 17  # bytes. Smaller parts are copied, since each would keep its whole message's room taken.
_MOST_LENT = 1 / 3  # of the room, so that another such message fits, wherever this one lies


def _units_of(places: list[slice]) -> slice:
    return slice(places[0].start // _UNIT, places[-1].stop // _UNIT + 1)


class SharedRoom:
    def __init__(self, size: int) -> None:
        self._taken = mmap.mmap(-1, size // _UNIT + 1)
        self._memory = memoryview(mmap.mmap(-1, len(self._taken) * _UNIT))
        self._lent = 0  # units

    def written(self, parts: list[memoryview]) -> list[slice] | None:
        """Where the parts now are, or None if there is no room. The lowest place is likeliest to be in the cache."""
        sizes = [len(part) + -len(part) % _ALIGNMENT for part in parts]
        if (first := self._taken.find(bytes(sum(sizes) // _UNIT + 1))) < 0:
            return None
        start, places = first * _UNIT, []
        for part, size in zip(parts, sizes, strict=True):
            places.append(slice(start, start + len(part)))
            self._memory[places[-1]] = part
            start += size
        self._mark(_units_of(places), is_taken=True)
        return places

    def read(self, places: list[slice]) -> list[memoryview]:
        """The parts of a message. Its room is free again when nothing refers to them any more."""
        units = _units_of(places)
        self._lent += units.stop - units.start
        may_lend = self._lent <= _MOST_LENT * len(self._taken)
        loan: Array = np.frombuffer(self._memory, np.uint8)  # each part keeps it alive
        weakref.finalize(loan, self._free, units).atexit = False
        parts = (loan.data[place] for place in places)
        return [part if may_lend and len(part) >= _WORTH_LENDING else memoryview(bytearray(part)) for part in parts]

    def _free(self, units: slice) -> None:
        self._lent -= units.stop - units.start
        self._mark(units, is_taken=False)

    def _mark(self, units: slice, *, is_taken: bool) -> None:
        self._taken[units] = bytes([is_taken]) * (units.stop - units.start)

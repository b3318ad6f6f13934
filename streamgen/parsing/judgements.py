"""Remembered judgements: a table from a text's hash to a row of numbers."""

from itertools import chain

import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import kernel
from streamgen.machine import prefetch, unsigned
from streamgen.parsing.lines import MAX_LINES
from streamgen.prefetching import AHEAD, coming
from streamgen.sessions.counts import empty_index, first_index_slot, keys_of, row_for, usual_row

CAPACITY = 2 * MAX_LINES  # entries, at first
_LARGEST_CAPACITY = 2**20 - MAX_LINES  # the chunk that fills it then needs no larger table
_WATCHED = 0.75  # of the capacity: while the rest fills up, it is noted which of these entries are wanted again
_WORTH_KEEPING = 0.1  # of the watched entries
_FIRST_ROOM = 1024  # entries; a small table stays in the processor's cache
_GROWTH = 2


@kernel
def _look_up(index: Array, count: int, keys: Array, start: int, found: Array, new: Array) -> tuple[int, int]:
    """Returns where it stopped, which is early if the index is full, and how many keys it lists as new."""
    added = 0
    for row in range(start, len(keys)):
        key = keys[unsigned(row)]
        prefetch(index, first_index_slot(index, coming(keys, row, AHEAD)), 1)
        entry = usual_row(index, key)
        if entry < 0:
            entry = row_for(index, key)
            if entry == 0:
                return row, added
            if entry == count + added:
                new[added] = row
                added += 1
        found[unsigned(row)] = entry
    return len(keys), added


class Judgements:
    """Crawlers invent URLs forever, so its owner starts another when it is full. Entry 0 is all zeros.

    A large shop would fill one table after another with the same URLs. So a table that is still of use grows instead.
    """

    def __init__(self, columns: int) -> None:
        self._index = empty_index(_FIRST_ROOM)
        self._count = 1
        self.table = np.zeros((_FIRST_ROOM + 1, columns), np.int64)
        self._set_capacity(CAPACITY)

    def _set_capacity(self, capacity: int) -> None:
        self._capacity = capacity
        self._is_wanted_again = np.zeros(int(_WATCHED * capacity), np.bool_)

    @property
    def full(self) -> bool:
        return self._count > self._capacity

    def look_up(self, keys: Array) -> tuple[Array, Array]:
        """The entry of each key, or 0 for the key 0; and the positions of the new keys, which must go to `add`."""
        found, new = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
        position = added = 0
        while True:
            position, more = _look_up(self._index, self._count + added, keys, position, found, new[added:])
            added += more
            if position == len(keys):
                break
            self._grow()
        if self._count > (watched := len(self._is_wanted_again)):
            self._is_wanted_again[found[found < watched]] = True
        return found, new[:added]

    def add(self, rows: list[tuple[int, ...]]) -> None:
        cells = np.fromiter(chain.from_iterable(rows), np.int64)
        self.table[self._count : self._count + len(rows)] = cells.reshape(len(rows), -1)
        self._count += len(rows)
        if self.full and self._is_wanted_again.mean() >= _WORTH_KEEPING:
            self._set_capacity(min(2 * self._capacity, _LARGEST_CAPACITY))

    def _grow(self) -> None:
        keys, room = keys_of(self._index), _GROWTH * (len(self.table) - 1)
        self._index = empty_index(room)
        _look_up(self._index, 1, keys, 0, np.empty(len(keys), np.int32), np.empty(len(keys), np.int64))
        self.table = np.pad(self.table, ((0, room + 1 - len(self.table)), (0, 0)))

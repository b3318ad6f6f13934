"""Counts by id, in a hash table that kernels fill, and that can fade and be trimmed.

A table is two arrays. Its index is open-addressed, with an id and a row in each slot, and the number of rows in use
after the last slot. Its counts have a row for each id, and row 0 has zeros for every other.
"""

from collections.abc import Callable, Sequence

import numpy as np

from streamgen.arrays import Array, largest
from streamgen.compiled import inlined, kernel
from streamgen.machine import assume, unsigned


@inlined
def first_index_slot(index: Array, key: int) -> int:
    """Where the search for an id starts."""
    return unsigned(key >> 8) & unsigned(len(index) - 2)


@inlined
def _slot(index: Array, key: int) -> int:
    assume(index.shape[1] == 2)
    mask, slot = unsigned(len(index) - 2), first_index_slot(index, key)
    while index[slot, 0] != key and index[slot, 0] != 0:
        slot = (slot + unsigned(1)) & mask
    return slot


@inlined
def row_of(index: Array, key: int) -> int:
    return int(index[_slot(index, key), 1])


@inlined
def usual_row(index: Array, key: int) -> int:
    """With no search: the row of an id that is in its first slot, 0 for the id 0, and else -1."""
    assume(index.shape[1] == 2)
    slot = first_index_slot(index, key)
    return int((index[slot, 1] | -(index[slot, 0] != key)) & -(key != 0))


@inlined
def row_for(index: Array, key: int) -> int:
    """Gives a nonzero id a row if it has none. In a full table that is row 0, and the caller must start again."""
    slot, last = _slot(index, key), unsigned(len(index) - 1)
    if index[slot, 0] == 0 and index[last, 0] < len(index) // 2:
        index[last, 0] += 1
        index[slot, 0], index[slot, 1] = key, index[last, 0]
    return int(index[slot, 1])


@kernel
def _add(keys: Array, new: Array, index: Array, counts: Array) -> None:
    for source in range(len(keys)):
        row = unsigned(row_for(index, keys[source]))
        for column in range(new.shape[1]):
            counts[row, column] += new[source, column]


@kernel
def _find(index: Array, keys: Array, rows: Array) -> None:
    for position in range(len(keys)):
        rows[position] = row_of(index, keys[position])


@kernel
def _list(index: Array, keys: Array) -> None:
    for slot in range(len(index) - 1):
        keys[unsigned(index[slot, 1])] = index[slot, 0]


def empty_index(rows: int) -> Array:
    """With room for so many ids, which must be a power of two."""
    return np.zeros((2 * rows + 1, 2), np.int64)


def keys_of(index: Array) -> Array:
    """In the order of their rows."""
    keys = np.zeros(index[-1, 0] + 1, np.int64)
    _list(index, keys)
    return keys[1:]


class Counts:
    def __init__(self, index: Array, counts: Array) -> None:
        self.table = index, counts

    @classmethod
    def empty(cls, columns: int, room: int = 0) -> "Counts":
        rows = 1 << room.bit_length()
        return cls(empty_index(rows), np.zeros((rows + 1, columns), np.float32))

    @classmethod
    def listed(cls, keys: Array, counts: Array) -> "Counts":
        """The counts of an id that is listed twice add up."""
        table = cls.empty(counts.shape[1], len(keys))
        table._add(keys, counts)
        return table

    @classmethod
    def counted(cls, room: int, columns: int, count: Callable[..., None], *arguments: object) -> "Counts":
        """Filled by a kernel that takes the arguments, an index and counts. `room` is a guess at the number of ids."""
        while True:
            table = cls.empty(columns, room)
            count(*arguments, *table.table)
            if table._room:
                return table
            room = 8 * room + 1

    @classmethod
    def merged(cls, parts: Sequence["Counts"]) -> "Counts":
        if len(parts) == 1:
            return parts[0]
        return cls.listed(*map(np.concatenate, zip(*map(cls.items, parts), strict=True)))

    def __len__(self) -> int:
        return int(self.table[0][-1, 0])

    def __reduce__(self) -> tuple[Callable[[Array, Array], "Counts"], tuple[Array, Array]]:
        return Counts.listed, self.items()

    @property
    def _room(self) -> int:
        return len(self.table[1]) - 1 - len(self)

    def _add(self, keys: Array, counts: Array) -> None:
        _add(np.ascontiguousarray(keys), np.ascontiguousarray(counts, np.float32), *self.table)

    def items(self) -> tuple[Array, Array]:
        return keys_of(self.table[0]), self.table[1][1 : len(self) + 1]

    def rows_of(self, keys: Array) -> Array:
        """Ids have their rows in the order in which they came, from 1."""
        rows = np.empty(len(keys), np.int64)
        _find(self.table[0], np.ascontiguousarray(keys), rows)
        return rows

    def of(self, keys: Array) -> Array:
        return self.table[1].take(self.rows_of(keys), axis=0)

    def updated(self, new: "Counts", fade: float, limit: int) -> "Counts":
        """These counts times `fade`, plus the new. Past the limit, only the larger half by the first count stay."""
        keys, added = new.items()
        seen = np.flatnonzero(added[:, 0] > 0)
        keys, added = keys.take(seen), added.take(seen, axis=0)
        if len(keys) < self._room:
            counts = Counts(self.table[0].copy(), self.table[1] * np.float32(fade))
        else:
            old_keys, old = self.items()
            counts = Counts.empty(old.shape[1], len(old_keys) + 2 * len(keys))
            counts._add(old_keys, old * np.float32(fade))
        counts._add(keys, added)
        if len(counts) <= limit:
            return counts
        keys, totals = counts.items()
        by_key = np.argsort(keys)  # so that ties do not depend on the order in which ids came
        kept = by_key[largest(totals[by_key, 0], limit // 2)]
        return Counts.listed(keys[kept], totals[kept])

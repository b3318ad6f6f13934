"""A row of a table in 32 bytes, as it waits to be sorted."""

import numpy as np

from streamgen.arrays import Array
from streamgen.records.columns import Column, Table

# A click has no room for the number of its file, so that shares `origin` with the place in the list of origins.
FILE_SHIFT, FILES_TOLD_APART = 24, 127
ORIGIN_BITS = (1 << FILE_SHIFT) - 1

_SMALL = np.dtype(
    [
        ("visitor", "i8"),
        ("micros", "i8"),
        ("target", "i4"),
        ("origin", "i4"),
        ("client", "i4"),
        ("event", "u2"),
        ("traits", "u2"),
    ]
)


class Clicks(Table):
    visitor = Column(0)  # a hash, whose lowest bits are the visitor's lot
    micros = Column(1)
    _target_and_origin = Column(2)
    _the_rest = Column(3)

    @property
    def small(self) -> Array:
        """The device and the country as `traits`, and a place in each of the lists of `meanings.Meanings`."""
        return self.rows.view(_SMALL)[:, 0]

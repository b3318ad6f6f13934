"""Times that a log writes without a zone."""

from datetime import UTC, datetime, tzinfo

import numpy as np

from streamgen.arrays import Array
from streamgen.sessions.dating import EARLIEST, LATEST
from streamgen.text import MINUTE

_QUARTER_HOUR = 15 * MINUTE  # zones change their offset only at these


def in_utc(walls: Array, zone: tzinfo, clock: int) -> Array:
    """`walls` are in the log's order, as if they were UTC. `clock` is the log's before the first of them."""
    quarters, index = np.unique(walls.clip(EARLIEST, LATEST) // _QUARTER_HOUR * _QUARTER_HOUR, return_inverse=True)
    moments = [datetime.fromtimestamp(quarter, UTC) for quarter in quarters.tolist()]

    def reading(fold: int) -> Array:
        starts = [int(moment.replace(tzinfo=zone, fold=fold).timestamp()) for moment in moments]
        times: Array = walls + (np.array(starts, np.int64) - quarters)[index]
        return times

    first, second = reading(0), reading(1)
    # In autumn an hour comes twice. A line may also be late, so it gets the reading that is nearer to the clock.
    for row in np.flatnonzero(second > first).tolist():
        if abs(second[row] - clock) < abs(first[row] - clock):
            first[row] = second[row]
        clock = max(clock, int(first[row]))
    return first

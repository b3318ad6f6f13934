"""For kernels: asks for memory before it is needed.

A chunk of a log and its columns do not fit in the processor's cache, and a kernel that waits for memory loses a hundred
instructions' time. So the hot loops `prefetch` what they will need some rows later. That never changes a result.
"""

from streamgen.arrays import Array
from streamgen.compiled import inlined
from streamgen.machine import unsigned

AHEAD = 32  # rows, which a loop gets through in about the time that memory takes to answer


@inlined
def coming(values: Array, index: int, distance: int) -> int:
    """The value so many places on, or the last one."""
    return int(values[unsigned(min(index + distance, len(values) - 1))])

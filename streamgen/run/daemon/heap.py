"""Keeps glibc from holding on to memory that the daemon has freed. Other C libraries have no such calls."""

import ctypes
from contextlib import suppress

_M_ARENA_MAX = -8  # from malloc.h


def share_one_heap() -> None:
    """Otherwise each thread keeps what it has freed to itself, and the process holds the sum of their peaks."""
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def give_back_holes() -> None:
    """By itself the heap shrinks only at its end, so one small array there keeps all that was freed below it."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)

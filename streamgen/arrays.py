"""Helpers for ragged arrays: flat values, and offsets that say where each row begins."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def lengths_of(offsets: Array) -> Array:
    lengths: Array = offsets[1:] - offsets[:-1]
    return lengths


def owners_of(offsets: Array) -> Array:
    """The row of each flat value."""
    return np.arange(len(offsets) - 1).repeat(lengths_of(offsets))


def ranges(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """The offsets and the flat positions of the ranges, laid end to end."""
    offsets = offsets_of(lengths)
    return offsets, (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])


def take_rows(offsets: Array, rows: Array) -> tuple[Array, Array]:
    """The offsets and the flat positions of the chosen rows."""
    starts = offsets[rows]
    return ranges(starts, offsets[rows + 1] - starts)


def distinct_ids(ids: Array) -> list[int]:
    """In order, and without 0, which stands for none."""
    ordered = np.sort(ids, axis=None)
    distinct: list[int] = ordered[(np.diff(ordered, prepend=0) != 0) & (ordered != 0)].tolist()
    return distinct


def largest(values: Array, count: int) -> Array:
    """Positions of the largest positive values, largest first; ties go to the earliest."""
    candidates = np.flatnonzero(values > 0)
    if len(candidates) > 4 * count:
        candidates = candidates[values[candidates] >= np.partition(values[candidates], -count)[-count]]
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]

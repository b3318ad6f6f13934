"""Relational fuzzy subtractive clustering (Suryavanshi, Shiri and Mudur; Hasan 2.2.1).

It needs only dissimilarities, and asks for them a block at a time, so no N x N matrix is ever held.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from streamgen.arrays import Array

LEAST_MEMBERSHIP = 0.018  # the kernel at R = gamma, where a centre's neighbourhood ends
_ACCEPT = 0.5  # of the first centre's potential: Chiu's bar, above which a point is a centre wherever it lies
_BLOCK = 128
_WORTH_THREADS = 3000  # points


class Relation(Protocol):
    """The seam for similarities."""

    def __call__(self, rows: slice, start: int = 0) -> Array:
        """A new array of the dissimilarities of the points from `start` on (its rows) to `rows` (its columns)."""


@dataclass(frozen=True)
class Rule:
    """The defaults are Chiu's."""

    gamma: float
    reach: float = 1.0  # of the subtraction, in gammas
    reject: float = 0.15
    floor: float = 0.0  # the least potential of a centre after the first
    grounded: bool = False  # whether the kernel is shifted and scaled to give 0 at R = 1


def kernel(dissimilarity: Array, gamma: float, *, grounded: bool = False) -> Array:
    """exp(-alpha R^2) with alpha = 4 / gamma^2 (2.4, 2.5), in place."""
    alpha = 4 / gamma**2
    values = np.square(dissimilarity, out=dissimilarity)
    values *= -alpha
    if alpha > 60:
        np.maximum(values, -60, out=values)  # subnormal results are slow
    np.exp(values, out=values)
    return _grounded(values, gamma) if grounded else values


def _grounded(sums: Array, gamma: float, weight: float = 1.0) -> Array:
    """In place. Each sum is of the kernel's values, with so much weight in all."""
    ground = float(np.exp(-4 / gamma**2))
    sums -= ground * weight
    sums *= 1 / (1 - ground)
    return sums


def _over_blocks(size: int, work: Callable[[slice], Array]) -> Iterator[tuple[slice, Array]]:
    blocks = [slice(start, min(start + _BLOCK, size)) for start in range(0, size, _BLOCK)]
    if size < _WORTH_THREADS:
        yield from zip(blocks, map(work, blocks), strict=True)
        return
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        yield from zip(blocks, pool.map(work, blocks), strict=True)


def neighbourhood(relation: Relation, weights: Array, sessions: int) -> float:
    """Gamma: the median over sessions of their median dissimilarity to the others."""
    # Each point is repeated by its weight, so that plain medians are weighted ones.
    copies = np.searchsorted(weights.cumsum(), (np.arange(sessions) + 0.5) * weights.sum() / sessions)
    if sessions < 2:
        return 0.0
    lower = sessions // 2  # the middle of the others, behind the session's own 0

    def medians(rows: slice) -> Array:
        block = np.ascontiguousarray(relation(rows).take(copies, axis=0).T)
        block.sort(axis=1)  # far faster than a partition where most values are equal
        middle: Array = (block[:, lower] + block[:, (sessions + 1) // 2]) / 2
        return middle

    return float(np.median(np.concatenate([part for _, part in _over_blocks(len(weights), medians)])[copies]))


def potentials(relation: Relation, weights: Array, rule: Rule) -> Array:
    """Each point's potential (2.4). The relation is symmetric, so half of it is enough."""
    single = weights.astype(np.float32)

    def both_ways(rows: slice) -> Array:
        block = kernel(relation(rows, rows.start), rule.gamma)
        sums: Array = block @ single[rows]
        sums[: block.shape[1]] = single[rows.start :] @ block
        return sums

    total = np.zeros(len(weights))
    for rows, sums in _over_blocks(len(weights), both_ways):
        total[rows.start :] += sums
    return _grounded(total, rule.gamma, float(weights.sum())) if rule.grounded else total


def centres(relation: Relation, weights: Array, rule: Rule, most: int) -> list[int]:
    """The points that are cluster centres, strongest first."""
    potential = potentials(relation, weights, rule)
    first = float(potential.max())
    nearest = np.ones(len(weights), np.float32)
    found = [int(potential.argmax())]
    while len(found) < most:
        distances = relation(slice(found[-1], found[-1] + 1))[:, 0]
        np.minimum(nearest, distances, out=nearest)
        potential -= potential[found[-1]] * kernel(distances, rule.reach * rule.gamma, grounded=rule.grounded)
        # A middling potential must be made up for by distance. Both only fall, so a miss is final.
        potential[(potential <= _ACCEPT * first) & (nearest / rule.gamma + potential / first < 1)] = 0
        candidate = int(potential.argmax())
        if potential[candidate] < max(rule.reject * first, rule.floor):
            break
        found.append(candidate)
    return found


def distinct_rows(matrix: csr_array, weights: Array) -> tuple[Array, Array]:
    """One row for each distinct row of the matrix, and the total weight of its copies."""
    keys = matrix @ np.random.default_rng(0).random(matrix.shape[1])
    _, rows, copy_of = np.unique(keys.round(11), return_index=True, return_inverse=True)
    return rows, np.bincount(copy_of, weights)

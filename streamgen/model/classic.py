"""Hasan's method as published: similarity from the pages and from their URLs, and RFSC with gamma from the data.

Both similarities are written as sparse products, so that a block of them costs a few operations a pair.
"""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
from scipy.sparse import csr_array, diags_array

from streamgen.arrays import Array, lengths_of, ranges
from streamgen.model import rfsc
from streamgen.model.generalization import Generalization
from streamgen.model.visits import Visits
from streamgen.settings import Settings

_LEAST_GAMMA = 0.05  # most sessions can be fully alike, and gamma then 0
_SATURATED = 16  # from this count on, 1 - exp(-count) is 1 in single precision


@dataclass
class Points:
    """Sessions, prepared for comparing."""

    shares: csr_array  # 1 / n for each of a session's n nodes
    steps: csr_array  # its interest in each node, as the rises from count 0 to 1, 1 to 2, and on
    sizes: Array

    def __getitem__(self, rows: slice) -> "Points":
        if (rows.start, rows.stop) == (0, None):
            return self
        return Points(self.shares[rows], self.steps[rows], self.sizes[rows])


class Similarity:
    """max(S1, S2) of Hasan 4.4, over the nodes of one generalization."""

    def __init__(self, generalization: Generalization) -> None:
        self._fuzzy = generalization.folds
        self._generalization = generalization
        # URL similarity (4.3) is shared ancestors over a divisor that the two depths give. So let a feature be
        # an (ancestor, depth): a node has those of its own depth, and weighs all those of its ancestors.
        ancestry, depths = generalization.ancestry, generalization.depths
        levels = int(depths.max()) + 1
        codes, feature_of = np.unique(ancestry.indices * levels + depths.repeat(depths), return_inverse=True)
        self._has = csr_array((ancestry.data, feature_of, ancestry.indptr), (len(depths), len(codes)))
        by_ancestor = (np.ones(len(codes), np.float32), (codes // levels, np.arange(len(codes))))
        self._weighs = ancestry @ csr_array(by_ancestor, self._has.shape)
        deeper = np.maximum(depths.repeat(lengths_of(self._weighs.indptr)), (codes % levels)[self._weighs.indices])
        self._weighs.data /= np.maximum(1, deeper - 1)
        # Only a node's similarity to itself comes out over 1, and 4.3 caps it.
        self._excess = diags_array(np.where(depths > 1, 1 / np.maximum(depths - 1, 1), 0).astype(np.float32))

    def counts(self, visits: Visits) -> csr_array:
        counts = self._generalization.counts(visits)
        counts.sum_duplicates()
        counts.eliminate_zeros()
        return counts

    def points(self, counts: csr_array) -> Points:
        lengths = lengths_of(counts.indptr)
        inverse = (1 / np.maximum(lengths, 1)).astype(np.float32)
        shares = csr_array((inverse.repeat(lengths), counts.indices, counts.indptr), counts.shape)
        if not self._fuzzy:  # the cosine (2.2)
            return Points(shares, shares.sqrt(), lengths)
        # The smaller of two interests (3.3, 3.4) is the sum of the rises that both have.
        heights = np.minimum(counts.data, _SATURATED).astype(np.int64)
        offsets, rise = ranges(np.zeros_like(heights), heights)
        values = (np.exp(-rise) - np.exp(-rise - 1.0)).astype(np.float32)
        columns = rise * counts.shape[1] + counts.indices.repeat(heights)
        shape = counts.shape[0], _SATURATED * counts.shape[1]
        steps = csr_array((np.sqrt(values), columns, offsets[counts.indptr]), shape)
        return Points(shares, steps, steps.power(2).sum(axis=1))

    def dissimilarities(self, many: Points, few: Points) -> Array:
        """`many` by `few`."""
        by_pages = many.steps @ few.steps.T.toarray(order="C")
        if self._fuzzy:
            union = many.sizes[:, None] + (few.sizes + np.float32(1e-12))
            union -= by_pages
            by_pages /= union
        to_nodes = self._has @ (few.shares @ self._weighs).T.toarray(order="C")
        to_nodes -= (few.shares @ self._excess).T.toarray(order="C")
        block: Array = np.maximum(by_pages, many.shares @ to_nodes, out=by_pages)
        np.subtract(1, block, out=block)
        return block.clip(0, 1, out=block)

    def relation(self, points: Points) -> rfsc.Relation:
        def relation(rows: slice, start: int = 0) -> Array:
            return self.dissimilarities(points[start:], points[rows])

        return relation


class ClassicCentres(msgspec.Struct, frozen=True, dict=True, tag="classic"):
    """The centres are sessions: for each, its counts by node."""

    counts: csr_array
    gamma: float

    def __len__(self) -> int:
        return int(self.counts.shape[0])

    @cached_property
    def _prepared(self) -> list[tuple[Similarity, Points]]:
        return []

    def closeness(self, visits: Visits, generalization: Generalization) -> Array:
        if not self._prepared:
            similarity = Similarity(generalization)
            self._prepared.append((similarity, similarity.points(self.counts)))
        similarity, centres = self._prepared[0]
        return 1 - similarity.dissimilarities(similarity.points(similarity.counts(visits)), centres)

    @property
    def least_closeness(self) -> float:
        return 1 - self.gamma + 1e-6

    def memberships(self, closeness: Array) -> Array:
        return rfsc.kernel(1 - closeness, self.gamma)


def gamma_of(relation: rfsc.Relation, weights: Array, sessions: int) -> float:
    return max(rfsc.neighbourhood(relation, weights, sessions), _LEAST_GAMMA)


def cluster(visits: Visits, weights: Array, generalization: Generalization, settings: Settings) -> ClassicCentres:
    similarity = Similarity(generalization)
    counts = similarity.counts(visits)
    rows, merged = rfsc.distinct_rows(counts, weights)
    relation = similarity.relation(similarity.points(counts[rows]))
    gamma = gamma_of(relation, merged, len(visits))
    found = rfsc.centres(relation, merged, rfsc.Rule(gamma), settings.max_profiles)
    return ClassicCentres(counts[rows[found]], gamma)

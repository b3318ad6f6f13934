"""Fu, Sandhu and Shih's method: the time spent in each part of the site, clustered in a BIRCH CF tree."""

from typing import Any

import msgspec
import numpy as np
from scipy.sparse import csr_array

from streamgen.arrays import Array, largest
from streamgen.model.generalization import Generalization
from streamgen.model.visits import Visits
from streamgen.settings import Settings

MAX_DIMENSIONS = 1000  # the tree's entries are dense, so only the most visited nodes count
_ALMOST_ZERO = 1e-6  # scikit-learn wants a threshold above 0


class BirchCentres(msgspec.Struct, frozen=True, tag="birch"):
    """A cut through the tree. Each centre's lineage is the branch taken at each level on the way to it."""

    nodes: Array
    centroids: Array
    lineages: list[list[int]]

    def __len__(self) -> int:
        return len(self.centroids)

    def closeness(self, visits: Visits, generalization: Generalization) -> Array:
        vectors = generalization.seconds(visits)[:, self.nodes]
        distances = (self.centroids**2).sum(axis=1) - 2 * (vectors @ self.centroids.T)
        nearest = np.zeros(distances.shape, np.float32)
        nearest[np.arange(len(visits)), distances.argmin(axis=1)] = vectors.sum(axis=1) > 0
        return nearest

    @property
    def least_closeness(self) -> float:
        return 0.5

    def memberships(self, closeness: Array) -> Array:
        return closeness


def grow(visits: Visits, generalization: Generalization, settings: Settings) -> tuple[Any, Array, csr_array]:
    """The fitted tree, the nodes that are its dimensions, and the sessions' vectors."""
    from sklearn.cluster import Birch  # slow to import, and no other method needs it

    vectors = generalization.seconds(visits).astype(np.float64)
    vectors.sum_duplicates()
    nodes = np.sort(largest(np.bincount(vectors.indices, minlength=vectors.shape[1]), MAX_DIMENSIONS))
    vectors = vectors[:, nodes]
    vectors.indices, vectors.indptr = vectors.indices.astype(np.int32), vectors.indptr.astype(np.int32)
    threshold = max(settings.threshold, _ALMOST_ZERO)
    tree = Birch(threshold=threshold, branching_factor=settings.branching, n_clusters=None, compute_labels=False)
    return tree.fit(vectors), nodes, vectors


def cluster(visits: Visits, _weights: Array, generalization: Generalization, settings: Settings) -> BirchCentres:
    tree, nodes, _ = grow(visits, generalization, settings)
    top = sorted(tree.root_.subclusters_, key=lambda entry: -entry.n_samples_)[: settings.max_profiles]
    cut = [([branch], entry) for branch, entry in enumerate(top)]
    while True:  # opens the largest entry that there is room for
        room = settings.max_profiles - len(cut)
        openable = [item for item in cut if item[1].child_ and len(item[1].child_.subclusters_) <= room + 1]
        if not openable:
            break
        lineage, entry = opened = max(openable, key=lambda item: item[1].n_samples_)
        cut.remove(opened)
        cut += [([*lineage, branch], child) for branch, child in enumerate(entry.child_.subclusters_)]
    return BirchCentres(nodes, np.array([entry.centroid_ for _, entry in cut]), [lineage for lineage, _ in cut])

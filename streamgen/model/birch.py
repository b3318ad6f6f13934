"""Fu, Sandhu and Shih's method: the time spent in each part of the site, clustered in a BIRCH CF tree."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np

from streamgen.arrays import Array, largest
from streamgen.model.generalization import Generalization
from streamgen.model.visits import Visits
from streamgen.settings import Settings

MAX_DIMENSIONS = 1000  # the tree's entries are dense, so only the most visited nodes count
# Sessions times dimensions. In many dimensions the tree grows lopsided, and its cost with the square of its size.
_MAX_CELLS = 1_000_000
_ALMOST_ZERO = 1e-6  # scikit-learn wants a threshold above 0


class BirchCentres(msgspec.Struct, frozen=True, tag="birch"):
    """A cut through the tree. Each centre's lineage is the branch taken at each level on the way to it."""

    nodes: Array
    centroids: Array
    lineages: list[list[int]]
    nontrivial_leaves: float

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


def _squared_distances(rows: Array) -> Array:
    squares = np.einsum("ij,ij->i", rows, rows)
    distances: Array = -2 * (rows @ rows.T) + squares[:, None] + squares
    np.fill_diagonal(distances, 0)
    return np.maximum(distances, 0, out=distances)


@contextmanager
def _splitting_quickly() -> Iterator[None]:
    """Each split of a node asks for the distances between its few entries, and scikit-learn spends most of a whole
    fit on checking that question's arguments. For the length of a fit, it is answered without the checks."""
    from sklearn.cluster import _birch

    checked = _birch.euclidean_distances

    def distances(rows: Array, *others: Array, **options: Any) -> Any:
        is_for_a_split = not others and options.get("squared")
        return _squared_distances(rows) if is_for_a_split else checked(rows, *others, **options)

    _birch.euclidean_distances = distances
    try:
        yield
    finally:
        _birch.euclidean_distances = checked


def _grown(visits: Visits, generalization: Generalization, settings: Settings) -> tuple[Any, Array]:
    """The fitted tree, and the nodes that are its dimensions."""
    from sklearn.cluster import Birch  # slow to import, and no other method needs it

    vectors = generalization.seconds(visits).astype(np.float64)
    vectors.sum_duplicates()
    nodes = np.sort(largest(np.bincount(vectors.indices, minlength=vectors.shape[1]), MAX_DIMENSIONS))
    count = min(len(visits), _MAX_CELLS // len(nodes))
    vectors = vectors[np.arange(count) * len(visits) // count][:, nodes].toarray()
    threshold = max(settings.threshold, _ALMOST_ZERO)
    tree = Birch(threshold=threshold, branching_factor=settings.branching, n_clusters=None, compute_labels=False)
    with _splitting_quickly():
        return tree.fit(vectors), nodes


def _unchained_leaves(tree: Any) -> Iterator[Any]:
    """The leaves point at each other, which would keep a large tree in memory until Python looks for cycles."""
    leaf = tree.dummy_leaf_
    while leaf := leaf.next_leaf_:
        leaf.prev_leaf_.next_leaf_ = leaf.prev_leaf_ = None
        yield leaf


def _nontrivial_part(leaves: Iterable[Any]) -> float:
    """The part of the leaves with several sessions that all share a generalized page (Fu 5.1)."""
    verdicts = []
    for leaf in leaves:
        sessions = sum(entry.n_samples_ for entry in leaf.subclusters_)
        verdicts.append(sessions > 1 and (leaf.centroids_ > 0).all(axis=0).any())
    return float(np.mean(verdicts))


def cluster(visits: Visits, _weights: Array, generalization: Generalization, settings: Settings) -> BirchCentres:
    tree, nodes = _grown(visits, generalization, settings)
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
    centroids = np.array([entry.centroid_ for _, entry in cut])
    centres = BirchCentres(nodes, centroids, [lineage for lineage, _ in cut], _nontrivial_part(_unchained_leaves(tree)))
    # Equal sessions can end up in several branches, and then only one of those is anybody's nearest.
    used = np.flatnonzero(centres.closeness(visits, generalization).any(axis=0))
    return msgspec.structs.replace(centres, centroids=centroids[used], lineages=[cut[place][0] for place in used])

"""Generalizations: which nodes of the page hierarchy are kept, and what the other pages become."""

from functools import cached_property

import msgspec
import numpy as np
from scipy.sparse import csr_array

from streamgen.arrays import Array, lengths_of
from streamgen.model.visits import Visits
from streamgen.pages.hierarchy import ROOT, Hierarchy

UNKNOWN = -1
_REMEMBERED = 200_000  # pages


class Generalization(msgspec.Struct, frozen=True, dict=True):
    """Kept nodes, parents first, with the root at 0. A page counts as its nearest kept ancestor."""

    hierarchy: Hierarchy
    nodes: list[str]
    parents: Array
    folds: bool = False  # whether anything was meant to be folded

    @classmethod
    def keeping(cls, urls: list[str], hierarchy: Hierarchy) -> "Generalization":
        """Keeps all these pages, with their ancestors."""
        position, parents, targets = {ROOT: 0}, [UNKNOWN], {}
        for url in urls:
            path = hierarchy.path(url)
            known = len(path)
            while known and path[known - 1] not in position:  # mostly only the page itself is new
                known -= 1
            node = position[path[known - 1]] if known else 0
            for name in path[known:]:
                parents.append(node)
                node = position[name] = len(position)
            targets[url] = node
        whole = cls(hierarchy, list(position), np.array(parents, np.int32))
        whole._known.update(targets)
        return whole

    @cached_property
    def position(self) -> dict[str, int]:
        return {name: node for node, name in enumerate(self.nodes)}

    @cached_property
    def _known(self) -> dict[str, int]:
        return dict(self.position)

    @cached_property
    def ancestry(self) -> csr_array:
        """Nodes by nodes: 1 for the node itself and each of its ancestors, but never for the root."""
        rows: Array = np.arange(1, len(self.nodes))
        above = rows
        pairs = [(rows, above)]
        while len(rows):
            above = self.parents[above]
            rows, above = rows[above > 0], above[above > 0]
            pairs.append((rows, above))
        rows, columns = (np.concatenate(side).astype(np.int32) for side in zip(*pairs, strict=True))
        return csr_array((np.ones(len(rows), np.float32), (rows, columns)), (len(self.nodes),) * 2)

    @cached_property
    def depths(self) -> Array:
        """In edges from the root, so one less than the level."""
        return lengths_of(self.ancestry.indptr)

    def targets(self, urls: list[str]) -> Array:
        """The node of each URL. Nothing folds into the root, so a page in no known section is UNKNOWN."""
        nodes: Array
        asked, nodes = self.__dict__.get("_last_targets", (None, np.empty(0)))
        if asked is not urls:  # the parts of a large set of sessions all ask with the same list
            known = self._known
            nodes = np.array([known[url] if url in known else self._climb(url) for url in urls], np.int32)
            self.__dict__["_last_targets"] = urls, nodes
        return nodes

    def _climb(self, url: str) -> int:
        node = next(filter(None, map(self.position.get, reversed(self.hierarchy.path(url)))), UNKNOWN)
        if len(self._known) < len(self.nodes) + _REMEMBERED:
            self._known[url] = node
        return node

    def counts(self, visits: Visits) -> csr_array:
        """Sessions by nodes: distinct pages that count as the node (Hasan 3.2.3). Entries may repeat."""
        seen = visits.seen
        return self._matrix(seen.data, self.targets(visits.urls)[seen.indices], seen.indptr)

    def seconds(self, visits: Visits) -> csr_array:
        """Sessions by nodes: the time spent on pages that count as the node (Fu 4.2)."""
        return self._matrix(visits.seconds, self.targets(visits.urls)[visits.pages], visits.offsets)

    def _matrix(self, values: Array, nodes: Array, offsets: Array) -> csr_array:
        known = nodes != UNKNOWN
        return csr_array((values * known, nodes * known, offsets.copy()), (len(offsets) - 1, len(self.nodes)))

    def restricted(self, kept: Array) -> "Generalization":
        """Keeps the chosen nodes, which must include their ancestors."""
        parents = np.where(self.parents >= 0, np.cumsum(kept)[self.parents] - 1, UNKNOWN)[kept]
        names = [name for name, keep in zip(self.nodes, kept.tolist(), strict=True) if keep]
        return Generalization(self.hierarchy, names, parents.astype(np.int32), folds=True)

    def to_level(self, level: int) -> "Generalization":
        return self.restricted(self.depths < level)

    def compression(self, urls: list[str]) -> float:
        """The part of these URLs that folding does away with (Hasan 4.5)."""
        return 1 - len(np.unique(self.targets(urls))) / len(urls) if urls else 0.0

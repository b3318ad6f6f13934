"""A sample with each session's profile: what identities and descriptions are read from."""

from collections import Counter
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from streamgen.arrays import Array, largest, lengths_of
from streamgen.model.generalization import Generalization
from streamgen.model.visits import Visits, cluster_means, cluster_sizes
from streamgen.pages.hierarchy import Hierarchy
from streamgen.pages.naming import with_home
from streamgen.profiles.hiding import OTHER, stand_ins

# Slightly under 1, so that a site's only profile, which equals the site, still has telling pages.
_SITE_DISCOUNT = 0.9
_SIGNATURE_SIZE = 60
_STRAY_HOSTS = 0.01  # of the views


def shown_home(visits: Visits, home: str) -> str:
    """What to write before a bare path: nothing where the site has one host."""
    elsewhere = np.array([not url.startswith("/") for url in visits.urls])
    # A default server answers to any name, so a stray one does not make a site of several hosts.
    return home if elsewhere[visits.pages].mean() >= _STRAY_HOSTS else ""


def hosts_of(visits: Visits) -> list[str]:
    """First the home host, which is empty in a page's name; then the others, those with most pages first."""
    pages = Counter(url.partition("/")[0] for url in visits.urls if not url.startswith("/"))
    return ["", *(host for host, _ in pages.most_common())]


def tellingness(support: Array, site: Array) -> Array:
    """High where a page is both common in a profile and rare outside it."""
    score: Array = support * np.log(np.maximum(support, 1e-12) / (_SITE_DISCOUNT * site))
    return score


class PagesRead:
    """Which pages and folders each session of a sample has read. URLs that may name somebody are hidden."""

    def __init__(self, visits: Visits, hierarchy: Hierarchy, home: str) -> None:
        self.visits = visits.renamed(stand_ins(visits))
        self.tree = Generalization.keeping(self.visits.urls, hierarchy)
        self.shown_home = shown_home(visits, home)
        self.page_nodes = self.tree.targets(self.visits.urls)

    @cached_property
    def under(self) -> csr_array:
        """Sessions by nodes: 1 where the session saw a page at or under the node."""
        under = self.tree.counts(self.visits) @ self.tree.ancestry
        under.data[:] = 1
        return under

    @cached_property
    def is_page(self) -> Array:
        """By node."""
        return np.bincount(self.page_nodes[self.page_nodes >= 0], minlength=len(self.tree.nodes)) > 0

    def _marked(self, nodes: list[str]) -> Array:
        marked = np.zeros(len(self.tree.nodes), np.float32)
        marked[[self.tree.position[name] for name in nodes if name in self.tree.position]] = 1
        return marked

    def touching(self, node_lists: list[list[str]]) -> Array:
        """Sessions by lists: whether the session saw a page at or under any of the list's nodes."""
        touches: Array = self.under @ np.column_stack(list(map(self._marked, node_lists))) > 0
        return touches

    def pages_under(self, nodes: list[str]) -> Array:
        """Which URLs are at or under any of the nodes."""
        inside: Array = (self.tree.ancestry @ self._marked(nodes))[self.page_nodes] > 0
        return inside

    def part_on(self, pages: Array) -> Array:
        """The part of each session's distinct pages that the mask chooses."""
        part: Array = (self.visits.seen @ pages.astype(np.float32)) / self._distinct_pages
        return part

    @cached_property
    def _distinct_pages(self) -> Array:
        return lengths_of(self.visits.seen.indptr).astype(np.float32)


class LabelledSample:
    def __init__(self, read: PagesRead, weights: Array, labels: Array, size: int) -> None:
        """Each label is a profile's number, below `size`, or NOISE."""
        self.read, self.visits, self.tree = read, read.visits, read.tree
        self.labels, self.weights, self.size = labels, weights, size
        self._means = cluster_means(labels, weights, size)

    def shown(self, page: str) -> str:
        return with_home(page, self.read.shown_home)

    def supports(self, seen: csr_array) -> tuple[Array, Array]:
        """The part of each profile's sessions, and of all sessions, that has each column."""
        return (self._means @ seen).toarray(), np.maximum(self.weights @ seen / self.weights.sum(), 1e-15)

    @cached_property
    def node_supports(self) -> tuple[Array, Array]:
        return self.supports(self.read.under)

    @cached_property
    def shares(self) -> Array:
        shares: Array = cluster_sizes(self.labels, self.weights, self.size) / self.weights.sum()
        return shares

    def signature(self, profile: int) -> dict[str, float]:
        """Its support less the site's, over the original pages and their folders, at unit length."""
        support, site = self.node_supports
        excess = support[profile] - _SITE_DISCOUNT * site
        top = largest(excess, _SIGNATURE_SIZE)
        values = excess[top] / (np.linalg.norm(excess[top]) or 1)
        return {self.tree.nodes[node]: value for node, value in zip(top.tolist(), values.tolist(), strict=True)}

    def own_nodes(self, profile: int) -> list[str]:
        """The nodes whose visitors are largely this profile's."""
        support, site = self.node_supports
        share = self.shares[profile]
        least_part = 0.3 + 0.6 * share  # of a node's visitors; a large profile has many by chance, so it needs more
        own = share * support[profile] >= least_part * site
        nodes = largest(support[profile] * own, _SIGNATURE_SIZE)
        nodes = nodes[[not self.tree.nodes[node].endswith(OTHER) for node in nodes.tolist()]] if len(nodes) else nodes
        # A folder is named only where its pages are too many to name, or it would claim whatever comes there later.
        below = np.bincount(self.tree.parents[nodes], support[profile, nodes], len(site))
        is_page = self.read.is_page[nodes]
        return [self.tree.nodes[node] for node in nodes[is_page | (below[nodes] < support[profile, nodes])]]

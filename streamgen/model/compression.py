"""Usage-driven URL compression (Hasan 3.2.2)."""

import numpy as np
from scipy.sparse import csr_array

from streamgen.arrays import Array
from streamgen.model.generalization import Generalization

_ROUNDING = 1e-9  # so that 0.1 + 0.2 reaches 0.3


def compress(whole: Generalization, urls: list[str], supports: csr_array, mu: float) -> Generalization:
    """From the leaves up, folds each node with support under `mu` in every cluster into its parent.

    The parent takes over its support. A kept node keeps its ancestors, and level 2 is always kept.
    """
    usage = np.zeros((len(whole.nodes), supports.shape[0]))
    usage[whole.targets(urls)] = supports.T.toarray()
    kept: Array = whole.depths <= 1
    for depth in range(int(whole.depths.max()), 1, -1):
        nodes = np.flatnonzero(whole.depths == depth)
        kept[nodes] |= usage[nodes].max(axis=1, initial=0) >= mu - _ROUNDING
        kept[whole.parents[nodes[kept[nodes]]]] = True
        folded = nodes[~kept[nodes]]
        np.add.at(usage, whole.parents[folded], usage[folded])
    return whole.restricted(kept)


def mu_for_ratio(whole: Generalization, urls: list[str], supports: csr_array, ratio: float) -> float:
    """The threshold whose compression comes nearest to the ratio, by bisection of its logarithm."""
    low, high, misses = 1e-6, 1.0, dict[float, float]()
    for _ in range(14):
        mu = (low * high) ** 0.5
        reached = compress(whole, urls, supports, mu).compression(urls)
        misses[mu] = abs(reached - ratio)
        low, high = (mu, high) if reached < ratio else (low, mu)
    return min(misses, key=misses.__getitem__)

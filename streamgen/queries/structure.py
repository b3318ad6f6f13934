"""The site's parts: who enters them, and which URLs fold into which."""

from typing import Any

import numpy as np

from streamgen.arrays import largest, lengths_of
from streamgen.model.generalization import UNKNOWN, Generalization
from streamgen.profiles.labelled import LabelledSample, tellingness

_SECTIONS = 24  # how many are listed
_ENTERED_BY_MOST = 0.3


def sections(sample: LabelledSample, ids: list[str]) -> dict[str, Any]:
    """The site's main parts, and the part of each profile's sessions that enters them."""
    tree, (supports, site) = sample.tree, sample.node_supports
    children = np.bincount(tree.parents[1:], minlength=len(tree.nodes))
    # A folder that most sessions enter tells no profiles apart, so its contents stand in for it.
    is_pattern = np.array([name.endswith(("{id}", "{date}")) for name in tree.nodes])
    opened = (children > 0) & ((site > _ENTERED_BY_MOST) | is_pattern)
    closed_on_its_path = tree.ancestry @ (~opened).astype(np.float32)  # itself included
    candidates = ~opened & (closed_on_its_path == 1)
    # Every profile gets the section that tells it best, even an opened one, and the busiest fill up.
    best = [largest(tellingness(row, site) * (candidates | (opened & (row > 0.9))), 1) for row in supports]
    busiest = largest(np.sqrt(sample.shares) @ supports**2 * candidates, _SECTIONS)
    chosen = list(dict.fromkeys(np.concatenate([*best, busiest]).tolist()))[: max(_SECTIONS, len(best))]
    return {
        "names": [sample.shown(tree.nodes[node]) for node in chosen],
        "supports": dict(zip(ids, supports[:, chosen].round(3).tolist(), strict=True)),
    }


def kept_urls(sample: LabelledSample, generalization: Generalization) -> list[dict[str, Any]]:
    """Every kept node, parents first, with its share of the views and the URLs that fold into it."""
    visits = sample.visits
    views = np.bincount(visits.pages, sample.weights.repeat(lengths_of(visits.offsets)), len(visits.urls))
    targets = generalization.targets(visits.urls)
    known = targets != UNKNOWN
    own = np.bincount(targets[known], views[known], len(generalization.nodes)) / views.sum()
    below = own @ generalization.ancestry
    below[0] = own.sum()
    # A node that is not among the visits' pages or their folders may hold a rare id, and is left out.
    nodes: dict[int, dict[str, Any]] = {
        node: {
            "url": sample.shown(generalization.nodes[node]),
            "parent": sample.shown(generalization.nodes[generalization.parents[node]]) if node else None,
            "share": round(float(below[node]), 6),
            "folded": [],
        }
        for node in [0, *(np.flatnonzero(below[1:]) + 1).tolist()]
    }
    for page in np.argsort(-views, kind="stable").tolist():
        if known[page] and visits.urls[page] != generalization.nodes[targets[page]]:
            nodes[targets[page]]["folded"].append(sample.shown(visits.urls[page]))
    return list(nodes.values())

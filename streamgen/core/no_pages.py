"""The URLs that were taken for no pages, with the evidence, so that the owner can check it."""

from collections import defaultdict
from typing import Any

import numpy as np

from streamgen.arrays import Array
from streamgen.pages.masking import with_id_patterns
from streamgen.records.names import NameLookup
from streamgen.sessions import page_kinds, views
from streamgen.sessions.habits import Habits

_LISTED = 100
_FEWEST_REQUESTS = 2.5  # counts fade
_ROUNDING = 0.05  # in a variance, far more than the counts can be off by
_SHOWN = -1  # after the columns of `views`: how often a visitor was seen on it


def no_pages(habits: Habits, names: NameLookup) -> list[dict[str, Any]]:
    """Busiest first. URLs that differ only in an id are listed as one."""
    ids, calls = habits.calls.items()
    counts = np.column_stack([calls, habits.urls.of(ids)[:, page_kinds.SHOWN]])
    by_pattern: defaultdict[str, Array] = defaultdict(lambda: np.zeros(counts.shape[1]))
    for url, row in zip(names(ids.tolist()), counts, strict=True):
        by_pattern[with_id_patterns(url)] += row
    listed = [
        {"url": url, "requests": round(row[views.REQUESTS]), "evidence": _evidence(row)}
        for url, row in sorted(by_pattern.items(), key=lambda item: (-item[1][views.REQUESTS], item[0]))
        # A page that is now and then fetched ahead is still a page.
        if row[views.REQUESTS] >= max(_FEWEST_REQUESTS, 10 * row[_SHOWN]) and _has_several_visitors(row)
    ]
    return listed[:_LISTED]


def _has_several_visitors(counts: Array) -> bool:
    """One visitor's URL may name them, as `/api/users/jo/inbox` does."""
    means = counts / counts[views.REQUESTS]
    return bool(means[views.SQUARED_LOTS] - means[views.LOTS] ** 2 > _ROUNDING)


def _evidence(counts: Array) -> str:
    parts = counts / counts[views.REQUESTS]
    if parts[views.BY_HEADERS] >= 0.5:
        return "its logged headers say that it is a frame, an asset or data"
    reasons = ["no visitor is seen on it" if counts[_SHOWN] < 0.5 else "hardly any visitor is seen on it"]
    if parts[views.UNBIDDEN] >= 0.5:
        reasons.append(f"{parts[views.UNBIDDEN]:.0%} of its requests come with a page, or repeat")
    if parts[views.BY_NAME] >= 0.5:
        reasons.append("its URL looks like a call")
    return "; ".join(reasons)

"""Notices a file in which every request stands twice, as when a proxy and its app write to one stream."""

from collections import defaultdict

from streamgen.arrays import Array
from streamgen.parsing import fields, values
from streamgen.parsing.lines import Lines

LINES_COMPARED = 200
_FEWEST_URLS, _NEARLY_ALL = 15, 0.9
_APART = 1  # second; each program reads the clock for itself


def has_requests_twice(lines: Lines, rows: Array) -> bool:
    """Of some rows that follow each other. The clients and the agents may differ, as a proxy hides those."""
    times: defaultdict[str | None, list[int]] = defaultdict(list)
    for url, time in zip(lines.texts(rows, fields.TARGET), lines.values[values.TIME, rows].tolist(), strict=True):
        times[url].append(time)
    paired = sum(map(_are_in_pairs, times.values()))
    # On a busy site, two people may open one page in the same second, and load all the same assets.
    is_at_once = max(map(max, times.values())) - min(map(min, times.values())) <= _APART
    return paired >= max(_FEWEST_URLS, _NEARLY_ALL * len(times)) and not is_at_once


def _are_in_pairs(times: list[int]) -> bool:
    ordered = sorted(times)
    firsts, seconds = ordered[::2], ordered[1::2]
    return len(firsts) == len(seconds) and all(b - a <= _APART for a, b in zip(firsts, seconds, strict=True))

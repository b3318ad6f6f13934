"""Notices a file in which every request stands twice, as when a proxy and its app write to one stream."""

from collections import defaultdict

import numpy as np

from streamgen.arrays import Array
from streamgen.parsing import fields, values
from streamgen.parsing.dialect import Dialect
from streamgen.parsing.lines import Lines
from streamgen.records.hits import VIEW

_LINES_COMPARED = 200
_FEWEST_URLS, _NEARLY_ALL = 10, 0.9
_FEWEST_CLIENTS = 3  # one program may fetch every page twice, as a desktop and as a phone
_APART = 1  # second; each program reads the clock for itself


def check_for_doubles(lines: Lines, dialect: Dialect) -> None:
    rows = np.flatnonzero(lines.outcomes == VIEW)[:_LINES_COMPARED]
    dialect.is_checked_for_doubles = len(rows) == _LINES_COMPARED
    if dialect.is_checked_for_doubles and _has_requests_twice(lines, rows):
        dialect.note(
            "Each request seems to be logged twice, as when a proxy and its app write to one stream. Both lines were "
            "counted, so the figures are wrong. Give only one program's lines, with visitors' addresses and agents."
        )


def _has_requests_twice(lines: Lines, rows: Array) -> bool:
    """Of some rows that follow each other. The clients and the agents may differ, as a proxy hides those."""
    moments = lines.values[values.TIME, rows].tolist()
    asked = (lines.values[column, rows].tolist() for column in (values.VERB, values.CODE))
    requests = list(zip(lines.texts(rows, fields.TARGET), *asked, strict=True))
    times: defaultdict[object, list[int]] = defaultdict(list)
    for request, time in zip(requests, moments, strict=True):
        times[request].append(time)
    paired = {request for request, own in times.items() if _are_in_pairs(own)}
    clients = set(lines.values[values.WHO, rows[[request in paired for request in requests]]].tolist())
    # On a busy site, two people may open one page in the same second, and load all the same assets.
    is_at_once = max(moments) - min(moments) <= _APART
    is_nearly_all = len(paired) >= max(_FEWEST_URLS, _NEARLY_ALL * len(times))
    return is_nearly_all and len(clients) >= _FEWEST_CLIENTS and not is_at_once


def _are_in_pairs(times: list[int]) -> bool:
    ordered = sorted(times)
    firsts, seconds = ordered[::2], ordered[1::2]
    return len(firsts) == len(seconds) and all(b - a <= _APART for a, b in zip(firsts, seconds, strict=True))

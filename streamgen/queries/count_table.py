"""People's sessions counted by time, profile, channel and device, so that a saved report can add up any selection.

A cell names no page, source or campaign, and no time more exactly than its stretch.
"""

from collections.abc import Iterator
from datetime import tzinfo

import msgspec
import numpy as np

from streamgen.arrays import Array
from streamgen.pages.channels import CHANNELS
from streamgen.queries.goals import goal_texts, goals_of
from streamgen.queries.history import LONGEST_BY_THE_HOUR, charted_weights, old_counts, step_starts
from streamgen.queries.requests import Json
from streamgen.queries.selected import Selected
from streamgen.records.times import Period
from streamgen.records.traits import DEVICES
from streamgen.text import DAY, HOUR

_VALUES = {"channel": ["", *CHANNELS], "device": list(DEVICES)}  # the first of each is unknown
_FEWEST_BY_THE_HOUR = 20  # sessions; quieter hours are pooled, so that nobody's hour can be read off
_LATEST_DAYS = (400, 90, 30, 0)  # that are told apart, if there is room. Earlier ones go by the month.
_EVENTS_DATED = 300


def _busy_hours(times: Array, first: int, last: int) -> Array:
    """The starts of stretches of whole hours, each with enough sessions. A quiet end joins the stretch before it."""
    hours, starts, since_last = np.arange(first, last + 1, HOUR), list[int](), _FEWEST_BY_THE_HOUR
    for hour, count in zip(hours.tolist(), np.bincount((times - first) // HOUR).tolist(), strict=True):
        if since_last >= _FEWEST_BY_THE_HOUR:
            starts.append(hour)
            since_last = 0
        since_last += count
    return np.array(starts if since_last >= _FEWEST_BY_THE_HOUR else starts[:-1], np.int64)


def _bounds(earliest: int, latest: int, zone: tzinfo) -> Period:
    """Whole hours, but not into another day: in some zones midnight falls within an hour of UTC."""
    midnight = step_starts("day", earliest, earliest, zone)[0]
    next_midnight = step_starts("day", latest, latest + 2 * DAY, zone)[1]
    return Period(int(max(earliest // HOUR * HOUR, midnight)), int(min((latest // HOUR + 1) * HOUR, next_midnight)))


def _cuts(times: Array, event_times: Array, zone: tzinfo) -> Iterator[list[Array]]:
    """Ways to cut the time into stretches, the finest first. Cuts at an event let a chart show its very figure."""
    first, last = int(times.min()) // HOUR * HOUR, int(times.max())
    months, days = (step_starts(step, first, last, zone) for step in ("month", "day"))
    if last - first <= LONGEST_BY_THE_HOUR:
        yield [days, _busy_hours(times, first, last), event_times]
    for count in _LATEST_DAYS:
        yield [months, days[days > last - count * DAY], event_times]
    yield []


def _columns(part: Selected, keys: list[str], goals: tuple[str, ...]) -> dict[str, Array]:
    weights, columns = part.weights, {"time": part.starts, "profile": part.labels % len(keys)}
    for key, values in _VALUES.items():
        codes, names = part.segments[key]
        columns[key] = np.array(list(map(values.index, names)))[codes]
    columns |= {"sessions": weights, "one_page": weights * part.sessions.bounced}
    columns["charted"] = charted_weights(part)
    for number, goal in enumerate(goals_of(part, goals)):
        watched = weights * goal.watched
        columns |= {f"watched{number}": watched, f"reached{number}": watched * goal.reached}
    return columns


def _numbers(sums: Array) -> list[float]:
    """Whole unless they come from a sample."""
    return [int(number) if number.is_integer() else number for number in sums.round(2).tolist()]


def count_table(parts: list[Selected], past: Period, usual: Period, goals: tuple[str, ...], room: int) -> Json | None:
    """`room` is the bytes that its cells may take. Stretch n lasts from edge n to the next, and `usual` is the first
    that the report describes. If an earlier release left counts, `charted` has them in place of its sessions.
    """
    snapshot = parts[0].snapshot
    keys, old_rows = old_counts(parts[0], past)
    if not (tables := [_columns(part, keys, goals) for part in parts if len(part)]):
        return None
    blank = dict.fromkeys(tables[0], np.zeros(len(old_rows), np.int64))
    tables.append(blank | dict(zip(("time", "profile", "charted"), old_rows.T, strict=True)))
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}

    if np.array_equal(columns["charted"], columns["sessions"]):
        del columns["charted"]
    times, kinds = columns.pop("time"), {name: columns.pop(name) for name in ("profile", *_VALUES)}
    first, end = _bounds(int(times.min()), int(times.max()), snapshot.settings.zone)
    events = snapshot.events.events[-_EVENTS_DATED:]
    event_times = np.array([(event.since, -(-event.noticed // HOUR) * HOUR) for event in events], np.int64).ravel()
    for cuts in _cuts(times, event_times, snapshot.settings.zone):
        edges = np.unique(np.concatenate([[first, usual.since, end], *cuts]).astype(np.int64).clip(first, end))
        shape = len(edges), len(keys), *map(len, _VALUES.values())
        coded = np.ravel_multi_index((edges.searchsorted(times, "right") - 1, *kinds.values()), shape)
        cells, cell_of = np.unique(coded, return_inverse=True)
        places = zip(("stretch", *kinds), np.unravel_index(cells, shape), strict=True)
        table = {name: place.tolist() for name, place in places}
        table |= {name: _numbers(np.bincount(cell_of, column)) for name, column in columns.items()}
        if len(msgspec.json.encode(table)) <= room:
            break
    return {
        "edges": edges.tolist(),
        "usual": int(edges.searchsorted(min(usual.since, end))),
        "values": {"profile": keys, **_VALUES},
        "labels": snapshot.labels(keys),
        "goals": goal_texts(snapshot.settings, goals),
        "cells": table,
    }

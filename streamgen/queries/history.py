"""Each profile's share of people's sessions over time."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np

from streamgen.arrays import Array
from streamgen.queries.requests import NO_PROFILE
from streamgen.queries.selected import Selected
from streamgen.records.flags import CHARTED_ALREADY
from streamgen.records.times import Period
from streamgen.text import DAY, HOUR, iso

LONGEST_BY_THE_HOUR, _LONGEST_BY_THE_DAY = 4 * DAY, 400 * DAY


def step_starts(step: str, first: int, last: int, zone: tzinfo) -> Array:
    """The start of each hour, day or month from the one that holds `first` to the one that holds `last`."""
    if step == "hour":
        return np.arange(first // HOUR * HOUR, last + 1, HOUR)
    day, starts = datetime.fromtimestamp(first, UTC).astimezone(zone).date(), list[int]()
    day = day.replace(day=1) if step == "month" else day
    while (start := int(datetime(day.year, day.month, day.day, tzinfo=zone).timestamp())) <= last:
        starts.append(start)
        day = (day + timedelta(31)).replace(day=1) if step == "month" else day + timedelta(1)
    return np.array(starts)


def old_counts(selected: Selected, period: Period) -> tuple[list[str], Array]:
    """What an earlier release charted, which knows no conditions.

    Gives today's ids and its own, with no profile last; and rows of a time, an id's place, and sessions.
    """
    choices = selected.snapshot.choices
    old = [
        (time, choices.merged.get(key, key), count)
        for time, counts in selected.snapshot.old_history.items()
        if not selected.is_filtered and period.meets(time, time)
        for key, count in counts.items()
        if key not in choices.ignored
    ]
    keys = list(dict.fromkeys([*selected.ids, *(key for _, key, _ in old if key != NO_PROFILE), NO_PROFILE]))
    return keys, np.array([(time, keys.index(key), count) for time, key, count in old], np.int64).reshape(-1, 3)


def charted_weights(selected: Selected) -> Array:
    """Nothing for a session that `old_counts` has already."""
    if selected.is_filtered:
        return selected.weights
    weights: Array = selected.weights * ~selected.sessions.having(CHARTED_ALREADY)
    return weights


def history(parts: list[Selected], period: Period, listed: set[str]) -> dict[str, Any]:
    """In the finest step that covers it all. It has the `listed` profiles, and any other that had sessions."""
    keys, old_rows = old_counts(parts[0], period)
    times = np.concatenate([old_rows[:, 0], *(part.starts for part in parts)])
    labels = np.concatenate([old_rows[:, 1], *(part.labels % len(keys) for part in parts)])
    weights = np.concatenate([old_rows[:, 2], *map(charted_weights, parts)])
    if not len(times):
        return {
            "step": "hour",
            "times": [],
            "sessions": [],
            "shares": {key: [] for key in keys if key in listed or key == NO_PROFILE},
        }

    first, last = int(times.min()), int(times.max())
    length = last // HOUR * HOUR - first // HOUR * HOUR
    step = "hour" if length <= LONGEST_BY_THE_HOUR else "day" if length <= _LONGEST_BY_THE_DAY else "month"
    starts = step_starts(step, first, last, parts[0].settings.zone)
    cells = (starts.searchsorted(times, "right") - 1) * len(keys) + labels
    counts = np.bincount(cells, weights, len(starts) * len(keys)).reshape(len(starts), len(keys))
    starts, counts = starts[counts.any(axis=1)], counts[counts.any(axis=1)]
    shares = (counts / counts.sum(axis=1, keepdims=True)).T.round(4)
    return {
        "step": step,
        "times": list(map(iso, starts.tolist())),
        "sessions": counts.sum(axis=1).round().astype(int).tolist(),
        "shares": {
            key: line.tolist()
            for key, line in zip(keys, shares, strict=True)
            if key in listed or key == NO_PROFILE or line.any()
        },
    }

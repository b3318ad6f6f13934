"""Two periods side by side, and which differences are beyond chance."""

from statistics import NormalDist

import numpy as np

from streamgen.arrays import Array, largest
from streamgen.profiles.hiding import OTHER
from streamgen.queries.goals import Goal
from streamgen.queries.moves import MORE_A_DAY
from streamgen.queries.requests import Json
from streamgen.queries.selected import Selected
from streamgen.statistics import Share, difference_strength
from streamgen.text import DAY, SHARE_DIGITS

_FALSE_ALARMS = 0.01  # the chance that a list in which nothing has changed has anything marked
_ENOUGH_STEADY = 0.5  # of the quieter period's sessions
_PAGES_TESTED, _PAGES_LISTED, _VALUES_LISTED = 500, 30, 10


def _is_significant(before: Share, after: Share, tests: int) -> Array:
    """A likelihood-ratio test, with Bonferroni's correction."""
    z = NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / max(tests, 1))
    significant: Array = difference_strength(before, after) >= z**2 / 2
    return significant


def _rows(before: Share, after: Share, significant: Array) -> list[Json]:
    return [
        {"before": round(old, SHARE_DIGITS), "after": round(new, SHARE_DIGITS), "significant": is_marked}
        for old, new, is_marked in zip(before.part.tolist(), after.part.tolist(), significant.tolist(), strict=True)
    ]


def _seconds_covered(starts: Array) -> int:
    """Less any gap of a day or more, as a lost log leaves."""
    gaps = np.diff(np.sort(starts))
    return max(int(gaps[gaps < DAY].sum()), 1)


class Comparer:
    """`sides` say which of the selected sessions are of each period."""

    def __init__(self, selected: Selected, sides: tuple[Array, Array]) -> None:
        self._selected, self._sides = selected, sides
        self._weights = [selected.weights * side for side in sides]

    def _shares(self, sums: list[Array]) -> tuple[Share, Share]:
        before, after = (Share.of_sums(own, w.sum(), w @ w) for own, w in zip(sums, self._weights, strict=True))
        return before, after

    def profiles(self) -> list[Json]:
        """A share that has moved only because another profile grew or shrank is not marked."""
        selected, size = self._selected, len(self._selected.keys)
        places = selected.places
        sums = [np.bincount(places, weights, size) for weights in self._weights]
        squares = [np.bincount(places, weights**2, size) for weights in self._weights]
        before, after = self._shares(sums)
        is_listed = (sums[0] + sums[1] > 0) & (np.arange(size) < size - 1)
        rest, tests = np.ones(size, np.bool_), int(is_listed.sum())
        is_steady = self._are_steady(sums)
        while True:  # sets aside the profile that changed most, until the rest keep their shares among themselves
            old, new = [
                Share.of_sums(own * rest, own @ rest, own_squares @ rest)
                for own, own_squares in zip(sums, squares, strict=True)
            ]
            has_moved = _is_significant(old, new, tests) & rest
            if not has_moved.any():
                break
            suspects = has_moved & ~is_steady
            rest[(difference_strength(old, new) * (suspects if suspects.any() else rest)).argmax()] = False
        rows = _rows(before, after, ~rest & _is_significant(before, after, tests))
        listed = [
            {"id": key, "label": selected.snapshot.label(key), **rows[label]}
            | {"sessions": [round(own[label]) for own in sums]}
            for label, key in enumerate(selected.ids)
            if is_listed[label]
        ]
        return sorted(listed, key=lambda row: -abs(row["after"] - row["before"]))

    def _are_steady(self, sums: list[Array]) -> Array:
        """Which profiles have kept their sessions a day. If only a few have, the whole site's traffic has changed."""
        lengths = [_seconds_covered(self._selected.starts[side]) for side in self._sides]
        before, after = (own / length for own, length in zip(sums, lengths, strict=True))
        is_steady: Array = np.maximum(before, after) < MORE_A_DAY * np.minimum(before, after)
        are_enough = before @ is_steady >= _ENOUGH_STEADY * min(before.sum(), after.sum())
        return is_steady if are_enough else np.zeros_like(is_steady)

    def segments(self) -> dict[str, list[Json]]:
        compared = {}
        for key, (codes, names) in self._selected.shown_segments.items():
            before, after = self._shares([np.bincount(codes, weights, len(names)) for weights in self._weights])
            rows = _rows(before, after, _is_significant(before, after, len(names)))
            is_named = np.array([name not in ("", OTHER) for name in names], np.bool_)
            commonest = largest(np.maximum(before.part, after.part) * is_named, _VALUES_LISTED).tolist()
            compared[key] = [{"value": names[code], **rows[code]} for code in commonest]
        return compared

    def pages(self) -> list[Json]:
        """Those whose share of the sessions has changed most surely."""
        sample = self._selected.sample
        sums = [weights @ sample.visits.seen for weights in self._weights]
        tested = largest(sums[0] + sums[1], _PAGES_TESTED)
        before, after = self._shares([own[tested] for own in sums])
        rows = _rows(before, after, _is_significant(before, after, len(tested)))
        order = np.argsort(-difference_strength(before, after), kind="stable")[:_PAGES_LISTED].tolist()
        return [{"url": sample.shown(sample.visits.urls[tested[n]]), **rows[n]} for n in order]

    def goals(self, goals: list[Goal]) -> list[Json]:
        compared = []
        for goal in goals:
            before, after = map(goal.share, self._sides)
            counts = [goal.conversion(side) for side in self._sides]
            compared.append(
                {"url": goal.text, **self._row(before, after, len(goals))}
                | {key: [own[key] for own in counts] for key in ("sessions", "conversions")}
            )
        return compared

    def share_of(self, chosen: Array) -> Json:
        return self._row(*self._shares([weights @ chosen for weights in self._weights]), 1)

    def _row(self, before: Share, after: Share, tests: int) -> Json:
        before, after = (Share(np.atleast_1d(share.part), share.sessions) for share in (before, after))
        return _rows(before, after, _is_significant(before, after, tests))[0]

"""The names behind the ids of pages, actions and sources."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from streamgen.arrays import Array, distinct_ids

_SLACK = 200_000  # names that may pile up before a pruning

NameLookup = Callable[[list[int]], list[str]]


class NameNews:
    """Tells another process what a parser's table has gained. That process has the `known` names already."""

    def __init__(self, known: dict[int, str] | None = None) -> None:
        self._table, self._told = known, len(known or ())

    def of(self, table: dict[int, str]) -> tuple[dict[int, str], bool]:
        """The names that have not been told yet, and whether the table is another than last time."""
        is_another = table is not self._table
        untold = len(table) if is_another else len(table) - self._told
        self._table, self._told = table, len(table)
        return dict(islice(reversed(table.items()), untold)), is_another


@dataclass(frozen=True)
class FrozenNames:
    """Tables are only added to, and pruning makes new ones, so this holds whatever happens later."""

    current: dict[int, str]
    kept: dict[int, str]

    def __call__(self, ids: list[int]) -> list[str]:
        current, kept = self.current, self.kept
        return [current.get(identity) or kept[identity] for identity in ids]


class Names:
    """Looks in the parser's current table, and keeps from its earlier ones only what is still in use."""

    def __init__(self, kept: dict[int, str] | None = None) -> None:
        self.frozen = FrozenNames({}, kept or {})
        self._limit = 2 * len(self.frozen.kept) + _SLACK

    def __call__(self, ids: list[int]) -> list[str]:
        return self.frozen(ids)

    def follow(self, table: dict[int, str], in_use: Callable[[], Array]) -> None:
        current, kept = self.frozen.current, self.frozen.kept
        if table is current:
            return
        if len(kept) + len(current) > self._limit:
            ids = [identity for identity in distinct_ids(in_use()) if identity not in table]
            kept = dict(zip(ids, self(ids), strict=True))
            self._limit = len(kept) * 3 // 2 + _SLACK
        else:
            kept.update(current)
        self.frozen = FrozenNames(table, kept)

    def table(self, ids: Array) -> dict[int, str]:
        """Exactly these names."""
        distinct = distinct_ids(ids)
        return dict(zip(distinct, self(distinct), strict=True))

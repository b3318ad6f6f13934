"""Reads a period's sessions from the store, with weights, in a time that does not grow with the period."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from streamgen.arrays import Array, distinct_ids
from streamgen.records.flags import AUTOMATED
from streamgen.records.hits import NO_TIME
from streamgen.records.names import FrozenNames, NameLookup
from streamgen.records.sessions import Sessions
from streamgen.records.times import Period
from streamgen.store.blocks import Block, LostBlockError, OpenBlock
from streamgen.store.strata import PEOPLE_A_DAY, ROBOT, DaySample, Strata
from streamgen.text import DAY

SESSIONS_READ = 150_000  # for one question. Past that, each day gives a fair part of what it has kept.


class Selection(NamedTuple):
    sessions: Sessions
    weights: Array  # the sessions that each stands for
    names: NameLookup
    losses: list[str]  # why any block could not be read

    @classmethod
    def joined(cls, parts: Sequence["Selection"]) -> "Selection":
        table: dict[int, str] = {}
        for part in parts:
            table.update(zip(ids := distinct_ids(part.sessions.name_ids()), part.names(ids), strict=True))
        sessions, weights, _, losses = zip(*parts, strict=True)
        return cls(Sessions.joined(sessions), np.concatenate(weights), FrozenNames(table, {}), list(chain(*losses)))


class _BlockNames:
    """Most of a block's names are in the others too, so a block's are unpacked only when it has a missing one."""

    def __init__(self, blocks: list[OpenBlock], recent_ids: Array, recent: NameLookup) -> None:
        self._blocks, self._recent_ids, self._recent = blocks, np.sort(np.append(recent_ids, 0)), recent
        self._table: dict[int, str] = {}

    def __call__(self, ids: list[int]) -> list[str]:
        table = self._table
        missing = np.array([identity for identity in ids if identity not in table], np.int64)
        is_recent = self._recent_ids.take(self._recent_ids.searchsorted(missing), mode="clip") == missing
        table.update(zip(missing[is_recent].tolist(), self._recent(missing[is_recent].tolist()), strict=True))
        missing = missing[~is_recent]
        for block in reversed(self._blocks):
            if not len(missing):
                break
            if (found := block.ids.take(block.ids.searchsorted(missing), mode="clip") == missing).any():
                table.update(block.names())
                missing = missing[~found]
        return [table[identity] for identity in ids]


class StoreView(NamedTuple):
    """The store at one moment. Any thread may read it."""

    blocks: Sequence[Block]
    recent: DaySample  # in order
    names: NameLookup  # of the recent sessions

    def people(self, period: Period, budget: int = SESSIONS_READ) -> Selection:
        return self._selected(period, budget, automated=False)

    def robots(self, period: Period) -> Selection:
        return self._selected(period, SESSIONS_READ, automated=True)

    def _selected(self, period: Period, budget: int, *, automated: bool) -> Selection:
        blocks = [block for block in self.blocks if period.meets(block.contents.first, block.contents.last)]
        # The latest days are read whole, since that is where a change must be seen early.
        parts = [_read(self.recent.strata, self.recent.sessions, period, PEOPLE_A_DAY, automated)]
        daily_budget, losses = _daily_budget(blocks, max(budget - len(parts[0][0]), budget // 2)), list[str]()
        opened = list(_opened(blocks, losses))
        parts[:0] = [_read(block.strata, block, period, daily_budget, automated) for block in opened]
        names = _BlockNames(opened, parts[-1][0].name_ids(), self.names)
        sessions, weights = zip(*parts, strict=True)
        return Selection(Sessions.joined(sessions), np.concatenate(weights), names, losses)

    def since_enough_taught(self, wanted: int) -> int:
        """The start of the latest day since which so many sessions have taught, or NO_TIME if fewer have in all."""
        teaching, since = 0.0, NO_TIME
        for block in sorted(self.blocks, key=lambda block: -block.contents.first):
            if (teaching := teaching + block.contents.teaching) >= wanted:
                since = block.contents.first
                break
        sessions, weights, *_ = self.people(Period(since))
        order = np.argsort(-sessions.starts)
        enough = (weights * ~sessions.saw_one_page)[order].cumsum().searchsorted(wanted - 0.5)
        return int(sessions.starts[order[enough]]) // DAY * DAY if enough < len(order) else since


def _opened(blocks: list[Block], losses: list[str]) -> Iterator[OpenBlock]:
    for block in blocks:
        try:
            yield block.opened()
        except LostBlockError as loss:
            losses.append(str(loss))


def _read(
    strata: Strata, source: Sessions | OpenBlock, period: Period, a_day: int, automated: bool
) -> tuple[Sessions, Array]:
    rows = strata.first_rows(a_day)
    if not automated:  # robots that hindsight has found are in the other strata too
        rows = rows[strata.kinds[rows] != ROBOT]
    weights, wanted = strata.weights(rows), period.holds(strata.starts[rows])
    sessions = source.take(rows[wanted])
    is_chosen = sessions.having(AUTOMATED) == automated
    return sessions.where(is_chosen), weights[wanted][is_chosen]


def _daily_budget(blocks: list[Block], budget: int) -> int:
    """The most sessions a day at which the blocks stay within the budget."""
    days, people = np.array([(block.contents.days, block.contents.people) for block in blocks]).reshape(-1, 2).T
    levels = np.geomspace(PEOPLE_A_DAY, 3, 200).round()
    return int(next((level for level in levels if np.minimum(people, level * days).sum() <= budget), levels[-1]))

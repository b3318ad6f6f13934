"""A block: the sample of some finished days, packed small, with the names that it needs. It never changes."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from streamgen.arrays import Array, factorized, offsets_of, take_rows
from streamgen.records.flags import AUTOMATED
from streamgen.records.names import NameLookup
from streamgen.records.sessions import Facts, Sessions, Steps
from streamgen.store.block_schema import Numbers, PackedSessions, PackedSteps
from streamgen.store.strata import ROBOT, DaySample, Strata
from streamgen.text import DAY

HASH_SHIFT = 48  # the top bits of a hash are enough to keep the order


class LostBlockError(Exception):
    """A block's file is missing or damaged."""


class Contents(NamedTuple):
    """What can be known of a block without reading it."""

    first: int  # session's start
    last: int
    days: int  # that have any session
    sessions: int  # kept
    people: int
    teaching: float  # seen
    size: int  # in bytes
    checksum: int


class Block:
    def __init__(self, contents: Contents, read: Callable[[], bytes]) -> None:
        self.contents = contents
        self.read = read

    @classmethod
    def of(cls, sample: DaySample, names: NameLookup) -> "Block":
        """The sample must be in order, and not empty."""
        data, strata = msgspec.msgpack.encode(packed(sample, names)), sample.strata
        teaches = ~sample.sessions.saw_one_page & ~sample.sessions.having(AUTOMATED)
        contents = Contents(
            first=int(strata.starts.min()),
            last=int(strata.starts.max()),
            days=len(np.unique(strata.starts // DAY)),
            sessions=len(sample),
            people=int(np.count_nonzero(sample.kinds != ROBOT)),
            teaching=float(strata.weights(np.arange(len(sample))) @ teaches),
            size=len(data),
            checksum=zlib.crc32(data),
        )
        return cls.in_memory(contents, data)

    @classmethod
    def in_memory(cls, contents: Contents, data: bytes) -> "Block":
        return cls(contents, partial(bytes, data))

    def opened(self) -> "OpenBlock":
        return OpenBlock(msgspec.msgpack.decode(self.read(), type=PackedSessions))


def _narrow(values: Array) -> Numbers:
    """In the smallest type that holds them."""
    if values.dtype.kind != "f":
        low, high = int(values.min(initial=0)), int(values.max(initial=0))
        values = values.astype(np.min_scalar_type(high) if low == 0 else np.min_scalar_type(min(low, -high - 1)))
    return Numbers(values.dtype.str, np.ascontiguousarray(values).data)


def _array(numbers: Numbers) -> Array:
    return np.frombuffer(numbers.data, numbers.dtype)


def packed(sample: DaySample, names: NameLookup, *, whole_hashes: bool = False) -> PackedSessions:
    """A sample that may still be merged with others needs its whole hashes, and its folders."""
    sessions, facts, starts = sample.sessions, sample.sessions.facts, sample.sessions.starts
    named = [sessions.views.names, sessions.actions.names, facts.source, facts.tag]
    ids, positions = factorized(np.concatenate(named))
    views, actions, sources, tags = map(_narrow, np.split(positions, np.cumsum([len(part) for part in named[:-1]])))

    def steps(own: Steps, names: Numbers) -> PackedSteps:
        return PackedSteps(_narrow(own.lengths), _narrow(own.times - starts.repeat(own.lengths)), names)

    first = int(starts.min()) if len(starts) else 0
    return PackedSessions(
        first=first,
        starts=_narrow(starts - first),
        views=steps(sessions.views, views),
        actions=steps(sessions.actions, actions),
        flags=_narrow(facts.flags),
        hashes=_narrow(facts.hash if whole_hashes else facts.hash >> HASH_SHIFT),
        hash_shift=0 if whole_hashes else HASH_SHIFT,
        distinct=_narrow(facts.distinct),
        reasons=_narrow(facts.reason),
        devices=_narrow(facts.device),
        countries=_narrow(facts.country),
        lots=_narrow(facts.lot),
        folders=_narrow(facts.folder if whole_hashes else np.zeros_like(facts.folder)),
        sources=sources,
        tags=tags,
        strata=_narrow(sample.kinds),
        cells=_narrow(sample.cells),
        seen=_narrow(sample.seen),
        ids=_narrow(ids),
        names=zlib.compress(msgspec.msgpack.encode(names(ids[ids != 0].tolist())), 1),
    )


class OpenBlock:
    """Unpacks only the rows that are asked for."""

    def __init__(self, saved: PackedSessions) -> None:
        self._saved = saved
        self.ids = _array(saved.ids).astype(np.int64)
        starts = _array(saved.starts).astype(np.int64) + saved.first
        self.strata = Strata(starts, _array(saved.strata), _array(saved.cells).astype(np.int64), _array(saved.seen))

    def names(self) -> dict[int, str]:
        texts = msgspec.msgpack.decode(zlib.decompress(self._saved.names), type=list[str])
        return dict(zip(self.ids[self.ids != 0].tolist(), texts, strict=True))

    def take(self, rows: Array) -> Sessions:
        saved, facts = self._saved, Facts.zeros(len(rows))
        facts.flags, facts.distinct = _array(saved.flags)[rows], _array(saved.distinct)[rows]
        facts.hash = _array(saved.hashes)[rows].astype(np.int64) << saved.hash_shift
        facts.reason, facts.folder = _array(saved.reasons)[rows], _array(saved.folders)[rows]
        facts.device, facts.country = _array(saved.devices)[rows], _array(saved.countries)[rows]
        facts.lot = _array(saved.lots)[rows]
        facts.source, facts.tag = self.ids[_array(saved.sources)[rows]], self.ids[_array(saved.tags)[rows]]
        return Sessions(self._steps(saved.views, rows), self._steps(saved.actions, rows), facts)

    def _steps(self, saved: PackedSteps, rows: Array) -> Steps:
        if not len(saved.names.data):
            return Steps.none(len(rows))
        lengths = _array(saved.lengths)
        offsets, steps = take_rows(offsets_of(lengths), rows)
        times = self.strata.starts[rows].repeat(lengths[rows]) + _array(saved.seconds).take(steps)
        return Steps(offsets, times, self.ids.take(_array(saved.names).take(steps)))

    def whole(self) -> DaySample:
        strata = self.strata
        return DaySample(self.take(np.arange(len(strata.starts))), strata.kinds, strata.cells, strata.seen)

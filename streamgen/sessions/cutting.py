"""Cuts hits into trails.

Open trails are no structure of their own: they are the hits that have not been closed yet, in time
order. `cut` groups them afresh, so a late hit lands in its place, and may join two trails, at no extra
cost. No hit at or after the watermark can join a trail that is closed at that watermark, so the result
does not depend on when or how often `cut` is called.

Only a request for a page or its data starts a trail. Any other hit belongs to the trail before it or, failing that,
after it, within the timeout. A signal that says nothing new of where the visitor is leaves only its flags.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from streamgen.arrays import Array, offsets_of, stable_order
from streamgen.compiled import inlined, kernel
from streamgen.machine import assume, prefetch, unsigned
from streamgen.prefetching import AHEAD, coming
from streamgen.records import flags
from streamgen.records.hits import END_OF_TIME, HIT_BYTES, HIT_WIDTH, NO_TIME, Hits
from streamgen.records.sessions import MAX_ACTIONS, MAX_VIEWS
from streamgen.records.trails import Trails
from streamgen.searching import first_slot, slot_of
from streamgen.sessions.introducing import introduce

_VISITOR, _TIME, _DUE, _FLAGS = (column.index for column in (Hits.visitor, Hits.time, Hits.due, Hits.flags))
_NAME, _LEADS_TO, _REFERRER, _SOURCE, _HOST = (
    column.index for column in (Hits.name, Hits.leads_to, Hits.referrer, Hits.source, Hits.host)
)
# What is noted of each trail while grouping.
_FIRST, _LAST = 0, 1  # of the hits that keep it going
_LATEST = 2  # hit of any kind
_TRAIL_DUE = 3
_STEPS, _ACTIONS, _ROWS = 4, 5, 6  # how many hits keep it going, are actions, and are kept in all
_SEVERAL = 7  # whether it asked for several pages
_IS_FILLER = 8  # whether the last hit only holds the trail together, so that the next may take its place
_ANCHOR = 9  # the time of the hit before that one
_LAST_TIME, _FIRST_NAME = 10, 11  # the hits have these too, but have left the processor's cache
_LAST_ACTION = 12
_NOTES = 13
_NOTE_BYTES = 8 * _NOTES
_MAX_REFERRED = 4 * MAX_VIEWS  # hits; with prefetching, a view takes many
_LONG_TRAIL, _POLLED = 64, 8  # in a trail of so many hits, one that repeats any of the last few is a poll
_FREE_ACTIONS, _KEPT_FOR_GOALS = MAX_ACTIONS // 2, MAX_ACTIONS // 10
_SOON = 3  # seconds in which a page's first asset need not be told from the page
_BELOW_LOADING = (1 << flags.LOADING_SHIFT) - 1
# In place of a hit's trail.
_ORPHAN, _SPENT = -1, -2


class Cut(NamedTuple):
    closed: Trails  # in the order in which they fell due
    open_hits: Hits
    open_trails: int
    closed_early: int


@inlined
def absorb_signal(hits: Array, last: int, time: int, signals: int, referrer: int, source: int) -> bool:
    """Leaves a signal's flags on its visitor's latest hit, unless it says something new of where they are."""
    if referrer != 0:
        is_announced = hits[last, _FLAGS] & flags.IS_ANNOUNCED != 0
        is_same = referrer == hits[last, _REFERRER] and source == hits[last, _SOURCE]
        if referrer == hits[last, _NAME] and not is_same and (is_announced or time - hits[last, _TIME] <= _SOON):
            signals |= flags.IS_ANNOUNCED
            hits[last, _HOST] = hits[last, _HOST] or source
        elif not is_same or (time != hits[last, _TIME] and (hits[last, _NAME] or hits[last, _LEADS_TO])):
            return False
    elif signals & flags.LOADS_STYLE and hits[last, _NAME] == 0 and source != hits[last, _SOURCE]:
        return False  # a style sheet's referrer names the site, so the other hit's must not pass for one
    loading = hits[last, _FLAGS] >> flags.LOADING_SHIFT
    if signals & flags.BUILDS_A_PAGE:
        loading = max(loading, min(time - hits[last, _TIME], flags.LONGEST_LOADING))
    hits[last, _FLAGS] = (hits[last, _FLAGS] | signals) & _BELOW_LOADING | loading << flags.LOADING_SHIFT
    return True


@inlined
def _repeats(hits: Array, row: int, last: int, previous: Array, how_many: int) -> bool:
    """Whether a hit is the same as one of so many, from `last` backwards."""
    for _ in range(how_many):
        is_same = hits[last, _NAME] == hits[row, _NAME] and hits[last, _LEADS_TO] == hits[row, _LEADS_TO]
        if is_same and hits[last, _REFERRER] == hits[row, _REFERRER]:
            return True
        last = previous[last]
    return False


@inlined
def _has_room(hits: Array, row: int, note: Array, previous: Array) -> bool:
    """For an action. Beacons and scrolling must leave room for the order, which comes last."""
    kept = note[_ACTIONS]
    if kept < _FREE_ACTIONS or hits[row, _FLAGS] & flags.REACHES_GOAL:
        return bool(kept < MAX_ACTIONS)
    is_new = not _repeats(hits, row, note[_LAST_ACTION], previous, kept - _FREE_ACTIONS)
    return is_new and kept < MAX_ACTIONS - _KEPT_FOR_GOALS


@inlined
def _extend(hits: Array, row: int, note: Array, timeout: int, trail_of: Array, previous: Array) -> None:
    """Polls, and all that is past the limit, are kept only as far as they hold the trail together."""
    last, is_referred = note[_LAST], hits[row, _REFERRER] != 0
    is_filler = note[_STEPS] > (_MAX_REFERRED if is_referred else MAX_VIEWS)
    may_be_a_poll = is_referred and note[_STEPS] > _LONG_TRAIL
    is_filler = is_filler or (may_be_a_poll and _repeats(hits, row, last, previous, _POLLED))
    if is_filler and note[_IS_FILLER] and hits[row, _TIME] - note[_ANCHOR] <= timeout:
        hits[row, _FLAGS] |= hits[last, _FLAGS] & flags.OF_SESSIONS
        hits[row, _DUE] = max(hits[row, _DUE], hits[last, _DUE])
        trail_of[last], previous[row] = _SPENT, previous[last]
        note[_ROWS] -= 1
    else:
        note[_ANCHOR], previous[row] = note[_LAST_TIME], last
        note[_STEPS] += 1
    note[_IS_FILLER] = is_filler


@inlined
def _keep_going(hits: Array, row: int, note: Array) -> None:
    note[_LAST_TIME], note[_TRAIL_DUE] = hits[row, _TIME], max(note[_TRAIL_DUE], hits[row, _DUE])


@inlined
def _look_ahead(hits: Array, row: int, keys: Array, latest: Array, notes: Array) -> None:
    """A busy site's visitors do not fit in the processor's cache, so those of the coming hits are fetched early."""
    if row + AHEAD < len(hits):
        far, near = first_slot(keys, hits[row + AHEAD, _VISITOR]), first_slot(keys, hits[row + AHEAD // 2, _VISITOR])
        prefetch(hits, row + 2 * AHEAD, HIT_BYTES)
        prefetch(keys, far, 1)
        prefetch(latest, far, 1)
        prefetch(notes, latest[unsigned(near)], _NOTE_BYTES)


@kernel
def _group(
    hits: Array, timeout: int, keys: Array, latest: Array, trail_of: Array, previous: Array, notes: Array
) -> int:
    assume(hits.shape[1] == HIT_WIDTH and notes.shape[1] == _NOTES)
    count, orphans = 0, 0
    for row in range(len(hits)):
        _look_ahead(hits, row, keys, latest, notes)
        slot = unsigned(slot_of(keys, hits[row, _VISITOR]))
        trail = latest[slot] if keys[slot] else -1
        time, own_flags = hits[row, _TIME], hits[row, _FLAGS]
        if trail >= 0 and (
            time - notes[trail, _LAST_TIME] > timeout or hits[row, _DUE] - notes[trail, _TRAIL_DUE] > timeout
        ):
            trail = -1
        is_aside = own_flags & (flags.IS_ACTION | flags.HAS_FAILED) != 0
        is_signal = hits[row, _NAME] == 0 and hits[row, _LEADS_TO] == 0
        if trail < 0 and (is_aside or is_signal):
            trail_of[row] = _ORPHAN
            orphans += 1
            continue
        if trail < 0:
            trail, count = count, count + 1
            keys[slot], latest[slot], previous[row] = hits[row, _VISITOR], trail, row
            for column in range(_NOTES):
                notes[trail, column] = 0
            notes[trail, _FIRST], notes[trail, _TRAIL_DUE], notes[trail, _STEPS] = row, hits[row, _DUE], 1
            notes[trail, _FIRST_NAME] = hits[row, _NAME]
        elif is_aside:
            if _has_room(hits, row, notes[trail], previous):
                trail_of[row], notes[trail, _LATEST] = trail, row
                previous[row], notes[trail, _LAST_ACTION] = notes[trail, _LAST_ACTION], row
                notes[trail, _ACTIONS] += 1
                notes[trail, _ROWS] += 1
                if own_flags & flags.POSTS_BACK:
                    _keep_going(hits, row, notes[trail])
            else:
                trail_of[row] = _SPENT
                hits[notes[trail, _LAST], _FLAGS] |= own_flags & flags.OF_SESSIONS
            continue
        elif is_signal and absorb_signal(
            hits, notes[trail, _LATEST], time, own_flags, hits[row, _REFERRER], hits[row, _SOURCE]
        ):
            trail_of[row] = _SPENT
            continue
        else:
            _extend(hits, row, notes[trail], timeout, trail_of, previous)
        trail_of[row], notes[trail, _LAST], notes[trail, _LATEST] = trail, row, row
        _keep_going(hits, row, notes[trail])
        notes[trail, _ROWS] += 1
        notes[trail, _SEVERAL] |= not is_signal and hits[row, _NAME] != notes[trail, _FIRST_NAME]
    for row in range(len(hits) - 1 if orphans else -1, -1, -1):
        if trail_of[row] != _SPENT:
            slot = slot_of(keys, hits[row, _VISITOR])
            if trail_of[row] >= 0:
                latest[slot] = trail_of[row]
            elif keys[slot] and 0 <= hits[notes[latest[slot], _FIRST], _TIME] - hits[row, _TIME] <= timeout:
                trail_of[row] = latest[slot]
                notes[latest[slot], _ROWS] += 1
    return count


@kernel
def _append(pile: Array, hits: Array, start: int) -> bool:
    """Copies a pile to that place among the hits. Returns whether their times go back there."""
    assume(pile.shape[1] == HIT_WIDTH and hits.shape[1] == HIT_WIDTH and start >= 0)
    latest, goes_back = hits[start - 1, _TIME] if start else NO_TIME, False
    for row in range(len(pile)):
        goes_back |= pile[row, _TIME] < latest
        latest = pile[row, _TIME]
        for column in range(HIT_WIDTH):
            hits[start + row, column] = pile[row, column]
    return goes_back


def _in_order(piles: Sequence[Hits]) -> Hits:
    """Always a copy."""
    starts = list(accumulate(map(len, piles), initial=0))
    hits = Hits(np.empty((starts.pop(), HIT_WIDTH), np.int64))
    setbacks = sum(_append(pile.rows, hits.rows, start) for pile, start in zip(piles, starts, strict=True))
    return hits.take(np.argsort(hits.time, kind="stable")) if setbacks else hits


@kernel
def _deal(hits: Array, trail_of: Array, place: Array, oldest: int, closed: Array, staying: Array) -> int:
    """Lists each closing trail's rows from its `place` on, and the rows that stay. Returns how many those are."""
    kept = 0
    for row in range(len(hits)):
        trail = trail_of[row]
        if trail >= 0 and place[trail] >= 0:
            closed[unsigned(place[trail])] = row
            place[trail] += 1
        elif trail >= 0 or (trail == _ORPHAN and hits[row, _DUE] >= oldest):
            staying[unsigned(kept)] = row
            kept += 1
    return kept


@kernel
def _copy_rows(hits: Array, rows: Array, copies: Array) -> None:
    assume(hits.shape[1] == HIT_WIDTH and copies.shape[1] == HIT_WIDTH)
    for index in range(len(rows)):
        prefetch(hits, coming(rows, index, AHEAD), HIT_BYTES)
        prefetch(copies, index + AHEAD, HIT_BYTES)
        row = unsigned(rows[index])
        for column in range(HIT_WIDTH):
            copies[index, column] = hits[row, column]


def _taken(hits: Hits, rows: Array) -> Hits:
    """As `Hits.take`, which would wait for each row's memory in turn."""
    copies = np.empty((len(rows), HIT_WIDTH), np.int64)
    _copy_rows(hits.rows, rows, copies)
    return Hits(copies)


def cut(
    piles: Sequence[Hits],
    watermark: int,
    timeout: int,
    max_open: int,
    until: int = END_OF_TIME,
    *,
    has_names: bool = False,
) -> Cut:
    """Closes the trails that the watermark has passed, and the idlest past `max_open`.

    Those that the watermark has passed may be left open, if they fell due at `until` or later.
    """
    hits = _in_order(piles)
    if has_names:
        introduce(hits, timeout)
    slots = 1 << (len(hits) + len(hits) // 4).bit_length()
    (trail_of, previous), notes = np.empty((2, len(hits)), np.int32), np.empty((len(hits), _NOTES), np.int64)
    visitors = np.zeros(slots, np.int64), np.empty(slots, np.int32)
    notes = notes[: _group(hits.rows, timeout, *visitors, trail_of, previous, notes)]

    due, lengths = notes[:, _TRAIL_DUE].copy(), notes[:, _ROWS].copy()
    expired = int(np.count_nonzero(due < watermark - timeout))
    count = max(min(expired, int(np.count_nonzero(due < until))), len(notes) - max_open)
    closing = stable_order(due)[:count]
    offsets = offsets_of(lengths[closing])
    place = np.full(len(notes), -1)
    place[closing] = offsets[:-1]
    closed, staying = np.empty(offsets[-1], np.int64), np.empty(len(hits) - offsets[-1], np.int64)
    kept = _deal(hits.rows, trail_of, place, watermark - timeout, closed, staying)
    several, sites = notes[closing, _SEVERAL] != 0, np.zeros(count, np.int64)
    trails = Trails(offsets, _taken(hits, closed), due[closing], several, sites)
    return Cut(trails, _taken(hits, staying[:kept]), len(notes) - count, max(count - expired, 0))

"""Finds the pages that poll their own URL. A reader may click for the page that they are on too, but in no rhythm."""

from streamgen.arrays import Array
from streamgen.compiled import inlined
from streamgen.records import flags
from streamgen.records.hits import Hits
from streamgen.sessions.requests import latest_request

_STEADY = 4  # equal gaps
_JITTER = 1  # second
_THROTTLED = 55  # seconds; a hidden tab polls once a minute, and a long trail keeps even fewer polls
_SPELLING = flags.SPELLINGS << flags.SPELLING_SHIFT
_TIME, _FLAGS, _NAME = (column.index for column in (Hits.time, Hits.flags, Hits.name))


@inlined
def _repeated_request(hits: Array, first: int, row: int) -> int:
    """If a page asks for its own URL here, the request for that URL before, unless a form was sent since; else -1."""
    if not hits[row, _FLAGS] & flags.IS_OWN_REFERRER:
        return -1
    earlier = latest_request(hits, first, row, hits[row, _NAME])
    if earlier < 0 or (hits[earlier, _FLAGS] ^ hits[row, _FLAGS]) & _SPELLING:  # masked URLs share a name
        return -1
    for between in range(earlier + 1, row):
        if hits[between, _FLAGS] & flags.REDIRECTS:
            return -1
    return earlier


@inlined
def _keeps_the_rhythm(hits: Array, earlier: int, row: int, gap: int) -> bool:
    return earlier >= 0 and abs(hits[row, _TIME] - hits[earlier, _TIME] - gap) <= _JITTER


@inlined
def start_of_polls(hits: Array, first: int, row: int, was_polling: bool) -> int:
    """The row from which the page has polled up to this one. If it has not, that is the row after."""
    repeated = _repeated_request(hits, first, row)
    if repeated < 0:
        return row + 1
    gap, oldest = hits[row, _TIME] - hits[repeated, _TIME], row
    if was_polling and gap >= _THROTTLED:
        return row
    for _ in range(_STEADY):
        earlier = _repeated_request(hits, first, oldest)
        if not _keeps_the_rhythm(hits, earlier, oldest, gap):
            return row + 1
        oldest = earlier
    return oldest

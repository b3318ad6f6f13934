"""Gives a visitor with a name the requests that they made before they had one.

A first request has no cookie yet, and a user has no name until they log in. Those hits go by address. They are handed
over when a name's first request, from the same network and browser, carries on from one of them.
"""

import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import inlined, kernel
from streamgen.records import flags, traits
from streamgen.records.hits import END_OF_TIME, Hits
from streamgen.searching import mix, slot_of
from streamgen.sessions.referrers import ROOT
from streamgen.sessions.requests import page_of

_VISITOR, _TIME, _FLAGS, _TRAITS = (column.index for column in (Hits.visitor, Hits.time, Hits.flags, Hits.traits))
_NAME, _REFERRER, _SOURCE = (column.index for column in (Hits.name, Hits.referrer, Hits.source))
_HOST, _CLIENT = Hits.host.index, Hits.client.index
_AGENT_AND_NETWORK = traits.AGENT.shift  # the bits from here up
_AT_ONCE = 3  # seconds
_ANY_PAGE, _NONE = 0, -1
_MOST_KEYS = 4  # that one hit notes


@inlined
def _key(hits: Array, row: int, page: int) -> int:
    return mix(hits[row, _TRAITS] >> _AGENT_AND_NETWORK, page) | 1


@inlined
def _note(table: Array, key: int, row: int) -> None:
    """A table has a row of keys, and a row of the hits that were noted under them."""
    slot = slot_of(table[0], key)
    table[0, slot], table[1, slot] = key, row


@inlined
def _noted(table: Array, key: int, hits: Array, time: int, within: int) -> int:
    """The hit, if it is within so many seconds of that time."""
    slot = slot_of(table[0], key)
    is_near = table[0, slot] != 0 and abs(time - hits[table[1, slot], _TIME]) <= within
    return int(table[1, slot]) if is_near else _NONE


@inlined
def _carries_on_from(hits: Array, row: int, table: Array, timeout: int) -> int:
    """The request that this one follows."""
    time, referrer, is_an_asset = hits[row, _TIME], hits[row, _REFERRER], hits[row, _NAME] == 0
    earlier = _noted(table, _key(hits, row, referrer), hits, time, timeout) if referrer != 0 else _NONE
    if earlier != _NONE and referrer == ROOT and not is_an_asset:
        # A search engine's referrer names `/` too. The site's own host is the one that the page's assets have named.
        source = hits[row, _SOURCE]
        asset = _noted(table, mix(hits[earlier, _VISITOR], source) | 1, hits, time, timeout)
        earlier = earlier if source == hits[earlier, _HOST] or asset != _NONE else _NONE
    if earlier == _NONE:
        earlier = _noted(table, _key(hits, row, _ANY_PAGE), hits, time, _AT_ONCE)
        if earlier == _NONE or not (is_an_asset or hits[earlier, _FLAGS] & flags.REDIRECTS):
            return _NONE
    host = hits[earlier, _HOST] if hits[earlier, _FLAGS] & flags.HOST_IS_LOGGED else 0
    return earlier if host in (0, hits[row, _HOST], hits[row, _SOURCE]) else _NONE


@inlined
def _is_free(hits: Array, earlier: int, table: Array) -> bool:
    """Whether a hit has no name, and is not about to get one."""
    if earlier == _NONE or hits[earlier, _FLAGS] & flags.IS_NAMED:
        return False
    return bool(_noted(table, hits[earlier, _VISITOR], hits, hits[earlier, _TIME], END_OF_TIME) < earlier)


@kernel
def _find_introductions(hits: Array, timeout: int, table: Array, follows: Array) -> None:
    """The table has each name's latest request, and for an address the hit that it was last handed over to."""
    for row in range(len(hits)):
        visitor, is_named = hits[row, _VISITOR], hits[row, _FLAGS] & flags.IS_NAMED != 0
        if is_named and _noted(table, visitor, hits, hits[row, _TIME], timeout) == _NONE:
            earlier = _carries_on_from(hits, row, table, timeout)
            if _is_free(hits, earlier, table):
                follows[row] = earlier
                _note(table, hits[earlier, _VISITOR], row)
                _note(table, visitor, row)
        if hits[row, _NAME] == 0:
            _note(table, mix(visitor, hits[row, _SOURCE]) | 1, row)
            continue
        # Named requests are noted too. So it makes no difference whether an earlier call has handed one over.
        _note(table, _key(hits, row, _ANY_PAGE), row)
        _note(table, _key(hits, row, page_of(hits, row)), row)
        if is_named:
            _note(table, visitor, row)


@kernel
def _hand_over(hits: Array, timeout: int, table: Array, follows: Array) -> None:
    """Backwards. The table has, for each address, the earliest hit that has its name so far."""
    for row in range(len(hits) - 1, -1, -1):
        if follows[row] != _NONE:
            _note(table, hits[follows[row], _VISITOR], row)
        address = hits[row, _VISITOR]
        named = _NONE if hits[row, _FLAGS] & flags.IS_NAMED else _noted(table, address, hits, hits[row, _TIME], timeout)
        if named != _NONE:
            for column in (_VISITOR, _TRAITS, _CLIENT):
                hits[row, column] = hits[named, column]
            hits[row, _FLAGS] |= flags.IS_NAMED
            _note(table, address, row)


def introduce(hits: Hits, timeout: int) -> None:
    """Changes the hits, which are in time order."""
    follows, slots = np.full(len(hits), _NONE), 1 << (_MOST_KEYS * len(hits)).bit_length()
    _find_introductions(hits.rows, timeout, np.zeros((2, slots), np.int64), follows)
    if (follows != _NONE).any():
        _hand_over(hits.rows, timeout, np.zeros((2, slots), np.int64), follows)

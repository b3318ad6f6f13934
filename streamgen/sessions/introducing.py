"""Gives a visitor with a name the requests that they made before they had one.

A first request has no cookie yet, and a user has no name until they log in. Those hits go by address and browser. They
are handed over when a name's first request, with the same two, carries on from one of them.
"""

import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import inlined, kernel
from streamgen.records import flags, traits
from streamgen.records.hits import END_OF_TIME, Hits
from streamgen.searching import mix, slot_of
from streamgen.sessions.requests import page_of

_VISITOR, _TIME, _FLAGS, _TRAITS = (column.index for column in (Hits.visitor, Hits.time, Hits.flags, Hits.traits))
_NAME, _REFERRER, _CLIENT = (column.index for column in (Hits.name, Hits.referrer, Hits.client))
_NETWORK_SHIFT, _NETWORK_MASK = traits.NETWORK
_NETWORK_BITS, _LOT_BITS = _NETWORK_MASK << _NETWORK_SHIFT, traits.LOT.mask << traits.LOT.shift
_AGENT_BITS = traits.AGENT.mask << traits.AGENT.shift
_AT_ONCE = 3  # seconds
_ANY_PAGE, _NONE = 0, -1
_MOST_KEYS = 3  # that one hit notes


@inlined
def with_address(own_traits: int, nameless_key: int) -> int:
    """A named hit's traits. In place of its network they have a part of the key that it would have without a name."""
    return own_traits & ~_NETWORK_BITS | nameless_key & _NETWORK_BITS


@inlined
def _key(address: int, page: int) -> int:
    return mix(address & _NETWORK_BITS, page) | 1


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
    """The nameless hit that came just before, or whose page this one names; unless another name is to have it."""
    time, address, referrer = hits[row, _TIME], hits[row, _TRAITS], hits[row, _REFERRER]
    earlier = _noted(table, _key(address, _ANY_PAGE), hits, time, _AT_ONCE)
    if earlier == _NONE and referrer != 0:
        earlier = _noted(table, _key(address, referrer), hits, time, timeout)
    if earlier == _NONE or _noted(table, hits[earlier, _VISITOR], hits, time, END_OF_TIME) > earlier:
        return _NONE
    # On a busy site, two addresses can have the same part of a key.
    is_another_browser = hits[earlier, _TRAITS] != 0 and (hits[earlier, _TRAITS] ^ address) & _AGENT_BITS != 0
    return _NONE if is_another_browser else earlier


@kernel
def _find_introductions(hits: Array, timeout: int, table: Array, follows: Array) -> None:
    """The table also has each name's latest request, and for an address the hit that it was last handed over to."""
    for row in range(len(hits)):
        visitor = hits[row, _VISITOR]
        if not hits[row, _FLAGS] & flags.IS_NAMED:
            _note(table, _key(visitor, _ANY_PAGE), row)
            _note(table, _key(visitor, page_of(hits, row)), row)
            continue
        if _noted(table, visitor, hits, hits[row, _TIME], timeout) == _NONE:
            follows[row] = _carries_on_from(hits, row, table, timeout)
        if follows[row] != _NONE:
            _note(table, hits[follows[row], _VISITOR], row)
        if follows[row] != _NONE or hits[row, _NAME] != 0:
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
            own_traits = hits[row, _TRAITS] or hits[named, _TRAITS]
            hits[row, _TRAITS] = own_traits & ~_LOT_BITS | hits[named, _TRAITS] & _LOT_BITS
            hits[row, _VISITOR], hits[row, _CLIENT] = hits[named, _VISITOR], hits[named, _CLIENT]
            hits[row, _FLAGS] |= flags.IS_NAMED
            _note(table, address, row)


def introduce(hits: Hits, timeout: int) -> None:
    """Changes the hits, which are in time order."""
    follows, slots = np.full(len(hits), _NONE), 1 << (_MOST_KEYS * len(hits)).bit_length()
    _find_introductions(hits.rows, timeout, np.zeros((2, slots), np.int64), follows)
    if (follows != _NONE).any():
        _hand_over(hits.rows, timeout, np.zeros((2, slots), np.int64), follows)

"""Which parts of a query can sway the verdict on its URL.

URLs that differ only in the other parts, such as filters, click ids and cache busters, share the verdict on the first
of them. So whatever judges a URL must look at no other part.
"""

from collections.abc import Iterable
from functools import cache

from streamgen.arrays import Array
from streamgen.compiled import called, inlined, kernel
from streamgen.machine import unsigned, word_at
from streamgen.pages.kinds import SERVICE_KEYS
from streamgen.pages.naming import PAGING_KEYS, routing_keys
from streamgen.parsing.fields import AMPERSAND, BACKSLASH, EQUALS, HASH, PERCENT, SLASH
from streamgen.parsing.layouts import key_table, padded
from streamgen.searching import find, mix, slot_of, text_key
from streamgen.settings import Settings

# With one of these bits flipped, the table has the keys whose value matters too, and all the beginnings of keys.
_WITH_VALUE, _BEGINNING = 2, 4
_REST_OF_AN_AMPERSAND = int.from_bytes(b"amp;", "little")  # as HTML writes one
_LAST_IN_ASCII = 127


@inlined
def _query_key(text: Array, start: int, end: int) -> int:
    """A key's first bytes and length, in lower case. Keys that collide only cost a needless judgement."""
    first_bytes = (word_at(text, start) | 0x2020202020202020) & ~(-1 << 8 * min(end - start, 7))
    return mix(first_bytes, end - start) | 1


@kernel
def _whole_key(text: Array, size: int) -> int:
    return _query_key(text, 0, size)


@cache
def query_table(with_values: tuple[str, ...], others: tuple[str, ...]) -> Array:
    """For `what_matters`. Of the `others` it only matters that they are there, and whether they are empty."""

    def keys(names: Iterable[str], bit: int = 0) -> list[int]:
        return [_whole_key(padded(name), len(name)) ^ bit for name in map(str.encode, names)]

    names = [*with_values, *others]
    beginnings = {name[:size] for name in names for size in range(len(name))}
    return key_table([*keys(names), *keys(with_values, _WITH_VALUE), *keys(beginnings, _BEGINNING)])


def naming_table(settings: Settings) -> Array:
    """The keys that say which page is asked for, or that it is none."""
    with_values = (*routing_keys(settings), *PAGING_KEYS, *filter(SERVICE_KEYS.get, SERVICE_KEYS))
    return query_table(with_values, tuple(SERVICE_KEYS))


@inlined
def _is_listed(table: Array, key: int) -> bool:
    return bool(table[slot_of(table, key)] != 0)


@inlined
def _is_encoded(byte: int) -> bool:
    return byte in (PERCENT, BACKSLASH) or byte > _LAST_IN_ASCII


@called
def what_matters(text: Array, start: int, end: int, table: Array) -> tuple[int, bool]:
    """A hash of those parts, or 0; and whether any is sure to be one that the table lists.

    A key can be encoded in many ways. Such a one is judged only by what comes before its first encoded byte.
    """
    first = find(text, start, end, EQUALS, SLASH)
    if first < end and text[first] == SLASH:  # the query is a path
        return text_key(text, start, end, 0), True
    kept, has_plain_key, pair = 0, False, start
    while pair < end:
        is_escaped = pair > start and pair + 4 < end and word_at(text, pair) & 0xFFFFFFFF == _REST_OF_AN_AMPERSAND
        key_start, key_end = pair + 4 * is_escaped, find(text, pair, end, EQUALS, AMPERSAND)
        plain_end, pair_end = key_start, find(text, key_end, end, AMPERSAND, AMPERSAND)
        while plain_end < key_end and not _is_encoded(text[unsigned(plain_end)]):
            plain_end += 1
        key = _query_key(text, key_start, plain_end)
        if plain_end < key_end:
            kept = text_key(text, pair, pair_end, kept) if _is_listed(table, key ^ _BEGINNING) else kept
        elif _is_listed(table, key):
            stop = pair_end if _is_listed(table, key ^ _WITH_VALUE) else min(key_end + 1, pair_end)
            kept, has_plain_key = text_key(text, pair, stop, kept ^ (stop < pair_end)), True
        pair = pair_end + 1
    has_anchor = kept != 0 and find(text, start, end, HASH, HASH) < end  # which may cut those parts off
    return (text_key(text, start, end, 0) if has_anchor else kept), has_plain_key

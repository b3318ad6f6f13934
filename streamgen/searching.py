"""For kernels: searching and hashing bytes, and searching a table of hashes."""

from streamgen.arrays import Array
from streamgen.compiled import inlined
from streamgen.machine import NARROW, WIDE, fold, narrow_search, wide_search, window_sum, word_at

_ODD_A, _ODD_B = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D


@inlined
def find(text: Array, start: int, end: int, one: int, other: int) -> int:
    """The position of the first of two bytes, or `end`."""
    while start < end:
        offset = min(narrow_search(text, start, one, other), end - start)  # so what lies past the end sways no branch
        if offset < NARROW:
            return start + offset
        start += NARROW
    return end


@inlined
def find_far(text: Array, start: int, end: int, one: int, other: int) -> int:
    """The same, and quicker where that is mostly a long way off."""
    while start < end:
        offset = min(wide_search(text, start, one, other), end - start)
        if offset < WIDE:
            return start + offset
        start += WIDE
    return end


@inlined
def mix(one: int, other: int) -> int:
    return fold(fold(one ^ _ODD_A, _ODD_B) ^ other, _ODD_A)


@inlined
def hash_bytes(text: Array, start: int, end: int, seed: int) -> int:
    """States hold these hashes, so it must not change."""
    state = fold(seed ^ (end - start) ^ _ODD_A, _ODD_B)
    while end - start >= 16:
        state = fold(word_at(text, start) ^ seed ^ _ODD_B, word_at(text, start + 8) ^ state)
        start += 16
    has_word = (end - start) >> 3 & 1  # and no branch, which addresses of mixed lengths would mispredict
    state ^= (state ^ fold(word_at(text, start) ^ state, _ODD_B)) & -has_word
    start += 8 * has_word
    return fold((word_at(text, start) & ~(-1 << 8 * (end - start))) ^ state, _ODD_A)


@inlined
def text_key(text: Array, start: int, end: int, seed: int) -> int:
    """A nonzero hash that is quicker for a long text. It is for looking up judgements, and is never saved."""
    state = seed ^ (end - start) << 32
    while end - start > WIDE:
        state = fold(window_sum(text, start, WIDE) ^ state, _ODD_B)
        start += WIDE
    return fold(window_sum(text, start, end - start) ^ state, _ODD_A) | 1


@inlined
def first_slot(keys: Array, key: int) -> int:
    """Where the search for a key starts."""
    return (key >> 8) & (len(keys) - 1)


@inlined
def slot_of(keys: Array, key: int) -> int:
    """Where a nonzero key is, or belongs, in an open-addressed table whose size is a power of two."""
    mask, slot = len(keys) - 1, first_slot(keys, key)
    while keys[slot] != key and keys[slot] != 0:
        slot = (slot + 1) & mask
    return slot

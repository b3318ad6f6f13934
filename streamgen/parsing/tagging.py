"""The kernel that finds the requests with campaign tags, so that each distinct tag is read once."""

from functools import cache

import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import kernel
from streamgen.pages.tags import CLICK_IDS, NEWSLETTER_KEY, TAG_KEYS
from streamgen.parsing.fields import AMPERSAND, EQUALS, QUERY, QUESTION, SEMICOLON, TARGET
from streamgen.parsing.query_keys import key_of_name, query_key
from streamgen.parsing.values import HAS_QUERY, QUIRKS
from streamgen.records.hits import STATUS, VIEW
from streamgen.searching import find, hash_bytes, mix, slot_of

_SLOTS = 128


@cache
def tag_keys() -> Array:
    """A hash table of the query keys, and beside it whether each one's value matters."""
    table = np.zeros((2, _SLOTS), np.int64)
    for name in (*TAG_KEYS, NEWSLETTER_KEY):
        key = key_of_name(name.encode())
        table[:, slot_of(table[0], key)] = key, name not in CLICK_IDS
    return table


@kernel
def find_tags(
    text: Array, spans: Array, columns: Array, outcomes: Array, table: Array, rows: Array, keys: Array
) -> int:
    """Lists the views and the error pages that have a tag, each with a key for it. Returns their count."""
    count = 0
    for row in range(len(outcomes)):
        if outcomes[row] not in (VIEW, STATUS) or not columns[QUIRKS, row] & HAS_QUERY:
            continue
        start, end = int(spans[row, TARGET, 0]), int(spans[row, TARGET, 1])
        start = find(text, start, end, QUESTION, QUESTION) + 1
        if start > end:
            start, end = int(spans[row, QUERY, 0]), int(spans[row, QUERY, 1])
            start += text[start] == QUESTION
        tag = 0
        while start < end:
            equals = find(text, start, end, EQUALS, AMPERSAND)
            stop, key = find(text, equals, end, AMPERSAND, AMPERSAND), query_key(text, start, equals)
            slot = slot_of(table[0], key)
            if table[0, slot] and stop > equals + 1:
                tag = hash_bytes(text, start, stop, tag) if table[1, slot] else mix(tag, key)
            start = stop + 1
            if start + 4 < end and text[start + 3] == SEMICOLON:  # &amp;
                start += 4
        rows[count], keys[count] = row, tag | 1
        count += tag != 0
    return count

"""The kernel that finds the requests with campaign tags, so that each distinct tag is read once."""

from functools import cache

from streamgen.arrays import Array
from streamgen.compiled import kernel
from streamgen.pages.tags import CLICK_IDS, NEWSLETTER_KEY, TAG_KEYS
from streamgen.parsing.fields import QUERY, QUESTION, TARGET
from streamgen.parsing.query_keys import query_table, what_matters
from streamgen.parsing.values import HAS_QUERY, QUIRKS
from streamgen.records.hits import FILTER, STATUS, VIEW
from streamgen.searching import find


@cache
def tag_keys() -> Array:
    return query_table((*(key for key in TAG_KEYS if key not in CLICK_IDS), NEWSLETTER_KEY), tuple(CLICK_IDS))


@kernel
def find_tags(
    text: Array, spans: Array, columns: Array, outcomes: Array, table: Array, rows: Array, keys: Array
) -> int:
    """Lists the requests for pages, shown or not, that may have a tag, each with its key. Returns their count."""
    count = 0
    for row in range(len(outcomes)):
        if outcomes[row] not in (VIEW, STATUS, FILTER) or not columns[QUIRKS, row] & HAS_QUERY:
            continue
        start, end = int(spans[row, TARGET, 0]), int(spans[row, TARGET, 1])
        start = find(text, start, end, QUESTION, QUESTION) + 1
        if start > end:
            start, end = int(spans[row, QUERY, 0]), int(spans[row, QUERY, 1])
            start += text[start] == QUESTION
        rows[count], keys[count] = row, what_matters(text, start, end, table)[0]
        count += keys[count] != 0
    return count

"""The kernel that turns located fields into numbers: times, statuses, and hashes of the texts."""

import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import called, inlined, kernel
from streamgen.machine import agreement, assume, prefetch, unsigned, word_at
from streamgen.parsing import fields
from streamgen.parsing.addresses import (
    CLOUDFLARE_NETWORKS,
    INSIDE,
    NO_ADDRESS,
    bare_address,
    network_table,
    standing,
    walk_hops,
)
from streamgen.parsing.fields import (
    AGENT,
    CLIENT,
    CLOUDFLARE,
    COLON,
    COMMA,
    CONTENT_TYPE,
    DASH,
    DATE,
    DESTINATION,
    DOT,
    EQUALS,
    FORWARDED,
    HOST,
    METHOD,
    PURPOSE,
    QUERY,
    QUESTION,
    REFERRER,
    REQUEST,
    SEMICOLON,
    SLASH,
    SPACE,
    SPANS_BYTES,
    TARGET,
    USER,
    ZERO,
)
from streamgen.parsing.query_keys import what_matters
from streamgen.parsing.scanner import BLOCK, USUAL_LINE, is_blank
from streamgen.parsing.times import number_at, read_time
from streamgen.records import flags
from streamgen.records.hits import NO_TIME
from streamgen.searching import find, find_far, hash_bytes, mix, text_key

# The columns of the result; each is a row of one array.
TIME, CODE, VERB, TRAITS, QUIRKS, WHO, TARGET_KEY, AGENT_KEY, REFERRER_KEY = range(9)
VALUE_COLUMNS = 9
GET, SUBMIT, OTHER = range(3)

# Bits of QUIRKS, beside the format's own.
ZONELESS = 1 << 8
NAMED_VISITOR = 1 << 9  # by --visitor-field
DROPPED_QUERY = 1 << 10  # it has no key that names a page
HAS_QUERY = 1 << 11
HAS_HEADERS = 1 << 12  # any that say what a request is for

_SCHEME = len("https://")
_GET, _PUT, _POST, _HTTP = (int.from_bytes(word, "little") for word in (b"GET", b"PUT", b"POST", b"HTTP/"))
_GET_AND_SPACE, _SPACE_AND_HTTP = (int.from_bytes(word, "little") for word in (b"GET ", b" HTTP/"))
_FIVE_BYTES, _SIX_BYTES = 2**40 - 1, 2**48 - 1
_USUAL_ENDING, _LONGEST_PROTOCOL = len(" HTTP/1.1"), len("HTTPS/1.1")
_LOWER_H = ord("h")
_OK = int.from_bytes(b"200", "little")
_CLOUDFLARE = network_table(CLOUDFLARE_NETWORKS)
# Unless told otherwise, CloudFront puts its own name in place of every visitor's agent.
_CDN_AGENT = np.frombuffer(b"Amazon CloudFront", np.uint8)


@inlined
def _span(spans: Array, row: int, role: int) -> tuple[int, int]:
    return int(spans[row, role, 0]), int(spans[row, role, 1])


@inlined
def _set_span(spans: Array, row: int, role: int, start: int, end: int) -> None:
    spans[row, role, 0] = start
    spans[row, role, 1] = end


@inlined
def _repeats(text: Array, start: int, end: int, earlier: tuple[int, int]) -> bool:
    """Whether a span has the text of an earlier one. A long text never counts as repeated."""
    if start < 0 or earlier[0] < 0:
        return start == earlier[0]
    return end - start == earlier[1] - earlier[0] and end - start <= agreement(text, start, earlier[0])


@inlined
def _is_protocol(text: Array, start: int, end: int) -> bool:
    """Servers also write it as `1.1`, `h2`, `spdy/3` or a dash."""
    if word_at(text, start) & _FIVE_BYTES == _HTTP or (end - start == 1 and text[start] == DASH):
        return True
    version = end - 3 if end - start >= 3 and text[end - 2] == DOT else end - 1
    is_number = number_at(text, version, 1) >= 0 and number_at(text, end - 1, 1) >= 0
    return is_number and (text[version - 1] in (SPACE, SLASH) or (version == start + 1 and text[start] == _LOWER_H))


@called
def _end_of_target(text: Array, start: int, end: int) -> int:
    """A URL may hold spaces, and the protocol after it may be missing."""
    for last in range(end - 2, max(start, end - _LONGEST_PROTOCOL - 1) - 1, -1):
        if text[last] == SPACE:
            return last if _is_protocol(text, last + 1, end) else end
    return end


@inlined
def _split_request(text: Array, spans: Array, row: int, start: int, end: int) -> None:
    space = start + 3 if end - start > 3 and word_at(text, start) & 0xFFFFFFFF == _GET_AND_SPACE else -1
    space = space if space >= 0 else find(text, start, end, SPACE, SPACE)
    usual_end = end - _USUAL_ENDING
    is_usual = usual_end > space and word_at(text, usual_end) & _SIX_BYTES == _SPACE_AND_HTTP
    end = usual_end if is_usual else _end_of_target(text, space + 1, end)
    _set_span(spans, row, METHOD, start, space)
    _set_span(spans, row, TARGET, min(space + 1, end), end)


@inlined
def _behind_cloudflare(text: Array, spans: Array, row: int, start: int, stop: int, trusted: Array) -> tuple[int, int]:
    """If the client so far is Cloudflare, the hop that it added. Anything further left is the visitor's own work."""
    first, end = _span(spans, row, FORWARDED)
    for role in (CLIENT, FORWARDED):
        list_start, list_end = _span(spans, row, role)
        if list_start <= start < list_end:
            comma = start - 1
            while comma > list_start and text[comma] != COMMA:
                comma -= 1
            if comma > list_start or role == FORWARDED:
                first, end = list_start, comma
    if end - first > 1 and standing(text, start, stop, _CLOUDFLARE) == INSIDE:
        start, stop, _ = walk_hops(text, first, end, start, stop, trusted[:0])
    return start, stop


@called
def _behind_proxies(text: Array, spans: Array, row: int, quirks: int, trusted: Array) -> tuple[int, int]:
    """The span of the client: the nearest address that is no trusted proxy's."""
    first, end = _span(spans, row, CLIENT)
    start, stop, go_on, comma = first, end, True, first
    if not is_blank(text, first, end):
        comma = end - 1
        while comma >= first and text[comma] != COMMA:
            comma -= 1
        start, stop = bare_address(text, comma + 1, end, quirks & fields.PORT_AFTER_CLIENT != 0)
        # Such a peer is logged as "unix:", and is as near as loopback. An IPv6 address can end in two colons.
        is_on_a_socket = text[end - 1] == COLON != text[end - 2]
        go_on = standing(text, start, stop, trusted) == INSIDE or is_on_a_socket
    named_start, named_stop = _span(spans, row, CLOUDFLARE)
    is_named = named_stop > named_start and standing(text, named_start, named_stop, trusted) != NO_ADDRESS
    is_named = is_named and not quirks & fields.NOT_BEHIND_CLOUDFLARE
    if is_named and (go_on or standing(text, start, stop, _CLOUDFLARE) == INSIDE):
        return named_start, named_stop
    if go_on:
        start, stop, go_on = walk_hops(text, first, comma, start, stop, trusted)
    if go_on:
        first, end = _span(spans, row, FORWARDED)
        start, stop, go_on = walk_hops(text, first, end, start, stop, trusted)
    return _behind_cloudflare(text, spans, row, start, stop, trusted)


@called
def _is_cdn_agent(text: Array, start: int) -> bool:
    same = True
    for index in range(len(_CDN_AGENT)):
        byte = text[start + index]
        same = same and (byte == _CDN_AGENT[index] or byte == fields.PLUS)  # IIS writes spaces so
    return same


@inlined
def _status(text: Array, start: int, end: int) -> int:
    """0 for none, and -1 for what is no status."""
    if end - start == 3 and word_at(text, start) & 0xFFFFFF == _OK:
        return 200
    if end - start > 4 and (text[start + 3] == SPACE or (text[start + 3] in (DOT, COMMA) and text[start + 4] == ZERO)):
        end = start + 3  # "200 OK", or 200.0 from a table of floats
    if not 1 <= end - start <= 3:
        return -1
    code = 0 if text[start] == DASH else number_at(text, start, end - start)
    return -1 if 0 < code < 100 else code


@called
def _starts_with_addresses(text: Array, start: int, end: int, trusted: Array) -> bool:
    stop = find(text, start, end, COMMA, SPACE)
    return is_blank(text, start, end) or standing(text, start, stop, trusted) != NO_ADDRESS


@called
def _cookie(text: Array, start: int, end: int, name: Array) -> tuple[int, int]:
    """The span of the named cookie's value in a Cookie header, or an empty one."""
    while start < end:
        while start < end and (text[start] == SPACE or text[start] == fields.PLUS):
            start += 1
        stop = find(text, start, end, SEMICOLON, SEMICOLON)
        same = stop - start > len(name) and text[start + len(name)] == EQUALS
        for index in range(len(name)):
            same = same and text[start + index] == name[index]
        if same:
            return start + len(name) + 1, stop
        start = stop + 1
    return end, end


@inlined
def _read_referrer(text: Array, spans: Array, row: int, query_keys: Array, seed: int) -> tuple[int, int]:
    """Whether there is a referrer, as flags; and a key for its page, or 0."""
    start, end = _span(spans, row, REFERRER)
    if is_blank(text, start, end):
        _set_span(spans, row, REFERRER, start, start)
        return (flags.EMPTY_REFERRER if start >= 0 else 0), 0
    mark = find_far(text, start, end, QUESTION, QUESTION)
    if mark < end:
        seed ^= what_matters(text, mark + 1, end, query_keys)[0]
        end = mark + 1  # the mark stays, as it shows a page where there is no path
    return flags.HAS_REFERRER, text_key(text, start, end, seed)


@kernel
def hash_client(text: Array, size: int, secret: int) -> int:
    return hash_bytes(text, 0, size, secret)


@called
def _read_requests(text: Array, spans: Array, rows: Array, quirks: int, values: Array) -> int:
    """The time, the status and the method. Rows that make sense move to the front; returns their count."""
    assume(spans.shape[1] == fields.FIELDS and spans.shape[2] == 2)
    found, time, line_quirks = 0, NO_TIME, quirks
    timed = dated = (0, -1)  # the spans from which the time was last read
    for index in range(len(rows)):
        row = unsigned(rows[index])
        start, end = _span(spans, row, fields.TIME)
        date_start, date_end = _span(spans, row, DATE)
        if start < 0:
            continue
        # A busy log has many lines a second.
        if not (_repeats(text, start, end, timed) and _repeats(text, date_start, date_end, dated)):
            time, is_zoned = read_time(text, start, end, date_start, date_end, quirks)
            timed, dated, line_quirks = (start, end), (date_start, date_end), quirks | (0 if is_zoned else ZONELESS)

        start, end = _span(spans, row, fields.STATUS)
        code = 200 if quirks & fields.NO_STATUS else _status(text, start, end)
        if time == NO_TIME or code < 0:
            continue

        # The request line is what was asked for. Another field may hold what the server made of it.
        start, end = _span(spans, row, REQUEST)
        if start >= 0 and text[start] == SLASH:
            _set_span(spans, row, TARGET, start, end)
        elif start >= 0 and (spans[row, TARGET, 0] < 0 or find(text, start, end, SPACE, SPACE) < end):
            _split_request(text, spans, row, start, end)
        elif spans[row, TARGET, 0] < 0:
            continue
        start, end = _span(spans, row, METHOD)
        word = word_at(text, start) & ~(-1 << 8 * (end - start)) if 0 < end - start <= 4 else 0
        values[VERB, row] = GET if word == _GET or start < 0 else SUBMIT if word in (_POST, _PUT) else OTHER
        values[TIME, row], values[CODE, row], values[QUIRKS, row] = time, code, line_quirks
        rows[unsigned(found)] = row
        found += 1
    return found


@called
def _read_visitors(
    text: Array, spans: Array, rows: Array, quirks: int, secret: int, trusted: Array, cookie: Array, values: Array
) -> int:
    """Who asked. Rows that make sense move to the front; returns their count."""
    assume(spans.shape[1] == fields.FIELDS and spans.shape[2] == 2)
    found = 0
    for index in range(len(rows)):
        row = unsigned(rows[index])
        start, end = _span(spans, row, FORWARDED)
        if quirks & fields.LIST_FIRST and not _starts_with_addresses(text, start, end, trusted):
            continue
        if quirks & fields.LIST_FIRST and spans[row, HOST, 1] > 0 and text[spans[row, HOST, 1] - 1] == COMMA:
            continue  # no host, but the first of the addresses
        forwarded = not is_blank(text, start, end) or spans[row, CLOUDFLARE, 0] >= 0
        start, end = _span(spans, row, CLIENT)
        if start < 0 and not forwarded and spans[row, FORWARDED, 0] < 0 and spans[row, USER, 0] < 0:
            continue
        if quirks & fields.PORT_AFTER_CLIENT and find(text, start, end, COLON, COLON) == end:
            continue
        if forwarded or find(text, start, end, COMMA, COLON) < end:
            start, end = _behind_proxies(text, spans, row, quirks, trusted)
            _set_span(spans, row, CLIENT, start, end)
        user_start, user_end = _span(spans, row, USER)
        if len(cookie):
            user_start, user_end = _cookie(text, user_start, user_end, cookie)
        if not is_blank(text, user_start, user_end) and text[user_start] != fields.QUOTE:
            start, end = user_start, user_end
            values[QUIRKS, row] |= NAMED_VISITOR
            _set_span(spans, row, USER, start, end)
        values[WHO, row] = hash_bytes(text, max(start, 0), max(end, 0), secret)
        rows[unsigned(found)] = row
        found += 1
    return found


@called
def _read_targets(text: Array, spans: Array, rows: Array, quirks: int, query_keys: Array, values: Array) -> None:
    """Leaves a key for the host in the place of the referrer's."""
    assume(spans.shape[1] == fields.FIELDS and spans.shape[2] == 2)
    for index in range(len(rows)):
        row = unsigned(rows[index])
        prefetch(spans, rows[index] + BLOCK, SPANS_BYTES)
        start, end = _span(spans, row, TARGET)
        mark = find_far(text, start, end, QUESTION, QUESTION)
        if mark < end:
            key, start = text_key(text, start, mark, quirks), mark + 1
        else:  # a branch of its own, so that the hash need not wait for the search
            key = text_key(text, start, end, quirks)
            start, end = _span(spans, row, QUERY)
            start += end > start and text[start] == QUESTION
        if end - start > 1:
            kept, may_route = what_matters(text, start, end, query_keys)
            key = mix(key, kept) | 1 if kept else key
            values[QUIRKS, row] |= HAS_QUERY | (0 if may_route else DROPPED_QUERY)
        start, end = _span(spans, row, HOST)
        host_key = text_key(text, start, end, quirks) if start >= 0 else quirks
        values[TARGET_KEY, row] = mix(key, host_key) | 1 if start >= 0 else key
        if quirks & fields.HOST_IN_TARGET:
            start, end = _span(spans, row, TARGET)
            host_key = text_key(text, start, find(text, min(start + _SCHEME, end), end, SLASH, SLASH), host_key)
        values[REFERRER_KEY, row] = host_key


@called
def _read_headers(text: Array, spans: Array, rows: Array, quirks: int, query_keys: Array, values: Array) -> None:
    """The referrer and the agent."""
    assume(spans.shape[1] == fields.FIELDS and spans.shape[2] == 2)
    for index in range(len(rows)):
        row = unsigned(rows[index])
        prefetch(text, spans[row, TARGET, 0] + BLOCK * USUAL_LINE, USUAL_LINE)
        traits, values[REFERRER_KEY, row] = _read_referrer(text, spans, row, query_keys, values[REFERRER_KEY, row])
        start, end = _span(spans, row, AGENT)
        if end - start == len(_CDN_AGENT) and _is_cdn_agent(text, start):
            start = end = fields.ABSENT
            _set_span(spans, row, AGENT, start, end)
        if is_blank(text, start, end):
            _set_span(spans, row, AGENT, start, start)  # so that all blanks, which share a key, have one text
            values[AGENT_KEY, row] = 1
            traits |= flags.EMPTY_AGENT if start >= 0 else 0
        else:
            values[AGENT_KEY, row] = text_key(text, start, end, quirks)
            traits |= flags.HAS_AGENT
        values[TRAITS, row] = traits
        if max(spans[row, DESTINATION, 0], spans[row, PURPOSE, 0], spans[row, CONTENT_TYPE, 0]) >= 0:
            values[QUIRKS, row] |= HAS_HEADERS


@kernel
def read_values(
    text: Array,
    spans: Array,
    rows: Array,
    quirks: int,
    secret: int,
    trusted: Array,
    query_keys: Array,
    cookie: Array,
    values: Array,
) -> int:
    """Fills the rows' values. Rows that make sense move to the front; returns their count.

    Several short loops over a block that stays in the cache are quicker than one long loop. The last two have the most
    to compute, so they also fetch the next block.
    """
    found = 0
    for block_start in range(0, len(rows), BLOCK):
        block = rows[block_start : block_start + BLOCK]
        block = block[: _read_requests(text, spans, block, quirks, values)]
        block = block[: _read_visitors(text, spans, block, quirks, secret, trusted, cookie, values)]
        _read_targets(text, spans, block, quirks, query_keys, values)
        _read_headers(text, spans, block, quirks, query_keys, values)
        for index in range(len(block)):
            rows[unsigned(found + index)] = block[index]
        found += len(block)
    return found

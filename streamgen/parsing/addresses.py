"""Which address is the client's, when proxies stand between."""

import ipaddress
from collections.abc import Iterable

import numpy as np

from streamgen.arrays import Array
from streamgen.compiled import called, inlined
from streamgen.machine import word_at
from streamgen.parsing.fields import (
    BACKSLASH,
    CLOSE_BRACKET,
    COLON,
    COMMA,
    DOT,
    NINE,
    OPEN_BRACKET,
    PERCENT,
    PLUS,
    QUOTE,
    SEMICOLON,
    SPACE,
    ZERO,
)
from streamgen.parsing.times import number_at
from streamgen.searching import find

PRIVATE_NETWORKS = (
    *("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"),
    *("::1/128", "fe80::/10", "fc00::/7"),
)
# As Cloudflare publishes them. From these, only what it writes itself is believed: its header, or the last hop.
CLOUDFLARE_NETWORKS = (
    *("173.245.48.0/20", "141.101.64.0/18", "108.162.192.0/18", "162.158.0.0/15", "104.16.0.0/13"),
    *("104.24.0.0/14", "172.64.0.0/13", "198.41.128.0/17", "188.114.96.0/20", "190.93.240.0/20"),
    *("103.21.244.0/22", "103.22.200.0/22", "103.31.4.0/22", "197.234.240.0/22", "131.0.72.0/22"),
    *("2400:cb00::/32", "2606:4700::/32", "2803:f800::/32", "2405:b500::/32", "2405:8100::/32"),
    *("2a06:98c0::/29", "2c0f:f248::/32"),
)
# With the larger published ranges of Fastly, CloudFront and Google's load balancers.
# They only prompt a warning, and are never trusted unasked.
CDN_NETWORKS = (
    *CLOUDFLARE_NETWORKS,
    *("151.101.0.0/16", "199.232.0.0/16", "157.52.64.0/18", "167.82.0.0/17", "140.248.64.0/18", "146.75.0.0/17"),
    *("130.176.0.0/16", "64.252.64.0/18", "15.158.0.0/16", "35.191.0.0/16", "130.211.0.0/22"),
)

NO_ADDRESS, OUTSIDE, INSIDE = range(3)
_IPV4_IN_IPV6 = 0xFFFF << 32
_ENCODED_SPACE = int.from_bytes(b"%20", "little")  # CloudFront has it between hops
_FOR, _ESCAPED_QUOTE = (int.from_bytes(word, "little") for word in (b"for=", b"\\x22"))
_LOWER_A, _LOWER_F = b"af"
_PORT_DIGITS = 5  # nearly every client's port has so many, and no part of an IPv6 address has


def network_table(networks: Iterable[str]) -> Array:
    """Each network as the halves of its address and of its mask, with IPv4 mapped into IPv6."""
    rows = []
    for network in (ipaddress.ip_network(text, strict=False) for text in networks):
        address = int(network.network_address) | (_IPV4_IN_IPV6 if network.version == 4 else 0)
        mask = 2**128 - network.num_addresses
        rows.append([*divmod(address, 2**64), *divmod(mask, 2**64)])
    return np.array(rows, np.uint64).reshape(-1, 4).view(np.int64)


@inlined
def hex_digit(byte: int) -> int:
    if ZERO <= byte <= NINE:
        return byte - ZERO
    lower = byte | 0x20
    return lower - _LOWER_A + 10 if _LOWER_A <= lower <= _LOWER_F else -1


@called
def _ipv4(text: Array, start: int, end: int) -> int:
    """As a number, or -1."""
    address, part, dots = 0, -1, 0
    for position in range(start, end):
        if text[position] == DOT and 0 <= part < 256 and dots < 3:
            address, part, dots = address << 8 | part, -1, dots + 1
        elif ZERO <= text[position] <= NINE and part < 26:
            part = max(part, 0) * 10 + text[position] - ZERO
        else:
            return -1
    return address << 8 | part if dots == 3 and 0 <= part < 256 else -1


@called
def _ipv6(text: Array, start: int, end: int) -> tuple[bool, int, int]:
    """Whether it is one, and its two halves."""
    colons = 0
    for position in range(start, end):
        colons += text[position] == COLON
    if not 2 <= colons <= 8:
        return False, 0, 0
    high, low, index, group = 0, 0, 0, 0
    for position in range(start, end + 1):
        if position < end and text[position] != COLON:
            digit = hex_digit(text[position])
            if digit < 0 or group > 0xFFF:
                return False, 0, 0
            group = group << 4 | digit
            continue
        if index < 4:
            high |= group << 16 * (3 - index)
        elif index < 8:
            low |= group << 16 * (7 - index)
        colons -= 1
        is_gap = start < position < end and text[position - 1] == COLON
        index, group = (7 - colons if is_gap else index + 1), 0
        if index < 0:
            return False, 0, 0
    return True, high, low


@called
def standing(text: Array, start: int, end: int, networks: Array) -> int:
    """Whether the text is an address, and if so whether it is in one of the networks."""
    high, low = 0, _ipv4(text, start, end)
    if low >= 0:
        low |= _IPV4_IN_IPV6
    else:
        valid, high, low = _ipv6(text, start, find(text, start, end, PERCENT, PERCENT))
        if not valid:
            return NO_ADDRESS
    for row in range(len(networks)):
        if high & networks[row, 2] == networks[row, 0] and low & networks[row, 3] == networks[row, 1]:
            return INSIDE
    return OUTSIDE


@called
def bare_address(text: Array, start: int, end: int, has_port: bool) -> tuple[int, int]:
    """Without spaces, brackets, a port, or the prefix that maps IPv4 into IPv6."""
    while start < end and (text[start] == SPACE or text[start] == PLUS):
        start += 1
    if end - start > 3 and word_at(text, start) & 0xFFFFFF == _ENCODED_SPACE:
        start += 3
    while start < end and text[end - 1] == SPACE:
        end -= 1
    if start < end and text[start] == OPEN_BRACKET:
        start, end, has_port = start + 1, find(text, start, end, CLOSE_BRACKET, CLOSE_BRACKET), False
    if find(text, start, end, COLON, COLON) == end:
        return start, end
    last = end - 1
    while text[last] != COLON:
        last -= 1
    dot = find(text, start, end, DOT, DOT)
    is_too_long_for_ipv6 = end - last - 1 == _PORT_DIGITS and number_at(text, last + 1, _PORT_DIGITS) >= 0
    if has_port or dot < last or is_too_long_for_ipv6:
        end = last
    if dot < end and text[start] == COLON:
        start = dot
        while text[start - 1] != COLON:
            start -= 1
    return start, end


@called
def _forwarded_for(text: Array, start: int, end: int) -> tuple[int, int]:
    """The address in a hop as RFC 7239 writes it: `for=192.0.2.1;proto=https`. It is empty if there is none."""
    while start < end:
        while start < end and text[start] == SPACE:
            start += 1
        stop = find(text, start, end, SEMICOLON, SEMICOLON)
        if stop - start > 4 and word_at(text, start) & 0xFFFFFFFF | 0x202020 == _FOR:
            start += 4
            if stop - start > 4 and word_at(text, start) & 0xFFFFFFFF == _ESCAPED_QUOTE:
                start += 4
            while start < stop and (text[start] == BACKSLASH or text[start] == QUOTE):
                start += 1
            return bare_address(text, start, find(text, start, stop, BACKSLASH, QUOTE), False)
        start = stop + 1
    return end, end


@inlined
def last_hop(text: Array, start: int, end: int, networks: Array) -> tuple[int, int, int, int]:
    """Of a list of hops: the span of its last address, that one's standing, and where the list before it ends."""
    comma = end - 1
    while comma >= start and text[comma] != COMMA:
        comma -= 1
    hop_start, hop_end = bare_address(text, comma + 1, end, False)
    verdict = standing(text, hop_start, hop_end, networks)
    if verdict == NO_ADDRESS:
        hop_start, hop_end = _forwarded_for(text, comma + 1, end)
        verdict = standing(text, hop_start, hop_end, networks)
    return hop_start, hop_end, verdict, comma


@called
def walk_hops(
    text: Array, start: int, end: int, best_start: int, best_end: int, trusted: Array
) -> tuple[int, int, bool]:
    """Walks a list of hops from the right, up to the first that is not trusted.

    Returns the best client so far, and whether it is trusted, so that the walk may go on.
    """
    while end > start:
        hop_start, hop_end, verdict, comma = last_hop(text, start, end, trusted)
        if verdict == OUTSIDE:
            return hop_start, hop_end, False
        if verdict == NO_ADDRESS:
            return best_start, best_end, False
        # A private address with a port is a gateway, or an upstream server in a trailing field, but no visitor.
        if hop_end == end or text[hop_end] != COLON:
            best_start, best_end = hop_start, hop_end
        end = comma
    return best_start, best_end, True

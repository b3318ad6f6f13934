"""The kernels that look at a line's client: whether the owner ignores it, whether it is a proxy, and its traits."""

from streamgen.arrays import Array
from streamgen.compiled import inlined, kernel
from streamgen.machine import unsigned
from streamgen.parsing.addresses import INSIDE, NO_ADDRESS, OUTSIDE, last_hop, standing
from streamgen.parsing.fields import CLIENT, COLON, COUNTRY, DOT, FORWARDED, NINE, USER
from streamgen.parsing.values import NAMED_VISITOR, QUIRKS
from streamgen.records import hits, traits
from streamgen.searching import find, hash_bytes

_VIEWS_CHECKED = 128  # in each batch
_IPV6_GROUPS = 3  # a /48
_MOST_DIGITS = 3  # in a part of an IPv4 address
_LETTER_BITS, _UNKNOWN_COUNTRY = 31, traits.country_code("XX")  # as Cloudflare has it
_NETWORK_SHIFT, _NETWORK_MASK = traits.NETWORK
_LOT_SHIFT, _LOT_MASK = traits.LOT
_COUNTRY_SHIFT = traits.COUNTRY.shift


@kernel
def leave_out(text: Array, spans: Array, outcomes: Array, networks: Array, agent_of: Array, ignored: int) -> None:
    """Gives the lines from these networks the judgement of an agent that is ignored."""
    for row in range(len(outcomes)):
        start, end = int(spans[row, CLIENT, 0]), int(spans[row, CLIENT, 1])
        if outcomes[row] < hits.CLOCK and start >= 0 and standing(text, start, end, networks) == INSIDE:
            agent_of[row] = ignored


@inlined
def _network(text: Array, start: int, end: int) -> int:
    """A hash of an address's /24 or /48, or of all but the first label of a host's name."""
    stop = find(text, start, end, DOT, COLON)
    if stop == end:
        return hash_bytes(text, start, end, 0)
    if text[stop] == COLON:
        for _ in range(_IPV6_GROUPS - 1):
            stop = find(text, min(stop + 1, end), end, COLON, COLON)
    elif text[end - 1] > NINE:
        start, stop = stop, end
    else:
        stop = end - 1
        for _ in range(_MOST_DIGITS):  # with no branch to mispredict
            stop -= text[unsigned(stop)] != DOT
        while text[unsigned(stop)] != DOT:
            stop -= 1
    return hash_bytes(text, start, stop, 0)


@inlined
def _is_disbelieved(text: Array, spans: Array, row: int, networks: Array) -> bool:
    """Whether the line's client says that it forwards for a visitor, and was not believed."""
    start, stop = int(spans[row, FORWARDED, 0]), int(spans[row, FORWARDED, 1])
    if stop <= start:
        return False
    client = _network(text, int(spans[row, CLIENT, 0]), int(spans[row, CLIENT, 1]))
    first_hop = NO_ADDRESS
    while stop > start:
        hop_start, hop_end, first_hop, stop = last_hop(text, start, stop, networks)
        # A server that has put the visitor in the client's place still logs the chain. It may blank the last part.
        if first_hop != NO_ADDRESS and _network(text, hop_start, hop_end) == client:
            return False
    return first_hop == OUTSIDE


@kernel
def count_proxies(
    text: Array, spans: Array, columns: Array, outcomes: Array, start: int, stop: int, networks: Array
) -> tuple[int, int, int]:
    """Of the last page views: those whose client seems to be a proxy, all that go by address, and the rest."""
    proxies = addresses = named = 0
    for row in range(stop - 1, start - 1, -1):
        if addresses + named == _VIEWS_CHECKED:
            break
        if outcomes[row] != hits.VIEW:
            continue
        if columns[QUIRKS, row] & NAMED_VISITOR:
            named += 1
            continue
        first, end = int(spans[row, CLIENT, 0]), int(spans[row, CLIENT, 1])
        is_known_proxy = end - first < 2 or standing(text, first, end, networks) == INSIDE
        proxies += is_known_proxy or _is_disbelieved(text, spans, row, networks)
        addresses += 1
    return proxies, addresses, named


@inlined
def _logged_country(text: Array, start: int, end: int) -> int:
    if end - start != 2 or text[start] <= NINE or text[start + 1] <= NINE:
        return 0
    code = int((text[start] & _LETTER_BITS) << 5 | text[start + 1] & _LETTER_BITS)
    return 0 if code == _UNKNOWN_COUNTRY else code


@inlined
def client_traits(text: Array, spans: Array, row: int, is_named: bool, browser: int, looked_up_country: int) -> int:
    """Its network, lot and country, packed as in `records.traits`."""
    network = _network(text, max(int(spans[row, CLIENT, 0]), 0), max(int(spans[row, CLIENT, 1]), 0))
    country = _logged_country(text, int(spans[row, COUNTRY, 0]), int(spans[row, COUNTRY, 1])) or looked_up_country
    role = USER if is_named else CLIENT
    lot = hash_bytes(text, max(int(spans[row, role, 0]), 0), max(int(spans[row, role, 1]), 0), browser) & _LOT_MASK
    return (network & _NETWORK_MASK) << _NETWORK_SHIFT | lot << _LOT_SHIFT | country << _COUNTRY_SHIFT

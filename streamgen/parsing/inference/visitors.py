"""Finds the columns that say who asked. The peer's address is the one that no visitor can choose."""

import re

from streamgen.parsing.inference.casting import Casting
from streamgen.parsing.inference.clues import HEADERS
from streamgen.parsing.inference.columns import MOST, Column
from streamgen.parsing.likeness import IPV4, is_backend, is_private, linking_host
from streamgen.parsing.names import visitor_names

_FEW_LINES = 16  # may show only two visitors


def find_addresses(casting: Casting) -> bool:
    _find_named(casting, "cloudflare")
    _find_named(casting, "forwarded")

    def could_be_peer(column: Column) -> bool:
        if re.search(HEADERS, column.key) or column.is_named_for("forwarded") or column.fullness < MOST:
            return False
        least = 0 if _starts_common_format(casting, column) else MOST  # a server may log most clients by name
        return column.share("address") > least

    def merit(column: Column) -> float:
        is_plain = not column.is_quoted and column.fullness == 1 and not _has_lists(column)
        varies = column.variety > (1 if len(column.values) < _FEW_LINES else 2)
        is_server = all(map(is_backend, column.filled)) and column.variety <= 2
        return 3 * _starts_common_format(casting, column) + is_plain + varies / 2 - is_server

    peer = casting.choose("client", could_be_peer, merit, lambda column: not _is_inside(column))
    if peer and "forwarded" not in casting.roles:
        _find_forwarded(casting, peer)
    if (peer := casting.roles.get("client")) and _has_ports(peer):
        casting.variables[peer] = "$remote_addr:$remote_port"
    return not {"client", "forwarded", "cloudflare"}.isdisjoint(casting.roles)


def _find_named(casting: Casting, role: str) -> None:
    casting.choose(
        role,
        lambda column: column.is_named_for(role) and (not column.filled or column.share("address") > 0),
        lambda column: column.is_called("forward|xff") * bool(column.filled) + column.fullness,
    )


def _find_forwarded(casting: Casting, peer: Column) -> None:
    def fits(column: Column) -> bool:
        if column.share("address") <= MOST or all(map(is_backend, column.filled)):
            return False
        if _is_before_time(casting, column) and column.fullness < 0.5:  # the user's name, which a visitor can choose
            return False
        if _is_inside(column):  # an intranet's visitors, or else servers
            return column.variety > max(peer.variety, 2)
        is_servers_own = column.variety == 1 and column.fullness == 1 and peer.variety > 1 and not _is_inside(peer)
        return not is_servers_own

    def merit(column: Column) -> float:
        return _has_lists(column) + (column.variety > 1) + column.is_quoted / 2

    if casting.choose("forwarded", fits, merit, fits) or peer.key or _is_inside(peer):
        return
    # A private address beside it may be the real peer. Taken as that, it reads the same until a line comes directly.
    inner = (column for column in casting.free("client") if column.is_mostly("address") and _is_inside(column))
    if proxy := next((column for column in inner if not any(map(is_backend, column.filled))), None):
        casting.give("client", proxy)
        casting.give("forwarded", peer)


def find_user(casting: Casting, visitor_field: str) -> None:
    starts = (column for column in casting.roles.values() if _starts_common_format(casting, column))
    user = next((casting.at(column.place + 2) for column in starts if column.share("address")), None)
    referrer = casting.roles.get("referrer")
    is_a_site = user and referrer and not set(user.filled).isdisjoint(map(linking_host, referrer.filled))
    if user and user not in casting.variables and not is_a_site:
        casting.variables[user] = "$remote_user"  # which may look like a host
    names = [name.lower() for name in visitor_names(visitor_field)]
    for column in casting.columns:
        if column not in casting.variables and column.key.lower() in names and re.fullmatch(r"\w+", names[0]):
            casting.variables[column] = f"${names[0]}"


def _starts_common_format(casting: Casting, column: Column) -> bool:
    time = casting.roles.get("time")
    if not time or not time.is_bracketed or time.place != column.place + 3:
        return False
    return not any(
        other and other.is_mostly("address") for other in map(casting.at, (column.place + 1, column.place + 2))
    )


def _is_before_time(casting: Casting, column: Column) -> bool:
    time = casting.roles.get("time")
    return time is not None and time.is_bracketed and time.place == column.place + 1 and not column.is_quoted


def _is_inside(column: Column) -> bool:
    return all(is_private(hop.strip()) for value in column.filled for hop in value.split(","))


def _has_lists(column: Column) -> bool:
    return any("," in value for value in column.filled)


def _has_ports(column: Column) -> bool:
    """Only IPv4 addresses show it."""
    dotted = [value for value in column.filled if "." in value]
    return bool(dotted) and all(re.fullmatch(rf"(?i:::ffff:)?{IPV4}:\d+", value) for value in dotted)

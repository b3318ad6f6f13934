"""What a file's forwarded addresses show about the proxies in front of its server.

A load balancer may add its own public address to every chain. That hop is the same for everyone, so it is no visitor.
Only chains that a trusted peer handed on are evidence, and only the file's first distinct ones: a visitor who sends
many chains of their own making cannot push out those of the others.
"""

import ipaddress
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import blake2b

from streamgen.arrays import Array
from streamgen.parsing import fields
from streamgen.parsing.likeness import FORWARDED_FOR, IPV4, NEXT_HOP
from streamgen.parsing.lines import Lines

_EVIDENCE = 64  # distinct chains
_MAX_HOPS = 8
_FEWEST_BEHIND = 3  # distinct addresses behind a proxy
_MOST_SIDE_BY_SIDE = 2  # proxies at one place in the chain: a balancer's IPv4 and IPv6 addresses
_EVERYONE = 0.95

Chain = tuple[str, ...]


@dataclass
class Hops:
    proxy_keys: set[str] = field(default_factory=set)  # keyed hashes, which may be saved
    proxies: frozenset[str] = frozenset()  # their addresses, as far as lines have shown them
    is_behind_cloudflare: bool = True  # until most chains have come without its header
    chains: dict[Chain, bool] = field(default_factory=dict)  # with whether Cloudflare's header came too

    @property
    def has_seen_enough(self) -> bool:
        return len(self.chains) >= _EVIDENCE

    def learn(self, forwarded: list[tuple[str, bool]], is_trusted: Callable[[str], bool], secret: int) -> bool:
        """Takes lines' forwarded addresses, each with whether it had Cloudflare's header. True if lines read anew."""
        known = len(self.chains)
        for text, has_header in forwarded:
            chain = tuple(hop for hop in _addresses(text) if not is_trusted(hop))
            if chain and not self.has_seen_enough:
                self.chains.setdefault(chain, has_header)
        if len(self.chains) == known:
            return False
        before = self.proxies, self.is_behind_cloudflare
        chains = list(self.chains)
        saved = {hop for chain in chains for hop in chain if _key(hop, secret) in self.proxy_keys}
        through_saved = sum(chain[-1] in saved for chain in chains)
        if len(chains) >= 2 * _FEWEST_BEHIND and 2 * through_saved < len(chains):  # they were no proxies after all
            saved, self.proxy_keys = set(), set()
        self.proxies = frozenset(_shared_hops(chains) | saved)
        self.proxy_keys = self.proxy_keys | {_key(hop, secret) for hop in self.proxies}
        if len(chains) >= _FEWEST_BEHIND:
            self.is_behind_cloudflare = 2 * sum(self.chains.values()) >= len(chains)
        return before != (self.proxies, self.is_behind_cloudflare)


def believed_chains(lines: Lines, rows: Array) -> list[tuple[str, bool]]:
    """The distinct chains of the rows whose client came from a header, each with whether Cloudflare's was there."""
    client, chain, named = (lines.spans[rows, role] for role in (fields.CLIENT, fields.FORWARDED, fields.CLOUDFLARE))
    has_header = named[:, 1] - named[:, 0] > 1
    is_from_chain = (chain[:, 0] >= 0) & (chain[:, 0] <= client[:, 0]) & (client[:, 1] <= chain[:, 1])
    believed = is_from_chain | (has_header & (client[:, 0] == named[:, 0]))
    chains = (text or "" for text in lines.texts(rows[believed], fields.FORWARDED))
    return list(dict.fromkeys(zip(chains, has_header[believed].tolist(), strict=True)))


def _key(address: str, secret: int) -> str:
    return blake2b(f"{secret} {address}".encode(), digest_size=8).hexdigest()


def _addresses(text: str) -> Chain:
    """The hops that stand to the right of anything that is no address."""
    hops: list[str] = []
    for element in reversed(re.split(NEXT_HOP, text)[-_MAX_HOPS:]):
        hop = named[1] if (named := re.search(FORWARDED_FOR, element)) else element
        with_port = re.fullmatch(rf"({IPV4}):\d+|\[(.*)\](?::\d+)?", hop)
        try:
            hops.append(str(ipaddress.ip_address((with_port[1] or with_port[2]) if with_port else hop)))
        except ValueError:
            break
    return tuple(reversed(hops))


def _shared_hops(chains: list[Chain]) -> set[str]:
    """The last hops, if they are the same for everyone, and so on leftwards."""
    behind = Counter(chain[-1] for chain in chains if len(chain) > 1)
    shared = {hop for hop, count in behind.items() if count >= _FEWEST_BEHIND}
    through = [chain[:-1] for chain in chains if chain[-1] in shared and len(chain) > 1]
    if not 0 < len(shared) <= _MOST_SIDE_BY_SIDE or len(through) < _EVERYONE * len(chains):
        return set()
    return shared | _shared_hops(through)

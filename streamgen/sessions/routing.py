"""Gives each trail its site.

Where the log names no host, the referrers of a trail's style sheets do. A trail without those goes to the site that is
known to have its first page. That knowledge grows with each sweep, so only here can a batch's bounds change a result.
"""

import msgspec
import numpy as np

from streamgen.arrays import Array, factorized
from streamgen.compiled import kernel
from streamgen.machine import assume, prefetch
from streamgen.pages.sites import HOME_SITE, OTHER_SITES, site_id, site_key
from streamgen.prefetching import AHEAD, coming
from streamgen.records import flags
from streamgen.records.hits import HIT_BYTES, HIT_WIDTH, Hits
from streamgen.records.names import NameLookup
from streamgen.records.trails import Trails
from streamgen.sessions.counts import Counts
from streamgen.sessions.referrers import ROOT
from streamgen.settings import Settings

_HOME = site_id(HOME_SITE)
_MAX_ENTRY_PAGES, _MAX_REFERRING_SITES = 20_000, 50
_FEWEST_TRAILS = 10  # that make a site of a referrer
_MUCH_RARER = 4  # times; an entry page is a domain's own if it is so much rarer on the home site
_FLAGS, _NAME, _SOURCE, _HOST, _REFERRER = (
    column.index for column in (Hits.flags, Hits.name, Hits.source, Hits.host, Hits.referrer)
)


@kernel
def _find_hosts(offsets: Array, hits: Array, hosts: Array, entries: Array) -> None:
    """`entries` gets the first page of each trail whose host is not logged."""
    assume(hits.shape[1] == HIT_WIDTH)
    for trail in range(len(offsets) - 1):
        first, host, entry = offsets[trail], 0, 0
        assume(first >= 0)
        prefetch(hits, coming(offsets, trail, AHEAD), HIT_BYTES)
        for row in range(first, offsets[trail + 1]):
            if hits[row, _FLAGS] & flags.HOST_IS_LOGGED:
                host, entry = hits[row, _HOST], 0
                break
            is_style = hits[row, _NAME] == 0 and hits[row, _FLAGS] & flags.LOADS_STYLE != 0
            follows = row > first and ROOT != hits[row, _REFERRER] == hits[row - 1, _NAME] != 0
            host = host or hits[row, _HOST] or (hits[row, _SOURCE] if is_style or follows else 0)
            entry = entry or hits[row, _NAME]
            if host != 0 and entry != 0:
                break
        hosts[trail], entries[trail] = host, entry


class Router(msgspec.Struct):
    names: dict[int, str] = msgspec.field(
        default_factory=lambda: {site_id(name): name for name in (HOME_SITE, OTHER_SITES)}
    )
    entry_pages: dict[int, Counts] = msgspec.field(default_factory=dict)  # by site, where only referrers name it

    def copy(self) -> "Router":
        return Router(dict(self.names), dict(self.entry_pages))

    def routed(self, trails: Trails, names: NameLookup, settings: Settings) -> Trails:
        if not settings.home or not len(trails):
            return trails
        hosts, entries = np.empty((2, len(trails)), np.int64)
        _find_hosts(trails.offsets, trails.hits.rows, hosts, entries)
        ids, index = factorized(hosts)
        keys = [site_key(names([host])[0], settings) if host else HOME_SITE for host in ids.tolist()]
        self.names.update(zip(own_ids := list(map(site_id, keys)), keys, strict=True))
        sites = np.array(own_ids, np.int64)[index]
        if len(unlogged := np.flatnonzero(entries)):
            sites[unlogged] = self._by_referrers(sites[unlogged], entries[unlogged], hosts[unlogged] != 0)
        return msgspec.structs.replace(trails, site=sites)

    def _by_referrers(self, sites: Array, entries: Array, is_named: Array) -> Array:
        ids, trails = np.unique(sites[is_named], return_counts=True)
        for site in ids[np.argsort(-trails)[:_MAX_REFERRING_SITES]].tolist():
            own = entries[is_named & (sites == site)]
            new = Counts.listed(own, np.ones((len(own), 1)))
            self.entry_pages[site] = self.entry_pages.get(site, Counts.empty(1)).updated(new, 1.0, _MAX_ENTRY_PAGES)
        for site in sorted(self.entry_pages, key=lambda site: -len(self.entry_pages[site]))[_MAX_REFERRING_SITES:]:
            del self.entry_pages[site]
        home = self.entry_pages.get(_HOME, Counts.empty(1))
        others = [site for site, pages in self.entry_pages.items() if site != _HOME and _is_apart(pages, home)]
        sites = np.where(np.isin(sites, others), sites, _HOME)
        if others:
            votes = [pages.of(entries[~is_named])[:, 0] for pages in (home, *map(self.entry_pages.__getitem__, others))]
            sites[~is_named] = np.array([_HOME, *others])[np.argmax(votes, axis=0)]
        return sites

    def forget_all_but(self, sites: set[int]) -> None:
        self.names = Router().names | {site: self.names[site] for site in sites}


def _is_apart(pages: Counts, home: Counts) -> bool:
    """Whether a domain has pages of its own. An old name of the site, or a translating proxy, has the home's."""
    keys, counts = pages.items()
    keys, counts = keys[keys != ROOT], counts[keys != ROOT, 0]
    at_home = home.of(keys)[:, 0] / max(home.items()[1].sum(), 1)
    is_shared = _MUCH_RARER * at_home > (counts - 1) / max(counts.sum(), 1)
    return bool(counts.sum() >= _FEWEST_TRAILS and counts @ is_shared < counts.sum() / 2)

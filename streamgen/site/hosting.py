"""Lets every site name the pages of its main host by their bare paths.

The parser does that only for the home host, so that no two sites' pages share an id. The others' have a host in front.
"""

from collections import Counter
from dataclasses import dataclass

import msgspec
import numpy as np

from streamgen.arrays import largest
from streamgen.records.names import NameLookup
from streamgen.records.sessions import Sessions
from streamgen.settings import Settings

_ENTRIES_ASKED, _USUAL_PAGES = 200, 500


def main_host(sessions: Sessions, names: NameLookup) -> str:
    """The one at which most sessions enter, or nothing if the log names no host."""
    hosts = Counter(page.partition("/")[0] for page in names(sessions.entries[:_ENTRIES_ASKED].tolist()))
    return max(sorted(hosts), key=hosts.__getitem__, default="")


def usual_pages(sessions: Sessions, names: NameLookup) -> list[str]:
    """Those by which the site would be known again. None if its views are spread too thinly for that."""
    ids, views = np.unique(sessions.views.names, return_counts=True)
    commonest = largest(views, _USUAL_PAGES)
    return names(ids[commonest].tolist()) if 2 * views[commonest].sum() > views.sum() else []


@dataclass(frozen=True)
class _WithoutHost:
    names: NameLookup
    host: str  # with a slash

    def __call__(self, ids: list[int]) -> list[str]:
        host, size = self.host, len(self.host) - 1
        return [name[size:] if name.startswith(host) else name.replace(" " + host, " /", 1) for name in self.names(ids)]


def local_names(names: NameLookup, host: str) -> NameLookup:
    """Of pages and of actions. An empty host is the home site's."""
    return _WithoutHost(names, host + "/") if host else names


def local_settings(settings: Settings, host: str) -> Settings:
    return msgspec.structs.replace(settings, home=host) if host else settings

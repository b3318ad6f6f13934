"""Where lines were sent, and which host is the home.

The home's pages are named by their bare paths, which lets a log without hosts share them.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from streamgen.arrays import Array
from streamgen.pages.kinds import STYLE_SCRIPT
from streamgen.pages.naming import host_name, split_target
from streamgen.pages.sites import UNNAMED_SITE
from streamgen.parsing import fields, values
from streamgen.parsing.judging import Address, TargetJudge, address_of
from streamgen.parsing.lines import Lines
from streamgen.records import flags, hits

_LINES_CHECKED = 200
_WORTH_INHERITING = 500  # lines that named no host
_FEWEST_TO_TELL = 20  # requests for pages
_LEAST_KNOWN = 0.1  # of a host's requests must be for known pages


def addresses_in(lines: Lines, rows: Array) -> list[Address]:
    targets = [target or "" for target in lines.texts(rows, fields.TARGET)]
    in_target = (lines.values[values.QUIRKS, rows] & fields.HOST_IN_TARGET != 0).tolist()
    hosts = [lines.host] * len(rows) if lines.host else lines.texts(rows, fields.HOST)
    return list(map(address_of, hosts, targets, lines.texts(rows, fields.QUERY), in_target))


class HomeFinder:
    """The home is the host that answers most.

    But it inherits what was learned while no line named a host. So where there is such a past, its pages decide.
    """

    def __init__(self, pages_at_home: frozenset[str]) -> None:
        self._known_pages = pages_at_home
        self._lines_without_hosts = 0
        self._requests: list[tuple[str, str]] = []  # hosts and pages, while the home is in doubt

    def in_lines(self, lines: Lines, judge: TargetJudge, pages_so_far: Iterable[str]) -> str:
        """Nothing if they do not show it."""
        rows = np.arange(0, len(lines), max(len(lines) // _LINES_CHECKED, 1))
        rows = rows[(lines.outcomes[rows] == hits.VIEW) & (lines.values[values.CODE, rows] < 400)]
        in_target = lines.values[values.QUIRKS, rows] & fields.HOST_IN_TARGET != 0
        has_field = lines.host or in_target.any() or lines.has_field(rows, fields.HOST)
        asked = addresses_in(lines, rows) if has_field else []
        if not any(address.host for address in asked):
            self._lines_without_hosts += len(lines)
            return _commonest(_hosts_of_assets(lines, rows, judge))
        if self._lines_without_hosts >= _WORTH_INHERITING:
            self._known_pages, self._lines_without_hosts = self._known_pages.union(pages_so_far), 0
        return self.choose(asked, judge)

    def choose(self, asked: Iterable[Address], judge: TargetJudge) -> str:
        """Nothing while too few requests have come to tell. It remembers those."""
        asked = [address for address in asked if address.host and judge.wants(address.host)]
        if not self._known_pages:
            return _commonest(address.host for address in asked)
        named = ((address.host, judge.judge(Address("", address.path, address.query)).page) for address in asked)
        self._requests += [(host, page) for host, page in named if page not in ("", "/")]
        hosts = [host for host, _ in self._requests]
        hosts_of_known = [host for host, page in self._requests if page in self._known_pages]
        likeliest = _commonest(hosts_of_known)
        if hosts_of_known.count(likeliest) > _LEAST_KNOWN * hosts.count(likeliest):
            return likeliest
        if len(self._requests) < _FEWEST_TO_TELL:
            return ""
        # A news site has new pages every day. Only if even the folders are new, the known pages are another site's.
        folders = set(map(_top_folder, self._known_pages))
        return _commonest(host for host, page in self._requests if _top_folder(page) in folders) or UNNAMED_SITE


def _top_folder(page: str) -> str:
    """Empty for a page at the top."""
    return page[: page.find("/", 1) + 1]


def _asks_for_style(address: Address, judge: TargetJudge) -> bool:
    return bool(judge.judge(address).signals & flags.LOADS_STYLE or STYLE_SCRIPT.search(address.path))


def _hosts_of_assets(lines: Lines, rows: Array, judge: TargetJudge) -> Iterable[str]:
    """In a log that names no host, the pages that load its style sheets and scripts do. Others borrow its images."""
    rows = rows[lines.values[values.REFERRER_KEY, rows] != 0]
    asked = zip(addresses_in(lines, rows), lines.texts(rows, fields.REFERRER), strict=True)
    referrers = (url or "" for address, url in asked if _asks_for_style(address, judge))
    return filter(None, (host_name(split_target(url.replace("\\/", "/"))[0]) for url in referrers))


def _commonest(hosts: Iterable[str]) -> str:
    counts = Counter(hosts)
    return max(counts, key=counts.__getitem__, default="")

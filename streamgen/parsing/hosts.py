"""Where lines were sent, and which host is the home.

The home's pages are named by their bare paths, which lets a log without hosts share them.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from streamgen.arrays import Array
from streamgen.pages.naming import host_name, split_target
from streamgen.pages.sites import UNNAMED_SITE
from streamgen.parsing import fields, values
from streamgen.parsing.judging import Address, TargetJudge, address_of
from streamgen.parsing.lines import Lines
from streamgen.records import flags, hits

_LINES_CHECKED, _LINES_OF_A_PAST = 200, 500
_FEWEST_TO_TELL, _LEAST_KNOWN = 20, 0.1  # page requests; and the part of them that an heir has for known pages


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
        self._strangers = 0  # requests for pages that are not known

    def in_lines(self, lines: Lines, judge: TargetJudge, pages_so_far: Iterable[str]) -> str:
        """Nothing if they do not show it."""
        rows = np.arange(0, len(lines), max(len(lines) // _LINES_CHECKED, 1))
        rows = rows[(lines.outcomes[rows] == hits.VIEW) & (lines.values[values.CODE, rows] < 400)]
        in_target = lines.values[values.QUIRKS, rows] & fields.HOST_IN_TARGET != 0
        if not lines.host and not in_target.any() and not lines.has_field(rows, fields.HOST):
            self._lines_without_hosts += len(lines)
            return _commonest(_hosts_of_assets(lines, rows, judge))
        if self._lines_without_hosts >= _LINES_OF_A_PAST:
            self._known_pages, self._lines_without_hosts = self._known_pages.union(pages_so_far), 0
        return self.among(addresses_in(lines, rows), judge)

    def among(self, asked: Iterable[Address], judge: TargetJudge) -> str:
        """If no host has the known pages, they stay a site of their own. Nothing while that is unsure."""
        asked = [address for address in asked if address.host and judge.wants(address.host)]
        if not self._known_pages:
            return _commonest(address.host for address in asked)
        pages = [(address.host, judge.judge(Address("", address.path, address.query)).page) for address in asked]
        pages = [(host, page) for host, page in pages if page not in ("", "/")]
        hosts_of_known = [host for host, page in pages if page in self._known_pages]
        heir = _commonest(hosts_of_known)
        if hosts_of_known.count(heir) > _LEAST_KNOWN * sum(host == heir for host, _ in pages):
            return heir
        self._strangers += len(pages)
        return UNNAMED_SITE if self._strangers >= _FEWEST_TO_TELL else ""


def _hosts_of_assets(lines: Lines, rows: Array, judge: TargetJudge) -> Iterable[str]:
    """In a log that names no host, the pages that load its style sheets and scripts do. Others borrow its images."""
    rows = rows[lines.values[values.REFERRER_KEY, rows] != 0]
    asked = zip(addresses_in(lines, rows), lines.texts(rows, fields.REFERRER), strict=True)
    referrers = (url or "" for address, url in asked if judge.judge(address).signals & flags.LOADS_STYLE)
    return filter(None, (host_name(split_target(url.replace("\\/", "/"))[0]) for url in referrers))


def _commonest(hosts: Iterable[str]) -> str:
    counts = Counter(hosts)
    return max(counts, key=counts.__getitem__, default="")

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

_LINES_CHECKED = 200
_FEWEST_TO_TELL, _LEAST_KNOWN = 20, 0.1  # page requests; and the part of them that an heir has for known pages


def addresses_in(lines: Lines, rows: Array) -> list[Address]:
    targets = [target or "" for target in lines.texts(rows, fields.TARGET)]
    in_target = (lines.values[values.QUIRKS, rows] & fields.HOST_IN_TARGET != 0).tolist()
    hosts = [lines.host] * len(rows) if lines.host else lines.texts(rows, fields.HOST)
    return list(map(address_of, hosts, targets, lines.texts(rows, fields.QUERY), in_target))


def home_of(lines: Lines, judge: TargetJudge, known_pages: frozenset[str]) -> str:
    """The host that answers most, or nothing if the lines name none.

    The home inherits what was learned while no line named a host. So if pages are known, they decide.
    """
    rows = np.arange(0, len(lines), max(len(lines) // _LINES_CHECKED, 1))
    rows = rows[(lines.outcomes[rows] == hits.VIEW) & (lines.values[values.CODE, rows] < 400)]
    in_target = lines.values[values.QUIRKS, rows] & fields.HOST_IN_TARGET != 0
    if not lines.host and not in_target.any() and not lines.has_field(rows, fields.HOST):
        return _commonest(_hosts_of_assets(lines, rows, judge))
    asked = [address for address in addresses_in(lines, rows) if address.host and judge.wants(address.host)]
    heir = _heir(asked, judge, known_pages) if known_pages else ""
    return heir or _commonest(address.host for address in asked)


def _heir(asked: list[Address], judge: TargetJudge, known_pages: frozenset[str]) -> str:
    """The host that has the known pages. If none has, they stay a site of their own. Nothing if that is unsure."""
    pages = [(address.host, judge.judge(Address("", address.path, address.query)).page) for address in asked]
    pages = [(host, page) for host, page in pages if page not in ("", "/")]
    hosts_of_known = [host for host, page in pages if page in known_pages]
    heir = _commonest(hosts_of_known)
    if hosts_of_known.count(heir) > _LEAST_KNOWN * sum(host == heir for host, _ in pages):
        return heir
    return UNNAMED_SITE if len(pages) >= _FEWEST_TO_TELL else ""


def _hosts_of_assets(lines: Lines, rows: Array, judge: TargetJudge) -> Iterable[str]:
    """In a log that names no host, the pages that load its style sheets and scripts do. Others borrow its images."""
    rows = rows[lines.values[values.REFERRER_KEY, rows] != 0]
    asked = zip(addresses_in(lines, rows), lines.texts(rows, fields.REFERRER), strict=True)
    referrers = (url or "" for address, url in asked if judge.judge(address).signals & flags.LOADS_STYLE)
    return filter(None, (host_name(split_target(url.replace("\\/", "/"))[0]) for url in referrers))


def _commonest(hosts: Iterable[str]) -> str:
    counts = Counter(hosts)
    return max(counts, key=counts.__getitem__, default="")

"""Hits: the rows that sessions are cut from.

A hit is a request for what may be a page, or for a page's data; an action; or a signal: another request that only
says something about its visitor or the page that they are on, such as an asset. A signal has no name.
"""

from dataclasses import dataclass, field

from streamgen.arrays import Array
from streamgen.records.columns import Column, Table
from streamgen.records.crawls import Requests

LATE_SALT = 0x3C6EF372FE94F82A  # keeps late hits out of sessions that may have closed already
NO_TIME = -(2**62)
END_OF_TIME = 2**62

# What became of a line.
OUTCOMES = ("page", "asset", "bot", "status", "method", "service", "filter", "clock", "header", "malformed")
VIEW, ASSET, BOT, STATUS, METHOD, SERVICE, FILTER, CLOCK, HEADER, MALFORMED = range(len(OUTCOMES))


class Hits(Table):
    visitor = Column(0)
    time = Column(1)
    due = Column(2)  # the time or, for a line behind the watermark, the watermark when it came
    flags = Column(3)
    families = Column(4)  # two hashes of 32 bits: see `pages.kinds.families`
    traits = Column(5)  # see `records.traits`; a signal has none, unless it IS_NAMED
    # The rest are ids of names, or 0.
    name = Column(6)
    leads_to = Column(7)  # the page whose data it asks for
    referrer = Column(8)  # the referrer's page, as if it were on this site
    source = Column(9)  # and its host
    host = Column(10)  # that was asked, if the log or the page's assets say so
    tag = Column(11)  # see `pages.tags`
    client = Column(12)  # only where the user has asked for addresses

    def name_ids(self) -> Array:
        ids = self.rows[:, Hits.name.index :].ravel()
        named: Array = ids[ids != 0]
        return named


HIT_WIDTH = Hits.WIDTH  # for kernels, which cannot look into a class
HIT_BYTES = 8 * HIT_WIDTH


@dataclass
class Batch:
    """A run of lines of one log, over which its clock neither goes back nor leaps."""

    hits: Hits
    outcomes: Array  # lines for each of OUTCOMES
    # The name of each id in the hits. The parser adds to one table until it starts another.
    names: dict[int, str]
    begins: int = NO_TIME  # the log's clock at the first line
    ends: int = NO_TIME  # and after the last
    missing: Hits = field(default_factory=Hits.zeros)  # requests for pages, answered 404 or 410
    crawled: Requests = field(default_factory=Requests.zeros)  # by declared robots
    titles: dict[str, str] = field(default_factory=dict)  # of pages that are new, where a table gives them
    read_at: int = END_OF_TIME  # the machine's time, which tells a date in the future from a true one
    formats: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # for the user, on how the format was read
    is_from_iis: bool = False  # which ignores letter case
    first_unread: str = ""  # one of the first malformed lines, masked
    addresses: tuple[int, int] = (0, 0)  # of some page views: how many came from a proxy, of how many
    has_named_visitors: bool = False
    home: str = ""  # the host whose pages are named by their bare paths

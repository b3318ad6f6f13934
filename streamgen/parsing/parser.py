"""Chunks of a log in, batches of hits out."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address

import msgspec
import numpy as np

from streamgen.arrays import Array, factorized
from streamgen.pages.sites import host_of_file, site_id
from streamgen.parsing import fields, gathering, values
from streamgen.parsing.addresses import CDN_NETWORKS, PRIVATE_NETWORKS, network_table
from streamgen.parsing.agents import agent_id
from streamgen.parsing.clients import count_proxies
from streamgen.parsing.layouts import padded
from streamgen.parsing.likeness import unread_example
from streamgen.parsing.lines import MAX_LINES, Lines, Workspace
from streamgen.parsing.meanings import Interpreter, Meanings
from streamgen.parsing.recognition import Dialect, Recognizer
from streamgen.parsing.zones import in_utc
from streamgen.records import hits
from streamgen.records.crawls import Requests
from streamgen.records.hits import OUTCOMES, Batch, Hits
from streamgen.records.times import iso_times
from streamgen.sessions.dating import MORE, follow_clock
from streamgen.settings import Settings, seconds

_SKIPPED = np.array([None if outcome == hits.VIEW else name for outcome, name in enumerate(OUTCOMES)], object)
_UNREAD_LOOKED_AT = 32  # lines of a batch, for an example
_FIELDS_OF_IIS = ("sc-win32-status", "sc-substatus", "s-sitename")


@dataclass
class LineRun:
    """Lines over which the clock neither goes back nor leaps, and where a reader stands after them."""

    start: int
    stop: int
    begins: int
    ends: int
    size: int  # bytes of the chunk up to here
    directive: str


@dataclass
class Parsed:
    """A judged chunk. It is valid until the parser or the reader goes on to the next."""

    lines: Lines
    dialect: Dialect
    runs: list[LineRun]
    due: Array
    meanings: Meanings | None  # if the parser judges
    read_at: int

    @property
    def size(self) -> int:
        """The bytes of the chunk that its runs cover."""
        return self.runs[-1].size

    @property
    def stop(self) -> int:
        """The row at which its runs end."""
        return self.runs[-1].stop


class LineRead(msgspec.Struct, gc=False):
    """How a line was read, as `parse` shows it."""

    time: str | None = None
    client: str | None = None
    method: str | None = None
    url: str | None = None
    status: int | None = None
    agent: str | None = None
    page: str | None = None
    skipped: str | None = None


def _with_query(url: str | None, query: str | None) -> str | None:
    return f"{url}?{query.removeprefix('?')}" if url and query and "?" not in url else url


def new_secret() -> int:
    """The key of the hashes of visitors and lines. Kernels take it as a signed 64-bit number."""
    return secrets.randbits(63)


def as_logged(client: str, agent: str | None, settings: Settings) -> list[tuple[str, str | None]]:
    """The ways in which a log may have a visitor whom an application names so."""
    ways = [(client, agent)]
    with suppress(ValueError):
        address = ip_address(client)
        ways.append((str(getattr(address, "ipv4_mapped", None) or address), agent))  # Node has `::ffff:192.0.2.1`
    if settings.visitor_field:
        ways.append((client, None))
    return list(dict.fromkeys(ways))


def key_of_visitor(client: str, agent: str | None, site: str, secret: int) -> int:
    """The key that a log line with this client and agent gets on a site."""
    raw = client.encode(errors="replace")
    who = values.hash_client(padded(raw), len(raw), secret)
    return gathering.visitor_key(who, agent_id(agent), site_id(site))


class Parser:
    """Serves any number of files, from one thread. Only with `keep_clients` do hits name their client.

    With `only_dates` it judges no URL or agent, and so can give no batch.
    """

    def __init__(
        self, settings: Settings, secret: int, *, keep_clients: bool = False, only_dates: bool = False
    ) -> None:
        self._only_dates, self._secret = only_dates, secret
        self._lateness = int(seconds(settings.lateness))
        self._recognizer = Recognizer(settings, secret)
        self._interpreter = Interpreter(settings, keep_clients=keep_clients)
        self._workspace = Workspace()
        # Memory that is used again is not faulted in again.
        self._hits, self._crawled = (np.empty((MAX_LINES, kind.WIDTH), np.int64) for kind in (Hits, Requests))
        self._proxies = network_table([*PRIVATE_NETWORKS, *CDN_NETWORKS, *settings.trusted_proxy])

    @property
    def settings(self) -> Settings:
        """With the home host, once the lines have shown it."""
        return self._interpreter.settings

    @property
    def names(self) -> dict[int, str]:
        """The table that the next batch will have, unless the parser makes a fresh start first."""
        return self._interpreter.names

    @property
    def version(self) -> tuple[str, int]:
        """Changes with whatever it has met that can sway how it reads later lines."""
        return self.settings.home, self._recognizer.occasions

    def parse(self, chunk: bytes | memoryview, dialect: Dialect, clock: int, after: int, now: int) -> Parsed:
        """Reads a chunk of whole lines. Its runs stop short of lines that the clock cannot judge yet."""
        lines = self._workspace.load(chunk, more_follows=after == MORE)
        lines.host = host_of_file(dialect.path, self.settings)
        directives = self._recognizer.read(lines, dialect)
        if self.settings.timezone != "UTC":
            self._localize(lines, clock)
        meanings = None if self._only_dates else self._interpreter.interpret(lines)
        parsed = Parsed(lines, dialect, [], np.empty(len(lines), np.int64), meanings, now)
        times = lines.values[values.TIME, : len(lines)]
        start, again = 0, True
        while again:
            stop, begins, clock, again = follow_clock(
                times, lines.outcomes, parsed.due, start, clock, self._lateness, after, now
            )
            size = lines.bytes_before(stop)
            directive = next((text for row, text in reversed(directives) if row < stop), dialect.directive)
            if size:
                parsed.runs.append(LineRun(start, stop, begins, clock, size, directive))
            start = stop
        return parsed

    def batch(self, parsed: Parsed, run: LineRun) -> Batch:
        assert parsed.meanings
        lines = parsed.lines
        counts, others = np.zeros(len(OUTCOMES), np.int64), np.empty(run.stop - run.start, np.int64)
        targets, agents, referrers, clients, countries, actions, tags = parsed.meanings
        missing, listed = gathering.set_aside(
            *(run.start, run.stop, lines.values, lines.outcomes, *targets, *agents),
            *(counts, self._hits, self._crawled, others),
        )
        missing_pages, crawled = self._hits[:missing].copy(), self._crawled[: counts[hits.BOT]].copy()
        written = gathering.gather(
            *(others[:listed], lines.text, lines.spans, lines.values, lines.outcomes, parsed.due),
            *(*targets, *agents, *referrers, clients, countries, actions, tags),
            *(self._secret, gathering.no_recent_visitors(), self._hits),
        )
        batch = Batch(Hits(self._hits[:written].copy()), counts, self._interpreter.names, run.begins, run.ends)
        batch.missing, batch.crawled, batch.read_at = Hits(missing_pages), Requests(crawled), parsed.read_at
        batch.formats = tuple(dict.fromkeys(filter(None, parsed.dialect.forms.values())))
        batch.home, batch.notes = self.settings.home, tuple(parsed.dialect.notes)
        is_headless_iis = any(name.startswith("IIS") for name in batch.formats)
        batch.is_from_iis = is_headless_iis or any(field in run.directive for field in _FIELDS_OF_IIS)
        if counts[hits.MALFORMED]:
            unread = run.start + np.flatnonzero(lines.outcomes[run.start : run.stop] == hits.MALFORMED)
            batch.first_unread = unread_example(list(map(lines.raw, unread[:_UNREAD_LOOKED_AT])))
        proxies, addresses, named = count_proxies(
            lines.text, lines.spans, lines.values, lines.outcomes, run.start, run.stop, self._proxies
        )
        batch.addresses, batch.has_named_visitors = (proxies, addresses), named > 0
        return batch

    def described(self, parsed: Parsed, run: LineRun) -> list[LineRead]:
        assert parsed.meanings
        lines = parsed.lines
        outcomes = lines.outcomes[run.start : run.stop]
        rows = run.start + np.flatnonzero(outcomes <= hits.CLOCK)
        roles = fields.CLIENT, fields.METHOD, fields.TARGET, fields.QUERY, fields.AGENT
        clients, methods, urls, queries, agents = (lines.texts(rows, role) for role in roles)
        if any(queries):
            urls = list(map(_with_query, urls, queries))
        table, entries = parsed.meanings.targets
        ids, page_of = factorized(table[entries[rows], gathering.TARGET_PAGE] * (lines.outcomes[rows] == hits.VIEW))
        pages = np.array(list(map(self._interpreter.names.get, ids.tolist())), object)[page_of].tolist()
        times, codes = iso_times(lines.values[values.TIME, rows]), lines.values[values.CODE, rows].tolist()
        skipped = _SKIPPED[lines.outcomes[rows]].tolist()
        read = map(LineRead, times, clients, methods, urls, codes, agents, pages, skipped)
        if len(rows) == len(outcomes):
            return list(read)
        return [next(read) if own <= hits.CLOCK else LineRead(skipped=OUTCOMES[own]) for own in outcomes.tolist()]

    def _localize(self, lines: Lines, clock: int) -> None:
        times, quirks = lines.values[values.TIME, : len(lines)], lines.values[values.QUIRKS, : len(lines)]
        local = (lines.outcomes == hits.VIEW) & (quirks & (values.ZONELESS | fields.W3C) == values.ZONELESS)
        times[local] = in_utc(times[local], self.settings.zone, clock)

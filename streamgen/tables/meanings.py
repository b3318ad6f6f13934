"""What a table's pages, events and origins mean. Each distinct meaning is listed once, and clicks hold its place."""

import re
from collections.abc import Hashable
from ipaddress import ip_address, ip_network
from typing import Generic, NamedTuple, TypeVar

import msgspec
import numpy as np

from streamgen.arrays import Array
from streamgen.pages.channels import is_a_detour
from streamgen.pages.kinds import families
from streamgen.pages.masking import masked
from streamgen.pages.naming import host_name, name_id, noted_id, split_target
from streamgen.pages.sites import site_id, site_key
from streamgen.pages.steps import EVENT, Step
from streamgen.pages.tags import Tag
from streamgen.parsing.agents import device_of, is_declared_robot, is_ignored_agent
from streamgen.parsing.hosts import HomeFinder
from streamgen.parsing.judging import Address, TargetJudge, source_name
from streamgen.records import flags, hits
from streamgen.records.traits import DEVICES
from streamgen.settings import Settings
from streamgen.tables.roles import NO_ID, URL, plain
from streamgen.text import printable

Item = TypeVar("Item", bound=Hashable)

_VIEW_NAMES = (
    "page_view pv page view page_viewed viewed_page screen_view screen page_load view_page page_visit visit "
    "mp_web_page_view amplitude_page_viewed amplitude_screen_viewed"
)
_VIEWS = frozenset(map(plain, _VIEW_NAMES.split()))
_NAMED_BY_ACTION = ("struct", "event", "track")  # Snowplow's and Segment's kinds, whose names are in another column
_MOST_EVENTS = 10_000
_OK = 200
_OF_THE_URL = flags.REACHES_GOAL | flags.TURNS_PAGES | flags.SPELLINGS << flags.SPELLING_SHIFT
_LONGEST_TEXT, _LONGEST_SCHEME = 120, 20  # characters
_NOTHING = re.compile(r"\(.*\)|<.*>|none|null|nan|n/?a|direct|unknown|-", re.IGNORECASE)  # as in `(not set)`
_WITHHELD = ("<other>", "(data deleted)", "(other)")  # in GA4
_DEVICES = {"computer": "desktop", "pc": "desktop", "laptop": "desktop", "phone": "mobile", "smartphone": "mobile"}


class Listing(Generic[Item]):
    """Distinct items, each with its place in the order in which they came."""

    def __init__(self, *first: Item) -> None:
        self._places = {item: place for place, item in enumerate(first)}

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, item: Item) -> bool:
        return item in self._places

    def place(self, item: Item) -> int:
        return self._places.setdefault(item, len(self._places))

    @property
    def items(self) -> list[Item]:
        return list(self._places)


class Target(NamedTuple):
    outcome: int
    flags: int = 0
    families: int = 0
    page: int = 0
    host: int = 0
    tag: int = 0
    site: int = 0


class Origin(NamedTuple):
    flags: int = 0
    source: int = 0
    tag: int = 0


class Event(NamedTuple):
    name: int = 0  # of its action; a view has none
    flags: int = 0


class Meanings:
    """The first targets stand for the rows that are skipped: each outcome is at its own place."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.names: dict[int, str] = {}
        self.targets = Listing(*map(Target, range(len(hits.OUTCOMES))))
        self.origins, self.events, self.clients = Listing(Origin()), Listing(Event()), Listing(0)
        self.has_named_views = False  # some event has a known name for a page view
        self.rows_of_events = np.zeros(1, np.int64)
        self._judge_of_requests = TargetJudge(settings)
        self._judge_of_views = TargetJudge(msgspec.structs.replace(settings, page=("*",)))
        self._goals = list(map(Step.of, settings.goal))
        self._ignored_clients = [ip_network(network, strict=False) for network in settings.ignore_client]

    def _named(self, name: str) -> int:
        return noted_id(name, self.names)

    def view(self, query: str, host: str, *parts: str) -> int:
        return self._target(self._judge_of_views, address_of(host, *parts, query=query))

    def request(self, query: str, host: str, *parts: str) -> int:
        """Of a table that has assets too."""
        return self._target(self._judge_of_requests, address_of(host, *parts, query=query))

    def _target(self, judge: TargetJudge, address: Address) -> int:
        if not address.path:
            return hits.MALFORMED
        if not judge.wants(address.host):
            return hits.FILTER
        judged = judge.judge(address)
        outcome, page, host = judged.outcome, judged.page, judged.host
        signals = judged.signals & _OF_THE_URL
        # A table's views were reported by a script, which says as much for a browser as its assets would.
        signals |= flags.IS_NAVIGATION | flags.READS_CONTENT | flags.RUNS_SCRIPTS
        signals |= flags.HOST_IS_LOGGED if host else 0
        tag = Tag.in_query(address.query).name if address.query else ""
        site = site_id(site_key(host, self.settings))
        target = Target(outcome, signals, families(page), self._named(page), self._named(host), self._named(tag), site)
        return self.targets.place(target)

    def event(self, name: str, action: str) -> int:
        name = action if action and name in _NAMED_BY_ACTION else name
        if not name or is_named_as_a_view(name):
            self.has_named_views |= bool(name)
            return 0
        name = f"{EVENT} {tidy_text(name)}"
        if self._has_no_room_for(name):
            name = f"{EVENT} (other)"
        is_goal = any(goal.takes_action(name, lambda _: False) for goal in self._goals)
        return self.events.place(Event(self._named(name), flags.IS_ACTION | flags.REACHES_GOAL * is_goal))

    def action(self, method: str, status: str, host: str, *parts: str) -> int:
        """Of a request such as `POST /order 303`. It is 0 for one that changes nothing."""
        code = int(status[:3]) if status[:3].isdecimal() else _OK
        name = self._judge_of_requests.action(method, code, address_of(host, *parts))
        if not name or self._has_no_room_for(name):
            return 0
        signals = flags.IS_ACTION | self._judge_of_requests.action_signals(name) & flags.REACHES_GOAL
        return self.events.place(Event(self._named(name), signals))

    def _has_no_room_for(self, event: str) -> bool:
        return len(self.events) > _MOST_EVENTS and name_id(event) not in self.names

    def count_events(self, places: Array) -> None:
        rows = np.bincount(places, minlength=len(self.events))
        rows[: len(self.rows_of_events)] += self.rows_of_events
        self.rows_of_events = rows

    @property
    def event_names(self) -> list[str]:
        return [self.names.get(event.name, "").removeprefix(f"{EVENT} ") for event in self.events.items]

    def origin(self, referrer: str, *tags: str) -> int:
        """`tags` are a source, a medium and a campaign, and then the same of the visitor's first session."""
        url = referrer if "://" in referrer[:_LONGEST_SCHEME] or referrer.startswith("/") else f"http://{referrer}"
        host = "" if _NOTHING.fullmatch(referrer) else split_target(url)[0]
        source = source_name(host)
        if self._is_own(host) or is_a_detour(source):
            source = ""
        own = self._tag(*tags[:3])
        tag = own if own or source else self._tag(*tags[3:])
        is_withheld = any(text.lower() in _WITHHELD for text in tags)
        signals = 0 if is_withheld else flags.EMPTY_REFERRER  # so with no source and no tag, the visitor came directly
        return self.origins.place(Origin(signals, self._named(source), self._named(tag)))

    def _tag(self, *texts: str) -> str:
        source, medium, campaign = ("" if _NOTHING.fullmatch(text) else text for text in texts)
        return "" if "." in source and self._is_own(source) else Tag.of(source, medium, campaign).name

    def _is_own(self, host: str) -> bool:
        return bool(self.settings.home) and not site_key(host_name(host), self.settings)

    def client(self, address: str, *ids: str) -> int:
        visitor = next((own for own in ids if own not in NO_ID), "")
        return self.clients.place(self._named(f"{address}\t{visitor}"))

    def skip(self, agent: str, address: str, status: str, method: str) -> int:
        """The outcome of a row that is left out whatever its page, or else VIEW."""
        if is_ignored_agent(agent, self.settings) or self._is_ignored(address):
            return hits.FILTER
        if agent and is_declared_robot(agent):
            return hits.BOT
        if method.upper() not in ("", "GET"):
            return hits.METHOD
        return hits.VIEW if not status or status.startswith(("2", "304")) else hits.STATUS

    def _is_ignored(self, address: str) -> bool:
        try:
            return any(ip_address(address) in network for network in self._ignored_clients)
        except ValueError:
            return False


def is_named_as_a_view(event: str) -> bool:
    return plain(event) in _VIEWS


def device(name: str, agent: str) -> int:
    name = _DEVICES.get(plain(name), plain(name))
    return DEVICES.index(name) if name and name in DEVICES else device_of(agent)


def tidy_text(text: str) -> str:
    """A title or an event's name, without what could name a person."""
    words = (masked("/" + word)[1:] for word in text[: 4 * _LONGEST_TEXT].split())
    return printable(" ".join(words))[:_LONGEST_TEXT]


def address_of(host: str, *parts: str, query: str = "") -> Address:
    """An item that is no URL is named as a path, and several parts make a hierarchy. A URL's own query comes first."""
    text = "/".join(filter(None, map(str.strip, parts)))
    if not text:
        return Address("", "", "")
    has_scheme = "://" in text[:_LONGEST_SCHEME]
    if not URL.match(text) and not has_scheme:
        return Address(host_name(host), "/" + text.replace("?", "%3F").replace("#", "%23"), "")
    text = text.replace("/#!/", "/").replace("/#/", "/")  # an app's routes, which no log would show
    named, path, own_query = split_target(text if text.startswith("/") or has_scheme else f"http://{text}")
    return Address(host_name(named or host), path or "/", own_query or query.removeprefix("?"))


def home_host(hosts: list[str], pages: list[str], settings: Settings) -> str:
    asked = sorted(map(address_of, hosts, pages), key=lambda address: address.host)  # the rows' order breaks no tie
    return HomeFinder(settings.pages_at_home).choose(asked, TargetJudge(settings))

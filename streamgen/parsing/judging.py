"""Judgements of single URLs, referrers and headers, in plain Python. Each distinct text is judged once."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

import msgspec

from streamgen.pages import kinds
from streamgen.pages.masking import masked_host
from streamgen.pages.naming import Namer, host_name, kept_keys, same_site, split_target, turns_a_page
from streamgen.pages.patterns import any_of
from streamgen.pages.steps import METHODS, Step
from streamgen.records import flags, hits
from streamgen.records.spellings import spelling_of
from streamgen.settings import Settings

_TARGETS_REMEMBERED = 50_000  # a page is soon a referrer too
_HOSTS_REMEMBERED = 20_000
_REDIRECTS = (" 301", " 302", " 303", " 307", " 308")
_NUMBER = re.compile(r"\d\d+")
_SITE = re.compile(r"[^:]*:..[/\\]*[^/?]*")  # a scheme and a host
_PAGE_DESTINATIONS = ("", "document", "empty")  # a script's fetch may be a navigation, as with Turbo
_ASSET_TYPES = ("image/", "font/", "audio/", "video/", "text/css", "javascript", "wasm")
_DATA_TYPES = ("json", "x-component", "event-stream", "protobuf")


# Structs are made much faster than named tuples, and a site can have millions of URLs.
class Address(msgspec.Struct, frozen=True, gc=False):
    host: str
    path: str
    query: str
    has_anchor: bool = False  # only programs send one, and servers mostly answer that the page is missing


class Target(msgspec.Struct, frozen=True, gc=False):
    outcome: int
    signals: int = 0
    page: str = ""
    leads_to: str = ""
    host: str = ""


@lru_cache(maxsize=_HOSTS_REMEMBERED)
def source_name(host: str) -> str:
    """A site, as a referrer. An address is not kept: it could be a visitor's own."""
    return masked_host(host_name(host.rstrip("\\")).removeprefix("www."))


def address_of(host: str | None, target: str, query: str | None, host_in_target: bool) -> Address:
    """In most formats, a host in the target is only somebody trying for an open proxy."""
    named, path, own_query = split_target(f"http://{target}" if host_in_target and "://" not in target[:9] else target)
    host = host_name(host or named) if host or host_in_target else ""
    return Address(host, path or "/" * bool(named), own_query or (query or "").removeprefix("?"), "#" in target)


def referrer_traits(url: str) -> int:
    """What the form of a referrer says of whoever sent it."""
    beyond_site = url[site.end() :] if (site := _SITE.match(url)) else ""
    if not beyond_site:
        return flags.FORGED_REFERRER if url.startswith("h") else 0  # an app's name needs no slash
    if "js" in beyond_site and kinds.WORKER.search(beyond_site.partition("?")[0]):
        return flags.FOLLOWS_LINKS | flags.IS_PREFETCH  # a service worker fills its cache
    return 0 if beyond_site == "/" else flags.FOLLOWS_LINKS


def header_signals(destination: str | None, purpose: str | None, content_type: str | None) -> int:
    """What a browser's headers, and the answer's type, say of a request that might be a page view."""
    destination, content_type = (destination or "").lower(), (content_type or "").lower()
    if purpose and (purpose == "1" or any(word in purpose.lower() for word in ("prefetch", "prerender", "preview"))):
        return flags.IS_PREFETCH
    if any(kind in content_type for kind in _ASSET_TYPES):
        return flags.IS_EMBEDDED | flags.LOADS_ASSETS
    if destination == "document":
        return flags.IS_NAVIGATION
    if any(kind in content_type for kind in _DATA_TYPES):
        return flags.IS_EMBEDDED | flags.IS_GUESS  # some frameworks answer a page's own URL with its data
    return 0 if destination in _PAGE_DESTINATIONS else flags.IS_EMBEDDED


class TargetJudge:
    """Says of a request's target what kind of thing it is, what it signals, and which page it names."""

    def __init__(self, settings: Settings) -> None:
        self._namer = Namer(settings)
        self._hosts = [host.lower() if "*" in host else host_name(host) for host in settings.host]
        goals = list(map(Step.of, settings.goal))
        page_goals = [goal.pattern for goal in goals if goal.takes_views]
        self._forced, self._goals = (any_of(own, settings) if own else None for own in (settings.page, page_goals))
        as_logged = msgspec.structs.replace(settings, rewrite=())
        self._namer_without_rewrites = Namer(as_logged) if settings.rewrite else None
        self._include, self._exclude = (
            any_of(own, as_logged) if own else None for own in (settings.include, settings.exclude)
        )
        self._action_goals = [(goal, any_of([goal.pattern], settings).match) for goal in goals if not goal.takes_views]
        self.judge = lru_cache(_TARGETS_REMEMBERED)(self._judge)

    def wants(self, host: str) -> bool:
        return not self._hosts or any(same_site(host, wanted) or fnmatchcase(host, wanted) for wanted in self._hosts)

    def _judge(self, address: Address) -> Target:
        host, path, query = address.host, address.path, address.query
        if self._hosts and not self.wants(host):
            return Target(hits.FILTER)
        page, site = self._namer.page(host, path, query), host.removeprefix("www.")
        if self._forced and self._forced.match(page):
            outcome, signals = hits.VIEW, flags.READS_CONTENT | flags.IS_NAVIGATION
        elif data_of := kinds.page_of_data(path, query):
            return Target(hits.SERVICE, 0, "", self.judge(Address(host, *data_of)).page, site)
        else:
            outcome, signals = _kind(_shape(page), query, path.endswith("/"))
        if not path.startswith("/"):
            outcome = hits.SERVICE
        if self._goals and self._goals.match(page):
            signals |= flags.REACHES_GOAL
        if outcome == hits.VIEW and self._is_left_out(page, address):
            outcome, signals = hits.FILTER, signals | flags.IS_LEFT_OUT
        if query and outcome == hits.VIEW and turns_a_page(query, page):
            signals |= flags.TURNS_PAGES
        signals |= _spelling(address, page) << flags.SPELLING_SHIFT
        leads_to = ""
        guess = kinds.page_of_source(path) if signals & flags.IS_DOCUMENT else kinds.page_like_call(path)
        if guess and outcome in (hits.VIEW, hits.SERVICE):
            leads_to, signals = self.judge(Address(host, guess, "")).page, signals | flags.IS_GUESS
        return Target(outcome, signals, page if outcome == hits.VIEW else "", leads_to, site)

    def referrer(self, url: str, asked_host: str) -> tuple[str, Target]:
        """The referring site, and the page that the referrer would be if that site were this one."""
        host, path, query = split_target(url.replace("\\/", "/") if "://" in url or "\\/" in url else f"http://{url}")
        name, source = host_name(host), source_name(host)
        # Behind a proxy the log may have an inner name for the host, and the referrer the public one.
        is_sibling = asked_host and name.split(".")[-2:] == asked_host.split(".")[-2:]
        if not source or not url.startswith("http"):
            return source, Target(hits.FILTER)
        address = Address(name if is_sibling else asked_host, path or "/", query)
        target = self.judge(address)
        if target.outcome == hits.SERVICE and kinds.MAY_BE_A_SECTION.match(path.rstrip("/")):
            page = self._namer.page(address.host, address.path, query)
            target = target if self._is_left_out(page, address) else msgspec.structs.replace(target, page=page)
        return source, target

    def action(self, method: str, status: int, address: Address) -> str:
        """The name of an action, as `POST /order 303`, or nothing for a request that changes nothing."""
        method = method.upper()
        if method not in METHODS or not self.wants(address.host):
            return ""
        page = self._namer.page(address.host, address.path, address.query)
        name = f"{method} {page} {status}"
        is_goal = (self._goals and self._goals.match(page)) or self.action_signals(name) & flags.REACHES_GOAL
        return name if is_goal or not self._is_left_out(page, address) else ""

    def action_signals(self, name: str) -> int:
        is_goal = any(goal.takes_action(name, matches) for goal, matches in self._action_goals)
        return flags.REACHES_GOAL * is_goal | flags.REDIRECTS * name.endswith(_REDIRECTS)

    def _is_left_out(self, page: str, address: Address) -> bool:
        """A pattern may have the page's name from before a rewrite, or from after."""
        if not self._include and not self._exclude:
            return False
        names = [page]
        if self._namer_without_rewrites:
            names.append(self._namer_without_rewrites.page(address.host, address.path, address.query))
        is_included = not self._include or any(map(self._include.match, names))
        return not is_included or bool(self._exclude and any(map(self._exclude.match, names)))


def _spelling(address: Address, page: str) -> int:
    www = "www." if address.host.startswith("www.") and not page.startswith("/") else ""
    keys = kept_keys(address.query, page) if "?" in page else ()
    return spelling_of(www + address.path + "#" * address.has_anchor, keys)


def _shape(page: str) -> str:
    """Its path in lower case, with every number the same, and every long slug. No kind of URL depends on those."""
    folder, slash, last = page[page.find("/") :].partition("?")[0].rpartition("/")
    if "-" in last and kinds.SLUG.fullmatch(last):
        last = "a-b-c-d"
    is_number = len(last) > 1 and last.isdecimal()
    return _folder_shape(folder) + slash + ("00" if is_number else _NUMBER.sub("00", last.lower()))


@lru_cache(maxsize=20_000)
def _folder_shape(folder: str) -> str:
    return _NUMBER.sub("00", folder.lower())


@lru_cache(maxsize=20_000)
def _kind(path: str, query: str, is_a_folder: bool) -> tuple[int, int]:
    """The outcome and the signals of a request for it. A folder such as `/docs/next.js/` is no file of any type."""
    extension = "" if is_a_folder else path.rpartition(".")[2]
    is_subject = kinds.SUBJECT.match(path) and extension not in ("png", "jpg", "gif", "svg", "webp", "css", "xml")
    if is_subject or kinds.ABOUT_A_FILE.match(path):
        return hits.VIEW, flags.READS_CONTENT
    if extension in kinds.ASSET_EXTENSIONS or kinds.ASSET_FOLDER.search(path):
        if kinds.ICON.search(path):
            return hits.ASSET, flags.LOADS_ICON
        return hits.ASSET, flags.LOADS_ASSETS | (flags.LOADS_STYLE if extension in ("css", "js") else 0)
    if path == "/robots.txt":
        return hits.SERVICE, flags.READS_ROBOTS_TXT
    if kinds.FOR_MACHINES.search(path):
        return hits.SERVICE, flags.MECHANICAL
    is_service = extension in kinds.SERVICE_EXTENSIONS or kinds.SERVICE_ROOT.match(path) or kinds.SERVICE.search(path)
    if is_service or (query and kinds.SERVICE_QUERY.search(query)):
        return hits.SERVICE, 0
    if kinds.logs_out(query):
        return hits.VIEW, flags.SUBMITS
    if kinds.DOOR.search(path) or kinds.is_joomlas_door(query):
        return hits.VIEW, flags.AT_DOOR | flags.PROBES | (0 if kinds.INSIDE_DOOR.search(path) else flags.AT_FORM)
    if kinds.LOGIN.search(path):
        return hits.VIEW, 0
    if extension in kinds.DOCUMENT_EXTENSIONS or kinds.NUMBERED_DOWNLOAD.search(path):
        return hits.VIEW, flags.READS_CONTENT | flags.IS_DOCUMENT
    return hits.VIEW, flags.READS_CONTENT | (flags.LOOKS_LIKE_A_CALL if kinds.CALL.search(path) else 0)

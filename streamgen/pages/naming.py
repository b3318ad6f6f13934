"""One name for one page, however its URL was spelled."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache
from hashlib import blake2b
from urllib.parse import unquote

from streamgen.pages.masking import masked
from streamgen.settings import Settings
from streamgen.text import printable

MAX_DEPTH = 32
MAX_NAME = 512  # characters; longer names are cut, so that tables of names stay small

# In the order in which they narrow a site down, which is their order in a name.
ROUTING_KEYS = (
    *("option", "module", "mod", "controller", "route", "r", "post_type", "section", "task", "view"),
    *("act", "action", "do", "cat", "category", "category_id", "catid", "cpath", "path", "tabid", "tag", "f", "board"),
    *("id_category", "categoryid", "id_manufacturer", "manufacturer_id", "id_cms", "information_id"),
    *("main_page", "page", "pagename", "page_id", "pageid", "title", "q", "p", "t", "topic", "showtopic"),
    *("article", "article_id", "product", "product_id", "products_id", "id"),
    *("id_product", "productid", "articleid", "item_id", "item", "sku", "tx_news_pi1[news]", "d", "preview", "s"),
)
# Short keys mean many things, so they route only on a site's front script.
_ONLY_ON_SCRIPTS = {"r", "f", "t", "q", "title", "do", "act", "action", "task"}
# WordPress searches at `/?s=roses`. That is one page, and its words are not kept.
SEARCH_WORDS, _NARROWS_A_SEARCH = "{search}", ("post_type=", "cat=")
_NO_SEARCH = re.compile(r"[\da-f]{32}|\d\d|.*/.*")  # a forum's session id, the mark of a link shared on X, or a route
# DokuWiki's tools have the `id` of whichever page they were opened from.
_WIKI_TOOLS = {"search", "login", "logout", "register", "profile", "index", "recent", "media", "admin"}
# OpenCart and osCommerce add the category by which a product was reached.
_WAYS_TO_A_PRODUCT, _PRODUCTS = {"path", "cpath"}, {"product_id", "products_id"}
_PATH_AS_QUERY = re.compile(r"(?:/\w|[a-z])[\w-]*/[\w./%-]*(?=&|$)")  # as in XenForo's /index.php?threads/roses.12/
_SHOWS_A_PRODUCT = re.compile(r"(?:produ[ck]t|item|detail|arti[ck])[\w-]{0,40}\.\w+$", re.IGNORECASE)
PAGING_KEYS = ("page", "paged", "p")
_PAGE_NUMBER = re.compile(rf"(?:{'|'.join(PAGING_KEYS)})=\d+")
_SCRIPT = re.compile(r"(?:^/|\.(?:php\d?|aspx?|jsp|cgi|cfm|pl|do))$")
_NAMES_EVERY_PAGE = re.compile(r"[?&](?:title=[^ &]+(?:&|$)|[rq]=[\w-]+/)")  # of a MediaWiki, a Yii or a Drupal
_NO_ROUTE = re.compile(r'[<>"{}\\]|\.\./|://')  # what scanners try
_TAKES_PRIVATE_QUERIES = re.compile(
    r"/(?:search|find|(?:wp-)?log-?in|sign-?in|auth|reset|verify|confirm|activate|unsubscribe)(?:\.\w+)?$",
    re.IGNORECASE,
)
_ABSOLUTE = re.compile(r"[A-Za-z][\w+.-]*://([^/?#]*)")
INDEX = re.compile(r"(?:index|default)\.(?:s?html?|php|aspx?|jsp|cgi)", re.IGNORECASE)
_UNTIDY = re.compile(r"[^\w/.~-]|//|/[.]|/$|/(?i:index|default)\.|/t/")
# Discourse puts the number of the post in view into the address, as its reader scrolls.
_POST_IN_A_TOPIC = re.compile(r"(/t/\d*[^/\d][^/]*/\d+)/\d+$")
_LONGEST_NUMBER = 15  # digits
# A last segment that is no index file, no address and no token. Its words are short, or mix no digits with letters.
_PURE_WORD = rf"(?:[a-z]{{1,15}}+|\d{{1,{_LONGEST_NUMBER}}}+(?!-\d))"
_SHORT_WORD = r"[a-z\d]{1,9}+(?!(?<=\d)-\d)"
_PLAIN = re.compile(
    r"(?!index\.|default\.)"
    rf"(?:{_PURE_WORD}(?:-{_PURE_WORD}){{0,14}}|{_SHORT_WORD}(?:-{_SHORT_WORD}){{0,20}})(?:\.html?)?"
)
_SESSION_IN_PATH = re.compile(r";[\w.-]+=[^/]*|/\((?:[A-Z]\(\w+\))+\)")
_EMPTY_HASH = blake2b(digest_size=8)
_HOST = re.compile(r"(?:.*@)?((?=[^:]*[a-z])[a-z\d][\w.-]{0,200}?)\.?(?::\d+)?")
# Some formats put one where others have the host. It is long, has no dot, and is hexadecimal or has capitals.
_REQUEST_ID = re.compile(r"(?=.{16})(?:[\da-fA-F-]+|(?=.*[A-Z])[\w@+/=-]+)")


def name_id(name: str) -> int:
    """The same nonzero 64-bit id for a name in every run and on every machine."""
    hashed = _EMPTY_HASH.copy()  # quicker than a new one
    hashed.update(name.encode("utf-8", "replace"))
    return int.from_bytes(hashed.digest(), signed=True) | 1


def noted_id(name: str, names: dict[int, str]) -> int:
    """The name's id, by which it can then be found in `names`; or 0 for an empty name."""
    if not name:
        return 0
    names[identity := name_id(name)] = name
    return identity


@lru_cache(maxsize=2000)
def host_name(text: str) -> str:
    """Without its port and case. An address or junk in place of a name gives nothing."""
    match = _HOST.fullmatch(text[:300].lower())
    return match[1] if match and not _REQUEST_ID.fullmatch(text) else ""


def with_home(page: str, home: str) -> str:
    return home + page if page.startswith("/") else page


def on_its_host(path: str, hosts: Iterable[str], known: Container[str]) -> str:
    """The page that a bare path names: that of the first host which has it. The home host is an empty one."""
    return next((host + path for host in hosts if host + path in known), path)


def split_target(target: str) -> tuple[str, str, str]:
    """Host, path and query. `urlsplit` would read `//shop/cart` as a host."""
    host = ""
    if not target.startswith("/") and (absolute := _ABSOLUTE.match(target)):
        host, target = absolute[1], target[absolute.end() :]
    path, _, query = target.partition("#")[0].partition("?")
    return host, path, query


def pairs_in(query: str) -> list[str]:
    """Each as `key=value`. The kernel `parsing.query_keys.what_matters` must cut a query at the same places."""
    return query.replace("&amp;", "&").split("&")


def tidy_path(path: str) -> str:
    if path.startswith("/") and not _UNTIDY.search(path) and path.count("/") <= MAX_DEPTH:
        return path
    # An encoded slash, question mark or percent sign stays encoded, as decoding it changes the URL.
    path = re.sub("(?i)%(2f|3f|25|23)", lambda match: "%25" + match[1].upper(), _SESSION_IN_PATH.sub("", path))
    segments: list[str] = []
    for segment in _decoded(path).split("/"):
        if segment == "..":
            del segments[-1:]
        elif segment not in ("", "."):
            segments.append(segment)
    if segments and INDEX.fullmatch(segments[-1]):
        segments.pop()
    return _POST_IN_A_TOPIC.sub(r"\1", "/" + "/".join(segments[:MAX_DEPTH]))


def with_route_in_path(path: str, query: str) -> tuple[str, str]:
    """Some front scripts take a path for their query. That names the same page as the path alone."""
    if not (route := _PATH_AS_QUERY.match(query)):
        return path, query
    takes_a_path = path.endswith(("/", "/index.php")) or (path.endswith(".php") and query.startswith("/"))
    if not takes_a_path or ".." in route[0] or _TAKES_PRIVATE_QUERIES.search(path.rstrip("/")):
        return path, query
    return path.replace("/index.php", "/") + route[0], query[route.end() + 1 :]


@lru_cache(maxsize=20_000)
def _is_plain_folder(folder: str) -> bool:
    """Whether tidying and masking leave it alone, and even an id in it."""
    page = folder + "/12345678"
    return len(folder) < MAX_NAME // 2 and masked(tidy_path(page)) == page


def _decoded(text: str) -> str:
    """Bytes that are no UTF-8 stay percent-encoded, so that different pages stay different."""
    return printable(unquote(text, errors="surrogateescape"))


def same_site(host: str, other: str) -> bool:
    return host.removeprefix("www.") == other.removeprefix("www.")


def routing_keys(settings: Settings) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*ROUTING_KEYS, *sorted(key.lower() for key in settings.routing_key)]))


class Namer:
    """Names pages. Those of the home host are kept as bare paths, and others as `host/path`."""

    def __init__(self, settings: Settings) -> None:
        self._home = settings.home
        self._chosen_keys = {key.lower() for key in settings.routing_key}
        self._keys = routing_keys(settings)
        self._rewrites = [(re.compile(rule.rpartition(" ")[0]), rule.rpartition(" ")[2]) for rule in settings.rewrite]

    def page(self, host: str, path: str, query: str) -> str:
        bare = path.removesuffix("/")
        folder, slash, last = bare.rpartition("/")
        # A site can have millions of pages, and most are named as they are asked for.
        ends_plainly = len(last) <= _LONGEST_NUMBER if last.isdecimal() else _PLAIN.fullmatch(last)
        is_plain = slash and not query and not self._rewrites and ends_plainly and _is_plain_folder(folder)
        name = bare if is_plain else self._tidied(path, query)
        return host.removeprefix("www.") + name if host and not same_site(host, self._home) else name

    def _tidied(self, path: str, query: str) -> str:
        path, query = with_route_in_path(path, query)
        return masked(self.rewritten(self.routed(path[: 8 * MAX_NAME], query)))[:MAX_NAME]

    def rewritten(self, name: str) -> str:
        for pattern, replacement in self._rewrites:
            name = pattern.sub(replacement, name)
        return name if name.startswith("/") else "/" + name

    def asked(self, url: str) -> str:
        """The name of a page that a query gives as a path, as `host/path`, or as a whole URL."""
        host, path, query = split_target(url)
        first, slash, rest = path.partition("/")
        if not host and first and self._home and (same_site(first, self._home) or (slash and "." in first)):
            host, path = first, "/" + rest
        return self.page(host_name(host) if self._home else "", path, query)

    def routed(self, path: str, query: str) -> str:
        """The tidy path, with the part of the query that names a page."""
        name = tidy_path(path)
        if not query:
            return name
        kept, script = self._kept_query(name, query), path.rpartition("/")[2].lower()
        if INDEX.fullmatch(script) and not _TAKES_PRIVATE_QUERIES.search(name):
            on_script = self._kept_query(f"{name}/{script}", query)
            if _NAMES_EVERY_PAGE.search(on_script) and not _NAMES_EVERY_PAGE.search(kept):
                return f"{name}/{script}{on_script}"  # without the script, naming it again would drop that key
        return name + kept

    def _kept_query(self, path: str, query: str) -> str:
        pairs = (pair.partition("=") for pair in pairs_in(query))
        given = {unquote(key).lower(): value for key, _, value in pairs}
        on_script, private = bool(_SCRIPT.search(path)), _TAKES_PRIVATE_QUERIES.search(path)
        kept = []
        for key in filter(given.get, self._keys):
            value = _decoded(given[key][: 8 * MAX_NAME].replace("+", " "))
            may_route = not private and not _is_a_detour(key, path, given) and not _NO_ROUTE.search(value)
            routes = may_route and _routes(key, value, path, on_script)
            if routes or key in self._chosen_keys:
                kept.append(f"{key}={value.replace('&', '%26')}")
            elif key == "s" and path == "/" and _is_a_search(value, kept):
                kept.append(f"s={SEARCH_WORDS}")
        return "?" + "&".join(kept) if kept else ""


def _is_a_search(words: str, other_pairs: list[str]) -> bool:
    return not _NO_SEARCH.fullmatch(words) and all(pair.startswith(_NARROWS_A_SEARCH) for pair in other_pairs)


def kept_keys(query: str, name: str) -> set[str]:
    """Those of the query that are in the page's name, as the query has them."""
    kept = {pair.partition("=")[0] for pair in name.partition("?")[2].split("&")}
    return {key for pair in pairs_in(query) if (key := unquote(pair.partition("=")[0])).lower() in kept}


def turns_a_page(query: str, name: str) -> bool:
    """Whether the query asks for a numbered part of the page with that name."""
    return any(_PAGE_NUMBER.fullmatch(pair) and pair not in name for pair in pairs_in(query.lower()))


def is_a_wiki_tool(path: str, given: dict[str, str]) -> bool:
    return path.endswith("/doku.php") and given.get("do") in _WIKI_TOOLS


def _is_a_detour(key: str, path: str, given: dict[str, str]) -> bool:
    """Whether a key only says by which way the page was reached."""
    if key == "id":
        return is_a_wiki_tool(path, given)
    return key in _WAYS_TO_A_PRODUCT and not _PRODUCTS.isdisjoint(given)


def _routes(key: str, value: str, path: str, on_script: bool) -> bool:
    if key == "s":
        return False
    if key == "preview":  # of WordPress, which only a post's editors see
        return value == "true"
    if key == "d":  # Moodle's discussions
        return path.endswith("/discuss.php")
    if key in ("item", "sku"):  # elsewhere a variant, or what goes into a cart
        return on_script and bool(_SHOWS_A_PRODUCT.search(path))
    if key == "q":  # Drupal's route; otherwise what somebody searched for
        return bool(re.fullmatch(r"[a-z]+(?:/[\w-]+)+" if on_script else r"(?:node|taxonomy/term)/\d+", value))
    if key == "path":  # OpenCart's categories; otherwise somebody's file
        return value.replace("_", "").isdigit()
    if key == "p" and not on_script:  # a post of a WordPress in a folder; few turn to such a page of a list
        return bool(re.fullmatch(r"/[\w-]+", path) and re.fullmatch(r"[1-9]\d{1,6}", value))
    if key == "page" and value.isdigit():  # elsewhere it only turns the pages of a list
        return on_script
    return on_script or key not in _ONLY_ON_SCRIPTS

"""The URL patterns of the settings: a page and all below it, with `*` for any text.

A pattern is tidied as a URL is, so it can be pasted from a browser.
"""

import fnmatch
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote_plus

from streamgen.errors import UsageError
from streamgen.pages.masking import masked
from streamgen.pages.naming import (
    INDEX,
    SEARCH_WORDS,
    Namer,
    is_a_wiki_tool,
    routing_keys,
    same_site,
    tidy_path,
    with_route_in_path,
)
from streamgen.settings import Settings

_SCHEME = re.compile("^https?://", re.IGNORECASE)
_AN_ID = r"(?:\{id\}|[^/?&\d]*\d[^/?&]*)"  # what answers show as {id}
_STARTS_WITH_A_KEY = re.compile("[^/]*=")
_ANCHOR = re.compile(r"(?<=.)#(?![/!]).*")  # not a route such as /#/cart, which must not stand for the home page
_PORT = re.compile(r":\d+$")
_STANDS_FOR_ANY = re.compile(r"\*|\{\w+\}")
_SOME_VALUES = ("", "100", "a/b")  # to try in its place, as whether a key is kept can depend on its value
_ANY_SCRIPT = f"(?:/(?:{INDEX.pattern}))?"
_NEVER = "(?!)"  # a regular expression that matches nothing


def _glob(text: str) -> str:
    """Only `*` is special."""
    return fnmatch.translate(re.sub(r"[?\[]", r"[\g<0>]", text))


def _pairs_in(query: str) -> dict[str, str]:
    pairs = (unquote_plus(pair).partition("=") for pair in query.split("&"))
    return {key.lower().strip("*"): value.replace("&", "%26") for key, _, value in pairs if key.strip("*")}


def _never_matches(pattern: str, key: str) -> UsageError:
    return UsageError(
        f"The pattern {pattern!r} can never match, as the query key {key!r} is dropped from such URLs. "
        f"Leave that key out of the pattern. If it does name a page, keep it with --routing-key {key}."
    )


def _is_chosen(key: str, settings: Settings) -> bool:
    return key in map(str.lower, settings.routing_key)


def _routed(query: str, pattern: str, settings: Settings) -> str:
    """The query as a page's name would have it, with room for other keys between."""
    given, keys = _pairs_in(query), routing_keys(settings)
    if dropped := [key for key in given if key not in keys]:
        raise _never_matches(pattern, dropped[0])
    if given.get("s", "*") not in ("*", SEARCH_WORDS) and not _is_chosen("s", settings):
        raise _never_matches(pattern, "s")
    wanted = (re.escape(f"{key}={given[key]}").replace(r"\*", ".*") for key in keys if key in given)
    return r"\?" + "".join(f"(?:[^&]*&)*?{pair}(?:&|$)" for pair in wanted)


def _host_regex(host: str, home: str) -> str:
    """The pages of the home host are named with or without it."""
    host = _PORT.sub("", host.lower())
    at_home = home and (same_site(host, home) or fnmatch.fnmatch(home, host))
    as_home = f"(?:{re.escape(home)}|)" if at_home else _NEVER
    as_written = re.escape(host.removeprefix("www.")).replace(r"\*", "[^/]*")
    return f"(?:{as_home}|{as_written})"


def _parts(pattern: str, settings: Settings) -> tuple[str | None, str, str]:
    """Its host, if it names one; its path; and its query."""
    text, has_scheme = _SCHEME.subn("", pattern.strip())
    text = _ANCHOR.sub("", text)
    is_only_a_query = _STARTS_WITH_A_KEY.match(text) and "?" not in text
    path, _, query = ("*", "", text) if is_only_a_query else text.partition("?")
    path, query = with_route_in_path(path, query)
    if is_a_wiki_tool(path, _pairs_in(query)) and not _is_chosen("id", settings):
        query = "&".join(pair for pair in query.split("&") if not pair.startswith("id="))
    host, slash, rest = path.partition("/")
    names_a_host = has_scheme or ("." in host and (slash or "*" not in host))  # `*.pdf` names none
    return (host, "/" + rest, query) if names_a_host else (None, path, query)


def refuse_dropped_keys(pattern: str, settings: Settings) -> None:
    """Some keys are kept only on some pages: `q` names a page of Drupal's, but is dropped from `/search`.

    This is for a pattern that is given now. One that a state remembers must not keep that state from opening.
    """
    _, path, query = _parts(pattern, settings)
    if not query or "*" in path or settings.rewrite:  # a rewrite can give a name any key
        return
    namer = Namer(settings)
    names = (namer.routed("/" + path.lstrip("/"), _STANDS_FOR_ANY.sub(value, query)) for value in _SOME_VALUES)
    kept = {key for name in names for key in _pairs_in(name.partition("?")[2])}
    if dropped := [key for key in _pairs_in(query) if key not in kept]:
        raise _never_matches(pattern, dropped[0])


def pattern_regex(pattern: str, settings: Settings) -> str:
    """Matches a page's name, with or without the home host in front; also the name that a rewrite has given it."""
    host, path, query = _parts(pattern, settings)
    regex = _regex(host, path, query, pattern, settings)
    if settings.rewrite and not path.startswith("*"):
        new_path, _, new_query = _new_name(path, query, Namer(settings)).partition("?")
        if new_path.strip("/*") or new_query:  # a prefix that is only taken off would stand for the whole site
            with suppress(UsageError):  # the rewrite has made up a key
                return f"(?:{regex}|{_regex(host, new_path, new_query, pattern, settings)})"
    return regex


def _new_name(path: str, query: str, namer: Namer) -> str:
    """Empty if no rewrite changes it. A rule may be for a folder's pages, as `^/old/` is."""
    name = namer.routed("/" + path.lstrip("/"), query)
    forms = [name] if query else [name, name + "/"]
    return next((new for form in forms if (new := namer.rewritten(form)) != form), "")


def _regex(host: str | None, path: str, query: str, pattern: str, settings: Settings) -> str:
    start = "[^/]*"
    if host is not None:
        start = _host_regex(host, settings.home)
        if not settings.home and path.strip("/*"):
            start += "?"  # the log names no host, so the path decides
    page = path if path.startswith("*") else tidy_path("/" + path.lstrip("/"))
    if "*" not in page:
        page = masked(page)
    if query:
        regex = re.escape(page).replace(r"\*", "[^?]*") + _ANY_SCRIPT + _routed(query, pattern, settings)
    else:
        regex = "(?:" + "|".join(map(_glob, _with_all_below(page, path))) + ")"
    return start + regex.replace(re.escape("{id}"), _AN_ID)


def _with_all_below(page: str, written: str) -> list[str]:
    """Globs for a page, which was tidied from a path as it was `written`."""
    forms = [page]
    if page != "/":
        names_an_index = page.count("/") < written.strip("/").count("/") + 1 and not written.startswith("*")
        script = written.rpartition("/")[2].lower()
        forms += [page + "?*", f"{page}/{script}?*" if names_an_index else page + "/*"]
    if page.endswith("/*") and page != "/*":
        forms.append(page[:-2])  # the folder's own page has lost its slash
    return forms


def any_of(patterns: Iterable[str], settings: Settings, *, ignores_case: bool = False) -> re.Pattern[str]:
    """With no patterns it matches nothing."""
    regex = "|".join(pattern_regex(pattern, settings) for pattern in patterns) or _NEVER
    return re.compile(regex, re.IGNORECASE if ignores_case else 0)

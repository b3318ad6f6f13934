"""The URL patterns of the settings: a page and all below it, with `*` for any text.

A pattern is tidied as a URL is, so it can be pasted from a browser.
"""

import fnmatch
import re
from collections.abc import Iterable
from urllib.parse import unquote_plus

from streamgen.errors import UsageError
from streamgen.pages.naming import routing_keys, same_site, tidy_path
from streamgen.settings import Settings


def _glob(text: str) -> str:
    return fnmatch.translate(re.sub(r"[?\[]", r"[\g<0>]", text))


def _routed(query: str, pattern: str, settings: Settings) -> str:
    """The query as a page's name would have it, with room for other keys between."""
    pairs = (unquote_plus(pair).partition("=") for pair in query.split("&"))
    given = {key.lower().strip("*"): value for key, _, value in pairs if key.strip("*")}
    keys = routing_keys(settings)
    if dropped := [key for key in given if key not in keys]:
        raise UsageError(
            f"The pattern {pattern!r} can never match, as the query key {dropped[0]!r} is dropped from URLs. "
            f"Keep it with --routing-key {dropped[0]}."
        )
    wanted = (re.escape(f"{key}={given[key]}").replace(r"\*", ".*") for key in keys if key in given)
    return r"\?" + "".join(f"(?:[^&]*&)*?{pair}(?:&|$)" for pair in wanted)


def pattern_regex(pattern: str, settings: Settings) -> str:
    """Matches a page's name, with or without the home host in front."""
    text = re.sub(r"^https?://", "", pattern)
    path, _, query = text.partition("?") if "?" in text or "=" not in text else ("*", "", text)
    host, slash, rest = path.partition("/")
    if "." in host and (slash or "*" not in host):
        at_home = settings.home and (same_site(host.lower(), settings.home) or fnmatch.fnmatch(settings.home, host))
        start = f"(?:{re.escape(settings.home)}|)" if at_home else "(?!)"
        start, path = f"(?:{start}|{re.escape(host.lower()).replace(re.escape('*'), '[^/]*')})", "/" + rest
    else:
        start = "[^/]*"
    page = path if path.startswith("*") else tidy_path("/" + path.lstrip("/"))
    if query:
        return start + re.escape(page).replace(r"\*", "[^?]*") + _routed(query, pattern, settings)
    forms = [page]
    if page != "/":
        names_an_index = page.count("/") < path.strip("/").count("/") + 1 and not path.startswith("*")
        forms += [page + "?*", *([] if names_an_index else [page + "/*"])]
    if page.endswith("/*") and page != "/*":
        forms.append(page[:-2])  # the folder's own page has lost its slash
    return start + "(?:" + "|".join(map(_glob, forms)) + ")"


def any_of(patterns: Iterable[str], settings: Settings) -> re.Pattern[str]:
    """With no patterns it matches nothing."""
    return re.compile("|".join(pattern_regex(pattern, settings) for pattern in patterns) or "(?!)")

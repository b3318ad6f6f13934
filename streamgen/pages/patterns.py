"""The URL patterns of the settings: a page and all below it, with `*` for any text."""

import fnmatch
import re
from collections.abc import Iterable
from urllib.parse import unquote


def pattern_regex(pattern: str) -> str:
    pattern = unquote(re.sub(r"^https?://", "", pattern))
    any_host = "[^/]*" if pattern.startswith("/") else ""
    page = pattern if pattern == "/" else pattern.rstrip("/")
    forms = [page] if page == "/" else [page, page + "/*", page + "?*"]
    if page.endswith("/*") and page != "/*":
        forms.append(page[:-2])  # the folder's own page has lost its slash
    globs = (re.sub(r"[?\[]", r"[\g<0>]", form) for form in forms)
    return any_host + "(?:" + "|".join(map(fnmatch.translate, globs)) + ")"


def any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    """Matches `host/path` or `/path`; with no patterns it matches nothing."""
    return re.compile("|".join(map(pattern_regex, patterns)) or "(?!)")

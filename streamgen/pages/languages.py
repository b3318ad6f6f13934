"""Translations: `/uk/women` and `/women` are one page in two languages.

A site's translations map each language's prefix to that of its main language, which may be empty.
"""

import re
from collections import Counter, defaultdict

_LOCALE = r"/[A-Za-z]{2}(?:[-_](?:[A-Za-z]{2}|[Hh]an[st]|419))?(?=[/?]|$)"
LOCALES = f"(?:{_LOCALE}){{0,2}}"  # a regular expression for any language and region in a path, as in /us/en/cart
_PREFIX = re.compile(_LOCALE)
# Codes that are seldom anything else. Others, such as `it`, `uk` and `hr`, must show that they repeat the site's pages.
_PLAINLY_LANGUAGES = "ar da de el en es fi fr he hu ja ko nl pl pt ro ru sv th tr vi zh"
_PLAIN = re.compile(rf"/(?:{'|'.join(_PLAINLY_LANGUAGES.split())})(?:[-_]\w+)?", re.IGNORECASE)
_FEWEST_TWINS, _LEAST_TWINNED = 3, 0.3  # pages, and the part of a prefix's views that are of those
_LEAST_UNPREFIXED = 0.1  # of the commonest language's views; fewer are old links


def _split(url: str) -> tuple[str, str]:
    if not (match := _PREFIX.match(url)):
        return "", url
    rest = url[match.end() :]
    return match[0], rest if rest.startswith("/") else "/" + rest


def learned_translations(views: dict[str, int], known: dict[str, str]) -> dict[str, str]:
    """From each URL's views in a sample. What is `known` stays, so that a page keeps its name."""
    by_prefix: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for url, count in views.items():
        prefix, page = _split(url)
        by_prefix[prefix][page] = count
    versions = Counter(page for pages in by_prefix.values() for page in pages if page != "/")
    twinned = {
        prefix: [count for page, count in pages.items() if versions[page] > 1] for prefix, pages in by_prefix.items()
    }
    found = [
        prefix
        for prefix, counts in twinned.items()
        if len(counts) >= _FEWEST_TWINS and sum(counts) >= _LEAST_TWINNED * sum(by_prefix[prefix].values())
    ]
    if not any(found):
        return known
    commonest, unprefixed = max(sorted(found), key=lambda prefix: sum(twinned[prefix])), twinned.get("", [])
    # Pages without a prefix are never renamed, so only as the main language are they one with their translations.
    is_a_language = len(unprefixed) >= _FEWEST_TWINS and sum(unprefixed) >= _LEAST_UNPREFIXED * sum(twinned[commonest])
    main = next(iter(known.values()), "" if is_a_language else commonest)
    return dict.fromkeys(filter(None, found), main) | known


def translated(url: str, translations: dict[str, str]) -> str:
    """The same page in the site's main language."""
    prefix, page = _split(url)
    if prefix not in translations:
        return url
    main = translations[prefix]
    return main + page[1:] if main and page[:2] in ("/", "/?") else main + page


def language_of(url: str, translations: dict[str, str]) -> str:
    prefix = _split(url[url.find("/") :])[0]
    return prefix[1:].lower().replace("_", "-") if prefix in translations or _PLAIN.fullmatch(prefix) else ""

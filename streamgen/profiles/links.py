"""From a page's name back to a URL that the site serves. The name of `/roses/` and `/roses/index.html` is `/roses`.

The state keeps only a byte of how each URL was last written, so the usual forms are tried against that. Any form fits
one byte in 255 by chance, so an unusual one is believed only if it fits similar pages too.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple
from urllib.parse import quote

from streamgen.records.spellings import spelling_of

_INDEX_FILES = """
    index.html index.php index.htm index.shtml index.jsp index.cgi index.asp index.aspx
    default.aspx Default.aspx default.asp Default.asp default.htm
"""
_ENDINGS = ("", "/", *(f"/{name}" for name in _INDEX_FILES.split()))
_LAST_WORD = re.compile(r"(?<=[a-z])(?:id|path)$")
_SIMILAR_PAGES = 300
_FEWEST_FITTING, _BEYOND_CHANCE = 2, 0.02  # similar pages, and the part of them
_SAFE_IN_A_PATH, _SAFE_IN_A_QUERY = "/%:@!$&'(),;=*+", "/%:,"
_BARE_PERCENT = re.compile(r"%(?![\dA-F]{2})")


def _camel_case(first: Callable[[str], str], last: Callable[[str], str]) -> Callable[[str], str]:
    return lambda key: first(key[0]) + _LAST_WORD.sub(lambda word: last(word[0]), key)[1:]


# As in productId, productID, ProductId and ProductID.
_CAMEL_CASES = [_camel_case(first, last) for first in (str.lower, str.upper) for last in (str.title, str.upper)]
_KEY_CASES = (str.lower, str.upper, *_CAMEL_CASES)


class _Page(NamedTuple):
    host: str
    path: str  # without a last slash
    pairs: list[tuple[str, str]]

    @classmethod
    def named(cls, name: str) -> "_Page":
        before_query, _, query = name.partition("?")
        host, slash, path = before_query.partition("/")
        pairs = (pair.partition("=") for pair in query.split("&"))
        return cls(host, (slash + path).removesuffix("/"), [(key, value) for key, _, value in pairs if key])

    @property
    def is_a_file(self) -> bool:
        return "." in self.path.rpartition("/")[2]


class _Form(NamedTuple):
    key_case: Callable[[str], str] = str.lower
    www: str = ""
    ending: str = ""

    def fits(self, page: _Page, spelling: int) -> bool:
        keys = [self.key_case(key) for key, _ in page.pairs]
        return spelling_of(self.www + page.path + self.ending, keys) == spelling

    def link(self, page: _Page) -> str:
        """One with a host starts with `//`, and so takes the scheme of the page that it stands on."""
        host = f"//{self.www}{page.host}" if page.host else ""
        query = "&".join(f"{quote(self.key_case(key))}={quote(value, _SAFE_IN_A_QUERY)}" for key, value in page.pairs)
        path = quote(page.path + self.ending or "/", _SAFE_IN_A_PATH)
        return _BARE_PERCENT.sub("%25", host + path + (f"?{query}" if query else ""))


_PLAIN = (_Form(), _Form(ending="/"))


@cache
def _possible_forms(has_query: bool, has_host: bool) -> list[_Form]:
    """The plainest first."""
    cases, prefixes = _KEY_CASES if has_query else _KEY_CASES[:1], ("", "www.") if has_host else ("",)
    return [_Form(key_case, www, ending) for ending, key_case, www in product(_ENDINGS, cases, prefixes)]


class Linker:
    def __init__(self, names: list[str], spellings: list[int]) -> None:
        self._spelled = list(zip(names, spellings, strict=True))
        self._believed: dict[tuple[str, bool], list[_Form]] = {}

    def link(self, name: str, spelling: int) -> str:
        page = _Page.named(name)
        believed = self._forms_like(name, page)
        form = next((form for form in (*believed, *_PLAIN) if form.fits(page, spelling)), None)
        if form is None:  # another page has taken its byte
            form = believed[0] if believed else _Form()
            # A folder is nearly always served where its index file is, but not the other way round.
            form = form._replace(ending="/") if form.ending and not page.pairs else form
        return form.link(page)

    def _forms_like(self, name: str, page: _Page) -> list[_Form]:
        """Those of the same script's pages, or else of the same host's files or folders. The commonest first."""
        beginning = name[: name.find("?") + 1] or f"{page.host}/"
        if (beginning, page.is_a_file) not in self._believed:
            alike = [own for own in self._spelled if own[0].startswith(beginning) and ("?" in own[0]) == ("?" in name)]
            forms, found = _possible_forms(bool(page.pairs), bool(page.host)), Counter[_Form | None]()
            for other_name, spelling in alike[:: len(alike) // _SIMILAR_PAGES + 1]:
                other = _Page.named(other_name)
                if other.is_a_file == page.is_a_file:
                    found[next((form for form in forms if form.fits(other, spelling)), None)] += 1
            enough = max(_FEWEST_FITTING, _BEYOND_CHANCE * found.total())
            believed = [form for form, count in found.most_common() if form and count >= enough]
            self._believed[beginning, page.is_a_file] = believed
        return self._believed[beginning, page.is_a_file]

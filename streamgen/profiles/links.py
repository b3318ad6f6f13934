"""From a page's name back to a URL that the site serves. The name of `/roses/` and `/roses/index.html` is `/roses`.

The state keeps only a byte of how each path was last written, so the ways to end it are tried against that.
"""

from collections import Counter
from typing import NamedTuple
from urllib.parse import quote

from streamgen.records.flags import spelling_of

_INDEX_FILES = ("index.html", "index.php", "index.htm", "index.shtml", "index.jsp", "default.aspx", "Default.aspx")
_PLAIN_ENDINGS = ("", "/")
_ENDINGS = (*_PLAIN_ENDINGS, *(f"/{name}" for name in _INDEX_FILES))
_PAGES_ASKED = 500
_BEYOND_CHANCE = 0.02  # of the pages; any ending fits one byte in 255
_SAFE_IN_A_PATH, _SAFE_IN_A_QUERY = "/%:@!$&'()*+,;=", "/%:,&="


def _parts(name: str) -> tuple[str, str, str]:
    """The host, the path without a last slash, and the query; encoded as a browser would."""
    before_query, _, query = name.partition("?")
    host, slash, path = before_query.partition("/")
    return host, quote(slash + path, _SAFE_IN_A_PATH).removesuffix("/"), quote(query, _SAFE_IN_A_QUERY)


def _ending_of(path: str, spelling: int, endings: tuple[str, ...]) -> str | None:
    return next((ending for ending in endings if spelling_of(path + ending) == spelling), None)


def _may_be_a_folder(path: str) -> bool:
    return "." not in path.rpartition("/")[2]


class Linker(NamedTuple):
    endings: tuple[str, ...]  # that this site uses
    usual: str  # for a page whose byte another page has taken, or whose path was encoded in another way

    @classmethod
    def of(cls, names: list[str], spellings: list[int]) -> "Linker":
        step = len(names) // _PAGES_ASKED + 1
        asked = [(_parts(name)[1], spelling) for name, spelling in zip(names[::step], spellings[::step], strict=True)]
        found = Counter(_ending_of(path, own, _ENDINGS) for path, own in asked if _may_be_a_folder(path))
        endings = tuple(own for own in _ENDINGS if own in _PLAIN_ENDINGS or found[own] > _BEYOND_CHANCE * found.total())
        # Where an index file is served, its folder nearly always is too.
        has_folders = sum(found[own] for own in endings if own) > found[""]
        return cls(endings, "/" if has_folders else "")

    def link(self, name: str, spelling: int) -> str:
        """One with a host starts with `//`, and so takes the scheme of the page that it stands on."""
        host, path, query = _parts(name)
        ending = _ending_of(path, spelling, self.endings)
        if ending is None:
            ending = self.usual if _may_be_a_folder(path) else ""
        return (f"//{host}" if host else "") + (path + ending or "/") + (f"?{query}" if query else "")

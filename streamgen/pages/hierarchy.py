"""Where a page hangs: under its folders, its id pattern, its routing keys, or a given category."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

import msgspec

from streamgen.pages.masking import DATE, with_id_patterns
from streamgen.pages.patterns import pattern_regex
from streamgen.settings import Settings

ROOT = "/"


class Hierarchy(msgspec.Struct, frozen=True, dict=True):
    """Folders by default. A page hangs under the first of `categories` that matches it, if any does."""

    categories: tuple[tuple[str, str], ...] = ()  # a regular expression and a category path

    @classmethod
    def of(cls, settings: Settings) -> "Hierarchy":
        return cls(tuple((pattern_regex(pattern, settings), category) for pattern, category in settings.categories))

    def path(self, page: str) -> Sequence[str]:
        """The nodes from level 2 down to the page itself. The root is level 1, and its path is empty."""
        if self.categories and (match := self._matcher.match(page)):
            _, category = self.categories[int(str(match.lastgroup).removeprefix("rule"))]
            names = category.split("/")
            return [*(f"[{'/'.join(names[: depth + 1])}]" for depth in range(len(names))), page]
        return _folder_path(page)

    @cached_property
    def _matcher(self) -> re.Pattern[str]:
        rules = (f"(?P<rule{n}>{pattern})" for n, (pattern, _) in enumerate(self.categories))
        return re.compile("|".join(rules))


@lru_cache(maxsize=120_000)  # a question about a large shop goes through so many pages, several times
def _folder_path(page: str) -> tuple[str, ...]:
    pattern = DATE.sub("/{date}", with_id_patterns(page))
    return _prefixes(page) if pattern == page else (*_prefixes(pattern), page)


@lru_cache(maxsize=5000)
def _prefixes(page: str) -> tuple[str, ...]:
    path, _, query = page.partition("?")
    nodes = []
    end = path.find("/", 1)
    while end > 0:
        nodes.append(path[:end] if end > path.find("/") else path[: end + 1])  # a host's node is its home page
        end = path.find("/", end + 1)
    if path != ROOT and path not in nodes[-1:]:
        nodes.append(path)
    if query:
        pairs = query.split("&")
        nodes += [f"{path}?{'&'.join(pairs[: count + 1])}" for count in range(len(pairs))]
    return tuple(nodes)

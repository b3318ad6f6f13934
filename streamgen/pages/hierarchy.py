"""Where a page hangs: under its folders, its id pattern, its routing keys, or a given category."""

import re

import msgspec

from streamgen.pages.masking import DATE, with_id_patterns
from streamgen.pages.patterns import pattern_regex

ROOT = "/"


class Hierarchy(msgspec.Struct, frozen=True, dict=True):
    """Folders by default. With `categories`, a page hangs under the first category that matches it."""

    categories: tuple[tuple[str, str], ...] = ()

    def path(self, page: str) -> list[str]:
        """The nodes from level 2 down to the page itself. The root is level 1, and its path is empty."""
        if self.categories and (match := self._matcher().match(page)):
            names = self.categories[int(str(match.lastgroup)[4:])][1].split("/")
            return [*(f"[{'/'.join(names[: depth + 1])}]" for depth in range(len(names))), page]
        pattern = DATE.sub("{date}", with_id_patterns(page))
        nodes = _prefixes(pattern)
        return nodes if pattern == page else [*nodes, page]

    def _matcher(self) -> re.Pattern[str]:
        if "matcher" not in self.__dict__:
            rules = (f"(?P<rule{n}>{pattern_regex(rule[0])})" for n, rule in enumerate(self.categories))
            self.__dict__["matcher"] = re.compile("|".join(rules))
        matcher: re.Pattern[str] = self.__dict__["matcher"]
        return matcher


def _prefixes(page: str) -> list[str]:
    path, _, query = page.partition("?")
    nodes = []
    end = path.find("/", 1)
    while end > 0:
        nodes.append(
            path[:end] if end > path.find("/") else path[: end + 1]
        )  # a host's node is its home page
        end = path.find("/", end + 1)
    if path != ROOT and path not in nodes[-1:]:
        nodes.append(path)
    if query:
        pairs = query.split("&")
        nodes += [f"{path}?{'&'.join(pairs[: count + 1])}" for count in range(len(pairs))]
    return nodes

"""Judgements of single URLs, agents and referrers, in plain Python. Each distinct text is judged once."""

import re
from functools import lru_cache

from is_bot import Bots

from streamgen.pages import kinds
from streamgen.pages.naming import Namer, host_name, name_id, split_target, with_home
from streamgen.pages.patterns import any_of
from streamgen.sessions import hits
from streamgen.settings import Settings

_ZEROED_DIGITS = re.compile(r"\d{3,}|(?<=\.)\d+")
_MAX_AGENT = 600  # characters looked at


@lru_cache(maxsize=1)
def _robot_list() -> Bots:
    return Bots()


@lru_cache(maxsize=20_000)
def _is_listed(agent: str) -> bool:
    return bool(_robot_list().is_bot(agent))


def is_declared_robot(agent: str) -> bool:
    # Agents differ mostly in their version numbers, and the list is slow to search.
    return _is_listed(_ZEROED_DIGITS.sub("0", agent[:_MAX_AGENT]))


def agent_id(agent: str | None) -> int:
    return name_id(agent) if agent and agent != "-" else 0


def source_name(referring_host: str | None) -> str:
    """A referring site. An address is not kept: it could be a visitor's own."""
    return host_name((referring_host or "").rstrip("\\")).removeprefix("www.")


class TargetJudge:
    """Says of a request's target what kind of thing it is, what it signals, and which page it names."""

    def __init__(self, settings: Settings, namer: Namer) -> None:
        self._namer = namer
        self._hosts = {host_name(host) or host for host in settings.host}
        self._include = any_of(settings.include) if settings.include else None
        self._exclude = any_of(settings.exclude) if settings.exclude else None
        self._forced = any_of(settings.page) if settings.page else None
        self._goals = [any_of([namer.asked(goal) if "*" not in goal else goal]) for goal in settings.goal]

    def judge(self, host: str | None, target: str, query: str | None, host_in_target: bool) -> tuple[int, int, str]:
        named_host, path, own_query = split_target(target)
        query = own_query or (query or "").removeprefix("?")
        host = host_name(host or named_host) if host or host_in_target else ""
        page = self._namer.page(host, path, query)
        full = with_home(page, self._namer.home)
        outcome, flags = _kind(page[page.find("/") :].partition("?")[0].lower(), query)
        if not path.startswith("/") and not named_host:
            outcome = hits.SERVICE
        elif self._forced and self._forced.match(full):
            outcome, flags = hits.VIEW, hits.READS_CONTENT
        if self._hosts and host not in self._hosts:
            return hits.FILTER, 0, ""
        for number, goal in enumerate(self._goals):
            flags |= (outcome == hits.VIEW) << (hits.FIRST_WATCHED_GOAL + number)
            if goal.match(full):
                flags |= 1 << (hits.FIRST_GOAL + number)
        if outcome == hits.VIEW and (
            (self._include and not self._include.match(full)) or (self._exclude and self._exclude.match(full))
        ):
            outcome = hits.FILTER
        return outcome, flags, page if outcome == hits.VIEW else ""


def _kind(path: str, query: str) -> tuple[int, int]:
    extension = path.rpartition(".")[2]
    if extension in kinds.ASSET_EXTENSIONS or kinds.ASSET_FOLDER.search(path):
        if kinds.ICON.search(path):
            return hits.ASSET, hits.LOADS_ICON
        return hits.ASSET, hits.LOADS_ASSETS | (hits.LOADS_STYLE if extension in ("css", "js") else 0)
    if path == "/robots.txt":
        return hits.SERVICE, hits.READS_ROBOTS_TXT
    if kinds.FOR_MACHINES.search(path):
        return hits.SERVICE, hits.MECHANICAL
    is_service = extension in kinds.SERVICE_EXTENSIONS or kinds.SERVICE_ROOT.match(path) or kinds.SERVICE.search(path)
    if is_service or (query and kinds.SERVICE_QUERY.search(query)):
        return hits.SERVICE, 0
    if kinds.DOOR.search(path) or (query and kinds.DOOR_QUERY.search(query)):
        return hits.VIEW, hits.AT_DOOR | hits.PROBES
    return hits.VIEW, 0 if kinds.LOGIN.search(path) else hits.READS_CONTENT

"""A declared robot's name and kind.

Names, and the kinds of AI robot, are from Matomo's list. Other kinds are from the crawler-user-agents list.
"""

import json
import re
from functools import cache, lru_cache
from typing import NamedTuple

OTHER_KIND = "other"
_AI_KINDS = {
    "AI Data Scraper": "AI training",
    "AI Assistant": "AI assistant",
    "AI Agent": "AI assistant",
    "AI Search Crawler": "AI search",
}
_BY_TAG = {
    "search-engine": "search",
    "seo": "SEO",
    "monitoring": "monitor",
    "social-preview": "link preview",
    "feed-reader": "feed reader",
    "scanner": "scanner",
    "advertising": "advertising",
    "archiver": "archive",
    "ai-crawler": "AI training",
    "http-library": "program",
    "browser-automation": "program",
}
_BY_CATEGORY = {
    "Search bot": "search",
    "Site Monitor": "monitor",
    "Social Media Agent": "link preview",
    "Feed Fetcher": "feed reader",
    "Feed Reader": "feed reader",
    "Security Checker": "scanner",
}
_OWN_NAME = re.compile(r"[\w.-]{0,40}(?:bot|spider|crawler|headless)[\w-]{0,20}", re.IGNORECASE)
_PRODUCT = re.compile(r"(?:Mozilla/\S+ \(compatible; ?)?([A-Za-z][\w. -]{0,39})")
_UNNAMED = "(unnamed)"


class Robot(NamedTuple):
    name: str
    kind: str


# By an agent's first word. The lists take these for one robot, and a blog's calls to itself for an SEO tool's.
_MISLISTED = {"jetmon": Robot("Jetpack monitor", "monitor"), "WordPress": Robot("WordPress", "program")}


@cache
def _tagged_patterns() -> list[tuple[re.Pattern[str], str]]:
    """The list's own module would read it in the locale's encoding."""
    from importlib.metadata import distribution  # slow to load

    file = distribution("crawler-user-agents").locate_file("crawleruseragents/crawler-user-agents.json")
    with open(str(file), encoding="utf-8") as text:
        robots = json.load(text)
    kinds = (next(filter(None, map(_BY_TAG.get, robot.get("tags", ()))), "") for robot in robots)
    return [(re.compile(robot["pattern"]), kind) for robot, kind in zip(robots, kinds, strict=True) if kind]


@lru_cache(maxsize=5000)
def robot_of(agent: str) -> Robot:
    if not agent:
        return Robot(_UNNAMED, OTHER_KIND)
    if robot := _MISLISTED.get(agent.partition("/")[0]):
        return robot
    from device_detector.parser import Bot  # slow to load

    listed = Bot(agent, None).parse().ua_data
    category = listed.get("category", "")
    kind = _AI_KINDS.get(category) or next((kind for pattern, kind in _tagged_patterns() if pattern.search(agent)), "")
    name = listed["name"] if listed.get("name", "Generic Bot") != "Generic Bot" else _own_name(agent)
    return Robot(name, kind or _BY_CATEGORY.get(category, OTHER_KIND))


def _own_name(agent: str) -> str:
    if named := _OWN_NAME.search(agent):
        return named[0]
    product = _PRODUCT.match(agent)
    return product[1].strip() if product and not product[1].startswith(("Mozilla", "MSIE")) else _UNNAMED

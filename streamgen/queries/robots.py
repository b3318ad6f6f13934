"""Who came that was no person: declared robots by name and kind, and disguised ones by reason."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from streamgen.arrays import Array, largest
from streamgen.pages.masking import with_id_patterns
from streamgen.pages.naming import with_home
from streamgen.pages.sites import HOME_SITE, site_id
from streamgen.profiles.hiding import OTHER
from streamgen.queries.requests import Json
from streamgen.queries.robot_names import Robot, robot_of
from streamgen.queries.selected import Selected
from streamgen.records import reasons
from streamgen.records.crawls import Crawls
from streamgen.records.names import NameLookup
from streamgen.records.times import Period
from streamgen.text import DAY, iso

_AGENTS_NAMED, _ROBOTS_LISTED, _PAGES = 1000, 200, 10
_HIDDEN = 20  # of the most read pages, that may be passed over because they cannot be shown
_SENT_BY_A_PERSON = ("link preview", "AI assistant")  # these kinds fetch a link that somebody pasted, however private


class SiteCrawls(NamedTuple):
    crawls: Crawls  # of all sites, with every request counted
    site: int
    names: NameLookup


def _shown_pages(pages: Array, fetchers: list[Robot], crawled: SiteCrawls, people: Selected) -> list[str]:
    """A page is named if people read it, or two robots found it by themselves. With an id in it, that takes three."""
    distinct, codes = np.unique(pages, return_inverse=True)
    fetched = set(zip(codes.tolist(), fetchers, strict=True))
    found = [code for code, robot in fetched if robot.kind not in _SENT_BY_A_PERSON]
    readers = np.bincount(np.array(found, np.int64), minlength=len(distinct))
    public = set(people.sample.visits.urls) if len(people) else set()
    shown = []
    for url, count in zip(crawled.names(distinct.tolist()), readers.tolist(), strict=True):
        is_named = url in public or count > 2 or (count == 2 and with_id_patterns(url) == url)
        is_harmless = url.count("/") == 1 and url.endswith(("/", ".txt", ".xml"))
        shown.append(url if is_named or is_harmless else "/" + OTHER)
    home = people.sample.read.shown_home if len(people) else ""
    return [with_home(shown[code], home) for code in codes.tolist()]


def _whole_days(crawled: SiteCrawls, period: Period) -> Period:
    """Declared robots are counted by the day in UTC. These are the days that lie mostly in the period.

    If those have no request, they are all the days that it touches.
    """
    nearest = Period(*((time + DAY // 2) // DAY for time in period))
    touched = Period(period.since // DAY, -(-period.until // DAY))
    return nearest if nearest.holds(crawled.crawls.counts.day).any() else touched


def _date(day: int) -> str:
    return iso(day * DAY)[:10]


def declared(crawled: SiteCrawls, period: Period, people: Selected) -> list[Json]:
    """The busiest first."""
    days = _whole_days(crawled, period)
    counts, pages = crawled.crawls.counts, crawled.crawls.pages
    counts = counts.where((counts.site == crawled.site) & days.holds(counts.day))
    agents, agent_of = np.unique(counts.agent, return_inverse=True)
    busiest = agents[largest(np.bincount(agent_of, counts.requests) * (agents != 0), _AGENTS_NAMED)].tolist()
    robots: defaultdict[int, Robot] = defaultdict(lambda: robot_of(""))
    first_named: dict[str, Robot] = {}  # a robot's kind is that of its busiest agent
    for agent, robot in zip(busiest, map(robot_of, crawled.names(busiest)), strict=True):
        robots[agent] = first_named.setdefault(robot.name, robot)

    is_wanted = (pages.site == crawled.site) & days.holds(pages.day)
    weights, pages = 1 / crawled.crawls.chances()[is_wanted], pages.where(is_wanted)
    read: defaultdict[Robot, Counter[str]] = defaultdict(Counter)
    fetchers = [robots[agent] for agent in pages.agent.tolist()]
    urls = _shown_pages(pages.page, fetchers, crawled, people)
    for robot, url, weight in zip(fetchers, urls, weights.tolist(), strict=True):
        read[robot][url] += weight

    listed, robot_of_row = [], np.array([hash(robots[agent]) for agent in agents.tolist()], np.int64)[agent_of]
    for robot in sorted(set(robots.values())):
        rows = counts.where(robot_of_row == hash(robot))
        named = (item for item in read[robot].items() if not item[0].endswith(OTHER))
        top = sorted(named, key=lambda item: (-round(item[1]), item[0]))[:_PAGES]
        listed.append(
            {
                **robot._asdict(),
                "requests": int(rows.requests.sum()),
                "page_requests": int(rows.pages.sum()),
                "first": _date(int(rows.day.min())),
                "last": _date(int(rows.day.max())),
                "pages": [{"url": url, "requests": round(requests)} for url, requests in top],
                "sampled": round(read[robot].total()) != int(rows.pages.sum()),
            }
        )
    return sorted(listed, key=lambda robot: -robot["requests"])


def disguised(automated: Selected) -> list[Json]:
    listed = []
    for reason in np.unique(automated.sessions.facts.reason).tolist():
        chosen, sample = automated.sessions.facts.reason == reason, automated.sample
        readers = (automated.weights * chosen) @ sample.visits.seen
        shown = ((sample.shown(sample.visits.urls[page]), page) for page in largest(readers, _PAGES + _HIDDEN).tolist())
        top = [(url, page) for url, page in shown if not url.endswith(OTHER)][:_PAGES]
        listed.append(
            {
                "reason": (name := reasons.NAMES[reason]),
                "description": reasons.DESCRIPTIONS[name],
                **automated.counted(chosen),
                "pages": [{"url": url, "sessions": round(float(readers[page]))} for url, page in top],
            }
        )
    return sorted(listed, key=lambda row: -row["sessions"])


def _caution(crawled: SiteCrawls | None, period: Period) -> str | None:
    if not crawled:
        return "Declared robots have no sessions, so a question with conditions leaves them out."
    sites = crawled.crawls.counts.site
    if crawled.site != site_id(HOME_SITE) and len(sites) and (sites == site_id(HOME_SITE)).all():
        return "The log does not say which site a declared robot asked for, so they are all listed under the main one."
    days = crawled.crawls.counts.day
    cuts_a_day = any(time % DAY and time // DAY in days for time in period)
    if cuts_a_day and len(days := days[_whole_days(crawled, period).holds(days)]):
        dates = " to ".join(dict.fromkeys(map(_date, (int(days.min()), int(days.max())))))
        return f"Declared robots are counted by whole days in UTC, so these are the requests of {dates}."
    return None


def robots(crawled: SiteCrawls | None, period: Period, people: Selected, automated: Selected) -> Json:
    """A declared robot's request is in no session, so a question with conditions gives no `crawled`."""
    named, kinds = declared(crawled, period, people) if crawled else [], Counter[str]()
    for robot in named:
        kinds[robot["kind"]] += robot["requests"]
    return {
        "people": round(people.weights.sum()),
        "automated": round(automated.weights.sum()),
        "requests": kinds.total(),
        "kinds": dict(kinds.most_common()),
        "caution": _caution(crawled, period),
        "declared": named[:_ROBOTS_LISTED],
        "disguised": disguised(automated),
        "ignored": people.snapshot.ignored(people.ignored),
    }

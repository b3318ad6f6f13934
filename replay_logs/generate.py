"""Writes the synthetic logs in this folder. No line is a real visitor's.

The site is a made-up garden centre, and the addresses come from the range kept for benchmarks.
Run it from the project's root: python -m replay_logs.generate
"""

import gzip
import math
import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from replay_logs.formats import BROWSERS, SITE, Request, caddy, combined

START = 1_743_379_200  # Monday 2025-03-31T00:00:00Z
DAY = 86_400
CRAWLER = "Mozilla/5.0 (compatible; ExampleBot/2.1; +https://crawler.example/about)"


class Interest(NamedTuple):
    weight: float
    pages: list[str]  # most popular first
    source: str
    buys: float = 0.0
    days: tuple[float, float] = (0, math.inf)


def _under(folder: str, names: str) -> list[str]:
    return [folder, *(f"{folder}/{name}" for name in names.split())]


_VARIETIES = " ".join(
    f"{colour}-{habit}"
    for habit in ("climber", "shrub", "rambler", "patio", "standard", "tea")
    for colour in ("red", "white", "apricot", "pink", "yellow", "lilac", "striped", "coral")
)
INTERESTS = [
    Interest(
        5,
        _under("/guides/vegetables", "tomatoes potatoes sowing-calendar beans courgettes carrots raised-beds leeks"),
        "search.example",
        0.02,
    ),
    Interest(4, _under("/shop/roses", _VARIETIES), "search.example", 0.16),
    Interest(
        3,
        _under("/guides/houseplants", "watering monstera repotting low-light orchids gnats ferns"),
        "social.example",
        0.01,
    ),
    Interest(2, _under("/visit", "opening-hours cafe directions workshops dogs"), "maps.example"),
    Interest(2, _under("/shop/tools", "secateurs spades hoses gloves kneelers sieves twine"), "compare.example", 0.24),
    Interest(1.2, _under("/help", "delivery returns track-order contact"), "mail.example"),
    Interest(1, ["/blog/no-dig-in-clay", "/blog/hot-compost", "/blog/leaf-mould", "/blog/worm-bins"], "forum.example"),
    Interest(
        4, ["/blog/late-frost-warning", "/blog/fleece-or-cloche", "/shop/frost-fleece"], "news.example", 0.1, (6.3, 99)
    ),
]


def address(number: int) -> str:
    return f"198.{18 + (number >> 16 & 1)}.{number >> 8 & 255}.{number & 255}"


def _visit(rng: random.Random, start: int, client: str, interests: list[Interest]) -> Iterator[Request]:
    interest = rng.choices(interests, [interest.weight for interest in interests])[0]
    agent, referrer, now = rng.choice(BROWSERS), rng.choice([f"https://{interest.source}/", "-"]), start
    length = 1 if rng.random() < 0.4 else 2 + min(int(rng.expovariate(0.35)), 15)
    for number in range(length):
        topic = interest if rng.random() < 0.93 else rng.choice(interests)
        page = rng.choices(topic.pages, [1 / rank for rank in range(1, len(topic.pages) + 1)])[0]
        page = "/" if number == 0 and rng.random() < 0.15 else page
        yield Request(now, client, page, agent, referrer)
        referrer = SITE + page
        for asset in ("/static/site.css?v=12", "/favicon.ico") if number == 0 else ():
            yield Request(now, client, asset, agent, referrer)
        now += rng.randint(6, 150)
    if length > 1 and rng.random() < interest.buys:
        yield Request(now, client, "/checkout", agent, referrer, 303, "POST")


def _machines(rng: random.Random, day: int) -> Iterator[Request]:
    """A crawler that says so, and a scraper and a login scanner that do not."""
    pages = [page for interest in INTERESTS for page in interest.pages]
    for _ in range(150):
        yield Request(day + rng.randrange(DAY), "192.0.2.10", rng.choice(pages), CRAWLER)
    start = day + rng.randrange(DAY - 200)
    for second, page in enumerate(pages):
        yield Request(start + second, "192.0.2.20", page, BROWSERS[1])
    for number in range(10):
        yield Request(day + rng.randrange(DAY), f"203.0.113.{number}", "/wp-login.php", BROWSERS[1], status=404)


def traffic(
    seed: int, days: int, visits_a_day: int, interests: list[Interest] = INTERESTS, start: int = START
) -> list[Request]:
    """Requests in time order. People come mostly by day, and each from an address of their own."""
    rng = random.Random(seed)
    requests: list[Request] = []
    for number in range(days * visits_a_day):
        when = number // visits_a_day + rng.triangular(0, 1, 0.6)
        current = [interest for interest in interests if interest.days[0] <= when < interest.days[1]]
        requests += _visit(rng, start + int(when * DAY), address(number), current)
    for day in range(days):
        requests += _machines(rng, start + day * DAY)
    return sorted(requests, key=lambda request: request.time)


def _write(name: str, lines: Iterable[str]) -> None:
    Path(__file__).with_name(name).write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    _write("synthetic-garden.log.gz", map(combined, traffic(1, 9, 600)))
    _write("synthetic-garden-caddy.jsonl.gz", map(caddy, traffic(2, 1, 500)))

"""Synthetic inputs, made once in the scratch folder."""

import random
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from replay_logs.formats import Request, rendered
from replay_logs.generate import DAY, START, Interest, traffic

LINES_A_VISIT = 5.2


def library(seed: int = 7) -> list[Interest]:
    """A larger site than the garden centre: 20 interests of 250 pages each, in folders."""
    rng = random.Random(seed)
    return [
        Interest(
            1 / (topic + 2),
            [f"/shelf-{topic // 4}/topic-{topic}/part-{rng.randrange(8)}/text-{page}.html" for page in range(250)],
            "search.example",
        )
        for topic in range(20)
    ]


@cache
def one_day(lines: int) -> list[Request]:
    requests = traffic(11, 1, int(lines / LINES_A_VISIT), library())
    return [request for request in requests if request.time < START + DAY]


def write(path: Path, parts: Iterable[bytes]) -> Path:
    if not path.exists():
        with path.with_suffix(".part").open("wb") as file:
            file.writelines(parts)
        path.with_suffix(".part").rename(path)
    return path


def days(folder: Path, count: int, lines_a_day: int, form: str = "combined") -> Path:
    """One day's traffic, repeated under later dates. Only Apache-style dates can be repeated."""

    def parts() -> Iterable[bytes]:
        text = rendered(one_day(lines_a_day), form)
        for day in range(count):
            yield text.replace(b"[31/Mar/2025", time.strftime("[%d/%b/%Y", time.gmtime(START + day * DAY)).encode())

    return write(folder / f"{form}-{count}x{lines_a_day}.log", parts())


def line_count(path: Path) -> int:
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 24), b""))

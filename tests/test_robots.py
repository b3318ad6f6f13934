import random

import pytest

import streamgen
from replay_logs.generate import traffic
from tests.scenes import session
from tests.support import STEADY, replayed, view, write

PEOPLE = [request for request in traffic(4, 1, 600, STEADY) if request.client.startswith("198.")]
ON_A_CDN = [request for request in PEOPLE if "/static/" not in request.url]
SEARCHED = {"referrer": "https://www.google.com/url?url=garden.example"}
LINK = {"referrer": "https://garden.example/visit"}


def walk(count, gaps, urls=None, **others):
    rng, time, requests = random.Random(1), 40_000, []
    for number in range(count):
        requests.append(view(time, urls[number % len(urls)] if urls else f"/x/{number}a", "192.0.2.7", **others))
        time += rng.randint(*gaps)
    return requests


def automated(tmp_path, site, visit):
    return replayed(write(tmp_path / "a.log", sorted(site + visit, key=lambda request: request.time)))["sessions"][
        "automated"
    ]


def also(url, **others):
    return [view(39_990, url, "192.0.2.7", **others)]


BLATANT = {
    "pace": walk(20, (0, 2), **LINK),
    "polling": walk(15, (60, 61), ["/scores/a", "/scores/b"], **LINK),
    "a browser that checks the stock": also("/site.css") + walk(40, (5, 6), ["/shoes"], **LINK),
    "reading plugins' versions": walk(2, (5, 90), ["/license.txt", "/wp-content/plugins/forms/readme.txt"]),
    "robots.txt": also("/robots.txt") + walk(3, (5, 90), **LINK),
    "length": also("/site.css") + walk(200, (5, 90), **LINK),
    "probing": also("/wp-login.php", status=404) + walk(2, (5, 90), **LINK),
    "login pages": walk(2, (5, 90), ["/wp-login.php", "/administrator"]),
    "following the login link": also("/site.css") + walk(3, (5, 90), ["/a", "/wp-login.php", "/b"], **LINK),
    "secrets": also("/.env", status=403) + walk(2, (5, 90), **LINK),
    "a search engine as the referrer of a style sheet": also("/site.css", **SEARCHED) + walk(3, (5, 90), **SEARCHED),
    "no agent": walk(2, (5, 90), agent="-", **LINK),
}
HUMAN = {
    "an image in a search engine's results": also("/rose.jpg", **SEARCHED) + walk(1, (5, 90), **SEARCHED),
    "cached assets": walk(14, (5, 90), **LINK),
    "a burst of tabs": also("/site.css") + walk(10, (0, 2), **LINK),
    "logging in": also("/wp-login.php", method="POST", status=302)
    + also("/wp-admin/a.css")
    + walk(3, (5, 90), ["/wp-login.php", "/wp-admin", "/a"], **LINK),
    "a returning member": also("/site.css")
    + walk(3, (5, 90), ["/a", "/wp-admin/profile.php", "/b"], **LINK)
    + also("/wp-login.php?action=logout", status=302),
    "leafing through a list": also("/site.css") + walk(45, (4, 6), ["/shoes"], **LINK),
    "a look at the login page": session(40_000, "192.0.2.7", ["/a", "/wp-login.php", "/b"]),
    "reading about tools": walk(
        3, (5, 90), ["/docs/administrator/start", "/tag/phpmyadmin", "/code/.gitignore"], **LINK
    ),
}


@pytest.mark.parametrize("site", [PEOPLE, ON_A_CDN], ids=["own assets", "cdn"])
@pytest.mark.parametrize("name", [*BLATANT, *HUMAN])
def test_behaviour_tells_robots_from_people(name, site, tmp_path):
    assert automated(tmp_path, site, (BLATANT | HUMAN)[name]) == (name in BLATANT)


@pytest.mark.parametrize(
    "visit",
    [
        walk(6, (5, 90)),
        walk(6, (5, 90), referrer="https://garden.example/"),
        walk(3, (0, 1), ["/a"], referrer="https://spam.example/"),
        walk(1, (0, 0), referrer="http://spam.example"),
    ],
)
def test_no_assets_counts_only_where_others_load_them(visit, tmp_path):
    assert (automated(tmp_path, PEOPLE, visit), automated(tmp_path, ON_A_CDN, visit)) == (1, 0)


def test_a_server_that_drops_agents_has_people(tmp_path):
    assert automated(tmp_path, [request._replace(agent="-") for request in ON_A_CDN], []) == 0


def test_robots_are_counted_but_neither_teach_nor_have_a_share(tmp_path):
    scrapers = [r._replace(client=f"192.0.2.{n}", time=r.time + 99 * n) for n in range(200) for r in BLATANT["pace"]]
    log = write(tmp_path / "a.log", sorted(PEOPLE + scrapers, key=lambda request: request.time))
    result = replayed(log, tmp_path / "state")
    assert (result["sessions"]["automated"], result["span"]["sessions"]) == (200, 600)
    assert "/x/" not in str(result["profiles"])
    assert [row["profile"] for row in streamgen.assign(log, tmp_path / "state") if row["automated"]] == [None] * 200
    assert "/x/" in str(replayed(log, keep_robots=True)["profiles"])

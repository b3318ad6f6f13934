"""Several sites in one log."""

import json
import random

import pytest

import streamgen
from replay_logs.formats import rendered
from streamgen.sessions import frames
from tests.scenes import DESKTOP, in_order, of_hosts, people, session, somebody
from tests.support import STEADY, append, asked, command, daemon, eventually, has_read, replayed, totals, view, write

SITES = {
    "www.garden.example": people(1, 2, 900, interests=STEADY[:3], site="https://www.garden.example"),
    "shop.tools.co.uk": people(2, 2, 300, interests=STEADY[3:5], site="https://shop.tools.co.uk"),
    "hedges.example": people(3, 2, 100, cached=1, interests=STEADY[5:], site="https://hedges.example"),
}
LISTED = [
    {"site": "garden.example", "sessions": 1800},
    {"site": "tools.co.uk", "sessions": 600},
    {"site": "hedges.example", "sessions": 200},
]


@pytest.fixture
def log(tmp_path):
    (tmp_path / "a.log").write_bytes(of_hosts(SITES))
    return tmp_path / "a.log"


def labels(client, site):
    return sorted(profile["label"] for profile in client.profiles(site=site))


def test_each_site_has_its_own_profiles_robots_and_answers(log, tmp_path):
    result = replayed(log, state := tmp_path / "state")
    assert result["sites"] == LISTED and result["site"] == "garden.example" and not result["sessions"]["automated"]
    client = streamgen.Client(state)
    assert labels(client, "https://shop.tools.co.uk/x") == ["shop/tools", "visit"]
    offers = client.recommend("https://shop.tools.co.uk/visit", limit=50)
    assert offers and {offer["url"] for offer in offers} <= {*STEADY[3].pages, *STEADY[4].pages}
    assert client.page("shop.tools.co.uk/visit")["sessions"] > 0 == client.page("/visit")["sessions"]
    assert client.ask("profiles", goal="GET shop.tools.co.uk/visit")["goals"][0]["conversions"] > 0
    rows = list(streamgen.assign(log, state, site="tools.co.uk"))
    assert len(rows) == 600 and {row["site"] for row in rows} == {"tools.co.uk"} and all(r["profile"] for r in rows)
    command("name", "p1", "Diggers", "--site", "tools.co.uk", "--state", state)
    assert "Diggers" in labels(client, "tools.co.uk") and "Diggers" not in labels(client, "garden.example")
    assert "--site chooses another: tools.co.uk (600 sessions)" in command("profiles", "--state", state).stdout


def test_two_replays_and_a_cluster_give_what_one_replay_does(log, tmp_path):
    lines, whole = log.read_bytes().splitlines(keepends=True), streamgen.replay(log)
    for number, part in enumerate((lines[:3000], lines[3000:])):
        (tmp_path / f"{number}.part").write_bytes(b"".join(part))
        apart = replayed(tmp_path / f"{number}.part", tmp_path / "state")
    assert apart["sites"] == LISTED and totals(apart) == totals(whole.summary())
    on_a_cluster = asked("replay", log, "--workers", 2, "--site", "tools.co.uk", "--state", tmp_path / "other")
    assert on_a_cluster["sites"] == LISTED and on_a_cluster["profiles"] == whole.profiles(site="tools.co.uk")
    assigned = command("assign", log, "--workers", 2, "--state", tmp_path / "other").stdout.splitlines()
    assert sorted(assigned) == sorted(command("assign", log, "--state", tmp_path / "other").stdout.splitlines())


def test_where_the_log_names_no_host_the_referrers_do(tmp_path):
    old_name = people(4, 2, 150, interests=STEADY[:3], site="https://old-garden.example")
    tools = people(2, 2, 300, cached=0.2, interests=STEADY[3:5], site="https://shop.tools.co.uk")
    result = streamgen.replay(write(tmp_path / "a.log", in_order(SITES["www.garden.example"], tools, old_name)))
    assert result.status()["sites"] == [LISTED[0] | {"sessions": 2100}, LISTED[1]]
    assert labels(result, "tools.co.uk") == ["shop/tools", "visit"]
    assert result.funnel("https://shop.tools.co.uk/shop/tools")["site"] == "tools.co.uk"


def test_declared_robots_cannot_be_split_where_the_log_names_no_host(tmp_path):
    tools = people(2, 2, 300, cached=0.2, interests=STEADY[3:5], site="https://shop.tools.co.uk")
    crawl = [view(60, "/shop/tools", agent="GPTBot/1.2")]
    result = streamgen.replay(write(tmp_path / "a.log", in_order(SITES["www.garden.example"], tools, crawl)))
    assert result.robots()["requests"] == 1
    assert "listed under the main one" in result.robots(site="tools.co.uk")["caution"]


def test_settings_regroup_hosts_and_name_the_site_of_a_file(log, tmp_path):
    grouped = replayed(log, site_of=["outdoors=*.co.uk", "outdoors=hedges.example"], keep_robots=True)
    assert grouped["sites"] == [LISTED[0], {"site": "outdoors", "sessions": 800}]
    files = [write(tmp_path / f"{name}.log", in_order(people(n, 1, 300 - n))) for n, name in enumerate("xy")]
    named = replayed(files, site_of_file=["x.example=x.log", "y.example=y*"])
    assert named["sites"] == [{"site": "x.example", "sessions": 300}, {"site": "y.example", "sessions": 299}]


@pytest.mark.parametrize("most_waiting", [50_000, 200])
def test_invented_hosts_are_counted_together(most_waiting, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "_MOST_WAITING", most_waiting)
    rng = random.Random(1)
    invented = {
        f"h{n}.invalid": session(100 * n, somebody(rng), ["/"], site=f"http://h{n}.invalid") for n in range(1500)
    }
    (log := tmp_path / "a.log").write_bytes(of_hosts(SITES | invented))
    sites = replayed(log, tmp_path / "state")["sites"]
    assert sites[:3] == LISTED and len(sites) <= 6 and sites[-1]["site"] == "(other hosts)"
    assert sum(site["sessions"] for site in sites[3:]) == 1500


def test_sites_past_the_limit_are_counted_together(log, monkeypatch):
    monkeypatch.setattr(frames, "MAX_SITES", 2)
    assert replayed(log)["sites"] == [*LISTED[:2], {"site": "(other hosts)", "sessions": 200}]


def test_one_daemon_follows_them_all(log, tmp_path):
    closed, lines = tmp_path / "sessions.jsonl", log.read_bytes().count(b"\n")
    with daemon(log, tmp_path / "state", "--sessions", closed) as client:
        has_read(client, lines)
        on_both = {
            "shop.tools.co.uk": session(172_900, "192.0.2.1", ["/shop/tools"], site="https://shop.tools.co.uk"),
            "garden.example": session(172_905, "192.0.2.1", ["/shop/roses"]),
        }
        append(log, of_hosts(on_both))
        has_read(client, lines + 4)
        client.refit()
        live = {site: client.classify(client="192.0.2.1", agent=DESKTOP, site=site) for site in on_both}
        assert [answer["label"] for answer in live.values()] == ["shop/tools", "shop/roses"]
        assert client.classify(client="192.0.2.1", agent=DESKTOP, site="hedges.example")["known"] is False
        rows = eventually(lambda: [json.loads(line) for line in closed.read_text().split("\n")[:-1]])
        assert {row["site"] for row in rows} == {site["site"] for site in LISTED}
        assert all(page.startswith("/") for row in rows for page in row["pages"])


def test_ignoring_profiles_does_not_change_which_site_is_asked_about(log, tmp_path):
    state = tmp_path / "state"
    ids = [profile["id"] for profile in replayed(log, state)["profiles"]]
    assert "garden.example" in command("ignore", *ids, "--state", state).stdout
    command("ignore", "--undo", *ids, "--state", state)
    assert streamgen.Client(state).status()["sites"] == LISTED


def test_a_daemon_answers_a_change_with_that_sites_status(log, tmp_path):
    with daemon(log, tmp_path / "state") as client:
        eventually(lambda: len(client.status()["sites"]) == len(SITES))
        assert client.refit(site="tools.co.uk")["site"] == "tools.co.uk"


@pytest.mark.parametrize("is_among_them", [True, False])
def test_a_past_with_no_host_goes_to_the_host_that_has_its_pages(is_among_them, tmp_path):
    earlier = [r._replace(time=r.time - 2 * 86_400) for r in people(4, 2, 300, interests=STEADY[3:5])]
    replayed(write(tmp_path / "old.log", earlier, "common"), state := tmp_path / "state")
    in_other_folders = {"www.garden.example": people(1, 2, 900, interests=STEADY[:1])}
    (tmp_path / "new.log").write_bytes(of_hosts(dict(list(SITES.items())[:2]) if is_among_them else in_other_folders))
    heir = {"site": "tools.co.uk", "sessions": 1200} if is_among_them else {"site": "default", "sessions": 600}
    assert replayed(tmp_path / "new.log", state)["sites"] == [LISTED[0], heir]
    assert streamgen.Client(state).status()["sites"] == [LISTED[0], heir]


def test_a_running_daemons_past_goes_to_the_right_host_though_anothers_line_comes_first(tmp_path):
    earlier = [r._replace(time=r.time - 2 * 86_400) for r in people(4, 2, 300, interests=STEADY[3:5])]
    lines = of_hosts({host: SITES[host] for host in list(SITES)[:2]}).splitlines(keepends=True)
    with daemon(log := write(tmp_path / "a.log", []), tmp_path / "state") as client:
        read = 0
        for part in (rendered(earlier, "common"), lines[0], b"".join(lines[1:])):
            append(log, part)
            has_read(client, read := read + part.count(b"\n"))
        eventually(lambda: client.status()["sites"][1:] == [{"site": "tools.co.uk", "sessions": 1200}])
        # The line that came before the home was known is cut off from the rest of its session.
        assert client.status()["sites"][0]["sessions"] == pytest.approx(1800, abs=1)


def test_a_site_keeps_its_past_though_its_first_lines_with_a_host_are_for_new_pages(tmp_path):
    earlier = [r._replace(time=r.time - 2 * 86_400) for r in people(4, 2, 300, interests=STEADY[3:5])]
    replayed(write(tmp_path / "old.log", earlier, "common"), state := tmp_path / "state")
    rng = random.Random(2)
    news = in_order(*(session(60 * n, somebody(rng), [f"/shop/new/{n}-spade"]) for n in range(40)))
    (tmp_path / "new.log").write_bytes(of_hosts({"shop.tools.co.uk": news}))
    assert replayed(tmp_path / "new.log", state)["sites"] == [{"site": "tools.co.uk", "sessions": 640}]


def test_a_wiki_is_named_by_the_referrers_of_the_script_that_serves_its_styles(tmp_path):
    page = view(0, "/wiki/Roses")
    styles = view(0, "/w/load.php?modules=site&only=styles", referrer="https://example.org/wiki/Roses")
    assert replayed(write(tmp_path / "a.log", [page, styles]))["site"] == "example.org"

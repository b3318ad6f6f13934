import json

import pandas as pd
import pytest

import streamgen
from replay_logs.generate import DAY, address
from tests.scenes import in_order, of_hosts, session
from tests.support import AGENT, command, view, write


def visits(paths, start=0):
    requests = [
        view(start + 60 * n + 7 * step + n % 3 * step, url, address(start + n))
        for n, path in enumerate(paths)
        for step, url in enumerate(path)
    ]
    return sorted(requests, key=lambda request: request.time)


def offered(source, pages, **options):
    return [offer["url"] for offer in source.recommend(pages, **options)]


def test_it_follows_the_path_and_gives_reasons(tmp_path):
    result = streamgen.replay(
        write(tmp_path / "a.log", visits([["/a", "/hub", "/after-a"], ["/b", "/hub", "/after-b"]] * 50))
    )
    assert offered(result, ["/a"])[:2] == ["/hub", "/after-a"]
    assert offered(result, ["/b/", "https://garden.example/hub?utm_source=x"], limit=1) == ["/after-b"]
    assert result.recommend(["/a"])[0]["reason"] == "often read with /a"
    assert result.recommend([])[0] | {"score": 0} == {"url": "/hub", "score": 0, "reason": "popular", "link": "/hub"}
    assert offered(result, ["/unknown"])[0] == "/hub" and "/hub" not in offered(result, ["/hub"])


def test_it_forgets(tmp_path):
    log = write(tmp_path / "a.log", visits([["/a", "/old"]] * 300) + visits([["/a", "/new"]] * 100, 5 * DAY))
    assert offered(streamgen.replay(log, half_life="1d"), ["/a"])[0] == "/new"
    assert offered(streamgen.replay(log, half_life="none"), ["/a"])[0] == "/old"


def test_a_page_that_is_gone_is_not_offered_until_it_is_back(tmp_path):
    state = tmp_path / "state"
    assert "/b" in offered(
        streamgen.replay(write(tmp_path / "1.log", visits([["/a", "/b", "/c"]] * 40)), state), ["/a"]
    )
    assert offered(
        streamgen.replay(write(tmp_path / "2.log", [view(9000, "/b", status=410, agent="ExampleBot/1")]), state),
        ["/a"],
    ) == ["/c"]
    assert "/b" in offered(streamgen.replay(write(tmp_path / "3.log", [view(9100, "/b")]), state), ["/a"])


def test_nothing_private_is_stored_or_shown(tmp_path):
    secrets = ["jo.doe", "f3" * 20, "hunter2", "198.18.0."]
    private = ["/u/jo.doe@mail.example", f"/get/{'f3' * 20}", "/a?password=hunter2"]
    paths = [["/a", "/item/777001"]] * 3 + [["/a", "/item/555002"]] * 2 + [["/a", *private]] * 40
    log, state = write(tmp_path / "a.log", visits(paths)), tmp_path / "state"
    result = streamgen.replay(
        log, state, sessions=tmp_path / "sessions.jsonl", generalize="none", timeout="1m", lateness=0
    )
    result.write(tmp_path / "report.html")
    shown = json.dumps([result.ask("report"), result.recommend(["/a"], limit=50), result.recommend(["/item/555002"])])
    shown += (
        command("assign", log, "--state", state).stdout
        + (tmp_path / "sessions.jsonl").read_text()
        + (tmp_path / "report.html").read_text()
    )
    stored = b"".join(path.read_bytes() for path in state.glob("**/*.*")).decode("latin-1")
    assert not [secret for secret in secrets if secret in shown + stored]
    assert "555002" not in shown and offered(result, ["/a"], limit=50) == ["/item/777001"]
    assert state.stat().st_mode & 0o777 == 0o700 and all(
        path.stat().st_mode & 0o77 == 0 for path in state.glob("**/*.*")
    )
    assert next(streamgen.assign(log, state, with_client=True))["client"] == "198.18.0.0"


def test_a_missing_query_does_not_take_its_page_away(tmp_path):
    log = write(tmp_path / "a.log", [*visits([["/a", "/b"]] * 40), view(9000, "/b?author=9", status=404)])
    assert offered(streamgen.replay(log), ["/a"]) == ["/b"]


PRIVATE = ["/admin/config/people", "/wp-admin", "/login", "/my-account/orders", "/user/7", "/checkout", "/thank-you"]
PRIVATE += ["/?p=35&preview=true", "/doku.php?id=start&do=edit", "/w/index.php?title=Roses&action=submit"]
PRIVATE += ["/abmelden", "/de/mein-konto", "/logged-out", "/404.html", "/error"]
PUBLIC = [
    "/docs/admin/backups",
    "/blog/login-tips",
    "/accounting",
    "/art/404",
    "/news/a",
    "/shop.php?action=info&id=11",
]


def test_private_and_goal_pages_are_offered_only_when_asked_for(tmp_path):
    log = write(tmp_path / "a.log", visits([["/a", page] for page in [*PRIVATE, *PUBLIC, "/done", "/draft"]] * 20))
    result = streamgen.replay(log, goal="/done", never_offer="/draft", keep_robots=True)
    assert sorted(offered(result, ["/a"], limit=50)) == sorted(PUBLIC)
    assert sorted(offered(result, ["/a"], limit=50, include="/*", exclude=["/docs", "/blog"])) == PUBLIC[2:]
    assert offered(result, ["/a"], include="/login") == ["/login"] and not offered(result, ["/a"], include="/draft")


def test_a_live_visitor_can_be_asked_about_with_the_page_that_they_are_on(tmp_path):
    requests = visits([["/a", "/b", "/c"], ["/x", "/y", "/z"]] * 20)
    result = streamgen.replay(write(tmp_path / "a.log", [*requests, view(2500, "/a"), view(2500, "/new", "192.0.2.2")]))
    assert offered(result, ["/b"], client="192.0.2.1", agent=AGENT)[0] == "/c"
    answers = [result.classify(client=client, agent=AGENT) for client in ("192.0.2.2", "192.0.2.3")]
    assert [(answer["profile"], answer["known"]) for answer in answers] == [(None, True), (None, False)]


def test_one_visitor_cannot_steer_the_recommendations(tmp_path):
    honest = visits([["/a", "/b"], ["/a", "/b"], ["/x", "/y"]] * 60)
    pushed = [
        view(2000 * session + 11 * step + step * step % 9, ["/a", page][step % 2], "203.0.113.7")
        for session, page in enumerate(["/y", "/?page=Call+us", "/%5Celsewhere.example"] * 60)
        for step in range(10)
    ]
    log = write(tmp_path / "a.log", sorted(honest + pushed, key=lambda request: request.time))
    assert sorted(found := offered(streamgen.replay(log), ["/a"], limit=50)) == ["/b", "/x", "/y"] and found[0] == "/b"


def test_a_404_for_another_spelling_does_not_take_a_page_away(tmp_path):
    spellings = ["/b/", "/b/index.php", "//b", "/%62", "/B", "/b#respond"]
    others = [view(9000 + n, url, status=404) for n, url in enumerate(spellings)]
    log = write(tmp_path / "a.log", [*visits([["/a", "/b"]] * 40), *others])
    assert offered(streamgen.replay(log), ["/a"]) == ["/b"]


def test_a_pattern_ignores_case_where_the_site_does(tmp_path):
    log = write(tmp_path / "a.log", visits([["/a", "/Drafts/One"], ["/a", "/b"]] * 20), "iis")
    assert offered(streamgen.replay(log, never_offer="/drafts", keep_robots=True), ["/a"]) == ["/b"]


def test_private_pages_are_known_behind_a_region_and_a_language(tmp_path):
    private, public = (
        ["/us/en/checkout", "/store/eu/account", "/en-gb/shop/cart"],
        ["/en/docs/settings", "/a/b/c/success"],
    )
    log = write(tmp_path / "a.log", visits([["/a", page] for page in [*private, *public]] * 20))
    assert sorted(offered(streamgen.replay(log, keep_robots=True), ["/a"], limit=50)) == sorted(public)


def test_each_include_names_its_own_pages_and_a_form_goal_hides_none(tmp_path):
    log = write(tmp_path / "a.log", visits([["/a", page] for page in ("/cart", "/blog/one", "/b")] * 20))
    result = streamgen.replay(log, goal="POST /blog 303", keep_robots=True)
    assert sorted(offered(result, ["/a"], include=["/cart", "/b"])) == ["/b", "/cart"]
    assert sorted(offered(result, ["/a"])) == ["/b", "/blog/one"]


def test_a_visitor_who_has_been_away_past_the_timeout_starts_afresh(tmp_path):
    requests = [*visits([["/a", "/b", "/c"], ["/x", "/y", "/z"]] * 20), view(2500, "/a"), view(2520, "/b")]
    result = streamgen.replay(write(tmp_path / "a.log", [*requests, view(2520 + 45 * 60, "/x", "192.0.2.2")]))
    assert result.classify(["/x"], client="192.0.2.1", agent=AGENT) == result.classify(["/x"]) | {"known": False}


def links(source, pages, **options):
    return sorted(offer["link"] for offer in source.recommend(pages, limit=100, **options))


SERVED = ["/", "/blog/roses/", "/shop/hoes", "/manual/index.html", "/guide/index.html", "/a.pdf", "/a%2Fb/", "/a%20b"]
SERVED += ["/gr%C3%BCn/", "/app/index.php?page=tea%20roses", "/app/index.php?page=100%25_wool"]
SERVED += [f"/{script}={n}" for script in ("a.php?productId", "b.php?ID", "index.php?cPath=3&main_page") for n in "12"]


def test_a_link_is_written_as_the_site_serves_it(tmp_path):
    log = write(tmp_path / "a.log", visits([["/a", page] for page in SERVED] * 10))
    streamgen.replay(log, tmp_path / "state")
    assert links(streamgen.Client(tmp_path / "state"), ["/a"]) == sorted(SERVED)
    views = [(number, page) for number, served in enumerate(SERVED * 10) for page in ("/a", served)]
    table = pd.DataFrame(views, columns=["session_id", "page"])
    assert links(streamgen.replay(table), ["/a"]) == sorted(SERVED)


@pytest.mark.parametrize("ending", ["", "/"])
def test_links_hold_on_a_site_whose_pages_outnumber_the_bytes_kept_of_them(ending, tmp_path):
    pages = [f"/shop/item-{number}{ending}" for number in range(100)]
    others = [[f"/archive/note-{number}{ending}"] for number in range(100_000)]
    requests = visits([["/a", page] for page in pages] * 3) + [
        view(20_000 + number // 50, page, address(1000 + number)) for number, (page,) in enumerate(others)
    ]
    found = links(streamgen.replay(write(tmp_path / "a.log", requests), keep_robots=True), ["/a"])
    assert len(set(found) & set(pages)) >= 98 and {link.rstrip("/") for link in found} == {p.rstrip("/") for p in pages}


def test_a_bare_path_is_of_the_host_that_has_it(tmp_path):
    shop = visits([["/shop/a", "/shop/b", "/about"]] * 60)
    docs = visits([["/guide/a", "/about", "/guide/b"]] * 40, start=7)
    (tmp_path / "a.log").write_bytes(of_hosts({"garden.example": shop, "docs.garden.example": docs}))
    result = streamgen.replay(tmp_path / "a.log")
    assert result.classify(["/guide/a"]) == result.classify(["https://docs.garden.example/guide/a"])
    assert result.recommend(["/guide/a", "/about"])[0]["link"] == "//docs.garden.example/guide/b"
    assert "docs.garden.example/about" not in offered(result, ["/guide/a", "/about"])
    assert "garden.example/about" not in offered(result, ["/about"])
    assert result.page("/guide/b")["sessions"] == 40


def test_a_page_that_only_a_form_leads_to_is_not_offered(tmp_path):
    requests = []
    for number in range(40):
        start, client = 100 * number, address(number)
        requests += session(start, client, ["/yhteys", "/tuote", "POST /kori 303"])
        requests += [view(start + 44, "/tuote", client), view(start + 60, "/yhteys", client, method="POST", status=303)]
        requests += [view(start + 60, "/kiitos", client)]
    result = streamgen.replay(write(tmp_path / "a.log", in_order(requests)))
    assert offered(result, ["/yhteys"]) == ["/tuote"] and offered(result, ["/yhteys"], include="/kiitos") == ["/kiitos"]


@pytest.mark.parametrize(
    ("logged", "given"),
    [("::ffff:192.0.2.1",) * 2, ("192.0.2.1", "::ffff:192.0.2.1"), ("2001:db8::a", "2001:DB8:0:0:0:0:0:A")],
)
def test_a_live_visitor_is_found_however_their_address_is_written(logged, given, tmp_path):
    result = streamgen.replay(write(tmp_path / "a.log", [view(0, "/a", logged)]))
    assert result.classify(client=given, agent=AGENT)["known"]


def test_a_named_visitor_is_found_with_or_without_an_agent(tmp_path):
    log = write(tmp_path / "a.log", [view(0, "/a")])
    log.write_text(log.read_text().replace(" - - ", " - u17 "))
    result = streamgen.replay(log, visitor_field="user")
    assert result.classify(client="u17")["known"] and result.classify(client="u17", agent=AGENT)["known"]


def test_a_call_that_every_page_makes_as_it_opens_is_no_form(tmp_path):
    views = visits([["/a", f"/roses/{name}"] for name in "xyz"] * 20)
    calls = [request._replace(url="/count", method="POST", status=302) for request in views]
    result = streamgen.replay(write(tmp_path / "a.log", in_order(views, calls)))
    assert sorted(offered(result, ["/a"])) == ["/roses/x", "/roses/y", "/roses/z"]


def test_a_link_to_another_host_keeps_its_www(tmp_path):
    logs = {"docs.garden.example": visits([["/a", "/b"]] * 60), "www.garden.example": visits([["/x/", "/y/"]] * 30, 99)}
    (tmp_path / "a.log").write_bytes(of_hosts(logs))
    assert streamgen.replay(tmp_path / "a.log").recommend(["/x/"])[0]["link"] == "//www.garden.example/y/"


def test_a_404_past_the_end_of_a_list_does_not_take_it_away(tmp_path):
    lost = [view(9000, f"/blog?{key}=999", status=404) for key in ("page", "paged")]
    result = streamgen.replay(write(tmp_path / "a.log", visits([["/a", "/blog"]] * 40) + lost))
    assert offered(result, ["/a"]) == ["/blog"]

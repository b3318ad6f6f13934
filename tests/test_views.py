"""Page views as the address bar showed them, from made-up visitors' requests."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import streamgen
from replay_logs.formats import SITE, combined
from replay_logs.generate import DAY, START
from streamgen.pages.spelling import learned_spellings, spelled
from streamgen.parsing.zones import in_utc
from streamgen.sessions import habits
from streamgen.state.saved import SavedState
from tests.support import AGENT, append, command, daemon, eventually, has_read, view, write

GOOGLE = "https://www.google.com/"
ME = "192.0.2.1"
CROWD = 60
LATER = CROWD * 100  # seconds after which the crowd has gone


def requests(script, client=ME, start=LATER):
    """Each line has the seconds, the URL and, if wanted, the referrer, the status and the method."""
    made = []
    for line in script.strip().splitlines():
        seconds, url, *rest = line.split()
        referrer, status, method = [*rest, *("-", "200", "GET")[len(rest) :]]
        referrer = SITE + referrer if referrer.startswith("/") else referrer
        made.append(view(start + int(seconds), url, client, referrer=referrer, status=int(status), method=method))
    return made


def crowd(script, start=0):
    """Visitors who follow the script, each with their own `{n}` and one of two `{topic}`s."""
    made = []
    for n in range(CROWD):
        own = script.format(n=n, topic=("roses", "tools")[n % 2], google=GOOGLE)
        made += requests(own, f"198.51.{n}.7", start + 100 * n)
    return sorted(made, key=lambda request: request.time)


SHOP = """
    0 /{topic} {google}
    0 /site.css /{topic}
    0 /mini-cart /{topic}
    20 /{topic}/item-{n} /{topic}
    20 /photos/{n}.jpg /{topic}/item-{n}
    20 /mini-cart /{topic}/item-{n}
    20 /delivery /{topic}/item-{n}
    20 /frame.css /delivery
    21 /stock/{n} /{topic}/item-{n}
    50 /inbox /{topic}/item-{n}
    80 /inbox /{topic}/item-{n}
"""
APP = """
    0 /{topic} {google}
    0 /app.js /{topic}
    0 /api/session /{topic}
    15 /api/lists/{topic} /{topic}/all
    40 /api/things/{n} /{topic}/item-{n}
"""
PLAIN = """
    0 /{topic} {google}
    0 /site.css /{topic}
    20 /{topic}/all /{topic}
    45 /{topic}/care /{topic}/all
"""


@pytest.fixture
def site(tmp_path):
    class Site:
        log, state = tmp_path / "access.log", tmp_path / "state"

        def read(self, made, **settings):
            if made is not None:
                write(self.log, made)
            self.summary = streamgen.replay(self.log, self.state, **settings).summary()
            self.sessions = list(streamgen.assign(self.log, self.state, with_client=True))
            return self

        def of(self, client=ME):
            return [session for session in self.sessions if session["client"] == client]

        def pages(self, client=ME):
            return [session["pages"] for session in self.of(client)]

        def viewed(self):
            return {page for session in self.sessions for page in session["pages"]}

        def no_pages(self):
            return {row["url"]: row for row in streamgen.Client(self.state).ask("urls")["no_pages"]}

    return Site()


def seconds_of(session):
    return [datetime.fromisoformat(session[end]).timestamp() - START - LATER for end in ("start", "end")]


@pytest.mark.parametrize(
    ("script", "pages"),
    [
        ("0 /gone?gclid=1 {google} 404\n0 /site.css /gone\n9 /roses /gone", ["/roses"]),
        ("0 /site.css /roses\n1 /roses?gclid=1 {google}\n9 /roses/all /roses", ["/roses", "/roses/all"]),
    ],
    ids=["an error page", "a style sheet that is logged first"],
)
def test_a_session_keeps_its_source_whatever_it_begins_with(script, pages, site):
    (session,) = site.read(crowd(PLAIN) + requests(script.format(google=GOOGLE))).of()
    assert (session["pages"], session["channel"], session["source"]) == (pages, "paid", "google")


def test_a_receipt_that_a_script_opens_is_a_page_and_a_refreshed_cart_is_none(site):
    script = "60 /add /{topic}/care 200 POST\n60 /totals /{topic}/care\n90 /pay /{topic}/care\n"
    site.read(crowd(PLAIN + script + "120 /order /pay 200 POST\n121 /receipt /pay"))
    assert all(session["pages"][-2:] == ["/pay", "/receipt"] for session in site.sessions)
    assert "/totals" not in site.viewed()


def test_a_page_that_asks_its_own_url_for_data_is_viewed_once(site):
    site.read(crowd(PLAIN + "48 /{topic}/care?similar=1 /{topic}/care"))
    assert {len(session["pages"]) for session in site.sessions} == {3}


def test_beacons_leave_room_for_the_order(site):
    beacons = "".join(f"{50 + 2 * n} /beat /roses/care 200 POST\n" for n in range(300))
    script = PLAIN.format(topic="roses", google=GOOGLE) + beacons + "700 /order /roses/care 303 POST"
    site.read(crowd(PLAIN) + requests(script))
    assert streamgen.Client(site.state).funnel("POST /order 303")["steps"][0]["sessions"] == 1


def test_a_service_worker_may_fetch_what_the_visitor_clicks_for(site):
    site.read(crowd(PLAIN) + requests(f"0 /roses {GOOGLE}\n20 /roses/all /sw.js\n50 /roses/care /sw.js"))
    assert site.pages() == [["/roses", "/roses/all", "/roses/care"]]


def test_what_a_service_worker_fetches_is_no_view_until_it_is_opened(site):
    script = PLAIN + "46 /sw.js /{topic}\n47 /offline.html /sw.js\n47 /help /sw.js"
    site.read(crowd(script) + requests(script.format(topic="roses", google=GOOGLE) + "\n70 /map.png /help"))
    assert site.pages()[0][-1] == "/help" and "/offline.html" not in site.viewed()
    assert sum("/help" in session["pages"] for session in site.sessions) == 1


@pytest.mark.parametrize("first", ["/health", "/horses/feed", "/wiki/File:Cat.jpg"])
def test_a_first_page_that_looks_like_none_makes_no_site_of_its_source(first, site):
    script = f"0 {first} {{google}}\n0 /site.css {first}\n20 /stories/{{topic}} {first}\n40 /about /stories/{{topic}}"
    site.read(crowd(PLAIN) + crowd(script, start=LATER))
    assert len(site.summary["sites"]) == 1 and {session["source"] for session in site.sessions} == {"google"}
    assert (first in site.viewed()) == (first != "/horses/feed")


def test_a_navigation_that_only_referrers_show_is_a_view_with_its_time(site):
    site.read(crowd(APP) + requests(APP.format(n=99, topic="roses", google=GOOGLE)))
    assert site.pages() == [["/roses", "/roses/all", "/roses/item-99"]]
    assert seconds_of(site.of()[0]) == [0, 40]


@pytest.mark.parametrize(
    "data",
    [
        "{}/__data.json",
        "{}?_rsc=1x2y",
        "{}/_payload.json?7f3a",
        "/_next/data/b41d{}.json",
        "/page-data{}/page-data.json",
    ],
)
def test_a_lone_request_for_a_pages_data_is_a_view_and_a_burst_is_not(site, data):
    burst = "".join(f"1 {data.format(page)} /roses\n" for page in ("/a", "/b", "/c"))
    site.read(requests(f"0 /roses {GOOGLE}\n0 /app.js /roses\n{burst}30 {data.format('/tools')} /roses"))
    assert site.pages() == [["/roses", "/tools"]]
    assert seconds_of(site.of()[0]) == [0, 30]


def test_a_prefetched_page_counts_only_once_the_visitor_is_seen_on_it(site):
    script = f"""
        0 /roses {GOOGLE}
        0 /app.js /roses
        1 /a /roses
        1 /b /roses
        1 /c /roses
        30 /b.jpg /b
    """
    assert site.read(requests(script)).pages() == [["/roses", "/b"]]
    assert seconds_of(site.of()[0]) == [0, 30]


def test_prefetching_is_seen_where_a_cdn_serves_the_assets(site):
    site.read(crowd("0 /{topic} {google}\n1 /a /{topic}\n1 /b /{topic}\n1 /c /{topic}\n30 /d /b\n30 /e /b\n30 /f /b"))
    assert site.sessions[0]["pages"] == ["/roses", "/b"]


def test_what_a_prefetched_page_fetches_as_it_opens_is_no_view(site):
    burst = "".join(f"1 /{page}/_payload.json /roses\n" for page in "abc")
    site.read(requests(f"0 /roses {GOOGLE}\n0 /app.js /roses\n{burst}30 /b.jpg /b\n30 /d/_payload.json /b"))
    assert site.pages() == [["/roses", "/b"]]


@pytest.mark.parametrize("asks_first", [True, False], ids=["before-the-route", "after-the-route"])
def test_the_calls_that_carry_an_app_from_page_to_page_are_learned(site, asks_first):
    """Everyone enters at `/`, and nothing in the calls' names gives them away."""
    first, second = ("/", "/{topic}") if asks_first else ("/{topic}", "/item-{n}")
    script = f"0 / {{google}}\n0 /app.js /\n20 /content/{{topic}} {first}\n50 /content/item-{{n}} {second}"
    site.read(crowd(script + "\n55 /{n}.jpg /item-{n}"))
    assert site.sessions[0]["pages"] == ["/", "/roses", "/item-0"]
    assert not any(page.startswith("/content") for page in site.viewed())


def test_a_busy_apps_host_is_known_beside_one_that_is_proven_by_chance(site):
    calls = "".join(f"{50 + 5 * n} /api/counts/{n} /{{topic}}/item-{{n}}\n" for n in range(20))
    site.read(crowd(APP.rstrip() + "\n" + calls) + requests("0 /\n9 /roses https://mirror.example/"))
    assert site.sessions[0]["pages"] == ["/roses", "/roses/all", "/roses/item-0"]


def test_a_link_from_another_site_leads_to_a_page(site):
    assert site.read(crowd(SHOP) + requests(f"0 /delivery {GOOGLE}")).pages() == [["/delivery"]]


def test_fragments_frames_and_polls_are_no_views(site):
    site.read(crowd(SHOP))
    assert [session["pages"] for session in site.sessions] == [
        [f"/{topic}", f"/{topic}/item-{n}"] for n, topic in enumerate(["roses", "tools"] * (CROWD // 2))
    ]


def test_assets_that_scripts_serve_are_no_views(site):
    site.read(requests(f"0 /roses {GOOGLE}\n0 /css.php /roses\n1 /thumb.php?id=3 /roses\n1 /roses?css=main /roses"))
    assert site.pages() == [["/roses"]]


def test_calls_show_a_browser_and_never_make_a_person_a_robot(site):
    polls = "".join(f"{5 * n} /inbox /roses\n" for n in range(1, 200))
    site.read(crowd(SHOP) + requests(f"0 /roses\n0 /mini-cart /roses\n{polls}"))
    assert [(session["pages"], session["automated"]) for session in site.of()] == [(["/roses"], False)]


def test_a_tab_that_polls_for_hours_neither_starts_nor_extends_a_session(site):
    polls = [f"{60 * n} /inbox /roses" for n in range(1, 600)]
    polls.insert(300, "18010 /tools /roses\n18010 /mini-cart /tools")
    script = f"0 /roses {GOOGLE}\n0 /site.css /roses\n" + "\n".join(polls[:301])
    script += "\n" + "\n".join(polls[301:]).replace("/roses", "/tools")
    forgotten = requests("\n".join(polls[:300]), "192.0.2.2")
    site.read(sorted(crowd(SHOP) + requests(script) + forgotten, key=lambda request: request.time))
    assert site.pages() == [["/roses"], ["/tools"]]
    assert [seconds_of(session) for session in site.of()] == [[0, 0], [18010, 18010]]
    assert not site.of("192.0.2.2") and not any(session["automated"] for session in site.of())


def test_two_tabs_that_poll_are_not_viewed_in_turn(site):
    polls = "".join(f"{60 * n} /inbox /roses\n{60 * n + 30} /inbox /roses/all\n" for n in range(1, 200))
    site.read(crowd(SHOP) + requests(f"0 /roses {GOOGLE}\n0 /app.js /roses\n10 /a.jpg /roses/all\n{polls}"))
    (pages,) = site.pages()
    assert set(pages) == {"/roses", "/roses/all"} and len(pages) <= 4


def test_a_pdf_that_is_read_in_ranges_is_one_view(site):
    ranges = "".join(f"{20 + 4 * n} /guide.pdf {('/roses', '/guide.pdf')[n % 2]} 206\n" for n in range(30))
    site.read(crowd(f"0 /roses {{google}}\n0 /site.css /roses\n19 /guide.pdf /roses\n{ranges}"))
    assert [session["pages"] for session in site.sessions] == [["/roses", "/guide.pdf"]] * CROWD


def test_what_a_player_fetches_in_ranges_is_no_view_and_a_page_that_a_cdn_fetches_so_is_one(site):
    script = PLAIN.replace("/all /{topic}", "/all /{topic} 206") + "60 /stream/{n} /{topic}/care 206"
    site.read(crowd(script))
    assert site.viewed() == {f"/{topic}{page}" for topic in ("roses", "tools") for page in ("", "/all", "/care")}


@pytest.mark.parametrize("status", [301, 308])
def test_a_dead_end_behind_a_redirect_is_a_page(site, status):
    site.read(crowd(PLAIN + f"70 /thanks /{{topic}}/care {status}\n70 /thanks/ /{{topic}}/care"))
    assert {session["pages"][-1] for session in site.sessions} == {"/thanks"}


@pytest.mark.parametrize(("sent_to", "sessions"), [("/apply", 1), ("/beat", 2)])
def test_a_form_that_is_sent_to_its_own_page_keeps_a_session_going(site, sent_to, sessions):
    steps = "".join(f"{600 * n} {sent_to} /apply 200 POST\n" for n in range(1, 9))
    site.read(crowd(PLAIN) + requests(f"0 /apply {GOOGLE}\n0 /site.css /apply\n{steps}5000 /thanks /apply"))
    assert len(site.of()) == sessions and site.pages()[-1][-1] == "/thanks"


@pytest.mark.parametrize(
    ("script", "pages"),
    [
        ("0 /api/session /roses\n20 /api/lists/tools /tools/all\n40 /api/things/1 /tools/item-1", [["/tools/all", "/tools/item-1"]]),
        ("0 /api/session /roses\n30 /api/session /tools\n60 /api/session /roses\n90 /api/session /tools", []),
        ("0 /api/session /roses\n30 /api/lists/tools /tools\n60 /api/session /roses\n90 /api/lists/tools /tools", []),
        ("0 /api/session /roses\n1 /api/lists/tools /tools/all", []),
        ("0 /roses/a /roses/b\n20 /api/lists/tools /tools/all", [["/roses/a"]]),
    ],
    ids=["someone goes on", "two tabs poll", "each its own call", "two tabs wake", "forged referrers"],
)  # fmt: skip
def test_an_app_that_is_open_already_needs_no_request_for_a_page(site, script, pages):
    site.read(crowd(APP) + requests(script))
    assert site.pages() == pages


def test_a_page_that_polls_its_own_url_is_viewed_once_and_a_list_once_for_each_of_its_pages(site):
    polls = "".join(f"{50 + 10 * n} /{{topic}}/care /{{topic}}/care\n" for n in range(40))
    leafing = f"0 /roses {GOOGLE}\n0 /site.css /roses\n9 /roses?page=2 /roses\n30 /roses?page=3 /roses?page=2"
    site.read(sorted(crowd(PLAIN + polls.strip()) + requests(leafing), key=lambda request: request.time))
    assert {(len(session["pages"]), session["automated"]) for session in site.sessions} == {(3, False)}


def test_someone_who_goes_on_from_a_tab_that_has_polled_for_long_is_no_robot(site):
    polls = "".join(f"{60 * n} /inbox /{{topic}}/care\n" for n in range(1, 40))
    site.read(crowd(PLAIN + polls + "2400 /help /{topic}/care"))
    assert len(site.sessions) == 2 * CROWD and not any(session["automated"] for session in site.sessions)


@pytest.mark.parametrize(
    ("script", "origin"),
    [
        ("0 /thanks https://checkout.stripe.com/", ("direct", None)),
        ("0 /roses https://mail.google.com/ 302\n20 /callback https://idp.uni.example/ 302\n20 /roses https://idp.uni.example/", ("email", "gmail")),
        ("0 /roses https://stripe.com/", ("referral", "stripe.com")),
        ("0 /roses https://developer.okta.com/", ("referral", "developer.okta.com")),
    ],
)  # fmt: skip
def test_a_service_to_pay_or_to_log_in_at_is_no_source(site, script, origin):
    (session,) = site.read(crowd(PLAIN) + requests(script)).of()
    assert (session["channel"], session["source"]) == origin


@pytest.mark.parametrize(("loaded_last", "is_a_click"), [("/favicon.ico -", False), ("/late.js /roses", False), ("/far-down.jpg /roses", True)])  # fmt: skip
def test_a_link_that_is_fetched_as_a_slow_page_has_loaded_is_no_view(site, loaded_last, is_a_click):
    script = f"0 /roses {GOOGLE}\n1 /site.css /roses\n7 {loaded_last}\n7 /roses/care /roses"
    site.read(crowd(PLAIN + "45 /care.jpg /{topic}/care") + requests(script))
    assert site.pages() == [["/roses", "/roses/care"][: 1 + is_a_click]]


def test_a_click_just_after_a_late_script_leads_to_a_page_that_loads_nothing(site):
    site.read(crowd(PLAIN) + requests(f"0 /roses {GOOGLE}\n1 /site.css /roses\n7 /late.js /roses\n8 /help /roses"))
    assert site.pages() == [["/roses", "/help"]]


@pytest.mark.parametrize(("between", "views"), [("", 1), ("0 /site.css /roses\n", 2)])
def test_a_page_that_is_asked_for_twice_and_loads_once_is_one_view(site, between, views):
    site.read(requests(f"0 /roses {GOOGLE}\n{between}1 /roses {GOOGLE}\n1 /site.css /roses"))
    assert site.pages() == [["/roses"] * views]


@pytest.mark.parametrize(
    "steps",
    [
        [f"{time} /quiz /quiz" for time in (20, 30, 40, 55, 63, 80)],
        [f"{10 * n} /quiz /quiz 303 POST\n{10 * n} /quiz /quiz" for n in range(2, 8)],
    ],
    ids=["two equal gaps", "a form each time"],
)
def test_a_reader_who_comes_to_the_same_page_again_and_again_is_not_polling(site, steps):
    site.read(
        requests("\n".join([f"0 /roses {GOOGLE}", "0 /site.css /roses", "5 /quiz /roses", *steps, "99 /end /quiz"]))
    )
    assert site.pages() == [["/roses", *["/quiz"] * 7, "/end"]]


def test_a_host_that_links_to_the_home_page_twice_is_not_this_site(site):
    twice = requests(f"0 / {GOOGLE}\n60 / https://blog.example/", "192.0.2.2")
    site.read(crowd(PLAIN) + twice + requests("0 /roses https://blog.example/", start=LATER + 100))
    assert site.of()[0]["source"] == "blog.example"


def test_a_call_that_fails_still_shows_that_the_app_was_opened(site):
    site.read(crowd("0 / {google}\n0 /api/me / 401\n20 /api/lists/{topic} /{topic}\n45 /api/things/{n} /item-{n}"))
    assert site.sessions[0]["pages"] == ["/", "/roses", "/item-0"]


def test_a_dead_end_that_loads_nothing_is_still_a_page(site):
    site.read(crowd(PLAIN + "70 /{topic}/seeds /{topic}/all"))
    assert site.sessions[0]["pages"] == ["/roses", "/roses/all", "/roses/care", "/roses/seeds"]


def test_real_pages_under_api_are_pages(site):
    script = """
        0 /guide {google}
        0 /site.css /guide
        20 /api/{topic} /guide
        50 /api/{topic}/methods /api/{topic}
        90 /api/class-{n} /api/{topic}/methods
    """
    site.read(crowd(script))
    assert site.sessions[0]["pages"] == ["/guide", "/api/roses", "/api/roses/methods", "/api/class-0"]


@pytest.mark.parametrize("referrer", [f"{SITE}/", "-"], ids=["origin", "none"])
def test_where_referrers_name_no_page_each_request_for_one_is_a_view(site, referrer):
    site.read([one._replace(referrer=referrer) if SITE in one.referrer else one for one in crowd(PLAIN)])
    assert len(site.sessions) == CROWD and not site.no_pages()
    assert site.sessions[0]["pages"] == ["/roses", "/roses/all", "/roses/care"]


def without_referrers(made):
    return [one._replace(referrer="-") if SITE in one.referrer else one for one in made]


def test_where_browsers_name_no_referrers_what_always_comes_with_a_page_is_no_view(site):
    script = """
        0 /{topic} {google}
        0 /site.css
        1 /badge
        1 /notes/1{n}/count
        20 /{topic}/item-{n}
        21 /api/stock/{n}
        21 /notes/{n}/count
        22 /badge
        50 /order - 303 POST
        50 /receipt
        70 /old - 301
        70 /new
        90 /widgets/blue-{n}
    """
    site.read(crowd(script))
    assert site.sessions[0]["pages"] == ["/roses", "/roses/item-0", "/receipt", "/new", "/widgets/blue-0"]
    assert "/badge" in site.no_pages()


@pytest.mark.parametrize("before", ["/payment/return", "/api/suggest"])
def test_a_page_that_always_follows_one_request_at_once_is_a_page_without_referrers(site, before):
    script = "0 /{topic}\n0 /site.css\n20 BEFORE\n21 /result\n50 BEFORE\n51 /result".replace("BEFORE", before)
    assert site.read(crowd(script)).sessions[0]["pages"].count("/result") == 2


def test_timing_alone_teaches_nothing_where_most_browsers_name_referrers(site):
    private = without_referrers(crowd(SHOP, start=7))[:200]
    private = [one._replace(client=one.client.replace(".7", ".8")) for one in private]
    site.read(sorted([*crowd(SHOP), *private], key=lambda request: request.time))
    assert "/inbox" in site.no_pages() and "/inbox" not in site.viewed()


def test_an_entry_counts_on_a_page_that_is_nearly_always_prefetched_without_referrers(site):
    site.read([*crowd("0 /{topic}\n0 /site.css\n1 /about\n30 /map\n31 /about"), *requests("0 /about\n0 /site.css")])
    assert site.sessions[0]["pages"] == ["/roses", "/map"] and site.pages() == [["/about"]]


def test_a_crawl_without_referrers_condemns_no_page(site):
    crawl = "0 / -\n0 /site.css\n" + "\n".join(f"{second} /part-{second}" for second in range(1, 30))
    site.read([*crowd(crawl), *requests("0 /part-20\n0 /site.css\n30 /part-25")], keep_robots=True)
    assert site.pages() == [["/part-20", "/part-25"]] and not {"/part-10", "/part-15"} & set(site.no_pages())


def test_a_resumed_tab_is_a_persons_in_the_first_hours_of_a_site_without_referrers(site):
    others = [
        *crowd("0 /{topic} {google}\n0 /site.css"),
        *requests("0 /a\n0 /site.css\n20 /b", "192.0.2.2", LATER - 50),
    ]
    site.read([*others, *requests("0 /a\n20 /b\n55 /c\n70 /d\n130 /e")])
    assert [session["automated"] for session in site.of()] == [False]


def test_an_origin_as_referrer_is_no_return_to_the_home_page(site):
    site.read(crowd("0 / {google}\n0 /site.css /\n20 /{topic} /\n20 /{topic}.jpg /\n50 /{topic}/all /\n50 /a.jpg /"))
    assert site.sessions[0]["pages"] == ["/", "/roses", "/roses/all"]


@pytest.mark.parametrize("between", ["", "30 /roses/care /roses/all\n"], ids=["reload", "back"])
def test_asking_again_for_a_page_that_an_old_tab_led_to_is_no_view_of_that_tab(site, between):
    script = f"0 /roses/all /roses\n0 /site.css /roses/all\n{between}60 /roses/all /roses"
    (pages,) = site.read([*crowd(PLAIN), *requests(script)]).pages()
    assert pages.count("/roses/all") == 2 and "/roses" not in pages


def test_forged_referrers_make_no_views(site):
    site.read(crowd(PLAIN) + requests("0 /roses /casino\n9 /tools /pills\n30 /roses/all https://spam.example/roses"))
    assert site.pages() == [["/roses", "/tools", "/roses/all"]]


def test_another_sites_pages_are_not_this_ones(site):
    script = "0 /roses https://blog.example/best\n0 /site.css /roses\n30 /rose.jpg https://blog.example/other"
    assert site.read(crowd(PLAIN) + requests(script)).pages() == [["/roses"]]


@pytest.mark.parametrize("status", [404, 500])
def test_an_error_page_is_no_view_though_it_is_a_referrer(site, status):
    script = f"0 /roses {GOOGLE}\n0 /site.css /roses\n20 /gone /roses {status}\n20 /sad.png /gone\n30 /tools /gone"
    assert site.read(crowd(PLAIN) + requests(script)).pages() == [["/roses", "/tools"]]


def test_a_url_that_redirects_is_no_view_though_a_script_names_it(site):
    script = f"0 /roses {GOOGLE}\n20 /all /roses\n30 /old /all 301\n35 /older /old 301\n40 /tools /older"
    assert site.read(crowd(PLAIN) + requests(script)).pages() == [["/roses", "/all", "/tools"]]


def test_an_image_for_dense_screens_is_an_image(site):
    site.read(requests(f"0 /roses {GOOGLE}\n9 /img/logo@2x.png"))
    assert site.pages() == [["/roses"]] and site.summary["lines"]["pages"] == 1


def test_urls_says_what_was_taken_for_no_page_and_why(site):
    listed = site.read(crowd(SHOP)).no_pages()
    assert {"/mini-cart", "/inbox", "/delivery"} < set(listed) and len(listed) == 4
    assert listed["/mini-cart"]["requests"] == 2 * CROWD
    assert "100% of its requests come with a page" in listed["/mini-cart"]["evidence"]
    shown = command("urls", "--state", site.state).stdout
    assert "Taken for no pages" in shown and "/mini-cart" in shown


def test_the_owner_overrules_it(site):
    site.read(crowd(SHOP), page="/delivery", exclude="/tools/*")
    assert site.sessions[0]["pages"] == ["/roses", "/roses/item-0", "/delivery"]
    assert not any(page.startswith("/tools/") for page in site.viewed())
    assert "/delivery" not in site.no_pages() and not {"/mini-cart", "/inbox"} & site.viewed()


def test_an_excluded_page_is_not_brought_back_by_referrers(site):
    site.read(crowd(APP), exclude="/*/all")
    assert site.sessions[0]["pages"] == ["/roses", "/roses/item-0"]


def _with_headers(request, destination, purpose, content_type):
    return f'{combined(request).rstrip()} "{destination}" "{purpose}" "{content_type}"\n'


@pytest.mark.parametrize("is_opened", [True, False])
def test_a_last_prefetch_is_a_view_only_where_prefetches_mostly_are(site, is_opened):
    script = "0 /{topic} {google}\n0 /app.js /{topic}\n20 /a /{topic}\n50 /b " + ("/a" if is_opened else "/{topic}")
    purposes = {"/a": "prefetch", "/b": "prefetch"}
    site.log.write_text(
        "".join(_with_headers(r, "empty", purposes.get(r.url, "-"), "text/html") for r in crowd(script))
    )
    assert site.read(None).sessions[0]["pages"] == (["/roses", "/a", "/b"] if is_opened else ["/roses"])


@pytest.mark.parametrize(
    ("clicks", "sessions"),
    [
        ("20 /tools.md /tools\n40 /guide/README.md /guide/", [["/roses", "/tools", "/guide"]]),
        ("9000 /tools.md /tools\n9040 /seeds.md /seeds", [["/roses"], ["/tools", "/seeds"]]),
        ("20 /code/ /roses\n40 /code/README.md /code/", [["/roses", "/code", "/code/README.md"]]),
        ("20 /spade.jpg /tools\n50 /tools.md /tools", [["/roses", "/tools", "/tools.md"]]),
        ("9000 /README.md /\n9040 /tools.md /", [["/roses"], ["/README.md", "/tools.md"]]),
        ("20 /notes.md /roses", [["/roses", "/notes.md"]]),
    ],
)
def test_the_markdown_that_a_page_is_built_from_is_no_view_but_one_that_is_linked_to_is(site, clicks, sessions):
    site.read(requests(f"0 /roses {GOOGLE}\n0 /app.js /roses\n0 /roses.md /roses\n{clicks}"))
    assert site.pages() == sessions


@pytest.mark.parametrize(
    ("later", "pages"),
    [("90 /seeds -", ["/seeds"]), ("30 /tools -", []), ("90 /a.pdf - 206\n91 /a.pdf - 206", ["/a.pdf"])],
)
def test_a_page_that_only_its_data_shows_counts_once_though_the_visitor_comes_in_afresh(site, later, pages):
    site.read(requests(f"0 /roses {GOOGLE}\n0 /app.js /roses\n20 /page-data/tools/page-data.json /roses\n{later}"))
    assert site.pages() == [["/roses", "/tools", *pages]]


def test_a_prefetch_before_a_reload_is_no_view(site):
    site.read(requests(f"0 /roses {GOOGLE}\n0 /app.js /roses\n20 /tools/__data.json /roses\n90 /roses {GOOGLE}"))
    assert site.pages() == [["/roses", "/roses"]]


def test_an_open_tabs_old_page_is_not_viewed_again_for_the_script_of_the_next(site):
    script = """
        0 /page-data/tools/page-data.json /roses
        0 /tools-page.js /roses
        70 /page-data/seeds/page-data.json /tools
    """
    site.read(crowd(PLAIN) + requests(script))
    assert site.pages() == [["/tools", "/seeds"]] and site.sessions[-1]["seconds"] == [0, 70]


def test_a_prefetch_whose_assets_follow_at_once_is_a_view(site):
    made = requests(f"0 /roses {GOOGLE}\n20 /tools /roses\n20 /spade.jpg /tools")
    headers = ("document", "-", "text/html"), ("document", "prefetch", "text/html"), ("image", "-", "image/jpeg")
    site.log.write_text("".join(_with_headers(one, *own) for one, own in zip(made, headers, strict=True)))
    assert site.read(None).pages() == [["/roses", "/tools"]]


def test_logged_headers_settle_it_from_the_first_line(site):
    lines = [
        (f"0 /roses {GOOGLE}", "document", "-", "text/html; charset=utf-8"),
        ("10 /hovered /roses", "document", "prefetch", "text/html"),
        ("20 /opened /roses", "empty", "prefetch;prerender", "text/html"),
        ("30 /map /roses", "iframe", "-", "text/html"),
        ("30 /map.css /map", "style", "-", "text/css"),
        ("40 /prices /roses", "empty", "-", "application/json"),
        ("50 /portrait /roses", "image", "-", "image/png"),
        ("60 /api/reference /opened", "document", "-", "text/html"),
    ]
    site.log.write_text("".join(_with_headers(*requests(line), *headers) for line, *headers in lines))
    assert site.read(None).pages() == [["/roses", "/opened", "/api/reference"]]
    assert site.summary["lines"]["pages"] == 2 and site.summary["lines"]["skipped"]["service"] == 5


def test_an_answer_without_content_is_no_view(site):
    site.read(requests(f"0 /roses {GOOGLE}\n30 /seen /roses 204"))
    assert site.pages() == [["/roses"]] and site.summary["lines"]["skipped"]["status"] == 1


def test_assign_lists_sessions_before_there_is_a_model(site):
    site.read(requests(f"0 /roses {GOOGLE}\n30 /tools /roses"))
    (row,) = map(json.loads, command("assign", site.log, "--state", site.state).stdout.splitlines())
    assert not site.summary["profiles"] and (row["pages"], row["profile"]) == (["/roses", "/tools"], None)


# Alone, the request for /inbox looks like a click.
_DOUBTFUL = f"0 /roses {GOOGLE}\n0 /site.css /roses\n30 /inbox /roses"


def test_what_is_learned_is_saved(site, tmp_path):
    site.read(crowd(SHOP) + requests("0 /roses", start=DAY))
    later = write(tmp_path / "later.log", requests(_DOUBTFUL, start=2 * DAY))
    streamgen.replay(later, tmp_path / "fresh")
    assert [row["pages"] for row in streamgen.assign(later, tmp_path / "fresh")] == [["/roses", "/inbox"]]
    streamgen.replay(later, site.state)
    assert [row["pages"] for row in streamgen.assign(later, site.state)] == [["/roses"]]
    assert "/mini-cart" in site.no_pages()


def test_what_is_learned_is_bounded_and_keeps_the_busiest(site, monkeypatch):
    for limit in ("_MAX_HOSTS", "_MAX_URLS", "_MAX_CALLS"):
        monkeypatch.setattr(habits, limit, 40)
    site.read(crowd(SHOP.replace("{google}", "https://blog-{n}.example/")) + requests("0 /roses", start=DAY))
    learned = SavedState.at(site.state).engine().stream.habits[""]
    assert all(0 < len(counts) <= 40 for counts in (learned.hosts, learned.urls, learned.calls))
    assert "/mini-cart" in site.no_pages()


def test_a_live_visitor_is_classified_by_the_pages_that_they_saw(site):
    made = [request for day in range(4) for request in crowd(APP, day * DAY)]
    with daemon(write(site.log, made), site.state) as client:
        has_read(client, len(made))
        client.refit()
        append(site.log, requests(f"0 /about {GOOGLE}\n0 /app.js /about\n9 /api/lists/tools /tools/all", start=4 * DAY))
        has_read(client, len(made) + 3)
        pages = ["/about", "/tools/all"]
        # The new lines bring new answers, which may come out between two requests.
        eventually(lambda: client.classify(client=ME, agent=AGENT) == client.classify(pages) | {"known": True}, 10)
        assert client.classify(pages) != client.classify(pages[:1])
        eventually(lambda: client.recommend(client=ME, agent=AGENT) == client.recommend(pages) != [], 10)


def _carelessly_typed(made):
    return [one._replace(url=one.url.title()) if one.client.endswith("1.7") else one for one in made]


def test_a_site_that_ignores_case_has_one_name_for_a_page(site):
    made = [request for day in range(4) for request in crowd(PLAIN, day * DAY)]
    site.read(_carelessly_typed(made))
    assert site.viewed() == {f"/{topic}{rest}" for topic in ("roses", "tools") for rest in ("", "/all", "/care")}


def test_iis_ignores_case_without_more_evidence(site):
    made = [request for day in range(4) for request in crowd(PLAIN, day * DAY)]
    write(site.log, made + requests("0 /ROSES/All", start=4 * DAY), "iis")
    assert site.read(None).pages() == [["/roses/all"]]


def test_a_few_titles_that_differ_in_case_stay_apart():
    views = {f"/wiki/Page_{n}": 5 for n in range(1000)}
    views |= {f"/wiki/{title}": 5 for title in ("Aids", "AIDS", "Ram", "RAM", "Sat", "SAT")}
    assert learned_spellings(views, {}, {}, is_sure=False) == {}


def test_a_page_keeps_its_spelling_and_its_query():
    first = learned_spellings({"/Shop/Bags": 9, "/shop/bags": 2}, {}, {}, is_sure=True)
    later = learned_spellings({"/shop/bags": 90}, first, {}, is_sure=False)
    assert spelled("/SHOP/BAGS?id=Ab", later) == "/Shop/Bags?id=Ab"
    assert spelled("/SHOP/New", later) == "/Shop/new"


@pytest.mark.parametrize("lines_at_once", [1, 7, 1000])
def test_the_hour_that_comes_twice_in_autumn_is_read_in_order(lines_at_once):
    zone, midnight = ZoneInfo("Europe/Berlin"), int(datetime.fromisoformat("2025-10-26T00:00+02:00").timestamp())
    times = midnight + np.arange(0, 6 * 3600, 240)
    walls = np.array([time + datetime.fromtimestamp(time, zone).utcoffset().seconds for time in times.tolist()])
    read = [midnight]
    for start in range(0, len(walls), lines_at_once):
        read += in_utc(walls[start : start + lines_at_once], zone, max(read)).tolist()
    assert read[1:] == times.tolist()


def test_a_late_line_does_not_start_the_second_of_autumns_two_hours():
    minutes = np.array([115, 135, 125, 136, 175, 122, 178, 124])  # on the wall, from midnight
    midnight = int(datetime.fromisoformat("2025-10-26T00:00Z").timestamp())
    read = in_utc(midnight + 60 * minutes, ZoneInfo("Europe/Berlin"), midnight - 600)
    assert ((read - midnight) // 60).tolist() == [-5, 15, 5, 16, 55, 62, 58, 64]

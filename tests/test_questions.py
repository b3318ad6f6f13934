"""An owner's questions, checked against the sessions that the log was made from."""

import csv
import io
import json
import random
import re
import shutil
from collections import Counter
from contextlib import redirect_stdout
from itertools import product
from typing import NamedTuple

import pandas as pd
import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

import streamgen
from replay_logs.formats import SITE
from replay_logs.generate import DAY, START
from streamgen.pages.channels import origin_of
from streamgen.pages.tags import Tag
from streamgen.parsing.agents import device_of
from streamgen.records.traits import DEVICES
from streamgen.report.profiles_view import show_profiles
from tests.scenes import DESKTOP, PHONE, SEARCH, in_order, people, session, somebody
from tests.support import ROOT, STEADY, asked, command, daemon, replayed, view, write

VEGETABLES, ROSES, HOUSEPLANTS, VISIT, TOOLS = (interest.pages[:6] for interest in STEADY[:5])
ORDER = "POST /order 303"
WEEKS = "2025-03-31..2025-04-07", "2025-04-07..2025-04-14"


class Made(NamedTuple):
    start: int
    interest: list
    steps: list
    is_paid: bool
    agent: str


def made_up():
    """Ads bring people on phones to the houseplants, who leave. Tools double in the second week, and sell best."""
    rng, made = random.Random(4), []
    for start in range(0, 14 * DAY, 240):
        for interest in [rng.choice([VEGETABLES, ROSES, HOUSEPLANTS, VISIT, TOOLS])] + [TOOLS] * (
            start >= 7 * DAY and rng.random() < 0.2
        ):
            is_paid = interest is HOUSEPLANTS and rng.random() < 0.9
            steps = rng.sample(interest, 1 if is_paid else rng.choice([1, 2, 3, 4]))
            for step in ("/cart", "/checkout", ORDER):
                if len(steps) == 1 or rng.random() > (0.7 if interest is TOOLS else 0.3):
                    break
                steps.append(step)
            steps += ["POST /order 422"] * (steps[-1] == "/checkout") + ["/checkout"] * (rng.random() < 0.01)
            made.append(Made(start, interest, steps, is_paid, PHONE if is_paid or rng.random() < 0.2 else DESKTOP))
    return made


MADE = made_up()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    rng, folder = random.Random(5), tmp_path_factory.mktemp("shop")
    requests = (
        session(
            start,
            somebody(rng),
            [steps[0] + f"?utm_campaign=Green+Rooms&gclid=Cj0K{start}" * is_paid, *steps[1:]],
            agent=agent,
        )
        for start, _, steps, is_paid, agent in MADE
    )
    replayed(log := write(folder / "a.log", in_order(*requests)), folder / "state")
    log.write_bytes(b"")
    return folder / "state"


def id_of(interest, state):
    return streamgen.Client(state).classify(interest)["profile"]


@pytest.mark.parametrize(
    ("host", "query", "origin"),
    [
        ("", "", ("direct", "", "")),
        ("google.co.in", "", ("search", "google", "")),
        ("com.google.android.googlequicksearchbox", "", ("search", "google", "")),
        ("r.search.yahoo.com", "", ("search", "yahoo", "")),
        ("docs.google.com", "", ("referral", "docs.google.com", "")),
        ("mail.google.com", "", ("email", "gmail", "")),
        ("gemini.google.com", "", ("assistant", "gemini", "")),
        ("", "utm_source=chatgpt.com", ("assistant", "chatgpt", "")),
        ("l.facebook.com", "fbclid=abc", ("social", "facebook", "")),
        ("", "fbclid=abc", ("social", "facebook", "")),
        ("t.co", "", ("social", "x", "")),
        ("google.com", "gclid=abc", ("paid", "google", "")),
        ("", "a=1&amp;MSCLKID=abc", ("paid", "bing", "")),
        (
            "l.facebook.com",
            "utm_source=Facebook&utm_medium=paid_social&utm_campaign=A%20B",
            ("paid", "facebook", "A B"),
        ),
        ("", "utm_source=letter&utm_medium=email&utm_campaign=jo@mail.example", ("email", "letter", "{email}")),
        ("", "utm_source=leaflet", ("referral", "leaflet", "")),
        ("", "utm_source=fb&utm_medium=organic", ("social", "facebook", "")),
        ("", "utm_source=twitter", ("social", "x", "")),
        ("", "utm_source=google&utm_medium=pmax", ("paid", "google", "")),
        ("eur01.safelinks.protection.outlook.com", "", ("email", "outlook", "")),
        ("", "utm_source=findit.example&utm_medium=organic", ("search", "findit.example", "")),
        ("", "ref=the-garden-newsletter", ("email", "newsletter", "")),
        ("global.bing.com", "ref=the-garden-newsletter", ("search", "bing", "")),
        ("", "ref=jo-1984", ("direct", "", "")),
        ("ask.fm", "", ("social", "ask.fm", "")),
        ("notgoogle.com", "", ("referral", "notgoogle.com", "")),
    ],
)
def test_where_a_session_came_from(host, query, origin):
    assert origin_of(host, Tag.in_query(query).name) == origin


@pytest.mark.parametrize(
    ("agent", "device"),
    [
        (DESKTOP, "desktop"),
        (PHONE, "mobile"),
        ("Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 Chrome/134.0.0.0 Mobile Safari/537.36", "mobile"),
        ("Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 Chrome/134.0.0.0 Safari/537.36", "tablet"),
        ("Mozilla/5.0 (iPad; CPU OS 17_1 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148", "tablet"),
        ("Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1; Tablet PC 2.0)", "desktop"),
        (None, ""),
    ],
)
def test_devices(agent, device):
    assert DEVICES[device_of(agent)] == device


def test_segments_and_conditions(shop):
    client, paid = streamgen.Client(shop), sum(one.is_paid for one in MADE)
    answer = client.ask("profiles")
    assert answer["segments"]["campaign"] == {"Green Rooms": round(paid / len(MADE), 6)}
    assert client.ask(f"profiles/{id_of(HOUSEPLANTS, shop)}")["segments"]["channel"]["paid"] > 0.85
    assert b"Cj0K" not in b"".join(path.read_bytes() for path in shop.rglob("*.msgpack"))
    wanted = {
        ("channel=paid", "device=mobile"): paid,
        ("campaign=green rooms",): paid,
        ("channel=paid", "channel=search"): len(MADE),
        ("source=www.google.de", "device!=mobile"): sum(one.agent == DESKTOP for one in MADE),
        ("entry=/visit",): sum(one.interest is VISIT for one in MADE),
        ("saw=/shop/tools", f"saw={ORDER}"): sum(one.interest is TOOLS and ORDER in one.steps for one in MADE),
        (f"profile={id_of(ROSES, shop)}",): sum(one.interest is ROSES for one in MADE),
    }
    assert {where: client.ask("profiles", where=where)["span"]["sessions"] for where in wanted} == wanted
    assert client.ask("profiles", where={"country": "FR"})["span"] is None


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["profiles", "--where", "colour=red"], "key of: channel"),
        (["profiles", "--where", "channel=ads"], "one of: direct"),
        (["profiles", "--within", "p99"], "no profile p99"),
        (["profiles", "--site", "nowhere.example"], "sites are: garden.example"),
        (["funnel", "/a?colour=red"], "--routing-key colour"),
        (["funnel", "HEAD /a"], "method must be"),
        (["compare", "2025-04-01", WEEKS[1]], "FROM..TO"),
        (["compare", "2025-04-01..2025-04-09", WEEKS[1]], "overlap"),
        (["compare", "2020-01-01..2020-02-01", WEEKS[1]], "no session in 2020"),
        (["page", "/a", "--since", "last week"], "--since"),
        (["merge", "p1"], "two profiles"),
        (["merge", "--undo", "p1"], "p1 is not merged"),
        (["profiles", "--where", "country=United States"], "such as US or GB"),
        (["compare", "2025-04-01..2025-04-01", WEEKS[1]], "is empty"),
    ],
)
def test_a_mistake_gets_one_plain_message(words, said, shop):
    assert said in command(*words, "--state", shop, code=1).stderr


def test_events_can_leave_a_profile_out():
    client = streamgen.replay(ROOT / "replay_logs/synthetic-garden.log.gz")
    events = client.events()
    one = events[0]["profile"]
    assert client.events(where=f"profile!={one}") == [event for event in events if event["profile"] != one]
    assert client.events(where=f"profile={one}") == [event for event in events if event["profile"] == one]


def test_an_answer_says_what_a_condition_cannot_do(shop):
    assert "only profile= narrows them" in command("events", "--where", "channel=paid", "--state", shop).stderr
    assert not command("events", "--where", " Profile = p1", "--state", shop).stderr
    said = command("robots", "--where", "device=mobile", "--state", shop).stdout
    assert "leaves them out" in said and "0 requests" not in said


def test_profiles_with_few_sessions_in_a_period_share_one_line(shop):
    answer = streamgen.Client(shop).ask("profiles", where="channel=paid")
    rare, missing = answer["profiles"][1:3]
    answer["profiles"][1:] = [rare | {"sessions": 2, "share": 0.001}, missing | {"sessions": 0, "share": 0}]
    with redirect_stdout(io.StringIO()) as printed:
        show_profiles(streamgen.Client(shop).status() | answer)
    assert f"With few sessions: {rare['id']} {rare['label']} (2)." in printed.getvalue()
    assert missing["label"] not in printed.getvalue()


def test_a_funnel_takes_its_steps_in_order(shop):
    def following(made, steps):
        return sum(all(step in rest for step in steps) for rest in (iter(one.steps) for one in made))

    for steps in (["/cart", "/checkout", ORDER], ["/checkout", "/cart"], ["/checkout", "/checkout"]):
        answer = asked("funnel", *steps, "--state", shop)
        reached = [steps[: count + 1] for count in range(len(steps))]
        assert [step["sessions"] for step in answer["steps"]] == [following(MADE, own) for own in reached]
        tools = [one for one in MADE if one.interest is TOOLS]
        assert answer["profiles"][id_of(TOOLS, shop)] == [following(tools, own) for own in reached]
    assert "of those before" in command("funnel", "/cart", ORDER, "--state", shop).stdout


def test_goals_can_be_actions_and_can_be_asked_of_the_past(shop):
    client, counts = streamgen.Client(shop), Counter(step for one in MADE for step in set(one.steps))
    answer = client.ask("profiles", goal=[ORDER, "post /order 3xx", "POST /order", "POST /order 4XX", "/cart"])
    refused = counts["POST /order 422"]
    wanted = [counts[ORDER], counts[ORDER], counts[ORDER] + refused, refused, counts["/cart"]]
    assert [goal["conversions"] for goal in answer["goals"]] == wanted
    assert [profile["id"] for profile in answer["profiles"]] == [profile["id"] for profile in client.profiles()]
    ranking = command("profiles", "--goal", ORDER, "--state", shop).stdout.partition("95% interval")[2]
    assert ranking.split()[1] == id_of(TOOLS, shop)


def test_a_goal_does_not_change_the_profiles_and_buyers_keep_their_interest(shop, garden_log):
    def shares(**settings):
        return [(p["id"], p["label"], p["share"]) for p in replayed(garden_log, **settings)["profiles"]]

    assert shares() == shares(goal="/shop/roses")
    assert len(streamgen.Client(shop).profiles()) == 5


def test_compare_marks_only_what_changed(shop):
    answer = asked("compare", *WEEKS, "--goal", ORDER, "--state", shop)
    assert [row["id"] for row in answer["profiles"] if row["significant"]] == [id_of(TOOLS, shop)]
    weeks = [[one for one in MADE if one.start // (7 * DAY) == week] for week in range(2)]
    shares = [round(sum(one.interest is TOOLS for one in week) / len(week), 6) for week in weeks]
    assert [answer["profiles"][0][side] for side in ("before", "after")] == shares
    assert {row["url"] for row in answer["pages"] if row["significant"]} <= {*TOOLS, "/cart", "/checkout"}
    assert answer["goals"][0]["conversions"] == [sum(ORDER in one.steps for one in week) for week in weeks]
    quiet = command("compare", "2025-03-31..2025-04-03", "2025-04-03..2025-04-06", "--state", shop)
    assert "No share has changed beyond chance" in quiet.stdout


def test_a_page_has_its_readers_and_its_neighbours(shop):
    answer = asked("page", "https://www.garden.example/cart/?utm_source=x#top", "--state", shop)
    readers = [one for one in MADE if "/cart" in one.steps]
    assert answer["sessions"] == len(readers) and next(iter(answer["profiles"])) == id_of(TOOLS, shop)
    going_on = sum("/checkout" in one.steps for one in readers) / len(readers)
    assert answer["after"] == [{"url": "/checkout", "share": round(going_on, 6)}]
    assert answer["before"][0]["url"] in TOOLS and answer["entries"] == 0
    assert "No session saw /nowhere" in command("page", "/nowhere", "--state", shop).stdout
    assert "went on to" in command("page", "/cart", "--state", shop).stdout


def test_stored_sessions_come_in_the_forms_of_assign(shop, tmp_path):
    rows = streamgen.Client(shop).visits(limit=5, where={"saw": ORDER}, goal=ORDER)
    assert len(rows) == 5 and all(row["goals"] == [ORDER] and row["source"] == "google" for row in rows)
    assert all(len(row["seconds"]) == len(row["pages"]) and row["seconds"][1] == 21 for row in rows)
    assert len(command("visits", "--state", shop).stdout.splitlines()) == 20
    command("visits", "--state", shop, "-o", tmp_path / "all.csv")
    with open(tmp_path / "all.csv") as file:
        assert Counter(row["channel"] for row in csv.DictReader(file))["paid"] == sum(one.is_paid for one in MADE)


def test_findings_say_the_story_and_nothing_where_there_is_none(shop, tmp_path):
    texts = [finding["text"] for finding in streamgen.Client(shop).ask("profiles", goal=ORDER)["findings"]]
    houseplants = next(text for text in texts if text.startswith("Guides/houseplants"))
    assert all(words in houseplants for words in ("Green Rooms", "on phones", "leave after one page", ORDER))
    assert len(texts) <= 5 and replayed(write(tmp_path / "a.log", in_order(people(1, 3, 900))))["findings"] == []


def test_the_daemon_answers_as_its_saved_state_does(shop):
    def answers(client):
        where = {"device": "mobile"}
        return [
            client.compare(*WEEKS, where=where),
            client.funnel(["/cart", "/checkout"], since="2025-04-02"),
            client.page("/cart", where=where),
            client.visits(limit=3),
            client.robots(),
            client.profiles(where=where, goal=ORDER),
        ]

    saved = answers(streamgen.Client(shop))
    with daemon(shop.with_name("a.log"), shop) as client:
        assert answers(client) == saved


def test_a_country_is_logged_or_looked_up(tmp_path):
    writer = MMDBWriter(database_type="Test-Country")
    writer.insert_network(IPSet(["100.64.0.0/11"]), {"country": {"iso_code": "NZ"}})
    writer.to_db_file(str(tmp_path / "countries.mmdb"))
    log = write(tmp_path / "a.log", requests := in_order(people(1, 1, 200)))
    inside = len({r.client for r in requests if int(r.client.split(".")[1]) < 96}) / 200
    assert replayed(log, geoip=tmp_path / "countries.mmdb")["segments"]["country"] == {"NZ": inside}
    assert ".mmdb database" in command("replay", log, "--geoip", log, code=2).stderr
    log.write_text("".join(line + ' "se"\n' for line in log.read_text().splitlines()))
    form = '$remote_addr - - [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"'
    assert replayed(log, log_format=form + ' "$http_cf_ipcountry"')["segments"]["country"] == {"SE": 1.0}


def test_a_site_too_small_for_profiles_still_gets_its_figures(tmp_path):
    visits = [session(99 * n, f"192.0.2.{n}", ["/menu"], SEARCH, PHONE) for n in range(6)]
    crawl = session(5, "192.0.2.66", ["/menu"], "-", "Googlebot/2.1", assets=False)
    text = command("replay", write(tmp_path / "a.log", in_order(*visits, crawl))).stdout
    assert all(words in text for words in ("too little data", "/menu", "google 100%", "mobile 100%", "Googlebot 1"))


def test_nothing_that_one_visitor_alone_named_is_shown(tmp_path):
    lone = [
        session(
            4000 * n, "192.0.2.7", [f"{ROSES[0]}?utm_campaign=for-jo", "/members/jo-doe/notes"], "https://jo.example/"
        )
        for n in range(9)
    ]
    result = streamgen.replay(write(tmp_path / "a.log", in_order(people(1, 1, 300), *lone)), generalize="none")
    answers = [
        result.ask("report", explore=True),
        result.page(ROSES[0]),
        result.visits(limit=0),
        result.recommend(ROSES[0], limit=99),
    ]
    answers.append(result.compare("..2025-03-31T12:00", "2025-03-31T12:00.."))
    assert "jo" not in json.dumps(answers) and {"url": "/{other}"}.items() <= answers[1]["after"][0].items()


def test_a_page_with_an_equals_sign_can_lead_to_a_goal(tmp_path):
    paths = [["/shop/color=red", "/shop/item", "/thanks"], ["/news/a", "/news/b"], ["/news/b", "/news/c"]] * 40
    made = [
        view(200 * n + 30 * step, url, f"192.0.2.{n}") for n, path in enumerate(paths) for step, url in enumerate(path)
    ]
    result = streamgen.replay(write(tmp_path / "a.log", made), goal="/thanks")
    result.write(tmp_path / "report.html")
    for step, sessions in {"/shop/color=red": 40, "GET /thanks 200": 40, "GET /thanks 404": 0}.items():
        assert result.ask("funnel", step=[step])["steps"][0]["sessions"] == sessions


def test_a_page_can_be_asked_about_by_the_name_that_answers_show(tmp_path):
    urls = [url for n in range(20) for url in (f"/item/{7000 + n}", "/?title=C%2B%2B", "/")]
    made = [view(200 * n, url, f"192.0.2.{n}") for n, url in enumerate(urls)]
    result = streamgen.replay(write(tmp_path / "a.log", made, "vhost"))
    for name in ("/item/{id}", "/?title=C++", "garden.example", "www.garden.example"):
        assert result.ask("page", url=name)["sessions"] == 20


def test_compare_does_not_deny_the_changes_that_it_has_no_room_for(tmp_path):
    rng, sale = random.Random(2), [f"/sale/{word}" for word in "abcdefghijklmno"]
    ending = [session(start, somebody(rng), rng.sample(sale, 4)) for start in range(0, 2 * DAY, 400)]
    replayed(write(tmp_path / "a.log", in_order(people(1, 4, 300), *ending)), state := tmp_path / "state")
    said = command("compare", "2025-03-31..2025-04-02", "2025-04-02..2025-04-04", "--state", state).stdout
    assert "More pages have changed beyond chance" in said and "No other change" not in said


def test_a_campaign_may_be_spelled_as_in_its_url_and_an_ignored_profile_is_called_so(shop, tmp_path):
    client = streamgen.Client(shutil.copytree(shop, tmp_path / "state", ignore=shutil.ignore_patterns("*.sock")))
    assert client.ask("profiles", where="campaign=Green+Rooms")["span"]["sessions"] == sum(m.is_paid for m in MADE)
    client.ignore("p1")
    with pytest.raises(streamgen.StreamgenError, match="p1 is ignored"):
        client.profiles(where="profile=p1")


def test_a_goal_that_is_added_later_is_rated_alike_under_any_condition(tmp_path):
    """Mail brings no buyer until the third day. A redirect is recorded only once it is a goal."""
    rng, state = random.Random(2), tmp_path / "state"
    for days, goals in ((range(2), []), (range(2, 4), ["/thanks", "/out"])):
        made = []
        for day, number in product(days, range(200)):
            by_mail = number % 2
            steps = [ROSES[0] + "?utm_medium=email" * by_mail, ROSES[1], *["GET /out 302"] * (number % 5 == 0)]
            steps += ["/thanks"] * (number % 20 < 2 and (day >= 2 or not by_mail))
            made.append(session(day * DAY + 60 + 400 * number, somebody(rng), steps))
        replayed(write(tmp_path / f"{days[0]}.log", in_order(*made)), state, goal=goals)
    thanks = streamgen.Client(state).ask("profiles", where="channel=email")["goals"][0]
    assert (thanks["conversions"], thanks["sessions"]) == (20, 400)
    said = command("compare", "2025-03-31..2025-04-02", "2025-04-02..2025-04-04", "--state", state).stdout
    assert re.search(r"goal /out +unknown +20%", said)
    assert "not recorded for 50%" in command("funnel", "/out", "--state", state).stderr


def test_a_download_is_rated_while_it_was_a_goal_under_any_spelling(tmp_path):
    rng, state, download = random.Random(2), tmp_path / "state", "/files/list.zip"

    def rated_after(day, goal):
        made = (
            session(day * DAY + 60 + 400 * n, somebody(rng), [*ROSES[:2], *[f"GET {download} 200"] * (n % 10 == 9)])
            for n in range(200)
        )
        replayed(write(tmp_path / f"{day}.log", in_order(*made)), state, goal=goal)
        spellings = [download, f"GET {download}", "/files"]
        goals = streamgen.Client(state).ask("profiles", goal=spellings)["goals"][:3]
        return {(own["conversions"], own["sessions"]) for own in goals}

    rated_after(0, [])
    assert rated_after(1, download) == {(20, 200)}
    assert rated_after(2, "/thanks") == {(0, 0)}
    assert rated_after(3, download) == {(20, 200)}


@pytest.mark.parametrize("steps", [("/join", "/join/thanks"), ("/join", "POST /join"), ("POST /join", "/join")])
def test_a_form_and_its_answer_in_one_second_are_two_steps(steps, tmp_path):
    requests = [view(0, "/a"), view(40, "/join", method="POST", status=303), view(40, "/join/thanks")]
    result = streamgen.replay(write(tmp_path / "a.log", requests))
    assert [step["sessions"] for step in result.funnel(*steps)["steps"]] == [1, 1]


def test_the_way_to_an_order_does_not_lead_through_its_thanks(tmp_path):
    rng, made = random.Random(3), []
    for number in range(300):
        requests = session(300 * number, somebody(rng), [*ROSES[:2], *["/cart", ORDER] * (number % 5 == 0)])
        thanks = requests[-1]._replace(url="/thanks", method="GET", status=200)
        made.append([*requests, *[thanks] * (number % 5 == 0)])
    report = streamgen.replay(write(tmp_path / "a.log", in_order(*made)), goal=ORDER).ask("report", explore=True)
    assert [step["step"] for step in report["explored"]["funnels"][0]["steps"]] == ["/cart", ORDER]


def test_a_campaign_is_selected_as_it_is_listed(tmp_path):
    names = ["Sale", "sale", *("autumn-" * 12 + kind for kind in ("video", "image"))]
    requests = [view(100 * n, f"/a?utm_campaign={names[n % 4]}", f"192.0.2.{n}") for n in range(40)]
    result = streamgen.replay(write(tmp_path / "a.log", requests))
    assert result.summary()["segments"]["campaign"] == dict.fromkeys(names, 0.25)
    selected = [result.ask("profiles", where={"campaign": name})["span"]["sessions"] for name in (*names, "SALE")]
    assert selected == [10, 10, 10, 10, 20]


def test_a_page_of_an_unknown_host_is_pointed_out(tmp_path):
    requests = [view(100 * n, "/a", f"192.0.2.{n}") for n in range(10)]
    result = streamgen.replay(write(tmp_path / "a.log", requests, "caddy"))
    own, other = (result.page(f"{site}/a")["warnings"] for site in (SITE, "https://other.example"))
    assert not own and "No such page of other.example" in other[0]


@pytest.mark.parametrize("goal", ["/files/app.zip", "/prices.json", "GET /out 302"])
def test_a_goal_that_was_never_recorded_has_no_rate(shop, goal):
    answer = streamgen.Client(shop).ask("profiles", goal=goal)
    assert answer["goals"][0]["sessions"] == 0 and "is recorded only once" in answer["warnings"][0]


def test_a_page_whose_name_looks_like_a_files_is_always_recorded(shop):
    assert streamgen.Client(shop).ask("profiles", goal="/wiki/Node.js")["goals"][0]["sessions"] == len(MADE)


@pytest.mark.parametrize("question", [["profiles"], ["page", "/cart"], ["visits"], ["compare", *WEEKS], ["funnel"]])
def test_a_goal_or_a_step_that_matches_nothing_is_pointed_out(shop, question):
    flags = [] if question == ["funnel"] else ["--goal"]
    assert "Nothing in this period matches /chekout." in command(*question, *flags, "/chekout", "--state", shop).stderr
    assert not command(*question, *flags, "/checkout", "--state", shop).stderr


def test_the_sessions_of_a_few_minutes_keep_the_names_that_many_others_have_seen(shop):
    client = streamgen.Client(shop)
    few = client.visits(since="2025-04-01T10:00", until="2025-04-01T10:12")
    assert few and all(row in client.visits(limit=0) for row in few)


def test_events_and_findings_leave_an_ignored_profile_out_too(tmp_path):
    rng, state = random.Random(2), tmp_path / "state"
    starts = [*range(0, 8 * DAY, 2400), *range(8 * DAY, 14 * DAY, 400)]
    tools = [session(start, somebody(rng), rng.sample(TOOLS, 3)) for start in starts]
    others = people(1, 14, 150, interests=STEADY[:1]), people(3, 14, 400, interests=STEADY[1:2])
    replayed(write(tmp_path / "a.log", in_order(*others, *tools)), state)
    client = streamgen.Client(state)
    client.ignore(client.profiles()[0]["id"])
    (rise,) = (event for event in client.events() if event["kind"] == "growing")
    assert rise["evidence"]["before"] == pytest.approx(36 / 186, abs=0.01)
    assert any("from 19% to 59%" in finding["text"] for finding in client.ask("profiles")["findings"])


def test_the_page_that_a_form_leads_to_is_a_view(tmp_path):
    rng, made = random.Random(2), []
    for start in range(0, 2 * DAY, 900):
        *browsed, order = session(start, client := somebody(rng), [ROSES[0], "/checkout", ORDER])
        made.append(
            [*browsed, order, view(order.time - START, "/thanks", client, agent=DESKTOP, referrer=order.referrer)]
        )
    result = streamgen.replay(write(tmp_path / "a.log", in_order(people(1, 2, 300), *made)))
    assert result.page("/thanks")["sessions"] == len(made)


@pytest.mark.parametrize("pattern", ["/search?q=cat", "/search?q=*", "/blog?page=2"])
def test_a_goal_whose_query_is_dropped_from_that_page_is_refused_and_not_counted_as_zero(pattern, tmp_path):
    log = write(tmp_path / "a.log", session(0, "192.0.2.1", ["/", "/search?q=cat", "/blog?page=2"]))
    result = streamgen.replay(log)
    for ask in (
        lambda: streamgen.replay(log, goal=pattern),
        lambda: result.ask("funnel", step=pattern),
        lambda: result.ask("profiles", goal=pattern),
        lambda: result.ask("profiles", where=f"saw={pattern}"),
    ):
        with pytest.raises(streamgen.StreamgenError, match="--routing-key"):
            ask()
    assert replayed(log, goal=pattern, routing_key=["q", "page"])["goals"][0]["conversions"] == 1


def test_leafing_through_a_list_is_not_seeing_one_page(tmp_path):
    ways = [["/blog", "/blog?page=2"], ["/blog?page=2"], ["/blog", "/blog"], ["/blog", "/blog?utm_source=page=2"]]
    ways += [["/blog", "/blog?paged=2"]]
    requests = [request for n, way in enumerate(ways) for request in session(100 * n, f"192.0.2.{n}", way)]
    table = pd.DataFrame([(n, page) for n, way in enumerate(ways) for page in way], columns=["session_id", "page"])
    for source in (write(tmp_path / "a.log", requests), table):
        result = streamgen.replay(source)
        assert result.page("/blog")["one_page"] == result.summary()["one_page"] == 0.6


@pytest.mark.parametrize("flags", [{"exclude": "/off*"}, {"include": "/shop"}])
def test_a_session_keeps_its_source_when_its_first_page_is_left_out(flags, tmp_path):
    ways = [("/offer", "https://www.google.com/"), ("/offer?utm_medium=email", "-")] * 10
    lots = [
        session(100 * n, f"192.0.2.{n}", [url, "/shop/a", "/shop/b"], source) for n, (url, source) in enumerate(ways)
    ]
    result = streamgen.replay(write(tmp_path / "a.log", in_order(*lots)), tmp_path / "state", **flags)
    assert result.summary()["segments"]["channel"] == {"search": 0.5, "email": 0.5}
    assert not any(b"/offer" in file.read_bytes() for file in (tmp_path / "state").rglob("*") if file.is_file())


def test_an_app_keeps_its_views_when_its_calls_are_left_out(tmp_path):
    calls = [view(20 * n, "/api/data", referrer=f"https://garden.example/app/{n}") for n in (1, 2)]
    log = write(tmp_path / "a.log", session(0, "192.0.2.1", ["/app"]) + calls)
    assert streamgen.replay(log, exclude="/api").status()["views"] == 3


def test_a_pattern_may_have_a_pages_name_from_before_a_rewrite(tmp_path):
    way = ["/help/a", "/account/x", "/help/b", "/thanks"]
    log = write(tmp_path / "a.log", in_order(*(session(100 * n, f"192.0.2.{n}", way) for n in range(40))))
    rules = ["^/thanks /done", "^/account/(.) /members/\\1", "^/help /help/articles"]
    result = streamgen.replay(log, rewrite=rules, goal="/thanks", exclude="/account")
    assert result.summary()["goals"][0]["conversions"] == 40 and result.status()["views"] == 3 * 40
    assert [step["sessions"] for step in result.funnel(["/help/a", "/help/articles/b", "/done"])["steps"]] == [40] * 3
    assert result.recommend(["/help/articles/a"]) == result.recommend(["/help/a"])


@pytest.mark.parametrize(("rule", "goal", "reached"), [("^/old/ /new/", "/old", 1), ("^/de/ /", "/de/*", 0)])
def test_an_old_folder_is_its_new_one_but_never_the_whole_site(rule, goal, reached, tmp_path):
    log = write(tmp_path / "a.log", session(0, "192.0.2.1", ["/old/a"]) + session(99, "192.0.2.2", ["/b"]))
    assert streamgen.replay(log, rewrite=rule, goal=goal).summary()["goals"][0]["conversions"] == reached

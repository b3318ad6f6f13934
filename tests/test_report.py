"""The saved report in headless Chromium."""

import html
import random
import re
from datetime import datetime
from pathlib import Path
from urllib.parse import quote
from zoneinfo import TZPATH, ZoneInfo

import pytest
from playwright.sync_api import expect

import streamgen
from replay_logs.formats import rendered
from replay_logs.generate import DAY, START, Interest, traffic
from streamgen.report.files import write_result
from streamgen.text import percent
from tests.scenes import in_order, people, session, somebody
from tests.support import ROOT, STEADY, append, command, write

MARKUP = "</script><img src=x onerror=window.hit=1>{a|b}[red]$data"
A4 = 703  # pixels between the margins
TOKYO = ZoneInfo("Asia/Tokyo")


def saved(result, folder):
    result.write(folder / "report.html")
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    result = streamgen.replay(ROOT / "replay_logs/synthetic-garden.log.gz", goal="/checkout")
    return result, saved(result, tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """Interests come and go, and the first to go is retired."""

    def passing(name, *days):
        return Interest(6, [f"/{name}/{page}" for page in ("one", "two", "three")], "news.example", days=days)

    interests = [
        *STEADY[:4],
        passing("sale", 0, 4),
        passing("frost", 6.4, 12),
        passing("fair", 13.2, 99),
        passing("hail", 17.6, 99),
    ]
    folder, requests = tmp_path_factory.mktemp("eventful"), traffic(3, 20, 500, interests)
    for week in range(3):
        log = write(folder / f"{week}.log", [r for r in requests if (r.time - START) // (7 * DAY) == week])
        streamgen.replay(log, folder / "state", half_life="1d", timezone="Asia/Tokyo")
    command("report", "--state", folder / "state", cwd=folder)
    return streamgen.Client(folder / "state"), (folder / "report.html").as_uri()


def column(page, name):
    return page.locator(f'#profiles tbody tr:not([data-profile="none"]) .{name}')


def test_the_first_screen_sorting_a_profile_and_back(opened, demo):
    result, page = demo[0], opened(demo[1])
    profiles = result.profiles()
    expect(page.locator("#findings li").first).to_contain_text(result.summary()["findings"][0]["text"])
    expect(page.locator("#totals")).to_contain_text(f"{result.summary()['span']['sessions']:,}")
    expect(column(page, "share")).to_have_text([percent(profile["share"]) for profile in profiles])
    expect(page.locator("#profiles tbody tr").nth(3)).to_be_in_viewport()
    page.get_by_role("button", name="Reached /checkout").click()
    expect(column(page, "name").first).to_contain_text("shop/tools")
    page.evaluate("scrollTo(0, 200)")
    page.get_by_role("link", name="shop/tools", exact=True).click()
    for part, text in {
        "h2": "shop/tools",
        "#flow": "/shop/tools/spades",
        "#campaigns": "april-tools",
        "#funnel0": "/cart",
    }.items():
        expect(page.locator(part)).to_contain_text(text)
    expect(opened(page.url).locator("h2")).to_contain_text("shop/tools")
    page.go_back()
    expect(column(page, "name").first).to_contain_text("shop/tools")
    assert page.evaluate("scrollY") == 200
    page.get_by_role("link", name="Robots", exact=True).click()
    expect(page.locator("#declared")).to_contain_text("GPTBot AI training")
    expect(page.locator("#disguised")).to_contain_text("crowd from one network")


def test_periods_filters_and_comparisons_agree_with_the_commands(opened, demo):
    result, page = demo[0], opened(demo[1])
    page.locator("#devices").get_by_role("link", name="mobile").click()
    page.fill("[name=from]", "2025-04-06")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#span")).to_have_text("2025-04-06 to 2025-04-08 (UTC), compared with 2025-04-03 to 2025-04-05")
    for row in result.compare("2025-04-03..2025-04-06", "2025-04-06..2025-04-09", where="device=mobile")["profiles"]:
        expect(page.locator(f'[data-profile="{row["id"]}"] .share')).to_have_text(
            f"{percent(row['after'])}was {percent(row['before'])}"
        )
    expect(page.locator("main")).to_contain_text("for all sessions from 2025-03-31 to 2025-04-08")
    page.get_by_role("link", name="Remove device: mobile").click()
    expect(page.locator("#devices")).to_contain_text("desktop")
    page.fill("[name=from]", "2031-01-01")
    expect(page.locator("main")).to_contain_text("No session matches this choice.")


def test_a_page_is_found_however_it_is_written(opened, demo):
    result, page, climber = demo[0], opened(demo[1] + "#view=pages"), "/shop/roses/red-climber"
    spellings = [
        climber,
        f"https://www.garden.example{climber}/?utm_source=x#top",
        f"garden.example{climber}/",
        "RED-CLIMBER",
        f"https://garden.example/de{climber}",
    ]
    for text, url in [
        *((text, climber) for text in spellings),
        ("/checkout", "/checkout"),
        ("/shop/roses/index.html", "/shop/roses"),
        ("https://garden.example", "/"),
    ]:
        page.fill("[type=search]", "nothing like it")
        expect(page.locator("#search")).to_contain_text("No page here matches")
        page.fill("[type=search]", text)
        answer = result.page(url)
        key, share = next(iter(answer["profiles"].items()))
        expect(page.locator(".found").first).to_contain_text(
            f"{url}{answer['sessions']:,}{answer['labels'].get(key, 'No profile')} {percent(share)}"
        )
    page.fill("[type=search]", "/order")
    expect(page.locator("#found")).to_contain_text("POST /order 303")
    page.fill("[type=search]", "/checkout")
    page.locator("#found").get_by_role("link", name="/checkout").click()
    expect(page.locator("#before")).to_contain_text("/cart")
    page.go_back()
    expect(page.locator("[type=search]")).to_have_value("/checkout")
    folded = sum(len(node["folded"]) for node in result.urls())
    expect(page.locator("#grouping")).to_contain_text(f"{folded} of ")
    assert sum(map(int, page.locator("#grouping .row:not(.heads) .figure").all_inner_texts())) == folded > 0


_MARK_ON_ITS_LINE = """mark => {
    const plot = mark.parentElement, box = plot.getBoundingClientRect(), own = mark.getBoundingClientRect();
    const x = (own.left + own.width / 2 - box.left) / box.width, y = (own.top + own.height / 2 - box.top) / box.height;
    const top = parseFloat([...plot.querySelectorAll(".level")].at(-1).textContent) / 100;
    return { x, share: (1 - y) * top, line: plot.querySelector(".line").getAttribute("d"), top };
}"""


def test_each_event_is_drawn_at_its_start_on_its_line_in_one_zone(opened, eventful):
    client, page = eventful[0], opened(eventful[1] + "#view=changes")
    events, span = client.events(), client.ask("profiles")["span"]
    retired = {profile["id"] for profile in client.profiles() if profile["retired"]}
    assert len(events) >= 5 and {"new", "gone"} <= {event["kind"] for event in events}
    assert retired & {event["profile"] for event in events}
    start, end = (datetime.fromisoformat(span[key]).timestamp() for key in ("start", "end"))
    for event in events:
        since, number = datetime.fromisoformat(event["since"]), f'[data-event="{event["number"]}"]'
        drawn = page.locator(f"#changed .mark{number}").evaluate(_MARK_ON_ITS_LINE)
        assert start + drawn["x"] * (end - start) == pytest.approx(since.timestamp(), abs=3600)
        assert drawn["share"] == pytest.approx(event["evidence"]["after"], abs=0.02)
        steps = [(float(x), (1 - float(y)) * drawn["top"]) for x, y in re.findall(r"H([\d.]+)V([\d.]+)", drawn["line"])]
        assert pytest.approx((drawn["x"], drawn["share"]), abs=0.003) in steps
        expect(page.locator(f"li{number}")).to_contain_text(
            f"{event['kind']} since {since.astimezone(TOKYO):%Y-%m-%d %H:%M}"
        )
    expect(page.locator("body")).not_to_contain_text("UTC")


def test_lines_keep_their_colours_and_the_keyboard_reads_them(opened, demo):
    page = opened(demo[1] + "#view=changes")
    lines = page.locator("#timeline .plot .line")
    looks = "lines => lines.map(line => [line.dataset.line, getComputedStyle(line).stroke])"
    before = dict(lines.evaluate_all(looks))
    page.locator("#picker button", has_text="late frost").click()
    expect(lines).to_have_count(len(before) - 1)
    assert dict(lines.evaluate_all(looks)).items() < before.items()
    expect(page.locator("#picker button", has_text="late frost")).to_be_focused()
    page.locator("#timeline .plot").press("Home")
    page.keyboard.press("ArrowRight")
    roses = next(p for p in demo[0].profiles(since="2025-04-01", until="2025-04-02") if p["label"] == "shop/roses")
    expect(page.locator("#timeline figcaption")).to_have_text(
        re.compile(f"2025-04-01: .*shop/roses {percent(roses['share'])}")
    )


def test_paper_has_everything(opened, eventful):
    client, page = eventful[0], opened(eventful[1], A4, color_scheme="dark")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.locator("#changed li")).to_have_count(len(client.events()))
    expect(page.locator(".sheet")).to_have_count(len(client.profiles()))
    is_cut = """element => element.getBoundingClientRect().right > innerWidth + 1
        || (getComputedStyle(element).overflow !== "visible" && element.scrollHeight > element.clientHeight + 4)"""
    assert page.evaluate(f"[...document.querySelectorAll('main *')].filter({is_cut}).map(e => e.outerHTML)") == []
    inks = page.locator(".heat td").evaluate_all("cells => cells.map(cell => getComputedStyle(cell).color)")
    assert set(inks) == {"rgb(27, 32, 40)"}
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) > len(client.profiles())


@pytest.mark.skipif(not any(Path(folder, "localtime").exists() for folder in TZPATH), reason="no such zone here")
def test_a_short_thin_log_says_so_at_once_in_local_time(opened, tmp_path):
    log = write(tmp_path / "a.log", [r for r in traffic(1, 1, 500, STEADY) if r.time < START + 13 * 3600])
    page = opened(saved(streamgen.replay(log, timezone="localtime"), tmp_path), 360)
    expect(page.locator("#span")).to_contain_text("the server's local time")
    expect(page.get_by_text("small profiles may be chance")).to_be_in_viewport()
    page.get_by_role("link", name="Changes").click()
    expect(page.locator("#no-events")).to_contain_text("too short to tell")


def test_without_profiles_every_link_leads_somewhere_and_only_given_flags_are_named(opened, tmp_path):
    log = write(tmp_path / "a.log", traffic(1, 1, 12, STEADY))
    page = opened(saved(streamgen.replay(log), tmp_path))
    expect(page.locator("#explanation")).to_contain_text("too little data")
    expect(page.locator("main")).not_to_contain_text("--")
    for link in page.locator("nav a").all()[1:]:
        link.click()
        expect(page.locator("h2")).to_have_text(link.inner_text())
    page = opened(saved(streamgen.replay(log, min_pages=3), tmp_path))
    expect(page.locator("#explanation")).to_contain_text("What --min-pages leaves out")


def test_sites_are_switched_unless_one_was_asked_for(opened, tmp_path):
    own, other = (rendered(traffic(n, 1, 600 // n, STEADY[2 * n - 2 : 2 * n]), "vhost") for n in (1, 2))
    lines = (own + other.replace(b"garden.example", b"second.example")).splitlines(keepends=True)
    (tmp_path / "a.log").write_bytes(b"".join(sorted(lines, key=lambda line: line.split()[4])))
    page = opened(saved(streamgen.replay(tmp_path / "a.log"), tmp_path))
    expect(page.locator("#profiles")).to_contain_text("shop/roses")
    page.get_by_label("Site").select_option("second.example")
    expect(page.locator("#profiles")).to_contain_text("houseplants")
    saved(streamgen.replay(tmp_path / "a.log", site="second.example"), tmp_path)
    assert not re.search("garden.example|roses", (tmp_path / "report.html").read_text())


def test_links_work_in_a_notebooks_frame(opened, demo, tmp_path):
    report = Path(demo[1].removeprefix("file://")).read_text()
    (tmp_path / "n.html").write_text(
        f'<meta charset="utf-8"><iframe sandbox="allow-scripts" width=1000 height=700 srcdoc="{html.escape(report)}"></iframe>'
    )
    frame = opened((tmp_path / "n.html").as_uri()).frame_locator("iframe")
    frame.get_by_role("link", name="shop/roses", exact=True).click()
    expect(frame.locator("h2")).to_contain_text("shop/roses")


def test_markup_stays_text(opened, tmp_path):
    escaped = quote(MARKUP, safe="")
    hostile = Interest(
        9, [f"/{escaped}/{n}x?utm_source={escaped}&utm_campaign={escaped}" for n in range(4)], "<b>.example"
    )
    requests = [
        r._replace(agent=r.agent.replace("ExampleBot", "<i>Bot")) for r in traffic(1, 1, 600, [hostile, *STEADY])
    ]
    append(log := write(tmp_path / "a.log", requests), b"<img src=x onerror=window.hit=1>\n" * 99)
    key = streamgen.replay(log, tmp_path / "state").profiles()[1]["id"]
    command("name", key, MARKUP, "--state", tmp_path / "state")
    command("report", "--state", tmp_path / "state", cwd=tmp_path)
    page = opened((tmp_path / "report.html").as_uri())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")  # which shows every view
    for part in ("#profiles", "#heat", "#picker", "#timeline figcaption", "#found", "#findings"):
        expect(page.locator(part)).to_contain_text("<img src=x onerror=window.hit=1>")
    assert page.evaluate("window.hit") is None and page.locator("img, i").count() == 0
    assert MARKUP in command("profiles", "--state", tmp_path / "state").stdout

    # Whatever the parser lets through, the page takes for text.
    report = streamgen.Client(tmp_path / "state").ask("report", explore=True)
    report["segments"] |= {"source": {MARKUP: 0.5}, "campaign": {MARKUP: 0.5}}
    report["explored"]["robots"]["declared"][0]["name"] = report["site"] = MARKUP
    write_result(report, str(tmp_path / "other.html"))
    page = opened((tmp_path / "other.html").as_uri())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    for part in ("h1", "#sources", "#campaigns", "#declared"):
        expect(page.locator(part).first).to_contain_text(MARKUP)
    assert page.evaluate("window.hit") is None and page.locator("img").count() == 0


def test_fifty_profiles_of_long_foreign_urls_fit_a_dark_phone_and_two_megabytes(opened, tmp_path):
    rng = random.Random(1)

    def word():
        return "".join(rng.choices("園芸店植物花木حديقةсад", k=130))

    interests = [
        Interest(1, [quote(f"/{topic}/{word()}/{word()}") for _ in range(150)], "a.example")
        for topic in (word() for _ in range(55))
    ]
    result = streamgen.replay(write(tmp_path / "a.log", traffic(1, 1, 9000, interests)))
    page = opened(address := saved(result, tmp_path), 360, color_scheme="dark")
    expect(page.locator("#profiles tbody tr").nth(49)).to_be_attached()
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 26)"
    for view, part in {"": "#profiles", "profile&id=p1": "#flow", "changes": "#picker", "pages": "#heat"}.items():
        page.goto(f"{address}#view={view}")
        expect(page.locator(part)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    is_cut = "labels => labels.some(label => label.scrollWidth > label.clientWidth + 2 || label.scrollHeight > label.clientHeight + 2)"
    assert not page.locator(".heat tbody th").evaluate_all(is_cut)


def test_a_zone_half_an_hour_off_adds_no_day_to_a_period(opened, garden_log, tmp_path):
    streamgen.replay(garden_log, state := tmp_path / "state", timezone="Asia/Kolkata")
    command("report", "--state", state, "--since", "2025-04-01", "--until", "2025-04-03", cwd=tmp_path)
    page = opened((tmp_path / "report.html").as_uri())
    expect(page.locator("#traffic")).to_contain_text("Sessions by the hour")
    expect(page.locator("[name=from]")).to_have_value("2025-04-01")
    expect(page.locator("[name=to]")).to_have_value("2025-04-02")


def test_a_comparison_shows_a_channel_that_has_gone(opened, tmp_path):
    rng = random.Random(2)
    paid = [session(600 * n, somebody(rng), ["/?gclid=1", STEADY[0].pages[0]]) for n in range(100)]
    report = saved(streamgen.replay(write(tmp_path / "a.log", in_order(people(1, 6, 200), *paid))), tmp_path)
    periods = "#from=2025-04-03&to=2025-04-05&vs_from=2025-03-31&vs_to=2025-04-02"
    page = opened(report + periods)
    page.locator("#channels").get_by_role("link", name="paid").click()
    expect(page.locator("main")).to_contain_text("compared with had 100 sessions")


def test_the_halves_of_some_years_share_no_month(opened, tmp_path):
    page = opened(saved(streamgen.replay(write(tmp_path / "a.log", people(1, 1000, 2))), tmp_path))
    page.get_by_role("button", name="Compare").click()
    assert page.input_value("[name=vs_to]") < page.input_value("[name=from]")


def test_a_dip_that_has_passed_is_no_trend(opened, tmp_path):
    rng, tools = random.Random(2), ["/tools/spade", "/tools/rake", "/tools/hoe"]
    starts = [*range(0, 8 * DAY, 300), *range(8 * DAY, 9 * DAY, 900), *range(9 * DAY, 20 * DAY, 320)]
    users = [session(start, somebody(rng), rng.sample(tools, 3)) for start in starts]
    result = streamgen.replay(write(tmp_path / "a.log", in_order(people(1, 20, 900, interests=STEADY[:3]), *users)))
    assert [event["kind"] for event in result.events()] == ["fading"]
    page = opened(saved(result, tmp_path))
    expect(page.locator("#profiles")).to_contain_text("tools")
    expect(page.locator("#profiles")).not_to_contain_text("fading")

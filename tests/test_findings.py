"""The sentences, labels and figures that an owner would copy into a memo."""

import random

import pandas as pd
import pytest

import streamgen
from replay_logs.generate import DAY, START
from streamgen.report import answers_view
from tests.scenes import in_order, people, session, somebody
from tests.support import STEADY, command, replayed, write

TOOLS = ["/tools/spade", "/tools/rake", "/tools/hoe", "/tools/shears"]


def texts(summary):
    return [finding["text"] for finding in summary["findings"]]


def table_of(sessions, titles=None):
    rows = [
        {"user_id": visitor, "time": START + 60 * visitor + 20 * step, "url": page}
        | ({"page_title": titles[page]} if titles else {})
        for visitor, pages in enumerate(sessions)
        for step, page in enumerate(pages)
    ]
    return pd.DataFrame(rows)


def with_an_offer(moving_on):
    """Of those who start on the offer, 360 leave at once, 20 read its terms, and so many go on to the shop."""
    rng, shop = random.Random(1), [f"/shop/{letter}" for letter in "abcdefghijkl"]
    sessions = [["/offer/spring"]] * 360 + [["/offer/spring", "/offer/terms"]] * 20
    sessions += [["/offer/spring", *rng.sample(shop, 8)] for _ in range(moving_on)]
    sessions += [rng.sample(shop, rng.choice([1, 8, 8, 8])) for _ in range(1500)]
    rng.shuffle(sessions)
    return replayed(table_of(sessions))


def test_leaving_is_counted_among_all_who_start_on_a_profiles_pages():
    summary = with_an_offer(moving_on=600)
    assert next(own for own in summary["profiles"] if "offer" in own["label"])["one_page"] > 0.9
    assert not any("leave" in text for text in texts(summary))
    assert any("75% of those that start there leave" in text for text in texts(with_an_offer(moving_on=100)))


def test_the_end_of_a_dip_is_not_told_as_growth(tmp_path):
    rng = random.Random(2)
    starts = [*range(0, 8 * DAY, 500), *range(8 * DAY, 14 * DAY, 2000), *range(14 * DAY, 20 * DAY, 500)]
    tools = [session(start, somebody(rng), rng.sample(TOOLS, 3)) for start in starts]
    summary = replayed(write(tmp_path / "a.log", in_order(people(1, 20, 500, interests=STEADY[:3]), *tools)))
    (change,) = (text for text in texts(summary) if '"tools"' in text)
    assert "has recovered from a dip" in change


def test_compare_shows_a_surge_of_sessions_with_no_profile(capsys):
    rng = random.Random(3)
    sessions = [rng.sample(TOOLS, 3) if n % 2 else ["/guide/a", "/guide/b"] for n in range(2880)]
    sessions[1440::3] = [["/"]] * 480
    days = [pd.Timestamp(START + day * DAY, unit="s").isoformat() for day in range(3)]
    answer = streamgen.replay(table_of(sessions)).compare(days[:2], days[1:])
    assert answer["unassigned"] == {"before": 0, "after": pytest.approx(1 / 3, abs=0.01), "significant": True}
    answers_view.show_comparison(answer)
    assert "no profile" in capsys.readouterr().out


@pytest.mark.parametrize(("title", "readers"), [("Page not found", 200), ("{}", 220)])
def test_a_spelling_that_shows_an_error_page_is_not_the_page(title, readers):
    pages = [page.title() for page in TOOLS]
    titles = {page: page[7:] for page in pages} | {page.lower(): title.format(page[7:]) for page in pages}
    result = streamgen.replay(table_of([pages] * 200 + [TOOLS] * 20, titles))
    assert result.page("/Tools/Spade")["sessions"] == readers


@pytest.mark.parametrize("title", ["Page not found", "404 | Garden", "Page Unavailable", "Error 404", "404 Not Found"])
def test_a_page_with_an_errors_title_is_never_offered(title):
    titles = dict(zip(TOOLS, ["Spade", title, "What to do about error 404", "Shears"], strict=True))
    answer = streamgen.replay(table_of([TOOLS] * 200, titles)).recommend(TOOLS[:1])
    assert {page["url"] for page in answer} == set(TOOLS[2:])


def test_an_error_page_that_only_two_visitors_have_seen_is_not_offered():
    titles = {page: page[7:] for page in TOOLS} | {"/tools/gone": "Page not found", "/tools/rare": "Rare"}
    sessions = [TOOLS] * 200 + [[TOOLS[0], "/tools/gone", "/tools/rare"]] * 2
    answer = streamgen.replay(table_of(sessions, titles)).recommend(TOOLS[:1], limit=9)
    assert {page["url"] for page in answer} == {*TOOLS[1:], "/tools/rare"}


def test_one_visitors_error_does_not_replace_a_pages_title(tmp_path):
    titles = {page: page[7:] for page in TOOLS}
    streamgen.replay(table_of([TOOLS] * 200, titles), tmp_path / "state")
    later = table_of([TOOLS[:2]], titles | {TOOLS[1]: "Page not found"})
    later = later.assign(time=later["time"] + 2 * DAY)
    assert TOOLS[1] in [page["url"] for page in streamgen.replay(later, tmp_path / "state").recommend(TOOLS[:1])]


def test_a_low_conversion_is_told_where_everybody_comes_in_by_one_page():
    rng, jobs = random.Random(5), [f"/jobs/{name}" for name in ("cook", "clerk", "driver", "porter")]
    buying = [["/", *rng.sample(TOOLS, 3), *["/thanks"] * (n % 4 == 0)] for n in range(600)]
    sessions = [*buying, *(["/", *rng.sample(jobs, 3)] for _ in range(900))]
    rng.shuffle(sessions)
    summary = replayed(table_of(sessions), goal="/thanks")
    assert any(text.startswith("Jobs") and "none of 900" in text for text in texts(summary))


def test_a_search_is_labelled_so():
    sessions = [["/", "/?s=roses", "/?s=beans"], TOOLS] * 100
    assert "search" in {own["label"] for own in replayed(table_of(sessions))["profiles"]}


def test_a_folder_labels_a_profile_whose_titles_have_nothing_in_common():
    rng = random.Random(4)
    gifts = {f"/gifts/{name}": name for name in ("mug", "cap", "kite", "yoyo", "pin", "fan", "dice", "globe")}
    boots = {f"/ftw/{kind}": f"{kind} boots" for kind in ("leather", "rubber", "winter", "riding", "hiking", "work")}
    sessions = [rng.sample(list(gifts if n % 2 else boots), 3) for n in range(600)]
    assert {own["label"] for own in replayed(table_of(sessions, gifts | boots))["profiles"]} == {"gifts", "boots"}


def test_a_table_with_no_clock_has_no_usual_duration():
    clicks = table_of([TOOLS[:3], ["/guide/a", "/guide/b"]] * 50)
    assert {own["duration"] for own in replayed(clicks)["profiles"]} == {20, 40}
    assert {own["duration"] for own in replayed(clicks.drop(columns="time"))["profiles"]} == {None}


def test_recommend_says_why_it_offers_nothing(tmp_path):
    replayed(table_of([TOOLS] * 50), tmp_path / "state")
    answer = command("recommend", *TOOLS, "--state", tmp_path / "state")
    assert not answer.stdout and "No page can be offered" in answer.stderr

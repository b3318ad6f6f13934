"""What the profiles say, and how they are followed through time."""

import math
import pickle
import random
from collections import Counter
from datetime import datetime
from itertools import pairwise

import msgspec
import numpy as np
import pytest

import streamgen
from replay_logs.generate import DAY, INTERESTS, START, Interest, address, traffic
from streamgen.model.estimation import estimate
from streamgen.model.steady import carried_on
from streamgen.model.visits import Visits
from streamgen.profiles.drift import DriftWatch, Normal
from streamgen.settings import Settings
from streamgen.statistics import Share
from tests.scenes import in_order, people, session, somebody
from tests.support import STEADY, replayed, view, write


def during(interest, first, last, weight=None):
    return interest._replace(days=(first, last), weight=weight or interest.weight)


def story(tmp_path, days, interests, visits_a_day=3000):
    result = replayed(write(tmp_path / "a.log", traffic(6, days, visits_a_day, interests)))
    assert not result["warnings"]
    for event in result["events"]:
        event["day"] = (datetime.fromisoformat(event["time"]).timestamp() - START) / DAY
    return result, result["events"]


def test_each_interest_gets_a_profile_whose_share_is_what_assign_gives(garden_log, garden_state):
    profiles = streamgen.Client(garden_state).profiles()
    assert sorted(profile["pages"][0]["url"] for profile in profiles) == sorted(
        interest.pages[0] for interest in STEADY
    )
    people = [row for row in streamgen.assign(garden_log, garden_state) if not row["automated"]]
    assert {p["id"]: p["sessions"] for p in profiles} == Counter(row["profile"] for row in people if row["profile"])
    members = [row["pages"] for row in people if row["profile"] == profiles[0]["id"]]
    page, entry, step = profiles[0]["pages"][0], profiles[0]["entries"][0], profiles[0]["steps"][0]
    support = np.mean([page["url"] in pages for pages in members])
    assert page["support"] == pytest.approx(support, abs=1e-3)
    assert page["lift"] == pytest.approx(support / np.mean([page["url"] in row["pages"] for row in people]), abs=0.01)
    assert entry["share"] == pytest.approx(np.mean([pages[0] == entry["url"] for pages in members]), abs=1e-3)
    assert step["share"] == pytest.approx(
        np.mean([(step["from"], step["to"]) in pairwise(p) for p in members]), abs=1e-3
    )


def test_referrers_are_other_sites_and_goals_count_posts(garden_state):
    profiles = {profile["label"]: profile for profile in streamgen.Client(garden_state).profiles()}
    tools = profiles["shop/tools"]
    assert tools["referrers"][0]["site"] == "compare.example" and "garden.example" not in str(profiles)
    assert (
        tools["goals"][0]["low"] < 0.6 * 0.24 < tools["goals"][0]["high"]
        and profiles["visit"]["goals"][0]["rate"] < 0.02
    )


def test_the_wilson_interval():
    assert Share.of(np.arange(100) < 10, np.ones(100)).interval() == pytest.approx((0.0552, 0.1744), abs=5e-5)
    assert Share.of(np.empty(0), np.empty(0)).interval() == (0, 1)


def test_a_goal_that_is_added_later_is_rated_on_the_past_too(tmp_path):
    replayed(write(tmp_path / "a.log", traffic(1, 2, 1000, STEADY)), tmp_path / "state", goal="/visit/dogs")
    result = replayed(
        write(tmp_path / "b.log", traffic(2, 1, 2000, STEADY, START + 2 * DAY)),
        tmp_path / "state",
        goal=["/checkout", "/visit/dogs"],
    )
    by_label = {profile["label"]: profile["goals"] for profile in result["profiles"]}
    assert by_label["shop/tools"][0]["low"] < 0.6 * 0.24 < by_label["shop/tools"][0]["high"]
    assert by_label["visit"][1]["rate"] > 0.1 and by_label["visit"][1]["sessions"] == by_label["visit"][0]["sessions"]


def test_a_download_that_becomes_a_goal_is_rated_on_the_sessions_since(tmp_path):
    def with_downloads(requests):
        return [r._replace(url="/plan.zip", method="GET", status=200) if r.method == "POST" else r for r in requests]

    replayed(write(tmp_path / "a.log", with_downloads(traffic(1, 2, 1000, STEADY))), tmp_path / "state")
    later = write(tmp_path / "b.log", with_downloads(traffic(2, 1, 2000, STEADY, START + 2 * DAY)))
    result = replayed(later, tmp_path / "state", goal="/plan.zip")
    tools = next(profile for profile in result["profiles"] if profile["label"] == "shop/tools")
    assert tools["goals"][0]["low"] < 0.6 * 0.24 < tools["goals"][0]["high"]
    assert tools["goals"][0]["sessions"] < 0.7 * tools["sessions"]


@pytest.mark.parametrize("method", ["covisit", "classic", "birch"])
def test_identical_sessions_give_one_profile(method, tmp_path):
    requests = [
        view(40 * n + 9 * step, url, address(n)) for n in range(2000) for step, url in enumerate(["/a", "/b/c"])
    ]
    profiles = replayed(write(tmp_path / "a.log", requests), method=method)["profiles"]
    assert [(profile["share"], len(profile["pages"])) for profile in profiles] == [(1, 2)]


@pytest.mark.parametrize(
    "chosen", [[0], [1], [0, 1], [6, 7]], ids=["few pages", "many pages", "two", "two in one folder"]
)
def test_as_many_profiles_as_interests(chosen, tmp_path):
    interests = [during(INTERESTS[n], 0, 9, 1) for n in chosen]
    assert len(story(tmp_path, 1, interests)[0]["profiles"]) == len(chosen)


def test_steady_traffic_with_a_daily_cycle_raises_no_event(tmp_path):
    evenings = [during(INTERESTS[-1], day + 0.7, day + 0.95, 8) for day in range(8)]
    result, events = story(tmp_path, 8, STEADY + evenings)
    assert not events and result["history"]["step"] == "day" and sum(result["history"]["sessions"]) == 8 * 3000


def test_a_new_interest_has_a_profile_within_four_hours_and_its_id_when_it_returns(tmp_path):
    frost = INTERESTS[-1]
    result, events = story(tmp_path, 26, [*STEADY, during(frost, 9.4, 12, 3.2), during(frost, 24.4, 99, 3.2)])
    news = [event for event in events if event["kind"] not in ("growing", "fading")]
    assert [event["kind"] for event in news] == ["new", "gone", "returned"]
    assert 9.4 < news[0]["day"] < 9.4 + 4 / 24 and news[0]["evidence"]["after"] > 0.08
    assert len({event["profile"] for event in events}) == 1 and news[0]["profile"] in {
        p["id"] for p in result["profiles"]
    }


def test_a_profile_is_new_no_longer_once_an_earlier_log_shows_it(tmp_path):
    frost = INTERESTS[-1]
    later = traffic(6, 6, 1000, [*STEADY, during(frost, 3.4, 99, 6)])
    first = replayed(write(tmp_path / "a.log", later), tmp_path / "state")
    assert [event["kind"] for event in first["events"]] == ["new"]
    other_server = traffic(7, 3, 3000, [*STEADY, during(frost, 0, 99, 2)])
    both = replayed(write(tmp_path / "b.log", other_server), tmp_path / "state")
    assert [event["kind"] for event in both["events"]] == ["growing"]
    assert both["events"][0]["evidence"]["before"] > 0.03


def test_a_campaign_that_was_first_taken_for_its_folder_gets_a_profile_of_its_own(tmp_path):
    for seed in range(4):
        campaign = during(INTERESTS[-1], 3.1 + seed / 13, 99, 6)
        result = replayed(write(tmp_path / f"{seed}.log", traffic(seed, 6, 1000, [*STEADY, campaign])))
        assert campaign.pages[0] in [profile["pages"][0]["url"] for profile in result["profiles"]]
        assert len(result["profiles"]) == len(STEADY) + 1


def test_a_site_that_drifts_all_the_time_is_fitted_twice_a_day_and_loses_no_campaign(tmp_path):
    stories = [
        Interest(8, [f"/news/story-{number}/{part}" for part in "abc"], "news.example", days=(day, day + 1 / 4))
        for number, day in enumerate(np.arange(2, 4, 1 / 4))
    ]
    result, _ = story(tmp_path, 5, [*STEADY, *stories])
    found = {profile["pages"][0]["url"] for profile in result["profiles"]}
    assert found >= {interest.pages[0] for interest in stories}
    assert result["model"]["fits"] <= 9


def sessions_on(topics):
    """300 on each."""
    rng = random.Random(1)
    return Visits.of_pages([rng.sample(pages, 3) for pages in topics for _ in range(300)])


TOPICS = [[f"/blog/{topic}-{post}" for post in "abcdefghijklmnop"] for topic in "uvwxyz"]


def test_a_profile_that_half_of_its_sessions_just_missed_takes_them_in_at_the_next_fit():
    visits = sessions_on(TOPICS)
    fresh = estimate(visits, np.ones(1800), Settings())
    own, centres = fresh.labels(visits)[0], fresh.centres.centres.copy()
    centres[own] *= fresh.centres.least_closeness / np.median(fresh.assign(visits).closeness[:300, own])
    previous = msgspec.structs.replace(fresh, centres=msgspec.structs.replace(fresh.centres, centres=centres))
    assert 100 < (previous.labels(visits)[:300] == -1).sum() < 200
    model, origins = carried_on(fresh, previous, visits, np.ones(1800), np.ones((1800, 6), bool), 0, Settings())
    assert model.labels(visits)[:300].tolist() == [origins.tolist().index(own)] * 300


def test_a_profile_whose_sessions_the_last_model_gave_in_part_to_another_is_not_pushed_off_them():
    visits = sessions_on(TOPICS)
    fresh = estimate(visits, np.ones(1800), Settings())
    earlier = sessions_on([TOPICS[0][:11], TOPICS[0][11:] + TOPICS[1], *TOPICS[2:]])
    previous = estimate(earlier, np.ones(1800), Settings())
    own, other = previous.labels(earlier)[[0, 300]]
    assert 40 < (previous.labels(visits)[:300] == other).sum() < 100
    model, origins = carried_on(fresh, previous, visits, np.ones(1800), np.ones((1800, 6), bool), 0, Settings())
    assert model.labels(visits)[:300].tolist() == [origins.tolist().index(own)] * 300


def test_growth_and_decline_are_each_told_once(tmp_path):
    up, down = STEADY[3], STEADY[2]
    others = [interest for interest in STEADY if interest not in (up, down)]
    _, events = story(
        tmp_path,
        9,
        [*others, during(up, 0, 4), during(up, 4, 99, 4.5), during(down, 0, 4), during(down, 4, 99, 1)],
    )
    assert sorted((event["kind"], event["label"]) for event in events) == [
        ("fading", "guides/houseplants"),
        ("growing", "visit"),
    ]


APART = [Interest(3, [f"/{name}-{n}x" for n in range(6)], "a.example") for name in ("knit", "sew")]
JOINT = Interest(
    6,
    [page for pair in zip(*(interest.pages for interest in APART), strict=True) for page in pair],
    "a.example",
)


@pytest.mark.parametrize(
    ("before", "after", "kind", "link"),
    [([JOINT], APART, "split", "from"), (APART, [JOINT], "merged", "into")],
)
def test_interests_split_and_merge(before, after, kind, link, tmp_path):
    result, events = story(
        tmp_path, 10, [*STEADY, *(during(i, 0, 4) for i in before), *(during(i, 4, 99) for i in after)]
    )
    told = [event for event in events if event["kind"] == kind]
    assert len(told) == 1 and told[0]["day"] > 4 and told[0][link] in {profile["id"] for profile in result["profiles"]}
    assert not any(event["kind"] == "gone" for event in events)


def test_adwin_notices_a_worse_fit_where_no_page_surges():
    rng = random.Random(1)

    def sessions(count, strangers=0.0):
        return Visits.of_pages(
            [
                [f"/{rng.random()}" for _ in range(3)]
                if rng.random() < strangers
                else rng.sample(rng.choice(STEADY).pages, 3)
                for _ in range(count)
            ]
        )

    sample, watch = sessions(2000), DriftWatch()
    model = estimate(sample, np.ones(2000), Settings())
    watch.reset(Normal.of(sample, np.ones(2000), model.assign(sample).fit))
    assert not any(watch.drifted(sessions(100), model) for _ in range(30))
    assert any(watch.drifted(sessions(100, 0.3), model) for _ in range(3))


def test_history_stays_bounded_over_years(tmp_path):
    requests = [r for month in range(30) for r in traffic(month, 30, 6, STEADY, START - (30 - month) * 31 * DAY)]
    result = replayed(write(tmp_path / "a.log", requests))
    assert (
        result["history"]["step"] == "month" and len(result["history"]["times"]) <= 32 and result["model"]["fits"] < 40
    )
    assert (
        sum(result["history"]["sessions"])
        == sum(result["sessions"][key] for key in ("open", "closed")) - result["sessions"]["automated"]
    )


def test_the_clusterer_learns_and_predicting_changes_nothing():
    rng, asked, left_alone = random.Random(2), streamgen.SessionClusterer(), streamgen.SessionClusterer()
    assert asked.predict_one(["/a"]) is None and asked.predict_proba_one(["/a"]) == {}
    for _ in range(1500):
        session = rng.sample(rng.choice(STEADY).pages, 3)
        asked.predict_proba_one([*session, f"/{rng.random()}"])
        asked.learn_one(session)
        left_alone.learn_one(dict.fromkeys(session, 1))
    assert asked.profiles() == left_alone.profiles()
    assert len({asked.predict_one(interest.pages[:2]) for interest in STEADY}) == len(STEADY)
    assert math.isclose(sum(asked.predict_proba_one(STEADY[0].pages[:2] + STEADY[1].pages[:1]).values()), 1)
    assert asked.clone().predict_one(STEADY[0].pages) is None


@pytest.mark.parametrize("visits_a_day", [150, 1500])
def test_a_weekly_cycle_is_not_news_every_week(visits_a_day, tmp_path):
    weekends = [during(STEADY[3], 7 * week + 5, 7 * week + 7, 9) for week in range(7)]
    _, events = story(tmp_path, 49, STEADY + weekends, visits_a_day)
    assert len(events) <= 6 and not [event for event in events if event["day"] > 28]


def sessions_by_day(counts_of_day, days):
    """`counts_of_day` gives pairs of some pages and how many sessions read them."""
    rng = random.Random(8)
    return in_order(
        *(
            session(day * DAY + rng.randrange(DAY), somebody(rng), rng.sample(pages, 3))
            for day in range(days)
            for pages, count in counts_of_day(day)
            for _ in range(round(rng.gauss(count, count**0.5)))
        )
    )


def test_weekends_stay_no_news_after_a_holiday_and_a_real_fall_is_still_told(tmp_path):
    def counts(day):
        at_work = day % 7 < 5 and not 28 <= day < 38
        return [(STEADY[0].pages, 200), (STEADY[3].pages, (60 if at_work else 8) * (0.3 if day >= 77 else 1))]

    events = replayed(write(tmp_path / "a.log", sessions_by_day(counts, 91)))["events"]
    days = [(day_of(event), event["kind"]) for event in events]
    assert [kind for day, kind in days if day > 41] == ["fading"] and days[-1][0] >= 75


def test_pages_that_move_are_told_as_such_and_a_merge_withdraws_it(tmp_path):
    old, new = STEADY[3].pages, [f"/moved{page}" for page in STEADY[3].pages]

    def counts(day):
        return [(STEADY[0].pages, 300), (old, 150 if day < 10 else 40 * (day == 10)), (new, 140 * (day >= 10))]

    result = replayed(write(tmp_path / "a.log", sessions_by_day(counts, 24)), state := tmp_path / "state")
    assert sorted(event["kind"] for event in result["events"]) == ["gone", "new"]
    assert any("may only have moved" in finding["text"] for finding in result["findings"])
    client = streamgen.Client(state)
    client.merge(*(event["profile"] for event in sorted(result["events"], key=lambda event: event["kind"])))
    assert client.events() == []


def test_a_profile_is_only_fading_while_it_is_merged_with_one_that_goes_on(tmp_path):
    def counts(day):
        return [(STEADY[0].pages, 300), (STEADY[1].pages, 80), (STEADY[3].pages, 150 * (day < 10))]

    replayed(write(tmp_path / "a.log", sessions_by_day(counts, 16)), state := tmp_path / "state")
    client = streamgen.Client(state)
    (gone,), other = client.events(), client.classify(STEADY[1].pages)["profile"]
    client.merge(gone["profile"], other)
    assert [event["kind"] for event in client.events()] == ["fading"]
    client.merge(gone["profile"], other, undo=True)
    assert [(event["number"], event["kind"]) for event in client.events()] == [(gone["number"], "gone")]


def day_of(event):
    return (datetime.fromisoformat(event["since"]).timestamp() - START) // DAY


def test_a_viral_day_ends_when_it_does_and_does_not_misdate_anothers_end(tmp_path):
    def counts(day):
        viral, campaign = 3000 if day == 11 else 300, 150 * (day < 13)
        return [(STEADY[0].pages, 300), (STEADY[1].pages, viral), (STEADY[3].pages, campaign)]

    events = replayed(write(tmp_path / "a.log", sessions_by_day(counts, 20)))["events"]
    assert sorted((day_of(event), event["kind"]) for event in events) == [(11, "growing"), (12, "fading"), (13, "gone")]


def test_events_come_back_when_a_choice_is_undone(tmp_path):
    def counts(day):
        own = STEADY[3].pages if day < 12 else [f"/moved{page}" for page in STEADY[3].pages]
        return [(STEADY[0].pages, 400), (own, 1500 if day == 6 else 100)]

    def story_now():
        return sorted((day_of(event), event["kind"]) for event in client.events())

    replayed(write(tmp_path / "a.log", sessions_by_day(counts, 24)), state := tmp_path / "state")
    client = streamgen.Client(state)
    events, whole = client.events(), story_now()
    old, new = (next(event["profile"] for event in events if event["kind"] == kind) for kind in ("gone", "new"))
    client.ignore(old)
    client.ignore(old, undo=True)
    assert [event["number"] for event in client.events()] == [event["number"] for event in events]
    client.merge(new, old)
    assert story_now() == [(6, "growing"), (7, "fading")]
    client.merge(old, undo=True)
    assert story_now() == whole


def test_an_end_that_was_first_a_fading_is_restated_too(tmp_path):
    def counts(day):
        return [(STEADY[0].pages, 600), (STEADY[1].pages, 200), (STEADY[3].pages, 150 * (day < 7))]

    requests, client = sessions_by_day(counts, 12), streamgen.Client(state := tmp_path / "state")
    for days in (9, 12):
        replayed(write(tmp_path / "a.log", [one for one in requests if one.time < START + days * DAY]), state)
    client.ignore(client.classify(STEADY[0].pages)["profile"])
    shares = {event["kind"]: event["evidence"]["before"] for event in client.events()}
    assert shares == pytest.approx({"fading": 150 / 350, "gone": 150 / 350}, abs=0.04)


@pytest.mark.parametrize(
    ("before", "after", "marked"),
    [
        ((200, 200), (200, 30), {1}),
        ((400, 100, 200, 200, 200), (400, 100, 0, 0, 0), {2, 3, 4}),
        ((400, 400, 100), (200, 200, 110), {2}),
    ],
)
def test_compare_marks_the_profiles_whose_own_traffic_moved(before, after, marked, tmp_path):
    def counts(day):
        return [(interest.pages, count) for interest, count in zip(STEADY, before if day < 3 else after, strict=False)]

    result = streamgen.replay(write(tmp_path / "a.log", sessions_by_day(counts, 6)))
    rows = result.compare("2025-03-31..2025-04-03", "2025-04-03..2025-04-06")["profiles"]
    wanted = {result.classify(STEADY[number].pages)["profile"] for number in marked}
    assert {row["id"] for row in rows if row["significant"]} == wanted


def test_a_lost_log_does_not_turn_compare_round(tmp_path):
    def counts(day):
        sizes = () if day in (6, 7) else (400 if day < 5 else 660, 150, 150)
        return [(interest.pages, size) for interest, size in zip(STEADY, sizes, strict=False)]

    result = streamgen.replay(write(tmp_path / "a.log", sessions_by_day(counts, 10)))
    rows = result.compare("2025-03-31..2025-04-05", "2025-04-05..2025-04-10")["profiles"]
    assert [row["id"] for row in rows if row["significant"]] == [result.classify(STEADY[0].pages)["profile"]]


def test_a_weekly_peak_is_never_dated_from_a_quiet_day(tmp_path):
    def counts(day):
        return [(STEADY[0].pages, 200), (STEADY[1].pages, 100), (STEADY[3].pages, 600 if day % 7 == 1 else 50)]

    rises = [
        one
        for one in replayed(write(tmp_path / "a.log", sessions_by_day(counts, 20)))["events"]
        if one["kind"] == "growing"
    ]
    assert rises and {day_of(event) % 7 for event in rises} == {1}


def test_a_viral_afternoon_is_a_peak_and_no_growth(tmp_path):
    rng = random.Random(1)
    usual = sessions_by_day(lambda _: [(STEADY[0].pages, 400), (STEADY[1].pages, 100)], 12)
    crowd = [session(8 * DAY + 50_000 + 15 * n, somebody(rng), rng.sample(STEADY[1].pages, 3)) for n in range(2000)]
    findings = replayed(write(tmp_path / "a.log", in_order(usual, *crowd)))["findings"]
    (text,) = [finding["text"] for finding in findings if finding["kind"] == "change"]
    assert "had a peak from 2025-04-08, and is back at" in text


def test_two_moves_on_one_day_are_not_paired_by_a_guess(tmp_path):
    def counts(day):
        moved = [[f"/{new}/{page}" for page in "abcdef"] for new in ("articles", "support")]
        sections = moved if day >= 7 else [STEADY[1].pages, STEADY[3].pages]
        return [(STEADY[0].pages, 300), *((pages, 150) for pages in sections)]

    findings = replayed(write(tmp_path / "a.log", sessions_by_day(counts, 12)))["findings"]
    hints = [finding["text"] for finding in findings if "have moved" in finding["text"]]
    assert hints and all("the pages of one may" in hint for hint in hints)


def test_a_condition_leaves_old_events_listed(tmp_path):
    def counts(day):
        return [(STEADY[0].pages, 40), (STEADY[3].pages, 300 if 10 <= day < 13 else 15)]

    replayed(write(tmp_path / "a.log", sessions_by_day(counts, 120)), state := tmp_path / "state")
    events = streamgen.Client(state).events()
    assert events and streamgen.Client(state).events(where=f"profile={events[0]['profile']}") == events


def test_the_clusterer_can_be_pickled_while_its_latest_pages_are_new():
    rng, clusterer = random.Random(2), streamgen.SessionClusterer()
    for number in range(1234):
        clusterer.learn_one([*rng.sample(rng.choice(STEADY).pages, 3), f"/fresh-{number}x"])
    assert pickle.loads(pickle.dumps(clusterer)).profiles() == clusterer.profiles() != []


def with_wrong_clock(days_off):
    """Six days, of which the third has the wrong date, and the last two a new interest."""
    requests = traffic(6, 6, 2000, [*STEADY, during(INTERESTS[-1], 4.4, 9)])
    return [r._replace(time=r.time + days_off * DAY * (2 * DAY <= r.time - START < 3 * DAY)) for r in requests]


@pytest.mark.parametrize("days_off", [200, 3650, -3650])
def test_the_sessions_of_a_wrong_clock_are_moved_to_where_they_belong(days_off, tmp_path):
    right, result = (replayed(write(tmp_path / f"{off}.log", with_wrong_clock(off))) for off in (0, days_off))
    assert result["history"]["times"] == right["history"]["times"] and result["clock"] == right["clock"]
    assert result["history"]["sessions"] == pytest.approx(right["history"]["sessions"], rel=0.02)
    assert [(e["kind"], e["since"]) for e in result["events"]] == [(e["kind"], e["since"]) for e in right["events"]]
    assert "clock was wrong" in result["warnings"][0]


def test_a_wrong_clock_for_some_hours_does_not_stop_learning(tmp_path):
    requests = traffic(6, 5, 2000, [*STEADY, during(INTERESTS[-1], 3.4, 9)])
    requests[9000:9000] = [view(365 * DAY + 180 * n, client=address(90_000 + n)) for n in range(60)]
    result = replayed(write(tmp_path / "a.log", requests))
    assert [(event["kind"], event["time"][:10]) for event in result["events"]] == [("new", "2025-04-03")]
    assert result["clock"] < "2025-04-06" > result["span"]["end"]


def test_a_rise_late_in_the_day_is_dated_by_its_hour(tmp_path):
    rng, jobs, began = random.Random(2), [f"/jobs/{word}" for word in "abcdef"], 6 * DAY + 21 * 3600
    rising = [session(start, somebody(rng), rng.sample(jobs, 3)) for start in range(began, 10 * DAY, 800)]
    (event,) = streamgen.replay(write(tmp_path / "a.log", in_order(people(1, 10, 300), *rising))).events()
    assert datetime.fromisoformat(event["since"]).timestamp() == START + began and event["evidence"]["after"] > 0.2

"""The store: what it keeps, what it answers, and that its files survive crashes and copies."""

import os
import random
import shutil
import subprocess
import threading
import time
from collections import Counter
from datetime import date

import numpy as np
import pytest

import streamgen
from replay_logs.formats import rendered
from replay_logs.generate import DAY, START, Interest, traffic
from streamgen.records.crowds import Crowds
from streamgen.records.flags import AUTOMATED, REACHES_GOAL
from streamgen.records.sessions import Facts, Sessions, Steps
from streamgen.records.times import Period
from streamgen.state import block_files
from streamgen.store import store as store_module
from streamgen.store.ageing import Calendar
from streamgen.store.selection import StoreView
from streamgen.store.store import Store
from streamgen.store.strata import DaySample
from streamgen.text import iso
from tests.support import STEADY, append, asked, command, daemon, eventually, has_read, replayed, stop, totals, write


def a_day(day, count):
    """One-page sessions: 1% reach a goal, 20% are robots, and 30% see page 3."""
    rng, facts = np.random.default_rng(day), Facts.zeros(count)
    facts.hash, facts.distinct = rng.integers(-(2**62), 2**62, count), 1
    facts.flags = rng.choice([0, REACHES_GOAL, AUTOMATED], count, p=[0.79, 0.01, 0.2])
    views = Steps(
        np.arange(count + 1), day * DAY + rng.integers(DAY, size=count), rng.choice([3, 5], count, p=[0.3, 0.7])
    )
    return Sessions(views, Steps.none(count), facts)


def names(ids):
    return [f"/{identity}" for identity in ids]


def filled(days, count):
    store = Store()
    for day in range(1, days + 1):
        store.reach(day * DAY, names, Crowds.zeros())
        store.add(DaySample.of(a_day(day, count)))
    return store, StoreView(store.blocks, store.settled(), names)


def test_a_full_day_keeps_exact_totals_and_every_rare_outcome():
    truth, (store, view) = a_day(2, 60_000), filled(5, 60_000)
    people = truth.where(~truth.having(AUTOMATED))
    sessions, weights, *_ = view.people(Period(2 * DAY, 3 * DAY))
    assert 9990 < len(sessions) <= 10_000 and store.blocks[1].contents.sessions <= 12_500
    assert np.bincount(sessions.starts // 3600, weights) == pytest.approx(np.bincount(people.starts // 3600))
    assert (weights[sessions.having(REACHES_GOAL)] == 1).sum() == people.having(REACHES_GOAL).sum()
    assert np.average(sessions.views.names == 3, weights=weights) == pytest.approx(0.3, abs=0.015)


def test_the_parts_of_a_day_merge_to_the_same_sample_in_any_grouping():
    sessions = a_day(1, 50_000)
    parts = [DaySample.of(sessions.between(start, start + 12_500)).thinned() for start in range(0, 50_000, 12_500)]
    whole, merged = DaySample.of(sessions).thinned(), DaySample.joined(parts).thinned()
    assert np.array_equal(whole.sessions.facts.rows, merged.sessions.facts.rows) and (whole.seen == merged.seen).all()


def test_a_full_store_thins_its_oldest_days_and_keeps_their_totals(monkeypatch):
    monkeypatch.setattr(store_module, "MAX_SESSIONS", 150_000)
    store, view = filled(200, 5000)
    assert 120_000 < sum(block.contents.sessions for block in store.blocks) <= 150_000 and len(store.blocks) < 100
    sessions, weights, *_ = view.people(Period(), 10**6)
    people = [np.count_nonzero(~a_day(day, 5000).having(AUTOMATED)) for day in range(1, 201)]
    assert np.bincount(sessions.starts // DAY, weights)[1:] == pytest.approx(people)
    kept = np.bincount(sessions.starts // DAY)
    assert kept[1:30].mean() < 0.7 * kept[-40:-10].mean()
    assert len(view.people(Period(), 20_000).sessions) < 25_000


def campaign(name, first):
    pages = [f"/offers/{name}-{part}" for part in ("prices", "photos", "terms")]
    return Interest(4, pages, "ads.example", 0.3, (first, first + 3))


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    """Three campaigns in one folder, one after another."""
    folder = tmp_path_factory.mktemp("month")
    campaigns = [campaign(name, first) for name, first in (("bulbs", 3), ("ponds", 6), ("sheds", 17))]
    log = write(folder / "a.log", traffic(3, 20, 2500, [*STEADY, *campaigns]))
    result = replayed(log, folder / "state", goal="/checkout", half_life="1d")
    rows = [row for row in streamgen.assign(log, folder / "state") if not row["automated"]]
    log.unlink()
    return folder / "state", result, rows


def test_history_and_periods_are_what_assign_gives(month):
    state, result, rows = month
    assert result["span"]["sessions"] == len(rows) == 20 * 2500
    for step, day in enumerate(result["history"]["times"]):
        counts = Counter(row["profile"] or "none" for row in rows if row["start"][:10] == day[:10])
        charted = {key: line[step] for key, line in result["history"]["shares"].items() if line[step]}
        assert charted == pytest.approx({key: count / counts.total() for key, count in counts.items()}, abs=1e-4)
    period = asked("profiles", "--state", state, "--since", "2025-04-04", "--until", "2025-04-06T12:00")
    counts = Counter(row["profile"] for row in rows if "2025-04-04" <= row["start"] < "2025-04-06T12")
    assert {p["id"]: p["sessions"] for p in period["profiles"] if p["sessions"]} | {None: counts[None]} == counts
    assert all(p["low"] == p["share"] == p["high"] for p in period["profiles"])


def test_a_finished_campaign_keeps_its_own_past_and_its_events_their_starts(month):
    state, result, _ = month
    campaigns = {
        p["pages"][0]["url"][8:13]: p for p in result["profiles"] if p["pages"][0]["url"].startswith("/offers")
    }
    assert {name: profile["retired"] for name, profile in campaigns.items()} == {
        "bulbs": True,
        "ponds": True,
        "sheds": False,
    }
    for name, first in (("bulbs", 3), ("ponds", 6), ("sheds", 17)):
        key, goal = campaigns[name]["id"], campaigns[name]["goals"][0]
        assert [day for day, share in enumerate(result["history"]["shares"][key]) if share > 0.01] == [
            first,
            first + 1,
            first + 2,
        ]
        assert goal["sessions"] == campaigns[name]["sessions"] and goal["low"] < 0.19 < goal["high"] + 0.02
        told = [(event["kind"], event["since"][:10]) for event in result["events"] if event["profile"] == key]
        assert (
            told
            == [("new", iso(START + first * DAY)[:10]), ("gone", iso(START + (first + 3) * DAY)[:10])][
                : 1 + (first < 17)
            ]
        )
    client = streamgen.Client(state)
    assert [event["kind"] for event in client.events(since=date(2025, 4, 10))] == ["new"]
    assert campaigns["bulbs"]["id"] not in [profile["id"] for profile in client.profiles(since="2025-04-10")]


def test_a_period_is_the_same_from_the_daemon_and_wrong_dates_are_explained(month, tmp_path):
    state, words = (
        shutil.copytree(month[0], tmp_path / "state"),
        ("report", "--since", "2025-04-02", "--until", "2025-04-09"),
    )
    saved = asked(*words, "--state", state)
    with daemon(tmp_path / "a.log", state):
        served = asked(*words, "--state", state)
        assert "--since cannot be 'soon'" in command("profiles", "--since", "soon", "--state", state, code=1).stderr
    assert served["daemon"] and all(
        served[key] == saved[key] for key in ("span", "profiles", "history", "events", "urls")
    )
    assert "no stored session" in command("profiles", "--since", "2030-01-01", "--state", state).stdout


def test_a_profile_and_its_membership_agree(month):
    for row in month[2]:
        assert row["membership"] == max(row["memberships"].values(), default=0)
        assert (
            row["memberships"][row["profile"]] == row["membership"] >= 0.018
            if row["profile"]
            else not row["membership"]
        )


@pytest.mark.parametrize(("visits_a_day", "days"), [(60, 91), (20, 167)])
def test_a_state_answers_for_90_days_or_until_2000_sessions_teach(visits_a_day, days, tmp_path):
    log = write(tmp_path / "a.log", traffic(1, 250, visits_a_day, STEADY))
    result = replayed(log, tmp_path / "state")
    assert result["span"]["sessions"] == pytest.approx(days * visits_a_day, rel=0.02 if days == 91 else 0.12)
    assert sum(result["history"]["sessions"]) == replayed(log)["span"]["sessions"] == 250 * visits_a_day
    assert replayed(log, tmp_path / "state", half_life="none")["span"]["sessions"] == 250 * visits_a_day


def test_keep_deletes_old_sessions_from_the_disk(month, tmp_path, monkeypatch):
    monkeypatch.setattr(block_files, "_LONGEST_BACKUP", -1)
    state, empty = shutil.copytree(month[0], tmp_path / "state"), write(tmp_path / "a.log", [])
    for _ in range(2):  # the second time, the previous checkpoint lets go of them too
        result = replayed(empty, state, keep="5d")
    assert result["history"]["times"][0] >= iso(START + 14 * DAY) and result["span"]["sessions"] >= 5 * 2500
    assert min(os.listdir(state / "store")) >= "state.20250414"


def test_a_damaged_file_of_the_store_is_named_and_the_rest_answers(month, tmp_path, monkeypatch):
    monkeypatch.setattr(block_files, "_LONGEST_BACKUP", -1)
    state = shutil.copytree(month[0], tmp_path / "state")
    streamgen.Client(state).refit()
    first = min((state / "store").iterdir())
    first.write_bytes(first.read_bytes()[:-1] + b"!")
    done = command("profiles", "--state", state, "--since", "2025-01-01")
    assert f"{first} is damaged" in done.stderr and "shop/roses" in done.stdout


BUSY_DAYS = 8


@pytest.fixture(scope="module")
def busy_days():
    return [rendered(traffic(day, 1, 4500, STEADY, START + day * DAY + day * 7200)) for day in range(BUSY_DAYS)]


def outcome(client):
    report = client.ask("report", since="2025-01-01")
    return totals(report), report["history"]["sessions"], report["warnings"]


def test_a_daemon_killed_while_it_writes_the_store_loses_nothing(busy_days, tmp_path):
    log, state, kills = tmp_path / "a.log", tmp_path / "state", 0
    log.touch()

    def files():
        return set(os.listdir(state / "store")) if (state / "store").exists() else set()

    for days in (busy_days[:4], busy_days[4:6], busy_days[6:]):
        with daemon(log, state, "--checkpoint-every", "0.1s") as client:
            before, deadline = files(), time.monotonic() + 60
            append(log, b"".join(days))
            while files() <= before and time.monotonic() < deadline:
                pass  # no pause: the kill must land between the store's first new file and the checkpoint
            client.process.kill()
            kills += time.monotonic() < deadline
    with daemon(log, state) as client:
        has_read(client, log.read_bytes().count(b"\n"))
        stop(client)
    assert kills == 3 and outcome(streamgen.Client(state)) == outcome(streamgen.replay(log))


def test_a_copy_that_is_made_under_load_opens_and_catches_up(busy_days, tmp_path):
    log, state, copies = tmp_path / "a.log", tmp_path / "state", []
    log.touch()

    def pour():
        for day in busy_days:
            append(log, day)
            time.sleep(0.4)

    with daemon(log, state, "--checkpoint-every", "0.1s") as client:
        (writer := threading.Thread(target=pour)).start()
        while writer.is_alive() or client.status()["lines"]["read"] < log.read_bytes().count(b"\n"):
            copies.append(tmp_path / f"copy-{len(copies)}")
            subprocess.run(["cp", "-r", state, copies[-1]], stderr=subprocess.DEVNULL)  # a temporary file may vanish
            time.sleep(0.2)
        eventually(lambda: (state / "store").exists())
    wanted = outcome(streamgen.replay(log))
    for copy in copies:
        assert not streamgen.Client(copy).ask("profiles", since="2025-01-01")["warnings"]
    assert outcome(streamgen.replay(log, random.Random(1).choice(copies[len(copies) // 2 :]))) == wanted


def test_a_copy_whose_store_is_older_than_its_checkpoint_is_whole(busy_days, tmp_path):
    log, state = tmp_path / "a.log", tmp_path / "state"
    log.write_bytes(b"".join(busy_days[:4]))
    replayed(log, state)
    shutil.copytree(state / "store", tmp_path / "copy/store")
    append(log, b"".join(busy_days[4:6]))
    replayed(log, state)
    shutil.copy(state / "state.msgpack", tmp_path / "copy")
    assert os.listdir(state / "store") != os.listdir(tmp_path / "copy/store")
    assert outcome(streamgen.Client(tmp_path / "copy")) == outcome(streamgen.Client(state))


def test_ids_hold_from_day_to_day_until_a_fresh_fit_is_asked_for(tmp_path):
    """Interests that overlap, so that fits from nothing draw their lines differently each time."""
    rng, state = random.Random(4), tmp_path / "state"
    pages = [f"/item/{word}{n}" for n in range(40) for word in ("ab", "cd")]
    blurred = [Interest(1, rng.sample(pages[first : first + 20], 14), "a.example") for first in range(0, 64, 4)]
    logs = [write(tmp_path / f"{day}.log", traffic(day, 1, 5000, blurred, START + day * DAY)) for day in range(6)]

    def labels():
        return np.array([str(row["profile"]) for row in streamgen.assign(logs[0], state)])

    replayed(logs[:2], state)
    first = labels()
    replayed(logs[2:], state)
    steady = np.mean(labels() == first)
    command("refit", "--fresh", "--state", state)
    assert steady > 0.93 > np.mean(labels() == first)


@pytest.mark.parametrize(
    ("days", "today"),
    [
        ([1, 2, 4], 4),
        ([1, 2, *range(300, 330)], 2),
        ([1, 2, *range(300, 331)], 330),
        ([1, 2, 300, 3, -500], 3),
        ([1, 2, *range(1001, 1100)], 2),
    ],
)
def test_ages_follow_a_leap_only_after_30_days_and_never_into_the_future(days, today):
    calendar = Calendar()
    for day in days:
        calendar = calendar.after([day * DAY], machine_time=1000 * DAY)
    assert calendar.today == today * DAY


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 100)])
def test_a_broken_backup_does_not_look_healthy(damage, month, tmp_path, monkeypatch):
    monkeypatch.setattr(block_files, "_LONGEST_BACKUP", -1)
    state = shutil.copytree(month[0], tmp_path / "state")
    for _ in range(2):  # so that neither checkpoint carries the file
        streamgen.Client(state).refit()
    damage(first := min((state / "store").iterdir()))
    for name in ("status", "profiles"):
        assert first.name in asked(name, "--state", state)["warnings"][0]


def test_a_file_that_is_cut_short_is_written_again_while_the_checkpoint_carries_it(month, tmp_path):
    state = shutil.copytree(month[0], tmp_path / "state")
    whole = (last := max((state / "store").iterdir())).read_bytes()
    os.truncate(last, 100)
    streamgen.Client(state).refit()
    assert last.read_bytes() == whole

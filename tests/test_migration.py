"""States of every released format open whole, and today's format loses nothing."""

import gzip
import json
import shutil
from collections import deque

import msgpack
import msgspec
import numpy as np
import pytest

import streamgen
from replay_logs.formats import BROWSERS, HOST
from replay_logs.generate import DAY, INTERESTS, START, traffic
from streamgen.records.columns import Table
from streamgen.records.names import Names
from streamgen.run.logs import Logs
from streamgen.run.run import Run
from streamgen.sessions.counts import Counts
from streamgen.state import checkpoint, saved
from streamgen.state.checkpoint import CURRENT, Checkpoint
from streamgen.state.migration import migrated
from streamgen.state.saved import SavedState
from streamgen.store.blocks import Block
from tests.scenes import of_hosts, people
from tests.support import AGENT, ROOT, STEADY, command, replayed, totals, view, write

FIXTURES = ROOT / "tests/fixtures"
PHONE = next(agent for agent in BROWSERS if "iPhone" in agent)
THEN = json.loads(gzip.decompress((FIXTURES / "state-1-busy.answers.json.gz").read_bytes()))


def state_of(fixture, tmp_path):
    (state := tmp_path / "state").mkdir()
    (state / CURRENT).write_bytes(gzip.decompress((FIXTURES / f"{fixture}.msgpack.gz").read_bytes()))
    return state


@pytest.mark.parametrize("method", ["covisit", "classic", "birch"])
def test_a_state_of_format_1_opens_and_carries_on(method, tmp_path):
    client = streamgen.Client(state := state_of(f"state-1-{method}", tmp_path))
    before, first = client.status(), client.profiles()[0]
    assert before["sessions"]["open"] and first["label"] == "Named" and first["goals"]
    assert client.classify([page["url"] for page in first["pages"][:3]])["profile"] and client.recommend([])
    assert client.classify(client="192.0.2.1", agent=AGENT)["profile"]
    assert totals(replayed(FIXTURES / "state-1.log.gz", state)) == totals(before)
    after = replayed(write(tmp_path / "next.log", [view(2 * DAY + 60, "/shop/roses/red-shrub")]), state)
    assert totals(after) == tuple(n + more for n, more in zip(totals(before), (1, 1, 0), strict=True))
    assert after["model"]["fits"] == before["model"]["fits"] + 1 and after["model"]["method"] == method
    assert sum(after["history"]["sessions"]) == totals(after)[2] - after["sessions"]["automated"]
    assert after["views"] == after["lines"]["pages"]
    assert method == "birch" or "Named" in [profile["label"] for profile in after["profiles"]]


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_state_of_format_1_answers_as_it_did(saved_again, tmp_path):
    client, then = streamgen.Client(state := state_of("state-1-busy", tmp_path)), THEN["report"]
    if saved_again:
        replayed(write(tmp_path / "empty.log", []), state)
        assert checkpoint.load(state).format == checkpoint.FORMAT
    now = client.ask("report")
    for key in ("lines", "formats", "clock", "model", "timezone", "teaching"):
        assert now[key] == then[key]
    # Open sessions are judged by today's rules, which find a crowd among these.
    crowd = sum(row["sessions"] for row in client.robots()["disguised"])
    assert now["sessions"] == then["sessions"] | {
        "automated": pytest.approx(then["sessions"]["automated"] + crowd, abs=1)
    }
    assert 0 < crowd < then["sessions"]["open"]
    assert [{key: event[key] for key in then["events"][0]} for event in now["events"]] == then["events"]
    assert now["history"]["times"] == then["history"]["times"]
    assert np.add(now["history"]["sessions"], [0] * 9 + [crowd]) == pytest.approx(then["history"]["sessions"], abs=3)
    for key, shares in then["history"]["shares"].items():
        assert now["history"]["shares"][key] == pytest.approx(shares, abs=0.02)
    assert [[pages, client.classify(pages)["profile"]] for pages, _ in THEN["classified"]] == THEN["classified"]
    assert [offer["url"] for offer in client.recommend(["/shop/roses"])] == THEN["recommended"]
    assert client.classify(client="192.0.2.1", agent=AGENT)["label"] == "shop/roses"

    profiles = {profile["id"]: profile for profile in client.profiles(since=then["span"]["start"])}
    for old in then["profiles"]:
        new = profiles[old["id"]]
        assert (new["label"], new["name"]) == (old["label"], old["name"])
        assert new["share"] == pytest.approx(old["share"], abs=0.01)
        assert [site["site"] for site in new["referrers"][:1]] == [site["site"] for site in old["referrers"][:1]]
        assert all(
            was["low"] <= goal["rate"] <= was["high"] for goal, was in zip(new["goals"], old["goals"], strict=True)
        )
    settings = SavedState.at(state).settings
    assert set(settings.chosen) == {"goal", "timezone", "hierarchy", "exclude", "max_profiles"} and settings.categories


def test_domains_that_format_1_counted_together_stay_one_site(tmp_path):
    names = HOST, "blog.other.example", "third.example"
    hosts = {host: people(seed, 1, 50, site=f"https://{host}") for seed, host in enumerate(names, 3)}
    next_day = {host: [request._replace(time=request.time + DAY) for request in own] for host, own in hosts.items()}
    (log := tmp_path / "a.log").write_bytes(of_hosts(next_day))
    sites = replayed(log, state_of("state-1-domains", tmp_path))["sites"]
    assert sites == [{"site": HOST, "sessions": 350}, {"site": "third.example", "sessions": 50}]


def test_what_format_1_did_not_record_makes_no_finding_and_no_caution(tmp_path):
    bare = (request for request in traffic(8, 3, 3000, STEADY, START + 10 * DAY) if "/static/" not in request.url)
    on_phones = [request._replace(agent=PHONE) for request in bare if request.client.startswith("198.")]
    log = write(tmp_path / "a.log", [request for request in on_phones if request.url != "/favicon.ico"])
    result = replayed(log, state_of("state-1-busy", tmp_path), keep_robots=True)
    assert result["span"]["caution"] is None
    assert not any("on phones" in finding["text"] for finding in result["findings"])


def test_the_migration_reads_every_part_of_format_1():
    body = msgpack.unpackb(gzip.decompress((FIXTURES / "state-1-busy.msgpack.gz").read_bytes()), strict_map_key=False)[
        "body"
    ]
    engine, unread = body["engine"], []
    learner, findings = engine["learner"], engine["learner"]["findings"]
    records = [engine, engine["tally"], engine["sessionizer"], engine["sessionizer"]["framer"], engine["ledger"]]
    records += [learner, learner["teaching"], findings, findings["watch"], findings["model"], findings["tracker"]]
    for record in [*records, findings["tracker"]["identities"]["p1"]]:
        for key in list(record):
            value = record.pop(key)
            try:
                migrated(Checkpoint(msgpack.packb(body), 1))
                unread.append(key)
            except (KeyError, TypeError, msgspec.ValidationError):
                pass
            record[key] = value
    # These served only what the store now answers: the clock's last jump, counts by the profile of the moment, trends.
    assert unread == ["jumped_from", "goals", "jumped_from", "people", "seen_after", "steady_since", "swings"]


def state_of_format_2(tmp_path):
    shutil.unpack_archive(FIXTURES / "state-2.tar.gz", state := tmp_path / "state")
    return state


def as_far_as(now, then):
    """Without the fields that later releases have added."""
    if isinstance(then, dict):
        return {key: as_far_as(now[key], value) for key, value in then.items()}
    return [as_far_as(*pair) for pair in zip(now, then, strict=True)] if isinstance(then, list) else now


@pytest.mark.parametrize("has_ready_answers", [True, False])
def test_a_state_of_format_2_answers_as_it_did(has_ready_answers, tmp_path, monkeypatch):
    monkeypatch.setattr(saved, "CACHE", saved.CACHE if has_ready_answers else -1)
    client = streamgen.Client(state_of_format_2(tmp_path))
    then = json.loads(gzip.decompress((FIXTURES / "state-2.answers.json.gz").read_bytes()))
    now = {
        "status": client.status(),
        "profiles": client.profiles(),
        "events": client.events(),
        "robots": client.robots(),
        "other": client.profiles(site="tools.example"),
        "funnel": client.funnel("/cart", "POST /order 303", where="channel=email")["steps"],
        "recommended": client.recommend(["/shop/roses"]),
    }
    for answers in (now, then):  # the lists of robots' names are upgraded apart from this package
        answers["robots"] |= {"kinds": {}, "declared": [robot["requests"] for robot in answers["robots"]["declared"]]}
    assert as_far_as(now, then) == then


def test_a_state_of_format_2_carries_on(tmp_path):
    before = streamgen.Client(state := state_of_format_2(tmp_path)).status()
    assert before["sessions"]["open"] and totals(replayed(FIXTURES / "state-2.log.gz", state)) == totals(before)
    after = replayed(write(tmp_path / "next.log", [view(9 * DAY, "/shop/roses/red-shrub")], "vhost"), state)
    assert totals(after) == tuple(count + 1 for count in totals(before))
    assert after["model"]["fits"] == before["model"]["fits"] + 1 and after["profiles"][0]["label"] == "Named"
    assert set(SavedState.at(state).settings.chosen) == {"goal", "timezone", "never_offer"}


def plain(value):
    """Everything that a live object holds."""
    if isinstance(value, msgspec.Struct):
        return {name: plain(getattr(value, name)) for name in value.__struct_fields__}
    if isinstance(value, Block):
        return value.contents, value.read()
    if isinstance(value, Counts):
        return sorted(zip(*plain(value.items()), strict=True))
    if isinstance(value, Table):
        return value.rows.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | deque):
        return list(map(plain, value))
    if hasattr(value, "toarray"):
        return value.toarray().tolist()
    return value.tolist() if isinstance(value, np.ndarray) else None if isinstance(value, Names) else value


@pytest.mark.parametrize("method", ["covisit", "classic", "birch"])
def test_every_field_of_the_engine_comes_back_from_a_checkpoint(method, tmp_path):
    requests = traffic(3, 5, 1500, [*STEADY, INTERESTS[-1]._replace(days=(2.3, 9))])
    requests = [request for request in requests if request.time < START + 4.6 * DAY]
    replayed(write(tmp_path / "a.log", requests[:-3000]), tmp_path / "state", goal="/checkout", method=method)
    with Run(tmp_path / "state", {}) as run:
        log = write(tmp_path / "b.log", requests[-3000:])
        assert run.publication.sites[""].predictor
        for batch, clock in Logs([str(log)], run.marks, run.parser(), run.engine.secret, resumable=False).batches():
            run.engine.feed(batch, clock)
        run.engine.sweep()
        run.save()
    live, restored = run.engine, SavedState.at(tmp_path / "state").engine()
    assert live.home.backlog and live.home.store.blocks and live.home.events.events and len(live.stream.framer.waiting)
    for hits in (*live.stream.sessionizer.piles, live.stream.framer.waiting.hits):
        is_from_outside = [source != 0 and live.names([source]) != [HOST] for source in hits.source.tolist()]
        hits.referrer[is_from_outside] = 0  # of another site, only the name is saved
    assert plain(restored) == plain(live)
    assert restored.names.table(restored.name_ids()) == live.names.table(live.name_ids())


def rewritten(state, change):
    body = msgpack.unpackb((state / CURRENT).read_bytes(), strict_map_key=False)["body"]
    change(body)
    checkpoint.save(state, body)


def test_a_setting_that_no_longer_exists_does_not_lock_a_state_out(garden_log, tmp_path):
    replayed(garden_log, state := tmp_path / "state", goal="/checkout", lateness="20m", workers=0)
    assert SavedState.at(state).part("settings", dict)["chosen"] == {"goal": ["/checkout"], "lateness": "20m"}
    rewritten(state, lambda body: body["settings"]["chosen"].update(colour="green"))
    done = command("replay", garden_log, "--state", state)
    assert "no longer used" in done.stderr and "colour" in done.stderr and "Goal /checkout" in done.stdout


def test_ready_answers_of_another_version_are_worked_out_again(garden_state, monkeypatch):
    ready = streamgen.Client(garden_state).ask("report")
    monkeypatch.setattr(saved, "CACHE", saved.CACHE + 1)
    assert streamgen.Client(garden_state).ask("report") == ready

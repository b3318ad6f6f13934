"""The sessionizer against a plain reference, and the log's clock."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamgen
from replay_logs.formats import rendered
from replay_logs.generate import DAY, START, traffic
from streamgen.parsing import judgements
from streamgen.records import flags as bits
from streamgen.records import names
from streamgen.records.hits import END_OF_TIME, Hits
from streamgen.run.replay import finish
from streamgen.run.run import Run
from streamgen.sessions import sessionizer
from streamgen.sessions.cutting import cut
from streamgen.sources.feed import Feed
from streamgen.state.saved import SavedState
from tests.support import STEADY, append, replayed, sessions_in, totals, view, write

TIMEOUT = 10


def plain_sessions(rows):
    """(views, flags) of each session, from all the hits at once."""
    sessions, latest, orphans = [], {}, []
    for visitor, time, page, flags in sorted(rows, key=lambda row: row[1]):
        current = latest.get(visitor)
        if not current or time - current[1][-1][0] > TIMEOUT:
            if not page:
                orphans.append((visitor, time, flags))
                continue
            sessions.append(current := [visitor, [], 0])
            latest[visitor] = current
        current[1] += [(time, page)] * bool(page)
        current[2] |= flags
    for visitor, time, flags in orphans:
        for session in [s for s in sessions if s[0] == visitor and 0 <= s[1][0][0] - time <= TIMEOUT][:1]:
            session[2] |= flags
    return sorted((views, flags) for _, views, flags in sessions)


def as_hits(rows):
    hits = Hits.zeros(len(rows))
    visitors, hits.time, hits.name, hits.flags = np.array(rows).T
    hits.visitor, hits.due = visitors << 20 | 1, hits.time
    return hits


def cut_in_steps(rows, sweeps):
    held, found, clock = Hits.zeros(), [], 0
    for number, row in enumerate(rows):
        held, clock = Hits.joined([held, as_hits([row])]), max(clock, row[1])
        last = number == len(rows) - 1
        if last or number in sweeps:
            result = cut([held], END_OF_TIME if last else clock - 15, TIMEOUT, 10**6)
            held, sessions = result.open_hits, sessions_in(result.closed)
            for session in (sessions.between(n, n + 1) for n in range(len(sessions))):
                views = list(zip(session.views.times.tolist(), session.views.names.tolist(), strict=True))
                found.append((views, int(session.facts.flags[0]) & ~bits.OPENS_PAGE))
                assert session.facts.distinct[0] == min(len({page for _, page in views}), 200)
    return sorted(found), held


@given(
    st.lists(
        st.tuples(
            st.integers(1, 3),
            st.integers(0, 9),
            st.integers(0, 15),
            st.integers(0, 3),
            st.sampled_from([0, 1, 2, 4, 8]),
        ),
        min_size=1,
        max_size=60,
    ),
    st.sets(st.integers(0, 60)),
)
def test_cutting_equals_the_plain_reference_whenever_it_is_done(steps, sweeps):
    clock, rows = 100, []
    for visitor, step, late, page, flags in steps:
        clock += step
        rows.append((visitor, clock - late, page, flags))
    found, held = cut_in_steps(rows, sweeps)
    assert found == plain_sessions(rows) and not len(held)


def test_an_endless_session_is_one_automated_session_in_bounded_memory():
    rows = [(1, 100 + n // 3, 1 + n % 7, 0) for n in range(3000)]
    (views, flags), *others = cut_in_steps(rows, set(range(0, 3000, 97)))[0]
    assert not others and flags == bits.MECHANICAL and len(views) == 1000 and views[-1][0] == rows[-1][1]
    assert len(cut([as_hits(rows)], 0, TIMEOUT, 10).open_hits) < 1100


def sessions_of(tmp_path, garden_state, requests):
    return sorted(row["pages"] for row in streamgen.assign(write(tmp_path / "a.log", requests), garden_state))


def test_a_gap_of_exactly_the_timeout_does_not_end_a_session(tmp_path, garden_state):
    assert sessions_of(tmp_path, garden_state, [view(0, "/a"), view(1800, "/b"), view(3601, "/c")]) == [
        ["/a", "/b"],
        ["/c"],
    ]


def test_a_late_line_takes_its_place_and_can_join_two_sessions(tmp_path, garden_state):
    assert sessions_of(tmp_path, garden_state, [view(0, "/a"), view(3000, "/c"), view(1500, "/b")]) == [
        ["/a", "/b", "/c"]
    ]


def test_the_idlest_sessions_close_early_at_the_limit(tmp_path):
    result = replayed(
        write(tmp_path / "a.log", [view(n, client=f"192.0.2.{n}") for n in range(50)]), max_open_sessions=20
    )
    assert result["sessions"] == {"closed": 30, "open": 20, "automated": 0, "closed_early": 30}


REQUESTS = traffic(8, 3, 400, STEADY)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return totals(replayed(write(tmp_path_factory.mktemp("clean") / "a.log", REQUESTS)))


@pytest.mark.parametrize(
    ("position", "days"),
    [
        (0, 400),
        (1, 400),
        (900, 400),
        (900, -400),
        (900, -20_000),
        (len(REQUESTS), -400),
        (len(REQUESTS), 9000),
    ],
)
def test_a_lone_stray_date_is_skipped_and_closes_nothing(position, days, clean, tmp_path):
    result = replayed(write(tmp_path / "a.log", [*REQUESTS[:position], view(days * DAY), *REQUESTS[position:]]))
    assert result["lines"]["skipped"]["clock"] == 1 and totals(result)[1:] == clean[1:]


@pytest.mark.parametrize("hours", [5, -5])
def test_a_line_some_hours_off_is_counted_and_disturbs_no_other(hours, clean, tmp_path):
    odd = REQUESTS[2000]._replace(time=REQUESTS[2000].time + 3600 * hours, client="192.0.2.99", url="/a")
    assert totals(replayed(write(tmp_path / "a.log", [*REQUESTS[:2000], odd, *REQUESTS[2000:]]))) == tuple(
        n + 1 for n in clean
    )


def test_a_sparse_log_jumps_and_loses_nothing(tmp_path):
    assert totals(replayed(write(tmp_path / "a.log", [view(n * n * 3 * DAY) for n in range(12)]))) == (
        12,
        12,
        12,
    )


def test_newest_first_and_backfill_lose_no_session_and_still_describe_the_newest(tmp_path):
    weeks = [traffic(n, 1, 3000, STEADY[2 * n : 2 * n + 2], REQUESTS[0].time + 20 * DAY * n) for n in range(3)]
    forward = replayed(write(tmp_path / "a.log", [r for week in weeks for r in week]), half_life="2d")
    piped = replayed(write(tmp_path / "b.log", [r for week in reversed(weeks) for r in week]), half_life="2d")
    for n in (2, 0, 1):
        backfilled = replayed(write(tmp_path / f"{n}.log", weeks[n]), tmp_path / "state", half_life="2d")
    assert totals(forward) == totals(piped) == totals(backfilled)
    assert forward["span"] == piped["span"] == backfilled["span"] and piped["events"] == forward["events"]


def learned(log, chunk, sweep_every):
    """With chunks of any size, and sweeps at any time."""
    with Run(None, {"sample_size": 200}) as run:
        feed = Feed(str(log), run.marks, run.parser(), run.engine.secret)
        feed._next_size = feed.chunk_size = chunk
        number = 0
        while feed.begins() is not None:
            batch = feed.take()
            run.engine.feed(batch, batch.ends)
            if (number := number + 1) % sweep_every == 0:
                run.engine.sweep()
        return finish(run, 1, []).get("report")


def test_batch_boundaries_never_change_the_result(tmp_path, monkeypatch):
    rng = random.Random(1)
    requests = sorted(REQUESTS, key=lambda request: request.time + rng.uniform(0, 1700))
    requests[3000:3000] = [view(500 * DAY), view(0, "/late"), view(9, "/later")]
    log = write(tmp_path / "a.log", requests)
    whole = learned(log, 1 << 22, 10**9)
    assert whole["model"]["fits"] >= 2 and whole["profiles"]
    assert learned(log, 700, 1) == whole
    monkeypatch.setattr(sessionizer, "_WORTH_A_SWEEP", 20)  # so that it sweeps by itself, mostly where frames end
    assert learned(log, 700, 10**9) == whole
    monkeypatch.setattr(judgements, "CAPACITY", 64)  # and now the tables of names grow, or start over
    monkeypatch.setattr(names, "_SLACK", 0)
    assert learned(log, 3000, 7) == whole
    monkeypatch.setattr(judgements, "_LARGEST_CAPACITY", 64)
    assert learned(log, 3000, 7) == whole


def test_two_replays_equal_one_in_counts_and_sample(tmp_path):
    first, second = write(tmp_path / "a.log", REQUESTS[:3333]), write(tmp_path / "b.log", REQUESTS[3333:])
    together = replayed([second, first], tmp_path / "one")
    replayed(first, tmp_path / "two")
    apart = replayed(second, tmp_path / "two")
    assert (together["lines"], together["sessions"]) == (apart["lines"], apart["sessions"])
    engines = [SavedState.at(tmp_path / name).engine() for name in ("one", "two")]
    one, two = (engine.home.teaching_sample(engine.settings) for engine in engines)
    assert np.array_equal(one.sessions.views.times, two.sessions.views.times) and np.array_equal(
        one.weights, two.weights
    )
    assert together["history"]["sessions"] == apart["history"]["sessions"] and together["span"] == apart["span"]


def test_a_last_line_that_may_be_unfinished_waits_if_there_is_a_state(tmp_path):
    log, text = tmp_path / "a.log", rendered([view(0), view(1)])
    log.write_bytes(text[:-9])
    assert (totals(replayed(log)), totals(replayed(log, tmp_path / "state"))) == ((2, 2, 2), (1, 1, 1))
    append(log, text[-9:])
    assert totals(replayed(log, tmp_path / "state")) == (2, 2, 1)


def around_a_wrong_clock(days_off):
    """Three days, in three stretches. The second is six hours that have the wrong date."""
    before = [request for request in REQUESTS if request.time < START + 2 * DAY]
    after = [request for request in REQUESTS if request.time >= START + 2.25 * DAY]
    wrong = REQUESTS[len(before) : -len(after)]
    return before, [request._replace(time=request.time + days_off * DAY) for request in wrong], after


@pytest.mark.parametrize("days_off", [200, 40_000, -9000])
def test_a_wrong_clock_deletes_nothing_and_is_put_right_across_replays_of_one_log(days_off, tmp_path):
    right = replayed(write(tmp_path / "right.log", REQUESTS))
    warnings = []
    for stretch in around_a_wrong_clock(days_off):
        append(tmp_path / "a.log", stretch)
        result = replayed(tmp_path / "a.log", tmp_path / "state", keep="30d")
        warnings += result["warnings"]
    assert (result["clock"], result["history"]["times"]) == (right["clock"], right["history"]["times"])
    assert result["span"]["sessions"] == pytest.approx(right["span"]["sessions"], abs=5)
    assert "clock was wrong" in warnings[-1]
    assert ("ahead of this machine" in warnings[0]) == (days_off == 40_000)


def test_separate_logs_in_any_order_are_not_taken_for_a_wrong_clock(tmp_path):
    for number, stretch in enumerate(around_a_wrong_clock(200)):
        result = replayed(write(tmp_path / f"{number}.log", stretch), tmp_path / "state", keep="30d")
    assert result["clock"] > "2025-10" and not any("clock" in warning for warning in result["warnings"])
    stored = streamgen.Client(tmp_path / "state").ask("profiles", since="2025-01-01")["span"]["sessions"]
    assert stored == pytest.approx(3 * 400, abs=10)


def test_the_batches_of_many_tiny_logs_do_not_pile_up(tmp_path):
    with Run(None, {}) as run:
        feed = Feed(str(write(tmp_path / "a.log", [view(0)])), run.marks, run.parser(), run.engine.secret)
        feed.begins()
        batch = feed.take()
        for _ in range(1200):
            run.engine.feed(batch, batch.ends)
        assert len(run.engine.stream.sessionizer.piles) <= 500


def test_trails_that_are_left_for_a_later_sweep_do_not_count_as_closed_early():
    hits = as_hits([(visitor, 10 * visitor, 1, 0) for visitor in range(1, 7)])
    left = cut([hits], 65, TIMEOUT, 10, until=25)
    assert (left.closed.due.tolist(), left.open_trails, left.closed_early) == ([10, 20], 4, 0)
    crowded = cut([hits], 65, TIMEOUT, 2, until=25)
    assert (crowded.closed.due.tolist(), crowded.closed_early) == ([10, 20, 30, 40], 0)
    assert cut([hits], 65, TIMEOUT, 0, until=25).closed_early == 1

"""With --visitor-field, a session begins before its visitor has a name."""

import random

import pytest

import streamgen
from replay_logs.formats import SITE, rendered
from streamgen.records.hits import END_OF_TIME, Hits
from streamgen.run.inputs import Inputs
from streamgen.sessions.sessionizer import Sessionizer
from streamgen.settings import Settings
from tests.scenes import PHONE, SEARCH, in_order, session
from tests.support import view


def lines(requests, name="-"):
    return [(request.time, rendered([request]).replace(b" - - ", f" - {name} ".encode(), 1)) for request in requests]


def text_of(*lots):
    return b"".join(line for _, line in sorted((line for lot in lots for line in lot), key=lambda line: line[0]))


def named_from(requests, first, name):
    return lines(requests[:first]) + lines(requests[first:], name)


def sessions(tmp_path, *lots):
    (log := tmp_path / "a.log").write_bytes(text_of(*lots))
    streamgen.replay(log, tmp_path / "state", visitor_field="user")
    rows = streamgen.assign(log, tmp_path / "state", with_client=True)
    return sorted((row["visitor"], row["channel"], *row["pages"]) for row in rows)


@pytest.mark.parametrize("first", [1, 2, 4], ids=["a cookie from the server", "from a script", "a login"])
def test_a_session_keeps_what_came_before_the_name(first, tmp_path):
    requests = session(0, "192.0.2.1", ["/", "/login", "POST /login 303", "/cart"])
    assert sessions(tmp_path, named_from(requests, first, "ann")) == [("ann", "search", "/", "/login", "/cart")]


def test_a_name_does_not_take_a_neighbours_session(tmp_path):
    stranger = lines(session(0, "192.0.2.1", ["/", "/a"]))
    next_door = lines(session(22, "192.0.2.2", ["/b"], referrer=f"{SITE}/a"), "ann")
    on_a_phone = lines(session(22, "192.0.2.1", ["/c"], referrer=f"{SITE}/a", agent=PHONE), "bob")
    colleague = lines([view(40, "/d", "192.0.2.1", referrer=f"{SEARCH}search")], "cy")
    found = {row[0]: row[2:] for row in sessions(tmp_path, stranger, next_door, on_a_phone, colleague)}
    assert found["192.0.2.1"] == ("/", "/a") and found.keys() == {"192.0.2.1", "ann", "bob", "cy"}


@pytest.mark.parametrize("seed", range(3))
def test_it_makes_no_difference_when_sessions_are_cut(seed, tmp_path):
    rng, settings = random.Random(seed), Settings(visitor_field="user")
    ways = [session(40 * n, f"192.0.2.{n}", rng.sample(["/", "/a", "/b", "/c"], 3)) for n in range(60)]
    lots = [named_from(in_order(way), rng.randrange(5), f"user{n}") for n, way in enumerate(ways)]
    (log := tmp_path / "a.log").write_bytes(text_of(*lots))
    hits = Hits.joined([batch.hits for batch, _ in Inputs(log, settings).source(settings, 1, None).batches(None)])

    def trails(step):
        sessionizer, closed = Sessionizer(), []
        for start in range(0, len(hits), step):
            sessionizer.add(part := hits.between(start, start + step), 0)
            closed.append(sessionizer.close(int(part.time[-1]), settings))
        closed.append(sessionizer.close(END_OF_TIME, settings))
        return sorted(
            (visitor, time, name)
            for own in closed
            for visitor, time, name in zip(own.hits.visitor, own.hits.time, own.hits.name, strict=True)
            if name
        )

    assert trails(1) == trails(7) == trails(len(hits))
    assert len({visitor for visitor, *_ in trails(7)}) == len(ways)

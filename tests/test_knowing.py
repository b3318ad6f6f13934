"""Whatever file a log's lines come in again, they count once, or the file is refused."""

import gzip
import json
import random

import msgspec
import pytest

import streamgen
from replay_logs.formats import rendered
from replay_logs.generate import DAY, START, traffic
from streamgen.run.run import Run
from streamgen.sources import identity, ordering
from streamgen.sources.saved import marks_at, position_of
from streamgen.state.checkpoint import CURRENT, encode
from tests.support import ROOT, STEADY, append, command, replayed, totals, view, write
from tests.test_following import Tailing


def day(number, visits=150):
    requests = traffic(number, 1, visits, STEADY, START + number * DAY)
    return rendered([request for request in requests if request.time < START + (number + 1) * DAY])


def count(*texts):
    return sum(text.count(b"\n") for text in texts)


@pytest.fixture
def replay(tmp_path):
    """Replays texts, each as a file with a new name, and gives the lines that the state has then read."""
    numbers = iter(range(10**6))

    def read(*texts, **settings):
        paths = [tmp_path / f"file{next(numbers)}" for _ in texts]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text)
        return replayed(paths, tmp_path / "state", **settings)["lines"]["read"]

    return read


WHOLE = day(0, 900) + day(1, 900)
LINES = WHOLE.splitlines(keepends=True)
COPIES = {
    "the last lines": LINES[-40:],
    "the first lines": LINES[:40],
    "a slice": LINES[2000:3000],
    "a subset": [line for line in LINES if b"roses" in line],
    "a line removed": LINES[:5] + LINES[6:],
    "a late line removed": LINES[:5000] + LINES[5001:],
    "windows": [line.replace(b"\n", b"\r\n") for line in LINES],
    "newest first": LINES[::-1],
    "twice": LINES + LINES,
    "sorted by address": sorted(LINES),
    "shuffled": random.Random(1).sample(LINES, len(LINES)),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_in_any_form_adds_nothing(name, replay):
    assert replay(WHOLE) == replay(b"".join(COPIES[name])) == len(LINES)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_slices_that_overlap_add_what_is_new(ending, replay):
    for stop in range(1500, len(LINES), 1100):
        assert replay(b"".join(LINES[stop - 1500 : stop]).replace(b"\n", ending if stop % 200 else b"\n")) == stop


@pytest.mark.parametrize("order", ["by name", "oldest first", "newest first"])
def test_a_daily_join_of_the_rotated_logs_counts_each_line_once(order, replay):
    """The live log is read in part each time, and old logs expire. By name, .10 comes before .2."""
    days, rng = [day(number, 40) for number in range(15)], random.Random(1)
    for today in range(9, 15):
        lines = days[today].splitlines(keepends=True)
        live = b"".join(lines[: rng.choice([2, 30, len(lines) // 2])])
        logs = {age: days[today - age] if age else live for age in range(min(today, 11) + 1)}
        ages = sorted(logs, key=str) if order == "by name" else sorted(logs, reverse=order == "oldest first")
        assert replay(b"".join(logs[age] for age in ages)) == count(*days[:today], live)


def test_the_days_of_a_long_joined_log_are_known_as_files(replay):
    days = [day(number, 100) for number in range(30)]
    assert replay(b"".join(days)) == replay(*map(gzip.compress, days)) == count(*days)


@pytest.mark.parametrize("live_first", [True, False])
def test_the_daemon_carries_on_from_a_joined_replay(live_first, replay, tmp_path):
    old, lines = day(0), day(1).splitlines(keepends=True)
    live = b"".join(lines[:300])
    replay(live + old if live_first else old + live)
    append(log := tmp_path / "access.log", live)
    with Tailing(tmp_path / "state", log) as tailing:
        assert tailing.poll()[0] == count(old, live)
        append(log, b"".join(lines[300:600]))
        assert tailing.poll()[0] == count(old, *lines[:600]) and not tailing.run.marks.losses


def test_the_daemon_carries_on_from_a_join_too_short_to_be_seen(replay, tmp_path):
    one, other = ([view(n, f"/{n}", f"192.0.{server}.{n}") for n in range(60)] for server in (2, 3))
    replay(rendered(one + other))
    with Tailing(tmp_path / "state", write(tmp_path / "access.log", one)) as tailing:
        assert tailing.poll()[0] == 120
        append(tmp_path / "access.log", [view(70)])
        assert tailing.poll()[0] == 121


@pytest.mark.parametrize("url", ["/healthz", "/"])
@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("visits", [(900, 3), (3, 900), (300, 300)])
def test_servers_that_share_health_checks_do_not_overlap(url, together, visits, replay):
    checks = [view(seconds, url, f"10.0.0.{seconds % 3}") for seconds in range(-2000, DAY, 50)]
    logs = [rendered(sorted(checks + traffic(seed, 1, size, STEADY))) for seed, size in enumerate(visits)]
    assert (replay(*logs) if together else max(map(replay, logs))) == count(*logs)


def test_an_overlap_that_cannot_be_sorted_out_is_refused_and_changes_nothing(replay, tmp_path):
    replay(b"".join(LINES[::2]))
    before = (tmp_path / "state" / CURRENT).read_bytes()
    with pytest.raises(streamgen.StreamgenError, match=r"file1 repeats lines of a log that this state has read, betw"):
        replay(WHOLE)
    assert (tmp_path / "state" / CURRENT).read_bytes() == before
    with pytest.raises(streamgen.StreamgenError, match=r"file3 repeats lines of .*file2"):
        replay(day(5), day(5).split(b"\n", 99)[-1])


def test_the_daemon_tells_of_logs_that_repeat_each_other(tmp_path):
    append(tmp_path / "all.log", WHOLE)
    append(tmp_path / "roses.log", b"".join(COPIES["a subset"]))
    with Tailing(tmp_path / "state", tmp_path / "*.log") as tailing:
        tailing.poll()
        assert "roses.log repeats lines of" in tailing.run.answers({}).status()["warnings"][0]


def test_standard_input_that_starts_like_a_known_log_and_then_differs(replay, tmp_path):
    banner = b"".join(b"step %d\n" % number for number in range(50))
    replay(banner + day(0))
    done = command("replay", "-", "--state", tmp_path / "state", "--json", input=(banner + day(1, 300)).decode())
    assert json.loads(done.stdout)["lines"]["read"] == count(banner, day(0), banner, day(1, 300))


def test_old_logs_are_thinned_and_the_oldest_are_passed_over_rather_than_counted_again(replay, monkeypatch, tmp_path):
    monkeypatch.setattr(identity, "_ROOM", 5000)
    monkeypatch.setattr(identity, "MAX_MARKS", 6)
    days = [day(number) for number in range(9)]
    (folder := tmp_path / "days").mkdir()
    for number, text in enumerate(days):
        append(folder / str(number), text)
    replayed(folder, tmp_path / "state")
    again = replayed(folder, tmp_path / "state")
    assert again["lines"]["read"] == count(*days) and "days/0 was passed over" in again["warnings"][0]
    with Run(tmp_path / "state", {}) as run:
        assert len(run.marks.all()) == 6 and len(encode(position_of(run.marks))) < 8000


def test_a_position_comes_back_as_it_was_saved_and_needs_every_field(replay, tmp_path):
    replay(rendered(traffic(1, 1, 50, STEADY), "iis"), day(3))
    with Run(tmp_path / "state", {}) as run:
        plain = msgspec.msgpack.decode(encode(position_of(run.marks)))
        fields = [list(map(msgspec.structs.astuple, marks.all())) for marks in (run.marks, marks_at(plain, 2))]
    assert fields[0] == fields[1] and plain["directives"][0].startswith("#Fields")
    plain["logs"][0].pop()
    with pytest.raises(msgspec.ValidationError):
        marks_at(plain, 2)


def test_the_logs_of_a_format_1_state_do_not_count_again(replay, tmp_path):
    (tmp_path / "state").mkdir()
    fixtures = ROOT / "tests/fixtures"
    append(tmp_path / "state" / CURRENT, gzip.decompress((fixtures / "state-1-covisit.msgpack.gz").read_bytes()))
    read = totals(streamgen.Client(tmp_path / "state").status())[0]
    text = gzip.decompress((fixtures / "state-1.log.gz").read_bytes())
    assert replay(text) == replay(gzip.compress(text)) == replay(text[: text.index(b"\n", 9000) + 1]) == read
    assert replay(text + day(3)) == replay(day(3)) == replay(day(3) + text) == read + count(day(3))


def test_a_log_of_a_format_1_state_is_known_behind_another(replay, tmp_path):
    (tmp_path / "state").mkdir()
    fixtures = ROOT / "tests/fixtures"
    append(tmp_path / "state" / CURRENT, gzip.decompress((fixtures / "state-1-covisit.msgpack.gz").read_bytes()))
    text = gzip.decompress((fixtures / "state-1.log.gz").read_bytes())
    read = replay(day(-1))
    assert replay(day(-1) + text) == read
    assert replay(day(-1) + text + day(3)) == read + count(day(3))


@pytest.mark.parametrize("form", ["combined", "cloudfront"])
@pytest.mark.parametrize("order", [sorted, lambda lines: random.Random(1).sample(lines, len(lines))])
def test_a_log_in_no_order_reads_as_the_clean_one(form, order, tmp_path):
    clean = write(tmp_path / "clean.log", traffic(3, 3, 400, STEADY), form)
    lines = clean.read_bytes().splitlines(keepends=True)
    header, rows = [line for line in lines if line[:1] == b"#"], [line for line in lines if line[:1] != b"#"]
    append(tmp_path / "a.log", b"".join(header + order(rows))[:-1])
    result, wanted = replayed(tmp_path / "a.log"), replayed(clean)
    assert [result[key] for key in ("lines", "sessions", "warnings")] == [wanted["lines"], wanted["sessions"], []]


def test_a_log_in_no_order_that_is_too_large_to_sort_is_refused(replay, monkeypatch):
    monkeypatch.setattr(ordering, "MAX_SORTED", len(WHOLE) - 1)
    with pytest.raises(streamgen.StreamgenError, match="not in time order"):
        replay(b"".join(COPIES["shuffled"]))


def test_known_lines_in_stretches_that_are_each_too_small_to_know_are_refused(replay, monkeypatch):
    monkeypatch.setattr("secrets.randbits", lambda _bits: 1)  # the secret picks the sample, and some 2% miss these
    replay(WHOLE)
    stretches = [b"".join(LINES[start : start + 12]) for start in range(7000, 500, -400)]
    with pytest.raises(streamgen.StreamgenError, match="repeats lines of a log that this state has read"):
        replay(b"".join(stretches))

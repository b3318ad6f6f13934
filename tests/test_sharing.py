"""The helper that parses every other stretch of a long log. Its sizes are shrunk, in a process of the test's own."""

import json
import os
import random
import subprocess
import sys

import pytest

from replay_logs.formats import rendered
from streamgen.text import iso
from tests.support import AGENT, view, write

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="on one core there is no helper")

_LINES = 90_000
_READS_BOTH_WAYS = """
import json, os, signal, sys
from functools import partial
from streamgen.sources import chunks
chunks.CHUNK = 1 << 18
from streamgen.errors import StreamgenError
from streamgen.parsing import judgements
from streamgen.parsing.parser import Parser
from streamgen.run import sharing
from streamgen.run.logs import Logs
from streamgen.settings import Settings
from streamgen.sources.feed import Feed
from streamgen.sources.identity import Marks

sharing._LEAD_IN, sharing._ALONE_FOR, sharing._WORTH_A_HELPER = 1 << 17, 0, 0
sharing._STRETCH = 1 << 20
mishap, *logs = sys.argv[1:]
judgements.CAPACITY = judgements._LARGEST_CAPACITY = 3000 if mishap == "forgetful" else 12_000
adopted, remembered = [], [{}, {}]

class Watched(sharing.SharedFeed):
    def _adopt(self, stretch):
        if mishap == "truncated first":
            os.truncate(logs[0], 0)
        super()._adopt(stretch)
        adopted.append(stretch.start.offset)
        if mishap == "truncated next":
            os.truncate(logs[0], 0)

    def _help(self, turns, send):
        if mishap == "unwanted":
            print("a helper has started", flush=True)
        if mishap == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        super()._help(turns, send)

def refuse():
    raise BlockingIOError

if mishap == "refused":
    os.fork = refuse

def read(make_feed):
    marks, found = Marks(), []
    source = Logs(logs, marks, Parser(Settings(), 1), 1, resumable=False, make_feed=make_feed)
    for batch, clock in source.batches_on_this_thread():
        tables = batch.hits, batch.missing, batch.crawled
        names = [batch.names[key] for table in tables[::2] for key in table.name_ids().tolist() if key]
        rows = batch.hits.rows.tobytes(), batch.crawled.rows.tobytes(), batch.missing.name.tobytes()
        found.append((clock, batch.begins, batch.outcomes.tolist(), batch.formats, batch.notes, rows, names))
        if not (feed := source._feeds[0])._pieces:
            remembered[make_feed is Feed][feed.mark.place.offset] = list(feed._dialect.recent)
    return found, [(mark.place, mark.traces) for alike in marks.by_first_line.values() for mark in alike]

try:
    shared = read(partial(Watched, is_awaited=lambda: mishap != "not awaited"))
    is_same = shared == read(Feed) and all(lines == remembered[1][at] for at, lines in remembered[0].items())
    print(json.dumps({"is_same": is_same, "adopted": adopted}))
except StreamgenError as error:
    print(json.dumps({"error": str(error)}))
"""


def _read_both_ways(*logs, mishap=""):
    done = subprocess.run([sys.executable, "-c", _READS_BOTH_WAYS, mishap, *logs], capture_output=True, timeout=200)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def _requests(seconds=lambda line: line // 10, url=lambda line: f"/part{line // 900}/{'abcdefg'[line % 7]}"):
    """By default new pages keep coming, so that some are seen only by the helper."""
    return [view(seconds(line), url(line), f"192.0.2.{line % 199}") for line in range(_LINES)]


def _with_junk():
    lines = rendered(_requests(), "combined").splitlines(keepends=True)
    lines[::1500] = [b"upstream timed out\n"] * len(lines[::1500])
    return b"".join(lines)


def _with_late_lines():
    rng = random.Random(1)
    return rendered(_requests(lambda line: 1000 + line // 10 - rng.choice([0, 0, 1, 30, 700])), "combined")


def _in_two_formats():
    requests = _requests()
    return rendered(requests[: _LINES // 3], "combined") + rendered(requests[_LINES // 3 :], "caddy")


def _with_a_long_line():
    lines = rendered(_requests(), "combined").splitlines(keepends=True)
    lines[_LINES // 3] = b"x" * 3_000_000 + b"\n"
    return b"".join(lines)


_LOGS = {
    "plain": lambda: rendered(_requests(), "combined"),
    "junk": _with_junk,
    "late lines": _with_late_lines,
    "two formats": _in_two_formats,
    "a long line": _with_a_long_line,
    "hours apart": lambda: rendered(_requests(lambda line: line // 3 * 4000), "combined"),
    "endless pages": lambda: rendered(_requests(url=lambda line: f"/item/x{line // 2:x}"), "combined"),
}


@pytest.mark.parametrize("kind", _LOGS)
def test_a_helper_changes_no_batch_and_no_mark(kind, tmp_path):
    (log := tmp_path / "a.log").write_bytes(_LOGS[kind]())
    result = _read_both_ways(log)
    assert result["is_same"]
    assert max(result["adopted"]) > log.stat().st_size // 2


@pytest.mark.parametrize("lines_a_page", [1, 3, 7])
def test_a_helper_carries_on_while_both_processes_forget_their_names(lines_a_page, tmp_path):
    """A page comes back after some stretches, when one of the two may still know it."""
    requests = _requests(url=lambda line: f"/item/x{(line if line % 5 else line // 2) // lines_a_page:x}")
    (log := tmp_path / "a.log").write_bytes(rendered(requests, "combined"))
    result = _read_both_ways(log, mishap="forgetful")
    assert result["is_same"] and len(result["adopted"]) >= log.stat().st_size // (2 << 20) - 2


@pytest.mark.parametrize("junk", [b"upstream timed out", b"12:00:00 192.0.2.1 GET /no-date 200"])
def test_a_rare_format_is_worked_out_at_the_same_line_as_without_a_helper(junk, tmp_path):
    lines = rendered(_requests(), "combined").splitlines(keepends=True)
    for number in range(0, _LINES, 300):
        rare = f"{iso(view(number // 10).time)}|198.51.100.{number % 199}|GET|/rare/{number}|200|{AGENT}"
        lines[number] = (junk if number < _LINES * 0.42 else rare.encode()) + b"\n"
    (log := tmp_path / "a.log").write_bytes(b"".join(lines))
    assert _read_both_ways(log)["is_same"]


def test_logs_that_are_merged_are_read_as_without_a_helper(tmp_path):
    (long := tmp_path / "a.log").write_bytes(_LOGS["plain"]())
    brief = [view(3000 + line // 10, "/other", "198.51.100.1") for line in range(9000)]
    (short := tmp_path / "b.log").write_bytes(rendered(brief, "combined"))
    result = _read_both_ways(long, short)
    assert result["is_same"] and result["adopted"]


def test_no_helper_starts_for_logs_too_short_to_share(tmp_path):
    logs = [write(tmp_path / f"{n}.log", [view(300 * n)]) for n in range(20)]
    assert _read_both_ways(*logs, mishap="unwanted") == {"is_same": True, "adopted": []}


def test_no_helper_starts_while_batches_wait_to_be_taken(tmp_path):
    (log := tmp_path / "a.log").write_bytes(_LOGS["plain"]())
    assert _read_both_ways(log, mishap="not awaited") == {"is_same": True, "adopted": []}


@pytest.mark.parametrize("mishap", ["killed", "refused"])
def test_the_reader_goes_on_without_a_helper_that_the_system_denies_it(mishap, tmp_path):
    (log := tmp_path / "a.log").write_bytes(_LOGS["plain"]())
    assert _read_both_ways(log, mishap=mishap) == {"is_same": True, "adopted": []}


@pytest.mark.parametrize("mishap", ["truncated first", "truncated next"])
def test_a_mishap_gives_an_error_that_names_it(mishap, tmp_path):
    (log := tmp_path / "a.log").write_bytes(_LOGS["plain"]())
    assert mishap.split()[0] in _read_both_ways(log, mishap=mishap)["error"]

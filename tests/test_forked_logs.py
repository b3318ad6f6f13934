"""The process that reads a command's logs: what it sends, and how it ends."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import streamgen
from streamgen.parsing.judgements import CAPACITY
from streamgen.run.lending import SharedRoom
from tests.support import ROOT, STREAMGEN, append, asked, command, eventually, replayed, view, write

_SENDS_ARRAYS = """
import random
import numpy as np
from streamgen.run import forking

rng = random.Random(3)
sizes = [rng.choice([0, 1, 100, 400]) for _ in range(1000)]
sizes += [rng.choice([0, 1, 100, 6000, 20_000, 50_000, 150_000]) for _ in range(300)]  # the last outgrows the room

def work(send):
    for number, size in enumerate(sizes):
        send((number, np.arange(size) + number))
    raise KeyError("the end")

received = []
try:
    for message in forking.forked(work, 1_000_000):
        received.append(message)
except KeyError as error:
    assert "in work" in error.__notes__[0]
    assert [number for number, _ in received] == list(range(len(sizes)))
    assert all(array.flags.writeable for _, array in received)
    assert all(np.array_equal(array, np.arange(sizes[number]) + number) for number, array in received)
    print("whole")
"""


def test_messages_of_any_size_arrive_whole_and_in_order_and_then_the_error():
    done = subprocess.run([sys.executable, "-c", _SENDS_ARRAYS], capture_output=True, text=True, timeout=60)
    assert done.stdout == "whole\n", done.stderr


def test_a_large_part_is_used_where_it_lies_and_keeps_its_place_until_it_is_let_go():
    room, size = SharedRoom(1_000_000), 300_000
    first = room.written([memoryview(b"a" * size)])
    kept = np.frombuffer(room.read(first)[0], np.uint8)[10:20]
    for letter in b"bcdefg":  # more than there is room for, were they all kept
        places = room.written([memoryview(bytes([letter]) * size)])
        assert places != first and room.read(places)[0] == bytes([letter]) * size
    assert kept.tobytes() == b"a" * 10
    del kept
    assert room.written([memoryview(b"h" * size)]) == first


_COUNTS_UNREAD = """
import os
from streamgen.run.forking import forked

(sent, tell_sent), (read, tell_read) = os.pipe(), os.pipe()

def work(send):
    unread = [send(number) for number in range(3)]
    os.write(tell_sent, b".")
    os.read(read, 1)
    send([*unread, send(3)])

messages = forked(work, 1_000_000)
os.read(sent, 1)
next(messages), next(messages)
os.write(tell_read, b".")
print(list(messages)[-1] in ([0, 1, 2, 1], [0, 1, 2, 0]))  # the third may have been read by then
"""


def test_the_sender_is_told_how_many_messages_are_unread():
    done = subprocess.run([sys.executable, "-c", _COUNTS_UNREAD], capture_output=True, text=True, timeout=60)
    assert done.stdout == "True\n", done.stderr


def test_the_command_answers_as_python_does_in_one_process():
    log = ROOT / "replay_logs/synthetic-garden.log.gz"
    goal = "POST /order 303"
    assert asked("replay", log, "--goal", goal) == json.loads(json.dumps(streamgen.replay(log, goal=goal).summary()))


def test_pages_keep_their_names_when_the_reader_starts_a_new_table(tmp_path):
    count = CAPACITY * 3 // 2
    log = write(
        tmp_path / "a.log", [view(n, f"/item/x{n:x}", f"10.0.{n // 5 % 250}.{n // 1250}") for n in range(count)]
    )
    command("replay", log, "--sessions", tmp_path / "forked.jsonl")
    streamgen.replay(log, sessions=tmp_path / "plain.jsonl")
    forked, plain = ((tmp_path / name).read_text().splitlines() for name in ("forked.jsonl", "plain.jsonl"))
    assert len(plain) > count // 6 and sorted(forked) == sorted(plain)


def test_a_state_learns_from_the_reader_how_far_each_log_was_read(tmp_path):
    log, state = write(tmp_path / "a.log", [view(n) for n in range(100)]), tmp_path / "state"
    assert asked("replay", log, "--state", state)["lines"]["read"] == 100
    append(log, [view(100 + n) for n in range(20)])
    log.rename(tmp_path / "a.log.1")
    write(log, [view(200 + n) for n in range(3)])
    assert asked("replay", log, "--state", state)["lines"]["read"] == 123
    assert replayed([tmp_path / "a.log.1", log], state)["lines"]["read"] == 123


@pytest.fixture
def waiting(tmp_path):
    """A replay that waits on standard input, and its reader's process id."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*STREAMGEN, "replay", "-", "--state", tmp_path], text=True, **pipes) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        eventually(lambda: children.read_text())
        yield process, int(children.read_text())
        process.kill()


def test_a_reader_that_is_killed_gives_an_error_and_no_result(waiting):
    process, reader = waiting
    os.kill(reader, signal.SIGKILL)
    assert process.wait(60) == 1
    assert not process.stdout.read() and "reads the logs was killed" in process.stderr.read()


def test_the_reader_does_not_outlive_the_command_nor_keep_its_state_locked(waiting, tmp_path):
    process, _ = waiting
    process.kill()
    os.set_blocking(process.stdout.fileno(), False)
    eventually(lambda: process.stdout.buffer.raw.read(1) == b"")  # which comes once nobody holds the pipe
    assert asked("replay", write(tmp_path / "a.log", [view(0)]), "--state", tmp_path)["lines"]["read"] == 1

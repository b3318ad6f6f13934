"""What tests share: writing logs, and running the product as its users do."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import pytest

import streamgen
from replay_logs.formats import BROWSERS, Request, rendered
from replay_logs.generate import INTERESTS, START
from streamgen.run.parse import parse
from streamgen.sessions.habits import Habits
from streamgen.settings import Settings

ROOT = Path(__file__).parent.parent
STREAMGEN = [sys.executable, "-m", "streamgen"]
STEADY = INTERESTS[:-1]
AGENT = BROWSERS[0]


def needs(program):
    """Skips on a machine without the program, but never in CI, which installs it."""
    found = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
    if not found and os.environ.get("CI"):
        pytest.fail(f"{program} is not installed")
    return found or pytest.skip(f"{program} is not installed")


def view(seconds, url="/a", client="192.0.2.1", **others):
    return Request(START + seconds, client, url, **others)


def write(path, requests, form="combined"):
    path.write_bytes(rendered(requests, form))
    return path


def append(path, text):
    with open(path, "ab") as file:
        file.write(text if isinstance(text, bytes) else rendered(text))


def parsed(text, **settings):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(text if isinstance(text, bytes) else text.encode() + b"\n")
        return [msgspec.to_builtins(row) for rows in parse([file.name], Settings().changed(settings)) for row in rows]


def sessions_in(trails, seed=0):
    """With every request for a page as a view, and no robot judged."""
    return Habits().viewed(trails, Settings(seed=seed, keep_robots=True))


def totals(status):
    """Lines, page views and sessions."""
    return (
        status["lines"]["read"],
        status["lines"]["pages"],
        status["sessions"]["closed"] + status["sessions"]["open"],
    )


def replayed(logs, state=None, **settings):
    return streamgen.replay(logs, state, **settings).summary()


def command(*arguments, code=0, **options):
    done = subprocess.run([*STREAMGEN, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def asked(*arguments):
    return json.loads(command(*arguments, "--json").stdout)


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def daemon(log, state, *flags, **options):
    """A client of a running daemon, whose process is `client.process`. It ends by SIGKILL."""

    def answers():
        assert process.poll() is None
        with suppress(streamgen.StreamgenError):
            return client.status()["daemon"]

    words = [*STREAMGEN, "tail", *map(str, (log, "--state", state, *flags))]
    with subprocess.Popen(words, **options) as process, streamgen.Client(state) as client:
        try:
            eventually(answers, 120)
            client.process = process
            yield client
        finally:
            process.kill()


def has_read(client, lines):
    eventually(lambda: client.status()["lines"]["read"] >= lines)
    return client.status()


def stop(client):
    client.process.terminate()
    assert client.process.wait(60) == 0

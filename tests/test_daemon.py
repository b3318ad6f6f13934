"""A real daemon, over its real socket."""

import asyncio
import grp
import http.client
import json
import os
import platform
import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time

import msgpack
import pytest
from aiohttp import test_utils
from prometheus_client.parser import text_string_to_metric_families

import streamgen
from replay_logs.formats import rendered
from replay_logs.generate import DAY, INTERESTS, START, traffic
from streamgen.run.daemon.reading import reading_application
from streamgen.state.folder import socket_address
from tests.support import (
    AGENT,
    STEADY,
    STREAMGEN,
    append,
    asked,
    command,
    daemon,
    eventually,
    free_port,
    has_read,
    replayed,
    stop,
    totals,
    view,
    write,
)


def connect(state):
    channel = socket.socket(socket.AF_UNIX)
    with socket_address(state / "streamgen.sock") as address:
        channel.connect(address)
    return channel


def request(where, method, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", where if isinstance(where, int) else None, timeout=30)
    if not isinstance(where, int):
        connection.sock = connect(where)
    try:
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


@pytest.fixture(scope="module")
def served(garden_log, garden_state, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    state, log, port = (
        shutil.copytree(garden_state, folder / "state"),
        shutil.copy(garden_log, folder),
        free_port(),
    )
    with daemon(log, state, "--listen", f"127.0.0.1:{port}") as client:
        client.state, client.log, client.port = state, log, port
        yield client


def test_it_answers_as_the_saved_state_does(served, garden_state):
    for query in (["profiles"], ["events"], ["urls"], ["classify", "/shop/roses"], ["recommend", "/visit"]):
        assert asked(*query, "--socket", served.state / "streamgen.sock") == asked(*query, "--state", garden_state)
    status = asked("status", "--state", served.state)
    assert totals(status) == totals(asked("status", "--state", garden_state)) and status["files"][0]["lag"] == 0
    assert (served.state / "streamgen.sock").stat().st_mode & 0o777 == 0o600


def test_json_and_msgpack_give_the_same(served):
    body = {"pages": ["/shop/roses"]}
    as_json = request(served.state, "POST", "/v1/classify", json.dumps(body))[1]
    packed = request(served.state, "POST", "/v1/classify", msgpack.packb(body), Content_Type="application/msgpack")[1]
    assert json.loads(as_json) == msgpack.unpackb(packed) and json.loads(as_json)["label"] == "shop/roses"


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "/v1/nothing", None, 404),
        ("GET", "/v1/profiles/p999", None, 404),
        ("GET", "/v1/refit", None, 405),
        ("POST", "/v1/classify", "{", 400),
        ("POST", "/v1/classify", "[" * 100_000, 400),
        ("POST", "/v1/classify", '{"pages": "/a"}', 400),
        ("POST", "/v1/classify", "{}", 400),
        ("POST", "/v1/classify", json.dumps({"pages": ["/a"] * 1001}), 400),
        ("POST", "/v1/recommend", '{"pages": [], "limit": 0}', 400),
        ("POST", "/v1/classify", " " * (2**20 + 1), 413),
    ],
    ids=range(10),
)
def test_a_bad_request_gets_a_plain_error(served, method, path, body, status):
    answer = request(served.state, method, path, body)
    assert answer[0] == status and json.loads(answer[1])["error"]


def test_slow_and_broken_clients_harm_nobody(served):
    channels = [connect(served.state) for _ in range(30)]
    for channel, text in zip(
        channels,
        [
            b"GET /v1/st",
            b"\0junk\r\n\r\n",
            b"POST /v1/classify HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{",
        ]
        * 10,
        strict=True,
    ):
        channel.sendall(text)
    assert served.classify(["/visit"])["label"] == "visit"
    for channel in channels:
        channel.close()
    assert served.status()["daemon"]


def test_a_broken_request_leaves_no_address_in_the_log(tmp_path):
    log, port = write(tmp_path / "a.log", [view(0)]), free_port()
    with daemon(log, tmp_path / "s", "--listen", f"127.0.0.1:{port}", stderr=subprocess.PIPE) as client:
        for header in (b"Expect: \xff", b"no colon"):
            with socket.create_connection(("127.0.0.1", port), source_address=("127.0.0.7", 0)) as channel:
                channel.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n" + header + b"\r\n\r\n")
                assert channel.recv(100).startswith(b"HTTP/")
        stop(client)
        assert b"127.0.0.7" not in client.process.stderr.read()


def test_a_cache_buster_is_no_mistake(served):
    assert request(served.port, "GET", "/v1/profiles?_=123") == request(served.port, "GET", "/v1/profiles")
    assert request(served.port, "GET", "/v1/profiles?sinse=2025-01-01")[0] == 400


def test_metrics(served):
    text = request(served.port, "GET", "/metrics")[1].decode()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values, status = {sample.name: sample.value for sample in samples}, served.status()
    assert values["streamgen_lines_read_total"] == status["lines"]["read"]
    assert values["streamgen_views"] == status["views"]
    assert "shop/roses" in [sample.labels.get("label") for sample in samples]
    assert "streamgen_profile_share" in command("metrics", "--state", served.state).stdout


def test_tcp_is_read_only_and_checks_the_host(served):
    assert request(served.port, "GET", "/", Host=f"localhost:{served.port}")[0] == 200
    assert request(served.port, "GET", "/metrics", Host="streamgen:8321")[0] == 200  # a compose service's name
    assert request(served.port, "GET", "/v1/status", Host="attacker.example")[0] == 403
    for path in ("/v1/refit", "/v1/classify", "/v1/name"):
        assert request(served.port, "POST", path, '{"client": "192.0.2.1"}')[0] == 403


def test_a_second_process_is_refused(served, tmp_path):
    assert "already using" in command("replay", served.log, "--state", served.state, code=1).stderr
    taken = served.state / "streamgen.sock"
    assert "already listens" in command("tail", served.log, "--state", tmp_path, "--socket", taken, code=1).stderr
    assert served.status()["daemon"]


def test_a_live_visitor_and_a_page_that_goes(served):
    append(served.log, [view(3 * DAY, "/shop/tools"), view(3 * DAY + 9, "/shop/tools/spades")])
    assert eventually(lambda: served.classify(client="192.0.2.1", agent=AGENT)["label"]) == "shop/tools"
    assert served.classify(client="192.0.2.1", agent="another")["profile"] is None
    best = served.recommend(client="192.0.2.1", agent=AGENT)[0]["url"]
    append(served.log, [view(3 * DAY + 20, best, status=404)])
    eventually(lambda: best not in [offer["url"] for offer in served.recommend(["/shop/tools"])])


def test_queries_are_answered_during_a_fit(garden_log, tmp_path):
    with daemon(garden_log, tmp_path, "--method", "birch", "--generalize", "usage") as client:
        eventually(client.profiles)
        fits, answered = client.status()["model"]["fits"], 0
        refit = threading.Thread(target=streamgen.Client(tmp_path).refit)
        refit.start()
        while refit.is_alive():
            answered += client.classify(["/visit"])["profile"] is not None
        assert answered > 20 and client.status()["model"]["fits"] > fits


def test_reading_goes_on_during_a_fit(garden_log, tmp_path):
    log, state = shutil.copy(garden_log, tmp_path), tmp_path / "state"
    with daemon(log, state, "--method", "birch", "--generalize", "usage") as client:
        eventually(client.profiles)
        client.refit()
        first, read_before_the_fit = client.status(), set()
        (refit := threading.Thread(target=streamgen.Client(state).refit)).start()
        while (status := client.status())["model"]["fits"] == first["model"]["fits"]:
            read_before_the_fit.add(status["lines"]["read"])
            append(log, [view(3 * DAY + 900)])
            time.sleep(0.01)
        refit.join()
    assert len(read_before_the_fit) > 3


def test_sighup_and_a_deleted_socket_do_not_end_it_but_a_deleted_state_does(garden_log, tmp_path):
    log, state = write(tmp_path / "a.log", [view(0)]), tmp_path / "state"
    with daemon(log, state, "--checkpoint-every", "0.1s", stderr=subprocess.PIPE) as client:
        client.process.send_signal(signal.SIGHUP)
        (state / "streamgen.sock").unlink()
        append(log, [view(1)])
        eventually(lambda: streamgen.Client(state).status()["daemon"])
        has_read(client, 2)
        client.process.send_signal(signal.SIGSTOP)
        shutil.rmtree(state)
        wanted = totals(replayed(garden_log, state))
        append(log, [view(2)])
        client.process.send_signal(signal.SIGCONT)
        assert client.process.wait(60) == 1 and b"was deleted" in client.process.stderr.read()
    assert totals(streamgen.Client(state).status()) == wanted


def test_it_stops_cleanly_after_its_socket_was_made_again(tmp_path):
    with daemon(write(tmp_path / "a.log", [view(0)]), state := tmp_path / "state") as client:
        (state / "streamgen.sock").unlink()
        eventually(lambda: streamgen.Client(state).status()["daemon"])
        stop(client)
    assert not (state / "streamgen.sock").exists()


def test_a_copy_of_the_folder_does_not_lead_to_the_daemon(tmp_path):
    with daemon(write(tmp_path / "a.log", [view(0)]), tmp_path / "state", "--socket", tmp_path / "api.sock"):
        passing = shutil.ignore_patterns("*.new", "*.link")  # a checkpoint may rename these during the copy
        copy = shutil.copytree(tmp_path / "state", tmp_path / "copy", ignore=passing)
        assert not streamgen.Client(copy).status()["daemon"]


def test_sessions_close_on_a_quiet_site(tmp_path):
    log = write(tmp_path / "a.log", [view(0), view(1, "/b")])
    with daemon(
        log, tmp_path / "state", "--timeout", "2s", "--lateness", "0s", "--sessions", tmp_path / "s.jsonl"
    ) as client:
        eventually(lambda: append(log, b"noise\n") or client.status()["sessions"]["closed"] == 1)
        assert json.loads((tmp_path / "s.jsonl").read_text())["pages"] == ["/a", "/b"]
        assert client.classify(["/a"])["profile"] is None and client.recommend([]) == []


def test_no_session_is_lost_or_repeated_across_crashes(tmp_path):
    requests = traffic(2, 2, 700, STEADY)
    log, state, sessions = tmp_path / "a.log", tmp_path / "state", tmp_path / "s.jsonl"
    sessions.write_text('{"start": "", "pages": ["already here"], "profile": null}\n')
    for life in range(4):
        with daemon(log, state, "--sessions", sessions) as client:
            append(log, requests[life * len(requests) // 4 : (life + 1) * len(requests) // 4])
            status = has_read(client, (life + 1) * len(requests) // 4)
            if life in (1, 3):
                stop(client)
        if life == 2:  # rotated just before a crash
            sessions.rename(rotated := tmp_path / "s.jsonl.1")
    status = streamgen.Client(state).status()
    rows = [json.loads(line) for line in (rotated.read_text() + sessions.read_text()).splitlines()]
    assert totals(status) == totals(replayed(log)) and not (state / "streamgen.sock").exists()
    assert len({(row["start"], *row["pages"]) for row in rows}) == len(rows) == status["sessions"]["closed"] + 1
    assert sum(row.get("automated", 0) for row in rows) == status["sessions"]["automated"] > 0
    assert sum(row["profile"] is not None for row in rows) > 0.8 * len(rows)


def test_a_full_disk_leaves_it_serving_and_shows_in_the_status(garden_log, tmp_path):
    log, state, sessions = tmp_path / "a.log", tmp_path / "state", tmp_path / "s.jsonl"
    log.touch()
    with daemon(log, state, "--checkpoint-every", "0.2s", "--sessions", sessions) as client:
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
        append(log, garden_log.read_bytes())
        eventually(lambda: "Cannot save a checkpoint" in str(client.status()["warnings"]))
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        wanted = totals(replayed(log))
        eventually(lambda: totals(client.status()) == wanted and not client.status()["warnings"])
        stop(client)
    assert len(sessions.read_text().splitlines()) == streamgen.Client(state).status()["sessions"]["closed"]


def test_events_can_be_followed(tmp_path):
    requests = traffic(1, 3, 2000, [*STEADY, INTERESTS[-1]._replace(days=(2.3, 9))])
    early = [r for r in requests if r.time < START + 2 * DAY]
    log, state = write(tmp_path / "a.log", early), tmp_path / "state"
    words = ["timeout", "60", *STREAMGEN, "events", "--follow", "--json", "--state", state]
    with daemon(log, state), subprocess.Popen(words, stdout=subprocess.PIPE) as follower:
        append(log, rendered(requests[len(early) :]))
        event = json.loads(follower.stdout.readline())
        follower.terminate()
    assert event["kind"] == "new" and "frost" in event["label"]


def test_events_are_followed_through_a_restart_by_the_socket_alone(tmp_path):
    requests = traffic(1, 3, 2000, [*STEADY, INTERESTS[-1]._replace(days=(2.3, 9))])
    log, state, path = write(tmp_path / "a.log", requests), tmp_path / "state", tmp_path / "api.sock"
    words = ["timeout", "100", *STREAMGEN, "events", "--follow", "--json", "--socket", path]
    with daemon(log, state, "--socket", path):
        follower = subprocess.Popen(words, stdout=subprocess.PIPE)
        assert json.loads(follower.stdout.readline())["kind"]
    with follower, pytest.raises(subprocess.TimeoutExpired):
        try:
            follower.wait(3)
        finally:
            follower.terminate()


def test_systemd_is_told_and_a_group_may_have_the_socket(tmp_path):
    group, path = grp.getgrgid(os.getgid()).gr_name, tmp_path / ("long" * 25) / "api.sock"
    path.parent.mkdir()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := f"\0streamgen-test-{os.getpid()}-{time.time()}")
        systemd.settimeout(30)
        environment = os.environ | {"NOTIFY_SOCKET": "@" + address[1:]}
        with daemon(tmp_path / "a.log", tmp_path / "state", "--socket", path, "--socket-group", group, env=environment):
            assert [systemd.recv(99) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
            assert path.stat().st_mode & 0o777 == 0o660


def test_a_group_that_does_not_exist_is_named_and_leaves_no_socket(tmp_path):
    flags = "--state", tmp_path / "state", "--socket", tmp_path / "api.sock", "--socket-group", "no-such-group"
    assert "--socket-group cannot be" in command("tail", tmp_path / "a.log", *flags, code=2).stderr
    assert not (tmp_path / "api.sock").exists()


_LEAVES_HOLES = """
import psutil
from streamgen.run.daemon.heap import give_back_holes
blocks = [b"x" * 100_000 for _ in range(1000)]
del blocks[:-1]
before = psutil.Process().memory_info().rss
give_back_holes()
print(before - psutil.Process().memory_info().rss)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is asked")
def test_memory_that_was_freed_in_the_middle_of_the_heap_is_given_back():
    assert int(subprocess.check_output([sys.executable, "-c", _LEAVES_HOLES])) > 50_000_000


def test_odd_requests_fare_the_same_with_a_daemon_and_without(garden_state, tmp_path):
    state = shutil.copytree(garden_state, tmp_path / "state")

    def ask(client):
        assert client.page("/" + "é" * 3000)["sessions"] == 0
        for name, body in (("nothing", {"pages": []}), ("recommend", {"pages": [], "limit": object()})):
            with pytest.raises(streamgen.StreamgenError):
                client.ask(name, body)

    ask(streamgen.Client(state))
    with daemon(write(tmp_path / "a.log", []), state) as client:
        ask(client)


def test_a_request_that_fails_unexpectedly_gets_an_error_that_a_client_can_read(caplog):
    failing = reading_application(lambda *_: 1 / 0, None)

    async def ask():
        async with test_utils.TestClient(test_utils.TestServer(failing)) as client:
            response = await client.get("/v1/status")
            return response.status, await response.json()

    assert asyncio.run(ask()) == (500, {"error": "The server failed with ZeroDivisionError. Its log says more."})
    assert "division by zero" in caplog.text

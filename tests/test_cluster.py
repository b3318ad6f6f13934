"""Dask gives one process's answer. Everything here stays on loopback."""

import gzip
import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pyarrow.parquet
import pytest
import s3fs
from distributed import Client

import streamgen
from replay_logs.formats import rendered
from replay_logs.generate import DAY, INTERESTS, START, traffic
from tests.support import (
    STEADY,
    STREAMGEN,
    append,
    asked,
    command,
    daemon,
    eventually,
    free_port,
    has_read,
    listening,
    replayed,
    totals,
    view,
    write,
)
from tests.test_profiles import with_wrong_clock

REQUESTS = traffic(9, 4, 5000, [*STEADY, INTERESTS[-1]._replace(days=(2.4, 9))])
COMPARED = ("lines", "sessions", "events", "profiles", "history", "span", "warnings")


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Three servers, each in another form, and a copy. A second is one server's: across logs it has no order."""
    a, b, c = ([request for request in REQUESTS if request.time % 3 == server] for server in range(3))
    folder = tmp_path_factory.mktemp("logs")
    write(folder / "a.log", a)
    write(folder / "b.log", b, "iis")
    (folder / "c.log.gz").write_bytes(gzip.compress(rendered(c, "vhost")))
    (folder / "a.log.gz").write_bytes(gzip.compress(rendered(a[:10_000])))
    return folder


@pytest.fixture(scope="module")
def alone(logs):
    result = replayed(logs)
    assert result["events"]
    return {key: result[key] for key in COMPARED}


@contextmanager
def running(*words):
    with subprocess.Popen([sys.executable, "-m", *map(str, words)], stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def cluster():
    address, local = (
        f"tcp://127.0.0.1:{(port := free_port())}",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    with ExitStack() as stack:
        stack.enter_context(running("distributed.cli.dask_scheduler", "--port", port, *local))
        workers = [
            stack.enter_context(running("distributed.cli.dask_worker", address, "--nthreads", 1, "--no-nanny", *local))
            for _ in range(2)
        ]
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, timeout=60)
        yield address, client, workers


def test_a_local_cluster_gives_an_ordinary_state(logs, alone, tmp_path):
    result = asked("replay", logs, "--state", tmp_path / "state", "--workers", 2, "--piece-size", 1)
    assert {key: result[key] for key in COMPARED} == alone
    append(live := tmp_path / "a.log", (logs / "a.log").read_bytes() + rendered([view(4 * DAY + 900)]))
    with daemon(live, tmp_path / "state") as client:
        assert totals(has_read(client, result["lines"]["read"] + 1)) == tuple(n + 1 for n in totals(result))


def test_a_worker_killed_midway_changes_nothing(logs, alone):
    with cluster() as (address, client, workers):
        words = [*STREAMGEN, "replay", logs, "--scheduler", address, "--piece-size", "1", "--json"]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as driver:
            eventually(lambda: any(key.startswith("remainder") for key in client.who_has()), 120)
            assert driver.poll() is None
            workers[0].kill()
            result = json.loads(driver.communicate(timeout=200)[0])
    assert {key: result[key] for key in COMPARED} == alone


def test_it_carries_on_from_a_state_backfills_and_assigns(tmp_path):
    early = [request for request in REQUESTS if request.time < START + DAY]
    parts = [early[:9000], early[9000:], traffic(1, 1, 500, STEADY, START - 9 * DAY)]
    files = [write(tmp_path / f"{n}.log", part) for n, part in enumerate(parts)]
    replayed(files[0], tmp_path / "state")
    with cluster() as (address, _, _):
        for named in (files[:2], files):
            result = replayed(named, tmp_path / "state", scheduler=address, piece_size=1)
        rows = list(streamgen.assign(files, tmp_path / "state", scheduler=address, piece_size=1))
    assert totals(result) == totals(replayed(files))
    assert sorted(map(str, rows)) == sorted(map(str, streamgen.assign(files, tmp_path / "state")))


def test_logs_and_output_on_s3(logs, garden_state):
    endpoint = f"http://127.0.0.1:{(port := free_port())}"
    environment = os.environ | {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": endpoint,
        "FSSPEC_S3_ENDPOINT_URL": endpoint,
        "NO_PROXY": "127.0.0.1",
    }
    with running("moto.server", "-H", "127.0.0.1", "-p", port):
        eventually(lambda: listening(port))
        storage = s3fs.S3FileSystem(
            key="test", secret="test", endpoint_url=endpoint, client_kwargs={"region_name": "us-east-1"}
        )
        storage.call_s3("create_bucket", Bucket="bucket")
        for log in logs.iterdir():
            storage.put(str(log), f"bucket/logs/{log.name}")
        wanted = totals(replayed(logs))
        assert totals(json.loads(command("replay", "s3://bucket/logs/", "--json", env=environment).stdout)) == wanted
        command(
            "assign",
            "s3://bucket/logs/*",
            "--state",
            garden_state,
            "--workers",
            2,
            "--piece-size",
            2,
            "-o",
            "s3://bucket/s.parquet",
            env=environment,
        )
        storage.invalidate_cache()
        assert pyarrow.parquet.read_table("bucket/s.parquet", filesystem=storage).num_rows == wanted[2]
        assert "no log at" in command("replay", "s3://bucket/nothing", code=1, env=environment).stderr
        assign = "assign", "--state", garden_state, "-o"
        assert "Cannot write" in command(*assign, "s3://bukcet/s.csv", logs, code=1, env=environment).stderr
        command(*assign, "s3://bucket/s.csv", "s3://bucket/nothing", code=1, env=environment)
        storage.invalidate_cache()
        assert storage.ls("") == ["bucket"] and not storage.exists("bucket/s.csv")


def test_it_recovers_from_a_wrong_clock_as_one_process_does(tmp_path):
    log = write(tmp_path / "a.log", with_wrong_clock(3650))
    together, alone = asked("replay", log, "--workers", 1, "--piece-size", 2), replayed(log)
    assert together["clock"] == alone["clock"] and together["history"]["times"] == alone["history"]["times"]
    assert [event["kind"] for event in together["events"]] == ["new"] and "clock was wrong" in together["warnings"][0]


def test_without_the_extra_the_message_says_how_to_install_it(logs, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(streamgen.StreamgenError, match=r"streamgen-logs\[cluster\]"):
        replayed(logs, workers=2)


def test_a_file_that_goes_back_in_time_and_archives_in_a_row(tmp_path):
    days = [rendered(traffic(day, 1, 4000, STEADY, START + 2 * day * DAY)) for day in range(3)]
    (tmp_path / "a.gz").write_bytes(gzip.compress(days[2] + days[1]))
    (tmp_path / "b.gz").write_bytes(gzip.compress(days[0]))
    together, alone = asked("replay", tmp_path, "--workers", 1, "--piece-size", 1), replayed(tmp_path)
    assert [together[key] for key in ("lines", "sessions", "clock")] == [
        alone[key] for key in ("lines", "sessions", "clock")
    ]

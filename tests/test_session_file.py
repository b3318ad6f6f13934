"""The --sessions file harms no other, and after a crash it is cut back only where this state wrote it."""

import os
import random
import shutil
import socket
import subprocess

import msgspec
import pytest

import streamgen
from streamgen.run.session_file import RECEIPT, Position, SessionFile, file_position_at, saved_file_position
from streamgen.state.saved import SavedState
from tests.scenes import in_order, session, somebody
from tests.support import STREAMGEN, command, daemon, eventually, replayed, write


def written(path, state, saved, *rows):
    """Opens the file as a run does, and adds rows. Gives the position that a checkpoint would then hold."""
    state.mkdir(exist_ok=True)
    file = SessionFile(str(path), saved, state)
    for row in rows:
        file.add([{"row": row}])
        file.flush()
    position = file.sync()
    file.close()
    return position


def crashed(path, state, saved, *rows):
    file = SessionFile(str(path), saved, state)
    for row in rows:
        file.add([{"row": row}])
        file.flush()
    file.close()


def rows_in(path):
    return [msgspec.json.decode(line)["row"] for line in path.read_bytes().splitlines()]


@pytest.fixture
def places(tmp_path):
    path, state = tmp_path / "s.jsonl", tmp_path / "state"
    return path, state, written(path, state, Position(), 1, 2)


@pytest.mark.parametrize("torn", [0, 4])
def test_rows_after_the_checkpoint_are_cut_off_even_half_written_and_renamed(torn, places):
    path, state, saved = places
    crashed(path, state, saved, 3, 4)
    os.truncate(path, path.stat().st_size - torn)
    rotated = path.rename(path.with_name("s.jsonl.1"))
    written(path, state, saved, 3)
    assert (rows_in(rotated), rows_in(path)) == ([1, 2], [3])


def test_it_goes_back_to_an_earlier_checkpoint_too(places):
    path, state, saved = places
    crashed(path, state, written(path, state, saved, 3), 4)
    written(path, state, saved)
    assert rows_in(path) == [1, 2]


@pytest.mark.parametrize("unsaved", [(), (3,)])
def test_another_file_with_the_same_inode_is_left_whole(unsaved, places):
    path, state, saved = places
    crashed(path, state, saved, *unsaved)
    path.write_bytes(other := b"somebody's log\n" * 99)
    log = path.rename(path.with_name("s-access.log"))
    written(path, state, saved)
    assert log.read_bytes() == other


@pytest.mark.parametrize("unsaved", [(), (3,)])
def test_the_rows_of_another_state_stay(unsaved, places, tmp_path):
    path, state, saved = places
    crashed(path, state, saved, *unsaved)
    written(path, tmp_path / "other", Position(), 9)
    written(path, state, saved)
    assert rows_in(path) == [1, 2, *unsaved, 9]


def test_a_restored_backup_warns_of_the_rows_that_came_after_it(places, tmp_path, caplog):
    path, state, saved = places
    backup = shutil.copytree(state, tmp_path / "backup")
    written(path, state, saved, 3)
    shutil.rmtree(state)
    written(path, backup.rename(state), saved)
    assert rows_in(path) == [1, 2, 3] and f"after byte {saved.length}" in caplog.text


def test_standard_output_that_goes_to_a_file_keeps_every_session(garden_log, tmp_path):
    words = [*STREAMGEN, "replay", garden_log, "--sessions", "/dev/stdout", "--json"]
    with open(tmp_path / "out", "wb") as file:
        subprocess.run(words, stdout=file, check=True)
    *sessions, summary = map(msgspec.json.decode, (tmp_path / "out").read_bytes().splitlines())
    assert len(sessions) == summary["sessions"]["closed"]


def test_a_saved_position_comes_back_and_one_of_format_1_cuts_nothing_but_warns(places, caplog):
    path, state, saved = places
    assert file_position_at(msgspec.msgpack.decode(msgspec.msgpack.encode(saved_file_position(saved))), 2) == saved
    crashed(path, state, saved, 3)
    (state / RECEIPT).unlink()
    written(path, state, file_position_at({"inode": saved.inode, "length": saved.length, "owner": saved.owner}, 1))
    assert rows_in(path) == [1, 2, 3] and f"after byte {saved.length}" in caplog.text


def test_a_command_that_fails_leaves_its_other_settings_unsaved(garden_log, garden_state, tmp_path):
    state = shutil.copytree(garden_state, tmp_path / "state")
    before = streamgen.Client(state).ask("profiles", since="2020-01-01")["span"]
    flags = "--state", state, "--keep", "1d", "--host", "typo.example", "--sessions", tmp_path / "s.jsonl"
    command("replay", tmp_path / "typo.log", *flags, code=1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command("tail", garden_log, *flags, "--listen", f"127.0.0.1:{taken.getsockname()[1]}", code=1)
    assert streamgen.Client(state).ask("profiles", since="2020-01-01")["span"] == before
    assert not {"keep", "host"} & set(SavedState.at(state).settings.chosen)


def test_ids_that_many_have_seen_are_written_while_catching_up(tmp_path):
    rng, items = random.Random(1), [f"/item/{number}" for number in range(1000, 1006)]
    paths = [[*rng.sample(items, 2), f"/order/{50_000 + number}"] for number in range(300)]
    log = write(tmp_path / "a.log", in_order(*(session(300 * n, somebody(rng), path) for n, path in enumerate(paths))))
    with daemon(log, tmp_path / "state", "--sessions", written := tmp_path / "s.jsonl"):
        eventually(lambda: written.read_bytes().count(b"\n") > 250)
    rows = map(msgspec.json.decode, written.read_bytes().splitlines()[:250])
    assert {page for row in rows for page in row["pages"]} == {*items, "/order/{id}"}


def test_no_output_is_written_to_a_log(garden_log, garden_state, tmp_path):
    log, state = shutil.copy(garden_log, tmp_path / "a.json"), tmp_path / "state"
    for words in (
        ["replay", log, "--sessions", log],
        ["tail", tmp_path, "--sessions", log, "--state", state],
        ["replay", log, "-o", log],
        ["replay", log, "-o", f"file://{log}"],
        ["assign", log, "-o", log, "--state", garden_state],
    ):
        assert "among the files to read" in command(*words, code=2).stderr
    assert "/dev/stdout" in command("replay", log, "--sessions", "-", code=2, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == [log] and log.read_bytes() == garden_log.read_bytes()


def test_it_is_no_log_even_when_rotated_or_named_by_a_shell(garden_log, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    shutil.copy(garden_log, logs)
    lines = replayed(logs, tmp_path / "state", sessions=logs / "s.jsonl")["lines"]
    shutil.copy(logs / "s.jsonl", logs / "s.jsonl.1")
    assert replayed(list(logs.iterdir()), tmp_path / "state", sessions=logs / "s.jsonl")["lines"] == lines


def test_a_file_that_cannot_be_written_is_not_blamed_on_the_state(garden_log, tmp_path):
    with daemon(garden_log, tmp_path / "state", "--sessions", "/dev/full", "--checkpoint-every", "0s") as client:
        eventually(lambda: len(client.status()["warnings"]) > 0)
        client.refit()
        assert all("/dev/full" in warning for warning in client.status()["warnings"])


def test_a_log_whose_name_only_looks_like_a_rotated_one_is_read_and_an_empty_log_is_refused(garden_log, tmp_path):
    log = shutil.copy(garden_log, tmp_path / "shop-20250313")
    assert replayed(log, sessions=tmp_path / "shop")["lines"] == replayed(log)["lines"]
    command("tail", empty := write(tmp_path / "a.log", []), "--sessions", empty, "--state", tmp_path / "state", code=2)


def test_an_earlier_output_among_the_logs_is_written_again(garden_log, tmp_path):
    shutil.copy(garden_log, tmp_path)
    for _ in range(2):
        command("replay", tmp_path, *(f"-o{tmp_path}/result.{kind}" for kind in ("json", "html")))

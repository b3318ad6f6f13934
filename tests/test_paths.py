"""What becomes of the paths that a user gives: outputs, states, pipes and open files."""

import os
import pickle
import shutil
import stat
import subprocess

import pytest

import streamgen
from replay_logs.generate import traffic
from streamgen.paths import output_path
from streamgen.report.targets import created
from tests.support import STEADY, command, view, write

STRANGER = 54321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def put(target, content=b"new"):
    with created(str(target)) as file:
        file.write(content)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_an_output_keeps_the_mode_of_the_file_that_it_replaces(mode, tmp_path):
    put(target := tmp_path / "a.csv", b"old")
    target.chmod(mode)
    with created(str(target)) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode  # before it holds anything
    assert stat.S_IMODE(target.stat().st_mode) == mode


@as_root
def test_an_output_keeps_its_owner(tmp_path):
    put(target := tmp_path / "a.csv")
    os.chown(target, STRANGER, STRANGER + 1)
    put(target)
    assert (target.stat().st_uid, target.stat().st_gid) == (STRANGER, STRANGER + 1)


def test_an_output_goes_through_a_link_and_into_a_pipe(tmp_path):
    (link := tmp_path / "link.csv").symlink_to(real := tmp_path / "real.csv")
    put(link, b"old")
    put(output_path(f"file://{link}"))
    assert link.is_symlink() and real.read_bytes() == b"new"
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    with subprocess.Popen(["timeout", "20", "cat", pipe], stdout=subprocess.PIPE) as reader:
        put(pipe)
        assert reader.stdout.read() == b"new" and pipe.is_fifo()


@as_root
def test_root_leaves_a_state_to_its_owner(tmp_path):
    log = write(tmp_path / "a.log", traffic(1, 4, 2500, STEADY))
    (state := tmp_path / "state").mkdir()
    os.chown(state, STRANGER, STRANGER)
    command("replay", log, "--state", state, "--sessions", state / "s.jsonl")
    command("name", "p1", "Growers", "--state", state)
    assert any((state / "store").iterdir()) and {path.stat().st_uid for path in state.rglob("*")} == {STRANGER}


def test_a_state_is_a_local_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    streamgen.replay(log := write(tmp_path / "a.log", [view(0)]), "~/state")
    assert "local folder" in command("replay", log, "--state", "s3://bucket/state", code=2).stderr
    assert sorted(os.listdir()) == ["a.log", "home"] and streamgen.Client("~/state").status()["lines"]["read"] == 1
    shutil.move("home", "~")  # where release 0.1.0 put it
    assert streamgen.Client("~/state").status()["lines"]["read"] == 1


def test_another_file_on_standard_input_is_no_loss(tmp_path):
    for day in range(2):
        with write(tmp_path / "a.log", [view(86_400 * day)]).open() as log:
            assert "lost" not in command("replay", "/dev/stdin", "--state", tmp_path / "state", stdin=log).stderr


def test_what_cannot_work_is_refused_by_name(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "a pipe" in command("tail", tmp_path / "pipe", "--state", tmp_path / "state", code=2).stderr
    with write(tmp_path / "a.log", [view(0)]).open() as log, pytest.raises(streamgen.StreamgenError, match="open file"):
        streamgen.replay(log)
    with pytest.raises(streamgen.StreamgenError, match="is empty"):
        streamgen.replay(tmp_path.glob("*.gz"))
    with pytest.raises(TypeError, match="summary"):
        pickle.dumps(streamgen.replay(tmp_path / "a.log"))

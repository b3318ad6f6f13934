import gc
import gzip
import json
import shutil
import weakref
import zlib

import msgpack
import pytest

import streamgen
from replay_logs.formats import rendered
from replay_logs.generate import DAY, START, traffic
from streamgen.profiles import fitting
from streamgen.run.run import Run
from streamgen.site.policy import Occasion
from streamgen.state.checkpoint import CURRENT, FORMAT, PREVIOUS
from streamgen.state.saved import SavedState
from tests.support import ROOT, STEADY, append, command, replayed, totals, view, write


@pytest.fixture
def state(garden_state, tmp_path):
    return shutil.copytree(garden_state, tmp_path / "state")


def test_replaying_a_log_again_under_any_name_changes_nothing(garden_log, state, tmp_path):
    before = streamgen.Client(state).ask("report")
    (tmp_path / "a.gz").write_bytes(gzip.compress(garden_log.read_bytes()))
    (tmp_path / "start.log").write_bytes(garden_log.read_bytes()[:50_000])
    for log in (garden_log, tmp_path / "a.gz", tmp_path / "start.log"):
        replayed(log, state)
    command("replay", "-", "--state", state, input=garden_log.read_text())
    assert streamgen.Client(state).ask("report") | {"checkpoint": None} == before | {"checkpoint": None}


def test_files_that_only_begin_alike_are_both_read(tmp_path):
    banner = b"starting up\n" * 100
    for name, form in (("a", "combined"), ("b", "combined"), ("c", "iis"), ("d", "iis")):
        (tmp_path / f"{name}.log").write_bytes(banner + rendered([view(0, f"/{name}"), view(5)], form))
    assert replayed(tmp_path / "*.log")["lines"]["pages"] == 8


def test_a_w3c_log_carries_on_with_the_fields_that_it_had(tmp_path):
    log = write(tmp_path / "a.log", [view(0)], "iis")
    append(log, rendered([view(1)], "cloudfront"))
    replayed(log, tmp_path / "state")
    append(log, rendered([view(2)], "cloudfront").splitlines(keepends=True)[-1])
    assert totals(replayed(log, tmp_path / "state"))[1:] == (3, 1)


def test_assign_changes_nothing(garden_log, state):
    before = {path: path.read_bytes() for path in state.glob("**/*.*")}
    assert len(list(streamgen.assign(garden_log, state))) == totals(streamgen.Client(state).status())[2]
    assert {path: path.read_bytes() for path in state.glob("**/*.*")} == before


def test_a_checkpoint_is_plain_msgpack(state):
    saved = msgpack.unpackb((state / CURRENT).read_bytes(), strict_map_key=False)
    assert saved["format"] == FORMAT and saved["body"]["status"]["lines"]["read"] > 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-1],
        lambda data: b"",
        lambda data: data.replace(b"format\x02", b"format\x03", 1),
        lambda data: data.replace(b"format\x02", b"format\x01", 1),
        lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:],
    ],
)
def test_a_corrupt_checkpoint_falls_back_loudly_and_the_lines_are_read_again(damage, state, tmp_path):
    later = write(tmp_path / "later.log", traffic(1, 1, 100, STEADY, START + 3 * DAY))
    wanted = totals(replayed(later, state))
    (state / CURRENT).write_bytes(damage((state / CURRENT).read_bytes()))
    assert "corrupt" in command("profiles", "--state", state).stderr
    result = replayed(later, state)
    assert totals(result) == wanted and "corrupt" in result["warnings"][0]
    for name in (CURRENT, PREVIOUS):
        (state / name).write_bytes(damage((state / name).read_bytes()))
    assert "no sound earlier checkpoint" in command("replay", later, "--state", state, code=1).stderr


def test_a_newer_state_is_refused_untouched(garden_log, state):
    (state / CURRENT).write_bytes(newer := msgpack.packb({"format": FORMAT + 1, "other": []}))
    assert "newer" in command("replay", garden_log, "--state", state, code=1).stderr
    assert (state / CURRENT).read_bytes() == newer


def test_settings_are_remembered_applied_or_refused_by_name(garden_log, state):
    assert "--timeout" in command("replay", garden_log, "--state", state, "--timeout", "45m", code=2).stderr
    assert len(replayed(garden_log, state, max_profiles=3, timeout=1800, since="2020-01-01")["profiles"]) == 3
    streamgen.Client(state).refit()
    profiles = streamgen.Client(state).profiles()
    assert len(profiles) == 3 and profiles[0]["goals"][0]["url"] == "/checkout"


def test_a_name_lasts_through_later_fits(state, tmp_path):
    roses = next(profile["id"] for profile in streamgen.Client(state).profiles() if profile["label"] == "shop/roses")
    command("name", roses, "Rose lovers", "--state", state)
    assert "no profile p999" in command("name", "p999", "x", "--state", state, code=1).stderr
    result = streamgen.replay(write(tmp_path / "later.log", traffic(1, 2, 900, STEADY, START + 3 * DAY)), state)
    assert result.classify(["/shop/roses"])["label"] == result.ask(f"profiles/{roses}")["name"] == "Rose lovers"


def test_a_failed_fit_keeps_the_last_model_and_says_so(state, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "estimate", lambda *_: 1 / 0)
    result = replayed(write(tmp_path / "later.log", traffic(1, 1, 900, STEADY, START + 3 * DAY)), state)
    assert len(result["profiles"]) == len(STEADY) and "ZeroDivisionError" in result["warnings"][0]


def test_a_copy_of_a_state_does_not_cut_back_the_sessions_file(tmp_path):
    sessions = tmp_path / "s.jsonl"
    replayed(write(tmp_path / "a.log", traffic(1, 1, 100, STEADY)), tmp_path / "state", sessions=sessions)
    backup = shutil.copytree(tmp_path / "state", tmp_path / "backup")
    replayed(write(tmp_path / "b.log", traffic(2, 1, 100, STEADY, START + DAY)), tmp_path / "state")
    before = sessions.read_bytes()
    streamgen.Client(backup).refit()
    replayed(tmp_path / "a.log", backup)
    assert sessions.read_bytes() == before


def test_a_copy_leaves_the_sessions_file_to_its_original_but_a_restored_state_carries_on(tmp_path):
    sessions, state = tmp_path / "s.jsonl", tmp_path / "state"
    replayed(write(tmp_path / "a.log", traffic(1, 1, 100, STEADY)), state, sessions=sessions)
    before, later = sessions.read_bytes(), write(tmp_path / "b.log", traffic(2, 1, 100, STEADY, START + DAY))
    assert "is a copy" in replayed(later, shutil.copytree(state, tmp_path / "copy"))["warnings"][0]
    assert sessions.read_bytes() == before
    shutil.copytree(state.rename(tmp_path / "backup"), state)
    assert not replayed(later, state)["warnings"] and len(sessions.read_bytes()) > len(before)


def test_an_upgrade_masks_what_format_1_let_through(tmp_path):
    old = msgpack.unpackb(
        gzip.decompress((ROOT / "tests/fixtures/state-1-busy.msgpack.gz").read_bytes()), strict_map_key=False
    )

    def with_secrets(value):
        if isinstance(value, dict):
            return {with_secrets(key): with_secrets(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(with_secrets, value))
        secrets = {"/shop/roses/red-shrub": "/reset/qwkjhxvbnmplrtydfg", "news.example": "host-192-0-2-54.isp.example"}
        return secrets.get(value, value)

    body = msgpack.packb(with_secrets(old["body"]))
    assert b"qwkjhx" in body and b"192-0-2-54" in body
    (state := tmp_path / "state").mkdir()
    (state / CURRENT).write_bytes(
        msgpack.packb(old | {"checksum": zlib.crc32(body), "body": with_secrets(old["body"])})
    )
    client = streamgen.Client(state)
    replayed(write(tmp_path / "empty.log", []), state)
    kept = (state / CURRENT).read_bytes() + json.dumps(client.ask("visits", since="2025-01-01")).encode()
    names = SavedState.at(state).engine().names.frozen.kept.values()
    assert b"qwkjhx" not in kept and b"192-0-2-54" not in kept
    assert {"/reset/{token}", "{address}.isp.example"} <= set(names)
    assert not any("qwkjhx" in name or "192-0-2-54" in name for name in names)


def test_a_replaced_publication_is_freed_without_the_cycle_collector(garden_state, tmp_path):
    with Run(shutil.copytree(garden_state, tmp_path / "state"), {}) as run:
        answers = run.answers({})
        answers.get("profiles", {"where": ["device=mobile"]})
        answers.post("recommend", {"pages": ["/shop/roses"], "include": ["/shop"]})
        old = run.publication.sites[""]
        held = [
            weakref.ref(old.questions),
            weakref.ref(old.predictor.page_ids),
            weakref.ref(old.snapshot.store.recent.kinds),
        ]
        gc.disable()
        try:
            del answers, old
            run.publish(Occasion.PASSING)
            assert [reference() for reference in held] == [None] * 3
        finally:
            gc.enable()


def test_a_replay_of_a_folder_leaves_its_own_sessions_file_out(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    write(logs / "a.log", [view(3000 * n, client=f"192.0.2.{n}") for n in range(20)])
    first = replayed(logs, tmp_path / "state", sessions=logs / "sessions.jsonl")
    assert (logs / "sessions.jsonl").read_bytes()
    assert replayed(logs, tmp_path / "state")["lines"] == first["lines"]


def test_a_folder_with_a_file_that_is_named_like_the_store_keeps_its_mode(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    folder.chmod(0o755)
    replayed(write(folder / "store.example.com.log", [view(0)]), folder)
    assert folder.stat().st_mode & 0o777 == 0o755


def test_assign_takes_a_value_that_means_what_the_state_has(tmp_path):
    replayed(log := write(tmp_path / "a.log", [view(0)]), tmp_path / "state")
    assert len(list(streamgen.assign(log, tmp_path / "state", generalize="usage", min_time=0))) == 1

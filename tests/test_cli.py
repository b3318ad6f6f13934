import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import msgspec
import psutil
import pytest

from streamgen.cli import streamgen as group
from streamgen.settings import described, flag
from tests.support import STREAMGEN, append, asked, command, daemon, eventually, stop, view, write


def test_replay_prints_a_table_and_accounts_for_every_line(garden_log):
    text = command("replay", garden_log).stdout
    for part in (
        "guides/vegetables",
        "/shop/roses/red-climber",
        "Read ",
        " assets",
        "from declared robots",
        "from 2025-03-31T",
    ):
        assert part in text


@pytest.mark.parametrize(
    ("content", "code", "said"),
    [
        (b"", 0, "empty"),
        (b'192.0.2.1 - - [10/Mar/2025:12:00:00 +0000] "GET /a HTTP/1.1" 200 5\n', 0, "too little data"),
        (
            b'192.0.2.1 - - [10/Mar/2025:12:00:00 +0000] "GET /a HTTP/1.1" 404 5\n',
            0,
            "no line is a page view",
        ),
        (b"sshd: login from 192.0.2.1 refused\n", 1, "x: x x 0.0.0.0 x"),
        (b"\x1f\x8bnot gzip at all", 1, "damaged"),
        (bytes(range(1, 256)) * 9, 1, "No line could be read"),
    ],
    ids=range(6),
)
def test_input_that_gives_no_profiles_is_explained(content, code, said, tmp_path):
    (tmp_path / "a.log").write_bytes(content)
    done = command("replay", tmp_path / "a.log", code=code)
    assert (
        said in done.stdout + done.stderr and "192.0.2.1" not in done.stdout + done.stderr and "\x1b" not in done.stderr
    )


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("replay nowhere.log", 1, "no log at nowhere.log"),
        ("replay a.log --timeout soon", 2, "--timeout cannot be 'soon'"),
        ("replay a.log --method best", 2, "--method cannot be 'best': Choose covisit"),
        ("replay a.log --goal /caf\udce9 --state s", 2, "not UTF-8"),
        ("replay a.log --host caf\udce9 --state s", 2, "not UTF-8"),
        ("replay a.log --mu 7", 2, "--mu"),
        ("replay a.log --generalize level:1", 2, "level:N"),
        ("replay a.log --timezone Mars/Base", 2, "IANA"),
        ("replay a.log --rewrite (", 2, "--rewrite"),
        ("replay a.log --config typo.toml", 2, "Did you mean timeout?"),
        ("replay a.log --config a.log", 2, "TOML"),
        ("replay a.log --hierarchy typo.toml", 2, "no rule"),
        ("replay a.log --hierarchy swapped.csv", 2, "no rule"),
        ("replay a.log --since 2025-02-01 --until 2025-01-01", 2, "before"),
        ("replay a.log -o out.pdf", 2, ".html"),
        ("replay a.log -o nowhere/out.html", 1, "folder"),
        ("replay a.log --state a.log/state", 1, "Cannot keep a state"),
        ("status", 2, "--state"),
        ("status --state nowhere", 1, "no state in nowhere"),
        ("status --socket nowhere.sock", 1, "No daemon"),
        ("assign a.log --state nowhere", 1, "no state"),
        ("tail - --state s", 2, "replay"),
    ],
)
def test_a_mistake_gets_one_plain_message(words, code, said, tmp_path):
    write(tmp_path / "a.log", [view(0)])
    (tmp_path / "swapped.csv").write_text("Growing/Advice,/guides\n")
    (tmp_path / "typo.toml").write_text('timeuot = "5m"\n')
    done = command(*words.split(), code=code, cwd=tmp_path)
    assert said in done.stderr and not done.stdout


def test_flags_win_over_the_settings_file(garden_log, tmp_path):
    (tmp_path / "s.toml").write_text('\ufeffmax-profiles = 2\r\ngoal = "/checkout"\r\nsince = 2025-04-01\r\n')
    result = asked("replay", garden_log, "--config", tmp_path / "s.toml", "--max-profiles", 3)
    assert len(result["profiles"]) == 3 and result["profiles"][0]["goals"] and result["span"]["start"] > "2025-04-01"


def test_every_setting_is_a_flag_and_every_command_has_help():
    assert len(group.list_commands(None)) > 20
    flags = {name for sub in group.commands.values() for parameter in sub.params for name in parameter.opts}
    assert {flag(name) for name, _ in described()} <= flags
    for name in group.commands:
        assert f"Usage: streamgen {name}" in command(name, "--help").stdout


def test_no_summary_of_a_command_is_cut_short():
    assert not [line for line in command("--help").stdout.splitlines()[1:] if line.endswith("...")]


def test_bytes_that_are_no_utf8_mean_their_percent_encoding(tmp_path):
    log = write(tmp_path / "a.log", [view(n, "/cafX", f"192.0.2.{n}") for n in range(5)])
    log.write_bytes(log.read_bytes().replace(b"cafX", b"caf\xe9"))
    first = msgspec.json.decode(command("parse", log).stdout.splitlines()[0])  # which refuses a lone surrogate
    assert first["url"] == first["page"] == "/caf%E9"
    command("replay", log, "--state", tmp_path / "s")
    assert asked("funnel", "/caf\udce9", "--state", tmp_path / "s")["steps"][0]["sessions"] == 5


def test_a_log_whose_name_is_no_utf8_is_followed_through_a_rotation(tmp_path):
    log, state = write(tmp_path / "caf\udce9.log", [view(0)]), tmp_path / "s"
    command("replay", log, "--state", state)
    append(log, [view(10, "/b")])
    log.rename(f"{log}.1")
    write(log, [view(20, "/c")])
    (tmp_path / "\udcff.gz").write_bytes(b"\x1f\x8b\x08 cut")
    result = asked("replay", log, tmp_path / "\udcff.gz", "--state", state)
    assert result["lines"]["read"] == 3 and any("%FF.gz is truncated" in text for text in result["warnings"])
    with daemon(log, state) as client:
        assert f"{tmp_path}/caf%E9.log" in [file["path"] for file in client.status()["files"]]
        stop(client)


@pytest.mark.parametrize(
    ("words", "code"), [("a.log >&-", 0), ("a.log 2>&-", 0), ("a.log <&- >&- 2>&-", 0), ("- <&-", 1)]
)
def test_a_closed_stream_is_not_taken_for_a_file(words, code, tmp_path):
    write(tmp_path / "a.log", [view(0)])
    line = f"{sys.executable} -m streamgen replay --state s {words}"
    done = subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == code and "Traceback" not in done.stderr
    assert (tmp_path / "s/state.msgpack").exists() == (code == 0)


def test_a_full_disk_names_the_sessions_file(garden_log):
    assert (
        "Cannot write sessions to /dev/full" in command("replay", garden_log, "--sessions", "/dev/full", code=1).stderr
    )


def test_a_terminal_that_lacks_a_letter_gets_an_escape(tmp_path):
    log = write(tmp_path / "a.log", [view(n, "/caf%C3%A9", f"192.0.2.{n}") for n in range(5)])
    assert "/caf\\xe9" in command("replay", log, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout


def test_robots_are_known_in_a_locale_that_is_not_utf8(tmp_path):
    log = write(tmp_path / "a.log", [view(0, agent="Mozilla/5.0 (compatible; AhrefsBot/7.0)")])
    done = command("replay", log, "-o", tmp_path / "r.html", env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert "ahrefs" in (tmp_path / "r.html").read_text().lower(), done.stderr


def test_a_socket_in_a_folder_whose_name_is_no_utf8_is_found(tmp_path):
    (folder := tmp_path / "caf\udce9").mkdir()
    with daemon(write(tmp_path / "a.log", [view(0)]), tmp_path / "s", "--socket", "own.sock", cwd=folder) as client:
        assert client.status()["daemon"]


def test_as_the_first_process_of_a_container_a_replay_can_be_stopped():
    contained = ["unshare", "--map-root-user", "--pid", "--kill-child"]
    if subprocess.run([*contained, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no namespaces")
    with subprocess.Popen([*contained, *STREAMGEN, "replay", "-"], stdin=subprocess.PIPE) as outer:
        first = psutil.Process(eventually(psutil.Process(outer.pid).children)[0].pid)
        eventually(first.children)  # its reader
        first.terminate()
        assert outer.wait(60) == 128 + signal.SIGTERM


@pytest.mark.parametrize("tasks", [1, 2, 3])
def test_a_limit_on_processes_is_named(tasks, tmp_path):
    if os.getuid():
        pytest.skip("only root can become a user who has no other processes")
    # It can still read this installation, wherever that is.
    stranger = ["setpriv", "--reuid=54321", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    words = [*stranger, "prlimit", f"--nproc={tasks}", *STREAMGEN, "replay", write(tmp_path / "a.log", [view(0)])]
    done = subprocess.run(words, capture_output=True, text=True, timeout=200)
    assert done.returncode == 1 and "ulimit -u" in done.stderr and "Traceback" not in done.stderr, done.stderr


def test_shell_completion():
    environment = os.environ | {
        "_STREAMGEN_COMPLETE": "bash_complete",
        "COMP_WORDS": "streamgen replay --time",
        "COMP_CWORD": "2",
    }
    assert command(env=environment).stdout.split() == ["plain,--timezone", "plain,--timeout"]


@pytest.mark.parametrize(("query", "unwanted"), [("status", "numpy"), ("profiles", "numpy"), ("recommend", "numba")])
def test_queries_load_only_what_they_need(query, unwanted, garden_state):
    done = command(query, "--state", garden_state, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert (
        done.stdout and "msgspec" in done.stderr and f" {unwanted}\n" not in done.stderr and " river" not in done.stderr
    )


def test_a_pipe_into_head_ends_quietly(garden_log):
    done = subprocess.run(
        f"{sys.executable} -m streamgen parse {garden_log} | head -1",
        shell=True,
        capture_output=True,
        text=True,
    )
    assert done.stdout.count("\n") == 1 and "Error" not in done.stderr and "Traceback" not in done.stderr


def test_a_long_run_shows_progress_and_ctrl_c_ends_it_with_nothing_saved(garden_log, tmp_path):
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    words, shown, show_cursor = [*STREAMGEN, "replay", "-", "--state", tmp_path], b"", b"\x1b[?25h"
    with subprocess.Popen(
        words,
        stdin=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        bufsize=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        for _ in range(3000):
            process.stdin.write(garden_log.read_bytes()[:500_000])
            with suppress(BlockingIOError):
                shown += os.read(screen, 9999)
            if b"Reading" in shown and show_cursor in shown:
                break
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert show_cursor in shown  # while it still ran, so a kill would not have left the cursor hidden
    assert b"Reading" in shown and b"Traceback" not in os.read(screen, 99_999) and not list(tmp_path.glob("state.*"))


def test_tail_reads_a_log_by_the_format_that_its_state_remembers(tmp_path):
    line = '{"user_id":"u%d","rc":200,"timestamp":"2025-03-10T00:00:00Z","url":"/a"}\n'
    (log := tmp_path / "app.log").write_text("".join(line % n for n in range(5)))
    assert "table of clicks" in command("tail", log, "--state", tmp_path / "state", code=2).stderr
    command("replay", log, "--json-field", "client=user_id", "--json-field", "status=rc", "--state", tmp_path / "state")
    with daemon(log, tmp_path / "state") as client:
        assert client.status()["lines"]["pages"] == 5


def test_a_socket_that_is_no_path_gets_a_message(tmp_path):
    (config := tmp_path / "streamgen.toml").write_text("socket = 5")
    assert "--socket cannot be 5" in command("status", "--config", config, code=2).stderr


def test_a_settings_file_may_have_tables_and_no_argument_of_the_command(garden_log, tmp_path):
    (config := tmp_path / "a.toml").write_text('[site_of_file]\nshop.example = ["./access.log", "other.log"]\n')
    assert asked("replay", garden_log, "--config", config)["site"] == "shop.example"
    config.write_text('site = "shop.example"\n')
    assert "no setting 'site'" in command("replay", garden_log, "--config", config, code=2).stderr

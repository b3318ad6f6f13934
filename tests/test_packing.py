"""Archives, exports, joined and reversed files give what the clean log gives."""

import bz2
import csv
import gzip
import http.server
import io
import json
import lzma
import os
import random
import subprocess
import tarfile
import threading
import zipfile
import zlib
from contextlib import ExitStack, closing, contextmanager

import pytest

import streamgen
from replay_logs.formats import rendered
from replay_logs.generate import DAY, traffic
from streamgen.sources import remote, reshaping
from streamgen.sources.reading import Reader
from streamgen.sources.spool import zstd
from streamgen.text import iso
from tests.support import STEADY, STREAMGEN, eventually, parsed, replayed, totals, view, write

REQUESTS = traffic(3, 3, 400, STEADY)
TEXT = rendered(REQUESTS)
LINES = TEXT.splitlines(keepends=True)
SERVERS = [b"".join(LINES[server::2]) for server in range(2)]
ROTATED = [b"".join(LINES[start : start + 1000]) for start in range(0, len(LINES), 1000)]
OBJECTS = list(map(json.loads, rendered(REQUESTS, "caddy").splitlines()))
COMPARED = ("lines", "sessions", "events", "span")


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.mkdir("logs")
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def exported(lines):
    csv.writer(file := io.StringIO()).writerows([["@timestamp", "@message"], *(["2025-03-31 00:00:00.000", line] for line in lines)])  # fmt: skip
    return file.getvalue().encode()


def pages_of_events(lines, **options):
    pages = ([{"message": line} for line in lines[start : start + 2000]] for start in range(0, len(lines), 2000))
    return "\n".join(json.dumps({"events": page, "nextToken": "f/1"}, **options) for page in pages).encode()


def drawn(frame):
    """As psql prints a table; or mysql, with a frame."""
    rows = [("ip", "time", "method", "url", "status", "referer", "agent")]
    rows += [(r.client, iso(r.time), r.method, r.url, r.status, r.referrer.strip("-"), r.agent) for r in REQUESTS]
    header, *lines = (f"{frame} {' | '.join(f'{cell:16}' for cell in row)} {frame}" for row in rows)
    rule = "+".join(["-" * 18] * 7)
    text = [f"+{rule}+", header, f"+{rule}+", *lines, f"+{rule}+"] if frame else [header, rule, *lines, "(9 rows)"]
    return "\n".join(text).encode()


MEMBERS = {"logs/a.log": SERVERS[0][:-1], "logs/b.log.gz": gzip.compress(SERVERS[1]), "__MACOSX/._a.log": b"\0\5\26"}
FORMS = {
    "two servers": b"".join(SERVERS),
    "a small second server": b"".join(line for n, line in enumerate(LINES) if n % 400) + b"".join(LINES[::400]),
    "rotated, newest first": b"".join(ROTATED[::-1]),
    "sorted newest first": b"".join(LINES[::-1])[:-1],
    "two servers, each newest first": b"".join(LINES[::2][::-1] + LINES[1::2][::-1]),
    "zip": zipped(MEMBERS),
    "tar": tarred(MEMBERS),
    "zip of joined logs": zipped({"a": b"".join(ROTATED[2::-1]), "b": b"".join(LINES[:2999:-1])}),
    "json array": json.dumps(OBJECTS).encode(),
    "json array, indented and newest first": b"\xef\xbb\xbf" + json.dumps(OBJECTS[::-1], indent=2).encode(),
    "zip in a tar": tarred({"logs.zip": zipped(MEMBERS)}),
    "csv of messages, newest first": exported(TEXT.decode().splitlines()[::-1]),
    "pages of events": pages_of_events(TEXT.decode().splitlines()),
    "pages of events, indented": pages_of_events(TEXT.decode().splitlines(), indent=4),
    "parallel zstd": b"P*M\x18\4\0\0\0" + bytes(4) + zstd.compress(TEXT),
    "returns": TEXT.replace(b"\n", b"\r"),
}


def compared(result):
    return {key: result[key] for key in COMPARED}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return compared(replayed(write(tmp_path_factory.mktemp("clean") / "a.log", REQUESTS)))


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_it_reads_as_the_clean_log_and_only_once(form, compressed, clean, tmp_path, monkeypatch):
    monkeypatch.setattr(reshaping, "_BLOCK", 50_000)
    (log := tmp_path / "download").write_bytes(gzip.compress(FORMS[form], 1) if compressed and "zip" not in form else FORMS[form])  # fmt: skip
    os.utime(log, (0, 0))  # so that a last line without an end is not waited for
    result = replayed(log, tmp_path / "state")
    assert compared(result) == clean and not result["warnings"]
    again = replayed(log, tmp_path / "state")
    assert (again["lines"], again["warnings"]) == (clean["lines"], ["Nothing here is new to the state."])


@pytest.mark.parametrize("form", ["two servers", "zip"])
def test_from_standard_input(form, clean):
    done = subprocess.run([*STREAMGEN, "replay", "-", "--json"], input=FORMS[form], capture_output=True, check=True)
    assert compared(json.loads(done.stdout)) == clean


@pytest.mark.parametrize("frame", ["", "|"])
def test_a_table_as_a_database_prints_it(frame, clean, tmp_path):
    (log := tmp_path / "a.txt").write_bytes(drawn(frame))
    result = replayed(log)
    assert (result["sessions"], result["span"]) == (clean["sessions"], clean["span"]) and not result["warnings"]


@pytest.mark.parametrize(("mark", "packer"), [(b"\x04\x22\x4d\x18", "lz4"), (b"7z\xbc\xaf\x27\x1c", "7z")])
def test_another_packer_is_named(mark, packer, tmp_path):
    (log := tmp_path / "a").write_bytes(mark + TEXT)  # lz4 leaves some lines as they are
    with pytest.raises(streamgen.StreamgenError, match=f"cannot be read: it is packed with {packer}. Unpack"):
        replayed(log)


def test_a_banner_does_not_make_a_log_a_table(clean, tmp_path):
    (log := tmp_path / "a.log").write_bytes(b"+-----+-----+\n| web | 1.0 |\n+-----+-----+\n" + TEXT)
    assert replayed(log)["sessions"] == clean["sessions"]


def test_a_member_that_cannot_be_unpacked_is_named_and_the_others_are_read(clean, tmp_path):
    with zipfile.ZipFile(log := tmp_path / "a.zip", "w") as archive:
        for name, content in (("a.log", SERVERS[0]), ("secret", b"x"), ("b.log", SERVERS[1])):
            archive.writestr(name, content)
        archive.getinfo("secret").flag_bits |= 1
    result = replayed(log)
    assert compared(result) == clean and len(result["warnings"]) == 1
    assert "secret: it has a password" in result["warnings"][0]


def test_a_w3c_header_holds_for_a_joined_or_reversed_file(clean, tmp_path):
    lines = rendered(REQUESTS, "cloudfront").splitlines(keepends=True)
    header, rows = [line for line in lines if line[:1] == b"#"], [line for line in lines if line[:1] != b"#"]
    for order in (rows[::-1], rows[::2] + rows[1::2]):
        (tmp_path / "a.log").write_bytes(b"".join(header + order))
        assert replayed(tmp_path / "a.log")["sessions"] == clean["sessions"]


@pytest.mark.parametrize(
    ("form", "order"), [("combined", range(11, -1, -1)), ("cloudfront", [3, 9, 0, 11, 5, 1, 8, 2, 10, 4, 7, 6])]
)
def test_joined_files_that_each_hold_five_minutes(form, order, clean, tmp_path):
    """As when each hour has several files, whose names are in no order."""
    files = [[] for _ in range(4 * 24 * 12)]
    for request in REQUESTS:
        hour, second = divmod(request.time - REQUESTS[0].time, 3600)
        files[12 * hour + order[second // 300]].append(request)
    (log := tmp_path / "a.log").write_bytes(b"".join(rendered(file, form) for file in files if file))
    assert replayed(log)["sessions"] == clean["sessions"]


def test_a_few_sparse_lines_of_two_servers(tmp_path):
    first = [view(n * DAY // 4, client=f"192.0.2.{n}") for n in range(5)]
    second = [request._replace(time=request.time + 40, url="/b") for request in first]
    assert totals(replayed(write(tmp_path / "a.log", first + second))) == (10, 10, 5)


def test_parse_shows_the_lines_of_an_archive_and_braces_in_strings():
    assert len(parsed(FORMS["zip"])) == len(LINES)
    objects = [json.loads(rendered([view(0, url)], "caddy")) for url in ("/a}b", '/c"{d', "/e\\")]
    assert [row["url"] for row in parsed(json.dumps(objects, indent=1))] == ["/a}b", '/c"{d', "/e\\"]


def test_a_wrapper_is_taken_off_wherever_blocks_end_and_an_entry_is_none():
    text = b'{"Records": [{"a": 1}, {"data": [{"b": 2}]}]}\n{"Records": [{"c": 3}]}'
    lines = reshaping.entries_of_document((bytes([byte]) for byte in text), text)
    assert b"".join(lines) == b'{"a":1}\n{"data":[{"b":2}]}\n{"c":3}\n'
    assert not reshaping.is_json_document(b'{"events": [{"a": 1}], "status": 200}\n' * 2)
    assert reshaping.message_column(b"time,user_id,url,message\n2025-03-31 10:00:00,7,/a,hello\n") is None


def text_of(path):
    with closing(Reader(str(path))) as reader:
        return bytes(reader.peek(2 * len(TEXT), last_line=True)), reader.damage


@pytest.mark.parametrize(
    ("compress", "decompressor"),
    [
        (gzip.compress, lambda: zlib.decompressobj(31)),
        (lambda text: bz2.compress(text, 1), bz2.BZ2Decompressor),
        (lambda text: lzma.compress(text, preset=0), lzma.LZMADecompressor),
        (zstd.compress, zstd.ZstdDecompressor),
    ],
    ids=["gz", "bz2", "xz", "zst"],
)
def test_a_truncated_or_padded_archive_gives_every_line_that_can_be_decoded(compress, decompressor, tmp_path):
    packed, rng = compress(TEXT), random.Random(1)
    for size in [*rng.sample(range(len(packed)), 4), len(packed) - 3]:
        (tmp_path / "a").write_bytes(packed[:size])
        decoded = decompressor().decompress(packed[:size])
        text, damage = text_of(tmp_path / "a")
        assert damage and TEXT.startswith(text) and len(text) >= decoded.rfind(b"\n") + 1
    for padding in (bytes(5000), b"<html>oops</html>"):
        (tmp_path / "a").write_bytes(packed + padding)
        assert text_of(tmp_path / "a")[0] == TEXT


def test_a_truncated_tar_gives_its_start_and_says_so(tmp_path):
    archive = tarred({"a.log": TEXT})
    packed = gzip.compress(archive)[:20_000]
    (tmp_path / "a.tgz").write_bytes(packed)
    result = replayed(tmp_path / "a.tgz")
    assert result["lines"]["read"] == zlib.decompressobj(31).decompress(packed).count(b"\n")
    assert "a.tgz is truncated" in result["warnings"][0]


@contextmanager
def web_server(content, failures):
    """Serves ranges of one file, and answers 503 to so many requests for any but its start."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.answer(200, content)

        def do_GET(self):
            nonlocal failures
            start, _, last = self.headers.get("Range", f"bytes=0-{len(content)}")[6:].partition("-")
            failures -= int(start) > 0
            failed = int(start) > 0 and failures >= 0
            body = b"" if failed else content[int(start) : int(last) + 1]
            self.answer(503 if failed else 206 if "Range" in self.headers else 200, body)
            self.wfile.write(body)

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def log_message(self, *_words):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/a.log.gz"
        server.shutdown()


def test_a_server_that_fails_midway_is_asked_again_and_is_never_taken_for_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "_PAUSES", (0, 0))
    content = gzip.compress(SERVERS[0] + b"\n" * 7_000_000, 0)  # more than the driver fetches at once
    with web_server(content, failures=2) as url:
        result = replayed(url)
    assert result["lines"]["read"] == SERVERS[0].count(b"\n") and not result["warnings"]
    with web_server(content, failures=99) as url, pytest.raises(streamgen.StreamgenError, match=r"Cannot read.*503"):
        replayed(url, tmp_path / "state")
    assert not list((tmp_path / "state").glob("*.msgpack"))


@pytest.mark.parametrize("is_read_to_its_end", [True, False])
def test_a_long_archive_is_unpacked_by_a_thread_that_ends_with_its_reader(is_read_to_its_end, tmp_path):
    text = b"".join(b"%d %s\n" % (number, b"x" * 200) for number in range(100_000))
    (log := tmp_path / "a.gz").write_bytes(gzip.compress(text, 1)[:-8])  # without its checksum
    before, read = set(threading.enumerate()), bytearray()
    with closing(Reader(str(log))) as reader:
        while len(block := reader.peek(1 << 20)) and (is_read_to_its_end or len(read) < 2 << 20):
            read += block
            reader.consume(len(block))
        assert (read == text and reader.damage) if is_read_to_its_end else set(threading.enumerate()) - before
    eventually(lambda: set(threading.enumerate()) <= before)


def test_many_archives_that_are_read_at_once_share_two_threads(tmp_path):
    (log := tmp_path / "a.gz").write_bytes(gzip.compress(b"a line\n" * 3_000_000, 1))
    before = set(threading.enumerate())
    with ExitStack() as stack:
        for reader in [stack.enter_context(closing(Reader(str(log)))) for _ in range(6)] * 4:
            reader.consume(len(reader.peek(1 << 20)))
        assert 0 < len(set(threading.enumerate()) - before) <= 2

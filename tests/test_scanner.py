"""The kernels that read text, each against a plain reference, with bounds checked."""

import ipaddress
import json
import re
from datetime import UTC, datetime, timedelta, timezone

import apachelogs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from is_bot import Bots

from replay_logs.formats import FORMATS, rendered
from streamgen.compiled import kernel
from streamgen.parsing.addresses import PRIVATE_NETWORKS
from streamgen.parsing.agents import is_declared_robot
from streamgen.parsing.dialect import Dialect
from streamgen.parsing.fields import NULLS
from streamgen.parsing.layouts import padded
from streamgen.parsing.lines import Workspace
from streamgen.parsing.parser import Parser
from streamgen.records import flags
from streamgen.records.hits import END_OF_TIME, NO_TIME
from streamgen.searching import find, find_far, text_key
from streamgen.sessions.dating import END
from streamgen.settings import Settings
from streamgen.text import iso
from tests.support import AGENT, parsed, replayed, view

LISTED = Bots()
TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=2, max_size=60)
TEXT = TEXT.filter(lambda text: text not in NULLS)  # those are blanks
ADDRESSES = st.ip_addresses().filter(lambda a: not getattr(a, "ipv4_mapped", None)) | st.sampled_from(
    PRIVATE_NETWORKS
).flatmap(lambda n: st.ip_addresses(network=n))
MOMENTS = st.datetimes(datetime(1991, 1, 1), datetime(2199, 1, 1))


def line(client="192.0.2.1", time="10/Mar/2025:12:00:00 +0000", target="/a", agent=AGENT, rest=""):
    return f'{client} - - [{time}] "GET {target} HTTP/1.1" 200 5 "-" "{agent}"{rest}'


@kernel
def _search(text, end):
    return find(text, 0, end, 1, 2)


def test_bounds_are_checked_here_even_in_the_vector_search():
    assert _search(padded(bytes(70) + b"\2"), 99) == 70
    with pytest.raises(IndexError):
        _search(np.zeros(40, np.uint8), 40)


@kernel
def _both_searches(text, start, end):
    return find(text, start, end, 1, 2), find_far(text, start, end, 1, 2)


@given(st.integers(0, 300), st.integers(0, 300), st.integers(0, 300))
def test_a_search_stops_at_the_byte_or_at_the_end(start, length, place):
    text = padded(bytes(place) + b"\1" + bytes(600))
    wanted = place if start <= place < start + length else start + length
    assert _both_searches(text, start, start + length) == (wanted, wanted)


@kernel
def _keys(text, size, keys):
    for row in range(len(keys)):
        keys[row] = text_key(text, row * size, (row + 1) * size, 0)


@pytest.mark.parametrize(("size", "apart"), [(6, 1), (24, 4), (48, 8), (128, 16), (300, 50), (768, 128)])
def test_texts_that_differ_in_a_few_digits_have_different_keys(size, apart):
    texts, keys = np.full((min(10**6, 10**8 // size), size), ord("/"), np.uint8), np.empty(10**6, np.int64)
    for place in range(6):
        texts[:, place * apart] = ord("0") + np.arange(len(texts)) // 10**place % 10
    _keys(padded(texts.tobytes()), size, keys[: len(texts)])
    assert len(np.unique(keys[: len(texts)])) == len(texts)


@pytest.mark.parametrize("oddity", [b"", b"\0\0", b"\r", b"\n\n", b"x" * 200_000])
def test_a_chunk_that_is_read_where_it_lies_is_not_changed_and_loses_no_line(oddity):
    original = b"".join(b"line %d%s\n" % (number, oddity * (number % 9000 == 7)) for number in range(20_000))
    chunk = bytearray(original)
    lines = Workspace().load(memoryview(chunk), more_follows=True)
    read = [lines.raw(row) for row in range(len(lines))]
    lines.writable_text()[:9] = 0
    assert chunk == original
    assert 0 < lines.size <= len(chunk)
    assert read == [text for text in original[: lines.size].replace(b"\0", b"").splitlines() if text]


@given(st.lists(st.sampled_from([b"\n", b"\r", b"\0", b" ", b"\t", b"ab", b"x" * 31])).map(b"".join))
def test_lines_are_split_as_python_splits_them(text):
    lines = Workspace(256).load(text)
    plain = [part.replace(b"\0", b"").rstrip(b"\r \t").lstrip(b" \t") for part in text.split(b"\n")]
    assert [lines.raw(row) for row in range(len(lines))] == list(filter(None, plain))


@given(
    MOMENTS,
    st.integers(-47, 56),
    st.sampled_from(["%d/%b/%Y:%H:%M:%S %z", "%Y-%m-%dT%H:%M:%S.%f%z", "iso", "s", "ms", "ns"]),
)
def test_times_are_read_as_datetime_reads_them(moment, quarters, shape):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=15 * quarters)))
    whole = int(moment.replace(microsecond=0).timestamp())
    text = {
        "iso": moment.isoformat(),
        "s": f"{whole}.25",
        "ms": f"{whole}250",
        "ns": f"{whole}250000000",
    }.get(shape)
    assert parsed(line(time=text or moment.strftime(shape)))[0]["time"] == iso(whole)


@pytest.mark.parametrize(
    "time",
    [
        "29/Feb/2025:12:00:00 +0000",
        "10/Foo/2025:12:00:00 +0000",
        "10/Mar/2025:24:00:00 +0000",
        "2025-13-01T00:00:00Z",
        "",
        "10/Mar",
    ],
)
def test_a_time_that_does_not_exist_is_malformed(time):
    assert parsed(line(time=time))[0]["skipped"] == "malformed"


@pytest.mark.parametrize("name", sorted(FORMATS))
def test_no_format_looks_before_the_start_of_a_first_line_that_is_too_long(name):
    rows = parsed(b"x" * 2_000_000 + b"\n" + rendered([view(0, "/a")], name))
    assert "skipped" in rows[0]
    assert rows[-1]["url"].endswith("/a")


def test_an_address_that_ends_in_colons_is_no_unix_socket():
    assert parsed(line(client="2001:db8:1::", rest=' "198.51.100.7"'))[0]["client"] == "2001:db8:1::"
    assert parsed(line(client="unix:", rest=' "198.51.100.7"'))[0]["client"] == "198.51.100.7"


@given(ADDRESSES, st.lists(ADDRESSES, max_size=4))
def test_the_client_is_the_rightmost_hop_that_is_not_trusted(peer, hops):
    networks = [ipaddress.ip_network(network) for network in (*PRIVATE_NETWORKS, "128.0.0.0/2", "2000::/4")]
    chain = [*hops, peer]
    untrusted = [hop for hop in chain if not any(hop in network for network in networks)]
    text = line(client=peer, rest=f' "{", ".join(map(str, hops)) or "-"}"')
    row = parsed(text, trusted_proxy=["128.0.0.0/2", "2000::/4"])[0]
    assert row["client"] == str(untrusted[-1] if untrusted else chain[0])


@given(TEXT, st.integers(100, 599))
def test_apache_lines_are_read_as_apachelogs_reads_them(agent, status):
    escaped = "".join(
        "\\" + chr(b) if chr(b) in '"\\' else chr(b) if b < 127 else f"\\x{b:02x}" for b in agent.encode()
    )
    text = line(agent=escaped, target="/x?y=1").replace(" 200 ", f" {status} ")
    theirs, ours = apachelogs.parse(apachelogs.COMBINED, text, encoding="utf-8"), parsed(text)[0]
    assert (ours["agent"], ours["status"], ours["client"]) == (
        theirs.headers_in["User-Agent"],
        theirs.final_status,
        theirs.remote_host,
    )
    assert f"{ours['method']} {ours['url']} HTTP/1.1" == theirs.request_line
    assert datetime.fromisoformat(ours["time"]) == theirs.request_time.astimezone(UTC)


JSON_VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["status", "uri", "x"]), inner),
    max_leaves=8,
)


@given(TEXT, JSON_VALUES, st.booleans(), st.booleans(), st.randoms())
def test_json_is_read_as_the_json_module_reads_it(agent, other, ascii_only, in_docker, rng):
    agent += " x"  # one without spaces may be taken for an encoded one, as CloudFront's are
    items = [
        ("time", "2025-03-10T12:00:00Z"),
        ("ip", "192.0.2.1"),
        ("uri", "/a"),
        ("status", 201),
        ("agent", agent),
        ("extra", other),
    ]
    rng.shuffle(items)
    text = json.dumps(dict(items), ensure_ascii=ascii_only)
    row = parsed(json.dumps({"log": text + "\n"}, ensure_ascii=False) if in_docker else text)[0]
    assert (row["agent"], row["url"], row["status"], row["client"]) == (agent, "/a", 201, "192.0.2.1")


@st.composite
def damaged_logs(draw):
    text = bytearray(rendered([view(n * 9, f"/p/{n}?id=3") for n in range(3)], draw(st.sampled_from(sorted(FORMATS)))))
    for _ in range(draw(st.integers(1, 6))):
        at = draw(st.integers(0, len(text)))
        text[at : at + draw(st.integers(0, 40))] = draw(
            st.binary(max_size=4) | st.sampled_from([bytes([b]) for b in b'"\\[]{}:, \n\0%#'])
        )
    return bytes(text)


@given(text=damaged_logs() | st.binary(max_size=300))
def test_any_bytes_give_one_outcome_a_line(tmp_path_factory, text):
    text = rendered([view(0)]) + text
    (log := tmp_path_factory.getbasetemp() / "damaged.log").write_bytes(text)
    lines = replayed(log)["lines"]
    expected = sum(
        bool(part.replace(b"\0", b"").removeprefix(b"\xef\xbb\xbf").strip(b" \t\r")) for part in text.split(b"\n")
    )
    assert lines["read"] == lines["pages"] + sum(lines["skipped"].values()) == expected == len(parsed(text))


@given(
    st.lists(
        st.sampled_from(sorted(LISTED.patterns)).map(lambda pattern: re.sub(r"\\b|\(\?<?!.*?\)|[\\^$]", "", pattern))
        | st.sampled_from([AGENT, "CUBOT", " ", "; x;", "Google"]),
        min_size=1,
        max_size=2,
    ).map(" ".join)
)
@settings(max_examples=1500)
def test_agents_are_judged_as_is_bot_judges_them(agent):
    assert is_declared_robot(agent) == LISTED.is_bot(agent)


@pytest.mark.parametrize("app", ["NewsBreak/24.3.0", "SmartNews/24.1.10", "NewsArticle/9.5.8", "WebAppManager"])
def test_a_browser_inside_an_app_is_no_robot_but_that_apps_crawler_is(app):
    browser = (
        "Mozilla/5.0 (Linux; Android 13; wv) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Safari/537.36"
    )
    assert not is_declared_robot(f"{browser} {app}")
    assert is_declared_robot(app) and is_declared_robot(f"{browser} {app} (+https://app.example/bot)")


@pytest.mark.parametrize("order", [1, -1])
def test_a_referrer_shows_the_same_whichever_of_its_kin_came_first(order):
    shown = {
        "https://example.org/": 0,
        "https://example.org/?q=roses": flags.FOLLOWS_LINKS,
        "https://example.org/a": flags.FOLLOWS_LINKS,
        "https://example.org": flags.FORGED_REFERRER,
        "https://example.org?q=roses": flags.FOLLOWS_LINKS,
        "android-app://org.example": 0,
    }
    referrers, parser = list(shown)[::order], Parser(Settings(), 1)
    chunk = parser.parse(rendered([view(0, referrer=url) for url in referrers]), Dialect(), NO_TIME, END, END_OF_TIME)
    found = parser.batch(chunk, chunk.runs[0]).hits.flags & (flags.FOLLOWS_LINKS | flags.FORGED_REFERRER)
    assert dict(zip(referrers, found.tolist(), strict=True)) == shown

"""Whose address and agent a line has, when proxies stand between."""

import json

import pytest

from streamgen.parsing.recognition import Dialect
from tests.reading import roles
from tests.scenes import in_order, people
from tests.support import AGENT, parsed, replayed, view, write

VISITORS = [f"192.0.2.{n}" for n in range(1, 9)]


def line(peer, chain, agent=AGENT):
    return f'{peer} - - [10/Mar/2025:12:00:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "{agent}" "{chain}"\n'


def entry(peer, chain, named):
    headers = {"http_x_forwarded_for": chain, "http_cf_connecting_ip": named}
    return json.dumps({"msec": 1741608000, "remote_addr": peer, "uri": "/a", "status": 200} | headers) + "\n"


def clients(lines, dialect=None, **settings):
    return [row["client"] for row in roles("".join(lines), dialect, **settings)]


@pytest.mark.parametrize("hops", ["203.0.113.10", "203.0.113.10:443, 10.0.0.1", "198.51.100.1,203.0.113.10"])
def test_a_hop_that_is_the_same_for_everyone_is_a_proxy_also_after_a_restart(hops):
    dialect = Dialect()
    assert clients([line("10.0.0.2", f"{visitor}, {hops}") for visitor in VISITORS], dialect) == VISITORS
    assert "proxy" in dialect.notes[0] and "203.0.113" not in dialect.directive
    assert clients([line("10.0.0.2", f"192.0.2.99, 192.0.2.1, {hops}")], Dialect(dialect.directive)) == ["192.0.2.1"]


def test_a_visitor_who_makes_up_chains_is_no_proxy():
    forged = [line("10.0.0.2", f"198.51.100.{n}, 203.0.113.66") for n in range(200)]
    honest, dialect = [line("10.0.0.2", visitor) for visitor in VISITORS], Dialect()
    assert clients(honest, dialect) == VISITORS
    assert set(clients(forged, dialect)) == {"203.0.113.66"}
    dialect = Dialect()
    clients(forged[:4], dialect)  # alone in the log, it looks like one
    clients(honest, dialect)
    assert set(clients(forged, dialect)) == {"203.0.113.66"} and "#Proxy" not in dialect.directive


@pytest.mark.parametrize("peers", [["203.0.113.66"], ["203.0.113.66", "198.51.100.7", "2001:db8::1"]])
def test_peers_that_are_not_trusted_are_never_believed_and_are_pointed_out(peers, tmp_path):
    lines = [line(peer, visitor) for peer in peers for visitor in VISITORS * 4]
    assert set(clients(lines)) == set(peers)
    (log := tmp_path / "a.log").write_text("".join([line("127.0.0.1", "-"), *lines]))
    assert "--trusted-proxy" in replayed(log)["warnings"][0]
    assert not replayed(log, trusted_proxy=peers)["warnings"]


@pytest.mark.parametrize("spelled", ["{}:50312", "for={};proto=https", "::ffff:{}"])
def test_a_chain_is_read_in_all_its_spellings_to_tell_whether_the_peer_is_a_proxy(spelled, tmp_path):
    hidden = [line("203.0.113.66", spelled.format(visitor)) for visitor in VISITORS * 4]
    found = [line(visitor, spelled.format(visitor)) for visitor in VISITORS * 4]
    (log := tmp_path / "a.log").write_text("".join(hidden))
    assert "--trusted-proxy" in replayed(log)["warnings"][0]
    log.write_text("".join(found))
    assert not replayed(log)["warnings"]


def test_a_proxy_that_was_put_in_front_lately_is_pointed_out(tmp_path):
    lines = [line(visitor, "-") for visitor in VISITORS * 50] + [line("10.0.0.2", "-")] * 100
    (log := tmp_path / "a.log").write_text("".join(lines))
    assert "X-Forwarded-For" in replayed(log)["warnings"][0]


def test_a_server_that_has_found_the_visitor_itself_gets_no_warning(tmp_path):
    lines = [line("192.0.2.0", f"198.51.100.7, {visitor}, 203.0.113.66") for visitor in VISITORS * 4]
    (log := tmp_path / "a.log").write_text("".join(lines))
    assert not replayed(log)["warnings"]


def test_a_stream_that_has_each_request_from_the_proxy_and_from_the_app_is_pointed_out(tmp_path):
    requests = people(1, 1, 200)
    of_app = [request._replace(client="172.18.0.2", time=request.time + n % 2) for n, request in enumerate(requests)]
    assert "twice" in str(replayed(write(tmp_path / "a.log", in_order(requests, of_app)))["warnings"])
    preloading = [view(n // 2, f"/page-{n // 2}", agent=f"{AGENT} {n % 2}") for n in range(300)]
    assert not replayed(write(tmp_path / "b.log", preloading))["warnings"]


@pytest.mark.parametrize(
    ("peer", "client"), [("10.0.0.2", "192.0.2.1"), ("162.158.4.4", "192.0.2.1"), ("203.0.113.66", "203.0.113.66")]
)
def test_cloudflares_header_outranks_the_chain_from_a_proxy(peer, client):
    assert clients([entry(peer, "192.0.2.1, 198.51.100.3", "192.0.2.1")]) == [client]


def test_cloudflares_header_is_not_believed_where_others_come_without_it():
    dialect, forged = Dialect(), entry("10.0.0.2", "203.0.113.66", "198.51.100.9")
    assert clients([*(entry("10.0.0.2", visitor, "") for visitor in VISITORS), forged], dialect)[-1] == "203.0.113.66"
    assert clients([forged], Dialect(dialect.directive)) == ["203.0.113.66"]


def test_a_worked_out_format_does_not_believe_a_visitor_who_comes_past_the_proxy():
    shape, dialect = "2025-03-10T12:00:00Z\t{}\t{}\tGET\t/a\t200\n", Dialect()
    assert clients([shape.format(visitor, "10.0.0.2") for visitor in VISITORS], dialect) == VISITORS
    assert clients([shape.format("192.0.2.1", "203.0.113.66")], dialect) == ["203.0.113.66"]


@pytest.mark.parametrize(
    ("peer", "chain"),
    [("162.158.4.4", "{}"), ("162.158.4.4", "198.51.100.9, {}"), ("10.0.0.2", "198.51.100.9, {}, 172.70.1.1")],
)
def test_the_hop_that_cloudflare_added_is_believed(peer, chain):
    assert clients([line(peer, chain.format(visitor)) for visitor in VISITORS]) == VISITORS
    worker = "2a06:98c0:3600::103"  # anyone's script on Cloudflare, which can send any chain
    assert clients([line(peer, chain.format(worker))]) == [worker]


@pytest.mark.parametrize(
    "chain",
    [
        "for={};host=a.example:443;proto=https",
        "proto=https; For={}",
        r"for=198.51.100.9, for=\x22{}:4711\x22;by=10.0.0.1, for=10.0.0.7",
        "for={}, for=203.0.113.10",
    ],
)
def test_the_standard_forwarded_header_is_read(chain):
    assert clients([line("10.0.0.2", chain.format(visitor)) for visitor in VISITORS]) == VISITORS
    assert clients([line("10.0.0.2", r"for=\"[2001:db8::1]:4711\"")]) == ["2001:db8::1"]
    assert clients([line("10.0.0.2", "for=192.0.2.1, for=_hidden")]) == ["10.0.0.2"]


def test_a_gateways_port_does_not_end_the_chain():
    assert clients([line("10.0.0.2", "192.0.2.1:40000, 10.0.0.8:50000")]) == ["192.0.2.1"]


def test_cloudfronts_own_name_is_no_agent():
    row = parsed(line("10.0.0.2", "192.0.2.1", "Amazon CloudFront"))[0]
    assert (row["agent"], row["page"]) == (None, "/a")


def test_a_part_over_255_makes_no_address():
    """It would carry over into the part before it, and give a trusted 127.0.0.1."""
    assert parsed(line("126.256.0.1", "192.0.2.9"))[0]["client"] == "126.256.0.1"

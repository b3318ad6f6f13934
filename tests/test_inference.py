"""Formats that nobody named are worked out from their lines."""

import json
import random
import shlex

import pytest

import streamgen
from replay_logs.formats import rendered
from streamgen.parsing.recognition import Dialect
from tests.reading import requests, roles
from tests.shapes import REQUESTS, SHAPES, filled, logged, wanted
from tests.support import AGENT, asked, parsed, replayed, totals, view

COMBINED = '<ip> - - [<clf>] "<request>" <status> <size> "<ref>" "<agent>"'


def text_of(shape, some=REQUESTS):
    return "\n".join(logged(shape, some)) + "\n"


def worked_out(dialect):
    """The strings that the names offer for --log-format, as a shell would pass them."""
    return [shlex.split(name)[3] for name in dialect.forms.values() if name.startswith("worked out as ")]


def check(shape, some=REQUESTS):
    """It is read with no flags, then by the string that it is named after, and from mid-file on by the directive."""
    dialect, text, truth = Dialect(), text_of(shape, some), wanted(shape, some)
    assert requests(text, dialect) == truth, shape
    assert len(list(filter(None, dialect.forms.values()))) == 1, shape
    for log_format in worked_out(dialect):
        assert requests(text, log_format=log_format) == truth, shape
    assert requests(filled(shape, some[2]), Dialect(dialect.directive)) == truth[2:3], shape
    for request in some:
        assert all(value not in dialect.directive for value in (request.client, request.agent, "roses", "garden"))


@pytest.mark.parametrize("name", SHAPES)
def test_real_servers_shapes(name):
    check(SHAPES[name])


@pytest.mark.parametrize("name", SHAPES)
def test_a_live_log_is_read_from_its_first_line_and_better_as_lines_come(name):
    dialect, truth = Dialect(), wanted(SHAPES[name])
    read = [request for line in logged(SHAPES[name]) for request in requests(line, dialect)]
    assert [request for request, _ in read] == [request for request, _ in truth]
    assert read[2:] == truth[2:]  # two lines may not yet show which host is the site's


@pytest.mark.parametrize("prefix", ["access.log.1:", "/srv/www/x.gz:", "logs/ssl_log:12:"])
@pytest.mark.parametrize("shape", [COMBINED, "<host>:443 " + COMBINED, "<ip> <iso> <status> <method> <url>"])
def test_what_grep_puts_before_a_line_is_left_out(prefix, shape):
    assert requests(text_of(prefix + shape)) == wanted(shape)


@pytest.mark.parametrize("start", ["", "web-1  | ", "[pod/web-7d9/nginx] "])
@pytest.mark.parametrize("stamp", ["", "2025-03-10T09:00:00.123456789Z "])
@pytest.mark.parametrize("shape", [COMBINED, "<host>:443 " + COMBINED])
def test_what_docker_and_kubectl_put_before_a_line_is_left_out(start, stamp, shape):
    assert requests(text_of(start + stamp + shape)) == wanted(shape)
    assert roles(text_of(start + stamp + shape)) == roles(text_of(shape))


@pytest.mark.parametrize(
    "stamp",
    ["@400000006b41<id>", "<s>.123456", "[77]", "2025-03-10_09:00:00.12345", "2025-03-10T09:00:00:", "2025-03-10 09:00:00", "Mar  9 09:00:00"],
)  # fmt: skip
def test_a_stamp_before_a_line_is_no_host(stamp):
    assert requests(text_of(f"{stamp} {COMBINED}")) == wanted(COMBINED)
    assert roles(text_of(f"{stamp} {COMBINED}")) == roles(text_of(COMBINED))


@pytest.mark.parametrize("request_id", ["<id>0a1b", "<id>-0A1B-<id>", "Z8x@<id>AAAAQw"])
def test_a_requests_id_before_a_line_is_no_host(request_id, tmp_path):
    (log := tmp_path / "a.log").write_text(text_of(f"{request_id} {COMBINED}"))
    (plain := tmp_path / "plain.log").write_text(text_of(COMBINED))
    assert all(replayed(log)[key] == replayed(plain)[key] for key in ("site", "sessions", "pages"))


def test_lines_that_jq_has_left_in_quotes():
    assert requests("\n".join(map(json.dumps, logged(COMBINED)))) == wanted(COMBINED)


@pytest.mark.parametrize("null", ["\\N", "NULL", "null", "NA", "None"])
def test_an_exports_null_is_blank(null):
    shape = "<ip>\t<iso>\t<method>\t<url>\t<status>\t<ref>\t<agent>"
    some = [*REQUESTS, REQUESTS[0]._replace(agent="-")]
    with_nulls = text_of(shape, some).replace("\t-", f"\t{null}")
    assert [row["agent"] for row in parsed(with_nulls)] == [*(request.agent for request in REQUESTS), None]
    assert requests(with_nulls)[:-1] == wanted(shape)


def test_two_lines_do_not_turn_a_known_url_into_the_referrer():
    def line(referrer, path):
        return f'192.0.2.1 [10/Mar/2025:09:00:00 +0000] 200 "{referrer}" "https://a.example{path}" "{AGENT}"\n'

    dialect = Dialect()
    roles(line("-", "/page"), dialect)
    assets = line("https://a.example/page", "/a.css") + line("https://a.example/page", "/b.js")
    assert roles(assets, Dialect(dialect.directive))[0]["url"].endswith("/a.css")


def test_a_query_is_known_by_its_tags_wherever_its_column_stands():
    queries = ["-", "utm_source=news", "-"] * 4
    text = "".join(f"2025-03-10T09:00:00Z\t192.0.2.1\tGET\t/a\t200\t{AGENT}\t{query}\n" for query in queries)
    assert roles(text)[1]["query"] == "utm_source=news"


def test_a_host_named_blog_is_no_file():
    assert {host for _, host in requests(text_of("blog.example:443 " + COMBINED))} == {"blog.example"}


def test_a_port_is_left_out_although_the_first_line_has_an_ipv6_address():
    shape, dialect, some = SHAPES["haproxy on both stacks"], Dialect(), REQUESTS[5:] + REQUESTS[:7]
    read = [request for line in logged(shape, some) for request, _ in requests(line, dialect)]
    assert [request.client for request in read] == [request.client for request in some]


@pytest.mark.parametrize("captured", ["", "{<agent>|<ref_>} "])
def test_haproxys_httpslog_names_the_host(captured):
    start = "<ip>:40112 [<%d/%b/%Y:%H:%M:%S>.250] web~ app/a1 0/0/1/9/10 <status> <size> - - ---- 1/1/0/0/0 0/0 "
    check(start + captured + '"<request>" 0/0000000000000000/0/0/0 <host>/TLSv1.3/TLS_AES_256_GCM_SHA384')


EXTRAS = ["<size>0", "<took>", "<id>", "-", "TLSv1.3", "HIT", "https", "10.0.0.9:8080", "web-1", "HTTP/2.0", "443"]
TIMES = [
    "<clf>",
    "<iso>",
    "<s>",
    "<s>250",
    "<%Y%m%d%H%M%S>",
    "<%Y-%m-%d %H:%M:%S>",
    "<%a %b %d %H:%M:%S %Y>",
    "<%d-%b-%Y %H:%M:%S +0000>",
]


def made_up(rng):
    """A format with its fields in any order, and some that mean nothing."""
    cells = [rng.choice(TIMES), "<status>"]
    cells += rng.choice([["<request>"], ["<method>", "<url>"]])
    cells += rng.choice([["<ip>"], ["<ip:port>"], ["10.0.0.2", "<ip>"], ["10.0.0.2", "<ip>, 10.0.0.1"]])
    cells += [cell for cell in ("<host>", "<ref>", "<agent>") if rng.random() < 0.75]
    cells += rng.sample(EXTRAS, rng.randint(0, 5))
    rng.shuffle(cells)
    style = rng.choice([" ", " ", " ", "\t", "|", ",", ";", " | ", "logfmt", "json", "nested"])
    keys = rng.sample([one + other for one in "abcdefg" for other in "xyz"], len(cells))
    if style in ("json", "nested"):
        entry = dict(zip(keys, cells, strict=True))
        return json.dumps(entry if style == "json" else {"x": {key: entry.pop(key) for key in keys[::2]}} | entry)

    def wrapped(cell):
        is_free_text = " " in cell or cell in ("<agent>", "<request>", "<clf>")
        if style == " " and cell in TIMES:
            return rng.choice(["{}", "[{}]", '"{}"']).format(cell)
        must = is_free_text and (style in (",", ";", "logfmt") or (style == " " and cell != "<agent>"))
        return f'"{cell}"' if must or rng.random() < (0.6 if is_free_text else 0.15) else cell

    if style == "logfmt":
        return " ".join(f"{key}={wrapped(cell)}" for key, cell in zip(keys, cells, strict=True))
    return style.join(map(wrapped, cells))


@pytest.mark.parametrize("seed", range(8))
def test_made_up_formats_are_read_back(seed):
    rng = random.Random(seed)
    for _ in range(25):
        check(made_up(rng))


@pytest.mark.parametrize(
    "shape",
    [
        '<%Y/%m/%d %H:%M:%S> [error] 404#404: *200 open() "/srv<path>" failed (2: No such file or directory), client: <ip>, server: <host>, request: "<request>", host: "<host>"',
        "[<%a %b %d %H:%M:%S>.120 2025] [core:error] [pid 404] [client <ip:port>] AH00128: File does not exist: /srv<path>",
        "<%b %d %H:%M:%S> web1 sshd[404]: Failed password for root from <ip> port 500 ssh2",
        "<iso> web1 sudo[200]: ann : TTY=pts/0 ; PWD=/home/ann ; COMMAND=/usr/bin/ping <ip>",
        "<iso> web1 postfix/smtp[7]: <id>: relay=mx.example[<ip>]:25, delay=0.4, status=sent (250 ok)",
        "At <iso> we asked <ip> for <url>, and it took 12 ms.",
        "visitor,time,page,referrer\n<id>,<iso>,<url>,<ref_>",
        "ip,time,page,price\n<ip>,<iso>,<url>,<size>",
        '{"time":"<iso>","ip":"<ip>","event":"page_view","page_location":"https://<host><url>","value":<size>}',
        '{"time":"<iso>","level":"info","msg":"saved","path":"/srv<path>","peer":"<ip>","bytes":200}',
    ],
)  # fmt: skip
def test_no_format_is_invented_for_what_is_no_access_log(shape):
    for some in (REQUESTS, REQUESTS[:1]):
        dialect = Dialect()
        assert not requests(text_of(shape, some), dialect) and not dialect.worked_out


def test_a_damaged_line_among_good_ones_gets_no_format_of_its_own():
    dialect, damaged = Dialect(), filled(COMBINED.replace("[<clf>]", "[<clf>] x"), REQUESTS[0])
    assert requests(text_of(COMBINED) + damaged, dialect) == wanted(COMBINED)
    assert list(dialect.forms.values()) == ["combined"] and not dialect.directive


@pytest.mark.parametrize(
    "sent",
    [
        {"referrer": "198.51.100.99"},
        {"agent": "198.51.100.99"},
        {"referrer": AGENT, "agent": "https://other.example/"},
        {"referrer": "other.example"},
        {"url": "http://other.example/"},
    ],
)
@pytest.mark.parametrize("peer", ["<ip>", "10.0.0.2"])
def test_what_one_visitor_sends_does_not_change_a_known_format(sent, peer):
    dialect, shape = Dialect(), COMBINED.replace("<ip>", peer)
    usual = [request._replace(referrer="-") for request in REQUESTS * 2]
    requests(text_of(shape, [*usual, REQUESTS[0]._replace(**sent)]), dialect)
    requests(text_of(shape, [REQUESTS[0]._replace(**sent)]), dialect)
    requests(text_of(shape.replace("- -", "- 198.51.100.99"), REQUESTS[:1]), dialect)
    assert list(dialect.forms.values()) == ["combined"]


def test_a_users_name_is_no_host():
    assert requests(text_of(COMBINED.replace("- -", "- ann.li"))) == wanted(COMBINED)


def test_a_field_that_is_added_to_a_running_log_is_read(tmp_path):
    dialect, longer = Dialect(), COMBINED + " <took> <host>"
    assert requests(text_of(COMBINED), dialect) == wanted(COMBINED)
    assert requests(text_of(longer), dialect) == wanted(longer)


def test_pairs_may_be_missing_or_in_another_order():
    one = 'at=<iso> ip=<ip> verb=<method> url=<url> status=<status> ref=<ref> ua="<agent>"'
    other = 'note="status=500 ip=192.0.2.99" ua="<agent>" status=<status> url=<url> verb=<method> ip=<ip> at=<iso>'
    dialect = Dialect()
    assert requests(text_of(one) + text_of(other, REQUESTS[:3]), dialect) == wanted(one) + wanted(other, REQUESTS[:3])
    assert len(dialect.worked_out) == 1


def test_worked_out_formats_have_the_fetch_headers_and_the_country():
    text = text_of(COMBINED + ' "-" <took> "empty" "prefetch" "text/html; charset=utf-8" NZ')
    details = {
        "destination": "empty",
        "purpose": "prefetch",
        "content_type": "text/html; charset=utf-8",
        "country": "NZ",
    }
    assert all(details.items() <= row.items() for row in roles(text))


def test_a_doubt_is_told_with_its_reason():
    dialect, shape = Dialect(), "<%m/%d/%Y %H:%M:%S> <ip> <method> <url> <status>"
    early = [request._replace(time=request.time - 10 * 86_400) for request in REQUESTS]  # the 4th of October
    assert requests(text_of(shape, early), dialect) == wanted(shape, early)
    assert "month first, as most servers" in dialect.notes[0]
    other_way = worked_out(dialect)[0].replace("month_first", "day_first")
    assert parsed(text_of(shape, early), log_format=other_way)[0]["time"] == "2025-04-10T09:00:00Z"
    dialect = Dialect()
    requests(text_of("<iso> <ip> <url> <status> 204"), dialect)
    assert "could be field 4 or field 5" in dialect.notes[0]


def test_an_export_is_carried_on_below_its_header_row_in_a_later_run(tmp_path):
    header, *rows = logged('When,Page,Visitor IP,Browser\n<iso>,<url>,<ip>,"<agent>"')
    (log := tmp_path / "export.csv").write_text("\n".join([header, *rows[:4], ""]))
    assert replayed(log, tmp_path / "state")["lines"]["skipped"]["header"] == 1
    log.write_text("\n".join([header, *rows, ""]))
    result = replayed(log, tmp_path / "state")
    assert totals(result)[:2] == (11, 7) and not result["lines"]["skipped"].get("malformed")


@pytest.mark.parametrize(
    "other",
    [
        'Ref,IP,When,Code,Verb,Page,Browser\n<ref_>,<ip>,<iso>,<status>,<method>,<url>,"<agent>"',
        'When,Verb,Page,IP,Code,Ref,Browser\n<iso>,<method>,<url>,<ip>,<status>,<ref_>,"<agent>"',
        'When, Verb, Page, IP, Code, Ref, Browser\n<iso>, <method>, <url>, <ip>, <status>, <ref_>,"<agent>"',
    ],
)
@pytest.mark.parametrize("times", [1, 30])
def test_exports_with_different_columns_may_be_joined(other, times):
    one, some = (
        'When,Verb,Page,IP,Code,Browser,Ref\n<iso>,<method>,<url>,<ip>,<status>,"<agent>",<ref_>',
        REQUESTS * times,
    )
    texts, truth = [text_of(one, some), text_of(other, some), text_of(one)], wanted(one, some) * 2 + wanted(one)
    assert requests("".join(texts)) == truth
    dialect = Dialect()
    assert [request for text in texts for request in requests(text, dialect)] == truth


def test_a_worked_out_format_gives_the_combined_formats_result_and_is_named(tmp_path):
    views = [view(40 * n, f"/p/{n % 7}", f"192.0.2.{n % 50}") for n in range(3000)]
    (tmp_path / "a.log").write_bytes(rendered(views))
    (tmp_path / "b.log").write_text(text_of("<status>\t<iso>\t<agent>\t<ip>\t<request>", views))
    result = asked("replay", tmp_path / "b.log")
    assert result["formats"] == [r"worked out as '$status\t$time\t$http_user_agent\t$remote_addr\t$request'"]
    assert totals(result) == totals(replayed(tmp_path / "a.log"))


def test_a_given_format_is_never_replaced(tmp_path):
    (tmp_path / "a.log").write_text(text_of("<iso> <ip> <method> <url> <status>"))
    with pytest.raises(streamgen.StreamgenError, match="No line could be read"):
        replayed(tmp_path / "a.log", log_format='$remote_addr [$time_local] "$request" $status')


def test_a_visitor_field_is_found_in_a_worked_out_format():
    text = text_of("at=<iso> ip=<ip> url=<url> status=<status> account=ann")
    assert {row["visitor"] for row in roles(text, visitor_field="account")} == {"ann"}

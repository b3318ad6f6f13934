"""The same traffic gives the same result however it was logged and saved."""

import gzip
import json
import resource

import pytest
from xopen import xopen

import streamgen
from replay_logs.formats import FORMATS, SITE, rendered
from replay_logs.generate import DAY, traffic
from tests.support import AGENT, STEADY, asked, command, parsed, replayed, totals, view, write

REQUESTS = [request for request in traffic(3, 1, 150, STEADY) if "Bot" not in request.agent]
TEXT = rendered(REQUESTS)
LINES = TEXT.splitlines(keepends=True)
ENTRY = f'[10/Mar/2025:12:00:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "{AGENT}"'


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return replayed(write(tmp_path_factory.mktemp("clean") / "a.log", REQUESTS))


def saved(folder, *contents):
    for number, content in enumerate(contents):
        (folder / f"access.log.{number}").write_bytes(content)
    return folder


@pytest.mark.parametrize("form", FORMATS)
def test_each_format_is_recognised_and_read_alike(form, clean, tmp_path):
    rows = [row for row in parsed(rendered(REQUESTS, form)) if row["skipped"] != "header"]
    keys = [
        "time",
        "client",
        "method",
        "status",
        "page",
        "skipped",
        *["agent"] * (form not in ("common", "haproxy")),
    ]
    assert [[row[key] for key in keys] for row in rows] == [[row[key] for key in keys] for row in parsed(TEXT)]
    result = replayed(write(tmp_path / "a.log", REQUESTS, form))
    assert totals(result)[1:] == totals(clean)[1:] and len(result["formats"]) == 1 and not result["warnings"]


def test_formats_are_named(tmp_path):
    names = {
        "common": "common",
        "docker": "combined in Docker json-file",
        "caddy": "Caddy JSON",
        "haproxy": "HAProxy in syslog",
    }
    for form, name in names.items():
        assert replayed(write(tmp_path / form, REQUESTS, form))["formats"] == [name]


def test_the_format_and_the_w3c_fields_can_change_within_a_file(clean, tmp_path):
    forms = ["combined", "iis", "cloudfront", "vhost", "caddy", "iis"]
    size = len(REQUESTS) // len(forms) + 1
    text = b"".join(rendered(REQUESTS[n * size : (n + 1) * size], form) for n, form in enumerate(forms))
    assert totals(replayed(saved(tmp_path, text)))[1:] == totals(clean)[1:]


@pytest.mark.parametrize("extension", ["gz", "bz2", "xz", "zst"])
def test_archives_are_known_by_their_content(extension, clean, tmp_path):
    with xopen(tmp_path / f"a.{extension}", "wb") as file:
        file.write(TEXT)
    assert totals(replayed((tmp_path / f"a.{extension}").rename(tmp_path / "a.log"))) == totals(clean)


def test_a_truncated_archive_gives_what_it_holds_and_the_whole_one_the_rest(clean, tmp_path):
    packed = gzip.compress(TEXT)
    (tmp_path / "a.gz").write_bytes(packed[: len(packed) // 2])
    part = replayed(tmp_path / "a.gz", tmp_path / "state")
    assert 0.3 * len(LINES) < part["lines"]["read"] < len(LINES) and "truncated" in part["warnings"][0]
    (tmp_path / "a.gz").write_bytes(packed)
    assert replayed(tmp_path / "a.gz", tmp_path / "state")["lines"] == clean["lines"]


@pytest.mark.parametrize(
    "contents",
    [
        [b"\xef\xbb\xbf" + TEXT.replace(b"\n", b" \r\n\r\n")],
        [TEXT.decode().encode("utf-16")],
        [rendered(REQUESTS, "iis").split(b"\n", 2)[2]],
        [TEXT[:-1]],
        [bytes(5_000_000) + TEXT[:9000] + bytes(3_000_000) + TEXT[9000:]],
        [b"".join(LINES[600:]), gzip.compress(b"".join(LINES[:600]))],
        [b"".join(LINES[n::3]) for n in range(3)],
        [TEXT, gzip.compress(TEXT), b"".join(LINES[:50]), b""],
        [b"".join(LINES[n : n + 5]) for n in range(0, len(LINES), 5)],
    ],
    ids=[
        "windows",
        "utf-16",
        "iis, no header",
        "no last newline",
        "holes",
        "newest first",
        "three servers",
        "copies",
        "many files",
    ],
)
def test_files_as_people_save_them(contents, clean, tmp_path):
    result = replayed(saved(tmp_path, *contents))
    assert (result["lines"], totals(result)) == (clean["lines"], totals(clean))


def test_standard_input_globs_and_a_file_that_is_no_log(clean, tmp_path):
    assert totals(json.loads(command("replay", "-", "--json", input=TEXT.decode()).stdout)) == totals(clean)
    result = asked("replay", saved(tmp_path, TEXT, b"2025/03/10 [error] oops\n") / "access.*")
    assert totals(result)[1:] == totals(clean)[1:] and "No line of" in result["warnings"][0]


def test_a_huge_line_is_skipped_without_being_held(clean, tmp_path):
    with open(tmp_path / "a.log", "wb") as file:
        file.writelines([*LINES[:300], *[b"x" * 2**20] * 700, b"\n", *LINES[300:]])
    cap = 650 * 2**20
    done = command(
        "replay",
        tmp_path / "a.log",
        "--json",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)),
    )
    (tmp_path / "a.log").unlink()
    assert json.loads(done.stdout)["lines"]["skipped"] == clean["lines"]["skipped"] | {"malformed": 1}


def test_the_line_limit_is_one_mebibyte():
    short = rendered([view(0, "/a?q=")]).strip()
    texts = [short.replace(b"q=", b"q=" + b"x" * (2**20 - len(short) + over)) + b"\n" for over in (0, 1)]
    assert [row["skipped"] for row in parsed(b"".join(texts))] == [None, "malformed"]


def test_very_short_lines_by_the_hundred_thousand(tmp_path):
    assert replayed(saved(tmp_path, b"x\n" * 200_000 + TEXT))["lines"]["read"] == 200_000 + len(LINES)


@pytest.mark.parametrize(
    ("log_format", "text"),
    [
        (r'LogFormat "%t %>s %v %h \"%r\" %D \"%{User-Agent}i\"" mine', f'[10/Mar/2025:12:00:00 +0000] 200 h.example 192.0.2.1 "GET /a HTTP/1.1" 9 "{AGENT}"'),
        (r"%{%Y-%m-%d %T}t.%{msec_frac}t %{%z}t\t%a\t%m\t%U%q\t%s\t%{User-agent}i", f"2025-03-10 13:00:00.123 +0100\t192.0.2.1\tGET\t/a?x=1\t200\t{AGENT}"),
        ("log_format m '$time_local $remote_addr '\n  '$status \"$request_method $request_uri $server_protocol\" ua=\"$http_user_agent\"';", f'10/Mar/2025:12:00:00 +0000 192.0.2.1 200 "GET /a HTTP/2.0" ua="{AGENT}"'),
        ("$msec|$http_x_forwarded_for|$remote_addr|$request|$status|$http_user_agent", f"1741608000.5|192.0.2.1, 10.0.0.3|10.0.0.2|GET /a HTTP/1.1|200|{AGENT}"),
        ("""log_format j escape=json '{"t":"$time_iso8601","who":"$remote_addr","r":"$request","s":$status,"ua":"$http_user_agent"}';""", json.dumps({"t": "2025-03-10T12:00:00+00:00", "who": "192.0.2.1", "r": "GET /a HTTP/1.1", "s": 200, "ua": AGENT})),
    ],
)  # fmt: skip
def test_a_pasted_log_format(log_format, text):
    row = parsed(text, log_format=log_format)[0]
    assert (row["time"], row["client"], row["page"], row["agent"]) == (
        "2025-03-10T12:00:00Z",
        "192.0.2.1",
        "/a",
        AGENT,
    )


@pytest.mark.parametrize(
    ("log_format", "cause"),
    [
        ("%h %r %>s", "time"),
        ("$remote_addr$status $request $msec", "nothing between"),
        ("%h %{%A}t %r %s", "%A"),
    ],
)
def test_a_log_format_that_cannot_work_is_refused(log_format, cause):
    with pytest.raises(streamgen.StreamgenError, match=cause):
        parsed("x", log_format=log_format)


def test_other_json_logs_are_mapped_by_settings_even_after_a_first_try(tmp_path):
    text = json.dumps({"at": 1741608000, "peer": {"addr": "c1f3"}, "http": {"path": "/a", "code": 200}}) + "\n"
    saved(tmp_path, TEXT, text.encode())
    before = replayed(tmp_path / "access.*", tmp_path / "state")["lines"]["pages"]
    keys = {"time": "at", "client": "peer.addr", "url": "http.path", "status": "http.code"}
    assert replayed(tmp_path / "access.*", tmp_path / "state", json_field=keys)["lines"]["pages"] == before + 1


@pytest.mark.parametrize(
    ("head", "hour"),
    [
        ("2025-03-31T12:00:01.5-05:00 lb haproxy[7]:", 17),
        ("<134>2025-03-31T12:00:01+02:00 lb haproxy[7]:", 10),
        ("2025-03-31T12:00:01+0200 lb haproxy[7]:", 10),
        ("<134>1 2025-03-31T12:00:01+02:00 lb haproxy 7 - -", 10),
        ("2025-03-31T14:00:01+02:00 lb haproxy[7]:", 12),
        ("2025-03-31T10:00:01.123456Z lb haproxy[7]:", 12),
        ("Mar 31 12:00:01 lb haproxy[7]:", 12),
    ],
)
def test_a_local_time_gets_the_offset_that_syslog_has_given_it(head, hour):
    entry = rendered([view(12 * 3600)], "haproxy").decode().partition(": ")[2].strip()
    assert parsed(f"{head} {entry}")[0]["time"] == f"2025-03-31T{hour}:00:00Z"
    assert parsed(f"{head} {entry}", timezone="America/Los_Angeles")[0]["time"] == "2025-03-31T19:00:00Z"


def test_the_timezone_is_for_times_without_one():
    def times(form):
        return parsed(rendered([view(12 * 3600)], form), timezone="Europe/Berlin")[-1]["time"]

    assert (times("haproxy"), times("iis"), times("combined")) == (
        "2025-03-31T10:00:00Z",
        *["2025-03-31T12:00:00Z"] * 2,
    )


@pytest.mark.parametrize(
    ("start", "end", "client"),
    [
        ("::ffff:192.0.2.1 - -", "", "192.0.2.1"),
        ("192.0.2.1:4711 - -", "", "192.0.2.1"),
        ("::ffff:192.0.2.1:4711 - -", "", "192.0.2.1"),
        ("2001:db8::5:40112 - -", "", "2001:db8::5"),
        ("2001:db8::5:4011 - -", "", "2001:db8::5:4011"),
        ("192.0.2.1 ident jo", "", "192.0.2.1"),
        ("192.0.2.1, 10.0.0.1 10.0.0.2 - -", "", "192.0.2.1"),
        ('h.example "192.0.2.7, 192.0.2.1" 10.0.0.2 - -', "", "192.0.2.1"),
        ("192.0.2.7, 192.0.2.1, 10.0.0.1 10.0.0.2 - -", "", "192.0.2.1"),
        ("unix: - -", ' "192.0.2.1"', "192.0.2.1"),
        ("10.0.0.2 - -", ' "192.0.2.1, unknown"', "10.0.0.2"),
        ("10.0.0.2 - -", ' "10.0.0.9:80"', "10.0.0.2"),
        ("100.64.0.1 - -", ' "192.0.2.1"', "100.64.0.1"),
    ],
)
def test_clients(start, end, client):
    assert parsed(f"{start} {ENTRY}{end}")[0]["client"] == client


@pytest.mark.parametrize("url", ["/a.css", "/a b", "/rose no.7", "/x/2", "/"])
@pytest.mark.parametrize(
    "protocol", ["HTTP/1.1", "HTTP/2", "HTTPS/1.1", "http/1.0", "SPDY/3", "1.1", "2", "h3", "-", ""]
)
def test_a_protocol_is_no_part_of_the_url_however_it_is_written(protocol, url):
    request = f"GET {url} {protocol}".strip()
    assert parsed(f'192.0.2.1 - - [10/Mar/2025:12:00:00 +0000] "{request}" 200 5')[0]["url"] == url


@pytest.mark.parametrize(
    ("line", "lack"),
    [
        ('INFO:     192.0.2.1:40112 - "GET /a HTTP/1.1" 200 OK', "no time)"),
        ('[10/Mar/2025 12:00:00] "GET /a HTTP/1.1" 200 742', "no address)"),
        ("GET /a 200 2.765 ms - 742", "no time and no address)"),
    ],
)
def test_a_log_that_cannot_be_read_is_told_what_its_requests_lack(line, lack, tmp_path):
    (log := tmp_path / "a.log").write_text(f"Starting the server\n{line}\n")
    with pytest.raises(streamgen.StreamgenError) as refusal:
        replayed(log)
    assert lack in str(refusal.value) and "192.0.2.1" not in str(refusal.value)


@pytest.mark.parametrize(
    ("agent", "referrer", "blank", "direct"),
    [
        ("-", "-", "user agent", None),
        ("-", f"{SITE}/a", "user agent", 1),
        (AGENT, "-", "referrer", 1),
        (AGENT, f"{SITE}/a", None, 1),
    ],
)
def test_headers_that_the_server_leaves_blank_are_pointed_out(agent, referrer, blank, direct, tmp_path):
    entries = [view(100 * n, "/a", f"192.0.2.{n}", agent=agent) for n in range(12)]
    clicks = [entry._replace(time=entry.time + 30, url="/b", referrer=referrer) for entry in entries]
    result = replayed(write(tmp_path / "a.log", sorted([*entries, *clicks, view(5, "/a", "192.0.2.99", agent=agent)])))
    assert result["segments"]["channel"].get("direct") == direct
    assert f"Every {blank} in the log is blank" in result["span"]["caution"] if blank else not result["span"]["caution"]


def test_assign_knows_from_the_state_that_a_server_which_blanks_agents_keeps_referrers(tmp_path):
    entries = [view(100 * n, "/a", f"192.0.2.{n}", agent="-") for n in range(12)]
    clicks = [entry._replace(time=entry.time + 30, url="/b", referrer=f"{SITE}/a") for entry in entries]
    streamgen.replay(write(tmp_path / "a.log", sorted([*entries, *clicks])), state=tmp_path / "state")
    later = write(tmp_path / "b.log", [view(9000, "/a", "192.0.2.99", agent="-")])
    assert [row["channel"] for row in streamgen.assign(later, state=tmp_path / "state")] == ["direct"]


@pytest.mark.parametrize(("client", "warned"), [("10.0.0.2", True), ("162.158.4.4", True), ("192.0.2.1", False)])
def test_a_proxy_in_place_of_the_visitors_is_pointed_out(client, warned, tmp_path):
    warnings = replayed(write(tmp_path / "a.log", [r._replace(client=client) for r in REQUESTS]))["warnings"]
    assert any("X-Forwarded-For" in warning for warning in warnings) == warned


@pytest.mark.parametrize(
    ("settings", "template"),
    [
        ({"visitor_field": "user"}, "{} - {} " + ENTRY),
        ({"visitor_field": "cookie:sid", "log_format": '$remote_addr "$http_cookie" [$time_local] "$request" $status'}, '{} "xsid=1; sid={}" ' + ENTRY),
        ({"visitor_field": "cookie:sid", "log_format": '%h %{sid}C %t "%r" %s'}, "{} {} " + ENTRY),
        ({"visitor_field": "account"}, '{{"ip":"{}","account":"{}","time":1741608000,"uri":"/a","status":200}}'),
    ],
)  # fmt: skip
def test_a_field_can_name_the_visitor_and_the_address_serves_without_it(settings, template, tmp_path):
    pairs = [
        ("192.0.2.1", "ann"),
        ("192.0.2.2", "ann"),
        ("192.0.2.3", "ann"),
        ("192.0.2.1", "bob"),
        ("192.0.2.8", "-"),
        ("192.0.2.9", "-"),
    ]
    text = "".join(template.format(*pair) + "\n" for pair in pairs)
    assert totals(replayed(saved(tmp_path, text.encode()), **settings)) == (6, 6, 4)


def test_filters(tmp_path):
    log = write(tmp_path / "a.log", [view(0, "/docs"), view(1, "/docs/a"), view(2, "/docs-old"), view(DAY, "/x.html")])

    def pages(**settings):
        return [row["page"] for row in parsed(log.read_bytes(), **settings) if row["page"]]

    assert pages(include="/docs") == ["/docs", "/docs/a"]
    assert pages(exclude=["/docs/", "*.html"]) == ["/docs-old"]
    assert pages(since="2025-04-01") == ["/x.html"]
    assert pages(until="2025-03-31T02:00:01", timezone="Europe/Berlin") == ["/docs"]
    assert pages(rewrite=r"^/docs(-old)?$ /manual") == ["/manual", "/docs/a", "/manual", "/x.html"]


def on_two_hosts(tmp_path):
    lines = (
        b"%s.garden.example:443 %s" % (b"ab"[int(r.client.split(".")[3]) % 2 :][:1], line)
        for r, line in zip(REQUESTS, LINES, strict=True)
    )
    return saved(tmp_path, b"".join(lines))


def test_the_hosts_of_a_site_stay_apart_and_queries_name_them(tmp_path):
    result = streamgen.replay(log := on_two_hosts(tmp_path))
    hosts = {page["url"].partition("/")[0] for profile in result.profiles() for page in profile["pages"]}
    assert hosts == {"a.garden.example", "b.garden.example"}
    one, same, other = (
        result.classify([f"{host}.garden.example/guides/vegetables"])["profile"] for host in ("a", "https://a", "b")
    )
    assert None is not one == same != other is not None
    alone = streamgen.replay(log, host="b.garden.example")
    assert all(page["url"].startswith("/") for p in alone.profiles() for page in p["pages"])
    assert alone.status()["lines"]["skipped"]["filter"] == next(log.iterdir()).read_bytes().count(
        b"a.garden.example:443"
    )


@pytest.mark.parametrize(
    ("log_format", "text"),
    [
        ('$remote_addr $msec "$request" $status $uri $realip_remote_addr', '192.0.2.1 1741608000 "GET /a HTTP/1.1" 200 /index.php 10.0.0.1'),
        ('%a %{c}a %{%Y-%m-%d}tT%{%T}t "%r" %s {x}', '192.0.2.1 10.0.0.1 2025-03-10T12:00:00 "GET /a HTTP/1.1" 200 {x}'),
        ('$remote_addr "$http_x_forwarded_for" "$http_x_real_ip" $msec $status $request_uri', '10.0.0.1 "192.0.2.1" "-" 1741608000 200 /a'),
        ("$remote_addr:$remote_port $upstream_addr $status $msec $scheme://$host$request_uri", "192.0.2.1:80 10.0.0.1:80, 10.0.0.2:80 200 1741608000 https://h.example/a"),
        ("log_format m # ours\n '$remote_addr $status $msec $host$request_uri';", "192.0.2.1 200 1741608000 h.example/a"),
        ('{"u":"$uri","q":{"u":"$request_uri","ip":"$remote_addr"},"t":"$msec","s":$status}', '{"u":"/index.php","q":{"u":"/a","ip":"192.0.2.1"},"t":"1741608000","s":200}'),
        ("", '{"time":1741608000,"ip":"192.0.2.1","request":"GET /a HTTP/1.1","uri":"/index.php","status":200}'),
    ],
)  # fmt: skip
def test_the_best_field_for_a_role_counts_and_odd_formats_work(log_format, text):
    row = parsed(text, log_format=log_format)[0]
    assert (row["time"], row["client"], row["page"]) == ("2025-03-10T12:00:00Z", "192.0.2.1", "/a")


def test_a_visitor_field_that_no_line_has_is_pointed_out(tmp_path):
    assert "--visitor-field" in replayed(saved(tmp_path, TEXT), visitor_field="user")["warnings"][0]


def test_scanners_strays_and_www_do_not_make_a_site_of_several_hosts(tmp_path):
    scans = [b"scan.invalid:80 " + rendered([view(0, f"/x{n}", status=404)]) for n in range(300)]
    lines = [(b"www." * (n % 3 == 0) + b"a.example:443 ") + line for n, line in enumerate(LINES)]
    result = streamgen.replay(saved(tmp_path, b"".join([*scans, *lines, b"other.example:80 " + rendered([view(DAY)])])))
    assert result.classify(["/shop/roses"])["label"] == "shop/roses" and result.recommend([])[0]["url"][0] == "/"


def test_patterns_can_name_any_host(tmp_path):
    log = on_two_hosts(tmp_path)
    for host in ("a.garden.example", "b.garden.example"):
        assert not streamgen.replay(log, subtree=f"{host}/").profiles()  # a host alone is its home page
        profiles = streamgen.replay(log, subtree=f"{host}/*").profiles()
        assert profiles and all(profile["pages"][0]["url"].startswith(host) for profile in profiles)

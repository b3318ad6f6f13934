import base64
import itertools
import random
import re
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from replay_logs.formats import rendered
from streamgen.errors import UsageError
from streamgen.pages import kinds
from streamgen.pages.hierarchy import Hierarchy
from streamgen.pages.masking import masked, masked_host, with_id_patterns
from streamgen.pages.naming import Namer
from streamgen.pages.patterns import refuse_dropped_keys
from streamgen.parsing.judging import _kind, _shape
from streamgen.settings import Settings
from streamgen.text import percent, printable, quoted_line
from tests.support import parsed, view


def read(url, **settings):
    return parsed(rendered([view(0, url)]), **settings)[0]


@pytest.mark.parametrize(
    ("url", "page"),
    [
        ("/", "/"),
        ("//a/./b/../c//", "/a/c"),
        ("/../..", "/"),
        ("/a/Index.HTML#top", "/a"),
        ("/%7Ejo/%C3%A4%2fb", "/~jo/ä%2Fb"),
        ("/latin%E4", "/latin%E4"),
        ("/a%1b[2J%0a", "/a%1B[2J%0A"),
        ("/(S(abc123))/cart;jsessionid=1F", "/cart"),
        ("http://[bad/a", "/a"),
        ("/a?utm_source=x&gclid=y&PHPSESSID=z", "/a"),
        ("/index.php?utm_medium=m&page=about", "/?page=about"),
        ("/product.php?sku=A12", "/product.php?sku=A12"),
        ("/cart.php?item=12", "/cart.php"),
        ("/shirts/linen?sku=A12", "/shirts/linen"),
        ("/?p=12", "/?p=12"),
        ("/index.php?view=article&Itemid=3&id=9&option=com_content", "/?option=com_content&view=article&id=9"),
        ("/blog?page=2", "/blog"),
        ("/?s=my+rash", "/?s={search}"),
        ("/index.php?s={search}&post_type=product", "/?post_type=product&s={search}"),
        (f"/index.php?s={'3f' * 16}", "/"),
        ("/roses?s=09", "/roses"),
        ("/?p=35&preview=true", "/?p=35&preview=true"),
        ("/blog/?p=123&preview=true", "/blog?p=123&preview=true"),
        ("/roses?preview=large", "/roses"),
        ("/?s=09", "/"),
        ("/?p=123&s=twitter", "/?p=123"),
        ("/doku.php?do=search&id=garden:beans&q=slugs", "/doku.php?do=search"),
        ("/doku.php?id=garden:beans&do=edit", "/doku.php?do=edit&id=garden:beans"),
        ("/news-and-press-releases?tag=roses", "/news-and-press-releases?tag=roses"),
        ("/?q=node/7", "/?q=node/7"),
        ("/drupal/?q=node/7", "/drupal?q=node/7"),
        ("/blog/?p=123", "/blog?p=123"),
        ("/shop/?p=2", "/shop"),
        ("/w/Index.php?oldid=3&title=Roses", "/w/index.php?title=Roses"),
        ("/cms/index.php?option=com_content&id=9", "/cms?option=com_content&id=9"),
        ("/search/index.php?title=my+illness", "/search"),
        ("/share/index.php?title=my+letter", "/share"),
        ("/forum/index.php?action=post;key=ab12", "/forum"),
        ("/women/tops.html?p=12", "/women/tops.html"),
        ("/login.php?/account/jo", "/login.php"),
        ("/jobs/?title=Gardener", "/jobs"),
        ("/picture.php?/123/category/4", "/picture.php/123/category/4"),
        ("/books?format=paperback", "/books"),
        ("/docs/next.js/", "/docs/next.js"),
        ("/docs/plugins/rss/", "/docs/plugins/rss"),
        ("/index.php/File:Map.png", "/index.php/File:Map.png"),
        ("/forum/index.php?threads/roses.12/&order=new", "/forum/threads/roses.12"),
        ("/?../../etc/passwd", "/"),
        ("/index.php?id_product=7&rewrite=x&controller=product", "/?controller=product&id_product=7"),
        ("/index.php?route=product/product&path=20_1&product_id=4", "/?route=product/product&product_id=4"),
        ("/index.php?route=product/category&path=20_1", "/?route=product/category&path=20_1"),
        ("/mod/forum/discuss.php?d=5", "/mod/forum/discuss.php?d=5"),
        ("/diary.php?d=5", "/diary.php"),
        ("/t/roses/1234/17", "/t/roses/1234"),
        ("/t/2025/03/17", "/t/2025/03/17"),
        ("/acme/web/src/branch/main/app.js", "/acme/web/src/branch/main/app.js"),
        ("/garden.git/tree/src/app.js", "/garden.git/tree/src/app.js"),
        ("/attachment/ticket/1/shot.png", "/attachment/ticket/1/shot.png"),
        ("/?q=my+illness", "/"),
        ("/" + "d/" * 40, "/d" * 32),
        ("/u/jo.doe%2Bx%40mail.example/orders", "/u/{email}/orders"),
        ("/?id=jo@mail.example", "/?id={email}"),
        ("/files/" + "0f" * 20 + ".pdf", "/files/{token}.pdf"),
        ("/s/Zk3xQ9pLm2Vb7RtYw4NcH8aJ", "/s/{token}"),
        ("/s/k3xq9plm2vb7rtyw4nch8ajd", "/s/{token}"),
        ("/a/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln", "/a/{token}"),
        ("/password-reset/123e4567-e89b-12d3-a456-426614174000", "/password-reset/{token}"),
        ("/whois/192.0.2.77", "/whois/{address}"),
        *((url, url) for url in ("/blog/top-10-tips-for-2025-and-beyond", "/api/AbstractSingletonProxyFactoryBean.html", "/@jo", "/docs/health", "/sessions/keynote-2025-day-1", "/npm/left-pad@1.3.0")),
    ],
)  # fmt: skip
def test_one_page_has_one_name(url, page):
    assert read(url)["page"] == page
    assert "{" in page or Namer(Settings()).asked(page) == page


@pytest.mark.parametrize(
    "url",
    [
        "/feed/",
        "/feed/podcast/",
        "/news?format=feed&type=rss",
        "/index.php?eID=tx_cms_showpic",
        "/media/oembed?url=x",
        "/data/parks.geojson",
        "/a/feed/atom",
        "/?feed=rss2",
        "/healthz",
        "/api/health",
        "/wp-admin/admin-ajax.php?a=1",
        "/beacon",
        "/sitemap.xml",
        "*",
    ],
)
def test_service_calls_are_not_page_views(url):
    assert read(url)["skipped"] == "service"


def test_settings_overrule_the_defaults():
    assert read("/health", page="/health")["page"] == "/health"
    assert read("/go?Screen=a b&x=1", routing_key="screen")["page"] == "/go?screen=a b"


@pytest.mark.parametrize(
    ("page", "path"),
    [
        ("/", []),
        ("/project/123/issues", ["/project", "/project/{id}", "/project/{id}/issues", "/project/123/issues"]),
        ("/2025/03/10/post", ["/{date}", "/{date}/post", "/2025/03/10/post"]),
        ("/?option=a&id=4", ["/?option=a", "/?option=a&id={id}", "/?option=a&id=4"]),
        ("b.example/x/y", ["b.example/", "b.example/x", "b.example/x/y"]),
        ("b.example/", ["b.example/"]),
    ],
)
def test_where_a_page_hangs(page, path):
    assert list(Hierarchy().path(page)) == path


@given(
    st.lists(
        st.sampled_from(
            ["/", "..", "%2F", "%", "?", "id=", "&", "7", "a", ";", "\x1b", "\udc80", "@", "é", "index.php"]
        )
    ).map("".join)
)
def test_any_url_has_a_printable_name_and_a_path_that_ends_in_it(url):
    name = Namer(Settings()).asked("/" + url)
    path = list(Hierarchy().path(name))
    assert printable(name) == name and name.encode()
    assert path[-1:] == [name] * (name != "/") and len(set(path)) == len(path)


@pytest.mark.parametrize("who", ["192.0.2.44", "2001:db8::7", "pc7.isp.example", "jo@mail.example", "::1"])
def test_a_quoted_line_names_nobody(who):
    text = quoted_line(f'{who} - jodoe [10/Mar/2025:12:00:00 +0000] "GET /a?k=secret" x={who}\x1b'.encode())
    assert "10/Mar/2025" in text and not any(part in text for part in (who, "jodoe", "secret", "\x1b"))


@pytest.mark.parametrize(
    ("line", "shape"),
    [
        ('{"level":"info","user":"jo","pin":1234,"pw":"c0rr*ct h\u00f6rse"}', '{"level":"info","user":"x","x":0,"x":"x x"}'),
        ('2025/03/10 00:00:01 [error] user "alice": born 1980-01-02', '2025/03/10 00:00:01 [error] user "x": x 0-0-0'),
        ('192.0.2.1 - jo [bad] "GET /reset/QzXk HTTP/1.1" 200', '0.0.0.0 - x [x] "GET /x/x HTTP/1.1" 0'),
    ],
)  # fmt: skip
def test_a_quoted_line_shows_only_its_shape(line, shape):
    assert quoted_line(line.encode()) == shape == quoted_line(shape.encode())


UUID = "123e4567-e89b-12d3-a456-426614174000"


@pytest.mark.parametrize(
    ("url", "page"),
    [
        (f"/share/{UUID}/view", "/share/{token}/view"),
        (f"/reset-password?id={UUID}", "/reset-password?id={token}"),
        (f"/?page=recover&id={UUID}", "/?page=recover&id={token}"),
        ("/reset/MQ/HwTzPqLmBvXcRk", "/reset/MQ/{token}"),
        ("/invite/wkzpqhvbxmtjrfgd.html", "/invite/{token}.html"),
        ("/confirm-email?id=wkzp-qhvb-xmtj", "/confirm-email?id={token}"),
        ("/password-reset/zzabcd", "/password-reset/{token}"),
        ("/verify/483920", "/verify/{token}"),
        ("/invite/a7k2p", "/invite/{token}"),
        ("/verifyEmail.php?id=483920", "/verifyEmail.php?id={token}"),
        ("/account_activation/483920", "/account_activation/{token}"),
        ("/verify-your-email/483920", "/verify-your-email/{token}"),
        ("/invitations/AB12CD", "/invitations/{token}"),
        ("/otpreset/a8f3k2m9x1", "/otpreset/{token}"),
        ("/resetemail/483920", "/resetemail/{token}"),
        ("/workspace-invites/a7K2p", "/workspace-invites/{token}"),
        ("/d/HwTzPqLmBvXcRkJdNs", "/d/{token}"),
        ("/u/o'neil@mail.example", "/u/{email}"),
        ("/u/jo%20@%20mail.example", "/u/{email}"),
        ("/u/jo(at)mail.example", "/u/{email}"),
        ("/cards/jo@mail.example.pdf", "/cards/{email}.pdf"),
        ("/c/192.0.2.82.443", "/c/{address}.443"),
        ("/c/ip.192.000.002.082", "/c/ip.{address}"),
        ("/c/ip-192-0-2-82", "/c/ip-{address}"),
        ("/c/ip:2001:db8::81", "/c/ip:{address}"),
        ("/c/2001:db8:1:2:3:4:5:6:8080", "/c/{address}"),
    ],
)
def test_secrets_in_odd_forms_are_masked(url, page):
    assert read(url)["page"] == page


@pytest.mark.parametrize(
    "page",
    [
        *("/img/logo@2x.png", "/img/logo@1.5x.abcdefab.webp", "/npm/vue@3.4.0.min.js", "/img/icon@dark.svg"),
        *("/reset/instructions", "/password/ForgotPassword", "/share/strengths-and-rhythms", "/login/troubleshooting"),
        *("/auth/oauth2", "/login/github", "/reset/step2", "/share/photos", "/confirm/thanks", "/auth/https"),
        *("/de/geschwindigkeitsbegrenzung", "/pl/najczesciejzadawanepytania", "/api/XMLHttpRequestUpload"),
        *(f"/product/{UUID}", f"/shareholders/{UUID}", "/oid/1.3.6.1.4.1.311", "/photos/10-03-25-12"),
        *("/wedding-invitations/10234", "/t/password-reset-not-working/48213", "/sharing-economy/airbnb"),
        *("/design-inspiration/48213777", "/catalog-index/48213777", "/presets/48213777", "/authentic/48213777"),
        *("/sessions/10234", "/magic-the-gathering/cards/10234"),
    ],
)
def test_words_and_file_names_are_not_masked(page):
    assert masked(page) == page


@pytest.mark.parametrize("letters", [string.ascii_lowercase, string.ascii_letters])
def test_nearly_all_tokens_of_letters_are_masked(letters):
    rng = random.Random(1)
    pages = [masked("/reset/" + "".join(rng.choices(letters, k=20))) for _ in range(500)]
    assert pages.count("/reset/{token}") > 480


def test_tokens_in_url_safe_base64_are_masked_with_no_word_to_announce_them():
    rng = random.Random(2)
    tokens = [base64.urlsafe_b64encode(rng.randbytes(16)).decode().rstrip("=") for _ in range(2000)]
    assert sum(masked(f"/o/{token}") != "/o/{token}" for token in tokens) < 0.04 * len(tokens)
    for page in ("/blog/gRPC-vs-GraphQL-vs-tRPC", "/api/XMLHttpRequestEventTarget", "/p/HP-LaserJet-Pro-MFP-M428fdw"):
        assert masked(page) == page


def test_a_signed_id_is_an_id():
    assert with_id_patterns("/order/100011:{token}") == "/order/{id}:{token}"


@pytest.mark.parametrize("unit", ["reset", "reset/", "eyJ", "a@", "%40", "a.", "1-", "abcd:"])
def test_a_url_that_repeats_itself_takes_no_time_to_speak_of(unit):
    """At this length, a pattern that starts over at each repeat would run for many minutes."""
    assert masked("/" + unit * (400_000 // len(unit)) + "~/jo@mail.example").endswith("/{email}")


@pytest.mark.parametrize(
    ("host", "shown"),
    [
        ("192.0.2.77.nip.example", "{address}.nip.example"),
        ("c-192-0-2-78.hsd1.isp.example", "{address}.hsd1.isp.example"),
        ("2001-db8--1.names.example", "{address}.names.example"),
        ("c000024d.nip.example", "{token}.nip.example"),
        ("0f" * 16 + ".tunnel.example", "{token}.tunnel.example"),
        (f"{UUID}.tunnel.example", "{token}.tunnel.example"),
        ("shop-k3xq9plm2.preview.example", "{token}.preview.example"),
        *((host, host) for host in ("localhost", "mail.163.example", "web2-eu-1.news.example", "com.search.android.gm")),
    ],
)  # fmt: skip
def test_a_referring_host_keeps_no_address_or_token(host, shown):
    assert masked_host(host) == shown


@pytest.mark.parametrize(
    ("url", "page"),
    [
        ("/index.php?title=%E0%A4%B9%E0%A4%BF%E0%A4%A8", "/?title=हिन"),
        ("/?title=AT%26T+Inc!", "/?title=AT%26T Inc!"),
        ("/?page=../../etc/passwd", "/"),
        ("/search.php?title=my+illness", "/search.php"),
        ("/login?p=hunter2", "/login"),
        ("/verify?id=123e4567-e89b-12d3-a456-426614174000", "/verify"),
        ("/whois-192.0.2.9.html", "/whois-{address}.html"),
        ("/ip/2001:db8::1", "/ip/{address}"),
        ("/u/jo%2540mail.example", "/u/{email}"),
        ("/reset/Ab3dEf9hIj2k%2BLm4nOp%2FQr5tUv%3D", "/reset/{token}"),
        ("/download/2.4.1.0/notes", "/download/2.4.1.0/notes"),
        ("/wiki/Node.js", "/wiki/Node.js"),
    ],
)
def test_routes_are_kept_and_private_text_is_not(url, page):
    assert read(url)["page"] == page


@pytest.mark.parametrize("page", ["/orders/123456-jo-doe", "/orders/ORD-2025-000123"])
def test_an_id_with_words_around_it_is_an_id(page):
    assert list(Hierarchy().path(page)) == ["/orders", "/orders/{id}", page]


@pytest.mark.parametrize(
    ("pattern", "matches", "misses"),
    [
        ("/about/index.html", "/about/", "/about/team"),
        ("https://garden.example/about/", "/about/team", "/about-us"),
        ("/index.php?page=admin", "/?id=4&page=admin", "/?page=administration"),
        ("/index.php?route=checkout/*", "/index.php?route=checkout/done", "/index.php?route=cart"),
        ("*view=print*", "/a?view=print", "/a"),
        ("docs", "/docs/a", "/a/docs"),
        ("/w/index.php?title=Roses", "/w/index.php?title=Roses", "/w/index.php?title=Tools"),
        ("/w/index.php", "/w/index.php?title=Roses", "/w/load"),
        ("/stock?product={id}", "/stock?product=12", "/stock"),
    ],
)
def test_patterns_are_tidied_as_urls_are(pattern, matches, misses):
    refuse_dropped_keys(pattern, Settings())
    rows = parsed(rendered([view(0, matches), view(1, misses)], "vhost"), exclude=pattern)
    assert [row["skipped"] for row in rows] == ["filter", None]


def test_a_search_can_be_a_goal_but_its_words_cannot():
    for pattern in ("/?s=*", "/?s={search}"):
        refuse_dropped_keys(pattern, Settings())
        assert read("/?s=roses", exclude=pattern)["skipped"] == "filter"
    for pattern in ("/?s=roses", "*?s=roses"):
        with pytest.raises(UsageError, match="--routing-key s"):
            read("/a", exclude=pattern)
        assert read("/?s=roses", routing_key="s", exclude=pattern)["skipped"] == "filter"


def test_a_pasted_address_of_a_wikis_tool_matches_from_any_page():
    pasted, elsewhere = "/doku.php?id=start&do=register", "/doku.php?id=beans&do=register"
    refuse_dropped_keys(pasted, Settings())
    assert read(elsewhere, exclude=pasted)["skipped"] == "filter"
    assert not read(elsewhere, exclude=pasted, routing_key="id")["skipped"]


def test_a_pattern_with_a_dropped_query_key_is_refused_until_the_key_is_kept():
    with pytest.raises(UsageError, match="--routing-key step"):
        read("/a", goal="/checkout?step=done")
    assert read("/a?tx%5Bn%5D=1", exclude="/a?tx[n]=1", routing_key="tx[n]")["skipped"] == "filter"


_SEGMENTS = [
    "a",
    "Reset",
    "token",
    "index.html",
    "12",
    "1-2-3-4",
    "203-0-113-77",
    "kqzxwvtb-3",
    "..",
    "",
    "jo@a.example",
]


_WORDS = ["a", "203", "113", "a1b2c3d4", "kqzxwvtbkqzxwvt", "kqzxwvtbkqzxwvtb", "123456789012345", "1234567890123456"]
_SLUGS = st.lists(st.sampled_from(_WORDS), min_size=1, max_size=22).map("-".join)


@given(st.lists(st.sampled_from(_SEGMENTS) | st.text("ab1-.", max_size=24) | _SLUGS, min_size=1, max_size=5))
def test_the_quick_way_to_name_a_plain_page_gives_the_same_name(segments):
    namer, path = Namer(Settings()), "/" + "/".join(segments)
    assert namer.page("", path, "") == namer._tidied(path, "")


def test_no_kind_of_url_depends_on_the_words_of_a_slug():
    """Tried with each name that a pattern has, so that a new pattern which breaks the rule is noticed."""
    patterns = " ".join(value.pattern for value in vars(kinds).values() if isinstance(value, re.Pattern))
    names = set(re.findall(r"[a-z]+(?:-[a-z]+)*", patterns))
    slugs = [form.format(name) for name in names for form in ("{}", "{}-x-y-z", "x-y-z-{}")]
    assert sum(map(bool, map(kinds.SLUG.fullmatch, slugs))) > 200
    for folder, slug in itertools.product(("", "/api", "/wiki", "/feed/podcast", "/administrator"), slugs):
        assert _kind(_shape(path := f"{folder}/{slug}"), "", False) == _kind(path, "", False), path


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        ("/shop/color=red", "example.com:443 /shop/color=red"),
        ("/thanks#top", "example.com:443 /thanks"),
        ("https://example.com:443/thanks", "example.com:443 /thanks"),
        ("https://www.other.org/a", "www.other.org:443 /a"),
        ("HTTP://localhost:8000/a ", "localhost:8000 /a"),
        ("/index.php?page=a%26b", "example.com:443 /?page=a%26b"),
        ("/u/jo@example.com", "example.com:443 /u/jo@example.com"),
        ("/item/{id}", "example.com:443 /item/12345/reviews"),
        ("/thanks?id={id}", "example.com:443 /thanks?id=12345"),
    ],
)
def test_a_pattern_can_be_pasted_from_a_browser(pattern, line):
    lines = ["example.com:443 /"] * 3 + [line]
    log = b"".join(host.encode() + b" " + rendered([view(0, url)]) for host, url in map(str.split, lines))
    assert [row["skipped"] for row in parsed(log, exclude=[pattern, "/#/cart"])] == [None, None, None, "filter"]


def test_in_a_log_without_hosts_a_pasted_url_goes_by_its_path():
    rows = parsed(rendered([view(0, "/a"), view(1, "/b")]), exclude=["https://example.com/a", "https://other.org/"])
    assert [row["skipped"] for row in rows] == ["filter", None]


@pytest.mark.parametrize(
    ("share", "shown"),
    [(0, "0%"), (1e-5, "<0.01%"), (1e-4, "0.01%"), (0.999, "99.9%"), (0.9999, ">99.9%"), (1, "100%")],
)
def test_a_share_is_not_rounded_to_none_or_to_all(share, shown):
    assert percent(share) == shown

"""Which roles a value could have, by its looks alone."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from streamgen.parsing.fields import NULLS
from streamgen.text import quoted_line

METHOD = "GET|POST|HEAD|PUT|DELETE|OPTIONS|PATCH|CONNECT|TRACE|PROPFIND|PURGE"
IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_IPV6 = rf"(?=[\da-fA-F:]*::|(?:[\da-fA-F]+:){{7}})[\da-fA-F:]{{2,45}}(?:{IPV4}(?::\d+)?)?(?:%\w+)?"
ADDRESS = rf"(?:{IPV4}(?::\d+)?|\[{_IPV6}\](?::\d+)?|{_IPV6})"
NEXT_HOP = r",(?: |\+|%20)?"
FORWARDED_FOR = r'(?i:for)=(?:\\x22|\\?")?([\w.:\[\]]+)'  # in RFC 7239's header, whose quotes a log may escape
COMPACT_TIME = r"20\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d"  # 20250310120000
_NAME = r"(?:[a-zA-Z\d][\w-]{0,62}\.){1,8}"
# Dotted words are also files, users and classes, so a name must end as sites' names do, or start so.
_ENDING = (
    "(?!js|py|rb|go|ts|gz|md)[a-z]{2}|com|org|net|edu|gov|mil|int|info|biz|name|pro|app|dev|xyz|shop|store|site|online|"
    r"blog|cloud|tech|page|news|club|top|live|art|wiki|media|agency|studio|design|example|test|local|lan|xn--[\w-]+"
)
_HOST = rf"(?:{_NAME}(?:{_ENDING})|www\.{_NAME}[a-z]+)(?::\d+)?"
_STATUS = "10[0-3]|20[0-8]|226|30[0-8]|4[01][0-9]|42[1-9]|431|444|451|46[03]|49[4-9]|50[0-8]|51[01]|52[0-7]|530"
_PROGRAM = rf"(?!HTTP/|TLS|SSL|[A-Z_]+/{IPV4}$)[A-Za-z][\w .!+-]{{0,60}}/v?\d+\.\d.*"
_ROBOT = r"[^/]*(?:[bB]ot|[cC]rawler|[sS]pider)\b(?!\.[a-z]).*"

_LOOKS = {
    "address": rf"(?:(?:{ADDRESS}|unknown){NEXT_HOP})*{ADDRESS}|(?:\w+=[^;,]*;)*{FORWARDED_FOR}.*",
    "host": _HOST,
    "request": rf"(?:{METHOD}) +\S.*",
    "method": METHOD,
    "path": r"/.*",
    "whole_url": rf"https?://[^/\s]+/.*|{_HOST}/.*",
    "referrer": r"https?://[^/\s]+/.*|https?://[^/\s:]+\.[a-z]+|android-app://.*",  # not a backend's address
    "status": rf"(?:{_STATUS})(?:[.,]0+| [A-Z][A-Za-z -]+)?",
    "agent": f"{_PROGRAM}|{_ROBOT}|Amazon.CloudFront",
    "destination": "document|empty|image|script|style|font|iframe|frame|manifest|video|audio|(?:service|shared)?worker",
    "purpose": "prefetch(?:;.*)?|prerender",
    "content_type": r"(?:text|image|application|font|video|audio)/[\w.+-]+(?:;.*)?",
    "country": "(?!OK|UH|UF|UO|UC|UT|UR|DC|NC|DI|RL|LH)[A-Z]{2}",  # not Envoy's flags
}
_PRIVATE = r"\[?(?:::ffff:)?(?:10\.|127\.|192\.168\.|169\.254\.|172\.(?:1[6-9]|2\d|3[01])\.|::1\b|f[cde])"
_LONGEST_VALUE = 300  # characters that are looked at

# What a line needs before any work is spent on it. A status may be missing only below a header row.
_SIGNS_OF_A_REQUEST = {
    "status": r"(?<![\d.])[1-5]\d\d(?!\d)",
    "time": rf"\d:\d\d:\d\d|(?<!\d)1\d{{9}}|{COMPACT_TIME}",
    "URL": "/",
    "address": rf"{IPV4}|[\da-f]:[\da-f]*:[\da-f:]*:|::",
}
_ERROR_LEVEL = r"[^\"]{0,80}\[(?:\w*:)?(?:emerg|alert|crit|error|warn|notice|debug)\] (?:\d+#|\[)"
_ASKS_FOR_A_PATH = rf"(?:{METHOD}) /"
_LONGEST_EXAMPLE = 2000  # bytes that are looked at
_SIGNS_OF_A_HEADER = ("time|date|stamp|ts|when", "url|uri|path|page|req", "ip|addr|client|host")


def is_blank(value: str) -> bool:
    return value in ("", "-", *NULLS)


@cache
def _compiled_looks() -> list[tuple[str, re.Pattern[str]]]:
    """Not at import, as a plain log needs none."""
    return [(kind, re.compile(pattern)) for kind, pattern in _LOOKS.items()]


@lru_cache(maxsize=4096)
def _kinds_of(value: str) -> frozenset[str]:
    return frozenset(kind for kind, look in _compiled_looks() if look.fullmatch(value))


def kinds_of(value: str) -> frozenset[str]:
    return _kinds_of(value[:_LONGEST_VALUE])


def linking_host(referrer: str) -> str:
    return referrer.partition("://")[2].partition("/")[0].partition(":")[0]


def is_private(address: str) -> bool:
    return bool(re.match(_PRIVATE, address))


def is_backend(address: str) -> bool:
    """Whether this is how a server behind a proxy is logged: private, or on a web server's port."""
    has_port = re.fullmatch(rf"(?:{IPV4}|\[.*\]):(\d+)", address.partition(",")[0])
    return bool(has_port and (is_private(address) or has_port[1] in ("80", "443", "8080", "8443")))


def _missing_from(line: str) -> Iterator[str]:
    return (part for part, sign in _SIGNS_OF_A_REQUEST.items() if not re.search(sign, line))


def could_be_a_request(line: str, has_header: bool) -> bool:
    return all(part == "status" and has_header for part in _missing_from(line)) and not re.match(_ERROR_LEVEL, line)


def unread_example(lines: list[bytes]) -> str:
    """The shape of one of these lines, for a message. A request is preferred to a server's greeting."""
    texts = (line[:_LONGEST_EXAMPLE].decode(errors="replace") for line in lines)
    request = next((text for text in texts if re.search(_ASKS_FOR_A_PATH, text)), None)
    if request is None:
        return quoted_line(lines[0]) or "(a line of over 1 MiB)"
    missing = " and no ".join(_missing_from(request))
    return quoted_line(request.encode()) + f" (it has no {missing})" * bool(missing)


def is_header_row(line: str) -> bool:
    """Whether the line names the columns of a table of requests. Such a line holds no data."""
    if re.search(r"[=:{]|\d{3}|\d\.\d", line) or max(map(line.count, ",;|\t")) < 3:
        return False
    has_only_names = all(len(cell.split()) <= 5 for cell in re.split("[,;|\t]", line))
    return has_only_names and all(re.search(sign, line.lower()) for sign in _SIGNS_OF_A_HEADER)

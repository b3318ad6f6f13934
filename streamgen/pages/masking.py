"""What in a URL could name a person: secrets are masked at once, ids are shown only when common."""

import ipaddress
import re
from functools import lru_cache
from itertools import pairwise

SESSIONS_TO_SHOW_AN_ID = 3

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_HEX_ID = r"(?=[a-fA-F]*\d)[0-9a-fA-F]{8,31}"
_CODE = r"(?=[\w-]*\d{5})[\w-]+|(?=[A-Z]*\d[A-Z]*\d)[A-Z\d]{8,}"
_MIXED = r"(?=[A-Za-z]*\d+[A-Za-z]+\d)(?=[\dA-Z]*[a-z])(?=[\da-z]*[A-Z])[A-Za-z\d]{8,}"
_ID = re.compile(rf"(?<=[/=])(?:\d+|{_UUID}|{_HEX_ID}|{_CODE}|{_MIXED})(?=(?:\.[a-z]{{2,5}})?(?:[/?&]|$))")
DATE = re.compile(r"/(?:19|20)\d\d/(?:0[1-9]|1[0-2])(?:/[0-3]\d)?(?=/|$)")  # as blogs have; it is no id
_DIGIT = re.compile(r"\d")

_EMAIL = re.compile(r"(?<![^/=&?,; ])[^/=&?,; @]+(?:@|%(?:25)*40)[\w-]+(?:\.[\w-]+)*\.[^\W\d]{2,}")
_IPV4 = re.compile(r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)")
_IPV6 = re.compile(r"(?<![\w:])[0-9a-fA-F]{4}:[0-9a-fA-F:]{3,34}(?![\w:])")
_WEB_TOKEN = re.compile(r"eyJ[\w-]{8,}\.[\w.-]{8,}")
_LONG_RUN = re.compile(r"(?:[A-Za-z\d_+-]|%2F){20,}={0,2}")
_WORDS = re.compile(r"[a-z\d]{0,9}(?:[-_+][a-z\d]{0,9})+")  # as most long runs are
_LONG_HEX = re.compile(r"[0-9a-fA-F]{32}")
_PIECES = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SECRET_WORD = re.compile("reset|token|confirm|verif|activat|invit|unsubscribe|magic|passw|session|secret")
_AFTER_SECRET_WORD = re.compile(
    rf"((?:{_SECRET_WORD.pattern})[\w-]*(?:/[\w-]{{1,7}})?/)((?=[\w%+-]*\d)[\w%+=-]{{8,}})", re.IGNORECASE
)


@lru_cache(maxsize=50_000)
def _segment_pattern(segment: str) -> str:
    return _ID.sub("{id}", "/" + segment)[1:]


def _ids_replaced(text: str) -> str:
    host, *segments = text.split("/")
    return "/".join([host, *["{id}" if part.isdecimal() else _segment_pattern(part) for part in segments]])


def with_id_patterns(page: str) -> str:
    """`/project/123/issues` becomes `/project/{id}/issues`."""
    if not _DIGIT.search(page):
        return page
    date = DATE.search(page)
    if not date:
        return _ids_replaced(page)
    return _ids_replaced(page[: date.start()]) + date[0] + _ids_replaced(page[date.end() :])


def masked(page: str) -> str:
    """Cheap tests come first, as a site can have millions of URLs."""
    if "@" in page or "%" in page:
        page = _EMAIL.sub("{email}", page)
    if page.count(".") >= 3:
        page = _IPV4.sub(_mask_if_address, page)
    if page.count(":") >= 2:
        page = _IPV6.sub(_mask_if_address, page)
    if _SECRET_WORD.search(page.lower()):
        page = _AFTER_SECRET_WORD.sub(_mask_unless_words, page)
    if max(map(len, page.split("/"))) >= 20:
        page = _WEB_TOKEN.sub("{token}", page)
        page = _LONG_RUN.sub(lambda run: "{token}" if _is_random(run[0]) else run[0], page)
    return page


def _mask_if_address(match: re.Match[str]) -> str:
    try:
        address = ipaddress.ip_address(match[0])
    except ValueError:
        return match[0]
    is_version_number = address.version == 4 and address.packed[0] < 10 and max(address.packed) < 32
    return match[0] if is_version_number else "{address}"


def _mask_unless_words(match: re.Match[str]) -> str:
    is_secret = with_id_patterns("/" + match[2]) == "/{id}" or "%" in match[2] or _is_random(match[2])
    return match[1] + "{token}" if is_secret else match[0]


def _is_random(run: str) -> bool:
    """Random text changes between lower case, upper case and digits far more often than words do."""
    if _WORDS.fullmatch(run):
        return False
    if _LONG_HEX.search(run):
        return True
    if re.fullmatch(f"{_UUID}|{_HEX_ID}", run):
        return False
    pieces = list(_PIECES.finditer(run))
    changes = sum(one.end() == following.start() for one, following in pairwise(pieces))
    longest = max(map(len, re.split("[-_]", run)))
    digits_inside = len(re.findall(r"[A-Za-z]\d+(?=[A-Za-z])", run))
    return longest >= 10 and (changes >= 0.28 * len(run) or (longest >= 20 and digits_inside >= 2))

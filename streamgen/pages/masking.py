"""What in a URL could name a person: secrets are masked at once, ids are shown only when common."""

import ipaddress
import re
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

SESSIONS_TO_SHOW_AN_ID = 3

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_HEX_ID = r"(?=[a-fA-F]*\d)[0-9a-fA-F]{8,31}"
_CODE = r"(?=[\w-]*\d{5})[\w-]+|(?=[A-Z]*\d[A-Z]*\d)[A-Z\d]{8,}"
_MIXED = r"(?=[A-Za-z]*\d+[A-Za-z]+\d)(?=[\dA-Z]*[a-z])(?=[\da-z]*[A-Z])[A-Za-z\d]{8,}"
_END_OF_AN_ID = r"(?:\.[a-z]{2,5})?(?:[/?&]|$)|:\{token\}"  # Django signs an id as `123:signature`
_ID = re.compile(rf"(?<=[/=])(?:\d+|{_UUID}|{_HEX_ID}|{_CODE}|{_MIXED})(?={_END_OF_AN_ID})")
DATE = re.compile(r"/(?:19|20)\d\d/(?:0[1-9]|1[0-2])(?:/[0-3]\d)?(?=/|$)")  # as blogs have; it is no id
_DIGIT = re.compile(r"\d")

# Strangers write these URLs, so each pattern starts only where a run of its characters does, and never goes back far.
_AT = r" {0,3}(?:@|\uff20|%(?:25){0,3}40|[\[(]at[\])]) {0,3}"
_EMAIL = re.compile(rf"(?<![^/=&?,; ])@?[^/=&?,; @]+{_AT}(?P<domain>[\w-]++(?>(?:\.[\w-]++)+))")
_FILE_TYPE = re.compile(r"\.(?:png|jpe?g|gif|webp|avif|svg|ico|css|m?js|json|map|woff2?|html?|php|pdf|txt|vcf)$", re.I)
_DENSITY_OR_VERSION = re.compile(r"\d(?:\.\d+)?x(?![a-z\d])|v?\d+\.\d+\.")  # logo@2x.png, react@18.2.0.min.js
_TOP_LEVEL = re.compile(r".*\.[^\W\d_]{2,}")
_IPV4 = re.compile(r"(?<!\d)(?<!\d\.)(?:\d{1,3}\.){3}\d{1,3}(?=(?:\.\d{1,5})?(?!\.?\d))")  # a port may follow a dot
_DASHED_IPV4 = re.compile(r"(?:(?<=[/=])|(?<=\bip[-_]))(?:\d{1,3}[-_]){3}\d{1,3}(?![\w-])")
_DASHED_NUMBERS = re.compile(r"[-_]\d{1,3}[-_]\d{1,3}[-_]\d")  # quicker to search for
_IPV6 = re.compile(r"(?<![^\W_])[0-9a-fA-F]{4}:[0-9a-fA-F:]{3,40}(?![^\W_]|:)")
_WEB_TOKEN = re.compile(r"eyJ[\w-]{8,}+(\.[\w.-]{8,})?")
_LONG = 16  # characters; a shorter run is masked only after a secret word
_LONG_SEGMENT = re.compile(rf"(?:^|/)[^/]{{{_LONG}}}")
_LONG_RUN = re.compile(rf"(?:[A-Za-z\d_+-]|%2F){{{_LONG},}}={{0,2}}")
_WORDS = re.compile(r"[a-z\d]{0,9}(?:[-_+][a-z\d]{0,9})+")  # as most long runs are
_LONG_HEX = re.compile(r"[0-9a-fA-F]{32}")
_PIECES = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
# Words are also run together, as in `forgotpassword`. So the look-arounds name what must not count: `preset`,
# `blog-index`, `design-ideas`, `authentic`. They follow their word, as a search is quicker for plain first letters.
_SECRET_WORD = re.compile(
    "reset(?<!(?<![a-z])preset)|token|confirm|verif|activat|invit|unsubscribe|magic|passw|session|secret|recover"
    "|opt-?out|shar(?:ed?|ing)(?![a-z])|login|signin(?<!designin)|auth(?!or|entic(?!at))"
    "|log(?<![a-z]log)-in(?![a-z])|sign(?<![a-z]sign)-in(?![a-z])"
)
# Other such words also name things that have numbers, as in `/wedding-invitations/10234` and `/sessions/10234`.
_TAKES_A_CODE = re.compile(
    "reset|token|confirm|verif|activat|unsubscribe|passw|opt-?out|log-?in|sign-?in|auth"
    "|^(?:share|magic|session|secret|recovery?)$|invites?$|invitation$|[-_](?:link|code)$"
)
_MOST_WORDS_OF_A_STEP = 3  # as in `verify-your-email`; with more it is an article's slug
_SECRET_REACH = 3  # segments, keys or values after such a word
_SEPARATOR = re.compile(r"([/?&]|=(?=[^=/?&]))")
_CANDIDATE = re.compile(r"[\w%+=-]{5,}")
_SHORT = 8  # characters; a shorter secret is a code that somebody types
_NUMBERED_WORD = re.compile(r"[A-Za-z]{3,}\d{1,2}")  # step2, oauth2
# The part of a text's pairs of letters that must be odd ones. It takes fewest where a secret is to be expected.
_ODD_IN_A_SECRET, _ODD_IN_A_LONG_RUN, _ODD_IN_A_SHORT_CODE, _ODD_IN_A_HOST = 0.18, 0.27, 0.3, 0.4
# Likewise the changes between lower case, upper case and digits, for each character.
_CHANGES_IN_A_SECRET, _CHANGES_IN_A_VERY_LONG_RUN, _CHANGES_IN_A_LONG_RUN = 0.25, 0.28, 0.35
_FEWEST_CHANGES, _CHARACTERS_A_DASH = 3, 10
_VERY_LONG, _LONGEST_WORD = 20, 9  # characters
_ANY_UUID, _ANY_HEX_ID = re.compile(_UUID), re.compile(_HEX_ID)
_NUMBERS_IN_LABEL = re.compile(
    r"(?<!\d)(?:\d{1,3}[-_x]){2}\d{1,3}(?!\d)|\d{9}|(?<![^-])[\da-f]{4}-[\da-f]{1,4}-[\da-f]*-"
)

# The consonants that often follow each consonant in European languages. Random letters pair in any way.
_FOLLOWERS = "b:blrs c:chklrstz d:dglrstw f:flrst g:ghlnrst h:lmnrt j:kn k:klnrst l:bcdfgklmnpstv m:blmps"
_MORE_FOLLOWERS = "n:cdfghjklnstvz p:fhlprst r:bcdfghklmnprstvwz s:bcdfhklmnpqstwz t:chlmprstwz v:r w:hlnrs x:cpt z:wz"
_CONSONANTS = "bcdfghjklmnpqrstvwxz"
_USUAL_PAIRS = {rule[0] + second for rule in f"{_FOLLOWERS} {_MORE_FOLLOWERS}".split() for second in rule[2:]}
_ODD_PAIRS = frozenset(
    {first + second for first in _CONSONANTS for second in _CONSONANTS} - _USUAL_PAIRS
    | {*("q" + vowel for vowel in "aeioy"), *(vowel + "q" for vowel in "aouy"), "ii", "iy", "uu", "uw", "yy"}
    | {"y" + letter for letter in "fhjkvxz"}
    | {letter + "y" for letter in "jvwx"}
)


@lru_cache(maxsize=50_000)
def _segment_pattern(segment: str) -> str:
    if "=" in segment:
        return _ID.sub("{id}", "/" + segment)[1:]
    found = _ID.match("/" + segment, 1)  # no other place can have one, and a search would try them all
    return "{id}" + segment[len(found[0]) :] if found else segment


def _ids_replaced(text: str) -> str:
    host, *segments = text.split("/")
    return "/".join([host, *["{id}" if part.isdecimal() else _segment_pattern(part) for part in segments]])


def with_id_patterns(page: str) -> str:
    """`/project/123/issues` becomes `/project/{id}/issues`."""
    if not _DIGIT.search(page):
        return page
    folder, slash, last = page.rpartition("/")
    if not slash or (len(last) <= 2 and last.isdecimal()):  # which may end a date
        return _with_id_patterns(page)
    return f"{_with_id_patterns(folder)}/{'{id}' if last.isdecimal() else _segment_pattern(last)}"


@lru_cache(maxsize=50_000)
def _with_id_patterns(page: str) -> str:
    date = DATE.search(page)
    if not date:
        return _ids_replaced(page)
    return _ids_replaced(page[: date.start()]) + date[0] + _ids_replaced(page[date.end() :])


def masked(page: str) -> str:
    """Cheap tests come first, as a site can have millions of URLs."""
    if "@" in page or "%" in page or "at]" in page or "at)" in page or "\uff20" in page:
        page = _EMAIL.sub(_mask_if_email, page)
    if page.count(".") >= 3:
        page = _IPV4.sub(_mask_if_ipv4, page)
    if (page.count("-") >= 3 or page.count("_") >= 3) and _DASHED_NUMBERS.search(page):
        page = _DASHED_IPV4.sub(_mask_if_ipv4, page)
    if page.count(":") >= 2:
        page = _IPV6.sub(_mask_if_ipv6, page)
    if "eyJ" in page:
        page = _WEB_TOKEN.sub(lambda match: "{token}" if match[1] else match[0], page)
    if _SECRET_WORD.search(page.lower()):
        page = _masked_after_secret_words(page)
    if _LONG_SEGMENT.search(page):
        page = _LONG_RUN.sub(lambda run: "{token}" if _is_random(run[0]) else run[0], page)
    return page


def masked_host(host: str) -> str:
    """A referring host without the addresses and tokens that providers and tunnels put into names."""
    *labels, top = _IPV4.sub("{address}", host).split(".")
    below = [_masked_label(label) for label in labels[:-1]]
    return ".".join([*below, *labels[-1:], top])  # the last two labels are somebody's registered name, or part of it


def _masked_label(label: str) -> str:
    if _ANY_UUID.search(label):
        return "{token}"
    if _NUMBERS_IN_LABEL.search(label):
        return "{address}"
    return "{token}" if _is_random(label) or any(map(_is_random_label, label.split("-"))) else label


def _is_random_label(text: str) -> bool:
    mixes_digits = len(re.findall(r"[a-z](?=\d)|\d(?=[a-z])", text)) >= 4
    is_an_id = mixes_digits or bool(_ANY_HEX_ID.fullmatch(text))
    return len(text) >= _SHORT and (is_an_id or _is_gibberish(text, _ODD_IN_A_HOST))


def _mask_if_email(match: re.Match[str]) -> str:
    domain = _FILE_TYPE.sub("", match["domain"])
    address = _TOP_LEVEL.match(domain)
    if not address or _DENSITY_OR_VERSION.match(domain):
        return match[0]
    return "{email}" + match["domain"][address.end() :]


def _mask_if_ipv4(match: re.Match[str]) -> str:
    numbers = list(map(int, re.split("[._-]", match[0])))
    is_version_number = numbers[0] < 10 and max(numbers) < 32
    is_date_or_time = "." not in match[0] and max(numbers) < 60
    return match[0] if max(numbers) > 255 or is_version_number or is_date_or_time else "{address}"


def _mask_if_ipv6(match: re.Match[str]) -> str:
    for text in (match[0], match[0].rpartition(":")[0]):  # a port may follow
        with suppress(ValueError):
            ipaddress.IPv6Address(text)
            return "{address}"
    return match[0]


def _masked_after_secret_words(page: str) -> str:
    pieces, reach, reach_of_codes = _SEPARATOR.split(page), 0, 0
    for index in range(0, len(pieces), 2):
        piece = pieces[index]
        if reach > 0 and (candidate := _CANDIDATE.match(piece)) and _is_secret(candidate[0], reach_of_codes > 0):
            pieces[index] = "{token}" + piece[candidate.end() :]
        reach, reach_of_codes = reach - 1, reach_of_codes - 1
        if _SECRET_WORD.search(words := piece.lower()):
            reach = _SECRET_REACH
            if _TAKES_A_CODE.search(words) and words.count("-") + words.count("_") < _MOST_WORDS_OF_A_STEP:
                reach_of_codes = reach
    return "".join(pieces)


def _is_secret(text: str, expects_a_code: bool) -> bool:
    """Where a secret is to be expected, anything but words is one. A short code may as well be a product's number."""
    if len(text) < _SHORT:
        is_mixed = _changes(text) >= (2 if _DIGIT.search(text) else 3)
        return text.isascii() and text.isalnum() and (is_mixed or (expects_a_code and _is_short_code(text)))
    if _DIGIT.search(text) and ("%" in text or _ID.fullmatch("/" + text, 1)):
        return True
    changes_often = _changes(text) >= max(_CHANGES_IN_A_SECRET * len(text), _FEWEST_CHANGES)
    return changes_often or _is_random(text) or _is_gibberish(text, _ODD_IN_A_SECRET)


def _is_short_code(text: str) -> bool:
    if _DIGIT.search(text) and not _NUMBERED_WORD.fullmatch(text):
        return True
    return _is_gibberish(text, _ODD_IN_A_SHORT_CODE, fewest=2)


def _is_gibberish(text: str, share: float, fewest: int = 3) -> bool:
    """Whether over this share of its pairs of letters, and at least `fewest`, are such as words hardly have."""
    pairs = [first + second for word in re.findall("[a-z]+", text.lower()) for first, second in pairwise(word)]
    odd = sum(map(_ODD_PAIRS.__contains__, pairs))
    return odd >= fewest and odd > share * len(pairs)


def _changes(run: str) -> int:
    """Random text changes between lower case, upper case and digits far more often than words do."""
    return sum(one.end() == following.start() for one, following in pairwise(_PIECES.finditer(run)))


def _is_gibberish_in_both_cases(run: str) -> bool:
    """As a token in URL-safe Base64 is. A slug of acronyms and model numbers is too, but has more dashes."""
    if len(run) < max(_VERY_LONG, _CHARACTERS_A_DASH * (run.count("-") + run.count("_"))):
        return False
    is_mixed = not run.islower() and not run.isupper() and "%" not in run and _changes(run) >= _FEWEST_CHANGES
    return is_mixed and _is_gibberish(run, _ODD_IN_A_LONG_RUN)


def _is_random(run: str) -> bool:
    if _WORDS.fullmatch(run) or _ANY_UUID.fullmatch(run):
        return False
    if _LONG_HEX.search(run) or _is_gibberish_in_both_cases(run):
        return True
    longest = max(re.split("[-_]", run), key=len)
    if len(longest) <= _LONGEST_WORD or _ANY_HEX_ID.fullmatch(run):
        return False
    if len(longest) >= _LONG and longest.isalpha() and _is_gibberish(longest, _ODD_IN_A_LONG_RUN):
        return True
    if len(run) < _VERY_LONG:  # with a digit it is an id, which is shown only when common
        return len(run) >= _LONG and run.isalpha() and _changes(run) >= _CHANGES_IN_A_LONG_RUN * len(run)
    digits_inside = len(re.findall(r"[A-Za-z]\d+(?=[A-Za-z])", run))
    return _changes(run) >= _CHANGES_IN_A_VERY_LONG_RUN * len(run) or (
        len(longest) >= _VERY_LONG and digits_inside >= 2
    )

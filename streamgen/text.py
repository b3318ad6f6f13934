"""Times and strangers' text, made fit to show."""

import re
import time

MINUTE = 60
HOUR = 3600
DAY = 86_400

RAW_BYTE = re.compile("[\\udc80-\\udcff]")  # how Python holds a byte that is no UTF-8
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# All that is shown of a line whose format is unknown: timestamps, punctuation, and the words of logs themselves.
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DAY = rf"\d\d/{_MONTH}/\d{{4}}:|\d{{4}}[-/]\d\d[-/]\d\d[T ]|{_MONTH} [ \d]\d "
_TIMESTAMP = rf"(?:{_DAY})\d\d:\d\d:\d\d(?:\.\d{{1,9}})?(?:Z| ?[+-]\d\d:?\d\d)?"
_PIECE = re.compile(rf"""(?P<shown>{_TIMESTAMP}|HTTP/\d(?:\.\d)?\b)|[^ \t"'\[\]{{}}(),:;=|/?&._-]+""")
_WORDS_OF_LOGS = """
    GET POST HEAD PUT PATCH DELETE OPTIONS Mozilla http https debug info notice warn warning error INFO WARN ERROR
    time timestamp ts date level msg message client remote addr ip host server method request url uri path query
    status code bytes size referer referrer user agent forwarded duration
"""
_SHOWN_WORDS = frozenset(_WORDS_OF_LOGS.split())
SHARE_DIGITS = 6  # in answers; with fewer, rounding again for display would often change the last digit shown


def iso(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def percent(share: float) -> str:
    """It never rounds to none or to all."""
    if 0 < share < 0.00005:
        return "<0.01%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    if 0 < share < 0.001:
        return f"{share:.2%}"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def valid_text(text: str) -> str:
    """Percent-encodes the bytes that were no UTF-8, as a URL would have them."""
    return RAW_BYTE.sub(lambda match: f"%{ord(match[0]) & 0xFF:02X}", text)


def printable(text: str) -> str:
    """Percent-encodes whatever a terminal would obey rather than show."""
    return _UNPRINTABLE.sub(
        lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogatepass")), valid_text(text)
    )


def quoted_line(line: bytes) -> str:
    """A line's shape, for a message. Nobody can tell what in it is secret, so any word is `x` and any number `0`."""
    return _PIECE.sub(_shape, line[:2000].decode(errors="replace").strip())[:200].replace("\t", "\\t")


def _shape(piece: re.Match[str]) -> str:
    if piece["shown"] or piece[0] in _SHOWN_WORDS:
        return piece[0]
    return "0" if piece[0].isdigit() else "x"

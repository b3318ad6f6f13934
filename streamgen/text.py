"""Times and strangers' text, made fit to show."""

import re
import time

MINUTE = 60
HOUR = 3600
DAY = 86_400

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WORD = re.compile(r"[^\s\"\[\],{}]+")
_HARMLESS = re.compile(
    r"[-\d]{1,5}|[+-]\d{4}|HTTP/[\d.]+|GET|POST|HEAD|\d+/\w+/\d+[:\d.]*|\d{4}-\d\d-\d\d[T\d:.Z+]*|\d\d:\d\d:\d\d"
)
_IDENTIFYING = re.compile(r"[.:@=%?]\S|\d{4}")


def iso(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def printable(text: str) -> str:
    """Percent-encodes whatever a terminal would obey rather than show."""
    return _UNPRINTABLE.sub(
        lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogatepass")), text
    )


def quoted_line(line: bytes) -> str:
    """A line for a message. Its format is unknown, so whatever could name a visitor is masked."""
    text = line[:400].decode(errors="replace").strip()
    masked = _WORD.sub(
        lambda word: "***" if _IDENTIFYING.search(word[0]) and not _HARMLESS.fullmatch(word[0]) else word[0],
        text,
    )
    # In Apache's layouts the words between the address and the date are the user's name.
    masked = re.sub(r"(?<=\*\*\* )[^\[\"]*\w[^\[\"]*(?= \[)", "***", masked, count=1)
    return printable(masked[:200])

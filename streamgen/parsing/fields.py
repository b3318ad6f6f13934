"""The fields that a line can have. The scanner finds each as a span: where it starts and ends."""

CLIENT, FORWARDED, HOST, TIME, DATE, REQUEST, METHOD, TARGET, QUERY, STATUS, REFERRER, AGENT, USER = range(13)
DESTINATION = 13  # Sec-Fetch-Dest
PURPOSE = 14  # the first that is not blank of Sec-Purpose, Purpose, X-Moz and the like; Next-Router-Prefetch's is "1"
CONTENT_TYPE = 15  # the response's
COUNTRY = 16  # two letters, in either case
CLOUDFLARE = 17  # the address in CF-Connecting-IP
BODY = 18  # what an envelope holds
IGNORED = 19
FIELDS = 20
ABSENT = -1
SPANS_BYTES = FIELDS * 2 * 4  # of one line

ROLES = {
    "client": CLIENT,
    "forwarded": FORWARDED,
    "cloudflare": CLOUDFLARE,
    "host": HOST,
    "time": TIME,
    "date": DATE,
    "request": REQUEST,
    "method": METHOD,
    "url": TARGET,
    "query": QUERY,
    "status": STATUS,
    "referrer": REFERRER,
    "agent": AGENT,
    "visitor": USER,
    "destination": DESTINATION,
    "purpose": PURPOSE,
    "content_type": CONTENT_TYPE,
    "country": COUNTRY,
}

# Quirks of a format, as bits. Bits 8 to 15 are for single lines, in `values`.
JSON_ESCAPES = 1
W3C = 2  # spaces are + or %20, times are UTC, and # starts a directive
HOST_IN_TARGET = 4
PORT_AFTER_CLIENT = 8  # also after an IPv6 address without brackets
LIST_FIRST = 16  # the line starts with forwarded addresses, where another format has its host
DAY_FIRST, MONTH_FIRST = 32, 64  # in a date like 03/10/2025
NO_STATUS = 128  # every request counts as answered
NOT_BEHIND_CLOUDFLARE = 1 << 16  # so its header is a visitor's own work
BARE_PATH = 1 << 17  # a path lacks its first slash

NULLS = ("\\N", "NULL", "null", "NA", "None")  # for a missing value, in what databases, R and Python export

MAX_LINE = 1 << 20
TEXT_PARTS = 3  # of a chunk's buffer: the chunk, lines taken out of a JSON envelope, and decoded JSON values

TAB, NEWLINE, RETURN, SPACE, QUOTE, HASH, AMPERSAND, PLUS, COMMA, DASH, DOT, SLASH = b'\t\n\r "#&+,-./'
ZERO, NINE, COLON, SEMICOLON, EQUALS, QUESTION, BACKSLASH, PERCENT = b"09:;=?\\%"
OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, CLOSE_BRACE = b"[]{}"

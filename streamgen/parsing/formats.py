"""The formats that are recognised without being named. Any of them may sit inside any envelope."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from streamgen.errors import UsageError
from streamgen.parsing import fields
from streamgen.parsing.layouts import JsonLayout, KeyPath, TextLayout, text_layout
from streamgen.parsing.log_format import json_keys, json_prefix, json_start, quirks_of, template_of, unquoted
from streamgen.parsing.names import cloudfront_keys, json_keys_by_role, visitor_names
from streamgen.settings import Settings

_ENTRY = '[{time}] "{request}" {status} {_} "{referrer}" "{agent}" "{forwarded}"'
_BALANCED = '{time} {_} {client} {_} {_} {_} {_} {status} {_} {_} {_} "{request}" "{agent}"'
_ENVOY = '{_} {_} {_} {_} "{forwarded}" "{agent}" "{_}" "{host}"'
_IIS_DEFAULT = "{date} {time} {_} {method} {url} {query} {_} {_} {client} {agent} {referrer} {status}"
_ISTIO = '[{time}] "{request}" {status} {_} {_} {_} "{_}" ' + _ENVOY
_PROXY_MANAGER = (
    '[{time}] {_} {list} {status} - {method} {_} {host} "{url}" '
    '[Client {client}] [{_}] [{_}] [{_}] "{agent}" "{referrer}"'
)
_WHOLE_ADDRESSES = fields.HOST_IN_TARGET | fields.PORT_AFTER_CLIENT
_WITH_FETCH_HEADERS = "{client} - {user*} " + _ENTRY.replace(
    '"{forwarded}"', '"{destination}" "{purpose}" "{content_type}"'
)
_FETCH_HEADERS = re.compile(rb'" \d+ \S+ "[^"]*" "[^"]*" "[a-z-]*" "[a-z;-]*" "[a-z]+/[^"]+"$')
# A line that the combined format reads whole. Most lines are such, and need no review.
PLAIN_COMBINED = re.compile(
    rb'[\d.a-f:]+ - - \[[^]]*\] "[A-Z]+ /[^"]*" [2-5]0\d (?:\d+|-) '
    rb'"(?:-|https?://[^"]*)" "(?:-|[\w .-]+/\d[^"]*)"(?: "-")?'
)

_HAPROXY = '{client} [{time}] {_} {_} {_} {status} {_*} "{request}"'
_HTTPSLOG_END = re.compile(rb'" \d+/\S+ [^\s/]+/(?:TLS|SSL)v\S+$')  # the host that TLS named, its version and cipher
_IIS_START = re.compile(rb"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \S+ [A-Z]+ ")

# Each has a name, a template and its quirks.
_TEXT_FORMATS = (
    ("combined", "{client} - {user*} " + _ENTRY, 0),
    ("combined after forwarded addresses", "{forwarded} {client} - {user*} " + _ENTRY, fields.LIST_FIRST),
    ("combined after forwarded addresses", '"{forwarded}" {client} - {user*} ' + _ENTRY, fields.LIST_FIRST),
    ("combined with a virtual host", "{host} {client} - {user*} " + _ENTRY, 0),
    ("combined with a virtual host", "{host} {forwarded} {client} - {user*} " + _ENTRY, fields.LIST_FIRST),
    ("combined with a virtual host", '{host} "{forwarded}" {client} - {user*} ' + _ENTRY, fields.LIST_FIRST),
    ("combined", "{client} {_} {user} " + _ENTRY, 0),
    ("combined", "{client} - " + _ENTRY, 0),  # with escape=json or escape=none, nginx leaves no dash for no user
    ("Nginx Proxy Manager", _PROXY_MANAGER, 0),
    ("AWS ALB", "{_} " + _BALANCED, _WHOLE_ADDRESSES),
    ("AWS ELB", _BALANCED, _WHOLE_ADDRESSES),
    ("Envoy", '[{time}] "{request}" {status} {_} ' + _ENVOY, 0),
    ("Envoy (Istio)", _ISTIO + ' "{_}" {_} {_} {_} {client}', fields.PORT_AFTER_CLIENT),
    ("Envoy (Istio)", _ISTIO, 0),
)

# What gives away the program that wrote a line of JSON.
JSON_MAKERS = {
    b'"http.log.access': "Caddy",
    b'"DownstreamStatus"': "Traefik",
    b'"EdgeRe': "Cloudflare",
    b'"remote_addr"': "nginx",
}


@dataclass(frozen=True, eq=False)
class Format:
    """A template, or JSON keys, or for W3C neither: the file describes itself. With both, text precedes the JSON."""

    name: str
    template: str = ""
    keys: Mapping[str, Sequence[KeyPath]] | None = None
    quirks: int = 0
    sign: re.Pattern[bytes] | None = None  # it is only tried on lines of which one has this
    log_format: str = ""  # the string that it was made from

    @cached_property
    def layout(self) -> TextLayout | JsonLayout:
        if self.keys:
            return JsonLayout(self.keys, self.template)
        return text_layout(self.template, bool(self.log_format))

    @property
    def describes_itself(self) -> bool:
        return not self.template and not self.keys


Form = tuple[Format | None, Format]  # an envelope or none, and the format inside

SYSLOG = "syslog"
_SYSLOG_HEAD = re.compile(rb"(?:<\d+>)?(?:\w{3} +\d+ [\d:]{8}|\d{4}-\d\d-\d\dT\S+) (?:\S+ )?[\w./-]+(?:\[[\w.]+\])?: ")
MESSAGE_KEYS = ["message", "Message", "@message", "msg", "textPayload", "line", "_raw", "body", "event.original"]

# grep puts a file's name, a line's number or both before each line. A host with its port is neither, and nor is the
# start of an IPv6 address.
_FILE_NAME = rb"(?:[.~]*/[^\s:]+|[\w./@+-]*(?:log(?![a-z])|\.(?:txt|gz|bz2|xz|zst|json))[\w./@+-]*):"
_LINE_NUMBER = rb"(?![23]\d{3}:[\da-f]{0,4}:)\d+:"
_SERVICE = rb"[A-Za-z][\w.-]*[-_.]\d+ +\| "  # as Docker Compose names a container
_POD = rb"\[pod/\S+\] "
# The time that `docker logs -t` and `kubectl logs --timestamps` add, where a line follows that has its own.
_THEN_COMBINED = rb" (?:\S+:\d+ )?\S+ - \S+ \["
_ADDED_TIME = rb"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)" + _THEN_COMBINED
# What supervisors and `ts` add, by its number of words: a time, perhaps in hexadecimal, or a process's number.
_STAMPS = {
    1: rb"(?:@[\da-f]{24}|\d{10}\.\d+|\[\d+\]|\d{4}-\d\d-\d\d[T_][\d:.]+)",
    2: rb"\d{4}-\d\d-\d\d \d\d:[\d:.,]+",
    3: rb"[A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d",
}
PREFIXES = (
    Format("grep's output", "{_}:{_}:{body}", sign=re.compile(_FILE_NAME + _LINE_NUMBER)),
    Format("grep's output", "{_}:{body}", sign=re.compile(_FILE_NAME + rb"(?!\d+[\s,;|])\S|\d+:(?:\d+\.){3}\d+ ")),
    Format("a container's log", "{_} {body}", sign=re.compile(_ADDED_TIME)),
    Format("Docker Compose", "{_} | {_} {body}", sign=re.compile(_SERVICE + _ADDED_TIME)),
    Format("kubectl's output", "[{_}] {_} {body}", sign=re.compile(_POD + _ADDED_TIME)),
    Format("kubectl's output", "[{_}] {body}", sign=re.compile(_POD)),
    Format("JSON strings", '"{body}"', quirks=fields.JSON_ESCAPES, sign=re.compile(rb'"[^"]*\] \\"[A-Z]+ /')),
    *(
        Format("stamped lines", "{_} " * words + "{body}", sign=re.compile(stamp + _THEN_COMBINED))
        for words, stamp in _STAMPS.items()
    ),
)

# An envelope's sign tells a line that has one from a line of an unknown format that merely fits its template.
ENVELOPES = (
    Format("CRI", "{_} {_} F {body}", sign=re.compile(rb"\S+ std(?:out|err) F ")),
    Format(SYSLOG, "<{_}>1 {_} {_} {_} {_} {_} - {body}"),
    Format(SYSLOG, "<{_}>1 {_} {_} {_} {_} {_} [{_*}] {body}"),
    Format(SYSLOG, "{_*}: {body}", sign=_SYSLOG_HEAD),
    Format("Docker Compose", "{_} | {body}", sign=re.compile(_SERVICE)),
    Format("Docker json-file", keys={"body": ["log"]}, quirks=fields.JSON_ESCAPES),
    Format("journald JSON", keys={"body": ["MESSAGE"]}, quirks=fields.JSON_ESCAPES),
    Format("a JSON message", keys={"body": MESSAGE_KEYS}, quirks=fields.JSON_ESCAPES),
)


def formats_for(settings: Settings) -> list[Format]:
    """The formats to try, in order."""
    log_format = unquoted(settings.log_format)
    given = format_from(log_format, "the given format", settings) if log_format else None
    if given and not given.keys:
        return [given]
    user = "{visitor" if settings.visitor_field == "user" else "{_"  # open, since a star may follow
    return [
        Format("combined with fetch headers", _WITH_FETCH_HEADERS.replace("{user", user), sign=_FETCH_HEADERS),
        *(Format(name, template.replace("{user", user), None, quirks) for name, template, quirks in _TEXT_FORMATS),
        Format("HAProxy", _HAPROXY + " {_} {host}/{_}", quirks=_WHOLE_ADDRESSES, sign=_HTTPSLOG_END),
        Format("HAProxy", _HAPROXY, quirks=_WHOLE_ADDRESSES),
        Format("W3C", quirks=fields.W3C),
        Format("IIS without its header", _IIS_DEFAULT, quirks=fields.W3C, sign=_IIS_START),
        replace(given, name="JSON") if given else Format("JSON", "", _json_keys({}, settings), fields.JSON_ESCAPES),
        Format("CloudFront JSON", "", cloudfront_keys(), fields.JSON_ESCAPES | fields.W3C),
    ]


def format_from(log_format: str, name: str, settings: Settings) -> Format:
    """The format that a string for --log-format describes."""
    quirks, start = quirks_of(log_format), json_start(log_format, settings.visitor_field)
    if start >= 0:
        keys = _json_keys(json_keys(log_format[start:], settings.visitor_field), settings)
        return Format(name, json_prefix(log_format[:start]), keys, quirks | fields.JSON_ESCAPES, log_format=log_format)
    template = template_of(log_format, settings.visitor_field)
    quirks |= 0 if "{status" in template else fields.NO_STATUS
    return Format(name, template, None, quirks, log_format=log_format)


def _json_keys(named: dict[str, list[KeyPath]], settings: Settings) -> dict[str, list[KeyPath]]:
    """--json-field outranks the keys that a format names, and the usual keys serve for the other roles."""
    for mapping in settings.json_field:
        role, _, path = mapping.partition("=")
        if role not in fields.ROLES or not path:
            raise UsageError(f"--json-field takes ROLE=KEY, not {mapping!r}. Roles: {', '.join(fields.ROLES)}.")
        named = {other: [key for key in keys if _dotted(key) != path] for other, keys in named.items()} | {role: [path]}
    taken = {_dotted(path) for paths in named.values() for path in paths}
    usual = json_keys_by_role() | {"visitor": visitor_names(settings.visitor_field)}
    left: dict[str, list[KeyPath]] = {role: [key for key in keys if key not in taken] for role, keys in usual.items()}
    return left | named


def _dotted(path: KeyPath) -> str:
    return path if isinstance(path, str) else ".".join(path)

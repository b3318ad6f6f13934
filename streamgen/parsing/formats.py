"""The formats that are recognised without being named. Any of them may sit inside any envelope."""

from dataclasses import dataclass
from functools import cached_property

from streamgen.errors import UsageError
from streamgen.parsing import fields
from streamgen.parsing.layouts import JsonLayout, TextLayout, text_layout
from streamgen.parsing.log_format import json_keys, quirks_of, template_of, unquoted, visitor_names
from streamgen.settings import Settings

_ENTRY = '[{time}] "{request}" {status} {_} "{referrer}" "{agent}" "{forwarded}"'
_BALANCED = '{time} {_} {client} {_} {_} {_} {_} {status} {_} {_} {_} "{request}" "{agent}"'
_ENVOY = '{_} {_} {_} {_} "{forwarded}" "{agent}" "{_}" "{host}"'
_IIS_DEFAULT = "{date} {time} {_} {method} {url} {query} {_} {_} {client} {agent} {referrer} {status}"
_AWS = fields.HOST_IN_TARGET | fields.PORT_AFTER_CLIENT

_TEXT_FORMATS = (
    ("combined", "{client} - {user*} " + _ENTRY, 0),
    ("combined after forwarded addresses", "{forwarded} {client} - {user*} " + _ENTRY, fields.LIST_FIRST),
    ("combined after forwarded addresses", '"{forwarded}" {client} - {user*} ' + _ENTRY, fields.LIST_FIRST),
    ("combined with a virtual host", "{host} {client} - {user*} " + _ENTRY, 0),
    ("combined with a virtual host", "{host} {forwarded} {client} - {user*} " + _ENTRY, fields.LIST_FIRST),
    ("combined with a virtual host", '{host} "{forwarded}" {client} - {user*} ' + _ENTRY, fields.LIST_FIRST),
    ("combined", "{client} {_} {user} " + _ENTRY, 0),
    ("AWS ALB", "{_} " + _BALANCED, _AWS),
    ("AWS ELB", _BALANCED, _AWS),
    ("Envoy", '[{time}] "{request}" {status} {_} ' + _ENVOY, 0),
    ("Envoy (Istio)", '[{time}] "{request}" {status} {_} {_} {_} "{_}" ' + _ENVOY, 0),
    ("HAProxy", '{client} [{time}] {_} {_} {_} {status} {_*} "{request}"', fields.PORT_AFTER_CLIENT),
)

# Caddy's, Traefik's, Cloudflare's, then the names that nginx's and Envoy's JSON formats usually have.
_JSON_KEYS = {
    "time": "ts StartUTC StartLocal EdgeStartTimestamp time_iso8601 time_local start_time timestamp @timestamp "
    "time msec EdgeEndTimestamp",
    "client": "request.client_ip request.remote_ip request.remote_addr ClientHost ClientIP remote_addr "
    "remote_ip client_ip clientip downstream_remote_address ip client",
    "forwarded": "request.headers.X-Forwarded-For request_X-Forwarded-For http_x_forwarded_for x_forwarded_for "
    "x-forwarded-for xff",
    "host": "request.host RequestHost ClientRequestHost host http_host vhost authority server_name",
    "request": "request",
    "method": "request.method RequestMethod ClientRequestMethod request_method method verb",
    "url": "request.uri RequestPath ClientRequestURI ClientRequestPath request_uri url uri path",
    "query": "args query_string query",
    "status": "DownstreamStatus EdgeResponseStatus status status_code response_code",
    "referrer": "request.headers.Referer request_Referer ClientRequestReferer http_referer http_referrer referer "
    "referrer",
    "agent": "request.headers.User-Agent request_User-Agent ClientRequestUserAgent http_user_agent user_agent "
    "useragent agent",
}
JSON_MAKERS = {b'"http.log.access': "Caddy", b'"DownstreamStatus"': "Traefik", b'"EdgeRe': "Cloudflare"}
JSON_MAKERS[b'"remote_addr"'] = "nginx"


@dataclass(frozen=True, eq=False)
class Format:
    """A template, or JSON keys, or for W3C neither: the file describes itself."""

    name: str
    template: str = ""
    keys: dict[str, list[str]] | None = None
    quirks: int = 0

    @cached_property
    def layout(self) -> TextLayout | JsonLayout:
        return JsonLayout(self.keys) if self.keys else text_layout(self.template)


ENVELOPES = (
    Format("CRI", "{_} {_} F {body}"),
    Format("syslog", "<{_}>1 {_} {_} {_} {_} {_} - {body}"),
    Format("syslog", "<{_}>1 {_} {_} {_} {_} {_} [{_*}] {body}"),
    Format("syslog", "{_*}: {body}"),
    Format("Docker Compose", "{_} | {body}"),
    Format("Docker json-file", keys={"body": ["log"]}, quirks=fields.JSON_ESCAPES),
)


def formats_for(settings: Settings) -> list[Format]:
    """The formats to try, in order."""
    log_format = unquoted(settings.log_format)
    if log_format and not log_format.startswith("{"):
        template = template_of(log_format, settings.visitor_field)
        return [Format("the given format", template, quirks=quirks_of(log_format))]
    keys = {role: paths.split() for role, paths in _JSON_KEYS.items()}
    keys["visitor"] = visitor_names(settings.visitor_field)
    given = json_keys(log_format, settings.visitor_field)
    for mapping in settings.json_field:
        role, _, path = mapping.partition("=")
        if role not in fields.ROLES or not path:
            raise UsageError(f"--json-field takes ROLE=KEY, not {mapping!r}. Roles: {', '.join(fields.ROLES)}.")
        given[role] = [path]
    taken = {path for paths in given.values() for path in paths}
    keys = {role: [path for path in paths if path not in taken] for role, paths in keys.items()} | given
    user = "{visitor" if settings.visitor_field == "user" else "{_"
    return [
        *(Format(name, template.replace("{user", user), None, quirks) for name, template, quirks in _TEXT_FORMATS),
        Format("W3C", quirks=fields.W3C),
        Format("IIS without its header", _IIS_DEFAULT, quirks=fields.W3C),
        Format("JSON", keys=keys, quirks=fields.JSON_ESCAPES | quirks_of(log_format)),
    ]

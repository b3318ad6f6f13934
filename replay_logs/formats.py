"""A request, and how various servers would log it."""

import json
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple
from urllib.parse import quote

HOST = "garden.example"
SITE = f"https://{HOST}"
BROWSERS = [
    "Mozilla/5.0 (X11; Linux x86_64; rv:136.0) Gecko/20100101 Firefox/136.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/134.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_3 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148",
]


class Request(NamedTuple):
    time: int
    client: str
    url: str
    agent: str = BROWSERS[0]
    referrer: str = "-"
    status: int = 200
    method: str = "GET"


def _when(request: Request, pattern: str = "%d/%b/%Y:%H:%M:%S +0000") -> str:
    return time.strftime(pattern, time.gmtime(request.time))


def _iso(request: Request) -> str:
    return _when(request, "%Y-%m-%dT%H:%M:%S.250Z")


def _json(entry: dict[str, object]) -> str:
    return json.dumps(entry, separators=(",", ":")) + "\n"


def combined(r: Request) -> str:
    size = 900 + 37 * len(r.url)
    return f'{r.client} - - [{_when(r)}] "{r.method} {r.url} HTTP/1.1" {r.status} {size} "{r.referrer}" "{r.agent}"\n'


def caddy(r: Request) -> str:
    headers = {"User-Agent": [r.agent]} | ({"Referer": [r.referrer]} if r.referrer != "-" else {})
    inner = {"client_ip": r.client, "method": r.method, "host": HOST, "uri": r.url, "headers": headers}
    return _json({"ts": r.time + 0.5, "logger": "http.log.access", "request": inner, "status": r.status})


def _iis(r: Request) -> str:
    path, _, query = r.url.partition("?")
    rest = f"{r.client} {r.agent.replace(' ', '+')} {r.referrer} {r.status} 0 0 15"
    return f"{_when(r, '%Y-%m-%d %H:%M:%S')} 10.1.0.4 {r.method} {path} {query or '-'} 443 - {rest}\n"


def _cloudfront(r: Request) -> str:
    path, _, query = r.url.partition("?")
    day, clock = _when(r, "%Y-%m-%d %H:%M:%S").split()
    cells = day, clock, "FRA2", 900, r.client, r.method, "d1.cdn.example", path, r.status, r.referrer
    return "\t".join(map(str, [*cells, quote(r.agent, "/();:,"), query or "-", HOST])) + "\n"


def _balancer(r: Request) -> str:
    return (
        f"{_iso(r)} app/shop/1f {r.client}:40112 10.1.0.4:80 0.000 0.004 0.000 {r.status} {r.status} 120 900 "
        f'"{r.method} https://{HOST}:443{r.url} HTTP/2.0" "{r.agent}" TLS_AES_128_GCM_SHA256 TLSv1.3\n'
    )


def _envoy(r: Request, details: str) -> str:
    return (
        f'[{_iso(r)}] "{r.method} {r.url} HTTP/1.1" {r.status} - {details}0 900 5 4 "{r.client}" "{r.agent}" '
        f'"7d1e" "{HOST}" "10.1.0.4:80"\n'
    )


def _haproxy(r: Request) -> str:
    return (
        f"{_when(r, '%b %d %H:%M:%S')} edge haproxy[77]: {r.client}:40112 [{_when(r, '%d/%b/%Y:%H:%M:%S.250')}] "
        f'www~ shop/a 0/0/1/4/5 {r.status} 900 - - ---- 3/3/0/0/0 0/0 "{r.method} {r.url} HTTP/1.1"\n'
    )


def _flat(keys: str, stamp: Callable[[Request], object]) -> Callable[[Request], str]:
    return lambda r: _json(dict(zip(keys.split(), (stamp(r), HOST, *r[1:]), strict=True)))


_HEADERS = {
    "iis": "#Version: 1.0\n#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip "
    "cs(User-Agent) cs(Referer) sc-status sc-substatus sc-win32-status time-taken\n",
    "cloudfront": "#Version: 1.0\n#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem "
    "sc-status cs(Referer) cs(User-Agent) cs-uri-query x-host-header\n",
}
FORMATS: dict[str, Callable[[Request], str]] = {
    "combined": combined,
    "common": lambda r: combined(r).rsplit(' "', 2)[0] + "\n",
    "vhost": lambda r: f"{HOST}:443 {combined(r)}",
    "forwarded": lambda r: f'{combined(r._replace(client="10.1.0.2"))[:-1]} "{r.client}, 10.1.0.1"\n',
    "trailing": lambda r: f"{combined(r)[:-1]} 120 0.004 [shop-80] [] 10.1.0.4:80 900 0.004 {r.status} 7d1e\n",
    "iis": _iis,
    "cloudfront": _cloudfront,
    "alb": lambda r: "h2 " + _balancer(r),
    "elb": _balancer,
    "envoy": lambda r: _envoy(r, ""),
    "istio": lambda r: _envoy(r, 'via_upstream - "-" '),
    "haproxy": _haproxy,
    "syslog": lambda r: f"{_when(r, '%b %d %H:%M:%S')} edge nginx: {combined(r)}",
    "syslog-5424": lambda r: f"<190>1 {_iso(r)} edge nginx 77 - - {combined(r)}",
    "cri": lambda r: f"{_iso(r)} stdout F {combined(r)}",
    "docker": lambda r: _json({"log": combined(r), "stream": "stdout", "time": _iso(r)}),
    "caddy": caddy,
    "caddy-in-docker": lambda r: _json({"log": caddy(r), "stream": "stderr", "time": _iso(r)}),
    "traefik-json": _flat(
        "StartUTC RequestHost ClientHost RequestPath request_User-Agent request_Referer DownstreamStatus RequestMethod",
        _iso,
    ),
    "cloudflare": _flat(
        "EdgeStartTimestamp ClientRequestHost ClientIP ClientRequestURI ClientRequestUserAgent ClientRequestReferer "
        "EdgeResponseStatus ClientRequestMethod",
        lambda r: r.time * 10**9,
    ),
    "nginx-json": _flat(
        "time_iso8601 host remote_addr request_uri http_user_agent http_referer status request_method", _iso
    ),
}


def rendered(requests: Iterable[Request], form: str = "combined") -> bytes:
    return (_HEADERS.get(form, "") + "".join(map(FORMATS[form], requests))).encode()

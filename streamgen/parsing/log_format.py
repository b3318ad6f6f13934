"""Servers' own descriptions of their logs, translated into templates."""

import re
import shlex

from streamgen.errors import UsageError

# Header and variable names, in lower case with underscores.
_HEADERS = {
    "referer": "referrer",
    "user_agent": "agent",
    "host": "host",
    **dict.fromkeys(("x_forwarded_for", "x_real_ip", "cf_connecting_ip", "true_client_ip"), "forwarded"),
}
_NGINX = {
    **dict.fromkeys(("remote_addr", "realip_remote_addr", "proxy_protocol_addr"), "client"),
    **dict.fromkeys(("time_iso8601", "msec", "time_local"), "time"),
    **dict.fromkeys(("request_uri", "uri", "document_uri"), "url"),
    **dict.fromkeys(("args", "query_string"), "query"),
    **dict.fromkeys(("host", "server_name"), "host"),
    "proxy_add_x_forwarded_for": "forwarded",
    "request": "request",
    "request_method": "method",
    "status": "status",
    **{f"http_{name}": role for name, role in _HEADERS.items()},
}
_APACHE = {"h": "client", "a": "client", "r": "request", "m": "method", "U": "url", "q": "query"}
_APACHE |= {"s": "status", "v": "host", "V": "host"}
_W3C = {
    "date": "date",
    "time": "time",
    "c-ip": "client",
    "cs-method": "method",
    "sc-status": "status",
    "cs-uri-stem": "url",
    "cs-uri": "url",
    "cs-uri-query": "query",
    "cs(user-agent)": "agent",
    "cs(referer)": "referrer",
    "cs(referrer)": "referrer",
    **dict.fromkeys(("cs-host", "cs(host)", "x-host-header"), "host"),
    **dict.fromkeys(("x-forwarded-for", "cs(x-forwarded-for)", "originalip"), "forwarded"),
}

_NGINX_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
_APACHE_DIRECTIVE = re.compile(r"%[!\d,<>]*(?:\{([^}]*)\})?[<>]?(\^?[a-zA-Z%])")
_READABLE_TIME = re.compile(r"(?:%F|%Y.%m.%d|%d.%[bh].%Y).(?:%T|%H:%M:%S|%X)(?:Z| ?%z| ?%Z)?|%s|[mu]?sec")


def visitor_names(visitor_field: str) -> list[str]:
    """What the field that names a visitor is called in the various formats."""
    if visitor_field == "user":
        return ["remote_user", "cs-username", "user", "user_id", "ClientUsername"]
    if visitor_field.startswith("cookie:"):
        return ["http_cookie", "cs(cookie)", "cookie", "request.headers.Cookie", "request_Cookie"]
    return [visitor_field.lstrip("$")] if visitor_field else []


def w3c_template(directive: str, visitor_field: str) -> str:
    visitor = {name.lower(): "visitor" for name in visitor_names(visitor_field)}
    roles = [(_W3C | visitor).get(name, "_") for name in directive.lower().split()[1:]]
    return " ".join(f"{{{role}}}" for role in roles or ["_"])


def unquoted(pasted: str) -> str:
    """The format itself, from a whole `LogFormat` or `log_format` directive or just its quoted part."""
    text = pasted.strip()
    if re.match(r"log_format\s", text) or text.startswith("'"):
        try:
            words = shlex.split(text.rstrip(";").replace("\\t", "\t"))
        except ValueError as error:
            raise UsageError(f"--log-format cannot be read: {error}.") from None
        parts = words[2:] if words[0] == "log_format" else words
        return "".join(part for part in parts if not part.startswith("escape="))
    directive = re.fullmatch(r'(?i:LogFormat\s+)?"((?:[^"\\]|\\.)*)"(?:\s+\w+)?', text.replace("\\\n", ""))
    return (directive[1] if directive else text).replace('\\"', '"').replace("\\t", "\t")


def json_keys(log_format: str) -> dict[str, list[str]]:
    """The key of each role, in a format that writes JSON."""
    keys: dict[str, list[str]] = {}
    for key, role in re.findall(r'"([^"]+)"\s*:\s*"?\[?\{(\w+)', _translated(log_format, "")):
        if role != "_":
            keys.setdefault(role, []).append(key)
    return keys


def template_of(log_format: str, visitor_field: str) -> str:
    template = _translated(log_format, visitor_field)
    template = re.sub(r"\{url\}(?:\{_\})?\{query\}", "{url}", template)
    template = re.sub(r'"\{method\} \{url\}(?: \{_\*?\})?"', '"{request}"', template)
    # Text that strangers choose may hold the separator, so it ends only where the whole literal follows.
    template = re.sub(r'(?<!")\{(agent|request)\}', r"{\1*}", template)
    template = re.sub(r'(?<!")\{(_|visitor)\}(?= \[)', r"{\1*}", template)
    while (joined := re.sub(r"\{_\}\{_\}", "{_}", template)) != template:
        template = joined
    if re.search(r"\{\w+\*?\d?\}\{\w", template):
        raise UsageError("--log-format has two fields with nothing between them, so they cannot be told apart.")
    needs = {
        "time": "time",
        "status": "status",
        "request": "request|url",
        "client": "client|forwarded|visitor",
    }
    if missing := [name for name, roles in needs.items() if not re.search(rf"\{{(?:{roles})", template)]:
        raise UsageError(
            f"--log-format has no field for the {' or the '.join(missing)}. Paste the LogFormat or "
            "log_format string from the server's settings, in single quotes."
        )
    return template


def _translated(log_format: str, visitor_field: str) -> str:
    visitor = {name.lower() for name in visitor_names(visitor_field)}
    if visitor_field.startswith("cookie:"):
        visitor.add("cookie_" + visitor_field[7:].lower())

    def named(name: str) -> str:
        name = name.lower().replace("-", "_")
        return "visitor" if name in visitor else _NGINX.get(name, "_")

    def nginx(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        spaced = name == "time_local" and log_format.startswith(" ", match.end())
        return "{time1}" if spaced else f"{{{named(name)}}}"

    def apache(match: re.Match[str]) -> str:
        argument, letter = match[1] or "", match[2]
        if letter == "t":
            return _apache_time(argument, log_format[match.end() : match.end() + 1])
        prefix = {"i": "http_", "C": "cookie_", "u": "remote_user", "e": "", "n": ""}.get(letter)
        role = _APACHE.get(letter, "_") if prefix is None else named(prefix + argument)
        return "%" if letter == "%" else f"{{{role}}}"

    if _NGINX_VARIABLE.search(log_format):
        return _NGINX_VARIABLE.sub(nginx, log_format)
    # Fractions and the zone are written as directives of their own, but are part of the one time.
    log_format = re.sub(r"\}t[.,]%\{[mu]sec_frac\}t", "}t", log_format)
    log_format = re.sub(r"\}t( ?)%\{%z\}t", r"\1%z}t", log_format)
    return _APACHE_DIRECTIVE.sub(apache, log_format)


def _apache_time(pattern: str, following: str) -> str:
    pattern = re.sub("^(?:begin|end):?", "", pattern)
    if not pattern:
        return "[{time}]"
    inner = pattern.strip("[]")
    if not _READABLE_TIME.fullmatch(inner):
        raise UsageError(
            f"--log-format writes its time as {pattern!r}, which cannot be read. Times like "
            "10/Mar/2025:12:00:00, 2025-03-10T12:00:00 and seconds since 1970 can."
        )
    stops = inner.count(following) if following and inner == pattern else 0
    return pattern.replace(inner, f"{{time{stops or ''}}}")

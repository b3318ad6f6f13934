"""Every setting, once: its flag, its key in a TOML file and its place in a state all come from here."""

import csv
import ipaddress
import re
import tomllib
from collections.abc import Iterator, Mapping
from datetime import datetime
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta

from streamgen.errors import UsageError
from streamgen.text import DAY, HOUR, MINUTE, RAW_BYTE

FEWEST_SESSIONS = 15  # that teach; fewer give no model
MAX_GOALS = 16
_UNITS = {"": 1, "s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}

Duration = str | float
Texts = tuple[str, ...]


def _about(value: str, description: str, change: str = "apply", **limits: Any) -> Meta:
    """`change` says what a state does about a new value: apply, refit, refuse, or forget after the run."""
    return Meta(description=description, extra={"value": value, "change": change}, **limits)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Validated settings. Build them with `Settings().changed({...})`."""

    log_format: Annotated[str, _about("FORMAT", "An Apache LogFormat or nginx log_format string.")] = ""
    json_field: Annotated[Texts, _about("ROLE=KEY", "Where a JSON log keeps a field, as url=req.path.")] = ()
    column: Annotated[Texts, _about("ROLE=NAME", "Which column of a table has a role, as page=item_id.")] = ()
    date_order: Annotated[Literal["", "dmy", "mdy"], _about("ORDER", "dmy or mdy, for a table's 01/02/2025.")] = ""
    timezone: Annotated[str, _about("ZONE", "For logs that name no zone, and for the report's days.")] = "UTC"
    trusted_proxy: Annotated[Texts, _about("NETWORK", "A proxy whose forwarded addresses are believed.")] = ()
    visitor_field: Annotated[
        str, _about("FIELD", "What names a visitor: user, cookie:NAME, or a field of the log.", "refuse")
    ] = ""
    host: Annotated[Texts, _about("HOST", "Read only this virtual host.")] = ()
    site_of: Annotated[
        Texts, _about("NAME=HOST", "Count these hosts as one site of this name, as docs=docs.*.", "refuse")
    ] = ()
    site_of_file: Annotated[Texts, _about("HOST=GLOB", "The host that these files' lines were sent to.")] = ()
    ignore_client: Annotated[Texts, _about("NETWORK", "Leave out this address or network, such as your own.")] = ()
    ignore_agent: Annotated[Texts, _about("TEXT", "Leave out user agents that contain this text.")] = ()
    geoip: Annotated[str, _about("FILE", "A .mmdb database that gives each address's country.")] = ""
    include: Annotated[Texts, _about("PATTERN", "Read only these pages.")] = ()
    exclude: Annotated[Texts, _about("PATTERN", "Leave these pages out.")] = ()
    page: Annotated[Texts, _about("PATTERN", "Count these as pages, even if they look like assets.")] = ()
    routing_key: Annotated[Texts, _about("KEY", "One more query key that chooses the page.", "refuse")] = ()
    rewrite: Annotated[Texts, _about("'REGEX NEW'", "Rename pages.", "refuse")] = ()
    since: Annotated[str, _about("TIME", "Skip lines before this ISO 8601 time.", "forget")] = ""
    until: Annotated[str, _about("TIME", "Skip lines from this ISO 8601 time on.", "forget")] = ""
    goal: Annotated[Texts, _about("PATTERN", "A page to reach, or an action such as 'POST /order 303'.")] = ()

    timeout: Annotated[Duration, _about("DURATION", "The gap that ends a session.", "refuse")] = "30m"
    lateness: Annotated[Duration, _about("DURATION", "How far out of order a line may be.")] = "30m"
    max_open_sessions: Annotated[int, _about("N", "Past this, the idlest close early.", ge=1, le=10**8)] = 2_000_000
    keep_robots: Annotated[bool, _about("", "Do not judge sessions by their behaviour.")] = False

    frame: Annotated[Duration, _about("DURATION", "The length of a time frame.", "refuse")] = "1h"
    sample_size: Annotated[int, _about("N", "Sessions in a fit.", "refit", ge=20, le=100_000)] = 5000
    sample_fraction: Annotated[
        float, _about("F", "Fit at most this part of the sessions seen.", "refit", gt=0, le=1)
    ] = 1.0
    half_life: Annotated[Duration, _about("DURATION", "How fast sessions fade: auto, none or a duration.")] = "auto"
    keep: Annotated[Duration, _about("DURATION", "Delete stored sessions that are older than this.")] = ""
    refit_every: Annotated[Duration, _about("DURATION", "Log time between periodic fits.")] = "1d"
    seed: Annotated[int, _about("N", "Chooses the sample.", "refuse", ge=0, lt=2**62)] = 0

    method: Annotated[Literal["covisit", "classic", "birch"], _about("NAME", "covisit, classic or birch.", "refit")] = (
        "covisit"
    )
    generalize: Annotated[
        str, _about("HOW", "usage, level:N or none. By default usage, and level:2 for birch.", "refit")
    ] = ""
    mu: Annotated[float, _about("X", "The support that keeps a URL apart.", "refit", ge=0, le=1)] = 0.02
    min_weight: Annotated[float, _about("W", "Set mu to W over the mean cluster size.", "refit", ge=0)] = 0.0
    compression: Annotated[float, _about("RATIO", "Choose mu to fold this part of the URLs.", "refit", ge=0, lt=1)] = (
        0.0
    )
    max_profiles: Annotated[int, _about("N", "The most profiles.", "refit", ge=1, le=500)] = 50
    hierarchy: Annotated[str, _about("FILE", "A CSV of URL pattern, category path.", "refit")] = ""
    subtree: Annotated[str, _about("PATH", "Learn only from the pages under this one.", "refit")] = ""
    drop_root: Annotated[bool, _about("", "Do not learn from the page /.", "refit")] = False
    min_pages: Annotated[int, _about("N", "Distinct pages a session needs to teach.", "refit", ge=2, le=1000)] = 2
    min_time: Annotated[
        float, _about("SECONDS", "Ignore shorter views. By default 0, and 1 for birch.", "refit", ge=-1)
    ] = -1.0
    branching: Annotated[int, _about("B", "BIRCH's branching factor.", "refit", ge=2, le=1000)] = 3
    threshold: Annotated[float, _about("T", "BIRCH's threshold, in seconds.", "refit", ge=0)] = 0.0
    never_offer: Annotated[Texts, _about("PATTERN", "Pages that count, but are never recommended.")] = ()

    sessions: Annotated[str, _about("FILE", "Append each closed session here, as JSON Lines.")] = ""
    socket: Annotated[str, _about("PATH", "The daemon's socket, if not in the state folder.", "forget")] = ""
    socket_group: Annotated[str, _about("GROUP", "A group that may use the socket.", "forget")] = ""
    listen: Annotated[str, _about("HOST:PORT", "Serve the report and metrics on TCP.", "forget")] = ""
    checkpoint_every: Annotated[Duration, _about("DURATION", "Time between checkpoints.")] = "30s"
    workers: Annotated[int, _about("N", "Start a local Dask cluster of N workers.", "forget", ge=0, le=1000)] = 0
    scheduler: Annotated[str, _about("ADDRESS", "Use this Dask scheduler.", "forget")] = ""

    piece_size: Annotated[int, _about("MB", "Log text in one Dask task.", "forget", ge=1, le=4096)] = 128

    # The rows of the `hierarchy` file, so that a state does not depend on the file.
    categories: tuple[tuple[str, str], ...] = ()
    # The keys that the user has given. A state saves only these, so that the defaults can improve.
    chosen: tuple[str, ...] = ()
    # The host whose pages are named by their bare paths. The first lines that name hosts choose it.
    home: str = ""
    # The usual pages of a state whose lines have named no host so far. The home must be the host that has them.
    pages_at_home: frozenset[str] = frozenset()
    # Set for the fit that opens one profile into finer ones.
    is_within_a_profile: bool = False

    @property
    def generalization(self) -> str:
        return self.generalize or ("level:2" if self.method == "birch" else "usage")

    @property
    def shortest_view(self) -> float:
        return self.min_time if self.min_time >= 0 else float(self.method == "birch")

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def at_home(self, home: str) -> "Settings":
        return self if self.home or not home else msgspec.structs.replace(self, home=home, pages_at_home=frozenset())

    def with_pages_at_home(self, pages_at_home: list[str]) -> "Settings":
        return msgspec.structs.replace(self, pages_at_home=frozenset(pages_at_home) - {"/"})

    def moment(self, text: str) -> int:
        when = datetime.fromisoformat(text)
        return int((when if when.tzinfo else when.replace(tzinfo=self.zone)).timestamp())

    def changed(self, values: Mapping[str, object]) -> "Settings":
        """These settings with other values, or a UsageError that names the wrong one."""
        known = dict(described())
        merged = msgspec.structs.asdict(self)
        for key, value in values.items():
            name = key.replace("-", "_")
            if name not in known:
                guess = "".join(f" Did you mean {near}?" for near in get_close_matches(name, known, 1))
                raise UsageError(f"There is no setting {key!r}.{guess}")
            merged[name] = _plain(value, many=isinstance(merged[name], tuple))
            if invalid := _invalid_text(merged[name]):
                raise _wrong(name, invalid, "it has bytes that are not UTF-8. In a URL, write such a byte as in %E9.")
            merged["chosen"] = sorted({*merged["chosen"], name})
        try:
            settings = msgspec.convert(merged, Settings, strict=False)
        except msgspec.ValidationError as error:
            problem, _, name = str(error).partition(" - at `$.")
            name = re.split(r"\W", name)[0]
            problem = "Choose" if problem.startswith("Invalid enum") else f"{problem}."
            raise _wrong(name, merged[name], f"{problem} {known[name].description}") from None
        _validate(settings)
        if "hierarchy" in values:
            settings = msgspec.structs.replace(settings, categories=_read_categories(settings.hierarchy))
        return settings

    def differences(self, other: "Settings", change: str) -> list[str]:
        """The settings of one kind whose meaning differs."""
        return [
            name
            for name, about in described()
            if (about.extra or {})["change"] == change and _meaning(self, name) != _meaning(other, name)
        ]

    def remembered(self) -> dict[str, Any]:
        """What the user has chosen, but for the settings that hold for one run only."""
        lasting = {name for name, about in described() if (about.extra or {})["change"] != "forget"}
        return {name: getattr(self, name) for name in self.chosen if name in lasting}


def described() -> Iterator[tuple[str, Meta]]:
    for name, annotation in Settings.__annotations__.items():
        yield from ((name, about) for about in getattr(annotation, "__metadata__", ()))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@lru_cache(maxsize=64)
def seconds(duration: Duration) -> float:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw]?)", str(duration))
    if not match:
        raise ValueError("write a duration as 90s, 30m, 12h or 7d")
    return float(match[1]) * _UNITS[match[2]]


def read_config(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the settings in {path} as UTF-8 TOML: {error}") from None
    for name in ("hierarchy", "sessions", "socket", "geoip"):
        if values.get(name) and isinstance(values[name], str):
            values[name] = str(path.parent / values[name])
    return {key.replace("-", "_"): value for key, value in values.items()}


def _plain(value: object, *, many: bool) -> object:
    """A value as TOML and Python callers naturally write it, in the form that flags have."""
    if isinstance(value, dict) and many:
        return list(_pairs(value))
    if hasattr(value, "tolist"):  # numpy's, as a grid search gives them
        value = value.tolist()
    if isinstance(value, Path) or hasattr(value, "isoformat"):
        value = str(value)
    if many and isinstance(value, str | list | tuple):
        return [item for item in ([value] if isinstance(value, str) else value) if item != ""]
    return value


def _pairs(table: dict[str, object], prefix: str = "") -> Iterator[str]:
    """As `key=value`. TOML takes a bare key with dots, such as a host, for tables within tables."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _pairs(value, f"{prefix}{key}.")
        else:
            yield from (f"{prefix}{key}={item}" for item in (value if isinstance(value, list) else [value]))


def _invalid_text(value: object) -> str:
    items = value if isinstance(value, list) else [value]
    return next((item for item in items if isinstance(item, str) and RAW_BYTE.search(item)), "")


def _meaning(settings: Settings, name: str) -> object:
    meant_by = {"hierarchy": "categories", "generalize": "generalization", "min_time": "shortest_view"}
    value = getattr(settings, meant_by.get(name, name))
    return seconds(value) if name in ("timeout", "frame") else value


def _wrong(name: str, value: object, reason: object) -> UsageError:
    return UsageError(f"{flag(name)} cannot be {value!r}: {reason}")


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _validate(settings: Settings) -> None:
    def lasting(value: Duration) -> None:
        _require(seconds(value) >= 1, "it must be a second or more")

    def rewriting(rule: str) -> None:
        pattern, space, replacement = rule.rpartition(" ")
        _require(space, "write a regular expression, a space, and its replacement")
        re.sub(pattern, replacement, "")

    def zone(name: str) -> None:
        try:
            ZoneInfo(name)
        except (KeyError, OSError):
            raise ValueError("give an IANA name, such as Europe/Berlin") from None

    checks: dict[str, Any] = {
        "timezone": zone,
        "timeout": lasting,
        "frame": lambda value: _require(seconds(value) and not seconds(value) % MINUTE, "use whole minutes"),
        "refit_every": lasting,
        "keep": lambda value: _require(value == "" or seconds(value) >= DAY, "it must be a day or more"),
        "lateness": seconds,
        "checkpoint_every": seconds,
        "half_life": lambda value: None if value in ("auto", "none") else lasting(value),
        "since": lambda value: value and settings.moment(value),
        "until": lambda value: value and settings.moment(value),
        "trusted_proxy": lambda value: ipaddress.ip_network(value, strict=False),
        "ignore_client": lambda value: ipaddress.ip_network(value, strict=False),
        "site_of": lambda value: _require(re.fullmatch(r"[\w.-]+=\S+", value), "write it as docs=docs.example.org"),
        "site_of_file": lambda value: _require(
            re.fullmatch(r"[\w.-]*[A-Za-z][\w.-]*=.+", value), "write it as example.org=shop*.log"
        ),
        "rewrite": rewriting,
        "generalize": lambda value: _require(
            re.fullmatch(r"|usage|none|level:([2-9]|[1-3]\d)", value), "use usage, none, or level:N from 2 up"
        ),
        "sessions": lambda value: _require(value != "-", "give a file. For standard output, that is /dev/stdout"),
        "listen": lambda value: _require(re.fullmatch(r"|\S+:\d{1,5}", value), "write it as 127.0.0.1:8080"),
    }
    for name, check in checks.items():
        given = getattr(settings, name)
        for value in given if isinstance(given, tuple) else [given]:
            try:
                check(value)
            except (ValueError, IndexError, re.error) as error:
                raise _wrong(name, value, error) from None
    if settings.since and settings.until and settings.moment(settings.since) >= settings.moment(settings.until):
        raise UsageError("--since must come before --until.")
    if len(settings.goal) > MAX_GOALS:
        raise UsageError(f"There can be at most {MAX_GOALS} goals.")
    if settings.min_weight and settings.compression:
        raise UsageError("--min-weight and --compression both choose mu. Give one, and set the other to 0.")


def _read_categories(path: str) -> tuple[tuple[str, str], ...]:
    if not path:
        return ()
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the hierarchy {path} as UTF-8 CSV: {error}") from None
    delimiter = max(",;\t", key=lambda mark: sum(mark in line for line in lines))
    rules: list[tuple[str, str]] = []
    for number, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1):
        cells = [cell.strip() for cell in row if cell.strip()]
        is_rule = bool(cells) and bool(re.match(r"[/*]|https?://|[\w-]+\.[\w.-]+/", cells[0]))
        if not cells or cells[0].startswith("#") or not (rules or is_rule):  # blank, comment or heading
            continue
        if not is_rule or len(cells) < 2 or not cells[1].strip("/"):
            raise UsageError(f"{path}, line {number}: write a URL pattern and a category, as /cs/*,Science/CS")
        rules.append((cells[0], cells[1].strip("/")))
    if not rules:
        raise UsageError(f"{path} holds no rule. Write a URL pattern and a category, as /cs/*,Science/CS")
    return tuple(rules)

"""Finds the columns without which a line is no request: its time, its URL and its status."""

import re

from streamgen.pages.tags import TAG_KEYS
from streamgen.parsing.inference.casting import WHOLE_URL, Casting, any_rival, fullness
from streamgen.parsing.inference.columns import MOST, NEARLY_ALL, NUMERIC_DATE, Column

_USUAL_STATUS = ("200", "204", "206", "301", "302", "304", "403", "404")
_FEW_LINES = 8  # may all be errors
_MONTHS = 12
# Cookies are set apart by semicolons.
_TAGGED_QUERY = re.compile(rf"(?:[^;/]*&)?(?:utm_\w+|{'|'.join(TAG_KEYS)})=[^;]*")


def find_time(casting: Casting) -> bool:
    def merit(column: Column) -> float:
        has_zone = bool(re.search(r"Z$|[+-]\d\d:?\d\d", column.filled[0]))
        return column.share("time") + column.is_bracketed + has_zone / 2

    time = casting.choose("time", lambda column: column.is_mostly("time", "epoch"), merit)
    if time and time.is_mostly("epoch"):
        casting.variables[time] = "$msec"
    elif time and re.fullmatch(r"\d\d/\w{3}/[\d:]+ [+-]\d{4}", time.filled[0]):
        casting.variables[time] = "$time_local"
    elif time:
        casting.variables[time] = "$time" + _date_order(time, casting.notes)
    else:
        date = next((column for column in casting.columns if column.is_mostly("date")), None)
        time = next((column for column in casting.columns if column.is_mostly("clock")), None)
        if not date or not time:
            return False
        casting.variables |= {date: "$date" + _date_order(date, casting.notes), time: "$time"}
    return True


def _date_order(column: Column, notes: list[str]) -> str:
    dates = [date for value in column.filled if (date := re.match(NUMERIC_DATE, value))]
    if not dates:
        return ""
    firsts, seconds = ({int(date[part]) for date in dates} for part in (1, 2))
    if max(firsts | seconds) > _MONTHS:
        return "_day_first" if max(firsts) > _MONTHS else "_month_first"
    if len(firsts) != len(seconds):
        is_day_first, reason = len(firsts) > len(seconds), "the day is the number that changes more often"
    elif "/" in dates[0][0]:
        is_day_first, reason = False, "most servers that write slashes do so"
    else:
        is_day_first, reason = True, "they have no slashes"
    part, other = ("day", "month") if is_day_first else ("month", "day")
    notes.append(
        f"The dates could start with the day or the month. They were read with the {part} first, as {reason}. "
        f"If that is wrong, give the format with --log-format, and `{other}_first` in it."
    )
    return f"_{part}_first"


def find_request(casting: Casting) -> bool:
    request = casting.choose("request", lambda column: column.is_mostly("request"), fullness)
    if not request:
        return _find_parts_of_request(casting)
    targets = [value.split()[1] for value in request.filled if len(value.split()) > 1]
    whole = [target for target in targets if re.match(r"https?://|[\w.-]+\.\w+/", target)]
    # Scanners ask for other sites' http:// pages, so one or two of those show nothing.
    if len(whole) > MOST * len(targets) and (len(whole) > 2 or not whole[0].startswith("http:")):
        casting.variables[request] = f"$request_method {WHOLE_URL} $server_protocol"
    return True


def _find_parts_of_request(casting: Casting) -> bool:
    method = casting.choose("method", lambda column: column.is_mostly("method"), fullness)

    def merit(column: Column) -> float:
        follows_method = method is not None and 0 < column.place - method.place <= 2
        has_queries = any("?" in value for value in column.filled)
        return column.share("path") * (2 + has_queries / 2) + 2 * column.fullness + follows_method

    def is_url(column: Column) -> bool:
        return column.is_mostly("path", "whole_url")

    def is_bare_path(column: Column) -> bool:
        follows_method = method is not None and column.place == method.place + 1
        is_in_place = column.is_called("path") if column.key else follows_method
        return is_in_place and column.share("bare_path") > MOST and not is_url(column)

    # A referrer also looks like a URL, so a path without its first slash, as Akamai writes it, comes before that.
    has_paths = any(column.is_mostly("path") for column in casting.free("url"))
    if method and not has_paths and (url := casting.choose("url", is_bare_path, fullness)):
        casting.variables[url] = "$bare_path"
    elif not (url := casting.choose("url", is_url, merit, any_rival)):
        return False
    elif url.is_mostly("whole_url"):
        casting.variables[url] = WHOLE_URL

    def is_query(column: Column) -> bool:
        follows_url = not column.key and column.place == url.place + 1
        has_tags = any(_TAGGED_QUERY.fullmatch(value) for value in column.filled)
        return column.is_named_for("query") or ((follows_url or has_tags) and column.share("query") > MOST)

    if not any("?" in value for value in url.filled):
        casting.choose("query", is_query, fullness)
    return True


def find_status(casting: Casting) -> bool:
    request = casting.roles.get("request") or casting.roles["url"]

    def usual(column: Column) -> float:
        return sum(value[:3] in _USUAL_STATUS for value in column.values) / len(column.values)

    def fits(column: Column) -> bool:
        is_telling = column.is_named_for("status") or usual(column) > 0 or len(column.values) < _FEW_LINES
        return is_telling and column.is_mostly("status", least=NEARLY_ALL)

    def merit(column: Column) -> float:
        return column.share("status") + column.fullness + usual(column) + (column.place == request.place + 1) / 2

    return bool(casting.choose("status", fits, merit, any_rival))

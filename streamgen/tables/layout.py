"""Tells a table of clicks from a log by a file's first lines, and finds its header."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from typing import IO, Any, NamedTuple, cast

import msgspec

from streamgen.errors import StreamgenError
from streamgen.sources.blocks import Blocks, blocks_of, raise_unless_damage
from streamgen.sources.reading import Reader, open_raw
from streamgen.sources.unpacking import PARQUET_MARK
from streamgen.tables import roles
from streamgen.tables.roles import Sample, hinted, mostly, named
from streamgen.text import printable

PARQUET, DELIMITED, JSON = "Parquet", "CSV", "JSON"

_HEAD = 1 << 16  # bytes
_LINES_ABOVE_A_HEADER, ROWS_LOOKED_AT = 30, 20
_LINES_ABOVE_OBJECTS = 4
_DELIMITERS = ",;\t|"
_DATA = re.compile(r"\d:\d\d|://|\d{5}|\d[-./]\d+[-./]\d")  # which no header has
_BROWSER, _REQUEST = re.compile(r"Mozilla/\d"), re.compile(r"(?:GET|POST|HEAD) /")
_URL_OR_REQUEST = re.compile(f"{roles.URL.pattern}|{_REQUEST.pattern}")
_WITH_SECONDS = re.compile(r".*\d:\d\d:\d\d|1\d{9}|1\.\d+e\+")
_FOR_AN_ADDRESS = re.compile("ip|addr|client|remote|host|forwarded", re.IGNORECASE)
_OBJECT = re.compile(rb"\s*\{(?!')")  # not a Python dict, as pandas writes one into a cell
_BY_COLUMN = re.compile(rb'\{"[^"]+":\{"0":[^{]*,"1":')  # as pandas writes JSON unless told otherwise
# Logs have columns of these names too, for those who have logged in.
_ALSO_IN_LOGS = {"user", "username", "cookie", "uid", "session", "sid"}


class Layout(NamedTuple):
    kind: str
    delimiter: str = ""
    header: tuple[str, ...] = ()
    header_lines: int = 0  # up to the first row
    is_empty: bool = False  # then it may as well be part of a log


@contextmanager
def text_of(name: str) -> Iterator[tuple[IO[bytes], Blocks]]:
    """A file's unpacked text as UTF-8, and what will say whether it was damaged."""
    with closing(Reader(name)) as reader:
        source = blocks = reader.unpacked or Blocks(blocks_of(reader.raw))
        if blocks.opening().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # a spreadsheet's "Unicode text"
            blocks = Blocks(map(str.encode, codecs.iterdecode(blocks.rest(), "utf-16", "replace")))
        text = io.BufferedReader(blocks)
        if text.peek(3).startswith(codecs.BOM_UTF8):
            text.read(3)
        yield cast(IO[bytes], text), source


def flattened(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """A JSON object's values as text, under dotted names. GA4's lists of keys and values are objects too."""
    flat: dict[str, str] = {}
    for key, value in record.items():
        if isinstance(value, list):
            value = {
                item["key"]: _filled_slot(item.get("value"))
                for item in value
                if isinstance(item, dict) and "key" in item
            }
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        elif value is not None:
            flat[f"{prefix}{key}"] = str(value)
    return flat


def _filled_slot(value: object) -> object:
    """GA4 has a slot for each type of value, and fills one."""
    return next((item for item in value.values() if item is not None), None) if isinstance(value, dict) else value


def objects_in(lines: list[bytes]) -> list[dict[str, Any]]:
    """A line that is no object gives an empty one."""
    objects: list[dict[str, Any]] = []
    for line in filter(bytes.strip, lines):
        objects.append({})
        with suppress(ValueError, RecursionError):
            objects[-1] = msgspec.json.decode(line, type=dict)
    return objects


def layout_of(name: str, chosen: list[str]) -> Layout | None:
    """None for anything but a table of clicks. A file that has a `chosen` column is one."""
    with open_raw(name) as raw:
        if raw.read(len(PARQUET_MARK)) == PARQUET_MARK:
            return _layout_of_parquet(raw, chosen)
    with text_of(name) as (text, _):
        lines = text.read(_HEAD).split(b"\n")
    if _BY_COLUMN.match(lines[0]):
        raise StreamgenError(f"{name} is a table saved column by column. In pandas, give to_json orient='records'.")
    if any(map(_OBJECT.match, lines[:_LINES_ABOVE_OBJECTS])):
        objects = objects_in(lines[:ROWS_LOOKED_AT])
        layout, sample = Layout(JSON), _sample_of(objects)
    elif found := _with_header(lines):
        objects, (layout, sample) = [], found
    else:
        return None
    parents = [column.partition(".")[0] for column in chosen]  # whose cells may be JSON
    is_chosen = not set(map(roles.plain, chosen + parents)).isdisjoint(map(roles.plain, sample))
    if not is_chosen and not _holds_clicks(sample, layout.kind):
        return None
    if not _has_page_urls(sample) and (key := _list_of_views(objects)):
        raise StreamgenError(
            f"{name} has its page views in a list, {printable(key)}, within each row. A table needs a row for each "
            "view, with the visitor's id: pandas.json_normalize makes one, with that list as its record_path."
        )
    return layout


def _layout_of_parquet(file: IO[bytes], chosen: list[str]) -> Layout | None:
    from streamgen.sources.parquet import first_rows, texts_of  # loads pyarrow

    try:
        rows = first_rows(file, ROWS_LOOKED_AT)
        is_a_log = rows is not None and not chosen and holds_requests(texts_of(rows))
    except Exception as error:  # the table's reader will say what is wrong with it
        raise_unless_damage(error)
        return Layout(PARQUET)
    return None if is_a_log else Layout(PARQUET, is_empty=rows is None)


def _sample_of(objects: list[dict[str, Any]]) -> Sample:
    records = list(map(flattened, objects))
    return {key: [own.get(key, "") for own in records] for key in {key for own in records for key in own}}


def _has_page_urls(sample: Sample) -> bool:
    return any(mostly(roles.URL, sample[column]) for column in named("page", sample))


def _list_of_views(objects: list[dict[str, Any]]) -> str:
    """The key of a list whose items have a URL and a time, as Matomo's `actionDetails` do."""
    for key, value in (item for record in objects for item in record.items()):
        if isinstance(value, list):
            items = _sample_of([item for item in value if isinstance(item, dict)])
            if _has_page_urls(items) and named("time", items):
                return key
    return ""


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line.rstrip("\r")], delimiter=delimiter), [])]
    except csv.Error:
        return []


def _with_header(raw_lines: list[bytes]) -> tuple[Layout, Sample] | None:
    """Titles and notes may stand above it, so it is the line with the most known names, and then the most cells."""
    lines, candidates = [line.decode(errors="replace") for line in raw_lines], []
    for number, line in enumerate(lines[:_LINES_ABOVE_A_HEADER]):
        if line.startswith("#F") or _DATA.search(line):  # W3C's #Fields head a log
            continue
        for delimiter in _DELIMITERS:
            if len(names := list(filter(None, _cells(line, delimiter)))) > 1:
                known = sum(bool(named(role, names)) for role in roles.ROLES)
                candidates.append((known, len(names), -number, delimiter, number))
    if not candidates:
        return None
    *_, delimiter, number = max(candidates)
    header_lines = number + 1
    rows = (_cells(line, delimiter) for line in lines[header_lines:])
    filled = list(islice(filter(any, rows), ROWS_LOOKED_AT))
    names = _cells(lines[number], delimiter)
    if _have_row_names(filled, names):
        names.insert(0, "")
    header: list[str] = []
    for place, name in enumerate(names, 1):
        header.append(name if name and name not in header else f"{name} (column {place})".strip())
    sample = {name: [row[place] for row in filled if place < len(row)] for place, name in enumerate(header)}
    return Layout(DELIMITED, delimiter, tuple(header), header_lines), sample


def _have_row_names(rows: list[list[str]], names: list[str]) -> bool:
    """R puts a number before each row, and nothing for it in the header. The times are then one column further on."""
    if not all(len(row) == len(names) + 1 for row in rows):
        return False
    places = [names.index(name) for name in named("time", names)]
    in_place, further_on = (
        any(mostly(roles.MOMENT, [row[place + shift] for row in rows]) for place in places) for shift in (0, 1)
    )
    return further_on and not in_place


def _any_is_like(sample: Sample, pattern: re.Pattern[str], columns: Iterable[str]) -> bool:
    return any(mostly(pattern, sample[column]) for column in columns)


def _speaks_of_http(sample: Sample) -> bool:
    statuses = [name for name in sample if "status" in name.lower() or roles.plain(name).endswith("responsecode")]
    return _any_is_like(sample, roles.STATUS, statuses) or _any_is_like(sample, _REQUEST, sample)


def holds_requests(sample: Sample) -> bool:
    """Whether a DataFrame or a Parquet file is an access log, whose page views and robots are yet to be found."""
    addresses = [name for name in sample if _FOR_AN_ADDRESS.search(name) and "version" not in name.lower()]
    has_parts = all(_any_is_like(sample, part, sample) for part in (_URL_OR_REQUEST, _WITH_SECONDS))
    is_a_log = has_parts and _speaks_of_http(sample) and _any_is_like(sample, roles.ADDRESS, addresses)
    return is_a_log and not _telling_ids(sample)


def _ids(sample: Sample) -> list[str]:
    return [name for role in ("visitor", "session") for name in (*named(role, sample), *hinted(role, sample))]


def _telling_ids(sample: Sample) -> list[str]:
    """Those that a log would not have."""
    return [
        name for name in _ids(sample) if roles.plain(name) not in _ALSO_IN_LOGS and set(sample[name]) - {*roles.NO_ID}
    ]


def _holds_clicks(sample: Sample, kind: str) -> bool:
    """An export of an access log has statuses, or knows its visitors only by their addresses."""
    having, columns = partial(_any_is_like, sample), list(sample)
    if roles.is_ga4_as_text(sample):  # whose cells may have several lines, so that the sample is of no use
        return True
    if _speaks_of_http(sample):
        return False
    ids = _ids(sample)
    if named("address", columns) or having(roles.ADDRESS, columns) or having(_BROWSER, columns):
        ids = _telling_ids(sample)
        if not ids or having(roles.STATUS, columns):
            return False
    has_urls, has_times = having(roles.URL, columns), having(roles.MOMENT, columns)
    has_pages = has_urls or named("page", columns) or hinted("page", columns)
    if ids:
        return bool(has_pages or (has_times and named("event", columns)))
    # A header may be in any language. JSON with unknown keys is more often a log that needs --json-field.
    return kind == DELIMITED and has_urls and has_times and not having(roles.STATUS, columns)

"""Results and labelled sessions as files. The extension picks the format."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from streamgen.queries.requests import SEGMENTS, Json
from streamgen.report.targets import created
from streamgen.text import valid_text

RESULT_TYPES = (".html", ".json", ".csv")
SESSION_TYPES = (".jsonl", ".json", ".csv", ".parquet")
_FOR_THE_PAGE = ("urls", "explored")
_BEYOND_PRINTABLE_ASCII = re.compile(r"[^\x00-\x7e]+")
_LIKE_A_FORMULA = re.compile(r'"\s*[=+@-]')  # the start of a quoted cell


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    rows = list(rows)
    text = _quoted(rows)
    if _LIKE_A_FORMULA.search(text):  # rare, so one search of the whole saves a look at each cell
        text = _quoted([_as_text(cell) for cell in row] for row in rows)
    return text.encode()


def _quoted(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _LIKE_A_FORMULA.match(f'"{cell}') else cell


def _profiles_csv(profiles: list[Json]) -> bytes:
    """A row for each page of each profile."""
    profile_keys, page_keys = ("id", "label", "share", "sessions"), ("url", "support", "lift")
    rows = (
        [*(profile[key] for key in profile_keys), *(listed[key] for key in page_keys)]
        for profile in profiles
        for listed in profile["pages"]
    )
    return _csv([[*profile_keys, *page_keys], *rows])


def write_result(report: Json, target: str) -> None:
    """`report` is the answer to `/v1/report`."""
    kind = Path(target).suffix.lower()
    if kind == ".html":
        from streamgen.report.page import page  # slow to import

        content = page(report).encode()
    elif kind == ".json":
        content = json_lines([{key: value for key, value in report.items() if key not in _FOR_THE_PAGE}])
    else:
        content = _profiles_csv(report["profiles"])
    with created(target) as file:
        file.write(content)


def json_lines(rows: Sequence[object]) -> bytes:
    """All in ASCII. JSON escapes only ASCII's own control characters, and a terminal obeys some others too."""
    try:
        lines = msgspec.json.Encoder().encode_lines(rows)
    except UnicodeEncodeError:  # bytes of a log that are no UTF-8
        texts = (json.dumps(row, separators=(",", ":"), ensure_ascii=False) for row in msgspec.to_builtins(rows))
        lines = "".join(f"{valid_text(text)}\n" for text in texts).encode(errors="replace")
    if lines.isascii() and b"\x7f" not in lines:
        return lines
    return _BEYOND_PRINTABLE_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], lines.decode()).encode()


class SessionFormat(NamedTuple):
    """Encoding is apart from writing, so that a cluster's workers can do it."""

    extension: str
    with_client: bool
    more: tuple[str, ...] = ()  # columns

    @property
    def _columns(self) -> list[str]:
        first = ["start", "end", "pages", "profile", "membership", "automated", *["client"] * self.with_client]
        return [*first, "reason", "site", *SEGMENTS, "goals", "seconds", *["visitor"] * self.with_client, *self.more]

    def encode(self, rows: list[Json]) -> Any:
        if self.extension == ".parquet":
            return _arrow_table(rows, self._columns)
        if self.extension == ".csv":
            return _csv(zip(*(_cells(rows, column) for column in self._columns), strict=True))
        return json_lines(rows)

    def write(self, encoded: Iterable[Any], file: IO[bytes]) -> None:
        if self.extension == ".parquet":
            from pyarrow.parquet import ParquetWriter  # slow to import

            with ParquetWriter(file, self.encode([]).schema, compression="zstd") as writer:
                for table in encoded:
                    writer.write_table(table)
            return
        if self.extension == ".csv":
            file.write(_csv([self._columns]))
        for part in encoded:
            file.write(part)


def _pages_as_text(pages: list[str]) -> str:
    text = " ".join(pages)
    has_other_spaces = text.count(" ") >= len(pages)
    return " ".join(page.replace(" ", "%20") for page in pages) if has_other_spaces else text


_LISTS_AS_TEXT: dict[str, Callable[[Any], str]] = {
    "pages": _pages_as_text,
    "goals": "; ".join,
    "seconds": lambda seconds: " ".join(map(str, seconds)),
}


def _cells(rows: list[Json], column: str) -> list[object]:
    values = list(map(itemgetter(column), rows))
    return list(map(_LISTS_AS_TEXT[column], values)) if column in _LISTS_AS_TEXT else values


def _arrow_table(rows: list[Json], columns: list[str]) -> Any:
    import pyarrow as pa  # slow to import

    types = {"pages": pa.list_(pa.string()), "membership": pa.float64(), "automated": pa.bool_()}
    types |= {"goals": pa.list_(pa.string()), "seconds": pa.list_(pa.int64()), "weight": pa.float64()}
    given = [(name, types.get(name, pa.string())) for name in columns]
    # Where release 0.1.0 had it, for programs that read columns by position.
    given.insert(columns.index("reason"), ("memberships", pa.map_(pa.string(), pa.float64())))
    stored = [(name, pa.timestamp("ms", "UTC") if name in ("start", "end") else kind) for name, kind in given]
    return pa.Table.from_pylist(rows, pa.schema(given)).cast(pa.schema(stored))

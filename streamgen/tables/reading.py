"""Files and DataFrames as streams of Arrow tables."""

import csv
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from streamgen.errors import StreamgenError
from streamgen.sources import nesting
from streamgen.sources.blocks import damage_warning
from streamgen.sources.discovery import anchored
from streamgen.sources.nesting import Arrow
from streamgen.sources.parquet import ROWS_AT_ONCE, lines_of_rows, opened_parquet, texts_of
from streamgen.sources.reading import open_raw
from streamgen.tables.layout import (
    DELIMITED,
    PARQUET,
    ROWS_LOOKED_AT,
    Layout,
    flattened,
    holds_requests,
    objects_in,
    text_of,
)
from streamgen.tables.roles import named

Columns = dict[str, Arrow]  # by their dotted names

PART = 1 << 16  # rows
_NULLS = (r"\N", r"\\N", "NULL")  # as databases export a missing value; `NA` is also Namibia
_PARTITION, _NO_PARTITION = re.compile(r"/(\w+)=([^/]*)(?=/)"), ("__HIVE_DEFAULT_PARTITION__", *_NULLS)
_PARTITIONED_BY = ("event", "host", "device", "country")  # a `client_id=` or a `source=` is rather about the export
_CHUNK = 1 << 22  # bytes of text
_LINES_IN_A_CELL = 200
_JSON_OBJECT = r'(?s)^\{\s*".*\}\s*$'


class Table:
    """It can be read any number of times."""

    def __init__(self, label: str, kind: str) -> None:
        self.label, self.kind = label, kind
        self.warnings: dict[str, str] = {}  # by their kind
        self.size, self.done = 0, 0.0  # bytes, and the part of them that has been read

    def option(self, name: str, value: str) -> str:
        """A setting, as a message tells the user to give it."""
        return f"--{name.replace('_', '-')} {shlex.quote(value)}"

    def _tables(self, wanted: list[str] | None, repetitive: list[str]) -> Iterator[Arrow]:
        raise NotImplementedError

    def parts(self, wanted: list[str] | None = None, repetitive: list[str] | None = None) -> Iterator[Columns]:
        """Of `repetitive` columns, each value may come once, in a dictionary."""
        try:
            for table in self._tables(wanted, repetitive or []):
                for start in range(0, len(table), PART):
                    part = _with_json_cells_opened(table.slice(start, PART), wanted)
                    yield {name: nesting.column(part, name) for name in wanted or nesting.names(part)}
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, MemoryError):
                raise
            raise StreamgenError(f"Cannot read {self.label}: {getattr(error, 'strerror', None) or error}") from None


def _holding(wanted: list[str] | None, columns: Iterable[str]) -> list[str]:
    """The columns that are wanted, or have a wanted one inside."""
    return [column for column in columns if not wanted or any(nesting.is_in(name, column) for name in wanted)]


def _with_json_cells_opened(table: Arrow, wanted: list[str] | None) -> Arrow:
    """Warehouses export a nested column as JSON text. Its keys are added as columns, under dotted names."""
    missing = [name for name in wanted or () if name not in table.column_names]
    if wanted and not missing:
        return table
    for parent in _holding(missing, table.column_names):
        cells = nesting.column(table, parent)
        if cells.type not in (pa.string(), pa.large_string(), pa.string_view()):
            continue
        cells = nesting.as_text(cells)
        is_object = pc.match_substring_regex(cells, _JSON_OBJECT)
        if not pc.any(is_object).as_py():
            continue
        lines = pc.if_else(is_object, pc.replace_substring(cells, "\n", " "), "{}")
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()
        keys = [name.removeprefix(f"{parent}.") for name in missing if nesting.is_in(name, parent)]
        objects = _json(text.to_pybytes(), keys)
        for key in (keys or nesting.names(objects)) if objects.num_columns else ():
            table = table.append_column(f"{parent}.{key}", nesting.column(objects, key))
    return table


class InMemory(Table):
    def __init__(self, frame: Any) -> None:
        super().__init__("the table", "DataFrame")
        if hasattr(frame, "collect_schema") and hasattr(frame, "collect") and not hasattr(frame, "height"):
            frame = frame.collect()  # Polars' lazy kind
        if isinstance(frame, dict):  # as pandas' `to_dict` gives it, each column may be a dict by row
            frame = {name: list(cells.values()) if isinstance(cells, dict) else cells for name, cells in frame.items()}
        try:
            self._table = _from_pandas(frame) if hasattr(frame, "iloc") else pa.table(frame)
        except pa.ArrowException as error:
            raise StreamgenError(f"Cannot read the table: {error}") from None

    def option(self, name: str, value: str) -> str:
        return f"{name}={value!r}"

    def _tables(self, wanted: list[str] | None, repetitive: list[str]) -> Iterator[Arrow]:
        yield self._table

    @property
    def is_empty(self) -> bool:
        return not len(self._table)

    def is_a_log(self) -> bool:
        return holds_requests(texts_of(self._table.slice(0, ROWS_LOOKED_AT)))

    def write_as_a_log(self, file: IO[bytes]) -> None:
        file.writelines(lines_of_rows(self._table.to_batches(ROWS_AT_ONCE)))


def _from_pandas(frame: Any) -> Arrow:
    """Column by column, so that one with values of several types is no obstacle."""
    if frame.ndim != 2:
        raise StreamgenError("A Series is no table of clicks. Give a DataFrame with a visitor, a time and a page.")
    has_index = any(frame.index.names) or frame.index.dtype.kind == "M"
    columns: dict[str, Arrow] = {}
    for name, values in (frame.reset_index(allow_duplicates=True) if has_index else frame).items():
        if str(values.dtype).startswith("period"):
            values = values.dt.to_timestamp()
        try:
            column = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            column = pa.array(values.astype("string"), from_pandas=True)
        columns.setdefault(str(name), column)
    return pa.table(columns)


class File(Table):
    def __init__(self, name: str, layout: Layout, label: str = "") -> None:
        super().__init__(label or name, layout.kind)
        self._name, self._layout = anchored(name), layout
        self.size = os.path.getsize(name) if os.path.isfile(name) else 0

    def _tables(self, wanted: list[str] | None, repetitive: list[str]) -> Iterator[Arrow]:
        partitions = _partitions_in(self._name)
        for table in self._parquet(wanted, repetitive) if self.kind == PARQUET else self._text(wanted):
            whole = table
            for name in _holding(wanted, partitions):
                if name not in table.column_names:
                    whole = whole.append_column(name, pa.repeat(partitions[name], len(table)))
            yield whole

    def _text(self, wanted: list[str] | None) -> Iterator[Arrow]:
        with text_of(self._name) as (text, source):
            for _ in range(self._layout.header_lines):
                text.readline()
            read = 0
            for chunk in _chunks(text, quoted=self.kind == DELIMITED):
                if source.damage and not chunk.endswith(b"\n"):
                    chunk = chunk[: chunk.rfind(b"\n") + 1]
                if chunk := self._valid(chunk):
                    yield self._delimited(chunk, wanted) if self.kind == DELIMITED else _json(chunk, wanted)
                read += len(chunk)
                self.done = min(read / max(self.size, 1), 1.0)
            if source.damage:
                self.warnings["damage"] = damage_warning(self.label, source.damage)

    def _parquet(self, wanted: list[str] | None, repetitive: list[str]) -> Iterator[Arrow]:
        with open_raw(self._name) if "://" in self._name else pa.OSFile(self._name) as raw:
            known = opened_parquet(raw).schema_arrow
            tops = _holding(wanted, known.names) if wanted else None
            flat = [name for name in repetitive if name in known.names]
            file, read = opened_parquet(raw, flat), 0
            for batch in file.iter_batches(PART if wanted else PART // 8, columns=tops, use_threads=False):
                read += len(batch)
                self.done = read / file.metadata.num_rows
                yield pa.Table.from_batches([batch])

    def _valid(self, chunk: bytes) -> bytes:
        try:
            pa.array([chunk], pa.large_binary()).cast(pa.large_string())
        except pa.ArrowInvalid:
            self.warnings["encoding"] = f"{self.label} is not UTF-8, so some letters are lost. Save it as CSV UTF-8."
            return chunk.decode(errors="replace").encode()
        return chunk

    def _delimited(self, chunk: bytes, wanted: list[str] | None) -> Arrow:
        header, delimiter = list(self._layout.header), self._layout.delimiter
        names = _holding(wanted, header)
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(chunk),
                arrow_csv.ReadOptions(column_names=header, use_threads=False, block_size=len(chunk) + 1),
                arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(header, pa.string()), include_columns=names),
            )
        except pa.ArrowInvalid:
            table = _ragged(chunk, header, delimiter, names)
        cells = [_without_nulls(pc.utf8_trim_whitespace(column)) for column in table.columns]
        is_row = pa.repeat(False, len(table))  # neither empty, nor the header again where files were joined
        for name, column in zip(names, cells, strict=True):
            is_row = pc.or_(is_row, pc.and_(pc.not_equal(column, ""), pc.not_equal(column, name)))
        return pa.table(cells, names).filter(is_row)


def _partitions_in(path: str) -> dict[str, str]:
    """A dataset that is split by a column has it only in its folders' names, as in `event=purchase/part-0.parquet`."""
    values = {key: "" if value in _NO_PARTITION else unquote(value) for key, value in _PARTITION.findall(path)}
    return {key: values[key] for role in _PARTITIONED_BY for key in named(role, values)}


def _without_nulls(cells: Arrow) -> Arrow:
    is_null = pc.is_in(cells, pa.array(_NULLS))
    return pc.if_else(is_null, "", cells) if pc.any(is_null).as_py() else cells


def _ragged(chunk: bytes, header: list[str], delimiter: str, names: list[str]) -> Arrow:
    """pyarrow takes only rows of one width, and a spreadsheet may leave out the empty cells at a row's end."""
    lines = chunk.decode().split("\n")
    try:
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:  # a stray quote must not swallow the rows after it
        rows = [[cell.strip('"\r') for cell in line.split(delimiter)] for line in lines]
    places = {name: header.index(name) for name in names}
    cells = {name: [row[place] if place < len(row) else "" for row in rows] for name, place in places.items()}
    return pa.table(cells, pa.schema(dict.fromkeys(names, pa.string())))


def _chunks(text: IO[bytes], *, quoted: bool) -> Iterator[bytes]:
    """Whole rows. A cell in quotes may have several lines."""
    while chunk := text.read(_CHUNK):
        lines = [chunk, text.readline()]
        quotes = sum(line.count(b'"') for line in lines) if quoted else 0
        while quotes % 2 and len(lines) < _LINES_IN_A_CELL:
            lines.append(text.readline())
            quotes += lines[-1].count(b'"')
        yield b"".join(lines)


def _json(chunk: bytes, wanted: list[str] | None) -> Arrow:
    from pyarrow import json as arrow_json

    # Left to itself pyarrow would make times of texts, and lose whether they had a zone.
    first = objects_in(chunk[: chunk.find(b"\n") + 1].splitlines())
    texts = pa.schema([(key, pa.string()) for own in first for key, value in own.items() if isinstance(value, str)])
    with suppress(pa.ArrowInvalid):  # a broken line, or a key with values of several types
        reading = arrow_json.ReadOptions(use_threads=False, block_size=len(chunk) + 1)
        return arrow_json.read_json(pa.BufferReader(chunk), reading, arrow_json.ParseOptions(explicit_schema=texts))
    records = list(map(flattened, objects_in(chunk.split(b"\n"))))
    names = _holding(wanted, dict.fromkeys(key for record in records for key in record))
    return pa.table({name: pa.array([record.get(name) for record in records], pa.string()) for name in names})

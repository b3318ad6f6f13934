"""Arrow's rows as CSV, so that a log which is kept as Parquet or as a DataFrame is read like any other."""

from collections.abc import Iterable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from pyarrow.parquet import ParquetFile

from streamgen.sources import nesting

ROWS_AT_ONCE = 4096
_BUFFER = 1 << 20  # bytes of each column; without one, a whole group of rows would be held


def lines_of_rows(batches: Iterable[nesting.Arrow]) -> Iterator[bytes]:
    """Under a header. Nested columns have dotted names, as far as the first rows show them."""
    names: list[str] = []
    for batch in filter(len, batches):
        rows, text = pa.Table.from_batches([batch]), pa.BufferOutputStream()
        options = csv.WriteOptions(include_header=not names)
        names = names or nesting.names(rows, with_lists=True)
        cells = (nesting.as_text(nesting.column(rows, name)) for name in names)
        csv.write_csv(pa.table([pc.replace_substring(own, "\n", " ") for own in cells], names), text, options)
        yield text.getvalue().to_pybytes()


def texts_of(rows: nesting.Arrow) -> dict[str, list[str]]:
    """By column, what `lines_of_rows` would write for a table of a few rows."""
    names = nesting.names(rows, with_lists=True)
    return {name: nesting.as_text(nesting.column(rows, name)).to_pylist() for name in names}


def first_rows(file: IO[bytes], count: int) -> nesting.Arrow:
    """Of a Parquet file. None if it has no row."""
    batch = next(filter(len, opened_parquet(file).iter_batches(count, use_threads=False)), None)
    return None if batch is None else pa.Table.from_batches([batch])


def opened_parquet(file: IO[bytes], repetitive: list[str] | None = None) -> nesting.Arrow:
    """The `repetitive` columns come as dictionaries."""
    return ParquetFile(file, read_dictionary=repetitive, buffer_size=_BUFFER, pre_buffer=False)


def lines_of_parquet(file: IO[bytes]) -> Iterator[bytes]:
    return lines_of_rows(opened_parquet(file).iter_batches(ROWS_AT_ONCE, use_threads=False))

"""A Parquet file's rows as CSV, so that a log which is kept in that form is read like any other."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from pyarrow.parquet import ParquetFile

from streamgen.sources import nesting

_ROWS_AT_ONCE = 4096
_BUFFER = 1 << 20  # bytes of each column; without one, a whole group of rows would be held


def lines_of_rows(file: IO[bytes]) -> Iterator[bytes]:
    """Under a header. Nested columns have dotted names, as far as the first rows show them."""
    names: list[str] = []
    for batch in ParquetFile(file, buffer_size=_BUFFER, pre_buffer=False).iter_batches(
        _ROWS_AT_ONCE, use_threads=False
    ):
        rows, text = pa.Table.from_batches([batch]), pa.BufferOutputStream()
        options = csv.WriteOptions(include_header=not names)
        names = names or nesting.names(rows)
        cells = (nesting.as_text(nesting.column(rows, name)) for name in names)
        csv.write_csv(pa.table([pc.replace_substring(own, "\n", " ") for own in cells], names), text, options)
        yield text.getvalue().to_pybytes()

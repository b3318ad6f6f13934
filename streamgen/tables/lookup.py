"""Hashes a column's values, so that each distinct one is judged once and no row becomes a Python object."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from streamgen.arrays import Array
from streamgen.compiled import kernel
from streamgen.machine import SLACK
from streamgen.parsing.judgements import Judgements
from streamgen.parsing.lines import MAX_LINES
from streamgen.searching import hash_bytes, mix
from streamgen.sources.nesting import Arrow, as_text


@kernel
def _hash_texts(text: Array, offsets: Array, hashes: Array) -> None:
    for row in range(len(hashes)):
        start, end = int(offsets[row] - offsets[0]), int(offsets[row + 1] - offsets[0])
        hashes[row] = hash_bytes(text, start, end, 0) if end > start else 0


@kernel
def _mix_all(one: Array, other: Array, mixed: Array) -> None:
    for row in range(len(mixed)):
        mixed[row] = mix(one[row], other[row])


@kernel
def clear_any(hashes: Array, unwanted: Array) -> None:
    """Makes the unwanted hashes 0."""
    for row in range(len(hashes)):
        for other in unwanted:
            if hashes[row] == other:
                hashes[row] = 0


def mixed(first: Array, *others: Array | int) -> Array:
    """A hash of each row's numbers."""
    result = np.array(first, np.int64)
    for other in others:
        _mix_all(result, np.full(len(result), other, np.int64), result)
    return result


def hashes_of(values: Arrow) -> Array:
    """0 for an empty value. A number has the hash of its digits, so a table's format makes no difference."""
    if pa.types.is_dictionary(values.type) and len(values.dictionary) < len(values):
        known: Array = np.append(hashes_of(values.dictionary), 0)
        places: Array = values.indices.cast(pa.int32()).fill_null(-1).to_numpy()
        return known.take(places)
    text, hashes = as_text(values), np.zeros(len(values), np.int64)
    _, offset_bytes, data = text.buffers()
    if len(text) and data:
        offsets = np.frombuffer(offset_bytes, np.int32, len(text) + 1, 4 * text.offset).astype(np.int64)
        padded = np.empty(offsets[-1] - offsets[0] + SLACK, np.uint8)
        padded[:-SLACK] = np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]
        _hash_texts(padded, offsets, hashes)
    return hashes


class Lookup:
    """`judge` takes a row's texts and gives a number. A column that is None is empty, and one at least is not."""

    def __init__(self, judge: Callable[..., int]) -> None:
        self._judge = judge
        self._judgements: Judgements | None = None

    def of(self, columns: Sequence[Arrow | None], rows: int) -> Array:
        present = {place: hashes_of(column) for place, column in enumerate(columns) if column is not None}
        hashes = [own ^ place * (own != 0) for place, own in present.items()]  # a text's meaning depends on its column
        keys, numbers = mixed(*hashes) | 1, np.empty(rows, np.int64)
        for start in range(0, rows, MAX_LINES):
            if not self._judgements or self._judgements.full:
                self._judgements = Judgements(1)
            entries, new = self._judgements.look_up(keys[start : start + MAX_LINES])
            if len(new):
                texts = ([""] * len(new) if own is None else _texts(own, start + new) for own in columns)
                self._judgements.add(list(zip(map(self._judge, *texts))))
            numbers[start : start + MAX_LINES] = self._judgements.table[:, 0].take(entries)
        return numbers


def _texts(column: Arrow, rows: Array) -> list[str]:
    is_view = pa.types.is_string_view(column.type)  # which has no `take`
    texts: list[str] = as_text((as_text(column) if is_view else column).take(rows)).to_pylist()
    return texts

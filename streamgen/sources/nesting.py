"""Nested columns under dotted names: `device.category`, and `event_params.page_location` in GA4's list of pairs."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Arrow = Any  # pyarrow has no annotations

_MOST_KEYS = 200


def is_in(name: str, parent: str) -> bool:
    return name == parent or name.startswith(parent + ".")


def _whole(values: Arrow) -> Arrow:
    if not isinstance(values, pa.ChunkedArray):
        return values
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def _is_a_list(kind: Arrow) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _pairs(values: Arrow) -> Arrow | None:
    """The column as lists of keys with values, if it is that."""
    kind = values.type
    if pa.types.is_map(kind):
        return values.cast(pa.list_(pa.struct([("key", kind.key_type), ("value", kind.item_type)])))
    if not _is_a_list(kind) or not pa.types.is_struct(kind.value_type):
        return None
    return values if {"key", "value"} <= {field.name for field in kind.value_type} else None


def _children(values: Arrow) -> dict[str, Arrow]:
    if isinstance(values, pa.Table):
        return dict(zip(values.column_names, values.columns, strict=True))
    return dict(zip((field.name for field in values.type), values.flatten(), strict=True))


def _is_a_list_of_texts(values: Arrow) -> bool:
    """As Caddy keeps each header."""
    return _is_a_list(values.type) and values.type.value_type in (pa.string(), pa.large_string())


def names(parent: Arrow, prefix: str = "", *, with_lists: bool = False) -> list[str]:
    """The dotted names of all columns that have one value in a row, and perhaps of those with a list of texts."""
    found = []
    for name, values in _children(parent).items():
        if pa.types.is_struct(values.type):
            found += names(values, f"{prefix}{name}.", with_lists=with_lists)
        elif not pa.types.is_nested(values.type) or (with_lists and _is_a_list_of_texts(values)):
            found.append(prefix + name)
        elif (pairs := _pairs(_whole(values))) is not None:
            keys = as_text(_children(pairs.flatten())["key"]).unique()[:_MOST_KEYS].to_pylist()
            found += [f"{prefix}{name}.{key}" for key in keys]
    return found


def column(parent: Arrow, name: str) -> Arrow:
    """All null where this part of a table lacks it."""
    children = _children(parent)
    if name in children and (not pa.types.is_nested(children[name].type) or _is_a_list_of_texts(children[name])):
        return _whole(children[name])
    for top, values in children.items():
        if name.startswith(top + "."):
            rest, values = name[len(top) + 1 :], _whole(values)
            if pa.types.is_struct(values.type):
                return column(values, rest)
            if (pairs := _pairs(values)) is not None:
                return _value_of(pairs, rest)
    return pa.nulls(len(parent), pa.string())


def _value_of(pairs: Arrow, key: str) -> Arrow:
    flat = _children(pairs.flatten())
    places = np.flatnonzero(pc.equal(as_text(flat["key"]), key).to_numpy(zero_copy_only=False))
    owners = np.arange(len(pairs)).repeat(pc.list_value_length(pairs).fill_null(0).to_numpy())
    place_of = np.full(len(pairs), -1)
    place_of[owners[places]] = places
    kinds = _children(flat["value"]).values() if pa.types.is_struct(flat["value"].type) else [flat["value"]]
    taken = pa.array(place_of, mask=place_of < 0)
    return pc.coalesce(*(_as_string(values).take(taken) for values in kinds))


def _as_string(values: Arrow) -> Arrow:
    if pa.types.is_dictionary(values.type):
        return _as_string(values.dictionary).take(values.indices)
    if _is_a_list_of_texts(values):
        return pc.binary_join(values.cast(pa.list_(pa.string())), ", ")
    if pa.types.is_floating(values.type):  # pandas makes floats of whole numbers with gaps
        values = pc.if_else(pc.is_nan(values), None, values)
        is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**62))
        whole = pc.if_else(is_whole, values, None).cast(pa.int64(), safe=False)
        return pc.coalesce(whole.cast(pa.string()), values.cast(pa.string()))
    if pa.types.is_duration(values.type):  # as pandas reads MySQL's times of day
        values = values.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.time64("us"))
    try:
        return values.cast(pa.string())
    except pa.ArrowException:  # such as a UUID's bytes
        texts = (value.hex() if isinstance(value, bytes) else value and str(value) for value in values.to_pylist())
        return pa.array(texts, pa.string())


def as_text(values: Arrow) -> Arrow:
    """A missing value is empty."""
    text = _as_string(values)
    return text.fill_null("") if text.null_count else text

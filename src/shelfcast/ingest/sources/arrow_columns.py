"""Converts the many column types of databases and Arrow to the reader's few: numbers, flags, times and text."""

import datetime
from collections.abc import Collection, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shelfcast.ingest.parse.cells import as_text

_TEXT = pa.dictionary(pa.int32(), pa.large_string())
_SAME_KIND: list[set[type]] = [{int, float}, {bool}, {str}, {datetime.date}, {datetime.datetime}]


def from_values(values: Sequence[Any]) -> pa.Array:
    """A column of Python values from a driver, as Arrow. A mix of numbers and text is text, so 007 is not 7."""
    kinds = set(map(type, values)) - {type(None)}
    if Decimal in kinds and kinds <= {Decimal, int}:
        return from_digits(pa.array([None if one is None else f"{Decimal(one):f}" for one in values], pa.string()))
    if any(kinds <= same for same in _SAME_KIND):
        with suppress(OverflowError, pa.ArrowInvalid):  # A whole number may be too long for Arrow's.
            column = pa.array(values)
            # Each batch would have the offset of its own first row.
            return column.cast(pa.timestamp("us", "UTC")) if getattr(column.type, "tz", None) else column
    return _texts(values)


def from_digits(texts: pa.Array) -> pa.Array:
    """Texts of exact decimals as numbers. Whole ones become integers, as long ids would lose digits as floats."""
    coded = texts.dictionary_encode()
    if not pc.all(pc.match_substring_regex(coded.dictionary, r"^-?\d+$"), min_count=0).as_py():
        return coded.dictionary.cast(pa.float64()).take(coded.indices)
    try:
        return coded.dictionary.cast(pa.int64()).take(coded.indices)
    except pa.ArrowInvalid:
        return texts


def _texts(values: Sequence[Any]) -> pa.Array:
    spelled = (one if one is None else one.hex() if isinstance(one, bytes) else as_text(one) for one in values)
    return pa.array(spelled, pa.large_string())


def plain(column: pa.Array) -> pa.Array:
    """The column in one of the reader's types. Text is dictionary-encoded."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        values = plain(column.dictionary)
        return plain((values.dictionary_decode() if values.type == _TEXT else values).take(column.indices))
    if pa.types.is_decimal(kind):
        return plain(from_digits(column.cast(pa.string())))
    if pa.types.is_float16(kind):
        return column.cast(pa.float32())
    if kind in (pa.null(), pa.bool_()) or _is_number(kind) or _is_moment(kind):
        return column
    is_text = kind in (pa.string(), pa.large_string(), pa.string_view())
    return (column.cast(pa.large_string()) if is_text else _texts(column.to_pylist())).dictionary_encode()


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _is_moment(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def common_type(types: Collection[pa.DataType]) -> pa.DataType:
    """The one type for a column whose batches have these `plain` types."""
    filled = set(types) - {pa.null()}
    if len(filled) == 1:
        return filled.pop()
    return pa.float64() if filled and all(map(_is_number, filled)) else _TEXT


def converted(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """Cast a `plain` column to its `common_type`."""
    if column.type == kind:
        return column
    return _texts(column.to_pylist()).dictionary_encode() if kind == _TEXT else column.cast(kind, safe=False)

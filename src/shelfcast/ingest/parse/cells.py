"""Columns as codes into their distinct values, so that each value is looked at once.

A lookup table has an entry for each distinct value, and a last one for nulls. Nulls have the code -1, so `table[codes]`
gives an entry for every row.
"""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

YES = ("1", "1.0", "true", "t", "yes", "y", "x", "ja", "wahr", "oui", "vrai", "si", "sí", "sim", "是")
NO = ("0", "0.0", "false", "f", "no", "n", "nein", "nee", "falsch", "non", "faux", "não", "否")

ARROW_TEXT = pd.StringDtype("pyarrow")
"""The dtype for text that differs in most rows, where categories would take a Python object for each."""


def normalized(texts: pd.Index) -> pd.Index:
    """Texts without the differences that nobody can see: outer spaces, kinds of space, and ways to encode an accent."""
    return texts.str.normalize("NFC").str.replace("[\xa0\u202f\0]", " ", regex=True).str.strip()


def distinct(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's code, and the distinct values. A null has the code -1."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.cat.categories
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuM" and len(column) > 1:
        # In a sorted table, values come in runs or in cycles. Comparing neighbours is far cheaper than hashing.
        raw = column.to_numpy().view(f"u{column.dtype.itemsize}")
        changes = raw[1:] != raw[:-1]
        if np.count_nonzero(changes) < len(raw) / 8:
            starts = np.flatnonzero(np.append(True, changes))
            codes, values = pd.factorize(column.iloc[starts])
            return codes.astype(np.int32).repeat(np.diff(starts, append=len(raw))), values
        cycle = int((raw[1:] == raw[0]).argmax()) + 1
        if np.array_equal(raw[cycle:], raw[:-cycle]):
            codes, values = pd.factorize(column.iloc[:cycle])
            return np.tile(codes.astype(np.int32), -(-len(raw) // cycle))[: len(raw)], values
    try:
        return pd.factorize(column)
    except TypeError:  # Lists and dicts have no hash.
        return pd.factorize(column.astype(str))


def tally(codes: np.ndarray, size: int) -> np.ndarray:
    """How many rows have each code of a lookup table."""
    counts = np.zeros(size, np.int64)
    np.add.at(counts, codes, 1)
    return counts


def as_text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.tzinfo is None:
        return str(value).removesuffix(" 00:00:00")
    # One blank turns a column of integers into floats.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def text_lookup(values: pd.Index) -> np.ndarray:
    """A lookup table of distinct values as text, the same whatever their dtype."""
    plain = values.inferred_type in ("string", "integer") and not values.hasnans
    return np.array([*map(str if plain else as_text, values.tolist()), ""], dtype=object)


def casts_to_text(values: pd.Index | pd.Series) -> bool:
    """Whether Arrow writes these as `as_text` does."""
    return values.dtype == ARROW_TEXT or values.dtype.kind in "iu"


def arrow_lookup(values: pd.Index) -> pa.Array:
    """`text_lookup` as large strings, with no Python object on the way where that can be avoided."""
    if not casts_to_text(values):
        return pa.array(text_lookup(values), pa.large_string())
    texts = pa.array(values).cast(pa.large_string()).fill_null("")
    return pa.concat_arrays([*getattr(texts, "chunks", [texts]), pa.array([""], pa.large_string())])


def bytes_of(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and the bytes of an array of large strings, without a copy."""
    _, offsets, content = texts.buffers()
    return np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset), np.frombuffer(content or b"", np.uint8)


def sample(column: pd.Series) -> np.ndarray:
    """Enough of a column's distinct values, as text, to tell what it holds."""
    return text_lookup(distinct(column)[1][:1000])


def labels(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each row's code, and the texts: values that are spelled alike share a code, and a blank is the empty text."""
    codes, values = distinct(column)
    merged, texts = pd.factorize(text_lookup(values))
    return (codes if len(texts) > len(values) else merged.astype(np.int32)[codes]), texts


def text(column: pd.Series) -> np.ndarray:
    """Each row as text."""
    codes, values = distinct(column)
    return text_lookup(values)[codes]


def is_blank(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "iufbM":
        return column.isna().to_numpy()
    codes, values = distinct(column)
    return np.append(values.astype(object) == "", True)[codes]


def compacted(column: pd.Series) -> pd.Series:
    """A categorical column without the categories that no row has."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    codes, values = distinct(column)
    used = tally(codes, len(values) + 1)[:-1] > 0
    return column if used.all() else column.cat.set_categories(values[used])


def from_codes(codes: np.ndarray, lookup: Sequence[Any] | np.ndarray) -> pd.Categorical:
    """The column that a lookup table gives. Its entries need not differ."""
    merged, values = pd.factorize(np.array(lookup, object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(values, dtype=object), validate=False)

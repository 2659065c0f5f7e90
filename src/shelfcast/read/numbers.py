"""Numbers as they are written in any country."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shelfcast.errors import InputError
from shelfcast.read.cells import distinct, spell

_BLANKS = pa.array(["", "na", "n/a", "#n/a", "n.a.", "nan", "null", "\\n", "none", "<na>", "-", "--", "–", "—", "."])
_CURRENCY = r"(?:r|us|[ac])?\p{Sc}|\b(?:usd|eur|gbp|chf|cny|rmb|jpy|cad|aud|inr|brl|pln|sek|nok|dkk|kr)\b|zł|元|円"
_TIDYING = [
    (rf"{_CURRENCY}|%$|^'", ""),
    (r"^[\s\p{Z}]+|[\s\p{Z}]+$", ""),
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
    (r"^[-−–][\s\p{Z}]*", "-"),
    (r"^\+", ""),
]

# A larger number is unreadable: its square would overflow float32.
LARGEST = np.float32(1e17)


class Numbers(NamedTuple):
    values: np.ndarray
    """NaN where a cell is blank or unreadable."""
    unreadable: np.ndarray
    decimal: str | None = None
    """The decimal mark, if a value showed it."""


def read_numbers(column: pd.Series, decimal: str | None, file: str) -> Numbers:
    """A column of numbers or text. One that already holds plain numbers is not copied."""
    if column.dtype.kind in "iufb":
        plain = isinstance(column.dtype, np.dtype)
        values = column.to_numpy() if plain else column.to_numpy(float, na_value=np.nan)
        absurd = (values > LARGEST) | (values < -LARGEST) if values.dtype.kind == "f" else np.zeros(len(values), bool)
        return Numbers(np.where(absurd, np.nan, values) if absurd.any() else values, absurd)
    codes, values = distinct(column)
    if values.inferred_type in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
        each = read_numbers(pd.Series(np.append(values.astype(float), np.nan)), decimal, file)
    else:
        each = _parse(spell(values), decimal, f"{file}, column {column.name!r}")
    return Numbers(each.values[codes], each.unreadable[codes], each.decimal)


def count_numbers(texts: np.ndarray) -> tuple[int, int]:
    """How many of these texts are numbers with either decimal mark, and how many are not blank."""
    tidy, blank = _tidy(texts)
    return int((np.isfinite(_reading(tidy, ".")) | np.isfinite(_reading(tidy, ","))).sum()), int((~blank).sum())


def _parse(texts: np.ndarray, decimal: str | None, where: str) -> Numbers:
    tidy, blank = _tidy(texts)
    readings = {mark: _reading(tidy, mark) for mark in decimal or ".,"}
    if decimal is None:
        point, comma = (np.isfinite(reading) for reading in readings.values())
        differ = point & comma & (readings["."] != readings[","])
        if point.sum() != comma.sum():
            decimal = "." if point.sum() > comma.sum() else ","
        elif differ.any():
            place = differ.argmax()
            raise InputError(
                f"{where}: {texts[place]!r} could be {readings['.'][place]:g} or {readings[','][place]:g}. "
                "Give the decimal mark with --decimal . or --decimal ,"
            )
    values = readings[decimal or "."]
    return Numbers(values, np.isnan(values) & ~blank, decimal)


def _tidy(texts: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """The texts with nothing around the number but a minus sign in front, and which of them are blank."""
    tidy = pc.utf8_lower(pc.utf8_trim_whitespace(pa.array(texts, pa.large_string())))
    blank = pc.is_in(tidy, _BLANKS).to_numpy(zero_copy_only=False)
    if pc.any(pc.match_substring_regex(tidy, r"[^\d.,-]|\d-")).as_py():
        tidy = pc.utf8_normalize(tidy, "NFKC")  # Full-width digits and signs.
        for pattern, replacement in _TIDYING:
            tidy = pc.replace_substring_regex(tidy, pattern, replacement)
    return tidy, blank


def _reading(tidy: pa.Array, decimal: str) -> np.ndarray:
    """The values if this is the decimal mark: NaN for a text that cannot be read so."""
    thousands = r"[\p{Z}'’" + ("," if decimal == "." else ".") + "]"
    # Groups of two before the last are India's: 1,23,456.
    whole = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+|[1-9]\d?({thousands}\d\d)+{thousands}\d{{3}})"
    valid = pc.match_substring_regex(tidy, rf"^-?({whole}(\{decimal}\d*)?|\{decimal}\d+)(e[-+]?\d+)?$")
    bare = pc.replace_substring(pc.replace_substring_regex(pc.if_else(valid, tidy, "nan"), thousands, ""), decimal, ".")
    values = pc.cast(bare, pa.float64()).to_numpy()
    return np.where(np.abs(values) > LARGEST, np.nan, values)

"""Numbers as they are written in any country."""

import re
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import distinct, text_lookup

# In the heading of a column.
PRICE = re.compile(r"price|preis|prix|precio|prezzo|pre[cç]o|prijs|\bpris|pris\b|\bcena|цена|价|價|価|가격")

_BLANKS = pa.array(["", "na", "n/a", "#n/a", "n.a.", "nan", "null", "\\n", "none", "<na>", "-", "--", "–", "—", "."])
_CURRENCY = r"(?:r|us|[ac])?\p{Sc}|\b(?:usd|eur|gbp|chf|cny|rmb|jpy|cad|aud|inr|brl|pln|sek|nok|dkk|kr)\b|zł|元|円"
_TIDYING = [
    (rf"^(?:{_CURRENCY})\s*-$|^-\s*(?:{_CURRENCY})$", "0"),  # A spreadsheet's accounting format.
    (rf"{_CURRENCY}|%$|^'", ""),
    (r"^[\s\p{Z}]+|[\s\p{Z}]+$", ""),
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
    (r"^[-−–][\s\p{Z}]*", "-"),
    (r"^\+", ""),
]

# A larger number is unreadable: its square would overflow float32.
LARGEST = np.float32(1e17)

DECIMAL_MARKS = (".", ",")


class Numbers(NamedTuple):
    values: np.ndarray
    """NaN where a cell is blank or unreadable."""
    unreadable: np.ndarray


class Readings(NamedTuple):
    """A column's numbers under each decimal mark.

    The arrays are lookup tables for `codes`. Where that is `None`, they have an entry for each row.
    """

    codes: np.ndarray | None
    values: pd.Index
    by_mark: dict[str, np.ndarray]
    blank: np.ndarray


def readings(column: pd.Series) -> Readings:
    """Read a column under both decimal marks. One that already holds plain numbers is not copied."""
    if column.dtype.kind in "iufb":
        plain = isinstance(column.dtype, np.dtype)
        numbers = column.to_numpy() if plain else column.to_numpy(float, na_value=np.nan)
        blank = np.isnan(numbers)
        if (
            numbers.dtype.kind in "fi"
            and max(-float(np.fmin.reduce(numbers, initial=0)), np.fmax.reduce(numbers, initial=0)) > LARGEST
        ):
            numbers = np.where(np.abs(numbers.astype(float)) > LARGEST, np.nan, numbers)
        return Readings(codes=None, values=pd.Index([]), by_mark=dict.fromkeys(DECIMAL_MARKS, numbers), blank=blank)
    codes, values = distinct(column)
    tidy, blank = _tidy(text_lookup(values))
    by_mark = {mark: _reading(tidy, mark) for mark in DECIMAL_MARKS}
    if values.inferred_type != "string":
        # A cell that is a number already, as in a workbook, has no decimal mark to doubt.
        typed = [place for place, value in enumerate(values) if isinstance(value, Real | Decimal | np.bool_)]
        for numbers in by_mark.values():
            numbers[typed] = readings(pd.Series(values[typed].astype(float))).by_mark["."]
    return Readings(codes=codes, values=values, by_mark=by_mark, blank=blank)


def read_numbers(column: pd.Series, decimal: str | None) -> Numbers:
    codes, _, by_mark, blank = readings(column)
    values = by_mark[decimal or "."]
    unreadable = np.isnan(values) & ~blank
    return (
        Numbers(values=values, unreadable=unreadable)
        if codes is None
        else Numbers(values=values[codes], unreadable=unreadable[codes])
    )


def infer_decimal(rows: pd.Series, where: str) -> str | None:
    """The mark under which more rows can be read, from the count of each distinct value. `None` if none shows it."""
    codes, _, by_mark, _ = readings(pd.Series(rows.index))
    if codes is None:
        return None
    point, comma = (numbers[codes] for numbers in by_mark.values())
    with_point, with_comma = (rows[np.isfinite(numbers)].sum() for numbers in (point, comma))
    doubtful = np.isfinite(point) & np.isfinite(comma) & (point != comma)
    # A slip or two must not decide what thousands of other rows mean.
    if abs(with_point - with_comma) > 0.01 * rows[doubtful].sum():
        return "." if with_point > with_comma else ","
    if doubtful.any():
        place = doubtful.argmax()
        raise InputError(
            f"{where}: {rows.index[place]!r} could be {point[place]:g} or {comma[place]:g}. "
            "Give the decimal mark with --decimal . or --decimal ,"
        )
    return None


def count_numbers(texts: np.ndarray) -> tuple[int, int]:
    """How many of these texts are numbers with either decimal mark, and how many are not blank."""
    tidy, blank = _tidy(texts)
    return int((np.isfinite(_reading(tidy, ".")) | np.isfinite(_reading(tidy, ","))).sum()), int((~blank).sum())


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

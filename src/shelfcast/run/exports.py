"""A table as CSV that a spreadsheet opens rightly."""

import codecs
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else str(value)


def _column(values: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values, from_pandas=True)
    codes, distinct = pd.factorize(values)
    if isinstance(distinct, pd.DatetimeIndex):
        dates_only = (distinct == distinct.normalize()).all()
        texts = [moment.date().isoformat() if dates_only else moment.isoformat(" ") for moment in distinct]
    else:
        texts = [_as_text(value) for value in distinct]
    return pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)
        csv.write_csv(pa.table([_column(table[name]) for name in table], [_as_text(name) for name in table]), file)

"""Series that appear only in a joined table, for `--new-series`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.ingest.assemble.joins import Join
from shelfcast.ingest.assemble.matching import first_series, match
from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.totals import blank_or_total


def with_new_series(keys: pd.DataFrame, joins: Sequence[Join], ids: Sequence[str]) -> pd.DataFrame:
    """The keys with the new series after them."""
    naming = [join for join in joins if ids and set(ids) <= set(join.keys)]
    if not naming:
        raise InputError(f"--new-series needs a table for --join that has every id column: {', '.join(ids) or '--id'}.")
    for chunk in (join.described() for join in naming):
        rows = np.flatnonzero((match(keys, chunk.frame, ids)[1] < 0) & ~blank_or_total(chunk.frame[list(ids)]))
        if len(rows):
            new = pd.DataFrame({name: chunk.plain(name, rows) for name in ids}).drop_duplicates()
            keys = pd.DataFrame({name: extended(keys, new, name) for name in keys})
    return keys


def extended(keys: pd.DataFrame, new: pd.DataFrame, name: str) -> pd.Series:
    """A key column with the new series' values after it, in the same type where they fit it."""
    ours = keys[name]
    if name not in new:
        # An attribute that goes with one id, as a category does with an item, is known from the other series.
        for column in new:
            ours_by, theirs_by, groups = match(keys, new, [column])
            if len(set(zip(ours_by, text(ours), strict=True))) == groups:
                rows = first_series(ours_by, theirs_by)
                break
        else:
            rows = np.full(len(new), -1)
        values = ours.convert_dtypes() if ours.dtype.kind in "iub" else ours
        return pd.Series(values.array.take(np.append(np.arange(len(ours)), rows), allow_fill=True))
    # A value that the sales have keeps their spelling.
    ours_by, theirs_by, _ = match(keys, new, [name])
    known = text(ours)[first_series(ours_by, theirs_by)]
    texts = pd.Series(np.where(theirs_by >= 0, known, text(new[name])), dtype=object)
    if ours.dtype.kind in "iuf" and texts.str.fullmatch(r"\d{1,18}").all():
        return pd.concat([ours, texts.astype(np.int64)], ignore_index=True)
    whole = pd.Series(np.append(text(ours), texts), dtype=object).mask(np.append(ours.isna(), texts == ""), None)
    return whole.astype("category") if isinstance(ours.dtype, pd.CategoricalDtype) else whole

"""Rows that are equal in every column: sales of their own in a till log, and a mistake in a table of totals."""

import numpy as np
import pandas as pd

from shelfcast.errors import InputError
from shelfcast.read.cells import distinct, group, labels
from shelfcast.read.rows import Notes, counted
from shelfcast.read.table import Table
from shelfcast.settings import Settings

# In a table of totals, hardly any period has two different rows.
_LOG_SHARE = 0.02


def originals(
    table: Table, moments: np.ndarray, slots: np.ndarray, sales: np.ndarray, settings: Settings, notes: Notes
) -> np.ndarray:
    """Which rows count. `moments` number the pairs of series and stamp, `slots` of series and recorded period."""
    keep = np.ones(len(sales), bool)
    if settings.duplicates == "sum" or (len(table.firsts) == 1 and moments.max() + 1 == len(moments)):
        return keep
    rows = pd.DataFrame({"slot": slots, "file": table.files(), "content": _contents(table, moments, sales, settings)})
    rows = rows[~np.isnan(sales)]
    if settings.duplicates == "drop":
        dropped = rows.index[rows.content.duplicated()]
    else:
        overlap = _overlap(table, rows)
        dropped = overlap.append(_repeats(table, rows.drop(overlap), sales, moments.max() > slots.max(), notes))
    if len(dropped):
        notes.warnings.append(
            f"Dropped {counted(len(dropped), 'row')} of {table.name} as exact copies, such as "
            f"{table.where(dropped[0])}. --duplicates sum counts them."
        )
    keep[dropped] = False
    return keep


def _contents(table: Table, moments: np.ndarray, sales: np.ndarray, settings: Settings) -> np.ndarray:
    """A number for each row, the same for rows that are equal in every column, also those that nothing else reads."""
    columns = table.origin.columns
    parsed = (*(settings.id or ()), settings.time, settings.target)
    others = [name for name in columns if name not in parsed and columns.count(name) == 1]
    frame = table.origin.load(others).frame.iloc[table.frame.index] if others else pd.DataFrame()
    amounts, values = distinct(pd.Series(sales))
    coded = [(codes, len(texts)) for codes, texts in (labels(frame[name]) for name in others)]
    return group([(moments, int(moments.max()) + 1), (amounts, len(values) + 1), *coded], len(sales))[0]


def _overlap(table: Table, rows: pd.DataFrame) -> pd.Index:
    """The rows that an earlier file has too, where of any period one file has all that the others have."""
    shared = rows[rows.groupby("slot").file.transform("nunique") > 1]
    if shared.empty:
        return shared.index
    # Three equal lines in one export and three in the next are three sales.
    again = shared.assign(turn=shared.groupby(["file", "content"]).cumcount()).duplicated(["content", "turn"])
    fullest = shared.groupby(["slot", "file"]).size().groupby("slot").max()
    differ = fullest.index[shared[~again].groupby("slot").size() > fullest]
    if differ.empty or (not again.any() and rows.duplicated(["slot", "file"]).any()):
        return shared.index[again]
    first, second = shared[shared.slot == differ[0]].drop_duplicates("file").index[:2]
    raise InputError(
        f"Two files cover the same series and period with different rows ({table.where(first)} and "
        f"{table.where(second)}). If they are different sales, add them with --duplicates sum. If one file "
        "corrects the other, remove the old rows. --duplicates drop counts equal rows once, and adds the rest."
    )


def _repeats(table: Table, rows: pd.DataFrame, sales: np.ndarray, timed: bool, notes: Notes) -> pd.Index:
    """The copies within a file, if it is a table of totals."""
    again = rows.content.duplicated()
    rest = rows[~again]
    crowded = rest.slot[rest.slot.duplicated()]
    is_log = timed or crowded.nunique() > _LOG_SHARE * rest.slot.nunique()
    if not again.any():
        if len(crowded) and not is_log:
            notes.warnings.append(
                f"Added {counted(len(crowded), 'row')} of {table.name} to another of the same series and period, "
                f"such as {table.where(crowded.index[0])}."
            )
    elif is_log:
        notes.warnings.append(
            f"Counted {counted(int(again.sum()), 'row')} of {table.name} as further sales, though they are exact "
            "copies of others. --duplicates drop leaves them out."
        )
    elif crowded.empty and np.ptp(sales[rest.index].astype(float)) > 0:
        return rows.index[again]
    else:
        raise InputError(
            f"{table.name} has {counted(int(again.sum()), 'row')} equal to another in every column, such as "
            f"{table.where(again.idxmax())}. Use --duplicates sum if each is a sale, or --duplicates drop if not."
        )
    return rows.index[:0]

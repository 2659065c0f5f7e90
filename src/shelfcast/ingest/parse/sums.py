"""The levels of a report, from its numbers alone: a row that is the sum of the next rows in every column heads them.

Indentation is no help, as a workbook keeps it in a cell's style. `values` are (rows, columns), without NaN, and a
`depth` is how many rows head a row.
"""

import numpy as np

_MOST_LEVELS = 5
# The odds against a match by chance, as a power of two.
_LEAST_BITS = 12


def last_digit(values: np.ndarray) -> float:
    """The value of the last decimal place in use, such as 0.01. It is 0 for more than three places."""
    return next((10.0**-places for places in range(4) if np.allclose(values.round(places), values, 0, 1e-9)), 0)


def adds_up(total: np.ndarray, summed: np.ndarray, rounding: np.ndarray | float) -> np.ndarray:
    """Whether `summed` equals `total` all along the last axis. `rounding` is allowed, up to 2% of the total."""
    size = np.abs(total)
    return np.all(np.abs(total - summed) <= 1e-6 + 1e-9 * size + np.minimum(rounding, 0.02 * size), axis=-1)


def _bits(totals: np.ndarray) -> float:
    """How unlikely it is that rows add up to these by chance. Constant sales say nothing."""
    return float(np.log2(1 + np.abs(totals)).sum() / 2) if len(np.unique(totals)) > 2 else 0


def heads(depths: np.ndarray) -> np.ndarray:
    """Which rows head others."""
    return np.diff(depths, append=0) > 0


def _even(values: np.ndarray, levels: int, digit: float) -> np.ndarray | None:
    """The depths of a report in which every innermost row has this many `levels` above it. `None` if it is not one."""
    depths = np.full(len(values), levels)
    totals = values.sum(axis=1).tolist()
    empty = np.count_nonzero(values, axis=1) == 0

    def group(row: int, depth: int) -> int | None:
        """Where the group that this row heads ends."""
        depths[row] = depth
        if depth == levels:
            return row + 1
        parts = []
        lacking = totals[row]
        end: int | None = row + 1
        while end is not None and end < len(values):
            parts.append(end)
            lacking -= totals[end]
            end = group(end, depth + 1)
            rounding = digit * (len(parts) + 1) / 2
            near = abs(lacking) <= 1e-6 * (1 + abs(totals[row])) + rounding * values.shape[1]
            if end is not None and near and adds_up(values[row], values[parts].sum(axis=0), rounding):
                while end < len(values) and empty[end]:
                    depths[end] = levels
                    end += 1
                return end
        return None

    end: int | None = 0
    while end is not None and end < len(values):
        end = group(end, 0)
    return None if end is None else depths


def _uneven(values: np.ndarray) -> np.ndarray:
    """The depths of a report that has collapsed groups or is cut short. Each sum must be past doubt on its own."""
    depths = np.zeros(len(values), int)
    ends = np.arange(1, len(values) + 1)
    outer = np.arange(len(values))
    several = False
    while True:
        rows = values[outer]
        sums = rows.cumsum(axis=0)
        line = np.maximum.accumulate(sums.sum(axis=1))
        lasts = np.searchsorted(line, line + rows.sum(axis=1) * (1 - 1e-9) - 1e-6).clip(max=len(rows) - 1)
        fits = (lasts > np.arange(len(rows))) & adds_up(rows, sums[lasts] - sums, 0)
        found = [row for row in np.flatnonzero(fits) if _bits(rows[row]) >= _LEAST_BITS + np.log2(len(values))]
        if not found:
            # Two equal rows alone may be two series.
            return depths * several
        for row in reversed(found):
            several |= bool(lasts[row] > row + 1)
            ends[outer[row]] = ends[outer[lasts[row]]]
            depths[outer[row] + 1 : ends[outer[row]]] += 1
        outer = np.flatnonzero(depths == 0)


def depths_by_sums(values: np.ndarray, total: np.ndarray | None = None) -> np.ndarray:
    """Each row's depth, which is 0 throughout for a plain list. `total` is the report's grand total, if it has one."""
    flat = np.zeros(len(values), int)
    if not values.any() or (total is not None and adds_up(total, values.sum(axis=0), 0)):
        return flat
    for digit in (0, last_digit(values)):
        for levels in range(_MOST_LEVELS, 0, -1):
            if (depths := _even(values, levels, digit)) is None:
                continue
            leaves = values[depths == levels]
            # A row that only equals the next is weak evidence.
            sums = values[heads(depths) & np.any(values != np.roll(values, -1, axis=0), axis=1)]
            confirmed = total is not None and adds_up(total, leaves.sum(axis=0), digit * len(leaves))
            if confirmed or _bits(sums) >= _LEAST_BITS:
                return depths
    return _uneven(values)


def depths_by_gaps(empty: np.ndarray) -> np.ndarray:
    """Each row's depth, where the rows that head groups are `empty`. Two in a row open the two innermost levels."""
    levels = int(np.logical_and.accumulate(empty).sum()) * (not empty.all())
    filled = np.append(np.flatnonzero(~empty), len(empty))
    rows = np.arange(len(empty))
    depths = levels - (filled[np.searchsorted(filled, rows)] - rows)
    return np.where((depths < 0) | (rows > filled[-2:][0]), levels, depths)

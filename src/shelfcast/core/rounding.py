"""Estimates with the digits that mean something: two decimals, and three digits below 1."""

import numpy as np

# What lies below that is the arithmetic's own noise.
_MOST_DECIMALS = 12
# A sum of parts differs from its whole in the last bits, and the two must fall on the same side of a tie.
_OFF_TIES = 1 + 1e-12


def steps_per_unit(values: np.ndarray) -> np.ndarray:
    """100, or for a value below 1 the power of ten that gives it three digits."""
    sizes, steps = np.abs(values), np.full(values.shape, 100.0)
    small = np.nonzero((sizes < 1) & (sizes > 0))
    decimals = (2 - np.floor(np.log10(sizes[small]))).astype(int)
    steps[small] = (10.0 ** np.arange(_MOST_DECIMALS + 1)).take(decimals, mode="clip")
    return steps


def rounded(values: np.ndarray) -> np.ndarray:
    """It keeps their order, so quantiles do not cross."""
    values = np.asarray(values, float)
    steps = steps_per_unit(values)
    found = values * steps
    found *= _OFF_TIES
    np.rint(found, out=found)
    found /= steps
    found += 0  # No minus before a zero.
    return found


def whole_parts(parts: np.ndarray) -> np.ndarray:
    """Whole numbers that add up, along the last axis, to the parts' rounded sum. Each moves by less than 1.

    Those with the largest remainders are rounded up.
    """
    whole = np.floor(parts)
    lacking = np.rint(parts.sum(axis=-1, keepdims=True) * _OFF_TIES) - whole.sum(axis=-1, keepdims=True)
    turns = np.argsort(whole - parts, kind="stable")
    up = np.empty(parts.shape, bool)
    np.put_along_axis(up, turns, np.arange(parts.shape[-1]) < lacking, axis=-1)
    return whole + up


def rounded_parts(parts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The parts from each start to the next add up to their `rounded` sum."""
    lengths = np.diff(starts, append=len(parts))
    filled = np.arange(lengths.max()) < lengths[:, None]
    rows = np.zeros(filled.shape)
    rows[filled] = parts
    sums = rows.sum(axis=1)
    steps = steps_per_unit(np.where(rounded(sums) == 0, np.abs(rows).max(axis=1), sums))[:, None]
    return (whole_parts(rows * steps) / steps)[filled]

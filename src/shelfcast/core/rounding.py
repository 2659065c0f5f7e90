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


def rounded_parts(parts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The parts from each start to the next add up to their `rounded` sum. The largest takes up the remainder."""
    parts, lengths = np.asarray(parts, float), np.diff(starts, append=len(parts))
    sizes = np.abs(parts)
    sums, largest = np.add.reduceat(parts, starts), np.maximum.reduceat(sizes, starts)
    steps = steps_per_unit(np.where(rounded(sums) == 0, largest, sums))
    each = steps.repeat(lengths)
    whole = np.rint(parts * each)
    places = np.flatnonzero(sizes == largest.repeat(lengths))
    remainders = np.rint(sums * steps * _OFF_TIES) - np.add.reduceat(whole, starts)
    whole[places[places.searchsorted(starts)]] += remainders
    return whole / each + 0

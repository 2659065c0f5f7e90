"""A test for a season in a history of under three: the series repeats its ups and downs of a season before."""

import numpy as np
from scipy.special import stdtrit

from shelfcast.core.arrays import mean, ratio
from shelfcast.pipeline.effects import tuning


def retracing(demand: np.ndarray, m: int) -> tuple[np.ndarray, np.ndarray]:
    """(series,) each: the correlation of the changes from period to period with those `m` before, and their number."""
    changes = np.diff(demand.astype(float), axis=1)
    changes -= mean(changes)[:, None]
    now, then = changes[:, m:], changes[:, : max(changes.shape[1] - m, 0)]
    variance = mean(now**2 + then**2) / 2
    count = (~np.isnan(now + then)).sum(axis=1)
    return ratio(mean(now * then), variance) * (count >= tuning.LEAST_RETRACED), count


def are_seasonal(agreement: np.ndarray, changes: np.ndarray) -> bool:
    """Whether most of the training sample's series clearly retrace."""
    return bool(
        (agreement > tuning.CLEAR_RETRACING).sum()
        >= max(tuning.LEAST_RETRACED, (changes >= tuning.LEAST_RETRACED).sum() / 2)
    )


def least_agreement(changes: np.ndarray, among_seasonal: bool) -> np.ndarray | float:
    """The correlation that proves a series' season.

    It is lower `among_seasonal` series, and else must be significant.
    """
    freedom = np.maximum(changes - 1, 1)
    t = stdtrit(freedom, 1 - tuning.RETRACING_CHANCE)
    return (
        tuning.LIKELY_RETRACING if among_seasonal else np.maximum(t / np.sqrt(t**2 + freedom), tuning.CLEAR_RETRACING)
    )

"""How much of an adjustment to apply, judged on origins that it was not made from."""

from collections.abc import Sequence

import numpy as np

from shelfcast.core.arrays import ratio

_PRIOR_DEVIATION = 0.3


def choose_weight(
    errors: Sequence[np.ndarray], moves: Sequence[np.ndarray], sizes: Sequence[np.ndarray], prior: float
) -> float:
    """The least-squares weight of the moves, from 0 to 1. Each list has an array for every origin; errors may be NaN.

    The errors of one origin go together, so the evidence is in how well origins agree. The less they do, the nearer
    the weight stays to `prior`.
    """
    gains = np.array(
        [np.nansum(ratio(error * move, size)) for error, move, size in zip(errors, moves, sizes, strict=True)]
    )
    costs = np.array(
        [ratio(move**2, size)[~np.isnan(error)].sum() for error, move, size in zip(errors, moves, sizes, strict=True)]
    )
    origins = np.count_nonzero(costs)
    if origins < 2:
        return 0.0
    best = gains.sum() / costs.sum()
    # Neighbouring origins overlap, so each counts for half.
    variance = 2 * ((gains - best * costs) ** 2).sum() / costs.sum() ** 2 * origins / (origins - 1)
    return float(np.clip(prior + (best - prior) * _PRIOR_DEVIATION**2 / (_PRIOR_DEVIATION**2 + variance), 0, 1))

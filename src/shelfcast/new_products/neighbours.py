"""Each new product's nearest past ones, and how their sales were divided among the first weeks."""

from collections.abc import Mapping

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.new_products.learners import Encoded

# Attributes that do not predict sales only tell apart products that are alike in those that do.
_LEAST_WEIGHT = 0.01


def nearest(past: Encoded, new: Encoded, importance: Mapping[str, float], count: int) -> tuple[np.ndarray, np.ndarray]:
    """(distances, places), each (new products, count). Differing in every attribute is a distance of about 1."""
    from sklearn.neighbors import NearestNeighbors

    weights = {name: importance.get(name, 0) + _LEAST_WEIGHT for name in past}
    ours, theirs = (
        np.hstack([encoded[name] * np.sqrt(weight / sum(weights.values()) / 2) for name, weight in weights.items()])
        for encoded in (past, new)
    )
    return NearestNeighbors(n_neighbors=min(count, len(ours))).fit(ours).kneighbors(theirs)


def weekly_shares(weeks: np.ndarray, sold: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """(new products, weeks): halfway between the neighbours' shares of their sales and those of all past products.

    The shares add up to 1 if the weeks make up the past products' sales, and to less if they are a part of them.
    """
    # Blanks after the weeks have reached the whole sales are weeks without any.
    known = ~np.isnan(weeks) | (np.nansum(weeks, axis=1) >= 0.999 * sold)[:, None]
    weekly = np.nan_to_num(weeks).clip(0)
    whole = known * sold[:, None]
    overall = ratio(weekly.sum(axis=0), whole.sum(axis=0))
    near_weekly, near_whole = (
        sum(values[column] for column in neighbours.T) + 0 * overall for values in (weekly, whole)
    )
    return (np.where(near_whole > 0, ratio(near_weekly, near_whole), overall) + overall) / 2

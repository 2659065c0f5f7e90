"""Forecast errors, as sums that add up across blocks and windows, and the metrics that follow from them."""

from collections.abc import Mapping, Sequence

import numpy as np

from shelfcast.core.arrays import ratio

Tally = dict[str, np.ndarray]
Quantiles = Mapping[float, np.ndarray]
"""By probability."""

_MEANS = ("mape", "mase")


def errors(actual: np.ndarray, forecast: np.ndarray, scale: np.ndarray, quantiles: Quantiles) -> Tally:
    """What the metrics sum, for each cell of (rows, periods) arrays. 0 where `actual` is NaN."""
    scored = ~np.isnan(actual) & ~np.isnan(forecast)
    size = np.abs(np.where(scored, actual, 0))
    error = np.where(scored, forecast - actual, 0)
    banded = len(quantiles) > 1
    inside = (quantiles[min(quantiles)] <= actual) & (actual <= quantiles[max(quantiles)]) if banded else scored & False
    misses = {p: np.where(scored, actual - values, 0) for p, values in quantiles.items()}
    pinball = sum((np.maximum(p * miss, (p - 1) * miss) / len(misses) for p, miss in misses.items()), 0 * size)
    return {
        "count": scored,
        "size": size,
        "error": error,
        "absolute": np.abs(error),
        "squared": error**2,
        "relative": ratio(np.abs(error), size),
        "nonzero": size > 0,
        "scaled": ratio(np.abs(error), scale),
        "scalable": scored & (scale > 0),
        "inside": inside,
        "banded": scored & banded,
        "pinball": pinball,
        "size with quantiles": size * bool(quantiles),
    }


def tally(actual: np.ndarray, forecast: np.ndarray, scale: np.ndarray, quantiles: Quantiles) -> Tally:
    """The `errors` summed for each row, and how often each quantile was enough."""
    cells = errors(actual, forecast, scale, quantiles)
    for p, values in quantiles.items():
        cells[f"below {p}"] = cells["count"] & (actual < values)
        cells[f"at or below {p}"] = cells["count"] & (actual <= values)
    return {name: values.sum(axis=1, dtype=float) for name, values in cells.items()}


def metrics(sums: Tally) -> dict[str, np.ndarray]:
    """The metrics of each row. One with nothing to divide by is NaN."""

    def per(top: str, bottom: str) -> np.ndarray:
        return ratio(sums[top], sums[bottom], empty=np.nan)

    return {
        "mape": 100 * per("relative", "nonzero"),
        "wape": 100 * per("absolute", "size"),
        "bias": 100 * per("error", "size"),
        "mae": per("absolute", "count"),
        "mse": per("squared", "count"),
        "rmse": np.sqrt(per("squared", "count")),
        "mase": per("scaled", "scalable"),
        "mape_skipped": (sums["count"] - sums["nonzero"]).astype(np.int64),
        "coverage": 100 * per("inside", "banded"),
        "wql": 200 * per("pinball", "size with quantiles"),
    }


def shares_below(pooled: dict[str, float], probability: float) -> tuple[float, float]:
    """The percent of actuals below that quantile, and at or below it."""
    count = pooled["count"] or np.nan
    return 100 * pooled[f"below {probability}"] / count, 100 * pooled[f"at or below {probability}"] / count


def pool(sums: Tally) -> dict[str, float]:
    """The rows' sums as one, which adds up with those of other rows."""
    pooled = {name: float(values.sum()) for name, values in sums.items()}
    each = metrics(sums)
    for name in _MEANS:
        pooled |= {f"sum of {name}": float(np.nansum(each[name])), f"rows with {name}": np.isfinite(each[name]).sum()}
    return pooled


def overall(pooled: dict[str, float]) -> dict[str, float]:
    """The metrics of all rows together: MAPE and MASE are means over the rows, and the rest are pooled."""
    found = metrics({name: np.array([value], float) for name, value in pooled.items()})
    found |= {name: ratio(pooled[f"sum of {name}"], pooled[f"rows with {name}"], empty=np.nan) for name in _MEANS}
    return {name: values.item() for name, values in found.items()}


def wins(tallies: Sequence[Tally]) -> np.ndarray:
    """How many rows each tally has the lowest absolute error in. A row in which all are equal counts for none."""
    errors = np.array([one["absolute"] for one in tallies])
    best = np.isclose(errors, errors.min(axis=0), rtol=1e-6, atol=0)
    return (best & ~best.all(axis=0)).sum(axis=1)

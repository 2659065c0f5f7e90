"""Quantiles of a new product's sales, from the errors of past products with a like forecast."""

from collections.abc import Sequence

import numpy as np

from shelfcast.new_products.encoding import Encoding

_LEAST_ERRORS = 100
_ANCHORS = 9


def _offsets(at: np.ndarray, forecast: np.ndarray, sold: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """(quantiles, products): quantiles of the log errors, from the third of past forecasts that is nearest in size."""
    anchors = np.unique(np.quantile(forecast, np.linspace(0, 1, _ANCHORS)))
    count = min(max(len(sold) // 3, _LEAST_ERRORS), len(sold))
    found = []
    for anchor in anchors:
        distances = np.abs(forecast - anchor)
        errors = (sold - forecast)[distances <= np.sort(distances)[count - 1]]
        # The next error is as likely to fall in any of the gaps between these, or beyond either end.
        found.append(np.quantile(errors, probabilities, method="weibull"))
    offsets = [np.interp(at, anchors, row) for row in np.transpose(found)]
    return np.array(offsets).reshape(len(probabilities), len(at))


def quantiles(
    forecast: np.ndarray,
    samples: Sequence[tuple[np.ndarray, np.ndarray]],
    probabilities: Sequence[float],
    encoding: Encoding,
) -> np.ndarray:
    """(quantiles, products). A sample is some past forecasts and their sales, and each counts equally."""
    at = encoding.logged(forecast)
    ascending = np.array(sorted(probabilities))
    offsets = [_offsets(at, encoding.logged(past), encoding.logged(sold), ascending) for past, sold in samples]
    found = encoding.sold(at + np.mean(offsets, axis=0))
    return np.rint(found) if all((sold == np.rint(sold)).all() for _, sold in samples) else found

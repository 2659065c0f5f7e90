"""Choosing among a model family's candidates by an information criterion."""

import numpy as np


def information(criterion: str, loss: np.ndarray, observed: np.ndarray, parameters: np.ndarray | int) -> np.ndarray:
    """`aicc`, `aic` or `bic` of Gaussian errors with this sum of squares; infinite with too few observations."""
    k, n = parameters + 1, np.maximum(observed, 1)
    # Below this variance the errors are float32's rounding, which must not choose the model.
    variance = np.maximum(np.nan_to_num(loss, nan=np.inf) / n, 1e-12)
    penalty = {"aicc": 2 * k * n / np.maximum(n - k - 1, 1), "aic": 2 * k, "bic": k * np.log(n)}[criterion]
    return np.where(n > k + 1, n * np.log(variance) + penalty, np.inf)


def loss_to_beat(criterion: str, score: np.ndarray, observed: np.ndarray, parameters: np.ndarray | int) -> np.ndarray:
    """The sum of squares below which a candidate has a better `information` than this score."""
    with np.errstate(all="ignore"):
        return observed * np.exp((score - information(criterion, observed, observed, parameters)) / observed)


def least_of_each(rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The place of each row's candidate with the lowest score. Of equal ones it is the first."""
    order = np.lexsort((scores, rows))
    return order[np.diff(rows[order], prepend=-1) > 0]

"""One random forest over all series, which learns the models' scaled errors."""

from typing import Any

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.core.arrays import ratio

_SCORED_ROWS, _THREADS = 10_000, 4
# Small trees on different samples of the rows generalise as well as large ones here, at a fraction of the cost.
_MOST_ROWS_PER_TREE, _LEAST_ROWS_PER_TREE, _SHARE_PER_TREE = 8000, 1000, 0.05

Forest = Any
"""A fitted `sklearn.ensemble.RandomForestRegressor`."""


def train_forest(table: np.ndarray, errors: np.ndarray, weights: np.ndarray, trees: int, settings: Settings) -> Forest:
    from sklearn.ensemble import RandomForestRegressor  # It takes a second to import.

    rows = int(np.clip(_SHARE_PER_TREE * len(errors), _LEAST_ROWS_PER_TREE, _MOST_ROWS_PER_TREE))
    forest = RandomForestRegressor(
        trees,
        # The noisier the errors, the more of them a leaf must average.
        min_samples_leaf=int(np.clip(40 * np.average(errors**2, weights=weights), 12, 60)),
        max_features=0.25,
        max_samples=min(rows, len(errors) // 3),
        random_state=settings.seed,
        # The whole run waits for these few forests, so they take the cores that are idle meanwhile.
        n_jobs=1 if settings.scheduler else -(-settings.workers // _THREADS) if settings.workers else _THREADS,
    )
    # Several threads would add up the trees' predictions in any order.
    return forest.fit(table, errors, weights).set_params(n_jobs=1)


def out_of_bag_score(forest: Forest, table: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> float:
    """The weighted share of the squared errors that trees explain in rows that they did not see.

    scikit-learn's own takes every row, which would cost more than the training, and ignores the weights.
    """
    rows = np.arange(0, len(errors), -(-len(errors) // _SCORED_ROWS))
    unseen = np.array([~np.isin(rows, seen, kind="table") for seen in forest.estimators_samples_])
    guesses = np.array([tree.predict(table[rows]) for tree in forest.estimators_])
    left = errors[rows] - ratio((guesses * unseen).sum(axis=0), unseen.sum(axis=0))
    return float(1 - ratio(weights[rows] @ left**2, weights[rows] @ errors[rows] ** 2, empty=1))

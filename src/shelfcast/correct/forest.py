"""One random forest over all series, which learns the models' scaled errors."""

from typing import Any

import numpy as np

# Small trees on different samples of the rows generalise as well as large ones here, at a fraction of the cost.
_MOST_ROWS_PER_TREE, _LEAST_ROWS_PER_TREE, _SHARE_PER_TREE = 8000, 1000, 0.05

Forest = Any
"""A fitted `sklearn.ensemble.RandomForestRegressor`."""


def train_forest(
    table: np.ndarray, errors: np.ndarray, weights: np.ndarray, trees: int, seed: int, scored: bool
) -> Forest:
    """If `scored`, it has an out-of-bag score, which costs a prediction of every row."""
    from sklearn.ensemble import RandomForestRegressor  # It takes a second to import.

    rows = int(np.clip(_SHARE_PER_TREE * len(errors), _LEAST_ROWS_PER_TREE, _MOST_ROWS_PER_TREE))
    forest = RandomForestRegressor(
        trees,
        # The noisier the errors, the more of them a leaf must average.
        min_samples_leaf=int(np.clip(40 * np.average(errors**2, weights=weights), 12, 60)),
        max_features=0.25,
        max_samples=min(rows, len(errors) // 3),
        oob_score=scored,
        random_state=seed,
    )
    return forest.fit(table, errors, weights)

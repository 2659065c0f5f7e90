"""One random forest over all series, which learns the models' scaled errors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

_TREES = 40
_ROWS_PER_TREE = 20_000


@dataclass(frozen=True, eq=False)
class Forest:
    trees: Any

    @classmethod
    def train(cls, table: np.ndarray, errors: np.ndarray, weights: np.ndarray, seed: int) -> Self:
        from sklearn.ensemble import RandomForestRegressor  # It takes a second to import.

        trees = RandomForestRegressor(
            _TREES,
            min_samples_leaf=20,
            max_features=0.25,
            max_samples=min(len(errors), _ROWS_PER_TREE),
            random_state=seed,
        )
        return cls(trees.fit(table, errors, weights))

    def predict(self, table: np.ndarray) -> np.ndarray:
        return self.trees.predict(table)

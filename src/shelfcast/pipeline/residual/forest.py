"""One random forest over all series, which learns the models' scaled errors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.core.arrays import ratio
from shelfcast.core.jit import kernel

_SCORED_ROWS = 10_000
_THREADS = 4
_ROWS_ABREAST = 16
# Small trees on different samples of the rows generalise as well as large ones here, at a fraction of the cost.
_MOST_ROWS_PER_TREE, _LEAST_ROWS_PER_TREE, _SHARE_PER_TREE = 8000, 1000, 0.05

Regressor = Any
"""A fitted `sklearn.ensemble.RandomForestRegressor`."""


@kernel
def _descend(
    table: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    children: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    sums, nodes = np.zeros(len(table)), np.empty(_ROWS_ABREAST, np.int32)
    for begin in range(0, len(table), _ROWS_ABREAST):
        rows = table[begin : begin + _ROWS_ABREAST]
        for root in roots:
            nodes[:] = root
            moving = True
            # A step down waits for the one before it, so several rows take theirs together. A leaf leads to itself.
            while moving:
                moving = False
                for i in range(len(rows)):
                    node = nodes[i]
                    nodes[i] = children[node, int(rows[i, feature[node]] > threshold[node])]
                    moving |= nodes[i] != node
            for i in range(len(rows)):
                sums[begin + i] += value[nodes[i]]
    return sums / len(roots)


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all the trees, as arrays that can be stored."""

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    """(nodes, 2): where a row goes if its feature is at most the threshold, and where if it is above."""
    value: np.ndarray

    @classmethod
    def of(cls, regressor: Regressor) -> Self:
        trees = [estimator.tree_ for estimator in regressor.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
        children = [np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs) for pairs in children]
        return cls(
            roots=roots.astype(np.int32),
            feature=np.concatenate([tree.feature.clip(0) for tree in trees], dtype=np.int32),
            threshold=np.concatenate([tree.threshold for tree in trees]),
            children=np.vstack([root + pairs for root, pairs in zip(roots, children, strict=True)], dtype=np.int32),
            value=np.concatenate([tree.value.ravel() for tree in trees]),
        )

    def predict(self, table: np.ndarray) -> np.ndarray:
        """The mean of the trees, for (rows, features) in float32."""
        return _descend(
            np.ascontiguousarray(table), self.roots, self.feature, self.threshold, self.children, self.value
        )


def train_forest(
    table: np.ndarray, errors: np.ndarray, weights: np.ndarray, trees: int, settings: Settings
) -> Regressor:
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
    return forest.fit(table, errors, weights)


def out_of_bag_score(forest: Regressor, table: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> float:
    """The weighted share of the squared errors that trees explain in rows that they did not see.

    scikit-learn's own takes every row, which would cost more than the training, and ignores the weights.
    """
    rows = np.arange(0, len(errors), -(-len(errors) // _SCORED_ROWS))
    unseen = np.array([~np.isin(rows, seen, kind="table") for seen in forest.estimators_samples_])
    guesses = np.array([tree.predict(table[rows]) for tree in forest.estimators_])
    left = errors[rows] - ratio((guesses * unseen).sum(axis=0), unseen.sum(axis=0))
    return float(1 - ratio(weights[rows] @ left**2, weights[rows] @ errors[rows] ** 2, empty=1))

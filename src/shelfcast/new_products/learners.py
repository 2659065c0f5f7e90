"""The three learners, and the search for their features and parameters by cross-validation."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import kl_div

from shelfcast.core.trees import take_rows
from shelfcast.new_products.encoding import side_by_side

FOLDS = 10
# The first value of each parameter is the one that the features are selected with.
GRIDS: dict[str, dict[str, tuple[Any, ...]]] = {
    "linear": {"alpha": (3.0, 0.1, 1.0, 10.0, 30.0)},
    "forest": {"min_samples_leaf": (5, 2, 12), "max_features": (0.5, 1.0)},
    "network": {"alpha": (2.0, 0.2, 8.0), "hidden_layer_sizes": ((8, 4), (24, 12))},
}
_SEARCH_TREES, _FINAL_TREES = 15, 200
# A feature must cut the error by this share. Each round tries again only those that did best in the one before.
_LEAST_GAIN = 0.005
_CANDIDATES = 5
_MOST_FEATURES = 12

Encoded = dict[str, np.ndarray]
"""By attribute: its encoded columns, as (products, columns)."""


@dataclass(frozen=True)
class Recipe:
    learner: str
    parameters: tuple[tuple[str, Any], ...]
    features: tuple[str, ...] = ()

    def fit(self, encoded: Encoded, y: np.ndarray, seed: int, final: bool = False) -> Callable[[Encoded], np.ndarray]:
        from sklearn.ensemble import RandomForestRegressor
        from sklearn.linear_model import PoissonRegressor
        from sklearn.neural_network import MLPRegressor

        if not (self.features and y.any()):
            return lambda others: np.full(len(next(iter(others.values()))), y.mean())
        parameters = dict(self.parameters)
        if self.learner == "linear":
            model = PoissonRegressor(alpha=parameters["alpha"] / len(y), solver="newton-cholesky", tol=1e-3)
        elif self.learner == "forest":
            model = RandomForestRegressor(
                _FINAL_TREES if final else _SEARCH_TREES, criterion="poisson", random_state=seed, **parameters
            )
        else:
            # The tolerance ends the training, after a few dozen steps.
            training = {"loss": "poisson", "solver": "lbfgs", "tol": 2e-3, "max_iter": 5000}
            model = MLPRegressor(activation="tanh", random_state=seed, **training, **parameters)
        model.fit(side_by_side(encoded, self.features), y / y.mean())
        return lambda others: (y.mean() * model.predict(side_by_side(others, self.features))).clip(0, 1.5 * y.max())


def deviances(sold: np.ndarray, forecast: np.ndarray) -> np.ndarray:
    """Half of Poisson's deviance.

    The expected value minimises it, and a best seller's error does not drown the rest.
    """
    return kl_div(sold, np.maximum(forecast, 0.01 * sold.mean()))


def deviance(sold: np.ndarray, forecast: np.ndarray) -> float:
    return float(deviances(sold, forecast).sum())


def draw_folds(count: int, seasons: np.ndarray | None, seed: int) -> np.ndarray:
    """Each product's fold. A season's products stay together, since the new ones have no season in common with any."""
    if seasons is not None and len(sizes := np.unique(seasons, return_counts=True)[1]) > 2 and 2 * sizes.max() < count:
        return np.unique(seasons, return_inverse=True)[1] % FOLDS
    return np.random.default_rng(seed).permutation(count) % FOLDS


def cross_validate(recipe: Recipe, encoded: Encoded, y: np.ndarray, folds: np.ndarray, seed: int) -> np.ndarray:
    """Each product's prediction by a fit to the other folds."""
    predicted = np.empty(len(y))
    for fold in np.unique(folds):
        out = folds == fold
        predicted[out] = recipe.fit(take_rows(encoded, ~out), y[~out], seed)(take_rows(encoded, out))
    return predicted


@dataclass(frozen=True, eq=False)
class Trial:
    recipe: Recipe
    predicted: np.ndarray
    error: float


def _grid(learner: str) -> Iterator[tuple[tuple[str, Any], ...]]:
    return (tuple(zip(GRIDS[learner], values, strict=True)) for values in itertools.product(*GRIDS[learner].values()))


def search(
    features: Sequence[str], y: np.ndarray, validate: Callable[[Sequence[Recipe]], Sequence[np.ndarray]]
) -> dict[str, Trial]:
    """Each learner's best recipe: greedy forward selection, then the grid. `validate` runs a round of them at once."""

    def attempt(recipes: Sequence[Recipe]) -> list[Trial]:
        return [
            Trial(recipe=recipe, predicted=predicted, error=deviance(y, predicted))
            for recipe, predicted in zip(recipes, validate(recipes), strict=True)
        ]

    featureless = [Recipe(learner=name, parameters=next(_grid(name))) for name in GRIDS]
    best = {trial.recipe.learner: trial for trial in attempt(featureless)}
    waiting = {name: list(features) for name in GRIDS}
    width = len(features)
    while waiting := {n: rest for n, rest in waiting.items() if rest and len(best[n].recipe.features) < _MOST_FEATURES}:
        recipes = {name: best[name].recipe for name in waiting}
        trials = attempt(
            [replace(r, features=(*r.features, f)) for n, r in recipes.items() for f in waiting[n][:width]]
        )
        for name in recipes:
            first, *others = sorted((one for one in trials if one.recipe.learner == name), key=lambda one: one.error)
            promising = [one.recipe.features[-1] for one in others if one.error < best[name].error]
            untried = waiting[name][width:]
            if first.error < (1 - _LEAST_GAIN) * best[name].error:
                rest = [one.recipe.features[-1] for one in others[len(promising) :]]
                best[name] = first
                waiting[name] = promising + untried + rest
            else:
                waiting[name] = []
        width = _CANDIDATES
    grid = [replace(t.recipe, parameters=p) for n, t in best.items() for p in list(_grid(n))[1:] if t.recipe.features]
    for trial in attempt(grid):
        best[trial.recipe.learner] = min(best[trial.recipe.learner], trial, key=lambda one: one.error)
    return best

"""The contest among the learners, the test of its choice, and the forecast of the new products."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.core.arrays import ratio
from shelfcast.core.trees import take_rows
from shelfcast.new_products.encoding import Encoding
from shelfcast.new_products.holdout import LEAST_TRAINING
from shelfcast.new_products.learners import (
    GRIDS,
    Encoded,
    Recipe,
    cross_validate,
    deviance,
    deviances,
    draw_folds,
    search,
)

BLEND, AVERAGE = "blend", "average product"
_RESAMPLES = 10
_STANDARD_ERRORS = 2.5
_MOST_SEARCHED = 3000

MapRecipes = Callable[[Callable[..., np.ndarray], Sequence[Recipe], tuple[object, ...]], Sequence[np.ndarray]]
"""Calls a function for each recipe, with the same further arguments, in parallel."""


@dataclass(frozen=True)
class Calibration:
    """`scale * predicted ** power`, which shrinks a learner that exaggerates the differences between products."""

    scale: float
    power: float

    @classmethod
    def of(cls, predicted: np.ndarray, sold: np.ndarray) -> Self:
        """The Poisson fit to cross-validated predictions, with which they add up to the sales."""
        powers = np.linspace(0, 1.2, 61)
        fits = [cls(scale=float(ratio(sold.sum(), (predicted**power).sum())), power=power) for power in powers]
        return min(fits, key=lambda fit: deviance(sold, fit(predicted)))

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        return self.scale * predicted**self.power


@dataclass(frozen=True, eq=False)
class Choice:
    """What the search found on the training products."""

    members: dict[str, list[Recipe]]
    """By model: what it averages."""
    errors: dict[str, float]
    """Cross-validated: the Poisson deviance, as a share of the average product's."""
    calibrations: dict[str, Calibration]
    chosen: str


def _encode(encoding: Encoding, attributes: pd.DataFrame) -> Encoded:
    # An array of no columns keeps the number of rows where there is no attribute.
    return encoding.encode(attributes) | {"": np.empty((len(attributes), 0))}


def _is_clear(gains: np.ndarray, standard_errors: float) -> bool:
    return bool(gains.mean() > standard_errors * gains.std() / np.sqrt(len(gains)))


def choose(
    attributes: pd.DataFrame, sold: np.ndarray, seasons: np.ndarray | None, seed: int, map_recipes: MapRecipes
) -> Choice:
    """Search each learner's best recipe, and choose among those, their blend and the average product."""
    rows = np.sort(np.random.default_rng(seed).permutation(len(sold))[:_MOST_SEARCHED])
    attributes, sold = attributes.iloc[rows], sold[rows]
    encoded = _encode(Encoding(attributes, sold), attributes)
    features = list(attributes) if len(sold) >= LEAST_TRAINING else []
    folds = draw_folds(len(sold), None if seasons is None else seasons[rows], seed)
    best = search(features, sold, lambda recipes: map_recipes(cross_validate, recipes, (encoded, sold, folds, seed)))
    members = {AVERAGE: [Recipe(learner=AVERAGE, parameters=())], **{name: [best[name].recipe] for name in GRIDS}}
    members[BLEND] = [trial.recipe for trial in best.values()]
    predicted = {name: trial.predicted for name, trial in best.items()}
    predicted[BLEND] = np.mean([trial.predicted for trial in best.values()], axis=0)
    deviance_of_average = deviance(sold, np.full(len(sold), sold.mean()))
    errors = {AVERAGE: 1.0}
    calibrations = {}
    for name, values in predicted.items():
        calibrations[name] = Calibration.of(values, sold)
        error = float(ratio(deviance(sold, calibrations[name](values)), deviance_of_average, 1))
        errors[name] = error if any(one.features for one in members[name]) else 1
    # The best of four noisy scores is seldom the best model, so a learner must beat their blend beyond doubt.
    losses = {name: deviances(sold, calibrations[name](values)) for name, values in predicted.items()}
    contenders = [name for name in GRIDS if _is_clear(losses[BLEND] - losses[name], _STANDARD_ERRORS)]
    chosen = min([BLEND, *contenders], key=errors.__getitem__)
    # The search and the calibration find a little in any noise.
    chosen = chosen if errors[chosen] < 1 - 4 / len(sold) else AVERAGE
    return Choice(members=members, errors=errors, calibrations=calibrations, chosen=chosen)


def _predict(recipe: Recipe, encoded: Encoded, y: np.ndarray, others: Encoded, seed: int) -> np.ndarray:
    return recipe.fit(encoded, y, seed, final=True)(others)


class Forecaster:
    """The chosen recipes on some past products."""

    def __init__(
        self, choice: Choice, attributes: pd.DataFrame, sold: np.ndarray, seed: int, map_recipes: MapRecipes
    ) -> None:
        self.choice = choice
        self.sold = sold
        self.seed = seed
        self.map_recipes = map_recipes
        self.encoding = Encoding(attributes, sold)
        self.encoded = _encode(self.encoding, attributes)

    def forecasts(self, others: pd.DataFrame, models: Sequence[str]) -> dict[str, np.ndarray]:
        members = {name: self.choice.members[name] for name in models}
        recipes = list(dict.fromkeys(recipe for some in members.values() for recipe in some))
        arguments = self.encoded, self.sold, _encode(self.encoding, others), self.seed
        found = dict(zip(recipes, self.map_recipes(_predict, recipes, arguments), strict=True))
        return {name: self._expected(name, [found[one] for one in some]) for name, some in members.items()}

    def _expected(self, model: str, predictions: Sequence[np.ndarray]) -> np.ndarray:
        if not any(one.features for one in self.choice.members[model]):
            return np.full(len(predictions[0]), self.sold.mean())
        return self.choice.calibrations[model](np.mean(predictions, axis=0))

    def validated(self) -> tuple[np.ndarray, np.ndarray]:
        """The chosen model's forecasts of past products, on other folds than it was chosen on, and their sales."""
        name = self.choice.chosen
        rows = np.random.default_rng(self.seed).permutation(len(self.sold))[:_MOST_SEARCHED]
        seed = (self.seed + 1) % 2**32
        arguments = take_rows(self.encoded, rows), self.sold[rows], draw_folds(len(rows), None, seed), seed
        predictions = self.map_recipes(cross_validate, self.choice.members[name], arguments)
        return self._expected(name, predictions), self.sold[rows]

    def importance(self, attributes: pd.DataFrame) -> dict[str, float]:
        """In percent: each selected attribute's share in how far the forecasts move when it is shuffled."""
        name = self.choice.chosen
        features = list(dict.fromkeys(feature for one in self.choice.members[name] for feature in one.features))
        if not features:
            return {}
        sample = attributes.sample(min(len(attributes), 500), random_state=self.seed).reset_index(drop=True)
        shuffled = [sample.assign(**{feature: np.roll(sample[feature], 1)}) for feature in features]
        found = self.forecasts(pd.concat([sample, *shuffled]), [name])[name]
        plain, *moved = self.encoding.logged(found).reshape(-1, len(sample))
        sizes = np.array([np.mean((one - plain) ** 2) for one in moved])
        return dict(zip(features, 100 * ratio(sizes, sizes.sum()), strict=True))


def _metrics(sold: np.ndarray, forecast: np.ndarray) -> dict[str, float]:
    error = np.abs(forecast - sold)
    return {
        "r2": 1 - float(ratio(np.mean(error**2), sold.var(), np.nan)),
        "mae": error.mean(),
        "rmse": np.sqrt(np.mean(error**2)),
        "mape": 100 * float(ratio(ratio(error, sold).sum(), (sold > 0).sum(), np.nan)),
    }


def test_scores(sold: np.ndarray, forecasts: Mapping[str, np.ndarray], seed: int) -> pd.DataFrame:
    """By model: each metric, and its standard deviation over the same bootstrap resamples."""
    resamples = np.random.default_rng(seed).integers(len(sold), size=(_RESAMPLES, len(sold)))
    rows = {}
    for name, forecast in forecasts.items():
        deviations = pd.DataFrame([_metrics(sold[some], forecast[some]) for some in resamples]).std()
        rows[name] = _metrics(sold, forecast) | deviations.add_suffix("_sd").to_dict()
    return pd.DataFrame(rows).T


def clearly_better(sold: np.ndarray, forecast: np.ndarray, average: np.ndarray) -> bool:
    """Whether the absolute error is lower than the average product's by more than its standard error."""
    return _is_clear(np.abs(average - sold) - np.abs(forecast - sold), 1)

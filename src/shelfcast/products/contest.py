"""Choosing among the learners, testing them, and forecasting the new products."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shelfcast.arrays import ratio
from shelfcast.products.encoding import Encoding
from shelfcast.products.holdout import LEAST_TRAINING
from shelfcast.products.learners import GRIDS, Blocks, Recipe, cross_validate, search, take

BLEND, AVERAGE = "blend", "average product"
_RESAMPLES, _MOST_SEARCHED = 10, 3000

Spread = Callable[[Callable[..., np.ndarray], Sequence[Recipe], tuple[object, ...]], Sequence[np.ndarray]]
"""Calls a function for each recipe, with the same further arguments, in parallel."""


@dataclass(frozen=True, eq=False)
class Choice:
    """What the search found on the training products."""

    members: dict[str, list[Recipe]]
    """By model: what it averages."""
    errors: dict[str, float]
    scales: dict[str, float]
    """What makes a model's forecasts add up to the sales. Undoing a logarithm gives a median, which is lower."""
    chosen: str


def _blocks(encoding: Encoding, attributes: pd.DataFrame) -> Blocks:
    # A block of no columns keeps the number of rows where there is no attribute.
    return encoding.blocks(attributes) | {"": np.empty((len(attributes), 0))}


def choose(attributes: pd.DataFrame, sold: np.ndarray, seed: int, spread: Spread) -> Choice:
    rows = np.sort(np.random.default_rng(seed).permutation(len(sold))[:_MOST_SEARCHED])
    encoding = Encoding(attributes.iloc[rows], sold[rows])
    y, blocks = encoding.logged(sold[rows]), _blocks(encoding, attributes.iloc[rows])
    features = list(attributes) if len(y) >= LEAST_TRAINING else []
    best = search(features, y, lambda recipes: spread(cross_validate, recipes, (blocks, y, seed)))
    members = {AVERAGE: [Recipe(AVERAGE, ())], **{name: [best[name].recipe] for name in GRIDS}}
    members[BLEND] = [trial.recipe for trial in best.values()]
    predicted = {AVERAGE: cross_validate(members[AVERAGE][0], blocks, y, seed)}
    predicted |= {name: trial.predicted for name, trial in best.items()}
    predicted[BLEND] = np.mean([trial.predicted for trial in best.values()], axis=0)
    errors = {name: float(np.sqrt(np.mean((values - y) ** 2))) for name, values in predicted.items()}
    scales = {name: float(ratio(sold[rows].sum(), encoding.sold(one).sum())) for name, one in predicted.items()}
    return Choice(members, errors, scales, min(errors, key=lambda name: round(errors[name], 9)))


def _predict(recipe: Recipe, blocks: Blocks, y: np.ndarray, others: Blocks, seed: int) -> np.ndarray:
    return recipe.fit(blocks, y, seed, final=True)(others).clip(y.min(), y.max() + 0.5)


class Forecaster:
    """The chosen recipes on some past products."""

    def __init__(self, choice: Choice, attributes: pd.DataFrame, sold: np.ndarray, seed: int, spread: Spread) -> None:
        self.choice, self.sold, self.seed, self.spread = choice, sold, seed, spread
        self.encoding = Encoding(attributes, sold)
        self.y, self.blocks = self.encoding.logged(sold), _blocks(self.encoding, attributes)

    def forecasts(self, others: pd.DataFrame, models: Sequence[str]) -> dict[str, np.ndarray]:
        members = {name: self.choice.members[name] for name in models}
        recipes = list(dict.fromkeys(recipe for some in members.values() for recipe in some))
        arguments = self.blocks, self.y, _blocks(self.encoding, others), self.seed
        found = dict(zip(recipes, self.spread(_predict, recipes, arguments), strict=True))
        return {
            name: self.choice.scales[name] * self.encoding.sold(np.mean([found[one] for one in some], axis=0))
            if any(one.features for one in some)
            else np.full(len(others), self.sold.mean())
            for name, some in members.items()
        }

    def errors(self) -> np.ndarray:
        """Of the chosen model, as logarithms, on other folds than those that it was chosen on."""
        rows, name = np.random.default_rng(self.seed).permutation(len(self.y))[:_MOST_SEARCHED], self.choice.chosen
        arguments = take(self.blocks, rows), self.y[rows], (self.seed + 1) % 2**32
        predicted = np.mean(self.spread(cross_validate, self.choice.members[name], arguments), axis=0)
        return self.y[rows] - self.encoding.logged(self.choice.scales[name] * self.encoding.sold(predicted))

    def quantiles(
        self, forecast: np.ndarray, samples: Sequence[np.ndarray], probabilities: Sequence[float]
    ) -> np.ndarray:
        """(quantiles, products). Each is the furthest out that any sample of errors gives."""
        levels = np.array(sorted(probabilities))
        # The next error is as likely to fall in any of the gaps between these, or beyond either end.
        found = np.array([np.quantile(errors, levels, method="weibull") for errors in samples])
        offsets = np.where(levels < 0.5, found.min(axis=0), np.where(levels > 0.5, found.max(axis=0), found[0]))
        quantiles = self.encoding.sold(self.encoding.logged(forecast) + offsets[:, None])
        return np.rint(quantiles) if (self.sold == np.rint(self.sold)).all() else quantiles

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
    error, positive = np.abs(forecast - sold), sold > 0
    return {
        "r2": 1 - float(ratio(np.mean(error**2), sold.var(), np.nan)),
        "mae": error.mean(),
        "rmse": np.sqrt(np.mean(error**2)),
        "mape": 100 * float(ratio(ratio(error, sold).sum(), positive.sum(), np.nan)),
    }


def test_scores(sold: np.ndarray, forecasts: Mapping[str, np.ndarray], seed: int) -> pd.DataFrame:
    """By model: each metric, and its standard deviation over the same bootstrap resamples."""
    resamples, rows = np.random.default_rng(seed).integers(len(sold), size=(_RESAMPLES, len(sold))), {}
    for name, forecast in forecasts.items():
        spread = pd.DataFrame([_metrics(sold[some], forecast[some]) for some in resamples]).std()
        rows[name] = _metrics(sold, forecast) | spread.add_suffix("_sd").to_dict()
    return pd.DataFrame(rows).T


def clearly_better(sold: np.ndarray, forecast: np.ndarray, average: np.ndarray) -> bool:
    """Whether the absolute error is lower than the average product's by more than its standard error."""
    gains = np.abs(average - sold) - np.abs(forecast - sold)
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))

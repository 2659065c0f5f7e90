"""The tables `accuracy` and `calibration`."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.groups import Sums, places
from shelfcast.core.schema import TABLES
from shelfcast.evaluate.backtest import Scores
from shelfcast.evaluate.metrics import overall, pool, shares_below, tally
from shelfcast.pipeline.hierarchy.totals import COVER, SERIES, TOTAL, LevelModel

_OF_A_WINDOW = {"forecast": "final", "actual": "actual"}


def _of_sums(
    scored: Sums, methods: Sequence[str], models: Sequence[LevelModel], settings: Settings
) -> Iterator[tuple[str, dict[str, float]]]:
    """Each method's pooled errors at one level of totals, which has a model for each window."""
    actual = np.where(scored["count"] > 0, scored["actual"], np.nan)
    width, wanted = actual.shape[1], sorted(settings.quantiles)
    padded = np.pad(scored["final"], ((0, 0), (0, len(models) * settings.horizon - width)))
    forecasts = zip(models, np.split(padded, len(models), axis=1), strict=True)
    found = np.concatenate([model.quantiles(scored.ids, one, wanted) for model, one in forecasts], -1)
    quantiles = {"final": dict(zip(wanted, found[..., :width], strict=True))}
    scale = np.hstack([model.scale[places(model.pulls.ids, scored.ids)] for model in models])
    scale = scale.repeat(settings.horizon, axis=1)[:, :width]
    for method in methods:
        yield method, pool(tally(actual, scored[method], scale, quantiles.get(method, {})))


def tested_totals(scores: Scores, horizon: int) -> list[dict[str, float]]:
    """For each window: the chain's `forecast` and its `actual` sales, summed over all that was scored."""
    total = scores.levels[TOTAL]
    return [
        {name: float(total[key][0, first : first + horizon].sum()) for name, key in _OF_A_WINDOW.items()}
        for first in range(0, total["actual"].shape[1], horizon)
    ]


def accuracy_tables(
    scores: Scores, windows: Sequence[Mapping[str, LevelModel]], settings: Settings
) -> dict[str, pd.DataFrame]:
    by_level = {SERIES: scores.tallies, COVER: scores.cover} if windows else {}
    for level, scored in scores.levels.items() if windows else ():
        by_level[level] = dict(_of_sums(scored, list(scores.tallies), [one[level] for one in windows], settings))
    accuracy = [
        {"level": level, "method": method, **overall(pooled)}
        for level, methods in by_level.items()
        for method, pooled in methods.items()
    ]
    calibration = [
        (level, probability, *shares_below(methods["final"], probability))
        for level, methods in by_level.items()
        for probability in (sorted(settings.quantiles) if methods else ())
    ]
    tables = {"accuracy": accuracy, "calibration": calibration}
    return {name: pd.DataFrame(rows, columns=TABLES[name].columns) for name, rows in tables.items()}

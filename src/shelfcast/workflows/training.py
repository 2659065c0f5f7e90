"""Learning the global models. What is pooled comes from a bounded sample of the series, so its cost is fixed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from dask.delayed import Delayed

from shelfcast.config.settings import Settings
from shelfcast.core.groups import ByGroup, Sums
from shelfcast.core.panel import Panel
from shelfcast.evaluate.backtest import Place, Variant
from shelfcast.execution.scheduler import Scheduler, datum, task
from shelfcast.pipeline.forecaster import fit, learn, learn_priors, predict
from shelfcast.pipeline.hierarchy.totals import Direct, LevelModel, level_groups, sum_histories
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.origins import training_origins
from shelfcast.pipeline.priors import GroupTotals, Priors
from shelfcast.pipeline.residual.examples import Fold
from shelfcast.pipeline.state import GlobalModel
from shelfcast.store.history import Block, open_block

SAMPLE_SERIES, _SAMPLE_CELLS = 1000, 2_000_000
# Of these, a fold covers about so many series and periods, and at least so many series.
_FOLD_CELLS, _LEAST_FOLD_SERIES = 7_000, 100
_FOLDS = 32
# Other libraries' models take hundreds of times as long as ours.
_FOLDS_IF_EXTERNAL = 5


def _sampled(first_records: np.ndarray, origin: int) -> np.ndarray:
    """The series of lowest hash among those on record by the origin. One that starts later displaces none."""
    return np.flatnonzero(first_records < origin)[: min(SAMPLE_SERIES, max(_SAMPLE_CELLS // origin, 20))]


def training_sample(blocks: Sequence[Block], first_records: Sequence[np.ndarray], origins: Sequence[int]) -> Panel:
    """The series that are in the sample at any of the origins."""
    every = np.concatenate(first_records)
    chosen = np.zeros(len(every), bool)
    for origin in origins:
        chosen[_sampled(every, origin)] = True
    parts = zip(blocks, np.split(chosen, np.cumsum([len(block) for block in blocks[:-1]], dtype=int)), strict=True)
    return Panel.stack(
        [open_block(block).take(np.flatnonzero(part)) for block, part in parts if part.any()] or [open_block(blocks[0])]
    )


def _by_sales(sample: Panel, rows: np.ndarray, origin: int) -> Panel:
    """In an order that their ids have no say in, since the forest draws its rows by their places."""
    sales = np.nan_to_num(sample.sales[rows, :origin])
    return sample.take(rows[np.lexsort([(sales * np.sqrt(np.arange(origin) + 1)).sum(axis=1), sales.sum(axis=1)])])


def priors_at(sample: Panel, totals: GroupTotals, job: Job, origin: int) -> Priors:
    return learn_priors(_by_sales(sample, _sampled(sample.first_records, origin), origin), totals.at(origin, job), job)


def _fold(sample: Panel, totals: GroupTotals, job: Job, origin: int) -> Fold:
    rows = _sampled(sample.first_records, origin)
    most = max(_FOLD_CELLS // job.settings.horizon, _LEAST_FOLD_SERIES)
    # Where the fold is the whole sample, its fit learns the pooled effects on the way.
    model = GlobalModel(priors_at(sample, totals, job, origin) if len(rows) > most else totals.at(origin, job))
    # Each fold takes other series, so that the forest sees the whole sample.
    block = _by_sales(sample, np.random.default_rng(origin).permutation(rows)[:most], origin)
    fitted = fit(block, model, job)
    prediction = predict(fitted.state, fitted.future, model, job)
    assert prediction.features
    assert prediction.risks
    groups = level_groups(block.groups, job.settings.totals) if job.settings.correct and len(block) > 1 else {}
    sums = sum_histories(fitted.cleaned, prediction.baseline, prediction.forecast, groups)
    return Fold(
        origin=origin,
        hashes=block.hashes,
        forecast=prediction.forecast,
        features=prediction.features,
        risks=prediction.risks,
        groups=groups,
        direct={level: Direct.of(summed, job).forecast for level, summed in sums.items()},
    )


def learning_tasks(
    blocks: Sequence[Block], first_records: Sequence[np.ndarray], job: Job, totals: GroupTotals, origins: Sequence[int]
) -> list[Delayed]:
    """A task for each origin's `GlobalModel`. They share their folds."""
    count = _FOLDS_IF_EXTERNAL if any(model.external for model in job.models.values()) else _FOLDS
    earliest = min(int(firsts.min()) for firsts in first_records)
    earlier = {
        origin: [
            past for past in training_origins(origin, job.settings.horizon, job.timeline, count) if past > earliest
        ]
        for origin in (origins if job.settings.learns_errors else ())
    }
    tried = sorted({past for pasts in earlier.values() for past in pasts})
    sample = datum(training_sample(blocks, first_records, [*tried, *origins]))
    sums, shared = datum(totals), datum(job)
    folds = {past: task(_fold, sample, sums, shared, past) for past in tried}
    priors = {origin: task(priors_at, sample, sums, shared, origin) for origin in origins}
    return [
        task(learn, sample, priors[origin], [folds[past] for past in earlier.get(origin, ())], shared)
        for origin in origins
    ]


def learning_warnings(model: GlobalModel, settings: Settings) -> Iterator[str]:
    if settings.correct and not model.residual:
        yield "There are too few past errors to train the forest, so its weight is 0."
    if settings.quantiles and not model.calibration.steps:
        yield "There are too few past errors for the quantiles, so they come from the models' residuals."


def level_models(
    scheduler: Scheduler, variants: Sequence[Variant], sums: Mapping[Place, Sums]
) -> tuple[dict[Place, LevelModel], dict[Place, ByGroup]]:
    """The direct forecasts of the sums over all blocks, and the pulls of those that move their series."""
    jobs = [datum(variant.job) for variant in variants]
    weights = {
        (v, origin, level): variants[v].global_models[origin].level_weights.get(level, 0) for v, origin, level in sums
    }
    tasks = []
    for (variant, origin, level), summed in sums.items():
        job = variants[variant].job
        # The final model may be asked for quantiles later.
        calibrated = bool(job.settings.quantiles) or origin == job.timeline.end
        tasks.append(task(LevelModel.of, datum(summed), jobs[variant], weights[variant, origin, level], calibrated))
    models = dict(zip(sums, scheduler.run("finish", tasks), strict=True))
    return models, {place: model.pulls for place, model in models.items() if weights[place]}

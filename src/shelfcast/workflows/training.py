"""Learning the global models. What is pooled comes from a bounded sample of the series, so its cost is fixed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from dask.delayed import Delayed

from shelfcast.config.settings import Settings
from shelfcast.core.groups import ByGroup, Sums
from shelfcast.core.panel import Panel
from shelfcast.evaluate.backtest import Place, Variant
from shelfcast.execution.scheduler import Scheduler, datum, task
from shelfcast.pipeline.forecaster import advance, aligned, learn, learn_priors, predict
from shelfcast.pipeline.hierarchy.totals import Direct, LevelModel, level_groups, sum_histories
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.origins import training_origins, training_refits, window_refits
from shelfcast.pipeline.priors import GroupTotals, Priors
from shelfcast.pipeline.residual.examples import Fold
from shelfcast.pipeline.state import GlobalModel, State
from shelfcast.store.history import Block, open_block

SAMPLE_SERIES, _SAMPLE_CELLS = 1000, 2_000_000
# A fold takes about so many cells (series times horizon) of the sample, and at least so many series.
_FOLD_CELLS, _LEAST_FOLD_SERIES = 7_000, 100
_FOLDS = 32
# Other libraries' models take hundreds of times as long as ours.
_FOLDS_IF_EXTERNAL = 5


def _sampled(first_records: np.ndarray, origin: int) -> np.ndarray:
    """The rows of the sample at this origin: the first, by hash, of the series that have begun by then."""
    return np.flatnonzero(first_records < origin)[: min(SAMPLE_SERIES, max(_SAMPLE_CELLS // origin, 20))]


def training_sample(blocks: Sequence[Block], first_records: Sequence[np.ndarray], origins: Sequence[int]) -> Panel:
    """The series that are in the sample at any of the origins."""
    order = np.argsort(np.concatenate([block.hashes for block in blocks]))
    every = np.concatenate(first_records)[order]
    chosen = np.zeros(len(every), bool)
    for origin in origins:
        chosen[order[_sampled(every, origin)]] = True
    parts = zip(blocks, np.split(chosen, np.cumsum([len(block) for block in blocks[:-1]], dtype=int)), strict=True)
    sample = Panel.stack(
        [open_block(block).take(np.flatnonzero(part)) for block, part in parts if part.any()] or [open_block(blocks[0])]
    )
    return sample.take(np.argsort(sample.hashes))


def _by_sales(sample: Panel, rows: np.ndarray, origin: int) -> Panel:
    """These rows, sorted by their sales. The forest draws rows by position, which must not depend on the ids."""
    sales = np.nan_to_num(sample.sales[rows, :origin])
    return sample.take(rows[np.lexsort([(sales * np.sqrt(np.arange(origin) + 1)).sum(axis=1), sales.sum(axis=1)])])


def priors_at(sample: Panel, totals: GroupTotals, job: Job, origin: int) -> Priors:
    return learn_priors(_by_sales(sample, _sampled(sample.first_records, origin), origin), totals.at(origin, job), job)


@dataclass(frozen=True, eq=False)
class _Trained:
    """A fold, with the priors and the parameters that later folds reuse."""

    fold: Fold
    priors: Priors
    state: State | None
    """None unless the fold is the whole sample."""


def _fold(sample: Panel, totals: GroupTotals, earlier: _Trained | None, job: Job, origin: int) -> _Trained:
    rows, priors = _sampled(sample.first_records, origin), totals.at(origin, job)
    most = max(_FOLD_CELLS // job.settings.horizon, _LEAST_FOLD_SERIES)
    # Each fold takes other series, so that the forest sees the whole sample.
    block = _by_sales(sample, np.random.default_rng(origin).permutation(rows)[:most], origin)
    state = aligned(earlier.state, earlier.fold.hashes, block.hashes) if earlier and earlier.state else None
    if earlier:
        priors = earlier.priors.carried(priors)
    elif len(rows) > most:  # Or else its fit learns the pooled effects on the way.
        priors = priors_at(sample, totals, job, origin)
    fitted = advance(state, block, GlobalModel(priors), job)
    model = GlobalModel(replace(priors, effects=fitted.effects.pooled))
    prediction = predict(fitted.state, fitted.future, model, job)
    assert prediction.features
    assert prediction.risks
    groups = level_groups(block.groups, job.settings.totals) if job.settings.correct and len(block) > 1 else {}
    sums = sum_histories(fitted.cleaned, prediction.baseline, prediction.forecast, groups)
    fold = Fold(
        origin=origin,
        hashes=block.hashes,
        forecast=prediction.forecast,
        features=prediction.features,
        risks=prediction.risks,
        groups=groups,
        direct={level: Direct.of(summed, job).forecast for level, summed in sums.items()},
    )
    return _Trained(fold, model.priors, fitted.state if len(rows) <= most else None)


def _learn(sample: Panel, priors: Priors, trained: Sequence[_Trained], job: Job) -> GlobalModel:
    return learn(sample, priors, [one.fold for one in trained], job)


def learning_tasks(
    blocks: Sequence[Block], first_records: Sequence[np.ndarray], job: Job, totals: GroupTotals, origins: Sequence[int]
) -> list[Delayed]:
    """A task for each origin's `GlobalModel`. They share their folds."""
    count = _FOLDS_IF_EXTERNAL if any(model.external for model in job.models.values()) else _FOLDS
    earliest = min(int(firsts.min()) for firsts in first_records)
    refits = window_refits(origins, job.timeline)
    # By the origin of a model: that of each of its folds, and that of the fold whose parameters this one takes.
    earlier: dict[int, list[tuple[int, int]]] = {at: [] for at in refits.values()}
    for at in earlier if job.settings.learns_errors else ():
        pasts = [past for past in training_origins(at, job.settings.horizon, job.timeline, count) if past > earliest]
        taken = zip(pasts, training_refits(pasts, job.timeline), strict=True)
        earlier[at] = [(past, fitted if fitted > earliest else past) for past, fitted in taken]
    pairs = {pair for some in earlier.values() for pair in some}
    sample = datum(training_sample(blocks, first_records, sorted({*earlier, *(one for pair in pairs for one in pair)})))
    sums, shared = datum(totals), datum(job)
    folds = {(at, at): task(_fold, sample, sums, None, shared, at) for at in sorted({at for _, at in pairs})}
    folds |= {(past, at): task(_fold, sample, sums, folds[at, at], shared, past) for past, at in pairs if at < past}
    models = {
        at: task(_learn, sample, task(priors_at, sample, sums, shared, at), [folds[pair] for pair in some], shared)
        for at, some in earlier.items()
    }
    return [models[at] if at == one else task(_carried, models[at], sums, shared, one) for one, at in refits.items()]


def _carried(model: GlobalModel, totals: GroupTotals, job: Job, origin: int) -> GlobalModel:
    return replace(model, priors=model.priors.carried(totals.at(origin, job)))


def learning_warnings(model: GlobalModel, settings: Settings) -> Iterator[str]:
    if settings.correct and not model.residual:
        yield "There are too few past errors to train the forest, so its weight is 0."
    if settings.quantiles and not model.calibration.steps:
        yield "There are too few past errors for the quantiles, so they come from the models' residuals."


def level_models(
    scheduler: Scheduler,
    variants: Sequence[Variant],
    sums: Mapping[Place, Sums],
    carried: Mapping[str, LevelModel] | None = None,
) -> tuple[dict[Place, LevelModel], dict[Place, ByGroup]]:
    """The direct forecasts of the sums over all blocks, and the pulls of those that move their series.

    A sum's errors are measured only at origins where the global model was learned, and later origins reuse them. An
    update reuses those of the `carried` levels.
    """
    learned = {
        (v, origin, level): (v, variants[v].global_models[origin].priors.learned, level) for v, origin, level in sums
    }
    stored = {place: carried[place[2]] for place in learned.values() if carried and place[2] in carried}
    learned = {place: then if then in sums or then in stored else place for place, then in learned.items()}
    jobs = [datum(variant.job) for variant in variants]
    weights = {
        (v, origin, level): variants[v].global_models[origin].level_weights.get(level, 0) for v, origin, level in sums
    }
    tasks = []
    for place, summed in sums.items():
        variant, origin, _ = place
        job = variants[variant].job
        # The final model may be asked for quantiles later.
        calibrated = bool(job.settings.quantiles) or origin == job.timeline.end
        calibrated &= learned[place] == place and place not in stored
        tasks.append(task(LevelModel.of, datum(summed), jobs[variant], weights[place], calibrated))
    models = dict(zip(sums, scheduler.run("finish", tasks), strict=True))
    models = {place: replace(model, errors=(models | stored)[learned[place]].errors) for place, model in models.items()}
    return models, {place: model.pulls for place, model in models.items() if weights[place]}

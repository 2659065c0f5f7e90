"""The pilot: what is learned across series comes from a bounded sample of them, so its cost is fixed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from dask.delayed import Delayed

from shelfcast.config.settings import Settings
from shelfcast.core.panel import Panel
from shelfcast.evaluate.windows import training_origins
from shelfcast.execution.scheduler import datum, task
from shelfcast.pipeline.forecaster import Outlook
from shelfcast.pipeline.hierarchy.reconcile import SummedTrial, level_weights
from shelfcast.pipeline.job import Census, Job, Origin
from shelfcast.pipeline.residual.model import Lesson, learn_lesson
from shelfcast.store.parts import Block, open_block

PILOT_SERIES, _PILOT_CELLS = 1000, 2_000_000
# Of these, the forecasts from a training origin cover about so many series and periods, and at least so many series.
_TRIAL_CELLS, _LEAST_TRIAL_SERIES = 7_000, 100
_TRAINING_ORIGINS = 32
# Other libraries' models take hundreds of times as long as ours.
_TRAINING_ORIGINS_IF_SLOW = 5


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a block needs to forecast from one origin."""

    origin: Origin
    lesson: Lesson
    features: tuple[str, ...]
    level_weights: dict[str, float]

    def warnings(self, settings: Settings) -> Iterator[str]:
        if settings.correct and not self.lesson.forest:
            yield "There are too few past errors to train the forest, so its weight is 0."
        if settings.quantiles and not self.lesson.bands.learned:
            yield "There are too few past errors for the quantiles, so they come from the models' residuals."


def _sampled(first_records: np.ndarray, origin: int) -> np.ndarray:
    """The series of lowest hash among those on record by the origin. One that starts later displaces none."""
    return np.flatnonzero(first_records < origin)[: min(PILOT_SERIES, max(_PILOT_CELLS // origin, 20))]


def pilot_pool(blocks: Sequence[Block], first_records: Sequence[np.ndarray], origins: Sequence[int]) -> Panel:
    """The series that are in the sample at any of the origins."""
    every = np.concatenate(first_records)
    chosen = np.zeros(len(every), bool)
    for origin in origins:
        chosen[_sampled(every, origin)] = True
    parts = zip(blocks, np.split(chosen, np.cumsum([len(block) for block in blocks[:-1]], dtype=int)), strict=True)
    return Panel.stack(
        [open_block(block).take(np.flatnonzero(part)) for block, part in parts if part.any()] or [open_block(blocks[0])]
    )


def _sample_outlook(pool: Panel, job: Job, counts: Census, period: int) -> Outlook:
    return Outlook(pool.take(_sampled(pool.first_records, period)), job, counts.at(period, job))


def learn_effects(pool: Panel, job: Job, counts: Census, period: int) -> Origin:
    return _sample_outlook(pool, job, counts, period).learned


def try_origin(pool: Panel, job: Job, counts: Census, period: int) -> SummedTrial:
    outlook, most = _sample_outlook(pool, job, counts, period), _TRIAL_CELLS // job.settings.horizon
    if len(outlook.panel) > max(most, _LEAST_TRIAL_SERIES):
        outlook = Outlook(outlook.panel.take(np.arange(max(most, _LEAST_TRIAL_SERIES))), job, outlook.learned)
    return SummedTrial.of(outlook)


def make_plan(pool: Panel, job: Job, origin: Origin, summed: Sequence[SummedTrial]) -> Plan:
    outlook, trials = Outlook(pool, job, origin), [one.trial for one in summed]
    hashes, actual = outlook.panel.hashes, outlook.gaps.actual if trials else np.empty((0, 0))
    lesson, corrected = learn_lesson(trials, hashes, actual, job.settings)
    names = trials[0].features.names if trials else ()
    return Plan(origin, lesson, names, level_weights(summed, corrected, hashes, actual))


def pilot_tasks(
    blocks: Sequence[Block], first_records: Sequence[np.ndarray], job: Job, counts: Census, origins: Sequence[int]
) -> list[Delayed]:
    """A task for each origin's `Plan`."""
    settings, slow = job.settings, any(model.external for model in job.models)
    count = _TRAINING_ORIGINS_IF_SLOW if slow else _TRAINING_ORIGINS
    earliest = min(int(firsts.min()) for firsts in first_records)
    earlier = {
        origin: [past for past in training_origins(origin, settings.horizon, job.timeline, count) if past > earliest]
        for origin in (origins if settings.correct or settings.quantiles else ())
    }
    tried = sorted({past for pasts in earlier.values() for past in pasts})
    pool, shared, sums = datum(pilot_pool(blocks, first_records, [*tried, *origins])), datum(job), datum(counts)
    trials = {past: task(try_origin, pool, shared, sums, past) for past in tried}
    return [
        task(
            make_plan,
            pool,
            shared,
            task(learn_effects, pool, shared, sums, origin),
            [trials[past] for past in earlier.get(origin, ())],
        )
        for origin in origins
    ]

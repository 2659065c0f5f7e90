"""The two passes over the blocks that `forecast` and `update` share.

The first fits each block. The second reconciles it with the whole chain's sums, and makes its rows of the tables.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from shelfcast.core.groups import ByGroup, Sums, add_figures, add_levels
from shelfcast.evaluate.backtest import Place, Scores, Variant
from shelfcast.evaluate.track import Grades, grade
from shelfcast.evaluate.turnover import Turnover
from shelfcast.execution.scheduler import datum, task
from shelfcast.ingest import Overrides
from shelfcast.pipeline.forecaster import aligned
from shelfcast.pipeline.hierarchy.totals import LevelModel
from shelfcast.pipeline.overrides import Adjustment, adjusted
from shelfcast.pipeline.state import State
from shelfcast.store.archive import Issue, issued_part
from shelfcast.store.checkpoint import read_fit, write_fit
from shelfcast.store.history import Block, as_recorded, open_block, with_inheritance
from shelfcast.store.model import read_state, read_test_results, series_part
from shelfcast.store.parts import Part, StoredTable, read_part
from shelfcast.tables import alerts
from shelfcast.tables.alerts import Alerts
from shelfcast.tables.forecasts import forecast_rows, issued_arrays, moved, sum_ahead
from shelfcast.tables.highlights import Highlights
from shelfcast.tables.layout import Layout, ranks_by_block
from shelfcast.workflows.blocks import BlockFit, FitSums, backtest_line, fit_block, reconciled, score_block
from shelfcast.workflows.overriding import Overriding, Unadjusted
from shelfcast.workflows.runner import Outlet
from shelfcast.workflows.start import Start
from shelfcast.workflows.training import level_models


@dataclass(frozen=True, eq=False)
class CarriedBlock:
    """What the last fit left of a block. Every update starts from that, so a day that is corrected leaves no trace."""

    state: Part
    tested: Part
    backtested: range
    changes_from: int
    """The first period whose changes are written again. A night's writing must not grow with the history."""

    def aligned(self, hashes: np.ndarray) -> State | None:
        return aligned(read_state(self.state), read_part(self.tested, ["hashes"])["hashes"].to_numpy(), hashes)


@dataclass(frozen=True, eq=False)
class Carried:
    blocks: Sequence[CarriedBlock]
    levels: Mapping[str, LevelModel]


@dataclass(frozen=True, eq=False)
class _Fitting:
    """What it takes to fit a block, also if its checkpoint has been lost."""

    block: Block
    carried: CarriedBlock | None
    graded_from: int

    def fit(self, variant: Variant) -> tuple[BlockFit, FitSums]:
        earlier = self.carried.aligned(self.block.hashes) if self.carried else None
        return fit_block(open_block(self.block), variant, self.graded_from, earlier)

    def fitted(self, kept: BlockFit | Path, variant: Variant) -> BlockFit:
        return kept if isinstance(kept, BlockFit) else (read_fit(kept) or self.fit(variant))[0]


def _unadjusted(
    fitting: _Fitting, kept: BlockFit | Path, variant: Variant, pulls: Mapping[Place, ByGroup]
) -> Unadjusted:
    fitted = fitting.fitted(kept, variant)
    return reconciled(fitted, pulls, variant.job.timeline.end), fitted.state.groups


def _fit(fitting: _Fitting, variant: Variant, checkpoint: Path | None) -> tuple[BlockFit | Path, FitSums]:
    if checkpoint is None:
        return fitting.fit(variant)
    if not (done := read_fit(checkpoint)):
        write_fit(checkpoint, done := fitting.fit(variant))
    return checkpoint, done[1]


@dataclass(frozen=True, eq=False)
class Finished:
    """What adds up across blocks."""

    scores: Scores
    ahead: dict[str, Sums]
    highlights: Highlights
    grades: Grades
    alerts: Alerts
    turnover: Turnover
    overridden: dict[str, float]

    @classmethod
    def add(cls, parts: Sequence["Finished"]) -> "Finished":
        return cls(
            scores=Scores.add([part.scores for part in parts]),
            ahead=add_levels([part.ahead for part in parts]),
            highlights=Highlights.add([part.highlights for part in parts]),
            grades=Grades.add([part.grades for part in parts]),
            alerts=Alerts.add([part.alerts for part in parts]),
            turnover=Turnover.add([part.turnover for part in parts]),
            overridden=add_figures([part.overridden for part in parts]),
        )


@dataclass(frozen=True, eq=False)
class _Totals:
    """What the second pass needs to know of the whole chain."""

    pulls: Mapping[Place, ByGroup]
    shares: ByGroup
    series: int
    adjustment: Adjustment | None


def _finish(
    fitting: _Fitting,
    kept: BlockFit | Path,
    rank: np.ndarray,
    outlet: Outlet,
    issues: Mapping[int, Issue],
    variant: Variant,
    totals: _Totals,
) -> tuple[dict[str, Any], Finished]:
    panel, job, carried = as_recorded(fitting.block), variant.job, fitting.carried
    ids, timeline = job.settings.ids, job.timeline
    fitted = fitting.fitted(kept, variant)
    forecast = adjusted(reconciled(fitted, totals.pulls, timeline.end), fitted.state.groups, totals.adjustment)
    groups, shape = fitted.backtest.groups, variant.global_models[timeline.end].calibration.shape
    columns = forecast_rows(forecast, shape, job, fitted.tables["series"]["status"]) | fitted.tables
    backtest, tested, scores = score_block(panel.hashes, fitted.backtest, variant, totals.pulls)
    stored = {
        "states": series_part(fitted.state),
        "issued": issued_part(panel, ids, issued_arrays(forecast, columns, job)),
    }
    if carried:
        # The last fit's backtest stays in its files, and is read only for the charts.
        tested, past = read_test_results(carried.tested)
        backtest = backtest_line(tested.hashes, past, panel, carried.backtested)
        revised = columns["changes"]["period"] >= carried.changes_from
        written = {"changes": {name: values[revised] for name, values in columns["changes"].items()}}
    else:
        written = {"backtest": backtest}
        stored["windows"] = series_part(tested)
    columns["series"] = columns["series"] | tested.figures_of(panel.hashes)

    issued = [issue.read(panel.hashes, ids, origin) for origin, issue in issues.items()]
    inherited = with_inheritance(panel, fitting.block)
    finished = Finished(
        scores=scores,
        ahead=sum_ahead(forecast, groups),
        highlights=Highlights.of(panel, job, columns | {"backtest": backtest}, rank, fitted.breakdown),
        grades=grade(issued, fitted.outcome, groups, timeline),
        turnover=Turnover.of(inherited, timeline),
        overridden=moved(forecast.unadjusted, forecast.mean),
        alerts=alerts.of_series(
            fitted.watch,
            panel,
            inherited.succession,
            fitted.state.groups,
            forecast.unadjusted,
            issued,
            totals.shares,
            totals.series,
            job,
        ),
    )
    tables = {name: Layout(job).of_series(name, rows, panel.keys, rank) for name, rows in (columns | written).items()}
    return outlet.take(tables | stored), finished


@dataclass(frozen=True, eq=False)
class Passed:
    tables: dict[str, StoredTable]
    """The tables that are made block by block."""
    sums: FitSums
    levels: dict[Place, LevelModel]
    finished: Finished
    overriding: Overriding


def pass_over(
    start: Start,
    variant: Variant,
    issues: Mapping[int, Issue],
    overrides: Overrides | None,
    carried: Carried | None = None,
) -> Passed:
    """`issues` are the earlier forecasts to grade, by their origins."""
    chain, job, runner = start.chain, start.job, start.runner
    scheduler, graded_from = runner.scheduler, min(issues, default=job.timeline.end)
    earlier = carried.blocks if carried else [None] * len(start.blocks)
    blocks = [datum(_Fitting(*own, graded_from)) for own in zip(start.blocks, earlier, strict=True)]
    shared = datum(variant)
    checkpoints = start.checkpoints(graded_from, resumable=not carried)
    fitting = [task(_fit, block, shared, datum(path)) for block, path in zip(blocks, checkpoints, strict=True)]
    fits, sums = scheduler.fold("fit", fitting, FitSums.add)

    levels, pulls = level_models(scheduler, [variant], sums.levels, carried.levels if carried else None)
    of_sums, shares = alerts.of_sums(sums.watched, chain.keys, job)

    common = shared, datum(pulls)
    unadjusted = (task(_unadjusted, block, datum(kept), *common) for block, kept in zip(blocks, fits, strict=True))
    overriding = Overriding.of(overrides, chain.keys, job.timeline, unadjusted, scheduler)
    totals = datum(_Totals(pulls=pulls, shares=shares, series=len(chain.keys), adjustment=overriding.adjustment))
    ranks = ranks_by_block(chain.keys[job.settings.ids], start.blocks)
    issues = {origin: replace(one, parts=tuple(runner.within_reach(one.parts))) for origin, one in issues.items()}
    by_block = [{origin: one.of_block(block) for origin, one in issues.items()} for block in start.blocks]
    each = zip(blocks, fits, ranks, runner.outlets(len(blocks), chain.large), by_block, strict=True)
    finishing = [task(_finish, block, *map(datum, own), shared, totals) for block, *own in each]
    parts, finished = scheduler.fold("finish", finishing, Finished.add)
    finished = replace(
        finished,
        alerts=alerts.together(finished.alerts, of_sums, finished.turnover, len(chain.keys), job),
    )
    return Passed(tables=runner.gather(parts), sums=sums, levels=levels, finished=finished, overriding=overriding)

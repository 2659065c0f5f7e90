"""What a run does with one block: its fits, and once the totals are known, its rows of the tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shelfcast.core.groups import CHAIN, ByGroup, Sums, add_figures, add_levels, combined, places
from shelfcast.core.panel import Panel
from shelfcast.core.schema import METRICS, quantile_names
from shelfcast.evaluate.alerts import Watch
from shelfcast.evaluate.backtest import Backtest, Place, Scores, Tested, Variant, backtest
from shelfcast.evaluate.metrics import metrics
from shelfcast.evaluate.track import Outcome
from shelfcast.pipeline.clean.sites import infer_site
from shelfcast.pipeline.distribution.distribution import Distribution
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.forecaster import advance, predict
from shelfcast.pipeline.hierarchy.reconcile import reconcile
from shelfcast.pipeline.hierarchy.totals import level_groups, sum_histories
from shelfcast.pipeline.state import State
from shelfcast.tables.breakdown import breakdown
from shelfcast.tables.forecasts import effect_rows, long_form
from shelfcast.tables.importance import Correlations, Usage, correlate, effect_usage, plan_usage
from shelfcast.tables.layout import Columns
from shelfcast.tables.status import changes, count_long_outages, statuses


@dataclass(frozen=True, eq=False)
class BlockFit:
    state: State
    forecast: BlockForecast
    backtest: Backtest
    watch: Watch
    outcome: Outcome | None
    """None if there is nothing to grade."""
    tables: dict[str, Columns]
    """Its rows of the tables that do not depend on other blocks."""
    breakdown: Columns


@dataclass(frozen=True, eq=False)
class FitSums:
    """What adds up across blocks."""

    levels: dict[Place, Sums]
    watched: dict[str, Sums]
    """Of the `chain`, and of each `site` if a site has several series."""
    usage: Usage
    long_outages: int
    correlations: Correlations

    @classmethod
    def add(cls, parts: Sequence["FitSums"]) -> "FitSums":
        return cls(
            levels=add_levels([part.levels for part in parts]),
            watched=add_levels([part.watched for part in parts]),
            usage=add_figures([part.usage for part in parts]),
            long_outages=sum(part.long_outages for part in parts),
            correlations=add_figures([part.correlations for part in parts]),
        )


def fit_block(
    block: Panel, variant: Variant, graded_from: int, earlier: State | None = None
) -> tuple[BlockFit, FitSums]:
    """Fit, forecast and backtest a block, with the parameters of an `earlier` state if there is one.

    `graded_from` is the origin of the oldest issued forecast that is to be graded.
    """
    job, end = variant.job, variant.job.timeline.end
    *windows, model = variant.global_models.values()
    fitted = advance(earlier, block, model, job)
    prediction = predict(fitted.state, fitted.future, model, job)
    state, cleaned, forecast = fitted.state, fitted.cleaned, prediction.forecast

    tables = {"series": statuses(block, fitted, job), "changes": changes(block, cleaned, job.timeline)}
    if state.effects and job.settings.estimates_drivers:
        tables["effects"] = effect_rows(state.effects, job)
    groups = level_groups(block.groups, job.settings.totals) if job.settings.learns_errors else {}
    final = sum_histories(cleaned, prediction.baseline, forecast, groups)
    usage = effect_usage(fitted, prediction.baseline.effects, job)
    usage |= plan_usage(block, fitted.effects.drivers, forecast.structural_zero, job)
    parts = breakdown(prediction.baseline, job)
    long_outages = count_long_outages(cleaned, job.timeline)
    correlations = correlate(fitted, job)
    actual = cleaned.gaps.actual
    watch = Watch.of(block, fitted, job)
    watched = {"chain": watch.sums(block.groups[CHAIN])}
    if site := infer_site(job.settings.ids):
        watched["site"] = watch.sums(combined(block.groups, site))
    outcome = Outcome.of(actual, graded_from, job.timeline) if graded_from < end else None
    del fitted, prediction, cleaned  # The backtest's fits need the room.

    sites = [window.priors.sites for window in windows]
    tested, levels = backtest(block, actual, job, sites, [variant], all_levels=True)
    levels |= {(0, end, level): sums for level, sums in final.items()}
    sums = FitSums(
        levels=levels, watched=watched, usage=add_figures([usage]), long_outages=long_outages, correlations=correlations
    )
    return BlockFit(
        state=state, forecast=forecast, backtest=tested, watch=watch, outcome=outcome, tables=tables, breakdown=parts
    ), sums


def reconciled(fitted: BlockFit, pulls: Mapping[Place, ByGroup], end: int) -> BlockForecast:
    ahead = {level: pull for (_, origin, level), pull in pulls.items() if origin == end}
    return reconcile(fitted.forecast, fitted.backtest.groups, ahead)


def score_block(
    hashes: np.ndarray, tested: Backtest, variant: Variant, pulls: Mapping[Place, ByGroup]
) -> tuple[Columns, Tested, Scores]:
    """Its rows of `backtest`, what the run keeps of it, and its scores."""
    settings, wanted = variant.job.settings, sorted(variant.job.settings.quantiles)
    *shapes, _ = (model.calibration.shape for model in variant.global_models.values())
    windows = tested.reconciled(0, pulls)
    past = {
        "final": tested.in_a_row([window.mean for window in windows]),
        "uncorrected": tested.in_a_row([window.uncorrected for window in windows]),
    }
    demand = [Distribution(one.outlook, shape) for one, shape in zip(windows, shapes, strict=True) if wanted]
    by_window = [one.quantiles(wanted) for one in demand]
    quantiles = {p: tested.in_a_row([one[place] for one in by_window]) for place, p in enumerate(wanted)}
    tallies, scores = tested.score(past, {"final": quantiles})
    if settings.cover and windows:
        scores = replace(scores, cover=tested.score_cover(settings.cover, past, demand, wanted))
    by_series = metrics(tallies["final"])
    figures = {name: by_series[name].astype(float) for name in METRICS} | {
        "missed": by_series["mae"] * tallies["final"]["count"]
    }
    outlooks = tested.outlooks([one.outlook for one in windows]) if windows and settings.learns_errors else None

    last_known = np.nan_to_num(tested.in_a_row([window.origin - 1 for window in tested.windows])).astype(int)
    columns = {"origin": last_known, "actual": tested.scored, "forecast": past["final"]}
    columns |= dict(zip(quantile_names(wanted), quantiles.values(), strict=True))
    rows = long_form(~np.isnan(past["final"]), variant.job.timeline.end - tested.actual.shape[1], **columns)
    return rows, Tested(hashes=hashes, figures=figures, outlooks=outlooks), scores


def backtest_line(hashes: np.ndarray, forecast: np.ndarray | None, block: Panel, periods: range) -> Columns:
    """An earlier fit's backtest as rows for the charts. Its `forecast` is (hashes, windows, horizon), if it had one."""
    rows = places(hashes, block.hashes)
    forecast = np.zeros((len(hashes), 0)) if forecast is None else forecast.reshape(len(hashes), -1)[:, : len(periods)]
    drawn = (periods.start + np.arange(forecast.shape[1]) >= block.first_records[:, None]) & (rows >= 0)[:, None]
    return long_form(drawn, periods.start, forecast=forecast[rows])

"""What `forecast` does with one block: its fits, and once the totals are known, its rows of the tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shelfcast.core.groups import ByGroup, Sums, add_figures, add_levels
from shelfcast.core.panel import Panel
from shelfcast.core.schema import METRICS, quantile_names
from shelfcast.evaluate.backtest import Backtest, Place, Scores, Variant, backtest
from shelfcast.evaluate.metrics import metrics
from shelfcast.pipeline.distribution.distribution import Distribution, Outlook
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.forecaster import fit, predict
from shelfcast.pipeline.hierarchy.reconcile import reconcile
from shelfcast.pipeline.hierarchy.totals import level_groups, sum_histories
from shelfcast.pipeline.state import State
from shelfcast.tables.forecasts import effect_rows, forecast_rows, long_form, sum_ahead
from shelfcast.tables.importance import Correlations, Usage, correlate, effect_usage, plan_usage
from shelfcast.tables.layout import Columns
from shelfcast.tables.status import changes, count_long_outages, statuses


@dataclass(frozen=True, eq=False)
class BlockFit:
    state: State
    forecast: BlockForecast
    backtest: Backtest
    tables: dict[str, Columns]
    """Those that need nothing of the other blocks."""


@dataclass(frozen=True, eq=False)
class FitSums:
    """What adds up across blocks."""

    levels: dict[Place, Sums]
    usage: Usage
    long_outages: int
    correlations: Correlations

    @classmethod
    def add(cls, parts: Sequence["FitSums"]) -> "FitSums":
        return cls(
            levels=add_levels([part.levels for part in parts]),
            usage=add_figures([part.usage for part in parts]),
            long_outages=sum(part.long_outages for part in parts),
            correlations=add_figures([part.correlations for part in parts]),
        )


def fit_block(block: Panel, variant: Variant) -> tuple[BlockFit, FitSums]:
    job, end = variant.job, variant.job.timeline.end
    *windows, model = variant.global_models.values()
    fitted = fit(block, model, job)
    prediction = predict(fitted.state, fitted.future, model, job)
    state, cleaned, forecast = fitted.state, fitted.cleaned, prediction.forecast

    tables = {"series": statuses(block, fitted, job), "changes": changes(block, cleaned, job.timeline)}
    if state.effects and job.settings.estimates_drivers:
        tables["effects"] = effect_rows(state.effects, job)
    groups = level_groups(block.groups, job.settings.totals) if job.settings.learns_errors else {}
    final = sum_histories(cleaned, prediction.baseline, forecast, groups)
    usage = effect_usage(fitted, prediction.baseline.effects, job)
    usage |= plan_usage(block, fitted.effects.drivers, forecast.structural_zero, job)
    long_outages = count_long_outages(cleaned, job.timeline)
    correlations = correlate(fitted, job)
    actual = cleaned.gaps.actual
    del fitted, prediction, cleaned  # The backtest's fits need the room.

    sites = [window.priors.sites for window in windows]
    tested, levels = backtest(block, actual, job, sites, [variant], all_levels=True)
    levels |= {(0, end, level): sums for level, sums in final.items()}
    sums = FitSums(levels=levels, usage=add_figures([usage]), long_outages=long_outages, correlations=correlations)
    return BlockFit(state=state, forecast=forecast, backtest=tested, tables=tables), sums


def finish_block(
    fitted: BlockFit, variant: Variant, pulls: Mapping[Place, ByGroup]
) -> tuple[dict[str, Columns], Outlook | None, Scores, dict[str, Sums]]:
    """Its rows, its windows' outlooks if there are any, its scores and its part of the totals."""
    tested, job = fitted.backtest, variant.job
    settings, end, wanted = job.settings, job.timeline.end, sorted(job.settings.quantiles)
    *shapes, final_shape = (model.calibration.shape for model in variant.global_models.values())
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

    last_known = np.nan_to_num(tested.in_a_row([window.origin - 1 for window in tested.windows])).astype(int)
    start = end - tested.actual.shape[1]
    columns = {"origin": last_known, "actual": tested.scored, "forecast": past["final"]}
    columns |= dict(zip(quantile_names(wanted), quantiles.values(), strict=True))
    ahead = {level: pull for (_, origin, level), pull in pulls.items() if origin == end}
    forecast = reconcile(fitted.forecast, tested.groups, ahead)
    tables = forecast_rows(forecast, final_shape, job) | fitted.tables
    tables["series"] = tables["series"] | {name: by_series[name] for name in METRICS}
    tables["backtest"] = long_form(~np.isnan(past["final"]), start, **columns)
    outlooks = tested.outlooks(windows) if windows and settings.learns_errors else None
    return tables, outlooks, scores, sum_ahead(forecast, tested.groups)

"""The backtest of one block, for one or several variants of the options, and its scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shelfcast.core.arrays import naive_scale
from shelfcast.core.groups import ByGroup, Sums, add_figures, add_levels, places
from shelfcast.core.lazy import cached_property
from shelfcast.core.panel import Panel
from shelfcast.core.trees import mapped, take_rows
from shelfcast.evaluate.metrics import Quantiles, Tally, pool, tally, wins
from shelfcast.pipeline.clean.gaps import find_gaps
from shelfcast.pipeline.clean.sites import Sites
from shelfcast.pipeline.distribution.distribution import Distribution, Outlook
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.forecaster import advance, aligned, predict
from shelfcast.pipeline.hierarchy.reconcile import reconcile
from shelfcast.pipeline.hierarchy.totals import level_groups, sum_histories
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models.naive import repeat_last_season
from shelfcast.pipeline.stages import Shared
from shelfcast.pipeline.state import GlobalModel, State

NAIVE = "seasonal-naive"

Place = tuple[int, int, str]
"""A variant, an origin and a level of totals."""


@dataclass(frozen=True, eq=False)
class Variant:
    job: Job
    global_models: dict[int, GlobalModel]
    """By origin."""


@dataclass(frozen=True, eq=False)
class Window:
    origin: int
    rows: np.ndarray
    """The series of the block that were on record by then. The rest has a row for each of them."""
    forecasts: list[BlockForecast]
    """By variant."""
    naive: np.ndarray
    scale: np.ndarray
    """MASE's unit."""
    failures: list[int]
    """By variant: for how many series a model failed."""


@dataclass(frozen=True, eq=False)
class Scores:
    """A block's scores, as sums that add up across blocks."""

    tallies: dict[str, dict[str, float]]
    """By method, with seasonal naive last."""
    wins: np.ndarray
    """For each method but seasonal naive, the number of series that it forecast best."""
    levels: dict[str, Sums]
    """Over the scored rows: their `count`, the `actual` sales, and each method's forecasts."""
    by_step: np.ndarray
    """(methods, horizon): the absolute errors. A last row has the sales."""
    cover: dict[str, dict[str, float]] = field(default_factory=dict)
    """By method, as `tallies`, if there is a cover."""

    @classmethod
    def add(cls, parts: Sequence["Scores"]) -> "Scores":
        return cls(
            tallies={method: add_figures([part.tallies[method] for part in parts]) for method in parts[0].tallies},
            wins=np.sum([part.wins for part in parts], axis=0),
            levels=add_levels([part.levels for part in parts]),
            by_step=np.sum([part.by_step for part in parts], axis=0),
            cover={method: add_figures([part.cover[method] for part in parts]) for method in parts[0].cover},
        )


@dataclass(frozen=True, eq=False)
class Backtest:
    windows: list[Window]
    """Oldest first. Each ends where the next begins."""
    actual: np.ndarray
    """(series, periods from the first origin to the end)"""
    groups: dict[str, np.ndarray]
    """By level."""
    horizon: int

    def reconciled(self, variant: int, pulls: Mapping[Place, ByGroup]) -> list[BlockForecast]:
        return [
            reconcile(
                window.forecasts[variant],
                take_rows(self.groups, window.rows),
                {level: pull for (*at, level), pull in pulls.items() if at == [variant, window.origin]},
            )
            for window in self.windows
        ]

    def _side_by_side(self, by_window: Sequence[Any], shape: tuple[int, ...], blank: Any) -> np.ndarray:
        """(series, windows, *shape), from each window's values for its rows."""
        dense = np.full((len(self.actual), len(self.windows), *shape), blank)
        for place, (window, values) in enumerate(zip(self.windows, by_window, strict=True)):
            dense[window.rows, place] = values
        return dense

    def in_a_row(self, by_window: Sequence[np.ndarray | int]) -> np.ndarray:
        """The windows' (rows, horizon) values, laid out as `actual` is. NaN where a series was not yet on record."""
        series, width = self.actual.shape
        return self._side_by_side(by_window, (self.horizon,), np.nan).reshape(series, -1)[:, :width]

    def outlooks(self, by_window: Sequence[Outlook]) -> Outlook:
        """The windows' outlooks, stacked on a second axis for all the series. One not yet on record has zeros."""

        def stacked(*arrays: np.ndarray) -> np.ndarray:
            kind = np.float32 if arrays[0].dtype.kind == "f" else arrays[0].dtype
            return self._side_by_side(arrays, arrays[0].shape[1:], np.zeros((), kind))

        return mapped(stacked, *by_window)

    def score_cover(
        self,
        cover: tuple[int, int],
        forecasts: Mapping[str, np.ndarray],
        demand: Sequence[Distribution],
        wanted: Sequence[float],
    ) -> dict[str, dict[str, float]]:
        """By method, pooled: the errors of each window's sum over the scored periods of the cover."""
        shape = len(self.actual), len(self.windows), self.horizon

        def by_window(values: np.ndarray) -> np.ndarray:
            padded = np.pad(values, ((0, 0), (0, shape[1] * shape[2] - values.shape[1])), constant_values=np.nan)
            return padded.reshape(shape)[..., : cover[1]]

        counted = ~np.isnan(by_window(self.scored)) & (np.arange(cover[1]) >= cover[0] - 1)
        covers = [one.cover(counted[self.windows[n].rows, n], wanted).T for n, one in enumerate(demand)]
        found = self._side_by_side(covers, (len(wanted),), np.nan).transpose(2, 0, 1) if demand else ()
        forecasts = {"actual": self.scored, **forecasts, NAIVE: self.in_a_row([one.naive for one in self.windows])}
        sums = {name: by_window(values).sum(axis=2, where=counted) for name, values in forecasts.items()}
        actual = np.where(counted.any(axis=2), sums.pop("actual"), np.nan)
        quantiles = {"final": dict(zip(sorted(wanted), found, strict=True))}
        return {name: pool(tally(actual, one, np.zeros(1), quantiles.get(name, {}))) for name, one in sums.items()}

    @cached_property
    def scored(self) -> np.ndarray:
        """`actual` where there is a forecast of it."""
        return self.actual + self.in_a_row([0] * len(self.windows))

    def score(
        self, forecasts: Mapping[str, np.ndarray], quantiles: Mapping[str, Quantiles]
    ) -> tuple[dict[str, Tally], Scores]:
        """Each series' sums by method, and the block's. The methods' forecasts and any quantiles are `in_a_row`."""
        forecasts = {**forecasts, NAIVE: self.in_a_row([window.naive for window in self.windows])}
        actual = self.scored
        scale = self.in_a_row([window.scale for window in self.windows])
        tallies = {name: tally(actual, one, scale, quantiles.get(name, {})) for name, one in forecasts.items()}
        counted = ~np.isnan(actual)
        arrays = {name: np.where(counted, values, 0) for name, values in {"actual": actual, **forecasts}.items()}
        sizes = [
            np.nansum(np.abs(values), axis=0) for values in (*(one - actual for one in forecasts.values()), actual)
        ]
        return tallies, Scores(
            tallies={name: pool(sums) for name, sums in tallies.items()},
            wins=wins([sums for name, sums in tallies.items() if name != NAIVE]),
            levels={level: Sums.of(ids, count=counted, **arrays) for level, ids in self.groups.items()},
            by_step=np.array([np.bincount(np.arange(len(one)) % self.horizon, one) for one in sizes]),
        )


@dataclass(frozen=True, eq=False)
class Tested:
    """What a run keeps of a block's backtest, with a row for each series that it had then."""

    hashes: np.ndarray
    figures: dict[str, np.ndarray]
    """The metrics, and the units `missed`."""
    outlooks: Outlook | None
    """As `Backtest.outlooks` gives them, if errors were measured."""

    def figures_of(self, hashes: np.ndarray) -> dict[str, np.ndarray]:
        rows = places(self.hashes, hashes)
        figures = {name: np.append(one, np.nan)[rows] for name, one in self.figures.items()}
        return figures | {"mape_skipped": np.nan_to_num(figures["mape_skipped"]).astype(np.int64)}

    def outlooks_of(self, hashes: np.ndarray) -> Outlook:
        """The outlooks of these series. One that has joined since the backtest has zeros."""
        assert self.outlooks
        rows = places(self.hashes, hashes)
        found = mapped(lambda values: np.concatenate([values, 0 * values[:1]])[rows], self.outlooks)
        return replace(found, survival=np.where(found.survival > 0, found.survival, 1))


def backtest(
    block: Panel, actual: np.ndarray, job: Job, origins: Sequence[Sites], variants: Sequence[Variant], all_levels: bool
) -> tuple[Backtest, dict[Place, Sums]]:
    """Forecast a block from each origin in each variant. `job` defines the actuals and seasonal naive for them all.

    Also gives the block's sums at the levels of totals that move a forecast, or at `all_levels`.
    """
    horizon, season = job.settings.horizon, job.timeline.season
    groups = level_groups(block.groups, job.settings.totals)
    tested = []
    sums: dict[Place, Sums] = {}
    states: dict[int, tuple[State, np.ndarray]] = {}
    for sites in origins:
        origin = sites.origin
        rows = job.on_record(block, origin)
        known = block if len(rows) == len(block) else block.take(rows)
        shared = Shared()
        sales = shared.run("effects", job.settings, find_gaps, known, sites, job).actual
        forecasts, failures = [], []
        for place, variant in enumerate(variants):
            model = variant.global_models[origin]
            earlier = aligned(*states[place], known.hashes) if model.priors.learned < origin else None
            fitted = advance(earlier, known, model, variant.job, shared)
            states[place] = fitted.state, known.hashes
            prediction = predict(fitted.state, fitted.future, model, variant.job)
            forecasts.append(prediction.forecast)
            failures.append(len(fitted.ensemble_fit.failures))
            wanted = {level: ids[rows] for level, ids in groups.items() if all_levels or level in model.level_weights}
            summed = sum_histories(fitted.cleaned, prediction.baseline, prediction.forecast, wanted)
            sums |= {(place, origin, level): one for level, one in summed.items()}
        naive = np.nan_to_num(repeat_last_season(sales, season, horizon)[:, origin:])
        scale = naive_scale(sales, season)
        tested.append(
            Window(origin=origin, rows=rows, forecasts=forecasts, naive=naive, scale=scale, failures=failures)
        )
    first = origins[0].origin if origins else job.timeline.end
    return Backtest(windows=tested, actual=actual[:, first:].copy(), groups=groups, horizon=horizon), sums

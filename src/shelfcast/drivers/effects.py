"""Each series' effects: sales = local level x season x exp(terms), with coefficients shrunk towards the pooled ones.

The pilot's series learn the pooled part as they are fitted. Every block then takes it as given.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from shelfcast.arrays import ratio, window_sums
from shelfcast.drivers import backfit
from shelfcast.drivers.pooling import Evidence, Prior, groupings, learn_prior
from shelfcast.drivers.terms import Factor, Slope, Term, shared_factor
from shelfcast.drivers.yearly import Shapes, yearly_terms
from shelfcast.timeline import Timeline

SEASON = "season"

_SWEEPS_BEFORE_YEARLY, _SWEEPS_AFTER = 2, 2
_LEVEL_DAYS = 91
_WINSOR_DEVIATIONS = 4.0
_STRONG_EFFECT = np.log(1.15)
_LEAST_PEAK = 3.0


@dataclass(eq=False)
class Pooled:
    """What the pilot learns for the effects at one origin."""

    priors: dict[str, Prior] = field(default_factory=dict)
    shapes: Shapes | None = None


@dataclass(frozen=True, eq=False)
class Effects:
    """Multipliers of shape (series, history and horizon), 1 on average over each series' history."""

    season: np.ndarray
    by_source: dict[str, np.ndarray]
    total: np.ndarray
    """The product of `by_source`."""
    level: np.ndarray
    """(series, history): the local level that the multipliers act on."""
    explained: np.ndarray
    """(series, history): where a driver, event or holiday has a strong effect."""
    pooled: Pooled


class _Regression:
    """Backfitting: each term in turn takes a shrunk Newton step, and the level is smoothed anew after every sweep."""

    def __init__(
        self, demand: np.ndarray, timeline: Timeline, reach: int, ids: Mapping[str, np.ndarray], pooled: Pooled | None
    ) -> None:
        self.known = (~np.isnan(demand)).astype(np.float32)
        self.sales = np.fmax(demand, 0)
        # In units of the mean, so that squares stay within float32.
        self.size = ratio(self.sales.sum(axis=1, dtype=float), self.known.sum(axis=1))[:, None]
        self.sales = self.robust = ratio(self.sales, self.size).astype(np.float32)
        self.reach, self.ids = reach, ids
        # Slopes halve the periods by the time of year, so that a period and its like a year on are in the same half.
        days = 28 if demand.shape[1] > timeline.span(112) else 4
        self.stretch = timeline.span(days, 3)
        self.half = (timeline.starts.dayofyear.to_numpy()[: demand.shape[1]] // days % 2).astype(np.uint8)
        self.halves: dict[Term, np.ndarray] = {}
        self.learning, self.pooled = pooled is None, pooled or Pooled()
        self.groups = groupings(ids) if self.learning else {}
        self.coefficients: dict[Term, np.ndarray] = {}
        self.contrasts: dict[Term, tuple[np.ndarray, np.ndarray]] = {}
        self.sweeps = 0

    def add(self, terms: Sequence[Term]) -> None:
        series, history = self.sales.shape
        for term in terms:
            prior = self.pooled.priors.get(term.name)
            self.coefficients[term] = np.zeros((series, term.levels))
            if prior:
                self.coefficients[term] += prior.centre(self.ids, series).clip(
                    max(term.bounds[0], -3), min(term.bounds[1], 1)
                )
            if isinstance(term, Slope):
                # The level takes up whatever changes slowly, so only a slope's departure from its local mean counts.
                x = term.values[:, :history] * self.known
                contrast = x - ratio(window_sums(x, self.reach), window_sums(self.known, self.reach)) * self.known
                contrast[np.abs(contrast) < 1e-5] = 0
                self.contrasts[term] = contrast, backfit.persistence(contrast, self.stretch)
            else:
                self.halves[term] = backfit.alternate_occasions(term.codes, term.levels)

    def multiplier(self, terms: Sequence[Term], periods: int) -> np.ndarray:
        logs = np.zeros((len(self.sales), periods), np.float32)
        for term in terms:
            if isinstance(term, Slope):
                logs += self.coefficients[term].astype(np.float32) * term.values[:, :periods]
        product = np.exp(logs.clip(-10, 10)) if any(isinstance(term, Slope) for term in terms) else logs + 1
        for term in terms:
            if isinstance(term, Factor):
                backfit.scale_by_level(product, term.codes, term.rows, np.exp(self.coefficients[term]))
        return product

    def exposure(self) -> np.ndarray:
        return self.multiplier(list(self.coefficients), self.sales.shape[1]) * self.known

    def level(self, exposure: np.ndarray) -> np.ndarray:
        return ratio(window_sums(self.robust, self.reach), window_sums(exposure, self.reach)).clip(0)

    def sweep(self) -> None:
        exposure = self.exposure()
        expected = self.level(exposure) * exposure
        self.dispersions = backfit.dispersion(self.robust, expected)
        # Until the large effects are found, their periods look like outliers.
        multiple = 3.0 if self.sweeps <= _SWEEPS_BEFORE_YEARLY else 0.0
        self.robust = backfit.winsorise(self.sales, expected, self.dispersions, _WINSOR_DEVIATIONS, multiple)
        self.sweeps += 1
        errors = self.robust - expected
        persistence = backfit.persistence(errors, self.stretch)
        shock = self._shared_shock(errors, expected) if self.learning else 0.0
        for term, coefficients in self.coefficients.items():
            if isinstance(term, Slope):
                contrast, sameness = self.contrasts[term]
                score, information = backfit.slope_evidence(self.robust, expected, contrast, self.half)
                # Errors that persist under a driver that persists repeat their evidence.
                noise = self.dispersions * (1 + (self.stretch - 1) * persistence * sameness)
            else:
                score, information = backfit.factor_evidence(
                    self.robust, expected, term.codes, self.halves[term], term.rows, term.levels
                )
                noise = self.dispersions
            evidence = Evidence(coefficients + ratio(score, information), information / noise[:, None])
            if self.learning:
                common = shock * self._shared_share(term)
                self.pooled.priors[term.name] = learn_prior(term, evidence, common, self.groups)
            step = self.pooled.priors[term.name].posterior(evidence, self.ids).clip(*term.bounds) - coefficients
            # Newton's step is a relative change in sales, of which the coefficient is the log.
            if isinstance(term, Slope):
                step = np.where(step > 0, np.log1p(np.abs(step)), step.clip(-1))
                expected *= np.exp(step.astype(np.float32) * contrast)
            else:
                step = np.log1p(step.clip(-0.95))
                backfit.scale_by_level(expected, term.codes, term.rows, np.exp(step))
            coefficients += step

    def _shared_shock(self, errors: np.ndarray, expected: np.ndarray) -> float:
        """The variance of the relative error that all series have in a period, from two halves' covariance."""
        halves = [ratio(errors[half::2].sum(axis=0), expected[half::2].sum(axis=0)).clip(-0.5, 0.5) for half in (0, 1)]
        return max(float(np.mean(halves[0] * halves[1])), 0)

    def _shared_share(self, term: Term) -> np.ndarray:
        """(2, 1, levels): how much of the shared shock's variance a half's pooled coefficient inherits."""
        if isinstance(term, Slope):
            contrast, sameness = self.contrasts[term]
            shared, size = (
                np.bincount(self.half, contrast.mean(axis=0) ** 2, 2),
                np.bincount(self.half, (contrast**2).mean(axis=0), 2),
            )
            return ratio(shared, size**2)[:, None, None] * (1 + 2 * sameness.mean())
        rows, history = np.unique(term.rows), self.sales.shape[1]
        codes, halves = term.codes[rows, :history].astype(np.int64), self.halves[term][rows, :history]
        begins = (np.diff(codes, prepend=-1) != 0) & (codes >= 0)
        occasions = np.unique(
            (halves.astype(np.int64) * term.levels + codes + 2 * term.levels * np.arange(history))[begins]
        )
        return 1 / np.maximum(np.bincount(occasions % (2 * term.levels), minlength=2 * term.levels), 1).reshape(
            2, 1, -1
        )


def estimate_effects(
    demand: np.ndarray,
    terms: Sequence[Term],
    yearly: bool,
    timeline: Timeline,
    periods: int,
    ids: Mapping[str, np.ndarray],
    pooled: Pooled | None,
) -> Effects:
    """`ids` holds the series' group ids by key column. With `pooled` None, these series are the pilot."""
    series, history = demand.shape
    yearly = yearly and history >= timeline.per_year > 13
    # A season of a year of weeks would take the yearly shape's evidence, with two values to a level.
    m = 1 if yearly and timeline.season > timeline.per_year / 2 else timeline.season
    season = [shared_factor(SEASON, SEASON, timeline.slots[:periods] % m, m, series)] if m > 1 else []
    regression = _Regression(demand, timeline, max(timeline.span(_LEVEL_DAYS, 6), m // 2), ids, pooled)
    regression.add([*season, *terms])
    for _ in range(_SWEEPS_BEFORE_YEARLY):
        regression.sweep()
    if yearly:
        shapes = regression.pooled.shapes or regression.groups
        shaped, regression.pooled.shapes = yearly_terms(
            regression.sales, regression.exposure(), regression.dispersions, timeline, periods, ids, shapes
        )
        regression.add(shaped)
        terms = [*terms, *shaped]
    for _ in range(_SWEEPS_AFTER):
        regression.sweep()

    known = regression.known

    # A ratio found where the level was next to nothing must not meet a real level: no effect exceeds the series' peak.
    local = regression.level(known)
    peak = np.maximum((regression.sales / np.maximum(local, 0.5)).max(axis=1, keepdims=True), _LEAST_PEAK)

    def centred(multiplier: np.ndarray) -> np.ndarray:
        average = ratio((multiplier[:, :history] * known).sum(axis=1), known.sum(axis=1), empty=1)
        return np.minimum(ratio(multiplier, average[:, None], empty=1), peak)

    total, explained, by_source = np.ones((series, periods), np.float32), np.zeros(demand.shape, bool), {}
    for source in dict.fromkeys(term.source for term in terms):
        members = [term for term in terms if term.source == source]
        multiplier = regression.multiplier(members, periods)
        if any(term.explains for term in members):
            explained |= np.abs(np.log(multiplier[:, :history] + 1e-9)) > _STRONG_EFFECT
        by_source[source] = centred(multiplier)
        total *= multiplier
    cycle, total = centred(regression.multiplier(season, periods)), centred(total)
    level = regression.level((cycle * total)[:, :history] * known) * regression.size.astype(np.float32)
    return Effects(cycle, by_source, total, level, explained, regression.pooled)

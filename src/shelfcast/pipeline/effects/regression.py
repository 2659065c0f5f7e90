"""The quasi-Poisson regression behind the effects, for all the series of a block at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shelfcast.core.arrays import ratio, sum_by, window_sums
from shelfcast.core.groups import CHAIN
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.effects import backfit, tuning
from shelfcast.pipeline.effects.pooling import (
    Evidence,
    Grouping,
    PooledOccasions,
    Prior,
    groupings,
    learn_prior,
    with_levels,
)
from shelfcast.pipeline.effects.terms import Factor, Slope, Term, multiplier
from shelfcast.pipeline.effects.yearly import YearlyShapes


@dataclass(frozen=True, eq=False)
class PooledEffects:
    """What the training sample teaches of the effects at one origin."""

    priors: dict[str, Prior]
    shapes: YearlyShapes | None
    passed_peak: np.ndarray | None
    """As `find_passed_peak` gives it."""
    occasions: PooledOccasions | None
    scales: dict[str, float]
    """The `number_scales` of the drivers."""
    seasonal: bool
    """Whether a short history shows a season in most series."""


class Regression:
    """Backfitting: each term in turn takes a shrunk Newton step, and the level is smoothed anew after every sweep.

    The level is a moving average over `reach` periods on either side. Without `pooled` effects, the priors are learned
    along the way. `careful` is for series with very strong effects.
    """

    def __init__(
        self,
        demand: np.ndarray,
        timeline: Timeline,
        reach: int,
        ids: Mapping[str, np.ndarray],
        pooled: PooledEffects | None,
        careful: bool,
    ) -> None:
        self.known = (~np.isnan(demand)).astype(np.float32)
        self.sales = np.fmax(demand, 0)
        # In units of the mean, so that squares stay within float32.
        self.size = ratio(self.sales.sum(axis=1, dtype=float), self.known.sum(axis=1))[:, None]
        self.sales = self.winsorised = ratio(self.sales, self.size).astype(np.float32)
        self.reach, self.ids, self.careful = reach, ids, careful
        # A slope's evidence is split by the day of the year, so that the same date is in the same half each year.
        days = (
            tuning.STRETCH_DAYS
            if demand.shape[1] > timeline.span(4 * tuning.STRETCH_DAYS)
            else tuning.SHORT_STRETCH_DAYS
        )
        self.stretch = timeline.span(days, tuning.LEAST_STRETCH_PERIODS)
        self.half = (timeline.starts.dayofyear.to_numpy()[: demand.shape[1]] // days % 2).astype(np.uint8)
        self.halves: dict[Term, np.ndarray] = {}
        self.learning = pooled is None
        self.priors = dict(pooled.priors) if pooled else {}
        self.groups = groupings(ids) if self.learning else {}
        self.coefficients: dict[Term, np.ndarray] = {}
        self.fixed: set[Term] = set()
        self.proven: dict[Term, np.ndarray] = {}
        """(series, 1): where a term's estimate is taken without shrinkage."""
        self.contrasts: dict[Term, tuple[np.ndarray, np.ndarray]] = {}
        """For each slope: its values less their moving average, and the autocorrelation of those."""

    def add(self, terms: Sequence[Term], no_evidence: np.ndarray | None = None) -> None:
        """Add terms to fit. `no_evidence` marks the periods that say nothing of the slopes."""
        series, history = self.sales.shape
        for term in terms:
            prior = self.priors.get(term.name)
            # A term that is newer than the pooled effects waits until those are learned again.
            if (term.optional and prior.is_null) if prior else not self.learning:
                continue
            self.coefficients[term] = np.zeros((series, term.levels))
            if prior:
                self.priors[term.name] = prior = prior.widened(term.levels)
                self.coefficients[term] += prior.centre(self.ids, series).clip(*term.bounds)
            if isinstance(term, Slope):
                # The level takes up whatever changes slowly, so only a slope's departure from its local mean counts.
                x = term.values[:, :history] * self.known
                contrast = x - ratio(window_sums(x, self.reach), window_sums(self.known, self.reach)) * self.known
                contrast[np.abs(contrast) < 1e-5] = 0
                if no_evidence is not None:
                    contrast[:, no_evidence[:history]] = 0
                self.contrasts[term] = contrast, backfit.persistence(contrast, self.stretch)
            else:
                self.halves[term] = backfit.alternate_occasions(term.codes, term.levels)

    def keep(self, terms: Sequence[Term], earlier: Mapping[str, np.ndarray]) -> None:
        """Add those of these terms that have `earlier` coefficients. They take no steps."""
        for term in (term for term in terms if term.name in earlier):
            self.coefficients[term] = with_levels(earlier[term.name], term.levels)
            self.priors[term.name] = self.priors[term.name].widened(term.levels)

    def fix(self, term: Slope) -> None:
        """Add a term that counts in full, and takes no steps."""
        self.coefficients[term] = np.ones((len(self.sales), 1))
        self.fixed.add(term)

    @property
    def by_name(self) -> dict[str, np.ndarray]:
        return {term.name: coefficients for term, coefficients in self.coefficients.items()}

    @property
    def weight(self) -> np.ndarray:
        """(series, 1): each one's weight in a sum. Steady sellers count alike, and slow ones by their sales."""
        return (1 / (1 + self.dispersions))[:, None].astype(np.float32)

    def exposure(self) -> np.ndarray:
        """(series, history): the product of all the terms' effects, and 0 in gaps."""
        return multiplier(list(self.coefficients), self.by_name, self.sales.shape) * self.known

    def level(self, exposure: np.ndarray) -> np.ndarray:
        return ratio(window_sums(self.winsorised, self.reach), window_sums(exposure, self.reach)).clip(0)

    def noise(self) -> np.ndarray:
        """Each series' dispersion about its level."""
        exposure = self.exposure()
        return backfit.dispersion(self.sales, self.level(exposure) * exposure)

    def try_in_full(self, terms: Sequence[Term]) -> None:
        """Try these terms with coefficients of 1. Where that halves the noise, they start there and are not shrunk."""
        self.winsorised = self.sales
        start = {term: self.coefficients[term] for term in terms}
        before = self.noise()
        self.coefficients |= {term: np.ones_like(start[term]) for term in terms}
        better = (self.noise() < tuning.PROVING_NOISE * before)[:, None]
        self.coefficients |= {term: np.where(better, 1, start[term]) for term in terms}
        self.proven |= dict.fromkeys(terms, better)

    def settle(self, final: bool) -> np.ndarray:
        """Update the dispersions, winsorise the sales around the current fit, and give the expected sales."""
        exposure = self.exposure()
        expected = self.level(exposure) * exposure
        self.dispersions = backfit.dispersion(self.winsorised, expected)
        leeway = 0.0 if final else tuning.EARLY_LEEWAY
        self.winsorised = backfit.winsorise(self.sales, expected, self.dispersions, tuning.WINSOR_DEVIATIONS, leeway)
        return expected

    def sweep(self, final: bool) -> np.ndarray:
        """Step every term, and give each series' largest step, as the share of its sales that it moved."""
        expected = self.settle(final)
        moved = np.zeros(len(self.sales))
        errors = self.winsorised - expected
        persistence = backfit.persistence(errors, self.stretch)
        shocks = self._shocks(self.sales - expected, expected) if self.learning else {}
        for term, coefficients in self.coefficients.items():
            if term in self.fixed:
                continue
            if isinstance(term, Slope):
                contrast, own_persistence = self.contrasts[term]
                if self.careful:
                    # Where a driver's periods hold most of the sales, the level would undo most of each step.
                    middle = ratio((contrast * expected).sum(axis=1), expected.sum(axis=1))
                    contrast = contrast - middle[:, None] * self.known
                score, information = backfit.slope_evidence(self.winsorised, expected, contrast, self.half)
                # Autocorrelated errors under an autocorrelated driver are fewer independent observations.
                noise = self.dispersions * (1 + (self.stretch - 1) * persistence * own_persistence)
            else:
                score, information = self._factor_evidence(term, expected)
                noise = self.dispersions
            evidence = Evidence(coefficients + ratio(score, information), information / noise[:, None])
            if self.learning:
                self.priors[term.name] = learn_prior(term, evidence, shocks, self._shared_share(term), self.groups)
            wanted = self.priors[term.name].posterior(evidence, self.ids)
            if term in self.proven:
                wanted = np.where(self.proven[term], evidence.whole()[0], wanted)
            step = wanted.clip(*term.bounds) - coefficients
            # Newton's step is a relative change in sales, of which the coefficient is the log.
            if isinstance(term, Slope):
                step = np.where(step > 0, np.log1p(np.abs(step)), step.clip(-1))
                expected *= np.exp(step.astype(np.float32) * contrast)
            else:
                step = np.log1p(step.clip(-tuning.LARGEST_FALL))
                term.scale(expected, np.exp(step))
            coefficients += step
            moved = np.maximum(moved, (step**2 * (information[0] + information[1])).sum(axis=1))
        return np.sqrt(ratio(moved, self.known.sum(axis=1)))

    def _factor_evidence(self, term: Factor, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        layout = self.halves[term], term.rows, term.levels
        if term.fractions is None:
            return backfit.factor_evidence(self.winsorised, expected, term.codes, *layout)
        return backfit.curve_evidence(self.winsorised, expected, term.codes, term.fractions, *layout)

    def _shocks(self, errors: np.ndarray, expected: np.ndarray) -> dict[str, float]:
        """For the chain and each grouping: the variance of the relative error that its series share in a period."""
        errors, expected = errors * self.weight, expected * self.weight
        squares = errors**2, expected**2
        shocks: dict[str, float] = {}
        for column, group in {CHAIN: Grouping.whole(len(errors)), **self.groups}.items():
            # Sums over all pairs of two series of one group.
            together, size = (
                sum_by(values, group.members, len(group.ids)) ** 2 - sum_by(square, group.members, len(group.ids))
                for values, square in zip((errors, expected), squares, strict=True)
            )
            paired = size > 1e-6
            shock = together[paired] / size[paired]
            shocks[column] = max(float(np.average(shock, weights=np.sqrt(size[paired]))), 0) if paired.any() else 0.0
        # What the chain shares is no part of a group's departure from it.
        return shocks | {column: max(shocks[column] - shocks[CHAIN], 0) for column in self.groups}

    def _shared_share(self, term: Term) -> np.ndarray:
        """(2, 1, levels): the share of a common shock's variance that each half's pooled coefficient inherits."""
        if isinstance(term, Slope):
            contrast, own_persistence = self.contrasts[term]
            shared = np.bincount(self.half, contrast.mean(axis=0) ** 2, 2)
            size = np.bincount(self.half, (contrast**2).mean(axis=0), 2)
            return ratio(shared, size**2)[:, None, None] * (1 + 2 * own_persistence.mean())
        rows = np.unique(term.rows)
        history = self.sales.shape[1]
        codes = term.codes[rows, :history]
        begins = (np.diff(codes, prepend=-1) != 0) & (codes >= 0)
        cells = self.halves[term][rows, :history][begins].astype(np.int64) * term.levels + codes[begins]
        occurrences = np.bincount(cells, minlength=2 * term.levels) / max(len(rows), 1)
        return 1 / np.maximum(occurrences, 1).reshape(2, 1, -1)

"""Empirical Bayes across series: a term's coefficient for the chain, for each group, and the variance between series.

Retail errors are skewed and autocorrelated, so standard errors come out too small. All evidence is therefore kept in
two halves from different dates, and only what the halves agree on counts as signal.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.core.arrays import bridge, ratio, sum_by
from shelfcast.core.groups import CHAIN, ByGroup
from shelfcast.pipeline.effects import tuning
from shelfcast.pipeline.effects.terms import Factor, Slope, Term


@dataclass(frozen=True, eq=False)
class Grouping:
    """The training sample's series by the values of one key column."""

    ids: np.ndarray
    """(groups,), ascending."""
    members: np.ndarray
    """(series,): places in `ids`."""

    @classmethod
    def whole(cls, series: int) -> Self:
        """The chain: one group of all the series."""
        return cls(np.zeros(1, np.uint64), np.zeros(series, np.int64))


@dataclass(frozen=True, eq=False)
class PooledOccasions:
    """The found occasions of the chain, and then of ever finer groups. By key column, (groups, units) each."""

    logs: dict[str, ByGroup]
    """The log multipliers, on top of those of the coarser groups."""
    codes: dict[str, ByGroup]
    """Each unit's candidate plus 1, so that 0 is none."""


def groupings(ids: Mapping[str, np.ndarray]) -> dict[str, Grouping]:
    """The key columns that sort these series into several groups, of several series each. The coarsest is first."""
    found = {column: Grouping(*np.unique(values, return_inverse=True)) for column, values in ids.items()}
    useful = [
        (column, group)
        for column, group in found.items()
        if 1 < len(group.ids) <= len(group.members) / tuning.LEAST_GROUP_SIZE
    ]
    return dict(sorted(useful, key=lambda item: len(item[1].ids)))


@dataclass(frozen=True, eq=False)
class Evidence:
    """(2, rows, levels) each: the estimates of the two halves, and one over their variances."""

    estimate: np.ndarray
    precision: np.ndarray

    def less(self, centre: np.ndarray | float) -> Self:
        return type(self)(self.estimate - centre, self.precision)

    def blurred(self, variance: np.ndarray) -> Self:
        """The same estimates, with this variance added to their errors."""
        return type(self)(self.estimate, self.precision / (1 + variance * self.precision))

    def whole(self) -> tuple[np.ndarray, np.ndarray]:
        """The estimate and precision of both halves together."""
        precision = self.precision[0] + self.precision[1]
        return ratio(self.estimate[0] * self.precision[0] + self.estimate[1] * self.precision[1], precision), precision

    def merged(self, members: np.ndarray, count: int, variance: np.ndarray | float) -> Self:
        """The evidence for groups of rows, whose true values differ by `variance`."""
        weights = self.precision / (1 + variance * self.whole()[1])
        totals = np.stack([sum_by(half, members, count) for half in weights])
        return type(self)(
            ratio(np.stack([sum_by(half, members, count) for half in weights * self.estimate]), totals), totals
        )

    def inflation(self) -> float:
        """The overdispersion of the estimates: how far the halves disagree, over their nominal variance. At least 1."""
        precision = ratio(self.precision[0] * self.precision[1], self.precision[0] + self.precision[1])
        # Rows with next to no evidence would drown out those that the estimate matters for.
        weights = np.minimum(precision, tuning.FULL_PRECISION)
        squares = np.minimum((self.estimate[0] - self.estimate[1]) ** 2 * precision, tuning.LARGEST_SQUARE)
        return float(ratio((weights * squares).sum(), weights.sum()).clip(1))

    def variance(self, once_is_enough: bool = False) -> float:
        """The variance of the true values about zero, less a margin for its own error.

        It is the covariance of the halves. A named day may have come only once, so with `once_is_enough` it is the
        variance of the whole estimates less their noise.
        """
        estimate, precision = self.whole()
        if once_is_enough:
            limit = tuning.LARGEST_T**2 * ratio(1, precision)
            products = np.minimum(estimate**2, 4 * limit) - limit / tuning.LARGEST_T**2
            noise = precision / np.sqrt(2)
        else:
            products = self.estimate[0] * self.estimate[1]
            noise = np.sqrt(self.precision[0] * self.precision[1])
        variance = 0.0
        for _ in range(3):
            weights = noise / (1 + variance * noise)
            scores = (weights * products).clip(-(tuning.LARGEST_T**2), tuning.LARGEST_T**2)
            margin = tuning.CAUTION * np.sqrt((weights**2).sum())
            variance = float(ratio((weights * scores).sum() - margin, (weights**2).sum()).clip(0))
        return variance

    def believed(self, variance: float, once_is_enough: bool = False) -> np.ndarray:
        """(rows, levels): the estimates shrunk towards zero, by this prior variance.

        A very clear one is shrunk less.
        """
        estimate, precision = self.whole()
        if once_is_enough:
            surprise = estimate**2 * precision
        else:
            squares = self.estimate**2 * self.precision
            surprise = 2 * np.minimum(squares[0], squares[1]) * (self.estimate[0] * self.estimate[1] > 0)
        signal = np.maximum(variance * precision, surprise - tuning.SURPRISE)
        return estimate * signal / (signal + 1)


def with_levels(coefficients: np.ndarray, levels: int) -> np.ndarray:
    """A copy with zeros for the levels that it lacks."""
    zeros = np.zeros((*coefficients.shape[:-1], levels - coefficients.shape[-1]), coefficients.dtype)
    return np.concatenate([coefficients, zeros], axis=-1)


@dataclass(frozen=True, eq=False)
class Prior:
    """What is expected of a term's coefficients before a series' own evidence."""

    mean: np.ndarray
    """(levels,)"""
    offsets: dict[str, ByGroup]
    """By key column: what each group adds to the mean, (groups, levels)."""
    variance: float
    """Between series of the same groups."""
    inflation: float
    """The factor on the nominal variance of a series' own estimate."""

    @property
    def is_null(self) -> bool:
        return not (self.mean.any() or self.variance or any(group.values.any() for group in self.offsets.values()))

    def widened(self, levels: int) -> Self:
        """For a term that has gained levels, which have no effect yet."""
        if levels == len(self.mean):
            return self
        offsets = {column: ByGroup(one.ids, with_levels(one.values, levels)) for column, one in self.offsets.items()}
        return replace(self, mean=with_levels(self.mean, levels), offsets=offsets)

    def centre(self, ids: Mapping[str, np.ndarray], series: int) -> np.ndarray:
        """(series, levels): the prior mean of each series, from the chain and its groups."""
        centre = np.tile(self.mean, (series, 1))
        for column, offsets in self.offsets.items():
            centre += offsets.of(ids[column])
        return centre

    def posterior(self, evidence: Evidence, ids: Mapping[str, np.ndarray]) -> np.ndarray:
        """(series, levels): each series' estimate, shrunk towards its prior mean."""
        centre = self.centre(ids, evidence.estimate.shape[1])
        own = Evidence(evidence.estimate - centre, evidence.precision / self.inflation)
        return centre + own.believed(self.variance) * (evidence.whole()[1] >= tuning.LEAST_SALES)


def learn_prior(
    term: Term, evidence: Evidence, shocks: Mapping[str, float], share: np.ndarray, groups: Mapping[str, Grouping]
) -> Prior:
    """Learn a term's prior from the training sample: the chain's mean, then each grouping's offsets.

    `shocks` are the variances of the errors that all series of the chain or of a group share in a period, such as the
    weather on the one Easter on record. No number of series averages them out. The term's estimates inherit a `share`
    of them, which is (2, 1, levels).
    """
    everyone = np.zeros(evidence.estimate.shape[1], np.int64)
    inflation = evidence.less(evidence.merged(everyone, 1, 0.0).estimate).inflation()
    evidence = Evidence(evidence.estimate, evidence.precision / inflation)
    between = evidence.less(evidence.merged(everyone, 1, 0.0).estimate).variance()
    chain = evidence.merged(everyone, 1, between)
    evidence = evidence.less(chain.estimate)
    chain = chain.blurred(share * shocks[CHAIN])
    if isinstance(term, Slope) and term.expected is not None:
        mean = term.expected + chain.less(term.expected).believed(tuning.EXPECTED_VARIANCE)
    elif term.levels > 2:
        mean = chain.believed(chain.variance(term.explains), term.explains)
    else:
        estimate, precision = chain.whole()
        squares = estimate**2 * precision
        mean = np.where(
            squares > (tuning.SURPRISE if term.optional else tuning.CAUTION**2),
            estimate * (1 - 1 / np.maximum(squares, 1)),
            0,
        )

    if isinstance(term, Factor) and term.fractions is not None:
        # Past the knots on record, a curve keeps its last departure from the slope.
        mean = np.nan_to_num(bridge(np.where(chain.whole()[1] > 0, mean, np.nan).astype(np.float32), True)).astype(
            float
        )

    offsets = {}
    once = term.explains and not isinstance(term, Slope)
    for column, group in groups.items():
        merged = evidence.merged(group.members, len(group.ids), between).blurred(share * shocks[column])
        merged = Evidence(merged.estimate, merged.precision / merged.inflation())
        offsets[column] = ByGroup(group.ids, merged.believed(merged.variance(once), once))
        evidence = evidence.less(offsets[column].values[group.members])
    return Prior(mean=mean[0], offsets=offsets, variance=evidence.variance(), inflation=inflation)

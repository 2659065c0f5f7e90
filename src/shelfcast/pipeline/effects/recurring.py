"""Occasions that nobody named: the calendar's candidates on which sales have been unusual again and again.

They are looked for in the chain's sum, then in what that leaves of each group's, and last in each series. A candidate
is judged by a Bayes factor. Under the null, each occurrence's relative error follows Student's t with 3 degrees of
freedom, so that a spike or two is no proof. Under the alternative, the errors lie around an effect that differs
somewhat each time.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.core.arrays import ratio, stretch_sums, sum_by, window_sums
from shelfcast.core.groups import CHAIN, ByGroup, GroupIds
from shelfcast.core.jit import inner, kernel
from shelfcast.pipeline.calendar.candidates import Candidates, by_months
from shelfcast.pipeline.effects import tuning
from shelfcast.pipeline.effects.pooling import Grouping, PooledOccasions
from shelfcast.pipeline.effects.regression import Regression
from shelfcast.pipeline.job import Job

SOURCE = "found occasions"

_WIDTHS = np.array(tuning.NOISE_WIDTHS)
# Of the absolute value of Student's t with 3 degrees of freedom.
_MEDIAN_OF_T = 0.765


@inner
def _log_t(error: float, variance: float) -> float:
    """The log density of Student's t with 3 degrees of freedom, up to a constant."""
    return -2 * np.log1p(error**2 / (3 * variance)) - 0.5 * np.log(variance)


@inner
def _bayes_factor(errors: np.ndarray, variances: np.ndarray, effect: float) -> tuple[float, float]:
    """A robust estimate of the effect, from a first guess, and its log Bayes factor: 0 if it rests on one error."""
    for _ in range(3):
        precision = total = 0.0
        for k in range(len(errors)):
            weight = 4 / (3 * (variances[k] + (tuning.VARIATION * effect) ** 2) + (errors[k] - effect) ** 2)
            precision += weight
            total += weight * errors[k]
        effect = total / precision
    evidence = best = 0.0
    for k in range(len(errors)):
        with_effect = _log_t(errors[k] - effect, variances[k] + (tuning.VARIATION * effect) ** 2)
        support = with_effect - _log_t(errors[k], variances[k])
        evidence += support
        best = max(best, support)
    return effect, evidence if evidence - best > tuning.LEAST_RECURRENCE else 0.0


@inner
def _gain(y: np.ndarray, mu: np.ndarray, unit: np.ndarray, share: np.ndarray, effect: float) -> float:
    """The fall in Pearson's chi-squared from giving these entries the effect."""
    gain = 0.0
    for k in range(len(unit)):
        step, expected = effect * share[k], mu[unit[k]]
        gain += step * (2 * (y[unit[k]] - expected) - step * expected) if expected > 0 else 0
    return gain


@inner
def _seen_twice(
    bounds: np.ndarray, occurrence: np.ndarray, unit: np.ndarray, history: int
) -> tuple[list[tuple[int, int, int]], np.ndarray]:
    """The candidates that the history has had twice, each with the range of its past entries.

    Also marks the entries that end an occurrence.
    """
    tried, ends_occurrence = [], np.zeros(len(unit), np.bool_)
    for k in range(1, len(unit)):
        ends_occurrence[k - 1] = occurrence[k] != occurrence[k - 1]
    for candidate in range(len(bounds) - 1):
        begin = end = bounds[candidate]
        while end < bounds[candidate + 1] and unit[end] < history:
            end += 1
        if end > begin and occurrence[begin] != occurrence[end - 1]:
            tried.append((candidate, begin, end))
            ends_occurrence[end - 1] = True
    return tried, ends_occurrence


@inner
def _best_candidate(
    y: np.ndarray,
    mu: np.ndarray,
    lump: float,
    noise: np.ndarray,
    classes: np.ndarray,
    tried: list[tuple[int, int, int]],
    taken: np.ndarray,
    entries: tuple[np.ndarray, np.ndarray, np.ndarray],
    scratch: np.ndarray,
) -> tuple[int, float]:
    """Of the candidates whose Bayes factor passes, the one that explains most, and its effect. -1 if none passes."""
    unit, share, ends_occurrence = entries
    scores, informations, weights, errors, variances = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    best, best_effect, best_gain = -1, 0.0, 0.0
    for candidate, begin, end in tried:
        # An occurrence's relative error is its Poisson score over its information. Unsigned indices spare numba its
        # check for negative ones.
        count, relative_noise = np.uint64(0), noise[classes[candidate]]
        score = information = size = precision = total = 0.0
        for k in range(np.uint64(begin), np.uint64(end)):
            t = np.uint64(unit[k])
            score += share[k] * (y[t] - mu[t])
            information += share[k] ** 2 * mu[t]
            size += abs(share[k]) * mu[t]
            if ends_occurrence[k] and information > 1e-9:
                weight = information / (relative_noise * size**2 + lump * information)
                scores[count], informations[count], weights[count] = score, information, weight
                precision, total = precision + weight * information, total + weight * score
                count, score, information, size = count + np.uint64(1), 0.0, 0.0, 0.0
        # Normal errors overstate the evidence, so they rule out most candidates without a logarithm.
        if count < 2 or taken[candidate] or total**2 < 2 * tuning.PRIOR_ODDS * precision:
            continue
        for n in range(count):
            errors[n], variances[n] = scores[n] / informations[n], 1 / (weights[n] * informations[n])
        effect, evidence = _bayes_factor(errors[:count], variances[:count], total / precision)
        # Ranking by the evidence would favour many small pieces of one occasion, for its heavy tails.
        if evidence > tuning.PRIOR_ODDS:
            gain = _gain(y, mu, unit[begin:end], share[begin:end], effect)
            if gain > best_gain:
                best, best_effect, best_gain = candidate, effect, gain
    return best, best_effect


@kernel
def pursue(
    sales: np.ndarray,
    expected: np.ndarray,
    lumps: np.ndarray,
    noise: np.ndarray,
    bounds: np.ndarray,
    classes: np.ndarray,
    named: np.ndarray,
    occurrence: np.ndarray,
    unit: np.ndarray,
    share: np.ndarray,
    units: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Matching pursuit: take each row's best candidate, put it into the expected sales, and search again.

    Gives (rows, units): the multipliers of the `named` candidates that were taken, and which one each is due to, or -1.

    `sales` and `expected` are (rows, units of history), and 0 in gaps. The variance of a relative error is the row's
    `noise` for the candidate's class of width, plus its `lumps` over the expected sales. `occurrence`, `unit` and
    `share` are the entries of `Candidates`, and those of candidate `c` run from `bounds[c]` to `bounds[c + 1]`.
    """
    history = sales.shape[1]
    multipliers, codes = np.ones((len(sales), units), np.float32), np.full((len(sales), units), -1, np.int16)
    tried, ends_occurrence = _seen_twice(bounds, occurrence, unit, history)
    entries, scratch = (unit, share, ends_occurrence), np.empty((5, len(unit)))
    for i in range(len(sales)):
        mu, taken = expected[i].copy(), np.zeros(len(classes), np.bool_)
        for _ in range(tuning.MOST_OCCASIONS):
            best, effect = _best_candidate(sales[i], mu, lumps[i], noise[i], classes, tried, taken, entries, scratch)
            if best < 0:
                break
            taken[best] = True
            for k in range(bounds[best], bounds[best + 1]):
                t, factor = unit[k], max(1 + effect * share[k], tuning.LEAST_MULTIPLIER)
                if t < history:
                    mu[t] *= factor
                if named[best]:
                    multipliers[i, t] *= factor
                    codes[i, t] = best if codes[i, t] < 0 else codes[i, t]
    return multipliers, codes


def _noise(sales: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """(rows, widths): the variance of the relative error of a sum of each width, from the median absolute error."""
    found = np.full((len(sales), len(_WIDTHS)), tuning.LEAST_NOISE**2)
    for place, width in enumerate(_WIDTHS[sales.shape[1] >= _WIDTHS]):
        sold, due = stretch_sums(sales, width), stretch_sums(expected, width)
        errors = np.sort(np.abs(ratio(sold - due, due, np.nan)), axis=1)
        last = np.maximum((~np.isnan(errors)).sum(axis=1) - 1, 0)
        found[:, place] += np.nan_to_num(errors[np.arange(len(errors)), last // 2] / _MEDIAN_OF_T) ** 2
    return found


@dataclass(frozen=True, eq=False)
class Search:
    """The search for occasions in a regression's residuals. Periods shorter than a day are summed to days."""

    sales: np.ndarray
    expected: np.ndarray
    """(series, units of history)"""
    lumps: np.ndarray
    """(series,): the size of one sale, which sets the Poisson part of the noise."""
    weight: np.ndarray
    """As in `Regression`."""
    reach: int
    candidates: Candidates
    origin: int
    periods: int

    @classmethod
    def of(cls, regression: Regression, candidates: Candidates, job: Job) -> Self:
        timeline, origin = job.timeline, regression.sales.shape[1]
        exposure = regression.exposure()
        sales, expected = regression.sales, regression.level(exposure) * exposure
        lumps = np.minimum(np.where(sales > 0, sales, np.inf).min(axis=1), regression.dispersions)
        if timeline.days < 1:
            starts = np.flatnonzero(np.diff(candidates.units[:origin], prepend=-1) > 0)
            sales, expected = (np.add.reduceat(values, starts, axis=1) for values in (sales, expected))
        return cls(
            sales=sales,
            expected=expected,
            lumps=lumps,
            weight=regression.weight,
            reach=max(round(regression.reach * min(timeline.days, 1)), 1),
            candidates=candidates.departures(origin, timeline.season) if by_months(timeline) else candidates,
            origin=origin,
            periods=origin + job.settings.horizon,
        )

    def _pursue(self, sales: np.ndarray, expected: np.ndarray, lumps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        candidates = self.candidates
        multipliers, codes = pursue(
            sales,
            expected,
            lumps,
            _noise(sales, expected),
            np.searchsorted(candidates.candidate, np.arange(len(candidates.titles) + 1)),
            np.abs(np.log(candidates.widths[:, None] / _WIDTHS)).argmin(axis=1),
            np.array(list(map(bool, candidates.titles))),
            candidates.occurrence,
            candidates.unit,
            candidates.share,
            candidates.units.max() + 1,
        )
        return multipliers, codes

    def _relevelled(self, expected: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        """`expected` without the rise that a long occasion has caused in the local level."""
        lifted = expected * multipliers[:, : expected.shape[1]]
        return expected * ratio(window_sums(expected, self.reach), window_sums(lifted, self.reach), empty=1)

    def _find(self, sales: np.ndarray, expected: np.ndarray, lumps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows, units): the log multipliers, and their candidates.

        A row with any is searched again on a mended level.
        """
        multipliers, codes = self._pursue(sales, expected, lumps)
        if len(rows := np.flatnonzero((codes >= 0).any(axis=1))):
            relevelled = self._relevelled(expected[rows], multipliers[rows])
            multipliers[rows], codes[rows] = self._pursue(sales[rows], relevelled, lumps[rows])
        return np.log(multipliers), codes

    def _given(self, logs: np.ndarray) -> Self:
        """The search that is left once these log multipliers are expected."""
        if not logs.any():
            return self
        multipliers = np.exp(logs[:, : self.sales.shape[1]])
        return replace(self, expected=self._relevelled(self.expected, multipliers) * multipliers)

    def pooled(self, groups: Mapping[str, Grouping]) -> PooledOccasions:
        """The occasions of the chain and its groups, if these series are the training sample."""
        search, weight, found = self, self.weight, PooledOccasions(logs={}, codes={})
        for column, group in {CHAIN: Grouping.whole(len(self.sales)), **groups}.items():
            sales, expected, lumps, totals = (
                sum_by(values * weight, group.members, len(group.ids))
                for values in (self.sales, search.expected, self.lumps[:, None] * weight, np.ones_like(weight))
            )
            logs, codes = self._find(sales.astype(np.float32), expected.astype(np.float32), ratio(lumps, totals)[:, 0])
            if len(rows := np.flatnonzero(logs.any(axis=1))):
                found.logs[column] = ByGroup(group.ids[rows], logs[rows])
                found.codes[column] = ByGroup(group.ids[rows], codes[rows] + np.int16(1))
                search = search._given(logs[group.members])
        return found

    def own(self, pooled: PooledOccasions | None, groups: GroupIds, searched: np.ndarray) -> tuple[np.ndarray, ...]:
        """Add the `searched` series' own occasions to the pooled ones.

        Gives the log multipliers as (series, history and horizon), their candidates as (series, horizon), and which
        series have occasions of their own.
        """
        shape = len(self.sales), self.candidates.units.max() + 1
        logs, codes = np.zeros(shape, np.float32), np.full(shape, -1, np.int16)
        if pooled:
            for column, table in pooled.logs.items():
                logs += table.of(groups[column])
                codes = np.where(codes < 0, pooled.codes[column].of(groups[column]) - 1, codes)
        found, rows = np.zeros(len(logs), bool), np.flatnonzero(searched)
        if len(rows):
            some = replace(self, expected=self.expected[rows])._given(logs[rows])
            own, own_codes = self._find(self.sales[rows], some.expected, self.lumps[rows])
            logs[rows], codes[rows] = logs[rows] + own, np.where(codes[rows] < 0, own_codes, codes[rows])
            found[rows] = (own_codes >= 0).any(axis=1)
        units = self.candidates.units[: self.periods]
        return logs[:, units], codes[:, units[self.origin :]].astype(np.int16), found

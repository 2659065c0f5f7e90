"""The yearly shape: what the chain, a series' groups and the series itself did at this time in other years.

A period's own year is left out of its terms. So their coefficients measure how much of a shape comes back, and decide
between a series' own shape and its groups'.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.core.arrays import bridge, ratio, sum_by, window_sums
from shelfcast.core.groups import ByGroup
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.effects import tuning
from shelfcast.pipeline.effects.pooling import Grouping
from shelfcast.pipeline.effects.terms import Slope

SOURCE = "yearly shape"
_LEAST_EXPECTED = 1e-3


@dataclass(frozen=True, eq=False)
class YearlyShapes:
    """Log multipliers by period, learned on the training sample."""

    chain: np.ndarray
    groups: dict[str, ByGroup]
    """By key column: (groups, periods) beyond the chain and the coarser groupings."""
    peak: float
    """The chain's shape above this is a peak seen only once. Infinite with two years of history."""


def in_months(year: float) -> bool:
    """Whether the periods are four weeks or longer, so that the yearly shape stands in for a season."""
    return round(year) <= 13


def has_yearly_shape(timeline: Timeline, origin: int) -> bool:
    """It takes a year of history. Months and quarters lose it after two, when the models can fit their season."""
    year = round(timeline.per_year)
    return 3 < year <= origin < 2 * year if in_months(year) else origin >= year


def _growth(sales: np.ndarray, exposure: np.ndarray, starts: np.ndarray, year: float) -> np.ndarray:
    """(series, 1): log growth per period, from each series' first year to its last. Both hold the whole season."""
    periods, whole = np.arange(sales.shape[1]), round(year)
    begin = np.minimum(starts, len(periods) - whole)
    early, late = (
        ratio((sales * span).sum(axis=1), (exposure * span).sum(axis=1))[:, None]
        for span in (periods < begin + whole, periods >= len(periods) - whole)
    )
    # Two years that are only days or weeks apart say little of growth, so it is damped.
    apart = np.maximum(len(periods) - whole - begin, 1 if in_months(year) else tuning.LEAST_GROWTH_YEARS * year)
    return np.log(ratio(late, early, empty=1).clip(1 / tuning.MOST_GROWTH, tuning.MOST_GROWTH)) / apart


def _trend(sales: np.ndarray, exposure: np.ndarray, starts: np.ndarray, year: float) -> np.ndarray:
    """A centred moving average over a year, which no season can tilt. `_growth` extends it to either end."""
    reach, periods = int(year / 2), np.arange(sales.shape[1], dtype=np.float32)
    level = ratio(window_sums(sales, reach), window_sums(exposure, reach))
    # Only the periods from `first` to `last` have a whole year around them.
    last = len(periods) - 1 - reach
    first = np.minimum(starts + reach, last)
    np.copyto(level, np.take_along_axis(level, first, axis=1), where=periods < first.astype(np.float32))
    level[:, last:] = level[:, last, None]
    beyond = periods - periods.clip(first.astype(np.float32), last)
    return level * np.exp(_growth(sales, exposure, starts, year).astype(np.float32) * beyond)


def in_other_years(values: np.ndarray, year: float, periods: int) -> np.ndarray:
    """(rows, periods): the sum of the values at the same time of all other years."""
    history = values.shape[1]
    sums = np.zeros((len(values), periods), np.float32)
    for years in range(-int(periods / year) - 1, int(history / year) + 2):
        before, part = divmod(years * year, 1)
        for shift, weight in ((int(before), 1 - part), (int(before) + 1, part)):
            begin, end = max(-shift, 0), min(periods, history - shift)
            if years and begin < end:
                sums[:, begin:end] += np.float32(weight) * values[:, begin + shift : end + shift]
    return sums


def log_shape(sales: np.ndarray, expected: np.ndarray, variance: np.ndarray | float, reach: int) -> np.ndarray:
    """The log of sales over expected sales, smoothed over `reach` and shrunk by a prior `variance`.

    Both are in units of the dispersion, so they weigh as Poisson counts.
    """
    told = expected > _LEAST_EXPECTED
    if reach:
        sales, expected = window_sums(sales, reach), window_sums(expected, reach)
    shape = np.log((np.maximum(sales, 0) + 1 / variance) / (np.maximum(expected, 0) + 1 / variance))
    # Gaps in the other years are interpolated. A shape that jumped to 0 would look to the models like a step.
    return bridge(np.where(told, shape, np.nan).astype(np.float32), True)


def are_strong(terms: Sequence[Slope]) -> np.ndarray:
    """The series whose high season is many times their low one."""
    return np.ptp(sum(term.values for term in terms if not term.name.endswith("detail")), axis=1) > tuning.STRONG_SHAPE


@dataclass(frozen=True, eq=False)
class Years:
    """(series, history and horizon): the sales at the same time of other years, and what was expected of them."""

    actual: np.ndarray
    expected: np.ndarray
    once: np.ndarray
    """(history and horizon,): where periods are `in_months`, those of the history that no other year has had."""
    own: tuple[np.ndarray, np.ndarray]
    """(series, history): the sales in their own year, and what was expected of them."""
    timeline: Timeline
    twice: bool
    """Whether the history has every time of the year twice."""

    @classmethod
    def of(
        cls, sales: np.ndarray, exposure: np.ndarray, dispersions: np.ndarray, timeline: Timeline, periods: int
    ) -> Self:
        """`exposure` is the product of the other effects, and 0 in gaps."""
        year, starts = timeline.per_year, (exposure > 0).argmax(axis=1)
        # With less than a year of its own, a series has no level that is free of the season.
        seasoned = (sales.shape[1] - starts >= year - 1)[:, None]
        weight = (seasoned / dispersions[:, None]).astype(np.float32)
        expected = _trend(sales, exposure, starts[:, None], year) * exposure
        history = sales.shape[1]
        once = (in_other_years(np.ones((1, history)), year, periods)[0] == 0) & (np.arange(periods) < history)
        # With a single year on record, growth and season are one.
        once &= in_months(year) and not once[:history].all()
        sales, expected = sales * weight, expected * weight
        # A series starts at its first sale, so a slow seller's first period is far above its mean.
        first = np.arange(len(sales)), starts
        sales[first] = np.where(expected[first] < tuning.LEAST_SALES, expected[first], sales[first])
        own = sales, expected
        actual, expected = (in_other_years(values, year, periods) for values in own)
        return cls(actual=actual, expected=expected, once=once, own=own, timeline=timeline, twice=history >= 2 * year)

    def until(self, periods: int) -> Self:
        return replace(
            self, actual=self.actual[:, :periods], expected=self.expected[:, :periods], once=self.once[:periods]
        )

    def shapes(self, groups: Mapping[str, Grouping]) -> YearlyShapes:
        """The shapes of the chain and its groups, if these series are the training sample."""
        # A series' weight is capped, since a large one strays from its group by more than its noise.
        weight = 1 / (1 + tuning.STRAYING * self.expected.mean(axis=1, keepdims=True))
        actual, expected = self.actual * weight, self.expected * weight
        sold, due = actual.sum(axis=0)[None], expected.sum(axis=0)[None]
        # What is put into the forecast must be taken out of the history, or the models would repeat it as well.
        own, once = [(values * weight).sum(axis=0)[None] for values in self.own], np.flatnonzero(self.once)
        sold[:, once], due[:, once] = (values[:, once] for values in own)
        chain = self._sharp(sold, due, tuning.CHAIN_VARIANCE)
        self._close_first_year(chain[0], self._sharp(own[0], own[1], tuning.CHAIN_VARIANCE)[0])
        expected = expected * np.exp(chain)
        tables = {}
        for column, group in groups.items():
            sold, due = (sum_by(part, group.members, len(group.ids)).astype(np.float32) for part in (actual, expected))
            tables[column] = ByGroup(group.ids, self._sharp(sold, due, tuning.GROUP_VARIANCE))
            expected = expected * np.exp(tables[column].values)[group.members]
        return YearlyShapes(chain[0], tables, peak=np.inf if self.twice else float(np.median(chain)) + tuning.PEAK)

    def _close_first_year(self, chain: np.ndarray, own: np.ndarray) -> None:
        """In place: move the interpolated shape of a first year that has just ended, given its `own` shape.

        It runs into the shape of the year's first days, so any step from those to its last days counts as growth. A
        slow January is no growth. So the first days are outvoted if the first quarter sides with the last days, less
        whatever growth the first days of a second year have shown.
        """
        timeline, history, year = self.timeline, len(own), round(self.timeline.per_year)
        if not in_months(year) and history - year < timeline.memory:
            first_days = chain[year - 1]
            first_quarter = np.median(own[: timeline.span(tuning.YEAR_START_DAYS)])
            last_days = np.median(own[year - timeline.span(tuning.YEAR_END_DAYS) : year])
            if len(again := own[year : year + timeline.span(tuning.BROAD_DAYS)]):
                last_days -= np.median(again - own[: len(again)])
            chain[history - year : year] += np.median([first_days, first_quarter, last_days]) - first_days

    def _sharp(self, sales: np.ndarray, expected: np.ndarray, variance: float) -> np.ndarray:
        """A shape in detail. Its gaps come from the smooth one, or a feast at the edge would stand for months."""
        sharp, smooth = (
            log_shape(sales, expected, variance, reach)
            for reach in (self.timeline.span(tuning.SHARP_DAYS, 0), self.timeline.span(tuning.BROAD_DAYS, 0))
        )
        return np.where(expected > _LEAST_EXPECTED, sharp, smooth)

    def terms(self, shapes: YearlyShapes, ids: Mapping[str, np.ndarray], strong: np.ndarray) -> list[Slope]:
        """The shapes as slopes of the regression. A series marked as `strong` has its own shape hardly shrunk."""
        variance = np.where(strong, tuning.STRONG_VARIANCE, tuning.OWN_VARIANCE).astype(np.float32)[:, None]
        peaked, periods = shapes.peak < shapes.chain.max(), self.actual.shape[1]
        reach = self.timeline.span(tuning.BROAD_DAYS)
        mild = np.minimum(shapes.chain, np.float32(shapes.peak))[None]
        smooth = window_sums(mild, reach) / window_sums(np.ones_like(mild), reach)
        chain, mild, smooth = (
            np.broadcast_to(shape[..., :periods], self.actual.shape) for shape in (shapes.chain, mild, smooth)
        )
        group = sum((table.of(ids[key])[:, :periods] for key, table in shapes.groups.items()), 0 * chain)
        expected = self.expected * np.exp(chain + group)
        own = log_shape(self.actual, expected, variance, reach)
        detail = log_shape(self.actual, expected * np.exp(own), variance, self.timeline.span(tuning.SHARP_DAYS, 0))
        parts = [
            ("year of the chain", smooth, tuning.CHAIN_RETURN),
            ("year of the chain in detail", (mild - smooth) * ~self.once, tuning.DETAIL_RETURN),
            *([("peaks of the chain", chain - mild, tuning.PEAK_RETURN)] if peaked else []),
            *([("year of the groups", group, tuning.GROUP_RETURN)] if shapes.groups else []),
            ("own year", own, tuning.OWN_RETURN),
            ("own year in detail", detail, 0.0),
        ]
        bounds = 0.0, tuning.MOST_RETURN
        return [Slope(name, SOURCE, values, expected=share, bounds=bounds) for name, values, share in parts]

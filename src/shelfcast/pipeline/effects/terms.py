"""The terms of the effects' regression. An effect is the exponential of their sum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shelfcast.pipeline.effects import tuning
from shelfcast.pipeline.effects.backfit import scale_between_levels, scale_by_level

DRIVER = "driver "
"""What the source of a driver's terms starts with."""


@dataclass(frozen=True, eq=False)
class Factor:
    """Periods sorted into levels that have an effect each: holidays, days of the month, a category."""

    name: str
    source: str
    """What users know it as: a driver's column, or a part of the calendar."""
    codes: np.ndarray
    """(calendars, history and horizon) int16: each period's level, or -1 for none."""
    levels: int
    rows: np.ndarray
    """(series,): each series' row of `codes`."""
    explains: bool = False
    """Whether an extreme value on a period with a strong effect is expected, and no outlier."""
    fractions: np.ndarray | None = None
    """Where the levels are a curve's knots: (series, history and horizon) float32, the way on to the next knot."""
    optional: bool = False
    """Whether it is left out where the training sample shows nothing of it."""
    waits: bool = False
    """Whether it is fitted only after the search for occasions, whose sales it would otherwise absorb."""
    bounds = (-tuning.LARGEST_COEFFICIENT - 1, tuning.LARGEST_COEFFICIENT)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows], fractions=None if self.fractions is None else self.fractions[rows])

    def scale(self, values: np.ndarray, factors: np.ndarray) -> None:
        """Multiply each period by its level's factor, in place."""
        if self.fractions is None:
            scale_by_level(values, self.codes, self.rows, factors)
        else:
            scale_between_levels(values, self.codes, self.fractions, self.rows, factors)

    def during(self, periods: slice) -> Self:
        fractions = None if self.fractions is None else np.ascontiguousarray(self.fractions[:, periods])
        return replace(self, codes=np.ascontiguousarray(self.codes[:, periods]), fractions=fractions)


@dataclass(frozen=True, eq=False)
class Slope:
    """A number with one coefficient: a promotion flag, a relative price, last year's shape."""

    name: str
    source: str
    values: np.ndarray
    """(series, history and horizon) float32, of the order of 1."""
    expected: float | None = None
    """The prior mean of the coefficient. With None it is 0, and the term needs evidence to count at all."""
    bounds: tuple[float, float] = (-tuning.LARGEST_COEFFICIENT, tuning.LARGEST_COEFFICIENT)
    explains: bool = False
    optional: bool = False
    waits: bool = False
    levels = 1

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows])

    def during(self, periods: slice) -> Self:
        return replace(self, values=self.values[:, periods])


Term = Factor | Slope


def multiplier(terms: Sequence[Term], coefficients: Mapping[str, np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    """(series, periods): the terms' joint effect over their first periods. `coefficients` are by term name."""
    logs = np.zeros(shape, np.float32)
    slopes = [term for term in terms if isinstance(term, Slope)]
    for slope in slopes:
        logs += coefficients[slope.name].astype(np.float32) * slope.values[:, : shape[1]]
    product = np.exp(logs.clip(-10, 10)) if slopes else logs + 1
    for term in terms:
        if isinstance(term, Factor):
            term.scale(product, np.exp(coefficients[term.name]))
    return product


def shared_factor(name: str, source: str, codes: np.ndarray, levels: int, series: int, waits: bool = False) -> Factor:
    """A factor that is the same for all series."""
    return Factor(name, source, codes.astype(np.int16)[None], levels, np.zeros(series, np.int64), waits=waits)

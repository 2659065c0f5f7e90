"""The joint distribution of a block's coming sales. Quantiles, cover and orders are all views of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from shelfcast.core.timeline import Timeline
from shelfcast.core.trees import mapped, take_rows
from shelfcast.pipeline.distribution import copula
from shelfcast.pipeline.distribution.copula import FATES, PATHS, PERSISTENCES
from shelfcast.pipeline.distribution.marginal import mixed_quantiles, possible_deviation, sales_at
from shelfcast.pipeline.distribution.noise import SPREAD_POWER, noisiness

NOMINAL = np.linspace(-4, 4, 81)
"""The normal scores at which a `Shape` is known."""

_EVENLY = (np.arange(PATHS) + 0.5) / PATHS
# The paths of this many periods fit in the CPU's cache while orders are tried on them.
_CELLS_AT_ONCE = 384


@dataclass(frozen=True, eq=False)
class Shape:
    """What all of a chain's series share: how past errors departed from their families, and how long they lasted."""

    noisiness: np.ndarray
    """(classes,), ascending"""
    scores: np.ndarray
    """(classes, nominal scores): the empirical quantile of past normal scores at each `NOMINAL` one."""
    decay: float
    """The share of a level's error that is left a period later."""

    def sales(self, mean: np.ndarray, deviation: np.ndarray, kind: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """(cells, probabilities): the quantiles at these ascending probabilities. The other arguments are (cells,)."""
        mean, nominal = mean.astype(float), ndtri(probabilities)
        deviation = possible_deviation(mean, deviation, kind)
        z = np.array([nominal + np.interp(nominal, NOMINAL, scores - NOMINAL) for scores in self.scores])
        places = np.interp(noisiness(mean, deviation), self.noisiness, np.arange(len(z)))
        return sales_at(mean, deviation**2, kind, places, z, ndtr(z))


@dataclass(frozen=True, eq=False)
class Outlook:
    """Each series' own part of the distribution. The arrays are (series, horizon) unless they say otherwise."""

    mean: np.ndarray
    """The forecast: the mean over all outcomes."""
    deviation: np.ndarray
    """The standard deviation within one outcome, given that the series sells at all."""
    other: np.ndarray
    chance: np.ndarray
    """A second outcome, as a multiple of the mean, and its chance: a peak or slump that was seen once stays away."""
    survival: np.ndarray
    """(series,): the chance that it sells at all."""
    lasting: np.ndarray
    """(series,): the share of its errors that is the same in every period."""
    persistence: np.ndarray
    """(series,): the share of the rest that carries over from period to period."""
    kind: np.ndarray
    """(series,): counts, amounts or signed, as `marginal` codes them."""


@dataclass(frozen=True, eq=False)
class Distribution:
    outlook: Outlook
    shape: Shape

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(take_rows(self.outlook, rows), self.shape)

    def during(self, steps: np.ndarray, timeline: Timeline) -> Self:
        """The distribution of these steps.

        Past the horizon its last week or day repeats, or its last period if longer.
        """
        known = self.outlook.mean.shape[1]
        season = min(timeline.season, known) if timeline.days <= 1 else 1
        steps = np.where(steps < known, steps, known - season + (steps - known) % season)
        return type(self)(mapped(lambda one: one[:, steps] if one.ndim > 1 else one, self.outlook), self.shape)

    def with_first_cut(self, share: np.ndarray | float) -> Self:
        """With only this share of each series' first period. Its mean and its variance shrink alike."""
        mean, deviation = self.outlook.mean.copy(), self.outlook.deviation.copy()
        mean[:, 0] *= share
        deviation[:, 0] *= np.sqrt(share)
        return replace(self, outlook=replace(self.outlook, mean=mean, deviation=deviation))

    def _outcome(self, rows: np.ndarray, steps: np.ndarray, probabilities: np.ndarray, other: bool) -> np.ndarray:
        """(cells, probabilities): the quantiles in the main outcome or the `other`, if the series sells at all."""
        own = self.outlook
        multiple, chance = own.other[rows, steps], own.chance[rows, steps]
        factor = multiple if other else (1 - chance * multiple) / (1 - chance)
        mean, deviation = own.mean[rows, steps] * factor, own.deviation[rows, steps] * factor**SPREAD_POWER
        return self.shape.sales(mean / own.survival[rows], deviation, own.kind[rows], probabilities)

    def quantiles(self, probabilities: Sequence[float]) -> np.ndarray:
        """(quantiles, series, horizon), in ascending order."""
        own, wanted = self.outlook, np.sort(probabilities)
        rows, steps = np.indices(own.mean.shape).reshape(2, -1)
        found = self._outcome(rows, steps, wanted, other=False)
        mixed = np.flatnonzero((own.chance > 0) | (own.survival < 1)[:, None])
        for cells in np.array_split(mixed, -(-len(mixed) // _CELLS_AT_ONCE)) if len(mixed) else ():
            at = rows[cells], steps[cells]
            first, second = (self._outcome(*at, _EVENLY, other) for other in (False, True))
            chance, survival = own.chance[at].astype(float), own.survival[at[0]].astype(float)
            found[cells] = mixed_quantiles(first, second, chance, survival, wanted)
        return found.T.reshape(len(wanted), *own.mean.shape) + 0

    def paths(self, length: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Simulate the first `length` periods. Yields some rows at a time, with their (rows, length, paths) sales."""
        own = self.outlook
        shares = np.column_stack([own.lasting, own.persistence])
        classes = np.abs(shares[..., None] - PERSISTENCES).argmin(axis=2)
        at_once = max(_CELLS_AT_ONCE // length, 1)
        for alike in np.unique(classes, axis=0):
            lasting, persistence = PERSISTENCES[alike]
            ranks = copula.ranks(lasting, persistence, self.shape.decay, length)
            members = np.flatnonzero((classes == alike).all(axis=1))
            for rows in np.split(members, range(at_once, len(members), at_once)):
                paths = self._paths(rows, ranks, other=False)
                if (chance := own.chance[rows, :length, None]).any():
                    paths = np.where(FATES[0] < chance, self._paths(rows, ranks, other=True), paths)
                if (survival := own.survival[rows, None, None]).min() < 1:
                    paths *= FATES[1] < survival
                yield rows, paths

    def _paths(self, rows: np.ndarray, ranks: np.ndarray, other: bool) -> np.ndarray:
        length = len(ranks)
        draws = self._outcome(rows.repeat(length), np.tile(np.arange(length), len(rows)), _EVENLY, other)
        return copula.arrange(draws.reshape(len(rows), length, PATHS), ranks)

    def cover(self, covered: np.ndarray, probabilities: Sequence[float]) -> np.ndarray:
        """(quantiles, series), ascending: the quantiles of the sum over the `covered` (series, steps)."""
        if (covered.any(axis=0).sum() <= 1) or not len(probabilities):
            return (self.quantiles(probabilities)[..., : covered.shape[1]] * covered).sum(axis=2) + 0
        found = np.empty((len(probabilities), len(covered)))
        places = np.ceil(np.sort(probabilities) * PATHS).astype(int) - 1
        for rows, paths in self.paths(covered.shape[1]):
            found[:, rows] = np.sort(paths.sum(axis=1, where=covered[rows, :, None]))[:, places].T
        return found + 0

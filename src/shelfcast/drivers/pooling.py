"""Empirical Bayes across series: a term's coefficient for the chain, for each group, and how far series stray."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shelfcast.arrays import ratio, sum_by
from shelfcast.groups import places

# An estimate further from its prior than this many variances speaks for itself: real effects have heavy tails.
_SURPRISE = 9.0
# A driver with no expected effect must pass this squared t statistic.
_LEAST_EVIDENCE = 2.0
_EXPECTED_VARIANCE = 0.3**2


@dataclass(frozen=True, eq=False)
class Grouping:
    """The pilot's series by the values of one key column."""

    ids: np.ndarray
    """(groups,), ascending."""
    members: np.ndarray
    """(series,): places in `ids`."""


def groupings(ids: Mapping[str, np.ndarray]) -> dict[str, Grouping]:
    """The key columns that sort these series into several groups, of several series each. The coarsest is first."""
    found = {column: Grouping(*np.unique(values, return_inverse=True)) for column, values in ids.items()}
    useful = [(column, group) for column, group in found.items() if 1 < len(group.ids) <= len(group.members) / 2.5]
    return dict(sorted(useful, key=lambda item: len(item[1].ids)))


def by_group(table: np.ndarray, known: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Each series' row of a table of the `known` groups; zeros for a group that the pilot did not meet."""
    rows = places(known, ids)
    return table[rows] * (rows >= 0)[:, None]


@dataclass(frozen=True, eq=False)
class Prior:
    mean: np.ndarray
    """(levels,)"""
    offsets: dict[str, tuple[np.ndarray, np.ndarray]]
    """By key column: the groups' ids, and what each adds to the mean, (groups, levels)."""
    variance: np.ndarray
    """(levels,): of a series about its groups."""

    def centre(self, ids: Mapping[str, np.ndarray], series: int) -> np.ndarray:
        centre = np.tile(self.mean, (series, 1))
        for column, (known, offsets) in self.offsets.items():
            centre += by_group(offsets, known, ids[column])
        return centre


def shrink(distance: np.ndarray, precision: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """The part of an estimate's distance from its prior that is believed."""
    signal = np.maximum(variance * precision, distance**2 * precision - _SURPRISE)
    return distance * signal / (signal + 1)


def _spread(distance: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """(levels,): the variance of the true values behind noisy estimates, by moments, less its standard error."""
    squares, seen = np.minimum(distance**2, ratio(np.array(100.0), precision)), precision > 0
    variance = np.zeros(distance.shape[1])
    for _ in range(3):
        weight = (precision / (1 + variance * precision)) ** 2
        excess = (weight * (squares - ratio(seen, precision))).sum(axis=0)
        variance = np.maximum(ratio(excess - np.sqrt(2 * weight.sum(axis=0)), weight.sum(axis=0)), 0)
    return variance


def learn_prior(
    estimates: np.ndarray,
    precision: np.ndarray,
    common: np.ndarray,
    groups: Mapping[str, Grouping],
    expected: float | None,
) -> Prior:
    """From each series' own `estimates` (series, levels).

    `common` is the variance of the error that all series share, such as the weather on the one Easter on record. No
    number of series averages it out.
    """
    centre = ratio((precision * estimates).sum(axis=0), precision.sum(axis=0))
    weight = precision / (1 + _spread(estimates - centre, precision) * precision)
    total = weight.sum(axis=0)
    centre, certainty = ratio((weight * estimates).sum(axis=0), total), total / (1 + common * total)
    if expected is not None:
        mean = expected + shrink(centre - expected, certainty, _EXPECTED_VARIANCE)
    elif len(centre) > 2:
        mean = shrink(centre, certainty, _spread(centre[:, None], certainty[:, None]))
    else:
        mean = centre * np.maximum(1 - ratio(np.array(_LEAST_EVIDENCE), centre**2 * certainty, empty=1), 0)

    distance, offsets = estimates - centre, {}
    for column, group in groups.items():
        total = sum_by(weight, group.members, len(group.ids))
        own = ratio(sum_by(weight * distance, group.members, len(group.ids)), total)
        offset = shrink(own, total, _spread(own, total))
        offsets[column] = (group.ids, offset)
        distance = distance - offset[group.members]
    return Prior(mean, offsets, _spread(distance, precision))

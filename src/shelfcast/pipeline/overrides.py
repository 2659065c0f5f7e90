"""A planner's changes to the forecast. They come last, in their order.

Series that match the same overrides form a class. The overrides are worked out on the classes' sums, and each block
then looks up what they come to.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.core.groups import CHAIN, ByGroup, GroupIds, Sums, combined, places
from shelfcast.core.lazy import cached_property
from shelfcast.pipeline.distribution.distribution import Outlook
from shelfcast.pipeline.distribution.forecast import BlockForecast

# The standard deviation of units that rest on no forecast, as a share of them, beside that of counting.
_DOUBT_OF_ADDED = 0.3


@dataclass(frozen=True, kw_only=True)
class Override:
    columns: tuple[str, ...]
    group: int
    """Of the series that it matches, by those key columns."""
    steps: slice
    factor: float
    units: float
    """One of the two is NaN."""


@dataclass(frozen=True, eq=False)
class Scope:
    columns: tuple[str, ...]
    ids: np.ndarray
    """Ascending: the groups by these columns that some override names."""


def scopes_of(overrides: Sequence[Override]) -> dict[str, Scope]:
    groups: dict[tuple[str, ...], list[int]] = {}
    for one in overrides:
        groups.setdefault(one.columns, []).append(one.group)
    return {str(n): Scope(by, np.unique(np.array(ids, np.uint64))) for n, (by, ids) in enumerate(groups.items())}


def classes(groups: GroupIds, scopes: Mapping[str, Scope]) -> np.ndarray:
    """(series,) uint64"""
    found = groups[CHAIN]
    for scope in scopes.values():
        named = places(scope.ids, combined(groups, scope.columns)) + 1
        found = pd.util.hash_array(found + named.astype(np.uint64))
    return found


@dataclass(frozen=True, eq=False, kw_only=True)
class Overridden(BlockForecast):
    before: BlockForecast
    factor: np.ndarray
    added: np.ndarray

    @property
    def unadjusted(self) -> np.ndarray:
        return self.before.mean

    def _widened(self, deviation: np.ndarray) -> np.ndarray:
        # A share of a count is noisier than that share of its noise.
        counting = np.abs(self.before.mean) * (self.factor * (1 - self.factor)).clip(0) + self.added
        variance = (
            (deviation * self.factor) ** 2 + counting * self.integer[:, None] + (_DOUBT_OF_ADDED * self.added) ** 2
        )
        return np.where((self.factor == 1) & (self.added == 0), deviation, np.sqrt(variance))

    @property
    def spread(self) -> np.ndarray:
        return self._widened(self.before.spread)

    @cached_property
    def outlook(self) -> Outlook:
        own = self.before.outlook
        survival = np.where(self.added.any(axis=1), 1, own.survival)
        return replace(own, mean=self.mean, deviation=self._widened(own.deviation), survival=survival)


@dataclass(frozen=True, eq=False)
class Adjustment:
    """What the overrides come to, by class and step."""

    scopes: dict[str, Scope]
    change: ByGroup
    """As a share of the forecast."""
    added: ByGroup
    """For each series, where there was no forecast to spread units by."""

    @classmethod
    def of(cls, overrides: Sequence[Override], groups: GroupIds, sums: Sums) -> tuple[Self, list[np.ndarray]]:
        """Also each override's sum in each of its steps, just after it.

        `groups` are the whole chain's. `sums` has its `forecast` by class.
        """
        scopes = scopes_of(overrides)
        ids, members, counts = np.unique(classes(groups, scopes), return_index=True, return_counts=True)
        forecast = sums["forecast"]
        factor, added = np.ones(forecast.shape), np.zeros(forecast.shape)
        matching = {
            one.columns: pd.Series(ids).groupby(combined(groups, one.columns)[members]).indices
            for one in scopes.values()
        }
        results = []
        for one in overrides:
            rows = matching[one.columns][one.group]
            cells, series = np.s_[rows, one.steps], counts[rows, None]
            before = forecast[cells] * factor[cells] + added[cells] * series
            if np.isnan(one.units) or before.sum() > 0:
                by = one.factor if np.isnan(one.units) else one.units / before.sum()
                factor[cells] *= by
                added[cells] *= by
            else:
                factor[cells], added[cells] = 0, one.units / (series.sum() * before.shape[1])
            results.append((forecast[cells] * factor[cells] + added[cells] * series).sum(axis=0))
        return cls(scopes, ByGroup(ids, factor - 1), ByGroup(ids, added)), results

    def applied(self, forecast: BlockForecast, groups: GroupIds) -> Overridden:
        own = classes(groups, self.scopes)
        factor, added = 1 + self.change.of(own), self.added.of(own)
        kept = {one.name: getattr(forecast, one.name) for one in fields(BlockForecast)}
        return Overridden(
            **kept | {"mean": forecast.mean * factor + added}, before=forecast, factor=factor, added=added
        )


def adjusted(forecast: BlockForecast, groups: GroupIds, adjustment: Adjustment | None) -> BlockForecast:
    return adjustment.applied(forecast, groups) if adjustment else forecast

"""What the whole chain and its training sample say at an origin, which each block takes as given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.groups import GroupIds, Sums, add_levels
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.clean.sites import Sites, count_selling, find_sites
from shelfcast.pipeline.coldstart.prior import ColdStartPrior, count_volumes, find_kinds
from shelfcast.pipeline.effects.regression import PooledEffects
from shelfcast.pipeline.job import Job


@dataclass(frozen=True, eq=False)
class Priors:
    sites: Sites
    cold_start: ColdStartPrior
    learned: int
    """The origin at which the sample was last learned from."""
    effects: PooledEffects | None = None
    """None until learned from the training sample. A block that is fitted without them is its own sample."""

    @property
    def origin(self) -> int:
        return self.sites.origin

    def carried(self, later: Self) -> Self:
        """Keep what the sample has taught, and take the chain's totals from a `later` origin."""
        # The weights belong to these columns, so any column that new series have added is left out.
        volumes = {
            column: later.cold_start.volumes.get(column, sums) for column, sums in self.cold_start.volumes.items()
        }
        cold_start = replace(self.cold_start, origin=later.origin, volumes=volumes)
        return replace(self, sites=later.sites, cold_start=cold_start)


@dataclass(frozen=True, eq=False)
class GroupTotals:
    """Sums by key column and period over the whole chain. Blocks make their parts of them, and they add up."""

    selling: dict[str, Sums]
    volumes: dict[str, Sums]

    @staticmethod
    def groups(keys: pd.DataFrame, settings: Settings) -> tuple[GroupIds, GroupIds]:
        """The sites, and the groups of like series for the cold start, from the keys of the whole chain."""
        return find_sites(keys, settings), find_kinds(keys, settings)

    @classmethod
    def of(cls, panel: Panel, groups: tuple[GroupIds, GroupIds], timeline: Timeline) -> Self:
        sites, kinds = groups
        return cls(selling=count_selling(panel, sites), volumes=count_volumes(panel, kinds, timeline))

    @classmethod
    def add(cls, parts: Sequence["GroupTotals"]) -> "GroupTotals":
        return cls(
            selling=add_levels([part.selling for part in parts]), volumes=add_levels([part.volumes for part in parts])
        )

    def at(self, origin: int, job: Job) -> Priors:
        """The priors that follow from these sums before this origin, with nothing yet from the training sample."""
        return Priors(
            sites=Sites.at(self.selling, job.timeline, origin, job.settings.horizon),
            cold_start=ColdStartPrior.at(self.volumes, job.timeline, origin),
            learned=origin,
        )

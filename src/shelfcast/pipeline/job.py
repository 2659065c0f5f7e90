"""What a block is told besides its own series: the job, and what the whole chain says at an origin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.groups import Groups, add_levels
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.calendar.terms import Calendar
from shelfcast.pipeline.clean.sites import BySite, Sites, count_selling, find_sites
from shelfcast.pipeline.coldstart.prior import Likeness, Volumes, count_volumes, find_kinds
from shelfcast.pipeline.effects.regression import Pooled
from shelfcast.pipeline.models import resolve
from shelfcast.pipeline.models.interface import Model


@dataclass(frozen=True, eq=False)
class Job:
    """What every task of a run is given."""

    settings: Settings
    timeline: Timeline
    calendar: Calendar
    models: tuple[Model, ...]

    @classmethod
    def of(cls, settings: Settings, timeline: Timeline, keys: pd.DataFrame, events: pd.DataFrame) -> Self:
        """`keys` has a row for every series of the chain."""
        return cls(
            settings, timeline, Calendar.of(settings, timeline, keys, events), resolve(settings, timeline.season)
        )


@dataclass(frozen=True, eq=False)
class Census:
    """Sums by period over the whole chain. Blocks make their parts of it, and they add up."""

    sites: BySite
    volumes: Volumes

    @staticmethod
    def groups(keys: pd.DataFrame, settings: Settings) -> tuple[Groups, Groups]:
        """What to sum by, from the keys of the whole chain."""
        return find_sites(keys, settings), find_kinds(keys, settings)

    @classmethod
    def of(cls, panel: Panel, groups: tuple[Groups, Groups], timeline: Timeline) -> Self:
        return cls(count_selling(panel, groups[0]), count_volumes(panel, groups[1], timeline))

    @classmethod
    def add(cls, parts: Sequence["Census"]) -> "Census":
        return cls(add_levels([part.sites for part in parts]), add_levels([part.volumes for part in parts]))

    def at(self, period: int, job: Job) -> "Origin":
        sites = Sites.at(self.sites, job.timeline, period, job.settings.horizon)
        return Origin(period, sites, Likeness.at(self.volumes, job.timeline, period))


@dataclass(frozen=True, eq=False)
class Origin:
    """A period to forecast from, with what the whole chain and the pilot tell at that time."""

    period: int
    sites: Sites
    likeness: Likeness
    scales: dict[str, float] | None = None
    pooled: Pooled | None = None
    """None until the pilot has learned it."""

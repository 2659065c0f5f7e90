"""Overrides in a command: which are in force, and what they come to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.groups import GroupIds, Sums, add_figures, ids_by_column
from shelfcast.core.timeline import Timeline
from shelfcast.core.words import count
from shelfcast.ingest import Description, Overrides
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.overrides import Adjustment, Override, Scope, classes, scopes_of
from shelfcast.store.parts import StoredTable
from shelfcast.store.run import StoredRun
from shelfcast.tables.forecasts import moved


def overrides_for(
    given: Any,
    run: StoredRun | None,
    keys: pd.DataFrame,
    timeline: Timeline,
    settings: Settings,
    description: Description,
) -> Overrides | None:
    """Those that are `given` take the place of the run's."""
    stored = Overrides(run.tables["overrides"]) if run and "overrides" in run.tables else None
    return stored if given is None else Overrides.read(given, keys, timeline, settings, description.dates, stored)


def class_sums(forecast: BlockForecast, groups: GroupIds, scopes: Mapping[str, Scope]) -> tuple[None, Sums]:
    """A block's part of what units are spread by."""
    return None, Sums.of(classes(groups, scopes), forecast=forecast.unadjusted.astype(float))


@dataclass(frozen=True, eq=False)
class Moved:
    """What the overrides have done. It adds up across blocks."""

    figures: dict[str, float]
    unadjusted: Sums | None
    """By class."""

    @classmethod
    def of(cls, forecast: BlockForecast, groups: GroupIds, adjustment: Adjustment | None) -> Self:
        sums = class_sums(forecast, groups, adjustment.scopes)[1] if adjustment else None
        return cls(moved(forecast.unadjusted, forecast.mean), sums)

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        sums = [part.unadjusted for part in parts if part.unadjusted]
        return cls(add_figures([part.figures for part in parts]), Sums.add(sums) if sums else None)


@dataclass(frozen=True, eq=False)
class Overriding:
    overrides: Overrides | None = None
    adjustment: Adjustment | None = None
    in_force: dict[int, Override] = field(default_factory=dict)
    """By their places among the rows."""

    @classmethod
    def of(
        cls,
        overrides: Overrides | None,
        keys: pd.DataFrame,
        timeline: Timeline,
        summed: Callable[[Mapping[str, Scope]], Sums],
    ) -> Self:
        """`summed` adds up the blocks' `class_sums`. That takes a pass, which only units need."""
        if not overrides or not (applied := list(overrides.in_force(keys, timeline))):
            return cls(overrides)
        rules = [one for _, one in applied]
        sums = summed(scopes_of(rules)) if any(pd.notna(one.units) for one in rules) else None
        adjustment, results = Adjustment.of(rules, ids_by_column(keys), len(timeline.dates) - timeline.end, sums)
        return cls(overrides.shared_out(applied, results, timeline), adjustment, dict(applied))

    def tables(self) -> dict[str, StoredTable]:
        return {"overrides": self.overrides.rows} if self.overrides and len(self.overrides.rows) else {}

    def warnings(self, done: Moved, keys: pd.DataFrame) -> list[str]:
        if not (self.overrides and done.unadjusted):
            return []
        horizon = done.unadjusted["forecast"].shape[1]
        _, results = Adjustment.of(list(self.in_force.values()), ids_by_column(keys), horizon, done.unadjusted)
        each = zip(self.in_force.items(), results, strict=True)
        if not (idle := [row for (row, one), sums in each if one.factor > 0 and not sums.any()]):
            return []
        return [
            f"Nothing comes of {count(len(idle), 'override')}, such as that of {self.overrides.about(idle[0])}: the "
            "forecast that its factor multiplies is 0. Give units instead, or the new name of a renamed series."
        ]

    def record(self, done: Moved) -> dict[str, Any]:
        figures = {"rows": len(self.in_force), **done.figures, "series": int(done.figures["series"])}
        return {"overrides": figures if self.adjustment else None}

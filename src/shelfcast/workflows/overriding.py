"""Overrides in a command: which are in force, and what they come to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.groups import GroupIds, Sums, ids_by_column
from shelfcast.core.timeline import Timeline
from shelfcast.ingest import Description, Overrides
from shelfcast.pipeline.distribution.forecast import BlockForecast
from shelfcast.pipeline.overrides import Adjustment, Scope, classes, scopes_of
from shelfcast.store.parts import StoredTable
from shelfcast.store.run import StoredRun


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
    return None, Sums.of(classes(groups, scopes), forecast=forecast.mean.astype(float))


@dataclass(frozen=True, eq=False)
class Overriding:
    overrides: Overrides | None = None
    adjustment: Adjustment | None = None
    in_force: int = 0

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
        return cls(overrides.shared_out(applied, results, timeline), adjustment, len(rules))

    def tables(self) -> dict[str, StoredTable]:
        return {"overrides": self.overrides.rows} if self.overrides and len(self.overrides.rows) else {}

    def record(self, moved: Mapping[str, float]) -> dict[str, Any]:
        """From the sum of the blocks' figures of how far the overrides have `moved` them."""
        figures = {"rows": self.in_force, **moved, "series": int(moved["series"])}
        return {"overrides": figures if self.adjustment else None}

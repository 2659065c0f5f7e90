"""Overrides in a command: which are in force, and what they come to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from dask.delayed import Delayed

from shelfcast.config.settings import Settings
from shelfcast.core.groups import GroupIds, Sums, ids_by_column
from shelfcast.core.timeline import Timeline
from shelfcast.core.words import count
from shelfcast.execution.scheduler import Scheduler, datum, task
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


Unadjusted = tuple[BlockForecast, GroupIds]
"""A block's forecast before any override, and its series' groups."""


def _class_sums(block: Unadjusted, scopes: Mapping[str, Scope]) -> tuple[None, Sums]:
    forecast, groups = block
    return None, Sums.of(classes(groups, scopes), forecast=forecast.mean.astype(float))


@dataclass(frozen=True, eq=False)
class Overriding:
    overrides: Overrides | None = None
    adjustment: Adjustment | None = None
    in_force: int = 0
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        overrides: Overrides | None,
        keys: pd.DataFrame,
        timeline: Timeline,
        blocks: Iterable[Delayed],
        scheduler: Scheduler,
    ) -> Self:
        """`blocks` are tasks that each give an `Unadjusted`. They are run only if an override is in force."""
        if not overrides or not (applied := list(overrides.in_force(keys, timeline))):
            return cls(overrides)
        rules = [one for _, one in applied]
        scopes = datum(scopes_of(rules))
        _, sums = scheduler.fold("finish", [task(_class_sums, block, scopes) for block in blocks], Sums.add)
        adjustment, results = Adjustment.of(rules, ids_by_column(keys), sums)
        idle = [row for (row, one), units in zip(applied, results, strict=True) if one.factor > 0 and not units.any()]
        warnings = tuple(
            f"Nothing comes of {count(len(idle), 'override')}, such as that of {overrides.about(row)}: the forecast "
            "that its factor multiplies is 0. Give units instead, or the new name of a renamed series."
            for row in idle[:1]
        )
        return cls(overrides.shared_out(applied, results, timeline), adjustment, len(applied), warnings)

    def tables(self) -> dict[str, StoredTable]:
        return {"overrides": self.overrides.rows} if self.overrides and len(self.overrides.rows) else {}

    def record(self, moved: Mapping[str, float]) -> dict[str, Any]:
        """`moved` is what they have done to the whole chain, as `tables.forecasts.moved` counts it."""
        figures = {"rows": self.in_force, **moved, "series": int(moved["series"])}
        return {"overrides": figures if self.adjustment else None}

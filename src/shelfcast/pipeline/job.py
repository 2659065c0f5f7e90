"""What every task of a run is told, besides its own series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.core.panel import Driver, Panel
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.calendar.terms import Calendar
from shelfcast.pipeline.models import resolve
from shelfcast.pipeline.models.interface import Model


@dataclass(frozen=True, eq=False)
class Job:
    settings: Settings
    timeline: Timeline
    calendar: Calendar
    drivers: tuple[Driver, ...]
    models: dict[str, Model]
    """Empty in a job that only predicts."""

    @classmethod
    def of(cls, settings: Settings, timeline: Timeline, calendar: Calendar, drivers: Sequence[Driver]) -> Self:
        """Keeps only those `drivers` that the settings name."""
        return cls(
            settings=settings,
            timeline=timeline,
            calendar=calendar,
            drivers=tuple(driver for driver in drivers if driver.name in (*settings.known, *settings.past)),
            models=resolve(settings, timeline.season),
        )

    def on_record(self, panel: Panel, origin: int) -> np.ndarray:
        """The rows to forecast from this origin: those with a value before it, and at the final origin all."""
        return np.flatnonzero((panel.first_records < origin) | (origin == self.timeline.end))

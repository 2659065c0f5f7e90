"""The history as the models get it: without effects, outliers and gaps."""

from dataclasses import dataclass

import numpy as np

from shelfcast.core.lazy import cached_property
from shelfcast.pipeline.clean.fill import fill
from shelfcast.pipeline.clean.gaps import Change, Gaps
from shelfcast.pipeline.clean.outliers import Outliers
from shelfcast.pipeline.effects.estimate import EffectsFit
from shelfcast.pipeline.job import Job


@dataclass(frozen=True, eq=False)
class Cleaned:
    """The arrays are (series, history)."""

    gaps: Gaps
    changes: np.ndarray
    """Each period's `Change`, from the gaps and the outliers."""
    usual_part: np.ndarray
    """As in `Outliers`."""
    multiplier: np.ndarray
    adjusted: np.ndarray
    """Demand without the multiplier, cleaned, and filled unless closed."""
    dropped: np.ndarray | None
    """The periods that `fill="drop"` closes up."""

    @cached_property
    def imputed(self) -> np.ndarray:
        """`adjusted` in the units of the sales."""
        return np.where(self.changes == Change.NONE, self.gaps.demand, self.adjusted * self.multiplier)

    @cached_property
    def winsorized(self) -> np.ndarray:
        """Demand with its outliers cut back to the size that recurs, which is part of how a series sells."""
        return np.where(self.changes == Change.OUTLIER, self.imputed + self.usual_part, self.gaps.demand)


def clean(gaps: Gaps, effects: EffectsFit, outliers: Outliers, job: Job) -> Cleaned:
    """Divide the effects out of the demand, remove its outliers, and fill the gaps."""
    settings, timeline = job.settings, job.timeline
    changes = np.where(outliers.found, np.int8(Change.OUTLIER), gaps.changes) if outliers.found.any() else gaps.changes
    changed = changes != Change.NONE
    wanted = changed & (changes != Change.CLOSED)
    moved = settings.effects or timeline.lengths is not None
    adjusted = effects.remove(gaps.demand, effects.multiplier) if moved else gaps.demand
    if changed.any():
        holed = timeline.to_clock(np.where(changed, np.nan, adjusted), np.nan)
        adjusted = fill(settings.fill, holed, timeline.to_clock(wanted, False), timeline.season, gaps.traits.signed)
        adjusted = timeline.from_clock(adjusted, changes.shape[1])
    return Cleaned(
        gaps=gaps,
        changes=changes,
        usual_part=outliers.usual_part,
        multiplier=effects.multiplier,
        adjusted=adjusted,
        dropped=wanted if settings.fill == "drop" else None,
    )

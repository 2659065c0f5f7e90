"""How much of a period's demand is still to come, when the sales end within that period."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.core.arrays import ratio
from shelfcast.core.panel import Lines
from shelfcast.core.timeline import Timeline

_MINUTE = pd.Timedelta(1, "min").value


@dataclass(frozen=True, eq=False)
class Elapsed:
    """It goes by the clock, since strong sales are no sign that time has passed. It adds up across blocks."""

    usual: pd.Series
    """The units of the last whole periods, by the minute of the period in which they were sold."""
    reached: pd.Series
    """By site: the minute of its last row in the period that has begun."""

    @classmethod
    def of(cls, lines: Lines, sites: np.ndarray, timeline: Timeline) -> Self:
        """`sites` has each series' site."""
        minutes = (lines["stamp"] - timeline.starts.as_unit("ns").asi8[lines["period"]]) // _MINUTE
        past = lines["period"] < timeline.end
        return cls(
            usual=pd.Series(lines["sales"][past].clip(0), dtype=float).groupby(minutes[past]).sum(),
            reached=pd.Series(minutes[~past]).groupby(sites[lines["series"][~past]]).max(),
        )

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        return cls(
            usual=pd.concat([part.usual for part in parts]).groupby(level=0).sum(),
            reached=pd.concat([part.reached for part in parts]).groupby(level=0).max(),
        )

    def share_to_come(self, sites: np.ndarray) -> np.ndarray:
        """For each of these sites. One that has sent no row of the period has all of it before it."""
        sold = np.append(0, self.usual.cumsum())
        reached = self.reached.reindex(sites, fill_value=-1).to_numpy()
        return 1 - ratio(sold[self.usual.index.searchsorted(reached, side="right")], sold[-1])

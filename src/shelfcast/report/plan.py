"""What a plan has changed: the table `difference`, by series and by period."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from shelfcast.core.schema import our_columns
from shelfcast.core.words import titles

# A plan may change every row of the forecast. Reading so many takes about half a second.
_MOST_ROWS, _MOST_SERIES = 1_500_000, 10


@dataclass(frozen=True)
class Changed:
    series: list[dict[str, Any]]
    """Those that moved most: their `name`, how many `periods` changed, and those periods' sums `before` and `after`."""
    by_period: np.ndarray | None
    """What the plan added to the total. None if there were too many rows to read them all."""

    @classmethod
    def of(cls, info: Mapping[str, Any], parts: Iterable[pd.DataFrame], dates: pd.DatetimeIndex) -> Self:
        ids, time = list(info["settings"]["id"] or ()), info["settings"]["time"]
        found: list[dict[str, Any]] = []
        by_period, read = np.zeros(len(dates)), 0
        for part in parts:
            if read > _MOST_ROWS:
                return cls(found, None)
            read += len(part)
            ours = our_columns(part, [*ids, time])
            by_period += np.bincount(dates.get_indexer(part[time]), ours.after - ours.before, len(dates))
            series = part.groupby(ids, sort=False, dropna=False, observed=True).ngroup() if ids else 0 * ours.after
            sums = ours.assign(periods=1, first=np.arange(len(ours))).groupby(series.to_numpy())
            sums = sums.agg({"before": "sum", "after": "sum", "periods": "sum", "first": "min"})
            most = sums.assign(moved=(sums.after - sums.before).abs()).nlargest(_MOST_SERIES, "moved")
            found += most.assign(name=titles(part[ids].take(most["first"]))).to_dict("records")
            found = sorted(found, key=lambda one: -one["moved"])[:_MOST_SERIES]
        return cls(found, by_period)

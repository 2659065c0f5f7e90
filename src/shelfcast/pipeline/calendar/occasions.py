"""Public holidays and users' events: named days, and the periods around them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.effects.terms import Factor

Days = Mapping[pd.Timestamp, str]


def _periods_of(days: pd.DatetimeIndex, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """For each day, the range of the periods that it falls in or is made of."""
    if timeline.days <= 1:
        return timeline.starts.searchsorted(days), timeline.starts.searchsorted(days + pd.Timedelta(1, "D"))
    ends = timeline.starts.searchsorted(days, side="right")
    inside = (ends > 0) & (days < timeline.starts[-1] + pd.Timedelta(round(timeline.days), "D"))
    return ends - inside, ends


def _each_period(begins: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The periods of all these ranges in a row, each with its range's place."""
    lengths = ends - begins
    which = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
    return which, np.arange(len(which)) + (ends - lengths.cumsum())[which]


@dataclass(frozen=True, eq=False)
class Occasions:
    """(calendars, periods): which occasion each period is near, and how near. -1 where there is none."""

    codes: np.ndarray
    """Places in `titles`."""
    distances: np.ndarray
    """Places in `offsets`."""
    titles: tuple[str, ...]
    offsets: tuple[int, ...]

    @classmethod
    def of(
        cls,
        calendars: Sequence[Days],
        timeline: Timeline,
        reach: tuple[int, int],
        fixed_are_shape: bool,
        known: Sequence[str],
    ) -> Self:
        """`reach` is the days before and after an occasion that it may affect. Periods longer than a day reach one.

        With `fixed_are_shape`, occasions with a fixed date are left to the yearly shape where periods are too long to
        tell them from it. The `known` titles keep their codes.
        """
        before, after = reach
        names = dict.fromkeys([*known, *sorted({title for days in calendars for title in days.values()})])
        offsets = tuple(sorted(range(-before, after + 1) if timeline.days <= 1 else (-1, 0, 1), key=abs))
        titles = {title: code for code, title in enumerate(names)}
        codes, distances = np.full((2, len(calendars), len(timeline.starts)), -1, np.int16)
        table = pd.DataFrame(
            {
                "row": np.arange(len(calendars)).repeat([len(days) for days in calendars]),
                "day": pd.DatetimeIndex([day for days in calendars for day in days]),
                "code": np.array([titles[title] for days in calendars for title in days.values()], int),
            }
        )
        in_the_year = table.day.dt.dayofyear.groupby([table.row, table.code])
        table["moves"] = in_the_year.transform("max") - in_the_year.transform("min") > 7
        # Of several in one period the nearest counts, and then the last in this order.
        table = table.sort_values(["moves", "day"])
        for place, offset in reversed(list(enumerate(offsets))):
            days, shift = (offset, 0) if timeline.days <= 1 else (0, offset)
            # A fixed date is part of the yearly shape, except that the shape cannot tell which week it falls in.
            is_shape = fixed_are_shape and timeline.days > (1 if offset else 14)
            marked = table[table.moves] if is_shape else table
            spans = _periods_of(pd.DatetimeIndex(marked.day + pd.Timedelta(days, "D")), timeline)
            which, periods = _each_period(*(np.array(spans) + shift).clip(0, codes.shape[1]))
            last = np.full(codes.shape, -1, np.int32)
            np.maximum.at(last, (marked.row.to_numpy()[which], periods), which)
            codes[last >= 0], distances[last >= 0] = marked.code.to_numpy()[last[last >= 0]], place
        return cls(codes=codes, distances=distances, titles=tuple(titles), offsets=offsets)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, codes=self.codes[rows], distances=self.distances[rows])

    def unseen(self, origin: int) -> np.ndarray:
        """(calendars, periods from the origin): the periods with an occasion that the history has not had."""
        itself, rows = np.where(self.distances == 0, self.codes, -1), np.arange(len(self.codes))[:, None]
        new = np.ones((len(rows), len(self.titles) + 1), bool)
        new[rows, itself[:, :origin]] = new[:, -1] = False
        return new[rows, itself[:, origin:]]

    def factors(self, source: str, rows: np.ndarray) -> list[Factor]:
        """Two terms: the effect that all these occasions share, which also serves a new one, and each one's own."""
        each = np.where(self.codes < 0, -1, self.codes * len(self.offsets) + self.distances).astype(np.int16)
        return [
            Factor(f"any of the {source}", source, self.distances, len(self.offsets), rows, explains=True),
            Factor(f"each of the {source}", source, each, len(self.titles) * len(self.offsets), rows, explains=True),
        ]

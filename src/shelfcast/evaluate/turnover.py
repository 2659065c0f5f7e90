"""Series that have just stopped or started, and which of them may be one product under two names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.core.arrays import trailing
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline
from shelfcast.evaluate.alerts import surprise_needed

# A stop or start is recent for this many days. A pair may be this many days apart, and differ in sales by this factor.
_RECENT_DAYS, _APART_DAYS, _ALIKE = 28, 3, 2
# Sales are compared over this many days on either side of the change, since a longer mean may hold another season.
_RATE_DAYS = 14
# Among several candidates, the name must be this similar.
_SIMILAR = 0.6
_MOST = 5_000


@dataclass(frozen=True, eq=False)
class Side:
    """The series that stopped, or those that started."""

    keys: pd.DataFrame
    figures: pd.DataFrame
    """The `period` of the change, the `rate` of sales, and for one that stopped how great a `surprise` that is."""

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        filled = [part for part in parts if len(part.figures)] or parts[:1]
        keys = pd.concat([part.keys for part in filled], ignore_index=True)
        figures = pd.concat([part.figures for part in filled], ignore_index=True)
        rows = np.argsort(-figures.rate.to_numpy(), kind="stable")[:_MOST]
        return cls(keys.take(rows), figures.take(rows))


@dataclass(frozen=True, eq=False)
class Turnover:
    """The recent stops and starts of a block, or of several added up."""

    stopped: Side
    started: Side

    @classmethod
    def of(cls, block: Panel, timeline: Timeline) -> Self:
        end, recent = timeline.end, timeline.span(_RECENT_DAYS, 4)
        first = max(end - timeline.memory - recent, 0)
        sales, shut = block.sales[:, first:end], block.closed[:, first:end]
        selling = sales > 0
        silence, waited = trailing(~selling), selling.argmax(axis=1)
        # Only a series that may have begun in these periods needs its earlier ones looked at.
        young = np.flatnonzero((first + waited >= max(end - recent, 1)) & selling.any(axis=1))
        young = young[~(block.sales[young, :first] > 0).any(axis=1)]
        quiet = np.flatnonzero(
            (silence > 0) & (silence <= recent) & selling.any(axis=1) & ~block.closed[:, end:].all(axis=1)
        )
        active = (sales.shape[1] - waited - silence).clip(1)
        unsold = 1 - selling.sum(axis=1) / (active + 1)
        chances = (~shut & (np.arange(sales.shape[1])[::-1] < silence[:, None]))[quiet].sum(axis=1)
        lengths = active.clip(max=timeline.span(_RATE_DAYS, 4))
        rates = _means(sales[quiet], (waited + active - lengths)[quiet], lengths[quiet])
        stopped = pd.DataFrame(
            {"period": end - silence[quiet], "rate": rates, "surprise": -chances * np.log(unsold[quiet])}
        )
        sure = (stopped.surprise > surprise_needed(1)).to_numpy()
        rates = _means(sales[young], waited[young], lengths[young])
        started = pd.DataFrame({"period": first + waited[young], "rate": rates})
        return cls(Side(block.keys.iloc[quiet[sure]], stopped[sure]), Side(block.keys.iloc[young], started))

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        return cls(Side.add([part.stopped for part in parts]), Side.add([part.started for part in parts]))

    def pairs(self, ids: Sequence[str], series: int, timeline: Timeline) -> Iterator[tuple[int, int]]:
        """Likely renamings, as rows of `stopped` and `started`. The two differ in one id, and in no attribute."""
        old, new = (side.keys.astype(str).to_numpy() for side in (self.stopped, self.started))
        periods, rates = (self.started.figures[name].to_numpy() for name in ("period", "rate"))
        free = np.ones(len(new), bool)
        for row, one in enumerate(self.stopped.figures.itertuples()):
            near = np.abs(periods - one.period) <= timeline.span(_APART_DAYS)
            near = np.flatnonzero(free & near & (rates < _ALIKE * one.rate) & (one.rate < _ALIKE * rates))
            if one.surprise <= surprise_needed(series) or not len(near):
                continue
            differs = new[near] != old[row]
            like = near[(differs[:, : len(ids)].sum(axis=1) == 1) & ~differs[:, len(ids) :].any(axis=1)]
            similar = [_similarity(old[row], new[other]) for other in like]
            if len(like) == 1 or max(similar, default=0) >= _SIMILAR:
                free[best := like[int(np.argmax(similar))]] = False
                yield row, int(best)


def _means(sales: np.ndarray, firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    steps = np.arange(sales.shape[1]) - firsts[:, None]
    return np.nansum(sales * ((steps >= 0) & (steps < lengths[:, None])), axis=1) / lengths


def _similarity(one: np.ndarray, other: np.ndarray) -> float:
    place = int((one != other).argmax())
    return SequenceMatcher(None, one[place][:100].casefold(), other[place][:100].casefold()).ratio()

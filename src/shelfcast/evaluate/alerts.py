"""What needs a person: sales that are far from what was due, in the chain, a site or a series.

The sales that were due are a recent level times the effects, and their noise is measured on the weeks before. A
departure is weighed by its quasi-Poisson deviance, against a threshold that rises with the number of series.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from shelfcast.core.arrays import ratio, trailing_run
from shelfcast.core.groups import Sums
from shelfcast.core.panel import Panel, Succession
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.clean.gaps import Change
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.state import Fit

# Surprise is -log(chance). At this much over the log of the number of series, a false alarm comes once in 150 nights.
_MARGIN = 5
# The degrees of freedom of Student's t: sales have heavy tails, and their noise is known from only a dozen weeks.
_DEGREES = 12
# No level is known better than to this share.
_WANDER = 0.03
# Sales below and above these multiples of what was due are alarming. A file that is loaded twice exceeds the second.
_LOW, _HIGH = 0.5, 1.75
# A move, or a forecast's change, must be by this factor to matter.
_MOVED, _CHANGED = 1.2, 1.5
# A run above or below what was due must last this many periods, or all that are watched.
_ONE_SIDED = 5


class Alert(IntEnum):
    """In the order in which they are tried: each series has one at most."""

    NONE = 0
    NO_SALES = 1
    LOW_SALES = 2
    HIGH_SALES = 3
    STOCK_OUT = 4
    NEW_LEVEL = 5
    ONE_SIDED = 6
    NEW_FORECAST = 7
    SUCCESSOR = 8
    STILL_SOLD = 9


def surprise_needed(series: int) -> float:
    """The threshold for an alert among this many series: Bonferroni's correction, on the log scale."""
    return np.log(series) + _MARGIN


def watched(timeline: Timeline) -> range:
    """The last periods, in which something may be wrong."""
    return range(timeline.end - min(timeline.span(7, 3), timeline.end // 3), timeline.end)


@dataclass(frozen=True, eq=False)
class Watch:
    """(rows, periods): the periods that show the usual noise, then the watched ones.

    Both are 0 where nothing was due.
    """

    sold: np.ndarray
    due: np.ndarray
    integer: np.ndarray
    """(rows,)"""

    @classmethod
    def of(cls, block: Panel, fit: Fit, job: Job) -> Self:
        timeline = job.timeline
        lately, traits = watched(timeline), fit.state.traits
        periods = slice(max(lately.start - timeline.memory, 0), timeline.end)
        split, past = lately.start - periods.start, fit.effects.past
        demand, changes = fit.cleaned.gaps.demand[:, periods], fit.cleaned.gaps.changes[:, periods]
        pattern = past.total[:, periods] * past.season[:, periods]
        known = ~np.isnan(demand)
        sold = np.where(known, demand, 0)
        recent = np.s_[:, max(split - timeline.span(28, 6), 0) : split]
        level = ratio(sold[recent].sum(axis=1), (pattern * known)[recent].sum(axis=1))
        level *= ~(traits.signed | traits.ended | traits.dormant) & (known[:, :split].sum(axis=1) >= 2 * len(lately))
        # In the watched periods a gap is just what is looked for, unless the user has stated its cause.
        known[:, split:] = np.isin(changes[:, split:], [Change.NONE, Change.MISSING, Change.OUTLIER])
        for first, last in (text.split("..") for text in job.settings.ignore):
            days = timeline.starts[lately.start : lately.stop].normalize()
            known[:, split:] &= (days < first[:10]) | (days > last[:10])
        if block.succession:
            known[:, split:] &= block.succession.borrowed[:, lately.start : lately.stop] == 0
        sold[:, split:] = np.nan_to_num(block.sales[:, lately.start : lately.stop])
        due = (level.clip(0)[:, None] * pattern * known).astype(np.float32)
        return cls(sold=sold.clip(0) * (due > 0), due=due, integer=traits.integer)

    def sums(self, groups: np.ndarray) -> Sums:
        return Sums.of(groups, sold=self.sold, due=self.due, weighed=~self.integer[:, None])

    @classmethod
    def of_sums(cls, sums: Sums) -> Self:
        return cls(sold=sums["sold"], due=sums["due"], integer=sums["weighed"][:, 0] == 0)


@dataclass(frozen=True, eq=False)
class Findings:
    """(rows,) each."""

    alert: np.ndarray
    periods: np.ndarray
    """How many periods the alert has lasted, up to the origin. For a new forecast, how many were compared."""
    sold: np.ndarray
    due: np.ndarray
    """The sums over those periods. For a new forecast, `sold` is that forecast and `due` the one before."""

    @property
    def units(self) -> np.ndarray:
        return np.abs(self.sold - self.due)


class Judge:
    """Tests some rows for each kind of alert, and keeps the first that holds in `found`.

    `count` rows are watched in all.

    `share` is (rows or 1, watched periods): sales over those due in their site or chain. What that explains is no
    alert.
    """

    def __init__(self, watch: Watch, share: np.ndarray, count: int, timeline: Timeline) -> None:
        self.length = length = len(watched(timeline))
        split = watch.sold.shape[1] - length
        (sold, self.sold), (due, self.due) = (np.split(one, [split], axis=1) for one in (watch.sold, watch.due))
        self.share, self.enough = share, surprise_needed(count)
        self.never_silent = ~((sold == 0) & (due > 0)).any(axis=1)
        self.sold_lately = watch.sold[:, max(split - length, 0) :].any(axis=1)
        whole = split - split % max(length, 1)
        errors = (sold - due)[:, split - whole :].reshape(len(sold), -1, max(length, 1))
        size = due[:, split - whole :].sum(axis=1)
        self._of_one = np.maximum(ratio((errors**2).sum(axis=(1, 2)), size), watch.integer)
        self._of_all = np.maximum(ratio((errors.sum(axis=2) ** 2).sum(axis=1), size), self._of_one)
        self.found = Findings(np.zeros(len(sold), np.int8), np.zeros(len(sold), int), *np.zeros((2, len(sold))))

    def _deviance(self, sold: np.ndarray, due: np.ndarray, periods: np.ndarray) -> np.ndarray:
        """Half the quasi-Poisson deviance of sums over these `periods`.

        Errors persist, so longer sums are more dispersed.
        """
        longer = ((periods - 1) / max(self.length - 1, 1)).clip(0)
        dispersion = self._of_one + (self._of_all - self._of_one) * longer + _WANDER**2 * due
        return ratio(sold * np.log(ratio(sold, due, 1).clip(1e-9)) - sold + due, dispersion).clip(0) * (due > 0)

    def _surprises(self, sold: np.ndarray, due: np.ndarray, periods: np.ndarray) -> np.ndarray:
        return (_DEGREES + 1) / 2 * np.log1p(2 * self._deviance(sold, due, periods) / _DEGREES) > self.enough

    def _note(self, alert: Alert, rows: np.ndarray, periods: np.ndarray, sold: np.ndarray, due: np.ndarray) -> None:
        found = self.found
        rows = rows & (found.alert == Alert.NONE)
        found.alert[rows], found.periods[rows] = alert, periods[rows]
        found.sold[rows], found.due[rows] = sold[rows], due[rows]

    def _run(self, holds: np.ndarray, due: np.ndarray) -> tuple[np.ndarray, ...]:
        """The run of last periods in which something `holds`: its length, sales, due, and due times `share`."""
        run = trailing_run(holds | (due == 0)) if self.length else holds
        periods = np.logical_or.accumulate(run & (due > 0), axis=1).sum(axis=1)
        return periods, *((values * run).sum(axis=1) for values in (self.sold * (due > 0), due, due * self.share))

    def _departs(self, factor: float, periods: np.ndarray, sold: np.ndarray, *dues: np.ndarray) -> np.ndarray:
        """Whether sales are surprisingly far above all the `dues` or below them all, and by at least this factor."""
        sides = (
            np.all([sold > factor * due for due in dues], axis=0),
            np.all([factor * sold < due for due in dues], axis=0),
        )
        return np.any(sides, axis=0) & np.all([self._surprises(sold, due, periods) for due in dues], axis=0)

    def _is_silent(self, periods: np.ndarray, due: np.ndarray, enough: float) -> np.ndarray:
        """Whether no sales are a surprise. A row that has never been silent only needs a deviance of `enough`."""
        none = np.zeros_like(due)
        unheard_of = self.never_silent & (self._deviance(none, due, periods) > enough)
        return unheard_of | self._surprises(none, due, periods)

    def retired(self, sold: np.ndarray) -> None:
        """Alert on series that still sell after being replaced or delisted. `sold` is from `sold_since_retired`."""
        periods, units = np.logical_or.accumulate(sold > 0, axis=1).sum(axis=1), sold.sum(axis=1)
        self._note(Alert.STILL_SOLD, units > 0, periods, units, 0 * units)

    def feeds(self) -> None:
        """Alert on a chain or site that sent no sales, or far too few."""
        periods, sold, due, shared = self._run(self.sold == 0, self.due)
        self._note(Alert.NO_SALES, self._is_silent(periods, due, _MARGIN) & (shared > 0), periods, sold, due)
        periods, sold, due, shared = self._run(self.sold < _LOW * self.due, self.due)
        self._note(Alert.LOW_SALES, self._departs(1 / _LOW, periods, sold, due, shared), periods, sold, due)

    def doubles(self) -> None:
        """Alert on sums that are far too high, as from a file loaded twice. One series may well have such a spike."""
        periods, *sums = self._run(self.sold > _HIGH * self.due, self.due)
        self._note(Alert.HIGH_SALES, self._departs(_HIGH, periods, *sums), periods, *sums[:2])

    def stock_outs(self) -> None:
        """Alert on series that have fallen silent, unless that has lasted twice the watched periods."""
        periods, sold, due, shared = self._run(self.sold == 0, self.due)
        silent = self._is_silent(periods, np.minimum(due, shared), self.enough)
        self._note(Alert.STOCK_OUT, silent & self.sold_lately, periods, sold, due)

    def _on_one_side(self, alert: Alert, due: np.ndarray, factor: float) -> None:
        for holds in (self.sold > due, self.sold < due):
            periods, *sums = self._run(holds, due)
            lasts = periods >= max(min(_ONE_SIDED, self.length), 2)
            self._note(alert, lasts & (sums[0] > 0) & self._departs(factor, periods, *sums), periods, *sums[:2])

    def levels(self) -> None:
        """Alert on sales that have moved to another level."""
        self._on_one_side(Alert.NEW_LEVEL, self.due, _MOVED)

    def forecasts(self, issued: np.ndarray, before: np.ndarray, now: np.ndarray) -> None:
        """Alert on forecasts that keep missing to one side, or have changed much.

        `issued` has the latest forecast of each watched period. `before` and `now` are (rows, horizon). NaN is none.
        """
        self._on_one_side(Alert.ONE_SIDED, np.nan_to_num(issued) * (self.due > 0), 1)
        periods = (~np.isnan(before)).sum(axis=1)
        before, now = np.nansum(before, axis=1), np.nansum(now + 0 * before, axis=1)
        larger, smaller = np.maximum(before, now), np.minimum(before, now).clip(0)
        changed = self._departs(_CHANGED, periods.clip(max=self.length), smaller, larger) & self.due.any(axis=1)
        # The site's own alert has said why.
        self._note(Alert.NEW_FORECAST, changed & (self.share[:, -1:] >= _LOW).all(axis=1), periods, now, before)


def sold_since_retired(recorded: Panel, succession: Succession, timeline: Timeline) -> np.ndarray:
    """(series, watched periods): the sales after each series was replaced or delisted."""
    periods = np.array(watched(timeline), int)
    return np.nan_to_num(recorded.sales[:, periods]).clip(0) * (periods >= succession.until[:, None])


def shares(watch: Watch, timeline: Timeline) -> np.ndarray:
    """(rows, watched periods): the sales over those that were due."""
    first = watch.sold.shape[1] - len(watched(timeline))
    return ratio(watch.sold[:, first:], watch.due[:, first:], empty=1)

"""What each recorded, blank and absent period says about demand, as far as is known at an origin."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from shelfcast.core.arrays import mean, trailing
from shelfcast.core.panel import Panel
from shelfcast.pipeline.clean.closures import weekly_closures, yearly_closures
from shelfcast.pipeline.clean.endings import long_silences, longest_outage, survival
from shelfcast.pipeline.clean.outages import outages
from shelfcast.pipeline.clean.sites import Sites
from shelfcast.pipeline.job import Job

# Syntetos and Boylan's bound: a sale less often than every 1.32 periods.
_INTERMITTENT_ZERO_SHARE = 0.25
_SIGNED_NEGATIVE_SHARE = 0.2
_LEAST_ZEROS_IN_OUTAGE = 3
# A slow seller's silences are part of how it sells, and a forecast that left them out would be too high. So an outage
# needs a zero to be this unlikely. A zero on record is harder to overrule than an absent row.
_ABSENT_CHANCE, _RECORDED_CHANCE = 0.1, 0.001
# A freak is so many times the series' value of this rank from the top.
_FREAK_RATIO, _FREAK_RANK = 100, 4


class Change(IntEnum):
    """Why a period is not used as recorded."""

    NONE = 0
    MISSING = 1
    OUTLIER = 2
    CLOSED = 3
    STOCK_OUT = 4
    PARTIAL = 5


@dataclass(frozen=True, eq=False)
class Traits:
    """What kind of series each is, and how it stands at the origin. (series,) each."""

    intermittent: np.ndarray
    integer: np.ndarray
    """Sold in whole units."""
    signed: np.ndarray
    """Often negative, so that zero is neither a floor nor a silence."""
    silence: np.ndarray
    """The periods since the last sale in which one could have been made."""
    in_outage: np.ndarray
    """That silence is taken for an outage."""
    survival: np.ndarray
    """The chance that it will sell again."""
    ended: np.ndarray
    dormant: np.ndarray
    """As long silent as an ended series, but it is taken to be out of season."""
    closing_times: np.ndarray
    """(series, horizon): the periods that it is taken to be closed in, since it has been at those times of the week or
    year."""
    reopens: np.ndarray
    """Whether a plan can open those. Not if it was stated to be open before, and sold nothing all the same."""

    def closed(self, opened: np.ndarray) -> np.ndarray:
        """The closing times that are left beside the periods that a plan has `opened`."""
        return self.closing_times & ~(opened & self.reopens[:, None])


@dataclass(frozen=True, eq=False)
class Gaps:
    demand: np.ndarray
    """(series, history) float32: NaN before the first sale, and wherever there is a change."""
    changes: np.ndarray
    """(series, history) of `Change`."""
    actual: np.ndarray
    """(series, history) float64: what forecasts are scored against. NaN where they are not."""
    traits: Traits


def find_gaps(panel: Panel, sites: Sites, job: Job) -> Gaps:
    """Up to the origin of `sites`."""
    settings, timeline, origin = job.settings, job.timeline, sites.origin
    sales, blank = panel.sales[:, :origin], panel.blank[:, :origin]
    # Silence on these days is demand, which the effects should learn.
    holidays = job.calendar.days_off(panel.groups, origin) & (settings.effects and timeline.days <= 1)
    absent = np.isnan(sales) & ~blank
    demand = np.where(np.isnan(sales), 0, sales).astype(np.float32)
    started = np.logical_or.accumulate(demand != 0, axis=1)
    integer = (demand == np.rint(demand)).all(axis=1)
    negatives = (demand < 0).sum(axis=1)
    signed = (negatives > _SIGNED_NEGATIVE_SHARE * started.sum(axis=1)) & (negatives > 2)

    changes = np.zeros(sales.shape, np.int8)
    changes[blank] = Change.MISSING
    changes[panel.sold_out[:, :origin]] = Change.STOCK_OUT
    changes[panel.closed[:, :origin]] = Change.CLOSED
    changes[:, [t for t in timeline.partial if t < origin]] = Change.PARTIAL
    demand[(changes != Change.NONE) | ~started] = np.nan
    unscored = changes != Change.NONE

    def mark(where: np.ndarray, change: Change) -> None:
        where = where & ~np.isnan(demand)
        changes[where], demand[where] = change, np.nan

    if settings.cleans:
        mark(_freaks(demand), Change.OUTLIER)
    periods, longest = origin + settings.horizon, longest_outage(timeline)
    closed = sites.of(panel.groups, "closed") & ~signed[:, None]
    silent = demand == 0
    silence = (trailing(~(np.abs(demand) > 0))[:, None] > np.arange(origin)[::-1]) & silent
    site_gone = sites.of(panel.groups, "gone")[:, 0] & silence.any(axis=1) & ~signed
    ended, returning = long_silences(demand, silence.sum(axis=1), site_gone, timeline)
    dormant = returning > 0
    site_down = sites.of(panel.groups, "outage")
    if silent.any():
        gone = silence & (ended | dormant)[:, None]
        taken_as_given = absent & (settings.absent == "zero")
        mark(site_down & ~(holidays | closed[:, :origin] | gone | taken_as_given), Change.MISSING)
        closed |= weekly_closures(demand, timeline, periods) & ~signed[:, None]
        mark(closed[:, :origin] & silent & ~gone, Change.CLOSED)
        if settings.absent == "missing":
            mark(absent & ~gone, Change.MISSING)
        trading = np.where(holidays & silent | gone, np.nan, demand)
        highest = np.where((absent & silent).any(axis=1), _ABSENT_CHANCE, _RECORDED_CHANCE)
        own = outages(trading, _units(demand, integer), highest, False) * ~(holidays | gone)
        if settings.absent == "auto":
            mark(absent & (own > 0), Change.MISSING)
        if settings.cleans:
            # So many zeros would widen the lower dispersion until it hid them.
            mark(silent & ~absent & (own >= _LEAST_ZEROS_IN_OUTAGE) & ~signed[:, None], Change.OUTLIER)
        down = silent & (changes != Change.CLOSED) & ((changes != Change.NONE) | (own > 0)) & ~signed[:, None]
        yearly = yearly_closures(sales, down & (settings.absent != "missing"), site_down, timeline, periods)
        yearly[dormant, origin:] = False
        shut = yearly[:, :origin] & silent & ~gone
        changes[shut], demand[shut] = Change.CLOSED, np.nan
        closed |= yearly
    changes[~started] = Change.NONE

    actual = np.where(absent & ~np.isnan(demand), 0, sales)
    actual[unscored] = np.nan
    zeros = mean(np.where(np.isnan(demand), np.nan, demand == 0).astype(np.float32)[:, -timeline.span(365, 24) :])
    silence &= changes != Change.CLOSED
    outage = (silence & (changes != Change.NONE)).sum(axis=1) * ~(ended | dormant)
    of_product, of_place = ((down & silence).sum(axis=1) for down in sites.outages_by_kind(panel.groups))
    dropped = of_product > of_place
    surviving = survival(outage * (settings.absent != "missing"), np.where(dropped, longest // 2, longest))
    traits = Traits(
        intermittent=(zeros >= _INTERMITTENT_ZERO_SHARE) & ~signed,
        integer=integer,
        signed=signed,
        silence=silence.sum(axis=1),
        in_outage=outage > 0,
        survival=np.where(dormant, returning, surviving),
        ended=ended,
        dormant=dormant,
        closing_times=closed[:, origin:].copy(),
        reopens=~(closed[:, :origin] & silent & panel.opened[:, :origin])[:, -timeline.span(365) :].any(axis=1),
    )
    return Gaps(demand=demand, changes=changes, actual=actual, traits=traits)


def _freaks(demand: np.ndarray) -> np.ndarray:
    """Values such as a barcode typed as a quantity. They would swamp the effects, also in a slow seller."""
    if demand.shape[1] < _FREAK_RANK:
        return np.zeros(demand.shape, bool)
    sizes = np.nan_to_num(np.abs(demand))
    large = np.partition(sizes, -_FREAK_RANK, axis=1)[:, -_FREAK_RANK, None]
    return (sizes > _FREAK_RATIO * large) & (large > 0)


def _units(demand: np.ndarray, integer: np.ndarray) -> np.ndarray:
    """(series,): the step in which each sells, such as 1 or 12; 0 for amounts. One that never varies is no count."""
    counts = np.where(integer[:, None], np.nan_to_num(demand[:, -100:]), 0).clip(0, 2**30).astype(np.int32)
    steps = np.gcd.reduce(counts, axis=1)
    return np.where(steps < counts.max(axis=1), steps, integer).astype(float)

"""What each recorded, blank and absent period says about demand, as far as is known at an origin."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from shelfcast.core.arrays import mean, ratio, trailing
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.clean.silence import breaks_in_steady_sales
from shelfcast.pipeline.clean.sites import Sites, longest_outage, weekly_closures
from shelfcast.pipeline.job import Job

# Syntetos and Boylan's bound: a sale less often than every 1.32 periods.
_INTERMITTENT_ZERO_SHARE = 0.25
_SIGNED_NEGATIVE_SHARE = 0.2
_LEAST_ZEROS_IN_OUTAGE = 3
_BELIEVED_SHARE = 0.25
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
    """As long silent as an ended series, but it came back from such a silence a year ago."""
    closing_times: np.ndarray
    """(series, horizon): the periods that it is taken to be closed in, since it has been at those times of the week."""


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
    site_closed, site_outage = sites.of(panel.groups)
    closed = site_closed & ~signed[:, None]
    silent = demand == 0
    silence = (trailing(~(np.abs(demand) > 0))[:, None] > np.arange(origin)[::-1]) & silent
    ended = dormant = np.zeros(len(panel), bool)
    if silent.any():
        ended, dormant = _long_silences(demand, silence, timeline)
        gone = silence & (ended | dormant)[:, None]
        taken_as_given = absent & (settings.absent == "zero")
        mark(site_outage & ~(holidays | site_closed[:, :origin] | gone | taken_as_given), Change.MISSING)
        closed = (site_closed | weekly_closures(demand, timeline, origin + settings.horizon)) & ~signed[:, None]
        mark(closed[:, :origin] & silent & ~gone, Change.CLOSED)
        if settings.absent == "missing":
            mark(absent & ~gone, Change.MISSING)
        trading = np.where(holidays & silent, np.nan, demand)
        breaks = breaks_in_steady_sales(trading, absent, integer, longest_outage(timeline)) * ~(holidays | gone)
        if settings.absent == "auto":
            mark(absent & (breaks > 0), Change.MISSING)
        if settings.cleans:
            # So many zeros would widen the lower dispersion until it hid them.
            mark(silent & ~absent & (breaks >= _LEAST_ZEROS_IN_OUTAGE) & ~signed[:, None], Change.OUTLIER)
    changes[~started] = Change.NONE

    actual = np.where(absent & ~np.isnan(demand), 0, sales)
    actual[unscored] = np.nan
    zeros = mean(np.where(np.isnan(demand), np.nan, demand == 0).astype(np.float32)[:, -timeline.span(365, 24) :])
    silence &= changes != Change.CLOSED
    outage = (silence & (changes != Change.NONE)).sum(axis=1) * ~(ended | dormant)
    # An outage is believed at first, and ever less as it nears the length at which a series has ended.
    survival = ((1 - outage / (longest_outage(timeline) + 1)) / (1 - _BELIEVED_SHARE)).clip(0.02, 1)
    if settings.absent == "missing":
        survival[:] = 1
    traits = Traits(
        intermittent=(zeros >= _INTERMITTENT_ZERO_SHARE) & ~signed,
        integer=integer,
        signed=signed,
        silence=silence.sum(axis=1),
        in_outage=outage > 0,
        survival=survival,
        ended=ended,
        dormant=dormant,
        closing_times=closed[:, origin:].copy(),
    )
    return Gaps(demand=demand, changes=changes, actual=actual, traits=traits)


def _freaks(demand: np.ndarray) -> np.ndarray:
    """Values such as a barcode typed as a quantity. They would swamp the effects, also in a slow seller."""
    if demand.shape[1] < _FREAK_RANK:
        return np.zeros(demand.shape, bool)
    sizes = np.nan_to_num(np.abs(demand))
    large = np.partition(sizes, -_FREAK_RANK, axis=1)[:, -_FREAK_RANK, None]
    return (sizes > _FREAK_RATIO * large) & (large > 0)


def _long_silences(demand: np.ndarray, silence: np.ndarray, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """(ended, dormant) among series that have been silent for longer than their rate or an outage explains."""
    origin = demand.shape[1]
    year = round(timeline.per_year)
    ended, dormant = np.zeros((2, len(demand)), bool)
    lengths = silence.sum(axis=1)
    for row in np.flatnonzero(lengths > longest_outage(timeline)):
        sold = np.flatnonzero(np.abs(demand[row]) > 0)
        length = lengths[row]
        if not len(sold):
            continue
        pauses = np.diff(sold) - 1
        # Last year's like of this silence, in the middle half of which it must not have sold either.
        began = sold[-1] - year
        then = (sold > began + length / 4) & (sold < began + 3 * length / 4)
        if length < year and sold[0] < began + length / 4 and not then.any() and len(sold) > 2 * origin / year + 2:
            dormant[row] = length > 10 * np.median(pauses)
        rate = ratio(len(sold) - 1, sold[-1] - sold[0], empty=1 / longest_outage(timeline))
        ended[row] = not dormant[row] and length * rate > 7 and length > 1.5 * pauses.max(initial=0)
    return ended, dormant

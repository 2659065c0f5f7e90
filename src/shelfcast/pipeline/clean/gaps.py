"""What each recorded, blank and absent period says about demand, as far as is known at an origin."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from shelfcast.config.settings import Settings
from shelfcast.core.arrays import ratio, trailing_run
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.clean import tuning
from shelfcast.pipeline.clean.closures import weekly_closures, yearly_closures
from shelfcast.pipeline.clean.endings import long_silences, survival
from shelfcast.pipeline.clean.outages import outages
from shelfcast.pipeline.clean.sites import Sites
from shelfcast.pipeline.job import Job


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
    """What kind of series each is, and how it stands at the origin. The arrays are (series,) unless stated."""

    intermittent: np.ndarray
    integer: np.ndarray
    """Sold in whole units."""
    signed: np.ndarray
    """Often negative, so that zero is neither a floor nor a silence."""
    silence: np.ndarray
    """The periods since the last sale, without those in which it was closed."""
    in_outage: np.ndarray
    """That silence is taken for an outage."""
    survival: np.ndarray
    """The chance that it will sell again."""
    ended: np.ndarray
    dormant: np.ndarray
    """Silent for as long as an ended series, but taken to be out of season."""
    closing_times: np.ndarray
    """(series, horizon): the weekly and yearly closures that the history shows, carried forward."""
    reopens: np.ndarray
    """Whether a plan can open those. It cannot if they were stated to be open before, and still sold nothing."""

    def closed(self, opened: np.ndarray) -> np.ndarray:
        """The closing times, less those that a plan has `opened`."""
        return self.closing_times & ~(opened & self.reopens[:, None])


@dataclass(frozen=True, eq=False)
class Gaps:
    demand: np.ndarray
    """(series, history) float32: NaN before the first sale, and in every period with a `Change`."""
    changes: np.ndarray
    """(series, history) of `Change`."""
    actual: np.ndarray
    """(series, history) float64: what forecasts are scored against. NaN where they are not."""
    yearly_closures: np.ndarray
    """(series, horizon): those of its closing times that keep to the year."""
    traits: Traits


@dataclass(frozen=True, eq=False)
class _Record:
    """What the input says, before any silence is judged. (series, history) unless stated."""

    demand: np.ndarray
    """Absent rows are 0. NaN before the first sale, and where the input itself rules a period out."""
    started: np.ndarray
    """From the first sale on."""
    freaks: np.ndarray
    silent: np.ndarray
    """Demand is zero."""
    absent: np.ndarray
    """The input has no row."""
    days_off: np.ndarray
    """Silence on these days is demand, which the effects should learn."""
    integer: np.ndarray
    signed: np.ndarray
    """(series,) each, as in `Traits`."""

    def without(self, periods: np.ndarray) -> np.ndarray:
        return np.where(periods, np.float32(np.nan), self.demand)


def find_gaps(panel: Panel, sites: Sites, job: Job) -> Gaps:
    """Classify each period up to the origin of `sites`.

    Each test sees only what the tests before it leave unexplained.
    """
    settings, timeline, origin = job.settings, job.timeline, sites.origin
    sales, stated = panel.sales[:, :origin], _stated(panel, timeline, origin)
    record = _record(panel, stated, job)
    silent, unsigned = record.silent, ~record.signed[:, None]
    site_closed = sites.of(panel.groups, "closed") & unsigned
    of_product, of_place = sites.outages_by_kind(panel.groups)

    # The silence up to the origin: has the series ended, or is it out of season?
    silence = trailing_run(~(np.abs(record.demand) > 0)) & silent
    site_gone = sites.of(panel.groups, "gone")[:, 0] & silence.any(axis=1) & ~record.signed
    ended, returning = long_silences(record.demand, silence.sum(axis=1), site_gone, timeline)
    dormant = returning > 0
    gone = silence & (ended | dormant)[:, None]

    # The other zeros: outages of the site, weekly closures, outages of the series alone, yearly closures.
    site_down = _down_with_site(record, of_product | of_place, gone | site_closed[:, :origin], settings)
    weekly = site_closed | weekly_closures(record.without(site_down), timeline, site_closed.shape[1]) & unsigned
    closed_weekly = weekly[:, :origin] & silent & ~gone & ~site_down
    missing, zeroed, down_alone = _down_alone(record, site_down | closed_weekly, gone, settings)
    down = silent & (site_down | down_alone) & unsigned & (settings.absent != "missing")
    yearly = yearly_closures(sales, down, of_product | of_place, timeline, site_closed.shape[1])
    closed_yearly = yearly[:, :origin] & silent & ~gone

    changes = _first_that_holds(
        (~record.started, Change.NONE),
        (stated != Change.NONE, stated),
        (record.freaks, Change.OUTLIER),
        (closed_yearly, Change.CLOSED),
        (site_down, Change.MISSING),
        (closed_weekly, Change.CLOSED),
        (missing, Change.MISSING),
        (zeroed, Change.OUTLIER),
    )
    demand = record.without(changes != Change.NONE)

    actual = np.where(record.absent & ~np.isnan(demand), 0, sales)
    actual[stated != Change.NONE] = np.nan
    if panel.succession:
        actual[panel.succession.borrowed[:, :origin] > 0] = np.nan

    # An outage that is still going on may turn out to be the end.
    silence &= changes != Change.CLOSED
    outage = (silence & ~gone & (changes != Change.NONE)).sum(axis=1)
    dropped = (of_product & silence).sum(axis=1) > (of_place & silence).sum(axis=1)
    surviving = survival(outage * (settings.absent != "missing"), dropped, timeline)
    closed = weekly | yearly
    shut_though_open = closed[:, :origin] & silent & panel.opened[:, :origin]
    traits = Traits(
        intermittent=_is_slow(demand, timeline) & ~record.signed,
        integer=record.integer,
        signed=record.signed,
        silence=silence.sum(axis=1),
        in_outage=outage > 0,
        survival=np.where(dormant, returning, surviving),
        ended=ended,
        dormant=dormant,
        closing_times=closed[:, origin:].copy(),
        reopens=~shut_though_open[:, -timeline.span(365) :].any(axis=1),
    )
    return Gaps(demand=demand, changes=changes, actual=actual, yearly_closures=yearly[:, origin:], traits=traits)


def _stated(panel: Panel, timeline: Timeline, origin: int) -> np.ndarray:
    """(series, history) of `Change`: the periods that the input itself rules out."""
    return _first_that_holds(
        (np.isin(np.arange(origin), list(timeline.partial)), Change.PARTIAL),
        (panel.closed[:, :origin], Change.CLOSED),
        (panel.sold_out[:, :origin], Change.STOCK_OUT),
        (panel.blank[:, :origin], Change.MISSING),
    )


def _first_that_holds(*states: tuple[np.ndarray, Change | np.ndarray]) -> np.ndarray:
    """Each period's `Change`, from (mask, change) pairs in order of precedence."""
    return np.select([where for where, _ in states], [np.asarray(change, np.int8) for _, change in states])


def _record(panel: Panel, stated: np.ndarray, job: Job) -> _Record:
    settings, origin = job.settings, stated.shape[1]
    sales = panel.sales[:, :origin]
    demand = np.where(np.isnan(sales), 0, sales).astype(np.float32)
    started = np.logical_or.accumulate(demand != 0, axis=1)
    integer = (demand == np.rint(demand)).all(axis=1)
    negatives = (demand < 0).sum(axis=1)
    signed = (negatives > tuning.SIGNED_NEGATIVE_SHARE * started.sum(axis=1)) & (negatives >= tuning.LEAST_RUN)
    demand[(stated != Change.NONE) | ~started] = np.nan
    freaks = _freaks(demand) if settings.cleans else np.zeros(demand.shape, bool)
    demand[freaks] = np.nan
    return _Record(
        demand=demand,
        started=started,
        freaks=freaks,
        silent=demand == 0,
        absent=np.isnan(sales) & ~panel.blank[:, :origin],
        days_off=job.calendar.days_off(panel.groups, origin) & (settings.effects and job.timeline.days <= 1),
        integer=integer,
        signed=signed,
    )


def _down_with_site(record: _Record, site_down: np.ndarray, explained: np.ndarray, settings: Settings) -> np.ndarray:
    """A site's outage holds for all its series, also for one with a stray sale in it."""
    taken_as_given = record.absent & (settings.absent == "zero")
    return site_down & ~(explained | record.days_off | taken_as_given)


def _down_alone(
    record: _Record, explained: np.ndarray, gone: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The absent rows that are missing, the recorded zeros that are outliers, and all of a series' own outages."""
    absent, silent = record.absent & record.silent, record.silent
    told = absent & ~gone & (settings.absent == "missing")
    trading = record.without(explained | told | gone | record.days_off & silent)
    highest = np.where(absent.any(axis=1), tuning.ABSENT_CHANCE, tuning.RECORDED_CHANCE)
    lengths = outages(trading, _units(trading, record.integer), highest, False)
    down = (lengths > 0) & silent & ~(explained | gone | record.days_off)
    # A run of zeros would widen the outlier test's lower limit until it passed them, so they are marked here.
    zeroed = down & ~absent & (lengths >= tuning.LEAST_RUN) & ~record.signed[:, None] & settings.cleans
    return told | down & absent & (settings.absent == "auto"), zeroed, down


def _is_slow(demand: np.ndarray, timeline: Timeline) -> np.ndarray:
    lately = demand[:, -timeline.span(365, tuning.LEAST_SLOW_PERIODS) :]
    zeros, known = (np.count_nonzero(mask, axis=1).astype(np.float32) for mask in (lately == 0, ~np.isnan(lately)))
    return ratio(zeros, known) >= tuning.SLOW_ZERO_SHARE


def _freaks(demand: np.ndarray) -> np.ndarray:
    """Values such as a barcode typed as a quantity. They would swamp the effects, also in a slow seller."""
    rank = tuning.ACCIDENTS + 1
    if demand.shape[1] < rank:
        return np.zeros(demand.shape, bool)
    sizes = np.fmax(np.abs(demand), 0)
    large = np.partition(sizes, -rank, axis=1)[:, -rank, None]
    return (sizes > tuning.FREAK_RATIO * large) & (large > 0)


def _units(demand: np.ndarray, integer: np.ndarray) -> np.ndarray:
    """(series,): the step in which each sells, such as 1 or 12; 0 for amounts. A constant series has a step of 1."""
    counts = (
        np.where(integer[:, None], np.nan_to_num(demand[:, -tuning.UNIT_PERIODS :]), 0).clip(0, 2**30).astype(np.int32)
    )
    steps = np.gcd.reduce(counts, axis=1)
    return np.where(steps < counts.max(axis=1), steps, integer).astype(float)

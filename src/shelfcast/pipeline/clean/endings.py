"""What a series' silence at the origin says: it is selling slowly, down, out of season, or has ended."""

import numpy as np
import pandas as pd

from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.clean import tuning


def longest_outage(timeline: Timeline) -> int:
    """A silence that has lasted longer is no longer taken for a fault."""
    return timeline.span(tuning.LONGEST_OUTAGE_DAYS, least=tuning.LEAST_OUTAGE_PERIODS)


def survival(outage: np.ndarray, dropped: np.ndarray, timeline: Timeline) -> np.ndarray:
    """The chance of selling again after an `outage` of this many periods. It falls faster for a `dropped` product."""
    longest = longest_outage(timeline) // np.where(dropped, tuning.DROPPED_PACE, 1)
    return ((1 - outage / (longest + 1)) / (1 - tuning.BELIEVED_SHARE)).clip(tuning.LEAST_SURVIVAL, 1)


def _has_ended(sold: np.ndarray, silence: int, timeline: Timeline) -> bool:
    """Whether the series' rate of sale cannot explain the silence. `sold` has the periods with a sale.

    The rate is estimated from few sales, so the chance of the silence has a Pareto tail and not an exponential one.
    """
    surprise = len(sold) * np.log1p(silence / (sold[-1] - sold[0] + longest_outage(timeline)))
    longest_pause = (np.diff(sold) - 1).max(initial=0)
    return bool(surprise > tuning.ODDS_OF_GOING_ON and silence > tuning.PAUSE_MARGIN * longest_pause)


def _return_chance(sold: np.ndarray, silence: int, timeline: Timeline) -> float:
    """The chance that a silent series is only out of season, and will sell as it did a year before."""
    year = round(timeline.per_year)
    if silence >= year or len(sold) < 2 or silence <= tuning.OFF_SEASON_PAUSES * np.median(np.diff(sold) - 1):
        return 0
    # It is out of season if it sold nothing in the middle half of the same stretch last year.
    began, slack = sold[-1] - year, tuning.OFF_SEASON_SLACK * silence
    if sold[0] < began + slack:
        then = (sold > began + slack) & (sold < began + silence - slack)
        return float(not then.any())
    first, after = timeline.starts[sold[0]], timeline.starts[sold[-1] + 1]
    christmas = pd.Timestamp(first.year, 12, 24)
    brief = (after - first).days <= tuning.LONGEST_CHRISTMAS_DAYS
    if brief and abs((after - christmas).days) <= tuning.DAYS_FROM_CHRISTMAS:
        return tuning.RETURN_CHANCE
    return 0


def long_silences(
    demand: np.ndarray, silence: np.ndarray, site_gone: np.ndarray, timeline: Timeline
) -> tuple[np.ndarray, np.ndarray]:
    """(series,) each: whether it has ended, and the chance that it is out of season and will be back."""
    ended, returning = np.zeros(len(demand), bool), np.zeros(len(demand))
    for row in np.flatnonzero((silence > longest_outage(timeline)) | site_gone):
        if len(sold := np.flatnonzero(np.abs(demand[row]) > 0)):
            returning[row] = _return_chance(sold, silence[row], timeline)
            ended[row] = not returning[row] and (site_gone[row] or _has_ended(sold, silence[row], timeline))
    return ended, returning

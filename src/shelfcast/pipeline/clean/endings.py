"""What a series' silence at the origin says: it is selling slowly, down, out of season, or has ended."""

import numpy as np
import pandas as pd

from shelfcast.core.timeline import Timeline

# The log odds against any one sale being a series' last.
_ODDS_OF_GOING_ON = 7.0
# An outage is believed in full for this share of the longest one.
_BELIEVED_SHARE = 0.25
# A series that has sold in one Christmas season alone may or may not do so again.
_LONGEST_CHRISTMAS_DAYS, _RETURN_CHANCE = 92, 0.5


def longest_outage(timeline: Timeline) -> int:
    """A silence that has lasted longer is no longer taken for a fault."""
    return timeline.span(56, least=4)


def survival(outage: np.ndarray, dropped: np.ndarray, timeline: Timeline) -> np.ndarray:
    """The chance of selling again after so many periods of an outage. It falls faster for a `dropped` product."""
    longest = longest_outage(timeline) // np.where(dropped, 2, 1)
    return ((1 - outage / (longest + 1)) / (1 - _BELIEVED_SHARE)).clip(0.02, 1)


def _has_ended(sold: np.ndarray, silence: int, timeline: Timeline) -> bool:
    """Sales come at a rate that is known only from their number, and may be as low as one in the longest outage."""
    surprise = len(sold) * np.log1p(silence / (sold[-1] - sold[0] + longest_outage(timeline)))
    return bool(surprise > _ODDS_OF_GOING_ON and silence > 1.5 * (np.diff(sold) - 1).max(initial=0))


def _return_chance(sold: np.ndarray, silence: int, timeline: Timeline) -> float:
    """That it is only out of season, and will sell as it did a year before."""
    year = round(timeline.per_year)
    if silence >= year or len(sold) < 2 or silence <= 10 * np.median(np.diff(sold) - 1):
        return 0
    # Last year's like of this silence, in the middle half of which it must not have sold either.
    began = sold[-1] - year
    if sold[0] < began + silence / 4:
        then = (sold > began + silence / 4) & (sold < began + 3 * silence / 4)
        return float(not then.any())
    first, after = timeline.starts[sold[0]], timeline.starts[sold[-1] + 1]
    christmas = pd.Timestamp(first.year, 12, 24)
    if (after - first).days <= _LONGEST_CHRISTMAS_DAYS and abs((after - christmas).days) <= 14:
        return _RETURN_CHANCE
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

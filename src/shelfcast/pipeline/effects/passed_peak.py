"""A peak that the chain has just had for the first time, such as the Christmas at the end of a calendar year.

The yearly shape takes out of the history only what other years have had. Left in, the peak would be the level that the
models go on from.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.effects import backfit, tuning
from shelfcast.pipeline.effects.recurring import SOURCE as OCCASIONS
from shelfcast.pipeline.effects.regression import Regression
from shelfcast.pipeline.effects.terms import Factor, shared_factor
from shelfcast.pipeline.effects.yearly import in_months, log_shape


def _robust_shape(sold: np.ndarray, due: np.ndarray, timeline: Timeline) -> np.ndarray:
    """(periods,): the chain's log sales over those `due`, such that a mistyped figure or a bulk order is no peak.

    Each period's largest series is left out. A lone series has no others to bear it out, so its rise must last.
    """
    alone = len(sold) == 1
    counted = (np.arange(len(sold))[:, None] != sold.argmax(axis=0)) | alone
    width = 2 * timeline.span(tuning.SHARP_DAYS, int(alone)) + 1
    sold, due = (width * (values * counted).sum(axis=0)[None] for values in (sold, due))
    shape = pd.Series(np.pad(log_shape(sold, due, tuning.CHAIN_VARIANCE, 0)[0], 1, mode="edge"))
    return shape.rolling(width, center=True, min_periods=1).median().to_numpy()[1:-1]


def _heights(steps: np.ndarray) -> np.ndarray:
    """The whole `steps` of those rises that have come down again, and stand a step above any that recur."""
    raised = steps > 0.5
    rises = np.cumsum(np.diff(raised, prepend=False) & raised) * raised
    tops = np.zeros(len(steps))
    np.maximum.at(tops, rises[raised], steps[raised])
    passed = tops >= np.sort(tops)[-tuning.RECURRING_RISES] + 1
    # A rise that lasts until the origin may be a new level.
    passed[rises[-1]] = False
    return np.floor(steps).clip(0, tuning.PEAK_STEPS) * passed[rises]


def find_passed_peak(sample: Regression, timeline: Timeline) -> np.ndarray | None:
    """(history,) int16: -1 outside the peak. Within it, 0 is one step above the recent median, 1 is two, and so on."""
    year, first = timeline.per_year, sample.sales.shape[1] - timeline.span(tuning.PEAK_DAYS)
    if in_months(year) or not timeline.span(tuning.BEFORE_PEAK_DAYS) <= first < year:
        return None
    exposure = sample.exposure()
    # The noise is that of the earlier periods, or the series that peaked would count the least.
    before = (np.ascontiguousarray(one[:, :first]) for one in (sample.winsorised, sample.level(exposure) * exposure))
    weight = 1 / (backfit.dispersion(*before)[:, None] + tuning.STRAYING).astype(np.float32)
    shape = _robust_shape(sample.sales[:, first:] * weight, exposure[:, first:] * weight, timeline)
    heights = _heights((shape - np.median(shape)) / tuning.PEAK_STEP)
    heights[round(year) - first :] = 0
    return np.pad(heights, (first, 0)).astype(np.int16) - 1 if heights.any() else None


def passed_peak_terms(heights: np.ndarray | None, series: int, periods: int) -> list[Factor]:
    """Each series has its own share in the peak."""
    if heights is None:
        return []
    codes = np.pad(heights, (0, periods - len(heights)), constant_values=-1)
    return [replace(shared_factor("passed peak", OCCASIONS, codes, tuning.PEAK_STEPS, series), explains=True)]

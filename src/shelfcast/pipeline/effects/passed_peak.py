"""A peak that the chain has just had for the first time, such as the Christmas at the end of a calendar year.

The yearly shape repeats it a year ahead, but takes out of the history only what other years have had. Left in, the peak
would be the level that the models go on from.
"""

from dataclasses import replace

import numpy as np

from shelfcast.core.arrays import trailing_run
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.effects import backfit, tuning
from shelfcast.pipeline.effects.recurring import SOURCE as OCCASIONS
from shelfcast.pipeline.effects.regression import Regression
from shelfcast.pipeline.effects.terms import Factor, shared_factor
from shelfcast.pipeline.effects.yearly import in_months, log_shape


def find_passed_peak(sample: Regression, timeline: Timeline) -> np.ndarray | None:
    """(history,) int16: how many steps each period of the peak lies above the recent median, from 0. Elsewhere -1."""
    history, year = sample.sales.shape[1], timeline.per_year
    first = history - timeline.memory
    if in_months(year) or not 0 <= first < year:
        return None
    exposure = sample.exposure()
    # The noise is that of the earlier periods, or the series that peaked would count the least.
    before = (np.ascontiguousarray(one[:, :first]) for one in (sample.winsorised, sample.level(exposure) * exposure))
    weight = 1 / (backfit.dispersion(*before)[:, None] + tuning.STRAYING).astype(np.float32)
    sold, due = ((values[:, first:] * weight).sum(axis=0)[None] for values in (sample.sales, exposure))
    shape = log_shape(sold, due, tuning.CHAIN_VARIANCE, timeline.span(tuning.SHARP_DAYS, 0))
    heights = ((shape - np.median(shape)) // tuning.PEAK_STEP).clip(0, tuning.PEAK_STEPS)
    # A rise that lasts until the origin may be a new level.
    heights[trailing_run(heights > 0)] = 0
    heights[:, round(year) - first :] = 0
    return np.pad(heights[0], (first, 0)).astype(np.int16) - 1 if heights.any() else None


def passed_peak_terms(heights: np.ndarray | None, series: int, periods: int) -> list[Factor]:
    """Each series has its own share in the peak."""
    if heights is None:
        return []
    codes = np.pad(heights, (0, periods - len(heights)), constant_values=-1)
    return [replace(shared_factor("passed peak", OCCASIONS, codes, tuning.PEAK_STEPS, series), explains=True)]

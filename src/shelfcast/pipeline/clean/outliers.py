"""Two stages of outlier tests, on what is left of each series after its effects and season.

Spikes are tested on the sales' own scale. Dips are tested on a ratio scale, because in noisy sales the median less a
few dispersions is below zero, and an outage would never be caught.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pywt
from scipy.special import exprel, ndtr

from shelfcast.core.arrays import bridge, mean, median, ratio, trailing_run, window_sums
from shelfcast.pipeline.clean import tuning
from shelfcast.pipeline.clean.gaps import Gaps
from shelfcast.pipeline.effects.estimate import EffectsFit
from shelfcast.pipeline.job import Job

Limits = Callable[[], np.ndarray]


@dataclass(frozen=True, eq=False)
class Outliers:
    found: np.ndarray
    """(series, history)"""
    usual_part: np.ndarray
    """(series, history), in sales: each outlier's excess over normal, capped at the size that recurs in the series."""
    share: np.ndarray
    """(series,): those parts as a share of the cleaned sales, which the forecast adds back."""
    limits: Sequence[Limits] = ()
    """For each stage, a function that gives its lower and upper limits: (2, tested series, history)."""


def _squares(distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squares of the positive distances, and where those are."""
    return np.fmax(distance, 0) ** 2, (distance > 0).astype(np.float32)


def _dispersion(distance: np.ndarray) -> np.ndarray:
    """(series, 1): the root mean square of the positive distances."""
    squares, counted = _squares(distance)
    return np.maximum(np.sqrt(ratio(squares.sum(axis=1), counted.sum(axis=1))), tuning.RESOLUTION)[:, None]


def _local_dispersion(distance: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The same over each period's neighbours. Where it has too few, or is not `inside`, over the whole series."""
    squares, counted = _squares(distance)
    count = window_sums(counted, tuning.DISPERSION_VALUES) - counted
    local = np.sqrt(ratio(np.maximum(window_sums(squares, tuning.DISPERSION_VALUES) - squares, 0), count))
    return np.where(
        inside & (count >= tuning.DISPERSION_VALUES // 2), np.maximum(local, tuning.RESOLUTION), _dispersion(distance)
    )


def denoise(values: np.ndarray, wavelet: str) -> np.ndarray:
    """Drop the fine wavelet details, which are where a spike would hide, and keep the rest. There must be no NaN."""
    levels = min(tuning.FINE_LEVELS, pywt.dwt_max_level(values.shape[1], wavelet))
    coarse, *details = pywt.wavedec(values, wavelet, level=levels, axis=1)
    return pywt.waverec([coarse, *map(np.zeros_like, details)], wavelet, axis=1)[:, : values.shape[1]]


def _phase_means(values: np.ndarray, wanted: np.ndarray, season: int) -> np.ndarray:
    """For each wanted period, the mean of its phase in the seasons on either side; else the median, 1."""
    rows, periods = np.nonzero(wanted)
    nearby = periods[:, None] + season * np.arange(-tuning.STAND_IN_SEASONS, tuning.STAND_IN_SEASONS + 1)
    found = values[rows[:, None], nearby.clip(0, values.shape[1] - 1)]
    usable = (nearby >= 0) & (nearby < values.shape[1]) & ~np.isnan(found)
    return ratio(np.where(usable, found, 0).sum(axis=1), usable.sum(axis=1), empty=1)


def find_outliers(gaps: Gaps, effects: EffectsFit, job: Job) -> Outliers:
    """Test steady sellers in two stages, and slow sellers for bulk sales. Periods with a strong effect are spared."""
    traits = gaps.traits
    if not job.settings.cleans:
        none = np.zeros(gaps.demand.shape, np.float32)
        return Outliers(found=none > 0, usual_part=none, share=np.zeros(len(none)))
    pattern = effects.past.pattern
    remainder = effects.remove(gaps.demand, pattern)
    tested = ~(traits.signed | traits.ended) & ((~np.isnan(remainder)).sum(axis=1) >= tuning.DISPERSION_VALUES)
    normal = remainder.copy()
    if len(rows := np.flatnonzero(tested & traits.intermittent)):
        bulk = _bulk_sales(gaps.demand[rows]) & ~effects.explained[rows]
        normal[rows] = np.where(bulk, mean(np.where(bulk, np.nan, remainder[rows]))[:, None], remainder[rows])
    limits: Sequence[Limits] = ()
    centre = median(remainder)
    if len(rows := np.flatnonzero(tested & ~traits.intermittent & (centre > 0))):
        scale = centre[rows, None]
        out, cleaned, limits = _two_stages(
            remainder[rows] / scale, scale, traits.integer[rows], effects.explained[rows], job
        )
        series, periods = np.nonzero(out)
        normal[rows[series], periods] = cleaned[series, periods] * scale[series, 0]
        # The ratio scale makes too much of a zero among small counts.
        rows = rows[traits.integer[rows] & (out & (gaps.demand[rows] == 0)).any(axis=1)]
        likely = _chance_of_zeros(gaps.demand[rows] == 0, normal[rows], pattern[rows]) > ndtr(-job.settings.k_low)
        normal[rows] = np.where(likely, remainder[rows], normal[rows])

    excess = np.nan_to_num(remainder - normal)
    rows = np.flatnonzero(excess.any(axis=1))
    usual = np.zeros_like(excess)
    usual[rows] = _usual_part(excess[rows])
    share = ratio(usual.sum(axis=1, dtype=float), np.nansum(normal, axis=1))
    return Outliers(found=excess != 0, usual_part=usual * pattern, share=share, limits=limits)


def _chance_of_zeros(zero: np.ndarray, normal: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """The chance of each `zero` and the zeros next to it, given the `normal` counts around them. Elsewhere 0.

    By their variance over their mean, the counts are binomial (a standing order), Poisson or negative binomial.
    """
    known, counts = (~np.isnan(normal)).astype(np.float32), np.fmax(normal, 0).astype(np.float32)
    level = ratio(window_sums(counts, tuning.DISPERSION_VALUES), window_sums(known, tuning.DISPERSION_VALUES))
    dispersion = ratio(((counts - level) ** 2 * known).sum(axis=1), counts.sum(axis=1)).clip(1e-6)[:, None]
    missed = window_sums((zero * level * pattern).astype(np.float32), 1)
    return zero * np.exp(-missed / exprel(np.log(dispersion)))


def _bulk_sales(sales: np.ndarray) -> np.ndarray:
    """A slow seller's sales whose size an exponential tail cannot explain, by the other sales or by those nearby."""
    sizes, sold = np.fmax(sales, 0), (sales > 0).astype(np.float32)
    count = sold.sum(axis=1, keepdims=True)
    others = ratio(sizes.sum(axis=1, keepdims=True) - sizes, count - sold)
    nearby = ratio(
        window_sums(sizes, tuning.DISPERSION_VALUES) - sizes, window_sums(sold, tuning.DISPERSION_VALUES) - sold
    )
    # With the mean size known from n others, the chance of one so large is (1 + size / (n * mean)) ** -n.
    surprise = (count - 1) * np.log1p(ratio(sizes, (count - 1) * np.maximum(others, nearby)))
    return surprise > np.log(np.maximum(count, 1) / tuning.FALSE_BULK_SALES)


def _two_stages(
    x: np.ndarray, centre: np.ndarray, integer: np.ndarray, explained: np.ndarray, job: Job
) -> tuple[np.ndarray, np.ndarray, list[Limits]]:
    """Test `x`, the sales over their median `centre`: first against that median, then against a wavelet smooth.

    Gives the outliers, `x` with those replaced, and each stage's limits.
    """
    settings, season = job.settings, job.timeline.season
    known = ~np.isnan(x)
    periods = np.arange(x.shape[1])
    # One unit more keeps a zero among small counts from being infinitely far down.
    offset = np.maximum(integer[:, None] / centre, tuning.RESOLUTION).astype(np.float32)

    def logged(values: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(values, 0) + offset)

    def run_to_origin(mask: np.ndarray, least: int) -> np.ndarray:
        run = trailing_run(mask | ~known) & mask
        return run & (run.sum(axis=1) >= least)[:, None]

    def limit(normal: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        low = np.exp(logged(normal) - settings.k_low * lower) - offset
        high = normal + settings.k_high * upper
        return np.broadcast_to(np.array([low.clip(0), high]) * centre, (2, *x.shape))

    above = x - 1
    below = logged(np.ones_like(offset)) - logged(x)
    upper, lower = _dispersion(above), _dispersion(below)
    # A run that reaches the origin is a change of level. A fall must last longer to count, since it may be an outage.
    rise = run_to_origin(above > upper, tuning.LEAST_RUN)
    fall = run_to_origin(below > lower, max(min(season, 7), tuning.LEAST_RUN))
    # A low run from the first sale on is a launch.
    launch = np.logical_and.accumulate((below > lower) | ~known, axis=1)
    spared = explained | rise | fall | launch
    out = ((above > settings.k_high * upper) | (below > settings.k_low * lower)) & ~spared
    cleaned = np.where(out, np.nan, x)
    cleaned[out] = _phase_means(cleaned, out, season)
    limits: list[Limits] = [partial(limit, np.ones_like(offset), lower, upper)]

    if settings.clean == "two-stage":
        smooth = denoise(bridge(cleaned, True), settings.wavelet)
        above = np.where(out, np.nan, x - smooth)
        below = np.where(out, np.nan, logged(smooth) - logged(x))
        inside = (periods >= known.argmax(axis=1)[:, None] + tuning.DISPERSION_VALUES) & (
            periods < len(periods) - tuning.DISPERSION_VALUES
        )
        upper, lower = _local_dispersion(above, inside), _local_dispersion(below, inside)
        also = ((above > settings.k_high * upper) | (below > settings.k_low * lower)) & ~spared
        cleaned[also] = smooth[also]
        out |= also
        limits.append(partial(limit, smooth, lower, upper))

    return out, cleaned, limits


def _usual_part(excess: np.ndarray) -> np.ndarray:
    """Each excess, capped at that of the fourth largest episode on its side.

    Only the largest three may be accidents.
    """
    usual = np.zeros_like(excess)
    for sign in (1, -1):
        sizes = np.maximum(sign * excess, 0)
        onsets = np.where(np.pad(sizes[:, :-1], ((0, 0), (1, 0))) > 0, 0, sizes)
        usual += sign * np.minimum(sizes, np.sort(onsets, axis=1)[:, -tuning.ACCIDENTS - 1 :][:, :1])
    return usual

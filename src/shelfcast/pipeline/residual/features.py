"""What the forest knows about each series and future period. Everything is relative to the series' own size.

The training errors come from a few dozen origins, and all series share each date's surprises. So a feature that tells
dates apart, such as the day of the month or the length of the history, would let the forest learn those by heart.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shelfcast.core.arrays import mean, ratio, recent_mean, window_sums
from shelfcast.pipeline.effects.yearly import SOURCE as YEARLY
from shelfcast.pipeline.forecaster import Outlook, remove

_LEAST_SHAPE = 0.3
_DOUBT_OF_RIVALS, _DOUBT_OF_EFFECTS = 0.7, 0.15


@dataclass(frozen=True, eq=False)
class Features:
    names: tuple[str, ...]
    table: np.ndarray
    """(series, horizon, features) float32"""
    unit: np.ndarray
    """(series, horizon): the sales that an error of 1 stands for. 0 where there is nothing to correct."""
    doubt: np.ndarray
    """(series, horizon), in sales: large where other forecasts disagree, or a strong effect is at work."""


def _last(values: np.ndarray, count: int) -> np.ndarray:
    """The last `count` periods, with NaN for those before the history."""
    return np.pad(values[:, -count:], ((0, 0), (max(count - values.shape[1], 0), 0)), constant_values=np.nan)


def _same_phase(outlook: Outlook, plain: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The mean of each future period's phase over the last few seasons."""
    timeline, now = outlook.job.timeline, outlook.now
    steps = timeline.slots[now : now + outlook.horizon] - timeline.slots[now - 1] - 1
    for season in timeline.seasons:
        for count in (1, 4) if 1 < season < timeline.per_year / 2 else ():
            means = mean(_last(plain, count * season).reshape(len(plain), count, season), empty=np.nan)
            yield f"same phase in the last {count * season}", means[:, steps % season]


def _last_year(outlook: Outlook, pattern: np.ndarray, usual: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The sales of a year before, with this year's drivers and holidays in place of last year's."""
    timeline, now, year = outlook.job.timeline, outlook.now, round(outlook.job.timeline.per_year)
    lately, near, around = timeline.span(28, 3), timeline.span(3, 0), timeline.span(14)
    if year < 4:
        return
    others = ratio(pattern, outlook.effects.by_source[YEARLY]) if YEARLY in outlook.effects.by_source else pattern
    # Column `lately` is a year before the origin.
    sales = _last(remove(outlook.tamed, others, outlook.effects.level), year + lately)
    stretch, then = sales[:, : lately + outlook.horizon + around], lately + np.arange(outlook.horizon) % year
    known = (~np.isnan(stretch)).astype(np.float32)
    sharp, broad = (
        ratio(window_sums(np.nan_to_num(stretch), reach), window_sums(known, reach), np.nan)[:, then] * others[:, now:]
        for reach in (near, around)
    )
    growth = ratio(recent_mean(sales, lately) + 0.2 * usual, mean(sales[:, :lately], empty=np.nan) + 0.2 * usual, 1)
    yield "last year", sharp
    yield "last year, smoothed", broad
    yield "last year with this year's growth", sharp * growth.clip(1 / 3, 3)[:, None]


def features(outlook: Outlook) -> Features:
    timeline, now = outlook.job.timeline, outlook.now
    gaps, effects, ensemble = outlook.gaps, outlook.effects, outlook.ensemble
    pattern = effects.total * effects.season
    plain = remove(outlook.tamed, pattern, effects.level)
    week, year, sizes = timeline.span(7), timeline.span(365, 24), np.abs(plain)
    usual = recent_mean(sizes, year)
    size = (0.8 * recent_mean(sizes, timeline.span(56, 6)) + 0.2 * usual)[:, None]
    unit = size * np.maximum(pattern[:, now:], _LEAST_SHAPE)
    base = ratio(outlook.forecast, unit)
    zeros = 1 - np.sign(np.abs(gaps.demand))
    zero_share = recent_mean(zeros, year)[:, None]

    columns = {
        "periods ahead": np.arange(outlook.horizon),
        "forecast": base,
        "forecast less its mean": base - base.mean(axis=1, keepdims=True),
        "season": effects.season[:, now:],
        "all effects": effects.total[:, now:],
        "noise": ratio(ensemble.noise[:, None], size),
        "periods since a sale": gaps.silence[:, None],
        "sales missed since the last": gaps.silence[:, None] * (1 - zero_share),
        "share of zeros": zero_share,
        "share of zeros lately": recent_mean(zeros, timeline.span(28, 4))[:, None],
    }
    if 1 < timeline.season < timeline.per_year / 2:
        columns["phase"] = timeline.slots[now : now + outlook.horizon] % timeline.season
    columns |= {
        f"effect of {term.source}": effects.by_source[term.source][:, now:] for term in outlook.terms if term.explains
    }

    # Other forecasts, each as its distance from the models'. One that cannot be made has none.
    counts = sorted({1, 3, *(week * weeks for weeks in (1, 2, 4, 8, 13, 26)), year})
    rivals = {f"mean of the last {count}": ratio(recent_mean(plain, count)[:, None], size) for count in counts}
    rivals |= {name: ratio(values, size) for name, values in _same_phase(outlook, plain)}
    rivals |= {name: ratio(values, unit) for name, values in _last_year(outlook, pattern, usual)}
    if len(ensemble.fits) > 1:
        for (name, _), member in zip(ensemble.fits, ensemble.members, strict=True):
            rivals[f"{name} alone"] = ratio(outlook.restore(member), unit)
    distances = {name: np.where(np.isnan(values), 0, values - base) for name, values in rivals.items()}
    columns |= distances
    # The means of the last one and three periods are mostly noise, which the spread has already.
    disagreement = np.mean([distance**2 for distance in list(distances.values())[2:]], axis=0)
    strength = base * np.log(effects.total[:, now:].clip(0.2, 5))
    doubt = unit * np.sqrt(_DOUBT_OF_RIVALS**2 * disagreement + (_DOUBT_OF_EFFECTS * strength) ** 2)

    table = np.empty((len(columns), *base.shape), np.float32)
    for layer, values in zip(table, columns.values(), strict=True):
        layer[:] = values
    return Features(
        tuple(columns), np.moveaxis(table.clip(-1e6, 1e6), 0, -1), np.where(outlook.settled, 0, unit), doubt
    )

"""What the forest knows about each series and future period. Everything is relative to the series' own size."""

from dataclasses import dataclass

import numpy as np

from shelfcast.arrays import mean, ratio, recent_mean
from shelfcast.drivers.terms import Slope
from shelfcast.drivers.yearly import SOURCE as YEARLY
from shelfcast.origin import Outlook, remove


@dataclass(frozen=True, eq=False)
class Features:
    names: tuple[str, ...]
    table: np.ndarray
    """(series, horizon, features) float32"""
    unit: np.ndarray
    """(series, horizon): the sales that an error of 1 stands for."""


def _phase_means(values: np.ndarray, phases: np.ndarray, season: int, seasons: int) -> np.ndarray:
    """(series, horizon): the mean of each future period's phase over the last few seasons; NaN if it has none."""
    now = values.shape[1]
    begin = max(now - season * seasons, 0)
    window = np.full((len(values), season * seasons), np.nan, np.float32)
    window[:, season * seasons - (now - begin) :] = values[:, begin:]
    return mean(window.reshape(len(values), seasons, season), empty=np.nan)[:, (phases[now:] - phases[now - 1] - 1) % season]


def features(outlook: Outlook) -> Features:
    timeline, now, horizon = outlook.job.timeline, outlook.now, outlook.horizon
    gaps, effects, ensemble = outlook.gaps, outlook.effects, outlook.ensemble
    pattern = effects.total * effects.season
    shape = np.maximum(pattern[:, now:], 0.3)
    plain = remove(gaps.demand, pattern, effects.level)
    short, long = timeline.span(7, 1), timeline.span(365, 24)
    recent, usual = recent_mean(np.abs(plain), timeline.span(56, 6)), recent_mean(np.abs(plain), long)
    size = (0.8 * recent + 0.2 * usual)[:, None]
    unit = size * shape
    base = ratio(outlook.forecast, unit)
    level = base.mean(axis=1, keepdims=True)
    known = ~np.isnan(gaps.demand)
    zeros = np.where(known, gaps.demand == 0, np.nan).astype(np.float32)
    phases = timeline.slots[: now + horizon]

    columns = {
        "periods ahead": np.arange(horizon)[None],
        "forecast": base,
        "forecast less its mean": base - level,
        "season": effects.season[:, now:],
        "effects": effects.total[:, now:],
        "effects lately": effects.total[:, max(now - 4 * short, 0) : now].mean(axis=1, keepdims=True),
        "size": np.log1p(size),
        "noise": ratio(ensemble.noise[:, None], size),
        "age": np.minimum(known.sum(axis=1, keepdims=True), long // 2),
        "periods since a sale": gaps.silence[:, None],
        "sales missed since the last": (gaps.silence * (1 - recent_mean(zeros, long)))[:, None],
        "share of zeros": recent_mean(zeros, long)[:, None],
        "share of zeros lately": recent_mean(zeros, timeline.span(28, 4))[:, None],
    }
    for count in sorted({1, 3, short, 2 * short, 4 * short, 8 * short, 13 * short, 26 * short, long}):
        columns[f"mean of the last {count}"] = ratio(recent_mean(plain, count)[:, None], size) - base
    for season in {*timeline.seasons} - {1}:
        for seasons in (1, 4) if season < timeline.per_year / 2 else (1,):
            same = ratio(_phase_means(plain, phases, season, seasons), size)
            columns[f"same phase in {seasons} x {season}"] = np.nan_to_num(same - base)
    if 1 < timeline.season < timeline.per_year / 2:
        columns["phase"] = phases[None, now:] % timeline.season
    if len(ensemble.members) > 1:
        for (name, _), member in zip(ensemble.fits, ensemble.members, strict=True):
            columns[f"{name} less the average"] = np.nan_to_num(ratio(outlook.restore(member), unit) - base)
    if outlook.job.settings.effects:
        for source in dict.fromkeys([*(term.source for term in outlook.terms), YEARLY]):
            effect = effects.by_source.get(source, np.ones_like(pattern))
            lately = effect[:, max(now - 2 * short, 0) : now].mean(axis=1, keepdims=True)
            columns[f"effect of {source}"] = ratio(effect[:, now:], lately if source == YEARLY else np.float32(1))
        for term in outlook.drivers:
            if isinstance(term, Slope):
                columns[term.name] = term.values[:, now:]
                columns[f"change in {term.name}"] = term.values[:, now:] - term.values[:, max(now - short, 0) : now].mean(axis=1, keepdims=True)

    table = np.empty((len(base), horizon, len(columns)), np.float32)
    for place, values in enumerate(columns.values()):
        table[:, :, place] = values
    return Features(tuple(columns), table, np.where(outlook.settled, 0, unit))

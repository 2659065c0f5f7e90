"""What the forest knows about each series and future period. Everything is relative to the series' own size.

The training errors come from a few dozen origins, and all series share each date's surprises. So a feature that tells
dates apart, such as the day of the month or the length of the history, would let the forest learn those by heart.
"""

import numpy as np

from shelfcast.core.arrays import ratio
from shelfcast.pipeline.baseline import Baseline
from shelfcast.pipeline.calendar.terms import MAKE_UP_DAYS
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.residual.examples import Features
from shelfcast.pipeline.residual.recent import RecentSales, without_yearly_shape

_LEAST_SHAPE = 0.3
_DOUBT_OF_RIVALS, _DOUBT_OF_EFFECTS = 0.7, 0.15


def _rivals(baseline: Baseline, recent: RecentSales, unit: np.ndarray) -> dict[str, np.ndarray]:
    """Simple forecasts to set beside the models', in the errors' `unit`. NaN where one cannot be made."""
    size = recent.size[:, None]
    rivals = {name: ratio(values[:, None], size) for name, values in recent.means.items()}
    rivals |= {name: ratio(values, size) for name, values in recent.same_phase.items()}
    if then := recent.last_year:
        # With this year's drivers and holidays in place of last year's.
        effects = without_yearly_shape(baseline.effects)
        rivals["last year"] = ratio(then.sharp * effects, unit)
        rivals["last year, smoothed"] = ratio(then.smooth * effects, unit)
        rivals["last year with this year's growth"] = ratio(then.sharp * effects * then.growth[:, None], unit)
    for name, member in baseline.members.items() if len(baseline.members) > 1 else ():
        rivals[f"{name} alone"] = ratio(baseline.in_sales(member, baseline.multiplier), unit)
    return rivals


def features_of(baseline: Baseline, job: Job, origin: int) -> Features | None:
    """The forest's features over the horizon. None if the state keeps no recent sales."""
    state, effects = baseline.state, baseline.effects
    if (recent := state.recent) is None:
        return None
    timeline, horizon = job.timeline, job.settings.horizon
    size, zero_share, silence = recent.size[:, None], recent.zero_share[:, None], state.traits.silence[:, None]
    unit = size * np.maximum(effects.pattern, _LEAST_SHAPE)
    base = ratio(baseline.sales, unit)
    columns = {
        "periods ahead": np.arange(horizon),
        "forecast": base,
        "forecast less its mean": base - base.mean(axis=1, keepdims=True),
        "season": effects.season,
        "all effects": effects.total,
        "level shift": state.shift,
        "noise": ratio(state.ensemble.deviation[:, None], size),
        "periods since a sale": silence,
        "sales missed since the last": silence * (1 - zero_share),
        "share of zeros": zero_share,
        "share of zeros lately": recent.zero_share_lately[:, None],
    }
    if 1 < timeline.season < timeline.per_year / 2:
        columns["phase"] = timeline.slots[origin : origin + horizon] % timeline.season
    named = *(driver.name for driver in job.drivers), *job.calendar.occasions, MAKE_UP_DAYS
    columns |= {f"effect of {name}": effect for name, effect in effects.by_source.items() if name in named}

    distances = {name: np.where(np.isnan(one), 0, one - base) for name, one in _rivals(baseline, recent, unit).items()}
    columns |= distances
    # The means of the last one and three periods are mostly noise, which the spread has already.
    disagreement = np.mean([distance**2 for distance in list(distances.values())[2:]], axis=0)
    strength = base * np.log(effects.total.clip(0.2, 5))

    table = np.empty((len(columns), *base.shape), np.float32)
    for layer, values in zip(table, columns.values(), strict=True):
        layer[:] = values
    return Features(
        names=tuple(columns),
        table=np.moveaxis(table.clip(-1e6, 1e6), 0, -1),
        unit=np.where(baseline.structural_zero, 0, unit),
        change=ratio(recent.change[:, None], size),
        doubt=unit * np.sqrt(_DOUBT_OF_RIVALS**2 * disagreement + (_DOUBT_OF_EFFECTS * strength) ** 2),
    )

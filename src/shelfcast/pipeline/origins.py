"""Which origins are scored, and which ones the forest and the quantiles are trained on."""

import math

from shelfcast.config.settings import Settings
from shelfcast.core.timeline import Timeline

_MOST_DEFAULT_WINDOWS = 28
_LEAST_TRAINING_ORIGINS = 12


def backtest_origins(settings: Settings, timeline: Timeline) -> list[int]:
    """Oldest first. Where not even one whole window fits, there is a shorter one."""
    end, horizon = timeline.end, settings.horizon
    count = settings.backtest
    if count is None:
        count = max(3, min(math.ceil(timeline.span(28) / horizon), _MOST_DEFAULT_WINDOWS))
    earliest = max(min(2 * timeline.season, (end + 1) // 2), end // 4, 2)
    origins = [origin for origin in range(end - count * horizon, end, horizon) if origin >= earliest]
    return origins or ([earliest] if count and earliest < end else [])


def training_origins(origin: int, horizon: int, timeline: Timeline, count: int) -> list[int]:
    """Up to `count` origins before this one, oldest first.

    They lie on a grid that counts from the history's start. So scored origins share most of theirs, and a backtest
    window is trained exactly as a run that ended at its origin would be.
    """
    stride = max(horizon // 2, timeline.span(10)) if timeline.days >= 1 else horizon // 2 + 1
    # Forecasts from very short histories err in ways that the final one does not.
    earliest = max(origin // 3, 2)
    while stride > 1 and stride * min(count, _LEAST_TRAINING_ORIGINS) > origin - earliest:
        stride = stride * 2 // 3
    # With a stride that the season divides, the forest could not tell a step ahead from a day of the week.
    while stride > 1 and math.gcd(stride, timeline.season) > 1 and timeline.season < timeline.per_year / 2:
        stride += 1 if timeline.days <= 1 else -1
    return [past for past in range(stride, origin, stride) if past >= earliest][-count:]

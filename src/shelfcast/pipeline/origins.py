"""Which origins are scored, which ones the forest and the quantiles are trained on, and when to fit again."""

import math
from collections.abc import Sequence
from typing import Any

from shelfcast.config.settings import Settings
from shelfcast.core.timeline import Timeline

_MOST_DEFAULT_WINDOWS = 28
_LEAST_TRAINING_ORIGINS = 12
# Parameters are fitted again after this many days, or once the history has grown by this share.
REFIT_DAYS, _REFIT_GROWTH = 56, 0.25


def longest_carry(timeline: Timeline) -> int:
    """The most periods for which parameters are reused after a fit."""
    return timeline.span(REFIT_DAYS)


def has_outgrown(then: Any, now: Any) -> Any:
    """Whether a history of `now` periods is too long for parameters that were fitted on `then` periods."""
    return now > (1 + _REFIT_GROWTH) * then


def why_due(fitted: int, origin: int, timeline: Timeline) -> str | None:
    """The reason why a fit at the origin `fitted` must be redone at a later `origin`, or None if it can be reused."""
    # A weekly or monthly history is short and cheap to fit, so reuse would only lose accuracy.
    if timeline.days > 1 and origin > fitted:
        return "periods longer than a day are fitted whenever one is added"
    if origin - fitted > longest_carry(timeline):
        return f"the last fit is over {REFIT_DAYS // 7} weeks old"
    if has_outgrown(fitted, origin):
        return f"the history has grown by over {_REFIT_GROWTH:.0%} since the last fit"
    # The yearly shape begins with the first whole year, and is judged otherwise from the second on.
    if any(fitted < periods <= origin for periods in (round(timeline.per_year), 2 * timeline.per_year)):
        return "the history has completed a year"
    return None


def window_refits(origins: Sequence[int], timeline: Timeline) -> dict[int, int]:
    """For each origin of the backtest, and the final one, the origin whose fit it uses."""
    refits: dict[int, int] = {}
    for origin in origins:
        last = max(refits.values(), default=None)
        refits[origin] = origin if last is None or origin == timeline.end or why_due(last, origin, timeline) else last
    return refits


def training_refits(origins: Sequence[int], timeline: Timeline) -> list[int]:
    """For each of these evenly spaced training origins, the origin whose fit it uses.

    That is the earliest one still in date on a grid of every 2nd, 4th, 8th... origin. The grids count from the start of
    the history, so that the final forecast does not depend on the backtest.
    """
    stride = origins[1] - origins[0] if len(origins) > 1 else 0
    grids = [stride * 2**power for power in range(16) if stride]
    earlier = [[origin - origin % grid for grid in grids] for origin in origins]
    return [
        min((one for one in some if not why_due(one, origin, timeline)), default=origin)
        for origin, some in zip(origins, earlier, strict=True)
    ]


def backtest_origins(settings: Settings, timeline: Timeline) -> list[int]:
    """The origins of the backtest, oldest first. Where not even one whole window fits, there is a shorter one."""
    end, horizon = timeline.end, settings.horizon
    count = settings.backtest
    if count is None:
        count = max(3, min(math.ceil(timeline.span(28) / horizon), _MOST_DEFAULT_WINDOWS))
    earliest = max(min(2 * timeline.season, (end + 1) // 2), end // 4, 2)
    origins = [origin for origin in range(end - count * horizon, end, horizon) if origin >= earliest]
    return origins or ([earliest] if count and earliest < end else [])


def training_origins(origin: int, horizon: int, timeline: Timeline, count: int) -> list[int]:
    """Up to `count` origins before this one, oldest first.

    They lie on a grid that counts from the history's start. So scored origins share most of theirs, and a window
    that is fitted is trained exactly as a run that ended at its origin would be.
    """
    stride = max(horizon // 2, timeline.span(10)) if timeline.days >= 1 else horizon // 2 + 1
    # Forecasts from very short histories err in ways that the final one does not.
    earliest = max(origin // 3, 2)
    while stride > 1 and stride * min(count, _LEAST_TRAINING_ORIGINS) > origin - earliest:
        stride = stride * 2 // 3
    # If the stride shared a factor with the season, the forest could not tell the step ahead from the weekday.
    while stride > 1 and math.gcd(stride, timeline.season) > 1 and timeline.season < timeline.per_year / 2:
        stride += 1 if timeline.days <= 1 else -1
    return [past for past in range(stride, origin, stride) if past >= earliest][-count:]

"""What `run.json` says about a run."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

from shelfcast.build import versions
from shelfcast.errors import redact
from shelfcast.origin import Job
from shelfcast.read import Chain
from shelfcast.run.pilot import Plan
from shelfcast.schema import FORMAT


def _plain(value: Any) -> Any:
    """An option's value for JSON. A model that was passed as an object is only named."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return redact(value)
    return value if isinstance(value, int | float | None) else f"<{type(value).__name__}>"


def _warnings(job: Job, plan: Plan) -> list[str]:
    settings, lesson, warnings = job.settings, plan.lesson, []
    if settings.correct and not lesson.forest:
        warnings.append("There are too few past errors to train the forest, so its weight is 0.")
    if settings.quantiles and not lesson.bands.learned:
        warnings.append("There are too few past errors for the quantiles, so they come from the models' residuals.")
    return warnings


def describe(
    chain: Chain, job: Job, plans: Sequence[Plan], scored: int, seconds: Mapping[str, float], warnings: Sequence[str]
) -> dict[str, Any]:
    timeline, horizon = job.timeline, job.settings.horizon
    return {
        "format": FORMAT,
        "input": {
            "source": chain.source,
            "rows": chain.rows,
            "series": len(chain.keys),
            "periods": timeline.end,
            "first": timeline.label(0),
            "last": timeline.label(timeline.end - 1),
            "partial": list(timeline.partial),
            "drivers": [asdict(driver) | {"levels": list(driver.levels)} for driver in chain.drivers],
        },
        "settings": {option.name: _plain(getattr(job.settings, option.name)) for option in fields(job.settings)},
        "horizon": {"first": timeline.label(timeline.end), "last": timeline.label(timeline.end + horizon - 1)},
        "backtest": [
            {"first": timeline.label(plan.origin.period), "periods": min(horizon, timeline.end - plan.origin.period)}
            for plan in plans[:-1]
        ],
        "scored": scored,
        "forest_weight": plans[-1].lesson.weight,
        "level_weights": plans[-1].level_weights,
        "warnings": [*chain.warnings, *job.calendar.warnings, *warnings, *_warnings(job, plans[-1])],
        "versions": dict(versions()),
        "seconds": {stage: round(spent, 3) for stage, spent in seconds.items()},
    }

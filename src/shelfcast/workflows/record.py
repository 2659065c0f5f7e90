"""What `run.json` says about a run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

from shelfcast.config.options import Options
from shelfcast.config.settings import NOT_KEPT
from shelfcast.core.paths import shown
from shelfcast.core.schema import FORMAT
from shelfcast.core.versions import versions
from shelfcast.workflows.start import Start


def _plain(value: Any) -> Any:
    """An option's value for JSON. A model that was passed as an object is only named."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return shown(value)
    return value if isinstance(value, int | float | None) else f"<{type(value).__name__}>"


def record(command: str, settings: Options, warnings: Sequence[str], seconds: Mapping[str, float]) -> dict[str, Any]:
    """What every command's record has."""
    kept = [option.name for option in fields(settings) if option.name not in NOT_KEPT]
    return {
        "format": FORMAT,
        "command": command,
        "settings": {name: _plain(getattr(settings, name)) for name in kept},
        "warnings": list(dict.fromkeys(warnings)),
        "versions": dict(versions()),
        "seconds": {stage: round(spent, 3) for stage, spent in seconds.items()},
    }


def describe(command: str, start: Start, scored: int, warnings: Sequence[str]) -> dict[str, Any]:
    """The record of a command that has read a chain and backtested it."""
    chain, job = start.chain, start.job
    timeline, horizon = job.timeline, job.settings.horizon
    warnings = [*chain.warnings, *job.calendar.warnings, *warnings]
    return record(command, job.settings, warnings, start.runner.scheduler.seconds) | {
        "input": {
            "source": chain.source,
            "rows": chain.rows,
            "series": len(chain.keys),
            "periods": timeline.end,
            "days": timeline.days,
            "first": timeline.label(0),
            "last": timeline.label(timeline.end - 1),
            "summed": chain.summed,
            "lines_from": chain.lines_from,
            "large": chain.large,
            "backtest": chain.settings.backtest,
            "description": json.loads(json.dumps(asdict(chain.description))),
            "partial": list(timeline.partial),
            "drivers": [asdict(driver) | {"levels": list(driver.levels)} for driver in chain.drivers],
        },
        "horizon": {"first": timeline.label(timeline.end), "last": timeline.label(timeline.end + horizon - 1)},
        "backtest": [
            {"first": timeline.label(origin), "periods": min(horizon, timeline.end - origin)}
            for origin in start.origins[:-1]
        ],
        "scored": scored,
    }

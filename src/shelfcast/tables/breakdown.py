"""The components of the series that the report shows, as (series, horizon) arrays by their columns in `highlights`."""

from collections.abc import Sequence

import numpy as np

from shelfcast.core.schema import OCCASION, PART, own_name
from shelfcast.pipeline.baseline import Baseline
from shelfcast.pipeline.components import components
from shelfcast.pipeline.job import Job
from shelfcast.tables.layout import Columns


def _column(name: str, job: Job) -> str:
    return PART + own_name(name, [driver.name for driver in job.drivers])


def breakdown(baseline: Baseline, job: Job) -> Columns:
    """Before any correction. All occasions are one component, and `OCCASION` names the largest of each period."""
    found: Columns = {}
    occasions, largest = _column("occasions", job), np.zeros(1)
    for name, units in components(baseline, baseline.forecast(0.0), job, job.timeline.end):
        if not units.any():
            continue
        if isinstance(name, str):
            found[PART + name] = units.astype(np.float32)
        else:
            found[occasions] = (found.get(occasions, 0) + units).astype(np.float32)
            found[OCCASION] = np.where(np.abs(units) > largest, name, found.get(OCCASION, ""))
            largest = np.maximum(largest, np.abs(units))
    return found


def completed(parts: Columns, forecast: Columns, rows: np.ndarray, job: Job) -> Columns:
    """Some rows of a block's `breakdown`, with what takes them to its table `forecast`."""
    final, unadjusted = (
        forecast.get(name, forecast["forecast"]).reshape(-1, job.settings.horizon)[rows]
        for name in ("forecast", "unadjusted")
    )
    found = {name: values[rows] for name, values in parts.items()}
    rest = {"correction": unadjusted - sum(found[name] for name in found if name != OCCASION)}
    rest |= {"override": final - unadjusted} if "unadjusted" in forecast else {}
    return found | {_column(name, job): units.astype(np.float32) for name, units in rest.items()}


def stacked(parts: Sequence[Columns], rows: np.ndarray | slice = slice(None)) -> Columns:
    """These rows of all the parts. A component that a part lacks is nothing there."""
    known = {name: values for part in parts for name, values in part.items()}

    def of(part: Columns, name: str) -> np.ndarray:
        shape = len(part["forecast"]), known[name].shape[1]
        return part[name] if name in part else np.full(shape, "" if name == OCCASION else 0, known[name].dtype)

    return {name: np.concatenate([of(part, name) for part in parts])[rows] for name in known}

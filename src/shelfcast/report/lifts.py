"""What drivers and dates do to one series, each against a base that is stated."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from shelfcast.core.panel import Driver
from shelfcast.core.schema import own_name
from shelfcast.core.words import amount, percent, period_name, printable
from shelfcast.pipeline.calendar.terms import MAKE_UP_DAYS
from shelfcast.pipeline.effects.multipliers import Effects, Multipliers
from shelfcast.pipeline.effects.recurring import SOURCE as FOUND
from shelfcast.pipeline.effects.terms import DRIVER
from shelfcast.pipeline.job import Job
from shelfcast.report import charts

_PRICE_CUT = 0.1
# A lift of under a tenth of a percent would be drawn as a flat line.
_VISIBLE = 0.1


def _usual(driver: Driver, effects: Effects, job: Job) -> str:
    value, period = float(effects.codings[driver.name].usual[0]), period_name(job.timeline.freq)
    if driver.kind == "flag":
        return f"the same {period} without it"
    if driver.kind == "category":
        return f"the commonest, {printable(driver.levels[int(value)]) if value >= 0 else 'which is blank'}"
    return f"the median price, {value:,.2f}" if driver.kind == "price" else f"its mean, {amount(value)}"


def lifts(rows: Sequence[Mapping[str, Any]], effects: Effects, job: Job) -> Iterator[tuple[str, str, str]]:
    """For the series' `rows` of the table `effects`: what changes, what that does to sales, and against what."""
    drivers = {driver.name: driver for driver in job.drivers}
    for row in rows:
        driver, effect = drivers[row["driver"]], row["effect"]
        name, base = printable(driver.name, 80), _usual(driver, effects, job)
        if driver.kind == "price":
            name, base = f"{name}, {_PRICE_CUT:.0%} lower", f"{base} (an elasticity of {effect:z.2f})"
            effect = 100 * ((1 - _PRICE_CUT) ** effect - 1)
        elif driver.kind == "number":
            name = f"{name}, 1 more"
        elif driver.kind == "category":
            if driver.levels.index(row["value"]) == effects.codings[driver.name].usual[0]:
                continue
            name = f"{name} = {printable(row['value'], 80)}"
        yield (
            name,
            "none found" if not effect else percent(effect, "+") if abs(effect) >= 1 else f"{effect:+.2g}%",
            base,
        )


def _rebased(multipliers: Multipliers, effects: Effects, job: Job) -> dict[str, np.ndarray]:
    """In percent, against the bases of the components. A multiplier itself is against its mean over the history."""
    if effects.exempt[0]:
        return {}
    drivers = {driver.name: driver for driver in job.drivers}
    found = {}
    for name, values in multipliers.drivers.items():
        if name in drivers:
            found[name] = values / effects.of_driver(drivers[name], effects.codings[name].usual[:, None])
        else:
            found[name] = values / effects.coefficients.at_rest(DRIVER + name)
    for source, values in multipliers.calendar.items():
        occasion = source in (*job.calendar.occasions, MAKE_UP_DAYS, FOUND)
        found[own_name(source, multipliers.drivers)] = values / (
            effects.coefficients.at_rest(source) if occasion else 1
        )
    return {name: 100 * (values[0] - 1) for name, values in found.items()}


def over_time(past: tuple[Multipliers, Effects], ahead: tuple[Multipliers, Effects], job: Job) -> charts.Figure | None:
    """After an update the two come from different fits, so each has its own base, and may lack a source."""
    before, after = _rebased(*past, job), _rebased(*ahead, job)
    end, x = job.timeline.end, charts.stamps(job.timeline.dates)
    traces = []
    for name in before | after:
        values = np.append(before.get(name, np.zeros(end)), after.get(name, np.zeros(len(x) - end)))
        if np.ptp(values) > _VISIBLE:
            traces.append(charts.curve(name, x, values.round(2), line={"width": 1.4, "shape": "hvh"}))
    if not traces:
        return None
    return charts.figure(traces, {"type": "date"}, "lift, %", 400, showlegend=True, hovermode="x unified")

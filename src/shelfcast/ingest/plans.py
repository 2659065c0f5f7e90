"""New plans for a stored run: the future of its known drivers and of `open`, read without its sales."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from shelfcast.config.settings import PredictSettings, Settings
from shelfcast.core.errors import InputError
from shelfcast.core.panel import Driver
from shelfcast.core.timeline import Timeline
from shelfcast.core.words import count
from shelfcast.ingest.assemble.joined_drivers import Axes, JoinedDrivers, fill_blanks
from shelfcast.ingest.assemble.joins import Join
from shelfcast.ingest.parse import frequency
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.timeline import periods_of
from shelfcast.ingest.sources.opening import open_input
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.drivers import stored_parser
from shelfcast.ingest.validate.plan import planned_columns, planned_values
from shelfcast.ingest.validate.time_columns import with_dates
from shelfcast.ingest.validate.unused import check_unused


@dataclass(frozen=True, eq=False)
class Plans:
    """What the new tables say about the horizon."""

    blocks: list[dict[str, np.ndarray]]
    """By the name of a driver or of the `open` column: (series, horizon) float32, NaN where no table has a value.

    A name is absent from a block in which it has no value."""
    warnings: list[str]
    rejected: pd.DataFrame
    """`file`, `line` and `reason` of the rows that were set aside."""


def read_plans(
    settings: Settings,
    asked: PredictSettings,
    keys: pd.DataFrame,
    drivers: Sequence[Driver],
    timeline: Timeline,
    summed: bool,
    sizes: Sequence[int],
    date_format: DateFormat,
) -> Plans:
    """Read the tables in `asked.join`, of which the earlier win. Any fault of theirs is an `InputError`.

    All else is the stored run's. `keys` has its series in the order of its blocks, whose lengths are `sizes`.
    `date_format` is that of its sales.
    """
    plannable = {driver.name: driver for driver in drivers if driver.known}
    if settings.open:
        plannable[settings.open] = Driver(name=settings.open, kind="flag", known=True)
    axes = Axes(
        # The stored formats are those of the sales, and a plan is seldom written by the same system.
        settings=replace(
            settings,
            past=(),
            in_stock=None,
            date_format=asked.date_format,
            decimal=asked.decimal,
            encoding=asked.encoding,
        ),
        keys=keys,
        partitions=[slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))],
        periods=periods_of(timeline),
        summed=summed,
        first=timeline.end,
    )
    horizon = f"{timeline.label(timeline.end)} to {timeline.label(-1)}"
    diagnostics = Diagnostics()
    blocks: list[dict[str, np.ndarray]] = [{} for _ in sizes]
    with tempfile.TemporaryDirectory(prefix="shelfcast-rows-") as folder:
        for number, table in enumerate(asked.join, 1):
            source = open_input(table, f"joined table {number}", axes.settings, [*plannable, *settings.attributes])
            source = with_dates(source, settings, dict(date_format.parts))
            names = planned_columns(source, list(plannable), settings, diagnostics)
            check_unused(source, keys, axes.settings, strict=True)
            join = Join(source, axes.settings, date_format, diagnostics)
            parsers = {name: stored_parser(plannable[name], join.profile, axes.settings) for name in names}
            joined = JoinedDrivers(join, parsers, axes, Path(folder), diagnostics)
            _check_whole_periods(joined)
            _add_horizon(joined, horizon, diagnostics)
            _fill_blocks(blocks, joined, diagnostics)
    return Plans(blocks=blocks, warnings=diagnostics.warnings, rejected=diagnostics.rejected_rows())


def _check_whole_periods(joined: JoinedDrivers) -> None:
    """Where days were summed to longer periods, one day's value must not pass for its whole period's."""
    periods, dates = joined.axes.periods, joined.join.dates
    length = frequency.days(periods.freq)
    averaged = any(not joined.parsers[name].switch and not one.longer for name, one in joined.placements.items())
    if not (dates and averaged and joined.axes.summed and length > 1):
        return
    days = dates.stamps.dropna().tz_localize(None).normalize().unique()
    places = pd.Series(periods.place(days), days).loc[lambda found: found >= joined.axes.first]
    whole = periods.labels.tz_localize(None).append(periods.edges.tz_localize(None))
    few = places[7 * places.map(places.value_counts()) < 5 * length]
    if not places.index.isin(whole).all() and len(few):
        raise InputError(
            f"{joined.join.name} has only some days of the period with {few.index.min().date()}, and the run forecasts "
            "whole periods. Give all its days, or one row for the period, dated by its first day."
        )


def _add_horizon(joined: JoinedDrivers, horizon: str, diagnostics: Diagnostics) -> None:
    """Add the table's rows that fall in the horizon. No others are parsed, so a bad value in them is no error."""
    join = joined.join
    has_value = False
    late_rows = 0
    late_example = ""
    for chunk, dates in join.valid_rows(diagnostics):
        if dates:
            inside = np.any([placement.place(dates.stamps) >= 0 for placement in joined.placements.values()], axis=0)
            late = np.flatnonzero((joined.axes.periods.end_before(dates.stamps) & ~inside)[dates.codes])
            if len(late):
                late_rows += len(late)
                late_example = late_example or chunk.where(late[0])
            chunk = chunk.take(inside[dates.codes])
            dates = dates.take(inside[dates.codes])
        groups = joined.match(chunk)
        matched = groups >= 0
        chunk = chunk.take(matched)
        values = {name: planned_values(parser, chunk) for name, parser in joined.parsers.items()}
        has_value |= any(not np.isnan(column).all() for column in values.values())
        joined.add(groups[matched], dates and dates.take(matched), values)
    joined.close()
    if not has_value:
        raise _no_value(joined, horizon)
    if late_rows:
        diagnostics.warnings.append(
            f"Ignored {count(late_rows, 'row')} of {join.name} after the horizon, {horizon}, such as {late_example}. "
            "To reach further, run forecast again with a longer --horizon."
        )


def _no_value(joined: JoinedDrivers, horizon: str) -> InputError:
    join = joined.join
    stamps = join.dates.stamps.dropna() if join.dates else ()
    span = f" Its dates run from {min(stamps).date()} to {max(stamps).date()}." if len(stamps) else ""
    return InputError(
        f"{join.name} has no value for {' or '.join(joined.parsers)} in the horizon, {horizon}.{span} "
        "Give values for dates in the horizon. For other dates, run forecast again."
    )


def _fill_blocks(blocks: Sequence[dict[str, np.ndarray]], joined: JoinedDrivers, diagnostics: Diagnostics) -> None:
    """Add the table's values to the `blocks` in place, where no earlier table has given one."""
    placed = False
    for number, block in enumerate(blocks):
        layers = {name: layer for name, layer in joined.layers(number).items() if not np.isnan(layer).all()}
        placed |= bool(layers)
        fill_blanks(block, layers)
    # The table has values in the horizon, and only a list of single days for `open` can lose them all.
    if not placed:
        diagnostics.warnings.append(
            f"{joined.join.name} changes nothing: it lists single days, and it takes five days in seven to close or "
            "open a period."
        )

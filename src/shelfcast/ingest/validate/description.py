"""How an input is written: all that was inferred in order to read it, as plain values that can be stored."""

from dataclasses import dataclass

from shelfcast.config.settings import Settings
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.sources.layout import Layout
from shelfcast.ingest.sources.steps import Steps
from shelfcast.ingest.validate.columns import driver_columns
from shelfcast.ingest.validate.marked_lines import MarkedLines, infer_marked_lines
from shelfcast.ingest.validate.units import Units, infer_units
from shelfcast.ingest.validate.where import Where


@dataclass(frozen=True, kw_only=True)
class RowRules:
    """Which tidy rows are sales, and of how much. The steps are in their order."""

    where: Where | None = None
    units: Units | None = None
    marked: MarkedLines | None = None


@dataclass(frozen=True, kw_only=True)
class Description:
    """`dataclasses.asdict` gives its JSON."""

    encoding: str | None
    decimal: str | None
    dates: DateFormat
    layout: Layout
    rows: RowRules


def infer_row_rules(steps: Steps, where: Where | None, settings: Settings) -> RowRules:
    """Apply the steps that follow `where`. They need to know each column's role."""
    ids = settings.id or ()
    units = infer_units(steps.sample, settings.target, ids)
    steps.add(units)
    taken = [*ids, str(settings.time), *settings.attributes, *driver_columns(settings)]
    marked = infer_marked_lines(steps.sample, settings.target, taken, where.conditions if where else ())
    steps.add(marked)
    return RowRules(where=where, units=units, marked=marked)

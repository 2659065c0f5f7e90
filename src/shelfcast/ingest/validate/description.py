"""How an input is written: all that was inferred in order to read it, as plain values that can be stored."""

from dataclasses import dataclass

from shelfcast.config.settings import Settings
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.sources.layout import Layout
from shelfcast.ingest.sources.steps import Sample, Steps
from shelfcast.ingest.validate.columns import driver_columns
from shelfcast.ingest.validate.marked_lines import MarkedLines, infer_marked_lines
from shelfcast.ingest.validate.units import Units, infer_units
from shelfcast.ingest.validate.where import Where

_FILLED_SHARE = 0.75
_LOG_ROWS = 2_000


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


def _are_totals(sample: Sample, settings: Settings) -> bool:
    """One row for nearly every series and period. A column `returned` then counts something, and marks no line."""
    names = sample.own([settings.time, *(settings.id or ())])
    if not settings.target or len(names) <= len(settings.id or ()):
        return False
    keys = sample.frame[names]
    (time,) = sample.own([settings.time])
    dates = sample.text(time)
    if keys.duplicated().any() or dates.drop_duplicates().str.extract(r"(\d\d?:\d\d)")[0].nunique() > 1:
        return False
    series = len(keys.drop(columns=time).drop_duplicates()) if settings.id else 1
    return len(keys) > _FILLED_SHARE * series * dates.nunique()


def looks_like_a_log(sample: Sample, settings: Settings) -> bool:
    """By the first rows. A wrong guess costs time, and changes no number."""
    names = sample.own([settings.time, *(settings.id or ())])
    if len(names) <= len(settings.id or ()):
        return False
    head = sample.frame[names].head(_LOG_ROWS)
    odd_minutes = sample.text(names[0]).head(_LOG_ROWS).str.contains(r"[ T]\d\d?:\d[1-46-9]")
    return bool(head.duplicated().any() or odd_minutes.mean() > 0.5)


def infer_row_rules(steps: Steps, where: Where | None, settings: Settings) -> RowRules:
    """Apply the steps that follow `where`. They need to know each column's role."""
    ids = settings.id or ()
    units = infer_units(steps.sample, settings.target, ids)
    steps.add(units)
    taken = [*ids, str(settings.time), *settings.attributes, *driver_columns(settings)]
    marked = None
    if not _are_totals(steps.sample, settings):
        marked = infer_marked_lines(steps.sample, settings.target, taken, where.conditions if where else ())
    steps.add(marked)
    return RowRules(where=where, units=units, marked=marked)

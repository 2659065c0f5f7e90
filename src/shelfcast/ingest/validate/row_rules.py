"""What the first rows say of all: whether they are totals or single sales, and which of them count."""

from dataclasses import dataclass

from shelfcast.config.settings import Settings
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


def _are_totals(sample: Sample, settings: Settings) -> bool:
    """Whether nearly every series and period has just one row. A column `returned` is then a count, and no flag."""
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
    """Whether the first rows look like a till log. A wrong guess costs time, and changes no number."""
    names = sample.own([settings.time, *(settings.id or ())])
    if len(names) <= len(settings.id or ()):
        return False
    head = sample.frame[names].head(_LOG_ROWS)
    odd_minutes = sample.text(names[0]).head(_LOG_ROWS).str.contains(r"[ T]\d\d?:\d[1-46-9]")
    return bool(head.duplicated().any() or odd_minutes.mean() > 0.5)


def infer_marks(steps: Steps, where: Where | None, settings: Settings) -> MarkedLines | None:
    """The step for refunds and voids, if the rows are single sales and a column marks them."""
    taken = [*(settings.id or ()), str(settings.time), *settings.attributes, *driver_columns(settings)]
    if _are_totals(steps.sample, settings):
        return None
    return infer_marked_lines(steps.sample, settings.target, taken, where.conditions if where else ())


def infer_row_rules(steps: Steps, where: Where | None, settings: Settings) -> RowRules:
    """Apply the steps that follow `where`. They need to know each column's role."""
    steps.add(units := infer_units(steps.sample, settings.target, settings.id or ()))
    steps.add(marked := infer_marks(steps, where, settings))
    return RowRules(where=where, units=units, marked=marked)

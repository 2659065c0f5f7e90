"""How an input is written: all that was inferred in order to read it, as plain values that can be stored."""

from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from types import NoneType, UnionType
from typing import Any, Self, get_args, get_origin, get_type_hints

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


def _built(hint: Any, value: Any) -> Any:
    """A value from JSON, rebuilt as the dataclasses and tuples of this type hint."""
    if value is None:
        return None
    if get_origin(hint) is UnionType:
        return _built(next(one for one in get_args(hint) if one is not NoneType), value)
    if get_origin(hint) is tuple:
        return tuple(_built(get_args(hint)[0], item) for item in value)
    if isinstance(hint, type) and is_dataclass(hint):
        return hint(**{name: _built(get_type_hints(hint)[name], item) for name, item in value.items()})
    return value


@dataclass(frozen=True, kw_only=True)
class Description:
    """How an input is written. `dataclasses.asdict` gives its JSON, and `of` reads that back."""

    encoding: str | None
    decimal: str | None
    dates: DateFormat
    layout: Layout
    rows: RowRules
    is_log: bool = False
    """Whether several rows of a series and date are separate sales. A quiet day's update may not show that."""
    timed: bool = False
    """Whether its lines have times of day."""
    has_totals: bool = False
    """Whether it has series that only sum others."""
    exports: int = 1
    """How many files of sales the run has read so far, with those of its updates."""

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        return _built(cls, stored)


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

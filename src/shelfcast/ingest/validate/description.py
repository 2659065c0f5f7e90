"""How an input is written: all that was inferred in order to read it, as plain values that can be stored."""

from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from types import NoneType, UnionType
from typing import Any, Self, get_args, get_origin, get_type_hints

from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.sources.layout import Layout
from shelfcast.ingest.validate.row_rules import RowRules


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

"""Which column plays which role."""

from collections.abc import Sequence
from dataclasses import replace

from shelfcast.config.options import flag
from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.sources.chunks import Input
from shelfcast.ingest.sources.date_parts import Parts, with_parts
from shelfcast.ingest.validate.columns import find
from shelfcast.ingest.validate.inference import has_dates, infer_roles
from shelfcast.ingest.validate.time_columns import infer_parts, named_parts, time_of_day, with_dates

_JOINED_DATE = "date"


def resolve(sales: Input, joins: Sequence[Input], settings: Settings) -> tuple[Input, list[Input], Settings]:
    """The tables with their dates in one column, and the settings with every column as the tables spell it.

    `id`, `time` and `target` are inferred if need be.
    """

    def own(option: str, name: str | None, default: str = "") -> str | None:
        return find(option, name, [sales]) if name else spelling(default, sales.columns)

    def anywhere(option: str, names: Sequence[str | None]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(find(option, name, [sales, *joins]) for name in names if name))

    if parts := _parts(sales, settings):
        parts |= time_of_day(sales, parts, settings)
        sales = with_parts(sales, parts, _JOINED_DATE)
        settings = replace(settings, time=_JOINED_DATE)
    every = [name for table in (sales, *joins) for name in table.columns]
    country = spelling(settings.country, every) if settings.country else None
    ids = None if settings.id is None else tuple(dict.fromkeys(find("id", name, [sales]) for name in settings.id))
    settings = replace(
        settings,
        id=(default,) if ids is None and (default := spelling("unique_id", sales.columns)) else ids,
        time=own("time", settings.time, "ds"),
        target=None if settings.count else own("target", settings.target, "y"),
        known=anywhere("known", settings.known),
        past=anywhere("past", settings.past),
        attributes=anywhere("attributes", [*settings.attributes, country]),
        open=next(iter(anywhere("open", [settings.open])), None),
        in_stock=next(iter(anywhere("in_stock", [settings.in_stock])), None),
        country=country or settings.country,
        totals=tuple(dict.fromkeys(anywhere("totals", level) for level in settings.totals)),
    )
    if settings.id is None or settings.time is None or not (settings.target or settings.count):
        settings = infer_roles(sales, settings)
    described = dict.fromkeys([*settings.attributes, *(name for level in settings.totals for name in level)])
    settings = replace(settings, attributes=tuple(name for name in described if name not in (settings.id or ())))
    _one_role_each(settings)
    date = {"date": str(settings.time)}
    if not parts and (time := time_of_day(sales, date, settings)):
        parts = date | time
        sales = with_parts(sales, parts, date["date"])
    return sales, [with_dates(table, settings, parts) for table in joins], settings


def _parts(sales: Input, settings: Settings) -> Parts:
    """The columns that together give the date: those in `--time`, or inferred where no one column has it."""
    columns = sales.columns
    time = settings.time or spelling("ds", columns)
    own = spelling(time, columns) if time else None
    if time and not own and "," in time:
        return named_parts(sales, [find("time", name, [sales]) for name in time.split(",")])
    # The name that a result gives the column stands for the parts, as in the command that `check` prints.
    if time and not own and not spelling(time, [_JOINED_DATE]):
        return {}
    parts = infer_parts(sales, settings, own)
    if parts and not time and has_dates(sales, sales.unique_columns):
        return {}
    return parts


def _one_role_each(settings: Settings) -> None:
    roles: dict[str, str] = {}
    for option in ("time", "target", "id", "known", "past", "open", "in_stock", "attributes"):
        value = getattr(settings, option)
        for name in [value] if isinstance(value, str) else value or ():
            if (first := roles.setdefault(name, option)) in ("time", "target", "id") and first != option:
                second = "--attributes or --totals" if option == "attributes" else flag(option)
                raise InputError(f"The column {name!r} is named by both {flag(first)} and {second}: keep it in one.")

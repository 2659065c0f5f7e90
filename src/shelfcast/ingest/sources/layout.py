"""How the sales are laid out, and the steps that turn them into a row for each sale or period."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.headings import fold, spelling
from shelfcast.ingest.parse.numbers import read_numbers
from shelfcast.ingest.parse.period_labels import could_be_month, is_year
from shelfcast.ingest.parse.sums import adds_up, depths_by_sums, heads
from shelfcast.ingest.parse.totals import TOTAL, is_grand_total, several_fields, total_labels, value_fields
from shelfcast.ingest.sources.carried import Carried, infer_carried
from shelfcast.ingest.sources.chunks import Input
from shelfcast.ingest.sources.file_names import RESERVED, FileNames, infer_file_names
from shelfcast.ingest.sources.outline import Outline, infer_compact, infer_outline
from shelfcast.ingest.sources.steps import Sample, Steps, where_columns
from shelfcast.ingest.sources.wide import LEAST_PERIODS, Wide, month_columns, period_columns

_ROW_LABELS = re.compile(
    r"row labels|zeilenbeschriftungen|[ée]tiquettes de lignes|etiquetas de fila|etichette di riga|rótulos de linha"
    r"|rijlabels|行标签|行ラベル"
)
_MOST_LABELS = 10
_CALENDAR = re.compile(r"years?|quarters?|months?|week|weekday|day|hour|jahr|monat|kw|tag|année|mois|año|mes|年|月")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The steps that make the rows tidy, in their order. A tidy table needs none."""

    carried: tuple[Carried, ...] = ()
    outline: Outline | None = None
    wide: Wide | None = None
    file_names: tuple[FileNames, ...] = ()

    def phrases(self) -> Iterator[str]:
        """The steps in words, for `check` to print."""
        if self.wide:
            yield f"a column per {self.wide.across}" + f", beside {self.wide.beside}" * bool(self.wide.beside)
        if self.outline:
            yield "levels of rows in one column" if self.outline.compact else "rows of subtotals"
        yield from (f"{one.lead} given once for several rows" for one in self.carried)
        yield from (f"{one.column} from the names of the files or sheets" for one in self.file_names)


def infer_layout(steps: Steps, settings: Settings, drivers: Sequence[str]) -> tuple[Layout, Settings]:
    """Apply the steps that the input needs. The settings gain the names of the columns that those make."""
    sample = steps.sample
    spread = _spread(sample, settings)
    values = set(spread or sample.own([settings.target]))
    ids = sample.own([*(settings.id or ()), *_times(settings)])
    stated = {*ids, *sample.own([*settings.attributes, *where_columns(settings.where)])}
    drivers = sample.own(drivers)
    _check_one_value(sample, [name for name in sample.columns[:_MOST_LABELS] if name not in values], settings)
    rest = [name for name in sample.columns if name not in values and not (spread and TOTAL.search(name))]

    # A number beside the labels may be an amount, and a driver's blank means that it has no value.
    carried = infer_carried(
        sample,
        [name for name in rest if name not in drivers],
        ids,
        lambda name: name in stated or name == rest[0] or sample.kind(name) != "number",
        bool(spread),
    )
    for step in carried:
        steps.add(step)
    outline = None
    if rest and (spread or carried or _is_mixed(sample, rest, settings)):
        labels = [name for name in rest if name in ids or name == rest[0] or sample.kind(name) in ("text", "date")]
        labels = [name for name in labels if name not in drivers]
        outline = _outline(steps.sample, labels, spread, carried, settings)
        steps.add(outline)
    wide = _wide(steps.sample, settings, drivers)
    steps.add(wide)
    if wide:
        settings = _named_by(wide, steps.sample, settings)
    elif outline and outline.names and outline.dates:
        settings = replace(settings, time=outline.dates)

    file_names = _file_names(steps.input, settings)
    for named in file_names:
        steps.add(named)
    layout = Layout(carried=tuple(carried), outline=outline, wide=wide, file_names=tuple(file_names))
    return layout, replace(settings, wide=wide is not None)


def _check_one_value(sample: Sample, labels: Sequence[str], settings: Settings) -> None:
    """Refuse a pivot table that has rows for several values, such as units and revenue."""
    for name in labels:
        if name in sample.own(where_columns(settings.where)) or sample.frame[name].dtype.kind in "iufbM":
            continue
        cells = sample.text(name).head(1000).unique()
        if len(fields := value_fields(cells)) > 1:
            alone = len(fields) == sum(map(bool, cells))
            raise several_fields(sample.input.name, fields, f', or keep them with --where "{name}={fields[0]}"' * alone)


def _file_names(table: Input, settings: Settings) -> list[FileNames]:
    """Steps for the columns `file` and `sheet` if an option names them, or else for one id that no source has."""
    wanted = dict.fromkeys([*(settings.id or ()), *settings.attributes, *where_columns(settings.where)])
    absent = [name for name in wanted if all(spelling(name, source.columns) is None for source in table.sources)]
    ids = [name for name in absent if name in (settings.id or ())]
    names = [name for name in absent if fold(name) in RESERVED] or ids[:1]
    return [found for name in names if (found := infer_file_names(table, name))]


def _times(settings: Settings) -> list[str]:
    """The time column, or those that hold its parts."""
    return [settings.time, *settings.time.split(",")] if settings.time else []


def _absent_id(sample: Sample, settings: Settings) -> str | None:
    """An `--id` that the table lacks, which is then the name for a column that a step makes."""
    return next((name for name in settings.id or () if not sample.own([name]) and fold(name) not in RESERVED), None)


def _spread(sample: Sample, settings: Settings) -> list[str]:
    """The columns that each hold the sales of one period or month. Empty unless the table is wide."""
    if settings.wide is False or settings.count:
        return []
    columns = sample.input.sources[0].columns
    periods = period_columns(columns)
    has_dates = bool(sample.own(_times(settings)))
    # Beside dates, four or five digits are the number of a store.
    if periods and all(map(str.isdecimal, periods)) and (has_dates or sample.kind(sample.columns[0]) == "date"):
        return []
    likely = not has_dates and len(periods) >= LEAST_PERIODS and 2 * len(periods) >= len(columns) - 10
    if periods and (settings.wide or likely):
        return [name for name in periods if name in sample.frame]
    if len(columns) <= LEAST_PERIODS or (not settings.wide and sample.own([settings.target])):
        return []
    # The months of every language take a second to load, and a heading such as unit_price is none in any.
    named = [name for name in sample.columns[-20:] if could_be_month(name)]
    numbers = sum(sample.kind(name) in ("number", "empty") for name in named)
    return month_columns(sample.columns) if numbers >= LEAST_PERIODS else []


def _is_mixed(sample: Sample, names: Sequence[str], settings: Settings) -> bool:
    """Whether the first column alone has labels, and begins with one that is no date, as a compact report does."""
    if settings.count or len(sample.frame) < 3 or sample.frame[names[0]].dtype.kind in "iufM":
        return False
    if any(sample.frame[name].dtype.kind == "M" or sample.kind(name) in ("text", "date") for name in names[1:]):
        return False
    # Dates of one format look alike, once digits and words are masked.
    shapes = sample.text(names[0]).head(1000).str.replace(r"\d+", "0", regex=True)
    return shapes.str.replace(r"[^\W\d]+", "a", regex=True).nunique() > 1


def _outline(
    sample: Sample, labels: list[str], spread: list[str], carried: Sequence[Carried], settings: Settings
) -> Outline | None:
    """The step that removes a report's subtotals, if it has any."""
    numbers = (name for name in sample.columns if name not in labels and sample.kind(name) == "number")
    summed = spread or sample.own([settings.target]) or list(numbers)
    if not (summed and labels):
        return None
    if carried and not spread:
        # Notes beside the levels would make every row look like an innermost one.
        levels = [name for one in carried for name in one.cells if name in labels]
        return infer_outline(
            sample, list(dict.fromkeys([*levels, *(name for name in labels if name in carried[-1].details)])), summed
        )
    if len(labels) > 1 and (outline := infer_outline(sample, labels, summed)):
        return outline
    label = next((name for name in sample.own(settings.id or ()) if name in labels), labels[0])
    if spread:
        return infer_compact(sample, label, summed, label, None if period_columns(spread) else "year")
    if label in sample.own([settings.time]):
        return infer_compact(sample, label, summed, _absent_id(sample, settings) or "series", label)
    return infer_compact(sample, label, summed, label, settings.time or "date")


def _wide(sample: Sample, settings: Settings, drivers: Sequence[str]) -> Wide | None:
    """The step that turns a column per period or per series into rows, if the table has such columns."""
    target = settings.target or "sales"
    if (spread := _spread(sample, settings)) and (wide := _across_time(sample, spread, settings.time, target)):
        return wide
    if settings.wide is False or settings.count or not sample.columns:
        return None
    pivot = _ROW_LABELS.fullmatch(fold(sample.columns[0])) or is_grand_total(sample.columns[-1])
    if not (settings.wide or (pivot and not sample.own([settings.target]) and len(sample.columns) > 2)):
        return None
    stated = sample.own([*(settings.id or ()), *_times(settings), *settings.attributes, *where_columns(settings.where)])
    labels = [
        name
        for name in sample.columns
        if name in (*stated, *drivers) or _is_time(sample, name, settings) or sample.kind(name) == "text"
    ]
    if not any(_is_time(sample, name, settings) for name in labels):
        # It will say that no column is headed by a date.
        return Wide(across="period", heading="date", target=target) if settings.wide else None
    series = [name for name in sample.columns if name not in labels]
    if not settings.wide and (len(series) < 2 or value_fields(series)):
        return None
    if not series:
        raise InputError(
            f"--wide finds no column of sales in {sample.input.name}. Its columns are: {', '.join(labels)}."
        )
    heading = _absent_id(sample, settings) or "series"
    sums = _sums(sample, series, settings)
    return Wide(across="series", heading=heading, target=target, labels=tuple(labels), sums=sums, planned=bool(drivers))


def _across_time(sample: Sample, spread: list[str], time: str | None, target: str) -> Wide | None:
    """The step for headings that are whole periods, or whose year or month stands in another column."""
    dated = bool(period_columns(spread))
    labels = [name for name in sample.columns if name not in spread]
    for name in labels if not dated or all(map(is_year, spread)) else ():
        cells = [cell for cell in sample.text(name).unique() if cell and not TOTAL.search(cell)]
        heading = name if sample.own([time]) == [name] else "date"
        if not dated and sum(map(is_year, cells)) > 0.6 * len(cells):
            return Wide(across="month", heading=heading, target=target, beside=name)
        months = month_columns(cells) if dated and len(cells) < 15 else []
        # Stores may be numbered from 1 to 12.
        if len(months) == 12 and (not months[0].isdecimal() or _CALENDAR.fullmatch(fold(name))):
            return Wide(across="year", heading=heading, target=target, beside=name, months=tuple(months))
    return Wide(across="period", heading=time or "date", target=target) if dated else None


def _is_time(sample: Sample, name: str, settings: Settings) -> bool:
    return name in sample.own(_times(settings)) or bool(_CALENDAR.fullmatch(fold(name))) or sample.kind(name) == "date"


def _sums(sample: Sample, series: list[str], settings: Settings) -> tuple[str, ...]:
    """The columns that are called a total, or that add up the next ones. `Colgate Total` is neither."""
    values = np.nan_to_num(
        np.array([read_numbers(sample.frame[name], settings.decimal).values for name in series], float)
    )
    sums = set(total_labels(np.array(series, object)))
    for place, name in enumerate(series):
        for side in (series[:place][::-1], series[place + 1 :]) if TOTAL.search(name) else ():
            parts = values[[series.index(other) for other in side if other not in sums]]
            sums |= {name} if adds_up(values[place], parts.cumsum(axis=0), 1).any() else set()
    rest = np.array([place for place, name in enumerate(series) if name not in sums], int)
    sums |= {series[place] for place in rest[heads(depths_by_sums(values[rest]))]}
    return tuple(name for name in series if name in sums)


def _named_by(wide: Wide, sample: Sample, settings: Settings) -> Settings:
    """The settings with the names of the columns that the `wide` step makes."""
    settings = replace(settings, target=wide.target)
    if wide.across != "series":
        return replace(settings, time=wide.heading)
    if settings.id is not None:
        return replace(settings, id=tuple(dict.fromkeys([*settings.id, wide.heading])))
    when = [name for name in sample.own(wide.labels) if _is_time(sample, name, settings)]
    worded = [name for name in sample.own(wide.labels) if name not in when and sample.kind(name) == "text"]
    for ids in ([wide.heading], [*worded, wide.heading]):
        if pd.DataFrame({name: sample.text(name) for name in [*when, *ids]}).duplicated().mean() <= 0.1:
            return replace(settings, id=tuple(ids))
    raise InputError(
        f"{sample.input.name} has a column per series, and several rows for one date. Say with --id which column "
        "tells those rows apart, or with --id '' that they are to be added."
    )

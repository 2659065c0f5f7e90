"""Cells that are given once and hold for the rows below: a pivot table's labels, and the head of an order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shelfcast.ingest.parse.cells import is_blank, labels
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.parse.totals import total_labels
from shelfcast.ingest.sources.chunks import Batch, Source, stack_frames
from shelfcast.ingest.sources.steps import Counts, Sample, Step, read_with

# What a real export needs beside its pattern: a total, a repeated header, a slip.
_NEARLY_ALL = 0.98
# Fewer blank dates are gaps in an ordinary table, unless another column shows where an order begins.
_LEAST_UNDATED = 0.2


@dataclass(frozen=True, kw_only=True)
class Carried(Step):
    """Fills in blank `cells` from the last row above that has the column `lead`.

    It does so in rows that lack the `lead` and have one of the `details`.
    """

    looks_back = True

    lead: str
    cells: tuple[str, ...]
    details: tuple[str, ...]
    dated: bool
    """Whether the date is among the cells. A line of totals is then left blank, since it is known by having no date."""

    def batches(self, source: Source, columns: Sequence[str], counts: Counts) -> Iterator[Batch]:
        cells = [name for name in columns if spelling(name, self.cells) is not None]
        above: list[pd.DataFrame] = []
        for batch in read_with(source, columns, [self.lead, *self.details]):
            frame = stack_frames([*above, batch.frame])
            leads = ~is_blank(frame[self.lead])
            rows = np.arange(len(frame))
            heads = np.maximum.accumulate(np.where(leads, rows, -1))
            follows = ~leads & (heads >= 0) & np.any([self._is_detail(frame[name]) for name in self.details], axis=0)
            counts.update(rows=len(batch.lines), carried=int(follows.sum()))
            filled = {
                name: frame[name].array.take(np.where(follows & is_blank(frame[name]), heads, rows)) for name in cells
            }
            yield batch._replace(frame=frame.assign(**filled).iloc[len(above) :])
            above = [frame[leads].tail(1)] if leads.any() else []

    def _is_detail(self, column: pd.Series) -> np.ndarray:
        codes, texts = labels(column)
        return ~pd.Index(texts).isin(["", *(total_labels(texts) if self.dated else ())])[codes]

    def warnings(self, counts: Counts) -> Iterator[str]:
        if counts["carried"]:
            yield (
                f"{self.lead} is blank in {counts['carried']:,} of {counts['rows']:,} rows, which were given the one "
                "above them, as the lines of an order or of a pivot table are. If that is wrong, fill it in."
            )


def infer_carried(
    sample: Sample, names: Sequence[str], ids: Sequence[str], is_label: Callable[[str], bool], pivot: bool
) -> list[Carried]:
    """The steps that fill in cells which are given once.

    `names` are the columns to look at, and `ids` those that the user says name a series or a date.
    """
    blank = pd.DataFrame({name: is_blank(sample.frame[name]) for name in names})
    blank = blank[~blank.all(axis=1)]
    if len(blank) < 3 or not (blank.any() & ~blank.iloc[0]).any():
        return []
    blank = blank[list(filter(is_label, names))]
    blank = blank[~blank.all(axis=1)]
    order = None if pivot else _order(sample, blank, ids)
    nested = [one for one in _nested(sample, blank) if not (order and one.lead in order.cells)]
    return [*filter(None, [order]), *nested]


def _nested(sample: Sample, blank: pd.DataFrame) -> list[Carried]:
    """Steps for the first columns of a pivot table. Each names a group once, and is blank wherever the next is."""
    texts = pd.DataFrame({name: sample.text(name) for name in blank}).loc[blank.index]
    totals = np.any([texts[name].isin(total_labels(texts[name].unique())) for name in texts], axis=0)
    texts = texts[~totals]
    names = list(texts)
    found: list[Carried] = []
    for place, name in enumerate(names[:-1]):
        given = texts[name] != ""
        inner = texts[names[place + 1 :]]
        follows = ~given & (inner != "").any(axis=1)
        outer = blank.loc[texts.index, names[:place]]
        if not follows.any() or (follows & ~given.cummax()).any() or not outer[follows].all(axis=None):
            break
        if texts.loc[given, names[: place + 1]].duplicated().mean() > 1 - _NEARLY_ALL:
            break
        # A list of products that lacks a few codes has none of these signs.
        if not (found or totals.sum() > 1 or follows.mean() >= 0.45 or inner.duplicated().mean() > 0.1):
            break
        texts = texts.assign(**{name: texts[name].where(given).ffill()})
        dated = sample.kind(name) == "date"
        found.append(Carried(lead=name, cells=(name,), details=tuple(inner), dated=dated))
    return [] if texts.duplicated().mean() > 1 - _NEARLY_ALL else found


def _order(sample: Sample, blank: pd.DataFrame, ids: Sequence[str]) -> Carried | None:
    """A step for the cells that only the first line of an order has, if the sample shows such orders."""
    worded = [name for name in blank if sample.kind(name) == "text" or name in ids]
    dates = [name for name in blank if sample.kind(name) == "date"]
    own_dates = [name for name in dates if name in ids or len(dates) == 1]
    leads = (name for name in [*dates, *worded] if blank[name].any() and not blank[name].iloc[0])
    # A column with more blanks is lacking in some first lines too, as the date of payment is.
    for lead in sorted(leads, key=lambda name: blank[name].sum()):
        details = [name for name in worded if blank[name][blank[lead]].mean() < 0.5]
        details = [name for name in details if name in ids] or details
        follows = blank[lead] & ~blank[details].all(axis=1)
        if follows.sum() < 3 or any(_days_differ(sample.text(name)[blank.index], follows) for name in own_dates):
            continue
        cells = [name for name in blank if blank[name][follows].all()]
        rows = follows | ~blank[lead]
        numbered = any(
            _numbers_orders(sample.text(name)[rows.index[rows]], follows[rows]) for name in blank if name not in dates
        )
        if lead in dates:
            share = follows.sum() / rows.sum()
            beside = any(name != lead and blank[name][~blank[lead]].mean() < 1 - _NEARLY_ALL for name in cells)
            # Lines that differ from the one above in nothing would be one series on one date.
            lines = pd.DataFrame({name: sample.text(name) for name in details}).loc[rows.index[rows]]
            differ = (lines != lines.shift()).any(axis=1)[follows[rows]].mean() > 0.3
            numbered |= follows.sum() > 5 and differ and share > (0.05 if beside else _LEAST_UNDATED)
        if numbered:
            return Carried(lead=lead, cells=tuple(cells), details=tuple(details), dated=bool(set(cells) & set(dates)))
    return None


def _days_differ(dates: pd.Series, follows: pd.Series) -> bool:
    """Whether a new day often begins on a line that `follows`, as it would not within an order."""
    days = dates[dates != ""].str.replace(r"[ T]\d\d?:\d\d.*", "", regex=True)
    return follows[days.index][days != days.shift()].mean() > 0.1


def _numbers_orders(texts: pd.Series, follows: pd.Series) -> bool:
    """Whether a column has a new value on each first line, and the same or none on the lines that follow."""
    firsts = texts[~follows]
    same = (texts == "") | (texts == texts.shift())
    return len(firsts) > 5 and min(firsts.nunique() / len(firsts), same[follows].mean()) >= _NEARLY_ALL

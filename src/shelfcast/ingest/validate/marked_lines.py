"""Refunds, voids and other lines that a column marks as no sale, although they have a quantity."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.core.words import count
from shelfcast.ingest.parse import line_words
from shelfcast.ingest.parse.cells import NO, YES, distinct, from_codes, labels
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.parse.numbers import readings
from shelfcast.ingest.sources.chunks import Batch, Source
from shelfcast.ingest.sources.steps import Counts, Sample, Step, read_with
from shelfcast.ingest.validate.where import ANY, Condition

_UNSOLD = ("void", "other", "refund", "refunded")
# Databases write 1900-01-01 or 9999-12-31 for no date.
_DATE = re.compile(r"(?<!\d)20\d\d|^\d\d?[-/.]\w+[-/.]\d\d\b")
MOST_KINDS = 40
_SAID = {
    "netted": "Subtracted {}, as refunds.",
    "left": "Left out {}, as no sales.",
    "counted": "Counted {} in full, as sales.",
}
_ALL_REFUNDS = "refunds", "", ""


@dataclass(frozen=True, kw_only=True)
class Mark:
    """A column that says what a line is."""

    column: str
    written_as: Literal["type", "status", "flag", "date"]
    acts_on: tuple[str, ...]
    """The meanings that change a line. With the others it counts as it is written."""
    netted: tuple[str, ...] = ()
    """The meanings that would, had the export not netted them itself."""
    doubts: tuple[str, ...] = ()
    """The meanings that leave a line as it is written, but with a warning."""

    def meanings(self, texts: np.ndarray) -> np.ndarray:
        if self.written_as == "flag":
            found = [
                line_words.flag_meaning(self.column) * (cell.casefold() in YES or _is_unsold(cell)) for cell in texts
            ]
        elif self.written_as == "date":
            found = np.where(
                [bool(_DATE.search(cell)) for cell in texts], line_words.stamp_meaning(self.column), ""
            ).tolist()
        else:
            found = [line_words.cell_meaning(cell) for cell in texts]
        # A type belongs to a line of its own, and a status to the sale.
        return np.array(["refund" if self.written_as == "type" and one == "refunded" else one for one in found], object)


@dataclass(frozen=True, kw_only=True)
class MarkedLines(Step):
    """Subtracts refunds, and leaves out voids and other lines that are no sale. Without a `target`, refunds go too."""

    marks: tuple[Mark, ...]
    target: str | None

    def batches(self, source: Source, columns: Sequence[str], counts: Counts) -> Iterator[Batch]:
        own = [mark for mark in self.marks if spelling(mark.column, source.columns) is not None]
        target = self.target and (spelling(self.target, source.columns) or self.target)
        for batch in read_with(source, columns, [*(mark.column for mark in own), *filter(None, [target])]):
            frame = batch.frame
            quantities = _quantities(frame[target]) if target else np.ones(len(frame))
            counts.update(_balances(frame, own, quantities))
            # A row with too many cells goes on to be rejected.
            unsettled = ~batch.lines.isin(batch.overlong)
            found = {action: np.zeros(len(frame), bool) for action in _SAID}
            for meaning, mark, cell, rows in _marked(frame, own):
                action = "counted" if meaning in mark.doubts else "netted" if meaning == "refund" and target else "left"
                rows &= unsettled
                unsettled &= ~rows | (action == "counted")
                if target and (action != "left" or meaning == "refunded"):
                    rows &= quantities > 0
                found[action] |= rows
                counts[action, mark.column, cell] += int(rows.sum())
            if target and found["netted"].any():
                batch = batch._replace(frame=frame.assign(**{target: _negated(frame[target], found["netted"])}))
            yield batch.take(~found["left"]) if found["left"].any() else batch

    def settled(self, counts: Counts) -> Self:
        """Without the meanings that the export has netted itself, by reversals on lines of their own.

        `counts` must have the `_balances` of the rows to judge by.
        """

        def is_netted(mark: Mark, meaning: str) -> bool:
            # A refunded sale is undone by any refund, and a void or a refund by a negative line of its own kind.
            undone = counts[_ALL_REFUNDS] if meaning == "refunded" else counts["negative", mark.column, meaning]
            return undone > counts["sold", mark.column, meaning] / 2

        def judged(mark: Mark) -> Mark:
            meanings = [one for one in _UNSOLD if one in (*mark.acts_on, *mark.netted)]
            netted = tuple(one for one in meanings if is_netted(mark, one))
            return replace(mark, acts_on=tuple(one for one in meanings if one not in netted), netted=netted)

        return replace(self, marks=tuple(map(judged, self.marks)))

    def warnings(self, counts: Counts) -> Iterator[str]:
        counts = Counter({key: rows for key, rows in counts.items() if rows and key[0] in _SAID})
        for action, column in dict.fromkeys(key[:2] for key in counts):
            cells = [key[2] for key, _ in counts.most_common() if key[:2] == (action, column)]
            rows = count(sum(counts[action, column, cell] for cell in cells), "row")
            which = f"whose {column} is {' or '.join(map(repr, cells[:5]))}" if any(cells) else f"marked in {column}"
            remedy = f'--where "{column}={ANY}" counts every row as it is written.'
            if action == "counted" and cells[0]:
                remedy = f'--where "{column}!={cells[0]}" leaves such rows out.'
            yield f"{_SAID[action].format(f'{rows} {which}')} {remedy}"


def _marked(frame: pd.DataFrame, own: Sequence[Mark]) -> Iterator[tuple[str, Mark, str, np.ndarray]]:
    """A meaning, the mark and the word that give it, and which rows have that word.

    The stronger meaning comes first: a refund that was voided is void, and its status may well be refunded.
    """
    coded = {mark: labels(frame[mark.column]) for mark in own}
    meanings = {mark: mark.meanings(texts) for mark, (_, texts) in coded.items()}
    for meaning in (*_UNSOLD, "partly", "unknown"):
        for mark in (mark for mark in own if meaning in (*mark.acts_on, *mark.doubts)):
            codes, texts = coded[mark]
            meant = meanings[mark] == meaning
            if mark.written_as in ("flag", "date"):
                yield meaning, mark, "", meant[codes]
            else:
                yield from ((meaning, mark, texts[code], codes == code) for code in np.flatnonzero(meant))


def _balances(frame: pd.DataFrame, own: Sequence[Mark], quantities: np.ndarray) -> Counts:
    """The units of all refunds, and by column and meaning those that are `sold` and those that are `negative`."""
    coded = {mark: labels(frame[mark.column]) for mark in own}
    meanings = {mark: mark.meanings(texts) for mark, (_, texts) in coded.items()}
    negative, positive = quantities < 0, quantities > 0
    refunds = np.any([negative, *((meanings[mark] == "refund")[codes] for mark, (codes, _) in coded.items())], axis=0)
    found = {_ALL_REFUNDS: np.nansum(np.abs(quantities[refunds]))}
    for mark, (codes, _) in coded.items():
        for meaning in (one for one in (*mark.acts_on, *mark.netted) if one != "other"):
            rows = (meanings[mark] == meaning)[codes]
            sold = rows & positive & ~refunds if meaning == "refunded" else rows & positive
            found["sold", mark.column, meaning] = quantities[sold].sum()
            found["negative", mark.column, meaning] = -quantities[rows & negative].sum()
    return Counter(found)


def infer_marked_lines(
    sample: Sample, target: str | None, taken: Sequence[str], where: Sequence[Condition]
) -> MarkedLines | None:
    """The step for the columns that mark lines, if any do. Those `taken` by a role do not: a product may be Return."""
    stated = {found: one.wanted for one in where for found in sample.own([one.column])}
    free = [
        name for name in sample.columns if name not in sample.own([target, *taken]) and ANY not in stated.get(name, ())
    ]
    if not (found := [mark for name in free if (mark := _mark(sample, name))]):
        return None
    quantities = _quantities(sample.frame[sample.own([target])[0]]) if target else np.ones(len(sample.frame))
    step = MarkedLines(marks=tuple(found), target=target).settled(_balances(sample.frame, found, quantities))
    return replace(step, marks=tuple(_as_asked(mark, stated.get(mark.column, ())) for mark in step.marks))


def _as_asked(mark: Mark, wanted: Sequence[str]) -> Mark:
    """Rows that `--where` asks for count as written. Only refunds that it asks for beside sales are subtracted."""
    if not wanted:
        return mark
    refund = tuple(one for one in mark.acts_on if one == "refund")
    alone = all(mark.meanings(np.array(wanted, object)) == "refund")
    return replace(mark, acts_on=() if alone else refund, netted=(), doubts=refund if alone else ())


def _mark(sample: Sample, name: str) -> Mark | None:
    heading = line_words.plain(name)
    flagged = line_words.flag_meaning(name)
    stamped = line_words.stamp_meaning(name)
    if flagged in ("void", "refund", "refunded"):
        cells = sample.text(name).str.casefold().unique()
        if all(cell in (*YES, *NO, "") or _is_unsold(cell) for cell in cells):
            return Mark(column=name, written_as="flag", acts_on=(flagged,))
    if stamped in ("void", "refunded") and sample.kind(name) in ("date", "empty", "text"):
        # A date that most orders have is the last one on which they may be cancelled.
        rare = sample.text(name).str.contains(_DATE).mean() < 0.5
        return Mark(column=name, written_as="date", acts_on=(stamped,)) if rare else None
    if sample.frame[name].dtype.kind in "iufbM" or sample.frame[name].nunique() > MOST_KINDS:
        return None
    shares = sample.text(name).value_counts(normalize=True)
    meant = shares.groupby(line_words.cell_meaning).sum()
    sold = meant.get("sale", 0) + meant.get("done", 0)
    is_type = bool(line_words.TYPE.fullmatch(heading))
    is_status = bool(line_words.STATUS.fullmatch(heading))
    named = is_type or is_status
    if not (named or sold > 0.5 or marks_lines(shares)):
        return None
    if any(line_words.ONE_WAY.fullmatch(line_words.plain(cell)) for cell in shares.index):
        return None
    if {"sale", "sale line"} <= set(map(line_words.plain, shares.index)):
        raise InputError(
            f"{sample.input.name} has a row for each sale as well as for its lines, so it would be counted twice. "
            f'Keep the lines with --where "{name}=Sale Line".'
        )
    ways_to_pay = heading == "payment type" or any(
        line_words.PAID_BY.fullmatch(line_words.plain(cell)) for cell in shares.index
    )
    has_sales = sold > 0 and not ways_to_pay and (named or marks_lines(shares))
    return Mark(
        column=name,
        written_as="type" if is_type else "status",
        acts_on=tuple(one for one in _UNSOLD if one != "other" or has_sales),
        doubts=("partly", "unknown") if is_type and meant.get("sale", 0) > 0.5 else ("partly",),
    )


def marks_lines(shares: pd.Series) -> bool:
    """Whether a column with these shares of its texts tells sales from refunds or voids, whatever its heading."""
    meant = shares.groupby(line_words.cell_meaning).sum()
    # Remarks may be blank for a sale, if they say nothing but these words.
    sold = meant.get("sale", 0) + meant.get("done", 0) + meant.get("", 0) * ("unknown" not in meant)
    return sold > 0.5 and any(map(_is_unsold, shares.index))


def _is_unsold(cell: str) -> bool:
    return line_words.cell_meaning(cell) in ("void", "refund", "refunded")


def _quantities(column: pd.Series) -> np.ndarray:
    """The numbers, good only for their signs and rough sizes, since the decimal mark is not settled yet."""
    codes, _, by_mark, _ = readings(column)
    values = np.fmin(*by_mark.values()).astype(float)
    return values if codes is None else values[codes]


def _negated(column: pd.Series, rows: np.ndarray) -> Any:
    """The column with these rows made negative. Text stays text, since its decimal mark is yet to be inferred."""
    if column.dtype.kind in "iufb":
        return column.to_numpy(float, na_value=np.nan) * np.where(rows, -1, 1)
    codes, values = distinct(column)
    negative = [-value if isinstance(value, Number) else f"-{str(value).lstrip('+ ')}" for value in values]  # type: ignore[operator]
    return from_codes(np.where(rows, codes.astype(int) + len(values), codes), [*values, *negative, None])

"""Quantities that are written with their unit, such as `26 pcs`. Different units are never added in silence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import distinct, from_codes, text, text_lookup
from shelfcast.ingest.parse.grouping import group, group_by
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.parse.line_words import plain
from shelfcast.ingest.parse.numbers import count_numbers
from shelfcast.ingest.sources.chunks import Batch, Source
from shelfcast.ingest.sources.steps import Counts, Sample, Step, read_with
from shelfcast.ingest.validate.rows import max_unreadable

_SPELLINGS = {
    "pcs": "pc pcs pce piece pieces ea each unit units item items x st stk stck stuck stuk stuks u un und ud uds "
    "unidad unidades unite unites pz pza pezzi szt ks kpl db adet nos шт 件 个 個 点 개",
    "kg": "kg kgs kilo kilos кг 公斤 千克",
    "g": "g gr gram grams г 克",
    "l": "l ltr litre litres liter liters",
    "lb": "lb lbs",
    "cases": "case cases cs",
    "boxes": "box boxes bx",
    "packs": "pack packs pk",
    "cartons": "carton cartons ctn karton kartons",
    "dozen": "dozen dozens doz dz",
} | {unit: unit for unit in ("ml", "cl", "oz", "箱", "瓶", "包", "盒", "袋")}
_UNITS = {spelled: unit for unit, spellings in _SPELLINGS.items() for spelled in spellings.split()}
# These scale a number.
_NO_UNITS = {"k", "m", "mn", "mio", "bn", "tsd", "thousand", "million", "万", "千"}
_WITH_UNIT = re.compile(r"([-+−(]?\d[\d.,'’ ]*?\)?) ?([^\W\d]+|×)\.?(?:\(s\))?|([x×]) ?(\d+)", re.IGNORECASE)
_QUANTITY = re.compile(r"sales|sold|quantit\w+|qty|units|demand|menge|anzahl|cantidad|aantal|数量|销量")
_UNIT_COLUMN = re.compile(
    r"(?:sales |quantity |qty )?(?:unit|uo ?m)(?: of measure)?|(?:mengen)?einheit|unidad|unite|单位"
)


def _split(cell: str) -> tuple[str, str]:
    """The number and its unit, if it has one."""
    if not (found := _WITH_UNIT.fullmatch(cell.strip())):
        return cell, ""
    word = plain(found[2] or "x") or "x"
    return (cell, "") if word in _NO_UNITS else (found[1] or found[4], _UNITS.get(word, word.removesuffix("s")))


@dataclass(frozen=True, kw_only=True)
class Units(Step):
    """Strips the units from the `target`'s cells, and checks that each series keeps to one."""

    target: str
    ids: tuple[str, ...]
    unlisted: tuple[str, ...]
    """This input's own units, such as `loaves`. After a number, any other unknown word leaves it unreadable."""
    column: str | None
    """The column that has the units, if the target's cells do not."""

    def batches(self, source: Source, columns: Sequence[str], counts: Counts) -> Iterator[Batch]:
        target = spelling(self.target, source.columns) or self.target
        for batch in read_with(source, columns, [*self.ids, self.column or target]):
            frame = batch.frame
            codes, values = distinct(frame[self.column or target])
            if self.column:
                units = [_UNITS.get(plain(cell), "") for cell in text_lookup(values)]
            else:
                split = [self._read(value) for value in [*values, None]]
                units = [unit for _, unit in split]
                batch = batch._replace(
                    frame=frame.assign(**{target: from_codes(codes, [number for number, _ in split])})
                )
            kinds, names = pd.factorize(np.array(units, object))
            series, members = group_by(frame, self.ids)
            rows = group([(series, len(members)), (kinds[codes], len(names))], len(frame))[1]
            keys = [text(frame[name].iloc[rows]) for name in self.ids]
            counts.update(pair for pair in zip(names[kinds[codes[rows]]], *keys, strict=True) if pair[0])
            yield batch

    def _read(self, value: object) -> tuple[object, str]:
        number, unit = _split(value) if isinstance(value, str) else (value, "")
        return (number, unit) if unit in _SPELLINGS or unit in self.unlisted else (value, "")

    def check(self, counts: Counts, file: str) -> None:
        seen: dict[tuple[str, ...], str] = {}
        for unit, *key in counts:
            if (other := seen.setdefault(tuple(key), unit)) != unit:
                remedy = f", add {self.column} to --id, or keep one with --where" if self.column else ""
                raise InputError(
                    f"{file} gives {self.target!r} of {' / '.join(key) or 'its series'} in both {other} and {unit}, "
                    f"which cannot be added. Convert them to one unit{remedy}."
                )

    def warnings(self, counts: Counts) -> Iterator[str]:
        if len(units := sorted({key[0] for key in counts})) > 1:
            yield f"Each series is forecast in its own unit, but the totals add them up: {', '.join(units)}."


def _in_cells(sample: Sample, name: str) -> pd.Series:
    """How many rows have each unit. A currency is none: it is read with the number."""
    if sample.frame[name].dtype.kind in "iufbM":
        return pd.Series(dtype=int)
    rows = sample.text(name).value_counts()
    units = pd.Series([_split(cell)[1] for cell in rows.index], rows.index, object)
    worded = units[units != ""].drop_duplicates()
    currencies = [unit for cell, unit in worded.items() if count_numbers(np.array([cell], object))[0]]
    return rows.groupby(units).sum().drop(["", *currencies], errors="ignore")


def target_with_units(sample: Sample) -> str | None:
    """The column of quantities, where its units would keep it from being taken for one."""
    named = [name for name in sample.columns if _QUANTITY.fullmatch(plain(name))]
    found = [name for name in named or sample.columns if _in_cells(sample, name).sum() > len(sample.frame) / 2]
    alone = len(named) == 1 or (found and not any(sample.kind(name) == "number" for name in sample.columns))
    return found[0] if len(found) == 1 and alone else None


def infer_units(sample: Sample, target: str | None, ids: Sequence[str]) -> Units | None:
    if not (target and sample.own([target])):
        return None
    rows = _in_cells(sample, sample.own([target])[0])
    common = rows.sum() > max_unreadable(len(sample.frame))
    unlisted = tuple(unit for unit in rows.index if common and unit not in _SPELLINGS and rows[unit] > 1)
    if unlisted or rows.index.isin(_SPELLINGS).any():
        return Units(target=target, ids=tuple(ids), unlisted=unlisted, column=None)
    for name in sample.columns:
        if _UNIT_COLUMN.fullmatch(plain(name)) and any(plain(cell) in _UNITS for cell in sample.text(name).unique()):
            return Units(target=target, ids=tuple(ids), unlisted=(), column=name)
    return None

"""The table of `--overrides`, and the same as a run stores it.

A stored row has `key NAME` for each id and attribute (empty for all), `from`, `to`, `factor` and `units`. Units also
have the `shares` that their periods were first given, from the period that starts at `shared_from`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from shelfcast.config import options as take
from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.groups import group_ids
from shelfcast.core.timeline import Timeline
from shelfcast.core.words import printable
from shelfcast.ingest.assemble.matching import first_matches
from shelfcast.ingest.assemble.series_rows import find_headings, letters, numbers, read_rows
from shelfcast.ingest.parse.cells import text
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.frequency import DAY
from shelfcast.ingest.sources.chunks import Chunk, Input
from shelfcast.ingest.sources.opening import open_input
from shelfcast.ingest.validate.keys import describe
from shelfcast.ingest.validate.typed_dates import NEVER, first_periods, typed_dates
from shelfcast.pipeline.overrides import Override

MAX_ROWS = 200_000
_KEY = "key "
_OWN = ["from", "to", "factor", "units"]
_REMARK = re.compile(r"(?:note|comment|reason|remark|description|why|who|by|author|owner|source)s?|unnamed\d*|\s*")


def _chunk(table: Input, keys: pd.DataFrame, settings: Settings) -> Chunk:
    """Any other column might be an id under another name, without which a row would hold for all."""
    time = str(settings.time)
    if not table.head(table.columns[:1], MAX_ROWS)[1]:
        raise InputError(
            f"--overrides: {table.name} has over {MAX_ROWS:,} rows. Leave ids blank to name many series at once."
        )
    headings = find_headings(table, [], [*(name for name in keys if name not in _OWN), *_OWN, time])
    if not {"factor", "units"} & set(headings):
        raise InputError(f"--overrides needs a column factor or units. {table.name} has: {', '.join(table.columns)}.")
    for name in table.columns:
        if name not in headings.values() and not _REMARK.fullmatch(letters(name)):
            raise InputError(
                f"--overrides: {table.name} has a column {name!r}, which is none of {', '.join([*keys, *_OWN])}. "
                "Rename it, or call it note if it is only a remark."
            )
    chunk = read_rows(table, headings)
    if time in chunk.frame and time not in _OWN:
        if {"from", "to"} & set(chunk.frame):
            raise InputError(f"--overrides: {table.name} has both {time!r} and from or to. Keep one or the other.")
        chunk.frame["from"] = chunk.frame["to"] = chunk.frame[time]
    return chunk


def _amounts(chunk: Chunk, name: str, decimal: str | None) -> np.ndarray:
    if name not in chunk.frame:
        return np.full(len(chunk), np.nan)
    typed = pd.Series(text(chunk.frame[name]), dtype=object)
    if (signed := typed.str.contains(r"%|^\+")).any():
        raise InputError(
            f"{chunk.where(int(signed.argmax()))}: {name} takes a plain number. For 20% more, the factor is 1.2."
        )
    if name == "factor":
        # It has no thousands, so 1.125 is in no doubt.
        decimal = "," if typed.str.contains(",").any() else "."
    return numbers(chunk, name, decimal, take.amount)


def _rows(chunk: Chunk, keys: pd.DataFrame, settings: Settings, dates: DateFormat) -> pd.DataFrame:
    series = first_matches(keys, chunk.frame, [name for name in keys if name in chunk.frame and name not in _OWN])
    named = {name: text(chunk.frame[name]) != "" for name in keys if name in chunk.frame and name not in _OWN}
    if (lost := series < 0).any():
        row = int(lost.argmax())
        columns = [name for name, given in named.items() if given[row]]
        raise InputError(
            f"{chunk.where(row)}: no series has {printable(describe(chunk.frame, row, columns), 200)}. "
            f"Spell it as the sales do ({printable(describe(keys, 0, columns), 200)}), or remove the row."
        )
    ours = {_KEY + name: np.where(named.get(name, False), text(keys[name].iloc[series]), "") for name in keys}
    first, last = typed_dates(chunk, ["from", "to"], settings, dates)
    amounts = {name: _amounts(chunk, name, settings.decimal) for name in ("factor", "units")}
    rows = pd.DataFrame(ours | {"from": first, "to": last.where(last != NEVER)} | amounts)
    for faulty, problem in (
        (rows.factor.isna() == rows.units.isna(), "give either a factor or the units"),
        (rows["to"].dt.normalize() < rows["from"].dt.normalize(), "to lies before from"),
    ):
        if faulty.any():
            raise InputError(f"{chunk.where(int(faulty.argmax()))}: {problem}.")
    return rows


def _spans(rows: pd.DataFrame, timeline: Timeline) -> tuple[np.ndarray, np.ndarray, pd.Series]:
    """Each row's first period, the one after its last, and its last moment. A date without a time is its whole day."""
    last = rows["to"].mask(rows["to"] == rows["to"].dt.normalize(), rows["to"] + DAY - pd.Timedelta(1, "s"))
    first = first_periods(pd.DatetimeIndex(rows["from"].fillna(timeline.starts[timeline.end])), timeline)
    return first, timeline.starts.searchsorted(last.fillna(timeline.starts[-1]), side="right"), last


@dataclass(frozen=True, eq=False)
class Overrides:
    rows: pd.DataFrame
    """As they are stored."""

    @classmethod
    def read(
        cls,
        given: Any,
        keys: pd.DataFrame,
        timeline: Timeline,
        settings: Settings,
        dates: DateFormat,
        stored: "Overrides | None",
    ) -> Self:
        """A row that is `stored` already may have passed, so that one file can be given night after night."""
        chunk = _chunk(open_input(given, "the table of overrides", settings, _OWN), keys, settings)
        rows = _rows(chunk, keys, settings, dates)
        known = np.zeros(len(rows), bool)
        if stored:
            dated = stored.rows[stored.rows[["from", "to"]].notna().any(axis=1)]
            rows = rows.merge(dated.drop_duplicates(list(rows)), "left", list(rows), indicator="known")
            known = (rows.pop("known") == "both").to_numpy()
        else:
            rows = rows.assign(shares=None, shared_from=pd.DatetimeIndex([pd.NaT] * len(rows)))
        first, stop, last = _spans(rows, timeline)
        beyond = (first < timeline.end) | (last >= timeline.finish)
        for faulty, problem in (
            (np.maximum(first, timeline.end) >= stop, "its dates lie outside the horizon, {}. Mend or remove the row"),
            (
                rows.units.notna() & beyond,
                "its dates reach outside the horizon, {}. Give the units of only those, or a factor",
            ),
        ):
            if (faulty := np.asarray(faulty) & ~known).any():
                horizon = f"{timeline.label(timeline.end)} to {timeline.label(-1)}"
                raise InputError(f"{chunk.where(int(faulty.argmax()))}: {problem.format(horizon)}.")
        return cls(rows.assign(shares=[one if isinstance(one, np.ndarray) else None for one in rows.shares]))

    def about(self, row: int) -> str:
        named = self.rows.filter(regex=f"^{_KEY}").iloc[row]
        given = [f"{str(name).removeprefix(_KEY)}={value}" for name, value in named.items() if value]
        return printable(", ".join(given), 200) or "all series"

    def in_force(self, keys: pd.DataFrame, timeline: Timeline) -> Iterator[tuple[int, Override]]:
        """With their places. Of units whose periods have begun to pass, what was given to the rest remains."""
        named = self.rows.filter(regex=f"^{_KEY}").rename(columns=lambda name: name.removeprefix(_KEY))
        series = first_matches(keys, named, list(named))
        firsts, stops, _ = _spans(self.rows, timeline)
        began = timeline.starts.searchsorted(self.rows.shared_from.fillna(timeline.starts[0]))
        groups: dict[tuple[str, ...], np.ndarray] = {}
        each = zip(named.to_numpy() != "", self.rows.factor, self.rows.units, self.rows.shares, strict=True)
        for row, (given, factor, stated, shares) in enumerate(each):
            first, stop, units = max(firsts[row], timeline.end), stops[row], stated
            if shares is not None:
                stop = began[row] + len(shares)
                units = stated * (shares[first - began[row] :].sum() if first > began[row] else 1)
            if series[row] >= 0 and first < stop:
                columns = tuple(named.columns[given])
                if columns not in groups:
                    groups[columns] = group_ids(keys, columns)
                steps = slice(int(first - timeline.end), int(stop - timeline.end))
                yield (
                    row,
                    Override(
                        columns=columns,
                        group=int(groups[columns][series[row]]),
                        steps=steps,
                        factor=factor,
                        units=units,
                    ),
                )

    def shared_out(
        self, applied: Sequence[tuple[int, Override]], results: Sequence[np.ndarray], timeline: Timeline
    ) -> Self:
        """With the shares of the units that have none yet, from each override's sums by step."""
        shares, starts = list(self.rows.shares), self.rows.shared_from.copy()
        for (row, one), sums in zip(applied, results, strict=True):
            if shares[row] is None and not np.isnan(one.units):
                shares[row], starts[row] = sums / (sums.sum() or 1), timeline.starts[timeline.end + one.steps.start]
        return type(self)(self.rows.assign(shares=pd.Series(shares, dtype=object), shared_from=starts))

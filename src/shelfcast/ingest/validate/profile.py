"""The first look at all the rows. It settles what must hold for a whole column, in bounded memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shelfcast.config.settings import Settings
from shelfcast.ingest.parse.cells import distinct, tally, text, text_lookup
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.dates import Dates, read_dates
from shelfcast.ingest.parse.grouping import contains
from shelfcast.ingest.parse.numbers import MARKS, infer_decimal, readings
from shelfcast.ingest.parse.totals import names_a_total
from shelfcast.ingest.sources.chunks import Chunk, Scan

MOST_STAMPS = 1_000_000
MOST_VALUES = 100_000

# The minutes of a time, and the last digits of a spreadsheet's count of days or of the time since 1970.
_WITHIN_THE_HOUR = r":\d\d(?::\d\d(?:\.\d+)?)?|^(\d{5}[.,]\d\d)\d+$|^(1\d{6})(?:\d{3})+(?:\.\d+)?$"


def _counts(values: pd.Index, **counts: np.ndarray) -> pd.DataFrame:
    """By value, from lookup tables that end with the entry for nulls."""
    frame = pd.DataFrame({name: column[:-1] for name, column in counts.items()}, index=values)
    return frame[frame.rows > 0]


def _added(earlier: pd.DataFrame, counts: pd.DataFrame) -> pd.DataFrame:
    if earlier.empty or counts.empty:
        return counts if earlier.empty else earlier
    if earlier.index.dtype != counts.index.dtype:
        earlier, counts = (frame.set_axis(frame.index.astype(object)) for frame in (earlier, counts))
    return pd.concat([earlier, counts]).groupby(level=0, sort=False).sum()


def _thinned(times: pd.DataFrame) -> pd.DataFrame:
    """The first and the last stamp of each hour stand for the rest: they give the same days, span and opening hours."""
    if isinstance(times.index, pd.DatetimeIndex):
        order = times.index.asi8
        hours = times.index.as_unit("ns").asi8 // pd.Timedelta(1, "h").value
    else:
        texts = pa.array(text_lookup(times.index)[:-1], pa.string())
        order = np.argsort(pc.sort_indices(texts).to_numpy())
        hours = pc.replace_substring_regex(texts, _WITHIN_THE_HOUR, r"\1\2").dictionary_encode().indices.to_numpy()
    by_hour = pd.Series(order).groupby(hours)
    kept = np.where(order == by_hour.transform("max"), np.arange(len(times)), by_hour.transform("idxmin"))
    thin = times.groupby(kept).sum()
    return thin.set_axis(times.index[thin.index])


class Profile:
    """How many rows have each date, each driver's values and each series."""

    def __init__(
        self,
        scan: Scan,
        time: str | None,
        drivers: Sequence[str],
        target: str | None = None,
        ids: Sequence[str] | None = None,
    ) -> None:
        self.name = scan.input.name
        self.time = time
        self.target = target
        self._is_parquet = scan.input.sources[0].format == "parquet"
        self.rows = 0
        self.drivers = dict.fromkeys(drivers, pd.DataFrame({"rows": []}))
        self.hashes = np.empty(0, np.uint64)
        self.series_rows = np.empty(0, np.int64)
        self.has_totals = False
        self._times = self._marked = pd.DataFrame({"rows": []})
        for chunk in scan:
            self.rows += len(chunk)
            self._add(chunk.take(~chunk.row_ids.isin(chunk.overlong)) if len(chunk.overlong) else chunk)
            if ids is not None:
                self._add_series(chunk, ids)

    def _add(self, chunk: Chunk) -> None:
        frame = chunk.frame
        dated: Any = slice(None)
        if self.time:
            codes, values = distinct(chunk.coded(self.time))
            rows = tally(codes, len(values) + 1)
            recorded = dict.fromkeys(MARKS, rows)
            for mark, lacking in self._lacking(frame[self.target]).items() if self.target else ():
                recorded[mark] = rows - tally(codes[lacking], len(rows))
            self._times = _added(self._times, _counts(values, rows=rows, **recorded))
            if len(self._times) > MOST_STAMPS:
                self._times = _thinned(self._times)
            if self.drivers and (values.dtype.kind != "M" or rows[-1]):
                # What a total row or a repeated header has in a driver's column says nothing about the driver.
                digits = np.append(np.ones(len(values), bool), False)
                dated = (digits if values.dtype.kind == "M" else pd.Index(text_lookup(values)).str.contains(r"\d"))[
                    codes
                ]
        for name in self.drivers:
            codes, values = distinct(frame[name])
            counts = _counts(values, rows=tally(codes[dated], len(values) + 1))
            self.drivers[name] = _added(self.drivers[name], counts.head(MOST_VALUES)).head(MOST_VALUES)

    def _lacking(self, sales: pd.Series) -> dict[str, np.ndarray]:
        """Under each decimal mark, the rows without a number."""
        codes, values, by_mark, _ = readings(sales)
        if codes is None:
            return dict.fromkeys(MARKS, np.isnan(by_mark["."]))
        differ = ~np.isclose(by_mark["."], by_mark[","], rtol=0, atol=0, equal_nan=True)
        counts = _counts(values, rows=tally(codes, len(differ)) * differ)
        self._marked = _added(self._marked, counts.head(MOST_VALUES)).head(MOST_VALUES)
        return {mark: np.isnan(numbers)[codes] for mark, numbers in by_mark.items()}

    def _add_series(self, chunk: Chunk, ids: Sequence[str]) -> None:
        groups, members, hashes = chunk.series(ids)
        unseen = ~contains(self.hashes, hashes)
        new = np.sort(hashes[unseen])
        worded = [name for name in ids if len(new) and chunk.frame[name].dtype.kind not in "iuf"]
        names = (pd.unique(text(chunk.frame[name].iloc[members[unseen]])) for name in worded)
        self.has_totals = self.has_totals or any(map(names_a_total, names))
        places = np.searchsorted(self.hashes, new)
        self.hashes = np.insert(self.hashes, places, new)
        self.series_rows = np.insert(self.series_rows, places, 0)
        self.series_rows[np.searchsorted(self.hashes, hashes)] += tally(groups, len(members))

    def decimal(self, settings: Settings) -> str | None:
        return settings.decimal or infer_decimal(self._marked.rows, f"{self.name}, column {self.target!r}")

    def dates(self, settings: Settings, sales: DateFormat | None = None) -> Dates:
        """With a code for each distinct value. `sales` is the format of the sales, if this is a table for them."""
        column = pd.Series(self._times.index, name=self.time)
        rows = self.dated_rows.astype(float)
        return read_dates(column, settings.date_format, self.name, sales, settings.timezone, rows, self._is_parquet)

    @property
    def dated_rows(self) -> np.ndarray:
        """How many rows have each distinct value of the time column."""
        return self._times.rows.to_numpy()

    def recorded(self, dates: Dates, decimal: str | None) -> np.ndarray:
        """For each of the `dates`' stamps, how many rows have a number for their sales."""
        counts = np.zeros(len(dates.stamps), np.int64)
        np.add.at(counts, dates.codes, self._times[decimal or "."].to_numpy())
        return counts

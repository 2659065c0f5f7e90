"""The first look at all the rows. It settles what must hold for a whole column, in bounded memory."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from shelfcast.config.settings import Settings
from shelfcast.ingest.parse.cells import arrow_lookup, distinct, tally, text
from shelfcast.ingest.parse.clock import by_the_hour
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.dates import Dates, read_dates
from shelfcast.ingest.parse.frequency import HOUR
from shelfcast.ingest.parse.grouping import contains
from shelfcast.ingest.parse.numbers import DECIMAL_MARKS, infer_decimal, readings
from shelfcast.ingest.parse.timeline import MAX_PERIODS
from shelfcast.ingest.parse.totals import names_a_total
from shelfcast.ingest.sources.chunks import Chunk, Names
from shelfcast.ingest.sources.scan import Scan

MOST_STAMPS = 1_000_000
MOST_VALUES = 100_000

# The minutes of a time, and the last digits of a spreadsheet's count of days or of the time since 1970.
_WITHIN_THE_HOUR = r":\d\d(?::\d\d(?:\.\d+)?)?|^(\d{5}[.,]\d\d)\d+$|^(1\d{6})(?:\d{3})+(?:\.\d+)?$"


def _counts(values: pd.Index, **counts: np.ndarray) -> pd.DataFrame:
    """A frame of counts indexed by value, from lookup tables. Nulls and values with no rows are left out."""
    frame = pd.DataFrame({name: column[:-1] for name, column in counts.items()}, index=values)
    return frame if frame.rows.all() else frame.take(np.flatnonzero(frame.rows))


def _added(*parts: pd.DataFrame) -> pd.DataFrame:
    filled = [part for part in parts if not part.empty]
    if len(filled) < 2:
        return filled[0] if filled else parts[-1]
    if any(part.index.dtype != filled[0].index.dtype for part in filled):
        filled = [part.set_axis(part.index.astype(object)) for part in filled]
    return _merged(pd.concat(filled))


def _merged(counts: pd.DataFrame) -> pd.DataFrame:
    return counts.groupby(level=0, sort=False).sum()


def _thinned(times: pd.DataFrame) -> pd.DataFrame:
    """If there are too many stamps, keep the first and the last of each hour. They give the same days and hours."""
    if len(times) <= min(MOST_STAMPS, MAX_PERIODS):
        return times
    if isinstance(times.index, pd.DatetimeIndex):
        hours, within = np.divmod(times.index.as_unit("ns").asi8, HOUR.value)
        hours, order = pd.factorize(hours)[0], within
    else:
        codes, texts, within = by_the_hour(arrow_lookup(times.index)[:-1])
        coarse = pc.replace_substring_regex(texts, _WITHIN_THE_HOUR, r"\1\2").dictionary_encode()
        hours = coarse.indices.to_numpy()[codes]
        order = np.argsort(pc.sort_indices(texts).to_numpy())[codes] * (HOUR.value // 1000) + within // 1000
    # Whole minutes may be the periods of the rows. So many seconds can only be those of a log.
    if (within % (HOUR.value // 60) == 0).mean() > 0.5 and len(merged := _merged(times)) <= MOST_STAMPS:
        return merged
    by_hour = pd.Series(order).groupby(hours)
    first, last = by_hour.idxmin().to_numpy(), by_hour.idxmax().to_numpy()
    kept = first[hours]
    kept[last] = last
    thin = times.groupby(kept).sum()
    return thin.set_axis(times.index[thin.index])


def _have_digits(values: pd.Index) -> np.ndarray:
    return pc.match_substring_regex(arrow_lookup(values), r"\p{Nd}").to_numpy(zero_copy_only=False)


class Profile:
    """How many rows have each date, each driver's values and each series."""

    def __init__(self, names: Names, time: str | None, drivers: Sequence[str], target: str | None) -> None:
        """An empty profile."""
        self.name = names.name
        self.time = time
        self.target = target
        self._is_parquet = names.format == "parquet"
        self.rows = 0
        self.drivers = dict.fromkeys(drivers, pd.DataFrame({"rows": []}))
        self.hashes = np.empty(0, np.uint64)
        self.series_rows = np.empty(0, np.int64)
        self.has_totals = False
        self._times = self._doubtful = pd.DataFrame({"rows": []})

    @classmethod
    def of(
        cls,
        scan: Scan,
        time: str | None,
        drivers: Sequence[str],
        target: str | None = None,
        ids: Sequence[str] | None = None,
    ) -> Self:
        """Make the first pass over an input."""
        return scan.map_and_add(cls._of_stretch, cls.add, cls(scan.input.names, time, drivers, target), ids)[1]

    @classmethod
    def _of_stretch(cls, chunks: Iterable[Chunk], empty: Self, ids: Sequence[str] | None) -> tuple[None, Self]:
        profile = copy(empty)
        profile.drivers = dict(empty.drivers)
        for chunk in chunks:
            profile.rows += len(chunk)
            profile._add(chunk.take(~chunk.row_ids.isin(chunk.overlong)) if len(chunk.overlong) else chunk)
            if ids is not None:
                profile._add_series(chunk, ids)
        return None, profile

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        """Combine the profiles of consecutive stretches."""
        total = copy(parts[0])
        total.rows = sum(part.rows for part in parts)
        total.has_totals = any(part.has_totals for part in parts)
        total._times = _thinned(_added(*(part._times for part in parts)))
        total._doubtful = _added(*(part._doubtful for part in parts)).head(MOST_VALUES)
        total.drivers = {
            name: _added(*(part.drivers[name] for part in parts)).head(MOST_VALUES) for name in total.drivers
        }
        total.hashes, places = np.unique(np.concatenate([part.hashes for part in parts]), return_inverse=True)
        rows = np.concatenate([part.series_rows for part in parts])
        total.series_rows = np.bincount(places, rows, len(total.hashes)).astype(np.int64)
        return total

    def _add(self, chunk: Chunk) -> None:
        frame = chunk.frame
        dated: Any = slice(None)
        if self.time:
            codes, values = chunk.coded(self.time)
            rows = tally(codes, len(values) + 1)
            recorded = dict.fromkeys(DECIMAL_MARKS, rows)
            for mark, lacking in self._lacking(frame[self.target]).items() if self.target else ():
                recorded[mark] = rows - tally(codes[lacking], len(rows))
            self._times = _thinned(_added(self._times, _counts(values, rows=rows, **recorded)))
            if self.drivers and (values.dtype.kind != "M" or rows[-1]):
                # What a total row or a repeated header has in a driver's column says nothing about the driver.
                digits = np.append(np.ones(len(values), bool), False)
                dated = (digits if values.dtype.kind == "M" else _have_digits(values))[codes]
        for name in self.drivers:
            codes, values = distinct(frame[name])
            counts = _counts(values, rows=tally(codes[dated], len(values) + 1))
            self.drivers[name] = _added(self.drivers[name], counts.head(MOST_VALUES)).head(MOST_VALUES)

    def _lacking(self, sales: pd.Series) -> dict[str, np.ndarray]:
        """Under each decimal mark, the rows without a number."""
        codes, values, by_mark, _ = readings(sales)
        if codes is None:
            return dict.fromkeys(DECIMAL_MARKS, np.isnan(by_mark["."]))
        differ = ~np.isclose(by_mark["."], by_mark[","], rtol=0, atol=0, equal_nan=True)
        counts = _counts(values, rows=tally(codes, len(differ)) * differ)
        self._doubtful = _added(self._doubtful, counts.head(MOST_VALUES)).head(MOST_VALUES)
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
        return settings.decimal or infer_decimal(self._doubtful.rows, f"{self.name}, column {self.target!r}")

    def dates(self, settings: Settings, sales: DateFormat | None = None) -> Dates:
        """Infer the dates' format, and read each distinct value. A joined table is given that of the `sales`."""
        rows = self.dated_rows.astype(float)
        return read_dates(self.times, settings.date_format, self.name, sales, settings.timezone, rows, self._is_parquet)

    @property
    def times(self) -> pd.Series:
        """The distinct values of the time column."""
        return pd.Series(self._times.index, name=self.time)

    @property
    def dated_rows(self) -> np.ndarray:
        """How many rows have each distinct value of the time column."""
        return self._times.rows.to_numpy()

    def recorded(self, dates: Dates, decimal: str | None) -> np.ndarray:
        """For each of the `dates`' stamps, how many rows have a number for their sales."""
        counts = np.zeros(len(dates.stamps), np.int64)
        np.add.at(counts, dates.codes, self._times[decimal or "."].to_numpy())
        return counts

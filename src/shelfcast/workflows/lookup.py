"""Finding series in a run's stored tables, and their history as blocks again."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.lazy import cached_property
from shelfcast.core.panel import Driver, Panel
from shelfcast.core.schema import lines_ahead, own_name, quantile_names, user_columns
from shelfcast.core.timeline import Timeline
from shelfcast.ingest.cells import as_text, spelling, text
from shelfcast.report import charts
from shelfcast.store.parts import (
    Block,
    Parts,
    StoredBlock,
    Tables,
    frames,
    from_history,
    open_block,
    read_part,
    to_arrow,
)
from shelfcast.tables.highlights import lines
from shelfcast.tables.status import Columns


def _matches(frame: pd.DataFrame, wanted: Mapping[str, str]) -> np.ndarray:
    return np.all([np.ones(len(frame), bool), *(text(frame[name]) == value for name, value in wanted.items())], axis=0)


class Lookup:
    def __init__(self, tables: Tables, info: dict[str, Any]) -> None:
        self.tables, self.info = tables, info
        # What the joined tables held is stored, and a model that was an object is only named.
        options = {option.name: info["settings"].get(option.name) for option in fields(Settings)}
        self.settings = Settings.of(options | {"join": None, "events": None})
        self.ids, self.band = list(self.settings.id or ()), quantile_names(self.settings.quantiles)
        self._taken = user_columns(self.ids, str(self.settings.time), self.settings.totals)

    @cached_property
    def timeline(self) -> Timeline:
        periods, read, settings = self.tables["periods"], self.info["input"], self.settings
        clock = pd.DatetimeIndex(periods.date), pd.DatetimeIndex(periods.start), periods.slot.to_numpy()
        seasons, partial = settings.season or (1,), tuple(read["partial"])
        return Timeline(*clock, str(settings.freq), read["days"], seasons, read["periods"], partial)

    @cached_property
    def blocks(self) -> list[Block]:
        history, columns = self.tables.stored["history"], [*self.ids, *self.settings.attributes]
        drivers = tuple(Driver(**one | {"levels": tuple(one["levels"])}) for one in self.info["input"]["drivers"])
        periods = len(self.timeline.dates)
        if not isinstance(history, Parts):
            return [from_history(to_arrow(history), history[columns], drivers, periods)]
        keys = (read_part(path, [*columns, own_name("hash", columns)]).to_pandas()[columns] for path in history.paths)
        return [StoredBlock(path, one, drivers, periods) for path, one in zip(history.paths, keys, strict=True)]

    @cached_property
    def keys(self) -> pd.DataFrame:
        return pd.concat([block.keys for block in self.blocks], ignore_index=True)

    def wanted(self, given: Mapping[str, Any]) -> dict[str, str]:
        """Columns and values as a user gives them, checked against the keys."""
        wanted: dict[str, str] = {}
        for name, value in given.items():
            if (column := spelling(name, list(self.keys))) is None:
                raise InputError(f"The run has no id {name!r}. Its ids are: {', '.join(self.ids) or 'none'}.")
            wanted[column] = "" if value is None else as_text(value)
            if wanted[column] not in (values := pd.unique(text(self.keys[column]))):
                near = get_close_matches(wanted[column], values[:100_000], 3) or values[:3]
                raise InputError(f"No series has {column}={wanted[column]}. There are, for example: {', '.join(near)}.")
        if not _matches(self.keys, wanted).any():
            raise InputError(f"No series has {' and '.join(map('='.join, wanted.items()))} together.")
        return wanted

    def only(self, wanted: Mapping[str, str]) -> dict[str, str] | None:
        """All the ids of the series that matches, if just one does."""
        found = self.keys[_matches(self.keys, wanted)]
        return {name: text(found[name])[0] for name in self.ids} if len(found) == 1 else None

    def panels(self, wanted: Mapping[str, str]) -> Iterator[Panel]:
        for block in self.blocks:
            if len(rows := np.flatnonzero(_matches(block.keys, wanted))):
                yield open_block(block).take(rows)

    def rows(self, name: str, wanted: Mapping[str, str]) -> pd.DataFrame:
        """A table's rows that match, with only our own columns, under their plain names, and `period` for the time."""
        for frame in frames(self.tables.stored[name]):
            if len(found := frame[_matches(frame, wanted)]):
                break
        ours = found.drop(columns=[column for column in found if column in self._taken])
        ours = ours.rename(columns=lambda column: column.rstrip("_")).reset_index(drop=True)
        time = self.settings.time
        return ours.assign(period=self.timeline.dates.get_indexer(found[time])) if time in found else ours

    def series_lines(self, ids: Mapping[str, str]) -> Columns:
        """Over the whole history and horizon."""
        tables = {}
        for name in ("changes", "backtest", "forecast"):
            rows = self.rows(name, ids).assign(row=0)
            tables[name] = {column: rows[column].to_numpy() for column in rows}
        found = lines(next(self.panels(ids)), tables, np.zeros(1, int), range(len(self.timeline.dates)), self.band)
        return {name: values[0] for name, values in found.items() if not np.isnan(values).all()}

    def _total_lines(self, wanted: Mapping[str, str]) -> Columns:
        level = next(("/".join(one) for one in self.settings.totals if set(one) == set(wanted)), None)
        if wanted and level is None:
            raise InputError(f"That is several series: name all of {self.ids}, or run with totals=[{list(wanted)}].")
        name = "total" if level is None else level + "_" * (level in ("total", "series"))
        ahead, end = self.rows("totals", {own_name("level", self._taken): name, **wanted}), self.timeline.end
        found = {
            line: np.append(np.full(end, np.nan), ahead[column]) for line, column in lines_ahead(self.band).items()
        }
        by_block = [pd.DataFrame(panel.sales[:, :end]).sum(min_count=1) for panel in self.panels(wanted)]
        sales = pd.concat(by_block, axis=1).sum(axis=1, min_count=1)
        return found | {"sales": np.append(sales, np.full(len(ahead), np.nan))}

    def chart(self, given: Mapping[str, Any]) -> charts.Figure:
        """Of a series, or of a sum that the run has."""
        ids = self.only(wanted := self.wanted(given))
        found = self._total_lines(wanted) if ids is None else self.series_lines(ids)
        return charts.timeline(self.timeline.dates, found, self.band, self.settings.horizon)

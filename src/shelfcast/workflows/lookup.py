"""Finding series in a stored run, and the lines of their charts."""

from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.core.panel import Panel
from shelfcast.core.schema import lines_ahead, our_columns, own_name, quantile_names, user_columns
from shelfcast.ingest import as_text, spelling, text
from shelfcast.pipeline.hierarchy.totals import levels
from shelfcast.report import charts
from shelfcast.store.history import Block, as_recorded, open_block
from shelfcast.store.parts import frames
from shelfcast.store.run import StoredRun
from shelfcast.tables.highlights import lines
from shelfcast.tables.layout import Columns


def _matches(frame: pd.DataFrame, wanted: Mapping[str, str]) -> np.ndarray:
    return np.all([np.ones(len(frame), bool), *(text(frame[name]) == value for name, value in wanted.items())], axis=0)


class Lookup:
    def __init__(self, run: StoredRun) -> None:
        self.run, self.settings, self.timeline, self.keys = run, run.settings, run.timeline, run.keys
        self.ids = self.settings.ids
        self.band = quantile_names(self.settings.quantiles)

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

    def places(self, wanted: Mapping[str, str]) -> Iterator[tuple[int, np.ndarray]]:
        """The blocks that have series that match, and their rows there."""
        for number, block in enumerate(self.run.blocks):
            if len(rows := np.flatnonzero(_matches(block.keys, wanted))):
                yield number, rows

    def panels(self, wanted: Mapping[str, str], opened: Callable[[Block], Panel] = open_block) -> Iterator[Panel]:
        return (opened(self.run.blocks[number]).take(rows) for number, rows in self.places(wanted))

    def _theirs(self, table: str) -> set[str]:
        return user_columns(self.ids, str(self.settings.time), self.settings.totals if table == "totals" else ())

    def rows(self, name: str, wanted: Mapping[str, str]) -> pd.DataFrame:
        """A table's rows that match, with only our own columns, under their plain names, and `period` for the time."""
        for frame in frames(self.run.tables.stored[name]):
            if len(found := frame[_matches(frame, wanted)]):
                break
        ours = our_columns(found, self._theirs(name)).reset_index(drop=True)
        time = self.settings.time
        return ours.assign(period=self.timeline.dates.get_indexer(found[time])) if time in found else ours

    def series_lines(self, ids: Mapping[str, str]) -> Columns:
        """Over the whole history and horizon."""
        tables = {}
        for name in ("changes", "backtest", "forecast"):
            rows = self.rows(name, ids).assign(row=0)
            if name == "changes" and "changes_from" in self.run.info:
                earlier = self.rows("fitted_changes", ids).assign(row=0)
                earlier = earlier[earlier.period < self.run.info["changes_from"]]
                rows = pd.concat([one for one in (earlier, rows) if len(one)] or [rows])
            tables[name] = {column: rows[column].to_numpy() for column in rows}
        panel = next(self.panels(ids))
        found = lines(panel, tables, np.zeros(1, int), range(len(self.timeline.dates)), self.band)
        if panel.succession:
            # Those sales are its predecessor's, and were forecast under that name.
            found["backtest"][panel.succession.borrowed > 0] = np.nan
        return {name: values[0] for name, values in found.items() if not np.isnan(values).all()}

    def _total_lines(self, wanted: Mapping[str, str]) -> Columns:
        level = next((name for name, own in levels(self.settings.totals).items() if set(own) == set(wanted)), None)
        if level is None:
            raise InputError(f"That is several series: name all of {self.ids}, or run with totals=[{list(wanted)}].")
        ahead = self.rows("totals", {own_name("level", self._theirs("totals")): level, **wanted})
        end = self.timeline.end
        found = {
            line: np.append(np.full(end, np.nan), ahead[column]) for line, column in lines_ahead(self.band).items()
        }
        by_block = [pd.DataFrame(panel.sales[:, :end]).sum(min_count=1) for panel in self.panels(wanted, as_recorded)]
        sales = pd.concat(by_block, axis=1).sum(axis=1, min_count=1)
        return found | {"sales": np.append(sales, np.full(len(ahead), np.nan))}

    def chart(self, given: Mapping[str, Any]) -> charts.Figure:
        """Of a series, or of a sum that the run has."""
        ids = self.only(wanted := self.wanted(given))
        found = self._total_lines(wanted) if ids is None else self.series_lines(ids)
        return charts.timeline(self.timeline.dates, found, self.band, self.settings.horizon)

"""The series that are measured: a user's file or a simulated chain, as one dense table."""

import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.ingest import read
from shelfcast.workflows.synthetic import simulate


@dataclass(frozen=True)
class Sample:
    values: np.ndarray
    """(series, history and horizon), in a pseudo-random order. The peers take no gaps, so an absent period is 0."""
    dates: pd.DatetimeIndex
    freq: str
    season: int
    horizon: int
    reading: float = 0
    """The seconds that all of a user's input took to read."""

    @classmethod
    def of(cls, inputs, options, series):
        kept = []

        def keep(block, settings, number):
            """Of a large chain, only the first blocks stay in memory."""
            if sum(map(len, kept)) < series:
                kept.append(block.sales.copy())

        chain, seconds, _ = timed(read, inputs, Settings.of(options), None, keep)
        timeline, values = chain.timeline, np.vstack(kept or [block.sales for block in chain.blocks])
        values, dates = np.nan_to_num(values[:series, : timeline.end]), timeline.dates[: timeline.end]
        return cls(values, dates, timeline.freq, timeline.season, chain.settings.horizon, seconds)

    @classmethod
    def simulated(cls, series, periods, horizon):
        with tempfile.TemporaryDirectory() as folder:
            simulate(Path(folder) / "chain.parquet", series, periods + horizon, seed=0)
            options = {"id": "store,item", "time": "date", "target": "sales", "horizon": horizon}
            return replace(cls.of(Path(folder) / "chain.parquet", options, series), reading=0)

    def __len__(self):
        return len(self.values)

    def first(self, series):
        return replace(self, values=self.values[:series])

    def history(self):
        """All but the last horizon, in the layout that statsforecast and shelfcast both take."""
        dates = self.dates[: -self.horizon]
        ids, y = np.arange(len(self)).repeat(len(dates)), self.values[:, : -self.horizon].ravel()
        return pd.DataFrame({"unique_id": ids, "ds": dates[np.tile(np.arange(len(dates)), len(self))], "y": y})

    def wape(self, forecast):
        """Of a (series, horizon) forecast for the first series."""
        actual = self.values[: len(forecast), -self.horizon :]
        return 100 * np.abs(np.maximum(forecast, 0) - actual).sum() / np.abs(actual).sum()


def timed(function, *arguments):
    """(result, wall seconds, CPU seconds of this process)"""
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, time.perf_counter() - wall, time.process_time() - cpu

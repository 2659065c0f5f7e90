"""The blocks' results as the user's tables: their own keys, calendar and column names, in the order of their ids."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from shelfcast.core.groups import group_ids, places
from shelfcast.core.schema import IDS, QUANTILES, TABLES, TIME, own_name, quantile_names, user_columns
from shelfcast.evaluate.metrics import overall, pool, tally
from shelfcast.pipeline.hierarchy.reconcile import Total
from shelfcast.pipeline.hierarchy.totals import levels
from shelfcast.pipeline.job import Job
from shelfcast.tables.status import Columns
from shelfcast.workflows.finish import METHODS, Scores


def _order(keys: pd.DataFrame) -> np.ndarray:
    codes = [pd.factorize(keys[column], sort=True)[0] for column in reversed(keys.columns)]
    return np.lexsort(codes) if codes else np.arange(len(keys))


def ranks(ids: pd.DataFrame) -> np.ndarray:
    """Each series' place in the order of the ids."""
    return np.argsort(_order(ids))


def in_id_order(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table from the blocks' parts of it."""
    filled = [part for part in parts if len(part)] or parts[:1]
    whole = pd.concat(filled)
    # Each series' rows are together and in order, so only the series need sorting.
    rank = whole.index.to_numpy()
    starts = np.flatnonzero(np.diff(rank, prepend=-1))
    order = np.argsort(rank[starts])
    lengths = np.diff(starts, append=len(rank))[order]
    rows = np.arange(len(rank)) + (starts[order] - (lengths.cumsum() - lengths)).repeat(lengths)
    return whole.take(rows).set_axis(pd.RangeIndex(len(rows)), copy=False)


class Layout:
    def __init__(self, job: Job) -> None:
        self.settings, self.dates, self.end = job.settings, job.timeline.dates, job.timeline.end
        self.ids = list(job.settings.id or ())

    def frame(self, name: str, columns: Mapping[str, object], keys: pd.DataFrame) -> pd.DataFrame:
        """A table as the schema lays it out."""
        named: dict[str, object] = {}
        taken = user_columns(self.ids, str(self.settings.time), self.settings.totals)
        for column in (
            TABLES[name].columns if name in TABLES else (IDS, *(TIME if n == "period" else n for n in columns))
        ):
            if column == IDS:
                named |= {key: keys[key].array for key in keys.columns}
            elif column == TIME:
                named[str(self.settings.time)] = self.dates[columns["period"]]
            else:
                for own in quantile_names(self.settings.quantiles) if column == QUANTILES else [column]:
                    named[own_name(own, taken)] = self.dates[columns[own]] if own == "origin" else columns[own]
        return pd.DataFrame(named, copy=False)

    def of_series(self, name: str, columns: Columns, keys: pd.DataFrame, rank: np.ndarray) -> pd.DataFrame:
        """A block's part of a table, in the order of its series' `rank`, which is its index."""
        order = np.argsort(rank[columns["row"]], kind="stable")
        rows, values = columns["row"][order], {key: column[order] for key, column in columns.items() if key != "row"}
        return self.frame(name, values, keys[self.ids].take(rows)).set_axis(rank[rows], copy=False)

    def totals(self, series: pd.DataFrame, scores: Scores, totals: Mapping[str, Total]) -> pd.DataFrame:
        """`series` has the keys of the whole chain."""
        horizon, parts = self.settings.horizon, []
        # A column that a level lacks is empty in its rows, which must not turn whole-number ids into floats.
        every = series[list(dict.fromkeys(column for level in self.settings.totals for column in level))]
        every = every.convert_dtypes(infer_objects=False, convert_string=False, convert_floating=False)
        for level, columns in levels(self.settings).items():
            sums = scores.ahead[level]
            members = np.unique(group_ids(series, columns), return_index=True)[1]
            order = _order(series[list(columns)].take(members))
            forecast = sums["forecast"][order]
            values: Columns = {"forecast": forecast.ravel(), "level": np.full(forecast.size, level, object)}
            values["period"] = np.tile(self.end + np.arange(horizon), len(order))
            if self.settings.quantiles:
                quantiles = totals[level].quantiles(sums.ids[order], forecast).reshape(-1, forecast.size)
                values |= dict(zip(quantile_names(self.settings.quantiles), quantiles, strict=True))
            rows = members[order].repeat(horizon)
            keys = {
                key: every[key].array.take(rows if key in columns else 0 * rows - 1, allow_fill=True) for key in every
            }
            parts.append(self.frame("totals", values, pd.DataFrame(keys)))
        return pd.concat(parts, ignore_index=True)

    def accuracy(self, scores: Scores, totals: Sequence[Mapping[str, Total]]) -> pd.DataFrame:
        """`totals` are those of the backtest windows."""
        rows = [{"level": "series", "method": name, **overall(scores.tallies[name])} for name in METHODS if totals]
        for level in levels(self.settings) if totals else ():
            scored, horizon = scores.scored[level], self.settings.horizon
            actual = np.where(scored["count"] > 0, scored["actual"], np.nan)
            width = actual.shape[1]
            windows = np.split(
                np.pad(scored["final"], ((0, 0), (0, len(totals) * horizon - width))), len(totals), axis=1
            )
            bands = [total[level].quantiles(scored.ids, one) for total, one in zip(totals, windows, strict=True)]
            scales = [total[level].direct.scale[places(total[level].direct.ids, scored.ids)] for total in totals]
            scale, quantiles = (
                np.hstack(scales).repeat(horizon, axis=1)[:, :width],
                np.concatenate(bands, -1)[..., :width],
            )
            for method in METHODS:
                sums = tally(actual, scored[method], scale, quantiles if method == "final" else ())
                rows.append({"level": level, "method": method, **overall(pool(sums))})
        return pd.DataFrame(rows, columns=TABLES["accuracy"].columns)

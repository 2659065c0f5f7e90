"""The blocks' results as the user's tables: their own keys, calendar and column names, in the order of their ids."""

from collections.abc import Mapping, Sequence, Sized

import numpy as np
import pandas as pd

from shelfcast.core.groups import Sums, group_ids
from shelfcast.core.schema import IDS, QUANTILES, TABLES, TIME, own_name, quantile_names, user_columns
from shelfcast.pipeline.hierarchy.totals import levels
from shelfcast.pipeline.job import Job

Columns = dict[str, np.ndarray]
"""Of a block's part of a table. `row` is a series' place in the block; `period` and `origin` are on the timeline."""


def _order(keys: pd.DataFrame) -> np.ndarray:
    codes = [pd.factorize(keys[column], sort=True)[0] for column in reversed(keys.columns)]
    return np.lexsort(codes) if codes else np.arange(len(keys))


def ranks(ids: pd.DataFrame) -> np.ndarray:
    """Each series' place in the order of the ids."""
    return np.argsort(_order(ids))


def ranks_by_block(ids: pd.DataFrame, blocks: Sequence[Sized]) -> list[np.ndarray]:
    return np.split(ranks(ids), np.cumsum([len(block) for block in blocks[:-1]], dtype=int))


def nullable(keys: pd.DataFrame) -> pd.DataFrame:
    """In types that can hold blanks, which would otherwise turn whole-number ids into floats."""
    return keys.convert_dtypes(infer_objects=False, convert_string=False, convert_floating=False)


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


def joined_by_ids(parts: Sequence[pd.DataFrame], ids: list[str]) -> pd.DataFrame:
    """One table from those of several runs, in the order of the ids. Each series' rows keep their order."""
    table = pd.concat([part for part in parts if len(part)] or parts[-1:], ignore_index=True)
    # Ids that were numbers are text in the runs since a name joined them.
    table = table.astype({name: str for name in ids if pd.api.types.infer_dtype(table[name]).startswith("mixed")})
    return table.take(_order(table[ids])).reset_index(drop=True)


class Layout:
    def __init__(self, job: Job) -> None:
        self.settings = job.settings
        self.dates, self.end = job.timeline.dates, job.timeline.end
        self.ids = job.settings.ids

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
            elif column != "unadjusted" or column in columns:
                for own in quantile_names(self.settings.quantiles) if column == QUANTILES else [column]:
                    named[own_name(own, taken)] = self.dates[columns[own]] if own == "origin" else columns[own]
        return pd.DataFrame(named, copy=False)

    def of_series(self, name: str, columns: Columns, keys: pd.DataFrame, rank: np.ndarray) -> pd.DataFrame:
        """A block's part of a table, in the order of its series' `rank`, which is its index."""
        order = np.argsort(rank[columns["row"]], kind="stable")
        rows = columns["row"][order]
        values = {key: column[order] for key, column in columns.items() if key != "row"}
        return self.frame(name, values, keys[self.ids].take(rows)).set_axis(rank[rows], copy=False)

    def totals(
        self, series: pd.DataFrame, ahead: Mapping[str, Sums], quantiles: Mapping[str, np.ndarray]
    ) -> dict[str, pd.DataFrame]:
        """`series` has the keys of the whole chain. The forecasts and their (quantiles, sums, horizon) go by level.

        `rounded_totals` has, row for row, the sums of the series' rounded forecasts.
        """
        horizon = self.settings.horizon
        parts, rounded = [], []
        # A column that a level lacks is empty in its rows.
        every = nullable(series[list(dict.fromkeys(column for level in self.settings.totals for column in level))])
        for level, columns in levels(self.settings.totals).items():
            sums = ahead[level]
            members = np.unique(group_ids(series, columns), return_index=True)[1]
            order = _order(series[list(columns)].take(members))
            forecast = sums["forecast"][order]
            rounded.append(sums["rounded"][order].ravel())
            values: Columns = {"forecast": forecast.ravel(), "level": np.full(forecast.size, level, object)}
            values["period"] = np.tile(self.end + np.arange(horizon), len(order))
            if self.settings.quantiles:
                ordered = quantiles[level][:, order].reshape(-1, forecast.size)
                values |= dict(zip(quantile_names(self.settings.quantiles), ordered, strict=True))
            rows = members[order].repeat(horizon)
            keys = {
                key: every[key].array.take(rows if key in columns else 0 * rows - 1, allow_fill=True) for key in every
            }
            parts.append(self.frame("totals", values, pd.DataFrame(keys)))
        return {
            "totals": pd.concat(parts, ignore_index=True),
            "rounded_totals": pd.DataFrame({"forecast": np.concatenate(rounded)}),
        }

"""The blocks' results as the user's tables: their own keys, calendar and column names, in the order of their ids."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from shelfcast.evaluate.metrics import overall, tally
from shelfcast.evaluate.reconcile import Total
from shelfcast.evaluate.totals import levels
from shelfcast.groups import Sums, group_ids, places
from shelfcast.origin import Job
from shelfcast.panel import Panel
from shelfcast.run.finish import METHODS, BlockResult
from shelfcast.run.pilot import Plan
from shelfcast.run.status import Columns
from shelfcast.schema import IDS, QUANTILES, TABLES, TIME, own_name, quantile_names, user_columns


def _order(keys: pd.DataFrame) -> np.ndarray:
    codes = [pd.factorize(keys[column], sort=True)[0] for column in reversed(keys.columns)]
    return np.lexsort(codes) if codes else np.arange(len(keys))


class Tables:
    def __init__(self, job: Job, blocks: Sequence[Panel], results: Sequence[BlockResult]) -> None:
        self.settings, self.dates, self.end = job.settings, job.timeline.dates, job.timeline.end
        self.blocks, self.results = blocks, results
        self.keys = pd.concat([block.keys for block in blocks], ignore_index=True)
        self.ids = self.keys[list(job.settings.id or ())]
        self.order = _order(self.ids)

    def frame(self, name: str, columns: Mapping[str, object], keys: pd.DataFrame) -> pd.DataFrame:
        """A table as the schema lays it out."""
        named: dict[str, object] = {}
        taken = user_columns(list(self.ids), str(self.settings.time), self.settings.totals)
        for column in TABLES[name].columns if name in TABLES else (IDS, *columns):
            if column == IDS:
                named |= {key: keys[key].array for key in keys.columns}
            elif column == TIME:
                named[str(self.settings.time)] = self.dates[columns["period"]]
            else:
                for own in quantile_names(self.settings.quantiles) if column == QUANTILES else [column]:
                    named[own_name(own, taken)] = self.dates[columns[own]] if own == "origin" else columns[own]
        return pd.DataFrame(named, copy=False)

    def of_series(self, name: str) -> pd.DataFrame:
        parts = [result.tables[name] for result in self.results]
        starts = np.cumsum([0, *map(len, self.blocks)])
        rows = np.concatenate([part["row"] + start for part, start in zip(parts, starts, strict=False)])
        order = np.argsort(np.argsort(self.order)[rows], kind="stable")
        columns = {key: np.concatenate([part[key] for part in parts])[order] for key in parts[0] if key != "row"}
        return self.frame(name, columns, self.ids.take(rows[order]))

    def history(self) -> pd.DataFrame:
        """A row for each series, with a list of values in each cell: what a run needs to be explained later."""
        parts = []
        for block in self.blocks:
            arrays = {"sales": block.sales, "blank": block.blank}
            arrays |= {"closed": block.closed} if self.settings.open else {}
            arrays |= {"sold_out": block.sold_out} if self.settings.in_stock else {}
            arrays |= {f"driver {driver.name}": values for driver, values in block.drivers.items()}
            parts.append(block.keys.assign(**{own_name(name, block.keys): list(rows) for name, rows in arrays.items()}))
        return pd.concat(parts, ignore_index=True).take(self.order).reset_index(drop=True)

    def totals(self, totals: Mapping[str, Total]) -> pd.DataFrame:
        horizon, parts = self.settings.horizon, []
        # A column that a level lacks is empty in its rows, which must not turn whole-number ids into floats.
        every = self.keys[list(dict.fromkeys(column for level in self.settings.totals for column in level))]
        every = every.convert_dtypes(infer_objects=False, convert_string=False, convert_floating=False)
        for level, columns in levels(self.settings).items():
            sums = Sums.add([result.ahead[level] for result in self.results])
            members = np.unique(group_ids(self.keys, columns), return_index=True)[1]
            order = _order(self.keys[list(columns)].take(members))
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

    def accuracy(self, plans: Sequence[Plan], totals: Sequence[Mapping[str, Total]]) -> pd.DataFrame:
        """`plans` and `totals` are those of the backtest windows."""
        rows = []
        for method in METHODS if plans else ():
            parts = [result.tallies[method] for result in self.results]
            sums = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            rows.append({"level": "series", "method": method, **overall(sums)})
        for level in levels(self.settings) if plans else ():
            scored, horizon = Sums.add([result.scored[level] for result in self.results]), self.settings.horizon
            actual = np.where(scored["count"] > 0, scored["actual"], np.nan)
            width = actual.shape[1]
            windows = np.split(np.pad(scored["final"], ((0, 0), (0, len(plans) * horizon - width))), len(plans), axis=1)
            bands = [total[level].quantiles(scored.ids, one) for total, one in zip(totals, windows, strict=True)]
            scales = [total[level].direct.scale[places(total[level].direct.ids, scored.ids)] for total in totals]
            scale, quantiles = (
                np.hstack(scales).repeat(horizon, axis=1)[:, :width],
                np.concatenate(bands, -1)[..., :width],
            )
            for method in METHODS:
                sums = tally(actual, scored[method], scale, quantiles if method == "final" else ())
                rows.append({"level": level, "method": method, **overall(sums)})
        return pd.DataFrame(rows, columns=TABLES["accuracy"].columns)

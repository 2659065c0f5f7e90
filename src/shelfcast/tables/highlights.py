"""What the report shows of the series: counts that add up across blocks, and the few that get a chart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from shelfcast.core.groups import add_figures
from shelfcast.core.panel import Panel
from shelfcast.core.schema import CHANGES, OCCASION, PART, STATUSES, lines_ahead, quantile_names
from shelfcast.core.words import printable, titles
from shelfcast.pipeline.baseline import Baseline
from shelfcast.pipeline.job import Job
from shelfcast.tables.breakdown import breakdown, completed, stacked
from shelfcast.tables.layout import Columns

_MOST_SERIES, _MOST_CELLS, _MOST_PERIODS, _EXAMPLES = 600, 600_000, 730, 10
_WAPE_EDGES = np.array([0, 2, 5, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200, np.inf])


def lines(panel: Panel, tables: Mapping[str, Columns], rows: np.ndarray, span: range, band: Sequence[str]) -> Columns:
    """(rows, span) for each line of a series' chart, from a block's long tables. `band` names the quantiles."""
    places = np.full(len(panel), -1)
    places[rows] = np.arange(len(rows))

    @cache
    def cells(name: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a table that are drawn, and where."""
        place, period = places[tables[name]["row"]], tables[name]["period"] - span.start
        kept = np.flatnonzero((place >= 0) & (period >= 0) & (period < len(span)))
        return kept, place[kept] * len(span) + period[kept]

    def dense(name: str, column: str) -> np.ndarray:
        kept, where = cells(name)
        line = np.full(len(rows) * len(span), np.nan, np.float32)
        line[where] = tables[name][column][kept]
        return line.reshape(len(rows), len(span))

    sources = {"used": ("changes", "used"), "backtest": ("backtest", "forecast")}
    sources |= {line: ("forecast", column) for line, column in lines_ahead(band).items()}
    found = {line: dense(*source) for line, source in sources.items()}
    end = tables["forecast"]["period"].min()
    sales = found["sales"] = np.full_like(found["used"], np.nan)
    sales[:, : end - span.start] = panel.sales[rows, span.start : end]
    # A period with no row that was not changed was taken as no sale.
    periods = np.arange(span.start, span.stop)
    unsold = np.isnan(sales) & (periods >= panel.first_records[rows, None]) & (periods < end)
    np.put(unsold, cells("changes")[1], False)
    sales[unsold] = 0
    return found


def _best(figures: pd.DataFrame, most: int) -> np.ndarray:
    """The rows that get a chart: some of each status other than `ok`, then the largest and the worst by turns.

    Those that cleaning has changed most come early too. The index breaks ties.
    """
    order = np.argsort(figures.index)
    size, missed, status = (figures[name].to_numpy()[order] for name in ("size", "missed", "status"))
    by_size = _places(size)
    claim = np.fmin(by_size, _places(missed))
    cleaned = figures["cleaned"].to_numpy()[order]
    claim = np.where((_places(cleaned) <= _EXAMPLES) & (cleaned > 0), np.fmin(claim, _EXAMPLES), claim)
    for kind in set(status) - {"ok"}:
        alike = np.flatnonzero(status == kind)
        claim[alike[_places(size[alike]) <= _EXAMPLES]] = 0
    return order[np.argsort(claim, kind="stable")[:most]]


def _places(values: np.ndarray) -> np.ndarray:
    """From 1 for the largest. NaN has none."""
    return np.where(np.isnan(values), np.nan, 1 + np.argsort(np.argsort(-values, kind="stable")))


def lines_to_redraw(
    hashes: np.ndarray, forecast: Columns, shown: np.ndarray, baseline: Baseline, job: Job
) -> dict[int, Columns]:
    """For each of a block's series whose hash is among those `shown`: its lines and components over the horizon."""
    if not len(rows := np.flatnonzero(np.isin(hashes, shown))):
        return {}
    ahead = lines_ahead(quantile_names(job.settings.quantiles))
    dense = {line: forecast[column].reshape(len(hashes), -1)[rows] for line, column in ahead.items()}
    dense |= completed(breakdown(baseline, job), forecast, rows, job)
    return {int(hashes[row]): {name: values[[n]] for name, values in dense.items()} for n, row in enumerate(rows)}


def redrawn(cards: pd.DataFrame, ahead: Mapping[int, Columns]) -> pd.DataFrame:
    """The same series, with another forecast. The one that they had is `before`."""
    found = stacked([ahead[int(one)] for one in cards["hash"]])
    sums, past = found["forecast"].sum(axis=1), len(cards.sales[0]) - found["forecast"].shape[1]
    for line in {"forecast", "low", "high"} & set(found):
        found[line] = np.pad(found[line].astype(np.float32), ((0, 0), (past, 0)), constant_values=np.nan)
    outdated = [name for name in cards if name in ("low", "high", OCCASION) or name.startswith(PART)]
    drawn = {name: list(values) for name, values in found.items()}
    return cards.drop(columns=outdated).assign(ahead=sums, before=cards.forecast, **drawn)


@dataclass(frozen=True, eq=False)
class Highlights:
    figures: pd.DataFrame
    """Of the series that may get a chart, by their rank."""
    ids: pd.DataFrame
    drawn: Columns
    """Their `lines` and components. An array for each series would scatter the heap as the blocks' lists are merged."""
    most: int
    by_period: dict[str, np.ndarray]
    """The recorded `sales`, and the number of changes for each reason."""
    wapes: np.ndarray
    statuses: dict[str, float]

    @classmethod
    def of(
        cls, panel: Panel, job: Job, tables: Mapping[str, Columns], rank: np.ndarray, parts: Columns
    ) -> "Highlights":
        """`parts` are the block's `breakdown`."""
        series, changes = tables["series"], tables["changes"]
        end = job.timeline.end
        periods = len(job.timeline.dates)
        span = range(max(end - _MOST_PERIODS, 0), periods)
        most = int(np.clip(_MOST_CELLS // len(span), 5 * _EXAMPLES, _MOST_SERIES))
        ahead = np.bincount(tables["forecast"]["row"], tables["forecast"]["forecast"])
        size = np.abs(ahead) + np.abs(np.nansum(panel.sales[:, -job.settings.horizon :], axis=1))
        every = {name: series[name] for name in ("row", "status", "model", "reason", "wape", "mape", "bias", "missed")}
        every |= {"ahead": ahead, "size": size}
        moved = np.nan_to_num(np.abs(changes["used"] - np.nan_to_num(changes["recorded"])))
        every |= {"cleaned": np.bincount(changes["row"], moved, len(panel)), "hash": panel.hashes}
        figures = pd.DataFrame(every, rank)
        figures = figures.take(_best(figures, most))
        rows = figures.pop("row").to_numpy()
        ids = panel.keys[job.settings.ids].iloc[rows]
        drawn = lines(panel, tables, rows, span, quantile_names(job.settings.quantiles))
        drawn |= completed(parts, tables["forecast"], rows, job)
        by_period = {
            one: np.bincount(changes["period"][changes["reason"] == one], minlength=periods) for one in CHANGES
        }
        by_period["sales"] = np.append(np.nansum(panel.sales[:, :end], axis=0), np.full(periods - end, np.nan))
        wapes = np.histogram(series["wape"][np.isfinite(series["wape"])], _WAPE_EDGES)[0]
        statuses = {one: (series["status"] == one).sum() for one in STATUSES}
        return cls(
            figures=figures, ids=ids, drawn=drawn, most=most, by_period=by_period, wapes=wapes, statuses=statuses
        )

    @classmethod
    def add(cls, parts: Sequence["Highlights"]) -> "Highlights":
        most = parts[0].most
        figures = pd.concat([part.figures for part in parts])
        best = _best(figures, most)
        ids = pd.concat([part.ids for part in parts]).take(best)
        drawn = stacked([part.drawn for part in parts], best)
        by_period = {name: np.sum([part.by_period[name] for part in parts], axis=0) for name in parts[0].by_period}
        wapes = np.sum([part.wapes for part in parts], axis=0)
        statuses = add_figures([part.statuses for part in parts])
        return cls(
            figures=figures.take(best),
            ids=ids,
            drawn=drawn,
            most=most,
            by_period=by_period,
            wapes=wapes,
            statuses=statuses,
        )

    def cards(self) -> pd.DataFrame:
        """The table `highlights`."""
        return self.figures.reset_index(drop=True).assign(
            name=titles(self.ids),
            reason=[reason and printable(reason, 300) for reason in self.figures.reason],
            **{line: list(values) for line, values in self.drawn.items()},
        )

    def wape_ranges(self) -> pd.DataFrame:
        """How many series have a WAPE in each range, from the first range that has any to the last."""
        ranges = [f"{low:g} to {high:g}" for low, high in pairwise(_WAPE_EDGES[:-1])]
        table = pd.DataFrame({"wape": [*ranges, f"over {_WAPE_EDGES[-2]:g}"], "series": self.wapes})
        return table[(self.wapes.cumsum() > 0) & (self.wapes[::-1].cumsum() > 0)[::-1]].reset_index(drop=True)

"""What the report shows of the series: counts that add up across blocks, and the few that get a chart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from shelfcast.core.groups import add_figures
from shelfcast.core.panel import Panel
from shelfcast.core.schema import CHANGES, STATUSES, lines_ahead, quantile_names
from shelfcast.core.words import names, printable
from shelfcast.pipeline.job import Job
from shelfcast.tables.layout import Columns

_MOST_SERIES, _MOST_CELLS, _MOST_PERIODS, _EXAMPLES = 600, 600_000, 730, 10
_WAPE_EDGES = np.array([0, 2, 5, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200, np.inf])


def lines(panel: Panel, tables: Mapping[str, Columns], rows: np.ndarray, span: range, band: Sequence[str]) -> Columns:
    """(rows, span) for each line of a series' chart, from a block's long tables. `band` names the quantiles."""
    places = np.full(len(panel), -1)
    places[rows] = np.arange(len(rows))

    def dense(table: Columns, values: np.ndarray) -> np.ndarray:
        kept = (places[table["row"]] >= 0) & (table["period"] >= span.start)
        line = np.full((len(rows), len(span)), np.nan, np.float32)
        line[places[table["row"][kept]], table["period"][kept] - span.start] = values[kept]
        return line

    sources = {"used": ("changes", "used"), "backtest": ("backtest", "forecast")}
    sources |= {line: ("forecast", column) for line, column in lines_ahead(band).items()}
    found = {line: dense(tables[name], tables[name][column]) for line, (name, column) in sources.items()}
    past = np.arange(span.start, tables["forecast"]["period"].min())
    recorded = panel.sales[np.ix_(rows, past)]
    changed = dense(tables["changes"], tables["changes"]["period"]) >= 0
    # A period with no row that was not changed was taken as no sale.
    unsold = np.isnan(recorded) & (past >= panel.first_records[rows, None]) & ~changed[:, : len(past)]
    found["sales"] = np.full_like(found["used"], np.nan)
    found["sales"][:, : len(past)] = np.where(unsold, 0, recorded)
    return found


def _best(cards: pd.DataFrame, most: int) -> pd.DataFrame:
    """The largest and the worst by turns, after some of each status that needs attention. The index breaks ties."""
    cards = cards.sort_index()
    by_size, by_error = (cards[name].rank(method="first", ascending=False) for name in ("size", "missed"))
    among_its_status = cards.groupby("status")["size"].rank(method="first", ascending=False)
    claim = np.fmin(by_size, by_error).mask((cards.status != "ok") & (among_its_status <= _EXAMPLES), 0)
    return cards.loc[claim.sort_values(kind="stable").index[:most]]


def lines_to_redraw(
    hashes: np.ndarray, forecast: Columns, shown: np.ndarray, band: Sequence[str]
) -> dict[int, Columns]:
    """For each of a block's series whose hash is among those `shown`: its lines over the horizon."""
    dense = {line: forecast[column].reshape(len(hashes), -1) for line, column in lines_ahead(band).items()}
    rows = np.flatnonzero(np.isin(hashes, shown))
    return {int(hashes[row]): {line: values[row].copy() for line, values in dense.items()} for row in rows}


def redrawn(cards: pd.DataFrame, ahead: Mapping[int, Columns]) -> pd.DataFrame:
    """The same series, with another forecast."""
    found = [ahead[int(one)] for one in cards["hash"]]
    past = np.full(len(cards.sales[0]) - len(found[0]["forecast"]), np.nan)
    drawn = {line: [np.append(past, one[line]).astype(np.float32) for one in found] for line in found[0]}
    return cards.drop(columns=["low", "high"], errors="ignore").assign(
        ahead=[one["forecast"].sum() for one in found], **drawn
    )


@dataclass(frozen=True, eq=False)
class Highlights:
    cards: pd.DataFrame
    """By the series' rank."""
    most: int
    by_period: dict[str, np.ndarray]
    """The recorded `sales`, and the number of changes for each reason."""
    wapes: np.ndarray
    statuses: dict[str, float]

    @classmethod
    def of(cls, panel: Panel, job: Job, tables: Mapping[str, Columns], rank: np.ndarray) -> "Highlights":
        series, backtest, changes = (tables[name] for name in ("series", "backtest", "changes"))
        end = job.timeline.end
        periods = len(job.timeline.dates)
        span = range(max(end - _MOST_PERIODS, 0), periods)
        most = int(np.clip(_MOST_CELLS // len(span), 5 * _EXAMPLES, _MOST_SERIES))
        ahead = np.bincount(tables["forecast"]["row"], tables["forecast"]["forecast"])
        missed = np.bincount(backtest["row"], np.nan_to_num(abs(backtest["forecast"] - backtest["actual"])), len(panel))
        size = np.abs(ahead) + np.abs(np.nansum(panel.sales[:, -job.settings.horizon :], axis=1))
        every = {name: series[name] for name in ("row", "status", "model", "reason", "wape", "mape", "bias")}
        every |= {"ahead": ahead, "missed": np.where(np.isnan(series["mae"]), np.nan, missed), "size": size}
        every["hash"] = panel.hashes
        cards = _best(pd.DataFrame(every, rank), most)
        rows = cards.row.to_numpy()
        drawn = lines(panel, tables, rows, span, quantile_names(job.settings.quantiles))
        cards = cards.drop(columns="row").assign(
            name=names(panel.keys[list(job.settings.id or ())].iloc[rows]),
            reason=[reason and printable(reason, 300) for reason in cards.reason],
            # Copies, so that a card that is kept does not hold on to those that are not.
            **{line: [one.copy() for one in values] for line, values in drawn.items()},
        )
        by_period = {
            one: np.bincount(changes["period"][changes["reason"] == one], minlength=periods) for one in CHANGES
        }
        by_period["sales"] = np.append(np.nansum(panel.sales[:, :end], axis=0), np.full(periods - end, np.nan))
        wapes = np.histogram(series["wape"][np.isfinite(series["wape"])], _WAPE_EDGES)[0]
        statuses = {one: (series["status"] == one).sum() for one in STATUSES}
        return cls(cards=cards, most=most, by_period=by_period, wapes=wapes, statuses=statuses)

    @classmethod
    def add(cls, parts: Sequence["Highlights"]) -> "Highlights":
        most = parts[0].most
        cards = _best(pd.concat([part.cards for part in parts]), most)
        by_period = {name: np.sum([part.by_period[name] for part in parts], axis=0) for name in parts[0].by_period}
        wapes = np.sum([part.wapes for part in parts], axis=0)
        statuses = add_figures([part.statuses for part in parts])
        return cls(cards=cards, most=most, by_period=by_period, wapes=wapes, statuses=statuses)

    def wape_ranges(self) -> pd.DataFrame:
        """How many series have a WAPE in each range, from the first range that has any to the last."""
        ranges = [f"{low:g} to {high:g}" for low, high in pairwise(_WAPE_EDGES[:-1])]
        table = pd.DataFrame({"wape": [*ranges, f"over {_WAPE_EDGES[-2]:g}"], "series": self.wapes})
        return table[(self.wapes.cumsum() > 0) & (self.wapes[::-1].cumsum() > 0)[::-1]].reset_index(drop=True)

"""The table `alerts`: the chain's, the sites' and the series', with their causes in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from shelfcast.core.groups import ByGroup, GroupIds, Sums, combined, group_ids
from shelfcast.core.panel import Panel, Succession
from shelfcast.core.timeline import Timeline
from shelfcast.core.words import amount, count, period_name, titles
from shelfcast.evaluate.alerts import Alert, Findings, Judge, Watch, shares, sold_since_retired, watched
from shelfcast.evaluate.track import Issued, latest
from shelfcast.evaluate.turnover import Turnover
from shelfcast.pipeline.clean.sites import infer_site, reporting_site
from shelfcast.pipeline.job import Job
from shelfcast.tables.layout import Layout, nullable

MOST_ALERTS = 1000


@dataclass(frozen=True, eq=False)
class Alerts:
    """Those with the most units at stake. They add up across blocks."""

    keys: pd.DataFrame
    figures: pd.DataFrame
    count: int
    """Of all that there were."""

    @classmethod
    def of(cls, found: Findings, keys: pd.DataFrame) -> Self:
        rows = np.flatnonzero(found.alert)
        figures = pd.DataFrame(
            {name: values[rows] for name, values in (vars(found) | {"units": found.units}).items()}
        ).assign(other="")
        return cls(keys.iloc[rows], figures, len(rows))

    @classmethod
    def add(cls, parts: Sequence[Self]) -> Self:
        filled = [part for part in parts if part.count] or parts[:1]
        keys = pd.concat([part.keys for part in filled], ignore_index=True)
        figures = pd.concat([part.figures for part in filled], ignore_index=True)
        rows = np.argsort(-figures.units.to_numpy(), kind="stable")[:MOST_ALERTS]
        return cls(keys.take(rows), figures.take(rows), sum(part.count for part in parts))


def of_sums(sums: Mapping[str, Sums], keys: pd.DataFrame, job: Job) -> tuple[list[Alerts], ByGroup]:
    """The chain's and the sites' alerts, and the share of its due that each series' site or chain has sold."""
    timeline, ids = job.timeline, job.settings.ids
    share = ByGroup(sums["chain"].ids, np.ones((1, len(watched(timeline)))))
    found = []
    for tier, summed in sums.items() if len(keys) > 1 else ():
        watch = Watch.of_sums(summed)
        judge = Judge(watch, share.values, len(summed.ids), timeline)
        judge.feeds()
        judge.doubles()
        judge.levels()
        columns = infer_site(ids) if tier == "site" else []
        members = np.unique(group_ids(keys, columns), return_index=True)[1]
        named = nullable(keys[ids].take(members))
        blanks = {name: named[name].array.take(0 * members - 1, allow_fill=True) for name in ids if name not in columns}
        found.append(Alerts.of(judge.found, named.assign(**blanks)))
        share = ByGroup(summed.ids, shares(watch, timeline))
    return found, share


def of_series(
    watch: Watch,
    recorded: Panel,
    succession: Succession | None,
    groups: GroupIds,
    forecast: np.ndarray,
    issues: Sequence[Issued],
    share: ByGroup,
    series: int,
    job: Job,
) -> Alerts:
    """A block's alerts, in a chain of so many `series`. `share` is as `of_sums` gives it."""
    timeline, ids, keys = job.timeline, job.settings.ids, recorded.keys
    judge = Judge(watch, share.of(combined(groups, infer_site(ids) if series > 1 else [])), series, timeline)
    if succession:
        judge.retired(sold_since_retired(recorded, succession, timeline))
    if reporting_site(ids) == ids:
        judge.feeds()
    else:
        judge.stock_outs()
    judge.levels()
    if earlier := [issue for issue in issues if issue.origin < timeline.end]:
        issued = latest(earlier, "forecast", len(keys), watched(timeline))
        before = latest(earlier[-1:], "unadjusted", len(keys), range(timeline.end, len(timeline.dates)))
        judge.forecasts(issued, before, forecast)
    return Alerts.of(judge.found, nullable(keys[ids]))


def together(of_series: Alerts, of_sums: Sequence[Alerts], turnover: Turnover, series: int, job: Job) -> Alerts:
    """All alerts. The chain's `new level` is dropped if silent sites or series account for most of it."""
    chain, parts = of_sums[:1], Alerts.add([of_series, *of_sums[1:]])
    silent = parts.figures.units[parts.figures.alert.isin([Alert.NO_SALES, Alert.LOW_SALES])].sum()
    news = [
        one for one in chain if not ((one.figures.alert == Alert.NEW_LEVEL) & (one.figures.units < 2 * silent)).any()
    ]
    return _with_successors(Alerts.add([parts, *news]), turnover, series, job)


def _with_successors(alerts: Alerts, turnover: Turnover, series: int, job: Job) -> Alerts:
    """Where a series may have a new name, that takes the place of any other alert about it."""
    ids = job.settings.ids
    if not (pairs := list(turnover.pairs(ids, series, job.timeline))):
        return alerts
    old, new = np.array(pairs).T
    stopped, keys = turnover.stopped.figures.iloc[old], nullable(turnover.stopped.keys[ids].iloc[old])
    figures = pd.DataFrame(
        {"alert": Alert.SUCCESSOR, "periods": job.timeline.end - stopped.period, "sold": 0.0, "due": stopped.rate}
    )
    figures = figures.assign(
        units=stopped.rate * job.settings.horizon, other=titles(turnover.started.keys[ids].iloc[new])
    )
    rest = ~np.isin(group_ids(alerts.keys, ids), group_ids(keys, ids))
    others = Alerts(alerts.keys[rest], alerts.figures[rest], alerts.count - int((~rest).sum()))
    return Alerts.add([others, Alerts(keys, figures, len(keys))])


def _words(alert: Alert, periods: int, sold: float, due: float, other: str, timeline: Timeline) -> tuple[str, str]:
    """Its name and its reason."""
    last, first = timeline.label(timeline.end - 1), timeline.label(max(timeline.end - periods, 0))
    length = count(periods, period_name(timeline.freq))
    when = f"in the {period_name(timeline.freq)} of {last}" if periods == 1 else f"in the {length} since {first}"
    when = f"on {last}" if periods == 1 and timeline.days == 1 else when
    side, usual = "above" if sold > due else "below", f"about {amount(due)} units were expected"
    return {
        Alert.NO_SALES: (
            "no sales",
            f"No sales {when}, where {usual}. Check that the data arrived, or whether it was closed.",
        ),
        Alert.LOW_SALES: (
            "low sales",
            f"Only {amount(sold)} sold {when}, where {usual}. Check that all the data arrived.",
        ),
        Alert.HIGH_SALES: (
            "high sales",
            f"As many as {amount(sold)} sold {when}, where {usual}. Check that no data came twice.",
        ),
        Alert.STOCK_OUT: ("stock-out", f"Nothing sold {when}, where {usual}. It may be out of stock, or delisted."),
        Alert.NEW_LEVEL: (
            "new level",
            f"Sales have stayed {side} their usual level: {amount(sold)} sold {when}, where {usual}.",
        ),
        Alert.ONE_SIDED: (
            "one-sided",
            f"Sales have stayed {side} the forecast: {amount(sold)} sold {when}, against {amount(due)} forecast.",
        ),
        Alert.NEW_FORECAST: (
            "new forecast",
            f"The forecast for the next {length} is {amount(sold)}, and the last one was {amount(due)}.",
        ),
        Alert.SUCCESSOR: (
            "successor",
            f"It has sold nothing since {first}, just as {other} began to sell about as much. If that is its new name, "
            "link the two with --successors, or both are forecast.",
        ),
        Alert.STILL_SOLD: (
            "still sold",
            f"It is replaced or delisted, and so forecast as 0, but {amount(sold)} sold {when}. Unless that was its "
            "last stock, give it a later date in --successors.",
        ),
    }[alert]


def alerts_table(alerts: Alerts, job: Job) -> pd.DataFrame:
    figures = alerts.figures
    words = [
        _words(Alert(row.alert), row.periods, row.sold, row.due, row.other, job.timeline)
        for row in figures.itertuples()
    ]
    kinds, reasons = np.array(words, object).reshape(-1, 2).T
    return Layout(job).frame(
        "alerts", {"alert": kinds, "units": figures.units.to_numpy(), "reason": reasons}, alerts.keys
    )

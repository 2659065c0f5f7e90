"""What happened to each series at the final origin: its status, and the values that were changed."""

from collections.abc import Iterator

import numpy as np

from shelfcast.core.arrays import trailing_run
from shelfcast.core.panel import Panel
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.clean.cleaned import Cleaned
from shelfcast.pipeline.clean.gaps import Change
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.state import Fit
from shelfcast.tables.layout import Columns


def _stretches(ahead: np.ndarray, timeline: Timeline) -> str:
    """The dates of these periods of the horizon."""
    edges = timeline.end + np.flatnonzero(np.diff(ahead, prepend=False, append=False))
    ends = ((timeline.label(begin), timeline.label(end - 1)) for begin, end in edges.reshape(-1, 2).tolist())
    return ", ".join("..".join(dict.fromkeys(pair)) for pair in ends)


def _successions(panel: Panel, timeline: Timeline) -> Iterator[tuple[int, str, bool]]:
    """A row, what to say of it, and whether it is no longer sold."""
    if not (succession := panel.succession):
        return
    for row in np.flatnonzero(succession.borrowed.any(axis=1)).tolist():
        yield row, "it has its predecessor's history", False
    for row in np.flatnonzero(succession.until < len(timeline.dates)).tolist():
        until = succession.until[row]
        yield row, f"replaced or delisted from {timeline.label(until)}", until <= timeline.end


def _own_changes(panel: Panel, cleaned: Cleaned) -> np.ndarray:
    """Without those of a predecessor's sales, which are told under its name, and those after a series' end."""
    if not (succession := panel.succession):
        return cleaned.changes
    end = cleaned.changes.shape[1]
    return cleaned.changes * ((succession.borrowed[:, :end] == 0) & (np.arange(end) < succession.until[:, None]))


def statuses(panel: Panel, fit: Fit, job: Job) -> Columns:
    state, cleaned, timeline = fit.state, fit.cleaned, job.timeline
    traits, demand, end = state.traits, cleaned.gaps.demand, timeline.end
    status = np.full(len(panel), "ok", object)
    reason = np.full(len(panel), "", object)
    labels = np.array(state.ensemble.labels(), object)
    for row in np.flatnonzero(state.training_length < end).tolist():
        labels[row] += f" on the last {state.training_length[row]}"
    for row, failure in fit.ensemble_fit.failures.items():
        status[row], reason[row] = "fallback", failure
    unsold = np.isnan(demand).all(axis=1)
    status[unsold], reason[unsold], labels[unsold] = "fallback", "no usable sale on record", "zero"
    new = state.cold_start.level > 0
    status[new], reason[new], labels[new] = "new", "no history: forecast from series with like attributes", "its like"
    year_ago = end - round(timeline.per_year)
    for row in np.flatnonzero(traits.ended | traits.dormant | ((traits.survival < 1) & ~unsold)).tolist():
        last_sale = np.flatnonzero(np.abs(panel.sales[row, :end]) > 0)[-1]
        reason[row] = f"no sale after {timeline.label(last_sale)}"
        if traits.dormant[row]:
            status[row], labels[row] = "fallback", "last year"
            reason[row] += (
                ", but it came back from such a pause last year"
                if traits.survival[row] == 1
                else f": it sold for one Christmas, and is forecast at {traits.survival[row]:.0%} of that, since it "
                "may as well have been delisted"
            )
        elif not traits.ended[row]:
            status[row] = "fallback"
            reason[row] += f": it may have stopped, and is forecast at {traits.survival[row]:.0%} of its earlier sales"
        else:
            status[row], labels[row] = "ended", "zero"
            if (demand[row, max(year_ago, 0) : max(year_ago + job.settings.horizon, 0)] > 0).any():
                reason[row] += "; it sold in the coming periods last year"
    shut = (
        cleaned.gaps.yearly_closures & traits.closed(fit.future.opened) & ~(fit.future.closed | traits.ended[:, None])
    )
    for row in np.flatnonzero(shut.any(axis=1)).tolist():
        closure = f"forecast as 0 on {_stretches(shut[row], timeline)}: it was closed then in earlier years"
        reason[row] = "; ".join(filter(None, [reason[row], closure]))
    for row, note, has_ended in _successions(panel, timeline):
        if has_ended:
            status[row], reason[row], labels[row] = "ended", "", "zero"
        reason[row] = "; ".join(filter(None, [note, reason[row]]))
    own = _own_changes(panel, cleaned)
    filled = np.isin(own, [Change.MISSING, Change.STOCK_OUT, Change.PARTIAL]) & ~np.isnan(cleaned.adjusted)
    return {
        "row": np.arange(len(panel)),
        "status": status,
        "reason": reason,
        "model": labels,
        "filled": filled.sum(axis=1),
        "outliers": (own == Change.OUTLIER).sum(axis=1),
    }


def count_long_outages(cleaned: Cleaned, timeline: Timeline) -> int:
    """How many series are forecast from before a week or more of missing or removed values."""
    filled = np.isin(cleaned.changes, [Change.MISSING, Change.OUTLIER])
    latest = trailing_run(filled | (cleaned.changes == Change.CLOSED))
    return int(((filled & latest).sum(axis=1) >= timeline.span(7, 2)).sum())


def changes(panel: Panel, cleaned: Cleaned, timeline: Timeline) -> Columns:
    rows, periods = np.nonzero(_own_changes(panel, cleaned))
    reasons = cleaned.changes[rows, periods]
    used = cleaned.imputed[rows, periods].astype(float) if len(rows) else np.empty(0)
    if timeline.begun:
        cut = np.flatnonzero(~np.isnan(panel.sales[:, timeline.end]))
        rows = np.append(rows, cut)
        periods = np.append(periods, np.full(len(cut), timeline.end))
        reasons = np.append(reasons, np.full(len(cut), Change.PARTIAL))
        used = np.append(used, np.full(len(cut), np.nan))
    names = np.array([change.name.lower().replace("_", "-") for change in Change], object)
    return {
        "row": rows,
        "period": periods,
        "recorded": panel.sales[rows, periods],
        "used": used,
        "reason": names[reasons],
    }

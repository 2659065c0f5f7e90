"""What happened to each series at the final origin: its status, and the values that were changed."""

import numpy as np

from shelfcast.core.arrays import trailing
from shelfcast.pipeline.clean.gaps import Change
from shelfcast.pipeline.forecaster import Outlook

Columns = dict[str, np.ndarray]


def statuses(outlook: Outlook) -> Columns:
    gaps, timeline, now = outlook.gaps, outlook.job.timeline, outlook.now
    status, reason = np.full(len(outlook.panel), "ok", object), np.full(len(outlook.panel), "", object)
    labels, year = np.array(outlook.ensemble.labels(), object), round(timeline.per_year)
    for row in np.flatnonzero(outlook.window < now).tolist():
        labels[row] += f" on the last {outlook.window[row]}"
    for row, failure in outlook.ensemble.failures.items():
        status[row], reason[row] = "fallback", failure
    unsold = np.isnan(gaps.demand).all(axis=1)
    status[unsold], reason[unsold], labels[unsold] = "fallback", "no usable sale on record", "zero"
    new = outlook.leaning.level > 0
    status[new], reason[new], labels[new] = "new", "no history: forecast from series with like attributes", "its like"
    for row in np.flatnonzero(gaps.ended | gaps.dormant | ((gaps.survival < 1) & ~unsold)).tolist():
        last_sale = np.flatnonzero(np.abs(outlook.panel.sales[row, :now]) > 0)[-1]
        reason[row] = f"no sale after {timeline.label(last_sale)}"
        if gaps.dormant[row]:
            status[row], labels[row] = "fallback", "last year"
            reason[row] += ", but it came back from such a pause last year"
        elif not gaps.ended[row]:
            status[row] = "fallback"
            reason[row] += f": it may have stopped, and is forecast at {gaps.survival[row]:.0%} of its earlier sales"
        else:
            status[row], labels[row] = "ended", "zero"
            if (gaps.demand[row, max(now - year, 0) : max(now - year + outlook.horizon, 0)] > 0).any():
                reason[row] += "; it sold in the coming periods last year"
    filled = np.isin(outlook.changes, [Change.MISSING, Change.STOCK_OUT, Change.PARTIAL]) & ~np.isnan(outlook.plain)
    outliers = outlook.changes == Change.OUTLIER
    return {
        "status": status,
        "reason": reason,
        "model": labels,
        "filled": filled.sum(axis=1),
        "outliers": outliers.sum(axis=1),
    }


def unheard(outlook: Outlook) -> int:
    """How many series are forecast from before a week or more of missing or removed values."""
    filled = np.isin(outlook.changes, [Change.MISSING, Change.OUTLIER])
    latest = trailing(filled | (outlook.changes == Change.CLOSED))[:, None] > np.arange(outlook.now)[::-1]
    return int(((filled & latest).sum(axis=1) >= outlook.job.timeline.span(7, 2)).sum())


def changes(outlook: Outlook) -> Columns:
    rows, periods = np.nonzero(outlook.changes)
    reasons = outlook.changes[rows, periods]
    used = outlook.used[rows, periods].astype(float) if len(rows) else np.empty(0)
    if outlook.now in outlook.job.timeline.partial:
        cut = np.flatnonzero(~np.isnan(outlook.panel.sales[:, outlook.now]))
        rows, periods = np.append(rows, cut), np.append(periods, np.full(len(cut), outlook.now))
        reasons, used = (
            np.append(reasons, np.full(len(cut), Change.PARTIAL)),
            np.append(used, np.full(len(cut), np.nan)),
        )
    names = np.array([change.name.lower().replace("_", "-") for change in Change], object)
    return {
        "row": rows,
        "period": periods,
        "recorded": outlook.panel.sales[rows, periods],
        "used": used,
        "reason": names[reasons],
    }

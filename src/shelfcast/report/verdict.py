"""What a comparison shows, in words: which differences are more than noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.core.words import count, percent
from shelfcast.evaluate.significance import LEAST_WINDOWS

_MOST_NAMED = 3


@dataclass(frozen=True)
class Verdict:
    headline: str
    details: list[str]


def _points(value: float) -> str:
    """Two decimals, or as many as it takes not to read as 0."""
    decimals = 2 if not 0 < abs(value) < 0.01 else min(int(-np.floor(np.log10(abs(value)))), 4)
    return f"{abs(value):,.{decimals}f}"


def _is_noise(row: Any) -> bool:
    return bool(abs(row.behind) <= row.margin)


def standings(ranking: pd.DataFrame) -> list[str]:
    """Each row against the first."""

    def standing(row: Any) -> str:
        word = "within the noise" if _is_noise(row) else "worse" if row.behind > 0 else "better"
        return f"{word}: {'-' if row.behind < 0 else '+'}{_points(row.behind)} ± {_points(row.margin)}"

    return ["lowest", *map(standing, ranking[1:].itertuples())]


def _gap(row: Any) -> str:
    return f"{_points(row.behind)} points behind, where noise alone could explain {_points(row.margin)}"


def _of_naive(naive: Any, judged: bool) -> str:
    said = f"Repeating the last season (seasonal naive) gives {percent(naive.wape)}"
    if judged and _is_noise(naive):
        return f"{said}, which is within the noise of the lowest."
    return f"{said}, which beats every combination." if judged and naive.behind < 0 else f"{said}."


def _judged(best: Any, others: list[Any], windows: int) -> Verdict:
    lowest = f"{best.name} has the lowest WAPE per series, {best.wape:,.2f}%"
    tied = [row for row in others if _is_noise(row)]
    few = windows < LEAST_WINDOWS
    caveat = f"{count(windows, 'window')} cannot show whether a lead lasts: use --backtest {LEAST_WINDOWS} or more."
    if not tied:
        headline = f"{best.name} leads on these dates." if few else f"{best.name} wins, by more than the noise."
        details = [f"{lowest}. The next, {others[0].name}, is {_gap(others[0])}."]
        return Verdict(headline, details + [caveat] * few)
    more = f" and {len(tied) - _MOST_NAMED:,} more" if len(tied) > _MOST_NAMED else ""
    listed = ", ".join(row.name for row in tied[:_MOST_NAMED]) + more
    headline = f"No clear winner: {best.name} and {listed if len(tied) == 1 else count(len(tied), 'other')}"
    details = [f"{lowest}. {tied[0].name} is {_gap(tied[0])}."]
    if len(tied) > 1:
        details.append(f"Within the noise of it are {listed}.")
    if worse := len(others) - len(tied):
        details.append(f"{count(worse, 'other combination')} did worse by more than the noise.")
    details.append(caveat if few else "Take the simplest within the noise, or test on more windows with --backtest.")
    return Verdict(f"{headline} are within the noise.", details)


def of(ranking: pd.DataFrame, info: Mapping[str, Any]) -> Verdict:
    """`ranking` has the combinations from the lowest error on, each with its `name`, and then seasonal naive."""
    # A name can hold commas, and stands in sentences that have their own.
    best, *others, naive = ranking.assign(name='"' + ranking.name + '"').itertuples()
    if not best.wape >= 0:
        return Verdict("Nothing was sold in the backtest.", ["There are no errors in percent, only those in units."])
    judged = "margin" in ranking and bool(ranking.margin.notna().all())
    if not others:
        found = Verdict(f"{best.name} has a WAPE of {percent(best.wape)} per series.", [])
    elif best.mae == others[-1].mae:
        found = Verdict(f"All combinations gave the same error: a WAPE of {percent(best.wape)} per series.", [])
    elif judged:
        found = _judged(best, others, info["scored_windows"])
    else:
        why = (
            "The backtest is too short to tell a difference from noise: raise --backtest."
            if "margin" in ranking
            else "This comparison was stored with no test of whether that is noise. Run compare again for one."
        )
        headline = f"{best.name} has the lowest WAPE per series, {best.wape:,.2f}%."
        found = Verdict(headline, [f"The next, {others[0].name}, has {others[0].wape:,.2f}%.", why])
    return Verdict(found.headline, [*found.details, _of_naive(naive, judged)])

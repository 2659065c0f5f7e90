"""What a series' chart says of its errors, in words."""

from collections.abc import Callable

import numpy as np

from shelfcast.core.words import count, units

# A silence is told if so many sales were due in it, at the rate of the periods before. By chance that is 1 in 150.
_SALES_DUE, _RATE_PERIODS, _LEAST_SILENCE = 5, 91, 3
# Chance alone gives a count of this mean a WAPE of about 45%.
_FEW = 3


def silence(sales: np.ndarray) -> int:
    """For how many periods it has sold nothing, if that is unlike it. Otherwise 0."""
    if not len(sold := np.flatnonzero(np.abs(sales) > 0)):
        return 0
    before = sales[max(sold[-1] - _RATE_PERIODS, sold[0]) : sold[-1] + 1]
    length, selling = len(sales) - 1 - int(sold[-1]), np.flatnonzero(np.abs(before) > 0)
    usual = length < _LEAST_SILENCE or length < np.diff(selling).max(initial=0)
    return 0 if usual or length * len(selling) / len(before) < _SALES_DUE else length


def cause(sales: np.ndarray, backtest: np.ndarray, unit: str, date: Callable[[int], str]) -> tuple[str, str]:
    """Of the backtest's errors, as a note and as a sentence: the first pattern that accounts for about half of them."""
    if not len(tested := np.flatnonzero(~np.isnan(sales + backtest))):
        return "", ""
    sales, forecast = sales[tested], backtest[tested]
    errors = np.abs(forecast - sales)
    if not (missed := errors.sum()):
        return "", ""
    edges = np.flatnonzero(np.diff(sales == 0, prepend=False, append=False)).reshape(-1, 2)
    if len(edges):
        unsold = np.diff(np.append(0, errors.cumsum())[edges])
        first, stop = edges[unsold.argmax()]
        if stop - first >= _LEAST_SILENCE and unsold.max() >= max(0.4 * missed, _SALES_DUE):
            length = count(int(tested[stop - 1] - tested[first] + 1), unit)
            since = f"from {date(tested[first])}, where {units(unsold.max())} were forecast"
            return f"had no sale for {length}", f"It sold nothing for {length} {since}."
    worst = errors.argmax()
    largest = f"{date(tested[worst])} sold {units(sales[worst])} against a forecast of {units(forecast[worst])}"
    if errors[worst] >= max(0.4 * missed, 4 * errors.mean(), _FEW):
        return f"one odd {unit}", f"One {unit} stands out: {largest}."
    # The stretch over which the errors add up to most.
    drift = np.append(0, (sales - forecast).cumsum())
    first, stop = sorted([drift.argmin(), drift.argmax()])
    sold, due = sales[first:stop].sum(), forecast[first:stop].sum()
    if abs(sold - due) >= max(0.5 * missed, _SALES_DUE) and stop - first >= _LEAST_SILENCE:
        when = f"From {date(tested[first])} to {date(tested[stop - 1])}"
        side = f"sold {'more' if sold > due else 'less'} than forecast"
        return side, f"{when} it {side}: {units(sold)} against {units(due)}."
    if np.abs(sales).mean() < _FEW and (sales == sales.round()).all():
        against = f"{units(sales.sum())} in {count(len(tested), unit)}, against {units(forecast.sum())} forecast"
        return "slow seller", f"It sells too few to say on which {unit}: {against}."
    return "", f"Errors went both ways, with no one cause. The largest: {largest}."

"""What a series' chart says of its errors, in words."""

from collections.abc import Callable

import numpy as np

from shelfcast.core.words import amount, count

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


def cause(sales: np.ndarray, backtest: np.ndarray, unit: str, date: Callable[[int], str]) -> str:
    """Of the backtest's errors: the first of the usual patterns that accounts for about half of them."""
    if not len(tested := np.flatnonzero(~np.isnan(sales + backtest))):
        return ""
    sales, forecast = sales[tested], backtest[tested]
    errors = np.abs(forecast - sales)
    if not (missed := errors.sum()):
        return ""
    edges = np.flatnonzero(np.diff(sales == 0, prepend=False, append=False)).reshape(-1, 2)
    if len(edges):
        summed = np.append(0, errors.cumsum())[edges]
        first, stop = edges[np.argmax(due := summed[:, 1] - summed[:, 0])]
        if stop - first >= _LEAST_SILENCE and due.max() >= max(0.4 * missed, _SALES_DUE):
            length = count(int(tested[stop - 1] - tested[first] + 1), unit)
            return f"It sold nothing for {length} from {date(tested[first])}, where {amount(due.max())} were forecast."
    if len(tested) > 4 and errors[worst := errors.argmax()] >= max(0.4 * missed, _FEW):
        against = f"{amount(sales[worst])} against a forecast of {amount(forecast[worst])}"
        return f"One {unit} stands out: {date(tested[worst])} sold {against}."
    sold, due = sales.sum(), forecast.sum()
    if abs(sold - due) >= max(0.5 * missed, _FEW):
        return f"It sold {'more' if sold > due else 'less'} than forecast: {amount(sold)} against {amount(due)} in all."
    if np.abs(sales).mean() < _FEW and (sales == sales.round()).all():
        return f"It sells too few to time: {amount(sold)} in {count(len(tested), unit)}, against {amount(due)} forecast."
    return f"Errors went both ways, with no one cause: {amount(sold)} sold against {amount(due)} forecast."

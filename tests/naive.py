"""Slow, plain twins of the kernels: textbook equations for one series, with nothing from the package."""

from itertools import groupby, takewhile

import numpy as np
from scipy.stats import t as student


def ets(y, horizon, alpha, beta, gamma, phi, level, trend, season, multiplicative):
    """One-step predictions and then forecasts, in Holt and Winters' form. `season[k]` belongs to period k."""
    season, predictions = list(season), []
    for t, value in enumerate([*y, *[np.nan] * horizon]):
        base, seasonal = level + phi * trend, season[t]
        predictions.append(base * seasonal if multiplicative else base + seasonal)
        if np.isnan(value):
            value = predictions[-1]
        new_level = alpha * (value / seasonal if multiplicative else value - seasonal) + (1 - alpha) * base
        trend = beta / alpha * (new_level - level) + (1 - beta / alpha) * phi * trend
        season.append(gamma * (value / base if multiplicative else value - base) + (1 - gamma) * seasonal)
        level = new_level
    return np.array(predictions)


def _at_lag(coefficient, lag):
    return [1, *[0] * (lag - 1), coefficient]


def sarima(y, horizon, ar, ma, sar, sma, d, seasonal_d, m, constant, before):
    """One-step predictions and then forecasts, from the multiplied-out polynomials.

    `before` holds the m + 1 values before the first. Earlier errors and differences, less `constant`, are 0.
    """
    differencing = np.convolve(_at_lag(-d, 1), _at_lag(-seasonal_d, m))
    autoregression = np.convolve([1, *-np.array(ar)], _at_lag(-sar, m))
    moving_average = np.convolve([1, *ma], _at_lag(sma, m))
    values, differences, errors, predictions = list(before), [0.0] * (m + 2), [0.0] * (m + 2), []

    def lagged(polynomial, past):
        return sum(coefficient * past[-lag] for lag, coefficient in enumerate(polynomial) if lag)

    for value in [*y, *[np.nan] * horizon]:
        undone = constant - lagged(differencing, values)
        predictions.append(undone - lagged(autoregression, differences) + lagged(moving_average, errors))
        values.append(predictions[-1] if np.isnan(value) else value)
        differences.append(values[-1] - undone)
        errors.append(values[-1] - predictions[-1])
    return np.array(predictions)


def tsb(y, size_smoothing, chance_smoothing):
    """The smoothed size of the sales times the smoothed chance of one. Each starts from its first value."""

    def smoothed(values, alpha):
        level = values[0] if values else 0
        for value in values[1:]:
            level = alpha * value + (1 - alpha) * level
        return level

    return smoothed([v for v in y if v > 0], size_smoothing) * smoothed([v > 0 for v in y], chance_smoothing)


def shelf(demand, deliveries, life):
    """Each period's lost sales, stock at its end and waste, with a list of batches that are sold oldest first."""
    batches, periods = [], []
    for t, (wanted, delivered) in enumerate(zip(demand, deliveries, strict=True)):
        batches.append([t, delivered])
        for batch in batches:
            sold = min(batch[1], wanted)
            batch[1], wanted = batch[1] - sold, wanted - sold
        left = sum(units for _, units in batches)
        batches = [batch for batch in batches if not life or t + 1 - batch[0] < life]
        periods.append((wanted, left, left - sum(units for _, units in batches)))
    return np.array(periods)


def outages(y, unit, highest_chance, with_strays):
    """In each period of an outage, the number of its zeros. A run is held as a list of periods, and NaN is skipped."""
    known = [t for t, value in enumerate(y) if not np.isnan(value)]

    def silence_from(first):
        return list(takewhile(lambda t: y[t] <= 0, [t for t in known if t >= first]))

    def sale_after(period):
        return next((t for t in known if t > period), len(y))

    lengths, end = np.zeros(len(y), int), 0
    for begin in known:
        if begin < end or y[begin] != 0:
            continue
        run, strays = silence_from(begin), 0
        while with_strays:
            more = silence_from(sale_after(run[-1]) + 1)
            if min(len(run), len(more)) < 2 or len(run) + len(more) < 7:
                break
            run, strays = run + more, strays + 1
        n, end = len(run), sale_after(run[-1])
        around = y[[t for t in known if t < begin][-28:] + [t for t in known if t >= end][:28]].astype(float)
        sales = around[around > 0]
        if len(sales) > 0.7 * len(around):
            chance = np.exp(-sales / max(unit, 0.05 * sales.mean())).mean()
        else:
            chance = 1 - len(sales) / (len(around) + 1)
        if len(around) >= min(n, 14) and chance < highest_chance and 4 * strays < n:
            lengths[begin:end] = n * (n * np.log(chance) + strays * np.log(n) < np.log(0.005 / n**2))
    return lengths


def closing_times(y, week, horizon):
    """Over the history and the horizon: whether a period's time of the week is in a run of closed weeks."""
    closed = np.zeros(len(y) + horizon, bool)
    for phase in range(week):
        known = [t for t in range(phase, len(y), week) if not np.isnan(y[t])]
        for sells, group in groupby(known, lambda t: y[t] > 0):
            run = list(group)
            if sells or len(run) < 3:
                continue
            reopens = next((t for t in known if t > run[-1]), None)
            end = len(y) + phase if reopens is None else reopens
            meanwhile = range(max(run[0] - week // 2, 0), min(end - week // 2, len(y)))
            sales = [t for t in meanwhile if y[t] > 0]
            trading = [t for t in meanwhile if t % week in {sale % week for sale in sales} and not np.isnan(y[t])]
            chance_of_none = (len(trading) - len(sales) + 1) / (len(trading) + 2)
            if len(sales) > len(run) and chance_of_none ** len(run) < 1e-4:
                closed[run[0] : reopens : week] = True
    return closed


def pursue(y, expected, lump, noise, candidates, days):
    """Each day's multiplier. A candidate is a list of occurrences, each a list of days, which may lie ahead."""
    mu, multipliers, left = expected.astype(float), np.ones(days), dict(enumerate(candidates))
    while True:
        passed = []
        for name, occurrences in left.items():
            past = [seen for some in occurrences if mu[seen := [t for t in some if t < len(y)]].sum() > 0]
            if len(past) < 2:
                continue
            errors = np.array([y[some].sum() / mu[some].sum() - 1 for some in past])
            variances = np.array([noise + lump / mu[some].sum() for some in past])
            effect = np.average(errors, weights=1 / variances)
            if effect**2 * (1 / variances).sum() / 2 < 9:
                continue
            for _ in range(3):
                weights = 1 / (3 * (variances + (effect / 4) ** 2) + (errors - effect) ** 2)
                effect = np.average(errors, weights=weights)
            with_it = student.logpdf(errors, 3, effect, np.sqrt(variances + (effect / 4) ** 2))
            support = with_it - student.logpdf(errors, 3, 0, np.sqrt(variances))
            at = [t for some in past for t in some if mu[t] > 0]
            gain = (((y[at] - mu[at]) ** 2 - (y[at] - (1 + effect) * mu[at]) ** 2) / mu[at]).sum()
            if support.sum() > 9 and support.sum() - support.max() > 3 and gain > 0:
                passed.append((gain, name, effect))
        if not passed:
            return multipliers
        _, name, effect = max(passed)
        multipliers[np.concatenate(left.pop(name))] *= max(1 + effect, 0.02)
        mu = expected * multipliers[: len(y)]


def seasonal_naive(y, m, horizon):
    """One-step predictions and then forecasts: the last value at the same phase, or else the last of all."""
    predictions = []
    for t in range(len(y) + horizon):
        known = [s for s in range(min(t, len(y))) if not np.isnan(y[s])]
        sources = [s for s in known if (t - s) % m == 0] or known
        predictions.append(y[sources[-1]] if sources else np.nan)
    return np.array(predictions)

"""Slow, plain twins of the kernels: textbook equations for one series, with nothing from the package."""

import numpy as np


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

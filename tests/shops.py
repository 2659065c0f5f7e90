"""Small sales tables whose truth is known."""

import zlib

import numpy as np
import pandas as pd

import shelfcast

WEEK = np.array([0.7, 0.8, 0.9, 1.0, 1.2, 1.5, 0.9])
HORIZON = 7
DAYS = pd.date_range("2024-01-01", periods=203)
AHEAD = pd.date_range(DAYS[-1], periods=HORIZON + 1)[1:]


def random(name):
    return np.random.default_rng(zlib.crc32(str(name).encode()))


def truth(dates, level=100):
    return level * WEEK[dates.dayofweek]


def series(name, values, dates=DAYS):
    """A series that ends on the last of `dates`."""
    return pd.DataFrame({"shop": name, "day": dates[len(dates) - len(values) :], "units": np.asarray(values, float)})


def shop(name, level=100, dates=DAYS, noise=0.05):
    return series(name, (truth(dates, level) * random(name).normal(1, noise, len(dates))).round(), dates)


def chain(count=4, dates=DAYS, noise=0.05):
    return pd.concat([shop(f"s{i}", 100 + 20 * i, dates, noise) for i in range(count)], ignore_index=True)


def forecast(sales, **options):
    """On one thread, since so few series gain nothing from a second."""
    usual = {"id": "shop", "time": "day", "target": "units", "horizon": HORIZON, "workers": 1}
    return shelfcast.forecast(sales, **usual | options)


def quick(sales, **options):
    """Without the backtest and the forest, for tests of what comes before them."""
    return forecast(sales, **{"backtest": 0, "correct": False, "quantiles": [], **options})


def of(table, name):
    return table[table["shop"] == name]


def ahead(result, name):
    return of(result.forecast, name)["forecast"].to_numpy()


def error(values, wanted):
    """The absolute error as a share of what is wanted."""
    return np.abs(np.asarray(values) - wanted).mean() / np.abs(wanted).mean()

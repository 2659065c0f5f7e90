"""The classic checks of one series: stationarity, autocorrelation, the choice of orders, and the residuals."""

import warnings
from dataclasses import dataclass

import numpy as np

from shelfcast.core.arrays import bridge
from shelfcast.pipeline.clean.gaps import Change
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models.ensemble import close_up
from shelfcast.pipeline.models.interface import History
from shelfcast.pipeline.models.sarima import FittedSarima, Sarima
from shelfcast.pipeline.models.window import latest
from shelfcast.pipeline.state import Fit

_LEAST_VALUES, _MOST_LAGS = 16, 120


@dataclass(frozen=True, eq=False)
class Diagnosis:
    sarima: str
    differences: tuple[int, int]
    adf: dict[str, tuple[float, float]]
    """The statistic and its p-value, before and after any differencing."""
    acf: np.ndarray
    pacf: np.ndarray
    """Of the differenced series, from lag 1."""
    scores: dict[str, np.ndarray]
    """(p, q) by criterion."""
    residuals: np.ndarray
    """(history,) in units of sales."""
    residual_acf: np.ndarray
    ljung_box: tuple[int, float, float] | None
    """Lags, statistic and p-value."""
    count: int


def _varies(values: np.ndarray) -> bool:
    return len(values) >= _LEAST_VALUES and values.std() > 1e-5 * np.abs(values).mean()


def diagnose(fit: Fit, job: Job) -> Diagnosis | None:
    """Check the fit's only series, as the models were given it. None if it is too short or does not vary."""
    from statsmodels.stats.diagnostic import acorr_ljungbox
    from statsmodels.tsa.stattools import acf, adfuller, pacf

    timeline, cleaned = job.timeline, fit.cleaned
    m = timeline.season
    history = History.of(timeline.to_clock(latest(cleaned.adjusted, fit.state.training_length), np.nan), m)
    if cleaned.dropped is not None:
        history = close_up(history, timeline.to_clock(cleaned.dropped, False))[0]
    if not _varies(history.values[~np.isnan(history.values)]):
        return None
    sarima = Sarima.of(job.settings).fit(history).fitted
    assert isinstance(sarima, FittedSarima)
    d, seasonal_d = sarima.differences[0].tolist()
    # The tests take no gaps, and leaving a closed day out would shift the season.
    differenced = values = bridge(history.values, True)[0, history.first[0] :].astype(float)
    for lag in [1] * d + [m] * seasonal_d:
        differenced = differenced[lag:] - differenced[:-lag]
    stages = {"As cleaned": values} | ({"After differencing": differenced} if d or seasonal_d else {})
    residuals = timeline.from_clock(fit.ensemble_fit.errors, timeline.end)[0] * cleaned.multiplier[0]
    residuals[cleaned.changes[0] != Change.NONE] = np.nan
    known = residuals[~np.isnan(residuals)].astype(float)
    lags = min(max(3 * m, 24), _MOST_LAGS, len(differenced) // 2 - 1)
    none = np.empty(0)
    tested = min(max(2 * m, 10), len(known) // 5)
    # statsmodels warns of every near-singular regression, which a regular series is full of.
    with warnings.catch_warnings(action="ignore"):
        box = acorr_ljungbox(known, [tested]).iloc[0] if _varies(known) else None
        return Diagnosis(
            sarima=sarima.labels()[0],
            differences=(d, seasonal_d),
            adf={name: adfuller(one[-2000:])[:2] for name, one in stages.items() if _varies(one[-2000:])},
            acf=acf(differenced, nlags=lags)[1:] if _varies(differenced) else none,
            pacf=pacf(differenced, lags, "ywm")[1:] if _varies(differenced) else none,
            scores={name.upper(): sarima.neighbours(history, name)[0] for name in ("aic", "bic")},
            residuals=residuals,
            residual_acf=acf(known, nlags=tested)[1:] if box is not None else none,
            ljung_box=None if box is None else (tested, box.lb_stat, box.lb_pvalue),
            count=len(differenced),
        )

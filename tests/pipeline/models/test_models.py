"""Automatic selection, and the one interface."""

import numpy as np
import pytest
from shops import AHEAD, ahead, chain, error, of, quick, series, truth

from shelfcast import InputError
from shelfcast.pipeline.models.ets import Ets
from shelfcast.pipeline.models.interface import History
from shelfcast.pipeline.models.naive import repeat_last_season
from shelfcast.pipeline.models.sarima import Sarima

T = np.arange(240)
WAVE = np.sin(2 * np.pi * T / 12)


def fitted(model, mean, noise, season=12, count=20):
    values = mean + noise * np.random.default_rng(0).standard_normal((count, len(mean)))
    return model.fit(History.of(values, season)).fitted


def share(fit, *labels):
    return np.mean([any(wanted in label for wanted in labels) for label in fit.labels()])


@pytest.mark.parametrize(
    ("mean", "labels"),
    [
        (50 + 0 * T, ["(A,N,N)"]),
        (50 + T / 2, ["(A,A,N)"]),
        (50 + T / 2 + 10 * WAVE, ["(A,A,A)"]),
        ((20 + T / 2) * (1 + 0.4 * WAVE), [",M)"]),
        (200 - 150 * 0.95**T, ["(A,Ad,N)"]),
    ],
)
def test_ets_chooses_the_form_that_made_the_data(mean, labels):
    assert share(fitted(Ets(), mean, 1), *labels) >= 0.75


def test_ets_has_no_multiplicative_season_for_a_series_with_zeros():
    assert share(fitted(Ets(), np.rint((T / 10) * (1 + WAVE)), 0), ",M)") == 0


@pytest.mark.parametrize(("mean", "d", "seasonal_d"), [(50 + 0 * T, 0, 0), (50 + T / 5, 1, 0), (50 + 9 * WAVE, 0, 1)])
def test_sarima_differences_by_test(mean, d, seasonal_d):
    assert (fitted(Sarima(), mean, 1).x[:, -2:] == [d, seasonal_d]).all(axis=1).mean() >= 0.85


def test_sarima_recovers_an_autoregression():
    noise, values = np.random.default_rng(1).standard_normal((30, 800)), np.zeros((30, 800))
    for t in range(2, 800):
        values[:, t] = 0.6 * values[:, t - 1] - 0.4 * values[:, t - 2] + noise[:, t]
    fit = Sarima().fit(History.of(20 + values, 1)).fitted
    assert share(fit, "ARIMA(2,0,0)") > 0.6
    assert np.median(fit.parameters(1)["ar1"]) == pytest.approx(0.6, abs=0.03)
    assert np.median(fit.parameters(1)["ar2"]) == pytest.approx(-0.4, abs=0.03)


def test_sarima_is_stationary_and_invertible_whatever_the_data():
    rng = np.random.default_rng(2)
    values = np.vstack(
        [rng.normal(size=(20, 240)).cumsum(1).cumsum(1), [1.03**T, (-1.0) ** T], rng.standard_cauchy((20, 240))]
    )
    found = Sarima().fit(History.of(values, 12)).fitted.parameters(1)
    for i in range(len(values)):
        for polynomial in ([1, -found["ar1"][i], -found["ar2"][i]], [1, found["ma1"][i], found["ma2"][i]]):
            assert np.abs(np.roots(polynomial)).max(initial=0) < 1
    assert max(np.abs(found["sar"]).max(), np.abs(found["sma"]).max()) < 1


@pytest.mark.parametrize("model", [Ets(), Sarima()])
@pytest.mark.parametrize("season", [52, 168])
def test_a_long_season_is_fitted_through_masked_periods(model, season):
    rng = np.random.default_rng(3)
    pattern = rng.uniform(50, 150, season)
    values = np.tile(pattern, 5) + rng.normal(0, 2, 5 * season)
    values[rng.random(len(values)) < 0.1] = np.nan
    history = History.of(values[None], season)
    assert error(model.fit(history).fitted.forecast(season)[0] * history.scale, pattern) < 0.03


def test_seasonal_naive_reaches_back_over_a_gap():
    np.testing.assert_array_equal(repeat_last_season(np.array([[1, 2, 3, 4, np.nan, 6]]), 3, 4)[0, 6:], [4, 2, 6, 4])


@pytest.mark.parametrize("model", ["auto", "ets", "sarima", "seasonal-naive", "statsforecast:autotheta"])
def test_every_model_finds_the_week(model):
    result = quick(chain(2), models=[model])
    assert (result.series.status == "ok").all()
    assert error(ahead(result, "s0"), truth(AHEAD)) < 0.07


def test_models_are_averaged_and_objects_are_taken():
    from statsforecast.models import ConstantModel

    result = quick(chain(1), models=[ConstantModel(10), ConstantModel(30)], effects=False)
    np.testing.assert_allclose(ahead(result, "s0"), 20, rtol=1e-5)


def test_a_series_that_a_model_cannot_fit_keeps_its_row_and_the_cause():
    import pandas as pd

    result = quick(pd.concat([chain(1), series("new", [4, 6])]), models=["statsforecast:AutoETS"])
    new = of(result.series, "new").iloc[0]
    assert (new.status, new.model) == ("fallback", "recent mean") and "tiny datasets" in new.reason
    assert ahead(result, "new").mean() == pytest.approx(5, rel=0.3)
    assert of(result.series, "s0").status.item() == "ok"


def test_a_model_that_forecasts_nan_is_replaced_by_the_others():
    result = quick(chain(1), models=["ets", "statsforecast:NaNModel"])
    assert "no plausible forecast" in result.series.reason.item() and result.series.model.item().startswith("ETS")
    assert error(ahead(result, "s0"), truth(AHEAD)) < 0.05


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("arima", "ets, sarima"),
        ("statsforecast:AutoThetta", "AutoTheta"),
        ("statsforecast:TSB", "alpha_d"),
        (3, "auto"),
    ],
)
def test_a_wrong_model_is_named_with_the_choices(model, message):
    with pytest.raises(InputError, match=message):
        quick(chain(1), models=[model])


class OnlyFits:
    def fit(self, values):
        return self


@pytest.mark.parametrize(
    ("model", "message"), [(OnlyFits(), r"OnlyFits: it lacks new\(\).* and predict\(h\)"), (OnlyFits, "pass an object")]
)
def test_a_model_object_is_told_what_it_lacks(model, message):
    with pytest.raises(InputError, match=message):
        quick(series("a", [1, 2, 3] * 9), models=[model])

"""Windows and folds that keep the parameters of an earlier fit."""

import numpy as np
import pandas as pd
import pytest
from known import DAILY
from shops import DAYS, chain, error, forecast, of, random, series, shop, truth

from shelfcast.pipeline.models.ets import Ets
from shelfcast.pipeline.models.interface import History
from shelfcast.pipeline.models.sarima import Sarima
from shelfcast.pipeline.origins import training_origins, training_refits, why_due, window_refits


@pytest.mark.parametrize("model", [Ets(), Sarima()])
def test_a_model_keeps_its_parameters_and_follows_the_new_periods(model):
    values = truth(DAYS) * np.exp(random(0).normal(0, 0.03, (6, len(DAYS))).cumsum(axis=1))
    before = History.of(values[:, :-10], 7)
    earlier, later = model.fit(before).fitted, History.of(values, 7, scale=before.scale)
    fresh = np.arange(6) == 2
    advanced, refitted = model.advance(later, earlier, fresh).fitted, model.fit(later).fitted
    np.testing.assert_array_equal(advanced.x, np.where(fresh[:, None], refitted.x, earlier.x))
    assert error(advanced.forecast(7), refitted.forecast(7)) < 0.02


def test_an_advanced_window_is_near_a_fitted_one_and_blind_to_what_follows():
    days = pd.date_range(end=DAYS[-1], periods=430)
    sales = pd.concat([chain(6, days, noise=0.1), shop("late", 300, days[-17:])], ignore_index=True)
    sales = sales.assign(promo=(random(1).random(len(sales)) < 0.1) * 1)
    sales["units"] *= 1 + sales.promo
    sales.loc[(sales.shop == "s0") & (sales.day >= days[-25]), "units"] *= 2

    def window(table, as_of, backtest):
        return forecast(table, known="promo", as_of=as_of, backtest=backtest)

    last = window(sales, days[-8], 3).backtest.query("origin == origin.max()")
    fitted = window(sales, days[-15], 0).forecast
    for name in fitted.shop.unique():
        assert error(of(last, name).forecast, of(fitted, name).forecast.to_numpy()) < 0.06, name
    other = sales.assign(units=sales.units.mask(sales.day > days[-15], 5))
    blind = window(other, days[-8], 3).backtest.query("origin == origin.max()")
    pd.testing.assert_frame_equal(blind.drop(columns="actual"), last.drop(columns="actual"))


def test_a_series_that_wakes_after_a_fit_is_fitted_afresh():
    sales = pd.concat([chain(3), series("woken", np.where(np.arange(len(DAYS)) < len(DAYS) - 25, 0, 5000))])
    past = of(forecast(sales, backtest=4).backtest, "woken")
    assert past.forecast[-7:].to_numpy() == pytest.approx(5000, rel=0.02)


@pytest.mark.parametrize("horizon", [1, 7, 28, 120])
def test_no_origin_takes_parameters_that_are_due(horizon):
    origins = training_origins(DAILY.end, horizon, DAILY, 32)
    windows = window_refits(range(DAILY.end - 4 * horizon, DAILY.end + 1, horizon), DAILY)
    for origin, fitted in [*zip(origins, training_refits(origins, DAILY), strict=True), *windows.items()]:
        assert fitted <= origin and not why_due(fitted, origin, DAILY)
    assert (
        windows[DAILY.end] == DAILY.end and training_refits(origins[3:], DAILY) == training_refits(origins, DAILY)[3:]
    )

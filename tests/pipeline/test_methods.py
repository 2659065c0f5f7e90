"""Filling strategies, training windows, and the models and settings that are not the default."""

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, ahead, chain, error, quick, series, shop, truth

from shelfcast import InputError
from shelfcast.core.timeline import Timeline
from shelfcast.pipeline.clean.fill import fill
from shelfcast.pipeline.models.ensemble import fit_ensemble
from shelfcast.pipeline.models.ets import HoltWinters
from shelfcast.pipeline.models.interface import History
from shelfcast.pipeline.models.naive import SeasonalNaive
from shelfcast.pipeline.models.sarima import Sarima

GAPPED = np.array([[np.nan, 2, np.nan, np.nan, 6, 10, np.nan]], np.float32)


@pytest.mark.parametrize(
    ("method", "wanted"),
    [("local-mean", [2, 4, 4, 6, 10, 10]), ("mean", [2, 6, 6, 6, 10, 6]), ("none", GAPPED[0, 1:])],
)
def test_each_filler_gives_its_values(method, wanted):
    filled = fill(method, GAPPED, np.isnan(GAPPED), 1, np.zeros(1, bool))
    np.testing.assert_array_equal(filled[0], [np.nan, *wanted])


def test_dropped_periods_are_closed_up():
    timeline = Timeline(DAYS[:10], DAYS[:10], np.arange(10), "D", 1, (3,), 7)
    values = np.array([[1, 2, 3, 4, 5, np.nan, 7]])
    stepped, closed = (
        fit_ensemble({"naive": SeasonalNaive()}, values, timeline, 3, dropped=one) for one in (None, np.isnan(values))
    )
    assert stepped.forecast[0] == pytest.approx([5, 3, 7]) and closed.forecast[0] == pytest.approx([4, 5, 7])


def test_without_a_filler_values_stay_as_recorded():
    sales = shop("a")
    sales.loc[[50, 100], "units"] = 900, np.nan
    kept, dropped = (quick(sales, fill=method).changes for method in ("none", "drop"))
    assert list(kept.reason) == ["missing"] and kept.used.isna().all()
    assert 900 in dropped.recorded.to_numpy() and dropped.used.isna().all()


def test_holt_winters_keeps_the_better_season():
    t = np.arange(120)
    wave, noise = np.sin(2 * np.pi * t / 12), np.random.default_rng(0).normal(0, 0.5, 120)
    values = np.array([20 + t + 15 * wave, (20 + t) * (1 + 0.4 * wave), np.where(t > 105, t, np.nan)]) + noise
    assert [label[-6:] for label in HoltWinters().fit(History.of(values, 12)).fitted.labels()] == [
        "A,A,A)",
        "A,A,M)",
        "A,A,N)",
    ]


def test_fixed_orders_are_fitted_and_bic_chooses_fewer():
    assert set(quick(chain(2), models="sarima", order="2,1,0,1,0,1").series.model) == {"ARIMA(2,1,0)(1,0,1)[7]"}
    history = History.of(np.random.default_rng(0).normal(50, 1, (60, 300)), 1)
    aic, bic = (Sarima(criterion=name).fit(history).fitted.orders[:, :2].sum() for name in ("aic", "bic"))
    assert bic < aic


@pytest.mark.parametrize(
    "wrong", [{"order": "3,1,0"}, {"order": "1,1"}, {"history": 0}, {"wavelet": "morl"}, {"fill": "zero"}]
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(InputError, match=f"--{next(iter(wrong))} cannot be"):
        quick(chain(1), **wrong)


def test_the_wavelet_changes_the_second_stage():
    found = (quick(chain(noise=0.2), wavelet=name, k_high=2).changes for name in ("sym4", "haar"))
    assert len({tuple(changes.day) for changes in found}) == 2


def test_a_short_history_is_chosen_only_where_it_helps():
    from statsforecast.models import HistoricAverage

    moved = series("moved", np.r_[np.full(113, 300), np.full(90, 100)])
    sales = pd.concat([moved, series("same", 100 + np.arange(203) % 2)])
    options = {"models": [HistoricAverage()], "clean": "none", "effects": False}
    assert ahead(quick(sales, history=30, **options), "moved") == pytest.approx(100)
    chosen = quick(sales, history="auto", **options)
    assert ahead(chosen, "moved") == pytest.approx(100, rel=0.01)
    assert ["on the last" in model for model in chosen.series.model] == [True, False]


@pytest.mark.parametrize("model", ["prophet", "forest"])
def test_a_model_with_its_own_drivers_follows_them_once(model):
    days = DAYS.append(AHEAD)
    promo, fair = np.arange(len(days)) % 9 == 7, days[np.arange(len(days)) % 17 == 3]
    wanted = truth(days) * (1 + 0.6 * promo + 0.6 * days.isin(fair))
    sales = series("a", np.where(days > DAYS[-1], np.nan, wanted), days).assign(promo=promo)
    result = quick(sales, models=model, known="promo", events=pd.DataFrame({"date": fair, "event": "fair"}))
    assert promo[-7:].any() and fair[-1] in AHEAD
    assert error(ahead(result, "a"), wanted[-7:]) < 0.13 and result.series.status.item() == "ok"


def test_logistic_growth_levels_off_at_the_capacity():
    sales, options = series("a", np.linspace(10, 100, 60)), {"models": "prophet", "horizon": 60, "season": 1}
    assert ahead(quick(sales, **options), "a")[-1] > 170
    assert 100 < ahead(quick(sales, growth="logistic", capacity=1.2, **options), "a")[-1] < 121

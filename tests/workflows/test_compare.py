"""`compare`."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from shops import DAYS, chain, forecast

import shelfcast
from shelfcast.cli import main
from shelfcast.config.settings import STAGES, Settings
from shelfcast.ingest import chain as chains
from shelfcast.pipeline import forecaster

SALES = chain(5, DAYS[-120:]).drop(index=[30, 31, 100, 115])
SALES.loc[60, "units"] = 900


def compare(vary, sales=SALES, **options):
    return shelfcast.compare(sales, vary=vary, **{"horizon": 7, "backtest": 2, "id": "shop", **options})


def test_each_combination_scores_as_its_own_run_does(monkeypatch):
    monkeypatch.setattr(chains, "BLOCK_SERIES", 2)
    table = compare({"correct": [True, False], "fill": ["mean", "arima"]}, backtest=1).comparison
    for correct, fill in ("on", "arima"), ("off", "mean"):
        alone = forecast(SALES, backtest=1, correct=correct == "on", fill=fill).accuracy.query("method == 'final'")
        rows = table[(table.correct == correct) & (table.fill == fill)]
        assert rows[["mse", "mape"]].to_numpy() == pytest.approx(alone[["mse", "mape"]].to_numpy(), rel=1e-6)


def test_combinations_share_their_earlier_stages(monkeypatch):
    calls = []
    for name in ("find_outliers", "clean"):
        stage = getattr(forecaster, name)
        monkeypatch.setattr(forecaster, name, lambda *given, n=name, s=stage: calls.append(n) or s(*given))
    compare(["models=ets,sarima,ets+sarima", "fill=mean,arima"], correct=False, backtest=1)
    assert calls == ["find_outliers", "clean", "clean"]


def test_a_model_that_fails_is_not_scored_in_silence():
    study = compare("models=holt-winters,seasonal-naive", history=5, correct=False)
    assert study.warnings == ["With models=holt-winters, a model failed in 10 of 10 fits, and a simpler one stood in."]


def test_a_driver_can_be_left_out_and_needs_no_future():
    promo = np.random.default_rng(0).random(len(SALES)) < 0.2
    study = compare("known=none,Promo", SALES.assign(promo=promo, units=SALES.units * (1 + promo)), correct=False)
    rows = study.comparison.query("level == 'series'").set_index("known")
    assert rows.wape["Promo"] < 0.5 * rows.wape["none"] and list(rows.wins) == [0, 5]
    assert len(study.scores) == 10 and list(study.scores.shop[:2]) == ["s0", "s1"]


@pytest.mark.parametrize(
    ("vary", "options", "message"),
    [
        (None, {}, "--vary is required"),
        ("horizon=7,14", {}, "cannot vary 'horizon'"),
        ("fill=mean,zero", {}, "local-mean"),
        ("models=ets,arima", {}, "sarima"),
        ("fill", {}, "list of values"),
        ({"seed": list(range(201))}, {}, "limit is 200"),
        ("fill=mean,arima", {"backtest": 0}, "nothing to compare"),
    ],
)
def test_a_wrong_comparison_says_why(vary, options, message):
    with pytest.raises(shelfcast.InputError, match=message):
        compare(vary, **options)


def test_the_command_prints_and_writes_and_replaces_no_forecast(tmp_path, capsys):
    SALES.to_csv(tmp_path / "sales.csv", index=False)
    (tmp_path / "job.toml").write_text('horizon = 7\ncorrect = false\n[vary]\nclean = ["none", "two-stage"]')
    words = [str(tmp_path / "sales.csv"), "--out", str(tmp_path / "study")]
    assert main(["compare", *words, "--config", str(tmp_path / "job.toml")]) == 0
    assert "clean=two-stage" in capsys.readouterr().out and "RMSE" in (tmp_path / "study/report.html").read_text()
    written = pd.read_csv(tmp_path / "study/comparison.csv")
    assert list(written.mae) == list(shelfcast.load(tmp_path / "study").comparison.mae.round(2))
    assert main(["forecast", *words, "--horizon", "7"]) == 2 and "shelfcast compare" in capsys.readouterr().err


def test_every_stage_that_an_option_names_exists():
    assert {option.metadata["stage"] for option in fields(Settings)} == {"", *STAGES}

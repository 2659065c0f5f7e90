"""What if and why, from a stored model."""

import numpy as np
import pandas as pd
import pytest
from shops import AHEAD, DAYS, ahead, chain, error, forecast, of, quick, random, series, shop, truth

import shelfcast
from shelfcast import InputError
from shelfcast.cli import main
from shelfcast.ingest import chain as chains
from shelfcast.ingest.assemble import partitions
from shelfcast.pipeline import forecaster

KEYS = ["shop", "day"]


def plan(days, **keys):
    return pd.DataFrame({"day": AHEAD, "promo": np.isin(range(7), days).astype(int), **keys})


def promoted(count=6):
    sales = chain(count).assign(region=lambda rows: np.where(rows.shop < "s3", "north", "south"))
    promo = (random("promo").random(len(sales)) < 0.15).astype(int)
    return sales.assign(promo=promo, units=sales.units * (1 + promo))


OPTIONS = {"known": "promo", "join": [plan([0, 1])], "attributes": "region", "cover": 7, "backtest": 1}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    forecast(promoted(), **OPTIONS, out=(folder := tmp_path_factory.mktemp("predict") / "run"))
    return folder


@pytest.fixture
def result(run, monkeypatch):
    """It may not fit anything."""
    for name in ("find_gaps", "estimate_effects", "fit_models"):
        monkeypatch.setattr(forecaster, name, None)
    monkeypatch.setattr("shelfcast.pipeline.hierarchy.totals.fit_ensemble", None)
    return shelfcast.load(run)


def test_other_options_give_what_a_run_with_them_would(run):
    other = {"join": [plan([3, 4])], "quantiles": [0.05, 0.5], "cover": "2..5"}
    asked, fresh = shelfcast.load(run).predict(**other), forecast(promoted(), **OPTIONS | other)
    assert not fresh.info["level_weights"]
    for name in ("forecast", "cover", "totals"):
        pd.testing.assert_frame_equal(asked.tables[name], fresh.tables[name])
    assert "from p10 to p90" in asked.summary() and "from p10 to p90" in asked.report()


def test_the_accuracy_of_one_cover_is_not_given_for_another(result):
    same, other = result.predict(quantiles=[0.5]), result.predict(cover=3)
    assert "per cover" in same.summary() and "per cover" not in other.summary()
    assert set(other.accuracy.level) == set(other.calibration.level) == {"series", "total"}


def test_a_plan_moves_its_series_and_the_totals_and_nothing_else(result):
    other = result.predict(join=[plan([5], shop="s1")[5:]])
    untouched = result.forecast.shop != "s1"
    assert other.forecast[untouched].equals(result.forecast[untouched]) and set(other.difference.shop) == {"s1"}
    assert error(ahead(other, "s1"), truth(AHEAD, 120) * [2, 2, 1, 1, 1, 2, 1]) < 0.04
    changed = other.difference.merge(result.forecast).merge(other.forecast, on=KEYS)
    assert changed.before.equals(changed.forecast_x) and changed.after.equals(changed.forecast_y)
    np.testing.assert_allclose(other.totals.forecast, other.forecast.groupby("day").forecast.sum())
    assert "1 series changed" in other.summary() and "1 series changed" in other.report()
    card = other.tables["highlights"].set_index("name").loc["s1"]
    np.testing.assert_allclose(card.forecast[-7:], ahead(other, "s1"), rtol=1e-6)


def test_a_new_result_keeps_its_plan_and_can_be_asked_again(result, tmp_path):
    result.predict(join=[plan([4], region="north")], out=tmp_path)
    other = shelfcast.load(tmp_path)
    assert set(other.difference.shop) == {"s0", "s1", "s2"} and other.predict().forecast.equals(other.forecast)
    assert other.predict(join=[plan([0, 1])]).forecast.equals(result.forecast)
    assert other.backtest.equals(result.backtest) and other.effects.equals(result.effects)


def test_a_value_for_one_day_is_not_carried_into_the_runs_gaps_and_a_far_one_is_named():
    sales = chain().assign(price=lambda rows: random("price").choice([2, 2, 1.5], len(rows)))
    first = pd.DataFrame({"day": AHEAD[:1], "price": 2})
    result = quick(sales.assign(units=sales.units * (2 / sales.price) ** 2), known="price", join=[first])
    other = result.predict(join=[pd.DataFrame({"shop": "s0", "day": AHEAD[[2]], "price": 0.1})])
    assert list(other.difference.day) == [AHEAD[2]] and other.predict().forecast.equals(other.forecast)
    assert "1 value of 'price' far outside" in other.warnings[-1]


def test_a_price_of_nothing_and_a_single_day_of_a_week_are_refused():
    sales = chain().assign(price=lambda rows: random("price").choice([2, 2, 1.5], len(rows)))
    days = pd.date_range(AHEAD[0], periods=21)
    result = quick(sales, known="price", join=[pd.DataFrame({"day": days, "price": 2})], freq="W", horizon=2)
    with pytest.raises(InputError, match="a price above zero"):
        result.predict(join=[pd.DataFrame({"day": days, "price": 0})])
    with pytest.raises(InputError, match="only some days"):
        result.predict(join=[pd.DataFrame({"day": days[days.dayofweek == 2][:1], "price": 1.5})])


def test_a_plan_closes_a_shop_that_never_had_a_flag(result):
    closed = pd.DataFrame({"shop": ["s0"], "day": AHEAD[[2]], "trading": "no"})
    other = result.predict(join=[closed], open="trading")
    assert of(other.forecast, "s0").iloc[2][["forecast", "p10", "p90"]].tolist() == [0, 0, 0]
    assert other.predict(join=[closed.assign(trading="yes")]).forecast.equals(result.forecast)


def test_a_plan_that_opens_a_day_that_was_open_and_sold_nothing_says_so():
    result = quick(shop("a").query("day.dt.dayofweek != 2"), open="open", join=[pd.DataFrame({"day": DAYS, "open": 1})])
    other = result.predict(join=[pd.DataFrame({"day": AHEAD, "open": 1})], open="open")
    assert other.difference.empty and "stay at 0" in other.warnings[-1]


@pytest.mark.parametrize(("shared", "deviation"), [(0, 10 * 15**0.5), (1, 150)])
def test_a_new_level_of_totals_gets_quantiles_that_know_whether_series_err_together(shared, deviation):
    noise = random(3).normal(0, 10, (30, 203))
    sales = pd.concat(series(i, 100 + noise[0 if shared else i]).assign(model=i % 2) for i in range(30))
    result = forecast(sales, attributes="model", backtest=0)
    other = result.predict(totals="model")
    halves = other.totals.query("level == 'model'")
    assert other.forecast.equals(result.forecast) and "scaled from the grand total's" in other.warnings[-1]
    assert halves.forecast.sum() == pytest.approx(result.forecast.forecast.sum())
    assert (halves.p90 - halves.p10).mean() == pytest.approx(2.56 * deviation, rel=0.3)
    assert other.plot(model=1).data and other.summary() and "ETS" in other.explain(shop=0)


def test_components_add_up_and_say_what_is_there(result):
    parts = result.components
    np.testing.assert_allclose(parts.groupby(KEYS).units.sum(), result.forecast.forecast)
    units = of(parts, "s0").pivot(index="day", columns="component", values="units").fillna(0)
    assert error(units.level, 100) < 0.03 and np.ptp(units.level) < 1
    assert error(units.level + units.season, truth(AHEAD)) < 0.04
    assert error(units.promo[:2], truth(AHEAD[:2])) < 0.05 and not units.promo[2:].any()


def test_a_flags_units_are_what_the_forecast_loses_without_it():
    result = quick(promoted(), **OPTIONS | {"backtest": 0}, country="US")
    lost = result.predict(join=[plan([])]).difference.eval("before - after")
    np.testing.assert_allclose(result.components.query("component == 'promo'").units, lost, rtol=1e-5)


def test_an_event_is_a_component_by_its_name():
    days = DAYS.append(AHEAD)[9::28]
    sales = chain().assign(units=lambda rows: rows.units * (1 + rows.day.isin(days)))
    parts = quick(sales, events=pd.DataFrame({"date": days, "event": "Derby"})).components
    derby = of(parts, "s0").query("component == 'Derby'").set_index("day").units
    assert derby[days[-1]] == pytest.approx(truth(days[-1:])[0], rel=0.15)


def test_effects_are_in_each_drivers_own_terms():
    sales, draw = chain(6, DAYS.append(AHEAD)), random("effects")
    sales["price"] = draw.choice([1.6, 2, 2.4], len(sales))
    sales["warmth"] = draw.normal(15, 5, len(sales))
    sales["level"] = draw.choice(["none", "none", "none", "poster"], len(sales))
    lift = (sales.price / 2) ** -1.5 * 1.02 ** (sales.warmth - 15) * np.where(sales.level == "poster", 1.3, 1)
    sales["units"] = (sales.units * lift).mask(sales.day >= AHEAD[0])
    result = quick(sales, known=["price", "warmth", "level"])
    found = result.effects.groupby(["driver", "value"]).effect.mean().to_dict()
    wanted = {("price", ""): -1.5, ("warmth", ""): 2, ("level", "poster"): 30, ("level", "none"): 0}
    assert found == pytest.approx(wanted, rel=0.1)
    assert {"level", "level_"} <= set(result.components.component)
    assert quick(chain()).effects.empty


def test_the_components_of_awkward_series_add_up():
    awkward = [shop("gone")[:100], series("signed", random(0).normal(0, 5, 203)), series("young", [3, 4])]
    awkward += [series("slow", random(1).poisson(0.2, 203)), shop("shut").query("day.dt.dayofweek != 6")]
    result = forecast(pd.concat([chain(), *awkward]), country="US", backtest=0)
    sums = result.components.groupby(KEYS).units.sum()
    np.testing.assert_allclose(sums, result.forecast.forecast, atol=1e-9)


def test_a_run_on_disk_is_asked_a_block_at_a_time(monkeypatch, tmp_path):
    options = OPTIONS | {"backtest": 0, "correct": False, "components": True}
    other = [plan([6], shop="s4")]
    wanted = forecast(promoted(), **options).predict(join=other)
    monkeypatch.setattr(partitions, "HELD_CELLS", 1000)
    monkeypatch.setattr(chains, "BLOCK_SERIES", 2)
    forecast(promoted(), **options, out=tmp_path / "run")
    asked = shelfcast.load(tmp_path / "run").predict(join=other, out=tmp_path / "run")
    assert len(asked.tables.parts("forecast")) > 2 and not {"forecast", "history", "states"} & set(asked.tables._read)
    for name in ("forecast", "difference", "components", "effects"):
        table = getattr(shelfcast.load(tmp_path / "run"), name).sort_values("shop", kind="stable", ignore_index=True)
        pd.testing.assert_frame_equal(table, getattr(wanted, name), rtol=1e-6)


def test_another_librarys_model_answers_from_its_stored_forecast():
    result = quick(promoted(2), **OPTIONS | {"backtest": 0}, models=["statsforecast:SeasonalNaive"])
    moved = result.predict(join=[plan([])]).difference
    assert (moved.before / moved.after).to_numpy() == pytest.approx(2, rel=0.1) and len(moved) == 4


def test_a_model_that_finds_the_effects_itself_refuses_another_plan():
    result = quick(promoted(1), **OPTIONS | {"backtest": 0}, models="forest")
    assert result.predict(cover=3).forecast.equals(result.forecast)
    with pytest.raises(InputError, match="forest finds the effect of 'promo' itself"):
        result.predict(join=[plan([])])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cover": 9}, "horizon is 7"),
        ({"totals": "size"}, "no id or attribute 'size'"),
        ({"join": [plan([1]).rename(columns={"promo": "price"})]}, "promo"),
        ({"level": [80]}, "quantiles"),
        ({"horizon": 14}, "Run forecast again with another horizon"),
        ({"join": [plan([1])[:1].rename(columns={"day": "from"})]}, "If 'from' is that column"),
        ({"join": [plan([1], store="s1")]}, "would hold for every shop"),
        ({"join": [pd.DataFrame({"day": AHEAD, "open": 0})]}, "add --open open"),
        ({"open": "promo", "join": [plan([1])]}, "another part"),
        ({"open": "opne", "join": [plan([1])]}, "no table of --join has values of 'opne'"),
    ],
)
def test_what_cannot_be_answered_is_refused(options, message, result):
    with pytest.raises(InputError, match=message):
        result.predict(**options)


def test_a_run_that_measured_no_errors_has_no_quantiles_to_give():
    with pytest.raises(InputError, match="Run forecast again with --quantiles"):
        quick(chain()).predict(quantiles=[0.9])


def test_a_plan_for_a_driver_without_an_effect_says_so():
    sales = chain().assign(promo=lambda rows: (random("promo").random(len(rows)) < 0.15).astype(int))
    other = quick(sales, known="promo", join=[plan([])]).predict(join=[plan([2])])
    (warning,) = other.warnings
    assert other.difference.empty and warning.endswith("so the forecast ignores the changes planned for it.")


def test_the_command_writes_the_difference_and_the_components(run, tmp_path, capsys):
    plan([6], shop="s0").to_csv(tmp_path / "plan.csv", index=False, date_format="%d.%m.%Y")
    words = ["predict", str(run), "--join", str(tmp_path / "plan.csv"), "--components", "--out", str(tmp_path / "new")]
    assert main(words) == 0
    assert "difference.csv" in capsys.readouterr().out
    assert set(pd.read_csv(tmp_path / "new/difference.csv").shop) == {"s0"}
    assert "promo" in set(pd.read_csv(tmp_path / "new/components.csv").component)
    assert not (run / "components.csv").exists() and (run / "effects.csv").exists()


def test_explain_learns_nothing_again(run, monkeypatch):
    monkeypatch.setattr("shelfcast.workflows.explain.priors_at", None)
    page = shelfcast.load(run).explain(shop="s0")
    assert "What the forecast is made of" in page and "the same day without it" in page

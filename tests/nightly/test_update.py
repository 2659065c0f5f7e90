"""The model through an update, and the folder."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from nights import assert_holds, begin, numbers
from shops import AHEAD, DAYS, ahead, chain, error, forecast, quick, random, shop, truth

import shelfcast
from shelfcast import InputError
from shelfcast.cli import main
from shelfcast.ingest import chain as chains
from shelfcast.ingest.assemble import partitions
from shelfcast.store import folder as folders

SALES = chain(6)
OLD, NEW = SALES[SALES.day < DAYS[-8]], SALES[SALES.day >= DAYS[-8]]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    forecast(OLD, out=(folder := tmp_path_factory.mktemp("nightly") / "run"), backtest=2)
    return folder


@pytest.fixture
def run(first, tmp_path):
    return shutil.copytree(first, tmp_path / "run")


def test_a_refit_equals_a_forecast_of_all_the_sales(run):
    grown = pd.concat([NEW, *(shop(name, dates=DAYS[-40:]) for name in "abc")])
    result, whole = shelfcast.update(run, grown, refit="always"), forecast(pd.concat([OLD, grown]), backtest=2)
    np.testing.assert_allclose(numbers(result), numbers(whole), rtol=1e-6)
    pd.testing.assert_frame_equal(result.accuracy, whole.accuracy, rtol=1e-6)


def test_only_the_sales_count_and_not_how_they_came(run, first, tmp_path):
    shelfcast.update(run, NEW.assign(units=5 * NEW.units)[NEW.day < DAYS[-1]], refit="never")
    at_once = shelfcast.update(shutil.copytree(first, tmp_path / "other"), NEW, refit="never")
    np.testing.assert_array_equal(numbers(shelfcast.update(run, NEW, refit="never")), numbers(at_once))


def test_a_carried_run_answers_all_that_a_fitted_one_does(run):
    before = shelfcast.load(run)
    backtest, wapes = before.backtest, before.series.wape
    result = shelfcast.update(run, pd.concat([NEW, shop("t", dates=DAYS[-8:])]))
    assert "not fitted again" in result.summary()
    assert error(ahead(result, "s0"), truth(AHEAD)) < 0.03
    result = shelfcast.load(run)
    pd.testing.assert_frame_equal(result.backtest, backtest)
    np.testing.assert_array_equal(result.series.wape, [*wapes, np.nan])
    np.testing.assert_allclose(numbers(result.predict()), numbers(result), rtol=1e-6)
    assert result.components.units.sum() == pytest.approx(result.forecast.forecast.sum())
    assert result.order(result.series[["shop"]].assign(on_hand=0)).order.min() > 600
    assert result.order(replay=True, review=2).fill_rate.iloc[0] > 0.9
    assert "s0" in result.explain(shop="s0")


def test_auto_refits_when_due_or_drifted_and_says_which(run, tmp_path):
    wild = NEW.assign(units=NEW.units * random("wild").lognormal(0, 0.5, len(NEW)))
    assert "drifted" in shelfcast.update(run, wild).summary()
    old = begin(chain(2, pd.date_range("2022-01-01", periods=800)), tmp_path / "old")
    assert "8 weeks old" in shelfcast.update(old, chain(2, pd.date_range("2024-03-11", periods=57))).summary()


def test_never_carries_a_yearly_shape_and_holidays_for_months(tmp_path):
    days = pd.date_range("2022-01-01", "2024-12-20")
    sales = chain(4, days)
    sales["units"] *= 1 + (sales.day.dt.month == 12) + (sales.day.dt.strftime("%m-%d") == "12-23")
    quick(sales[sales.day < "2024-07-01"], country="DE", out=tmp_path)
    shelfcast.update(tmp_path, sales[(sales.day >= "2024-07-01") & (sales.day < "2024-08-01")], refit="never")
    result = shelfcast.update(tmp_path, sales[sales.day >= "2024-08-01"], refit="never")
    assert error(ahead(result, "s0"), ahead(quick(sales, country="DE"), "s0")) < 0.1


def test_plans_and_events_move_on(tmp_path):
    sales = SALES.assign(deal=random("deal").choice(["none", "half"], len(SALES), p=[0.8, 0.2]))
    sales["units"] *= 1 + (sales.deal == "half")
    plan = pd.DataFrame({"day": pd.date_range(DAYS[-1], AHEAD[-1]), "deal": "none"})
    fair = pd.DataFrame({"date": [AHEAD[0]], "event": "fair"})
    quick(sales[sales.day < DAYS[-1]], known="deal", join=[plan], events=fair, out=tmp_path)
    news = pd.DataFrame({"day": AHEAD[[2, 6]], "deal": ["half", "free"]})
    events = pd.DataFrame({"date": AHEAD[[1, 3]], "event": ["fair", "expo"]})
    result = shelfcast.update(tmp_path, sales[sales.day == DAYS[-1]], join=[news], events=events)
    np.testing.assert_allclose(ahead(result, "s0")[:6] / truth(AHEAD[:6]), [1, 1, 2, 1, 1, 1], rtol=0.1)
    assert list(result.tables["events"].date) == list(AHEAD[[1, 3]])
    assert any("never been 'free'" in warning for warning in result.warnings)


def test_attributes_come_with_a_new_series_and_can_change(tmp_path):
    regions = pd.DataFrame({"shop": ["s0", "s1", "t"], "region": ["north", "south", "east"]})
    begin(chain(2), tmp_path, totals="region", join=[regions])
    moved = regions.replace("south", "north")
    result = shelfcast.update(tmp_path, shop("t", dates=DAYS[-1:]), join=[moved])
    assert set(result.totals.region.dropna()) == {"north", "east"}


def files(folder):
    """Not their whole status, which changes when they are read."""
    return {file: (file.stat().st_size, file.stat().st_mtime_ns) for file in folder.rglob("*") if file.is_file()}


def test_a_night_writes_nothing_that_grows_with_the_history(tmp_path):
    written = []
    for days in (400, 1600):
        sales, run = chain(40, pd.date_range(end=DAYS[-1], periods=days)), tmp_path / str(days)
        begin(sales[sales.day < DAYS[-1]], run, backtest=days // 40)
        before = files(run)
        shelfcast.update(run, sales[sales.day == DAYS[-1]], refit="never")
        new = {file: status[0] for file, status in files(run).items() if before.get(file) != status}
        # The report and its tables have a bounded number of periods, and the calendar a row for each.
        written.append(
            sum(
                size
                for file, size in new.items()
                if not file.name.startswith(("report", "highlights", "periods", "stamps", "model"))
            )
        )
        assert len(shelfcast.load(run).backtest) == len(pd.read_csv(run / "backtest.csv"))
    assert written[1] < 1.1 * written[0]


@pytest.mark.parametrize("step", ["write_part", "move", "remove"])
def test_a_failure_at_any_point_leaves_the_old_run_or_the_new(tmp_path, monkeypatch, step):
    start = begin(OLD, tmp_path / "start", backtest=1)
    shelfcast.update(start, NEW[NEW.day == DAYS[-8]])
    real, ends = getattr(folders, step), set()
    for turn in (0, 3, 12):
        run, calls = shutil.copytree(start, tmp_path / str(turn) / "run"), iter(range(10**6))

        def failing(*arguments, turn=turn, calls=calls):
            if next(calls) >= turn:
                raise KeyboardInterrupt
            return real(*arguments)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(folders, step, failing)
            shelfcast.update(run, NEW)
            raise KeyboardInterrupt
        ends.add(shelfcast.load(run).archive.origin.max())
        shelfcast.update(run, NEW)
        assert_holds(run, SALES)
        assert (run / "backtest.csv").exists()
    assert ends <= {DAYS[-8], DAYS[-1]}


def test_out_of_core_gives_the_same_and_cuts_a_block_that_has_grown(tmp_path, monkeypatch):
    grown = pd.concat([NEW, *(shop(f"t{i}", dates=DAYS[-30:]) for i in range(12))])
    found = []
    for large in (False, True):
        if large:
            monkeypatch.setattr(chains, "BLOCK_SERIES", 2)
            monkeypatch.setattr(partitions, "HELD_CELLS", 500)
        quick(OLD, out=(run := tmp_path / str(large)))
        carried = numbers(shelfcast.update(run, grown[grown.day < DAYS[-1]], refit="never"))
        result = shelfcast.update(run, grown, refit="always")
        found.append([carried, numbers(result), result.track.wape, result.archive.actual])
    for small, large in zip(*found, strict=True):
        np.testing.assert_allclose(small, large, rtol=1e-6)
    assert len(json.loads((run / "run.json").read_text())["tables"]["history"]) > 3


def test_alerts_can_end_the_command_with_a_status_of_their_own(run, tmp_path, capsys):
    for name, rows, status in (("sound", NEW[NEW.day < DAYS[-1]], 0), ("broken", NEW[NEW.shop != "s2"], 3)):
        rows.to_csv(file := tmp_path / f"{name}.csv", index=False)
        assert main(["update", str(run), str(file), "--fail-on-alerts"]) == status
    assert f"s2: No sales on {DAYS[-1].date()}" in capsys.readouterr().out


def test_only_a_forecast_with_a_stored_model_can_be_updated(tmp_path):
    with pytest.raises(InputError, match="does not hold a whole run"):
        shelfcast.update(tmp_path / "none", NEW)
    assert not (tmp_path / "none").exists()

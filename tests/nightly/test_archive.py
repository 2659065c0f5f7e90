"""What the folder has issued, how that did, and what may replace it."""

import numpy as np
import pandas as pd
import pytest
from nights import begin
from shops import DAYS, chain, quick

import shelfcast
from shelfcast import InputError

SALES = chain(3, DAYS[-100:])


def until(day):
    return SALES[SALES.day <= DAYS[day]]


def night(folder, day, **options):
    return shelfcast.update(folder, SALES[SALES.day == DAYS[day]], **options)


def test_the_track_is_that_of_the_archive(tmp_path):
    issued = [quick(until(-6), quantiles=[0.1, 0.9], totals="shop", out=tmp_path).forecast]
    issued += [night(tmp_path, day).forecast for day in range(-5, 0)]
    result = shelfcast.update(tmp_path, SALES[SALES.day == DAYS[-3]].assign(units=1))
    archive = result.archive
    np.testing.assert_allclose(archive.forecast[: 5 * 21], pd.concat(issued[:5]).forecast, rtol=1e-6)
    assert set(archive.actual[archive.day == DAYS[-3]]) == {1}
    rows = archive.dropna().assign(miss=lambda rows: rows.forecast - rows.actual)
    track = result.track.set_index(["level", "method"])
    final = track.loc["series", "final"]
    assert final.scored == len(rows) == 3 * 15
    assert final.wape == pytest.approx(100 * rows.miss.abs().sum() / rows.actual.sum())
    assert final.coverage == pytest.approx(100 * rows.actual.between(rows.p10, rows.p90).mean())
    total = rows.groupby(["origin", "day"]).miss.sum().abs().sum()
    assert track.wape["total", "final"] == pytest.approx(100 * total / rows.actual.sum())
    naive = rows.merge(SALES.assign(day=SALES.day + pd.Timedelta(7, "D")))
    assert track.mae["series", "seasonal-naive"] == pytest.approx((naive.units - naive.actual).abs().mean())
    steps = result.track_by_step.query("level == 'series' and method == 'final'")
    np.testing.assert_allclose(steps.mae, rows.miss.abs().groupby(rows.day - rows.origin).mean(), rtol=1e-5)
    assert "45 issued forecasts" in result.summary()


def test_rows_expire_and_their_scores_stay(tmp_path):
    begin(until(-9), tmp_path, horizon=2, keep=3)
    for day in range(-8, 0):
        result = night(tmp_path, day)
    assert list(result.archive.origin.unique()) == list(DAYS[-4:])
    assert result.track.scored.iloc[0] == 3 * (2 * 8 - 1) == result.track_by_step.scored.iloc[:2].sum()
    assert len(list(tmp_path.glob(".shelfcast/*/issue*-*"))) == 4 + 1


def test_forecast_into_the_folder_keeps_and_grades_what_it_issued(tmp_path):
    for day in (-8, -1, -1, -20):
        begin(until(day), tmp_path)
    result = shelfcast.load(tmp_path)
    assert list(result.archive.origin.unique()) == list(DAYS[[-8, -1]])
    assert result.track.scored.iloc[0] == 21


def test_a_forecast_that_lacks_what_updates_brought_is_refused(tmp_path):
    begin(until(-3), tmp_path)
    night(tmp_path, -2)
    for sales in (until(-3), SALES.drop(SALES.index[SALES.day == DAYS[-2]][0])):
        with pytest.raises(InputError, match=r"only update has brought.*--refit always"):
            begin(sales, tmp_path)
    with pytest.raises(InputError, match="would be lost"):
        quick(SALES).save(tmp_path)
    begin(until(-3), tmp_path, discard=True)
    assert shelfcast.load(tmp_path).archive.origin.nunique() == 2


def test_another_chains_archive_is_not_replaced_but_a_first_try_is(tmp_path):
    other = SALES.assign(shop="other " + SALES.shop)
    for sales in (other, until(-2), SALES):
        begin(sales, tmp_path)
    with pytest.raises(InputError, match="archive of another chain"):
        begin(other, tmp_path)
    assert shelfcast.load(begin(other, tmp_path, discard=True)).archive.origin.nunique() == 1


def test_a_result_that_is_saved_elsewhere_can_be_updated_there(tmp_path):
    begin(until(-3), tmp_path / "a")
    night(tmp_path / "a", -2).save(tmp_path / "b")
    shelfcast.load(tmp_path / "b").predict(cover=2, out=tmp_path / "b")
    assert night(tmp_path / "b", -1).archive.origin.nunique() == 3

"""The table `changes` through updates that do not refit."""

import numpy as np
import pandas as pd
import pytest
from shops import DAYS, chain, quick, shop

import shelfcast

CLEAN = chain(3)
BLANK = {"s0": DAYS[[10, 150, 200]], "s2": DAYS[[5, 70]]}
SALES = CLEAN.assign(units=CLEAN.units.mask([row.day in BLANK.get(row.shop, ()) for row in CLEAN.itertuples()]))


def missing(result):
    return list(result.changes.query("reason == 'missing'")[["shop", "day"]].itertuples(index=False, name=None))


@pytest.mark.parametrize("fitted", [60, 195])
def test_a_result_has_all_its_changes_however_old_the_fit(fitted, tmp_path):
    run = tmp_path / "run"
    quick(SALES[SALES.day < DAYS[fitted]], out=run)
    shelfcast.update(run, SALES[(SALES.day >= DAYS[fitted]) & (SALES.day < DAYS[-1])], refit="never")
    updated = shelfcast.update(run, SALES[SALES.day == DAYS[-1]], refit="never")
    for result in updated, shelfcast.load(run), updated.predict():
        assert missing(result) == [(name, day) for name, days in BLANK.items() for day in days]
    drawn = next(line for line in updated.plot(shop="s0").data if line.meta == "used")
    assert None not in (drawn.y[10], drawn.y[150], drawn.y[200])
    updated.save(tmp_path / "saved")
    pd.testing.assert_frame_equal(shelfcast.load(tmp_path / "saved").changes, updated.changes)


def test_an_old_day_that_is_corrected_and_a_new_series_old_days_show(tmp_path):
    quick(SALES[SALES.day < DAYS[-2]], out=tmp_path)
    joining = shop("t").assign(units=lambda rows: np.where(rows.day == DAYS[20], np.nan, rows.units))
    corrected = CLEAN[(CLEAN.day == DAYS[10]) | (CLEAN.day == DAYS[-2])]
    shelfcast.update(tmp_path, pd.concat([corrected, joining[:-1]]), refit="never")
    result = shelfcast.update(tmp_path, pd.concat([CLEAN, joining]).query("day == @DAYS[-1]"), refit="never")
    wanted = ("s0", 150), ("s0", 200), ("s2", 5), ("s2", 70), ("t", 20)
    assert missing(result) == [(name, DAYS[day]) for name, day in wanted]

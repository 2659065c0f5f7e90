"""No sale is lost or counted twice."""

import numpy as np
import pandas as pd
import pytest
from nights import assert_holds, begin, stored
from shops import DAYS, chain, quick, random

import shelfcast
from shelfcast import InputError
from shelfcast.store.history import open_block
from shelfcast.store.run import StoredRun

SALES = chain(4, DAYS[-70:])
BY_ITEM = {"id": "shop,item"}


def till(days=DAYS[-50:], lines=40, unit="s"):
    draw, count = random("till"), len(days) * lines
    times = days.repeat(lines) + pd.to_timedelta(draw.integers(8 * 3600, 20 * 3600, count), "s").floor(unit)
    log = {"day": times, "shop": draw.choice(["a", "b"], count), "item": draw.choice(list("xyz"), count)}
    return pd.DataFrame(log | {"units": draw.integers(1, 4, count)}).sort_values("day").assign(receipt=range(count))


LOG, NOON = till(), DAYS[-1] + pd.Timedelta(12, "h")


def update(folder, sales, **options):
    return shelfcast.update(folder, sales, **{"refit": "never", **options})


def test_a_late_shop_fills_its_own_gap_and_no_other(tmp_path):
    late = (SALES.shop == "s1") & (SALES.day == DAYS[-2])
    run = begin(SALES[(SALES.day < DAYS[-1]) & ~late], tmp_path / "run")
    update(run, SALES[late | (SALES.day == DAYS[-1])])
    assert_holds(run, SALES)


def test_a_correction_replaces_and_a_blank_erases_nothing(tmp_path):
    run, again = begin(SALES, tmp_path / "run"), SALES[SALES.day == DAYS[-60]]
    update(run, again.assign(units=[7, np.nan, 8, 9]))
    assert list(stored(run)[DAYS[-60]]) == [7, again.units.iloc[1], 8, 9]


@pytest.mark.parametrize(("overlap", "times"), [("add", 2), ("replace", 1)])
def test_the_user_may_say_what_an_overlap_is(tmp_path, overlap, times):
    run = begin(LOG, tmp_path / "run", **BY_ITEM)
    before = stored(run)
    update(run, LOG[LOG.day.dt.normalize().isin(DAYS[[-45, -1]])], overlap=overlap)
    assert list((stored(run).sum() / before.sum())[DAYS[[-45, -2, -1]]]) == [times, 1, times]


@pytest.mark.parametrize(
    ("first", "then"),
    [
        pytest.param(LOG.day < NOON, [LOG.day >= NOON], id="goes on at noon"),
        pytest.param(LOG.day < NOON, [LOG.day >= DAYS[-1]], id="the whole day after its morning"),
        pytest.param(LOG.day < NOON, [LOG.day >= NOON, LOG.day >= NOON], id="the same file twice"),
        pytest.param(LOG.day < NOON, [LOG.day >= NOON - pd.Timedelta(3, "D")], id="overlaps from noon"),
        pytest.param(
            LOG.day < DAYS[-1], [LOG.day >= NOON, (LOG.day >= DAYS[-1]) & (LOG.day < NOON)], id="out of order"
        ),
        pytest.param(LOG.day < DAYS[-1], [LOG.day > DAYS[0]], id="everything again"),
    ],
)
def test_a_till_log(tmp_path, first, then):
    run = begin(LOG[first], tmp_path / "run", **BY_ITEM)
    for rows in then:
        update(run, LOG[rows])
    assert_holds(run, LOG, **BY_ITEM)


def test_a_log_with_its_times_in_a_column_of_their_own_goes_on_at_noon(tmp_path):
    log = LOG.assign(day=LOG.day.dt.normalize(), time=LOG.day.dt.strftime("%H:%M"))
    run = begin(log[LOG.day < NOON], tmp_path / "run", **BY_ITEM)
    for rows in (LOG.day >= NOON, LOG.day >= NOON, LOG.day >= DAYS[-2]):
        update(run, log[rows])
        assert_holds(run, log, **BY_ITEM)


def test_a_log_cut_within_a_minute_keeps_both_sales(tmp_path):
    log = pd.concat([LOG, LOG.tail(1).assign(receipt=-1)])
    run = begin(log[:-1], tmp_path / "run", **BY_ITEM)
    update(run, log[-1:])
    assert_holds(run, log, **BY_ITEM)


def test_an_export_with_new_row_numbers_counts_once_and_a_void_goes(tmp_path):
    run, again = begin(LOG, tmp_path / "run", **BY_ITEM), LOG[LOG.day >= DAYS[-2]]
    voided = again.index[30]
    result = update(run, again.drop(voided).assign(receipt=range(len(again) - 1)))
    assert_holds(run, LOG.drop(voided), **BY_ITEM)
    assert "Removed 1 stored row" in result.warnings[0]


def test_a_second_till_that_reports_late_is_added(tmp_path):
    late = (LOG.shop == "b") & (LOG.day >= DAYS[-1])
    run = begin(LOG[~late], tmp_path / "run", id="item")
    update(run, LOG[late])
    assert_holds(run, LOG, id="item")


def test_a_log_without_times_is_told_by_its_receipts_or_not_at_all(tmp_path):
    log = LOG.assign(day=LOG.day.dt.normalize())
    run = begin(log[LOG.day < NOON], tmp_path / "run", **BY_ITEM)
    before = stored(run)
    with pytest.raises(InputError, match=f"{DAYS[-1].date()} for shop=.*--overlap add"):
        update(run, log[LOG.day >= NOON])
    pd.testing.assert_frame_equal(stored(run), before)
    update(run, log[LOG.day >= DAYS[-1]])
    assert_holds(run, log, **BY_ITEM)


def test_days_add_up_to_weeks_and_one_can_be_corrected(tmp_path):
    weekly, sales = {"freq": "W-SUN", "horizon": 2}, chain(3)
    run = begin(sales[sales.day < DAYS[-9]], tmp_path / "run", **weekly)
    for day in (*DAYS[-9:-5], DAYS[-8]):
        update(run, sales[sales.day == day].assign(units=1))
    update(run, sales[sales.day >= DAYS[-9]])
    assert_holds(run, sales, **weekly)
    with pytest.raises(InputError, match="only a part of the week"):
        update(run, sales[sales.day == DAYS[10]])


def test_hours_go_on_through_a_clock_change(tmp_path):
    hours = pd.date_range("2024-10-10", "2024-10-28", freq="h", tz="Europe/Berlin")
    sales = pd.DataFrame({"shop": "a", "day": hours, "units": np.arange(len(hours)) + 1.0})
    run = begin(sales[:-40], tmp_path / "run")
    update(run, sales[-45:-22])
    update(run, sales[-22:].assign(day=hours[-22:].tz_convert("UTC")))
    assert_holds(run, sales)


def test_earlier_history_needs_a_refit(tmp_path):
    run, early = begin(SALES[SALES.day >= DAYS[-60]], tmp_path / "run"), SALES[SALES.day < DAYS[-60]]
    with pytest.raises(InputError, match="--refit auto"):
        update(run, early)
    assert "begins earlier" in update(run, early, refit="auto").summary()
    assert_holds(run, SALES)


def test_a_day_is_read_as_the_run_was(tmp_path):
    sales = chain(3, pd.date_range(end="2024-03-04", periods=50)).assign(kind="sale")
    sales = sales.assign(shop=sales.shop.str.replace("s", "00"), units=sales.units / 100 + 0.001)
    sales.loc[sales.day == "2024-03-04", "units"] = 1.234
    written = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y", "index": False}
    pd.concat([sales[sales.day < "2024-03-04"], sales[:1].assign(kind="staff")]).to_csv(tmp_path / "a.csv", **written)
    sales[sales.day == "2024-03-04"].rename(columns=str.upper).to_csv(tmp_path / "b.csv", **written)
    run = begin(tmp_path / "a.csv", tmp_path / "run", where="kind!=staff")
    update(run, tmp_path / "b.csv")
    update(run, sales[sales.day == "2024-03-03"].astype({"shop": int}))
    pd.testing.assert_frame_equal(stored(run), stored(begin(sales, tmp_path / "whole")))


def test_a_column_per_day_or_per_shop(tmp_path):
    for name, across in (("days", SALES.pivot(index="shop", columns="day", values="units")),):
        wide = across.rename(columns=lambda day: f"{day:%F}")
        run = begin(wide.iloc[:, :-2].reset_index(), tmp_path / name / "run")
        update(run, wide.iloc[:, -2:-1].reset_index())
        update(run, SALES[SALES.day == DAYS[-1]])
        assert_holds(run, SALES)
    wide = SALES.pivot(index="day", columns="shop", values="units").reset_index()
    run = begin(wide[:-1], tmp_path / "run", wide=True)
    update(run, wide[-1:])
    assert_holds(run, SALES)


def test_refunds_are_subtracted_on_a_day_that_would_not_show_it(tmp_path):
    log = LOG.assign(type=np.where(LOG.receipt % 20 == 19, "Refund", "Sale"))
    run = begin(log[:-1], tmp_path / "run", **BY_ITEM)
    update(run, log[-1:])
    assert_holds(run, log, **BY_ITEM)


def test_a_skipped_day_is_named(tmp_path):
    result = update(begin(SALES[SALES.day < DAYS[-2]], tmp_path / "run"), SALES[SALES.day == DAYS[-1]])
    assert f"any sales of {DAYS[-2].date()}" in result.warnings[0]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.assign(day=rows.day + pd.DateOffset(years=1)), {}, "far from the run's"),
        (lambda rows: rows.assign(shop="Shop " + rows.shop), {}, "names none of the run's series"),
        (lambda rows: rows.drop(columns="shop"), {}, "no column 'shop'"),
        (lambda rows: rows[:0], {}, "no rows"),
        (lambda rows: rows, {"as_of": DAYS[-9]}, "only moves on"),
        (lambda rows: rows, {"as_of": "2024-08-30"}, "stale"),
    ],
)
def test_input_that_does_not_fit(tmp_path, change, options, message):
    run = begin(SALES[SALES.day < DAYS[-1]], tmp_path / "run")
    record = (run / "run.json").read_text()
    with pytest.raises(InputError, match=message):
        update(run, change(SALES[SALES.day == DAYS[-1]]), **options)
    assert (run / "run.json").read_text() == record


def test_days_are_refused_by_a_run_of_weekly_rows(tmp_path):
    weeks = chain(2, pd.date_range("2024-01-07", periods=30, freq="W-SUN"))
    with pytest.raises(InputError, match="a row per W-SUN"):
        update(begin(weeks, tmp_path / "run"), weeks.tail(1).assign(day=weeks.day.max() + pd.Timedelta(1, "D")))


def test_one_tills_file_again_leaves_the_others_sales(tmp_path):
    today, second = LOG.day >= DAYS[-1], LOG.receipt % 4 == 0
    run = begin(LOG[~today], tmp_path / "run", **BY_ITEM)
    for rows in (~second, second, second, ~second):
        update(run, LOG[today & rows])
    assert_holds(run, LOG, **BY_ITEM)


def test_a_run_knows_that_its_dated_rows_are_a_log(tmp_path):
    log = LOG.assign(day=LOG.day.dt.normalize()).drop(columns="receipt")
    quiet = log[log.day == DAYS[-1]].drop_duplicates(["shop", "item"]).iloc[[0, 1, 2, 3, 0]]
    run = begin(log[log.day < DAYS[-1]], tmp_path / "run", **BY_ITEM)
    update(run, quiet)
    assert stored(run)[DAYS[-1]].sum() == quiet.units.sum()


def test_a_late_shop_that_is_no_id_replaces_no_other(tmp_path):
    sales = pd.concat([SALES.assign(item=item) for item in "xy"])
    today = sales[sales.day == DAYS[-1]]
    run = begin(pd.concat([sales[sales.day < DAYS[-1]], today[today.shop == "s0"]]), tmp_path / "run", id="item")
    with pytest.raises(InputError, match="--overlap add"):
        update(run, today[today.shop == "s1"])


@pytest.mark.parametrize("log", [LOG, LOG.assign(day=LOG.day.dt.normalize())], ids=["times", "dates"])
def test_a_late_line_does_not_replace_the_sum_of_an_old_day(tmp_path, log):
    run = begin(log[log.day < DAYS[-1]], tmp_path / "run", **BY_ITEM)
    refund = log[log.day >= DAYS[-45]][:1].assign(units=-1, receipt=-1)
    with pytest.raises(InputError, match=f"only a part of the day of {DAYS[-45].date()}"):
        update(run, pd.concat([refund, log[log.day >= DAYS[-1]]]))


def test_a_file_of_corrections_removes_no_row(tmp_path):
    sales = pd.concat([SALES.assign(item=item) for item in "xyz"])
    run = begin(sales, tmp_path / "run", **BY_ITEM)
    update(run, sales[sales.day == np.where(sales.item == "z", DAYS[-1], DAYS[-2])])
    assert_holds(run, sales, **BY_ITEM)


@pytest.mark.parametrize("is_sum", [True, False])
def test_the_run_has_settled_whether_total_is_a_series(tmp_path, is_sum):
    total = SALES.groupby("day", as_index=False).units.sum().assign(shop="Total")
    sales = pd.concat([SALES, total if is_sum else total.assign(units=5)])
    run = begin(sales[sales.day < DAYS[-1]], tmp_path / "run")
    update(run, pd.DataFrame({"shop": ["s0", "Total"], "day": DAYS[-1], "units": [5, 400 if is_sum else 5]}))
    assert stored(run)[DAYS[-1]].sum() == (5 if is_sum else 10)


def test_a_summer_history_keeps_its_days_when_the_clocks_go_back(tmp_path):
    hours = pd.date_range("2024-10-10", "2024-10-28 23:30", freq="97min", tz="Europe/Berlin")
    hours = hours.insert(len(hours), hours[-1].replace(hour=23, minute=59))
    log = pd.DataFrame({"shop": "a", "day": [hour.isoformat() for hour in hours], "units": 1})
    run = begin(log[log.day < "2024-10-27"], tmp_path / "run", freq="D")
    update(run, log[log.day > "2024-10-27"])
    assert list(stored(run).iloc[0]) == list(log.groupby(log.day.str[:10]).size())


@pytest.mark.parametrize("first", ["", "_2024-07-20"])
def test_a_file_per_shop_may_have_the_night_in_its_name(tmp_path, first):
    def files(sales, night):
        for name, rows in sales.groupby("shop"):
            rows.drop(columns="shop").to_csv(file := tmp_path / f"{name}{night}.csv", index=False)
            yield file

    run = begin(list(files(SALES[SALES.day < DAYS[-1]], first)), tmp_path / "run")
    update(run, list(files(SALES[SALES.day == DAYS[-1]], "_2024-07-21")))
    np.testing.assert_array_equal(stored(run), SALES.pivot(index="shop", columns="day", values="units"))


def test_a_new_series_that_may_be_a_slip_or_lacks_an_attribute_is_named(tmp_path):
    regions = pd.DataFrame({"shop": SALES.shop.unique(), "region": list("nnss")})
    run = begin(SALES[SALES.day < DAYS[-1]], tmp_path / "run", join=[regions], totals="region")
    said = " ".join(update(run, SALES[SALES.day == DAYS[-1]].replace("s1", "S1")).warnings)
    assert "both 'S1' and 's1'" in said and "region is blank for 1 new series" in said


def test_a_long_gap_is_crossed_only_with_as_of(tmp_path):
    run, later = begin(SALES, tmp_path / "run"), SALES[SALES.day == DAYS[-1]].assign(day=pd.Timestamp("2024-10-07"))
    with pytest.raises(InputError, match="78 days after"):
        update(run, later)
    assert "and 74 more days" in update(run, later, as_of="2024-10-07").warnings[0]


def test_a_weekend_in_a_log_of_business_days_is_kept_and_named(tmp_path):
    log = LOG[(LOG.day.dt.dayofweek < 5) | (LOG.day >= DAYS[-1])]
    run = begin(log[log.day < DAYS[-1]], tmp_path / "run", **BY_ITEM)
    assert "count for the Friday" in update(run, log[log.day >= DAYS[-1]]).warnings[0]
    assert stored(run).sum().sum() == log.units.sum()


def test_the_first_day_after_a_holiday_is_no_stray(tmp_path):
    sales = chain(10).loc[lambda rows: ~rows.day.isin(DAYS[-4:-1])]
    run, week = begin(sales[sales.day < DAYS[-1]], tmp_path / "run"), sales[sales.day >= DAYS[-8]]
    rows = shelfcast.load(run).tables["stamps"].rows.max()
    result = update(run, week[week.shop == "s1"])
    assert result.rejected.empty and result.tables["stamps"].rows.max() == rows


@pytest.mark.parametrize("resent", [LOG.receipt % 4 > 0, LOG.receipt % 4 == 0], ids=["larger", "smaller"])
def test_one_till_again_leaves_the_others_that_came_in_one_file_with_it(tmp_path, resent):
    run, log = begin(LOG, tmp_path / "run", id="item"), LOG.copy()
    again = log.index[resent & (log.day >= DAYS[-1])]
    log.loc[again[2], "units"] += 5
    assert not update(run, log.loc[again]).warnings
    assert_holds(run, log, id="item")


def test_a_week_that_has_begun_keeps_its_plan_and_takes_a_new_one(tmp_path):
    def planned(result):
        run = StoredRun(result.tables, result.info)
        (values,) = open_block(run.blocks[0]).drivers.values()
        return values[:, run.timeline.end]

    sales = chain(2).assign(promo=lambda rows: (rows.day.dt.dayofweek > 2) * 1.0)
    monday, plan = DAYS[-14], sales.drop(columns="units")
    rows = sales.assign(units=sales.units.where(sales.day < monday))
    run = begin(rows, tmp_path / "run", freq="W-SUN", horizon=2, known="promo", effects=True)
    np.testing.assert_allclose(planned(update(run, sales[sales.day == monday])), 4 / 7, rtol=1e-6)
    np.testing.assert_allclose(planned(update(run, sales[sales.day == monday], join=[plan.assign(promo=1)])), 1)
    assert planned(update(run, sales[sales.day == monday], join=[plan[plan.day > monday]])).min() == 1
    anew = quick(sales[sales.day <= monday], freq="W-SUN", horizon=2, known="promo", join=[plan])
    np.testing.assert_allclose(planned(anew), 4 / 7, rtol=1e-6)
    assert not any("disagree" in warning for warning in anew.warnings)


def test_a_week_with_no_plan_follows_its_days(tmp_path):
    sales = chain(2).assign(promo=lambda rows: (rows.day.dt.dayofweek > 0) * 1.0)
    later = sales[sales.day >= DAYS[-7]].drop(columns="units")
    run = begin(sales[sales.day <= DAYS[-14]], tmp_path / "run", freq="W-SUN", horizon=2, known="promo", join=[later])
    result = update(run, sales[sales.day.between(DAYS[-13], DAYS[-11])])
    stored_run = StoredRun(result.tables, result.info)
    (promo,) = open_block(stored_run.blocks[0]).drivers.values()
    np.testing.assert_allclose(promo[:, stored_run.timeline.end], 0.75)


def test_a_voided_receipt_goes_from_a_small_shops_day(tmp_path):
    log = till(lines=14).assign(shop="a", item="x")
    run, voided = begin(log, tmp_path / "run", **BY_ITEM), log.index[-6:-4]
    assert "Removed 2 stored rows" in update(run, log[log.day >= DAYS[-1]].drop(voided)).warnings[0]
    assert_holds(run, log.drop(voided), **BY_ITEM)

"""Times that are stored in another zone than the shops'."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import driver, load, of, shops

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.dates import apply_format, read_dates
from shelfcast.ingest.sources.layout import Layout
from shelfcast.ingest.validate.description import Description
from shelfcast.ingest.validate.row_rules import RowRules

DAYS = pd.date_range("2025-02-01", periods=120)
HOURS = pd.to_timedelta(np.random.default_rng(0).integers(9 * 3600, 21 * 3600, 1200), "s")
MOMENTS = (DAYS.repeat(10) + HOURS).sort_values()
STORED = {
    "typed": lambda stamps: stamps,
    "naive": lambda stamps: stamps.tz_localize(None),
    "text": lambda stamps: stamps.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
    "seconds": lambda stamps: stamps.asi8 // 10**9,
    "milliseconds": lambda stamps: (stamps.asi8 // 10**6).astype(str),
}


def utc(stamps, zone):
    return stamps.tz_localize(zone).tz_convert("UTC")


def history(chain):
    return list(chain.timeline.dates[: chain.timeline.end].tz_localize(None).normalize())


def log(stamps):
    return pd.DataFrame({"store": "a", "date": stamps, "sales": 1.0})


@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "Pacific/Auckland", "America/Chicago"])
def test_local_midnights_keep_their_dates(zone, stored):
    chain = load(shops(dates=STORED[stored](utc(DAYS, zone))))
    assert history(chain) == list(DAYS) and not chain.warnings and not chain.summed


@pytest.mark.parametrize("freq", ["D", "W-MON", "MS"])
@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Asia/Kolkata"])
def test_one_time_in_utc_is_taken_for_midnight_with_a_warning(zone, freq):
    dates = pd.date_range("2024", periods=20, freq=freq)
    chain = load(sales := shops(dates=utc(dates, zone)))
    assert history(chain) == list(dates) and chain.timeline.freq == freq and "--timezone" in chain.warnings[0]
    assert history(load(sales, timezone="UTC"))[0] < dates[0]


def test_one_time_without_a_zone_is_converted_only_on_request():
    sales = shops(dates=utc(DAYS, "Asia/Shanghai").tz_localize(None))
    assert "a day early" in load(sales).warnings[0]
    assert history(load(sales, timezone="Asia/Shanghai")) == list(DAYS)


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "Asia/Kolkata"])
def test_sparks_midnights_have_no_zone_in_parquet(zone, saved):
    stored = shops(dates=utc(DAYS, zone)).to_parquet(use_deprecated_int96_timestamps=True)
    chain = load(saved(stored, "sales.parquet"))
    assert history(chain) == list(DAYS) and "--timezone" in chain.warnings[0]


def test_closing_times_are_not_midnights():
    assert history(load(shops(dates=DAYS + pd.to_timedelta(22 + (DAYS.dayofweek > 3), "h")))) == list(DAYS)


@pytest.mark.parametrize("dates", [DAYS, DAYS.tz_localize("UTC"), DAYS + pd.Timedelta("23:59:00")])
@pytest.mark.parametrize("zone", ["America/Chicago", "Asia/Tokyo"])
def test_timezone_leaves_dates_alone(dates, zone):
    assert history(load(shops(dates=dates), timezone=zone)) == list(DAYS)


@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize("zone", ["America/Los_Angeles", "America/New_York", "Australia/Sydney"])
def test_a_utc_log_is_cut_into_the_shops_days_or_warned_of(zone, stored):
    sales = log(STORED[stored](utc(MOMENTS, zone)))
    chain = load(sales, timezone=zone)
    assert history(chain) == list(DAYS) and (of(chain, "a").sales == 10).all()
    if (zone, stored) != ("America/New_York", "naive"):
        assert "--timezone" in load(sales).warnings[0]


def test_a_log_with_quiet_nights_gets_no_warning():
    assert not load(log(utc(MOMENTS, "Europe/London"))).warnings and not load(log(MOMENTS)).warnings


def test_local_times_are_not_moved_into_the_night():
    chain = load(log(MOMENTS), timezone="America/Los_Angeles")
    assert (of(chain, "a").sales == 10).all() and "already" in chain.warnings[0]


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S%z", "%b %d, %Y %I:%M:%S %p %Z"])
def test_offsets_and_names_that_vary_are_converted(form):
    texts = MOMENTS.tz_localize("Asia/Tokyo").tz_convert("America/Los_Angeles").strftime(form)
    assert (of(load(log(texts), timezone="Asia/Tokyo"), "a").sales == 10).all()


def test_an_unknown_name_is_not_converted():
    with pytest.raises(InputError, match="'WIT'"):
        load(log(MOMENTS.strftime("%Y-%m-%d %H:%M WIT")), timezone="Europe/Paris")


@pytest.mark.parametrize("timezone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("stored", ["typed", "naive"])
def test_plans_and_events_are_read_like_the_sales(stored, timezone):
    dates = STORED[stored](utc(DAYS, "Europe/Berlin"))
    plan = pd.DataFrame({"date": dates[-2:], "promo": [1, 0]})
    events = pd.DataFrame({"date": dates[5:6], "event": "fair"})
    chain = load(shops(dates=dates[:-3]), known="promo", join=[plan], events=events, timezone=timezone)
    np.testing.assert_array_equal(driver(chain, "a")[-3:], [np.nan, 1, 0])
    assert list(chain.events.date) == [DAYS[5]]


def test_a_stored_format_reads_one_day_as_it_read_them_all():
    column = pd.Series(utc(DAYS, "Europe/Berlin").strftime("%d/%m/%Y %H:%M"))
    form = read_dates(column, None, "sales").format
    whole = Description(encoding=None, decimal=None, dates=form, layout=Layout(), rows=RowRules())
    assert Description.of(json.loads(json.dumps(asdict(whole)))) == whole
    assert apply_format(pd.Series(["01/07/2025 22:00"]), form).stamps[0] == pd.Timestamp("2025-07-02")

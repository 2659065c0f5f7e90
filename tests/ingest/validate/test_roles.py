"""Which column plays which role."""

import pandas as pd
import pytest
from ingest.inputs import DAYS, LOG, load, shops

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.ingest import read


def test_columns_are_inferred_where_one_reading_is_possible():
    sales = pd.concat([shops().assign(item=item, promo=0) for item in "xy"]).rename(columns={"date": "Day"})
    settings = read(sales, Settings(horizon=3)).settings
    assert (settings.id, settings.time, settings.target) == (("store", "item"), "Day", "sales")
    assert (settings.freq, settings.season, settings.format) == ("D", (7,), "csv")
    assert read(shops([1, 2]), Settings(horizon=3)).settings.id == ("store",)


def test_options_take_the_spelling_of_the_input():
    sales = shops().assign(region="N", land="DE").set_axis(["Store ", "DATE", " Sales", "Region", "Land"], axis=1)
    settings = load(sales, totals=["region,store"], country="land").settings
    assert (settings.id, settings.time, settings.target) == (("Store ",), "DATE", " Sales")
    assert (settings.attributes, settings.totals) == (("Land", "Region"), (("Region", "Store "),))
    assert settings.country == "Land" and load(shops(), country="DE").settings.country == "DE"


def test_the_weekday_of_a_single_series_is_not_taken_for_its_id():
    sales = shops(["a"]).drop(columns="store").assign(day=DAYS.day_name())
    with pytest.raises(InputError, match="--id ''"):
        load(sales, id=None)
    assert len(load(sales, id="").keys) == 1


def test_a_logs_store_numbers_are_not_passed_over():
    with pytest.raises(InputError, match="--id"):
        load(LOG.assign(store=(LOG.store == "a") + 101), id=None)
    assert load(LOG.assign(receipt=LOG.index), id=None).settings.id == ("store",)


@pytest.mark.parametrize("name", ["Receipt No", "item_id", "ticket_number", "unit price"])
def test_a_code_or_a_price_is_not_taken_for_the_sales(name):
    with pytest.raises(InputError, match="--count"):
        load(LOG.rename(columns={"sales": name}), target=None)


@pytest.mark.parametrize(
    ("heading", "form", "freq"),
    [("Week", "%G%V", "W-MON"), ("YearWeek", "%G%V", "W-MON"), ("month", "%Y%m", "MS"), ("Monat", "%m.%Y", "MS")],
)
@pytest.mark.parametrize("length", [10, 60])
def test_numbered_periods_are_told_by_their_heading(heading, form, freq, length, saved):
    dates = pd.date_range("2020-01-01", periods=length, freq=freq)
    sales = shops(dates=dates.strftime(form)).rename(columns={"date": heading})
    assert load(saved(sales.to_csv(index=False)), time=None).timeline.dates[:length].equals(dates)


def test_amounts_that_look_like_the_weeks_of_several_centuries_are_sales(saved):
    sales = shops().assign(sales=lambda rows: 1800.25 + 5 * rows.sales)
    assert load(saved(sales.to_csv(index=False)), time=None, target=None).settings.target == "sales"

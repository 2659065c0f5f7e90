"""`--as-of`, `--ignore` and `--config`."""

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import DAYS, load, of, shops

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError

MONTHS = pd.date_range("2024-01-01", periods=12, freq="MS")


def last(chain):
    return chain.timeline.label(chain.timeline.end - 1)


def test_later_sales_and_later_series_are_ignored_but_their_plan_is_kept():
    sales = pd.concat([shops(), shops(["late"], DAYS[-5:])]).assign(promo=1)
    chain = load(sales, as_of=DAYS[29], known="promo")
    assert of(chain, "a").sales.tolist() == [list(range(1, 31))] and set(chain.keys.store) == {"a", "b"}
    assert (next(iter(chain.blocks[0].drivers.values())) == 1).all()


@pytest.mark.parametrize(
    ("dates", "as_of", "end"),
    [
        (DAYS, "2025-02-16", "2025-02-16"),
        (DAYS[DAYS.dayofweek < 6], "2025-02-16", "2025-02-15"),
        (DAYS.delete([19, 20]), "2025-01-26", "2025-01-26"),
        (DAYS + pd.to_timedelta(np.arange(42) * 1237, "s"), "2025-01-26", "2025-01-26"),
        (MONTHS, "2024-06-15", "2024-05-01"),
        (MONTHS, "2024-06-30", "2024-06-01"),
        (MONTHS, "2024-06-01", "2024-06-01"),
        (MONTHS, "2025-01-20", "2024-12-01"),
    ],
)
def test_where_the_history_ends(dates, as_of, end):
    assert last(load(shops(dates=dates), as_of=as_of)) == end


@pytest.mark.parametrize(("dates", "as_of"), [(DAYS, "2025-02-17"), (MONTHS, "2025-01-31")])
def test_stale_input_is_an_error(dates, as_of):
    with pytest.raises(InputError, match=f"stale.*{dates[-1].date()}.*{as_of}"):
        load(shops(dates=dates), as_of=as_of)


def test_ignored_days_are_blank_and_so_is_any_week_that_has_one():
    ranges = ["2025-01-08..2025-01-09", "2025-02-16"]
    assert list(np.flatnonzero(of(load(shops(), ignore=ranges), "a").blank)) == [2, 3, 41]
    assert list(np.flatnonzero(np.isnan(of(load(shops(), ignore=ranges, freq="W-SUN"), "a").sales))) == [0, 5]


def test_flags_win_over_a_file_whose_paths_start_beside_it(tmp_path):
    text = 'horizon = 7\nid = ["a", "b"]\nas-of = 2025-01-31\njoin = "plan.csv"\ncorrect = false\n'
    (tmp_path / "job.toml").write_text(text, encoding="utf-8-sig")
    settings = Settings.of({"config": tmp_path / "job.toml", "horizon": "9", "correct": None})
    assert (settings.horizon, settings.id, settings.as_of, settings.correct) == (9, ("a", "b"), "2025-01-31", False)
    assert settings.join == (str(tmp_path / "plan.csv"),)


@pytest.mark.parametrize(("text", "message"), [("horizn = 7", "Did you mean horizon"), ("id = store", "job.toml")])
def test_a_fault_in_the_file_is_named(text, message, tmp_path):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        Settings.of({"config": tmp_path / "job.toml"})

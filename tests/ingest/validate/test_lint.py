"""Warnings about input that may not mean what it says."""

import pandas as pd
import pytest
from ingest.inputs import CLEAN, load, shops


@pytest.mark.parametrize(
    ("names", "warning"),
    [
        (["Joe's", "Joe’s"], "kept apart"),
        (["North", "NORTH"], "kept apart"),
        (["007", "7"], "kept apart"),
        (["4.00638E+12", "5"], "rounded"),
    ],
)
def test_ids_that_were_probably_changed_by_accident_are_kept_and_warned_of(names, warning):
    chain = load(shops(names))
    assert sorted(chain.keys.store) == sorted(names) and warning in chain.warnings[0]


def test_names_that_stand_only_in_the_first_row_of_their_group_are_warned_of():
    chain = load(CLEAN.assign(store=CLEAN.store.mask(CLEAN.store.duplicated())))
    assert "blank in 123 of 126 rows" in chain.warnings[0]


def test_months_made_of_whole_weeks_are_warned_of():
    weeks = shops(dates=pd.date_range("2024-01-01", periods=30, freq="W-MON"))
    assert "four weeks" in load(weeks, freq="MS").warnings[0] and not load(weeks).warnings

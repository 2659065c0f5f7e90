"""The table of a series' coming periods."""

import numpy as np
import pandas as pd
import pytest

from shelfcast.core.timeline import Timeline
from shelfcast.report.breakdown import Breakdown

DAYS = {"h": 1 / 24, "D": 1, "W-SUN": 7, "MS": 30.44}


def table(freq, horizon, size=1000.0, names=("season", "promo", "override")):
    dates = pd.date_range("2024-10-26", periods=horizon, freq=freq, tz="Europe/Berlin")
    timeline = Timeline(dates, dates.tz_localize(None), np.arange(horizon), freq, DAYS[freq], (1,), 0)
    parts = pd.DataFrame(np.random.default_rng(0).normal(0, 0.2 * size, (horizon, len(names))), columns=names)
    parts.insert(0, "level", size)
    breakdown = Breakdown(timeline, parts, {}, np.zeros(horizon, bool))
    return breakdown, *breakdown.table()


def number(text):
    return float(text.replace(",", "") or 0)


@pytest.mark.parametrize("size", [0, 0.004, 0.3, 12, 7092, 3e9])
def test_every_row_adds_up_as_it_is_printed(size):
    breakdown, groups, total = table("D", 40, size)
    days = [line for _, lines in groups for line in lines]
    for line in [*days, total, *(summed for summed, _ in groups)]:
        assert sum(map(number, line.parts)) == pytest.approx(number(line.forecast), rel=1e-14, abs=1e-9)
    digit = 10.0**-breakdown.decimals
    np.testing.assert_allclose([list(map(number, line.parts)) for line in days], breakdown.parts, 0, digit)
    np.testing.assert_allclose([number(line.forecast) for line in days], breakdown.parts.sum(axis=1), 0, digit / 2)


@pytest.mark.parametrize(
    ("freq", "horizon", "first", "sums"),
    [
        ("h", 49, "Sat 26 Oct 00:00", {"Sat 26 Oct": 24, "Sun 27 Oct": 25}),
        ("D", 28, "Sat 26 Oct", {None: 28}),
        ("W-SUN", 36, "27 Oct 2024", {"Q4 2024": 10, "Q1 2025": 13, "Q2 2025": 13}),
        ("MS", 36, "Nov 2024", {"2024": 2, "2025": 12, "2026": 12, "2027": 10}),
    ],
)
def test_each_period_has_its_own_name_and_a_long_horizon_its_sums(freq, horizon, first, sums):
    _, groups, _ = table(freq, horizon)
    titles = [line.title for _, lines in groups for line in lines]
    assert titles[0] == first and len(set(titles)) == horizon
    assert {summed and summed.title: len(lines) for summed, lines in groups} == sums


def test_small_components_share_a_column_and_are_named_in_their_rows():
    breakdown, [(_, lines)], _ = table("D", 3, names=[f"feast {n}" for n in range(10)])
    assert len(breakdown.columns.columns) == 8 and breakdown.columns.columns[-1] == "4 others"
    assert all(name in breakdown.columns or name in lines[0].note for name in breakdown.parts)
    assert list(breakdown.columns.sum(axis=1)) == pytest.approx(list(breakdown.parts.sum(axis=1)))

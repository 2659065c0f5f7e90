"""What the report says of errors, without a browser."""

import numpy as np
import pandas as pd
import pytest

from shelfcast.core.words import titles
from shelfcast.report.causes import cause, silence
from shelfcast.report.trust import Total

STEADY = np.tile([18.0, 22.0], 14)


@pytest.mark.parametrize(
    ("sales", "forecast", "words"),
    [
        (np.append(STEADY[:4], np.zeros(24)), 20, "nothing for 24 days from day 4, where 480 were forecast"),
        (np.append(STEADY[:27], 200), 20, "day 27 sold 200 against a forecast of 20"),
        (STEADY + 10 * (np.arange(28) > 13), 20, "it sold more than forecast"),
        (np.tile([0.0, 1.0], 14), 0.5, "too few"),
        (STEADY, 20, "no one cause"),
    ],
)
def test_an_error_gets_its_cause(sales, forecast, words):
    assert words in cause(sales, np.full(len(sales), forecast), "day", "day {}".format)[1]


def test_a_silence_is_told_only_where_it_is_unlike_the_series():
    assert silence(np.append(STEADY, np.zeros(24))) == 24
    assert silence(np.tile([1.0, *[0] * 29], 4)) == silence(np.zeros(30)) == silence(STEADY) == 0


def test_a_bare_id_gets_its_column():
    keys = pd.DataFrame({"store": [5, "A", "Köln"], "item": ["007", None, "水"]})
    assert titles(keys) == ["store 5 / item 007", "store A / item (blank)", "Köln / 水"]


def test_the_totals_range_is_no_narrower_than_its_past_errors():
    days = pd.DataFrame({"forecast": [100.0] * 10, "p10": 80.0, "p90": 120.0})
    info = {"settings": {"quantiles": [0.1, 0.9]}, "total_persistence": 0.5}
    assert Total.of(info, days, []) == Total(1000, None, (900, 1100))
    assert Total.of(info, days, [{"forecast": 1200, "actual": 1000}]) == Total(1000, 20, (740, 1260))

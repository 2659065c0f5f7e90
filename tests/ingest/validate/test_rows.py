"""Rows that are set aside."""

import numpy as np
import pandas as pd
from ingest.inputs import DAYS, TEXT, load, shops


def test_a_few_bad_rows_are_set_aside():
    dates = pd.to_datetime([None, "2025-01-07", "2026-01-07", "1970-01-01"])
    chain = load(pd.concat([shops(), pd.DataFrame({"store": "c", "date": dates, "sales": [1, np.inf, 1, 1]})]))
    assert list(chain.rejected.line) == [86, 87, 88, 89] and "Rejected 4 rows" in chain.warnings[0]
    assert [reason.split(" is ")[1][:9] for reason in chain.rejected.reason] == [
        *("not a dat", "not a fin", "far from ", "far from ")
    ]
    assert chain.timeline.end == 42 and len(chain.blocks[0]) == 2


def test_a_second_season_is_not_far_from_the_first():
    assert load(shops(dates=DAYS.append(DAYS[:20] + pd.Timedelta(days=364)))).rejected.empty


def test_rejected_rows_have_their_line(saved):
    path = saved("Title\n\n" + TEXT + '\n"two\nlines",2025-01-06,1\nCafé,2025-02-30,1\nCafé,2025-01-06,1,234\n')
    rejected = load(path).rejected
    assert list(rejected.line) == [133, 134] and set(rejected.file) == {str(path)}
    assert "not a date" in rejected.reason[0] and "more cells" in rejected.reason[1]

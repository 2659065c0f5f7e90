"""Taking minutes and seconds off a text changes nothing in how it is read."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shelfcast.ingest.parse import date_text
from shelfcast.ingest.parse.clock import Hours, by_the_hour
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.grouping import hash_cells

PARTS = [
    ["2025-06-29", "2025-06-31", "29/Jun/2025", ""],
    [" ", "T", ":", ", ", " 下午"],
    ["0", "08", "12", "24", "25", "08.30"],
    ["", ":00", ":07", ":59", ":60", ":7", ":123"],
    ["", ":00", ":31", ":60", ":5"],
    ["", ".5", ",5", ".123456", ".1234560000", ":10"],
    ["", " PM", "am", "Z", "+05:30", " -0800", " CET", " x"],
]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(*map(st.sampled_from, PARTS)).map("".join), min_size=40, max_size=80))
def test_times_are_those_of_the_whole_texts(texts):
    form, values = DateFormat(zone="UTC"), pd.Index(texts)
    quick = form.on_shops_clock(form.read(values))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            date_text, "by_the_hour", lambda cells: Hours(np.arange(len(cells)), cells, np.zeros(len(cells), int))
        )
        careful = form.on_shops_clock(form.read(values))
    assert quick.round("us").equals(careful.round("us"))


def test_a_log_has_few_hours():
    texts = pd.date_range("2025-06-29", periods=3000, freq="7s").strftime("%d.%m.%Y %H:%M:%S")
    hours = by_the_hour(pa.array(texts, pa.large_string()))
    assert len(hours.texts) == 6 and list(hours.nanoseconds[:2]) == [0, 7e9]


def test_a_cell_has_one_hash_however_it_is_held():
    cells = pd.Series([7, 12345678, 123456789, 123456780, None], dtype="Int64")
    kinds = cells, cells.astype(float), cells.astype("string[pyarrow]"), cells.astype("string").astype("category")
    hashes = {tuple(hash_cells(column.to_frame("a"), ["a"])) for column in kinds}
    assert len(hashes) == 1 and len(set(hashes.pop())) == 5

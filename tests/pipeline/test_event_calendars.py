"""Many calendars at once, against a plain twin that marks one day at a time."""

import numpy as np
import pandas as pd
import pytest
from shops import DAYS, chain

from shelfcast.config.settings import Settings
from shelfcast.core.groups import ids_by_column
from shelfcast.ingest import read
from shelfcast.pipeline.calendar.occasions import Occasions
from shelfcast.workflows.start import make_job

OPTIONS = {"id": "shop", "time": "day", "target": "units", "horizon": 7}


def marked(calendar, starts, length, offsets):
    """Each period's (title, offset): the nearest occasion, and of those one that moves, and then the latest."""

    def moves(title):
        return np.ptp([day.dayofyear for day, its in calendar.items() if its == title]) > 7

    found = [None] * len(starts)
    for offset in reversed(offsets):
        for day in sorted(calendar, key=lambda day: (moves(calendar[day]), day)):
            begin = day + offset * max(length, pd.Timedelta(1, "D"))
            for period in np.flatnonzero((starts < begin + pd.Timedelta(1, "D")) & (starts + length > begin)):
                found[period] = calendar[day], offset
    return found


@pytest.mark.parametrize("length", ["6h", "1D", "7D"])
def test_calendars_are_marked_as_each_would_be_alone(length):
    dates, draw = pd.date_range("2024-01-01", periods=60, freq=length), np.random.default_rng(0)
    timeline = read(chain(1, dates), Settings.of(OPTIONS)).timeline
    days = pd.date_range(timeline.starts[0], timeline.starts[-1])
    calendars = [{days[i]: "abc"[i % 3] for i in draw.integers(len(days), size=count)} for count in range(12)]
    occasions = Occasions.of(calendars, timeline, (2, 1), fixed_are_shape=False, known=())
    for row, calendar in enumerate(calendars):
        wanted = marked(calendar, timeline.starts, pd.Timedelta(length), occasions.offsets)
        pairs = zip(occasions.codes[row], occasions.distances[row], strict=True)
        assert [None if code < 0 else (occasions.titles[code], occasions.offsets[at]) for code, at in pairs] == wanted
        unseen = [one is not None and one[1] == 0 and one not in wanted[:40] for one in wanted[40:]]
        assert occasions.unseen(40)[row].tolist() == unseen


def test_a_block_works_on_its_own_calendars_only():
    events = pd.DataFrame({"shop": [f"s{i}" for i in range(30)], "date": DAYS[-30:], "event": "fair"})
    sales = read(chain(30, DAYS[-40:]), Settings.of(OPTIONS | {"events": events}))
    groups = ids_by_column(sales.keys[sales.keys.shop.isin(["s3", "s20"])].sort_values("shop"))
    term = make_job(sales)[0].calendar.terms(groups)[0]
    assert len(term.codes) == 2 and (term.codes[term.rows] == 0).argmax(axis=1).tolist() == [30, 13]

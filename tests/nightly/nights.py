"""A small run in a folder, and what it has stored."""

import numpy as np
import pandas as pd
from shops import quick

import shelfcast
from shelfcast.store.history import open_block
from shelfcast.store.run import StoredRun


def begin(sales, folder, **options):
    quick(sales, **{"effects": False, "models": "seasonal-naive", "clean": "none", "out": folder, **options})
    return folder


def stored(folder):
    """The recorded sales, by ids and period."""
    result = shelfcast.load(folder)
    run = StoredRun(result.tables, result.info)
    panels = [open_block(block) for block in run.blocks]
    ids = pd.MultiIndex.from_frame(run.keys[list(run.settings.id)].astype(str))
    sales = np.concatenate([panel.sales for panel in panels])
    return pd.DataFrame(sales, ids, run.timeline.dates[: sales.shape[1]]).sort_index()


def assert_holds(folder, sales, **options):
    """Just what one forecast of all these sales would."""
    pd.testing.assert_frame_equal(stored(folder), stored(begin(sales, folder.parent / "whole", **options)))


def numbers(result):
    return result.forecast.sort_values(["shop", "day"]).select_dtypes("number").to_numpy()

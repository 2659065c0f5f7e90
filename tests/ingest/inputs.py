"""Small inputs for the tests of ingest, and ways to look at what was read."""

import numpy as np
import pandas as pd

from shelfcast.config.settings import Settings
from shelfcast.core.panel import Panel
from shelfcast.ingest import read

DAYS = pd.date_range("2025-01-06", periods=42)
AHEAD = pd.date_range("2025-02-17", periods=3)
ALL = DAYS.append(AHEAD)
NAN = np.nan
UNNAMED = {"time": None, "target": None}


def shops(names=("a", "b"), dates=DAYS):
    """Sales count up from 1, series after series."""
    frame = pd.MultiIndex.from_product([names, dates], names=["store", "date"]).to_frame(index=False)
    return frame.assign(sales=np.arange(1.0, len(frame) + 1))


def load(sales, **options):
    return read(sales, Settings.of({"id": "store", "time": "date", "target": "sales", "horizon": 3, **options}))


def of(chain, store):
    """The panel of one series."""
    whole = Panel.stack(chain.blocks)
    return whole.take(np.flatnonzero(whole.keys[chain.settings.id[0]] == store))


def total(chain):
    return sum(np.nansum(block.sales) for block in chain.blocks)


def driver(chain, store):
    (values,) = of(chain, store).drivers.values()
    return values[0]


CLEAN = shops(["Café", "São Paulo", "Logroño"]).assign(sales=lambda rows: rows.sales * 12.5)
TEXT = CLEAN.to_csv(index=False)
_RANDOM = np.random.default_rng(0)
LOG = pd.DataFrame(
    {
        "store": _RANDOM.choice(["a", "b"], 600),
        "date": DAYS[0] + pd.to_timedelta(np.sort(_RANDOM.choice(42 * 1440, 600, replace=False)), "min"),
        "sales": _RANDOM.integers(1, 4, 600),
    }
)


def assert_clean(chain):
    clean = load(CLEAN)
    assert chain.timeline.dates.equals(clean.timeline.dates) and chain.rejected.empty
    assert chain.blocks[0].keys.to_numpy().tolist() == clean.blocks[0].keys.to_numpy().tolist()
    np.testing.assert_array_equal(chain.blocks[0].sales, clean.blocks[0].sales)

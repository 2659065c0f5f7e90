import pandas as pd
import pytest
from shops import DAYS, shop

import shelfcast


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Three machines with three products each, and one product that has been dropped."""
    names = [(machine, item) for machine in ("M10", "M2", "=<b>Süd") for item in ("007", "12", "100")]
    sales = [shop(machine + item, 20, DAYS[-84:]).assign(machine=machine, item=item) for machine, item in names]
    sales.append(shop("gone", 20, DAYS[-84:-60]).assign(machine="M2", item="5"))
    folder = tmp_path_factory.mktemp("order") / "run"
    columns = {"id": ["item", "machine"], "time": "day", "target": "units"}
    shelfcast.forecast(pd.concat(sales), **columns, horizon=7, backtest=1, models="seasonal-naive", out=folder)
    return folder


@pytest.fixture(scope="session")
def result(run):
    return shelfcast.load(run)


@pytest.fixture
def stock(result):
    return result.series.query("item != '5'")[["machine", "item"]].assign(on_hand=3).reset_index(drop=True)

import numpy as np
import pandas as pd
import pytest

from shelfcast.core.errors import InputError
from shelfcast.workflows import synthetic as simulator
from shelfcast.workflows.synthetic import promotion_plan, simulate


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    path = tmp_path_factory.mktemp("chain") / "sales.parquet"
    simulate(path, 403, 365, 1)
    return pd.read_parquet(path).astype({"date": "datetime64[ns]"})


def test_the_chain_has_the_size_asked_for(chain):
    assert list(chain) == ["store", "item", "date", "sales", "promo"] and chain.store.dtype == object
    assert chain.groupby(["store", "item"]).ngroups == 403 and chain.date.nunique() == 365
    assert chain.sales.dtype.kind == "i" and not chain.duplicated(["store", "item", "date"]).any()


def test_it_has_what_makes_real_chains_hard(chain):
    series = chain.groupby(["store", "item"])
    relative = chain.sales / series.sales.transform("mean")
    by_weekday, by_promo = relative.groupby(chain.date.dt.dayofweek).mean(), relative.groupby(chain.promo).mean()
    assert by_weekday[5] > 1.3 * by_weekday[0] and by_promo[1] > 1.3 * by_promo[0]
    assert 0.1 < (series.sales.mean() < 1).mean() < 0.4
    assert 0.03 < (series.date.min() > chain.date.min() + pd.Timedelta(days=14)).mean() < 0.2
    assert 355 <= chain.groupby("store").date.nunique().min() < 365


def test_the_plan_continues_the_same_chain(chain):
    plan = promotion_plan(403, 365, 1, 28)
    assert list(plan.date.unique()) == list(pd.date_range(chain.date.max(), periods=29)[1:])
    assert set(zip(plan.store, plan.item, strict=True)) == set(zip(chain.store, chain.item, strict=True))
    assert len(plan) == 403 * 28 and 0.03 < plan.promo.mean() < 0.15


@pytest.mark.parametrize(("series", "periods"), [(1, 1), (50, 30)])
def test_the_seed_decides_in_either_format_and_in_chunks(series, periods, tmp_path, monkeypatch):
    monkeypatch.setattr(simulator, "_CHUNK_CELLS", 400)
    for name, seed in ("a.csv", 1), ("b.parquet", 1), ("c.csv", 2):
        simulate(tmp_path / name, series, periods, seed)
    first, same, other = pd.read_csv(tmp_path / "a.csv"), pd.read_parquet(tmp_path / "b.parquet"), tmp_path / "c.csv"
    np.testing.assert_array_equal(first.astype(str), same.astype(str))
    assert first.groupby(["store", "item"]).ngroups == series and (series == 1 or not first.equals(pd.read_csv(other)))


def test_a_failure_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken.csv").mkdir()
    for name, series, message in ("s.xlsx", 1, ".parquet or .csv"), ("s.csv", 0, "--series"), ("taken.csv", 1, "--out"):
        with pytest.raises(InputError, match=message):
            simulate(tmp_path / name, series, 10, 0)
    assert [path.name for path in tmp_path.iterdir()] == ["taken.csv"]

"""The forest of `--models forest`."""

import pytest
from shops import DAYS, ahead, quick, shop


def test_the_unit_of_sales_does_not_decide_how_many_rows_a_tree_draws():
    sales = shop("a", dates=DAYS[-70:])
    small, large = (
        ahead(quick(sales.assign(units=sales.units * unit), models=["forest"], clean="none", effects=False), "a") / unit
        for unit in (2.0**-10, 2.0**6)
    )
    assert small == pytest.approx(large, rel=1e-6)

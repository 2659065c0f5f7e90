"""Numbers as people write them."""

import numpy as np
import pytest
from ingest.inputs import DAYS, load, shops, total

from shelfcast.core.errors import InputError


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,234", "$7", "(3)", "1e3"], [1234.5, 1234, 7, -3, 1000]),
        (["1.234,5", "1.234", "0,90 €", "3-", "n/a"], [1234.5, 1234, 0.9, -3, np.nan]),
        (["$1.50", " $-   ", "- €", "-", "$(2.00)"], [1.5, 0, 0, np.nan, -2]),
        (["1\u202f234", "1'234", "−2", "１２", "1,23,456"], [1234, 1234, -2, 12, 123456]),
    ],
)
def test_spellings_of_numbers(cells, values):
    sales = shops(["a"], DAYS[:6]).assign(sales=[*cells, "0"])
    np.testing.assert_array_equal(load(sales).blocks[0].sales[0, :5], values)


def test_a_mark_that_could_be_either_is_not_guessed():
    sales = shops(["a"], DAYS[:2]).assign(sales=["1.234", "987"])
    with pytest.raises(InputError, match="--decimal"):
        load(sales)
    assert total(load(sales, decimal=",")) == 2221


def test_a_slip_does_not_decide_the_decimal_mark():
    with pytest.raises(InputError, match="--decimal"):
        load(shops(range(5)).assign(sales=["1.5", *["1.234"] * 209]))

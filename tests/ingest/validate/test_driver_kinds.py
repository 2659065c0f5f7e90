"""What a driver's column holds."""

import numpy as np
import pytest
from ingest.inputs import NAN, driver, load, shops

from shelfcast.core.panel import Driver


@pytest.mark.parametrize(
    ("name", "cells", "kind", "values", "levels"),
    [
        ("promo", [True, False, None], "flag", [1, 0, NAN], ()),
        ("promo", ["Yes", "no", ""], "flag", [1, 0, NAN], ()),
        ("Preis", ["1,50 €", "2", ""], "price", [1.5, 2, NAN], ()),
        ("price change", [-1, 2, 3], "number", [-1, 2, 3], ()),
        ("holiday", ["b", "0", None], "category", [1, 0, NAN], ("0", "b")),
    ],
)
def test_kinds_of_driver(name, cells, kind, values, levels):
    chain = load(shops().assign(**{name: cells * 28}), past=name)
    assert list(chain.blocks[0].drivers) == [Driver(name, kind, False, levels)]
    np.testing.assert_array_equal(driver(chain, "a")[:3], values)

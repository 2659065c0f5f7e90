"""Lines of totals."""

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import CLEAN, LOG, load, shops, total

from shelfcast.core.errors import InputError


def test_dated_subtotals_are_left_out_but_a_product_called_total_is_not():
    sales = pd.concat([shops().assign(item=item) for item in ("Colgate Total", "soap")])
    by_store = sales.groupby(["store", "date"], as_index=False).sales.sum().assign(item="Subtotal")
    overall = sales.groupby("date", as_index=False).sales.sum().assign(store="Grand Total")
    chain = load(pd.concat([sales, by_store, overall]), id="store,item")
    assert total(chain) == sales.sales.sum() and len(chain.keys) == 4
    assert len(load(shops(["Total", "Shell", "Aral"])).keys) == 3


def test_subtotals_that_are_marked_outside_the_ids_do_not_double_the_sales():
    items = pd.concat([shops().assign(item=item) for item in ("tea", "soap")])
    report = pd.concat([items, shops().assign(item="Total", sales=2 * shops().sales)])
    with pytest.raises(InputError, match="add item to --id"):
        load(report)
    assert total(load(report, id="store,item")) == items.sales.sum()
    assert total(load(LOG.assign(brand=np.where(LOG.index % 5, "Shell", "Total")))) == LOG.sales.sum()


@pytest.mark.parametrize("name", ["Total général", "Total general", "Eindtotaal", "Общий итог", "Ergebnis", ""])
def test_a_pivot_tables_last_line_is_left_out_or_if_it_has_no_name_warned_of(name):
    chain = load(pd.concat([CLEAN, CLEAN.groupby("date", as_index=False).sales.sum().assign(store=name)]))
    assert total(chain) == CLEAN.sales.sum() * (1 if name else 2) and "others" in chain.warnings[0]

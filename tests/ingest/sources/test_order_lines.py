"""Orders whose first line alone has the date, the store or the status."""

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import LOG, load, of, total

from shelfcast.core.errors import InputError
from shelfcast.ingest.sources import delimited

RANDOM = np.random.default_rng(1)
FIRST = (RANDOM.random(600) < 0.6) | (LOG.index == 0)
ORDER = FIRST.cumsum()
LINES = LOG.assign(
    order=[f"#{number}" for number in ORDER],
    item=RANDOM.choice(["jam", "tea", "mug", "Colgate Total"], 600),
    **{name: LOG[name].where(FIRST).ffill() for name in ("store", "date")},
)[["order", "date", "item", "sales", "store"]]


def once(lines, *names):
    return lines.assign(**{name: lines[name].where(FIRST) for name in names})


@pytest.mark.parametrize(
    "lines",
    [
        once(LINES, "order", "date", "store"),
        once(LINES, "date", "store"),
        once(LINES, "store"),
        once(LINES, "date", "store").drop(columns="order"),
        once(LINES, "date").drop(columns="order"),
    ],
)
def test_the_head_of_an_order_holds_for_its_lines(lines, saved, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 3000)
    chain = load(saved(lines.to_csv(index=False)), id="store,item")
    np.testing.assert_array_equal(chain.blocks[0].sales, load(LINES, id="store,item").blocks[0].sales)
    assert chain.rejected.empty and f"blank in {(~FIRST).sum()} of 600 rows" in chain.warnings[0]


def test_a_shopify_order_is_cancelled_or_refunded_with_all_its_lines():
    status = np.select([ORDER % 10 == 3, ORDER % 10 == 4], ["refunded", "partially_refunded"], "paid")
    lines = LINES.assign(**{"Financial Status": status, "Cancelled at": LINES.date.where(ORDER % 10 == 7)})
    chain = load(once(lines, "Financial Status", "Cancelled at"), id="item")
    assert total(chain) == LINES.sales[~np.isin(ORDER % 10, [3, 7])].sum()
    assert any("partially_refunded" in warning for warning in chain.warnings)


def test_an_unpaid_order_keeps_its_own_head():
    status = np.select([ORDER % 10 == 3, ORDER % 10 == 4], ["voided", "pending"], "paid")
    lines = LINES.assign(**{"Financial Status": status, "Paid at": LINES.date.where(status != "pending")})
    chain = load(once(lines, "Financial Status", "Paid at", "store"))
    assert total(chain) == LINES.sales[status != "voided"].sum() and set(chain.keys.store) == {"a", "b"}


def test_what_only_web_orders_have_is_not_carried_to_other_sales():
    web = LOG.index % 3 == 0
    status = np.where(LOG.index % 9 == 0, "Cancelled", "Shipped")
    orders = pd.DataFrame({"customer": "C" + LOG.index.astype(str), "status": status, "shipped": LOG.date})[web]
    assert total(load(LOG.join(orders))) == LOG.sales[status != "Cancelled"].sum()


def test_a_total_at_the_foot_takes_no_date():
    foot = pd.DataFrame({"item": ["Total", None], "sales": LINES.sales.sum()})
    assert total(load(pd.concat([once(LINES, "order", "date"), foot]), id="item")) == LINES.sales.sum()


def test_blanks_in_an_ordinary_log_are_not_filled():
    log = LOG.assign(item=RANDOM.choice(["jam", "tea"], 600), receipt=LOG.index)
    assert len(load(log.assign(date=log.date.mask(log.index % 150 == 9))).rejected) == 4
    with pytest.raises(InputError, match="a blank in date"):
        load(log.assign(date=log.date.mask(log.index % 12 == 9)))
    chain = load(once(log, "store").fillna(""))
    assert np.nansum(of(chain, "").sales) == LOG.sales[~FIRST].sum()

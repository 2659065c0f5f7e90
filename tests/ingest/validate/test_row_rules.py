"""Which rows are sales, and of how much: `where`, refunds, voids and units."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import LOG, load, shops, total

from shelfcast.core.errors import InputError
from shelfcast.ingest.sources import steps

ODD = LOG.index % 10 == 3
SOLD, BACK = LOG.sales[~ODD].sum(), LOG.sales[ODD].sum()
SIGNED = LOG.assign(sales=LOG.sales * np.where(ODD, -1, 1))


def marked(heading, odd, usual, log=LOG):
    return log.assign(**{heading: pd.Series([odd if one else usual for one in ODD])})


@pytest.mark.parametrize(
    ("heading", "odd", "usual", "units"),
    [
        ("type", "Refund", "Order", SOLD - BACK),
        ("Transaction Type", "RETURN", "Retail", SOLD - BACK),
        ("Belegart", "Rückgabe", "Verkauf", SOLD - BACK),
        ("tipo", "Devolución", "Venta", SOLD - BACK),
        ("交易类型", "退货", "销售", SOLD - BACK),
        ("col7", "Return", "Sale", SOLD - BACK),
        ("Movement", "Returns", "Sales", SOLD - BACK),
        ("Transaction Type", "Refund - damaged", "Sale", SOLD - BACK),
        ("move_type", "out_refund", "out_invoice", SOLD - BACK),
        ("Entry", "Return", "Regular", SOLD - BACK),
        ("Remarks", "Void (manager)", None, SOLD),
        ("Billing Type", "Invoice Cancellation", "Invoice", SOLD),
        ("is_refund", 1, 0, SOLD - BACK),
        ("Void?", True, False, SOLD),
        ("isCancelled", "Y", None, SOLD),
        ("cancelled_at", "2025-01-09 10:00", None, SOLD),
        ("order-status", "Cancelled", "Shipped", SOLD),
        ("Statut", "Annulée", "Payée", SOLD),
        ("Financial Status", "refunded", "paid", SOLD),
        ("type", "Adjustment", "Order", SOLD),
        ("status", "partially refunded", "paid", SOLD + BACK),
        ("type", "Sample", "Order", SOLD + BACK),
    ],
)
def test_marked_lines_are_netted_or_left_out_and_spoken_of(heading, odd, usual, units, saved):
    log = marked(heading, odd, usual)
    for sales in (log, saved(log.to_csv(index=False))):
        chain = load(sales)
        assert total(chain) == units and "60 rows" in chain.warnings[0] and json.dumps(asdict(chain.description))
    assert total(load(log, where=f"{heading}=*")) == SOLD + BACK


@pytest.mark.parametrize(
    ("heading", "odd", "usual"),
    [
        ("type", "Return ticket", "Day pass"),
        ("type", "Return", "Single"),
        ("category", "Return", "Drinks"),
        ("Payment Type", "Transfer", "Cash"),
        ("Order Type", "Delivery", "Dine in"),
        ("returns", 1, 0),
        ("Return date", "2025-03-01", None),
        ("Cancel Date", None, "2025-03-01"),
        ("cancelled_at", "1900-01-01", None),
    ],
)
def test_other_words_mark_nothing(heading, odd, usual):
    chain = load(marked(heading, odd, usual))
    assert total(chain) == SOLD + BACK and not chain.warnings


@pytest.mark.parametrize(("heading", "odd"), [("type", "Refund"), ("type", "Void"), ("status", "Refunded")])
def test_lines_that_are_negative_already_stay_so(heading, odd):
    assert total(load(marked(heading, odd, "Sale", SIGNED))) == SOLD - BACK


def test_a_refunded_sale_with_a_refund_line_is_undone_once():
    sales = marked("status", "refunded", "paid").assign(type="sale")
    assert total(load(pd.concat([sales, sales[ODD].assign(type="refund")]))) == SOLD


def test_refund_lines_that_all_come_after_the_sample_undo_a_sale_once(saved):
    sales = marked("status", "refunded", "paid").assign(type="sale")
    refunds = sales[ODD].assign(type="refund")
    chain = load([saved(sales.to_csv(index=False), "sales.csv"), saved(refunds.to_csv(index=False), "refunds.csv")])
    assert total(chain) == SOLD and not any("Left out" in warning for warning in chain.warnings)


def test_one_early_refund_does_not_speak_for_many_later_refunded_sales(monkeypatch):
    monkeypatch.setattr(steps, "SAMPLE_ROWS", 5)
    days = pd.date_range("2024-01-01", periods=40).repeat(3)
    status = ["refunded", *["paid"] * 99, *["refunded"] * 20]
    log = pd.DataFrame({"date": days, "status": status, "sales": [2, -2, *[2] * 118], "receipt": range(120)})
    assert total(load(log.assign(store="a"))) == total(load(log.assign(store="a")[::-1])) == 2 * 97


def test_negative_voids_that_all_come_after_the_sample_stay_so(monkeypatch):
    monkeypatch.setattr(steps, "SAMPLE_ROWS", 3)
    chain = load(marked("type", "Void", "Sale", SIGNED))
    assert total(chain) == SOLD - BACK and "void" not in chain.description.rows.marked.marks[0].acts_on


def test_refunds_past_the_sample_in_text_and_in_a_count(monkeypatch):
    log = marked("type", "Refund", "Sale")
    assert total(load(log, target=None, count=True)) == 540
    assert total(load(log, id="store,type")) == SOLD + BACK
    monkeypatch.setattr(steps, "SAMPLE_ROWS", 3)
    assert total(load(log.assign(sales=log.sales.astype(str) + ",5"))) == SOLD - BACK + 240


def test_what_where_names_counts_as_it_is_written():
    log = marked("type", "Refund", "Order").assign(type=lambda rows: rows.type.mask(rows.index == 0, "Staff"))
    assert total(load(log, where="type=refund")) == BACK
    assert total(load(log, where="type!=staff")) == SOLD - BACK - LOG.sales[0]


def test_refunds_that_where_keeps_beside_sales_are_subtracted():
    assert total(load(marked("type", "Refund", "Order"), where=["type=Order", "type=Refund"])) == SOLD - BACK


def test_a_column_of_sales_marks_refunds_past_the_sample(monkeypatch):
    monkeypatch.setattr(steps, "SAMPLE_ROWS", 3)
    assert total(load(marked("col7", "Refund", "Sale"))) == SOLD - BACK


def test_a_transfer_among_ways_to_pay_is_a_sale():
    assert total(load(LOG.assign(Type=["Cash", "Card", "Transfer", "Invoice"] * 150))) == SOLD + BACK


@pytest.mark.parametrize("ids", [(), ("store",)])
def test_a_column_that_marks_refunds_is_not_inferred_as_an_id(ids):
    chain = load(marked("type", "Refund", "Sale")[[*ids, "date", "sales", "type"]], id=None)
    assert chain.settings.id == ids and total(chain) == SOLD - BACK


def test_rows_that_where_drops_shape_nothing():
    odd = pd.DataFrame({"store": "z", "date": ["soon", "2031-01-01"] * 9, "sales": "?", "till": 9, "live": False})
    sales = pd.concat([shops(list("abc")).assign(till=7, live=True), odd])
    for where in (["Store = A", "store='b'"], ["till=7.0", "store!=c"], ["live=yes", "store!=c"]):
        chain = load(sales, where=where)
        assert set(chain.keys.store) == {"a", "b"} and chain.timeline.end == 42 and not chain.warnings


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("store=c", "no row .* has 'c' in 'store'.*a, b"),
        ("store!=c", "no row .* has 'c'"),
        ("shop=a", "--where: there is no column 'shop'"),
        (["store=a", "sales=84"], "leaves no row"),
    ],
)
def test_a_condition_that_nothing_meets_is_named(where, message):
    with pytest.raises(InputError, match=message):
        load(shops(), where=where)


@pytest.mark.parametrize("form", ["{} pcs", "{} Stk.", "{} x", "x{}", "{}件", "{},0 kg", "{} bottles"])
def test_a_unit_after_the_quantity(form):
    chain = load(LOG.assign(sales=LOG.sales.map(form.format)), id=None, target=None)
    assert total(chain) == SOLD + BACK and not chain.warnings


def test_different_units_are_not_added_in_silence():
    def written(units):
        return LOG.assign(sales=LOG.sales.astype(str) + units)

    assert not load(written(np.where(ODD, " pc", " Pcs"))).warnings
    assert "kg, pcs" in load(written(np.where(LOG.store == "a", " kg", " pcs"))).warnings[0]
    with pytest.raises(InputError, match=r"in both k?g and k?g"):
        load(written(np.where(ODD, " g", " kg")))
    with pytest.raises(InputError, match="add UoM to --id"):
        load(marked("UoM", "Case", "Each"))
    with pytest.raises(InputError, match="not a finite number"):
        load(written("k"))


@pytest.mark.parametrize(
    ("heading", "odd", "usual"), [("returned", 1, 0), ("Refund", 1, 0), ("event", "Cancelled", "")]
)
def test_a_table_of_totals_has_no_lines_to_mark(heading, odd, usual):
    sales = shops()
    chain = load(sales.assign(**{heading: np.where(sales.index % 10 == 3, odd, usual)}))
    assert total(chain) == sales.sales.sum() and not chain.warnings

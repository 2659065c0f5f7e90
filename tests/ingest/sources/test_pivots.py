"""Pivot tables in all their forms, and other tables that are read across."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import UNNAMED, load, of, total

from shelfcast.core.errors import InputError

MONTHS = pd.date_range("2023-01-01", periods=24, freq="MS")
HEADINGS = list(MONTHS.strftime("%b %Y"))
PATHS = [("North", "N1", "Jam"), ("North", "N1", "Tea"), ("North", "N2", "Jam"), ("South", "S1", "Jam")]
PATHS += [("South", "S1", "Mug"), ("South", "S1", "Tea")]
SOLD = pd.DataFrame(np.random.default_rng(0).poisson(40, (6, 24)), pd.MultiIndex.from_tuples(PATHS), MONTHS)
SPANISH = "ene feb mar abr may jun jul ago sept oct nov dic"
UNITS = SOLD.to_numpy().sum()


def report(sold=SOLD, top=True, bottom=False, above=True, path=()):
    """(path, is a total, values) for each line. A group's heading is `above` it, with its sum if that is on `top`."""
    for name, group in sold.groupby(level=len(path), sort=False):
        if len(path) + 1 == sold.index.nlevels:
            yield (*path, name), False, list(group.iloc[0])
            continue
        if above:
            yield (*path, name), False, list(group.sum()) if top else [None] * sold.shape[1]
        yield from report(group, top, bottom, above, (*path, name))
        if bottom:
            yield (*path, name), True, list(group.sum())


def compact(sold=SOLD, grand=True, **form):
    lines = [[path[-1] + " Total" * summed, *values] for path, summed, values in report(sold, **form)]
    return lines + [["Grand Total", *sold.sum()]] * grand


def columned(repeat=False, **form):
    lines, last = [], ()
    for path, summed, values in report(**form):
        names = [name if repeat or path[: n + 1] != last[: n + 1] else None for n, name in enumerate(path)]
        names[-1] = path[-1] + " Total" * summed
        lines.append([*names, *[None] * (3 - len(path)), *values])
        last = path
    return [*lines, ["Grand Total", None, None, *SOLD.sum()]]


@pytest.fixture(params=["csv", "xlsx"])
def read(request, tmp_path):
    def saved_and_read(lines, **options):
        path = tmp_path / f"pivot.{request.param}"
        write = pd.DataFrame(lines, dtype=object).to_csv if request.param == "csv" else pd.DataFrame(lines).to_excel
        write(path, index=False, header=False)
        return load(path, **{"id": None, **UNNAMED} | options)

    return saved_and_read


@pytest.mark.parametrize("grand", [True, False])
@pytest.mark.parametrize(
    "form", [{}, {"top": False}, {"top": False, "bottom": True}, {"above": False, "bottom": True}], ids=str
)
def test_a_compact_pivot_gives_its_innermost_rows(read, form, grand):
    lines = [[*line, sum(filter(None, line[1:])) or None] for line in compact(grand=grand, **form)]
    chain = read([["Sum of units", "Column Labels"], ["Row Labels", *HEADINGS, "Grand Total"], *lines])
    assert total(chain) == UNITS and set(chain.keys["Row Labels"]) == {" / ".join(path) for path in PATHS}
    assert "only sum others" in chain.warnings[0] and json.dumps(asdict(chain.description))


def test_names_that_do_not_repeat_are_kept_and_a_collapsed_group_counts(read):
    sold = SOLD.set_axis(pd.MultiIndex.from_tuples((path[0], f"p{n}") for n, path in enumerate(PATHS)))
    chain = read([["Row Labels", *HEADINGS], *compact(sold, grand=False), ["West", *range(50, 74)]])
    assert set(chain.keys["Row Labels"]) == {"West", *(f"p{n}" for n in range(6))}


@pytest.mark.parametrize("scale", [0.002, 0.05, 7.77])
def test_slow_sellers_and_rounded_sums(read, scale):
    sold = SOLD * scale if scale > 1 else 0 * SOLD + np.random.default_rng(1).poisson(SOLD * scale)
    lines = [[name, *(round(value) or None for value in values)] for name, *values in compact(sold)]
    assert total(read([["Row Labels", *HEADINGS], *lines])) == sold.round().to_numpy().sum()


def test_subtotals_that_do_not_add_up_stop_the_run(read):
    lines = [line for line in compact() if line[0] != "Jam"]
    with pytest.raises(InputError, match="more than its 'Grand Total'"):
        read([["Row Labels", *HEADINGS], *(line for line in lines if line[0] not in ("N1", "S1"))])


def test_rows_that_add_up_by_chance_are_series():
    rows = np.random.default_rng(0).poisson(1, (3000, 5))
    rows[1] = rows[0]
    table = pd.DataFrame(rows, columns=MONTHS[:5]).rename_axis("store").reset_index()
    assert total(load(table, **UNNAMED)) == rows.sum()


@pytest.mark.parametrize("repeat", [True, False])
@pytest.mark.parametrize(
    "form", [{}, {"top": False, "bottom": True}, {"above": False, "bottom": True}, {"above": False}], ids=str
)
def test_outline_and_tabular_pivots(read, form, repeat):
    lines = [["Sum of units", None, None, "Month"], ["Region", "Store", "Item", *HEADINGS], *columned(repeat, **form)]
    chain = read(lines, id="Region,Store,Item")
    assert total(chain) == UNITS and sorted(map(tuple, chain.keys.to_numpy())) == PATHS
    assert total(read(lines, id="Item")) == UNITS


def test_a_product_without_a_code_does_not_take_the_one_above(read):
    codes = ["1", "2", None, "4", "5", "6"]
    lines = [[code, f"p{n}", *SOLD.iloc[n]] for n, code in enumerate(codes)]
    assert len(read([["Code", "Name", *HEADINGS], *lines], id="Code").keys) == 6


def test_years_and_quarters_over_the_months(read):
    header = [["Sum of units", "Column Labels"], [None], [None], ["Row Labels"]]
    lines = [line[:1] for line in compact()]
    values = np.array([line[1:] for line in compact()])

    def column(cells, months):
        for row, cell in zip([*header[1:], *lines], [*cells, *values[:, months].sum(axis=1)], strict=True):
            row.append(cell)

    for n, month in enumerate(MONTHS):
        column([None if n % 12 else month.year, None if n % 3 else f"Qtr{month.quarter}", f"{month:%b}"], [n])
        if n % 3 == 2:
            column([None, f"Qtr{month.quarter} Total", None], range(n - 2, n + 1))
        if n % 12 == 11:
            column([f"{month.year} Total", None, None], range(n - 11, n + 1))
    column(["Grand Total", None, None], range(24))
    chain = read(header + lines)
    np.testing.assert_array_equal(of(chain, "South / S1 / Tea").sales[0], SOLD.iloc[-1])
    assert total(chain) == UNITS and chain.timeline.dates[0] == MONTHS[0]


def test_quarters_and_years_between_the_months_are_left_out():
    table = SOLD.set_axis(HEADINGS, axis=1).set_axis(pd.Index(list("abcdef"), name="store"))
    table.insert(3, "Q1 2023", table.iloc[:, :3].sum(axis=1))
    chain = load(table.assign(FY2024=1, **{"2024": 1}), id=None, **UNNAMED)
    assert total(chain) == UNITS and chain.rejected.empty and "'Q1 2023'" in chain.warnings[0]


def test_dates_down_the_rows_in_years_and_months(read):
    by_store = SOLD.groupby(level=1).sum().T
    by_store = by_store.set_axis(pd.MultiIndex.from_arrays([MONTHS.year.astype(str), MONTHS.strftime("%b")]))
    lines = [[*line, sum(line[1:])] for line in compact(by_store)]
    chain = read([["Sum of units", "Column Labels"], ["Row Labels", *by_store, "Grand Total"], *lines])
    np.testing.assert_array_equal(of(chain, "N2").sales[0], SOLD.iloc[2])
    assert total(chain) == UNITS and chain.timeline.dates[0] == MONTHS[0]


@pytest.mark.parametrize("dates_first", [True, False])
def test_stores_and_dates_down_the_rows(read, dates_first):
    sold = SOLD.groupby(level=1).sum().set_axis(MONTHS.astype(str), axis=1)
    long = (sold.T if dates_first else sold).stack().to_frame()
    chain = read([["Row Labels", "Sum of units"], *compact(long)])
    assert total(chain) == UNITS and set(chain.keys["Row Labels"]) == {"N1", "N2", "S1"}
    for form in ({}, {"above": False, "bottom": True}):
        lines = []
        for path, summed, values in report(long, **form):
            first = len(path) == 1 or (form and (not lines or lines[-1][1] is None))
            lines.append([path[0] + " Total" * summed if first else None, [*path, None][1], *values])
        chain = read([["date", "store", "sales"] if dates_first else ["store", "date", "sales"], *lines])
        assert total(chain) == UNITS and len(chain.keys) == 3 and chain.rejected.empty


def test_a_column_per_product():
    table = SOLD.T.set_axis(["Jam", "Colgate Total", "2001", "2002", "2003", "Tea"], axis=1)
    table = table.assign(**{"Total units": table.sum(axis=1)}, Year=MONTHS.year, note="x").rename_axis("day")
    chain = load(table, id=None, wide=True, **UNNAMED)
    assert total(chain) == UNITS and chain.settings.id == ("series",) and len(chain.keys) == 6
    assert load(table, id="item", time="day", wide=True).settings.id == ("item",)


def test_a_column_per_product_beside_stores_and_a_driver():
    days = pd.date_range("2025-01-01", periods=23)
    table = pd.DataFrame({"date": days.repeat(2), "store": [1, 2] * 23, "promo": 1, "jam": 2.0, "tea": 3.0})
    table.loc[40:, ["jam", "tea"]] = None
    chain = load(table, wide=True, known="promo")
    assert total(chain) == 200 and len(chain.keys) == 4 and not chain.unplanned
    with pytest.raises(InputError, match="several rows for one date"):
        load(table, wide=True, id=None)


@pytest.mark.parametrize(
    "months",
    [list(MONTHS[:12].strftime("%b")), list(range(1, 13)), SPANISH.split()],
)
def test_a_row_per_year(read, months):
    lines = [[item, 2023 + n, *SOLD.iloc[row, 12 * n : 12 * n + 12]] for row, item in enumerate("ab") for n in (0, 1)]
    chain = read([["item", "Year", *months, "Total"], *([*line, sum(line[2:])] for line in lines)])
    np.testing.assert_array_equal(of(chain, "b").sales[0], SOLD.iloc[1])
    alone = read([["Year", *months], *(line[1:] for line in lines[:2]), ["Total", *range(12)]])
    assert total(alone) == SOLD.iloc[0].sum() and alone.timeline.dates[0] == MONTHS[0]


def test_a_row_per_month_and_a_column_per_year(read):
    lines = [[f"{MONTHS[n]:%B}", n, 12 + n, 24 + n] for n in range(12)]
    chain = read([["Month", 2022, 2023, 2024], *lines, ["Total", 66, 210, 354]])
    assert list(chain.blocks[0].sales[0]) == list(range(36)) and chain.rejected.empty


def test_a_fiscal_year_must_say_when_it_begins(read):
    header = ["Year", *MONTHS[3:15].strftime("%B")]
    assert read([header, ["2023/24", *range(12)], ["2024/25", *range(12)]]).timeline.label(23) == "2025-03-01"
    with pytest.raises(InputError, match="2023/2024 or 2022/2023"):
        read([header, [2023, *range(12)], [2024, *range(12)]])


@pytest.mark.parametrize(
    ("subtotal", "grand"), [("集計", "総計"), ("汇总", "总计"), ("요약", "총합계"), ("Summa", "Totalsumma")]
)
def test_totals_in_other_locales_and_over_a_missing_cell(subtotal, grand, saved):
    rows = []
    for region, group in SOLD.groupby(level=0):
        rows += [[region, " ".join(path[1:]), *sold] for path, sold in group.iterrows()]
        rows.append([f"{region} {subtotal}", "", *group.sum()])
    table = pd.DataFrame([*rows, [grand, "", *SOLD.sum()]], columns=["region", "item", *HEADINGS])
    assert total(load(saved(table.to_csv(index=False)), id="region,item", **UNNAMED)) == UNITS
    table = table.astype(object)
    table.iloc[0, 2] = "n/a"
    assert total(load(saved(table.to_csv(index=False)), id="region,item", **UNNAMED)) == UNITS - SOLD.iloc[0, 0]


def test_several_values_are_not_added(saved):
    units = pd.DataFrame(SOLD.to_numpy(), pd.Index(list("abcdef"), name="store"), HEADINGS)
    fields = {"Sum of Qty": units, "Sum of Revenue": units * 2.5}
    across = pd.concat(fields, axis=1)
    down = pd.concat(fields, names=["Values"]).swaplevel().sort_index()
    for table in (across, across.swaplevel(axis=1)[HEADINGS], down):
        with pytest.raises(InputError, match=r"several values \(Sum of Qty, Sum of Revenue\)"):
            load(saved(table.to_csv()), **UNNAMED)
    assert total(load(saved(down.to_csv()), where="Values=Sum of Qty", **UNNAMED)) == UNITS

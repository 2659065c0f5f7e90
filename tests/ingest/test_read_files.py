"""Files as tills, spreadsheets and people write them."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from test_read import DAYS, load, of, shops, total

from shelfcast.core.errors import InputError
from shelfcast.ingest.sources import files

CLEAN = shops(["Café", "São Paulo", "Logroño"]).assign(sales=lambda rows: rows.sales * 12.5)
TEXT = CLEAN.to_csv(index=False)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="sales.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_clean(chain):
    clean = load(CLEAN)
    assert chain.timeline.dates.equals(clean.timeline.dates) and chain.rejected.empty
    assert chain.blocks[0].keys.to_numpy().tolist() == clean.blocks[0].keys.to_numpy().tolist()
    np.testing.assert_array_equal(chain.blocks[0].sales, clean.blocks[0].sales)


FORMS = {
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": TEXT.replace(",", "\t").encode("utf-16"),
    "decimal commas": "sep=;\n" + TEXT.replace(",", ";").replace(".", ","),
    "titles": 'Daily sales,,\n\n"Shop:\nall",2025\n' + TEXT,
    "empty and total rows": TEXT.replace("\nSão", "\n\nSão") + ",,\nGrand total,,100012.5\n",
    "spaces": TEXT.replace(",", " , ").replace("store", "STORE").replace("São P", "Sa\u0303o\xa0P", 3),
    "trailing commas": TEXT.replace("5\n", "5,\n"),
    "repeated header": TEXT + TEXT[: TEXT.index("\n")],
    "spaces before quotes": CLEAN.to_csv(index=False, quoting=1).replace('","', '", "'),
    "carriage returns": TEXT.replace("\n", "\r"),
}


@pytest.mark.parametrize("form", FORMS)
def test_another_saving_of_the_same_table(form, saved):
    assert_clean(load(saved(FORMS[form])))


@pytest.mark.parametrize(
    "form",
    [
        *("%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%y/%m/%d", "%Y%m%d", "%d-%b-%y", "%A, %B %d, %Y", "%Y年%m月%d日"),
        *("%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p"),
    ],
)
def test_spellings_of_dates(form, saved):
    path = saved(CLEAN.assign(date=CLEAN.date.dt.strftime(form)).to_csv(index=False))
    assert_clean(chain := load(path))
    assert_clean(load(path, date_format=chain.settings.date_format))
    assert_clean(load(path, date_format=form))


def test_a_spreadsheets_count_of_days():
    assert_clean(load(CLEAN.assign(date=(CLEAN.date - pd.Timestamp("1899-12-30")).dt.days)))


@pytest.mark.parametrize(
    ("cells", "following"),
    [
        (["2024-11", "2024-12", "2025-01"], "2025-02-01"),
        ([202411, 202412, 202501], "2025-02-01"),
        (["01/11/2024", "01/12/2024", "01/01/2025"], "2025-02-01"),
        (["2024Q3", "2024Q4", "2025Q1"], "2025-04-01"),
        (["2024-W51", "2024-W52", "2025-W01"], "2025-01-06"),
        ([2022, 2023, 2024], "2025-01-01"),
        ([f"2025-01-01T0{hour}:00:00+08:00" for hour in range(3)], "2025-01-01 03:00+08:00"),
    ],
)
def test_spellings_of_periods(cells, following):
    assert load(shops(dates=cells)).timeline.dates[3] == pd.Timestamp(following)


def test_day_and_month_that_could_be_swapped_are_not_guessed():
    sales = shops(dates=["01/02/2025", "01/05/2025", "03/06/2025", "07/06/2025", "08/11/2025"])
    with pytest.raises(InputError, match="--date-format %d/%m/%Y"):
        load(sales)
    assert load(sales, date_format="%d/%m/%Y").timeline.dates[0] == pd.Timestamp("2025-02-01")


def test_the_reading_that_fills_a_calendar_best_is_taken():
    """Read year first, these would be the 25th of nearly every month from 2001 to 2031."""
    year = pd.date_range("2025-01-01", "2025-12-31")
    assert load(shops(dates=year.strftime("%d/%m/%y"))).timeline.dates[:365].equals(year)
    with pytest.raises(InputError, match="--date-format"):
        load(shops(dates=year[:12].strftime("%d/%m/%Y")))


def test_a_mistyped_date_does_not_decide_the_format():
    chain = load(shops(["a"], [*DAYS.strftime("%d/%m/%y"), "31/02/25"]))
    assert chain.timeline.dates[0] == DAYS[0] and len(chain.rejected) == 1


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


def test_ids_stay_text(saved):
    names = ["007", "7", "1e3", "NA", "", "12345678901234567890"]
    keys = load(saved(shops(names).to_csv(index=False))).blocks[0].keys
    assert sorted(keys.store) == sorted(names) and keys.store.dtype == object


def test_an_accent_late_in_a_long_file(saved):
    sales = shops([*map(str, range(400)), "Köln"])
    assert len(of(load(saved(sales.to_csv(index=False))), "Köln")) == 1


def test_a_guessed_code_page_is_shown_and_can_be_overruled(saved):
    path = saved(shops(["北京店"]).to_csv(index=False).encode("gbk"))
    assert "--encoding" in load(path).warnings[0]
    chain = load(path, encoding="gbk")
    assert chain.blocks[0].keys.store.item() == "北京店" and not chain.warnings


def test_a_first_row_of_data_is_not_taken_for_a_header(saved):
    with pytest.raises(InputError, match="add a header"):
        load(saved(shops().to_csv(index=False, header=False)), id=None, time=None, target=None)


def test_rejected_rows_have_their_line(saved):
    path = saved("Title\n\n" + TEXT + '\n"two\nlines",2025-01-06,1\nCafé,2025-02-30,1\nCafé,2025-01-06,1,234\n')
    rejected = load(path).rejected
    assert list(rejected.line) == [133, 134] and set(rejected.file) == {str(path)}
    assert "not a date" in rejected.reason[0] and "more cells" in rejected.reason[1]


@pytest.mark.parametrize("name", ["s.csv.gz", "s.csv.bz2", "s.csv.xz", "s.zip"])
def test_compressed_files(name, tmp_path):
    CLEAN.to_csv(tmp_path / name, index=False)
    assert_clean(load(tmp_path / name))


def test_an_archive_is_read_whole(tmp_path):
    with zipfile.ZipFile(tmp_path / "s.zip", "w") as archive:
        for name, rows in {"a.csv": CLEAN[:50], "b.csv": CLEAN[50:], "__MACOSX/a.csv": CLEAN[:1]}.items():
            archive.writestr(name, rows.to_csv(index=False))
    assert_clean(load(tmp_path / "s.zip"))


@pytest.mark.parametrize("name", ["s.zip", "s.csv.gz"])
def test_an_archive_may_expand_only_so_far(name, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FREE_BYTES", 10_000)
    CLEAN[:1].sample(50_000, replace=True).to_csv(tmp_path / name, index=False)
    with pytest.raises(InputError, match="unpacks to over 200 times"):
        load(tmp_path / name)


def test_parquet_files_and_partitioned_folders(tmp_path):
    CLEAN.assign(date=CLEAN.date.dt.date)[::-1].to_parquet(tmp_path / "s.parquet", row_group_size=50)
    CLEAN.to_parquet(tmp_path / "parts", partition_cols=["store"])
    for name in ("s.parquet", "parts"):
        assert_clean(chain := load(tmp_path / name))
        assert (chain.settings.format, chain.source, chain.blocks[0].keys.store.dtype) == ("parquet", name, object)


def test_long_integer_ids_survive_a_blank_one(tmp_path):
    shops(pd.array([2**60, 2**60 + 1, None])).to_parquet(tmp_path / "s.parquet")
    assert set(load(tmp_path / "s.parquet").blocks[0].keys.store.dropna()) == {2**60, 2**60 + 1}


def test_overlapping_files_are_counted_once(saved, tmp_path):
    saved(CLEAN[:80].to_csv(index=False), "1.csv")
    saved(CLEAN[60:][["sales", "date", "store"]].rename(columns=str.upper).to_csv(index=False), "2.csv")
    assert_clean(load(tmp_path))
    assert_clean(load(tmp_path / "*.csv"))


def test_overlapping_logs_keep_their_own_equal_lines(saved):
    log = pd.concat([shops(["a"]).assign(sales=units) for units in (1, 1, 2)]).sort_values("date")
    assert total(load([saved(log[:80].to_csv(index=False), "1.csv"), saved(log[40:].to_csv(index=False))])) == 168


def test_files_that_disagree_stop_the_run(saved):
    paths = [saved(TEXT, "1.csv"), saved(CLEAN[:1].assign(sales=1).to_csv(index=False))]
    with pytest.raises(InputError, match="--duplicates"):
        load(paths)
    assert total(load(paths, duplicates="sum")) == CLEAN.sales.sum() + 1


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "bad.csv", "is empty"),
        ("store,date,sales", "bad.csv", "no rows"),
        ("store,date,sales\na,soon,many\n", "bad.csv", "line 2"),
        (TEXT.replace("12.5", '"12.5', 1), "bad.csv", "quotation mark"),
        (np.random.default_rng(0).bytes(5000), "bad.csv", "not a text file"),
        (TEXT, "bad.parquet", "Parquet"),
        (TEXT, "bad.csv.gz", "cannot be read"),
        (TEXT, "bad.xlsx", "as a workbook"),
        ("a" * 2_000_000, "bad.csv", "a line of over"),
        (TEXT + "a" * 2_000_000, "bad.csv", "a line of over"),
        ("c," * 30_000, "bad.csv", "over 20,000 columns"),
    ],
    ids=range(11),
)
def test_a_hopeless_file_is_named(content, name, message, saved):
    with pytest.raises(InputError, match=f"(?s){name}.*{message}"):
        load(saved(content, name))


@pytest.mark.parametrize(
    "form",
    [
        *("%d.%m.%Y %H.%M", "%d-%b-%y %I.%M.%S %p", "%d/%m/%Y %Hh%M", "%Y%m%d%H%M%S", "%d%b%Y:%H:%M:%S"),
        *("Mo, %d.%m.%Y %H:%M Uhr", "%Y-%m-%d %H:%M:%S,000 CET", "%B %d, %Y at %I:%M p.m.", "%A %d.%m.%Y %H:%M"),
    ],
)
def test_spellings_of_times(form):
    evenings = DAYS + pd.Timedelta("18:30:00")
    assert load(shops(["a"], evenings.strftime(form))).timeline.dates[:42].equals(evenings)


@pytest.mark.parametrize("length", [20, 42, 360])
def test_days_without_a_year_are_not_taken_for_months(length):
    with pytest.raises(InputError, match="without its year"):
        load(shops(dates=pd.date_range("2025-01-06", periods=length).strftime("%b %d")))


@pytest.mark.parametrize("freq", ["MS", "QS"])
def test_months_with_a_short_year(freq):
    months = pd.date_range("2003-01-01", "2025-06-01", freq=freq)
    assert load(shops(dates=months.strftime("%b-%y"))).timeline.dates[: len(months)].equals(months)


@pytest.mark.parametrize("length", [14, 70])
def test_numbered_weeks_are_not_taken_for_months(length):
    weeks = pd.date_range("2024-01-01", periods=length, freq="W-MON")
    with pytest.raises(InputError, match="--date-format '%G%V'"):
        load(sales := shops(dates=weeks.strftime("%G%V")))
    assert load(sales, date_format="%G%V").timeline.dates[:length].equals(weeks)


@pytest.mark.parametrize(
    ("names", "warning"),
    [
        (["Joe's", "Joe’s"], "kept apart"),
        (["North", "NORTH"], "kept apart"),
        (["007", "7"], "kept apart"),
        (["4.00638E+12", "5"], "rounded"),
    ],
)
def test_ids_that_were_probably_changed_by_accident_are_kept_and_warned_of(names, warning):
    chain = load(shops(names))
    assert sorted(chain.keys.store) == sorted(names) and warning in chain.warnings[0]


def test_names_that_stand_only_in_the_first_row_of_their_group_are_warned_of():
    chain = load(CLEAN.assign(store=CLEAN.store.mask(CLEAN.store.duplicated())))
    assert "blank in 123 of 126 rows" in chain.warnings[0]


def test_months_made_of_whole_weeks_are_warned_of():
    weeks = shops(dates=pd.date_range("2024-01-01", periods=30, freq="W-MON"))
    assert "four weeks" in load(weeks, freq="MS").warnings[0] and not load(weeks).warnings


def test_details_as_wide_as_the_table_are_not_its_header(saved):
    path = saved("Report,Daily sales,Acme\nFrom,2025-01-06,\n\n" + TEXT + "\nShop,Days,Average\nAll,42,3\n")
    chain = load(path, id=None, time=None, target=None)
    assert chain.settings.id == ("store",) and total(chain) == CLEAN.sales.sum()


def test_text_that_is_called_a_workbook(saved):
    assert_clean(load(saved(FORMS["unicode text"], "sales.xls")))

"""Files as tills, spreadsheets and people write them."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import CLEAN, DAYS, TEXT, assert_clean, load, of, shops, total

from shelfcast.core.errors import InputError
from shelfcast.ingest.sources import files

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


def test_details_as_wide_as_the_table_are_not_its_header(saved):
    path = saved("Report,Daily sales,Acme\nFrom,2025-01-06,\n\n" + TEXT + "\nShop,Days,Average\nAll,42,3\n")
    chain = load(path, id=None, time=None, target=None)
    assert chain.settings.id == ("store",) and total(chain) == CLEAN.sales.sum()


def test_text_that_is_called_a_workbook(saved):
    assert_clean(load(saved(FORMS["unicode text"], "sales.xls")))


@pytest.mark.parametrize(("encoding", "names"), [("cp1252", ["Café", "São Paulo"]), ("gbk", ["北京店", "上海店"])])
def test_a_name_in_two_files_is_one_series_though_one_file_says_little_of_its_encoding(encoding, names, saved):
    parts = [shops(["plain"], DAYS[:7]), shops(names[:1], DAYS[7:21]), shops(names, DAYS[21:])]
    chain = load([saved(part.to_csv(index=False).encode(encoding), f"{n}.csv") for n, part in enumerate(parts)])
    assert set(chain.keys.store) == {"plain", *names} and "--encoding" in chain.warnings[0]


def test_files_with_no_name_in_common_keep_their_own_encodings(saved):
    cities = {"cp1251": ["Москва", "Казань"], "cp1250": ["Łódź", "Poznań"]}
    files = [saved(shops(names).to_csv(index=False).encode(page), f"{page}.csv") for page, names in cities.items()]
    assert set(load(files).keys.store) == {*cities["cp1251"], *cities["cp1250"]}

"""Input that outgrows memory gives the blocks that it would give within it. The limits are set low here."""

import gzip

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import AHEAD, DAYS, load, shops, total

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.panel import Panel
from shelfcast.ingest import read
from shelfcast.ingest.assemble import partitions
from shelfcast.ingest.sources import chunks, delimited
from shelfcast.ingest.sources.crew import Crew, InTurn
from shelfcast.ingest.sources.opening import open_input
from shelfcast.ingest.sources.scan import Scan
from shelfcast.ingest.validate import profile

NAMES = [f"s{number}" for number in range(30)]
RANDOM = np.random.default_rng(0)


@pytest.fixture
def shrink(monkeypatch):
    def limits():
        monkeypatch.setattr(chunks, "CHUNK_ROWS", 400)
        monkeypatch.setattr(chunks, "HELD_ROWS", 1000)
        monkeypatch.setattr(partitions, "HELD_CELLS", 900)
        monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 9000)
        monkeypatch.setattr(delimited, "PIECE_BYTES", 7000)
        monkeypatch.setattr(profile, "MOST_STAMPS", 500)

    return limits


def assert_same(streamed, held):
    assert streamed.timeline.dates.equals(held.timeline.dates) and streamed.timeline.partial == held.timeline.partial
    assert streamed.keys.equals(held.keys) and streamed.rejected.equals(held.rejected)
    assert [text.split(", such as")[0] for text in streamed.warnings] == [
        t.split(", such as")[0] for t in held.warnings
    ]
    one, other = Panel.stack(streamed.blocks), Panel.stack(held.blocks)
    for name in ("hashes", "sales", "blank", "closed"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))
    np.testing.assert_equal(one.drivers, other.drivers)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_totals_sorted_by_date_with_copies_bad_rows_and_joins(suffix, shrink, tmp_path):
    sales = shops(NAMES).assign(note='a "note",\nin two lines', sales=lambda rows: rows.sales / 7)
    sales = pd.concat([sales, sales[:9], shops(["typo"], pd.to_datetime(["2205-01-01"]))]).sort_values("date")
    getattr(sales, f"to_{suffix}")(path := tmp_path / f"s.{suffix}", index=False)
    stores = pd.DataFrame({"store": NAMES, "region": list("NES") * 10})
    weather = shops(list("NES"), DAYS.append(AHEAD)).set_axis(["region", "date", "warmth"], axis=1)
    plan = shops(NAMES, DAYS.append(AHEAD)).assign(open=lambda rows: rows.pop("sales") % 9 > 0)
    options = {"join": [weather, stores, plan], "attributes": "region", "known": "warmth", "open": "open"}
    held = load(path, **options)
    shrink()
    streamed = load(path, **options)
    assert streamed.large and len(streamed.blocks) > 2 and len(held.rejected) == 1
    assert_same(streamed, held)


@pytest.mark.parametrize("freq", [None, "W-SUN"])
def test_overlapping_logs_with_more_rows_than_fit(freq, shrink, tmp_path):
    moments = DAYS[0] + pd.to_timedelta(np.sort(RANDOM.integers(0, 10 * 86400, 3000)), "s")
    log = pd.DataFrame({"store": RANDOM.choice(["a", "b"], 3000), "date": moments, "sales": RANDOM.random(3000)})
    for name, part in {"1.csv": log[:2000], "2.csv": log[1200:]}.items():
        part.to_csv(tmp_path / name, index=False, date_format="%d/%m/%Y %H:%M:%S")
    held = load(tmp_path, freq=freq)
    shrink()
    assert_same(load(tmp_path, freq=freq), held)
    assert np.nansum(held.blocks[0].sales) == pytest.approx(log.sales.sum())


def test_one_format_holds_for_parts_that_alone_would_be_read_otherwise(shrink):
    sales = shops(NAMES * 1, DAYS[26:]).sort_values("date").assign(sales=["1.234"] * 440 + ["0,5"] * 40)
    sales = pd.concat([sales.assign(store=sales.store + mark) for mark in "abc"]).sort_values("date", kind="stable")
    shrink()
    chain = load(sales.assign(date=sales.date.dt.strftime("%d/%m/%Y")))
    assert chain.timeline.label(0) == "2025-02-01" and chain.blocks[0].sales[0, 0] == 1234


def test_an_attribute_that_changes_in_a_later_part_is_found(shrink):
    shrink()
    with pytest.raises(InputError, match="must be constant"):
        load(shops(NAMES).sort_values("date").assign(region=["N"] * 1259 + ["S"]), attributes="region")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("note", ["", '""', '12" pizza', '"two\nlines"', '"ends in a comma,"', '"a ""b""\n""c"",\nd"'])
def test_a_file_that_is_cut_into_ranges_keeps_its_rows_and_lines(note, ending, shrink, saved):
    rows = [f"{store},{date.date()},{sales},{note}" for store, date, sales in shops(NAMES).to_numpy()]
    rows[900:900] = ["", "s1,never,4,", "s1,2025-01-07,1,a,b"]
    path = saved("\n".join(["Report", "store,date,sales,note", *rows]).replace("\n", ending))
    held = load(path)
    shrink()
    assert_same(load(path), held)
    assert list(held.rejected.line) == [904 + 900 * note.count("\n"), 905 + 900 * note.count("\n")]


def test_a_batch_that_ends_within_a_note_after_an_inch_sign(saved, monkeypatch):
    rows = [f'{store},12" pizza,{date.date()},{sales},"two\nlines"' for store, date, sales in shops(NAMES).to_numpy()]
    plain = [row.replace("\n", " ") for row in rows]
    # Only a note on a batch's last line leaves the batch as many rows as lines.
    last = "\n".join(plain)[:9000].count("\n")
    plain[last] = rows[last].replace("two", "two" * 20)
    path = saved("\n".join(["store,item,date,sales,note", *plain]))
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 9000)
    assert load(path).rejected.empty


@pytest.mark.parametrize(
    ("row", "message"), [(b"Caf\xe9,2025-01-07,1", "is not utf-8 text"), (b"a" * 30_000, "over 20,000 characters")]
)
def test_a_late_line_that_cannot_be_read_is_named(row, message, shrink, saved, monkeypatch):
    lines = shops(NAMES).to_csv(index=False).encode().splitlines()
    path = saved(b"\n".join([*lines[:1100], row, *lines[1100:]]))
    monkeypatch.setattr(delimited, "MAX_LINE", 20_000)
    for limit in (lambda: None, shrink):
        limit()
        with pytest.raises(InputError, match=rf"{message} \(line 1101\)"):
            load(path, encoding="utf-8")


def test_row_groups_and_dask_partitions_keep_their_lines(shrink, tmp_path):
    import dask.dataframe as dd

    sales = shops(NAMES).astype(str)
    sales.loc[1100, "sales"] = "many"
    sales.to_parquet(path := tmp_path / "s.parquet", row_group_size=150)
    shrink()
    for given in (path, dd.from_pandas(sales, npartitions=5)):
        chain = load(given)
        assert list(chain.rejected.line) == [1102] and total(chain) == 1260 * 1261 / 2 - 1101


def test_faults_and_counts_add_up_over_the_pieces(shrink, saved):
    sales = shops(NAMES).astype(str).assign(kind=["sale"] * 1259 + ["void"])
    shrink()
    assert total(load(saved(sales.to_csv(index=False)), where="kind!=void")) == 1259 * 1260 / 2
    sales.loc[::90, "sales"] = "many"
    with pytest.raises(InputError, match="cannot be understood"):
        load(saved(sales.to_csv(index=False)))


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%S.%f+02:00", "%d/%m/%Y %I:%M:%S %p"])
def test_a_long_log_with_a_late_row_that_is_written_otherwise(form, saved):
    moments = DAYS[0] + pd.to_timedelta(np.sort(RANDOM.integers(0, 10 * 86400, 6000)), "s")
    log = pd.DataFrame({"receipt": range(6000), "store": "a", "date": moments.strftime(form), "sales": "2"})
    log.loc[5000, "date"] = log.date[5000][:14] + "61" + log.date[5000][16:]
    log.loc[5500, "sales"] = "2,5,"
    chain = load(saved(pd.concat([log, log[-1:]]).to_csv(index=False)))
    assert list(chain.rejected.line) == [5002, 5502] and "Counted 1 row" in chain.warnings[-1]
    by_day = pd.Series(2, moments.normalize()[np.r_[:5000, 5001:5500, 5501:6000, 5999]]).groupby(level=0).sum()
    np.testing.assert_array_equal(chain.blocks[0].sales[0], by_day)


def test_text_that_outgrows_memory_is_parsed_once(shrink, tmp_path, monkeypatch):
    shops(NAMES).to_csv(path := tmp_path / "s.csv", index=False)
    held, ranges, batches = load(path), [], delimited.DelimitedFile.batches
    monkeypatch.setattr(
        delimited.DelimitedFile, "batches", lambda file, columns: ranges.append(file.range) or batches(file, columns)
    )
    shrink()
    assert_same(load(path), held)
    starts = [one.lines_before for one in ranges if one]
    assert len(starts) == len(set(starts)) > 2


def test_a_task_that_is_tried_again_still_counts_for_the_steps(shrink, saved):
    class Twice(InTurn):
        def map_and_add(self, *arguments):
            super().map_and_add(*arguments)
            return super().map_and_add(*arguments)

    path = saved(shops(NAMES).assign(UoM=["kg"] * 42 + ["pcs"] * 1218).to_csv(index=False))
    held = load(path)
    shrink()
    assert "kg, pcs" in held.warnings[0]
    assert_same(read(path, held.settings, Crew(threads=Twice())), held)


def test_kept_text_is_parsed_again_if_a_file_is_lost_and_removed_at_the_end(shrink, saved, tmp_path):
    path = saved(gzip.compress(shops(NAMES).assign(note=RANDOM.random(1260)).to_csv(index=False).encode()), "s.csv.gz")
    shrink()
    (folder := tmp_path / "rows").mkdir()
    scan = Scan(open_input(path, "sales", Settings(horizon=1), []), ["store", "sales"], folder=folder)
    assert sum(map(len, scan)) == 1260
    next(folder.glob("*-0-1")).unlink()
    assert sum(map(len, scan)) == 1260
    scan.release()
    assert not list(folder.iterdir())


@pytest.mark.parametrize("form", ["wide", "compressed", "blanks", "mixed"])
def test_several_files_of_any_form_are_read_alike_when_they_outgrow_memory(form, shrink, tmp_path):
    sales = shops([f"s{number}" for number in range(1100)], DAYS[:6]).astype(str)
    if form == "blanks":
        sales.loc[::7, "sales"] = sales.loc[:5, "store"] = ""
    for number, part in enumerate([sales[:3000], sales[3000:6000], sales[6000:]]):
        if form == "wide":
            part.pivot(index="store", columns="date", values="sales").to_csv(tmp_path / f"{number}.csv")
        elif form == "mixed" and number:
            part.astype({"sales": [str, float][number - 1]}).to_parquet(tmp_path / f"{number}.parquet", index=False)
        else:
            part.to_csv(tmp_path / f"{number}.csv{'.gz' * (form == 'compressed')}", index=False)
    held = load(tmp_path)
    shrink()
    assert_same(load(tmp_path), held)

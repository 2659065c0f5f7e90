"""A seeded synthetic daily chain, for trying shelfcast and for measuring it at any size."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from shelfcast.core.errors import InputError
from shelfcast.core.timeline import YEAR_DAYS

MAX_SERIES = 10**9
MAX_PERIODS = 50_000
LAST_DAY = np.datetime64("2025-06-29")

_GROUPS = 12
_CHUNK_CELLS = 2_000_000
_NAME = pa.dictionary(pa.int32(), pa.string())
_SCHEMA = pa.schema({"store": _NAME, "item": _NAME, "date": pa.date32(), "sales": pa.int32(), "promo": pa.int8()})


class _Shops:
    """What the stores and the groups of items have in common. Series are numbered item by item."""

    def __init__(self, series: int, periods: int, seed: int) -> None:
        if not (1 <= series <= MAX_SERIES and 1 <= periods <= MAX_PERIODS and 0 <= seed < 2**32):
            raise InputError(
                f"--series takes 1 to {MAX_SERIES:,}, --periods 1 to {MAX_PERIODS:,}, and --seed 0 to {2**32 - 1:,}."
            )
        self.series, self.seed = series, seed
        self.dates = LAST_DAY + np.arange(1 - periods, 1)
        self.stores = math.ceil(math.sqrt(series) / 4)
        random = np.random.default_rng(seed)
        self.size = random.lognormal(0, 0.4, self.stores)
        self.lift = random.uniform(0.3, 1.2, _GROUPS)

        day = self.dates.astype(int)
        week = np.array([0.85, 0.85, 0.9, 0.95, 1.1, 1.35, 1.0]) ** random.uniform(0.3, 1.8, (_GROUPS, 1))
        week *= random.lognormal(0, 0.04, week.shape)
        peak = random.random((_GROUPS, 1))
        swing = random.uniform(0.05, 0.4, (_GROUPS, 1))
        # Day 0, the first of January 1970, was a Thursday.
        self.shape = week[:, (day + 3) % 7] * np.exp(swing * np.cos(2 * np.pi * (day / YEAR_DAYS - peak)))

        # Every third store is down once, but never on the last day: so every series has a row.
        self.down_from = np.where(np.arange(self.stores) % 3 == 1, random.integers(0, periods, self.stores), periods)
        self.down_to = np.minimum(self.down_from + random.integers(2, 11, self.stores), periods - 1)

    def _chance(self, purpose: int, item: np.ndarray, week: np.ndarray | int = 0) -> np.ndarray:
        """Uniform numbers that depend on the seed, the item and the week alone, whatever the chunk or the horizon."""
        salt = np.random.SeedSequence([self.seed, purpose]).generate_state(1, np.uint64)
        keys = (item * 2**20 + week + 2**19).astype(np.uint64) ^ salt
        return pd.util.hash_array(keys.ravel()).reshape(keys.shape) / 2**64

    def promotions(self, item: np.ndarray, dates: np.ndarray) -> np.ndarray:
        """(series, days) bool: an item is on offer in every store at once, from Monday to Sunday."""
        weeks, week = np.unique((dates.astype(int) + 3) // 7, return_inverse=True)
        return (self._chance(0, item[:, None], weeks) < 0.08)[:, week]

    def names(self, numbers: np.ndarray, repeats: np.ndarray | int) -> list[pa.Array]:
        """The store and item columns for consecutive series."""
        columns = []
        items = -(-self.series // self.stores)
        for letter, ids, count in ("S", numbers % self.stores, self.stores), ("I", numbers // self.stores, items):
            found, codes = np.unique(ids, return_inverse=True)
            names = [f"{letter}{number + 1:0{len(str(count))}}" for number in found]
            columns.append(pa.DictionaryArray.from_arrays(codes.astype(np.int32).repeat(repeats), names))
        return columns

    def chunks(self) -> Iterator[pa.Table]:
        step = max(1, _CHUNK_CELLS // len(self.dates))
        return (self._sell(np.arange(first, min(first + step, self.series))) for first in range(0, self.series, step))

    def _sell(self, numbers: np.ndarray) -> pa.Table:
        random = np.random.default_rng([self.seed, int(numbers[0]), 1])
        item, store = np.divmod(numbers, self.stores)
        count = len(numbers)
        periods = len(self.dates)
        day = np.arange(periods)

        # A quarter of the items sell less than one a day.
        popularity = self._chance(1, item)
        usual = np.where(popularity < 0.25, 0.05 * 16 ** (4 * popularity), 2 * 50 ** ((popularity - 0.25) / 0.75))
        level = usual * self.size[store] * random.lognormal(0, 0.25, count)
        # A walk by weeks, slower over decades so that no level runs away.
        steps = random.normal(0, min(0.025, 1 / math.sqrt(periods)), (count, periods // 7 + 1))
        demand = (level[:, None] * np.exp(steps.cumsum(axis=1)))[:, day // 7] * self.shape[item % _GROUPS]
        promo = self.promotions(item, self.dates)
        demand *= 1 + promo * self.lift[item % _GROUPS, None]
        demand *= random.uniform(0.85, 1.15, demand.shape)

        launch = np.where((random.random(count) < 0.1) & (numbers > 0), random.random(count) * 0.9 * periods // 1, 0)
        down = (day >= self.down_from[store, None]) & (day < self.down_to[store, None])
        listed = (day >= launch[:, None]) & ~down
        dates = np.broadcast_to(self.dates, listed.shape)[listed]
        sales = random.poisson(demand[listed]).astype(np.int32)
        columns = [*self.names(numbers, listed.sum(axis=1)), dates, sales, promo[listed].astype(np.int8)]
        return pa.table(columns, schema=_SCHEMA)


def simulate(path: Path, series: int, periods: int, seed: int) -> None:
    """Write `series` pairs of store and item over `periods` days, a chunk at a time. The file appears whole."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"--out must end in .parquet or .csv, and {path} does not.")
    shops = _Shops(series, periods, seed)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with _writer(draft, suffix) as writer:
                for chunk in shops.chunks():
                    writer.write_table(chunk)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror or error}): choose another --out.") from None


def _writer(path: Path, suffix: str) -> pq.ParquetWriter | pyarrow.csv.CSVWriter:
    if suffix == ".parquet":
        # Without Arrow's own schema, other programs read the names as text and not as categories.
        return pq.ParquetWriter(path, _SCHEMA, store_schema=False)
    return pyarrow.csv.CSVWriter(path, _SCHEMA)


def promotion_plan(series: int, periods: int, seed: int, horizon: int) -> pd.DataFrame:
    """`store`, `item`, `date` and `promo` for the days that follow the chain of the same arguments."""
    shops = _Shops(series, periods, seed)
    numbers = np.arange(series)
    dates = LAST_DAY + np.arange(1, horizon + 1)
    store, item = (column.dictionary_decode().to_pandas() for column in shops.names(numbers, horizon))
    promo = shops.promotions(numbers // shops.stores, dates).ravel().astype(np.int8)
    return pd.DataFrame({"store": store, "item": item, "date": np.tile(dates, series).astype("M8[ns]"), "promo": promo})


def stock_on_hand(series: int, periods: int, seed: int) -> pd.DataFrame:
    """`store`, `item` and `on_hand` for the chain of the same arguments: what each sold in its last three days."""
    chunks = _Shops(series, periods, seed).chunks()
    sales = pa.concat_tables(chunk.filter(chunk["date"].to_numpy() > LAST_DAY - 3) for chunk in chunks).to_pandas()
    return sales.groupby(["store", "item"], observed=True).sales.sum().reset_index(name="on_hand")

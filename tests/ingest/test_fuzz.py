"""Whatever is done to a file, reading it ends in a result or an `InputError`."""

import gzip
import io
import os

import numpy as np
import pandas as pd
import pytest
from ingest.inputs import DAYS, load, shops

from shelfcast.core.errors import InputError

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 25))
PIECES = [
    b"",
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"-",
    b"9",
    b"/",
    b" 25:61",
    b"e999",
    b".",
    b"Total",
    b"Z",
]
OPTIONS = [
    *({}, {}, {"id": None}, {"time": None, "target": None}, {"freq": "W"}, {"freq": "h"}, {"past": "price"}),
    *({"attributes": "price"}, {"as_of": "2025-01-09"}, {"target": None, "count": True}, {"open": "price"}),
]
TOTALS = shops(["a", "é"], DAYS[:12]).assign(price=1.5)
LOG = TOTALS.assign(date=TOTALS.date + pd.to_timedelta(TOTALS.sales * 37, "min")).sample(
    40, replace=True, random_state=0
)


def saved(frame, writer):
    getattr(frame, writer)(content := io.BytesIO(), index=False)
    return content.getvalue()


SAMPLES = {
    "totals.csv": saved(TOTALS, "to_csv"),
    "log.csv": LOG.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M+01:00").encode("cp1252"),
    "wide.csv": TOTALS.pivot(index="store", columns="date", values="sales").to_csv().encode(),
    "totals.csv.gz": gzip.compress(saved(TOTALS, "to_csv"), mtime=0),
    "totals.parquet": saved(TOTALS, "to_parquet"),
    "totals.xlsx": saved(TOTALS, "to_excel"),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_ends_in_a_result_or_a_message(name, tmp_path):
    for seed in range(ROUNDS):
        random, content = np.random.default_rng(seed), bytearray(SAMPLES[name])
        if name.endswith(".csv") and random.random() < 0.4:
            del content[random.integers(10, 200) :]
        for place in random.integers(0, len(content), random.integers(1, 6)):
            piece = PIECES[random.integers(len(PIECES))]
            content[place : place + (random.integers(3) if name.endswith(".csv") else len(piece))] = piece
        (tmp_path / name).write_bytes(content)
        try:
            chain = load(tmp_path / name, **OPTIONS[random.integers(len(OPTIONS))])
        except InputError as error:
            assert name in str(error) or "--" in str(error), seed
        else:
            assert sum(map(len, chain.blocks)) == len(chain.keys) > 0, seed
            assert not any(np.isinf(block.sales).any() for block in chain.blocks), seed

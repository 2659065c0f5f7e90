"""Reading a simulated chain from PostgreSQL, over reading the same rows from CSV, and the memory that each takes.

    python benchmarks/database.py [--rows 10000000] [--repeats 3]

It starts a server of its own on loopback, as the tests do, and measures at a quarter of the rows and at all of them.
Each reading is a fresh process, which goes from the input to validated blocks as `forecast` does.
"""

import argparse
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import psutil
import psycopg

from shelfcast.config.settings import Settings
from shelfcast.ingest.sources.opening import SALES, open_input
from shelfcast.workflows.start import started
from shelfcast.workflows.synthetic import simulate

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from postgres import postgresql, url_of

DAYS = 730
ROWS_PER_SERIES = 696
"""About: a day with no sale has no row."""
SETTINGS = Settings.of({"id": "store,item", "time": "date", "target": "sales", "past": "promo", "horizon": 28})


@contextmanager
def watched():
    """Gives the process' resident megabytes, as they are sampled."""
    process, done, samples = psutil.Process(), threading.Event(), []

    def sample():
        while not samples or not done.wait(0.01):
            samples.append(process.memory_info().rss / 2**20)

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def read(source):
    begun = time.perf_counter()
    with watched() as memory, started(source, SETTINGS, None) as start:
        return {"rows": start.chain.rows, "seconds": time.perf_counter() - begun, "peak MB": max(memory)}


def stream(source):
    """Only the part that a database adds. The reader's own memory grows until it stops holding rows, as for a file."""
    with watched() as memory:
        open_input(source, SALES, SETTINGS, [])
    return max(memory)


def afresh(function, source):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, source).result()


def fill(url, file):
    with psycopg.connect(url, autocommit=True) as connection, file.open("rb") as lines:
        connection.execute("drop table if exists sales")
        connection.execute("create table sales (store text, item text, date date, sales integer, promo smallint)")
        with connection.cursor().copy("copy sales from stdin (format csv, header)") as copy:
            while block := lines.read(2**20):
                copy.write(block)
        connection.execute("vacuum analyze sales")
        connection.execute("checkpoint")


def measure(url, file, rows, repeats):
    simulate(file, max(rows // ROWS_PER_SERIES, 1), DAYS, 0)
    fill(url, file)
    sources = {"CSV": str(file), "PostgreSQL": f"{url}#sales"}
    runs = pd.DataFrame({"from": name} | afresh(read, one) for _ in range(repeats) for name, one in sources.items())
    assert runs.rows.nunique() == 1
    table = runs.groupby(["rows", "from"]).median()
    table["over CSV"] = table.seconds / table.seconds.iloc[0]
    table["peak MB while streaming"] = [None, round(afresh(stream, sources["PostgreSQL"]))]
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the median counts")
    arguments = parser.parse_args()
    with postgresql() as port, tempfile.TemporaryDirectory() as folder:
        sizes = arguments.rows // 4, arguments.rows
        tables = [measure(url_of(port), Path(folder) / "sales.csv", rows, arguments.repeats) for rows in sizes]
    print(pd.concat(tables).round(2).to_string(na_rep=""))


if __name__ == "__main__":
    main()

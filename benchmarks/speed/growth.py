"""How the time grows with the job and falls with workers, and what a small job costs from a cold start."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from forecasters import BARE, ours
from sample import Sample, timed

_SMALL_JOBS = {
    "shelfcast default": "import shelfcast; shelfcast.forecast(sales, horizon={horizon})",
    "statsforecast AutoETS": "from statsforecast import StatsForecast, models; "
    "StatsForecast([models.AutoETS({season})], {freq!r}).forecast({horizon}, sales)",
}


def _fitting(sample):
    """CPU milliseconds per series of each model alone."""
    history = sample.history()
    runs = {name: partial(ours, models=[name.lower()], **BARE) for name in ("ETS", "SARIMA")}
    return {name: 1000 * timed(run, sample, history)[2] / len(sample) for name, run in runs.items()}


def by_series(sample):
    counts = sorted({max(len(sample) // share, 1) for share in (100, 10, 3, 1)})
    seconds = {count: timed(ours, sample.first(count), sample.first(count).history())[2] for count in counts}
    return pd.Series(seconds).rename_axis("series").to_frame("CPU seconds")


def by_history(horizon):
    rows = {periods: _fitting(Sample.simulated(2000, periods, horizon)) for periods in (180, 365, 730, 1460)}
    return pd.DataFrame(rows).T.rename_axis("periods")


def by_season(horizon):
    """The same 730 periods of drift and noise, under patterns of each length."""
    sample, rng, rows = Sample.simulated(1, 730, horizon), np.random.default_rng(0), {}
    periods = len(sample.dates)
    levels = 100 + rng.normal(0, 1, (2000, periods)).cumsum(axis=1) + rng.normal(0, 8, (2000, periods))
    for season in (7, 24, 52):
        values = levels * rng.uniform(0.6, 1.4, (2000, season))[:, np.arange(periods) % season]
        rows[season] = _fitting(replace(sample, values=values, season=season))
    return pd.DataFrame(rows).T.rename_axis("season")


def by_workers(sample, cores):
    """On threads, and on a local cluster with a process for each worker. A cluster's start stays off the clock."""
    from distributed import Client

    history, rows = sample.history(), {}
    for workers in sorted({*(2**power for power in range(cores.bit_length())), cores}):
        seconds = {"threads": timed(ours, sample, history, workers)[1]}
        with Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as dask:
            few = sample.first(50)
            dask.run(exec, "import shelfcast.api")
            ours(few, few.history())
            seconds["processes"] = timed(ours, sample, history, workers)[1]
        rows[workers] = {name: len(sample) / wall for name, wall in seconds.items()}
    return pd.DataFrame(rows).T.rename_axis("workers")


def small_job(horizon):
    """50 series of a year, each in a fresh process with its imports: the best wall time of three."""
    sample, seconds = Sample.simulated(50, 365, horizon), {}
    with tempfile.TemporaryDirectory() as folder:
        sample.history().to_parquet(Path(folder) / "sales.parquet")
        for name, code in _SMALL_JOBS.items():
            script = "import pandas; sales = pandas.read_parquet('sales.parquet'); " + code.format(**vars(sample))
            run = partial(subprocess.run, [sys.executable, "-c", script], cwd=folder, check=True)
            seconds[name] = min(timed(run)[1] for _ in range(3))
    return pd.Series(seconds).rename_axis("forecaster").to_frame("wall seconds")

"""Where a run's time goes, and how near the kernels come to what the core can do."""

import tempfile

import numba
import numpy as np
import pandas as pd
from sample import timed

import shelfcast
from shelfcast.config.settings import Settings
from shelfcast.ingest import read
from shelfcast.pipeline.clean.cleaned import clean
from shelfcast.pipeline.clean.gaps import find_gaps
from shelfcast.pipeline.clean.outliers import find_outliers
from shelfcast.pipeline.effects.estimate import estimate_effects
from shelfcast.pipeline.forecaster import fit, predict
from shelfcast.pipeline.models.interface import History
from shelfcast.pipeline.models.kernels import ets, sarima
from shelfcast.pipeline.models.kernels.batches import batch
from shelfcast.pipeline.models.kernels.lanes import LANES, full, load, store
from shelfcast.pipeline.priors import GroupTotals
from shelfcast.pipeline.residual.recent import RecentSales
from shelfcast.workflows.start import make_job
from shelfcast.workflows.training import learning_tasks

# Additions and multiplications in one step of each recursion, as its source has them. ETS has an additive season.
FLOPS = {"ETS": 11, "SARIMA": 17}


def stages(sample):
    """Series per CPU second of each stage, for one block at the final origin."""
    sample = sample.first(1000)
    chain = read(sample.history(), Settings.of({"horizon": sample.horizon, "season": sample.season}))
    block = chain.blocks[0]
    job, _ = make_job(chain)
    totals = GroupTotals.of(block, GroupTotals.groups(block.keys, job.settings), job.timeline)
    end, seconds = job.timeline.end, {}
    model = learning_tasks([block], [block.first_records], job, totals, [end])[0].compute(scheduler="sync")

    def stage(name, function, *arguments):
        result, _, seconds[name] = timed(function, *arguments)
        return result

    gaps = stage("gaps", find_gaps, block, model.priors.sites, job)
    effects = stage("effects", estimate_effects, block, gaps, model.priors.effects, job)
    outliers = stage("outliers", find_outliers, gaps, effects, job)
    cleaned = stage("filling", clean, gaps, effects, outliers, job)
    for name, one in job.models.items():
        stage(name.upper(), one.fit, History.of(cleaned.adjusted, job.timeline.season, gaps.traits.intermittent))
    fitted = fit(block, model, job)
    stage("recent sales", RecentSales.of, cleaned, effects, job)
    stage("predict, with the forest", predict, fitted.state, fitted.future, model, job)
    return (len(block) / pd.Series(seconds)).rename_axis("stage").to_frame("series/s")


def passes(sample):
    """Wall seconds of a default run on all cores, from a Parquet file to a folder."""
    with tempfile.TemporaryDirectory() as folder:
        sample.history().to_parquet(f"{folder}/sales.parquet")
        options = {"horizon": sample.horizon, "season": sample.season, "out": f"{folder}/run"}
        seconds = shelfcast.forecast(f"{folder}/sales.parquet", **options).info["seconds"]
    seconds = pd.Series(seconds | ({"read your input": sample.reading} if sample.reading else {}))
    return seconds.rename_axis("pass").to_frame("wall seconds")


@numba.njit
def _multiply_and_add(x, chains, steps):
    """Eight independent chains keep two units with a latency of four full. With AVX2, only six fit the registers."""
    a, b, c, d, e, f, half = load(x, 0), load(x, 1), load(x, 2), load(x, 3), load(x, 4), load(x, 5), full(0.5)
    g, h = load(x, 6), load(x, 7)
    for _ in range(steps if chains == 6 else 0):
        a, b, c = a * half + half, b * half + half, c * half + half
        d, e, f = d * half + half, e * half + half, f * half + half
    for _ in range(steps if chains == 8 else 0):
        a, b, c, d = a * half + half, b * half + half, c * half + half, d * half + half
        e, f, g, h = e * half + half, f * half + half, g * half + half, h * half + half
    store(x, 0, a + b + c + d + e + f + g + h)


@numba.njit
def _repeat(start, recursion, x, y, seed, state, out, passes):
    for _ in range(passes):
        start(x, seed, state)
        recursion(x, y, state, 0, out, np.False_)


def arithmetic():
    """Float32 operations per second of the recursions, beside a loop of nothing but multiply-adds."""

    def rate(function, *arguments, count, flops):
        function(*arguments, 1)
        return count * flops * LANES / timed(function, *arguments, count)[2] / 1e9

    y, chains = batch(730), batch(8)
    y[:] = np.random.default_rng(0).random(y.shape)
    rates = {"peak": max(rate(_multiply_and_add, chains, n, count=100_000_000, flops=2 * n) for n in (6, 8))}
    for name, family, parameters, seed in (("ETS", ets, 6, 7), ("SARIMA", sarima, 10, 8)):
        x, state = batch(parameters + 1), batch(family.HEAD + 7 * family.PER_PHASE)
        x[:parameters] = 0.1
        arguments = family.start, family.recursion, x, y, batch(seed), state, batch(len(y))
        rates[name] = rate(_repeat, *arguments, count=100_000, flops=FLOPS[name] * len(y))
    table = pd.Series(rates).rename_axis("loop").to_frame("GFLOP/s")
    return table.assign(**{"percent of peak": 100 * table["GFLOP/s"] / rates["peak"]})

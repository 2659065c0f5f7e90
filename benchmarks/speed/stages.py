"""Where a run's time goes, and how near the kernels come to what the core can do."""

import numba
import numpy as np
import pandas as pd
from sample import timed

from shelfcast import models
from shelfcast.correct.lesson import Trial
from shelfcast.drivers.calendar import Calendar
from shelfcast.models.interface import History
from shelfcast.models.kernels import ets, sarima
from shelfcast.models.kernels.lanes import LANES, full, load, store
from shelfcast.origin import Census, Job, Outlook
from shelfcast.read import read
from shelfcast.run.pilot import pilot_tasks
from shelfcast.settings import Settings

# Additions and multiplications in one step of each recursion, as its source has them. ETS has an additive season.
FLOPS = {"ETS": 13, "SARIMA": 21}


def stages(sample):
    """Series per CPU second of each stage, for one block at the final origin."""
    sample = sample.first(1000)
    chain, _, reading = timed(read, sample.history(), Settings.of({"horizon": sample.horizon, "season": sample.season}))
    block, settings, timeline = chain.blocks[0], chain.settings, chain.timeline
    calendar = Calendar.of(settings, timeline, block.keys, chain.events)
    job = Job(settings, timeline, calendar, models.resolve(settings, timeline.season))
    plan = pilot_tasks([block], [block.first_records], job, Census.of(block, job), [timeline.end])[0].compute(
        scheduler="sync"
    )
    outlook, seconds = Outlook(block, job, plan.origin), {"reading": reading * len(block) / len(sample)}
    for stage, part in {"gaps": "gaps", "effects": "effects", "outliers": "changes", "filling": "plain"}.items():
        seconds[stage] = timed(getattr, outlook, part)[2]
    for model in job.models:
        history = History.of(outlook.plain, timeline.season, outlook.gaps.slow)
        seconds[model.name.upper()] = timed(lambda m=model, h=history: m.fit(h).predict(sample.horizon))[2]
    _ = outlook.forecast
    trial, _, seconds["features"] = timed(Trial.of, outlook)
    seconds["forest"] = timed(plan.lesson.apply, trial)[2]
    return (len(block) / pd.Series(seconds)).rename_axis("stage").to_frame("series/s")


@numba.njit
def _multiply_and_add(x, steps):
    """Six independent chains keep the arithmetic units full and stay in the registers."""
    a, b, c, d, e, f, half = load(x, 0), load(x, 1), load(x, 2), load(x, 3), load(x, 4), load(x, 5), full(0.5)
    for _ in range(steps):
        a, b, c = a * half + half, b * half + half, c * half + half
        d, e, f = d * half + half, e * half + half, f * half + half
    store(x, 0, a + b + c + d + e + f)


@numba.njit
def _repeat(recursion, x, y, seed, scratch, out, passes):
    for _ in range(passes):
        store(scratch, 0, recursion(x, y, seed, scratch, out, np.False_))


def arithmetic():
    """Float32 operations per second of the recursions, beside a loop of nothing but multiply-adds."""

    def batch(rows, value):
        return np.full((rows, LANES), value, np.float32)

    def rate(function, *arguments, count, flops):
        function(*arguments, 1)
        return count * flops * LANES / timed(function, *arguments, count)[2] / 1e9

    y = np.random.default_rng(0).random((730, LANES), np.float32)
    rates = {"peak": rate(_multiply_and_add, y[:6].copy(), count=100_000_000, flops=12)}
    for name, family, parameters in (("ETS", ets, 6), ("SARIMA", sarima, 10)):
        x = np.vstack([batch(parameters, 0.1), batch(1, 0)])
        arguments = family._recursion, x, y, batch(8, 0), batch(24, 0), batch(len(y), 0)
        rates[name] = rate(_repeat, *arguments, count=100_000, flops=FLOPS[name] * len(y))
    table = pd.Series(rates).rename_axis("loop").to_frame("GFLOP/s")
    return table.assign(**{"percent of peak": 100 * table["GFLOP/s"] / rates["peak"]})

"""The three passes of a run: read, fit and finish. They exchange only sums and what the pilot learned."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from shelfcast import models
from shelfcast.clean.sites import add_counts, count_selling
from shelfcast.drivers.calendar import Calendar
from shelfcast.evaluate.reconcile import Total
from shelfcast.evaluate.windows import backtest_origins
from shelfcast.origin import Job
from shelfcast.read import read
from shelfcast.run.finish import finish_block
from shelfcast.run.fit import BlockFit, fit_block
from shelfcast.run.importance import driver_warnings, importance
from shelfcast.run.pilot import Plan, pilot_tasks
from shelfcast.run.record import describe
from shelfcast.run.result import Result
from shelfcast.run.scheduler import Scheduler, datum, task
from shelfcast.run.tables import Tables
from shelfcast.settings import Settings


def _totals(fits: Sequence[BlockFit], plans: Sequence[Plan], job: Job, scheduler: Scheduler) -> list[dict[str, Total]]:
    """By origin and level."""
    tasks = {
        (place, level): task(
            Total.of,
            datum([fit.projections[place].sums[level] for fit in fits]),
            datum(job),
            plan.level_weights.get(level, 0),
        )
        for place, plan in enumerate(plans)
        for level in fits[0].projections[place].sums
    }
    totals: list[dict[str, Total]] = [{} for _ in plans]
    for (place, level), total in zip(tasks, scheduler.run("finish", list(tasks.values())), strict=True):
        totals[place][level] = total
    return totals


def forecast(sales: Any, **options: Any) -> Result:
    """Forecast every series of a chain, with a backtest.

    `sales` is a pandas or Dask DataFrame, an xarray DataArray, or the path of CSV or Parquet files. The options are
    those of `shelfcast forecast --help`, with underscores and with lists for lists:

        result = shelfcast.forecast(sales, horizon=28, id=["store", "item"], time="date", target="sales")

    An active `distributed.Client` is used. Bad input or options raise `shelfcast.InputError`.
    """
    settings = Settings.of(options)
    models.resolve(settings.models, season=1)  # A wrong name should not wait for the input to be read.
    scheduler = Scheduler(settings.workers)
    with scheduler.timed("read"):
        chain = read(sales, settings)
        timeline, keys = chain.timeline, pd.concat([block.keys for block in chain.blocks], ignore_index=True)
        first = min(block.first_records.min() for block in chain.blocks)
        windows = [origin for origin in backtest_origins(chain.settings, timeline) if origin > first]
        settings = replace(chain.settings, backtest=len(windows))
        calendar = Calendar.of(settings, timeline, keys, chain.events)
        job = Job(settings, timeline, calendar, models.resolve(settings.models, timeline.season))
    blocks, shared = [datum(block) for block in chain.blocks], datum(job)
    counts = add_counts(scheduler.run("read", [task(count_selling, block, shared.settings) for block in blocks]))

    plans = scheduler.run("pilot", pilot_tasks(chain.blocks, job, counts, [*windows, timeline.end]))
    planned = datum(plans)
    fits = scheduler.run("fit", [task(fit_block, block, shared, planned) for block in blocks])

    totals = _totals(fits, plans, job, scheduler)
    pulls = datum([{level: total.pulls for level, total in by_level.items()} for by_level in totals])
    finishing = [
        task(finish_block, block, shared, planned, datum(fit), pulls) for block, fit in zip(blocks, fits, strict=True)
    ]
    results = scheduler.run("finish", finishing)

    with scheduler.timed("finish"):
        maker = Tables(job, chain.blocks, results)
        tables = {name: maker.of_series(name) for name in results[0].tables}
        tables |= {"totals": maker.totals(totals[-1]), "accuracy": maker.accuracy(plans[:-1], totals[:-1])}
        tables |= {"rejected": chain.rejected, "history": maker.history(), "events": chain.events}
        tables["periods"] = pd.DataFrame({"date": timeline.dates, "start": timeline.starts, "slot": timeline.slots})
        usage = [fit.usage for fit in fits]
        tables["importance"] = importance(usage, plans[-1].lesson, plans[-1].features)
        warnings = driver_warnings(usage, chain.blocks[0].drivers)
        if unheard := sum(fit.unheard for fit in fits):
            warnings.append(
                f"{unheard:,} series end in a week or more without usable sales. That is taken as an outage, so they "
                "are forecast to sell as before. The changes table lists them."
            )
    return Result(tables, describe(chain, job, plans, scheduler.seconds, warnings))

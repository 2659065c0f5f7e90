"""`compare`: the backtest of every combination of some options."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.config.options import from_file
from shelfcast.config.settings import Settings
from shelfcast.core.arrays import ratio
from shelfcast.core.errors import InputError
from shelfcast.core.groups import Sums, add_levels
from shelfcast.core.paths import locate
from shelfcast.core.schema import METRICS, own_name
from shelfcast.evaluate.metrics import overall, pool, tally, wins
from shelfcast.execution.scheduler import datum, task
from shelfcast.ingest.cells import spelling
from shelfcast.pipeline import models
from shelfcast.pipeline.calendar.terms import Calendar
from shelfcast.pipeline.hierarchy.reconcile import Total
from shelfcast.pipeline.job import Job, Origin
from shelfcast.report import study
from shelfcast.store.folder import check_run
from shelfcast.store.parts import Block, Table, open_block
from shelfcast.store.saved import Stored, table
from shelfcast.tables.layout import ranks
from shelfcast.workflows.contest import Entries, Pulls, Standings, enter, score
from shelfcast.workflows.pilot import Plan, pilot_tasks
from shelfcast.workflows.record import describe
from shelfcast.workflows.start import Start, started
from shelfcast.workflows.variants import Variant, parse_choices, variants

# The forecasts of all combinations are held until the totals are known.
MAX_FORECASTS = 200_000_000


class Comparison(Stored):
    """The tables of `compare`, as pandas DataFrames."""

    comparison: pd.DataFrame = table("compare", "comparison")
    scores: pd.DataFrame = table("compare", "scores")
    rejected: pd.DataFrame = table("compare", "rejected")

    def summary(self) -> str:
        return study.summarise(self.info, self.comparison, self.tables["naive"])

    def report(self) -> str:
        return study.page(self.info, self.tables)


def _job(start: Start, variant: Variant) -> Job:
    settings, timeline, calendar = variant.of(start.job.settings), start.job.timeline, start.job.calendar
    settings = replace(settings, known=tuple(n for n in start.job.settings.known if spelling(n, settings.known)))
    if variant.options.keys() & {"country", "lunar"}:
        calendar = Calendar.of(settings, timeline, start.chain.keys, start.chain.events)
    return Job(settings, timeline, calendar, models.resolve(settings, timeline.season))


def _plans(start: Start, jobs: Sequence[Job]) -> list[list[Plan]]:
    """Without the forest, a plan depends on the first stage's options alone, so variants share it."""
    keys = [n if job.settings.correct else job.settings.for_stage("effects") for n, job in enumerate(jobs)]
    plans = {}
    for key, job in dict(zip(keys, jobs, strict=True)).items():
        tasks = pilot_tasks(start.blocks, start.chain.first_records, job, start.counts, start.origins[:-1])
        plans[key] = start.scheduler.run("pilot", tasks)
    return [plans[key] for key in keys]


def _enter(block: Block, base: Job, origins: Sequence[Origin], jobs: Sequence[Job], plans: Any) -> tuple[Entries, Any]:
    return enter(open_block(block), base, origins, jobs, plans)


def _pulls(start: Start, jobs: Sequence[Job], plans: Any, sums: Mapping[tuple[int, int, str], Sums]) -> Pulls:
    tasks = [
        task(Total.of, datum(one), datum(jobs[v]), plans[v][w].level_weights[at]) for (v, w, at), one in sums.items()
    ]
    pulls: list[list[dict[str, Sums]]] = [[{} for _ in own] for own in plans]
    for (variant, window, level), total in zip(sums, start.scheduler.run("finish", tasks), strict=True):
        pulls[variant][window][level] = total.pulls
    return pulls


def _ranked(standings: Standings, labels: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The comparison, and the same rows for seasonal naive."""
    by_level = {"series": (standings.tallies, standings.wins)}
    for level, sums in standings.levels.items():
        actual = np.where(sums["count"] > 0, sums["actual"], np.nan)
        tallies = [tally(actual, sums[str(place)], np.zeros(1), ()) for place in range(len(labels) + 1)]
        by_level[level] = [pool(one) for one in tallies], wins(tallies[:-1])
    ours, naive = [], []
    for level, (pooled, won) in by_level.items():
        found = pd.DataFrame(map(overall, pooled))[list(METRICS)]
        ours.append(pd.concat([labels.assign(level=level), found[:-1]], axis=1).assign(wins=won))
        naive.append(found[-1:].assign(level=level))
    return pd.concat(ours, ignore_index=True), pd.concat(naive, ignore_index=True)


def _tables(start: Start, tried: Sequence[Variant]) -> tuple[dict[str, Table], int, list[str]]:
    """Also how many actuals were scored, and warnings."""
    scheduler, jobs, base = start.scheduler, [_job(start, one) for one in tried], datum(start.job)
    plans, origins = _plans(start, jobs), [start.counts.at(origin, start.job) for origin in start.origins]
    shared = base, datum(origins), datum(jobs), datum(plans)
    entries, sums = scheduler.fold("fit", [task(_enter, datum(block), *shared) for block in start.blocks], add_levels)
    pulls = datum(_pulls(start, jobs, plans, sums))
    scoring = [
        task(score, datum(b.keys), base, datum(one), pulls) for b, one in zip(start.blocks, entries, strict=True)
    ]
    by_block, standings = scheduler.fold("finish", scoring, Standings.add)

    labels, ids = pd.DataFrame([one.labels for one in tried]), start.chain.keys[list(start.job.settings.id or ())]
    comparison, naive = _ranked(standings, labels)
    order, parts = np.argsort(ranks(ids)), []
    for place, variant in enumerate(tried):
        found = {name: np.concatenate([block[place][name] for block in by_block]) for name in METRICS}
        columns = {own_name(name, ids): values for name, values in (variant.labels | found).items()}
        parts.append(ids.assign(**columns).take(order))
    total, timeline = standings.levels["total"], start.job.timeline
    totals = {name: np.where(total["count"] > 0, values, np.nan)[0] for name, values in total.arrays.items()}
    tables = {"comparison": comparison, "scores": pd.concat(parts, ignore_index=True), "naive": naive}
    tables["totals"] = pd.DataFrame({"date": timeline.dates[start.origins[0] : timeline.end], **totals})
    tables["steps"] = pd.DataFrame(100 * ratio(standings.by_step[:-1], standings.by_step[-1], np.nan).T).rename(
        columns=str
    )
    fits, warnings = sum(len(window.rows) for one in entries for window in one.projections[0]), []
    for variant, job, own, failed in zip(
        tried, jobs, plans, np.sum([one.fallbacks for one in entries], axis=0), strict=True
    ):
        warnings += [*job.calendar.warnings, *(text for plan in own for text in plan.warnings(job.settings))]
        if failed:
            name = ", ".join(map("=".join, variant.labels.items()))
            warnings.append(f"With {name}, a model failed in {failed:,} of {fits:,} fits, and a simpler one stood in.")
    return tables | {"rejected": start.chain.rejected}, int(standings.tallies[0]["count"]), warnings


def compare(sales: Any, *, vary: Any = None, out: str | os.PathLike[str] | None = None, **options: Any) -> Comparison:
    """Backtest every combination of the values in `vary`, on the same windows and against the same actuals.

        study = shelfcast.compare(sales, horizon=14, vary={"fill": ["mean", "arima"], "models": ["ets", "sarima"]})

    The other options are those of `forecast`.
    """
    config = options.pop("config", None)
    options = (from_file(config) if config else {}) | {k: v for k, v in options.items() if v is not None}
    filed = options.pop("vary", None)
    choices, settings = parse_choices(vary or filed), Settings.of(options)
    known = [*settings.known, *(name for names in choices.get("known", {}).values() for name in names)]
    folder, tried = None if out is None else locate(out), variants(choices)
    with started(
        sales, replace(settings, known=tuple(dict.fromkeys(known))), folder, [one.of(settings) for one in tried]
    ) as start:
        periods, count = start.job.timeline.end - start.origins[0], len(start.chain.keys)
        if not periods:
            raise InputError("There is nothing to compare on: --backtest is 0, or the history is too short for one.")
        if count * periods * len(tried) > MAX_FORECASTS:
            raise InputError(
                f"{len(tried)} combinations of {count:,} series over {periods:,} periods are more than "
                f"{MAX_FORECASTS:,} forecasts. Vary less, lower --backtest, or compare on a part of the series."
            )
        if folder:
            check_run(folder, "compare", str(start.job.settings.format))
        tables, scored, warnings = _tables(start, tried)
        varied = {name: list(values) for name, values in choices.items()}
        result = Comparison(tables, describe("compare", start, scored, warnings) | {"vary": varied})
        if folder:
            result.commit(folder, start.space.run)
    return result

"""`compare`: the backtest of every combination of some options."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shelfcast.config.options import from_file
from shelfcast.config.settings import Settings
from shelfcast.core.arrays import ratio
from shelfcast.core.errors import InputError
from shelfcast.core.groups import ByGroup, Sums, add_levels
from shelfcast.core.paths import locate
from shelfcast.core.schema import METRICS, own_name
from shelfcast.evaluate.backtest import NAIVE, Backtest, Place, Scores, Variant, backtest
from shelfcast.evaluate.metrics import metrics, overall, pool, tally, wins
from shelfcast.evaluate.significance import Losses, margins
from shelfcast.execution.scheduler import datum, task
from shelfcast.ingest import spelling
from shelfcast.pipeline.calendar.terms import Calendar
from shelfcast.pipeline.clean.gaps import find_gaps
from shelfcast.pipeline.clean.sites import Sites
from shelfcast.pipeline.hierarchy.totals import TOTAL
from shelfcast.pipeline.job import Job
from shelfcast.report import study
from shelfcast.store.history import Block, open_block
from shelfcast.store.ledger import check_run
from shelfcast.store.parts import StoredTable
from shelfcast.store.saved import Stored, table
from shelfcast.tables.layout import Columns, ranks
from shelfcast.workflows.combinations import Combination, combinations, parse_choices
from shelfcast.workflows.record import describe
from shelfcast.workflows.start import Start, started
from shelfcast.workflows.training import learning_tasks, learning_warnings, level_models

# The forecasts of all combinations are held until the totals are known.
MAX_FORECASTS = 200_000_000


class Comparison(Stored):
    """The tables of `compare`, as pandas DataFrames."""

    comparison: pd.DataFrame = table("compare", "comparison")
    scores: pd.DataFrame = table("compare", "scores")
    rejected: pd.DataFrame = table("compare", "rejected")

    def summary(self) -> str:
        return study.summarise(self.info, self._tables["comparison"], self._tables["naive"])

    def report(self) -> str:
        return study.page(self.info, self._tables)


def _job(start: Start, combination: Combination) -> Job:
    chain, base = start.chain, start.job
    settings = combination.of(base.settings)
    settings = replace(settings, known=tuple(name for name in base.settings.known if spelling(name, settings.known)))
    calendar = base.calendar
    if combination.options.keys() & {"country", "lunar"}:
        calendar = Calendar.of(settings, base.timeline, chain.keys, chain.events)
    return Job.of(settings, base.timeline, calendar, chain.drivers)


def _variants(start: Start, jobs: Sequence[Job]) -> list[Variant]:
    """Without the forest, a global model depends on the first stage's options alone, so variants share it."""
    origins = start.origins[:-1]
    keys = [n if job.settings.correct else job.settings.for_stage("effects") for n, job in enumerate(jobs)]
    models = {}
    for key, job in dict(zip(keys, jobs, strict=True)).items():
        tasks = learning_tasks(start.blocks, start.chain.first_records, job, start.totals, origins)
        models[key] = dict(zip(origins, start.runner.scheduler.run("learn", tasks), strict=True))
    return [Variant(job, models[key]) for key, job in zip(keys, jobs, strict=True)]


def _backtest(
    block: Block, job: Job, sites: Sequence[Sites], variants: Sequence[Variant]
) -> tuple[Backtest, dict[Place, Sums]]:
    panel = open_block(block)
    *windows, final = sites
    return backtest(panel, find_gaps(panel, final, job).actual, job, windows, variants, all_levels=False)


def _score(
    tested: Backtest, variants: int, pulls: Mapping[Place, ByGroup]
) -> tuple[list[Columns], tuple[Scores, Losses]]:
    """Each variant's metrics by series, and the block's sums. A variant goes by its number."""
    forecasts = {str(n): tested.in_a_row([one.mean for one in tested.reconciled(n, pulls)]) for n in range(variants)}
    tallies, scores = tested.score(forecasts, {})
    naive = tested.in_a_row([window.naive for window in tested.windows])
    losses = Losses.of(tested.scored, [*forecasts.values(), naive])
    return [metrics(tallies[name]) for name in forecasts], (scores, losses)


def _add(parts: Sequence[tuple[Scores, Losses]]) -> tuple[Scores, Losses]:
    return Scores.add([scores for scores, _ in parts]), Losses.add([losses for _, losses in parts])


def _ranked(scores: Scores, losses: Losses, labels: pd.DataFrame, horizon: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The comparison, and the same rows for seasonal naive."""
    by_level = {"series": (list(scores.tallies.values()), scores.wins, losses)}
    for level, sums in scores.levels.items():
        actual = np.where(sums["count"] > 0, sums["actual"], np.nan)
        tallies = [tally(actual, sums[method], np.zeros(1), {}) for method in scores.tallies]
        of_sums = Losses.of(actual, [sums[method] for method in scores.tallies])
        by_level[level] = [pool(one) for one in tallies], wins(tallies[:-1]), of_sums
    ours, naive = [], []
    for level, (pooled, won, lost) in by_level.items():
        found = pd.DataFrame(map(overall, pooled))[list(METRICS)]
        behind, margin = margins(lost, int(found.mae[:-1].to_numpy().argmin()), horizon)
        rows = pd.concat([labels.assign(level=level), found[:-1]], axis=1)
        ours.append(rows.assign(wins=won, behind=behind[:-1], margin=margin[:-1]))
        naive.append(found[-1:].assign(level=level, behind=behind[-1], margin=margin[-1]))
    return pd.concat(ours, ignore_index=True), pd.concat(naive, ignore_index=True)


def _tables(
    start: Start, tried: Sequence[Combination], by_block: Sequence[Sequence[Columns]], scores: Scores, losses: Losses
) -> dict[str, StoredTable]:
    ids = start.chain.keys[start.job.settings.ids]
    order = np.argsort(ranks(ids))
    parts = []
    for place, combination in enumerate(tried):
        found = {name: np.concatenate([block[place][name] for block in by_block]) for name in METRICS}
        columns = {own_name(name, ids): values for name, values in (combination.labels | found).items()}
        parts.append(ids.assign(**columns).take(order))
    comparison, naive = _ranked(scores, losses, pd.DataFrame([one.labels for one in tried]), start.job.settings.horizon)
    total, timeline = scores.levels[TOTAL], start.job.timeline
    totals = {name: np.where(total["count"] > 0, values, np.nan)[0] for name, values in total.arrays.items()}
    totals[str(len(tried))] = totals.pop(NAIVE)
    return {
        "comparison": comparison,
        "scores": pd.concat(parts, ignore_index=True),
        "naive": naive,
        "totals": pd.DataFrame({"date": timeline.dates[start.origins[0] : timeline.end], **totals}),
        "steps": pd.DataFrame(100 * ratio(scores.by_step[:-1], scores.by_step[-1], np.nan).T).rename(columns=str),
        "rejected": start.chain.rejected,
    }


def _warnings(tried: Sequence[Combination], variants: Sequence[Variant], tested: Sequence[Backtest]) -> Iterator[str]:
    windows = [window for block in tested for window in block.windows]
    fits = sum(len(window.rows) for window in windows)
    for place, (combination, variant) in enumerate(zip(tried, variants, strict=True)):
        yield from variant.job.calendar.warnings
        for model in variant.global_models.values():
            yield from learning_warnings(model, variant.job.settings)
        if failed := sum(window.failures[place] for window in windows):
            name = ", ".join(map("=".join, combination.labels.items()))
            yield f"With {name}, a model failed in {failed:,} of {fits:,} fits, and a simpler one stood in."


def _run(start: Start, tried: Sequence[Combination]) -> tuple[dict[str, StoredTable], dict[str, Any]]:
    scheduler = start.runner.scheduler
    variants = _variants(start, [_job(start, combination) for combination in tried])
    sites = [start.totals.at(origin, start.job).sites for origin in start.origins]
    common = datum(start.job), datum(sites), datum(variants)
    tested, sums = scheduler.fold("fit", [task(_backtest, datum(block), *common) for block in start.blocks], add_levels)
    pulls = datum(level_models(scheduler, variants, sums)[1])
    scoring = [task(_score, datum(block), len(tried), pulls) for block in tested]
    by_block, (scores, losses) = scheduler.fold("finish", scoring, _add)
    info = describe("compare", start, int(scores.tallies[NAIVE]["count"]), list(_warnings(tried, variants, tested)))
    info["scored_windows"] = losses.windows(start.job.settings.horizon)
    return _tables(start, tried, by_block, scores, losses), info


def compare(sales: Any, *, vary: Any = None, out: str | os.PathLike[str] | None = None, **options: Any) -> Comparison:
    if options.get("publish"):
        raise InputError("compare makes no forecast to publish: leave out --publish.")
    config = options.pop("config", None)
    options = (from_file(config) if config else {}) | {k: v for k, v in options.items() if v is not None}
    filed = options.pop("vary", None)
    choices = parse_choices(vary or filed)
    settings = Settings.of(options)
    known = [*settings.known, *(name for names in choices.get("known", {}).values() for name in names)]
    folder = None if out is None else locate(out)
    tried = combinations(choices)
    with started(
        sales, replace(settings, known=tuple(dict.fromkeys(known))), folder, [one.of(settings) for one in tried]
    ) as start:
        periods = start.job.timeline.end - start.origins[0]
        count = len(start.chain.keys)
        if not periods:
            raise InputError("There is nothing to compare on: --backtest is 0, or the history is too short for one.")
        if count * periods * len(tried) > MAX_FORECASTS:
            raise InputError(
                f"{len(tried)} combinations of {count:,} series over {periods:,} periods are more than "
                f"{MAX_FORECASTS:,} forecasts. Vary less, lower --backtest, or compare on a part of the series."
            )
        if folder:
            check_run(folder, "compare", str(start.job.settings.format))
        tables, info = _run(start, tried)
        varied = {name: list(values) for name, values in choices.items()}
        result = Comparison(tables, info | {"vary": varied})
        if folder:
            result.commit(folder, start.runner.space.run)
    return result

"""`explain`: one series of a stored run in depth.

Its forecast, components and parameters come from the stored model. The steps through its history, which are not stored,
are gone through again for this series alone.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.core.panel import Panel
from shelfcast.core.trees import take_rows
from shelfcast.pipeline.calendar.terms import Calendar
from shelfcast.pipeline.components import components
from shelfcast.pipeline.forecaster import fit
from shelfcast.pipeline.job import Job
from shelfcast.pipeline.models import kinds
from shelfcast.pipeline.priors import GroupTotals
from shelfcast.pipeline.state import GlobalModel
from shelfcast.report.explanation import SeriesModel, explanation
from shelfcast.store.history import open_block
from shelfcast.store.model import read_state
from shelfcast.store.run import StoredRun
from shelfcast.tables.forecasts import component_rows
from shelfcast.workflows.lookup import Lookup
from shelfcast.workflows.stored import stored_forecast, stored_future
from shelfcast.workflows.training import priors_at, training_sample


def _by_period(parts: pd.DataFrame) -> pd.DataFrame:
    """A column for each component, in their order. Every period has a row of `level`, so none is lost."""
    order = parts.sort_values("order", kind="stable").component.unique()
    table = parts.pivot_table("units", "period", "component", "sum", fill_value=0)
    return table[order].reset_index(drop=True).astype(float)


def _from_model(lookup: Lookup, ids: Mapping[str, str], panel: Panel) -> SeriesModel:
    run = lookup.run
    job = run.job(run.settings)
    number, rows = next(lookup.places(ids))
    state = take_rows(read_state(run.tables.parts("states")[number]), rows)
    forecast, prediction = stored_forecast(state, stored_future(panel, job), run.model, job)
    parts = pd.DataFrame(component_rows(components(prediction.baseline, forecast, job, job.timeline.end), job))
    models = state.ensemble
    return SeriesModel(
        training_length=int(state.training_length[0]),
        parameters={
            name: {key: values[0] for key, values in fitted.parameters(models.scale).items()}
            for name, fitted in models.fits.items()
        },
        uncorrected=forecast.uncorrected[0],
        baseline=prediction.baseline,
        components=_by_period(parts),
        effects=lookup.rows("effects", ids).to_dict("records") if "effects" in run.tables else (),
    )


def _from_format_1(lookup: Lookup, ids: Mapping[str, str]) -> SeriesModel:
    row = lookup.rows("fits", ids).iloc[0].to_dict()
    parameters: dict[str, dict[str, float]] = {}
    for model, _, name in (column.rpartition(" ") for column in row):
        if model and name != "score":
            parameters.setdefault(model, {})[name] = row[f"{model} {name}"]
    uncorrected = lookup.rows("uncorrected", ids).forecast[0]
    return SeriesModel(training_length=int(row["window"]), parameters=parameters, uncorrected=uncorrected)


def _relearned(run: StoredRun, job: Job) -> GlobalModel:
    """Format 1 has no priors, so they take a pass over the whole history."""
    groups = GroupTotals.groups(run.keys, job.settings)
    totals: list[GroupTotals] = []
    first_records = []
    for panel in map(open_block, run.blocks):
        totals = [GroupTotals.add([*totals, GroupTotals.of(panel, groups, job.timeline)])]
        first_records.append(panel.first_records)
    sample = training_sample(run.blocks, first_records, [job.timeline.end])
    return GlobalModel(priors_at(sample, totals[0], job, job.timeline.end))


def explain(run: StoredRun, given: Mapping[str, Any]) -> str:
    lookup = Lookup(run)
    if (ids := lookup.only(lookup.wanted(given))) is None:
        raise InputError(f"That is several series. Name one: --series {','.join(f'{id}=VALUE' for id in lookup.ids)}")
    panel = next(lookup.panels(ids))
    model = _from_model(lookup, ids, panel) if run.has_model else _from_format_1(lookup, ids)

    # Other libraries' models give no predictions of the past, and so no residuals.
    ours = tuple(name for name in run.settings.models if any(not kind.external for kind in kinds(name)))
    settings = replace(run.settings, models=ours or ("sarima",), history=model.training_length)
    calendar = (
        run.model.calendar if run.has_model else Calendar.of(settings, run.timeline, run.keys, run.tables["events"])
    )
    job = Job.of(settings, run.timeline, calendar, run.drivers)
    steps = fit(panel, run.model.global_model if run.has_model else _relearned(run, job), job)
    series = lookup.rows("series", ids).iloc[0].to_dict()
    return explanation(run.info, job, panel.keys[lookup.ids], series, lookup.series_lines(ids), model, steps)

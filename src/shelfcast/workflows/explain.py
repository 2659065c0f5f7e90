"""One series of a stored run in depth. Its stages are computed again, and the results are those that were stored."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shelfcast.core.errors import InputError
from shelfcast.evaluate.diagnosis import diagnose
from shelfcast.pipeline.forecaster import Outlook
from shelfcast.pipeline.job import Census, Job
from shelfcast.pipeline.models import kinds
from shelfcast.report.explanation import explanation
from shelfcast.store.parts import open_block
from shelfcast.workflows.lookup import Lookup
from shelfcast.workflows.pilot import learn_effects, pilot_pool


def _has_residuals(model: str) -> bool:
    """Other libraries' models give no predictions of the past."""
    return any(not kind.external for kind in kinds(model))


def explain(run: Lookup, given: Mapping[str, Any]) -> str:
    if (ids := run.only(run.wanted(given))) is None:
        raise InputError(f"That is several series. Name one: --series {','.join(f'{id}=VALUE' for id in run.ids)}")
    stored = {name: run.rows(name, ids).iloc[0].to_dict() for name in ("series", "fits", "uncorrected")}
    timeline, own = run.timeline, tuple(filter(_has_residuals, run.settings.models))
    settings = replace(run.settings, models=own or ("sarima",), history=int(stored["fits"].pop("window")))
    job, groups = Job.of(settings, timeline, run.keys, run.tables["events"]), Census.groups(run.keys, settings)
    census, first_records = None, []
    for panel in map(open_block, run.blocks):
        census = Census.add([*filter(None, [census]), Census.of(panel, groups, timeline)])
        first_records.append(panel.first_records)
    assert census
    origin = learn_effects(pilot_pool(run.blocks, first_records, [timeline.end]), job, census, timeline.end)
    outlook = Outlook(next(run.panels(ids)), job, origin)
    return explanation(run.info, outlook, diagnose(outlook), run.series_lines(ids), stored)

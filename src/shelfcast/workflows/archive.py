"""What a folder remembers from run to run: the forecasts that it has issued, their scores, and what updates brought."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.core.groups import places
from shelfcast.core.paths import shown
from shelfcast.core.schema import ARCHIVE, own_name, quantile_names, user_columns
from shelfcast.core.timeline import Timeline
from shelfcast.evaluate.alerts import watched
from shelfcast.execution.scheduler import datum, task
from shelfcast.pipeline.clean.gaps import find_gaps
from shelfcast.pipeline.clean.sites import Sites
from shelfcast.pipeline.job import Job
from shelfcast.store.archive import Issue, archive_tables, read_issues
from shelfcast.store.history import StoredBlock, open_block
from shelfcast.store.parts import StoredTable
from shelfcast.store.run import StoredRun
from shelfcast.tables.layout import joined_by_ids
from shelfcast.tables.track import carried_on, track_tables
from shelfcast.workflows.runner import Runner

_KEPT_DAYS, _KEPT_HORIZONS = 91, 3


def run_in(folder: Path | None) -> StoredRun | None:
    """The forecast there, if it is whole and has an archive."""
    with suppress(InputError):
        if folder and "archive" in (run := StoredRun.read(folder)).info:
            return run
    return None


@dataclass(frozen=True, eq=False, kw_only=True)
class Archive:
    name: str = field(default_factory=lambda: uuid4().hex)
    turn: int = 0
    """How many runs it has been through."""
    keep: int | None = None
    """As the user last stated it."""
    updated: tuple[int, ...] = ()
    """The first and the last moment that an update has given sales of, since `forecast` last read them all."""
    issues: tuple[Issue, ...] = ()
    scores: pd.DataFrame | None = None

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        stored = run.info["archive"] | {"updated": tuple(run.info["archive"]["updated"])}
        return cls(**stored, issues=tuple(read_issues(run.tables)), scores=run.tables["scores"])

    @property
    def record(self) -> dict[str, Any]:
        return {"name": self.name, "turn": self.turn, "keep": self.keep, "updated": list(self.updated)}

    @property
    def has_a_past(self) -> bool:
        """Whether it holds more than a single forecast. That alone may be replaced, as when options are tried out."""
        return bool(self.updated) or len(self.issues) > 1 or (self.scores is not None and len(self.scores) > 0)

    def without_updates(self) -> Self:
        return replace(self, updated=())

    def check_saving(self, record: Mapping[str, Any] | None, folder: Path) -> None:
        """Refuse to be replaced by a result unless the `record` of its archive is this one's, or a later turn's."""
        if self.has_a_past and not (record and record["name"] == self.name and record["turn"] >= self.turn):
            raise InputError(
                f"{shown(folder)} holds a run with an archive or with updates that this result lacks, and they would "
                "be lost. Name another folder."
            )

    def brought(self, periods: range, timeline: Timeline) -> Self:
        moments = [*self.updated, *timeline.moments[[periods[0], periods[-1]]].tolist()]
        return replace(self, updated=(min(moments), max(moments)))

    def open_issues(self, timeline: Timeline, changed_from: int) -> dict[int, Issue]:
        """By origin: those that reach the periods whose sales may have changed, or that alerts look at."""
        since = min(changed_from, watched(timeline).start, timeline.end - timeline.span(7))
        placed = ((issue.origin(timeline), issue) for issue in self.issues)
        return {
            origin: one for origin, one in placed if origin and since < origin + one.horizon and origin < timeline.end
        }

    def after(self, issue: Issue, scores: pd.DataFrame, job: Job) -> Self:
        """With this issue added, or in place of the last one if their origins are the same.

        A forecast from an earlier origin than the last is hindsight, and is left out.
        """
        timeline = job.timeline
        keep = job.settings.keep or self.keep
        first = timeline.end - (keep or max(timeline.span(_KEPT_DAYS), _KEPT_HORIZONS * job.settings.horizon))
        # One whose periods are still to come is yet to be graded.
        issues = [
            one
            for one in self.issues
            if one.moment != issue.moment
            and (first < 0 or one.moment >= timeline.moments[first] or one.labels[-1] >= issue.labels[1])
        ]
        late = any(one.moment > issue.moment for one in issues)
        issues = list(self.issues) if late else [*issues, issue]
        scores = carried_on(self.scores, scores, [one.moment for one in issues])
        return replace(self, turn=self.turn + 1, keep=keep, issues=tuple(issues), scores=scores)

    def tables(self, owner: Any) -> dict[str, StoredTable]:
        assert self.scores is not None
        return {"scores": self.scores, **track_tables(self.scores), **archive_tables(self.issues, owner)}


def _actuals(block: StoredBlock, sites: Sites, job: Job, first: int) -> np.ndarray:
    return find_gaps(open_block(block), sites, job).actual[:, first:].copy()


def archive_table(run: StoredRun, runner: Runner) -> pd.DataFrame:
    """`Result.archive`. The actuals are today's, so a corrected day shows as corrected."""
    settings, timeline, issues = run.settings, run.timeline, read_issues(run.tables)
    ids, time = settings.ids, str(settings.time)
    origins = [issue.origin(timeline) for issue in issues]
    first = min(filter(None, origins), default=timeline.end)
    common = datum(run.model.global_model.priors.sites), datum(run.job(settings)), first
    tasks = [task(_actuals, datum(block), *common) for block in runner.blocks_within_reach(run.blocks)]
    order = np.argsort(run.hashes)
    # The last row and column stand for what is not known.
    actuals = np.pad(np.concatenate(runner.scheduler.run("read", tasks))[order], (0, 1), constant_values=np.nan)

    bands = quantile_names({p for issue in issues for p in issue.quantiles})
    names = {name: own_name(name, user_columns(ids, time, settings.totals)) for name in (*ARCHIVE.columns, *bands)}
    frames = []
    for issue, origin in zip(issues, origins, strict=True):
        labels = pd.DatetimeIndex(issue.labels, tz="UTC").tz_convert(timeline.dates.tz)
        periods = (np.arange(issue.horizon) + (origin or timeline.end) - first).clip(max=timeline.end - first)
        for keys, arrays in issue.whole(ids):
            rows, count = places(run.hashes[order], arrays["hash"]), len(arrays["hash"])
            arrays["actual"] = actuals[rows[:, None], periods]
            columns = {name: keys[name].array.repeat(issue.horizon) for name in ids}
            columns |= {names["origin"]: labels[0], time: labels[np.tile(np.arange(1, len(labels)), count)]}
            for name in ("forecast", *bands, "actual"):
                columns[names[name]] = arrays[name].ravel().astype(float) if name in arrays else np.nan
            frames.append(pd.DataFrame(columns))
    return joined_by_ids(frames, [names["origin"], *ids])

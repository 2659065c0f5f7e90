"""The track record: the table `scores`, whose figures add up, and `track` and `track_by_step`, which are read from it.

A row of `scores` is an issue, level, method and step, where step 0 has all steps together.
"""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from shelfcast.core.groups import places
from shelfcast.core.schema import TABLES
from shelfcast.evaluate.metrics import overall
from shelfcast.evaluate.track import METHODS, Grades, scores
from shelfcast.pipeline.hierarchy.totals import SERIES, LevelModel

_KEYS = ["moment", "level", "method", "step"]
# As the moment of the steps of issues that are no longer kept.
_EXPIRED = 0


def graded(grades: Grades, levels: Mapping[str, LevelModel]) -> pd.DataFrame:
    figures: dict[tuple[int, str, str], dict[str, np.ndarray]] = {}
    for (moment, method, name), values in grades.series.items():
        figures.setdefault((moment, SERIES, method), {})[name] = values
    for (moment, level), sums in grades.levels.items():
        actual = np.where(sums["count"] > 0, sums["actual"], np.nan)
        model = levels.get(level)
        scale = model.scale[places(model.pulls.ids, sums.ids)] if model else np.zeros(1)
        figures |= {(moment, level, method): scores(actual, sums[method], scale, {}) for method in METHODS}
    rows = [
        (*key, step, *values)
        for key, one in figures.items()
        for step, values in enumerate(zip(*one.values(), strict=True))
    ]
    return pd.DataFrame(rows, columns=[*_KEYS, *next(iter(figures.values()), ())])


def carried_on(earlier: pd.DataFrame | None, latest: pd.DataFrame, kept: Collection[int]) -> pd.DataFrame:
    """An issue's `latest` scores replace its earlier ones, unless they know fewer steps.

    Issues that are not `kept` have their steps summed, so that the table grows by a few rows for each.
    """
    if earlier is None or earlier.empty:
        earlier, latest = latest, latest[:0]
    before, now = (table.groupby("moment").step.max() for table in (earlier, latest))
    latest = latest[latest.moment.isin(now.index[now >= before.reindex(now.index, fill_value=0)])]
    table = pd.concat([earlier[~earlier.moment.isin(latest.moment)], latest]) if len(latest) else earlier
    table = table.assign(moment=table.moment.where((table.step == 0) | table.moment.isin(kept), _EXPIRED))
    return table.groupby(_KEYS, sort=False, as_index=False).sum()


def track_tables(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    found = {}
    for name, rows, by in (("track", table.step == 0, _KEYS[1:3]), ("track_by_step", table.step > 0, _KEYS[1:])):
        sums = table[rows].groupby(by, sort=False)[list(table.columns[len(_KEYS) :])].sum()
        records = [
            dict(zip(by, key, strict=True)) | overall(figures) | {"scored": int(figures["count"])}
            for key, figures in sums.to_dict("index").items()
            if figures["count"]
        ]
        found[name] = pd.DataFrame(records, columns=TABLES[name].columns)
    order = {level: place for place, level in enumerate(dict.fromkeys(table.level))}
    order |= {method: place for place, method in enumerate(METHODS)}
    return {
        name: one.sort_values(
            [key for key in _KEYS if key in one],
            key=lambda values: values.map(lambda v: order.get(v, v)),
            ignore_index=True,
        )
        for name, one in found.items()
    }

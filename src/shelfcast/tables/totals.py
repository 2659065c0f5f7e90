"""The tables `totals` and `rounded_totals`."""

from collections.abc import Mapping

import pandas as pd

from shelfcast.core.groups import Sums
from shelfcast.pipeline.hierarchy.totals import TOTAL, LevelModel
from shelfcast.pipeline.job import Job
from shelfcast.tables.layout import Layout


def totals_tables(
    keys: pd.DataFrame, ahead: Mapping[str, Sums], levels: Mapping[str, LevelModel], job: Job
) -> dict[str, pd.DataFrame]:
    """A level that has no model takes its quantiles from the grand total's and its series'."""
    probabilities = job.settings.quantiles
    quantiles = {}
    for level, sums in ahead.items() if probabilities else ():
        if level in levels:
            quantiles[level] = levels[level].quantiles(sums.ids, sums["forecast"], probabilities)
        else:
            quantiles[level] = levels[TOTAL].quantiles_of_parts(ahead[TOTAL], sums, probabilities)
    return Layout(job).totals(keys, ahead, quantiles)

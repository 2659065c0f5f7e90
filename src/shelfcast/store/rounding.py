"""Which numbers of a run's text exports are rounded. Ids, and sales as recorded, never are."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from shelfcast.core.rounding import rounded, rounded_parts
from shelfcast.core.schema import EXPORTS, VARIED, own_name, user_columns
from shelfcast.store.parts import StoredTable, read_whole

_EXACT = ("actual", "recorded", "sold", "quantile")
# By table: the column that names the parts of a forecast, and the one that adds up to it.
_PARTS = {"components": ("component", "units"), "curve": ("week", "forecast")}


def _rounded(values: np.ndarray) -> np.ndarray:
    """Quantiles of counts are whole already, and are written faster as integers."""
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return whole if (whole == values).all() else rounded(values)


@dataclass(frozen=True)
class Rounding:
    command: str
    theirs: frozenset[str]
    """The user's columns."""

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> Self | None:
        """None for Parquet, and for a run of format 1, whose exports were exact."""
        settings = info["settings"]
        if settings["format"] == "parquet" or info["format"] == 1:
            return None
        theirs = user_columns(settings["id"] or (), settings.get("time", ""), settings.get("totals") or ())
        return cls(info["command"], frozenset(theirs))

    def source(self, name: str, tables: Mapping[str, StoredTable]) -> StoredTable:
        """The table to export. Its totals are the sums of the series as those are exported."""
        if name != "totals" or "rounded_totals" not in tables:
            return tables[name]
        sums = read_whole(tables["rounded_totals"]).forecast.to_numpy()
        return read_whole(tables[name]).assign(**{own_name("forecast", self.theirs): sums})

    def applied(self, name: str, part: pd.DataFrame) -> pd.DataFrame:
        declared, columns = EXPORTS[self.command][name].columns, dict(part.items())
        label, summed = (own_name(column, self.theirs) for column in _PARTS.get(name, ("", "")))
        for column, values in part.items():
            is_option = VARIED in declared and column.rstrip("_") not in declared
            if values.dtype.kind != "f" or column in self.theirs or column.rstrip("_") in _EXACT or is_option:
                continue
            if name in _PARTS and column == summed and len(part):
                # Each forecast's rows are together, and begin with the same part.
                codes, labels = pd.factorize(part[label])
                columns[column] = rounded_parts(values.to_numpy(), np.flatnonzero(codes == 0))
                # The writer need not tell them apart again.
                columns[label] = pd.Categorical.from_codes(codes, labels, validate=False)
            else:
                columns[column] = _rounded(values.to_numpy(float))
        return pd.DataFrame(columns, copy=False)

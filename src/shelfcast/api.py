"""A whole run of each command: its Dask graph, its result and its folder."""

import os
from typing import Any

from shelfcast.core.paths import locate
from shelfcast.store.folder import read_run
from shelfcast.workflows.compare import Comparison, compare
from shelfcast.workflows.forecast import forecast
from shelfcast.workflows.launch import Launch, launch
from shelfcast.workflows.result import Result

__all__ = ["Comparison", "Launch", "Result", "compare", "forecast", "launch", "load"]


def load(folder: str | os.PathLike[str]) -> Any:
    """Open the `Result`, `Comparison` or `Launch` that a command or `save` wrote."""
    tables, info = read_run(locate(folder))
    kinds: dict[str, Any] = {"forecast": Result, "compare": Comparison, "launch": Launch}
    return kinds[info["command"]](tables, info)

"""A whole run of each command: its Dask graph, its result and its folder."""

import os
from typing import Any

from shelfcast.run.comparison import Comparison, compare
from shelfcast.run.folder import read_run
from shelfcast.run.launches import Launch, launch
from shelfcast.run.passes import forecast
from shelfcast.run.result import Result
from shelfcast.storage import locate

__all__ = ["Comparison", "Launch", "Result", "compare", "forecast", "launch", "load"]


def load(folder: str | os.PathLike[str]) -> Any:
    """Open the `Result`, `Comparison` or `Launch` that a command or `save` wrote."""
    tables, info = read_run(locate(folder))
    kinds: dict[str, Any] = {"forecast": Result, "compare": Comparison, "launch": Launch}
    return kinds[info["command"]](tables, info)

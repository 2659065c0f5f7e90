"""A whole run: its Dask graph, its result and its folder."""

from shelfcast.run.passes import forecast
from shelfcast.run.result import Result, load

__all__ = ["Result", "forecast", "load"]

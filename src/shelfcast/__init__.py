"""Forecast every store, product or machine of a chain at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shelfcast.core.errors import InputError, PublishError

if TYPE_CHECKING:
    from shelfcast.api import Comparison, Launch, Result, compare, forecast, launch, load, update

__all__ = [
    "Comparison",
    "InputError",
    "Launch",
    "PublishError",
    "Result",
    "compare",
    "forecast",
    "launch",
    "load",
    "update",
]


def __getattr__(name: str) -> Any:
    # pandas, numba and Dask take a second to import, which `shelfcast --help` should not wait for.
    if name in __all__:
        return getattr(import_module("shelfcast.api"), name)
    raise AttributeError(f"module 'shelfcast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

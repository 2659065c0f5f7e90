"""Sharing the earlier stages between fits that differ only in the options of later ones."""

from collections.abc import Callable
from typing import Any, TypeVar

from shelfcast.config.settings import Settings

T = TypeVar("T")


class Shared:
    """The latest result of each stage for one block at one origin, with the options that it depends on."""

    def __init__(self) -> None:
        self._latest: dict[Any, tuple[tuple[Any, ...], Any]] = {}

    def run(self, stage: str, settings: Settings, function: Callable[..., T], *arguments: Any) -> T:
        """Call the function, unless its last call had the same options for this stage and those before it."""
        options = settings.for_stage(stage)
        if function not in self._latest or self._latest[function][0] != options:
            self._latest[function] = options, function(*arguments)
        return self._latest[function][1]

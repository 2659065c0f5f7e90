"""Who does the work of reading: this thread alone, this machine's threads, or the workers of a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

Arguments = Sequence[Any]


class Workers(Protocol):
    """They call a function with `each` entry's arguments and then the `shared` ones. A call may be made twice."""

    def map(self, function: Callable[..., Any], each: Sequence[Arguments], *shared: Any) -> list[Any]:
        """The results, in order."""

    def map_and_add(
        self, function: Callable[..., Any], add: Callable[[Any], Any], each: Sequence[Arguments], *shared: Any
    ) -> tuple[list[Any], Any]:
        """Each call gives a pair. Of these come all the first parts, and the second parts added in order."""


class InTurn:
    def map(self, function: Callable[..., Any], each: Sequence[Arguments], *shared: Any) -> list[Any]:
        return [function(*own, *shared) for own in each]

    def map_and_add(
        self, function: Callable[..., Any], add: Callable[[Any], Any], each: Sequence[Arguments], *shared: Any
    ) -> tuple[list[Any], Any]:
        firsts, sums = [], list[Any]()
        for own in each:
            first, second = function(*own, *shared)
            firsts.append(first)
            sums = [add([*sums, second]) if sums else second]
        return firsts, sums[0]


@dataclass(frozen=True, kw_only=True)
class Crew:
    threads: Workers = field(default_factory=InTurn)
    cluster: Workers | None = None
    sees: Callable[[Sequence[Path]], bool] = lambda _: False
    """Whether every worker of the cluster has these very files."""
    folder: Path | None = None
    """Where rows wait. By default that is the system's temporary folder."""
    shares_folder: bool = False
    """Whether the cluster can read and write it."""

    def on(self, far: bool) -> Workers:
        """The cluster for `far` work."""
        return self.cluster if far and self.cluster else self.threads

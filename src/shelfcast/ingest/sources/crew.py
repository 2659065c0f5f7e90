"""Who does the work of reading: this thread alone, this machine's threads, or the workers of a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

Arguments = Sequence[Any]


class Workers(Protocol):
    """Run `function(*arguments, *shared)` for the arguments of `each` task. A task may be run twice."""

    def map(self, function: Callable[..., Any], each: Sequence[Arguments], *shared: Any) -> list[Any]:
        """The results, in order."""

    def map_and_add(
        self, function: Callable[..., Any], add: Callable[[Any], Any], each: Sequence[Arguments], *shared: Any
    ) -> tuple[list[Any], Any]:
        """Each call returns a pair. Gives a list of the first items, and the second ones combined by `add`."""


class InTurn:
    """`Workers` that run each task on the calling thread."""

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
    """The workers that a workflow lends the reader, and the folder that they may use."""

    threads: Workers = field(default_factory=InTurn)
    cluster: Workers | None = None
    sees: Callable[[Sequence[Path]], bool] = lambda _: False
    """Whether every worker of the cluster has these very files."""
    folder: Path | None = None
    """Where rows wait between the passes. `None` stands for the system's temporary folder."""
    shares_folder: bool = False
    """Whether the cluster's workers can read and write that folder."""

    def on(self, far: bool) -> Workers:
        """The cluster if `far` is true and there is one, or else this machine's threads."""
        return self.cluster if far and self.cluster else self.threads

"""Running Dask tasks: on threads here, which start at once, or on a cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import getitem
from typing import Any
from uuid import uuid4

import dask
from dask.callbacks import Callback
from dask.delayed import Delayed
from dask.system import CPU_COUNT
from tqdm import tqdm

from shelfcast.run.cluster import Cluster

_FAN_IN = 8


def datum(value: Any) -> Delayed:
    """A value for tasks to share. Dask is spared hashing it and searching it for tasks."""
    return dask.delayed(value, name=f"datum-{uuid4().hex}", traverse=False)


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    return dask.delayed(function, pure=False)(*arguments)


class Scheduler:
    """Runs each stage of a run with a progress bar, and keeps its time."""

    def __init__(self, workers: int | None, cluster: Cluster | None = None) -> None:
        # A spare thread keeps a core busy while another waits for the GIL.
        self.workers, self.cluster = workers or CPU_COUNT + (CPU_COUNT > 1), cluster
        self.seconds: dict[str, float] = {}

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - started

    def run(self, stage: str, tasks: Sequence[Delayed]) -> list[Any]:
        with self.timed(stage), tqdm(desc=stage.ljust(6), unit="task", disable=None, leave=False, delay=0.5) as bar:
            if self.cluster:
                bar.total = len(tasks)
                return self.cluster.compute(tasks, lambda done: bar.update(done - bar.n))

            def count(graph: Any, state: dict[str, Any]) -> None:
                bar.total = len(state["ready"]) + len(state["waiting"])

            progress = Callback(start_state=count, posttask=lambda *_: bar.update())
            options = {"scheduler": "threads", "num_workers": self.workers, "callbacks": [progress._callback]}
            return list(dask.compute(*tasks, **options))

    def fold(self, stage: str, tasks: Sequence[Delayed], add: Callable[[Any], Any]) -> tuple[list[Any], Any]:
        """Each task gives a pair. Of these come all the first parts, and the sum of the second.

        The sum is a tree whose shape depends on the number of tasks alone, so its rounding is always the same.
        """
        firsts, sums = ([task(getitem, pair, place) for pair in tasks] for place in (0, 1))
        while len(sums) > 1:
            sums = [task(add, sums[start : start + _FAN_IN]) for start in range(0, len(sums), _FAN_IN)]
        *results, total = self.run(stage, [*firsts, *sums])
        return results, total

"""Running Dask tasks: on threads here, which start at once, or on the active `distributed.Client`."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import dask
from dask.callbacks import Callback
from dask.delayed import Delayed
from dask.system import CPU_COUNT
from tqdm import tqdm


def datum(value: Any) -> Delayed:
    """A value for tasks to share. Dask is spared hashing it and searching it for tasks."""
    return dask.delayed(value, name=f"datum-{uuid4().hex}", traverse=False)


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    return dask.delayed(function, pure=False)(*arguments)


def _active_client() -> Any:
    # Whoever has a client has imported distributed, and the others need not wait for it.
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


class Scheduler:
    """Runs each stage of a run with a progress bar, and keeps its time."""

    def __init__(self, workers: int | None) -> None:
        self.workers, self.client = workers or CPU_COUNT, _active_client()
        self.seconds: dict[str, float] = {}

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - started

    def run(self, stage: str, tasks: Sequence[Delayed]) -> list[Any]:
        with self.timed(stage), tqdm(desc=stage.ljust(6), unit="task", disable=None, leave=False, delay=0.5) as bar:
            if self.client:
                futures = self.client.compute(list(tasks))
                bar.total = len(futures)
                for _ in sys.modules["distributed"].as_completed(futures):
                    bar.update()
                return self.client.gather(futures)

            def count(graph: Any, state: dict[str, Any]) -> None:
                bar.total = len(state["ready"]) + len(state["waiting"])

            progress = Callback(start_state=count, posttask=lambda *_: bar.update())
            options = {"scheduler": "threads", "num_workers": self.workers, "callbacks": [progress._callback]}
            return list(dask.compute(*tasks, **options))

"""Running Dask tasks: on threads here, which start at once, or on a cluster."""

import socket
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial, update_wrapper
from itertools import takewhile
from operator import getitem
from typing import Any
from uuid import uuid4

import dask
from dask.delayed import Delayed
from dask.system import CPU_COUNT
from dask.threaded import get
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from shelfcast.config.settings import Settings
from shelfcast.core.errors import InputError
from shelfcast.core.isolated import Leash
from shelfcast.core.versions import versions
from shelfcast.execution.cluster import Cluster
from shelfcast.execution.memory import reuse_freed_memory, trim

_FAN_IN = 8

_libraries = cache(ThreadpoolController)


def local_cores(settings: Settings) -> int:
    """How many of this machine's cores a run may keep busy."""
    return 1 if settings.scheduler else min(settings.workers or CPU_COUNT, CPU_COUNT)


def datum(value: Any) -> Delayed:
    """A value for tasks to share. Dask is spared hashing it and searching it for tasks."""
    return dask.delayed(value, name=f"datum-{uuid4().hex}", traverse=False)


def _checked(expected: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Workers are checked before a run, but others may join it."""
    if expected != repr(versions()):
        raise InputError(f"A worker on {socket.gethostname()} has {versions()}, and the run needs {expected}.")
    reuse_freed_memory()
    trim()
    return function(*arguments)


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    name = f"{function.__name__.strip('_')}-{uuid4().hex}"
    return dask.delayed(partial(_checked, repr(versions()), function))(*arguments, dask_key_name=name)


@contextmanager
def _steady_warnings() -> Iterator[None]:
    """scikit-learn swaps the warning filters, and threads that do so at once leave the wrong ones behind.

    It then warns that it has found none, and so no filter can hide that.
    """
    with warnings.catch_warnings():
        show = warnings.showwarning

        def unless_spurious(message: Any, *details: Any) -> None:
            if "sklearn.utils.parallel.delayed" not in str(message):
                show(message, *details)

        warnings.showwarning = unless_spurious  # type: ignore[assignment]
        yield


class Scheduler:
    """Runs each stage of a run with a progress bar, and keeps its time."""

    def __init__(self, workers: int | None, cluster: Cluster | None = None) -> None:
        self.workers = workers or CPU_COUNT
        self.cluster = cluster
        self.seconds: dict[str, float] = {}

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        """The time of a stage within the same stage counts once."""
        before, started = self.seconds.get(stage, 0), time.perf_counter()
        yield
        self.seconds[stage] = before + time.perf_counter() - started

    def run(self, stage: str, tasks: Sequence[Delayed]) -> list[Any]:
        with self.timed(stage), tqdm(desc=stage.ljust(6), unit="task", disable=None, leave=False, delay=0.5) as bar:
            if self.cluster:
                bar.total = len(tasks)
                return self.cluster.compute(tasks, lambda done: bar.update(done - bar.n))

            def count(graph: Any, state: dict[str, Any]) -> None:
                bar.total = len(state["ready"]) + len(state["waiting"])

            # Start, start_state, pretask, posttask and finish. tqdm's `TqdmCallback` would count every thread's graphs.
            progress = None, count, None, lambda *_: bar.update(), None
            leash = Leash()
            threads = ThreadPoolExecutor(self.workers, initializer=leash.tie)
            # Dask owns the threads. BLAS's own would spin while they wait for a core, on matrices that are small.
            with _steady_warnings(), _libraries().limit(limits=1, user_api="blas"), threads as pool:
                try:
                    # Given a scheduler's name, Dask imports distributed to look for a client.
                    return list(dask.compute(*tasks, scheduler=get, pool=pool, callbacks=[progress]))
                finally:
                    leash.pull()

    def fold(self, stage: str, tasks: Sequence[Delayed], add: Callable[[Any], Any]) -> tuple[list[Any], Any]:
        """For tasks that each give a pair: the list of their first items, and the sum of their second.

        The sum is a tree whose shape depends on the number of tasks alone, so its rounding is always the same.
        """
        firsts, sums = ([task(getitem, pair, place) for pair in tasks] for place in (0, 1))
        while len(sums) > 1:
            sums = [task(add, sums[start : start + _FAN_IN]) for start in range(0, len(sums), _FAN_IN)]
        *results, total = self.run(stage, [*firsts, *sums])
        return results, total


@dataclass(frozen=True)
class _Fault:
    """A call's `InputError`, given as its result or as either item of its pair. Raised, it would race with others."""

    number: int
    error: InputError

    def __getitem__(self, place: int) -> "_Fault":
        return (self, self)[place]


def _caught(function: Callable[..., Any], faults: list[_Fault], number: int, *arguments: Any) -> Any:
    """Threads share the `faults`, so a call that comes after one is spared. On a cluster each call has its own."""
    if earlier := [fault for fault in faults if fault.number < number]:
        return earlier[0]
    try:
        return function(*arguments)
    except InputError as error:
        faults.append(fault := _Fault(number, error))
        return fault


def _added(add: Callable[[Any], Any], parts: Sequence[Any]) -> Any:
    """Their sum, or their first fault. Parts that contradict each other before it come first."""
    sound = list(takewhile(lambda part: not isinstance(part, _Fault), parts))
    total = _caught(add, [], 0, sound) if sound else None
    return total if len(sound) == len(parts) or isinstance(total, _Fault) else parts[len(sound)]


def _raise_first(results: Sequence[Any]) -> None:
    for result in results:
        if isinstance(result, _Fault):
            raise result.error


@dataclass(frozen=True)
class Stage:
    """`map` on a scheduler, for code that knows nothing of Dask.

    A function is called with each entry of `each`, followed by the `shared` arguments. An argument that is a Dask task
    is computed first. If several calls raise `InputError`, the first in their order is reported, whichever ran first.
    """

    scheduler: Scheduler
    name: str

    def _tasks(
        self, function: Callable[..., Any], each: Sequence[Sequence[Any]], shared: Sequence[Any]
    ) -> list[Delayed]:
        common = [datum(value) for value in shared]
        caught = update_wrapper(partial(_caught, function, []), function, ["__name__"], [])
        return [
            task(caught, number, *(one if isinstance(one, Delayed) else datum(one) for one in own), *common)
            for number, own in enumerate(each)
        ]

    def _is_alone(self, each: Sequence[Sequence[Any]]) -> bool:
        return len(each) == 1 and not self.scheduler.cluster

    def map(self, function: Callable[..., Any], each: Sequence[Sequence[Any]], *shared: Any) -> list[Any]:
        if self._is_alone(each):
            return [function(*each[0], *shared)]
        _raise_first(results := self.scheduler.run(self.name, self._tasks(function, each, shared)))
        return results

    def map_and_add(
        self, function: Callable[..., Any], add: Callable[[Any], Any], each: Sequence[Sequence[Any]], *shared: Any
    ) -> tuple[list[Any], Any]:
        if self._is_alone(each):
            first, second = function(*each[0], *shared)
            return [first], second
        added = update_wrapper(partial(_added, add), add, ["__name__"], [])
        firsts, total = self.scheduler.fold(self.name, self._tasks(function, each, shared), added)
        _raise_first([total])
        return firsts, total

"""A `distributed` cluster: reaching it, checking it, and outliving its workers."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from shelfcast.core.errors import InputError
from shelfcast.core.isolated import stop_helpers
from shelfcast.core.paths import created, remove
from shelfcast.core.versions import PYTHON, versions

CONNECT_SECONDS = 15
WORKER_SECONDS = 30
DESERTED_SECONDS = 600
PAUSED_SECONDS = 10
_RETRIES = 3


class ClusterError(OSError):
    """The cluster failed during a run. The input is not at fault."""


def _staff(dask_scheduler: Any) -> tuple[int, list[str]]:
    """How many workers are running, and which have paused for lack of memory."""
    paused = [address for address, worker in dask_scheduler.workers.items() if worker.status.name == "paused"]
    return len(dask_scheduler.running), paused


def _relieve(paused: list[str], dask_scheduler: Any) -> None:
    """Have the tasks that wait on these workers assigned anew. Dask would leave the last ones there for good."""
    workers = [dask_scheduler.workers[address] for address in paused if address in dask_scheduler.workers]
    waiting = [task.key for worker in workers for task in worker.processing if task not in worker.executing]
    dask_scheduler.transitions(dict.fromkeys(waiting, "released"), stimulus_id=f"shelfcast-{uuid4().hex}")


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client
        self.address = client.scheduler.address
        self._check_python()
        # An adaptive cluster starts a worker only for a task, and keeps it while it holds the result.
        self._retainer = client.submit(int, pure=False)
        try:
            self._wait_for_worker()
            self._check_versions()
        except BaseException:
            self._retainer.release()
            raise

    def close(self) -> None:
        """The workers outlive the run, and its helper processes would keep their memory."""
        try:
            if self.client.status == "running":
                with suppress(OSError):
                    self.client.run(stop_helpers, on_error="ignore")
        finally:
            self._retainer.release()

    def _check_python(self) -> None:
        """Functions travel as bytecode, which crashes another Python. Dask's own question sends none."""
        found = self.client.get_versions()
        answers = {f"The scheduler at {self.address}": found["scheduler"]}
        answers |= {f"The worker {worker}": answer for worker, answer in found["workers"].items()}
        for who, answer in answers.items():
            if (theirs := ".".join(answer["host"]["python"].split(".")[:2])) != PYTHON:
                raise InputError(
                    f"{who} has Python {theirs}, and this machine has {PYTHON}. Use the same on both, and restart it."
                )

    def _wait_for_worker(self) -> None:
        # A worker that is started on demand may have to wait in a queue, or for its machine to boot.
        seconds = DESERTED_SECONDS if getattr(self.client.cluster, "_adaptive", None) else WORKER_SECONDS
        try:
            self.client.wait_for_workers(1, timeout=seconds)
        except TimeoutError:
            raise InputError(
                f"The scheduler at {self.address} has had no workers for {seconds} seconds. Start some with: "
                f"dask worker {self.address}"
            ) from None

    def _ask(self, question: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """Each worker's answer. One that is just dying has none."""
        self._check_python()
        answers = self.client.run(question, *arguments, on_error="return")
        return {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}

    def _check_versions(self) -> None:
        # A local function is sent whole, so it can run where shelfcast is not installed.
        def installed() -> dict[str, str]:
            try:
                from shelfcast.core.versions import versions

                return versions()
            except ImportError:
                return {}

        answers = {f"The scheduler at {self.address}": self.client.run_on_scheduler(installed)}
        answers |= {f"The worker {worker}": answer for worker, answer in self._ask(installed).items()}
        for who, theirs in answers.items():
            if not theirs or isinstance(theirs, Exception):
                raise InputError(f"{who} has no shelfcast. Install {versions()['shelfcast']} there, and restart it.")
            for name, ours in versions().items():
                if theirs.get(name) != ours:
                    raise InputError(
                        f"{who} has {'shelfcast ' * (name == 'source')}{name} {theirs.get(name)}, and this machine has "
                        f"{ours}. Install the same on both, and restart it."
                    )

    def cut_off_from(self, folder: Path) -> list[str]:
        """The workers that cannot both read and write this folder."""

        def answer(token: Path) -> bool:
            try:
                reply = token.with_name(f"{token.name}-{uuid4().hex}")
                reply.write_bytes(token.read_bytes())
                reply.unlink()
            except Exception:  # noqa: BLE001 - each remote file system has errors of its own
                return False
            return True

        token = folder / f"probe-{uuid4().hex}"
        with created(token) as file:
            file.write(b"shelfcast")
        try:
            return [worker for worker, reached in self._ask(answer, token).items() if reached is not True]
        finally:
            remove(token)

    def can_read(self, file: Path) -> bool:
        return all(found is True for found in self._ask(lambda path: path.exists(), file).values())

    def all_answer(self, question: Callable[..., Any], *arguments: Any) -> bool:
        """Whether every worker gives the answer that this machine gives."""
        ours, answers = question(*arguments), self._ask(question, *arguments)
        return bool(answers) and all(theirs == ours for theirs in answers.values())

    def compute(self, tasks: Sequence[Any], progress: Callable[[int], Any]) -> list[Any]:
        from distributed import KilledWorker

        # Data that is sent with the graph outlives any worker. Scattered data, which Dask would advise, does not.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self.client.compute(list(tasks))
        retries, pause = _RETRIES, 0.01
        staffed, paused_since = time.monotonic(), dict[str, float]()
        try:
            while (done := sum(future.status == "finished" for future in futures)) < len(futures):
                progress(done)
                if self.client.status != "running" or any(future.status == "cancelled" for future in futures):
                    raise ClusterError(f"The scheduler at {self.address} was lost. The same command will resume.")
                if failed := [future for future in futures if future.status == "error"]:
                    # Dask blames a task that was on several workers when they died, guilty or not.
                    if not isinstance(error := failed[0].exception(), KilledWorker):
                        raise error.with_traceback(failed[0].traceback())
                    if (retries := retries - 1) < 0:
                        raise ClusterError(f"Workers of {self.address} keep dying. Each thread needs 2 GB of memory.")
                    self.client.retry(failed)
                running, paused = self.client.run_on_scheduler(_staff)
                paused_since = {worker: paused_since.get(worker, time.monotonic()) for worker in paused}
                if stuck := [one for one, since in paused_since.items() if time.monotonic() - since > PAUSED_SECONDS]:
                    self.client.run_on_scheduler(_relieve, stuck)
                if running:
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > DESERTED_SECONDS:
                    raise ClusterError(
                        f"{self.address} has no workers left that can run. The same command will resume."
                    )
                time.sleep(pause := min(1.2 * pause, 0.5))
            return self.client.gather(futures)
        finally:
            for future in futures:
                future.release()


@contextmanager
def connect(address: str | None) -> Iterator[Cluster | None]:
    """The scheduler at this address, or else that of the active `Client`, if there is one."""
    if address is None:
        # Whoever has a client has imported distributed, and the others need not wait for it.
        try:
            client = sys.modules["distributed"].default_client()
        except (KeyError, ValueError, AttributeError):
            client = None
        with closing(Cluster(client)) if client else nullcontext() as cluster:
            yield cluster
        return
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"--scheduler {address} cannot be reached ({error.__cause__ or error}). Check that it is running, and for "
            "tls:// that Dask's configuration names your certificate."
        ) from None
    with client, closing(Cluster(client)) as cluster:
        yield cluster

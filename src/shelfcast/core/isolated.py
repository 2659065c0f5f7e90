"""Calling another library's code in a helper process, where a crash or a hang costs only that call.

`multiprocessing` cannot do this: Dask's workers may not have such children, and it would rerun a script that has no
`__main__` guard.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle

# A task that outlasts its run on a cluster, as after Ctrl-C, leaves a helper that nobody will come to stop.
IDLE_SECONDS = 60

_idle: list[subprocess.Popen[bytes]] = []
_thread = threading.local()
_last_used: WeakKeyDictionary[subprocess.Popen[bytes], float] = WeakKeyDictionary()


class CallError(Exception):
    """The call raised an error, crashed, or ran out of time."""


class Leash:
    """Ends the calls of the threads that are tied to it. Ctrl-C reaches only the main thread."""

    def __init__(self) -> None:
        self.pulled, self.helpers = False, set[subprocess.Popen[bytes]]()

    def tie(self) -> None:
        _thread.leash = self

    def pull(self) -> None:
        self.pulled = True
        for helper in list(self.helpers):
            helper.kill()


def heed_leash() -> None:
    """For a thread to call before something long that cannot be interrupted."""
    if getattr(_thread, "leash", Leash()).pulled:
        raise KeyboardInterrupt


def call(function: Callable[..., Any], *arguments: Any, seconds: float, again: bool = True) -> Any:
    request, helper = cloudpickle.dumps((function, arguments)), _helper()
    assert helper.stdin and helper.stdout
    started, leash = time.monotonic(), getattr(_thread, "leash", Leash())
    leash.helpers.add(helper)
    try:
        if leash.pulled:
            helper.kill()
        pickle.dump((request, seconds), helper.stdin)
        helper.stdin.flush()
        if os.name == "posix":
            # Once polars is imported, a read goes on through Ctrl-C. A poll does not.
            wait([helper.stdout.fileno()])
        succeeded, answer = pickle.load(helper.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        _stop(helper)
        if leash.pulled:
            raise KeyboardInterrupt from None
        if again and helper.returncode == -9:  # Killed from outside, as when memory runs out.
            return call(function, *arguments, seconds=seconds, again=False)
        late = time.monotonic() - started >= seconds and helper.returncode == 1
        raise CallError(f"it took over {seconds:g} seconds" if late else "it crashed") from None
    except BaseException:
        # Ctrl-C on this thread. Nobody else knows of the helper, which would work on.
        helper.kill()
        _stop(helper)
        raise
    finally:
        leash.helpers.discard(helper)
    _last_used[helper] = time.monotonic()
    _idle.append(helper)
    if not succeeded:
        raise CallError(answer)
    return answer


def stop_helpers() -> None:
    with suppress(IndexError):
        while True:
            _stop(_idle.pop())


def _helper() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (helper := _idle.pop()).poll() is not None:
            _stop(helper)
        return helper
    helper = spawn(__name__, pipes=subprocess.PIPE)
    threading.Thread(target=_stop_when_forgotten, args=[helper], daemon=True).start()
    return helper


def _stop_when_forgotten(helper: subprocess.Popen[bytes]) -> None:
    while helper.returncode is None:
        time.sleep(IDLE_SECONDS / 10)
        if time.monotonic() - _last_used.get(helper, 0) > IDLE_SECONDS:
            with suppress(ValueError):  # A call has it.
                _idle.remove(helper)
                _stop(helper)


def spawn(module: str, *arguments: str, pipes: int) -> subprocess.Popen[bytes]:
    """Run one of our modules in a process that imports what this one would."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=pipes,
        stdout=pipes,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"},
        # Ctrl-C must not reach it, or the series in hand would be recorded as having crashed.
        start_new_session=True,
        # Windows has no sessions, and spares a new group instead.
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def _stop(helper: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        helper.communicate()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        request, seconds = pickle.load(sys.stdin.buffer)
        try:
            function, arguments = pickle.loads(request)
            # Its watchdog needs no GIL, and also ends a hung helper whose parent was killed.
            faulthandler.dump_traceback_later(min(seconds, 1e6), exit=True)
            with warnings.catch_warnings(action="ignore"):
                answer = True, function(*arguments)
        except Exception as error:  # noqa: BLE001 - statsforecast raises bare Exception for series it cannot fit
            answer = False, " ".join(str(error).split()) or type(error).__name__
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()

"""The numba options, in one place."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from filelock import FileLock
from numba.core import event

# NaN marks gaps, so no fastmath flag that assumes it away. Dask owns the threads, so nothing is `parallel`.
_OPTIONS = {"nogil": True, "error_model": "numpy"}

# numba notices edits to a kernel's own file only. These are the files that get compiled into other files' kernels.
_SHARED_SOURCES = (
    "core/jit.py",
    "pipeline/clean/tuning.py",
    "pipeline/effects/tuning.py",
    "pipeline/models/kernels/lanes.py",
    "pipeline/models/kernels/optimiser.py",
)

_THREADS = threading.Lock()


@cache
def cache_folder() -> Path | None:
    """Where compiled kernels are kept: outside the installation, which may be read-only. None if that fails too."""
    sources = b"".join((Path(__file__).parents[1] / name).read_bytes() for name in _SHARED_SOURCES)
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("shelfcast"))
    folder = root / hashlib.sha256(sources).hexdigest()[:12]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


@cache
def _announce() -> None:
    folder = cache_folder()
    outlook = (
        f"Each is compiled once, when it is first needed, and kept in {folder}."
        if folder
        else "There is no folder to keep them in: set NUMBA_CACHE_DIR to one that can be written."
    )
    print(f"shelfcast: compiling kernels for this CPU, which can take a minute or two. {outlook}", file=sys.stderr)


class _Announcer(event.Listener):
    def on_start(self, _: event.Event) -> None:
        _announce()

    def on_end(self, _: event.Event) -> None:
        pass


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, keep the result on disk, and release the GIL while it runs."""
    folder = cache_folder()
    # numba reads this setting as it decorates, so other libraries' functions keep their own folder.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
    try:
        dispatcher = numba.njit(cache=folder is not None, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = previous
    load_or_compile = dispatcher.compile

    def in_turn(signature: Any) -> Any:
        # numba's cache takes no lock. With one, workers that start together wait for the first and load its work.
        lock = FileLock(folder / "lock") if folder else nullcontext()
        with _THREADS, lock, event.install_listener("numba:compile", _Announcer()):
            return load_or_compile(signature)

    dispatcher.compile = in_turn
    return dispatcher


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is kept on disk as a part of them."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)

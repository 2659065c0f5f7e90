"""The numba options, in one place."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs

# NaN marks gaps, so no fastmath flag that assumes it away. Dask owns the threads, so nothing is `parallel`.
_OPTIONS = {"nogil": True, "error_model": "numpy"}

# numba notices edits to a kernel's own file only. These are the files that get compiled into other files' kernels.
_SHARED_SOURCES = ("jit.py", "models/kernels/lanes.py", "models/kernels/optimiser.py")


@cache
def cache_folder() -> Path | None:
    """Where compiled kernels are kept: outside the installation, which may be read-only. None if that fails too."""
    sources = b"".join((Path(__file__).parent / name).read_bytes() for name in _SHARED_SOURCES)
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("shelfcast"))
    folder = root / hashlib.sha256(sources).hexdigest()[:12]
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, keep the result on disk, and release the GIL while it runs."""
    folder = cache_folder()
    # numba reads this setting as it decorates, so other libraries' functions keep their own folder.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder or "")
    try:
        return numba.njit(cache=folder is not None, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = previous


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is kept on disk as a part of them."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)

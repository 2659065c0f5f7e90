"""The numba options, and where compiled kernels are kept."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numba
import platformdirs
from filelock import FileLock, Timeout
from numba.core import event
from numba.core.caching import FunctionCache

from shelfcast.core.isolated import heed_leash

# NaN marks gaps, so no fastmath flag that assumes it away. Dask owns the threads, so nothing is `parallel`.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

# A kernel is compiled again when its own file changes, or one of these, whose contents are compiled into it. The files
# of a `kernels` folder count as one.
_SHARED_SOURCES = ("core/jit.py", "pipeline/clean/tuning.py", "pipeline/effects/tuning.py")

_THREADS = threading.Lock()

KERNELS: dict[str, Any] = {}
"""The kernels that have been imported, by `module:function`."""


@cache
def cache_folder() -> Path:
    """Where compiled kernels are kept: outside the installation, which may be read-only."""
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("shelfcast"))
    return root / f"numba-{numba.__version__}"


@cache
def can_keep() -> bool:
    """Whether new kernels can be written to the cache. A read-only cache is still used."""
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
    return os.access(cache_folder(), os.W_OK)


@cache
def _stamp(file: Path) -> str:
    shared = [Path(__file__).parents[1] / name for name in _SHARED_SOURCES]
    own = sorted(file.parent.glob("*.py")) if file.parent.name == "kernels" else [file]
    return hashlib.sha256(b"".join(source.read_bytes() for source in shared + own)).hexdigest()[:12]


class Locator:
    """Names a kernel's files by its sources alone. numba's own locators need its path, and a folder to write to."""

    def __init__(self, file: str) -> None:
        self.stamp = _stamp(Path(file))

    @classmethod
    def from_function(cls, _: Callable[..., Any], file: str) -> Self:
        return cls(file)

    def get_cache_path(self) -> str:
        return str(cache_folder())

    def ensure_cache_path(self) -> None:
        cache_folder().mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return self.stamp

    def get_disambiguator(self) -> str:
        return self.stamp


class _Cache(FunctionCache):
    """A cache that survives a damaged file and a read-only folder, on which numba's `cache=True` raises.

    A kernel that cannot be loaded is compiled, and one that cannot be saved is used all the same.
    """

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # noqa: BLE001 - a damaged pickle can raise anything
            # Delete every variant, and the index last: a new index would reuse the old files' numbers.
            with suppress(OSError):
                for suffix in ("nbc", "nbi"):
                    for file in list(cache_folder().glob(f"{self._impl.filename_base}*.{suffix}")):
                        file.unlink()
            return None

    def save_overload(self, *arguments: Any) -> None:
        # Saving reads the index, which stays damaged where the folder is read-only.
        with suppress(Exception):
            super().save_overload(*arguments)


@contextmanager
def lock(name: str, wait: bool = True) -> Iterator[None]:
    """Lock a kernel across processes, so that one compiles it and the others load it. numba's cache has no lock.

    Without `wait`, a lock that is held raises `Timeout`. One that cannot be opened, such as another user's, is skipped.
    """
    with ExitStack() as stack:
        try:
            if can_keep():
                file = cache_folder() / f"{name.replace(':', '.')}.lock"
                stack.enter_context(FileLock(file, is_singleton=True).acquire(blocking=wait))
        except Timeout:
            raise
        except (OSError, NotImplementedError):
            pass
        yield


@cache
def _announce() -> None:
    outlook = (
        f"They are compiled once, and kept in {cache_folder()}."
        if can_keep()
        else f"They cannot be kept in {cache_folder()}: set NUMBA_CACHE_DIR to a folder that can be written."
    )
    print(f"shelfcast: compiling kernels for this CPU, which can take half a minute. {outlook}", file=sys.stderr)


class OnCompile(event.Listener):
    """Calls a function with the name of each of our kernels that is not in the cache."""

    def __init__(self, function: Callable[[str], None]) -> None:
        self.function = function

    def on_start(self, compiling: event.Event) -> None:
        for name, dispatcher in list(KERNELS.items()):
            if dispatcher is compiling.data["dispatcher"]:
                self.function(name)

    def on_end(self, _: event.Event) -> None:
        pass


def kernel(function: Callable[..., Any] | None = None, *, allocates: bool = True) -> Any:
    """Compile a function on its first call, keep the result on disk, and release the GIL while it runs.

    `allocates=False` is for a kernel that creates no array, not even in what it calls. It turns off numba's reference
    counting, which makes compiling and slicing faster.
    """
    if function is None:
        return partial(kernel, allocates=allocates)
    dispatcher = numba.njit(_nrt=allocates, **_OPTIONS)(function)
    # numba reads this setting as it makes a cache, so other libraries' functions keep their own locators.
    previous, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, f"{__name__}.Locator"
    try:
        dispatcher._cache = _Cache(function)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = previous
    name, load_or_compile = f"{function.__module__}:{function.__name__}", dispatcher.compile

    def in_turn(signature: Any) -> Any:
        with lock(name), _THREADS, event.install_listener("numba:compile", OnCompile(lambda _: _announce())):
            # After Ctrl-C the run waits for its tasks, and one of them may have all the kernels to compile.
            heed_leash()
            return load_or_compile(signature)

    dispatcher.compile = in_turn
    KERNELS[name] = dispatcher
    return dispatcher


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, as they must not call each other. It is cached as a part of them."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """As `inner`, for a function that only passes a call on. Inlining spares numba optimising the callee twice."""
    return numba.njit(inline="always", **_OPTIONS)(function)

"""Compiling kernels before they are called, in several processes: numba compiles under one lock.

`variants.txt` lists the types that each kernel is called with. One that it lacks is still compiled when it is called.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from subprocess import DEVNULL, Popen

import numba
from filelock import Timeout
from numba.core import event

from shelfcast.core import isolated, jit

LIST = Path(__file__).with_name("variants.txt")

# A helper process takes a second and 250 MB to start. Beyond five, the slowest kernel sets the pace.
_MOST_HELPERS = 5


def listed(everything: bool) -> list[str]:
    """The variants that a plain forecast calls, in the order of their first calls. `everything` adds the others."""
    usual, others = LIST.read_text().split("\n\n")
    lines = usual.splitlines() + (others.splitlines() if everything else [])
    return [line for line in lines if not line.startswith("#")]


def _compile(variants: Sequence[str], wait: bool) -> None:
    """Without `wait`, skip any kernel that another process is compiling."""
    for variant in variants:
        name, types = variant.split(" ", 1)
        with suppress(Timeout), jit.lock(name, wait):
            # `compile` takes a string too, but would cache the kernel under a key that no call looks up.
            resolve_name(name).compile(eval(f"({types},)", dict(vars(numba.types))))


@contextmanager
def _helpers(cores: int, everything: bool) -> Iterator[None]:
    """Run a compiling process on each spare core. They may fail: a kernel that is missing is compiled when called."""
    helpers: list[Popen[bytes]] = []
    try:
        with suppress(OSError):
            for _ in range(min(cores - 1, _MOST_HELPERS)):
                helpers.append(isolated.spawn(__name__, *["everything"] * everything, pipes=DEVNULL))
        yield
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


@contextmanager
def alongside(cores: int) -> Iterator[None]:
    """If the forecast inside has to compile a usual kernel, spare cores compile the others meanwhile."""
    usual = {variant.split()[0] for variant in listed(everything=False)} if jit.can_keep() else set()
    with ExitStack() as stack:

        def start(name: str) -> None:
            if name in usual:
                usual.clear()
                stack.enter_context(_helpers(cores, everything=False))

        with event.install_listener("numba:compile", jit.OnCompile(start)):
            yield


def compile_all(cores: int) -> Path:
    """Fill the cache with every listed variant, and give its folder."""
    if not jit.can_keep():
        raise OSError(f"{jit.cache_folder()} cannot be written. Set NUMBA_CACHE_DIR to a folder that can.")
    with _helpers(cores, everything=True):
        for wait in (False, True):
            _compile(listed(everything=True), wait)
    return jit.cache_folder()


if __name__ == "__main__":
    # From the end, to meet the process that works from the start.
    _compile(listed(everything="everything" in sys.argv)[::-1], wait=False)

"""Giving freed memory back to the system.

The allocators keep what each thread has freed, in pieces that later arrays may not fit. Over a thousand blocks that
comes to more than the run holds.
"""

import ctypes
import os
import sys
import time
from functools import cache
from typing import Any

import pyarrow as pa

# What is given back has to be mapped again when it is next needed.
_SECONDS = 3
# M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, at the most that glibc would raise them to by itself.
_LIMITS = {-1: 64 * 2**20, -3: 32 * 2**20}


def _glibc(name: str) -> Any:
    return getattr(ctypes.CDLL(None), name, None) if sys.platform == "linux" else None


@cache
def reuse_freed_memory() -> None:
    """Dask starts its workers with a setting under which every array is mapped anew, which halves their speed."""
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and (mallopt := _glibc("mallopt")):
        for limit, size in _LIMITS.items():
            mallopt(limit, size)


class Trimmer:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self) -> None:
        """Does nothing if it was done a moment ago."""
        if time.monotonic() - self._last < _SECONDS:
            return
        self._last = time.monotonic()
        pa.default_memory_pool().release_unused()
        if malloc_trim := _glibc("malloc_trim"):
            malloc_trim(0)


trim = Trimmer()

"""Giving freed memory back to the system.

The allocators keep what each thread has freed, in pieces that later arrays may not fit. Over a thousand blocks that
comes to more than the run holds.
"""

import ctypes
import sys
import time

import pyarrow as pa

# What is given back has to be mapped again when it is next needed.
_SECONDS = 3


class Trimmer:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self) -> None:
        """Does nothing if it was done a moment ago."""
        if time.monotonic() - self._last < _SECONDS:
            return
        self._last = time.monotonic()
        pa.default_memory_pool().release_unused()
        # Only glibc has it.
        if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
            malloc_trim(0)


trim = Trimmer()

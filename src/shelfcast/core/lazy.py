"""Doing things late without making threads wait: cached properties and imports."""

import functools
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")


class _Unlocked(functools.cached_property[T]):
    """Python 3.11's holds one lock for all instances, so only one block at a time could be in any stage."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        value = vars(instance)[self.attrname] = self.func(instance)
        return value


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:
    cached_property = _Unlocked


@contextmanager
def importing(modules: Sequence[str]) -> Iterator[None]:
    """If the work inside takes over a second, a spare core imports these meanwhile. A small job may not need them."""
    timer = threading.Timer(1, lambda: [import_module(name) for name in modules])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()

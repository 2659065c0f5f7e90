"""Cached properties that make no thread wait."""

import functools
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

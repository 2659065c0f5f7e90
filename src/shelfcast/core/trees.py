"""Arrays by their names, in frozen dataclasses and dicts that may hold further ones."""

from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np

Tree = TypeVar("Tree")


def _branches(tree: Any) -> dict[str, Any] | None:
    if is_dataclass(tree):
        return {field.name: getattr(tree, field.name) for field in fields(tree)}
    return tree if isinstance(tree, dict) else None


def leaves(tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value that is not `None`, with the names that lead to it."""
    if (branches := _branches(tree)) is not None:
        for name, branch in branches.items():
            yield from leaves(branch, (*path, name))
    elif tree is not None:
        yield path, tree


def _mapped(function: Callable[[np.ndarray], np.ndarray], tree: Any) -> Any:
    if (branches := _branches(tree)) is None:
        return None if tree is None else function(tree)
    mapped = {name: _mapped(function, branch) for name, branch in branches.items()}
    return mapped if isinstance(tree, dict) else replace(tree, **mapped)


def take_rows(tree: Tree, rows: np.ndarray) -> Tree:
    """Some series of a tree whose arrays all have a row for each."""
    return _mapped(lambda values: values[rows], tree)


def put_rows(tree: Tree, rows: np.ndarray, some: Tree) -> None:
    """Overwrite these series with those of a tree of the same shape."""
    arrays = dict(leaves(tree))
    for path, values in leaves(some):
        arrays[path][rows] = values

"""Trees of arrays: nested frozen dataclasses and dicts, which can be mapped, sliced and stacked as one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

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


def mapped(function: Callable[..., np.ndarray], tree: Tree, *others: Tree) -> Tree:
    """A tree of the same shape, with `function` applied to each array and its counterparts in the `others`."""
    if (branches := _branches(tree)) is None:
        return tree if tree is None else cast(Tree, function(tree, *others))
    rest = [_branches(other) or {} for other in others]
    found = {name: mapped(function, branch, *(one[name] for one in rest)) for name, branch in branches.items()}
    return cast(Tree, found if isinstance(tree, dict) else replace(cast(Any, tree), **found))


def take_rows(tree: Tree, rows: np.ndarray | slice) -> Tree:
    """Some series of a tree whose arrays all have a row for each."""
    return mapped(lambda values: values[rows], tree)


def stack_rows(trees: Sequence[Tree]) -> Tree:
    return mapped(lambda *arrays: np.concatenate(arrays), *trees)


def put_rows(tree: Tree, rows: np.ndarray, some: Tree) -> None:
    """Overwrite these series with those of a tree of the same shape."""
    arrays = dict(leaves(tree))
    for path, values in leaves(some):
        arrays[path][rows] = values
